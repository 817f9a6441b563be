//! The compile units, and the means to add entries to them.

use gimli::write::{self, Address, AttributeValue, FileId, RangeList, Unit, UnitEntryId, UnitId};
use gimli::{DwAt, DwLang, DwTag, Encoding, Format, constants as dw};
use rustc_hash::{FxHashMap, FxHashSet};

use super::scopes::{MAX_DEPTH, Scopes, too_deep};
use super::{Contents, Function};
use crate::Result;
use crate::debug::{Key, Kind, Node, NodeId};
use crate::emit::Emitter;
use crate::emit::walk::Name;

/// The version of a module that asks for none.
const DEFAULT_VERSION: u16 = 4;

/// An entry of a unit.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub unit: UnitId,
    pub id: UnitEntryId,
    depth: usize,
}

/// A module's DWARF in the making.
pub(super) struct Units<'m, 'a> {
    pub emitter: &'m Emitter<'m>,
    pub scopes: Scopes<'m, 'a>,
    pub encoding: Encoding,
    pub dwarf: write::Dwarf,
    /// Each unit that asks for debug information.
    pub list: Vec<(UnitId, Node<'a>)>,
    pub by_node: FxHashMap<NodeId, UnitId>,
    /// The entry of each node. All units share it, unless it is a namespace.
    pub entries: FxHashMap<(NodeId, Option<UnitId>), Entry>,
    /// Those that have no attributes yet.
    pub pending: Vec<(Entry, Node<'a>)>,
    /// The subprograms that are inlined somewhere, and those whose variables have entries.
    pub inlined: FxHashSet<NodeId>,
    pub declared: FxHashSet<NodeId>,
    /// In an object, each unit's files. In text, the paths that the directives number, and their numbers.
    pub files: FxHashMap<(UnitId, Option<NodeId>), FileId>,
    pub paths: Vec<Vec<u8>>,
    pub numbers: FxHashMap<Option<NodeId>, u64>,
    /// What the symbols of addresses stand for.
    pub names: Vec<Name>,
}

impl<'m, 'a> Units<'m, 'a> {
    pub fn new(emitter: &'m Emitter<'m>, scopes: Scopes<'m, 'a>) -> Result<Self> {
        let version = emitter.module.debug.version.unwrap_or(DEFAULT_VERSION);
        let encoding =
            Encoding { format: Format::Dwarf32, version, address_size: emitter.subtarget.pointer(0).bytes() as u8 };
        let mut units = Units {
            emitter,
            scopes,
            encoding,
            dwarf: write::Dwarf::new(),
            list: vec![],
            by_node: FxHashMap::default(),
            entries: FxHashMap::default(),
            pending: vec![],
            inlined: FxHashSet::default(),
            declared: FxHashSet::default(),
            files: FxHashMap::default(),
            paths: vec![],
            numbers: FxHashMap::default(),
            names: vec![],
        };
        for &id in &emitter.module.debug.units {
            let node = units.scopes.node(id)?;
            if node.kind == Kind::CompileUnit && node.number(Key::EmissionKind) != 0 && !units.has(Some(id)) {
                units.add_unit(id, node)?;
            }
        }
        Ok(units)
    }

    pub fn has(&self, unit: Option<NodeId>) -> bool {
        unit.is_some_and(|unit| self.by_node.contains_key(&unit))
    }

    fn add_unit(&mut self, id: NodeId, node: Node<'a>) -> Result<()> {
        let (directory, name) = self.path_parts(node.link(Key::File))?;
        let unit = self.dwarf.units.add(Unit::new(self.encoding, self.line_program(&directory, &name)));
        let root = self.root(unit);
        self.set_text(root, dw::DW_AT_producer, node.text(Key::Producer));
        if let Ok(language @ 1..) = u16::try_from(node.number(Key::Language)) {
            self.set(root, dw::DW_AT_language, AttributeValue::Language(DwLang(language)));
        }
        self.set_text(root, dw::DW_AT_name, &name);
        self.set_text(root, dw::DW_AT_comp_dir, &directory);
        self.file_number(node.link(Key::File))?;
        self.by_node.insert(id, unit);
        self.list.push((unit, node));
        Ok(())
    }

    /// Describes these functions and all that the units list, and gives the sections.
    pub fn describe(&mut self, functions: &[Function]) -> Result<Vec<Contents>> {
        let regions = functions.iter().flat_map(|function| &function.tree.regions);
        self.inlined = regions.filter(|region| region.call.is_some()).map(|region| region.instance.node).collect();
        self.global_variables()?;
        let mut ranges: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for function in functions {
            let Some(&unit) = function.tree.unit.and_then(|unit| self.by_node.get(&unit)) else { continue };
            self.function(unit, function)?;
            self.add_rows(unit, function)?;
            ranges.entry(unit).or_default().push(self.range(function, 0..function.mapped.end));
        }
        for (unit, node) in self.list.clone() {
            for key in [Key::Enums, Key::RetainedTypes, Key::Imports] {
                for id in self.scopes.list(&node, key)?.into_iter().flatten() {
                    self.entry(unit, id)?;
                }
            }
            if let Some(ranges) = ranges.remove(&unit) {
                self.set(self.root(unit), dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
                self.set_ranges(self.root(unit), ranges);
            }
        }
        self.fill_pending()?;
        self.sections()
    }

    pub fn root(&self, unit: UnitId) -> Entry {
        Entry { unit, id: self.dwarf.units.get(unit).root(), depth: 0 }
    }

    /// Adds a child to an entry, for the node at some place.
    pub fn add(&mut self, parent: Entry, tag: DwTag, place: crate::Place) -> Result<Entry> {
        if parent.depth > 2 * MAX_DEPTH {
            return Err(too_deep(place));
        }
        Ok(Entry { id: self.dwarf.units.get_mut(parent.unit).add(parent.id, tag), depth: parent.depth + 1, ..parent })
    }

    pub fn set(&mut self, entry: Entry, name: DwAt, value: AttributeValue) {
        self.dwarf.units.get_mut(entry.unit).get_mut(entry.id).set(name, value);
    }

    /// Sets a string, unless it is empty.
    pub fn set_text(&mut self, entry: Entry, name: DwAt, text: &[u8]) {
        if !text.is_empty() {
            let id = self.dwarf.strings.add(text);
            self.set(entry, name, AttributeValue::StringRef(id));
        }
    }

    /// Sets a number, unless it is zero.
    pub fn set_number(&mut self, entry: Entry, name: DwAt, number: u64) {
        if number != 0 {
            self.set(entry, name, AttributeValue::Udata(number));
        }
    }

    pub fn set_flag(&mut self, entry: Entry, name: DwAt, holds: bool) {
        if holds {
            self.set(entry, name, AttributeValue::FlagPresent);
        }
    }

    pub fn set_reference(&mut self, entry: Entry, name: DwAt, target: Entry) {
        let value = match target.unit == entry.unit {
            true => AttributeValue::UnitRef(target.id),
            false => AttributeValue::DebugInfoRef(write::DebugInfoRef::Entry(target.unit, target.id)),
        };
        self.set(entry, name, value);
    }

    pub fn set_ranges(&mut self, entry: Entry, ranges: Vec<write::Range>) {
        let id = self.dwarf.units.get_mut(entry.unit).ranges.add(RangeList(ranges));
        self.set(entry, dw::DW_AT_ranges, AttributeValue::RangeListRef(id));
    }

    /// The address of something, which the linker decides.
    pub fn address(&mut self, name: Name, addend: i64) -> Address {
        self.names.push(name);
        Address::Symbol { symbol: self.names.len() - 1, addend }
    }

    /// The address of the instruction with an index.
    pub fn code_address(&mut self, function: &Function, index: u32, addend: i64) -> Address {
        self.address(Name::Code(function.fragment.function, function.position(index)), addend)
    }

    /// The addresses of the instructions with some indices.
    pub fn range(&mut self, function: &Function, indices: std::ops::Range<u32>) -> write::Range {
        let begin = self.code_address(function, indices.start, 0);
        match function.size(indices.clone()) {
            Some(length @ 1..) => write::Range::StartLength { begin, length },
            _ => write::Range::StartEnd { begin, end: self.code_address(function, indices.end, 0) },
        }
    }
}
