//! The words and numbers of a module's text.

use std::ops::Range;

use crate::sim::fault::{Fault, FaultKind, Result};

/// The text with a blank for each byte of a comment or a string, but for the ends of lines.
pub fn without_comments(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(['/', '"']) {
        let (before, from) = rest.split_at(start);
        let until =
            |end: &str, skipped: usize| from[skipped..].find(end).map_or(from.len(), |at| skipped + at + end.len());
        let length = match from.as_bytes() {
            [b'/', b'/', ..] => until("\n", 2),
            [b'/', b'*', ..] => until("*/", 2),
            [b'"', ..] => until("\"", 1).min(until("\n", 1)),
            _ => 0,
        };
        plain.push_str(if length == 0 { &rest[..=start] } else { before });
        plain.extend(from[..length].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        rest = &from[length.max(1)..];
    }
    plain + rest
}

pub fn line_of(source: &str, offset: usize) -> usize {
    1 + source.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

/// The name or the number that some text begins with, and the rest.
pub fn split_word(text: &str) -> (&str, &str) {
    let is_part = |(at, byte): (usize, u8)| {
        byte.is_ascii_alphanumeric() || b"_$%".contains(&byte) || at == 0 && b".-".contains(&byte)
    };
    text.split_at(text.bytes().enumerate().position(|it| !is_part(it)).unwrap_or(text.len()))
}

/// The bits of an integer, or of a float in hexadecimal.
pub fn number(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let (radix, digits) = match digits.trim_end_matches('U').split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (if digits.starts_with('0') { 8 } else { 10 }, digits.trim_end_matches('U')),
    };
    u64::from_str_radix(digits, radix).ok().map(|size| (size as i64).wrapping_mul(sign))
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub source: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// What is left, from the next thing that is not a blank.
    pub fn rest(&mut self) -> &'a str {
        let rest = self.source[self.at..].trim_start();
        self.at = self.source.len() - rest.len();
        rest
    }

    pub fn peek(&mut self) -> &'a str {
        split_word(self.rest()).0
    }

    /// The next word, which is empty if something else comes first.
    pub fn word(&mut self) -> &'a str {
        let word = self.peek();
        self.at += word.len();
        word
    }

    pub fn name(&mut self) -> Result<&'a str> {
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    pub fn number(&mut self) -> Result<i64> {
        number(self.word()).ok_or_else(|| self.expected("a number"))
    }

    /// A number of bytes or of elements.
    pub fn count(&mut self) -> Result<u32> {
        u32::try_from(self.number()?).map_err(|_| self.expected("a count"))
    }

    pub fn eat(&mut self, mark: char) -> bool {
        let found = self.rest().starts_with(mark);
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    /// Moves up to the first of some marks, or to the end, and gives what it passed.
    pub fn until(&mut self, marks: &[char]) -> Range<usize> {
        let start = self.at;
        self.at = self.source[start..].find(marks).map_or(self.source.len(), |length| start + length);
        start..self.at
    }

    pub fn expected(&self, what: &str) -> Fault {
        FaultKind::Input.because(format!("line {}: expected {what}", line_of(self.source, self.at)))
    }
}
