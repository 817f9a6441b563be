//! Tables of names.

use rustc_hash::FxHashMap;

use crate::syntax::Name;
use crate::{Code, Diagnostic, Result, Span};

/// The names of one kind of thing, which is numbered in the order of declaration.
#[derive(Debug)]
pub struct Names<Id> {
    what: &'static str,
    count: usize,
    ids: FxHashMap<&'static str, (Id, Span)>,
}

impl<Id: Copy + TryFrom<usize>> Names<Id> {
    /// An empty table, whose errors call its things `what`.
    pub fn new(what: &'static str) -> Self {
        Names { what, count: 0, ids: FxHashMap::default() }
    }

    /// Declares the next thing.
    pub fn add(&mut self, name: Name) -> Result<Id> {
        let full = |_| Diagnostic::new(Code::Limit, name.span, format!("the tables cannot hold another {}", self.what));
        let id = Id::try_from(self.count).map_err(full)?;
        self.alias(name, id)?;
        self.count += 1;
        Ok(id)
    }

    /// Gives a thing another name.
    pub fn alias(&mut self, name: Name, id: Id) -> Result<()> {
        if let Some(&(_, first)) = self.ids.get(name.text) {
            return Err(Diagnostic::duplicate(self.what, name.text, name.span, first));
        }
        self.ids.insert(name.text, (id, name.span));
        Ok(())
    }

    /// The thing with a name, if there is one.
    pub fn find(&self, name: &str) -> Option<Id> {
        self.ids.get(name).map(|&(id, _)| id)
    }

    /// The thing with a name.
    pub fn get(&self, name: Name) -> Result<Id> {
        self.find(name.text).ok_or_else(|| Diagnostic::unknown(self.what, name.text, name.span, self.all()))
    }

    /// Every name, in no particular order.
    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        self.ids.keys().copied()
    }
}
