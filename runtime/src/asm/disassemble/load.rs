//! Reads an ELF file into the form that the emitter writes one from.

use girih_tables::{AttributeValue, Elf};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{Endianness, SectionIndex, elf};

use crate::asm::elf_of;
use crate::emit::elf::file::{File, Group, Home, Relocation, SectionData, Symbol};
use crate::emit::section::{Kind, Section};
use crate::{Error, Result, Subtarget};

/// An ELF file's contents, and the name of the variant that its build attributes give.
pub(super) type Loaded<'a> = (File<'a>, Option<&'a [u8]>);

/// The result of reading a part of a file.
type Reading<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Whether bytes begin like an ELF file for a subtarget's machine, width of address and byte order.
pub fn is_object_for(subtarget: &Subtarget, bytes: &[u8]) -> bool {
    // The two classes of header agree as far as these fields.
    let Ok((header, _)) = object::from_bytes::<elf::FileHeader32<Endianness>>(bytes) else { return false };
    let class = if subtarget.pointer(0).bytes() > 4 { elf::ELFCLASS64 } else { elf::ELFCLASS32 };
    let machine = header.endian().map(|endian| header.e_machine(endian)).ok();
    (header.e_ident.magic, header.e_ident.class, header.is_big_endian())
        == (elf::ELFMAG, class, subtarget.tables.big_endian)
        && subtarget.tables.object.elf.is_some_and(|format| Some(format.machine) == machine)
}

/// Reads a file, which has to be for a subtarget. Its symbols keep their numbers.
pub(super) fn load<'a>(subtarget: &Subtarget, bytes: &'a [u8]) -> Result<Loaded<'a>> {
    let format = elf_of(subtarget.tables)?;
    let loaded = match bytes.strip_prefix(&elf::ELFMAG) {
        None => return Err(Error::new("this is not an ELF file")),
        Some(_) if !is_object_for(subtarget, bytes) => Err("it is for another architecture".into()),
        Some([elf::ELFCLASS64, ..]) => read::<elf::FileHeader64<Endianness>>(format, bytes),
        Some(_) => read::<elf::FileHeader32<Endianness>>(format, bytes),
    };
    loaded.map_err(|why| Error::new(format!("this ELF file cannot be read: {why}")))
}

fn read<'a, H: FileHeader<Endian = Endianness>>(format: &Elf, bytes: &'a [u8]) -> Reading<Loaded<'a>> {
    let header = H::parse(bytes)?;
    let endian = header.endian()?;
    let table = header.sections(endian, bytes)?;
    let mut reader = Reader { bytes, endian, table, file: File::default(), kept: vec![] };
    let mut variant = None;
    for section in table.iter() {
        if format.attributes.is_some_and(|attributes| attributes.section_type == section.sh_type(endian)) {
            variant = variant_of::<H>(format, section, endian, bytes);
            reader.kept.push(None);
        } else {
            reader.add_section(section)?;
        }
    }
    reader.add_symbols()?;
    if header.e_type(endian) == elf::ET_REL {
        table.iter().try_for_each(|section| reader.link(section))?;
    }
    reader.file.flags = header.e_flags(endian);
    Ok((reader.file, variant))
}

struct Reader<'a, H: FileHeader> {
    bytes: &'a [u8],
    endian: Endianness,
    table: SectionTable<'a, H>,
    file: File<'a>,
    /// For each section of the input, its index in `file`, unless an assembler makes it by itself.
    kept: Vec<Option<usize>>,
}

impl<'a, H: FileHeader<Endian = Endianness>> Reader<'a, H> {
    fn kept(&self, index: usize) -> Option<usize> {
        self.kept.get(index).copied().flatten()
    }

    fn add_section(&mut self, header: &H::SectionHeader) -> Reading<()> {
        use elf::{SHT_GROUP, SHT_NULL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, SHT_SYMTAB_SHNDX};
        let (endian, elf_type) = (self.endian, header.sh_type(self.endian));
        if elf_type == elf::SHT_REL {
            return Err("its relocations have no addends".into());
        }
        let is_kept = ![SHT_NULL, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_GROUP, SHT_SYMTAB_SHNDX].contains(&elf_type);
        self.kept.push(is_kept.then_some(self.file.sections.len()));
        if is_kept {
            let (flags, unit) = (header.sh_flags(endian).into() as u32, header.sh_entsize(endian).into() as u32);
            let (name, kind) = (self.table.section_name(endian, header)?.into(), Kind { elf_type, flags, unit });
            let mut data = SectionData::new(Section::new(name, None, kind), 0);
            data.align_log2 = header.sh_addralign(endian).into().max(1).ilog2() as u8;
            data.bytes = header.data(endian, self.bytes)?.to_vec();
            if elf_type == elf::SHT_NOBITS {
                data.add_zeros(header.sh_size(endian).into(), u64::MAX);
            }
            self.file.sections.push(data);
        }
        Ok(())
    }

    fn add_symbols(&mut self) -> Reading<()> {
        let (endian, symbols) = (self.endian, self.table.symbols(self.endian, self.bytes, elf::SHT_SYMTAB)?);
        for (index, entry) in symbols.enumerate() {
            let section = symbols.symbol_section(endian, entry, index)?;
            let (home, start) = match (section.and_then(|section| self.kept(section.0)), entry.st_shndx(endian)) {
                (Some(kept), _) => {
                    let header = self.table.section(section.unwrap_or(SectionIndex(0)))?;
                    (Home::Section(kept), header.sh_addr(endian).into())
                }
                (None, elf::SHN_ABS) => (Home::Absolute, 0),
                (None, elf::SHN_COMMON) => (Home::Common, 0),
                _ => (Home::Undefined, 0),
            };
            self.file.symbols.push(Symbol {
                name: symbols.symbol_name(endian, entry)?,
                binding: entry.st_bind(),
                ty: entry.st_type(),
                visibility: entry.st_visibility(),
                is_listed: true,
                home,
                value: entry.st_value(endian).into().wrapping_sub(start),
                size: entry.st_size(endian).into(),
            });
        }
        Ok(())
    }

    fn symbol(&self, index: u32) -> Reading<u32> {
        let exists = (index as usize) < self.file.symbols.len();
        exists.then_some(index).ok_or_else(|| "it refers to a symbol that it lacks".into())
    }

    /// Reads a section that says something about others: their relocations, or their group.
    fn link(&mut self, header: &H::SectionHeader) -> Reading<()> {
        let (endian, subject) = (self.endian, header.sh_info(self.endian));
        if let (Some((entries, _)), Some(section)) = (header.rela(endian, self.bytes)?, self.kept(subject as usize)) {
            for entry in entries {
                let symbol = entry.symbol(endian, false).map(|symbol| self.symbol(symbol.0 as u32)).transpose()?;
                self.file.sections[section].relocations.push(Relocation {
                    offset: entry.r_offset(endian).into(),
                    symbol: symbol.unwrap_or(Relocation::NO_SYMBOL),
                    elf_type: entry.r_type(endian, false),
                    addend: entry.r_addend(endian).into(),
                });
            }
            self.file.sections[section].relocations.sort_by_key(|relocation| relocation.offset);
        }
        if let Some((flags, members)) = header.group(endian, self.bytes)? {
            let members: Vec<_> = members.iter().filter_map(|member| self.kept(member.get(endian) as usize)).collect();
            for &member in &members {
                self.file.sections[member].section.group = Some(self.file.groups.len() as u32);
            }
            let signature = Some(self.symbol(subject)?);
            self.file.groups.push(Group { deduplicated: flags & elf::GRP_COMDAT != 0, signature, members });
        }
        Ok(())
    }
}

/// The variant's name in a section of build attributes. Those with odd tags are strings.
fn variant_of<'a, H: FileHeader>(
    format: &Elf,
    section: &H::SectionHeader,
    endian: H::Endian,
    bytes: &'a [u8],
) -> Option<&'a [u8]> {
    let &(wanted, _) = format.attributes?.list.iter().find(|(_, value)| *value == AttributeValue::Variant)?;
    let subsection = section.attributes(endian, bytes).ok()?.subsections().ok()?.next().ok()??;
    let mut attributes = subsection.subsubsections().next().ok()??.attributes();
    loop {
        match attributes.read_tag().ok()?? {
            tag if tag == u64::from(wanted) => return attributes.read_string().ok(),
            tag if tag % 2 == 1 => _ = attributes.read_string().ok()?,
            _ => _ = attributes.read_integer().ok()?,
        }
    }
}
