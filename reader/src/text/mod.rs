//! Reads LLVM IR as text.

mod attributes;
mod body;
mod constants;
mod cursor;
mod debug;
mod floats;
mod headers;
mod instructions;
mod locals;
mod metadata;
mod module;
mod outline;
mod types;

use girih_runtime::ir::SymbolId;
use girih_runtime::{Error, Result};
use rustc_hash::FxHashMap;

pub use locals::Buffers;
pub use outline::Outline;

use crate::attributes::Requests;
use crate::constant::Operand;
use crate::limits;
use crate::types::{FunctionType, Pool, Ty};
use cursor::{Cursor, Name};

/// What the names of a module stand for.
#[derive(Default)]
struct Scope<'a> {
    /// A type is `None` until its definition has been read.
    types: FxHashMap<Name<'a>, Option<Ty>>,
    globals: FxHashMap<Name<'a>, Operand>,
    comdats: FxHashMap<Name<'a>, u32>,
    /// The addresses of blocks, by the names of the function and the block.
    labels: FxHashMap<(Name<'a>, Name<'a>), Operand>,
    attribute_groups: FxHashMap<u64, Requests>,
    /// Where the contents of each numbered metadata node begin.
    metadata: FxHashMap<u32, u32>,
}

/// What is needed to read the bodies of a module in text.
pub struct Bodies<'a> {
    bytes: &'a [u8],
    scope: Scope<'a>,
    definitions: FxHashMap<SymbolId, Definition<'a>>,
}

/// What a function's body needs from outside it.
struct Definition<'a> {
    body: std::ops::Range<usize>,
    parameters: Vec<Option<Name<'a>>>,
    prefix: Option<[u32; 2]>,
    /// The blocks whose addresses are taken, and where that is first done.
    labels: Vec<(SymbolId, Name<'a>, usize)>,
}

impl Bodies<'_> {
    pub fn size(&self, function: SymbolId) -> usize {
        self.definitions.get(&function).map_or(0, |definition| definition.body.len())
    }
}

/// Reads what may appear both inside and outside functions. The host is a pool, or a builder that has one.
pub struct Parser<'a, 's, H> {
    at: Cursor<'a>,
    scope: &'s Scope<'a>,
    host: H,
    depth: u32,
    /// The details of the last [`Ty::Function`] that was read.
    function_type: Option<FunctionType>,
    /// What the last typed pointer points to, and where that pointer's type ends.
    pointee: (Ty, usize),
    /// The named types that were needed before their definitions had been read.
    missing: Vec<Name<'a>>,
}

impl<'a, 's, 'm, H: AsMut<Pool<'m>>> Parser<'a, 's, H> {
    fn new(at: Cursor<'a>, scope: &'s Scope<'a>, host: H) -> Self {
        Parser { at, scope, host, depth: 0, function_type: None, pointee: (Ty::Void, 0), missing: vec![] }
    }

    #[inline]
    fn pool(&mut self) -> &mut Pool<'m> {
        self.host.as_mut()
    }

    /// Reads something that lies within a type or a constant.
    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            let message = format!("a type or constant nests beyond the limit of {} levels", limits::NESTING);
            return Err(Error::at(self.at.place(), message));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads the items of a list up to its closing bracket.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = !self.at.eat(close);
        while more {
            item(self)?;
            more = self.at.continues(close)?;
        }
        Ok(())
    }

    /// Reads something between parentheses.
    fn enclosed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.at.expect(b'(')?;
        let inside = read(self)?;
        self.at.expect(b')').map(|()| inside)
    }
}
