//! The bytes of instructions and numbers.

use girih_tables::{Instruction, Tables};
use smallvec::SmallVec;

use super::value::{Address, Value};

/// Appends a real instruction. `resolve` gives the bits of the operand with an index that holds an address.
#[inline]
pub(crate) fn instruction<O: Copy + Into<Value>>(
    tables: &Tables,
    instruction: &Instruction,
    operands: &[O],
    out: &mut Vec<u8>,
    mut resolve: impl FnMut(usize, Address) -> i64,
) {
    let mut numbers = SmallVec::<[i64; 8]>::new();
    for (index, &operand) in operands[..instruction.operands.len()].iter().enumerate() {
        numbers.push(match operand.into() {
            Value::Register(register) => tables.register(register).encoding.into(),
            Value::Number(number) => {
                debug_assert!(fits(tables, instruction, index, number), "{} cannot hold {number}", instruction.name);
                number
            }
            Value::Address(address) => resolve(index, address),
        });
    }
    let start = out.len();
    out.extend_from_slice(instruction.fixed);
    let (numbers, bytes) = (&numbers[..], &mut out[start..]);
    for field in instruction.fields {
        let bits = (numbers[usize::from(field.operand)] >> field.from) as u32 & ((1 << field.width) - 1);
        bytes[usize::from(field.byte)] |= (bits << field.shift) as u8;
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
