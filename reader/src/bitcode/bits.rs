//! Numbers of fixed and variable width, and the abbreviations that say which a record has.

use girih_runtime::{Error, Result};

/// The most fields that an abbreviation may describe. Each costs work even if it takes no bits.
const LONGEST_ABBREVIATION: u64 = 256;

// How an abbreviation encodes a field.
const FIXED: u64 = 1;
const VARIABLE: u64 = 2;
const ARRAY: u64 = 3;
const CHAR6: u64 = 4;
const BLOB: u64 = 5;

#[derive(Clone, Copy)]
pub enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    /// The same with a width of six, which most fields have.
    Variable6,
    Char6,
}

#[derive(Clone, Copy)]
pub enum Ending {
    None,
    Array(Encoding),
    Blob,
}

#[derive(Clone)]
pub struct Abbreviation {
    pub fields: Vec<Encoding>,
    pub ending: Ending,
}

/// A position in a block. Reading past its end gives bits of no meaning, which the end of each record checks.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
    pub end: usize,
}

impl<'a> Bits<'a> {
    /// The next 57 bits or more.
    #[inline(always)]
    fn window(&self) -> u64 {
        let at = self.position / 8;
        let word = self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk);
        word.map_or_else(|| last_word(self.bytes, at), |word| u64::from_le_bytes(*word)) >> (self.position % 8)
    }

    /// Reads up to 32 bits.
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let bits = self.window() & ((1 << width) - 1);
        self.position += width as usize;
        bits
    }

    /// Reads a number in chunks, the highest bit of each of which says whether another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let (more, mut window) = (1 << (width - 1), self.window());
        let (mut number, mut shift, mut taken) = (window & (more - 1), 0, width);
        while window & more != 0 && shift + width < 65 {
            window >>= width;
            if taken + width > 57 {
                self.position += std::mem::take(&mut taken) as usize;
                window = self.window();
            }
            (shift, taken) = (shift + width - 1, taken + width);
            number |= (window & (more - 1)) << shift;
        }
        self.position += taken as usize;
        number
    }

    /// The same for chunks of six bits, without a branch on the length of a number that has up to four.
    #[inline(always)]
    pub fn variable6(&mut self) -> u64 {
        const MORE: u64 = 0b100000_100000_100000_100000;
        let window = self.window();
        let ends = !window & MORE;
        if ends == 0 {
            let (number, position) = self.long_variable6();
            self.position = position;
            return number;
        }
        self.position += ends.trailing_zeros() as usize + 1;
        let chunks = window & (ends ^ (ends - 1));
        let pairs = chunks & 0x1f01f | chunks >> 1 & 0x3e03e0;
        pairs & 0x3ff | pairs >> 2 & 0xffc00
    }

    /// Gives the new position too, so that the caller's can stay in a register.
    #[inline(never)]
    fn long_variable6(mut self) -> (u64, usize) {
        (self.variable(6), self.position)
    }

    #[inline(always)]
    pub fn field(&mut self, encoding: Encoding) -> u64 {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(number) => number,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Variable6 => self.variable6(),
            Encoding::Char6 => CHARACTERS[self.fixed(6) as usize].into(),
        }
    }

    /// Reads a count, and appends that many fields.
    #[inline(always)]
    pub fn array(&mut self, encoding: Encoding, fields: &mut Vec<u64>) -> Result<()> {
        let count = self.variable6();
        let (count, mut bits) = (self.room(count, 1)?, *self);
        match encoding {
            Encoding::Variable6 => (0..count).for_each(|_| fields.push(bits.variable6())),
            _ => (0..count).for_each(|_| fields.push(bits.field(encoding))),
        }
        self.position = bits.position;
        Ok(())
    }

    #[inline]
    pub fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// Checks that there is room for this many things of at least `bits` bits each.
    #[inline]
    pub fn room(&self, count: u64, bits: u64) -> Result<usize> {
        if count.saturating_mul(bits).saturating_add(self.position as u64) > self.end as u64 {
            return Err(overrun());
        }
        Ok(count as usize)
    }

    #[inline(always)]
    pub fn blob(&mut self) -> Result<&'a [u8]> {
        let length = self.variable(6);
        self.align();
        let length = self.room(length, 8)?;
        let blob = &self.bytes[self.position / 8..][..length];
        self.position += 8 * blob.len();
        self.align();
        Ok(blob)
    }

    pub fn abbreviation(&mut self) -> Result<Abbreviation> {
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
                    (VARIABLE, 6) => Encoding::Variable6,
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
fn overrun() -> Error {
    Error::new("the bitcode is cut short or damaged: something runs past the end of its block or of the input")
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Numbers that follow each other in `bytes`, in chunks of six bits.
pub fn packed_numbers(bytes: &[u8], count: u64) -> Result<impl Iterator<Item = u64>> {
    let mut bits = Bits { bytes, position: 0, end: 8 * bytes.len() };
    Ok((0..bits.room(count, 6)?).map(move |_| bits.variable6()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_chunks_of_any_width_are_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (width, number, position) = (
                if random.bool() { 6 } else { random.u32(2..=32) },
                random.u64(..) >> random.u32(..64),
                random.usize(..16),
            );
            let (mut written, mut rest) = (vec![true; position], number);
            loop {
                written.extend((0..width - 1).map(|bit| rest >> bit & 1 != 0));
                rest >>= width - 1;
                written.push(rest != 0);
                if rest == 0 {
                    break;
                }
            }
            let byte = |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
            let bytes: Vec<u8> = written.chunks(8).map(byte).collect();
            let mut bits = Bits { bytes: &bytes, position, end: written.len() };
            let encoding = if width == 6 { Encoding::Variable6 } else { Encoding::Variable(width) };
            assert_eq!((bits.field(encoding), bits.position), (number, written.len()), "in chunks of {width}");
        }
    }
}
