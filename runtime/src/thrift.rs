//! Passes keep their buffers for the next function, but not after a large one: the later passes then use the same
//! memory, where they would each take more from the system.

/// The number of nodes or instructions from which a function is large.
const LARGE: usize = 1 << 12;

/// Whether the function in hand is large.
#[derive(Clone, Copy)]
pub(crate) struct Thrift(bool);

impl Thrift {
    pub fn for_size(count: usize) -> Thrift {
        Thrift(count >= LARGE)
    }

    /// Frees the buffers of a pass that is done, if the function is large.
    pub fn release<T: Default>(self, buffers: &mut T) {
        if self.0 {
            *buffers = T::default();
        }
    }
}
