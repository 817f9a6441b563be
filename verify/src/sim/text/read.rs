//! Reads a module's functions, scopes, labels and statements.

use super::cursor::{Cursor, without_comments};
use super::declare::{Initializer, KINDS};
use super::{CODE, Function, Listing, Named, Scope, Statement, Variable};
use crate::sim::Simulator;
use crate::sim::fault::Result;
use crate::sim::load::Symbols;
use crate::sim::memory::{Memory, Permission};

/// The size of an entry of a list of labels.
const ENTRY_BYTES: u64 = 8;

pub struct Reader<'a, 'm> {
    pub(super) simulator: &'m Simulator<'m>,
    pub(super) memory: &'m mut Memory,
    pub(super) symbols: Symbols,
    pub(super) cursor: Cursor<'a>,
    pub(super) listing: Listing,
    pub(super) scope: usize,
    /// The function that is being read.
    pub(super) function: Function,
    pub(super) initializers: Vec<Initializer<'a>>,
    /// The entries of lists of labels: where each goes, and the label with its scope.
    entries: Vec<(u64, usize, Cursor<'a>)>,
}

impl Listing {
    /// Reads a module, and puts its variables in memory.
    pub fn read(simulator: &Simulator, text: &str, memory: &mut Memory) -> Result<(Listing, Symbols)> {
        let source = without_comments(text);
        let mut reader = Reader {
            simulator,
            memory,
            symbols: Symbols::default(),
            cursor: Cursor { source: &source, at: 0 },
            listing: Listing { scopes: vec![Scope::default()], ..Listing::default() },
            scope: 0,
            function: Function::default(),
            initializers: vec![],
            entries: vec![],
        };
        while !reader.cursor.rest().is_empty() || reader.scope != 0 {
            reader.item()?;
        }
        std::mem::take(&mut reader.initializers).into_iter().try_for_each(|it| reader.initialize(it))?;
        let Reader { listing, mut symbols, entries, .. } = reader;
        for (place, scope, mut cursor) in entries {
            let Some(Named::Address { address, .. }) = listing.named(scope, cursor.word()) else {
                return Err(cursor.expected("a label"));
            };
            memory.patch(place, ENTRY_BYTES)?.copy_from_slice(&address.to_le_bytes());
        }
        symbols.sort();
        Ok((Listing { source, ..listing }, symbols))
    }
}

impl Reader<'_, '_> {
    /// One directive, declaration, label, brace or statement.
    fn item(&mut self) -> Result<()> {
        let (is_inside, mut ahead) = (self.scope != 0, self.cursor);
        match ahead.word() {
            ".version" | ".target" | ".address_size" | ".file" | ".loc" => {
                self.cursor = ahead;
                self.cursor.until(&['\n']);
            }
            ".visible" | ".extern" | ".weak" | ".common" => self.cursor = ahead,
            ".section" => self.skip_past('}')?,
            ".pragma" => self.skip_past(';')?,
            ".func" | ".entry" if !is_inside => self.function_head()?,
            ".alias" => {
                let (alias, _, name) = (ahead.name()?, ahead.expect(',')?, ahead.name()?);
                let named = self.listing.named(0, name).ok_or_else(|| ahead.expected("a function"))?;
                self.listing.scopes[0].names.insert(alias.into(), named);
                self.skip_past(';')?;
            }
            word if KINDS.contains(&word) => {
                let heading = self.heading()?;
                while self.declare(heading).map(|_| self.cursor.eat(','))? {}
                self.cursor.expect(';')?;
            }
            _ if !is_inside => return Err(self.cursor.expected("a directive")),
            "" if self.cursor.eat('{') => self.open_scope(),
            "" if self.cursor.eat('}') => self.close_scope(),
            name if !name.is_empty() && ahead.eat(':') => {
                self.cursor = ahead;
                self.label(name)?;
            }
            _ => {
                self.cursor.rest();
                self.listing.statements.push(Statement { text: self.cursor.until(&[';']), scope: self.scope });
                self.cursor.expect(';')?;
            }
        }
        Ok(())
    }

    pub(super) fn skip_past(&mut self, mark: char) -> Result<()> {
        self.cursor.until(&[mark]);
        self.cursor.expect(mark)
    }

    fn here(&self) -> u64 {
        CODE + self.listing.statements.len() as u64
    }

    fn open_scope(&mut self) {
        self.listing.scopes.push(Scope { parent: Some(self.scope), ..Scope::default() });
        self.scope = self.listing.scopes.len() - 1;
    }

    fn close_scope(&mut self) {
        let inner = self.scope;
        self.scope = self.listing.scopes[inner].parent.unwrap_or(0);
        if self.scope == 0 {
            self.listing.statements.push(Statement { text: self.cursor.at..self.cursor.at, scope: inner });
            let function = std::mem::take(&mut self.function);
            self.symbols.define(function.entry, &function.name, self.here() - function.entry);
            self.listing.functions.push(function);
        }
    }

    /// All of a function up to its body, whose scope is left open.
    fn function_head(&mut self) -> Result<()> {
        self.function =
            Function { is_kernel: self.cursor.word() == ".entry", entry: self.here(), ..Function::default() };
        self.open_scope();
        if self.cursor.peek() == ".attribute" {
            self.skip_past(')')?;
        }
        self.function.results = self.parameters()?;
        self.function.name = self.cursor.name()?.to_owned();
        self.function.parameters = self.parameters()?;
        self.cursor.until(&['{', ';']);
        let (name, names) = (&*self.function.name, &mut self.listing.scopes[0].names);
        if self.cursor.eat('{') {
            names.insert(name.into(), Named::Address { address: self.function.entry, window: 0 });
            return Ok(());
        }
        if !names.contains_key(name) {
            let address = self.memory.reserve(0, 16, Permission::Read)?;
            self.symbols.undefined.insert(address, name.to_owned());
            names.insert(name.into(), Named::Address { address, window: 0 });
        }
        self.scope = 0;
        self.cursor.expect(';')
    }

    fn parameters(&mut self) -> Result<Vec<Variable>> {
        let mut parameters = vec![];
        if self.cursor.eat('(') {
            while !self.cursor.eat(')') {
                let Named::Frame(parameter) = self.heading().and_then(|heading| self.declare(heading))? else {
                    return Err(self.cursor.expected("a parameter in `.param`"));
                };
                parameters.push(parameter);
                self.cursor.eat(',');
            }
        }
        Ok(parameters)
    }

    /// A label names the next statement, a list of labels, or something that only the assembler needs.
    fn label(&mut self, name: &str) -> Result<()> {
        let mut address = self.here();
        match self.cursor.peek() {
            ".branchtargets" => {
                let mut labels = vec![];
                self.cursor.word();
                while labels.is_empty() || self.cursor.eat(',') {
                    labels.push(self.cursor);
                    self.cursor.name()?;
                }
                address = self.memory.zeros(labels.len() as u64 * ENTRY_BYTES, ENTRY_BYTES, Permission::Read)?;
                let places = (address..).step_by(ENTRY_BYTES as usize);
                self.entries.extend(places.zip(labels).map(|(place, label)| (place, self.scope, label)));
                self.cursor.expect(';')?;
            }
            ".callprototype" | ".calltargets" => self.skip_past(';')?,
            _ => {}
        }
        self.listing.scopes[self.scope].names.insert(name.into(), Named::Address { address, window: 0 });
        Ok(())
    }
}
