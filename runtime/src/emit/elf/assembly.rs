//! Module assembly, and functions with inline assembly, which the assembler writes into the same object.

use std::borrow::Cow;

use super::ElfWriter;
use crate::Result;
use crate::asm::{Assembler, Passage, Workspace};
use crate::emit::walk::Name;
use crate::emit::{Fragment, text};
use crate::ir::Reference;

impl<'a> ElfWriter<'a> {
    /// Tells a new assembler the module's names, and has it read the module's assembly.
    pub(super) fn start_assembler(&mut self, workspace: &'a Workspace) -> Result<()> {
        let (module, subtarget) = (self.emitter.module, self.emitter.subtarget);
        self.assembler = Some(Box::new(Assembler::new(subtarget, workspace)?));
        let pic = self.emitter.options.pic;
        let outcome = self.assembling(|assembler| {
            for (id, symbol) in &module.symbols {
                let name = match text::prefixes(subtarget.tables, symbol).concat() {
                    prefix if prefix.is_empty() => Cow::Borrowed(&*symbol.name),
                    prefix => [prefix.as_bytes(), &symbol.name].concat().into(),
                };
                assembler.share_symbol(name, id.as_u32(), symbol.is_defined());
            }
            (0..).zip(&module.comdats).for_each(|(group, comdat)| assembler.share_group(&comdat.name, group));
            assembler.begin_code(pic, subtarget.relaxes());
            assembler.start()?;
            assembler.read_passage(&module.asm, Passage::Module)
        });
        outcome.unwrap_or(Ok(()))
    }

    /// Lends the object to the assembler, if there is one.
    pub(super) fn assembling<T>(&mut self, work: impl FnOnce(&mut Assembler<'a>) -> T) -> Option<T> {
        Some(self.assembler.as_mut()?.with_object(&mut self.object, work))
    }

    /// The assembler's symbol for something that text may name too.
    pub(super) fn shared_with_text(&mut self, name: Name) -> Option<u32> {
        self.assembler.as_ref()?;
        let spelled = self.spell(name);
        self.assembling(|assembler| assembler.symbol(spelled.into()))
    }

    fn spell(&self, name: Name) -> Vec<u8> {
        let mut out = text::Output { function: self.function.id, ..text::Output::new(self.emitter, vec![]) };
        out.point(name);
        out.text
    }

    /// Writes a function that was printed as text.
    pub(super) fn assemble_function(&mut self, fragment: &'a Fragment) -> Result<()> {
        let pool = (0..fragment.pool.len() as u32).map(Reference::Pool);
        for reference in pool.chain((0..fragment.jump_tables.len() as u32).map(Reference::JumpTable)) {
            let (name, symbol) = (self.spell(Name::Reference(reference)), self.symbol_for(reference));
            self.assembling(|assembler| assembler.share_symbol(name.into(), symbol, true));
        }
        self.assembled.insert(fragment.function);
        let (section, pic) = (self.object.current, self.emitter.options.pic);
        let outcome = self.assembling(|assembler| {
            assembler.begin_code(pic, fragment.relaxes);
            assembler.read_passage(&fragment.code.bytes, Passage::Function(&fragment.code.statements))
        });
        self.object.current = section;
        outcome.unwrap_or(Ok(()))
    }
}
