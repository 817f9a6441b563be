//! What ops and instructions mean, and the tools that check a target against that.
//!
//! The [`semantics`] of each op is written once, over any [`Word`](word::Word). On concrete
//! [`Bits`](word::Bits) it computes, and on symbolic terms it builds a formula.

pub mod prove;
pub mod semantics;
pub mod sim;
pub mod testing;
pub mod word;
