//! Machine code: what selection makes, the later passes change, and the emitters write.

mod function;
mod operand;

pub use function::*;
pub use operand::*;
