//! Call-frame information, in the forms that `.eh_frame` and `.debug_frame` have.

use girih_tables::Tables;

use crate::emit::{column, encode, pointer};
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

/// What factored offsets are multiplied by. With this, any offset can be written.
const DATA_FACTOR: i64 = -1;

/// The offset in a function's entry of the distance to the function. Its size follows.
pub(crate) const FUNCTION_FIELD: usize = 8;

/// The offset in a function's entry of the distance to its table of landing pads.
pub(crate) const HANDLERS_FIELD: usize = 17;

/// What the functions that share a common entry have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Common {
    /// The form of the pointer to the personality routine, and the symbol that it names.
    pub personality: Option<(u8, u32)>,
    pub has_handlers: bool,
    /// Whether they return to an instruction that a signal interrupted, and not to one after a call.
    pub is_signal: bool,
}

/// The instructions that build one function's unwind table.
#[derive(Clone, Debug, Default)]
pub(crate) struct FrameProgram {
    pub bytes: Vec<u8>,
    pub gaps: Vec<Gap>,
    big_endian: bool,
    /// The offset in the function that the next rule applies from.
    location: u32,
    /// Whether the linker may shorten the code since then.
    is_elastic: bool,
}

/// Bytes of a program that the linker fills with the distance between two offsets in the function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub at: u32,
    pub size: u8,
    pub from: u32,
    pub to: u32,
}

impl FrameProgram {
    pub fn new(tables: &Tables) -> FrameProgram {
        FrameProgram { big_endian: tables.big_endian, ..FrameProgram::default() }
    }

    /// Says that the linker may shorten the code between the last rule and the next.
    pub fn loosen(&mut self) {
        self.is_elastic = true;
    }

    /// Makes the next rule apply from this offset in the function.
    pub fn advance(&mut self, to: u32) -> &mut Self {
        let from = std::mem::replace(&mut self.location, to);
        let is_elastic = std::mem::take(&mut self.is_elastic);
        let (opcode, size) = match to - from {
            0 => return self,
            delta @ ..0x40 if !is_elastic => return self.byte(ADVANCE_LOC | delta as u8),
            1..0x100 => (ADVANCE_LOC1, 1),
            0x100..0x1_0000 => (ADVANCE_LOC2, 2),
            _ => (ADVANCE_LOC4, 4),
        };
        self.byte(opcode);
        if is_elastic {
            self.gaps.push(Gap { at: self.bytes.len() as u32, size, from, to });
        }
        append_number(&mut self.bytes, size.into(), if is_elastic { 0 } else { to - from }, self.big_endian);
        self
    }

    /// Adds a rule.
    pub fn add(&mut self, tables: &Tables, directive: Cfi) {
        let column = |register| column(tables, register);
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

    /// Adds the rules that hold at a function's entry.
    fn add_initial_rules(&mut self, tables: &Tables, pointer_bytes: u8) {
        let pushed = i64::from(tables.frame.pushed_bytes(pointer_bytes.into()));
        self.add(tables, Cfi::DefineFrame(tables.frame.stack_pointer, pushed));
        if pushed != 0 {
            self.saved(tables.object.return_column.unwrap_or_default(), -pushed);
        }
    }

    fn saved(&mut self, column: u16, offset: i64) -> &mut Self {
        match (column, offset / DATA_FACTOR) {
            (..0x40, factored @ 0..) => self.byte(OFFSET | column as u8).unsigned(factored as u64),
            (_, factored) => self.byte(OFFSET_EXTENDED_SF).unsigned(column.into()).signed(factored),
        }
    }

    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    pub fn unsigned(&mut self, number: u64) -> &mut Self {
        encode::append_unsigned(&mut self.bytes, number);
        self
    }

    fn signed(&mut self, number: i64) -> &mut Self {
        encode::append_signed(&mut self.bytes, number);
        self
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

/// Appends a common entry, and gives the offset of its pointer to the personality routine.
pub(crate) fn common_entry(out: &mut Vec<u8>, tables: &Tables, common: Common, pointer_bytes: u8) -> usize {
    let return_column = tables.object.return_column.unwrap_or_default();
    let (mut letters, mut data) = (b"\x01z".to_vec(), vec![]);
    if let Some((form, _)) = common.personality {
        letters.push(b'P');
        data.extend([form, 0, 0, 0, 0]);
    }
    for letter in common.has_handlers.then_some(b'L').into_iter().chain([b'R']) {
        letters.push(letter);
        data.push(pointer::RELATIVE);
    }
    letters.extend(common.is_signal.then_some(b'S'));
    let mut program = FrameProgram { bytes: letters, ..FrameProgram::new(tables) };
    // The letters end, and the factors of offsets in code and in data follow.
    program.byte(0).unsigned(1).signed(DATA_FACTOR).byte(return_column as u8).unsigned(data.len() as u64);
    let personality = out.len() + 8 + program.bytes.len() + 1;
    program.bytes.extend(data);
    program.add_initial_rules(tables, pointer_bytes);
    append_entry(out, &[0], &[&program.bytes], tables.big_endian);
    personality
}

/// Appends a function's entry, with zeros for its addresses and size. Gives the offset of its program.
pub(crate) fn function_entry(
    out: &mut Vec<u8>,
    common_offset: usize,
    has_handlers: bool,
    program: &FrameProgram,
) -> usize {
    let (start, augmentation) = (out.len(), if has_handlers { &[4, 0, 0, 0, 0][..] } else { &[0] });
    let distance_to_common = (start + 4 - common_offset) as u32;
    append_entry(out, &[distance_to_common, 0, 0], &[augmentation, &program.bytes], program.big_endian);
    start + HANDLERS_FIELD - 1 + augmentation.len()
}

/// Begins `.debug_frame` with its one common entry.
pub(crate) fn unloaded_common_entry(out: &mut Vec<u8>, tables: &Tables, pointer_bytes: u8) {
    // Its version, no letters, and the factor of offsets in code.
    let mut program = FrameProgram { bytes: vec![1, 0, 1], ..FrameProgram::new(tables) };
    program.signed(DATA_FACTOR).byte(tables.object.return_column.unwrap_or_default() as u8);
    program.add_initial_rules(tables, pointer_bytes);
    append_entry(out, &[u32::MAX], &[&program.bytes], tables.big_endian);
}

/// Appends a function's entry there. The offset of the common one, an address and a size are left for the linker.
pub(crate) fn unloaded_function_entry(out: &mut Vec<u8>, program: &FrameProgram, pointer_bytes: u8) {
    append_entry(out, &[0], &[&[0; 16][..2 * usize::from(pointer_bytes)], &program.bytes], program.big_endian);
}
