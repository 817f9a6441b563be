//! Which section each function and variable belongs in.

use std::borrow::Cow;

use object::elf::{
    SHF_ALLOC, SHF_EXECINSTR, SHF_GNU_RETAIN, SHF_LINK_ORDER, SHF_MERGE, SHF_STRINGS, SHF_TLS, SHF_WRITE,
    SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_NOBITS, SHT_NOTE, SHT_PREINIT_ARRAY, SHT_PROGBITS,
};
use rustc_hash::FxHashMap;

use super::{OutputOptions, needs_escape};
use crate::ir::{Initializer, Linkage, Symbol, SymbolId, SymbolKind};

/// A section, in ELF's terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Section<'a> {
    pub name: Cow<'a, [u8]>,
    /// Its index in `Module::comdats`.
    pub group: Option<u32>,
    /// The number of a symbol. The linker keeps this section only as long as it keeps that symbol's.
    pub link: Option<u32>,
    pub kind: Kind,
}

/// How the linker treats a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub elf_type: u32,
    pub flags: u32,
    /// The size in bytes of the units that may be merged, or zero.
    pub unit: u32,
}

/// A name that assemblers and linkers know, and what they expect of it and of the names that extend it after a dot.
#[derive(Clone, Copy)]
pub(crate) struct Family(&'static str, Kind);

const fn family(name: &'static str, elf_type: u32, flags: u32) -> Family {
    Family(name, Kind { elf_type, flags: SHF_ALLOC | flags, unit: 0 })
}

const TEXT: Family = family(".text", SHT_PROGBITS, SHF_EXECINSTR);
pub(crate) const RODATA: Family = family(".rodata", SHT_PROGBITS, 0);
pub(crate) const RELRO: Family = family(".data.rel.ro", SHT_PROGBITS, SHF_WRITE);
const DATA: Family = family(".data", SHT_PROGBITS, SHF_WRITE);
const BSS: Family = family(".bss", SHT_NOBITS, SHF_WRITE);
const SDATA: Family = family(".sdata", SHT_PROGBITS, SHF_WRITE);
const SBSS: Family = family(".sbss", SHT_NOBITS, SHF_WRITE);
const TDATA: Family = family(".tdata", SHT_PROGBITS, SHF_WRITE | SHF_TLS);
const TBSS: Family = family(".tbss", SHT_NOBITS, SHF_WRITE | SHF_TLS);
pub(crate) const HANDLERS: Family = family(".gcc_except_table", SHT_PROGBITS, 0);
pub(crate) const PATCHABLE: Family = family("__patchable_function_entries", SHT_PROGBITS, SHF_WRITE);
pub(crate) const CONSTRUCTORS: Family = family(".init_array", SHT_INIT_ARRAY, SHF_WRITE);
pub(crate) const DESTRUCTORS: Family = family(".fini_array", SHT_FINI_ARRAY, SHF_WRITE);

const FAMILIES: [Family; 15] = [
    TEXT,
    RODATA,
    RELRO,
    DATA,
    BSS,
    TDATA,
    TBSS,
    CONSTRUCTORS,
    DESTRUCTORS,
    family(".preinit_array", SHT_PREINIT_ARRAY, SHF_WRITE),
    SDATA,
    SBSS,
    family(".init", SHT_PROGBITS, SHF_EXECINSTR),
    family(".fini", SHT_PROGBITS, SHF_EXECINSTR),
    family(".note", SHT_NOTE, 0),
];

impl Kind {
    /// What assemblers and linkers expect of a section with this name, if they know it.
    pub fn expected_of(name: &[u8]) -> Option<Kind> {
        FAMILIES.iter().find(|family| family.includes(name)).map(|family| family.1)
    }
}

impl Family {
    /// The family's own section, or the one for a member with this name.
    pub fn section(self, member: Option<&[u8]>, group: Option<u32>) -> Section<'static> {
        let name = match member {
            Some(member) => {
                let member = member.iter().map(|&byte| if needs_escape(byte) { b'_' } else { byte });
                self.0.bytes().chain([b'.']).chain(member).collect()
            }
            None => self.0.as_bytes().into(),
        };
        Section::new(name, group, self.1)
    }

    fn includes(self, name: &[u8]) -> bool {
        name.strip_prefix(self.0.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
    }
}

impl<'a> Section<'a> {
    /// A section that depends on no other.
    pub fn new(name: Cow<'a, [u8]>, group: Option<u32>, kind: Kind) -> Section<'a> {
        Section { name, group, link: None, kind }
    }

    /// This section, for the linker to keep only as long as it keeps a symbol.
    pub fn linked_to(self, symbol: SymbolId) -> Section<'a> {
        Section {
            link: Some(symbol.as_u32()),
            kind: Kind { flags: self.kind.flags | SHF_LINK_ORDER, ..self.kind },
            ..self
        }
    }

    /// A section that is not loaded.
    pub fn unloaded(name: &'static str, elf_type: u32) -> Section<'a> {
        Section::new(name.as_bytes().into(), None, Kind { elf_type, flags: 0, unit: 0 })
    }

    /// The section of a function or of a variable that the module defines. Variables of up to `small` bytes are small data.
    pub fn of(symbol: &'a Symbol, retained: bool, small: u64, options: &OutputOptions) -> Section<'a> {
        let (family, separate) = match &symbol.kind {
            SymbolKind::Variable { size, constant, initializer: Some(initializer) } => {
                let mergeable = *constant && !retained && is_anonymous(symbol) && initializer.addresses.is_empty();
                if mergeable && let Some(section) = Section::merged(*size, symbol.align_log2, initializer.string_unit) {
                    return section;
                }
                let is_small = (1..=small).contains(size);
                (variable_family(symbol, *constant, initializer, options, is_small), options.data_sections)
            }
            _ => (TEXT, options.function_sections),
        };
        let mut section = match &symbol.section {
            Some(name) => Section::named(name, symbol.comdat, family.1.flags),
            None => {
                let separate = separate || retained || symbol.comdat.is_some();
                family.section(separate.then_some(&symbol.name), symbol.comdat)
            }
        };
        if retained {
            section.kind.flags |= SHF_GNU_RETAIN;
        }
        section
    }

    /// The section for a function's tables, which the linker has to drop when it drops the function.
    pub fn of_tables(family: Family, function: &Symbol, options: &OutputOptions) -> Section<'a> {
        let separate = options.function_sections || function.comdat.is_some() || function.section.is_some();
        family.section(separate.then_some(&function.name), function.comdat)
    }

    /// The section for a pooled constant.
    pub fn of_constant(size: u64, align_log2: u8) -> Section<'a> {
        Section::merged(size, align_log2, None).unwrap_or_else(|| RODATA.section(None, None))
    }

    /// A section in which the linker merges equal strings or constants, if there is one for this shape.
    fn merged(size: u64, align_log2: u8, string_unit: Option<u8>) -> Option<Section<'a>> {
        let (name, unit, strings) = match (string_unit, size) {
            (Some(1), _) if align_log2 == 0 => (b".rodata.str1.1"[..].into(), 1, SHF_STRINGS),
            (Some(unit @ (1 | 2 | 4)), _) if u64::from(unit) <= 1 << align_log2 => {
                (format!(".rodata.str{unit}.{}", 1u64 << align_log2).into_bytes().into(), unit.into(), SHF_STRINGS)
            }
            (_, 4 | 8 | 16 | 32) if 1 << align_log2 <= size => {
                (format!(".rodata.cst{size}").into_bytes().into(), size as u32, 0)
            }
            _ => return None,
        };
        let kind = Kind { elf_type: SHT_PROGBITS, flags: SHF_ALLOC | SHF_MERGE | strings, unit };
        Some(Section::new(name, None, kind))
    }

    /// A section that the input names, for contents that need these flags.
    fn named(name: &'a [u8], group: Option<u32>, flags: u32) -> Section<'a> {
        let expected = Kind::expected_of(name).unwrap_or(RODATA.1);
        Section::new(name.into(), group, Kind { flags: expected.flags | flags, ..expected })
    }
}

/// Whether nothing depends on where a variable lies.
fn is_anonymous(symbol: &Symbol) -> bool {
    symbol.unnamed_addr
        && matches!(symbol.linkage, Linkage::Private | Linkage::Internal)
        && symbol.section.is_none()
        && symbol.comdat.is_none()
        && symbol.thread_local.is_none()
}

fn variable_family(
    symbol: &Symbol,
    constant: bool,
    initializer: &Initializer,
    options: &OutputOptions,
    is_small: bool,
) -> Family {
    let is_loaded_late = || options.pic && initializer.addresses.iter().any(|address| address.base.is_none());
    let takes_no_room = || !options.stored_zeros && is_zero(initializer);
    match (symbol.thread_local.is_some(), constant) {
        (true, _) if takes_no_room() => TBSS,
        (true, _) => TDATA,
        (false, true) if is_loaded_late() => RELRO,
        (false, true) => RODATA,
        (false, false) if is_small && takes_no_room() => SBSS,
        (false, false) if is_small => SDATA,
        (false, false) if takes_no_room() => BSS,
        (false, false) => DATA,
    }
}

/// Whether every byte of a value is zero.
pub(crate) fn is_zero(initializer: &Initializer) -> bool {
    initializer.addresses.is_empty() && initializer.chunks.iter().all(|(_, bytes)| bytes.iter().all(|&byte| byte == 0))
}

/// Which of the output's sections something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    /// Its number, in the order of first use.
    pub index: usize,
    /// Whether its name and group may stand for another section too.
    pub is_namesake: bool,
}

/// The sections that have been used.
#[derive(Default)]
pub(crate) struct Sections<'a> {
    identities: FxHashMap<Section<'a>, Identity>,
    first_kinds: FxHashMap<(Cow<'a, [u8]>, Option<u32>), Kind>,
}

impl<'a> Sections<'a> {
    /// Finds a section, or adds it.
    pub fn identify(&mut self, section: &Section<'a>) -> Identity {
        if let Some(&identity) = self.identities.get(section) {
            return identity;
        }
        let known = FAMILIES.iter().find(|family| family.0.as_bytes() == &*section.name);
        let first = self.first_kinds.entry((section.name.clone(), section.group));
        let first = *first.or_insert(known.map_or(section.kind, |family| family.1));
        let is_namesake = first != section.kind || section.link.is_some();
        let identity = Identity { index: self.identities.len(), is_namesake };
        self.identities.insert(section.clone(), identity);
        identity
    }
}
