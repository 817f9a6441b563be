//! The one walk over a module that decides what goes where, for text and for objects.

use cranelift_entity::EntitySet;
use girih_tables::Sharing;
use object::elf::{SHF_EXCLUDE, SHF_LINK_ORDER, SHT_NOBITS, SHT_PROGBITS};

use super::section::{self, Family, Identity, Section, Sections};
use super::{Emitter, Fragment, Piece, Position, encode, symbol_error};
use crate::ir::{Initializer, Linkage, Module, Reference, Structor, SymbolId, SymbolKind};
use crate::links::lies_in_block_memory;
use crate::{Place, Result};

/// The priority of a constructor that asks for none.
const DEFAULT_PRIORITY: u32 = 65535;

/// The size in bytes of an entry of a jump table.
const TABLE_ENTRY: u8 = 4;

/// Something that data can point to. A pooled constant or a jump table belongs to the last function written.
#[derive(Clone, Copy, Debug)]
pub(super) enum Name {
    Reference(Reference),
    /// A point in a function that has been written.
    Code(SymbolId, Position),
    Label(Label),
}

/// A private label in data, which may be used before it is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Label {
    /// A word of lower-case letters and underscores.
    pub kind: &'static str,
    pub number: u32,
}

impl From<SymbolId> for Name {
    fn from(symbol: SymbolId) -> Name {
        Name::Reference(Reference::Global(symbol))
    }
}

/// An address in data: `target - base + addend`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word {
    pub size: u8,
    pub target: Name,
    pub base: Option<Name>,
    pub addend: i64,
    pub place: Place,
}

/// What a symbol names, as far as a linker cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SymbolType {
    Function,
    Object,
    ThreadLocal,
    Ifunc,
}

/// A form of output. What it is given goes at the end of the current section.
pub(super) trait Writer<'a> {
    /// Makes a section the current one.
    fn switch(&mut self, section: &Section<'a>, identity: Identity) -> Result<()>;
    /// Pads to a multiple of a power of two.
    fn align(&mut self, log2: u8) -> Result<()>;
    /// Gives a symbol that is about to be defined its linkage, visibility, type and, if known, size.
    fn declare(&mut self, symbol: SymbolId, ty: SymbolType, size: Option<u64>);
    /// Defines something as the current address.
    fn label(&mut self, reference: Reference);
    /// Defines a private label as the current address.
    fn mark(&mut self, label: Label);
    /// Defines a symbol as an offset from something that is already defined.
    fn equate(&mut self, symbol: SymbolId, target: Name, offset: i64);
    /// Defines a common symbol.
    fn common(&mut self, symbol: SymbolId, size: u64);
    /// Writes the function that was just labelled, and sets its size.
    fn code(&mut self, fragment: &'a Fragment) -> Result<()>;
    /// Writes bytes.
    fn bytes(&mut self, bytes: &[u8]);
    /// Writes zeros.
    fn zeros(&mut self, count: u64) -> Result<()>;
    /// Writes an address.
    fn word(&mut self, word: Word);
    /// Writes what a hook has added.
    fn piece(&mut self, piece: &'a Piece);
    /// Gives up the output.
    fn finish(self) -> Result<Vec<u8>>;
}

/// Writes a whole module.
pub(super) fn write<'a>(
    emitter: &'a Emitter,
    fragments: &'a [Box<Fragment>],
    writer: impl Writer<'a>,
) -> Result<Vec<u8>> {
    let module = emitter.module;
    let mut retained = EntitySet::new();
    retained.extend(module.retained.iter().copied());
    let mut walk = Walk {
        emitter,
        module,
        writer,
        sections: Sections::default(),
        current: None,
        retained,
        placed_labels: EntitySet::new(),
        pointed_to: EntitySet::new(),
    };
    for fragment in fragments {
        walk.function(fragment).map_err(|error| walk.locate(error, fragment.function))?;
    }
    // Assemblers need to have seen the symbol that a section depends on.
    let (dependent, others): (Vec<_>, Vec<_>) = module.symbols.iter().partition(|&(id, _)| walk.link_of(id).is_some());
    for (id, symbol) in others.into_iter().chain(dependent) {
        if let SymbolKind::Variable { size, initializer: Some(initializer), .. } = &symbol.kind
            && !lies_in_block_memory(emitter.subtarget.tables, symbol)
        {
            walk.variable(id, *size, initializer).map_err(|error| walk.locate(error, id))?;
        }
    }
    walk.pointers()?;
    walk.other_names()?;
    walk.structors(section::CONSTRUCTORS, &module.constructors)?;
    walk.structors(section::DESTRUCTORS, &module.destructors)?;
    for piece in &emitter.appendix.pieces {
        walk.enter(piece.home(), piece.align_log2)?;
        walk.writer.piece(piece);
    }
    for contents in &emitter.dwarf.sections {
        walk.enter(contents.section(), 0)?;
        contents.write(&mut walk.writer);
    }
    // Without this section, linkers make the stack executable.
    walk.enter(Section::unloaded(".note.GNU-stack", SHT_PROGBITS), 0)?;
    walk.writer.finish()
}

struct Walk<'a, W> {
    emitter: &'a Emitter<'a>,
    module: &'a Module,
    writer: W,
    sections: Sections<'a>,
    current: Option<Section<'a>>,
    retained: EntitySet<SymbolId>,
    placed_labels: EntitySet<SymbolId>,
    /// The symbols that unwind tables find through a word that holds their address.
    pointed_to: EntitySet<SymbolId>,
}

impl<'a, W: Writer<'a>> Walk<'a, W> {
    /// Blames a symbol for an error that has no place yet.
    fn locate(&self, error: crate::Error, id: SymbolId) -> crate::Error {
        match error.place() {
            Some(_) => error,
            None => symbol_error(self.module, id, &format!("cannot be written: {error}")),
        }
    }

    fn enter(&mut self, section: Section<'a>, align_log2: u8) -> Result<()> {
        if self.current.as_ref() != Some(&section) {
            self.writer.switch(&section, self.sections.identify(&section))?;
            self.current = Some(section);
        }
        if align_log2 == 0 { Ok(()) } else { self.writer.align(align_log2) }
    }

    fn section_of(&self, id: SymbolId) -> Section<'a> {
        let small = self.module.flags.small_data;
        let mut section =
            Section::of(&self.module.symbols[id], self.retained.contains(id), small, &self.emitter.options);
        if let Some(link) = self.link_of(id) {
            section = section.linked_to(link);
        }
        if self.module.symbols[id].section.is_some() && self.module.excluded.contains(&id) {
            section.kind.flags = SHF_EXCLUDE | section.kind.flags & SHF_LINK_ORDER;
        }
        section
    }

    /// The symbol that the linker has to keep for a variable to be kept, if that lies in a section of this module.
    fn link_of(&self, id: SymbolId) -> Option<SymbolId> {
        let (link, _) = self.module.resolve(*self.module.associated.get(&id)?);
        let symbol = &self.module.symbols[link];
        let has_section = matches!(symbol.kind, SymbolKind::Function { .. } | SymbolKind::Variable { .. })
            && symbol.is_defined()
            && symbol.linkage != Linkage::Common
            && !lies_in_block_memory(self.emitter.subtarget.tables, symbol);
        (has_section && !self.module.associated.contains_key(&link)).then_some(link)
    }

    /// Enters a symbol's section and defines the symbol there.
    fn begin(&mut self, id: SymbolId, align_log2: u8, size: Option<u64>, is_zero: impl Fn() -> bool) -> Result<()> {
        let section = self.section_of(id);
        if section.kind.elf_type == SHT_NOBITS && !is_zero() {
            return Err(symbol_error(self.module, id, "has contents, but its section holds only zeros"));
        }
        self.enter(section, align_log2)?;
        self.writer.declare(id, self.type_of(id), size);
        self.writer.label(Reference::Global(id));
        Ok(())
    }

    fn type_of(&self, id: SymbolId) -> SymbolType {
        let symbol = &self.module.symbols[id];
        match symbol.kind {
            SymbolKind::Alias { target, .. } => self.type_of(target),
            SymbolKind::Ifunc { .. } => SymbolType::Ifunc,
            SymbolKind::Function { .. } | SymbolKind::Label { .. } => SymbolType::Function,
            SymbolKind::Variable { .. } if symbol.thread_local.is_some() => SymbolType::ThreadLocal,
            SymbolKind::Variable { .. } => SymbolType::Object,
        }
    }

    fn function(&mut self, fragment: &'a Fragment) -> Result<()> {
        let symbol = &self.module.symbols[fragment.function];
        let mut align_log2 = fragment.align_log2;
        let patch = Label { kind: "patch", number: fragment.function.as_u32() };
        if let Some(prefix) = &fragment.patch_prefix {
            self.enter(self.section_of(fragment.function), std::mem::take(&mut align_log2))?;
            self.writer.mark(patch);
            self.writer.bytes(prefix);
        }
        for word in fragment.prefix.into_iter().flatten() {
            self.enter(self.section_of(fragment.function), std::mem::take(&mut align_log2))?;
            let mut bytes = [0; 4];
            encode::number(&mut bytes, word.into(), self.emitter.subtarget.tables.big_endian);
            self.writer.bytes(&bytes);
        }
        self.begin(fragment.function, align_log2, None, || false)?;
        self.writer.code(fragment)?;
        for &(label, position) in &fragment.labels {
            self.writer.equate(label, Name::Code(fragment.function, position), 0);
            self.placed_labels.insert(label);
        }
        if fragment.patch_prefix.is_some() {
            self.list_patch(fragment.function, patch)?;
        }
        for (index, constant) in (0..).zip(&fragment.pool) {
            let align_log2 = constant.len().next_power_of_two().ilog2() as u8;
            self.enter(Section::of_constant(constant.len() as u64, align_log2), align_log2)?;
            self.writer.label(Reference::Pool(index));
            self.writer.bytes(constant);
        }
        for (index, entries) in (0..).zip(&fragment.jump_tables) {
            let table = Reference::JumpTable(index);
            let (size, base) = match self.emitter.subtarget.tables.object.absolute_jump_tables {
                true => (self.emitter.subtarget.pointer(0).bytes() as u8, None),
                false => (TABLE_ENTRY, Some(Name::Reference(table))),
            };
            self.enter(Section::of_tables(section::RODATA, symbol, &self.emitter.options), size.ilog2() as u8)?;
            self.writer.label(table);
            for &entry in entries {
                let target = Name::Code(fragment.function, entry);
                self.writer.word(Word { size, target, base, addend: 0, place: symbol.place });
            }
        }
        if let Some(table) = &fragment.handlers {
            self.enter(Section::of_tables(section::HANDLERS, symbol, &self.emitter.options), 0)?;
            table.write(&mut self.writer, fragment.function, symbol.place);
            self.pointed_to.extend(table.types.iter().flatten().copied().chain([table.personality]));
        }
        Ok(())
    }

    /// Lists the place that a tracer may overwrite in a function, for as long as the linker keeps that function.
    fn list_patch(&mut self, function: SymbolId, label: Label) -> Result<()> {
        let (symbol, size) = (&self.module.symbols[function], self.emitter.subtarget.pointer(0).bytes() as u8);
        self.enter(section::PATCHABLE.section(None, symbol.comdat).linked_to(function), size.ilog2() as u8)?;
        self.writer.word(Word { size, target: Name::Label(label), base: None, addend: 0, place: symbol.place });
        Ok(())
    }

    fn pointers(&mut self) -> Result<()> {
        let size = self.emitter.subtarget.pointer(0).bytes() as u8;
        for symbol in std::mem::take(&mut self.pointed_to).iter() {
            self.enter(section::RELRO.section(None, None), size.ilog2() as u8)?;
            self.writer.mark(Label::of_pointer(symbol));
            let place = self.module.symbols[symbol].place;
            self.writer.word(Word { size, target: symbol.into(), base: None, addend: 0, place });
        }
        Ok(())
    }

    fn variable(&mut self, id: SymbolId, size: u64, initializer: &Initializer) -> Result<()> {
        let symbol = &self.module.symbols[id];
        if size.unbounded_shr(8 * u32::from(self.emitter.subtarget.pointer(0).bytes() as u8)) != 0
            || size > i64::MAX as u64
        {
            return Err(symbol_error(self.module, id, "is larger than the address space"));
        }
        if symbol.linkage == Linkage::Common && symbol.section.is_none() && symbol.thread_local.is_none() {
            self.writer.declare(id, SymbolType::Object, None);
            self.writer.common(id, size.max(1));
            return Ok(());
        }
        self.begin(id, symbol.align_log2, Some(size), || section::is_zero(initializer))?;
        if self.current.as_ref().is_some_and(|section| section.kind.elf_type == SHT_NOBITS) {
            return self.writer.zeros(size);
        }
        let mut contents = Contents { chunks: &initializer.chunks, done: 0 };
        for address in &initializer.addresses {
            if !matches!(address.size, 1 | 2 | 4 | 8) {
                return Err(symbol_error(self.module, id, &format!("holds an address in {} bytes", address.size)));
            }
            let space = &self.emitter.subtarget.tables.spaces[usize::from(self.module.symbols[address.symbol].space)];
            if address.is_cast && space.sharing != Sharing::Device {
                return Err(symbol_error(
                    self.module,
                    id,
                    &format!("holds an address cast from the space `{}`", space.name),
                ));
            }
            contents.write_until(address.offset, &mut self.writer)?;
            let (target, base) = (address.symbol.into(), address.base.map(Name::from));
            self.writer.word(Word { size: address.size, target, base, addend: address.addend, place: symbol.place });
            contents.done += u64::from(address.size);
        }
        contents.write_until(size, &mut self.writer)
    }

    /// Defines the symbols that only name an address within another.
    fn other_names(&mut self) -> Result<()> {
        for (id, symbol) in &self.module.symbols {
            match symbol.kind {
                _ if lies_in_block_memory(self.emitter.subtarget.tables, symbol) => {}
                SymbolKind::Alias { target, offset, size } => self.equate(id, target, offset, Some(size))?,
                SymbolKind::Ifunc { resolver } => self.equate(id, resolver, 0, None)?,
                // Nothing can jump to a block that was removed, so any address will do.
                SymbolKind::Label { function }
                    if !self.placed_labels.contains(id) && self.module.symbols[function].is_defined() =>
                {
                    self.writer.equate(id, function.into(), 0);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn equate(&mut self, id: SymbolId, target: SymbolId, offset: i64, size: Option<u64>) -> Result<()> {
        let named = &self.module.symbols[target];
        match named.kind {
            SymbolKind::Alias { target, offset: more, .. } => self.equate(id, target, offset.wrapping_add(more), size),
            SymbolKind::Ifunc { resolver } if size.is_some() => self.equate(id, resolver, offset, None),
            SymbolKind::Function { .. } | SymbolKind::Variable { .. }
                if named.is_defined() && named.linkage != Linkage::Common =>
            {
                let ty = self.type_of(id);
                self.writer.declare(id, ty, size.filter(|_| ty != SymbolType::Function));
                self.writer.equate(id, target.into(), offset);
                Ok(())
            }
            _ => Err(symbol_error(self.module, id, "has to name a function or variable that this module defines")),
        }
    }

    fn structors(&mut self, family: Family, structors: &[Structor]) -> Result<()> {
        let size = self.emitter.subtarget.pointer(0).bytes() as u8;
        for structor in structors {
            let key = structor.key.map(|key| &self.module.symbols[key]);
            // The module that defines the key runs its constructor.
            if key.is_some_and(|key| !key.is_defined()) {
                continue;
            }
            let priority = (structor.priority < DEFAULT_PRIORITY).then(|| structor.priority.to_string());
            let section = family.section(priority.as_deref().map(str::as_bytes), key.and_then(|key| key.comdat));
            self.enter(section, size.ilog2() as u8)?;
            let place = self.module.symbols[structor.function].place;
            self.writer.word(Word { size, target: structor.function.into(), base: None, addend: 0, place });
        }
        Ok(())
    }
}

/// The bytes of a variable that are still to be written.
struct Contents<'a> {
    chunks: &'a [(u64, Vec<u8>)],
    /// The offset of the first.
    done: u64,
}

impl Contents<'_> {
    fn write_until<'a>(&mut self, end: u64, writer: &mut impl Writer<'a>) -> Result<()> {
        while self.done < end {
            match self.chunks {
                [(start, bytes), rest @ ..] if *start <= self.done => {
                    let stop = end.min(start + bytes.len() as u64);
                    if stop > self.done {
                        writer.bytes(&bytes[(self.done - start) as usize..(stop - start) as usize]);
                        self.done = stop;
                    } else {
                        self.chunks = rest;
                    }
                }
                chunks => {
                    let stop = chunks.first().map_or(end, |&(start, _)| start.min(end));
                    writer.zeros(stop - self.done)?;
                    self.done = stop;
                }
            }
        }
        Ok(())
    }
}
