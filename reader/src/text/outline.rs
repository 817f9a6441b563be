//! Finds where each top-level entity lies, as any may refer to those after it.

use girih_runtime::{Error, Result};
use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use crate::{locate, lossy};

/// What a top-level entity is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Type,
    Comdat,
    Attributes,
    /// A variable, alias or ifunc.
    Global,
    Declaration,
    Definition,
    NamedMetadata,
    Metadata,
    Asm,
    SourceName,
    Target,
    /// Something for other tools: the order of uses, or a summary for link-time optimization.
    Ignored,
}

/// The extent of a top-level entity.
#[derive(Clone, Copy)]
pub struct Entity {
    pub sort: Sort,
    pub start: usize,
    /// Where its body begins, or else where it ends.
    pub body: usize,
    pub end: usize,
}

/// The entities of a module in text.
#[derive(Default)]
pub struct Outline<'a> {
    pub triple: String,
    pub(super) bytes: &'a [u8],
    /// The data layout, and where it is.
    pub(super) layout: (String, usize),
    pub(super) entities: Vec<Entity>,
    /// Where the contents of each numbered metadata node begin.
    pub(super) metadata: FxHashMap<u32, u32>,
    /// Where each `blockaddress` is.
    pub(super) block_addresses: Vec<usize>,
}

impl<'a> Outline<'a> {
    pub fn scan(bytes: &'a [u8]) -> Result<Outline<'a>> {
        let mut outline = Outline { bytes, ..Outline::default() };
        let finder = Finder::new("blockaddress");
        let mut at = Cursor::new(bytes, if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
        while !at.is_at_end() {
            let start = at;
            outline.entity(&mut at, &finder).map_err(|error| locate(error, start.place()))?;
        }
        Ok(outline)
    }

    fn entity(&mut self, at: &mut Cursor<'a>, finder: &Finder) -> Result<()> {
        let start = at.offset();
        let sort = sort_at(*at).ok_or_else(|| at.expected("a function, variable, type or other top-level entity"))?;
        let mut body = None;
        match sort {
            Sort::Target => return self.target(at),
            Sort::Metadata => return self.node(at),
            Sort::Definition => {
                self.skip_to_body(at)?;
                let mut inside = *at;
                body = Some(at.offset());
                skip_body(at)?;
                if finder.find(&self.bytes[inside.offset()..at.offset()]).is_some() {
                    while inside.offset() < at.offset() {
                        self.skip_token(&mut inside)?;
                    }
                }
            }
            _ => {
                at.skip_token()?;
                while !at.is_at_end() && sort_at(*at).is_none() {
                    self.skip_token(at)?;
                }
            }
        }
        self.entities.push(Entity { sort, start, body: body.unwrap_or(at.offset()), end: at.offset() });
        Ok(())
    }

    #[inline]
    fn skip_token(&mut self, at: &mut Cursor) -> Result<()> {
        if at.eat_word("blockaddress") {
            self.block_addresses.push(at.offset());
            return Ok(());
        }
        at.skip_token()
    }

    fn target(&mut self, at: &mut Cursor) -> Result<()> {
        at.expect_word("target")?;
        let is_triple = at.word() == b"triple";
        at.expect(b'=')?;
        let (offset, text) = (at.offset(), lossy(&at.string()?).into_owned());
        match is_triple {
            true => self.triple = text,
            false => self.layout = (text, offset),
        }
        Ok(())
    }

    /// Notes where a numbered node is. One that has a line to itself is passed over without a look at its tokens.
    fn node(&mut self, at: &mut Cursor) -> Result<()> {
        let Name::Number(number) = at.name(b'!')? else { fail!("the number of a metadata node is too large") };
        at.expect(b'=')?;
        at.eat_word("distinct");
        if self.metadata.insert(number, at.offset() as u32).is_some() {
            fail!("`!{number}` is defined twice");
        }
        let rest = at.rest();
        match memchr::memchr2(b'\n', b'\r', rest).map(|end| (end, rest[..end].last(), &rest[end..])) {
            Some((end, Some(b')' | b'}'), [_, b'!', b'0'..=b'9', ..])) if at.peek() == b'!' => at.advance(end),
            _ => at.skip_metadata()?,
        }
        Ok(())
    }

    /// Moves to the brace that opens a function's body: the first after its parameters.
    fn skip_to_body(&mut self, at: &mut Cursor) -> Result<()> {
        at.skip_token()?;
        while at.peek() != b'@' {
            at.skip_token()?;
        }
        while at.peek() != b'{' {
            match at.peek_word() {
                word @ (b"prefix" | b"prologue") => fail!("`{}` data is not supported", lossy(word)),
                _ if at.is_at_end() || sort_at(*at).is_some() => return Err(at.expected("the function's body")),
                _ if at.peek() == b'!' => at.skip_metadata()?,
                _ => at.skip_group()?,
            }
        }
        Ok(())
    }
}

/// What the entity that begins here is, if one does.
#[inline]
fn sort_at(mut at: Cursor) -> Option<Sort> {
    let sort = match at.peek() {
        b'%' => Sort::Type,
        b'$' => Sort::Comdat,
        b'@' => Sort::Global,
        b'!' if at.digits(1).is_some() => Sort::Metadata,
        b'!' => Sort::NamedMetadata,
        b'^' => Sort::Ignored,
        b'a' | b'd' | b'm' | b's' | b't' | b'u' => {
            return match at.word() {
                _ if at.peek() == b':' => None,
                b"attributes" => Some(Sort::Attributes),
                b"declare" => Some(Sort::Declaration),
                b"define" => Some(Sort::Definition),
                b"module" => Some(Sort::Asm),
                b"source_filename" => Some(Sort::SourceName),
                b"target" if matches!(at.peek_word(), b"triple" | b"datalayout") => Some(Sort::Target),
                b"uselistorder" | b"uselistorder_bb" => Some(Sort::Ignored),
                _ => None,
            };
        }
        _ => return None,
    };
    at.pass(1);
    (at.bare_name().is_ok() && at.peek() == b'=').then_some(sort)
}

/// Moves from the brace that opens a body past the one that closes it, looking only at braces and quotes.
fn skip_body(at: &mut Cursor) -> Result<()> {
    let (opening, mut depth) = (at.place(), 0usize);
    loop {
        let rest = at.rest();
        let Some(found) = memchr::memchr3(b'{', b'}', b'"', rest) else {
            return Err(Error::at(opening, "this function's body never ends"));
        };
        let line = memchr::memrchr2(b'\n', b'\r', &rest[..found]).unwrap_or(0);
        if let Some(comment) = memchr::memchr(b';', &rest[line..found]) {
            at.advance(line + comment);
            continue;
        }
        at.pass(found);
        match at.peek() {
            b'{' => depth += 1,
            b'}' => depth -= 1,
            _ => {}
        }
        at.skip_token()?;
        if depth == 0 {
            return Ok(());
        }
    }
}
