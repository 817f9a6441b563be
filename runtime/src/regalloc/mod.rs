//! The register allocator.

use girih_tables::Register;

use crate::mir::Function;
use crate::{Error, Result, Subtarget};

/// Allocates registers, in buffers that are kept from one function to the next.
#[derive(Default)]
pub struct Allocator {}

impl Allocator {
    /// Replaces a function's virtual registers and phis with machine registers, copies, spills and reloads.
    pub fn allocate(
        &mut self,
        _: &Subtarget,
        _: &mut Function,
        _also_reserved: &[Register],
        _verify: bool,
    ) -> Result<()> {
        Err(Error::new("register allocation is not written yet"))
    }
}
