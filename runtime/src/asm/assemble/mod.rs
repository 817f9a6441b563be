//! From assembly text to an object.
//!
//! An instruction's size follows from its text alone, so one pass over the text gives every label its place. What
//! depends on later labels is settled after it. If a branch then turns out not to reach, it is noted as a long one and
//! everything is read again.

mod branches;
mod conditions;
mod cursor;
mod data;
mod expr;
mod instructions;
mod macros;
mod passages;
mod sections;
mod symbols;
mod syntax;
mod unwind;
mod variants;

use std::rc::Rc;

use girih_tables::Tables;

use self::cursor::Cursor;
pub(crate) use self::passages::{Passage, Workspace};
use super::elf_of;
use crate::emit::elf::builder::Builder;
use crate::{Error, Place, Result, Subtarget};

/// Assembles text into a relocatable ELF object. The place of an error is an offset in the text.
pub fn assemble(subtarget: &Subtarget, text: &[u8]) -> Result<Vec<u8>> {
    Workspace::settle(|workspace| {
        let mut assembler = Assembler::new(subtarget, workspace)?;
        assembler.start()?;
        assembler.read_passage(text, Passage::File)?;
        assembler.finish()
    })
}

/// Reads passages of text into one object.
pub(crate) struct Assembler<'a> {
    subtarget: &'a Subtarget,
    tables: &'static Tables,
    syntax: syntax::Syntax,
    cursor: Cursor<'a>,
    /// The subtarget of the next instruction.
    variant: Rc<Subtarget>,
    variants: variants::Variants,
    object: Builder<'a>,
    symbols: symbols::Symbols<'a>,
    sections: sections::Sections<'a>,
    source_name: Option<Vec<u8>>,
    frame: Option<unwind::OpenFrame>,
    instructions: Vec<instructions::Placed>,
    data: Vec<data::Pending>,
    workspace: &'a Workspace,
    passages: passages::Passages<'a>,
    macros: macros::Macros<'a>,
    conditions: Vec<conditions::Condition>,
}

impl<'a> Assembler<'a> {
    pub fn new(subtarget: &'a Subtarget, workspace: &'a Workspace) -> Result<Assembler<'a>> {
        let tables = subtarget.tables;
        Ok(Assembler {
            subtarget,
            tables,
            syntax: syntax::Syntax::new(tables),
            cursor: Cursor::new(b"", 0, tables.object.assembly.comment),
            variant: Rc::new(subtarget.clone()),
            variants: Default::default(),
            object: Builder::new(subtarget, elf_of(tables)?),
            symbols: Default::default(),
            sections: Default::default(),
            source_name: None,
            frame: None,
            instructions: vec![],
            data: vec![],
            workspace,
            passages: Default::default(),
            macros: Default::default(),
            conditions: vec![],
        })
    }

    /// Enters the first section.
    pub fn start(&mut self) -> Result<()> {
        self.enter(sections::Key::named(b".text"), None, Place(0))
    }

    /// Works on an object that someone else fills too.
    pub fn with_object<T>(&mut self, object: &mut Builder<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.object, object);
        let outcome = work(self);
        std::mem::swap(&mut self.object, object);
        outcome
    }

    /// Settles what waits for later labels in such an object, and writes it.
    pub fn complete(mut self, object: Builder<'a>) -> Result<Vec<u8>> {
        self.object = object;
        self.finish()
    }

    fn statement(&mut self) -> Result<()> {
        if self.is_skipping() {
            return self.skip_statement();
        }
        while self.definition()? {}
        match self.cursor.peek() {
            Some(_) if self.invoke_macro()? => {}
            Some(b'.') => self.directive().unwrap_or_else(|| self.instruction())?,
            Some(_) => self.instruction()?,
            None => {}
        }
        self.cursor.end()
    }

    /// Reads a directive, if one comes next.
    fn directive(&mut self) -> Option<Result<()>> {
        let (place, start) = (self.cursor.place(), self.cursor);
        let directive = std::str::from_utf8(self.cursor.word()).unwrap_or_default();
        let outcome = match directive {
            // No line table is made of these.
            ".file" | ".loc" if self.cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) => {
                self.cursor.rest_of_statement();
                Some(Ok(()))
            }
            ".file" => Some(self.cursor.string().map(|name| self.source_name = Some(name))),
            ".ident" => Some(self.cursor.string().map(drop)),
            _ => (self.data_directive(directive, place))
                .or_else(|| self.macro_directive(directive, place))
                .or_else(|| self.condition_directive(directive, place))
                .or_else(|| self.symbol_directive(directive))
                .or_else(|| self.section_directive(directive, place))
                .or_else(|| self.unwind_directive(directive, place)),
        };
        outcome.or_else(|| {
            self.cursor = start;
            self.variant_directive(place)
        })
    }

    /// Reads one or more things, with commas between them.
    fn list(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        read(self)?;
        while self.cursor.eat(",") {
            read(self)?;
        }
        Ok(())
    }

    /// Reads one of these words after `@` or `%` or in quotes, if one comes next.
    fn tag<T: Copy>(&mut self, words: &[(T, &str)]) -> Option<T> {
        let mut ahead = self.cursor;
        let word = if ahead.eat("@") || ahead.eat("%") { ahead.word().to_vec() } else { ahead.string().ok()? };
        let &(meaning, _) = words.iter().find(|(_, known)| known.as_bytes() == word)?;
        self.cursor = ahead;
        Some(meaning)
    }

    fn settle(&mut self) -> Result<()> {
        if let Some(frame) = &self.frame {
            return Err(Error::at(frame.place, "this `.cfi_startproc` has no `.cfi_endproc`"));
        }
        if let Some(condition) = self.conditions.last() {
            return Err(Error::at(condition.place, "this condition has no `.endif`"));
        }
        self.settle_symbols()?;
        for (number, placed) in (0..).zip(std::mem::take(&mut self.instructions)) {
            self.encode(number, &placed)?;
        }
        std::mem::take(&mut self.data).into_iter().try_for_each(|pending| self.settle_data(pending))?;
        self.sign_groups();
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        let foreign_words = self.object.words.len();
        self.settle().map_err(|error| self.passages.locate(error))?;
        for word in &mut self.object.words[foreign_words..] {
            word.place = self.passages.origin(word.place).unwrap_or_default();
        }
        let variant = self.subtarget.variant_name();
        self.object.add_attributes(self.variants.attributes(self.subtarget, &variant).into_iter());
        let mut file = self.object.finish()?;
        if let Some(name) = &self.source_name {
            file.source_name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        }
        self.symbols.name_all(&mut file);
        file.write()
    }
}
