//! Flattens `foreach` and `if { … }`, and gathers the definitions.

use super::ast::{Decl, Definition, Description, Expr, Modifier};
use super::definitions::Definitions;
use super::parse::Item;
use super::read::count;
use super::substitute::{Rewriter, Variables};
use crate::source::FileId;
use crate::{Code, Diagnostic, Diagnostics, Result};

/// The most times that the bodies of `foreach` items may be repeated in all.
const MAX_REPEATS: usize = 1 << 17;

/// Flattens the items of all layers, which begin with these files.
pub(super) fn expand(items: Vec<Item>, first_files: Vec<FileId>) -> Result<Description, Diagnostics> {
    // Order does not matter, so a `foreach` may use a list that is defined after it.
    let (definitions, others) = items.into_iter().partition(|item| matches!(item, Item::Definition(_)));
    let mut expander = Expander::default();
    expander.description.definitions = Definitions::new(first_files);
    let mut declarations = Vec::new();
    expander.items(definitions, &[], &mut declarations);
    expander.items(others, &[], &mut declarations);
    expander.description.definitions.check(&mut expander.errors);
    expander.errors.finish(Description { declarations, ..expander.description })
}

#[derive(Default)]
struct Expander {
    description: Description,
    variables: Variables,
    repeats: usize,
    errors: Diagnostics,
}

impl Expander {
    fn items(&mut self, items: Vec<Item>, conditions: &[Expr], output: &mut Vec<Decl>) {
        for item in items {
            let result = self.item(item, conditions, output);
            self.errors.report(result);
        }
    }

    fn item(&mut self, item: Item, enclosing: &[Expr], output: &mut Vec<Decl>) -> Result<()> {
        match item {
            Item::Decl(mut decl, clauses) => {
                self.variables.decl(&mut decl)?;
                decl.conditions.splice(0..0, enclosing.iter().cloned());
                self.items(clauses, &[], &mut decl.clauses);
                output.push(*decl);
            }
            Item::Definition(definition) => self.define(definition, enclosing)?,
            Item::If { mut conditions, body } => {
                self.variables.exprs(&mut conditions)?;
                self.items(body, &[enclosing, &conditions].concat(), output);
            }
            Item::Foreach { variables, mut list, body } => {
                self.variables.expr(&mut list)?;
                for element in self.description.list(&list)? {
                    let values = if variables.len() == 1 { std::slice::from_ref(&element) } else { element.elements() };
                    if values.len() != variables.len() {
                        return Err(element.expected(&format!("a tuple of {}", count(variables.len(), "value"))));
                    }
                    self.repeats += 1;
                    if self.repeats > MAX_REPEATS {
                        return Err(Diagnostic::new(Code::Limit, list.span, "`foreach` repeats too many times"));
                    }
                    let outer = self.variables.0.len();
                    self.variables.0.extend(variables.iter().map(|name| name.text).zip(values.iter().cloned()));
                    self.items(body.clone(), enclosing, output);
                    self.variables.0.truncate(outer);
                }
            }
        }
        Ok(())
    }

    fn define(&mut self, mut definition: Definition, enclosing: &[Expr]) -> Result<()> {
        self.variables.name(&mut definition.name)?;
        self.variables.expr(&mut definition.value)?;
        let name = definition.name;
        if let (Some(condition), Some(Modifier::Override)) = (enclosing.first(), definition.modifier) {
            return Err(Diagnostic::new(
                Code::Malformed,
                name.span,
                format!("`{name}` cannot be replaced conditionally"),
            )
            .related(condition.span, "an `if` does not apply to definitions")
            .help("put the condition in the value: `if condition { a } else { b }`"));
        }
        self.description.definitions.add(definition)
    }
}
