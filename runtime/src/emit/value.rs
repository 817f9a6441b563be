//! Operands as the writers see them, and the expansion of pseudo-instructions.

use girih_tables::{Emit, Instruction, Register, RelocationId, Source};
use smallvec::SmallVec;

use crate::Subtarget;
use crate::ir::{Block, Reference};
use crate::mir::Operand;

/// An operand of a finished instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Value {
    Register(Register),
    Number(i64),
    Address(Address),
}

/// An address in an operand. With no relocation, it is the target of a branch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub anchor: Anchor,
    pub offset: i32,
    pub relocation: Option<RelocationId>,
}

/// What an address is counted from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Anchor {
    Reference(Reference),
    Block(Block),
    /// A point within an expansion, counted in bytes from wherever the writer said that it starts.
    Label(u32),
}

impl From<Operand> for Value {
    #[inline]
    fn from(operand: Operand) -> Value {
        match operand {
            Operand::Register(register, _) => Value::Register(register),
            Operand::Immediate(number) => Value::Number(number),
            Operand::Block(block) => Value::address(Anchor::Block(block), 0, None),
            Operand::Symbol { reference, offset, relocation } => {
                Value::address(Anchor::Reference(reference), offset, Some(relocation))
            }
            Operand::Virtual { .. } | Operand::Slot(_) | Operand::Clobbers(_) => {
                unreachable!("{operand:?} outlived allocation and frame lowering")
            }
        }
    }
}

impl Value {
    fn address(anchor: Anchor, offset: i32, relocation: Option<RelocationId>) -> Value {
        Value::Address(Address { anchor, offset, relocation })
    }
}

/// One use of a pseudo-instruction.
pub(crate) struct Expansion<'a, O> {
    pub subtarget: &'a Subtarget,
    pub pseudo: &'static Instruction,
    pub operands: &'a [O],
    /// The number that its labels are counted from.
    pub start: u32,
}

impl<O: Copy + Into<Value>> Expansion<'_, O> {
    /// Where the instruction with this index starts.
    pub fn label(&self, index: usize) -> u32 {
        // No size depends on where a label is.
        let size = |emit: &Emit| {
            let operands = emit.operands.iter().map(|source| self.value(source, |_| 0));
            self.subtarget.size_with(emit.opcode, &operands.collect::<SmallVec<[Value; 4]>>())
        };
        let size = |emit: &Emit| match self.subtarget.tables.shapes {
            [] => self.subtarget.tables.instruction(emit.opcode).size.into(),
            _ => size(emit),
        };
        self.start + self.pseudo.expansion[..index].iter().map(size).sum::<u32>()
    }

    /// Whether an operand refers to the start of the instruction with this index.
    pub fn is_labelled(&self, index: usize) -> bool {
        let mut sources = self.pseudo.expansion.iter().flat_map(|emit| emit.operands);
        sources.any(|source| matches!(*source, Source::Label(at, _) if usize::from(at) == index))
    }

    /// The operands of one of its instructions.
    #[inline(always)]
    pub fn operands_of(&self, emit: &Emit) -> SmallVec<[Value; 4]> {
        let mut operands = SmallVec::new();
        emit.operands.iter().for_each(|source| operands.push(self.value(source, |index| self.label(index))));
        operands
    }

    fn slot(&self, slot: u8) -> Value {
        self.operands[usize::from(slot)].into()
    }

    #[inline(always)]
    fn value(&self, source: &Source, label: impl Fn(usize) -> u32) -> Value {
        match *source {
            Source::Slot(slot) => self.slot(slot),
            Source::Register(register) => Value::Register(register),
            Source::Immediate(ref expr) => Value::Number(self.subtarget.evaluate(expr, |slot| match self.slot(slot) {
                Value::Number(number) => number,
                Value::Address(address) => address.offset.into(),
                Value::Register(register) => self.subtarget.encoding(register).into(),
            }) as i64),
            Source::Symbol(slot, relocation) => match self.slot(slot) {
                Value::Address(address) => Value::Address(Address { relocation: Some(relocation), ..address }),
                other => unreachable!("{} takes a symbol, not {other:?}", self.pseudo.name),
            },
            Source::Label(index, relocation) => Value::address(Anchor::Label(label(index.into())), 0, relocation),
            Source::Temporary(_) | Source::Materialized(..) | Source::Pool(..) | Source::Successor(_) => {
                unreachable!("only patterns have {source:?}")
            }
        }
    }
}
