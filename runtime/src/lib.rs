//! Executes a target's tables: turns functions of generic ops into assembly text or objects.
//!
//! Nothing here knows a target by name.

pub mod emit;
mod error;
pub mod frame;
pub mod ir;
mod layout;
pub mod mir;
mod peephole;
pub mod regalloc;
mod subtarget;

pub use error::{Error, Place, Result};
pub use subtarget::Subtarget;
