//! Executes a target's tables: turns functions of generic ops into assembly text or objects.
//!
//! Nothing here knows a target by name.

mod error;
pub mod ir;
pub mod mir;
pub mod regalloc;
mod subtarget;

pub use error::{Error, Place, Result};
pub use subtarget::Subtarget;
