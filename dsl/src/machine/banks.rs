//! Register classes that hold the same types in different banks, and the instructions that regroup their tuples.

use girih_tables::{ClassId, OperandInfo, RegisterBank, Regroup, Role};

use super::{Machine, Registers};
use crate::context::Context;
use crate::syntax::Decl;
use crate::{Code, Diagnostic, Result};

impl Registers {
    /// The class in which each lane has its own copy of the values of a scalar class.
    pub fn lane_counterpart(&self, class: ClassId) -> Option<ClassId> {
        let own = &self.classes[self.classes[class.index()].root.index()];
        let mut others = self.classes.iter().filter(|_| own.bank() == RegisterBank::Scalar);
        others
            .find(|other| other.bank() == RegisterBank::Lane && other.types.first() == own.types.first())
            .map(|it| it.root)
    }

    /// How many units of storage each member of a class has.
    pub fn width(&self, class: ClassId) -> u8 {
        self.classes[class.index()].members.first().map_or(0, |member| self.list[member.index()].unit_count)
    }
}

impl Machine {
    /// Reads `extracts 1;` or `gathers;`, and checks that the operands have the sizes for it.
    pub(super) fn regrouping(&self, cx: &Context, decl: &Decl, operands: &[OperandInfo]) -> Result<Option<Regroup>> {
        let regroup = match decl.setting("extracts")? {
            Some(first) => Regroup::Extracts(cx.integer(first)?),
            None if decl.flag("gathers")? => Regroup::Gathers,
            None => return Ok(None),
        };
        let width = |operand: &OperandInfo| usize::from(operand.class.map_or(0, |class| self.registers.width(class)));
        let sizes: Vec<_> = operands.iter().map(|operand| (operand.role, width(operand))).collect();
        match (regroup, &sizes[..]) {
            (Regroup::Extracts(first), &[(Role::Def, part @ 1..), (Role::Use, whole)])
                if usize::from(first) + part <= whole => {}
            (Regroup::Gathers, &[(Role::Def, whole), (Role::Use, low @ 1..), (Role::Use, high @ 1..)])
                if low + high == whole => {}
            _ => {
                let error = Diagnostic::new(Code::Operand, decl.span, "these operands are not a tuple and its parts");
                return Err(error.note("`extracts` gives a part of its one input, and `gathers` joins two"));
            }
        }
        Ok(Some(regroup))
    }
}
