//! A function as the writers see it.

use girih_tables::{Opcode, Register};

use crate::Subtarget;
use crate::ir::SymbolId;
use crate::mir::{AsmPiece, Cfi, Function, Inst, Operand};

/// A function that is being written, and what it was compiled for.
#[derive(Clone, Copy)]
pub(super) struct Unit<'a> {
    pub id: SymbolId,
    pub function: &'a Function,
    pub subtarget: &'a Subtarget,
    /// Whether it gets an unwind table.
    pub unwinds: bool,
    /// The routine that reads its table of landing pads, if it has such a table.
    pub personality: Option<SymbolId>,
    /// The indices of the instructions that something needs the position of, in order. One past the last is the end.
    pub marks: &'a [u32],
}

/// What an instruction asks of a writer.
pub(super) enum Step<'a> {
    /// One of the target's instructions.
    Instruction,
    /// Inline assembly that is not blank.
    Asm(&'a [AsmPiece]),
    Cfi(Cfi),
    Nothing,
}

impl<'a> Unit<'a> {
    #[inline(always)]
    pub fn step(&self, inst: Inst) -> Step<'a> {
        if inst.opcode.index() >= Opcode::PSEUDO.len() { Step::Instruction } else { self.own_step(inst) }
    }

    /// The step of one of the runtime's own instructions.
    fn own_step(&self, inst: Inst) -> Step<'a> {
        match (inst.opcode, self.function.operands_of(inst)) {
            (Opcode::CFI, &[Operand::Immediate(index), ..]) if self.unwinds => {
                Step::Cfi(self.function.cfi[index as usize])
            }
            (Opcode::INLINE_ASM, &[Operand::Immediate(index), ..]) => {
                let pieces = &self.function.asms[index as usize];
                if is_blank(pieces) { Step::Nothing } else { Step::Asm(pieces) }
            }
            (Opcode::ENTRY | Opcode::UNDEFINED | Opcode::CFI, _) => Step::Nothing,
            (opcode, _) => unreachable!("{} outlived frame lowering", Opcode::PSEUDO[opcode.index()]),
        }
    }

    /// Whether it has inline assembly that is not blank.
    pub fn has_assembly(&self) -> bool {
        !self.function.asms.iter().all(|pieces| is_blank(pieces))
            && self.function.insts.iter().any(|&inst| matches!(self.step(inst), Step::Asm(_)))
    }

    /// A number that only the inline assembly with these operands has. Cantor's pairing keeps it small.
    pub fn unique_number(&self, operands: &[Operand]) -> u128 {
        let statement = if let Operand::Immediate(index) = operands[0] { index as u128 } else { 0 };
        let sum = u128::from(self.id.as_u32()) + statement;
        sum * (sum + 1) / 2 + statement
    }

    /// Adds to [`Code::rows`](super::Code::rows) if a row begins at the instruction with this index, or else at entry.
    #[inline]
    pub fn note_row(&self, index: Option<u32>, offset: usize, rows: &mut Vec<u32>) {
        let Some(map) = &self.function.source_map else { return };
        if index.is_none_or(|index| map.rows.get(rows.len() - 1).is_some_and(|&(row, _)| row == index)) {
            rows.push(offset as u32);
        }
    }

    /// A register's column in unwind tables.
    pub fn column(&self, register: Register) -> u16 {
        super::column(self.subtarget.tables, register)
    }
}

fn is_blank(pieces: &[AsmPiece]) -> bool {
    pieces.iter().all(|piece| matches!(piece, AsmPiece::Text(text) if text.trim_ascii().is_empty()))
}
