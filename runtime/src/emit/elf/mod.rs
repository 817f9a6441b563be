//! Relocatable ELF objects.

mod code;
mod file;
mod frames;

use girih_tables::{DataForm, Elf, Op};
use object::elf;
use object::write::elf::AttributesWriter;
use rustc_hash::FxHashMap;

use self::code::Target;
pub(super) use self::code::{Fixup, assemble};
use self::file::{File, Group, Home, Relocation, SectionData, Symbol};
use super::section::{Identity, Kind, Section};
use super::walk::{Name, SymbolType, Word, Writer};
use super::{Attribute, Emitter, Fragment, encode, routine_name, symbol_error};
use crate::ir::{self, Linkage, Reference, SymbolId, Visibility};
use crate::{Error, Place, Result};

/// The name of every symbol that only relocations need. Tools hide it, and linkers drop it.
const ANONYMOUS: &[u8] = b".L0 ";

/// Writes a module as an object. The file's first symbols are the module's, under the same numbers.
pub(super) struct ElfWriter<'a> {
    emitter: &'a Emitter<'a>,
    elf: &'a Elf,
    file: File<'a>,
    current: usize,
    routines: FxHashMap<Op, u32>,
    function: Function,
    /// Each function that has an unwind table, as it was placed.
    unwinding: Vec<(Function, &'a Fragment)>,
    words: Vec<PendingWord>,
}

/// Where a function went.
#[derive(Clone, Copy, Default)]
struct Function {
    /// The symbol for its section.
    section: u32,
    offset: u64,
    /// The symbols for its first pooled constant and its first jump table. The others follow them.
    pool: u32,
    tables: u32,
}

/// An address in data, which waits until every symbol has its place.
struct PendingWord {
    section: usize,
    offset: u64,
    size: u8,
    target: u32,
    base: Option<u32>,
    addend: i64,
    place: Place,
}

impl<'a> ElfWriter<'a> {
    pub fn new(emitter: &'a Emitter, elf: &'a Elf) -> Result<ElfWriter<'a>> {
        let (module, subtarget) = (emitter.module, emitter.subtarget);
        if !module.asm.trim_ascii().is_empty() {
            return Err(Error::new("module-level assembly cannot be written to an object; pass -filetype=asm"));
        }
        if let Some((id, _)) = module.symbols.iter().find(|(_, symbol)| symbol.name.contains(&0)) {
            return Err(symbol_error(module, id, "has a zero byte in its name"));
        }
        let flags = elf.flags.iter().filter(|(condition, _)| subtarget.holds(*condition));
        let file = File {
            is_64: emitter.pointer_bytes() > 4,
            big_endian: subtarget.tables.big_endian,
            machine: elf.machine,
            flags: flags.fold(0, |all, (_, flag)| all | flag),
            source_name: module.source_name.split(|&byte| byte == 0).next().unwrap_or_default(),
            sections: vec![],
            symbols: module.symbols.values().map(undefined).collect(),
            groups: (module.comdats.iter())
                .map(|comdat| Group { deduplicated: comdat.deduplicated, ..Group::default() })
                .collect(),
        };
        let (routines, function) = Default::default();
        Ok(ElfWriter { emitter, elf, file, current: 0, routines, function, unwinding: vec![], words: vec![] })
    }

    fn section(&mut self) -> &mut SectionData<'a> {
        &mut self.file.sections[self.current]
    }

    fn add_symbol(&mut self, symbol: Symbol<'a>) -> u32 {
        self.file.symbols.push(symbol);
        self.file.symbols.len() as u32 - 1
    }

    /// Adds a symbol that only relocations need, in the current section.
    fn add_anonymous(&mut self, value: u64) -> u32 {
        self.add_symbol(Symbol { name: ANONYMOUS, home: Home::Section(self.current), value, ..Symbol::LOCAL })
    }

    fn add_section(&mut self, section: Section<'a>) {
        self.current = self.file.sections.len();
        let symbol = Symbol { ty: elf::STT_SECTION, home: Home::Section(self.current), ..Symbol::LOCAL };
        let symbol = self.add_symbol(symbol);
        self.file.sections.push(SectionData::new(section, symbol));
    }

    fn symbol_for(&mut self, reference: Reference) -> u32 {
        match reference {
            Reference::Global(id) => id.as_u32(),
            Reference::Pool(index) => self.function.pool + index,
            Reference::JumpTable(index) => self.function.tables + index,
            Reference::Routine(op) => {
                if let Some(&symbol) = self.routines.get(&op) {
                    return symbol;
                }
                // The module may declare the routine too, or define it.
                let name = routine_name(self.emitter.subtarget.tables, op);
                let own = &self.file.symbols[..self.emitter.module.symbols.len()];
                let symbol = match own.iter().position(|symbol| symbol.name == name) {
                    Some(index) => index as u32,
                    None => self.add_symbol(Symbol { name, binding: elf::STB_GLOBAL, ..Symbol::LOCAL }),
                };
                self.routines.insert(op, symbol);
                symbol
            }
        }
    }

    /// A symbol, and the offset from it, of something that data points to.
    fn locate(&mut self, name: Name) -> (u32, i64) {
        match name {
            Name::Reference(reference) => (self.symbol_for(reference), 0),
            Name::Code(position) => (self.function.section, (self.function.offset + u64::from(position.0)) as i64),
        }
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
        let tables = self.emitter.subtarget.tables;
        let (Some(return_column), false) = (tables.object.return_column, self.unwinding.is_empty()) else { return };
        let kind = Kind { elf_type: elf::SHT_PROGBITS, flags: elf::SHF_ALLOC, unit: 0 };
        self.add_section(Section { name: b".eh_frame".into(), group: None, kind });
        let data = &mut self.file.sections[self.current];
        data.align_log2 = 2;
        frames::common_entry(&mut data.bytes, tables, return_column, self.emitter.pointer_bytes());
        for &(function, Fragment { code, function: id, .. }) in &self.unwinding {
            let offset = (data.bytes.len() + frames::FUNCTION_FIELD) as u64;
            let program = code.frame.as_deref().unwrap_or_default();
            frames::function_entry(&mut data.bytes, code.bytes.len() as u32, program, tables.big_endian);
            self.words.push(PendingWord {
                section: self.current,
                offset,
                size: 4,
                target: function.section,
                base: Some(data.symbol),
                addend: function.offset as i64 - offset as i64,
                place: self.emitter.module.symbols[*id].place,
            });
        }
    }

    fn build_attributes(&mut self) {
        let Some(attributes) = self.elf.attributes else { return };
        let mut writer = AttributesWriter::new(self.file.endianness());
        writer.start_subsection(attributes.vendor.as_bytes());
        writer.start_subsubsection(elf::Tag_File);
        for (tag, value) in self.emitter.attributes() {
            writer.write_attribute_tag(tag.into());
            match value {
                Attribute::Number(number) => writer.write_attribute_integer(number.into()),
                Attribute::Text(text) => writer.write_attribute_string(text.as_bytes()),
            }
        }
        writer.end_subsubsection();
        writer.end_subsection();
        self.add_section(Section::unloaded(attributes.section, attributes.section_type));
        self.section().bytes = writer.data();
    }

    /// Gives each group the symbol whose name identifies it: a member of that name, or else a new one.
    fn sign_groups(&mut self) {
        let module = self.emitter.module;
        for (id, symbol) in &module.symbols {
            if let Some(group) = symbol.comdat.map(|group| group as usize)
                && symbol.is_defined()
                && self.file.symbols[id.as_u32() as usize].name == &*module.comdats[group].name
            {
                self.file.groups[group].signature = Some(id.as_u32());
            }
        }
        for section in 0..self.file.sections.len() {
            let Some(group) = self.file.sections[section].section.group.map(|group| group as usize) else { continue };
            self.file.groups[group].members.push(section);
            if self.file.groups[group].signature.is_none() {
                let symbol =
                    Symbol { name: &module.comdats[group].name, home: Home::Section(section), ..Symbol::LOCAL };
                self.file.groups[group].signature = Some(self.add_symbol(symbol));
            }
        }
    }
}

/// A symbol of the module, before anything defines it.
fn undefined(symbol: &ir::Symbol) -> Symbol<'_> {
    let binding = match symbol.linkage {
        Linkage::External | Linkage::Common => elf::STB_GLOBAL,
        Linkage::Weak => elf::STB_WEAK,
        Linkage::Internal | Linkage::Private => elf::STB_LOCAL,
    };
    let visibility = match symbol.visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    };
    let is_private = symbol.linkage == Linkage::Private;
    Symbol {
        name: if is_private { ANONYMOUS } else { &symbol.name },
        binding,
        visibility,
        ty: if symbol.thread_local.is_some() { elf::STT_TLS } else { elf::STT_NOTYPE },
        is_listed: symbol.is_defined() && !is_private,
        ..Symbol::LOCAL
    }
}

impl<'a> Writer<'a> for ElfWriter<'a> {
    fn switch(&mut self, section: &Section<'a>, identity: Identity) -> Result<()> {
        if identity.index == self.file.sections.len() {
            let comdat = section.group.map(|group| &self.emitter.module.comdats[group as usize]);
            if section.name.contains(&0) || comdat.is_some_and(|comdat| comdat.name.contains(&0)) {
                return Err(Error::new("the name of its section or comdat has a zero byte"));
            }
            self.add_section(section.clone());
        }
        self.current = identity.index;
        Ok(())
    }

    fn align(&mut self, log2: u8) -> Result<()> {
        let section = self.section();
        section.align_log2 = section.align_log2.max(log2);
        let padding = section.size().wrapping_neg() & ((1 << log2) - 1);
        self.zeros(padding)
    }

    fn declare(&mut self, id: SymbolId, ty: SymbolType, size: Option<u64>) {
        let symbol = &mut self.file.symbols[id.as_u32() as usize];
        symbol.size = size.unwrap_or(0);
        symbol.ty = match ty {
            SymbolType::Function => elf::STT_FUNC,
            SymbolType::Object => elf::STT_OBJECT,
            SymbolType::ThreadLocal => elf::STT_TLS,
            SymbolType::Ifunc => elf::STT_GNU_IFUNC,
        };
    }

    fn label(&mut self, reference: Reference) {
        let (index, value) = (self.symbol_for(reference), self.section().size());
        let symbol = &mut self.file.symbols[index as usize];
        (symbol.home, symbol.value) = (Home::Section(self.current), value);
    }

    fn equate(&mut self, id: SymbolId, target: Name, offset: i64) {
        let (target, more) = self.locate(target);
        let Symbol { home, value, size, .. } = self.file.symbols[target as usize];
        let symbol = &mut self.file.symbols[id.as_u32() as usize];
        (symbol.home, symbol.value) = (home, value.wrapping_add_signed(offset.wrapping_add(more)));
        if symbol.ty == elf::STT_FUNC && offset == 0 {
            symbol.size = size;
        }
    }

    fn common(&mut self, id: SymbolId, size: u64) {
        let symbol = &mut self.file.symbols[id.as_u32() as usize];
        (symbol.home, symbol.value, symbol.size) =
            (Home::Common, 1 << self.emitter.module.symbols[id].align_log2, size);
    }

    fn code(&mut self, fragment: &'a Fragment) {
        let (code, start) = (&fragment.code, self.section().size());
        let pool = self.file.symbols.len() as u32;
        for _ in 0..fragment.pool.len() + fragment.jump_tables.len() {
            self.add_anonymous(0);
        }
        let tables = pool + fragment.pool.len() as u32;
        self.function = Function { section: self.section().symbol, offset: start, pool, tables };
        self.file.symbols[fragment.function.as_u32() as usize].size = code.bytes.len() as u64;
        self.bytes(&code.bytes);
        for fixup in &code.fixups {
            let symbol = match fixup.target {
                Target::Reference(reference) => self.symbol_for(reference),
                Target::Code(offset) => self.add_anonymous(start + u64::from(offset)),
            };
            let (offset, addend) = (start + u64::from(fixup.offset), fixup.addend.into());
            self.section().relocations.push(Relocation { offset, symbol, elf_type: fixup.elf_type, addend });
        }
        if code.frame.is_some() {
            self.unwinding.push((self.function, fragment));
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.section().bytes.extend_from_slice(bytes);
    }

    fn zeros(&mut self, count: u64) -> Result<()> {
        let limit = if self.file.is_64 { i64::MAX as u64 } else { u32::MAX.into() };
        self.section().add_zeros(count, limit).ok_or_else(|| Error::new("its section would be too large"))
    }

    fn word(&mut self, word: Word) {
        let (target, offset) = self.locate(word.target);
        let base = word.base.map(|base| self.locate(base));
        let addend = word.addend.wrapping_add(offset - base.map_or(0, |(_, offset)| offset));
        let (section, offset, base) = (self.current, self.section().size(), base.map(|(symbol, _)| symbol));
        self.words.push(PendingWord { section, offset, size: word.size, target, base, addend, place: word.place });
        self.bytes(&[0; 8][..word.size.into()]);
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.unwind_tables();
        self.build_attributes();
        self.sign_groups();
        for word in std::mem::take(&mut self.words) {
            self.settle(&word)?;
        }
        self.file.write()
    }
}
