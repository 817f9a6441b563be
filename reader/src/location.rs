//! Places in the input, as people count them.

use std::fmt;

use girih_runtime::Place;

/// Where a place is in an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In text. Both numbers count from one, and the column counts characters.
    Text {
        /// The line.
        line: usize,
        /// The column.
        column: usize,
    },
    /// In bitcode, at this byte.
    Bitcode(usize),
}

/// Writes `LINE:COLUMN` or `byte OFFSET`, to follow a file's name and a colon.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Location::Text { line, column } => write!(f, "{line}:{column}"),
            Location::Bitcode(offset) => write!(f, "byte {offset}"),
        }
    }
}

/// Finds a place in the input that it came from.
pub fn describe(bytes: &[u8], place: Place) -> Location {
    let before = &bytes[..bytes.len().min(place.0 as usize)];
    if crate::bitcode::is_bitcode(bytes) {
        return Location::Bitcode(before.len());
    }
    let line_start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |newline| newline + 1);
    let ends_line = |&at: &usize| !bytes[at..].starts_with(b"\r\n");
    Location::Text {
        line: memchr::memchr2_iter(b'\n', b'\r', before).filter(ends_line).count() + 1,
        column: crate::lossy(&before[line_start..]).chars().count() + 1,
    }
}
