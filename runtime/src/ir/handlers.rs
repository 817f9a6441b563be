//! What a function's landing pads catch.

use super::{Block, SymbolId};

/// A function's landing pads, and the types that they name.
#[derive(Clone, Debug, Default)]
pub struct Handlers {
    /// The descriptors of the types, or `None` for any type. A type's number is one more than its index.
    pub types: Vec<Option<SymbolId>>,
    /// The landing pads, in the order of their blocks.
    pub pads: Vec<LandingPad>,
}

/// A block that only unwinding enters.
#[derive(Clone, Debug)]
pub struct LandingPad {
    /// The block.
    pub block: Block,
    /// The exceptions that enter it, in the order that they are tried.
    pub clauses: Vec<Clause>,
}

/// Which exceptions enter a landing pad.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// Those of the type with this number.
    Catch(u32),
    /// Those of any type but these.
    Filter(Vec<u32>),
    /// All, on their way to a handler further out.
    Cleanup,
}

impl Handlers {
    /// Forgets everything and keeps its memory.
    pub fn clear(&mut self) {
        self.types.clear();
        self.pads.clear();
    }
}
