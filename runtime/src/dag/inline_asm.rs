//! Inline assembly.

use girih_tables::{Op, Type};

use super::Builder;
use crate::ir::{CallId, Node, Value};
use crate::mir::{AsmPiece, Operand};

impl Builder<'_> {
    pub(super) fn inline_asm(&mut self, value: Value) {
        let call = &self.body.calls[CallId::from_u32(self.body.graph[value].payload())];
        let asm = &self.body.asms[call.asm.unwrap_or(0) as usize];
        if !asm.text.is_empty() || !asm.constraints.split(',').all(|constraint| matches!(constraint, "" | "~{memory}"))
        {
            return self.refuse("inline assembly with text or operands is not supported");
        }
        let site = self.new_site([Operand::Immediate(self.function.asms.len() as i64)]);
        self.function.asms.push(vec![AsmPiece::Text(Vec::new())]);
        self.place_new(Node::new(Op::INLINE_ASM, Type::NONE).with_payload(site));
    }
}
