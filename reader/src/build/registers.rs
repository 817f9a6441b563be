//! The intrinsics on machine registers, which become inline assembly with no text.

use girih_runtime::Result;
use girih_runtime::ir::{AsmPurpose, InlineAsm};

use super::{Builder, Callee};
use crate::constant::{Compound, Kind, Operand};
use crate::intrinsics::Action;
use crate::lossy;
use crate::types::Ty;

impl Builder<'_> {
    /// Whether a callee's metadata argument is a tuple that names a register.
    pub fn names_register(&self, callee: Callee) -> bool {
        let action = match callee {
            Callee::Value(Operand { kind: Kind::Intrinsic(index), .. }) => {
                self.globals.intrinsics[index as usize].action
            }
            Callee::Undeclared(intrinsic) => intrinsic.action,
            Callee::Value(_) => return false,
        };
        matches!(action, Action::Register)
    }

    /// Such an argument.
    pub fn register_name(&mut self, name: &[u8]) -> Operand {
        let constraints = format!("{{{}}}", lossy(name).replace([',', '{', '}'], "?")).into();
        self.pool.compound(Ty::Metadata, Compound::Asm(InlineAsm { constraints, ..InlineAsm::default() }))
    }

    /// Writes a value to the register that an argument names, or with no value reads it.
    pub(super) fn register_variable(&mut self, name: Operand, written: &[Operand], result: Ty) -> Result<Operand> {
        let Some(Compound::Asm(named)) = self.pool.parts(name) else { fail!("expected the name of a register") };
        let constraints = format!("{}{}", if written.is_empty() { "=" } else { "" }, named.constraints);
        self.blank_asm(AsmPurpose::RegisterVariable, constraints, written, result)
    }

    pub(super) fn blank_asm(
        &mut self,
        purpose: AsmPurpose,
        constraints: String,
        inputs: &[Operand],
        result: Ty,
    ) -> Result<Operand> {
        let asm =
            InlineAsm { constraints: constraints.into(), has_side_effects: true, purpose, ..InlineAsm::default() };
        let callee = self.pool.compound(self.pool.layout.pointer, Compound::Asm(asm));
        self.call_plainly(callee, inputs, result)
    }
}
