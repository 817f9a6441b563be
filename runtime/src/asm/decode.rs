//! From bytes to instructions.

use std::cmp::Reverse;

use girih_tables::{Immediate, Instruction, Layout, Opcode, OperandTest, Register, Role};
use smallvec::SmallVec;

use crate::Subtarget;
use crate::emit::elf::code::Encoder;
use crate::mir::Operand;

/// One real instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// What it is.
    pub opcode: Opcode,
    /// A register or an immediate for each declared operand. A branch's target is its distance from the instruction.
    pub operands: SmallVec<[Operand; 4]>,
    /// The form that it is in.
    pub layout: Layout,
    /// Its size in bytes.
    pub size: u8,
}

impl Decoded {
    /// An instruction in one of its forms, if the operands fit that.
    pub fn new(subtarget: &Subtarget, opcode: Opcode, layout: Layout, operands: &[Operand]) -> Option<Decoded> {
        let instruction = subtarget.tables.instruction(opcode);
        let size = subtarget.size_in(instruction, &layout, operands) as u8;
        subtarget.fits(instruction, &layout.shape, operands).then(|| Decoded {
            opcode,
            operands: operands.into(),
            layout,
            size,
        })
    }

    /// Its encoding.
    pub fn bytes(&self, subtarget: &Subtarget) -> Vec<u8> {
        let mut encoder = Encoder::new(subtarget, 0);
        encoder.in_form(subtarget.tables.instruction(self.opcode), &self.layout, &self.operands);
        encoder.bytes
    }
}

/// Recognizes the instructions that a subtarget has.
#[derive(Debug)]
pub struct Decoder<'a> {
    subtarget: &'a Subtarget,
    /// The forms with an encoding, those with the most fixed bits first.
    candidates: Vec<Candidate>,
    /// The position of the byte that tells the most about an instruction.
    key: usize,
    /// For each value of that byte, the indices of the candidates that may have it.
    by_key: Vec<Vec<u16>>,
}

#[derive(Debug)]
struct Candidate {
    opcode: Opcode,
    layout: Layout,
    /// The bits of each byte that no operand fills.
    mask: Vec<u8>,
}

impl<'a> Decoder<'a> {
    /// Indexes a subtarget's instructions.
    pub fn new(subtarget: &'a Subtarget) -> Decoder<'a> {
        let real = (0..)
            .map(Opcode)
            .zip(subtarget.tables.instructions)
            .filter(|(_, info)| !info.fixed.is_empty() && !info.is_directive());
        let forms = real.flat_map(|(opcode, info)| subtarget.layouts(info).map(move |layout| (opcode, layout)));
        let mut candidates: Vec<_> =
            forms.map(|(opcode, layout)| Candidate { opcode, layout, mask: fixed_bits(&layout) }).collect();
        candidates.sort_by_key(|it| Reverse(it.mask.iter().map(|byte| byte.count_ones()).sum::<u32>()));
        let shortest = candidates.iter().map(|it| it.mask.len()).min().unwrap_or(0);
        let telling = |&at: &usize| candidates.iter().map(|it| it.mask[at].count_ones()).sum::<u32>();
        let key = (0..shortest).max_by_key(telling).unwrap_or(0);
        let having = |byte: u8| {
            let fits = |it: &Candidate| (byte ^ it.layout.fixed[key]) & it.mask[key] == 0;
            (0..).zip(&candidates).filter(|(_, it)| fits(it)).map(|(index, _)| index).collect()
        };
        Decoder { subtarget, key, by_key: (0..=u8::MAX).map(having).collect(), candidates }
    }

    /// The instruction that these bytes begin with. Where several fit, it is the one with the most fixed bits.
    pub fn decode(&self, bytes: &[u8]) -> Option<Decoded> {
        self.readings(bytes).next()
    }

    /// Every instruction that these bytes begin with, those with the most fixed bits first.
    pub fn readings(&self, bytes: &[u8]) -> impl Iterator<Item = Decoded> {
        let indices = bytes.get(self.key).map_or(&[][..], |&key| &self.by_key[usize::from(key)]);
        indices.iter().filter_map(move |&index| self.read(&self.candidates[usize::from(index)], bytes))
    }

    fn read(&self, Candidate { opcode, layout, mask }: &Candidate, bytes: &[u8]) -> Option<Decoded> {
        let (own, after) = bytes.split_at_checked(layout.fixed.len())?;
        if own.iter().zip(layout.fixed).zip(mask).any(|((byte, fixed), mask)| (byte ^ fixed) & mask != 0) {
            return None;
        }
        let instruction = self.subtarget.tables.instruction(*opcode);
        let mut reading = Reading { subtarget: self.subtarget, instruction, layout, own, after, literal: 0 };
        let operands: SmallVec<_> =
            (0..instruction.operands.len()).map(|at| reading.operand(at)).collect::<Option<_>>()?;
        let size = own.len() as u8 + reading.literal;
        self.subtarget.fits(instruction, &layout.shape, &operands).then_some(Decoded {
            opcode: *opcode,
            operands,
            layout: *layout,
            size,
        })
    }
}

/// Bytes whose fixed bits are those of one form.
struct Reading<'a> {
    subtarget: &'a Subtarget,
    instruction: &'a Instruction,
    layout: &'a Layout,
    own: &'a [u8],
    after: &'a [u8],
    /// The size of the literal, once an operand has turned out to be one.
    literal: u8,
}

impl Reading<'_> {
    fn operand(&mut self, index: usize) -> Option<Operand> {
        let (info, kind) = (&self.instruction.operands[index], self.subtarget.immediate_of(self.instruction, index));
        let (bits, present) = self.bits(index)?;
        let is_meant = |&register: &Register| {
            u64::from(self.subtarget.encoding(register)) & present == bits
                && admits(self.instruction, self.layout, index, register)
        };
        if let Some(register) = self.subtarget.tables.registers_of(info).find(is_meant) {
            return Some(Operand::Register(register, info.role));
        }
        let value = self.number(kind?, index, bits, present)?;
        self.subtarget.accepts(info.immediate?, value).then_some(Operand::Immediate(value))
    }

    fn number(&mut self, kind: &Immediate, index: usize, bits: u64, present: u64) -> Option<i64> {
        let is_always_literal = self.layout.shape.literals.contains(&(index as u8));
        if let Some(literal) = kind.literal.filter(|literal| is_always_literal || bits == literal.code.into()) {
            let bytes = self.after.get(..literal.size.into())?.iter();
            let append = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
            let word = if self.subtarget.tables.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
            self.literal = literal.size;
            return Some(kind.value_of_literal(word));
        }
        if kind.is_coded() {
            return kind.codes.iter().find(|&&(_, code)| bits == code.into()).map(|&(value, _)| value);
        }
        if let Some(default) = kind.default.filter(|_| kind.min >= 0) {
            return Some(bits as i64 | default & !present as i64);
        }
        // The first value with these bits at or above the least that the operand allows. Where features narrow its
        // range, and its field with it, that is the next.
        let encoded = u64::MAX.checked_shr(present.leading_zeros()).unwrap_or(0);
        let least = kind.min.wrapping_sub(kind.bias.into());
        let first = kind.min.wrapping_add((bits.wrapping_sub(least as u64) & encoded) as i64);
        let values = [first, first.wrapping_add(encoded.wrapping_add(1) as i64)];
        values.into_iter().find(|&value| kind.accepts(value, |condition| self.subtarget.holds(condition)))
    }

    /// An operand's bits, and which of them the encoding has. A bit that is there twice has to agree with itself.
    fn bits(&self, index: usize) -> Option<(u64, u64)> {
        let source = |operand: usize| shared_with(self.instruction, self.layout, operand);
        let (mut bits, mut present) = (0, 0);
        for field in self.layout.shape.fields.iter().filter(|field| source(field.operand.into()) == source(index)) {
            let mask = u8::MAX >> (8 - field.width);
            let byte = self.own[usize::from(field.byte)] ^ self.layout.fixed[usize::from(field.byte)];
            let piece = u64::from(byte >> field.shift & mask) << field.from;
            let mask = u64::from(mask) << field.from;
            if (bits ^ piece) & present & mask != 0 {
                return None;
            }
            (bits, present) = (bits | piece, present | mask);
        }
        Some((bits, present))
    }
}

/// One operand for all those that have to be the same register as this one.
pub(super) fn shared_with(instruction: &Instruction, layout: &Layout, operand: usize) -> usize {
    let same = layout.shape.tests.iter().find_map(|test| match *test {
        OperandTest::Same(first, second) if usize::from(first) == operand => Some(second),
        _ => None,
    });
    match instruction.operands[operand].role {
        Role::TiedDef(input) => input.into(),
        _ => same.map_or(operand, usize::from),
    }
}

/// Whether a form lets an operand be a register.
pub(super) fn admits(instruction: &Instruction, layout: &Layout, operand: usize, register: Register) -> bool {
    let source = |operand: usize| shared_with(instruction, layout, operand);
    layout.shape.tests.iter().all(|test| match *test {
        OperandTest::Among(at, set) | OperandTest::Either(at, set, _) if source(at.into()) == source(operand) => {
            set.contains(register)
        }
        _ => true,
    })
}

fn fixed_bits(layout: &Layout) -> Vec<u8> {
    let mut mask = vec![u8::MAX; layout.fixed.len()];
    for field in layout.shape.fields {
        mask[usize::from(field.byte)] &= !(u8::MAX >> (8 - field.width) << field.shift);
    }
    mask
}
