//! Relocatable ELF objects.

pub(crate) mod builder;
pub(crate) mod code;
pub(crate) mod file;
pub(crate) mod frames;

use girih_tables::{Elf, Op};
use object::elf;
use rustc_hash::FxHashMap;

use self::builder::{ANONYMOUS, Builder, PendingWord, Unwinding};
use self::code::Target;
pub(super) use self::code::{Fixup, assemble};
use self::file::{Group, Home, Relocation, Symbol};
use super::section::{Identity, Section};
use super::walk::{Name, SymbolType, Word, Writer};
use super::{Emitter, Fragment, attributes, routine_name, symbol_error};
use crate::ir::{self, Linkage, Reference, SymbolId, Visibility};
use crate::{Error, Result};

/// Writes a module as an object. The file's first symbols are the module's, under the same numbers.
pub(super) struct ElfWriter<'a> {
    emitter: &'a Emitter<'a>,
    object: Builder<'a>,
    routines: FxHashMap<Op, u32>,
    function: Function,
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

impl<'a> ElfWriter<'a> {
    pub fn new(emitter: &'a Emitter, elf: &'static Elf) -> Result<ElfWriter<'a>> {
        let (module, subtarget) = (emitter.module, emitter.subtarget);
        if !module.asm.trim_ascii().is_empty() {
            return Err(Error::new("module-level assembly cannot be written to an object; pass -filetype=asm"));
        }
        if let Some((id, _)) = module.symbols.iter().find(|(_, symbol)| symbol.name.contains(&0)) {
            return Err(symbol_error(module, id, "has a zero byte in its name"));
        }
        let mut object = Builder::new(subtarget, elf);
        object.file.source_name = module.source_name.split(|&byte| byte == 0).next().unwrap_or_default();
        object.file.symbols = module.symbols.values().map(undefined).collect();
        let groups =
            module.comdats.iter().map(|comdat| Group { deduplicated: comdat.deduplicated, ..Group::default() });
        object.file.groups = groups.collect();
        Ok(ElfWriter { emitter, object, routines: FxHashMap::default(), function: Function::default() })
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
                let own = &self.object.file.symbols[..self.emitter.module.symbols.len()];
                let symbol = match own.iter().position(|symbol| symbol.name == name) {
                    Some(index) => index as u32,
                    None => self.object.add_symbol(Symbol { name, binding: elf::STB_GLOBAL, ..Symbol::LOCAL }),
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

    /// Gives each group the symbol whose name identifies it: a member of that name, or else a new one.
    fn sign_groups(&mut self) {
        let module = self.emitter.module;
        for (id, symbol) in &module.symbols {
            if let Some(group) = symbol.comdat.map(|group| group as usize)
                && symbol.is_defined()
                && self.object.file.symbols[id.as_u32() as usize].name == &*module.comdats[group].name
            {
                self.object.file.groups[group].signature = Some(id.as_u32());
            }
        }
        for section in 0..self.object.file.sections.len() {
            let Some(group) = self.object.file.sections[section].section.group.map(|group| group as usize) else {
                continue;
            };
            self.object.file.groups[group].members.push(section);
            if self.object.file.groups[group].signature.is_none() {
                let symbol =
                    Symbol { name: &module.comdats[group].name, home: Home::Section(section), ..Symbol::LOCAL };
                self.object.file.groups[group].signature = Some(self.object.add_symbol(symbol));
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
        if identity.index == self.object.file.sections.len() {
            let comdat = section.group.map(|group| &self.emitter.module.comdats[group as usize]);
            if section.name.contains(&0) || comdat.is_some_and(|comdat| comdat.name.contains(&0)) {
                return Err(Error::new("the name of its section or comdat has a zero byte"));
            }
            self.object.add_section(section.clone());
        }
        self.object.current = identity.index;
        Ok(())
    }

    fn align(&mut self, log2: u8) -> Result<()> {
        let padding = self.object.require_alignment(log2);
        self.zeros(padding)
    }

    fn declare(&mut self, id: SymbolId, ty: SymbolType, size: Option<u64>) {
        let symbol = &mut self.object.file.symbols[id.as_u32() as usize];
        symbol.size = size.unwrap_or(0);
        symbol.ty = match ty {
            SymbolType::Function => elf::STT_FUNC,
            SymbolType::Object => elf::STT_OBJECT,
            SymbolType::ThreadLocal => elf::STT_TLS,
            SymbolType::Ifunc => elf::STT_GNU_IFUNC,
        };
    }

    fn label(&mut self, reference: Reference) {
        let (index, value) = (self.symbol_for(reference), self.object.section().size());
        let symbol = &mut self.object.file.symbols[index as usize];
        (symbol.home, symbol.value) = (Home::Section(self.object.current), value);
    }

    fn equate(&mut self, id: SymbolId, target: Name, offset: i64) {
        let (target, more) = self.locate(target);
        let Symbol { home, value, size, .. } = self.object.file.symbols[target as usize];
        let symbol = &mut self.object.file.symbols[id.as_u32() as usize];
        (symbol.home, symbol.value) = (home, value.wrapping_add_signed(offset.wrapping_add(more)));
        if symbol.ty == elf::STT_FUNC && offset == 0 {
            symbol.size = size;
        }
    }

    fn common(&mut self, id: SymbolId, size: u64) {
        let symbol = &mut self.object.file.symbols[id.as_u32() as usize];
        (symbol.home, symbol.value, symbol.size) =
            (Home::Common, 1 << self.emitter.module.symbols[id].align_log2, size);
    }

    fn code(&mut self, fragment: &'a Fragment) {
        let (code, start) = (&fragment.code, self.object.section().size());
        let pool = self.object.file.symbols.len() as u32;
        for _ in 0..fragment.pool.len() + fragment.jump_tables.len() {
            self.object.add_anonymous(0);
        }
        let tables = pool + fragment.pool.len() as u32;
        self.function = Function { section: self.object.section().symbol, offset: start, pool, tables };
        self.object.file.symbols[fragment.function.as_u32() as usize].size = code.bytes.len() as u64;
        self.bytes(&code.bytes);
        for fixup in &code.fixups {
            let symbol = match fixup.target {
                Target::Reference(reference) => self.symbol_for(reference),
                Target::Code(offset) => self.object.add_anonymous(start + u64::from(offset)),
            };
            let (offset, addend) = (start + u64::from(fixup.offset), fixup.addend.into());
            self.object.section().relocations.push(Relocation { offset, symbol, elf_type: fixup.elf_type, addend });
        }
        if let Some(program) = &code.frame {
            self.object.unwinding.push(Unwinding {
                section: self.function.section,
                offset: start,
                size: code.bytes.len() as u32,
                program: program.into(),
                place: self.emitter.module.symbols[fragment.function].place,
            });
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.object.section().bytes.extend_from_slice(bytes);
    }

    fn zeros(&mut self, count: u64) -> Result<()> {
        self.object.zeros(count)
    }

    fn word(&mut self, word: Word) {
        let (target, offset) = self.locate(word.target);
        let base = word.base.map(|base| self.locate(base));
        let addend = word.addend.wrapping_add(offset - base.map_or(0, |(_, offset)| offset));
        let (section, offset, base) =
            (self.object.current, self.object.section().size(), base.map(|(symbol, _)| symbol));
        self.object.words.push(PendingWord {
            section,
            offset,
            size: word.size,
            target,
            base,
            addend,
            place: word.place,
        });
        self.bytes(&[0; 8][..word.size.into()]);
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.object.add_attributes(attributes(self.emitter.subtarget, &self.emitter.variant));
        self.sign_groups();
        self.object.finish()?.write()
    }
}
