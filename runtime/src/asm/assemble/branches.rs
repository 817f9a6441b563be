//! Conditional branches that do not reach, and become their inverses over a jump.

use girih_tables::Opcode;
use smallvec::SmallVec;

use super::Assembler;
use super::instructions::Placed;
use crate::emit::elf::code::Encoder;
use crate::emit::encode;
use crate::emit::value::{Address, Anchor, Expansion, Value};
use crate::ir::Reference;

impl Assembler<'_> {
    /// The inverse of a branch or of a shorthand for one, and the instruction that jumps.
    fn long_form(&self, opcode: Opcode) -> Option<[Opcode; 2]> {
        let (tables, frame) = (self.tables, &self.tables.frame);
        let branch = if let [only] = tables.instruction(opcode).expansion { only.opcode } else { opcode };
        let &(_, inverse) = frame.inverses.iter().find(|(known, _)| *known == branch)?;
        let [jump] = frame.jump.last()?.emits else { return None };
        (tables.instruction(jump.opcode).operands.len() == 1).then_some([inverse, jump.opcode])
    }

    /// The size of an instruction's long form, if it has one.
    pub(super) fn long_size(&self, opcode: Opcode) -> Option<u8> {
        Some(self.long_form(opcode)?.iter().map(|&part| self.tables.instruction(part).size).sum())
    }

    pub(super) fn encode_long(&self, encoder: &mut Encoder, placed: &Placed, operands: &[Value]) {
        let (Some([inverse, jump]), Some(size)) = (self.long_form(placed.opcode), self.long_size(placed.opcode)) else {
            unreachable!("only an instruction with a long form is given one")
        };
        let pseudo = self.tables.instruction(placed.opcode);
        let expansion = Expansion { subtarget: &placed.variant, pseudo, operands, start: placed.offset };
        let mut operands: SmallVec<_> =
            pseudo.expansion.first().map_or(operands.into(), |emit| expansion.operands_of(emit));
        let after = Address { anchor: Anchor::Label(placed.offset), offset: size.into(), relocation: None };
        let target = operands.iter_mut().find(|operand| matches!(operand, Value::Address(_)));
        let target = target.map(|target| std::mem::replace(target, Value::Address(after)));
        encoder.instruction(inverse, &operands);
        encoder.instruction(jump, target.as_slice());
    }

    /// Whether the targets in an instruction's own section are within reach before the linker relaxes anything.
    pub(super) fn reaches(&self, placed: &Placed, section: usize, operands: &[Value]) -> bool {
        let instruction = self.tables.instruction(placed.opcode);
        operands.iter().enumerate().all(|(index, operand)| {
            let &Value::Address(Address {
                anchor: Anchor::Reference(Reference::Global(symbol)),
                offset,
                relocation: None,
            }) = operand
            else {
                return true;
            };
            self.object.file.fixed_place(symbol.as_u32()).filter(|&(same, _)| same == section).is_none_or(|(_, at)| {
                encode::fits(self.tables, instruction, index, at as i64 + i64::from(offset) - i64::from(placed.offset))
            })
        })
    }
}
