//! Reads LLVM IR as bitcode.

mod bits;
mod body;
mod codes;
mod constants;
mod debug;
mod instructions;
mod metadata;
mod module;
mod stream;
mod tables;
mod types;

use girih_runtime::ir::SymbolId;
use girih_runtime::{Error, Place, Result};
use girih_tables::Scope;
use rustc_hash::FxHashMap;

pub use body::Buffers;
pub use debug::Blocks;

use crate::constant::Operand;
use codes::block;
use metadata::Metadata;
use stream::{Entry, Record, Span, Stream};
use tables::AttributeList;
use types::Types;

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// The first version whose bitcode has a table of names.
const OLDEST_LLVM: u32 = 5;

/// The last version whose bitcode is known. A later one may give a field a new meaning without saying so.
const NEWEST_LLVM: u32 = 22;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// The top level of a bitcode file.
pub struct Outline<'a> {
    pub triple: String,
    stream: Stream<'a>,
    module: Span,
    /// The names of all symbols.
    strings: &'a [u8],
}

impl<'a> Outline<'a> {
    pub fn scan(bytes: &'a [u8]) -> Result<Outline<'a>> {
        let (stream, mut fields) = (Stream::new(bytes), vec![]);
        let (mut module, mut strings) = (None, None);
        let mut top =
            stream.open(unwrap(bytes).ok_or_else(|| Error::at(Place(0), "the bitcode's wrapper is malformed"))?);
        // Archivers pad their members with a few bytes.
        while top.remaining() >= 8
            && let Some(Entry::Block(span)) = top.next(&mut fields)?
        {
            match span.id {
                block::MODULE if module.is_some() => {
                    return Err(Error::at(span.place(), "bitcode with more than one module is not supported"));
                }
                block::IDENTIFICATION => identify(&stream, span, &mut fields)?,
                block::MODULE => module = Some(span),
                block::STRINGS => stream.records(span, &mut fields, |record| {
                    strings = Some(record.blob);
                    Ok(())
                })?,
                _ => {}
            }
        }
        let (Some(module), Some(strings)) = (module, strings) else {
            return Err(Error::at(Place(bytes.len() as u32), "the bitcode ends before its module and table of names"));
        };
        let (mut contents, mut triple) = (stream.open(module), String::new());
        while triple.is_empty()
            && let Some(entry) = contents.next(&mut fields)?
        {
            if let Entry::Record(record @ Record { code: codes::module::TRIPLE, .. }) = entry {
                triple = record.text();
            }
        }
        Ok(Outline { triple, stream, module, strings })
    }
}

/// Checks the version, and the epoch, which LLVM changes when it stops reading its own older files.
fn identify(stream: &Stream, span: Span, fields: &mut Vec<u64>) -> Result<()> {
    let mut producer = String::new();
    stream.records(span, fields, |record| {
        match record.code {
            codes::identification::PRODUCER => {
                producer = record.text();
                let major = producer.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse().ok());
                if major.is_some_and(|major: u32| major > NEWEST_LLVM) {
                    fail!(
                        "bitcode from {producer:?} is newer than that of LLVM {NEWEST_LLVM}; pass the module as text"
                    );
                } else if major.is_some_and(|major| major < OLDEST_LLVM) {
 fail!("bitcode from {producer:?} is older than that of LLVM {OLDEST_LLVM}; pass it through `opt` first");
}
            }
            codes::identification::EPOCH if record.fields != [0] => {
                fail!("bitcode from {producer:?} is not supported; make it with LLVM {NEWEST_LLVM}")
            }
            _ => {}
        }
        Ok(())
    })
}

/// Where the stream lies, after its magic number. A wrapper gives its offset and size.
fn unwrap(bytes: &[u8]) -> Option<Span> {
    if bytes.starts_with(MAGIC) {
        return Some(Span::outermost(MAGIC.len(), bytes.len()));
    }
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
    let (start, size) = (word(2)?, word(3)?);
    let is_whole = start % 4 == 0 && bytes.get(start..)?.get(..size)?.starts_with(MAGIC);
    is_whole.then(|| Span::outermost(start + MAGIC.len(), start + size))
}

/// What is needed to read the bodies of a module in bitcode.
pub struct Bodies<'a> {
    stream: Stream<'a>,
    types: Types,
    attributes: Vec<AttributeList>,
    /// The module's symbols and constants, by their numbers.
    values: Vec<Operand>,
    metadata: Metadata<'a>,
    /// Whether the module's own metadata may have branch weights.
    has_weights: bool,
    metadata_kinds: FxHashMap<u64, String>,
    scopes: Vec<Scope>,
    bundle_tags: Vec<String>,
    /// The addresses of blocks, by the numbers of the function and the block.
    labels: FxHashMap<(u64, u64), Operand>,
    definitions: FxHashMap<SymbolId, Definition>,
}

/// What a function's body needs from outside it.
struct Definition {
    body: Span,
    /// The blocks whose addresses are taken.
    labels: Vec<(SymbolId, u64)>,
}

impl Bodies<'_> {
    pub fn size(&self, function: SymbolId) -> usize {
        self.definitions.get(&function).map_or(0, |definition| definition.body.bytes().max(1))
    }
}

/// The entry of a table that a record refers to.
#[inline]
fn entry<'t, T>(table: &'t [T], index: u64, what: &str) -> Result<&'t T> {
    usize::try_from(index).ok().and_then(|index| table.get(index)).ok_or_else(|| undefined(what, index))
}

#[cold]
fn undefined(what: &str, index: u64) -> Error {
    Error::new(format!("{what} {index} is not defined"))
}

/// A number whose lowest bit is its sign.
#[inline]
fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}

/// An alignment, which is stored as one more than its logarithm, or as zero if there is none.
#[inline]
fn alignment(field: u64) -> Result<Option<u8>> {
    if field > 33 {
        fail!("an alignment is larger than 2^32");
    }
    Ok((field as u8).checked_sub(1))
}
