//! An output that is not joined until it has to be. Text is large, and a file can be written a piece at a time.

/// Bytes, and more that belong at offsets in them.
#[derive(Debug, Default)]
pub struct Pieces {
    pub(super) frame: Vec<u8>,
    /// In order.
    pub(super) inserts: Vec<(usize, Vec<u8>)>,
}

impl Pieces {
    /// The pieces in order.
    pub fn slices(&self) -> Vec<&[u8]> {
        let (mut slices, mut done) = (Vec::with_capacity(2 * self.inserts.len() + 1), 0);
        for (offset, insert) in &self.inserts {
            slices.extend([&self.frame[std::mem::replace(&mut done, *offset)..*offset], insert]);
        }
        slices.push(&self.frame[done..]);
        slices
    }

    /// The whole.
    pub fn join(self) -> Vec<u8> {
        if self.inserts.is_empty() { self.frame } else { self.slices().concat() }
    }
}

impl From<Vec<u8>> for Pieces {
    fn from(frame: Vec<u8>) -> Pieces {
        Pieces { frame, inserts: vec![] }
    }
}
