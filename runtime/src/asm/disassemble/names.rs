//! Gives every symbol and every place that something refers to a name that assembly text can use.

use std::collections::{BTreeMap, BTreeSet};

use object::elf;
use rustc_hash::FxHashSet;

use crate::emit::elf::file::{File, Home, Relocation, Symbol};
use crate::emit::text::spell::{SYMBOL_TYPES, Spell};

pub(super) struct Names<'a> {
    file: &'a File<'a>,
    private_prefix: &'static str,
    /// The name of each symbol, unless it is known only by its place.
    symbols: Vec<Option<Vec<u8>>>,
    /// For each section, the named symbols at each offset.
    defined: Vec<BTreeMap<u64, Vec<u32>>>,
    /// For each section, the offsets that need a label of their own.
    labels: Vec<BTreeSet<u64>>,
}

impl<'a> Names<'a> {
    pub fn new(file: &'a File<'a>, private_prefix: &'static str) -> Names<'a> {
        let count = file.sections.len();
        let (defined, labels) = (vec![BTreeMap::new(); count], vec![BTreeSet::new(); count]);
        let mut names = Names { file, private_prefix, symbols: vec![], defined, labels };
        let is_shared = |symbol: &&Symbol| symbol.binding != elf::STB_LOCAL;
        let mut taken: FxHashSet<_> = file.symbols.iter().filter(is_shared).map(|symbol| symbol.name).collect();
        for (index, symbol) in (0..).zip(&file.symbols) {
            // A name that begins with `$` marks where code or data begins.
            let is_marker =
                matches!(symbol.name, [] | [b'$', ..]) || symbol.name.starts_with(private_prefix.as_bytes());
            let name = match symbol.home {
                _ if is_shared(&symbol) => Some(symbol.name.to_vec()),
                Home::Section(_) if is_marker => None,
                _ if symbol.ty == elf::STT_FILE || symbol.name.is_empty() => None,
                _ if taken.insert(symbol.name) => Some(symbol.name.to_vec()),
                _ => Some([symbol.name, format!(" {index}").as_bytes()].concat()),
            };
            if let (Some(_), Home::Section(section)) = (&name, symbol.home) {
                names.defined[section].entry(symbol.value).or_default().push(index);
            }
            names.symbols.push(name);
        }
        for relocation in file.sections.iter().flat_map(|data| &data.relocations) {
            if let Some((section, offset, _)) = names.nameless_place(relocation) {
                names.add_label(section, offset);
            }
        }
        names
    }

    pub fn add_label(&mut self, section: usize, offset: u64) {
        self.labels[section].insert(offset);
    }

    pub fn has_label(&self, section: usize, offset: u64) -> bool {
        self.labels[section].contains(&offset)
    }

    /// The section and offset of the label that stands for a relocation's nameless symbol, and what is left to add.
    fn nameless_place(&self, relocation: &Relocation) -> Option<(usize, u64, i64)> {
        let symbol = self.file.symbols.get(relocation.symbol as usize)?;
        let (Home::Section(section), None) = (symbol.home, &self.symbols[relocation.symbol as usize]) else {
            return None;
        };
        let within = u64::try_from(relocation.addend).ok().filter(|&at| at <= self.file.sections[section].size());
        Some(match within.filter(|_| symbol.ty == elf::STT_SECTION) {
            Some(offset) => (section, offset, 0),
            None => (section, symbol.value, relocation.addend),
        })
    }

    /// The first offset in a section, at or after this one, that has a name.
    pub fn next(&self, section: usize, from: u64) -> Option<u64> {
        let symbol = self.defined[section].range(from..).next().map(|(&offset, _)| offset);
        symbol.into_iter().chain(self.labels[section].range(from..).next().copied()).min()
    }

    /// The name of a symbol, or else that of its section.
    pub fn of(&self, symbol: u32) -> &[u8] {
        match (&self.symbols[symbol as usize], &self.file.symbols[symbol as usize]) {
            (Some(name), _) => name,
            (None, &Symbol { name: [], home: Home::Section(section), .. }) => &self.file.sections[section].section.name,
            (None, symbol) => symbol.name,
        }
    }

    pub fn label(&self, out: &mut Vec<u8>, section: usize, offset: u64) {
        out.put(self.private_prefix).number(section).put(&format!("_{offset:x}"));
    }

    /// Writes what a relocation refers to.
    pub fn reference(&self, out: &mut Vec<u8>, relocation: &Relocation) {
        match (self.nameless_place(relocation), self.symbols.get(relocation.symbol as usize)) {
            (Some((section, offset, addend)), _) => {
                self.label(out, section, offset);
                out.addend(addend)
            }
            (None, Some(Some(name))) => out.name(name).addend(relocation.addend),
            _ => out.number(relocation.addend),
        };
    }

    /// Defines the names of an offset, which is `distance` from the current position.
    pub fn define(&self, out: &mut Vec<u8>, section: usize, offset: u64, distance: i64) {
        let place = |out: &mut Vec<u8>| match distance {
            0 => out.put(":").end_line(),
            _ => out.put(" = .").addend(distance).end_line(),
        };
        for &symbol in self.defined[section].get(&offset).into_iter().flatten() {
            self.declare(out, symbol);
            place(out.name(self.of(symbol)));
        }
        if self.has_label(section, offset) {
            self.label(out, section, offset);
            place(out);
        }
    }

    /// Writes what there is to say of the symbols that are in no section.
    pub fn declare_others(&self, out: &mut Vec<u8>) {
        for (index, symbol) in (0..).zip(&self.file.symbols).filter(|&(at, _)| self.symbols[at as usize].is_some()) {
            let name = self.of(index);
            match symbol.home {
                Home::Section(_) => continue,
                Home::Undefined => {}
                Home::Absolute => out.name(name).put(" = ").number(symbol.value).end_line(),
                Home::Common => {
                    out.put("\t.comm ")
                        .name(name)
                        .put(", ")
                        .number(symbol.size)
                        .put(", ")
                        .number(symbol.value)
                        .end_line();
                }
            }
            self.declare(out, index);
        }
    }

    fn declare(&self, out: &mut Vec<u8>, index: u32) {
        let (symbol, name) = (&self.file.symbols[index as usize], self.of(index));
        for (directive, applies) in [
            ("\t.globl ", !matches!(symbol.binding, elf::STB_LOCAL | elf::STB_WEAK)),
            ("\t.weak ", symbol.binding == elf::STB_WEAK),
            ("\t.hidden ", symbol.visibility == elf::STV_HIDDEN),
            ("\t.protected ", symbol.visibility == elf::STV_PROTECTED),
        ] {
            if applies {
                out.put(directive).name(name).end_line();
            }
        }
        if let Some((_, word)) = SYMBOL_TYPES.iter().find(|(ty, _)| *ty == symbol.ty) {
            out.put("\t.type ").name(name).put(",@").put(word).end_line();
        }
        if symbol.size != 0 {
            out.put("\t.size ").name(name).put(", ").number(symbol.size).end_line();
        }
    }
}
