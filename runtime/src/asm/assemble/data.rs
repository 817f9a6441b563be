//! The directives that put bytes and relocations in a section.

use std::path::Path;

use object::elf;

use super::Assembler;
use super::expr::Sum;
use crate::asm::quoted;
use crate::emit::elf::builder::PendingWord;
use crate::emit::elf::file::{Home, Relocation};
use crate::emit::encode;
use crate::{Error, Place, Result};

/// The directives for numbers that every target has, and the size in bytes of each.
const SIZES: [(&str, u8); 9] = [
    (".byte", 1),
    (".2byte", 2),
    (".short", 2),
    (".hword", 2),
    (".4byte", 4),
    (".long", 4),
    (".int", 4),
    (".8byte", 8),
    (".quad", 8),
];

/// The logarithm of the greatest alignment.
const MOST_ALIGNMENT_LOG2: u8 = 32;

/// Something in a section that waits until every label has its place.
pub(super) enum Pending {
    /// A number of this size at this offset in this section.
    Word { section: usize, offset: u64, size: u8, value: Sum },
    /// A `.reloc`.
    Relocation { at: Sum, elf_type: u32, value: Sum },
}

impl Assembler<'_> {
    /// Reads the operands of a directive about data, if this is one.
    pub(super) fn data_directive(&mut self, directive: &str, place: Place) -> Option<Result<()>> {
        let mut sizes = self.tables.object.assembly.data_directives.iter().chain(&SIZES);
        Some(match directive {
            ".ascii" => self.list(|this| this.string(b"")),
            ".asciz" | ".string" => self.list(|this| this.string(b"\0")),
            ".zero" | ".skip" | ".space" => self.number().and_then(|count| self.fill(count, place)),
            ".p2align" | ".align" => self.number().and_then(|log2| self.align(log2, place)),
            ".balign" => self.power_of_two().and_then(|log2| self.align(log2, place)),
            ".fill" => self.pattern(place),
            ".org" => self.expression().and_then(|at| self.move_to(at)),
            ".uleb128" => self.list(|this| this.varying(|out, number| encode::append_unsigned(out, number as u64))),
            ".sleb128" => self.list(|this| this.varying(encode::append_signed)),
            ".float" | ".single" => {
                self.list(|this| this.float(4, |text| Some(text.parse::<f32>().ok()?.to_bits().into())))
            }
            ".double" => self.list(|this| this.float(8, |text| Some(text.parse::<f64>().ok()?.to_bits()))),
            ".incbin" => self.file(place),
            ".reloc" => self.relocation(),
            _ => {
                let &(_, size) = sizes.find(|(name, _)| *name == directive)?;
                self.list(|this| this.word(size))
            }
        })
    }

    /// Appends zeros that will be overwritten, and gives the offset of the first.
    pub(super) fn reserve(&mut self, count: u64, place: Place) -> Result<u32> {
        let section = self.object.section();
        if section.section.kind.elf_type == elf::SHT_NOBITS {
            return Err(Error::at(place, "this section can hold only zeros"));
        }
        let offset = section.size() as u32;
        section.add_zeros(count, u32::MAX.into()).ok_or_else(|| Error::at(place, "the section would be too large"))?;
        Ok(offset)
    }

    /// Appends copies of some bytes.
    pub(super) fn repeat(&mut self, bytes: &[u8], count: u64, place: Place) -> Result<()> {
        let size = count.saturating_mul(bytes.len() as u64);
        if self.object.section().section.kind.elf_type == elf::SHT_NOBITS && bytes.iter().all(|&byte| byte == 0) {
            return self.object.zeros(size).map_err(|error| Error::at(place, error.message()));
        }
        let offset = self.reserve(size, place)? as usize;
        for copy in self.object.section().bytes[offset..].chunks_mut(bytes.len().max(1)) {
            copy.copy_from_slice(bytes);
        }
        Ok(())
    }

    fn string(&mut self, ending: &[u8]) -> Result<()> {
        let (place, bytes) = (self.cursor.place(), self.cursor.string()?);
        self.repeat(&[&bytes, ending].concat(), 1, place)
    }

    /// Reads `"path", skipped, count`, and appends that part of the file.
    fn file(&mut self, place: Place) -> Result<()> {
        let name = self.cursor.string()?;
        let skipped = if self.cursor.eat(",") && self.cursor.peek() != Some(b',') { self.number()? } else { 0 };
        let count: Option<usize> = self.cursor.eat(",").then(|| self.number()).transpose()?;
        let failure = |cause: &str| Error::at(place, format!("cannot include {}: {cause}", quoted(&name)));
        let path = Path::new(std::str::from_utf8(&name).map_err(|_| failure("its name is not UTF-8"))?);
        // A device or a pipe might never end.
        if path.metadata().is_ok_and(|it| !it.is_file() || it.len() > u32::MAX.into()) {
            return Err(failure("it is not an ordinary file of less than 4 GiB"));
        }
        let bytes = std::fs::read(path).map_err(|error| failure(&error.to_string()))?;
        let part = bytes.get(skipped..).and_then(|rest| rest.get(..count.unwrap_or(rest.len())));
        self.repeat(part.ok_or_else(|| failure("it is too short"))?, 1, place)
    }

    /// Appends copies of the byte after a comma, or of zero.
    fn fill(&mut self, count: u64, place: Place) -> Result<()> {
        let byte = if self.cursor.eat(",") { self.expression().and_then(|sum| self.bytes_of(sum, 1))?[0] } else { 0 };
        self.repeat(&[byte], count, place)
    }

    /// Reads `count, size, value`, of which the size is 1 and the value 0 unless they are given.
    fn pattern(&mut self, place: Place) -> Result<()> {
        let (count, size) = (self.number()?, if self.cursor.eat(",") { self.number()? } else { 1 });
        let value = if self.cursor.eat(",") { self.expression()? } else { Sum::default() };
        if !(1..=8).contains(&size) {
            return Err(Error::at(place, "the size has to be 1 to 8 bytes"));
        }
        self.repeat(&self.bytes_of(value, size)?, count, place)
    }

    /// Pads up to a position, which is a label or an offset in the section.
    fn move_to(&mut self, at: Sum) -> Result<()> {
        let (here, at) = (self.here(), self.folded(at));
        let symbol = at.symbol.or(Some(self.object.section().symbol));
        let gap = self.constant(if at.base.is_none() { Sum { symbol, base: Some(here), ..at } } else { at })?;
        self.fill(gap.try_into().map_err(|_| Error::at(at.place, "this position has been passed"))?, at.place)
    }

    fn varying(&mut self, append: fn(&mut Vec<u8>, i64)) -> Result<()> {
        let (place, mut bytes) = (self.cursor.place(), vec![]);
        append(&mut bytes, self.number()?);
        self.repeat(&bytes, 1, place)
    }

    fn float(&mut self, size: u8, parse: fn(&str) -> Option<u64>) -> Result<()> {
        let (place, text) = (self.cursor.place(), String::from_utf8_lossy(self.cursor.argument()));
        let number = parse(&text).ok_or_else(|| Error::at(place, "expected a decimal number"))? as i64;
        self.repeat(&self.bytes_of(Sum { number, ..Sum::default() }, size)?, 1, place)
    }

    /// Reads a power of two, and gives its logarithm.
    pub(super) fn power_of_two(&mut self) -> Result<u8> {
        let (place, number) = (self.cursor.place(), self.number::<u64>()?);
        number
            .is_power_of_two()
            .then(|| number.ilog2() as u8)
            .ok_or_else(|| Error::at(place, "expected a power of two"))
    }

    fn align(&mut self, log2: u8, place: Place) -> Result<()> {
        if log2 > MOST_ALIGNMENT_LOG2 {
            return Err(Error::at(place, format!("the greatest alignment is 2 to the power of {MOST_ALIGNMENT_LOG2}")));
        }
        let mut option = || match self.cursor.eat(",") && !matches!(self.cursor.peek(), Some(b',') | None) {
            true => self.expression().map(Some),
            false => Ok(None),
        };
        let (filler, limit) = (option()?, option()?);
        let gap = self.object.require_alignment(log2);
        if limit.map(|limit| self.constant(limit)).transpose()?.is_some_and(|limit| gap as i64 > limit) {
            return Ok(());
        }
        let section = self.object.section();
        if section.section.kind.flags & elf::SHF_EXECINSTR == 0 || filler.is_some() && section.relaxable.is_empty() {
            return self.repeat(&self.bytes_of(filler.unwrap_or_default(), 1)?, gap, place);
        }
        self.object.align_code(&self.variant, log2).ok_or_else(|| Error::at(place, "the section would be too large"))
    }

    /// The bytes of a number, which has to fit them with or without a sign.
    pub(super) fn bytes_of(&self, sum: Sum, size: u8) -> Result<Vec<u8>> {
        let (number, mut bytes) = (self.constant(sum)?, vec![0; size.into()]);
        if size < 8 && !(-1 << (8 * size - 1)..1 << (8 * size)).contains(&number) {
            return Err(Error::at(sum.place, format!("{number} does not fit in {} bits", 8 * size)));
        }
        encode::number(&mut bytes, number, self.tables.big_endian);
        Ok(bytes)
    }

    fn word(&mut self, size: u8) -> Result<()> {
        let value = self.expression()?;
        if value.symbol.or(value.base).is_none() {
            return self.repeat(&self.bytes_of(value, size)?, 1, value.place);
        }
        let offset = self.reserve(size.into(), value.place)?.into();
        self.data.push(Pending::Word { section: self.object.current, offset, size, value });
        Ok(())
    }

    fn relocation(&mut self) -> Result<()> {
        let at = self.expression()?;
        self.cursor.expect(",")?;
        let mut types = self.tables.object.relocations.iter().flat_map(|relocation| relocation.types);
        let elf_type = match types.find(|ty| self.cursor.eat_word(ty.name)) {
            Some(ty) => ty.number,
            None if self.cursor.peek().is_some_and(|first| first.is_ascii_digit()) => self.number()?,
            None => return Err(self.cursor.expected("the name or number of a relocation")),
        };
        let value = if self.cursor.eat(",") { self.expression()? } else { Sum::default() };
        self.data.push(Pending::Relocation { at, elf_type, value });
        Ok(())
    }

    /// Turns something that was waiting into bytes or relocations.
    pub(super) fn settle_data(&mut self, pending: Pending) -> Result<()> {
        let (Pending::Word { value, .. } | Pending::Relocation { value, .. }) = pending;
        self.check_defined(value)?;
        // The linker may replace a weak symbol, or move one that it merges, so their distances are left to it.
        let file = &self.object.file;
        let mut terms = value.symbol.into_iter().chain(value.base);
        let is_movable = |it: u32| file.symbols[it as usize].home != Home::Absolute && file.fixed_place(it).is_none();
        let Sum { symbol, base, number: addend, place } =
            if terms.any(is_movable) { value } else { self.folded(value) };
        match (pending, symbol, base) {
            (Pending::Word { section, offset, size, .. }, None, None) => {
                let bytes = self.bytes_of(value, size)?;
                self.object.file.sections[section].bytes[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
            }
            (Pending::Word { section, offset, size, .. }, Some(target), _) => {
                self.object.words.push(PendingWord { section, offset, size, target, base, addend, place });
            }
            (Pending::Relocation { at, elf_type, .. }, _, None) => {
                let (section, offset) = self.position(at)?;
                let symbol = symbol.unwrap_or(Relocation::NO_SYMBOL);
                self.object.file.sections[section].relocations.push(Relocation { offset, symbol, elf_type, addend });
            }
            _ => return Err(Error::at(place, "no relocation can subtract a symbol here")),
        }
        Ok(())
    }

    /// The section and the offset in it that a sum points to.
    fn position(&self, at: Sum) -> Result<(usize, u64)> {
        let file = &self.object.file;
        let label = at.symbol.filter(|_| at.base.is_none()).map(|symbol| &file.symbols[symbol as usize]);
        let position = label.and_then(|label| match (label.home, label.value.checked_add_signed(at.number)?) {
            (Home::Section(section), offset) if offset <= file.sections[section].size() => Some((section, offset)),
            _ => None,
        });
        position.ok_or_else(|| Error::at(at.place, "this has to be a position within a section"))
    }
}
