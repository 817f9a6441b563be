//! Nodes that an operand takes in as modifiers, so that they need no instruction.

use girih_tables::{Emit, Expr, Flag, Role, Source};

use super::Selection;
use crate::ir::Value;
use crate::mir::{Constraint, Operand};

impl Selection<'_> {
    /// An operand of a pattern's instruction, if it absorbs some nodes or holds the modifiers that stand for them.
    pub(super) fn modified_operand(&mut self, emit: &Emit, index: usize, slots: &[Value]) -> Option<Operand> {
        let declared = self.tables.instruction(emit.opcode).operands;
        let Some(class) = declared[index].class else {
            let modified = declared.iter().position(|operand| operand.modifiers == Some(index as u8))?;
            return Some(Operand::Immediate(self.absorbed(emit, modified, slots)?.1));
        };
        let location = self.deferred_value(self.absorbed(emit, index, slots)?.0);
        let vreg = self.settle_virtual(location, class);
        Some(Operand::Virtual { vreg, role: Role::Use, constraint: Constraint::Class(class) })
    }

    /// If an operand of a pattern's instruction has modifiers that stand for some nodes: what lies below those, and
    /// the modifiers' bits.
    #[inline(always)]
    pub(super) fn absorbed(&self, emit: &Emit, index: usize, slots: &[Value]) -> Option<(Value, i64)> {
        let Source::Slot(slot) = emit.operands[index] else { return None };
        let value = slots[usize::from(slot)];
        if self.dag.graph[value].inline == 1 { self.below_modifiers(emit, index, value) } else { None }
    }

    #[inline(never)]
    fn below_modifiers(&self, emit: &Emit, index: usize, mut value: Value) -> Option<(Value, i64)> {
        let instruction = self.tables.instruction(emit.opcode);
        let info = &instruction.operands[index];
        let Source::Immediate(Expr::Literal(0)) = emit.operands[usize::from(info.modifiers?)] else { return None };
        let mut bits = 0;
        for (bit, modifier) in self.tables.modifiers(instruction, index).iter().enumerate().rev() {
            let node = &self.dag.graph[value];
            if modifier.op == Some(node.op) && node.ty == info.ty && !node.flags.has(Flag::Strict) {
                (value, bits) = (self.dag.operands(value)[0], bits | 1 << bit);
            }
        }
        (bits != 0).then_some((value, bits))
    }
}
