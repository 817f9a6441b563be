//! From the grammar's pairs to expressions.

use std::iter::Peekable;

use super::ast::{BinaryOp, Block, Expr, ExprKind, Head, Statement, UnaryOp};
use super::parse::{Pair, Parser, Rule, next, parts};
use crate::source::{Span, intern};
use crate::{Code, Diagnostic, Result};

/// Bounds the depth of a tree that has no brackets, as the grammar bounds that of one that has.
pub(super) const MAX_OPERATORS: usize = 256;

/// An operator's precedence, and its meaning unless it is `..`.
fn operator(text: &str) -> (u8, Option<BinaryOp>) {
    use BinaryOp::*;
    const LEVELS: &[&[(&str, BinaryOp)]] = &[
        &[("||", Either)],
        &[("&&", Both)],
        &[("==", Eq), ("!=", Ne), ("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)],
        &[("|", Or)],
        &[("^", Xor)],
        &[("&", And)],
        &[("<<", Shl), (">>", Shr)],
        &[("+", Add), ("-", Sub)],
        &[("*", Mul), ("/", Div), ("%", Rem)],
    ];
    let find = |(level, row): (u8, &&[(&str, BinaryOp)])| {
        row.iter().find(|(spelling, _)| *spelling == text).map(|&(_, op)| (level, Some(op)))
    };
    (1..).zip(LEVELS).find_map(find).unwrap_or((0, None))
}

impl Parser {
    pub fn exprs(self, pair: Pair) -> Result<Vec<Expr>> {
        parts(pair).map(|part| self.expr(part)).collect()
    }

    pub fn inner_expr(self, pair: Pair) -> Result<Expr> {
        self.expr(next(&mut parts(pair)))
    }

    pub fn expr(self, pair: Pair) -> Result<Expr> {
        let span = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::expr | Rule::type_expr | Rule::element if pair.clone().into_inner().len() > 2 * MAX_OPERATORS => {
                return Err(Diagnostic::new(Code::Limit, span, "too many operators in one expression"));
            }
            Rule::expr | Rule::type_expr => return self.operation(&mut parts(pair).peekable(), 0),
            Rule::element | Rule::argument | Rule::value | Rule::type_argument => return self.annotated(pair),
            Rule::number => number(pair.as_str(), span)?,
            Rule::string => ExprKind::String(intern(&unescape(pair.as_str(), span)?)),
            Rule::list => ExprKind::List(self.exprs(pair)?),
            Rule::application => self.application(pair)?,
            Rule::parens => self.parens(pair)?,
            Rule::if_expr | Rule::if_else => self.branches(pair)?,
            Rule::block => match self.block(pair)? {
                Block { statements, result: Some(result) } if statements.is_empty() => return Ok(*result),
                block => ExprKind::Block(block),
            },
            rule => unreachable!("{rule:?} is not an expression"),
        };
        Ok(Expr { kind, span })
    }

    /// Precedence climbing over operands and operators of at least this level.
    fn operation<'a>(self, parts: &mut Peekable<impl Iterator<Item = Pair<'a>>>, level: u8) -> Result<Expr> {
        let mut left = self.operand(parts)?;
        while let Some(pair) = parts.next_if(|pair| operator(pair.as_str()).0 >= level) {
            let (own_level, op) = operator(pair.as_str());
            let right = self.operation(parts, own_level + 1)?;
            let span = left.span.to(right.span);
            let kind = match op {
                Some(op) => ExprKind::Binary(op, Box::new(left), Box::new(right)),
                None => ExprKind::Range(Box::new(left), Box::new(right)),
            };
            left = Expr { kind, span };
        }
        Ok(left)
    }

    fn operand<'a>(self, parts: &mut impl Iterator<Item = Pair<'a>>) -> Result<Expr> {
        let pair = next(parts);
        let op = match pair.as_str() {
            "-" => UnaryOp::Negate,
            "!" => UnaryOp::Not,
            "~" => UnaryOp::Complement,
            _ => return self.expr(pair),
        };
        let operand = self.operand(parts)?;
        Ok(Expr { span: self.span(&pair).to(operand.span), kind: ExprKind::Unary(op, Box::new(operand)) })
    }

    /// An expression followed by any of `@ node`, `: type` and `= value`.
    fn annotated(self, pair: Pair) -> Result<Expr> {
        let mut suffixes = parts(pair);
        let mut left = self.expr(next(&mut suffixes))?;
        for suffix in suffixes {
            let span = left.span.to(self.span(&suffix));
            let kind = match suffix.as_rule() {
                Rule::bind => ExprKind::Bind(left.name()?, Box::new(self.inner_expr(suffix)?)),
                Rule::annotation | Rule::type_annotation => {
                    let parts = &mut parts(suffix);
                    match next(parts) {
                        first if first.as_rule() == Rule::keyword_const => {
                            let ty = parts.next().map(|ty| self.expr(ty)).transpose()?;
                            ExprKind::Const(left.name()?, ty.map(Box::new))
                        }
                        ty => ExprKind::Typed(Box::new(left), Box::new(self.expr(ty)?)),
                    }
                }
                _ => ExprKind::Assign(Box::new(left), Box::new(self.expr(suffix)?)),
            };
            left = Expr { kind, span };
        }
        Ok(left)
    }

    fn application(self, pair: Pair) -> Result<ExprKind> {
        let mut parts = parts(pair);
        let mut head = Head::from(self.name(next(&mut parts)));
        for part in parts {
            match part.as_rule() {
                Rule::type_arguments => head.types = self.exprs(part)?,
                Rule::attributes => head.attributes = self.exprs(part)?,
                _ => return Ok(ExprKind::Call(head, self.exprs(part)?)),
            }
        }
        let bare = head.types.is_empty() && head.attributes.is_empty();
        Ok(if bare { ExprKind::Name(head.name.text) } else { ExprKind::Head(head) })
    }

    fn parens(self, pair: Pair) -> Result<ExprKind> {
        let parts = &mut parts(pair);
        let Some(first) = parts.next() else { return Ok(ExprKind::Tuple(Vec::new())) };
        let (first, rest) = (self.expr(first)?, next(parts));
        let is_tuple = rest.as_rule() == Rule::rest;
        let rest = self.exprs(rest)?;
        match first.kind {
            _ if is_tuple => Ok(ExprKind::Tuple([first].into_iter().chain(rest).collect())),
            ExprKind::Name(_) | ExprKind::Head(_) => Ok(ExprKind::Node(first.head()?, rest)),
            kind if rest.is_empty() => Ok(kind),
            _ => Err(first.expected("the name of an op or an instruction").help("operands are separated by commas")),
        }
    }

    fn branches(self, pair: Pair) -> Result<ExprKind> {
        let mut parts = self.exprs(pair)?.into_iter();
        let mut choices = Vec::new();
        while parts.len() > 1 {
            choices.extend(parts.next().zip(parts.next()));
        }
        Ok(self.choice(choices, parts.next())?.kind)
    }

    fn block(self, pair: Pair) -> Result<Block> {
        let mut block = Block::default();
        for statement in parts(pair) {
            block.statements.extend(block.result.take().map(|earlier| Statement::Effect(*earlier)));
            let (rule, span) = (statement.as_rule(), self.span(&statement));
            let parts = &mut parts(statement).peekable();
            match rule {
                Rule::label => block.statements.push(Statement::Label(self.name(next(parts)))),
                Rule::repetition => block.statements.push(self.repetition(parts, span)?),
                Rule::binding => {
                    let names = self.names(next(parts));
                    let ty = parts.next_if(|part| part.as_rule() == Rule::type_annotation);
                    let ty = ty.map(|ty| self.inner_expr(ty)).transpose()?;
                    block.statements.push(Statement::Let { names, ty, value: self.expr(next(parts))? });
                }
                _ => match (self.expr(next(parts))?, parts.next()) {
                    (effect, Some(_semicolon)) => block.statements.push(Statement::Effect(effect)),
                    (result, None) => block.result = Some(Box::new(result)),
                },
            }
        }
        Ok(block)
    }

    fn repetition<'a>(self, parts: &mut impl Iterator<Item = Pair<'a>>, span: Span) -> Result<Statement> {
        let variable = |expr: Expr| match expr.kind {
            ExprKind::Assign(name, initial) => Ok((name.name()?, *initial)),
            _ => Err(expr.expected("`name = initial value`")),
        };
        let variables = self.exprs(next(parts))?.into_iter().map(variable).collect::<Result<Vec<_>>>()?;
        let Block { statements: mut body, result } = self.block(next(parts))?;
        body.extend(result.map(|last| Statement::Effect(*last)));
        let (test, values) = (self.expr(next(parts))?, next(parts));
        let (values_span, next) = (self.span(&values), self.exprs(values)?);
        if next.len() != variables.len() {
            let message = format!("the loop has {} variables, but `next` gives {}", variables.len(), next.len());
            return Err(Diagnostic::new(Code::Arity, values_span, message));
        }
        Ok(Statement::Loop { variables, body, test, next, span })
    }
}

fn number(text: &str, span: Span) -> Result<ExprKind> {
    let plain = text.replace('_', "");
    let (digits, bits_per_digit) = match plain.split_at_checked(2) {
        Some(("0b", digits)) => (digits, Some(1)),
        Some(("0o", digits)) => (digits, Some(3)),
        Some(("0x", digits)) => (digits, Some(4)),
        _ => (plain.as_str(), None),
    };
    match u128::from_str_radix(digits, bits_per_digit.map_or(10, |bits| 1 << bits)) {
        Ok(value) => {
            Ok(ExprKind::Number { value: value as i128, bits: bits_per_digit.map(|bits| bits * digits.len() as u32) })
        }
        Err(_) => Err(Diagnostic::new(Code::Syntax, span, format!("`{text}` is not a number of at most 128 bits"))),
    }
}

/// The text of a string literal, whose escapes are Rust's.
fn unescape(literal: &str, span: Span) -> Result<String> {
    if !literal.contains(['\\', '\r']) {
        return Ok(literal[1..literal.len() - 1].to_owned());
    }
    match litrs::StringLit::parse(literal.replace("\r\n", "\n")) {
        Ok(string) => Ok(string.value().to_owned()),
        Err(_) => Err(Diagnostic::new(Code::Syntax, span, "this string has an invalid escape")),
    }
}
