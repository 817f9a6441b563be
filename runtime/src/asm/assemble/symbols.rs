//! Labels, and the directives that say what symbols are.

use std::borrow::Cow;

use object::elf;
use rustc_hash::FxHashMap;

use super::Assembler;
use super::expr::Sum;
use crate::asm::quoted;
use crate::emit::elf::builder::ANONYMOUS;
use crate::emit::elf::file::{File, Home, Symbol};
use crate::emit::text::spell::SYMBOL_TYPES;
use crate::{Error, Place, Result};

/// What is known of symbols beyond what the object has.
#[derive(Default)]
pub(super) struct Symbols<'a> {
    by_name: FxHashMap<Cow<'a, [u8]>, u32>,
    /// For each numeric label, its last definition and its next.
    numeric: FxHashMap<&'a [u8], [Option<u32>; 2]>,
    /// The labels that no other object can define, and their names.
    private: FxHashMap<u32, Cow<'a, [u8]>>,
    sizes: Vec<(u32, Sum)>,
    /// Each `.set` whose value was not known where it stands.
    equations: Vec<(u32, Sum)>,
    /// Each symbol that is another name for a label, and the label, whose size it has unless it is given one.
    synonyms: Vec<(u32, u32)>,
    /// The symbols that the object had already, and whether something other than text defines each.
    shared: FxHashMap<u32, bool>,
    /// Each `.symver`, and the symbols that one has renamed.
    versions: Vec<(u32, Cow<'a, [u8]>, Place)>,
    renamed: Vec<(u32, Cow<'a, [u8]>)>,
}

impl Symbols<'_> {
    /// Gives the object's symbols their names.
    pub fn name_all<'s>(&'s self, file: &mut File<'s>) {
        for (name, &index) in &self.by_name {
            let symbol = &mut file.symbols[index as usize];
            let is_undefined = symbol.home == Home::Undefined;
            if symbol.binding != elf::STB_LOCAL || !self.private.contains_key(&index) {
                if self.shared.get(&index) == Some(&true) {
                    continue;
                }
                (symbol.name, symbol.is_listed) = (name, symbol.is_listed || !is_undefined);
                if matches!(symbol.home, Home::Undefined | Home::Common) && symbol.binding == elf::STB_LOCAL {
                    symbol.binding = elf::STB_GLOBAL;
                }
            }
        }
        self.renamed.iter().for_each(|(index, name)| file.symbols[*index as usize].name = name);
    }
}

impl<'a> Assembler<'a> {
    fn entry(&mut self, symbol: u32) -> &mut Symbol<'a> {
        &mut self.object.file.symbols[symbol as usize]
    }

    fn new_symbol(&mut self, private_name: Option<Cow<'a, [u8]>>) -> u32 {
        let symbol = self.object.add_symbol(Symbol { name: ANONYMOUS, ..Symbol::LOCAL });
        self.symbols.private.extend(private_name.map(|name| (symbol, name)));
        symbol
    }

    /// The symbol with a name, which is undefined if the text has not defined it yet.
    pub fn symbol(&mut self, name: Cow<'a, [u8]>) -> u32 {
        if let Some(&symbol) = self.symbols.by_name.get(&name) {
            return symbol;
        }
        let is_private = name.starts_with(self.tables.object.assembly.private_prefix.as_bytes());
        let symbol = self.new_symbol(is_private.then(|| name.clone()));
        self.symbols.by_name.insert(name, symbol);
        symbol
    }

    /// Lets text name one of the object's symbols, and define it unless something else does.
    pub fn share_symbol(&mut self, name: Cow<'a, [u8]>, symbol: u32, is_defined: bool) {
        self.symbols.by_name.insert(name, symbol);
        self.symbols.shared.insert(symbol, is_defined);
        let entry = self.entry(symbol);
        // As in any text, a label is local unless a directive says otherwise.
        if !is_defined && entry.binding == elf::STB_GLOBAL {
            entry.binding = elf::STB_LOCAL;
        }
    }

    pub(super) fn is_defined(&self, name: &[u8]) -> bool {
        self.symbols
            .by_name
            .get(name)
            .is_some_and(|&symbol| self.object.file.symbols[symbol as usize].home != Home::Undefined)
    }

    /// A new symbol for the current position.
    pub(super) fn here(&mut self) -> u32 {
        let offset = self.object.section().size();
        self.object.add_anonymous(offset)
    }

    /// The next or the last definition of a numeric label.
    pub(super) fn numeric_label(&mut self, label: &'a [u8], forward: bool, place: Place) -> Result<u32> {
        let [last, next] = self.symbols.numeric.get(label).copied().unwrap_or_default();
        if !forward {
            return last.ok_or_else(|| Error::at(place, format!("no label {} comes before this", quoted(label))));
        }
        let next = next.unwrap_or_else(|| self.new_symbol(Some([label, b"f"].concat().into())));
        self.symbols.numeric.insert(label, [last, Some(next)]);
        Ok(next)
    }

    /// Checks that a symbol in an expression is defined, or that the linker may find it elsewhere.
    pub(super) fn check_defined(&self, sum: Sum) -> Result<()> {
        for symbol in sum.symbol.into_iter().chain(sum.base) {
            let entry = &self.object.file.symbols[symbol as usize];
            if entry.home == Home::Undefined
                && entry.binding == elf::STB_LOCAL
                && let Some(name) = self.symbols.private.get(&symbol)
            {
                return Err(Error::at(sum.place, format!("the label {} is not defined", quoted(name))));
            }
        }
        Ok(())
    }

    /// Reads `name:` or `name = value`, if one comes next.
    pub(super) fn definition(&mut self) -> Result<bool> {
        let (place, mut ahead) = (self.cursor.place(), self.cursor);
        let name = if ahead.peek() == Some(b'"') { ahead.name()? } else { ahead.word().into() };
        let Some(sign) = [":", "="].into_iter().find(|sign| !name.is_empty() && ahead.eat_exactly(sign)) else {
            return Ok(false);
        };
        self.cursor = ahead;
        let symbol = match name {
            Cow::Borrowed(b".") => return Err(Error::at(place, "the current position cannot be defined")),
            Cow::Borrowed(label) if sign == ":" && label.iter().all(u8::is_ascii_digit) => {
                let symbol = self.numeric_label(label, true, place)?;
                self.symbols.numeric.insert(label, [Some(symbol), None]);
                symbol
            }
            name => self.symbol(name),
        };
        if sign == "=" {
            self.assign(symbol)?;
            self.cursor.end()?;
        } else {
            let (home, offset) = (Home::Section(self.object.current), self.object.section().size());
            self.define(symbol, home, offset, place)?;
        }
        Ok(true)
    }

    fn define(&mut self, symbol: u32, home: Home, value: u64, place: Place) -> Result<()> {
        let sections = &self.object.file.sections;
        let is_thread_local = matches!(home, Home::Section(at) if sections[at].section.kind.flags & elf::SHF_TLS != 0);
        let is_taken = self.symbols.shared.get(&symbol) == Some(&true);
        let entry = self.entry(symbol);
        // Only a name for a number can be given another.
        if is_taken || entry.home != Home::Undefined && (entry.home, home) != (Home::Absolute, Home::Absolute) {
            return Err(Error::at(place, "this symbol is already defined"));
        }
        (entry.home, entry.value) = (home, value);
        entry.ty = if is_thread_local { elf::STT_TLS } else { entry.ty };
        Ok(())
    }

    fn assign(&mut self, symbol: u32) -> Result<()> {
        let sum = self.expression()?;
        if !self.equate(symbol, sum)? {
            self.symbols.equations.push((symbol, sum));
        }
        Ok(())
    }

    /// Defines a symbol as a sum, if that has a value yet.
    fn equate(&mut self, symbol: u32, sum: Sum) -> Result<bool> {
        let sum = self.folded(sum);
        let (home, value) = match (sum.symbol.map(|other| *self.entry(other)), sum.base) {
            (None, None) => (Home::Absolute, 0),
            (Some(Symbol { home: home @ Home::Section(_), value, .. }), None) => (home, value),
            _ => return Ok(false),
        };
        self.symbols.synonyms.extend(sum.symbol.filter(|_| sum.number == 0).map(|label| (symbol, label)));
        self.define(symbol, home, value.wrapping_add_signed(sum.number), sum.place).map(|()| true)
    }

    /// Settles the values and sizes that depend on later labels.
    pub(super) fn settle_symbols(&mut self) -> Result<()> {
        for (symbol, sum) in std::mem::take(&mut self.symbols.equations) {
            if !self.equate(symbol, sum)? {
                return Err(Error::at(sum.place, "this has to be a number, or an offset from a label in this file"));
            }
        }
        for (symbol, sum) in std::mem::take(&mut self.symbols.sizes) {
            self.entry(symbol).size = self.extent(sum)? as u64;
        }
        for (symbol, label) in std::mem::take(&mut self.symbols.synonyms) {
            if self.entry(symbol).size == 0 {
                self.entry(symbol).size = self.entry(label).size;
            }
        }
        self.settle_versions()
    }

    /// Reads `name,`.
    fn subject(&mut self) -> Result<u32> {
        let name = self.cursor.name()?;
        self.cursor.expect(",").map(|()| self.symbol(name))
    }

    /// Reads the operands of a directive about symbols, if this is one.
    pub(super) fn symbol_directive(&mut self, directive: &str) -> Option<Result<()>> {
        Some(match directive {
            ".globl" | ".global" => self.mark(|symbol| symbol.binding = symbol.binding.max(elf::STB_GLOBAL)),
            ".weak" => self.mark(|symbol| symbol.binding = elf::STB_WEAK),
            ".hidden" => self.mark(|symbol| symbol.visibility = elf::STV_HIDDEN),
            ".protected" => self.mark(|symbol| symbol.visibility = elf::STV_PROTECTED),
            ".internal" => self.mark(|symbol| symbol.visibility = elf::STV_INTERNAL),
            ".local" => self.mark(|symbol| symbol.binding = elf::STB_LOCAL),
            ".symver" => self.version(),
            ".lcomm" => self.common(true),
            ".set" | ".equ" | ".equiv" => self.subject().and_then(|symbol| self.assign(symbol)),
            ".type" => self.symbol_type(),
            ".size" => self.size(),
            ".comm" => self.common(false),
            _ => return None,
        })
    }

    fn mark(&mut self, change: fn(&mut Symbol)) -> Result<()> {
        self.list(|this| {
            let symbol = this.cursor.name().map(|name| this.symbol(name))?;
            change(this.entry(symbol));
            this.entry(symbol).is_listed = true;
            Ok(())
        })
    }

    fn symbol_type(&mut self) -> Result<()> {
        let symbol = self.subject()?;
        let mut names = [(elf::STT_FUNC, "STT_FUNC"), (elf::STT_OBJECT, "STT_OBJECT")].into_iter();
        let named = names.find(|(_, name)| self.cursor.eat_word(name)).map(|(ty, _)| ty);
        let ty = named.or_else(|| self.tag(&SYMBOL_TYPES)).or_else(|| self.tag(&[(elf::STT_NOTYPE, "notype")]));
        let ty = ty.ok_or_else(|| self.cursor.expected("a type, such as `@function`"))?;
        let entry = self.entry(symbol);
        entry.ty = if entry.ty == elf::STT_TLS { entry.ty } else { ty };
        Ok(())
    }

    fn size(&mut self) -> Result<()> {
        let size = (self.subject()?, self.expression()?);
        self.symbols.sizes.push(size);
        Ok(())
    }

    /// Reads `name, name@version`, which gives a symbol another name that the linker reads a version from.
    fn version(&mut self) -> Result<()> {
        let (place, symbol, name) = (self.cursor.place(), self.subject()?, self.cursor.field()?);
        self.symbols.versions.push((symbol, name, place));
        Ok(())
    }

    /// A definition gets its version as a second symbol. A reference is renamed, as is either by `@@@`.
    fn settle_versions(&mut self) -> Result<()> {
        for (symbol, name, place) in std::mem::take(&mut self.symbols.versions) {
            let original = *self.entry(symbol);
            if !name.contains(&b'@') || name.contains(&0) {
                return Err(Error::at(place, "expected a name with `@`, `@@` or `@@@` before its version"));
            } else if let Some(at) = name.windows(3).position(|signs| signs == b"@@@") {
                let signs = if original.home == Home::Undefined { 1 } else { 2 };
                self.symbols.renamed.push((symbol, [&name[..at + signs], &name[at + 3..]].concat().into()));
            } else if original.home == Home::Undefined {
                self.symbols.renamed.push((symbol, name));
            } else {
                let versioned = self.symbol(name);
                *self.entry(versioned) = original;
            }
        }
        Ok(())
    }

    fn common(&mut self, is_local: bool) -> Result<()> {
        let (place, symbol, size) = (self.cursor.place(), self.subject()?, self.number()?);
        let log2 = if self.cursor.eat(",") { self.power_of_two()? } else { 0 };
        let entry = self.entry(symbol);
        (entry.size, entry.ty) = (size, elf::STT_OBJECT);
        if !(is_local || entry.is_listed && entry.binding == elf::STB_LOCAL) {
            return self.define(symbol, Home::Common, 1 << log2, place);
        }
        self.elsewhere(b".bss", place, |this| {
            let gap = this.object.require_alignment(log2);
            this.repeat(&[0], gap, place)?;
            let (home, offset) = (Home::Section(this.object.current), this.object.section().size());
            this.define(symbol, home, offset, place)?;
            this.repeat(&[0], size, place)
        })
    }
}
