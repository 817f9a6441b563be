//! Calls that must not outlive optimization, as C's `__attribute__((error))` says of its compile-time checks.

use girih_tables::{Control, Tables};

use crate::ir::{FunctionAttributes, Module, Reference};
use crate::mir::{Function, Operand};
use crate::{Error, Result};

/// Why a function must not be called, if it must not.
pub(super) fn reason(attributes: &FunctionAttributes) -> Option<&str> {
    attributes.strings.get("dontcall-error")
}

/// Fails if a finished function calls such a function by name.
pub(super) fn check(module: &Module, tables: &Tables, function: &Function) -> Result<()> {
    let insts = function.order.iter().flat_map(|&block| function.insts_of(block));
    for &inst in
        insts.filter(|inst| matches!(tables.instruction(inst.opcode).control, Control::Calls | Control::Leaves))
    {
        for operand in function.operands_of(inst) {
            if let Operand::Symbol { reference: Reference::Global(callee), .. } = *operand
                && let Some(reason) = module.attributes_of(callee).and_then(reason)
            {
                let name = String::from_utf8_lossy(&module.symbols[callee].name);
                return Err(Error::at(inst.place, format!("`{}` must not be called: {reason}", name.escape_debug())));
            }
        }
    }
    Ok(())
}
