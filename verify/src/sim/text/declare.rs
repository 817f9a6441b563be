//! Declarations of registers and variables, and their initializers.

use girih_tables::Sharing;

use super::cursor::{Cursor, number};
use super::read::Reader;
use super::{DYNAMIC_SHARED, Named, Variable};
use crate::sim::fault::Result;
use crate::sim::memory::Permission;
use crate::sim::registers::Form;
use crate::sim::tracked::Cell;

/// The most cells of registers, and the most bytes of a frame, that one function may have.
const MAX_CELLS: u64 = 1 << 22;
const MAX_FRAME: u64 = 1 << 28;

/// The words that begin a declaration.
pub const KINDS: [&str; 6] = [".reg", ".param", ".local", ".shared", ".global", ".const"];

/// What stands before the names of a declaration.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    kind: &'a str,
    /// The width of one element.
    bits: u32,
    lanes: u32,
    alignment: u64,
}

/// An initializer, which is read once every name is known.
pub struct Initializer<'a> {
    cursor: Cursor<'a>,
    address: u64,
    element_bytes: u64,
}

/// The width of a type such as `.u32` or `.f16x2`.
fn type_bits(word: &str) -> Option<u32> {
    let digits = ["bf", "b", "u", "s", "f"].iter().find_map(|letters| word.strip_prefix('.')?.strip_prefix(letters));
    match word {
        ".pred" => Some(1),
        _ => digits?.split('x').map(|factor| factor.parse::<u8>().ok().map(u32::from)).take(2).product(),
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn heading(&mut self) -> Result<Heading<'a>> {
        let (mut heading, mut is_pointer) =
            (Heading { kind: self.cursor.word(), bits: 0, lanes: 1, alignment: 1 }, false);
        while self.cursor.peek().starts_with('.') {
            match self.cursor.word() {
                // After `.ptr`, the words are about what it points at.
                ".ptr" => is_pointer = true,
                ".align" if is_pointer => _ = self.cursor.count()?,
                ".align" => heading.alignment = self.cursor.count()?.into(),
                ".attribute" => self.skip_past(')')?,
                word @ (".v2" | ".v4") => heading.lanes = if word == ".v2" { 2 } else { 4 },
                word => heading.bits = type_bits(word).unwrap_or(heading.bits),
            }
        }
        heading.alignment = heading.alignment.max((heading.bits * heading.lanes / 8).into());
        if heading.bits == 0 { Err(self.cursor.expected("a type")) } else { Ok(heading) }
    }

    /// Reads one name of a declaration, and gives it a place.
    pub(super) fn declare(&mut self, heading: Heading) -> Result<Named> {
        let name = self.cursor.name()?;
        if self.cursor.eat('<') {
            let count = self.cursor.count()?;
            let (first, form) = self.add_registers(heading.bits, count)?;
            self.listing.scopes[self.scope].runs.insert(name.into(), (first, form, count));
            return self.cursor.expect('>').map(|()| Named::Register(first, form));
        }
        let (element_bytes, mut count) = (u64::from(heading.bits / 8), Some(u64::from(heading.lanes)));
        while self.cursor.eat('[') {
            let length = if self.cursor.peek().is_empty() { None } else { Some(self.cursor.count()?) };
            count = count.zip(length).map(|(count, length)| count.saturating_mul(length.into()));
            self.cursor.expect(']')?;
        }
        let initializer = self.cursor.eat('=').then_some(self.cursor);
        if initializer.is_some() {
            let text = &self.cursor.source[self.cursor.until(&[';'])];
            count = count.or(Some(text.matches(',').count() as u64 + 1));
        }
        let size = count.unwrap_or(0).saturating_mul(element_bytes);
        let named = match heading.kind {
            ".reg" => {
                self.add_registers(heading.bits * heading.lanes, 1).map(|(first, form)| Named::Register(first, form))?
            }
            ".param" | ".local" => Named::Frame(self.add_to_frame(size, heading.alignment)?),
            ".shared" => Named::Address {
                address: match count {
                    Some(_) => self.listing.shared.reserve(size, heading.alignment, Permission::Write)?,
                    None => DYNAMIC_SHARED,
                },
                window: self.simulator.window_of(Sharing::Block).unwrap_or(0),
            },
            _ => {
                let permission = if heading.kind == ".const" { Permission::Read } else { Permission::Write };
                let address = self.memory.zeros(size, heading.alignment, permission)?;
                self.symbols.define(address, name, size);
                self.initializers.extend(initializer.map(|cursor| Initializer { cursor, address, element_bytes }));
                Named::Address { address, window: 0 }
            }
        };
        self.listing.scopes[self.scope].names.insert(name.into(), named);
        Ok(named)
    }

    fn add_registers(&mut self, bits: u32, count: u32) -> Result<(u32, Form)> {
        let (cells, form) = (&mut self.function.cells, Form::of(bits));
        let (first, added) = (cells.len() as u64, u64::from(count) * u64::from(form.count));
        if first + added > MAX_CELLS {
            return Err(self.cursor.expected("fewer registers"));
        }
        cells.extend((first..first + added).map(|seed| Cell::garbage(form.width, seed)));
        Ok((first as u32, form))
    }

    fn add_to_frame(&mut self, size: u64, alignment: u64) -> Result<Variable> {
        let function = &mut self.function;
        let offset = u64::from(function.frame_bytes).next_multiple_of(alignment);
        if offset.saturating_add(size) > MAX_FRAME {
            return Err(self.cursor.expected("a smaller frame"));
        }
        (function.frame_bytes, function.frame_alignment) =
            ((offset + size) as u32, function.frame_alignment.max(alignment));
        Ok(Variable { offset: offset as u32, size })
    }

    /// Writes the elements one after another, however braces group them.
    pub(super) fn initialize(
        &mut self,
        Initializer { mut cursor, mut address, element_bytes }: Initializer,
    ) -> Result<()> {
        while !cursor.eat(';') {
            if !['{', '}', ','].into_iter().any(|mark| cursor.eat(mark)) {
                let value = i128::from(self.element(&mut cursor, true)?).to_le_bytes();
                self.memory.patch(address, element_bytes)?.iter_mut().zip(value).for_each(|(to, from)| *to = from);
                address += element_bytes;
            }
        }
        Ok(())
    }

    /// A number, an address with an offset, or the bits of one that a mask picks out: `0xFF00(generic(x)+4)`.
    fn element(&self, cursor: &mut Cursor, may_mask: bool) -> Result<i64> {
        let word = cursor.name()?;
        let address = |cursor: &Cursor, name| match self.listing.named(0, name) {
            Some(Named::Address { address, window }) => Ok((address as i64, window as i64)),
            _ => Err(cursor.expected("a number, a variable or a function")),
        };
        let value = match number(word) {
            Some(mask) if may_mask && cursor.eat('(') => {
                let whole = self.element(cursor, false)?;
                cursor.expect(')')?;
                ((whole & mask) as u64).unbounded_shr(mask.trailing_zeros()) as i64
            }
            Some(number) => number,
            None if word == "generic" && cursor.eat('(') => {
                let name = cursor.name()?;
                let (address, window) = address(cursor, name)?;
                cursor.expect(')').map(|()| address + window)?
            }
            None => address(cursor, word)?.0,
        };
        let has_offset = cursor.eat('+') || cursor.peek().starts_with('-');
        Ok(value.wrapping_add(if has_offset { cursor.number()? } else { 0 }))
    }
}
