//! How assembly text writes numbers, strings, names and the operands of directives.

use girih_tables::Immediate;
use object::elf;

use super::snippets::append_start;
use crate::Subtarget;
use crate::emit::section::Kind;
use crate::emit::{Attribute, attributes, needs_escape};

/// The most bytes of data on one line.
const LINE_BYTES: usize = 256;

/// The flags of a `.section` directive.
pub(crate) const FLAG_LETTERS: [(u32, &str); 8] = [
    (elf::SHF_ALLOC, "a"),
    (elf::SHF_WRITE, "w"),
    (elf::SHF_EXECINSTR, "x"),
    (elf::SHF_MERGE, "M"),
    (elf::SHF_STRINGS, "S"),
    (elf::SHF_TLS, "T"),
    (elf::SHF_GNU_RETAIN, "R"),
    (elf::SHF_EXCLUDE, "e"),
];

/// The types of a `.section` directive.
pub(crate) const SECTION_TYPES: [(u32, &str); 6] = [
    (elf::SHT_PROGBITS, "progbits"),
    (elf::SHT_NOBITS, "nobits"),
    (elf::SHT_NOTE, "note"),
    (elf::SHT_INIT_ARRAY, "init_array"),
    (elf::SHT_FINI_ARRAY, "fini_array"),
    (elf::SHT_PREINIT_ARRAY, "preinit_array"),
];

/// The types of a `.type` directive.
pub(crate) const SYMBOL_TYPES: [(u8, &str); 4] = [
    (elf::STT_FUNC, "function"),
    (elf::STT_OBJECT, "object"),
    (elf::STT_TLS, "tls_object"),
    (elf::STT_GNU_IFUNC, "gnu_indirect_function"),
];

/// Whether each byte may be part of a name without quotes.
pub(crate) const PLAIN: [bool; 256] = {
    let mut plain = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        plain[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    plain
};

pub(crate) fn is_plain(name: &[u8]) -> bool {
    name.iter().fold(true, |plain, &byte| plain & PLAIN[usize::from(byte)])
}

/// Whether an assembler would take a name for a number or for something of its own.
pub(crate) fn starts_oddly(name: &[u8]) -> bool {
    matches!(name, [] | [b'0'..=b'9' | b'$', ..] | [b'.'] | [b'.', b'0'..=b'9', ..])
}

/// A buffer of assembly text.
pub(crate) trait Spell {
    fn buffer(&mut self) -> &mut Vec<u8>;

    #[inline]
    fn put(&mut self, text: &str) -> &mut Self {
        // Many are empty, and copying calls a routine.
        if !text.is_empty() {
            self.buffer().extend_from_slice(text.as_bytes());
        }
        self
    }

    #[inline]
    fn number<N: itoa::Integer + TryInto<u32>>(&mut self, number: N) -> &mut Self {
        // Nearly all have digits that fit in a word.
        let Ok(mut rest @ ..100_000_000) = number.try_into() else {
            return self.put(itoa::Buffer::new().format(number));
        };
        let (mut digits, mut count) = (u64::from(rest % 10), 1);
        while rest >= 10 {
            rest /= 10;
            (digits, count) = (digits << 8 | u64::from(rest % 10), count + 1);
        }
        append_start(self.buffer(), (digits | u64::from_le_bytes([b'0'; 8])).to_le_bytes(), count);
        self
    }

    fn hexadecimal(&mut self, number: u64) -> &mut Self {
        let digits =
            (0..=(number | 1).ilog2() / 4).rev().map(|at| b"0123456789abcdef"[(number >> (4 * at)) as usize & 15]);
        self.put("0x").buffer().extend(digits);
        self
    }

    /// Writes a number to add, with its sign, unless it is zero.
    fn addend(&mut self, addend: i64) -> &mut Self {
        match addend {
            0 => self,
            1.. => self.put("+").number(addend),
            _ => self.number(addend),
        }
    }

    #[inline]
    fn end_line(&mut self) {
        self.buffer().push(b'\n');
    }

    /// Writes any bytes as a string.
    fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer().push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.buffer().extend([b'\\', byte]),
                b' '..=b'~' => self.buffer().push(byte),
                _ => self.buffer().extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.put("\"")
    }

    /// Writes a name that has no line break, in quotes if it needs them.
    fn name(&mut self, name: &[u8]) -> &mut Self {
        self.prefixed_name(["", ""], name, is_plain(name) && !starts_oddly(name))
    }

    fn prefixed_name(&mut self, prefixes: [&str; 2], name: &[u8], is_plain: bool) -> &mut Self {
        if is_plain {
            self.put(prefixes[0]).put(prefixes[1]).buffer().extend_from_slice(name);
            return self;
        }
        self.put("\"").put(prefixes[0]).put(prefixes[1]);
        for &byte in name {
            if needs_escape(byte) {
                self.buffer().push(b'\\');
            }
            self.buffer().push(byte);
        }
        self.put("\"")
    }

    /// Writes the value of an immediate operand.
    #[inline]
    fn immediate(&mut self, subtarget: &Subtarget, immediate: &Immediate, number: i64) -> &mut Self {
        match (immediate.names.iter().find(|(named, _)| *named == number), &immediate.printed) {
            _ if let Some(label) = immediate.label => match number {
                0 => self,
                _ => self.put(label).number(number),
            },
            (Some((_, name)), _) => self.put(name),
            (None, Some(printed)) => self.number(subtarget.evaluate(printed, |_| number) as i64),
            (None, None) if let Some(prefix) = immediate.hexadecimal => {
                let digits = (u64::BITS - immediate.max.abs_diff(immediate.min).leading_zeros()).div_ceil(4);
                let bytes = (number as u64).unbounded_shl(u64::BITS - 4 * digits).to_be_bytes();
                let digit = |at: usize| b"0123456789ABCDEF"[usize::from(bytes[at / 2] >> (4 - at % 2 * 4) & 15)];
                append_start(self.put(prefix).buffer(), std::array::from_fn::<_, 16, _>(digit), digits as usize);
                self
            }
            (None, None) => match immediate.literal_of(number) {
                Some(bits) => self.hexadecimal(bits),
                None => self.number(number),
            },
        }
    }

    /// Writes the lines that begin a file, for a subtarget whose variant has this name.
    fn preamble(&mut self, subtarget: &Subtarget, variant: &str) {
        let format = &subtarget.tables.object;
        if let Some(declared) = format.elf.and_then(|elf| elf.attributes) {
            for (tag, value) in attributes(subtarget, variant) {
                self.put("\t").put(declared.directive).put(" ").number(tag).put(", ");
                match value {
                    Attribute::Number(number) => self.number(number).end_line(),
                    Attribute::Text(text) => self.string(text).end_line(),
                }
            }
        }
        for line in format.assembly.preamble {
            self.put("\t").put(line).end_line();
        }
    }

    /// Writes a `.section` directive. `link` is the text of the symbol that the section depends on. A group has a name,
    /// and may be one that the linker deduplicates.
    fn section(
        &mut self,
        name: &[u8],
        kind: Kind,
        link: Option<&[u8]>,
        group: Option<(&[u8], bool)>,
        unique: Option<usize>,
    ) {
        self.put("\n\t.section ").name(name).put(",\"");
        for (flag, letter) in FLAG_LETTERS {
            if kind.flags & flag != 0 {
                self.put(letter);
            }
        }
        self.put(if link.is_some() { "o" } else { "" }).put(if group.is_some() { "G\",@" } else { "\",@" });
        match SECTION_TYPES.iter().find(|(known, _)| *known == kind.elf_type) {
            Some((_, name)) => self.put(name),
            None => self.number(kind.elf_type),
        };
        if kind.flags & elf::SHF_MERGE != 0 {
            self.put(",").number(kind.unit);
        }
        if let Some(link) = link {
            self.put(",").buffer().extend_from_slice(link);
        }
        if let Some((name, deduplicated)) = group {
            self.put(",").name(name).put(if deduplicated { ",comdat" } else { "" });
        }
        if let Some(number) = unique {
            self.put(",unique,").number(number);
        }
        self.end_line();
    }

    /// Writes directives that hold these bytes.
    fn data(&mut self, bytes: &[u8]) {
        for line in bytes.chunks(LINE_BYTES) {
            self.put("\t.ascii ").string(line).end_line();
        }
    }
}

impl Spell for Vec<u8> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_rust_writes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let near_powers = (0..19).flat_map(|power| [-1, 0, 1].map(|step| 10i64.pow(power) + step));
        for number in near_powers.chain((0..2000).map(|_| random.i64(..) >> random.u32(..64))) {
            assert_eq!(*b"x".to_vec().number(number), format!("x{number}").into_bytes());
        }
    }
}
