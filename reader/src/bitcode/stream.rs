//! The bitstream container: blocks of records, and the abbreviations that shorten them.

use girih_runtime::{Error, Place, Result};

use crate::locate;

/// The most fields that an abbreviation may describe. Each costs work even if it takes no bits.
const LONGEST_ABBREVIATION: u64 = 256;

// What an entry of a block is, unless it is an abbreviated record.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

// How an abbreviation encodes a field.
const FIXED: u64 = 1;
const VARIABLE: u64 = 2;
const ARRAY: u64 = 3;
const CHAR6: u64 = 4;
const BLOB: u64 = 5;

/// Where a block's contents lie, in bits.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub id: u64,
    /// The width of the number that begins each entry.
    width: u32,
    start: usize,
    end: usize,
}

impl Span {
    /// The top level of a stream, which lies between these bytes.
    pub fn outermost(start: usize, end: usize) -> Span {
        Span { id: u64::MAX, width: 2, start: 8 * start, end: 8 * end }
    }

    pub fn bytes(self) -> usize {
        (self.end - self.start) / 8
    }

    pub fn place(self) -> Place {
        Place((self.start / 8) as u32)
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

#[derive(Clone, Copy)]
enum Ending {
    None,
    Array(Encoding),
    Blob,
}

struct Abbreviation {
    fields: Vec<Encoding>,
    ending: Ending,
}

/// A position in a block. Reading past its end gives bits of no meaning, which the end of each record checks.
struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
    end: usize,
}

impl<'a> Bits<'a> {
    /// Reads up to 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = rest.first_chunk().map_or_else(|| last_word(rest), |chunk| u64::from_le_bytes(*chunk));
        let bits = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        bits
    }

    /// Reads a number in chunks, the highest bit of each of which says whether another follows.
    #[inline(always)]
    fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut number, mut shift) = (chunk & !more, width - 1);
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            number |= (chunk & !more) << shift;
            shift += width - 1;
        }
        number
    }

    #[inline(always)]
    fn field(&mut self, encoding: Encoding) -> u64 {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(number) => number,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => CHARACTERS[self.fixed(6) as usize].into(),
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// Checks that there is room for this many things of at least `bits` bits each.
    #[inline]
    fn room(&self, count: u64, bits: u64) -> Result<usize> {
        if count.saturating_mul(bits).saturating_add(self.position as u64) > self.end as u64 {
            fail!("the bitcode is cut short or damaged: something runs past the end of its block or of the input");
        }
        Ok(count as usize)
    }

    fn blob(&mut self) -> Result<&'a [u8]> {
        let length = self.variable(6);
        self.align();
        let length = self.room(length, 8)?;
        let blob = &self.bytes[self.position / 8..][..length];
        self.position += 8 * blob.len();
        self.align();
        Ok(blob)
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let count = self.variable(5);
        if count > LONGEST_ABBREVIATION {
            fail!("an abbreviation is too long");
        }
        let (mut fields, mut ending, mut is_array) = (vec![], Ending::None, false);
        for left in (0..count).rev() {
            let is_literal = self.fixed(1) == 1;
            let encoding = match (!is_literal).then(|| self.fixed(3)) {
                None => Encoding::Literal(self.variable(8)),
                Some(kind @ (FIXED | VARIABLE)) => match (kind, self.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (FIXED, width @ ..=32) => Encoding::Fixed(width as u32),
                    (VARIABLE, width @ 2..=32) => Encoding::Variable(width as u32),
                    _ => fail!("an abbreviation has a field of impossible width"),
                },
                Some(CHAR6) => Encoding::Char6,
                Some(ARRAY) if left == 1 => {
                    is_array = true;
                    continue;
                }
                Some(BLOB) if left == 0 && !is_array => {
                    ending = Ending::Blob;
                    continue;
                }
                _ => fail!("an abbreviation is malformed"),
            };
            match encoding {
                Encoding::Literal(_) if is_array => fail!("an abbreviation has an array that takes no bits"),
                _ if is_array => ending = Ending::Array(encoding),
                _ => fields.push(encoding),
            }
        }
        Ok(Abbreviation { fields, ending })
    }
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Numbers that follow each other in `bytes`, in chunks of six bits.
pub fn packed_numbers(bytes: &[u8], count: u64) -> Result<impl Iterator<Item = u64>> {
    let mut bits = Bits { bytes, position: 0, end: 8 * bytes.len() };
    Ok((0..bits.room(count, 6)?).map(move |_| bits.variable(6)))
}

/// A record, whose fields are taken from the front.
#[derive(Clone, Copy)]
pub struct Record<'a, 'f> {
    pub code: u64,
    pub fields: &'f [u64],
    pub blob: &'a [u8],
    pub place: Place,
}

impl<'f> Record<'_, 'f> {
    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.fields.split_off_first().copied()
    }

    #[inline]
    pub fn take(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    #[inline]
    pub fn take_many(&mut self, count: u64) -> Result<&'f [u64]> {
        self.fields.split_off(..usize::try_from(count).unwrap_or(usize::MAX)).ok_or_else(too_short)
    }

    /// The next fields, with zeros for those that older writers leave out.
    pub fn padded<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| self.optional().unwrap_or(0))
    }

    /// The remaining fields, as text.
    pub fn text(&self) -> String {
        crate::lossy(&bytes_of(self.fields)).into_owned()
    }
}

pub fn bytes_of(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}

#[cold]
fn too_short() -> Error {
    Error::new("a record has too few fields")
}

pub enum Entry<'a, 'f> {
    Record(Record<'a, 'f>),
    /// A nested block, which has been passed over.
    Block(Span),
}

/// A block that is being read.
pub struct Block<'a, 's> {
    bits: Bits<'a>,
    width: u32,
    inherited: &'s [Abbreviation],
    own: Vec<Abbreviation>,
}

impl<'a> Block<'a, '_> {
    /// How many bytes of the block are left.
    pub fn remaining(&self) -> usize {
        self.bits.end.saturating_sub(self.bits.position) / 8
    }

    /// The next entry, unless the block ends. A record's fields are kept in `fields`.
    #[inline]
    pub fn next<'f>(&mut self, fields: &'f mut Vec<u64>) -> Result<Option<Entry<'a, 'f>>> {
        let place = Place((self.bits.position / 8) as u32);
        self.entry(fields, place).map_err(|error| locate(error, place))
    }

    #[inline]
    fn entry<'f>(&mut self, fields: &'f mut Vec<u64>, place: Place) -> Result<Option<Entry<'a, 'f>>> {
        let bits = &mut self.bits;
        let mut blob = &[][..];
        fields.clear();
        loop {
            bits.room(1, self.width.into())?;
            match bits.fixed(self.width) {
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => return self.nested().map(|span| Some(Entry::Block(span))),
                DEFINE_ABBREVIATION => {
                    self.own.push(bits.abbreviation()?);
                    continue;
                }
                UNABBREVIATED => {
                    fields.push(bits.variable(6));
                    let count = bits.variable(6);
                    fields.extend((0..bits.room(count, 6)?).map(|_| bits.variable(6)));
                }
                number => {
                    let Some(abbreviation) =
                        crate::types::layered(self.inherited, &self.own, number - UNABBREVIATED - 1)
                    else {
                        fail!("a record uses an abbreviation that is not defined");
                    };
                    fields.extend(abbreviation.fields.iter().map(|&encoding| bits.field(encoding)));
                    match abbreviation.ending {
                        Ending::None => {}
                        Ending::Blob => blob = bits.blob()?,
                        Ending::Array(encoding) => {
                            let count = bits.variable(6);
                            fields.extend((0..bits.room(count, 1)?).map(|_| bits.field(encoding)));
                        }
                    }
                }
            }
            bits.room(0, 0)?;
            let (&code, fields) = fields.split_first().ok_or_else(too_short)?;
            return Ok(Some(Entry::Record(Record { code, fields, blob, place })));
        }
    }

    fn nested(&mut self) -> Result<Span> {
        let bits = &mut self.bits;
        let (id, width @ 2..=32) = (bits.variable(8), bits.variable(4)) else { fail!("a block's header is malformed") };
        bits.align();
        let (words, start) = (bits.fixed(32), bits.position);
        bits.position += 32 * bits.room(words, 32)?;
        Ok(Span { id, width: width as u32, start, end: bits.position })
    }
}

/// The bytes of a stream, and the abbreviations that all blocks of each kind share.
pub struct Stream<'a> {
    pub bytes: &'a [u8],
    shared: [Vec<Abbreviation>; 32],
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Stream<'a> {
        Stream { bytes, shared: Default::default() }
    }

    pub fn open(&self, span: Span) -> Block<'a, '_> {
        let inherited = self.shared.get(span.id as usize).map_or(&[][..], Vec::as_slice);
        let bits = Bits { bytes: self.bytes, position: span.start, end: span.end };
        Block { bits, width: span.width, inherited, own: vec![] }
    }

    /// Gives each record of a block to `read`, and locates the errors that it returns.
    #[inline]
    pub fn records(
        &self,
        span: Span,
        fields: &mut Vec<u64>,
        mut read: impl FnMut(Record<'a, '_>) -> Result<()>,
    ) -> Result<()> {
        let mut block = self.open(span);
        while let Some(entry) = block.next(fields)? {
            if let Entry::Record(record) = entry {
                read(record).map_err(|error| locate(error, record.place))?;
            }
        }
        Ok(())
    }

    /// Reads the block that defines shared abbreviations. Each of its records names the kind that the next are for.
    pub fn share_abbreviations(&mut self, span: Span) -> Result<()> {
        const SET_KIND: u64 = 1;
        let unshared = Stream::new(self.bytes);
        let (mut block, mut fields, mut kind) = (unshared.open(span), vec![], usize::MAX);
        loop {
            let entry = block.next(&mut fields)?;
            let defined = std::mem::take(&mut block.own);
            if let Some(shared) = self.shared.get_mut(kind) {
                shared.extend(defined);
            }
            match entry {
                None => return Ok(()),
                Some(Entry::Record(Record { code: SET_KIND, fields: &[id, ..], .. })) => kind = id as usize,
                Some(_) => {}
            }
        }
    }
}
