//! Helpers for reading declarations and expressions, with the errors for those of the wrong form.

use super::ast::{BinaryOp, Block, Decl, Description, Expr, ExprKind, Head, Layer, Name, Statement};
use crate::source::{Span, intern};
use crate::{Code, Diagnostic, Result};

/// The most elements that a range may have.
const MAX_RANGE: u128 = 1 << 12;

/// An optional part of a [`Decl`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// `-> type`.
    Returns,
    /// `= values`.
    Values,
    /// `if condition`.
    Condition,
    /// `: "message"`.
    Message,
    /// `=> result`, or a body of statements.
    Result,
    /// `{ clauses }`.
    Clauses,
}

impl Description {
    /// The declarations with a keyword, earliest layer first.
    pub fn all<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a Decl> {
        self.declarations.iter().filter(move |decl| decl.keyword.text == keyword)
    }

    /// The one declaration with a keyword in the latest layer that has any.
    pub fn latest(&self, keyword: &str) -> Result<Option<&Decl>> {
        let matching = self.declarations.iter().filter(|decl| decl.keyword.text == keyword);
        let layer = matching.clone().map(|decl| decl.layer).max();
        at_most_one(matching.filter(|decl| Some(decl.layer) == layer))
    }

    /// Where to report that something is absent from the whole description: at its `target` item.
    pub fn span(&self) -> Span {
        self.all("target").last().map_or(self.start, |decl| decl.span)
    }

    /// The elements of `[a, b]`, `x0..x7`, `a + b`, or the name of such a list.
    pub fn list(&self, expr: &Expr) -> Result<Vec<Expr>> {
        self.list_within(expr, &mut Vec::new())
    }

    /// The expressions, with each range and each name of a list replaced by its elements.
    pub fn splice<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Expr>> {
        let elements = |expr: &Expr| match expr.kind {
            ExprKind::Name(name) if self.definitions.get(name, expr.span).is_some() => {
                self.list(expr).or(Ok(vec![expr.clone()]))
            }
            ExprKind::List(_) | ExprKind::Range(..) => self.list(expr),
            _ => Ok(vec![expr.clone()]),
        };
        Ok(exprs.into_iter().map(elements).collect::<Result<Vec<_>>>()?.concat())
    }

    fn list_within(&self, expr: &Expr, open: &mut Vec<&'static str>) -> Result<Vec<Expr>> {
        match &expr.kind {
            ExprKind::List(elements) => Expr::flatten(elements),
            ExprKind::Range(..) => Expr::flatten([expr]),
            ExprKind::Binary(BinaryOp::Add, left, right) => {
                let list = [self.list_within(left, open)?, self.list_within(right, open)?].concat();
                if list.len() as u128 > MAX_RANGE {
                    return Err(Diagnostic::new(Code::Limit, expr.span, "this list is too long"));
                }
                Ok(list)
            }
            &ExprKind::Name(name) if open.contains(&name) => {
                Err(Diagnostic::new(Code::Recursive, expr.span, format!("`{name}` is defined in terms of itself")))
            }
            &ExprKind::Name(name) => {
                let unknown = || Diagnostic::unknown("list", name, expr.span, self.definitions.names());
                open.push(name);
                let list = self.list_within(&self.definitions.get(name, expr.span).ok_or_else(unknown)?.value, open);
                open.pop();
                list
            }
            _ => Err(expr.expected("a list")),
        }
    }
}

fn at_most_one<'a>(mut decls: impl Iterator<Item = &'a Decl>) -> Result<Option<&'a Decl>> {
    match (decls.next(), decls.next()) {
        (Some(first), Some(second)) => {
            let message = format!("there can be only one `{}`", first.keyword);
            Err(Diagnostic::new(Code::Duplicate, second.span, message).related(first.span, "the first is here"))
        }
        (first, _) => Ok(first),
    }
}

impl Decl {
    /// A declaration with nothing but its keyword.
    pub fn new(keyword: Name, layer: Layer) -> Decl {
        Decl {
            keyword,
            head: Vec::new(),
            returns: None,
            values: Vec::new(),
            conditions: Vec::new(),
            message: None,
            result: None,
            clauses: Vec::new(),
            layer,
            span: keyword.span,
        }
    }

    /// The error for a declaration of the wrong form, with an example of the right one.
    pub fn malformed(&self, example: &str) -> Diagnostic {
        Diagnostic::new(Code::Malformed, self.span, format!("malformed `{}`", self.keyword))
            .help(format!("write it like `{example}`"))
    }

    /// Checks that it has no optional parts but these, so that nothing written is ignored.
    pub fn takes(&self, allowed: &[Part]) -> Result<&Self> {
        let present = [
            (Part::Returns, "`->`", self.returns.as_ref().map(|expr| expr.span)),
            (Part::Values, "`=`", self.values.first().map(|expr| expr.span)),
            (Part::Condition, "condition", self.conditions.first().map(|expr| expr.span)),
            (Part::Message, "message", self.message.map(|_| self.span)),
            (Part::Result, "right side", self.result.as_ref().map(|expr| expr.span)),
            (Part::Clauses, "clauses", self.clauses.first().map(|clause| clause.span)),
        ];
        for (part, what, span) in present {
            if let Some(span) = span.filter(|_| !allowed.contains(&part)) {
                return Err(Diagnostic::new(Code::Malformed, span, format!("`{}` takes no {what}", self.keyword)));
            }
        }
        Ok(self)
    }

    /// Checks that its clauses have no keywords but these.
    pub fn only(&self, keywords: &[&str]) -> Result<&Self> {
        let Some(stray) = self.clauses.iter().find(|clause| !keywords.contains(&clause.keyword.text)) else {
            return Ok(self);
        };
        Err(Diagnostic::unknown("clause", stray.keyword.text, stray.keyword.span, keywords.iter().copied())
            .note(format!("`{}` takes: {}", self.keyword, keywords.join(", "))))
    }

    /// Its clauses with a keyword.
    pub fn all<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a Decl> {
        self.clauses.iter().filter(move |clause| clause.keyword.text == keyword)
    }

    /// Its one clause with a keyword, if it has any.
    pub fn optional(&self, keyword: &str) -> Result<Option<&Decl>> {
        at_most_one(self.clauses.iter().filter(|clause| clause.keyword.text == keyword))
    }

    /// Its one clause with a keyword.
    pub fn required(&self, keyword: &str) -> Result<&Decl> {
        let missing =
            || Diagnostic::new(Code::Missing, self.span, format!("this `{}` needs `{keyword}`", self.keyword));
        self.optional(keyword)?.ok_or_else(missing)
    }

    /// Whether it has the clause `keyword;`.
    pub fn flag(&self, keyword: &str) -> Result<bool> {
        let Some(clause) = self.optional(keyword)? else { return Ok(false) };
        clause.takes(&[])?.exactly::<0>()?;
        Ok(true)
    }

    /// The expression in its clause `keyword expression;`, if it has that.
    pub fn setting(&self, keyword: &str) -> Result<Option<&Expr>> {
        self.optional(keyword)?.map(|clause| clause.takes(&[])?.single()).transpose()
    }

    /// Its head, which has to be `N` expressions.
    pub fn exactly<const N: usize>(&self) -> Result<&[Expr; N]> {
        self.head.as_slice().try_into().map_err(|_| {
            let message = format!("`{}` takes {}", self.keyword, count(N, "expression"));
            match self.head.get(N) {
                Some(extra) => Diagnostic::new(Code::Malformed, extra.span, message).label("is a `;` missing?"),
                None => Diagnostic::new(Code::Malformed, self.span, message),
            }
        })
    }

    /// Its head, which has to be one expression.
    pub fn single(&self) -> Result<&Expr> {
        self.exactly().map(|[only]| only)
    }

    /// Its head, which has to have something in it.
    pub fn some(&self) -> Result<&[Expr]> {
        match self.head.as_slice() {
            [] => {
                Err(Diagnostic::new(Code::Malformed, self.span, format!("something has to follow `{}`", self.keyword)))
            }
            head => Ok(head),
        }
    }

    /// What follows `=`, which has to be one expression.
    pub fn value(&self) -> Result<&Expr> {
        match self.values.as_slice() {
            [only] => Ok(only),
            _ => {
                Err(Diagnostic::new(Code::Malformed, self.span, format!("`{}` needs `=` and one value", self.keyword)))
            }
        }
    }

    /// Its head before a word and after it, as in `F "f" implies Zicsr`.
    pub fn split_at(&self, word: &str) -> (&[Expr], &[Expr]) {
        match self.head.iter().position(|expr| expr.is(word)) {
            Some(at) => (&self.head[..at], &self.head[at + 1..]),
            None => (&self.head, &[]),
        }
    }

    /// Its head read as `subject` or `subject: a, b, …`.
    pub fn subject(&self) -> Result<(&Expr, Vec<&Expr>)> {
        match self.head.split_first() {
            Some((Expr { kind: ExprKind::Typed(subject, first), .. }, rest)) => {
                Ok((subject, [&**first].into_iter().chain(rest).collect()))
            }
            _ => Ok((self.single()?, Vec::new())),
        }
    }

    /// Its head and values read as `a = 1, b = 2, …`.
    pub fn pairs(&self) -> Result<Vec<(&Expr, &Expr)>> {
        let Some((first, rest)) = self.values.split_first() else {
            return Err(self.malformed(&format!("{} a = 1, b = 2;", self.keyword)));
        };
        let rest = rest.iter().map(|pair| match &pair.kind {
            ExprKind::Assign(name, value) => Ok((&**name, &**value)),
            _ => Err(pair.expected("`name = value`")),
        });
        [Ok((self.single()?, first))].into_iter().chain(rest).collect()
    }
}

/// "1 operand", "2 operands".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Expr {
    /// The error for an expression of the wrong form.
    pub fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::new(Code::Mismatch, self.span, format!("expected {what}"))
    }

    /// A value that it has, as a narrower integer.
    pub fn fit<T: TryFrom<i128>>(&self, value: i128) -> Result<T> {
        T::try_from(value)
            .map_err(|_| Diagnostic::new(Code::OutOfRange, self.span, format!("{value} is out of range here")))
    }

    /// What a name, a string or a number contributes to a longer name or string.
    pub fn text(&self) -> Option<String> {
        match self.kind {
            ExprKind::Name(text) | ExprKind::String(text) => Some(text.to_owned()),
            ExprKind::Number { value, .. } => Some(value.to_string()),
            _ => None,
        }
    }

    /// Whether it is this bare name.
    pub fn is(&self, word: &str) -> bool {
        matches!(self.kind, ExprKind::Name(text) if text == word)
    }

    /// The bare name that it has to be.
    pub fn name(&self) -> Result<Name> {
        match self.kind {
            ExprKind::Name(text) => Ok(Name { text, span: self.span }),
            _ => Err(self.expected("a name")),
        }
    }

    /// The string literal that it has to be.
    pub fn string(&self) -> Result<&'static str> {
        match self.kind {
            ExprKind::String(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    /// The name, with or without types and attributes, that it has to be.
    pub fn head(&self) -> Result<Head> {
        match &self.kind {
            ExprKind::Head(head) => Ok(head.clone()),
            _ => self.name().map(Head::from),
        }
    }

    /// The `name: type` that it has to be.
    pub fn typed(&self) -> Result<(Name, &Expr)> {
        match &self.kind {
            ExprKind::Typed(name, ty) => Ok((name.name()?, ty)),
            _ => Err(self.expected("`name: type`")),
        }
    }

    /// The elements of a tuple, or else the expression alone.
    pub fn elements(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Tuple(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }

    /// The statements of a block, with its result as the last; or else the expression as the only one.
    pub fn statements(&self) -> Vec<Statement> {
        match &self.kind {
            ExprKind::Block(Block { statements, result }) => {
                statements.iter().cloned().chain(result.iter().map(|last| Statement::Effect(*last.clone()))).collect()
            }
            _ => vec![Statement::Effect(self.clone())],
        }
    }

    /// The expressions, with each range of numbers or of numbered names replaced by its elements.
    pub fn flatten<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Expr>> {
        let mut flat = Vec::new();
        for expr in exprs {
            let ExprKind::Range(first, last) = &expr.kind else {
                flat.push(expr.clone());
                continue;
            };
            let ends = first.numbered().zip(last.numbered()).filter(|(first, last)| first.0 == last.0);
            let ((prefix, first), (_, last)) = ends.ok_or_else(|| expr.expected("a range like `0..7` or `x0..x7`"))?;
            if first.abs_diff(last) >= MAX_RANGE {
                return Err(Diagnostic::new(Code::Limit, expr.span, "this range is too long"));
            }
            let step = if first <= last { 1 } else { -1 };
            flat.extend((0..=first.abs_diff(last) as i128).map(|index| first + index * step).map(|value| {
                let kind = match prefix {
                    "" => ExprKind::Number { value, bits: None },
                    _ => ExprKind::Name(intern(&format!("{prefix}{value}"))),
                };
                Expr { kind, span: expr.span }
            }));
        }
        Ok(flat)
    }

    /// `x12` as `("x", 12)`, and `12` as `("", 12)`.
    fn numbered(&self) -> Option<(&'static str, i128)> {
        match self.kind {
            ExprKind::Number { value, .. } => Some(("", value)),
            ExprKind::Name(text) => {
                let prefix = text.trim_end_matches(|c: char| c.is_ascii_digit());
                Some((prefix, text[prefix.len()..].parse().ok()?))
            }
            _ => None,
        }
    }
}
