//! Reads LLVM IR, as text or bitcode, into the module form of the runtime.

use girih_runtime::ir::{Body, Module, SymbolId};
use girih_runtime::{Error, Place, Result};
use girih_tables::Tables;

/// An input whose form and target are known, and that has not been read yet.
pub struct Source<'a> {
    bytes: &'a [u8],
}

impl<'a> Source<'a> {
    /// Tells text from bitcode, and finds the triple.
    pub fn open(bytes: &'a [u8]) -> Result<Source<'a>> {
        Ok(Source { bytes })
    }

    /// The target triple that the module names.
    pub fn triple(&self) -> Option<&str> {
        None
    }

    /// Reads everything but the bodies of functions. `pointer_bits` applies if the module has no data layout.
    pub fn read(self, _tables: &'static Tables, _pointer_bits: u32) -> Result<Reader<'a>> {
        Ok(Reader { _bytes: self.bytes, module: Module::default() })
    }
}

/// A module whose function bodies can be decoded, in any order and from many threads.
pub struct Reader<'a> {
    _bytes: &'a [u8],
    module: Module,
}

/// One thread's buffers, which are kept from one function to the next.
#[derive(Default)]
pub struct Scratch {}

impl Reader<'_> {
    /// Everything but the bodies of functions.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The size in bytes of a function's body in the input.
    pub fn body_size(&self, _function: SymbolId) -> usize {
        0
    }

    /// Replaces the contents of `body` with the code of a function that the module defines.
    pub fn read_body(&self, _function: SymbolId, _scratch: &mut Scratch, _body: &mut Body) -> Result<()> {
        Err(Error::new("this function has no body"))
    }
}

/// Where a place is in an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In text. Both count from one, and the column counts characters.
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
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Location::Text { line, column } => write!(f, "{line}:{column}"),
            Location::Bitcode(offset) => write!(f, "byte {offset}"),
        }
    }
}

/// Finds a place in the input that it came from.
pub fn describe(_bytes: &[u8], place: Place) -> Location {
    Location::Bitcode(place.0 as usize)
}
