//! The bytes of instructions and numbers.

use girih_tables::{Instruction, Layout, Tables};

use smallvec::SmallVec;

use super::form::is_literal;
use super::value::{Address, Value};
use crate::Subtarget;

/// Appends a real instruction in one of its forms.
///
/// `resolve` gives the bits of the operand with an index that holds an address. It is also told the offset from the
/// instruction at which a relocation for it applies.
#[inline]
pub(crate) fn instruction<O: Copy + Into<Value>>(
    subtarget: &Subtarget,
    (instruction, layout): (&Instruction, &Layout),
    operands: &[O],
    out: &mut Vec<u8>,
    mut resolve: impl FnMut(usize, Address, u32) -> i64,
) {
    let start = out.len();
    append_short(out, layout.fixed);
    let (bytes, mut trailing) = (&mut out[start..], None);
    let mut numbers = SmallVec::from_buf([0; 12]);
    if instruction.operands.len() > numbers.len() {
        numbers.resize(instruction.operands.len(), 0);
    }
    let numbers = &mut numbers[..];
    for (index, (&operand, encoded)) in operands[..instruction.operands.len()].iter().zip(&mut *numbers).enumerate() {
        let value = operand.into();
        if let Value::Register(register) = value {
            *encoded = subtarget.encoding(register).into();
            continue;
        }
        let kind = subtarget.immediate_of(instruction, index).expect("only a register has no kind of immediate");
        let literal = kind.literal.filter(|_| is_literal(&layout.shape, kind, index, value));
        let number = match value {
            Value::Address(address) => resolve(index, address, literal.map_or(0, |_| layout.fixed.len() as u32)),
            Value::Number(number) => number,
            Value::Register(_) => unreachable!("a register is already encoded"),
        };
        debug_assert!(
            matches!(value, Value::Address(_)) || fits(subtarget.tables, instruction, index, number),
            "{} cannot hold {number}",
            instruction.name
        );
        *encoded = match literal {
            Some(literal) => {
                let other = trailing.replace((kind.literal_bits(number), literal.size));
                assert!(other.is_none() || other == trailing, "{} has two literals", instruction.name);
                literal.code.into()
            }
            None => kind.code_of(number).map_or(number.wrapping_sub(kind.bias.into()), i64::from),
        };
    }
    for field in layout.shape.fields {
        let bits = (numbers[usize::from(field.operand)] >> field.from) as u32 & ((1 << field.width) - 1);
        bytes[usize::from(field.byte)] ^= (bits << field.shift) as u8;
    }
    if let Some((bits, size)) = trailing {
        let end = out.len();
        out.resize(end + usize::from(size), 0);
        number(&mut out[end..], bits as i64, subtarget.tables.big_endian);
    }
}

/// Appends bytes, without a call if they have the length of most instructions.
#[inline(always)]
fn append_short(out: &mut Vec<u8>, bytes: &[u8]) {
    match *bytes {
        [a, b] => out.extend([a, b]),
        [a, b, c, d] => out.extend([a, b, c, d]),
        _ => out.extend_from_slice(bytes),
    }
}

/// Whether a number is within the bounds, and a multiple of the step, of the operand with this index.
pub(crate) fn fits(tables: &Tables, instruction: &Instruction, operand: usize, number: i64) -> bool {
    instruction.operands[operand].immediate.is_some_and(|id| {
        let immediate = &tables.immediates[id.index()];
        (immediate.min..=immediate.max).contains(&number) && number & (i64::from(immediate.step) - 1) == 0
    })
}

/// Fills at most eight bytes with the low bytes of a number.
pub(crate) fn number(bytes: &mut [u8], number: i64, big_endian: bool) {
    bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
    if big_endian {
        bytes.reverse();
    }
}

/// Appends a number in unsigned LEB128.
pub(crate) fn append_unsigned(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// How many bytes that takes.
pub(crate) fn unsigned_size(number: u64) -> u64 {
    u64::from((number | 1).ilog2() / 7 + 1)
}

/// Appends a number in signed LEB128.
pub(crate) fn append_signed(out: &mut Vec<u8>, mut number: i64) {
    while !(-0x40..0x40).contains(&number) {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8 & 0x7f);
}
