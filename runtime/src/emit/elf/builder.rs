//! An object while it is filled, whether from a module or from assembly text.

use std::borrow::Cow;

use girih_tables::{DataForm, Elf};
use object::elf;
use object::write::elf::AttributesWriter;

use super::file::{File, Home, Relocation, SectionData, Symbol};
use super::frames;
use crate::emit::section::{Kind, Section};
use crate::emit::{Attribute, encode};
use crate::{Error, Place, Result, Subtarget};

/// The name of every symbol that only relocations need. Tools hide it, and linkers drop it.
pub(crate) const ANONYMOUS: &[u8] = b".L0 ";

/// An object, and what waits until every symbol has its place.
pub(crate) struct Builder<'a> {
    subtarget: &'a Subtarget,
    elf: &'static Elf,
    pub file: File<'a>,
    /// The index of the section that takes what comes next.
    pub current: usize,
    pub words: Vec<PendingWord>,
    pub unwinding: Vec<Unwinding<'a>>,
}

/// An address in data, which waits until every symbol has its place.
pub(crate) struct PendingWord {
    pub section: usize,
    pub offset: u64,
    pub size: u8,
    pub target: u32,
    pub base: Option<u32>,
    pub addend: i64,
    pub place: Place,
}

/// A function's entry in the unwind tables.
pub(crate) struct Unwinding<'a> {
    /// The symbol for its section.
    pub section: u32,
    pub offset: u64,
    pub size: u32,
    pub program: Cow<'a, [u8]>,
    pub place: Place,
}

impl<'a> Builder<'a> {
    /// An empty object, whose header describes a subtarget.
    pub fn new(subtarget: &'a Subtarget, elf: &'static Elf) -> Builder<'a> {
        let file = File {
            is_64: subtarget.pointer(0).bytes() > 4,
            big_endian: subtarget.tables.big_endian,
            machine: elf.machine,
            ..File::default()
        };
        let mut builder = Builder { subtarget, elf, file, current: 0, words: vec![], unwinding: vec![] };
        builder.describe(subtarget);
        builder
    }

    /// Sets the header's flags to those of a variant of its subtarget.
    pub fn describe(&mut self, variant: &Subtarget) {
        let flags = self.elf.flags.iter().filter(|(condition, _)| variant.holds(*condition));
        self.file.flags = flags.fold(0, |all, (_, flag)| all | flag);
    }

    pub fn section(&mut self) -> &mut SectionData<'a> {
        &mut self.file.sections[self.current]
    }

    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> u32 {
        self.file.symbols.push(symbol);
        self.file.symbols.len() as u32 - 1
    }

    /// Adds a symbol that only relocations need, in the current section.
    pub fn add_anonymous(&mut self, value: u64) -> u32 {
        self.add_symbol(Symbol { name: ANONYMOUS, home: Home::Section(self.current), value, ..Symbol::LOCAL })
    }

    pub fn add_section(&mut self, section: Section<'a>) {
        self.current = self.file.sections.len();
        let symbol = Symbol { ty: elf::STT_SECTION, home: Home::Section(self.current), ..Symbol::LOCAL };
        let symbol = self.add_symbol(symbol);
        self.file.sections.push(SectionData::new(section, symbol));
    }

    /// Appends zeros to the current section.
    pub fn zeros(&mut self, count: u64) -> Result<()> {
        let limit = if self.file.is_64 { i64::MAX as u64 } else { u32::MAX.into() };
        self.section().add_zeros(count, limit).ok_or_else(|| Error::new("its section would be too large"))
    }

    /// Makes the linker align the current section to a power of two, and says how far its end is from a multiple.
    pub fn require_alignment(&mut self, log2: u8) -> u64 {
        let section = self.section();
        section.align_log2 = section.align_log2.max(log2);
        section.size().wrapping_neg() & ((1 << log2) - 1)
    }

    /// Adds the section of build attributes, if the target has one.
    pub fn add_attributes<'t>(&mut self, list: impl Iterator<Item = (u32, Attribute<'t>)>) {
        let Some(attributes) = self.elf.attributes else { return };
        let mut writer = AttributesWriter::new(self.file.endianness());
        writer.start_subsection(attributes.vendor.as_bytes());
        writer.start_subsubsection(elf::Tag_File);
        for (tag, value) in list {
            writer.write_attribute_tag(tag.into());
            match value {
                Attribute::Number(number) => writer.write_attribute_integer(number.into()),
                Attribute::Text(text) => writer.write_attribute_string(text),
            }
        }
        writer.end_subsubsection();
        writer.end_subsection();
        self.add_section(Section::unloaded(attributes.section, attributes.section_type));
        self.section().bytes = writer.data();
    }

    /// Adds the unwind tables, settles the addresses in data, and gives the file.
    pub fn finish(mut self) -> Result<File<'a>> {
        self.unwind_tables();
        for word in std::mem::take(&mut self.words) {
            self.settle(&word)?;
        }
        Ok(self.file)
    }

    /// Turns an address in data into a number or into relocations.
    fn settle(&mut self, word: &PendingWord) -> Result<()> {
        let type_for = |form| {
            let known = self.elf.data.iter().find(|known| known.form == form && known.bytes == word.size);
            known.map(|known| known.elf_type)
        };
        let relocation = |form, symbol, addend| {
            let elf_type = type_for(form).ok_or_else(|| {
                let what = if word.base.is_some() { "the difference of two addresses" } else { "an address" };
                Error::at(word.place, format!("the target has no relocation for {what} in {} bytes", word.size))
            })?;
            Ok(Relocation { offset: word.offset, symbol, elf_type, addend })
        };
        let (target, base) =
            (self.file.fixed_place(word.target), word.base.and_then(|base| self.file.fixed_place(base)));
        let data = &mut self.file.sections[word.section];
        match (word.base, target, base) {
            (None, ..) => data.relocations.push(relocation(DataForm::Absolute, word.target, word.addend)?),
            (_, Some((section, target)), Some((same, base))) if section == same => {
                let bytes = &mut data.bytes[word.offset as usize..][..word.size.into()];
                encode::number(bytes, word.addend.wrapping_add(target.wrapping_sub(base) as i64), self.file.big_endian);
            }
            (.., Some((section, base))) if section == word.section && type_for(DataForm::Relative).is_some() => {
                let addend = word.addend.wrapping_add(word.offset.wrapping_sub(base) as i64);
                data.relocations.push(relocation(DataForm::Relative, word.target, addend)?);
            }
            (Some(base), ..) => {
                data.relocations.push(relocation(DataForm::Add, word.target, word.addend)?);
                data.relocations.push(relocation(DataForm::Subtract, base, 0)?);
            }
        }
        Ok(())
    }

    fn unwind_tables(&mut self) {
        let tables = self.subtarget.tables;
        let (Some(return_column), false) = (tables.object.return_column, self.unwinding.is_empty()) else { return };
        let kind = Kind { elf_type: elf::SHT_PROGBITS, flags: elf::SHF_ALLOC, unit: 0 };
        self.add_section(Section { name: b".eh_frame".into(), group: None, kind });
        let data = &mut self.file.sections[self.current];
        data.align_log2 = 2;
        frames::common_entry(&mut data.bytes, tables, return_column, self.subtarget.pointer(0).bytes() as u8);
        for function in &self.unwinding {
            let offset = (data.bytes.len() + frames::FUNCTION_FIELD) as u64;
            frames::function_entry(&mut data.bytes, function.size, &function.program, tables.big_endian);
            self.words.push(PendingWord {
                section: self.current,
                offset,
                size: 4,
                target: function.section,
                base: Some(data.symbol),
                addend: function.offset as i64 - offset as i64,
                place: function.place,
            });
        }
    }
}
