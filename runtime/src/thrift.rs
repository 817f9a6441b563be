//! Passes keep their buffers for the next function, but not after a huge one: the later passes need that memory.

/// The number of nodes or instructions from which a function is huge.
const HUGE: usize = 1 << 17;

/// Whether the function in hand is huge.
#[derive(Clone, Copy)]
pub(crate) struct Thrift(bool);

impl Thrift {
    pub fn for_size(count: usize) -> Thrift {
        Thrift(count >= HUGE)
    }

    /// Frees the buffers of a pass that is done, if the function is huge.
    pub fn release<T: Default>(self, buffers: &mut T) {
        if self.0 {
            *buffers = T::default();
        }
    }
}
