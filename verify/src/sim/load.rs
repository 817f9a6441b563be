//! Loads an ELF object: places its sections, gives every symbol an address and applies the relocations.

use std::ops::Range;

use girih_dsl::semantics::{Fixup, Quantity};
use girih_runtime::asm::is_object_for;
use girih_tables::{DataForm, Elf, Expr, ImmediateId, RelocationId};
use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use object::{
    File, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    SectionFlags, SectionIndex, SymbolIndex, SymbolKind, SymbolSection,
};
use rustc_hash::FxHashMap;

use super::Simulator;
use super::fault::{Fault, FaultKind, Result};
use super::memory::{Memory, Permission};
use crate::word::{Bits, Word};

/// The alignment of the origin of a linked file.
const PAGE: u64 = 1 << 16;

/// The names in a loaded program.
#[derive(Debug, Default)]
pub struct Symbols {
    /// Those that it defines, in the order of their addresses, and their sizes.
    defined: Vec<(u64, String, u64)>,
    /// Those that it only mentions, by the address that each was given.
    pub undefined: FxHashMap<u64, String>,
    /// What the offsets of thread-local symbols are from.
    pub thread_pointer: u64,
}

impl Symbols {
    pub fn define(&mut self, address: u64, name: &str, size: u64) {
        self.defined.push((address, name.to_owned(), size));
    }

    /// Has to follow the last definition.
    pub fn sort(&mut self) {
        self.defined.sort();
    }

    pub fn find(&self, name: &str) -> Option<Range<u64>> {
        self.defined
            .iter()
            .find(|(_, known, _)| known == name)
            .map(|&(start, _, size)| start..start.saturating_add(size))
    }

    /// An address as a distance from the name before it.
    pub fn describe(&self, address: u64) -> String {
        let before = &self.defined[..self.defined.partition_point(|&(start, ..)| start <= address)];
        match (self.undefined.get(&address), before.last()) {
            (Some(name), _) => name.escape_debug().to_string(),
            (None, Some((start, name, _))) => format!("{}+{:#x}", name.escape_debug(), address - start),
            (None, None) => format!("{address:#x}"),
        }
    }
}

/// One relocation, with its section and its symbol placed.
#[derive(Clone, Copy)]
struct Site {
    place: u64,
    /// The symbol's address, with the addend.
    address: u64,
    addend: i64,
    elf_type: u32,
}

struct Loader<'a> {
    simulator: &'a Simulator<'a>,
    elf: Elf,
    memory: &'a mut Memory,
    symbols: Symbols,
    /// The address of a word that holds each number.
    got: FxHashMap<i128, u64>,
    /// The value of each relocation in code, by its place.
    values: FxHashMap<u64, i128>,
}

fn malformed(cause: impl std::fmt::Display) -> Fault {
    FaultKind::Input.because(format!("the object is malformed: {cause}"))
}

/// Loads an object into memory.
pub fn load(simulator: &Simulator, bytes: &[u8], memory: &mut Memory) -> Result<Symbols> {
    let (tables, file) = (simulator.tables, File::parse(bytes).map_err(malformed)?);
    let no_objects = || FaultKind::Input.because(format!("{} has no `elf` item, and so no objects", tables.name));
    let elf = tables.object.elf.ok_or_else(no_objects)?;
    if !is_object_for(simulator.subtarget, bytes) {
        return Err(FaultKind::Input.because("the object is for another architecture"));
    }
    // A kernel's code object is linked alone, but any other file needs the libraries that it was linked against.
    let is_linked = file.kind() != ObjectKind::Relocatable;
    if is_linked && !simulator.has_grids() {
        return Err(FaultKind::Input.because("the file has been linked; pass an object"));
    }
    let (symbols, got, values) = Default::default();
    let mut loader = Loader { simulator, elf, memory, symbols, got, values };
    let origin = is_linked.then(|| loader.memory.top().next_multiple_of(PAGE));
    let sections = loader.sections(&file, origin)?;
    let addresses = loader.addresses(&file, &sections, origin)?;
    if let Some(origin) = origin {
        return loader.relocate_linked(&file, origin).map(|()| loader.symbols);
    }

    let mut sites = vec![];
    for (section, &base) in file.sections().filter_map(|it| sections.get(&it.index()).map(|base| (it, base))) {
        for (offset, relocation) in section.relocations() {
            let address = match relocation.target() {
                RelocationTarget::Symbol(symbol) => {
                    *addresses.get(&symbol).ok_or_else(|| malformed("no such symbol"))?
                }
                _ => 0,
            };
            let RelocationFlags::Elf { r_type: elf_type } = relocation.flags() else { continue };
            let (addend, place) = (relocation.addend(), base.wrapping_add(offset));
            sites.push(Site { place, address: address.wrapping_add_signed(addend), addend, elf_type });
        }
    }
    // One that is paired with another has to wait for it.
    let mut waiting = vec![];
    for site in sites {
        if !loader.relocate(site)? {
            waiting.push(site);
        }
    }
    for site in waiting {
        if !loader.relocate(site)? {
            return Err(malformed(format!("the relocation at {} has no partner", loader.symbols.describe(site.place))));
        }
    }
    Ok(loader.symbols)
}

impl Loader<'_> {
    /// Places the sections that a program has in memory. Those of a linked file keep their distances from its origin.
    fn sections(&mut self, file: &File, origin: Option<u64>) -> Result<FxHashMap<SectionIndex, u64>> {
        let mut bases = FxHashMap::default();
        for section in file.sections() {
            let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
            let has = |flag: u32| sh_flags & u64::from(flag) != 0;
            let permission = match () {
                _ if !has(SHF_ALLOC) => continue,
                _ if has(SHF_EXECINSTR) => Permission::Execute,
                _ if has(SHF_WRITE) => Permission::Write,
                _ => Permission::Read,
            };
            origin.map_or(Ok(()), |origin| self.memory.skip_to(origin.saturating_add(section.address())))?;
            let base = self.memory.zeros(section.size(), section.align(), permission)?;
            let data = section.data().map_err(malformed)?;
            self.memory.patch(base, data.len() as u64)?.copy_from_slice(data);
            if has(SHF_TLS) && self.symbols.thread_pointer == 0 {
                self.symbols.thread_pointer = base;
            }
            bases.insert(section.index(), base);
        }
        Ok(bases)
    }

    fn addresses(
        &mut self,
        file: &File,
        bases: &FxHashMap<SectionIndex, u64>,
        origin: Option<u64>,
    ) -> Result<FxHashMap<SymbolIndex, u64>> {
        let (mut addresses, private) = (FxHashMap::default(), self.simulator.tables.object.assembly.private_prefix);
        for symbol in file.symbols() {
            let name = String::from_utf8_lossy(symbol.name_bytes().map_err(malformed)?).into_owned();
            let address = match symbol.section() {
                SymbolSection::Section(section) => {
                    origin.or(bases.get(&section).copied()).unwrap_or(0).wrapping_add(symbol.address())
                }
                SymbolSection::Common => self.memory.zeros(
                    symbol.size(),
                    symbol.size().clamp(1, 4096).next_power_of_two(),
                    Permission::Write,
                )?,
                SymbolSection::Undefined if symbol.is_weak() => 0,
                SymbolSection::Undefined => {
                    let address = self.memory.reserve(0, 16, Permission::Read)?;
                    self.symbols.undefined.insert(address, name.clone());
                    address
                }
                _ => symbol.address(),
            };
            // An assembler's own marks, such as `$x`, are local and begin with a dollar.
            let is_named =
                !name.is_empty() && !(symbol.is_local() && (name.starts_with(private) || name.starts_with('$')));
            if is_named && !symbol.is_undefined() && !matches!(symbol.kind(), SymbolKind::File | SymbolKind::Section) {
                self.symbols.define(address, &name, symbol.size());
            }
            addresses.insert(symbol.index(), address);
        }
        self.symbols.sort();
        Ok(addresses)
    }

    /// What a linker leaves to the loader is addresses: a symbol's, or else the origin, and an addend.
    fn relocate_linked(&mut self, file: &File, origin: u64) -> Result<()> {
        let size = self.simulator.subtarget.pointer(0).bytes() as u8;
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let distance = match (relocation.target(), file.dynamic_symbol_table()) {
                (RelocationTarget::Symbol(index), Some(table)) => {
                    let symbol = table.symbol_by_index(index).map_err(malformed)?;
                    if symbol.is_undefined() {
                        let name = symbol.name().map_err(malformed)?.escape_debug();
                        return Err(FaultKind::NoMeaning.because(format!("the program does not define `{name}`")));
                    }
                    symbol.address()
                }
                _ => 0,
            };
            let address = origin.wrapping_add(distance).wrapping_add_signed(relocation.addend());
            self.fill_data(origin.wrapping_add(offset), address, DataForm::Absolute, size)?;
        }
        Ok(())
    }

    /// Applies a relocation, unless it is paired with one that has not been applied.
    fn relocate(&mut self, site: Site) -> Result<bool> {
        // Relaxation is optional.
        if self.elf.relaxation.is_some_and(|it| [it.marker, it.alignment].contains(&site.elf_type)) {
            return Ok(true);
        }
        if let Some(data) = self.elf.data.iter().find(|data| data.elf_type == site.elf_type) {
            return self.fill_data(site.place, site.address, data.form, data.bytes).map(|()| true);
        }
        let relocations = self.simulator.tables.object.relocations;
        let index = relocations.iter().position(|it| it.types.iter().any(|ty| ty.number == site.elf_type));
        let unknown =
            || FaultKind::NoMeaning.because(format!("the description has no ELF relocation {}", site.elf_type));
        let mut next = Some(RelocationId(index.ok_or_else(unknown)? as u8));
        let Some(value) = self.value(site, &self.fixup(next.ok_or_else(unknown)?)?.value)? else { return Ok(false) };
        self.values.insert(site.place, value);
        let mut place = site.place;
        while let Some(id) = next {
            let Fixup { fills, followed_by, .. } = self.fixup(id)?;
            let operand = self.simulator.subtarget.evaluate(&fills, |_| value as i64);
            (place, next) = (place + self.fill_code(place, id, operand as i64)?, followed_by);
        }
        Ok(true)
    }

    fn fixup(&self, id: RelocationId) -> Result<Fixup> {
        let name = self.simulator.tables.object.relocations[id.index()].name;
        let missing = || FaultKind::NoMeaning.because(format!("the relocation `{name}` has no `value`"));
        self.simulator.semantics.relocations[id.index()].ok_or_else(missing)
    }

    fn value(&mut self, Site { place, address, addend, .. }: Site, value: &Expr) -> Result<Option<i128>> {
        let (address, mut quantities) = (i128::from(address as i64), [0; Quantity::ALL.len()]);
        let thread_offset = address - i128::from(self.symbols.thread_pointer);
        for (slot, (quantity, _)) in (0..).zip(Quantity::ALL).filter(|&(slot, _)| mentions(value, slot)) {
            quantities[usize::from(slot)] = match quantity {
                Quantity::Address => address,
                Quantity::Place => place.into(),
                Quantity::Paired if let Some(&value) = self.values.get(&(address as u64)) => value,
                Quantity::Paired => return Ok(None),
                Quantity::ThreadOffset => thread_offset,
                Quantity::GotAddress => {
                    self.got_entry(address - i128::from(addend))?.wrapping_add_signed(addend).into()
                }
                Quantity::GotThreadOffset => self.got_entry(thread_offset)?.into(),
            };
        }
        Ok(Some(self.simulator.subtarget.evaluate(value, |slot| quantities[usize::from(slot)] as i64)))
    }

    fn got_entry(&mut self, content: i128) -> Result<u64> {
        if let Some(&address) = self.got.get(&content) {
            return Ok(address);
        }
        let bytes = self.simulator.subtarget.pointer(0).bytes();
        let place = self.memory.zeros(bytes.into(), bytes.into(), Permission::Read)?;
        self.got.insert(content, place);
        self.fill_data(place, content as u64, DataForm::Absolute, bytes as u8)?;
        Ok(place)
    }

    fn fill_data(&mut self, place: u64, address: u64, form: DataForm, size: u8) -> Result<()> {
        let big_endian = self.simulator.tables.big_endian;
        let old = self.memory.load_word(place, size.into(), big_endian)?.bits.to_u64();
        let new = match form {
            DataForm::Absolute => address,
            DataForm::Relative => address.wrapping_sub(place),
            DataForm::Add => old.wrapping_add(address),
            DataForm::Subtract => old.wrapping_sub(address),
        };
        let new = Bits::new(8 * u32::from(size), new.into());
        let new = if big_endian { new.reverse(8) } else { new };
        for (at, byte) in (0..).zip(self.memory.patch(place, size.into())?) {
            *byte = new.extract(8 * at, 8).to_u64() as u8;
        }
        Ok(())
    }

    /// Fills the operand that takes a relocation, and gives the size of its instruction.
    fn fill_code(&mut self, place: u64, id: RelocationId, number: i64) -> Result<u64> {
        let tables = self.simulator.tables;
        // A literal follows its instruction, and the relocation is at the literal itself.
        if let Some(literal) =
            tables.immediates.iter().find(|it| it.relocations.contains(&id)).and_then(|it| it.literal)
        {
            return self
                .fill_data(place, number as u64, DataForm::Absolute, literal.size)
                .map(|()| literal.size.into());
        }
        let found = self.simulator.decoder.readings(self.memory.code(place)?).find_map(|reading| {
            let instruction = tables.instruction(reading.opcode);
            let takes = |immediate: ImmediateId| tables.immediates[immediate.index()].relocations.contains(&id);
            Some((instruction, instruction.operands.iter().position(|it| it.immediate.is_some_and(takes))?))
        });
        let (instruction, operand) = found.ok_or_else(|| {
            let name = tables.object.relocations[id.index()].name;
            malformed(format!("the instruction at {} does not take `{name}`", self.symbols.describe(place)))
        })?;
        let bytes = self.memory.patch(place, instruction.size.into())?;
        for field in instruction.fields.iter().filter(|field| usize::from(field.operand) == operand) {
            let (mask, byte) = (u8::MAX >> (8 - field.width) << field.shift, &mut bytes[usize::from(field.byte)]);
            *byte = *byte & !mask | ((number >> field.from) as u8) << field.shift & mask;
        }
        Ok(instruction.size.into())
    }
}

fn mentions(expr: &Expr, slot: u8) -> bool {
    match *expr {
        Expr::Value(at) => at == slot,
        Expr::Unary(_, x) => mentions(x, slot),
        Expr::Binary(_, x, y) => mentions(x, slot) || mentions(y, slot),
        Expr::Choose(x, y, z) => [x, y, z].iter().any(|part| mentions(part, slot)),
        _ => false,
    }
}
