//! Instructions and their operands.

use girih_tables::{ClassId, Opcode, Register, RelocationId, Role};

use crate::Place;
use crate::ir::{Block, Reference, StackSlot, entities};

entities! {
    /// A virtual register. It has one definition, which dominates its uses.
    VReg "v";
}

/// One instruction.
///
/// Its operands are those that the tables declare, in order, and then any that a convention adds: a call's, a
/// return's or `ENTRY`'s values in fixed registers, and a call's [`Operand::Clobbers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it is.
    pub opcode: Opcode,
    /// The number of its operands.
    pub count: u16,
    /// The index in `Function::operands` of the first.
    pub first: u32,
    /// Where it came from.
    pub place: Place,
}

/// An operand of an instruction.
// A tag of its own is quicker to test than one folded into a field. Fields are laid out as written, in 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Operand {
    /// A virtual register, which allocation replaces with a [`Operand::Register`] in the same role.
    Virtual {
        /// Which.
        vreg: VReg,
        /// Whether it is read or written.
        role: Role,
        /// Where it has to be at this instruction.
        constraint: Constraint,
    },
    /// A machine register. Before allocation, reading one is allowed only if it is reserved, and writing one that
    /// is not reserved clobbers it.
    Register(Register, Role),
    /// A number.
    Immediate(i64),
    /// A block.
    Block(Block),
    /// An address that the assembler or the linker decides.
    Symbol {
        /// Which part of it the operand holds.
        relocation: RelocationId,
        /// The number to add.
        offset: i32,
        /// Whose.
        reference: Reference,
    },
    /// The address of a stack slot, as the register of an instruction's `address`, or in `SPILL` and `RELOAD`.
    Slot(StackSlot),
    /// The registers that the convention with this index does not preserve lose their values here.
    Clobbers(u8),
}

const _: () = assert!(size_of::<Operand>() == 16);

/// Where a virtual register has to be at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// In a member of this class.
    Class(ClassId),
    /// In this register. One value may be asked for in several.
    Fixed(Register),
}
