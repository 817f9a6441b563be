//! From bytes to instructions.

use std::cmp::Reverse;

use girih_tables::{Immediate, Instruction, Opcode, Role};
use smallvec::SmallVec;

use crate::Subtarget;
use crate::mir::Operand;

/// One real instruction, whose size its declaration gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// What it is.
    pub opcode: Opcode,
    /// A register or an immediate for each declared operand. A branch's target is its distance from the instruction.
    pub operands: SmallVec<[Operand; 4]>,
}

/// Recognizes the instructions that a subtarget has.
#[derive(Debug)]
pub struct Decoder<'a> {
    subtarget: &'a Subtarget,
    /// The instructions with an encoding, those with the most fixed bits first.
    shapes: Vec<Shape>,
    /// For each value of the first byte, the indices of the shapes that may begin with it.
    by_first_byte: Vec<Vec<u16>>,
}

#[derive(Debug)]
struct Shape {
    opcode: Opcode,
    /// The bits of each byte that no operand fills.
    mask: Vec<u8>,
}

impl<'a> Decoder<'a> {
    /// Indexes a subtarget's instructions.
    pub fn new(subtarget: &'a Subtarget) -> Decoder<'a> {
        let tables = subtarget.tables;
        let mut shapes: Vec<_> = ((0..).map(Opcode).zip(tables.instructions))
            .filter(|(_, info)| subtarget.holds(info.when) && info.expansion.is_empty() && !info.fixed.is_empty())
            .map(|(opcode, info)| Shape { opcode, mask: fixed_bits(info) })
            .collect();
        shapes.sort_by_key(|shape| Reverse(shape.mask.iter().map(|byte| byte.count_ones()).sum::<u32>()));
        let beginning_with = |byte: u8| {
            let fits = |shape: &Shape| byte & shape.mask[0] == tables.instruction(shape.opcode).fixed[0];
            (0..).zip(&shapes).filter(|(_, shape)| fits(shape)).map(|(index, _)| index).collect()
        };
        Decoder { subtarget, by_first_byte: (0..=u8::MAX).map(beginning_with).collect(), shapes }
    }

    /// The instruction that these bytes begin with. Where several fit, it is the one with the most fixed bits.
    pub fn decode(&self, bytes: &[u8]) -> Option<Decoded> {
        self.readings(bytes).next()
    }

    /// Every instruction that these bytes begin with, those with the most fixed bits first.
    pub fn readings(&self, bytes: &[u8]) -> impl Iterator<Item = Decoded> {
        let candidates = bytes.first().map_or(&[][..], |&first| &self.by_first_byte[usize::from(first)]);
        candidates.iter().filter_map(move |&index| self.read(&self.shapes[usize::from(index)], bytes))
    }

    fn read(&self, shape: &Shape, bytes: &[u8]) -> Option<Decoded> {
        let instruction = self.subtarget.tables.instruction(shape.opcode);
        let bytes = bytes.get(..instruction.fixed.len())?;
        if !bytes.iter().zip(&shape.mask).map(|(byte, mask)| byte & mask).eq(instruction.fixed.iter().copied()) {
            return None;
        }
        let operands = (0..instruction.operands.len()).map(|index| self.operand(instruction, index, bytes));
        Some(Decoded { opcode: shape.opcode, operands: operands.collect::<Option<_>>()? })
    }

    fn operand(&self, instruction: &Instruction, index: usize, bytes: &[u8]) -> Option<Operand> {
        let (tables, info) = (self.subtarget.tables, &instruction.operands[index]);
        let (bits, present) = operand_bits(instruction, index, bytes)?;
        if let Some(class) = info.class {
            let mut members = tables.class(class).members.iter();
            let register = members.find(|&&member| u64::from(tables.register(member).encoding) & present == bits)?;
            return Some(Operand::Register(*register, info.role));
        }
        let immediate = &tables.immediates[info.immediate?.index()];
        let value = immediate_value(immediate, bits, present);
        immediate.accepts(value, |condition| self.subtarget.holds(condition)).then_some(Operand::Immediate(value))
    }
}

fn fixed_bits(instruction: &Instruction) -> Vec<u8> {
    let mut mask = vec![u8::MAX; instruction.fixed.len()];
    for field in instruction.fields {
        mask[usize::from(field.byte)] &= !(u8::MAX >> (8 - field.width) << field.shift);
    }
    mask
}

/// An operand's bits, and which of them the encoding has. A bit that is there twice has to agree with itself.
fn operand_bits(instruction: &Instruction, index: usize, bytes: &[u8]) -> Option<(u64, u64)> {
    let same_as = |operand: usize| match instruction.operands[operand].role {
        Role::TiedDef(input) => usize::from(input),
        _ => operand,
    };
    let (mut bits, mut present) = (0, 0);
    for field in instruction.fields.iter().filter(|field| same_as(field.operand.into()) == same_as(index)) {
        let mask = u8::MAX >> (8 - field.width);
        let piece = u64::from(bytes[usize::from(field.byte)] >> field.shift & mask) << field.from;
        let mask = u64::from(mask) << field.from;
        if (bits ^ piece) & present & mask != 0 {
            return None;
        }
        (bits, present) = (bits | piece, present | mask);
    }
    Some((bits, present))
}

/// The value whose encoded bits these are: the only one at or above the least that the operand allows.
fn immediate_value(immediate: &Immediate, bits: u64, present: u64) -> i64 {
    let encoded = u64::MAX.checked_shr(present.leading_zeros()).unwrap_or(0);
    immediate.min.wrapping_add((bits.wrapping_sub(immediate.min as u64) & encoded) as i64)
}
