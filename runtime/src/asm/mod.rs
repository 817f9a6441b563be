//! Machine code from assembly text and back, by the `asm` and `encoding` clauses of a description.

mod decode;

pub use decode::{Decoded, Decoder};
