//! The bitstream container: blocks of records.

use girih_runtime::{Error, Place, Result};

use super::bits::{Abbreviation, Bits, Encoding, Ending};
use crate::locate;
use crate::types::layered;

// What an entry of a block is, unless it is an abbreviated record.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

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

    /// Its part of the input.
    pub fn contents(self, input: &[u8]) -> &[u8] {
        &input[self.start / 8..self.end / 8]
    }

    pub fn place(self) -> Place {
        Place((self.start / 8) as u32)
    }
}

/// A record, whose fields are taken from the front.
#[derive(Clone, Copy)]
pub struct Record<'a, 'f> {
    pub code: u64,
    pub fields: &'f [u64],
    pub blob: &'a [u8],
    /// The bit of the input at which it begins.
    pub position: u64,
}

impl<'f> Record<'_, 'f> {
    #[inline]
    pub fn place(&self) -> Place {
        Place((self.position / 8) as u32)
    }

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

    /// The number of bits of the input before the next entry.
    pub fn position(&self) -> u64 {
        self.bits.position as u64
    }

    pub fn skip(&mut self, bits: u64) -> Result<()> {
        self.bits.position += self.bits.room(bits, 1)?;
        Ok(())
    }

    /// This block, with its own copy of the abbreviations that it inherits.
    pub fn detach(self) -> Block<'a, 'static> {
        Block { bits: self.bits, width: self.width, inherited: &[], own: [self.inherited, &self.own].concat() }
    }

    /// The next entry, unless the block ends. A record's fields are kept in `fields`.
    #[inline(always)]
    pub fn next<'f>(&mut self, fields: &'f mut Vec<u64>) -> Result<Option<Entry<'a, 'f>>> {
        let place = Place((self.bits.position / 8) as u32);
        self.entry(fields).map_err(|error| locate(error, place))
    }

    /// The record that begins at this bit.
    pub fn record_at<'f>(&self, position: u64, fields: &'f mut Vec<u64>) -> Result<Record<'a, 'f>> {
        let mut bits = Bits { position: 0, ..self.bits };
        bits.position = bits.room(position, 1)?;
        let number = bits.fixed(self.width);
        self.record(number, &mut bits, fields)
    }

    #[inline(always)]
    fn entry<'f>(&mut self, fields: &'f mut Vec<u64>) -> Result<Option<Entry<'a, 'f>>> {
        loop {
            self.bits.room(1, self.width.into())?;
            match self.bits.fixed(self.width) {
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => return self.nested().map(|span| Some(Entry::Block(span))),
                DEFINE_ABBREVIATION => self.own.push(self.bits.abbreviation()?),
                number => {
                    // A copy can stay in registers.
                    let mut bits = self.bits;
                    let record = self.record(number, &mut bits, fields)?;
                    self.bits.position = bits.position;
                    return Ok(Some(Entry::Record(record)));
                }
            }
        }
    }

    /// Reads what follows the number that begins a record.
    #[inline(always)]
    fn record<'f>(&self, number: u64, bits: &mut Bits<'a>, fields: &'f mut Vec<u64>) -> Result<Record<'a, 'f>> {
        let (position, mut blob) = (bits.position as u64 - u64::from(self.width), &[][..]);
        fields.clear();
        if number == UNABBREVIATED {
            fields.push(bits.variable6());
            bits.array(Encoding::Variable6, fields)?;
        } else {
            let Some(abbreviation) = layered(self.inherited, &self.own, number.wrapping_sub(UNABBREVIATED + 1)) else {
                fail!("a record uses an abbreviation that is not defined");
            };
            for &encoding in &abbreviation.fields {
                fields.push(bits.field(encoding));
            }
            match abbreviation.ending {
                Ending::None => {}
                Ending::Blob => blob = bits.blob()?,
                Ending::Array(encoding) => bits.array(encoding, fields)?,
            }
        }
        bits.room(0, 0)?;
        let (&code, fields) = fields.split_first().ok_or_else(too_short)?;
        Ok(Record { code, fields, blob, position })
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
                read(record).map_err(|error| locate(error, record.place()))?;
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
