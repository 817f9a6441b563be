//! The finished sections, as bytes with holes for addresses.

use gimli::write::{EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use gimli::{RunTimeEndian, SectionId};
use object::elf::{SHF_MERGE, SHF_STRINGS, SHT_PROGBITS};

use super::units::Units;
use crate::emit::FileType;
use crate::emit::section::Section;
use crate::emit::walk::{Label, Name, Word, Writer};
use crate::{Error, Place, Result};

/// A section of DWARF.
#[derive(Debug)]
pub(in crate::emit) struct Contents {
    id: SectionId,
    bytes: Vec<u8>,
    /// The offset of each address, in order.
    words: Vec<(usize, Word)>,
}

/// The label of a section's start, or of the string at an offset in it.
fn label(section: SectionId, offset: usize) -> Label {
    Label { kind: &section.name()[1..], number: offset as u32 }
}

impl Contents {
    pub fn section(&self) -> Section<'static> {
        let mut section = Section::unloaded(self.id.name(), SHT_PROGBITS);
        if self.id == SectionId::DebugStr {
            (section.kind.flags, section.kind.unit) = (SHF_MERGE | SHF_STRINGS, 1);
        }
        section
    }

    /// Writes it to the current section.
    pub fn write<'a>(&self, writer: &mut impl Writer<'a>) {
        let mut done = 0;
        if self.id == SectionId::DebugStr {
            // The linker moves each string by itself.
            for string in self.bytes.split_inclusive(|&byte| byte == 0) {
                writer.mark(label(self.id, done));
                writer.bytes(string);
                done += string.len();
            }
            return;
        }
        writer.mark(label(self.id, 0));
        for &(offset, word) in &self.words {
            writer.bytes(&self.bytes[done..offset]);
            writer.word(word);
            done = offset + usize::from(word.size);
        }
        writer.bytes(&self.bytes[done..]);
    }
}

#[derive(Clone)]
struct Buffer(EndianVec<RunTimeEndian>, Vec<Relocation>);

impl RelocateWriter for Buffer {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.1.push(relocation);
    }
}

impl Units<'_, '_> {
    pub fn sections(&mut self) -> Result<Vec<Contents>> {
        let endian = if self.emitter.subtarget.tables.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let mut sections = Sections::new(Buffer(EndianVec::new(endian), vec![]));
        let written = self.dwarf.write(&mut sections);
        written.map_err(|error| Error::new(format!("the debug information cannot be written: {error}")))?;

        // The assembler makes one line table for all units.
        let is_left_out = |id| id == SectionId::DebugLine && self.emitter.options.file_type == FileType::Assembly;
        let word = |&Relocation { offset, size, target, addend, .. }: &Relocation| {
            let (target, addend) = match target {
                RelocationTarget::Symbol(index) => (self.names[index], addend),
                RelocationTarget::Section(id @ SectionId::DebugStr) => (Name::Label(label(id, addend as usize)), 0),
                RelocationTarget::Section(id) => (Name::Label(label(id, 0)), if is_left_out(id) { 0 } else { addend }),
            };
            (offset, Word { size, target, base: None, addend, place: Place::default() })
        };
        let mut all = vec![];
        sections.for_each_mut(|id, Buffer(bytes, relocations)| {
            relocations.sort_by_key(|relocation| relocation.offset);
            match bytes.take() {
                bytes if bytes.is_empty() => {}
                _ if is_left_out(id) => all.push(Contents { id, bytes: vec![], words: vec![] }),
                bytes => all.push(Contents { id, bytes, words: relocations.iter().map(word).collect() }),
            }
            Ok::<_, Error>(())
        })?;
        Ok(all)
    }
}
