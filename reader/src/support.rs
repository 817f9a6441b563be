//! The symbols of the run-time libraries that code needs although the input does not name them.

use girih_runtime::Result;
use girih_runtime::ir::{Linkage, Module, StackGuard, Symbol, SymbolId, Tracer};
use rustc_hash::FxHashMap;

use crate::globals::FlagValue;

/// What the module's flags and attributes have said of those symbols so far.
#[derive(Default)]
pub struct Support {
    tracers: FxHashMap<String, SymbolId>,
    /// Whether a function may go on unwinding.
    pub may_resume: bool,
    guard_kind: Option<String>,
    guard_register: Option<String>,
    guard_name: Option<String>,
    guard_offset: i64,
}

impl Support {
    /// The profiler's routine with a name.
    pub fn tracer(&mut self, module: &mut Module, name: &str) -> Tracer {
        let name = name.strip_prefix('\u{1}').unwrap_or(name);
        let routine = *self.tracers.entry(name.into()).or_insert_with(|| symbol(module, name.as_bytes()));
        Tracer { routine, takes_function: name.starts_with("__cyg_profile_func_") }
    }

    /// Takes in a module flag whose name is `stack-protector-guard` and an ending.
    pub fn describe_guard(&mut self, ending: &str, value: FlagValue) -> Result<()> {
        match (ending, value) {
            ("", FlagValue::Text(kind)) => self.guard_kind = Some(kind),
            ("-reg", FlagValue::Text(register)) => self.guard_register = Some(register),
            ("-symbol", FlagValue::Text(name)) => self.guard_name = Some(name),
            ("-offset", FlagValue::Number(offset)) => self.guard_offset = offset,
            _ => fail!("the module flag \"stack-protector-guard{ending}\" is not supported in this form"),
        }
        Ok(())
    }

    /// What stack protectors use, if a function has one.
    pub fn guard(&self, module: &mut Module) -> Result<Option<StackGuard>> {
        if module.attributes.iter().all(|attributes| attributes.extras.protector.is_none()) {
            return Ok(None);
        }
        let name = self.guard_name.as_deref().unwrap_or("__stack_chk_guard");
        let (variable, offset) = match (self.guard_kind.as_deref(), self.guard_register.as_deref()) {
            (None | Some("global"), _) => (Some(symbol(module, name.as_bytes())), 0),
            (Some("tls"), None | Some("tp")) => (None, self.guard_offset),
            _ => fail!("a stack protector's guard has to be a global, or lie at the thread pointer"),
        };
        Ok(Some(StackGuard { symbol: variable, offset, on_failure: symbol(module, b"__stack_chk_fail") }))
    }
}

/// The module's symbol with a name. If it has none, it gets a declaration.
pub fn symbol(module: &mut Module, name: &[u8]) -> SymbolId {
    let known = module.symbols.iter().find(|(_, symbol)| *symbol.name == *name && symbol.linkage != Linkage::Private);
    known.map(|(id, _)| id).unwrap_or_else(|| module.symbols.push(Symbol::external(name)))
}
