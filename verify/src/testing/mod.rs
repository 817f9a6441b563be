//! Tests of a target that need neither hardware nor hand-written cases.
//!
//! A [`Witness`] is a small [`Program`] that contains one case of one op, and compiling it tests the proof of totality.
//! A [`Bench`] also runs witnesses and random programs in the simulator, beside a reference evaluation of their IR.

mod bench;
mod differential;
mod kernel;
mod maze;
mod program;
mod random;
mod reference;
mod trial;
mod values;
mod witness;

pub use bench::{Bench, Compiler, Failure, Slice, Verdict};
pub use program::{Field, Program};
pub use witness::{Passing, Witness};
