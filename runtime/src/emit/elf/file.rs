//! The contents of an ELF file, and their layout.

use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endian, Endianness, elf};

use crate::emit::section::Section;
use crate::{Error, Result};

/// The greatest alignment of a section's bytes within the file. Linkers go by the header, not by this.
const FILE_ALIGNMENT_LOG2: u8 = 4;

/// An object whose parts refer to each other by their indices here.
#[derive(Default)]
pub(crate) struct File<'a> {
    pub is_64: bool,
    pub big_endian: bool,
    pub machine: u16,
    pub flags: u32,
    /// The OS ABI and its version, if the target has one of its own.
    pub abi: Option<(u8, u8)>,
    pub source_name: &'a [u8],
    pub sections: Vec<SectionData<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub groups: Vec<Group>,
}

pub(crate) struct SectionData<'a> {
    pub section: Section<'a>,
    /// The symbol for its start.
    pub symbol: u32,
    pub align_log2: u8,
    pub bytes: Vec<u8>,
    /// Its size, if it takes no room in the file.
    zeros: u64,
    pub relocations: Vec<Relocation>,
    /// The offsets of the instructions and padding that the linker may shorten, in order.
    pub relaxable: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: u64,
    pub symbol: u32,
    pub elf_type: u32,
    pub addend: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    pub name: &'a [u8],
    pub binding: u8,
    pub ty: u8,
    pub visibility: u8,
    /// Whether it is written even if nothing refers to it.
    pub is_listed: bool,
    pub home: Home,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    Undefined,
    Absolute,
    Common,
    Section(usize),
}

/// Sections that the linker keeps or drops together. One with no members is not written.
#[derive(Default)]
pub(crate) struct Group {
    pub deduplicated: bool,
    pub signature: Option<u32>,
    pub members: Vec<usize>,
}

impl Relocation {
    /// The symbol of a relocation that refers to nothing.
    pub const NO_SYMBOL: u32 = u32::MAX;
}

impl Symbol<'_> {
    /// A local symbol with no name or place.
    pub const LOCAL: Symbol<'static> = Symbol {
        name: b"",
        binding: elf::STB_LOCAL,
        ty: elf::STT_NOTYPE,
        visibility: elf::STV_DEFAULT,
        is_listed: false,
        home: Home::Undefined,
        value: 0,
        size: 0,
    };
}

impl<'a> SectionData<'a> {
    pub fn new(section: Section<'a>, symbol: u32) -> SectionData<'a> {
        SectionData { section, symbol, align_log2: 0, bytes: vec![], zeros: 0, relocations: vec![], relaxable: vec![] }
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    /// Whether the linker keeps the distance between two offsets.
    pub fn is_rigid(&self, first: u64, second: u64) -> bool {
        let next = self.relaxable.partition_point(|&offset| offset < first.min(second));
        self.relaxable.get(next).is_none_or(|&offset| offset >= first.max(second))
    }

    /// Appends zeros, unless the size would pass `limit` or memory would run out.
    pub fn add_zeros(&mut self, count: u64, limit: u64) -> Option<()> {
        let size = self.size().checked_add(count).filter(|&size| size <= limit)?;
        if self.section.kind.elf_type == elf::SHT_NOBITS {
            self.zeros = size;
        } else {
            self.bytes.try_reserve(count.try_into().ok()?).ok()?;
            self.bytes.resize(size as usize, 0);
        }
        Some(())
    }

    fn file_alignment(&self) -> usize {
        1 << self.align_log2.min(FILE_ALIGNMENT_LOG2)
    }
}

/// Where a section and its relocations go in the file.
struct Placement {
    index: SectionIndex,
    relocations_index: Option<SectionIndex>,
    offset: usize,
    relocations_offset: usize,
}

impl File<'_> {
    pub fn endianness(&self) -> Endianness {
        if self.big_endian { Endianness::Big } else { Endianness::Little }
    }

    /// The section and offset of a symbol, if the linker can neither replace it nor merge it with another.
    pub fn fixed_place(&self, symbol: u32) -> Option<(usize, u64)> {
        let symbol = &self.symbols[symbol as usize];
        let Home::Section(section) = symbol.home else { return None };
        let merges = self.sections[section].section.kind.flags & elf::SHF_MERGE != 0;
        (!merges && symbol.binding != elf::STB_WEAK && symbol.ty != elf::STT_GNU_IFUNC)
            .then_some((section, symbol.value))
    }

    /// The symbols to write, the local ones first, and how many those are.
    fn listed_symbols(&mut self) -> (Vec<usize>, usize) {
        let referred = self.sections.iter().flat_map(|data| &data.relocations).map(|relocation| relocation.symbol);
        let referred = referred.filter(|&symbol| symbol != Relocation::NO_SYMBOL);
        for symbol in referred.chain(self.groups.iter().filter_map(|group| group.signature)) {
            self.symbols[symbol as usize].is_listed = true;
        }
        let listed = (0..self.symbols.len()).filter(|&index| self.symbols[index].is_listed);
        let (mut order, global): (Vec<_>, Vec<_>) =
            listed.partition(|&index| self.symbols[index].binding == elf::STB_LOCAL);
        let local_count = order.len();
        order.extend(global);
        (order, local_count)
    }

    fn header(&self) -> FileHeader {
        let needs_gnu = self.symbols.iter().any(|symbol| symbol.ty == elf::STT_GNU_IFUNC)
            || self.sections.iter().any(|data| data.section.kind.flags & elf::SHF_GNU_RETAIN != 0);
        let (os_abi, abi_version) =
            self.abi.unwrap_or((if needs_gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE }, 0));
        FileHeader {
            os_abi,
            abi_version,
            e_type: elf::ET_REL,
            e_machine: self.machine,
            e_entry: 0,
            e_flags: self.flags,
        }
    }

    /// Lays the file out and writes it.
    pub fn write(mut self) -> Result<Vec<u8>> {
        let (order, local_count) = self.listed_symbols();
        let groups: Vec<_> = self.groups.iter().filter(|group| !group.members.is_empty()).collect();
        let relocation_names: Vec<_> = (self.sections.iter())
            .map(|data| if data.relocations.is_empty() { vec![] } else { [b".rela", &*data.section.name].concat() })
            .collect();
        let mut out = vec![];
        let mut writer = Writer::new(self.endianness(), self.is_64, &mut out);

        // Everything is reserved first, and then written in the same order.
        writer.reserve_file_header();
        groups.iter().for_each(|_| _ = writer.reserve_section_index());
        let placements: Vec<_> = self.sections.iter().map(|data| reserve_section(&mut writer, data)).collect();
        let group_words: Vec<_> = groups.iter().map(|group| self.group_words(group, &placements)).collect();
        let group_offsets: Vec<_> = group_words.iter().map(|words| writer.reserve(words.len(), 4)).collect();
        let group_name = (!groups.is_empty()).then(|| writer.add_section_name(b".group"));
        let section_names: Vec<_> = (self.sections.iter().zip(&relocation_names))
            .map(|(data, relocations)| {
                let relocations = (!relocations.is_empty()).then(|| writer.add_section_name(relocations));
                (writer.add_section_name(&data.section.name), relocations)
            })
            .collect();

        writer.reserve_null_symbol_index();
        let file_symbol = Symbol { name: self.source_name, ty: elf::STT_FILE, home: Home::Absolute, ..Symbol::LOCAL };
        let listed = || [&file_symbol].into_iter().chain(order.iter().map(|&index| &self.symbols[index]));
        // Most symbols are anonymous, and have the name of the one before.
        let mut names: Vec<_> = Vec::with_capacity(order.len() + 1);
        let mut last = &b""[..];
        for symbol in listed() {
            writer.reserve_symbol_index(entry_of(symbol, &placements).section);
            let known = names.last().copied().filter(|_| std::ptr::eq(symbol.name, last));
            names.push(known.unwrap_or_else(|| (!symbol.name.is_empty()).then(|| writer.add_string(symbol.name))));
            last = symbol.name;
        }
        let mut numbers = vec![0; self.symbols.len()];
        // The null symbol and the file's come first.
        order.iter().zip(2..).for_each(|(&index, number)| numbers[index] = number);
        let symbol_table = writer.reserve_symtab_section_index();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_symtab();
        writer.reserve_symtab_shndx();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        if !self.is_64 && u32::try_from(writer.reserved_len()).is_err() {
            return Err(Error::new("the object would be too large for a 32-bit ELF file"));
        }

        writer.write_file_header(&self.header()).map_err(|_| Error::new("the object does not fit in memory"))?;
        for (data, placement) in self.sections.iter().zip(&placements) {
            write_section(&mut writer, data, placement, &numbers);
        }
        for (words, &offset) in group_words.iter().zip(&group_offsets) {
            writer.pad_until(offset);
            writer.write(words);
        }
        writer.write_null_symbol();
        for (symbol, name) in listed().zip(names) {
            writer.write_symbol(&Sym { name, ..entry_of(symbol, &placements) });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        let blank = SectionHeader {
            name: None,
            sh_type: elf::SHT_NULL,
            sh_flags: 0,
            sh_addr: 0,
            sh_offset: 0,
            sh_size: 0,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: 0,
            sh_entsize: 0,
        };
        for ((group, words), &offset) in groups.iter().zip(&group_words).zip(&group_offsets) {
            writer.write_section_header(&SectionHeader {
                name: group_name,
                sh_type: elf::SHT_GROUP,
                sh_offset: offset as u64,
                sh_size: words.len() as u64,
                sh_link: symbol_table.0,
                sh_info: group.signature.map_or(0, |symbol| numbers[symbol as usize]),
                sh_addralign: 4,
                sh_entsize: 4,
                ..blank
            });
        }
        let class = object::write::elf::Class { is_64: self.is_64 };
        for ((data, placement), &(name, relocations_name)) in self.sections.iter().zip(&placements).zip(&section_names)
        {
            let (kind, grouped) = (data.section.kind, data.section.group.map_or(0, |_| elf::SHF_GROUP));
            writer.write_section_header(&SectionHeader {
                name: Some(name),
                sh_type: kind.elf_type,
                sh_flags: (kind.flags | grouped).into(),
                sh_offset: placement.offset as u64,
                sh_size: data.size(),
                sh_link: match data.section.link.map(|link| self.symbols[link as usize].home) {
                    Some(Home::Section(section)) => placements[section].index.0,
                    Some(_) => return Err(Error::new("a section is linked to a symbol that lies in no section")),
                    None => 0,
                },
                sh_addralign: 1 << data.align_log2,
                sh_entsize: kind.unit.into(),
                ..blank
            });
            if relocations_name.is_some() {
                writer.write_section_header(&SectionHeader {
                    name: relocations_name,
                    sh_type: elf::SHT_RELA,
                    sh_flags: (elf::SHF_INFO_LINK | grouped).into(),
                    sh_offset: placement.relocations_offset as u64,
                    sh_size: (data.relocations.len() * class.rel_size(true)) as u64,
                    sh_link: symbol_table.0,
                    sh_info: placement.index.0,
                    sh_addralign: class.align() as u64,
                    sh_entsize: class.rel_size(true) as u64,
                    ..blank
                });
            }
        }
        writer.write_symtab_section_header(2 + local_count as u32);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(out)
    }

    /// The contents of a group's section.
    fn group_words(&self, group: &Group, placements: &[Placement]) -> Vec<u8> {
        let members = group.members.iter().map(|&member| &placements[member]);
        let indices = members.flat_map(|member| [Some(member.index), member.relocations_index]).flatten();
        let flags = if group.deduplicated { elf::GRP_COMDAT } else { 0 };
        let words = [flags].into_iter().chain(indices.map(|index| index.0));
        words.flat_map(|word| self.endianness().write_u32_bytes(word)).collect()
    }
}

fn reserve_section(writer: &mut Writer, data: &SectionData) -> Placement {
    let (index, offset) = (writer.reserve_section_index(), writer.reserve(data.bytes.len(), data.file_alignment()));
    match data.relocations.len() {
        0 => Placement { index, offset, relocations_index: None, relocations_offset: 0 },
        count => {
            let relocations_index = Some(writer.reserve_section_index());
            Placement { index, offset, relocations_index, relocations_offset: writer.reserve_relocations(count, true) }
        }
    }
}

fn write_section(writer: &mut Writer, data: &SectionData, placement: &Placement, numbers: &[u32]) {
    writer.pad_until(placement.offset);
    writer.write(&data.bytes);
    if placement.relocations_index.is_some() {
        writer.pad_until(placement.relocations_offset);
    }
    for &Relocation { offset, symbol, elf_type, addend } in &data.relocations {
        let r_sym = if symbol == Relocation::NO_SYMBOL { 0 } else { numbers[symbol as usize] };
        let entry = Rel { r_offset: offset, r_sym, r_type: elf_type, r_addend: addend };
        writer.write_relocation(true, &entry);
    }
}

/// A symbol's entry, but for its name.
fn entry_of(symbol: &Symbol, placements: &[Placement]) -> Sym {
    let (section, st_shndx) = match symbol.home {
        Home::Section(section) => (Some(placements[section].index), 0),
        Home::Common => (None, elf::SHN_COMMON),
        Home::Absolute => (None, elf::SHN_ABS),
        Home::Undefined => (None, elf::SHN_UNDEF),
    };
    Sym {
        name: None,
        section,
        st_info: symbol.binding << 4 | symbol.ty,
        st_other: symbol.visibility,
        st_shndx,
        st_value: symbol.value,
        st_size: symbol.size,
    }
}
