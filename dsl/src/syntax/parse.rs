//! From text to items.

use pest::Parser as _;
use pest::error::{ErrorVariant, InputLocation};

use super::ast::{Decl, Definition, DefinitionKind, Expr, ExprKind, Layer, Modifier, Name};
use crate::source::{FileId, Span, intern};
use crate::{Code, Diagnostic, Result};

#[derive(pest_derive::Parser)]
#[grammar = "grammar.pest"]
pub(super) struct Grammar;

pub(super) type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// An item or a clause as it is written.
#[derive(Clone, Debug)]
pub(super) enum Item {
    /// A declaration, whose clauses are still items.
    Decl(Box<Decl>, Vec<Item>),
    Definition(Definition),
    Foreach {
        variables: Vec<Name>,
        list: Expr,
        body: Vec<Item>,
    },
    If {
        conditions: Vec<Expr>,
        body: Vec<Item>,
    },
}

/// Builds the tree of one file.
#[derive(Clone, Copy)]
pub(super) struct Parser {
    pub file: FileId,
    pub layer: Layer,
}

/// The parts of a pair, without the punctuation that is named only for errors.
pub(super) fn parts(pair: Pair<'_>) -> impl Iterator<Item = Pair<'_>> {
    use Rule::*;
    pair.into_inner().filter(|part| {
        let rule = part.as_rule();
        !matches!(rule, close_angle | close_brace | close_bracket | close_paren | comma | equals | semicolon | EOI)
            && !matches!(rule, keyword_else | keyword_if | keyword_in | keyword_next | keyword_while)
    })
}

/// The next part, which the grammar guarantees.
pub(super) fn next<'a>(parts: &mut impl Iterator<Item = Pair<'a>>) -> Pair<'a> {
    parts.next().expect("the grammar has this part")
}

impl Parser {
    pub fn parse(self, text: &str) -> Result<Vec<Item>> {
        let mut pairs = Grammar::parse(Rule::file, text).map_err(|error| self.syntax_error(text, error))?;
        self.items(next(&mut pairs))
    }

    pub fn span(self, pair: &Pair) -> Span {
        Span { file: self.file, start: pair.as_span().start() as u32, end: pair.as_span().end() as u32 }
    }

    pub fn name(self, pair: Pair) -> Name {
        Name { text: intern(pair.as_str()), span: self.span(&pair) }
    }

    pub fn names(self, pair: Pair) -> Vec<Name> {
        parts(pair).map(|name| self.name(name)).collect()
    }

    fn items(self, pair: Pair) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in parts(pair) {
            match item.as_rule() {
                Rule::conditional | Rule::clause_conditional => self.conditional(item, &mut items)?,
                Rule::foreach | Rule::clause_foreach => items.push(self.foreach(item)?),
                Rule::constant => items.push(self.definition(DefinitionKind::Let, item)?),
                Rule::function => items.push(self.definition(DefinitionKind::Fn, item)?),
                Rule::type_alias => items.push(self.definition(DefinitionKind::Type, item)?),
                _ => items.push(self.declaration(item)?),
            }
        }
        Ok(items)
    }

    fn foreach(self, pair: Pair) -> Result<Item> {
        let parts = &mut parts(pair);
        let variables = self.names(next(parts));
        Ok(Item::Foreach { variables, list: self.expr(next(parts))?, body: self.items(next(parts))? })
    }

    /// Each branch of an `if … else` chain becomes an item that also requires the earlier tests to fail.
    fn conditional(self, pair: Pair, items: &mut Vec<Item>) -> Result<()> {
        let (mut failed, mut test) = (Vec::new(), None);
        for part in parts(pair) {
            if part.as_rule() == Rule::guard {
                test = Some(self.guard(part)?);
            } else {
                let conditions = failed.iter().cloned().chain(test.clone()).collect();
                items.push(Item::If { conditions, body: self.items(part)? });
                failed.extend(test.take().map(Expr::negated));
            }
        }
        Ok(())
    }

    fn guard(self, pair: Pair) -> Result<Expr> {
        let parts = &mut parts(pair);
        match next(parts) {
            keyword if keyword.as_rule() == Rule::keyword_unless => Ok(self.expr(next(parts))?.negated()),
            test => self.expr(test),
        }
    }

    fn definition(self, kind: DefinitionKind, pair: Pair) -> Result<Item> {
        let parts = &mut parts(pair).peekable();
        let modifier = parts.next_if(|part| part.as_rule() == Rule::modifier);
        let modifier =
            modifier.map(|word| if word.as_str() == "setting" { Modifier::Setting } else { Modifier::Override });
        let name = self.name(next(parts));
        let parameters = if kind == DefinitionKind::Fn { self.names(next(parts)) } else { Vec::new() };
        let (mut value, mut choices) = (self.expr(next(parts))?, Vec::new());
        while let Some(guard) = parts.next() {
            choices.push((self.guard(guard)?, std::mem::replace(&mut value, self.expr(next(parts))?)));
        }
        let value = self.choice(choices, Some(value))?;
        Ok(Item::Definition(Definition { kind, modifier, name, parameters, value, layer: self.layer }))
    }

    fn declaration(self, pair: Pair) -> Result<Item> {
        let (rule, whole) = (pair.as_rule(), self.span(&pair));
        let first_word = pair.as_str().find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0) as u32;
        let mut parts = parts(pair);
        let implied = |text| Name { text, span: Span { end: whole.start + first_word, ..whole } };
        let keyword = match rule {
            Rule::enumeration => implied("enum"),
            Rule::arm => implied("arm"),
            _ => self.name(next(&mut parts)),
        };
        let (mut decl, mut clauses) = (Box::new(Decl::new(keyword, self.layer)), Vec::new());
        for part in parts {
            match part.as_rule() {
                Rule::name if decl.head.is_empty() => decl.head.push(self.name(part).into()),
                Rule::name => decl.values.push(self.name(part).into()),
                Rule::head => decl.head = self.exprs(part)?,
                Rule::returns => decl.returns = Some(self.inner_expr(part)?),
                Rule::guard => decl.conditions.push(self.guard(part)?),
                Rule::values => decl.values = self.exprs(part)?,
                Rule::message => decl.message = Some(self.inner_expr(part)?.string()?),
                Rule::result => decl.result = Some(self.inner_expr(part)?),
                Rule::clauses => clauses = self.items(part)?,
                _ => decl.result = Some(self.expr(part)?),
            }
        }
        decl.span = decl.head.last().map_or(keyword.span, |last| keyword.span.to(last.span));
        Ok(Item::Decl(decl, clauses))
    }

    /// The nested `if`s that take the first choice whose test holds.
    pub fn choice(self, choices: Vec<(Expr, Expr)>, fallback: Option<Expr>) -> Result<Expr> {
        if let Some((test, _)) = choices.get(super::parse_expr::MAX_OPERATORS) {
            return Err(Diagnostic::new(Code::Limit, test.span, "too many alternatives in one expression"));
        }
        let nested = choices.into_iter().rfold(fallback, |otherwise, (test, then)| {
            let span = test.span.to(otherwise.as_ref().unwrap_or(&then).span);
            let (test, then, otherwise) = (Box::new(test), Box::new(then), otherwise.map(Box::new));
            Some(Expr { kind: ExprKind::If { test, then, otherwise }, span })
        });
        Ok(nested.expect("the grammar has a choice or a fallback"))
    }

    fn syntax_error(self, text: &str, error: pest::error::Error<Rule>) -> Diagnostic {
        let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
        let rest = &text[start..];
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let found = &rest[..word.max(rest.chars().next().map_or(0, char::len_utf8))];
        let span = Span { file: self.file, start: start as u32, end: (start + found.len()) as u32 };
        let ErrorVariant::ParsingError { positives, negatives } = error.variant else {
            return Diagnostic::new(Code::Syntax, span, error.variant.message());
        };
        if negatives.contains(&Rule::too_deep) {
            return Diagnostic::new(Code::Limit, span, "this is nested too deeply").help("name a part with `fn`");
        }
        let found = match found {
            "" => "end of the file".to_owned(),
            "\"" if !rest[1..].contains('"') => "string that never ends".to_owned(),
            _ => format!("`{}`", if found == "\"" { found.to_owned() } else { found.escape_debug().to_string() }),
        };
        let mut expected: Vec<_> = positives.into_iter().filter_map(describe).collect();
        expected.sort_unstable();
        expected.dedup();
        let error = Diagnostic::new(Code::Syntax, span, format!("unexpected {found}"));
        match expected.split_last() {
            None => error,
            Some((last, [])) => error.label(format!("expected {last}")),
            Some((last, others)) => error.label(format!("expected {} or {last}", others.join(", "))),
        }
    }
}

/// What an error calls a rule. Optional continuations, such as operators, would only bury the likely cause.
fn describe(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::semicolon | Rule::terminator => "`;`",
        Rule::comma | Rule::rest => "`,`",
        Rule::equals => "`=`",
        Rule::close_angle => "`>`",
        Rule::close_brace => "`}`",
        Rule::close_bracket => "`]`",
        Rule::close_paren => "`)`",
        Rule::block | Rule::items | Rule::clauses => "`{`",
        Rule::result => "`=>`",
        Rule::keyword_else => "`else`",
        Rule::keyword_in => "`in`",
        Rule::keyword_next => "`next`",
        Rule::keyword_while => "`while`",
        Rule::name | Rule::names => "a name",
        Rule::string => "a string",
        Rule::declaration | Rule::file => "a declaration",
        Rule::expr | Rule::element | Rule::argument | Rule::effect | Rule::value | Rule::application => "an expression",
        Rule::type_expr | Rule::type_argument => "a type",
        _ => return None,
    })
}
