//! Tokens, read on demand: a parser asks for what it expects, so no token is ever built.

use std::borrow::Cow;
use std::fmt;

use girih_runtime::{Error, Place, Result};

use crate::lossy;

/// Whether a byte may be part of a name that has no quotes.
#[inline(always)]
const fn is_in_word(byte: u8) -> bool {
    let (is_letter, is_digit) = ((byte | 0x20).wrapping_sub(b'a') < 26, byte.wrapping_sub(b'0') < 10);
    is_letter | is_digit | (byte == b'_') | (byte == b'.') | (byte == b'$') | (byte == b'-')
}

/// The same, which for one byte is quicker to look up.
static IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = is_in_word(byte as u8);
        byte += 1;
    }
    table
};

/// What follows a sigil.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Name::Number(number) => number.fmt(f),
            Name::Text(text) => lossy(text).escape_debug().fmt(f),
        }
    }
}

/// A position in text, which is always at the start of a token or at the end.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    offset: usize,
    /// The byte at the offset, or zero at the end.
    next: u8,
}

impl<'a> Cursor<'a> {
    /// At a token that is known to begin at this offset.
    #[inline]
    pub fn at(bytes: &'a [u8], offset: usize) -> Cursor<'a> {
        Cursor { bytes, offset, next: bytes.get(offset).copied().unwrap_or(0) }
    }

    /// At the first token from this offset on.
    pub fn new(bytes: &'a [u8], offset: usize) -> Cursor<'a> {
        let mut cursor = Cursor::at(bytes, offset);
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    pub fn place(&self) -> Place {
        Place(self.offset as u32)
    }

    pub fn is_at_end(&self) -> bool {
        self.offset >= self.bytes.len()
    }

    /// The byte this far ahead, or zero beyond the end.
    #[inline(always)]
    pub fn ahead(&self, distance: usize) -> u8 {
        self.bytes.get(self.offset + distance).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.next
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.offset..).unwrap_or_default()
    }

    /// Moves so many bytes into a token.
    #[inline(always)]
    pub fn pass(&mut self, length: usize) {
        self.next = self.ahead(length);
        self.offset += length;
    }

    /// Moves past a token of this length, and the space and comments after it.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.pass(length + usize::from(self.ahead(length) == b' '));
        if matches!(self.peek(), 0..=b' ' | b';' | b'/') {
            self.skip_space();
        }
    }

    #[inline(never)]
    fn skip_space(&mut self) {
        match self.rest() {
            // The usual start of a line with an instruction.
            &[b'\n', b' ', b' ', next @ (b'%' | b'a'..=b'z'), ..] => (self.offset, self.next) = (self.offset + 3, next),
            _ => self.skip_any_space(),
        }
    }

    #[inline(never)]
    fn skip_any_space(&mut self) {
        loop {
            self.pass(match self.peek() {
                b' ' if self.rest().starts_with(&[b' '; 8]) => 8,
                b' ' | b'\n' | b'\t' | b'\r' => 1,
                b';' => memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()),
                b'/' if self.ahead(1) == b'*' => match memchr::memmem::find(&self.rest()[2..], b"*/") {
                    Some(length) => length + 4,
                    None => return,
                },
                _ => return,
            });
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_token(&[byte])) }
    }

    /// The keyword, number or bare name that comes next, which may be empty.
    #[inline]
    pub fn peek_word(&self) -> &'a [u8] {
        let (rest, mut length) = (self.rest(), 0);
        // The compiler tests all the bytes of a chunk at once.
        while let Some(chunk) = rest[length..].first_chunk::<16>() {
            let others = u128::from_le_bytes(chunk.map(|byte| if is_in_word(byte) { 0 } else { u8::MAX }));
            if others != 0 {
                return &rest[..length + others.trailing_zeros() as usize / 8];
            }
            length += chunk.len();
        }
        &rest[..length + rest[length..].iter().take_while(|&&byte| is_in_word(byte)).count()]
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// Moves past this keyword, if it is next and is not a label.
    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek() == word.as_bytes()[0] && self.rest().starts_with(word.as_bytes()) && {
            let after = self.ahead(word.len());
            !IN_WORD[usize::from(after)] && after != b':'
        };
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(word.as_bytes())) }
    }

    /// Moves past the next word if it is among these, and gives its index.
    #[inline]
    pub fn eat_among<'w>(&mut self, words: impl IntoIterator<Item = &'w &'w str>) -> Option<usize> {
        let word = self.peek_word();
        let index = words.into_iter().position(|known| known.as_bytes() == word)?;
        self.advance(word.len());
        Some(index)
    }

    /// The value and length of the decimal number that begins this far ahead, if it is a whole token that fits.
    #[inline(always)]
    pub fn digits(&self, start: usize) -> Option<(u64, usize)> {
        const EACH: u64 = u64::from_le_bytes([1; 8]);
        let at = self.offset + start;
        let Some(chunk) = self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) else {
            return self.many_digits(start);
        };
        // Each byte becomes its digit's value. A carry from a byte that is no digit spoils only those after it.
        let values = u64::from_le_bytes(*chunk) ^ (EACH * u64::from(b'0'));
        let count = ((values.wrapping_add(EACH * (0x80 - 10)) | values) & (EACH * 0x80)).trailing_zeros() as usize / 8;
        let Some(&after) = chunk.get(count) else { return self.many_digits(start) };
        if count == 0 || IN_WORD[usize::from(after)] {
            return None;
        }
        let ones = values << (64 - 8 * count);
        let hundreds = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let myriads = hundreds.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        Some((myriads.wrapping_mul(10_000 << 32 | 1) >> 32, start + count))
    }

    /// The same, a digit at a time.
    #[inline(never)]
    fn many_digits(&self, start: usize) -> Option<(u64, usize)> {
        let (mut number, mut end) = (0u64, start);
        let mut byte = self.ahead(end);
        while byte.is_ascii_digit() {
            number = number.checked_mul(10)?.checked_add((byte - b'0').into())?;
            end += 1;
            byte = self.ahead(end);
        }
        (end > start && !IN_WORD[usize::from(byte)]).then_some((number, end))
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let (number, length) = self.digits(0).ok_or_else(|| self.expected("a number"))?;
        self.advance(length);
        Ok(number)
    }

    /// The length of the string that comes next, with its quotes.
    pub fn string_length(&self) -> Result<usize> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let inside = memchr::memchr(b'"', &self.rest()[1..]);
        inside.map(|length| length + 2).ok_or_else(|| Error::at(self.place(), "this string never ends"))
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let length = self.string_length()?;
        let text = unescape(&self.rest()[1..length - 1]);
        self.advance(length);
        Ok(text)
    }

    /// A name that begins with this sigil.
    #[inline(always)]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected_name(sigil));
        }
        self.name_after(1)
    }

    #[inline]
    pub fn bare_name(&mut self) -> Result<Name<'a>> {
        self.name_after(0)
    }

    #[inline(always)]
    fn name_after(&mut self, start: usize) -> Result<Name<'a>> {
        if let Some((number @ ..0xffff_ffff, length)) = self.digits(start) {
            self.advance(length);
            return Ok(Name::Number(number as u32));
        }
        self.pass(start);
        self.text_name()
    }

    #[inline(never)]
    fn text_name(&mut self) -> Result<Name<'a>> {
        match self.peek_word() {
            b"" if self.peek() == b'"' => self.string().map(Name::Text),
            b"" => Err(self.expected("a name")),
            word => {
                self.advance(word.len());
                Ok(Name::Text(word.into()))
            }
        }
    }

    /// Whether what is next may be an attribute or a convention. The commonest types are told from those at a glance.
    #[inline(always)]
    pub fn may_be_keyword(&self) -> bool {
        match self.rest() {
            [b'i', b'0'..=b'9', ..] | [b'p', b't', b'r', b' ', ..] | [b'v', b'o', b'i', b'd', ..] => false,
            [b'f', b'l', b'o', b'a', ..] | [b'd', b'o', b'u', b'b', ..] => false,
            _ => self.peek().is_ascii_lowercase(),
        }
    }

    /// Whether a label is next.
    #[inline]
    pub fn is_at_label(&self) -> bool {
        let length = if self.peek() == b'"' { self.string_length().unwrap_or(0) } else { self.peek_word().len() };
        length != 0 && self.ahead(length) == b':'
    }

    /// Moves past one token of any kind.
    #[inline]
    pub fn skip_token(&mut self) -> Result<()> {
        if self.is_at_end() {
            return Err(Error::at(self.place(), "the input ends too soon"));
        }
        let has_sigil = matches!(self.peek(), b'%' | b'@' | b'!' | b'#' | b'^');
        self.pass(usize::from(has_sigil));
        let length = if self.peek() == b'"' { self.string_length()? } else { self.peek_word().len() };
        self.advance(length.max(usize::from(!has_sigil)));
        Ok(())
    }

    /// Moves past one token, or if it opens a bracket, past the one that closes it.
    pub fn skip_group(&mut self) -> Result<()> {
        let mut depth = 0;
        loop {
            match self.peek() {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth -= 1,
                _ => {}
            }
            self.skip_token()?;
            if depth <= 0 {
                return Ok(());
            }
        }
    }

    /// Moves past the comma or the bracket that follows an item of a list, and tells whether another item follows.
    #[inline]
    pub fn continues(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',') { Ok(true) } else { self.expect(close).map(|()| false) }
    }

    #[cold]
    fn expected_name(&self, sigil: u8) -> Error {
        self.expected(&format!("a name that begins with `{}`", char::from(sigil)))
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Error {
        self.expected(&format!("`{}`", lossy(token)))
    }

    /// The error for a token that is not what has to come next.
    #[cold]
    pub fn expected(&self, wanted: &str) -> Error {
        let sigil = usize::from(matches!(self.peek(), b'%' | b'@' | b'!' | b'#'));
        let length = sigil + Cursor::at(self.bytes, self.offset + sigil).peek_word().len();
        let text = lossy(&self.rest()[..self.rest().len().min(40)]);
        let found = match text.chars().next() {
            None => "the end of the input".into(),
            Some(unseen) if unseen.is_control() || unseen.is_whitespace() => format!("U+{:04X}", u32::from(unseen)),
            Some(_) => format!("`{}`", text.chars().take(length.max(1)).collect::<String>()),
        };
        Error::at(self.place(), format!("expected {wanted}, found {found}"))
    }
}

/// The bytes that a string stands for: `\\` is a backslash, and `\` with two hexadecimal digits is that byte.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', text).is_none() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let digit = |index: usize| char::from(*text.get(index)?).to_digit(16);
        let (byte, length) = match first {
            b'\\' if text.get(1) == Some(&b'\\') => (first, 2),
            b'\\' => digit(1).zip(digit(2)).map_or((first, 1), |(high, low)| ((high << 4 | low) as u8, 3)),
            _ => (first, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_numbers_are_read_alike_in_chunks_and_byte_by_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let usual = if random.bool() { &b"0123456789"[..] } else { b"09azAZ_.$-" };
            let byte = |_| if random.u8(..10) == 0 { random.u8(..) } else { usual[random.usize(..usual.len())] };
            let bytes: Vec<u8> = (0..40).map(byte).collect();
            let bytes = &bytes[random.usize(..40)..];
            let cursor = Cursor::at(bytes, 0);
            let length = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte)).count();
            assert_eq!(cursor.peek_word(), &bytes[..length]);
            let word = lossy(&bytes[..length]);
            let number = word.parse().ok().filter(|_| word.bytes().all(|byte| byte.is_ascii_digit()));
            assert_eq!(cursor.digits(0), number.map(|number| (number, length)), "{word}");
        }
    }
}
