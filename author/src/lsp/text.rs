//! How the protocol names files and places in them.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The canonical path of a file, or the one that it will have.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    let path = PathBuf::from(&*percent_decode_str(uri.strip_prefix("file://")?).decode_utf8().ok()?);
    Some(path.canonicalize().unwrap_or(path))
}

pub fn uri_of(path: &Path) -> String {
    format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED))
}

/// A line and a number of UTF-16 units into it, both from zero.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Position {
    line: usize,
    character: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Range {
    start: Position,
    end: Position,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub path: PathBuf,
    pub range: Range,
}

/// A text, and where each of its lines starts.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Lines<'a> {
        Lines { text, starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    pub fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        let position = |offset: usize| {
            let line = self.starts.partition_point(|&start| start <= offset) - 1;
            Position { line, character: self.text[self.starts[line]..offset].encode_utf16().count() }
        };
        Range { start: position(bytes.start), end: position(bytes.end) }
    }

    pub fn offset(&self, position: Position) -> Option<usize> {
        let (start, mut units) = (*self.starts.get(position.line)?, 0);
        let before = self.text[start..].chars().take_while(|&character| {
            units += character.len_utf16();
            units <= position.character && character != '\n'
        });
        Some(start + before.map(char::len_utf8).sum::<usize>())
    }
}
