//! Calls that must not outlive optimization, as C's `__attribute__((error))` says of its compile-time checks.

use super::Builder;
use crate::ir::SymbolId;
use crate::{Error, Result};

impl Builder<'_> {
    /// Notes a call by name, if the callee forbids it.
    pub(super) fn note_if_forbidden(&mut self, callee: SymbolId) {
        let module = self.context.module;
        if let Some(reason) = module.attributes_of(callee).and_then(|it| it.strings.get("dontcall-error")) {
            let name = String::from_utf8_lossy(&module.symbols[callee].name);
            let error = Error::at(self.place, format!("`{}` must not be called: {reason}", name.escape_debug()));
            self.forbidden.push((self.block, error));
        }
    }

    /// Fails if one of those can be reached, now that branches on constants are gone.
    pub(super) fn check_forbidden(&mut self) -> Result<()> {
        let reached = self.forbidden.drain(..).find(|&(block, _)| self.dag.cfg.is_reachable(block));
        reached.map_or(Ok(()), |(_, error)| Err(error))
    }
}
