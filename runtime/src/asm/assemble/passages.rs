//! The texts that are read into one object, and the way from a place in any of them to a place in the input.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use typed_arena::Arena;

use super::Assembler;
use super::cursor::Cursor;
use crate::asm::quoted;
use crate::{Error, Place, Result};

/// How deeply macros and repeats may nest.
const DEEPEST: u32 = 100;

/// The most bytes that macros and repeats may expand to.
pub(super) const MOST_EXPANDED: u64 = 1 << 28;

/// What outlives an assembler: the texts that it makes, and what it finds out for the next attempt.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(super) texts: Arena<u8>,
    /// The numbers of the instructions that are branches which do not reach.
    pub(super) long_branches: RefCell<FxHashSet<u32>>,
}

impl Workspace {
    /// Makes attempts until one finds no new long branch.
    pub fn settle<T>(attempt: impl Fn(&Workspace) -> Result<T>) -> Result<T> {
        let mut workspace = Workspace::default();
        loop {
            let known = workspace.long_branches.borrow().len();
            let outcome = attempt(&workspace);
            if workspace.long_branches.borrow().len() == known {
                return outcome;
            }
            workspace.texts = Arena::new();
        }
    }
}

/// What a text is.
#[derive(Clone, Copy)]
pub(crate) enum Passage<'a> {
    /// The input itself.
    File,
    /// A module's assembly.
    Module,
    /// A function, with the offset and the place in the input of each statement of inline assembly.
    Function(&'a [(u32, Place)]),
    /// What the macro or the repeat at this place expands to.
    Expansion(Place),
}

/// The texts so far. Each has its own range of places.
#[derive(Default)]
pub(super) struct Passages<'a> {
    list: Vec<(u32, &'a [u8], Passage<'a>)>,
    depth: u32,
    expanded: u64,
}

impl<'a> Passages<'a> {
    /// The text that has a place, the offset in it, and what it is.
    fn find(&self, place: Place) -> (&'a [u8], u32, Passage<'a>) {
        let (start, text, passage) = self.list[self.list.partition_point(|&(start, ..)| start <= place.0) - 1];
        (text, place.0 - start, passage)
    }

    /// The same, for the outermost macro or repeat that leads to it.
    fn outermost(&self, mut place: Place) -> (u32, Passage<'a>) {
        loop {
            match self.find(place) {
                (.., Passage::Expansion(outer)) => place = outer,
                (_, offset, passage) => return (offset, passage),
            }
        }
    }

    /// The place in the input that a place in a text comes from.
    pub fn origin(&self, place: Place) -> Option<Place> {
        match self.outermost(place) {
            (offset, Passage::Function(statements)) => {
                Some(statements[statements.partition_point(|&(start, _)| start <= offset).max(1) - 1].1)
            }
            (offset, Passage::File) => Some(Place(offset)),
            _ => None,
        }
    }

    /// Moves an error to the input. If it is not there to be seen, the message quotes its line.
    pub fn locate(&self, error: Error) -> Error {
        let Some(place) = error.place() else { return error };
        let (text, offset, passage) = self.find(place);
        let start = text[..offset as usize].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let line = text[start..].split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
        let line = quoted(&line[..line.len().min(200)]);
        let message = match (passage, self.outermost(place).1) {
            (Passage::File, _) => return error,
            (_, Passage::Module) => format!("in the module's assembly, at {line}: {error}"),
            (_, Passage::Function(_)) => format!("in inline assembly, at {line}: {error}"),
            _ => format!("where this expands to {line}: {error}"),
        };
        self.origin(place).map_or_else(|| Error::new(&message), |place| Error::at(place, &message))
    }
}

impl<'a> Assembler<'a> {
    /// Reads a text. An error has its place in the input.
    pub fn read_passage(&mut self, text: &'a [u8], passage: Passage<'a>) -> Result<()> {
        let mut cursor = self.add_passage(text, passage)?;
        cursor.eat_exactly("\u{feff}");
        self.read(cursor).map_err(|error| self.passages.locate(error))
    }

    fn add_passage(&mut self, text: &'a [u8], passage: Passage<'a>) -> Result<Cursor<'a>> {
        let start = self.passages.list.last().map_or(0, |&(start, text, _)| start as usize + text.len() + 1);
        if u32::try_from(start + text.len()).is_err() {
            return Err(Error::new("the assembly text is longer than 4 GiB"));
        }
        self.passages.list.push((start as u32, text, passage));
        Ok(Cursor::new(text, start as u32, self.tables.object.assembly.comment))
    }

    fn read(&mut self, cursor: Cursor<'a>) -> Result<()> {
        let outer = std::mem::replace(&mut self.cursor, cursor);
        self.statement()?;
        while !self.macros.is_leaving && self.cursor.next_statement() {
            self.statement()?;
        }
        self.cursor = outer;
        Ok(())
    }

    /// Reads what the macro or the repeat at a place expands to, so many times.
    pub(super) fn read_expansion(&mut self, text: &[u8], count: u64, place: Place) -> Result<()> {
        // Even an empty text takes time.
        let bytes = count.saturating_mul(text.len() as u64 + 16);
        self.passages.expanded = self.passages.expanded.saturating_add(bytes);
        if self.passages.depth == DEEPEST || self.passages.expanded > MOST_EXPANDED {
            let limits = format!("{DEEPEST} levels or {} MiB", MOST_EXPANDED >> 20);
            return Err(Error::at(place, format!("macros and repeats expand beyond the limit of {limits}")));
        }
        let text = self.workspace.texts.alloc_extend(text.iter().copied());
        let cursor = self.add_passage(text, Passage::Expansion(place))?;
        self.passages.depth += 1;
        for _ in 0..count {
            if !self.macros.is_leaving {
                self.read(cursor)?;
            }
        }
        self.passages.depth -= 1;
        Ok(())
    }
}
