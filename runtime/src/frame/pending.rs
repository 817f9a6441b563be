//! What allocation leaves for either kind of frame to finish.

use std::ops::Range;

use girih_tables::{Control, Opcode, Register, Tables};

use crate::ir::StackSlot;
use crate::mir::{Function, Inst, Operand};

/// Which way a value goes between a register and its slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Out,
    Back,
}

/// What is still to be done about an instruction.
pub(super) enum Pending {
    /// It stands for no code.
    Marker,
    Copy {
        to: Register,
        from: Register,
    },
    Spill(Way, Register, StackSlot),
    /// Its `address`, whose base and offset are the operands at these indices, is so many bytes into a slot.
    Access {
        operands: (usize, usize),
        slot: StackSlot,
        offset: i64,
    },
    /// It leaves the function.
    Exit,
    Nothing,
}

impl Pending {
    #[inline(always)]
    pub fn of(tables: &Tables, function: &Function, inst: Inst) -> Pending {
        let (instruction, operands) = (tables.instruction(inst.opcode), function.operands_of(inst));
        match (inst.opcode, operands) {
            (Opcode::ENTRY | Opcode::UNDEFINED, _) => Pending::Marker,
            (Opcode::COPY, &[Operand::Register(to, _), Operand::Register(from, _)]) => Pending::Copy { to, from },
            (Opcode::SPILL | Opcode::RELOAD, &[Operand::Register(register, _), Operand::Slot(slot)]) => {
                Pending::Spill(if inst.opcode == Opcode::SPILL { Way::Out } else { Way::Back }, register, slot)
            }
            _ if let Some((base, at)) = instruction.address.map(|(base, at)| (usize::from(base), usize::from(at)))
                && let (Operand::Slot(slot), Operand::Immediate(offset)) = (operands[base], operands[at]) =>
            {
                Pending::Access { operands: (base, at), slot, offset }
            }
            _ if instruction.control == Control::Leaves => Pending::Exit,
            _ => Pending::Nothing,
        }
    }
}

/// Gives a function its new instructions, and each block in turn its range of them. The old ones are left in `insts`.
pub(super) fn install(function: &mut Function, insts: &mut Vec<Inst>, ranges: &mut Vec<Range<u32>>) {
    std::mem::swap(&mut function.insts, insts);
    function.blocks.values_mut().zip(ranges.drain(..)).for_each(|(block, range)| block.insts = range);
}
