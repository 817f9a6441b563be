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
#[inline(always)]
pub(crate) fn instruction<O: Copy + Into<Value>>(
    subtarget: &Subtarget,
    (instruction, layout): (&Instruction, &Layout),
    operands: &[O],
    out: &mut Vec<u8>,
    mut resolve: impl FnMut(usize, Address, u32) -> i64,
) {
    let mut numbers = SmallVec::from_buf([0; 12]);
    if instruction.operands.len() > numbers.len() {
        numbers.resize(instruction.operands.len(), 0);
    }
    let (numbers, mut trailing) = (&mut numbers[..instruction.operands.len()], None);
    for index in 0..numbers.len() {
        let value = operands[index].into();
        if let Value::Register(register) = value {
            numbers[index] = subtarget.encoding(register).into();
            continue;
        }
        let kind = subtarget.immediate_of(instruction, index).expect("only a register has no kind of immediate");
        let (number, code) = match value {
            Value::Address(address) => {
                (resolve(index, address, kind.literal.map_or(0, |_| layout.fixed.len() as u32)), None)
            }
            Value::Number(number) => (number, kind.code_of(number)),
            Value::Register(_) => unreachable!("a register is already encoded"),
        };
        debug_assert!(
            matches!(value, Value::Address(_)) || fits(subtarget.tables, instruction, index, number),
            "{} cannot hold {number}",
            instruction.name
        );
        numbers[index] = match kind.literal {
            Some(literal) if is_literal(&layout.shape, index, code) => {
                let other = trailing.replace((kind.literal_bits(number), literal.size));
                assert!(other.is_none() || other == trailing, "{} has two literals", instruction.name);
                literal.code.into()
            }
            _ => code.map_or(number.wrapping_sub(kind.bias.into()), i64::from),
        };
    }
    let start = out.len();
    append_padded(out, layout.fixed);
    for scatter in layout.shape.scatters {
        let bits = (numbers[usize::from(scatter.operand)] as u64).rotate_left(scatter.rotation.into()) & scatter.mask;
        let word = out[start + usize::from(scatter.byte)..].first_chunk_mut().expect("the last word is padded");
        *word = (u64::from_le_bytes(*word) ^ bits).to_le_bytes();
    }
    out.truncate(start + layout.fixed.len());
    if let Some((bits, size)) = trailing {
        let end = out.len();
        out.resize(end + usize::from(size), 0);
        number(&mut out[end..], bits as i64, subtarget.tables.big_endian);
    }
}

/// Appends bytes and pads them to whole words, without a call if they have the length of most instructions.
#[inline(always)]
fn append_padded(out: &mut Vec<u8>, bytes: &[u8]) {
    let word = match *bytes {
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ if let Ok(word) = bytes.try_into() => u64::from_le_bytes(word),
        _ => {
            out.extend_from_slice(bytes);
            0
        }
    };
    out.extend_from_slice(&word.to_le_bytes());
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
