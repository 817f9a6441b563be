//! Machine code: what selection makes, the later passes change, and the emitters write.

mod function;
mod operand;
mod usage;

pub use function::*;
pub use operand::*;
pub use usage::*;
