//! A buffer of text that knows the description's phrases and the module's names.

use girih_tables::{Phrase, holes};

use super::Names;
use crate::Subtarget;
use crate::emit::text::spell::Spell;
use crate::emit::{Emitter, routine_name};
use crate::ir::{Linkage, Module, Port, Reference, SymbolId};

pub(super) struct Output<'a> {
    pub text: Vec<u8>,
    /// The symbols that it names, with repeats.
    pub named: Vec<SymbolId>,
    pub module: &'a Module,
    pub subtarget: &'a Subtarget,
    pub names: &'a Names<'a>,
}

impl Spell for Output<'_> {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.text
    }
}

impl<'a> Output<'a> {
    pub fn new(emitter: &'a Emitter, names: &'a Names, mut text: Vec<u8>) -> Output<'a> {
        text.clear();
        Output { text, named: vec![], module: emitter.module, subtarget: emitter.subtarget, names }
    }

    /// Writes a text, with what `hole` writes for each of its holes.
    pub fn fill(&mut self, text: &str, mut hole: impl FnMut(&mut Self, &str)) -> &mut Self {
        for (literal, name) in holes(text) {
            self.put(literal);
            if !name.is_empty() {
                hole(self, name);
            }
        }
        self
    }

    fn text_of(&self, phrase: Phrase) -> Option<&'static str> {
        self.subtarget.choose(self.names.syntax.phrases[phrase as usize])
    }

    /// Whether these features have a phrase.
    pub fn has(&self, phrase: Phrase) -> bool {
        self.text_of(phrase).is_some()
    }

    /// Writes a phrase, or nothing if these features lack it.
    pub fn phrase(&mut self, phrase: Phrase, hole: impl FnMut(&mut Self, &str)) -> &mut Self {
        self.fill(self.text_of(phrase).unwrap_or_default(), hole)
    }

    /// Writes a phrase that has no holes.
    pub fn word(&mut self, phrase: Phrase) -> &mut Self {
        self.phrase(phrase, |_, _| {})
    }

    /// Writes something for each item, with a separator between them.
    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, separator: &str, mut each: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.put(if index == 0 { "" } else { separator });
            each(self, item);
        }
    }

    pub fn linkage(&mut self, id: SymbolId) {
        let symbol = &self.module.symbols[id];
        let phrase = match symbol.linkage {
            Linkage::Internal | Linkage::Private => return,
            Linkage::Weak if symbol.is_defined() || self.module.attributes_of(id).is_some() => Phrase::Weak,
            _ if !symbol.is_defined() => Phrase::External,
            Linkage::Common if self.has(Phrase::Common) && self.is_ordinary_memory(symbol.space) => Phrase::Common,
            Linkage::Common | Linkage::Weak => Phrase::Weak,
            Linkage::External => Phrase::Visible,
        };
        self.word(phrase);
    }

    fn is_ordinary_memory(&self, space: u8) -> bool {
        let tables = self.subtarget.tables;
        tables.variable_space(space) == tables.variable_space(0)
    }

    /// Writes a symbol's own name.
    pub fn name(&mut self, id: SymbolId) -> &mut Self {
        self.text.extend_from_slice(&self.names.symbols[id]);
        self
    }

    /// Writes a name that only the current function or call knows.
    #[inline]
    pub fn local(&mut self, kind: &str, number: u32) -> &mut Self {
        self.put(self.subtarget.tables.object.assembly.private_prefix).put(kind).number(number)
    }

    pub fn port(&mut self, port: Port, index: u32) -> &mut Self {
        let kind = match port {
            Port::Parameter => "param",
            Port::Result => "result",
            Port::Argument => "arg",
            Port::Returned => "returned",
            Port::Slot => "slot",
        };
        self.local(kind, index)
    }

    /// Writes an address. That of an alias is written as what it names.
    pub fn address(&mut self, reference: Reference, mut offset: i64) -> &mut Self {
        match reference {
            Reference::Global(id) => {
                let (id, within) = self.module.resolve(id);
                offset = offset.wrapping_add(within);
                self.named.push(id);
                self.name(id)
            }
            Reference::Routine(op) => Spell::name(self, routine_name(self.subtarget.tables, op)),
            Reference::Pool(index) => self.local("constant", index),
            Reference::JumpTable(index) => self.local("table", index),
            Reference::Port(port, index) => self.port(port, index),
        };
        self.offset(offset)
    }

    /// Writes a number to add. It follows a plus even if it is negative.
    pub fn offset(&mut self, offset: i64) -> &mut Self {
        if offset == 0 { self } else { self.put("+").number(offset) }
    }
}
