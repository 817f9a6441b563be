//! An object while it is filled, whether from a module or from assembly text.

use girih_tables::{DataForm, Elf};
use object::elf;
use object::write::elf::AttributesWriter;
use rustc_hash::FxHashMap;

use super::code::{Encoder, Fixup};
use super::file::{File, Home, Relocation, SectionData, Symbol};
use super::unwinding::Unwinding;
use crate::emit::section::Section;
use crate::emit::{Attribute, encode};
use crate::mir::Operand;
use crate::{Error, Place, Result, Subtarget};

/// The name of every symbol that only relocations need. Tools hide it, and linkers drop it.
pub(crate) const ANONYMOUS: &[u8] = b".L0 ";

/// An object, and what waits until every symbol has its place.
pub(crate) struct Builder<'a> {
    pub(super) subtarget: &'a Subtarget,
    elf: &'static Elf,
    pub file: File<'a>,
    /// The index of the section that takes what comes next.
    pub current: usize,
    pub words: Vec<PendingWord>,
    pub unwinding: Vec<Unwinding<'a>>,
    /// Whether those go in `.debug_frame`, and not in `.eh_frame`.
    pub frames_are_unloaded: bool,
    /// The symbols that only relocations need, by their sections and offsets.
    points: FxHashMap<(usize, u64), u32>,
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

impl<'a> Builder<'a> {
    /// An empty object, whose header describes a subtarget.
    pub fn new(subtarget: &'a Subtarget, elf: &'static Elf) -> Builder<'a> {
        let file = File {
            is_64: subtarget.pointer(0).bytes() > 4,
            big_endian: subtarget.tables.big_endian,
            machine: elf.machine,
            ..File::default()
        };
        let mut builder = Builder {
            subtarget,
            elf,
            file,
            current: 0,
            words: vec![],
            unwinding: vec![],
            frames_are_unloaded: false,
            points: FxHashMap::default(),
        };
        builder.describe(subtarget);
        builder
    }

    /// Sets the header's flags to those of a variant of its subtarget.
    pub fn describe(&mut self, variant: &Subtarget) {
        self.file.flags = variant.elf_flags();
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

    /// A symbol for a point in a section, which moves with it if the linker relaxes what comes before.
    pub fn symbol_at(&mut self, section: usize, value: u64) -> u32 {
        let symbols = &mut self.file.symbols;
        *self.points.entry((section, value)).or_insert_with(|| {
            symbols.push(Symbol { name: ANONYMOUS, home: Home::Section(section), value, ..Symbol::LOCAL });
            symbols.len() as u32 - 1
        })
    }

    /// Forgets those symbols, which keeps their table small. A point that is asked for again gets another.
    pub fn forget_points(&mut self) {
        self.points.clear();
        self.points.shrink_to(64);
    }

    /// A symbol and an offset from it that name a point in a section.
    pub fn point(&mut self, section: usize, offset: u64) -> (u32, i64) {
        let data = &self.file.sections[section];
        if data.is_rigid(0, offset) { (data.symbol, offset as i64) } else { (self.symbol_at(section, offset), 0) }
    }

    /// Adds the relocations for an operand in the current section, whose offsets are counted from `start`.
    pub fn relocate(&mut self, start: u64, fixup: &Fixup, symbol: u32) {
        let (offset, addend) = (start + u64::from(fixup.offset), fixup.addend.into());
        let marker = self.elf.relaxation.filter(|_| fixup.is_relaxable).map(|relaxation| relaxation.marker);
        let relocations = &mut self.section().relocations;
        relocations.push(Relocation { offset, symbol, elf_type: fixup.elf_type, addend });
        relocations.extend(marker.map(|elf_type| Relocation {
            offset,
            symbol: Relocation::NO_SYMBOL,
            elf_type,
            addend: 0,
        }));
    }

    pub fn add_section(&mut self, section: Section<'a>) {
        self.current = self.file.sections.len();
        if let Some(group) = section.group {
            self.file.groups[group as usize].members.push(self.current);
        }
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

    /// Pads the current section to a power of two with instructions that do nothing, and says whether there was room.
    pub fn align_code(&mut self, variant: &Subtarget, log2: u8) -> Option<()> {
        let (step, alignment) = (u64::from(self.subtarget.code_alignment().min(variant.code_alignment())), 1 << log2);
        let gap = self.require_alignment(log2);
        let data = &self.file.sections[self.current];
        let Some(relaxation) = self.elf.relaxation.filter(|_| alignment > step && !data.relaxable.is_empty()) else {
            return self.pad(variant, gap);
        };
        // The linker takes bytes out in whole steps, so it gets the most that it can need, and trims them.
        self.pad(variant, gap % step)?;
        let (data, most) = (self.section(), alignment - step);
        let (offset, symbol) = (data.size(), Relocation::NO_SYMBOL);
        data.relaxable.push(offset);
        data.relocations.push(Relocation { offset, symbol, elf_type: relaxation.alignment, addend: most as i64 });
        self.pad(variant, most)
    }

    /// The longest instructions come last, where they are aligned. What none can fill is never run.
    fn pad(&mut self, variant: &Subtarget, mut gap: u64) -> Option<()> {
        let data = self.section();
        data.add_zeros(gap, u32::MAX.into())?;
        let mut end = data.bytes.len();
        for &opcode in variant.tables.object.assembly.padding {
            let mut encoder = Encoder::new(variant, 0);
            if gap > 0 && variant.holds(variant.tables.instruction(opcode).when) {
                encoder.instruction::<Operand>(opcode, &[]);
                let (size, rest) = (encoder.bytes.len(), gap % encoder.bytes.len() as u64);
                let start = end.checked_sub((gap - rest) as usize)?;
                data.bytes[start..end].chunks_mut(size).for_each(|copy| copy.copy_from_slice(&encoder.bytes));
                (end, gap) = (start, rest);
            }
        }
        Some(())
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
        // Linkers pair some relocations by their order.
        self.file.sections.iter_mut().for_each(|data| data.relocations.sort_by_key(|relocation| relocation.offset));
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
        let is_rigid = |section: usize, first, second| self.file.sections[section].is_rigid(first, second);
        let target = target.filter(|&(section, offset)| {
            base.is_some_and(|(same, base)| section == same && is_rigid(section, offset, base))
        });
        let is_near =
            base.is_some_and(|(section, base)| section == word.section && is_rigid(section, base, word.offset));
        let data = &mut self.file.sections[word.section];
        match (word.base, target, base) {
            (None, ..) => data.relocations.push(relocation(DataForm::Absolute, word.target, word.addend)?),
            (_, Some((_, target)), Some((_, base))) => {
                let bytes = &mut data.bytes[word.offset as usize..][..word.size.into()];
                encode::number(bytes, word.addend.wrapping_add(target.wrapping_sub(base) as i64), self.file.big_endian);
            }
            (.., Some((_, base))) if is_near && type_for(DataForm::Relative).is_some() => {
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
}
