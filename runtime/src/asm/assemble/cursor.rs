//! The words, numbers and strings of assembly text.

use std::borrow::Cow;

use crate::emit::text::spell::PLAIN;
use crate::{Error, Place, Result};

/// A position in the text. Whatever reads something skips the space before it, but never leaves the statement.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    /// The place of the text's first byte.
    start: u32,
    comment: &'static [u8],
}

/// Whether a byte may be part of a name without quotes.
pub(super) fn is_name_byte(byte: u8) -> bool {
    PLAIN[usize::from(byte)] || !byte.is_ascii()
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], start: u32, comment: &'static str) -> Cursor<'a> {
        Cursor { text, at: 0, start, comment: comment.as_bytes() }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !test(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn skip_space(&mut self) {
        loop {
            self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\x0c'));
            let Some(inside) = self.rest().strip_prefix(b"/*") else { break };
            let Some(length) = inside.windows(2).position(|pair| pair == b"*/") else { break };
            self.at += length + 4;
        }
        if self.rest().starts_with(b"//") || !self.comment.is_empty() && self.rest().starts_with(self.comment) {
            self.take_while(|byte| byte != b'\n');
        }
    }

    /// The next byte of the statement.
    pub fn peek(&mut self) -> Option<u8> {
        self.skip_space();
        self.rest().first().copied().filter(|byte| !matches!(byte, b'\n' | b';'))
    }

    /// Where the next thing begins.
    pub fn place(&mut self) -> Place {
        self.skip_space();
        Place(self.start + self.at as u32)
    }

    pub fn error(&mut self, message: impl Into<String>) -> Error {
        Error::at(self.place(), message)
    }

    pub fn expected(&mut self, what: &str) -> Error {
        self.error(format!("expected {what}"))
    }

    /// Checks that the statement has nothing more.
    pub fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the statement")))
    }

    /// Passes the end of a statement, and says whether another follows.
    pub fn next_statement(&mut self) -> bool {
        let more = self.at < self.text.len();
        self.at += usize::from(more);
        more
    }

    /// The text from here to a later position.
    pub fn until(self, end: Cursor) -> &'a [u8] {
        &self.text[self.at..end.at]
    }

    /// Passes one byte, or a whole string or character constant.
    fn skip_token(&mut self) {
        self.at += match *self.rest() {
            [b'"', ref inside @ ..] => {
                let mut is_escaped = false;
                let length = inside.iter().position(|&byte| {
                    let ends = byte == b'\n' || byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    ends
                });
                1 + length.map_or(inside.len(), |length| length + usize::from(inside[length] == b'"'))
            }
            [b'\'', inside, b'\'', ..] if inside != b'\n' => 3,
            _ => 1,
        };
    }

    /// Reads what is left of the statement, without the space and the comments around it.
    pub fn rest_of_statement(&mut self) -> &'a [u8] {
        self.skip_space();
        let (start, mut end) = (*self, *self);
        while self.peek().is_some() {
            self.skip_token();
            end = *self;
        }
        start.until(end)
    }

    /// Passes any labels.
    pub fn skip_labels(&mut self) {
        let mut ahead = *self;
        while !ahead.word().is_empty() && ahead.eat_exactly(":") {
            *self = ahead;
        }
    }

    /// Reads a value for a macro, without its quotes. Outside brackets, it ends at a comma or at a space between terms.
    pub fn argument(&mut self) -> &'a [u8] {
        let is_operator = |byte: &u8| b"+-*/|&^<>=!~".contains(byte);
        self.skip_space();
        let (start, mut end, mut depth) = (*self, *self, 0u32);
        while let Some(next) = self.peek() {
            let is_apart =
                end.at != self.at && !is_operator(&next) && !start.until(end).last().is_some_and(is_operator);
            if depth == 0 && (next == b',' || is_apart) {
                break;
            }
            depth = (depth + u32::from(b"([".contains(&next))).saturating_sub(b")]".contains(&next).into());
            self.skip_token();
            end = *self;
        }
        match start.until(end) {
            [b'"', inside @ .., b'"'] => inside,
            whole => whole,
        }
    }

    /// Reads this text, if it comes next. Case does not matter, nor does space around punctuation.
    pub fn eat(&mut self, text: &str) -> bool {
        let (start, mut within_word) = (*self, false);
        for byte in text.bytes() {
            let continues = std::mem::replace(&mut within_word, is_name_byte(byte));
            let matched = if byte.is_ascii_whitespace() {
                !(continues && self.is_within_word())
            } else {
                if !(continues && within_word) {
                    self.skip_space();
                }
                let matched = self.rest().first().is_some_and(|next| next.eq_ignore_ascii_case(&byte));
                self.at += usize::from(matched);
                matched
            };
            if !matched {
                *self = start;
                return false;
            }
        }
        true
    }

    fn is_within_word(&self) -> bool {
        self.rest().first().is_some_and(|&next| is_name_byte(next))
    }

    /// Reads this text, if it comes next and does not end within a word.
    pub fn eat_word(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(text) && !(text.bytes().last().is_some_and(is_name_byte) && ahead.is_within_word());
        if found {
            *self = ahead;
        }
        found
    }

    /// Reads these very bytes, if they come next.
    pub fn eat_exactly(&mut self, text: &str) -> bool {
        let found = self.peek().is_some() && self.rest().starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{}`", text.trim()))) }
    }

    /// Reads a run of the bytes that names are made of, which may be empty.
    pub fn word(&mut self) -> &'a [u8] {
        self.skip_space();
        self.take_while(is_name_byte)
    }

    /// Reads what may be a register's name: a word, with any one sign before it.
    pub fn signed_word(&mut self) -> &'a [u8] {
        let sign = self.peek().is_some_and(|first| !is_name_byte(first));
        let start = self.at;
        self.at += usize::from(sign);
        self.take_while(is_name_byte);
        &self.text[start..self.at]
    }

    /// Reads a [signed word](Self::signed_word), and the numbers in brackets that follow it at once.
    pub fn subscripted_word(&mut self) -> &'a [u8] {
        self.skip_space();
        let start = self.at;
        self.signed_word();
        let inside = self.rest().strip_prefix(b"[").unwrap_or_default();
        let length = inside.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b':')).count();
        self.at += if inside.get(length) == Some(&b']') { length + 2 } else { 0 };
        &self.text[start..self.at]
    }

    /// Passes so many bytes of the next thing.
    pub fn skip(&mut self, length: usize) {
        self.skip_space();
        self.at += length;
    }

    /// Reads a string, or else everything up to a comma or a space.
    pub fn field(&mut self) -> Result<Cow<'a, [u8]>> {
        match self.peek() {
            Some(b'"') => self.name(),
            Some(first) if first.is_ascii_graphic() && first != b',' || !first.is_ascii() => {
                Ok(self.take_while(|byte| !matches!(byte, b',' | b';' | ..=b' ')).into())
            }
            _ => Err(self.expected("a name")),
        }
    }

    /// Reads a symbol's name, with or without quotes.
    pub fn name(&mut self) -> Result<Cow<'a, [u8]>> {
        let mut start = *self;
        let name: Cow<[u8]> = match self.peek() {
            Some(b'"') => self.string()?.into(),
            Some(b'0'..=b'9') => Cow::default(),
            _ => self.word().into(),
        };
        if name.is_empty() || name.contains(&0) { Err(start.expected("a name")) } else { Ok(name) }
    }

    /// Reads a string, and gives the bytes that it stands for.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut start = *self;
        if !self.eat_exactly("\"") {
            return Err(self.expected("a string"));
        }
        let mut bytes = vec![];
        while !matches!(self.rest(), [b'"', ..]) {
            bytes.push(self.character()?.ok_or_else(|| start.error("this string does not end"))?);
        }
        self.at += 1;
        Ok(bytes)
    }

    /// Reads one byte of a string or a character constant, unless the line has ended.
    pub fn character(&mut self) -> Result<Option<u8>> {
        let place = Place(self.start + self.at as u32);
        let (length, byte) = match *self.rest() {
            [] | [b'\n', ..] => return Ok(None),
            [b'\\', b'0'..=b'7', ..] => self.coded(1, 3, 8),
            [b'\\', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => self.coded(2, usize::MAX, 16),
            [b'\\', letter, ..] => match b"bfnrtv\\\"'".iter().position(|&known| known == letter) {
                Some(index) => (2, b"\x08\x0c\n\r\t\x0b\\\"'"[index]),
                None => return Err(Error::at(place, "there is no such escape")),
            },
            [byte, ..] => (1, byte),
        };
        self.at += length;
        Ok(Some(byte))
    }

    /// The length and the low byte of an escape that has digits after its first few bytes.
    fn coded(&self, first: usize, most: usize, radix: u8) -> (usize, u8) {
        let digits = self.rest()[first..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix.into()));
        digits.fold((first, 0), |(length, sum), digit| (length + 1, sum.wrapping_mul(radix).wrapping_add(digit as u8)))
    }
}
