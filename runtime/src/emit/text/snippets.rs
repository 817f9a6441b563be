//! The tables' texts, copied into pieces of one size, so that writing one is a single store.

use std::ops::Range;

use girih_tables::SyntaxPiece;

use crate::mir::slice;

const SIZE: usize = 16;

/// A short text, and padding.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Snippet {
    bytes: [u8; SIZE],
    length: u8,
}

impl Snippet {
    /// A text, if it is short enough.
    pub fn new(text: &[u8]) -> Option<Snippet> {
        let mut bytes = [0; SIZE];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        Some(Snippet { bytes, length: text.len() as u8 })
    }

    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        append_start(out, self.bytes, self.length.into());
    }
}

/// Appends the first of some bytes. Copying them all needs no call.
#[inline(always)]
pub(super) fn append_start<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// Appends some of the text again.
#[inline(always)]
pub(crate) fn repeat(out: &mut Vec<u8>, earlier: Range<u32>) {
    match out[earlier.start as usize..].first_chunk::<8>() {
        Some(&bytes) if earlier.len() <= bytes.len() => append_start(out, bytes, earlier.len()),
        _ => out.extend_from_within(earlier.start as usize..earlier.end as usize),
    }
}

/// Some of an instruction's text, and the index of the operand that follows it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub text: Snippet,
    pub operand: Option<u8>,
}

/// Each syntax that has been used so far, in segments.
#[derive(Debug, Default)]
pub(crate) struct Syntaxes {
    by_key: Vec<Range<u32>>,
    segments: Vec<Segment>,
}

impl Syntaxes {
    /// The segments of a syntax, which is the only one with its key.
    #[inline]
    pub fn get(&mut self, key: usize, syntax: &[SyntaxPiece]) -> &[Segment] {
        if self.by_key.get(key).is_none_or(|known| known.is_empty()) {
            self.add(key, syntax);
        }
        slice(&self.segments, &self.by_key[key])
    }

    #[cold]
    fn add(&mut self, key: usize, syntax: &[SyntaxPiece]) {
        let start = self.segments.len();
        for &piece in syntax {
            match (piece, self.segments[start..].last_mut()) {
                (SyntaxPiece::Text(text), _) => {
                    let snippets = text.as_bytes().chunks(SIZE).filter_map(Snippet::new);
                    self.segments.extend(snippets.map(|text| Segment { text, operand: None }));
                }
                (SyntaxPiece::Operand(index), Some(Segment { operand: free @ None, .. })) => *free = Some(index),
                (SyntaxPiece::Operand(index), _) => {
                    self.segments.push(Segment { text: Snippet::default(), operand: Some(index) })
                }
            }
        }
        self.by_key.resize(self.by_key.len().max(key + 1), 0..0);
        self.by_key[key] = start as u32..self.segments.len() as u32;
    }
}

/// Each short name that has been used so far.
#[derive(Debug, Default)]
pub(crate) struct ShortNames(Vec<Option<Snippet>>);

impl ShortNames {
    /// Appends a name, which is the only one with its key.
    #[inline(always)]
    pub fn append(&mut self, key: usize, name: impl FnOnce() -> &'static str, out: &mut Vec<u8>) {
        match self.0.get(key) {
            Some(Some(snippet)) => snippet.append_to(out),
            _ => self.append_new(key, name(), out),
        }
    }

    #[cold]
    fn append_new(&mut self, key: usize, name: &str, out: &mut Vec<u8>) {
        self.0.resize(self.0.len().max(key + 1), None);
        self.0[key] = Snippet::new(name.as_bytes());
        out.extend_from_slice(name.as_bytes());
    }
}
