//! Call-frame information, in the form that `.eh_frame` has.

use girih_tables::Tables;

use crate::emit::{column, encode};
use crate::mir::Cfi;

// DWARF's `DW_CFA_*`. The first three hold an operand in their low six bits.
const ADVANCE_LOC: u8 = 0x40;
const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;
const ADVANCE_LOC1: u8 = 0x02;
const ADVANCE_LOC2: u8 = 0x03;
const ADVANCE_LOC4: u8 = 0x04;
const RESTORE_EXTENDED: u8 = 0x06;
const REMEMBER_STATE: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_OFFSET: u8 = 0x0e;
const OFFSET_EXTENDED_SF: u8 = 0x11;
const DEF_CFA_SF: u8 = 0x12;
const DEF_CFA_OFFSET_SF: u8 = 0x13;

/// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`: an entry finds its function by a distance of four bytes.
const RELATIVE_WORD: u8 = 0x1b;

/// What factored offsets are multiplied by. With this, any offset can be written.
const DATA_FACTOR: i64 = -1;

/// The offset in a function's entry of the distance to the function.
pub(crate) const FUNCTION_FIELD: usize = 8;

/// The instructions that build one function's unwind table.
pub(crate) struct FrameProgram {
    tables: &'static Tables,
    bytes: Vec<u8>,
    /// The offset in the function that the next rule applies from.
    location: u32,
}

impl FrameProgram {
    pub fn new(tables: &'static Tables) -> FrameProgram {
        FrameProgram { tables, bytes: vec![], location: 0 }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// Adds a rule that applies from this offset in the function.
    pub fn add(&mut self, location: u32, directive: Cfi) {
        let column = |register| column(self.tables, register);
        match location - std::mem::replace(&mut self.location, location) {
            0 => &mut *self,
            delta @ ..0x40 => self.byte(ADVANCE_LOC | delta as u8),
            delta @ ..0x100 => self.byte(ADVANCE_LOC1).fixed(1, delta),
            delta @ ..0x1_0000 => self.byte(ADVANCE_LOC2).fixed(2, delta),
            delta => self.byte(ADVANCE_LOC4).fixed(4, delta),
        };
        match directive {
            Cfi::DefineFrame(register, offset @ 0..) => {
                self.byte(DEF_CFA).unsigned(column(register).into()).unsigned(offset as u64)
            }
            Cfi::DefineFrame(register, offset) => {
                self.byte(DEF_CFA_SF).unsigned(column(register).into()).signed(offset / DATA_FACTOR)
            }
            Cfi::DefineFrameOffset(offset @ 0..) => self.byte(DEF_CFA_OFFSET).unsigned(offset as u64),
            Cfi::DefineFrameOffset(offset) => self.byte(DEF_CFA_OFFSET_SF).signed(offset / DATA_FACTOR),
            Cfi::Saved(register, offset) => self.saved(column(register), offset),
            Cfi::Restored(register) => match column(register) {
                column @ ..0x40 => self.byte(RESTORE | column as u8),
                column => self.byte(RESTORE_EXTENDED).unsigned(column.into()),
            },
            Cfi::RememberState => self.byte(REMEMBER_STATE),
            Cfi::RestoreState => self.byte(RESTORE_STATE),
        };
    }

    fn saved(&mut self, column: u16, offset: i64) -> &mut Self {
        match (column, offset / DATA_FACTOR) {
            (..0x40, factored @ 0..) => self.byte(OFFSET | column as u8).unsigned(factored as u64),
            (_, factored) => self.byte(OFFSET_EXTENDED_SF).unsigned(column.into()).signed(factored),
        }
    }

    fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    fn fixed(&mut self, size: usize, number: u32) -> &mut Self {
        append_number(&mut self.bytes, size, number, self.tables.big_endian);
        self
    }

    fn unsigned(&mut self, mut number: u64) -> &mut Self {
        while number >= 0x80 {
            self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8)
    }

    fn signed(&mut self, mut number: i64) -> &mut Self {
        while !(-0x40..0x40).contains(&number) {
            self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8 & 0x7f)
    }
}

fn append_number(out: &mut Vec<u8>, size: usize, number: u32, big_endian: bool) {
    let start = out.len();
    out.resize(start + size, 0);
    encode::number(&mut out[start..], number.into(), big_endian);
}

/// Appends an entry that holds these words and then these bytes, after its length.
fn append_entry(out: &mut Vec<u8>, words: &[u32], bytes: &[&[u8]], big_endian: bool) {
    let length = (4 * words.len() + bytes.iter().map(|bytes| bytes.len()).sum::<usize>()).next_multiple_of(4);
    append_number(out, 4, length as u32, big_endian);
    let end = out.len() + length;
    words.iter().for_each(|&word| append_number(out, 4, word, big_endian));
    bytes.iter().for_each(|bytes| out.extend_from_slice(bytes));
    out.resize(end, 0);
}

/// Begins the section with the entry that all functions share.
pub(crate) fn common_entry(out: &mut Vec<u8>, tables: &'static Tables, return_column: u16, pointer_bytes: u8) {
    let mut program = FrameProgram::new(tables);
    // The version, an augmentation that gives the form of addresses, and the factor of code offsets.
    program.bytes.extend(b"\x01zR\0\x01");
    program.signed(DATA_FACTOR).byte(return_column as u8).unsigned(1).byte(RELATIVE_WORD);
    let pushed = if tables.frame.return_address.is_none() { pointer_bytes.into() } else { 0 };
    program.add(0, Cfi::DefineFrame(tables.frame.stack_pointer, pushed));
    if pushed != 0 {
        program.saved(return_column, -pushed);
    }
    append_entry(out, &[0], &[&program.bytes], tables.big_endian);
}

/// Appends a function's entry, whose [`FUNCTION_FIELD`] is left for the linker.
pub(crate) fn function_entry(out: &mut Vec<u8>, code_size: u32, program: &[u8], big_endian: bool) {
    let distance_to_common = out.len() as u32 + 4;
    let no_augmentation = &[0];
    append_entry(out, &[distance_to_common, 0, code_size], &[no_augmentation, program], big_endian);
}
