//! A buffer of assembly text that knows how to write numbers, strings and names.

use cranelift_entity::PrimaryMap;
use girih_tables::Tables;

use crate::emit::{Emitter, needs_escape, routine_name};
use crate::ir::{Linkage, Module, Reference, Symbol, SymbolId};

/// Assembly text, and what is needed to name things in it.
pub(super) struct Output<'a> {
    pub text: Vec<u8>,
    /// The undefined symbols that it names, with repeats.
    pub imports: Vec<SymbolId>,
    /// The number of the function whose labels it names.
    pub function: u32,
    pub module: &'a Module,
    pub spellings: &'a Spellings,
    pub tables: &'static Tables,
}

/// Whether each byte may be part of a name without quotes.
const PLAIN: [bool; 256] = {
    let mut plain = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        plain[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    plain
};

fn is_plain(name: &[u8]) -> bool {
    name.iter().fold(true, |plain, &byte| plain & PLAIN[usize::from(byte)])
}

/// Whether an assembler would take a name for a number or for something of its own.
fn starts_oddly(name: &[u8]) -> bool {
    matches!(name, [] | [b'0'..=b'9' | b'$', ..] | [b'.'] | [b'.', b'0'..=b'9', ..])
}

/// How a symbol's name has to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::emit) enum Spelling {
    Plain,
    Quoted,
    /// In quotes, with escapes.
    Escaped,
    Impossible,
}

/// The spelling of each symbol, which is found once because names are long and are written often.
pub(in crate::emit) type Spellings = PrimaryMap<SymbolId, Spelling>;

impl Spelling {
    pub fn of(symbol: &Symbol) -> Spelling {
        let name = &*symbol.name;
        if is_plain(name) && (symbol.linkage == Linkage::Private || !starts_oddly(name)) {
            Spelling::Plain
        } else if name.contains(&b'\n') || name.contains(&0) || name == b"." {
            Spelling::Impossible
        } else if name.iter().copied().any(needs_escape) {
            Spelling::Escaped
        } else {
            Spelling::Quoted
        }
    }
}

impl<'a> Output<'a> {
    pub fn new(emitter: &'a Emitter, text: Vec<u8>) -> Output<'a> {
        Output {
            text,
            imports: vec![],
            function: 0,
            module: emitter.module,
            spellings: &emitter.spellings,
            tables: emitter.subtarget.tables,
        }
    }

    #[inline]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.text.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    /// Writes a number to add, with its sign, unless it is zero.
    pub fn addend(&mut self, addend: i64) -> &mut Self {
        match addend {
            0 => self,
            1.. => self.put("+").number(addend),
            _ => self.number(addend),
        }
    }

    #[inline]
    pub fn end_line(&mut self) {
        self.text.push(b'\n');
    }

    /// Writes any bytes as a string.
    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.text.push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.text.extend([b'\\', byte]),
                b' '..=b'~' => self.text.push(byte),
                _ => self.text.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.put("\"")
    }

    /// Writes a name that has no line break, in quotes if it needs them.
    pub fn name(&mut self, name: &[u8]) -> &mut Self {
        self.prefixed_name(["", ""], name, is_plain(name) && !starts_oddly(name))
    }

    fn prefixed_name(&mut self, prefixes: [&str; 2], name: &[u8], is_plain: bool) -> &mut Self {
        if is_plain {
            self.put(prefixes[0]).put(prefixes[1]).text.extend_from_slice(name);
            return self;
        }
        self.put("\"").put(prefixes[0]).put(prefixes[1]);
        for &byte in name {
            if needs_escape(byte) {
                self.text.push(b'\\');
            }
            self.text.push(byte);
        }
        self.put("\"")
    }

    pub fn symbol(&mut self, id: SymbolId) -> &mut Self {
        let symbol = &self.module.symbols[id];
        let private = self.tables.object.assembly.private_prefix;
        let prefixes = match (symbol.linkage, symbol.name.first()) {
            // A digit after the prefix is kept for the labels of functions.
            (Linkage::Private, Some(b'0'..=b'9' | b'$')) => [private, "$"],
            (Linkage::Private, _) => [private, ""],
            _ => ["", ""],
        };
        self.prefixed_name(prefixes, &symbol.name, self.spellings[id] == Spelling::Plain)
    }

    /// Writes a label of the current function.
    pub fn local(&mut self, kind: &str, number: u32) -> &mut Self {
        let (prefix, function) = (self.tables.object.assembly.private_prefix, self.function);
        self.put(prefix).number(function).put(kind).number(number)
    }

    pub fn block(&mut self, number: u32) -> &mut Self {
        self.local("_", number)
    }

    pub fn reference(&mut self, reference: Reference) -> &mut Self {
        match reference {
            Reference::Global(id) => {
                if !self.module.symbols[id].is_defined() {
                    self.imports.push(id);
                }
                self.symbol(id)
            }
            Reference::Routine(op) => self.name(routine_name(self.tables, op)),
            Reference::Pool(index) => self.local("_constant", index),
            Reference::JumpTable(index) => self.local("_table", index),
        }
    }
}
