//! Relocatable ELF objects.

mod assembly;
pub(crate) mod builder;
pub(crate) mod code;
pub(crate) mod file;
pub(crate) mod frames;
pub(crate) mod unwinding;

use std::borrow::Cow;

use cranelift_entity::EntitySet;
use girih_tables::{Elf, Op};
use object::elf;
use rustc_hash::FxHashMap;

use self::builder::{ANONYMOUS, Builder, PendingWord};
use self::code::Target;
pub(super) use self::code::{Fixup, assemble};
use self::file::{Group, Home, Symbol};
use self::frames::Common;
use self::unwinding::Unwinding;
use super::section::{Identity, Section};
use super::walk::{Label, Name, SymbolType, Word, Writer};
use super::{Emitter, Fragment, Piece, Position, attributes, pointer, routine_name, symbol_error};
use crate::asm::{Assembler, Workspace};
use crate::ir::{self, Linkage, Reference, SymbolId, Visibility};
use crate::links::lies_in_block_memory;
use crate::{Error, Result};

/// Writes a module as an object. The file's first symbols are the module's, under the same numbers.
pub(super) struct ElfWriter<'a> {
    emitter: &'a Emitter<'a>,
    object: Builder<'a>,
    routines: FxHashMap<Op, u32>,
    labels: FxHashMap<Label, u32>,
    function: Function,
    /// The index in the object of each section that the walk has named.
    sections: Vec<usize>,
    /// What reads the module's assembly, if it has any.
    assembler: Option<Box<Assembler<'a>>>,
    /// The functions that went through it.
    assembled: EntitySet<SymbolId>,
}

/// The function that was written last.
#[derive(Clone, Copy, Default)]
struct Function {
    id: u32,
    /// The symbols for its first pooled constant and its first jump table. The others follow them.
    pool: u32,
    tables: u32,
}

impl<'a> ElfWriter<'a> {
    pub fn new(
        emitter: &'a Emitter,
        elf: &'static Elf,
        fragments: &[Box<Fragment>],
        workspace: &'a Workspace,
    ) -> Result<ElfWriter<'a>> {
        let (module, subtarget) = (emitter.module, emitter.subtarget);
        if let Some((id, _)) = module.symbols.iter().find(|(_, symbol)| symbol.name.contains(&0)) {
            return Err(symbol_error(module, id, "has a zero byte in its name"));
        }
        let mut object = Builder::new(subtarget, elf);
        object.file.source_name = module.source_name.split(|&byte| byte == 0).next().unwrap_or_default();
        object.frames_are_unloaded = emitter.dwarf.owns_frames;
        object.file.symbols = module.symbols.values().map(undefined).collect();
        object.file.abi = emitter.appendix.abi;
        for (symbol, entry) in module.symbols.values().zip(&mut object.file.symbols) {
            entry.is_listed &= !lies_in_block_memory(subtarget.tables, symbol);
        }
        let groups =
            module.comdats.iter().map(|comdat| Group { deduplicated: comdat.deduplicated, ..Group::default() });
        object.file.groups = groups.collect();
        let mut writer = ElfWriter {
            emitter,
            object,
            routines: FxHashMap::default(),
            labels: FxHashMap::default(),
            function: Function::default(),
            sections: vec![],
            assembler: None,
            assembled: EntitySet::new(),
        };
        if !module.asm.trim_ascii().is_empty() || fragments.iter().any(|it| !it.code.statements.is_empty()) {
            writer.start_assembler(workspace)?;
        }
        Ok(writer)
    }

    fn symbol_for(&mut self, reference: Reference) -> u32 {
        match reference {
            Reference::Global(id) => id.as_u32(),
            Reference::Pool(index) => self.function.pool + index,
            Reference::JumpTable(index) => self.function.tables + index,
            Reference::Port(..) => unreachable!("only a virtual instruction set declares ports"),
            Reference::Routine(op) => {
                if let Some(&symbol) = self.routines.get(&op) {
                    return symbol;
                }
                if let Some(symbol) = self.shared_with_text(Name::Reference(reference)) {
                    return *self.routines.entry(op).or_insert(symbol);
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
            Name::Code(function, position) if !self.assembled.contains(function) => {
                let (section, offset) = self.place_of(function, position);
                self.object.point(section, offset)
            }
            Name::Code(..) => (self.shared_with_text(name).expect("the assembler has read the function"), 0),
            Name::Label(label) => {
                let known = self.labels.get(&label).copied().or_else(|| self.shared_with_text(name));
                let symbol =
                    known.unwrap_or_else(|| self.object.add_symbol(Symbol { name: ANONYMOUS, ..Symbol::LOCAL }));
                (*self.labels.entry(label).or_insert(symbol), 0)
            }
        }
    }

    /// The section and offset of a point in a function that has been written.
    fn place_of(&mut self, function: SymbolId, position: Position) -> (usize, u64) {
        let (symbol, offset) = match self.assembled.contains(function) {
            true => (self.locate(Name::Code(function, position)).0, 0),
            false => (function.as_u32(), position.0),
        };
        match self.object.file.symbols[symbol as usize] {
            Symbol { home: Home::Section(section), value, .. } => (section, value + u64::from(offset)),
            // Conditional assembly has left the label out.
            _ => (self.object.current, 0),
        }
    }

    fn define_here(&mut self, name: Name) {
        let ((index, _), value) = (self.locate(name), self.object.section().size());
        let symbol = &mut self.object.file.symbols[index as usize];
        (symbol.home, symbol.value) = (Home::Section(self.object.current), value);
    }

    fn machine_code(&mut self, fragment: &'a Fragment) {
        let (code, section, start) = (&fragment.code, self.object.current, self.object.section().size());
        self.bytes(&code.bytes);
        self.object.forget_points();
        for fixup in &code.fixups {
            let symbol = match fixup.target {
                Target::Reference(reference) => self.symbol_for(reference),
                Target::Code(offset) => self.object.symbol_at(section, start + u64::from(offset)),
            };
            self.object.relocate(start, fixup, symbol);
            self.object.section().relaxable.extend(fixup.is_relaxable.then(|| start + u64::from(fixup.offset)));
        }
        let Some(program) = &code.frame else { return };
        let labels = (fragment.handlers.as_ref())
            .map(|table| [Label::of_pointer(table.personality), Label::of_handlers(fragment.function)]);
        let symbols = labels.map(|labels| labels.map(|label| self.locate(Name::Label(label)).0));
        let personality = symbols.map(|[routine, _]| (pointer::INDIRECT, routine));
        self.object.unwinding.push(Unwinding {
            section,
            offset: start,
            size: code.bytes.len() as u32,
            program: Cow::Borrowed(program),
            common: Common { personality, has_handlers: symbols.is_some(), is_signal: false },
            handlers: symbols.map(|[_, table]| table),
            place: self.emitter.module.symbols[fragment.function].place,
        });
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
        if identity.index == self.sections.len() {
            let comdat = section.group.map(|group| &self.emitter.module.comdats[group as usize]);
            if section.name.contains(&0) || comdat.is_some_and(|comdat| comdat.name.contains(&0)) {
                return Err(Error::new("the name of its section or comdat has a zero byte"));
            }
            if identity.is_namesake || self.assembling(|assembler| assembler.share_section(section)) != Some(true) {
                self.object.add_section(section.clone());
            }
            self.sections.push(self.object.current);
        }
        self.object.current = self.sections[identity.index];
        Ok(())
    }

    fn align(&mut self, log2: u8) -> Result<()> {
        if self.object.section().section.kind.flags & elf::SHF_EXECINSTR != 0 {
            let aligned = self.object.align_code(self.emitter.subtarget, log2);
            return aligned.ok_or_else(|| Error::new("its section would be too large"));
        }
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
        self.define_here(Name::Reference(reference));
    }

    fn mark(&mut self, label: Label) {
        self.define_here(Name::Label(label));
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

    fn code(&mut self, fragment: &'a Fragment) -> Result<()> {
        let (pool, start) = (self.object.file.symbols.len() as u32, self.object.section().size());
        for _ in 0..fragment.pool.len() + fragment.jump_tables.len() {
            self.object.add_anonymous(0);
        }
        self.function = Function { id: fragment.function.as_u32(), pool, tables: pool + fragment.pool.len() as u32 };
        if fragment.code.statements.is_empty() {
            self.machine_code(fragment);
        } else {
            self.assemble_function(fragment)?;
        }
        self.object.file.symbols[fragment.function.as_u32() as usize].size = self.object.section().size() - start;
        Ok(())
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

    fn piece(&mut self, piece: &'a Piece) {
        let (section, start) = (self.object.current, self.object.section().size());
        self.bytes(&piece.bytes);
        let Some(descriptor) = &piece.descriptor else { return };
        let (target, (at, size)) = (descriptor.function.as_u32(), descriptor.distance);
        let function = &mut self.object.file.symbols[target as usize];
        let (name, home, length) = (&descriptor.name, Home::Section(section), piece.bytes.len() as u64);
        let symbol =
            Symbol { name, ty: elf::STT_OBJECT, is_listed: true, home, value: start, size: length, ..*function };
        if function.visibility == elf::STV_DEFAULT {
            function.visibility = elf::STV_PROTECTED;
        }
        self.object.add_symbol(symbol);
        let (base, place) =
            (Some(self.object.section().symbol), self.emitter.module.symbols[descriptor.function].place);
        let (offset, addend) = (start + u64::from(at), -(start as i64));
        self.object.words.push(PendingWord { section, offset, size, target, base, addend, place });
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.sign_groups();
        if let Some(assembler) = self.assembler {
            return assembler.complete(self.object);
        }
        self.object.add_attributes(attributes(self.emitter.subtarget, &self.emitter.variant));
        self.object.finish()?.write()
    }
}
