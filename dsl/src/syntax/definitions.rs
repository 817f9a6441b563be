//! Which `let`, `fn` or `type` a name means.
//!
//! A layer sees its own names and those of the layers below, so a name that it adds changes nothing there, and one that
//! the prelude gains cannot break it. Only an `override` reaches down.

use rustc_hash::FxHashMap;

use super::ast::{Definition, DefinitionKind, Layer, Modifier};
use super::read::count;
use crate::source::{FileId, Span};
use crate::{Code, Diagnostic, Diagnostics, Result};

/// The definitions of all layers.
#[derive(Debug, Default)]
pub struct Definitions {
    /// Those of each name, earliest layer first.
    by_name: FxHashMap<&'static str, Vec<Definition>>,
    /// The first file of each layer.
    first_files: Vec<FileId>,
}

impl Definitions {
    pub(super) fn new(first_files: Vec<FileId>) -> Definitions {
        Definitions { first_files, ..Definitions::default() }
    }

    /// What a name means where it is written.
    pub fn get(&self, name: &str, at: Span) -> Option<&Definition> {
        let all = self.by_name.get(name)?;
        let layer = Layer((self.first_files.partition_point(|&first| first <= at.file) - 1) as u8);
        let (seen, later) = all.split_at(all.partition_point(|definition| definition.layer <= layer));
        let overrides = later.iter().take_while(|definition| definition.modifier == Some(Modifier::Override));
        overrides.last().or(seen.last())
    }

    /// What a name means in the last layer.
    pub fn latest(&self, name: &str) -> Option<&Definition> {
        self.by_name.get(name)?.last()
    }

    /// Every definition that the last layer sees.
    pub fn values(&self) -> impl Iterator<Item = &Definition> {
        self.by_name.values().filter_map(|all| all.last())
    }

    /// Every name.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.by_name.keys().copied()
    }

    pub(super) fn add(&mut self, definition: Definition) -> Result<()> {
        let (name, all) = (definition.name, self.by_name.entry(definition.name.text).or_default());
        match all.binary_search_by_key(&definition.layer, |other| other.layer) {
            Ok(first) => Err(Diagnostic::duplicate("the name", name.text, name.span, all[first].name.span)),
            Err(position) => {
                all.insert(position, definition);
                Ok(())
            }
        }
    }

    /// Reports each `override` that replaces nothing or something unlike it, and each setting replaced without one.
    pub(super) fn check(&self, errors: &mut Diagnostics) {
        let mut found: Vec<Diagnostic> = (self.by_name.values())
            .flat_map(|all| (0..all.len()).filter_map(|index| self.fault(&all[index], &all[..index])))
            .collect();
        found.sort_by_key(|error| error.span);
        found.into_iter().for_each(|error| errors.push(error));
    }

    fn fault(&self, definition: &Definition, below: &[Definition]) -> Option<Diagnostic> {
        let (name, is_override) = (definition.name, definition.modifier == Some(Modifier::Override));
        let Some(first) = below.iter().rfind(|other| other.modifier != Some(Modifier::Override)) else {
            let earlier = self.by_name.values().map(|all| &all[0]).filter(|other| other.layer < definition.layer);
            return is_override.then(|| {
                Diagnostic::unknown("setting", name.text, name.span, earlier.map(|other| other.name.text))
                    .label("no earlier layer has this to override")
            });
        };
        let error = |code, message| Diagnostic::new(code, name.span, message).related(first.name.span, "defined here");
        if !is_override {
            return (first.modifier == Some(Modifier::Setting)).then(|| {
                error(Code::Duplicate, format!("`{name}` is a setting of an earlier layer"))
                    .help("write `override` before this to change the setting, or give it another name")
            });
        }
        let form = |definition: &Definition| match definition.kind {
            DefinitionKind::Let => "a `let`".to_owned(),
            DefinitionKind::Type => "a `type`".to_owned(),
            DefinitionKind::Fn => format!("a `fn` of {}", count(definition.parameters.len(), "argument")),
        };
        (form(definition) != form(first))
            .then(|| error(Code::Mismatch, format!("{} cannot override {}", form(definition), form(first))))
    }
}
