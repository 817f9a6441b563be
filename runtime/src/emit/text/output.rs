//! A buffer of assembly text that knows the names of a module's symbols and labels.

use cranelift_entity::PrimaryMap;
use girih_tables::Tables;

use super::spell::{Spell, is_plain, starts_oddly};
use crate::emit::walk::{Label, Name};
use crate::emit::{Emitter, needs_escape, routine_name};
use crate::ir::{Linkage, Module, Reference, Symbol, SymbolId};

/// Assembly text, and what is needed to name things in it.
pub(in crate::emit) struct Output<'a> {
    pub text: Vec<u8>,
    /// The undefined symbols that it names, with repeats.
    pub imports: Vec<SymbolId>,
    /// The number of the function whose labels it names.
    pub function: u32,
    pub module: &'a Module,
    pub spellings: &'a Spellings,
    pub tables: &'static Tables,
}

impl Spell for Output<'_> {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.text
    }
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
            spellings: emitter.spellings(),
            tables: emitter.subtarget.tables,
        }
    }

    pub fn symbol(&mut self, id: SymbolId) -> &mut Self {
        let symbol = &self.module.symbols[id];
        self.prefixed_name(prefixes(self.tables, symbol), &symbol.name, self.spellings[id] == Spelling::Plain)
    }

    /// Writes a label of the current function.
    pub fn local(&mut self, kind: &str, number: u32) -> &mut Self {
        let (prefix, function) = (self.tables.object.assembly.private_prefix, self.function);
        self.put(prefix).number(function).put(kind).number(number)
    }

    pub fn block(&mut self, number: u32) -> &mut Self {
        self.local("_", number)
    }

    pub fn point(&mut self, name: Name) -> &mut Self {
        let prefix = self.tables.object.assembly.private_prefix;
        match name {
            Name::Reference(reference) => self.reference(reference),
            Name::Code(function, position) => self.put(prefix).number(function.as_u32()).put("_").number(position.0),
            Name::Label(Label { kind, number }) => self.put(prefix).number(number).put("_").put(kind),
        }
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
            Reference::Port(..) => unreachable!("only a virtual instruction set declares ports"),
        }
    }
}

/// What comes before a symbol's name in text.
pub(in crate::emit) fn prefixes(tables: &Tables, symbol: &Symbol) -> [&'static str; 2] {
    let private = tables.object.assembly.private_prefix;
    match (symbol.linkage, symbol.name.first()) {
        // A digit after the prefix is kept for the compiler's own labels.
        (Linkage::Private, Some(b'0'..=b'9' | b'$')) => [private, "$"],
        (Linkage::Private, _) => [private, ""],
        _ => ["", ""],
    }
}
