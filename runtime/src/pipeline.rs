//! The passes that one function goes through.

use crate::ir::{Body, SymbolId};
use crate::{Context, Error, Result, mir};

/// Compiles functions one after another, and keeps its buffers between them.
#[derive(Default)]
pub struct Pipeline {
    function: mir::Function,
}

impl Pipeline {
    /// Turns a function's body into machine code that is ready to emit.
    pub fn compile(&mut self, _: &Context, _: SymbolId, _: &Body) -> Result<&mir::Function> {
        self.function.clear();
        Err(Error::new("instruction selection is not connected yet"))
    }
}
