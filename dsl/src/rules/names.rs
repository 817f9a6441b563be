//! The names that a rule binds, and the numbers and types that only rules can mention.

use std::rc::Rc;

use girih_tables::{Binary, Expr as Number, Flag, Measure, Query, Slot, TypeExpr};

use super::form::{Bracket, NO_TYPE, OpDecl, both};
use super::ops::Vocabulary;
use crate::context::{Context, Scope, binary};
use crate::syntax::{BinaryOp, Expr, ExprKind, Head, count};
use crate::{Code, Diagnostic, Result, Span, leak_all};

/// The values of an enum.
pub type Variants = &'static [&'static str];

const QUERIES: &[(&str, Query)] = &[
    ("known_zeros", Query::KnownZeros),
    ("sign_bits", Query::SignBits),
    ("demanded", Query::Demanded),
    ("one_use", Query::OneUse),
    ("prefers_signed", Query::PrefersSigned),
    ("uniform", Query::Uniform),
    ("scalar_value", Query::Scalar),
    ("nuw", Query::Flag(Flag::Nuw)),
    ("nsw", Query::Flag(Flag::Nsw)),
    ("exact", Query::Flag(Flag::Exact)),
    ("nnan", Query::Flag(Flag::NoNans)),
    ("ninf", Query::Flag(Flag::NoInfinities)),
    ("nsz", Query::Flag(Flag::NoSignedZeros)),
    ("arcp", Query::Flag(Flag::Reciprocal)),
    ("contract", Query::Flag(Flag::Contract)),
    ("afn", Query::Flag(Flag::Approximate)),
    ("reassoc", Query::Flag(Flag::Reassociate)),
    ("volatile", Query::Flag(Flag::Volatile)),
    ("strict", Query::Flag(Flag::Strict)),
    ("coarse", Query::Flag(Flag::Coarse)),
    ("invariant", Query::Flag(Flag::Invariant)),
];

/// A node in a slot.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// The slot.
    pub slot: Slot,
    /// Its type.
    pub ty: TypeExpr,
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum Binding {
    /// A node of the left side.
    Matched(Value),
    /// A node that the right side makes.
    Made(Value),
    /// A `const` node of the left side, which is also a number.
    Constant(Value),
    /// An `imm` operand.
    Immediate(Slot),
    /// A `symbol` operand.
    Symbol(Slot),
    /// A number.
    Number(Number),
    /// The value of an attribute.
    Attribute(Number, Variants),
    /// An access of the node in a slot, and the type that it moves.
    #[allow(missing_docs)]
    Access { slot: Slot, index: u8, memory: TypeExpr },
    /// A type.
    Type(TypeExpr),
    /// An expression that makes no node, which is compiled where it is used.
    Deferred(Rc<Expr>, Env),
}

impl Binding {
    /// The slot of the left side that it stands for.
    pub fn slot(&self) -> Option<Slot> {
        match *self {
            Binding::Matched(Value { slot, .. }) | Binding::Constant(Value { slot, .. }) => Some(slot),
            Binding::Immediate(slot) | Binding::Symbol(slot) => Some(slot),
            _ => None,
        }
    }
}

/// The names in scope.
#[derive(Clone, Debug, Default)]
pub struct Env(Option<Rc<(&'static str, Binding, Env)>>);

impl Env {
    /// The type variables of a root.
    pub fn of_variables(op: &OpDecl) -> Env {
        let variables = op.variables.iter().zip(op.info.variables);
        variables.fold(Env::default(), |env, (name, &(shown, _))| env.with(name.text, Binding::Type(shown)))
    }

    /// These names and one more.
    pub fn with(&self, name: &'static str, binding: Binding) -> Env {
        Env(Some(Rc::new((name, binding, self.clone()))))
    }

    /// Every name and its meaning, innermost first.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Binding)> {
        std::iter::successors(self.0.as_deref(), |(_, _, outer)| outer.0.as_deref())
            .map(|(name, binding, _)| (*name, binding))
    }

    /// What a name stands for.
    pub fn get(&self, name: &str) -> Option<&Binding> {
        self.iter().find(|(known, _)| *known == name).map(|(_, binding)| binding)
    }

    /// What an expression stands for, if it is a bound name.
    pub fn lookup(&self, expr: &Expr) -> Option<&Binding> {
        self.get(bare_name(expr)?)
    }
}

/// The name that an expression is, with or without parentheses.
pub fn bare_name(expr: &Expr) -> Option<&'static str> {
    match &expr.kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Node(head, operands)
            if operands.is_empty() && head.types.is_empty() && head.attributes.is_empty() =>
        {
            Some(head.name.text)
        }
        _ => None,
    }
}

/// The error for the wrong number of things after an op's name, unless it is right.
pub fn check_count(op: &OpDecl, span: Span, noun: &str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let message = format!("`{}` takes {}, not {found}", op.info.name, count(expected, noun));
    Err(Diagnostic::new(Code::Arity, span, message).related(op.span, "declared here"))
}

/// The condition that an access is aligned to the size of what it moves.
pub fn is_aligned(slot: Slot, index: u8, memory: TypeExpr, span: Span) -> Result<Number> {
    if index != 0 || memory == NO_TYPE {
        return Err(Diagnostic::new(Code::Mismatch, span, "this access has no type to be aligned to"));
    }
    Ok(binary(Binary::Le, Number::Measure(Measure::Bytes, memory), Number::Query(Query::Alignment(0), slot)))
}

/// The scope of an expression in a rule.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    words: &'a Vocabulary<'a>,
    env: &'a Env,
    /// The enum that the expression has to be a value of, which settles names that several have.
    expected: Variants,
}

impl<'a> Names<'a> {
    /// The scope with these names.
    pub fn new(words: &'a Vocabulary<'a>, env: &'a Env) -> Names<'a> {
        Names { words, env, expected: &[] }
    }

    /// Compiles the value of an attribute.
    pub fn attribute(self, cx: &Context, expr: &Expr, expected: Variants) -> Result<Number> {
        let is_foreign = self.enum_of(expr).is_some_and(|found| found != expected)
            || matches!(expr.kind, ExprKind::Name(name) if self.env.get(name).is_none() && !expected.contains(&name));
        match cx.number(expr, &Names { expected, ..self })? {
            Number::Literal(value) if !(0..expected.len() as i128).contains(&value) => {}
            value if !is_foreign => return Ok(value),
            _ => {}
        }
        Err(expr.expected(&format!("one of {}", expected.join(", "))))
    }

    fn enum_of(&self, expr: &Expr) -> Option<Variants> {
        match self.env.lookup(expr)? {
            Binding::Attribute(_, values) => Some(values),
            _ => None,
        }
    }

    fn name(&self, cx: &Context, name: &str, span: Span) -> Option<Result<Number>> {
        let position = |values: &[&str]| {
            values.iter().position(|value| *value == name).map(|index| Number::Literal(index as i128))
        };
        let error =
            |what: &str| Diagnostic::new(Code::Mismatch, span, format!("expected a number, but `{name}` is {what}"));
        Some(match self.env.get(name) {
            Some(&Binding::Constant(Value { slot, .. }) | &Binding::Immediate(slot)) => Ok(Number::Value(slot)),
            Some(&Binding::Number(number) | &Binding::Attribute(number, _)) => Ok(number),
            Some(Binding::Deferred(expr, env)) => cx.number(expr, &Names { env, ..*self }),
            Some(Binding::Matched(_)) => Err(error("a node").help(format!("match a constant with `{name}: const`"))),
            Some(Binding::Made(_)) => Err(error("a node")),
            Some(Binding::Symbol(_)) => Err(error("a symbol").help(format!("its offset is `offset({name})`"))),
            Some(Binding::Access { .. }) => Err(error("an access")),
            Some(Binding::Type(_)) => Err(error("a type")),
            None if self.expected.contains(&name) => Ok(position(self.expected)?),
            None if cx.description.definitions.get(name, span).is_some() || cx.feature(name).is_some() => return None,
            None => {
                let spaces =
                    cx.spaces.iter().position(|space| space.name == name).map(|index| Number::Literal(index as i128));
                let mut meanings = self.words.enums.iter().filter_map(|(_, values)| position(values)).chain(spaces);
                let first = meanings.next()?;
                let ambiguous =
                    || Diagnostic::new(Code::Mismatch, span, format!("several enums have a value `{name}`"));
                if meanings.all(|other| other == first) {
                    Ok(first)
                } else {
                    Err(ambiguous().help("compare it with an attribute"))
                }
            }
        })
    }

    fn call(&self, cx: &Context, head: &Head, arguments: &[Expr]) -> Result<Option<Number>> {
        let compare = |measure, function, x: &Expr, y: &Expr| {
            Ok(binary(function, Number::Measure(measure, cx.ty(x, self)?), Number::Measure(measure, cx.ty(y, self)?)))
        };
        let access = |expr: &Expr| match self.env.lookup(expr) {
            Some(&Binding::Access { slot, index, memory }) => Ok((slot, index, memory)),
            _ => Err(expr.expected("the name of an access")),
        };
        let node = |expr: &Expr| match self.env.lookup(expr) {
            Some(&Binding::Access { slot, .. }) => Ok(slot),
            binding => {
                binding.and_then(Binding::slot).ok_or_else(|| expr.expected("the name of a node of the left side"))
            }
        };
        let query = QUERIES.iter().find(|(name, _)| *name == head.name.text);
        Ok(Some(match (head.name.text, arguments) {
            ("same_lanes", [x, y]) => compare(Measure::Lanes, Binary::Eq, x, y)?,
            ("same_bits", [x, y]) => compare(Measure::Bits, Binary::Eq, x, y)?,
            ("wider", [x, y]) => {
                both(compare(Measure::Lanes, Binary::Eq, x, y)?, compare(Measure::Width, Binary::Lt, y, x)?)
            }
            ("native", [op]) => self.native(cx, &op.head()?)?,
            ("aligned", [m]) => access(m).and_then(|(slot, index, memory)| is_aligned(slot, index, memory, m.span))?,
            ("alignment", [m]) => access(m).map(|(slot, index, _)| Number::Query(Query::Alignment(index), slot))?,
            ("space", [m]) => access(m).map(|(slot, index, _)| Number::Query(Query::Space(index), slot))?,
            ("offset", [symbol]) => Number::Value(node(symbol)?),
            (_, [x]) if let Some(&(_, query)) = query => Number::Query(query, node(x)?),
            (name, _) => match self.words.hook(name) {
                Some((id, hook)) if hook.emits.is_empty() && hook.parameters.len() == arguments.len() => Number::Hook(
                    id,
                    leak_all(arguments.iter().map(|x| cx.number(x, self)).collect::<Result<Vec<_>>>()?),
                ),
                Some((_, hook)) => {
                    let message = format!("`{name}` is not a function of {}", count(arguments.len(), "number"));
                    return Err(
                        Diagnostic::new(Code::Arity, head.name.span, message).related(hook.name.span, "declared here")
                    );
                }
                None => return Ok(None),
            },
        }))
    }

    fn native(&self, cx: &Context, head: &Head) -> Result<Number> {
        let op = self.words.op(head.name)?;
        let decl = self.words.decl(op);
        check_count(decl, head.name.span, "type", head.types.len(), decl.variables.len())?;
        let types = head.types.iter().map(|ty| cx.ty(ty, self)).collect::<Result<Vec<_>>>()?;
        Ok(Number::Native(op, leak_all(types), self.attributes(cx, decl, head, true)?))
    }

    /// The values of the attributes in a head. Unless it is a node to make, it may leave out the accesses.
    pub fn attributes(self, cx: &Context, op: &OpDecl, head: &Head, may_omit: bool) -> Result<&'static [Number]> {
        let values: Vec<&Expr> = if may_omit && head.attributes.len() == op.info.attributes.len() {
            head.attributes.iter().collect()
        } else {
            check_count(op, head.name.span, "attribute", head.attributes.len(), op.brackets.len())?;
            let written = head.attributes.iter().zip(&op.brackets);
            written
                .filter(|(_, (_, bracket))| matches!(bracket, Bracket::Attribute(_)))
                .map(|(value, _)| value)
                .collect()
        };
        let values =
            values.into_iter().zip(op.info.attributes).map(|(value, expected)| self.attribute(cx, value, expected));
        Ok(leak_all(values.collect::<Result<Vec<_>>>()?))
    }
}

impl Scope for Names<'_> {
    fn number(&self, cx: &Context, expr: &Expr) -> Option<Result<Number>> {
        match &expr.kind {
            ExprKind::Name(name) => self.name(cx, name, expr.span),
            ExprKind::Node(..) => self.name(cx, bare_name(expr)?, expr.span),
            ExprKind::Call(head, arguments)
                if cx.description.definitions.get(head.name.text, head.name.span).is_none() =>
            {
                self.call(cx, head, arguments).transpose()
            }
            ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), x, y) => {
                let values = self.enum_of(x).or(self.enum_of(y))?;
                let function = if *op == BinaryOp::Eq { Binary::Eq } else { Binary::Ne };
                Some(
                    self.attribute(cx, x, values).and_then(|x| Ok(binary(function, x, self.attribute(cx, y, values)?))),
                )
            }
            _ => None,
        }
    }

    fn ty(&self, cx: &Context, expr: &Expr) -> Option<Result<TypeExpr>> {
        match (&expr.kind, self.env.lookup(expr)) {
            (_, Some(&Binding::Type(ty))) => Some(Ok(ty)),
            (_, Some(Binding::Deferred(expr, env))) => cx.try_type(expr, &Names { env, ..*self }),
            (ExprKind::Call(head, arguments), _) if head.name.text == "type_of" => Some(match &arguments[..] {
                [value]
                    if let Some(Binding::Matched(value) | Binding::Made(value) | Binding::Constant(value)) =
                        self.env.lookup(value) =>
                {
                    Ok(value.ty)
                }
                _ => Err(expr.expected("`type_of` of the name of a node")),
            }),
            _ => None,
        }
    }
}
