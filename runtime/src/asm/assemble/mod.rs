//! From assembly text to an object.
//!
//! An instruction's size follows from its text alone, so one pass over the text gives every label its place. What
//! depends on later labels is settled after it.

mod cursor;
mod data;
mod expr;
mod instructions;
mod sections;
mod symbols;
mod syntax;
mod unwind;
mod variants;

use std::rc::Rc;

use girih_tables::Tables;

use self::cursor::Cursor;
use super::elf_of;
use crate::emit::elf::builder::Builder;
use crate::{Error, Place, Result, Subtarget};

/// Assembles text into a relocatable ELF object. The place of an error is an offset in the text.
pub fn assemble(subtarget: &Subtarget, text: &[u8]) -> Result<Vec<u8>> {
    let tables = subtarget.tables;
    if u32::try_from(text.len()).is_err() {
        return Err(Error::new("the text is longer than 4 GiB"));
    }
    let mut assembler = Assembler {
        tables,
        syntax: syntax::Syntax::new(tables),
        cursor: Cursor::new(text, tables.object.assembly.comment),
        variant: Rc::new(subtarget.clone()),
        variants: Default::default(),
        object: Builder::new(subtarget, elf_of(tables)?),
        symbols: Default::default(),
        sections: Default::default(),
        source_name: vec![],
        frame: None,
        instructions: vec![],
        data: vec![],
    };
    assembler.enter((b".text".into(), None, None), None, Place(0))?;
    assembler.cursor.eat_exactly("\u{feff}");
    assembler.statement()?;
    while assembler.cursor.next_statement() {
        assembler.statement()?;
    }
    assembler.finish(subtarget)
}

struct Assembler<'a> {
    tables: &'static Tables,
    syntax: syntax::Syntax,
    cursor: Cursor<'a>,
    /// The subtarget of the next instruction.
    variant: Rc<Subtarget>,
    variants: variants::Variants,
    object: Builder<'a>,
    symbols: symbols::Symbols<'a>,
    sections: sections::Sections<'a>,
    source_name: Vec<u8>,
    frame: Option<unwind::OpenFrame>,
    instructions: Vec<instructions::Placed>,
    data: Vec<data::Pending>,
}

impl Assembler<'_> {
    fn statement(&mut self) -> Result<()> {
        while self.definition()? {}
        match self.cursor.peek() {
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
            ".file" => Some(self.cursor.string().map(|name| self.source_name = name)),
            ".ident" => Some(self.cursor.string().map(drop)),
            _ => (self.data_directive(directive, place))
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

    /// Reads one of these words after `@` or `%`, if one comes next.
    fn tag<T: Copy>(&mut self, words: &[(T, &str)]) -> Option<T> {
        let mut ahead = self.cursor;
        let word = (ahead.eat("@") || ahead.eat("%")).then(|| ahead.word())?;
        let &(meaning, _) = words.iter().find(|(_, known)| known.as_bytes() == word)?;
        self.cursor = ahead;
        Some(meaning)
    }

    fn finish(mut self, subtarget: &Subtarget) -> Result<Vec<u8>> {
        if let Some(frame) = &self.frame {
            return Err(Error::at(frame.place, "this `.cfi_startproc` has no `.cfi_endproc`"));
        }
        self.settle_symbols()?;
        std::mem::take(&mut self.instructions).iter().try_for_each(|placed| self.encode(placed))?;
        std::mem::take(&mut self.data).into_iter().try_for_each(|pending| self.settle_data(pending))?;
        self.sign_groups();
        self.object.add_attributes(self.variants.attributes(subtarget, &subtarget.variant_name()).into_iter());

        let mut file = self.object.finish()?;
        file.source_name = self.source_name.split(|&byte| byte == 0).next().unwrap_or_default();
        // Linkers pair some relocations by their order.
        file.sections.iter_mut().for_each(|data| data.relocations.sort_by_key(|relocation| relocation.offset));
        self.symbols.name_all(&mut file);
        file.write()
    }
}
