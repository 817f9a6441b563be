//! The compiler from expressions to the tables' numbers and conditions.

use girih_tables::{Binary, Condition, Expr as Number, Measure, TypeAction, TypeExpr, TypeFunction, Unary};

use super::{Context, Scope, Variants};
use crate::bdd::Bdd;
use crate::syntax::{BinaryOp, Expr, ExprKind, Name, UnaryOp, count};
use crate::{Code, Diagnostic, Result, leak};

/// A function that the language has built in.
#[derive(Clone, Copy)]
enum Function {
    Unary(Unary),
    Binary(Binary),
    PowerOfTwo,
    Measure(Measure),
    /// Whether the measure is, or is not, zero.
    Test(Measure, Binary),
    Action(TypeAction),
}

const FUNCTIONS: &[(&str, Function)] = &[
    ("log2", Function::Unary(Unary::Log2)),
    ("trailing_zeros", Function::Unary(Unary::TrailingZeros)),
    ("ones", Function::Unary(Unary::Ones)),
    ("min", Function::Binary(Binary::Min)),
    ("max", Function::Binary(Binary::Max)),
    ("sext", Function::Binary(Binary::SignExtend)),
    ("zext", Function::Binary(Binary::ZeroExtend)),
    ("power_of_two", Function::PowerOfTwo),
    ("width", Function::Measure(Measure::Width)),
    ("bits", Function::Measure(Measure::Bits)),
    ("bytes", Function::Measure(Measure::Bytes)),
    ("lanes", Function::Measure(Measure::Lanes)),
    ("fraction", Function::Measure(Measure::Fraction)),
    ("is_int", Function::Test(Measure::Fraction, Binary::Eq)),
    ("is_float", Function::Test(Measure::Fraction, Binary::Ne)),
    ("is_vector", Function::Test(Measure::Lanes, Binary::Ne)),
    ("legal", Function::Action(TypeAction::Legal)),
    ("promoted", Function::Action(TypeAction::Promote)),
    ("expanded", Function::Action(TypeAction::Expand)),
    ("softened", Function::Action(TypeAction::Soften)),
    ("soft_promoted", Function::Action(TypeAction::SoftPromote)),
    ("scalarized", Function::Action(TypeAction::Scalarize)),
    ("widened", Function::Action(TypeAction::Widen)),
    ("split", Function::Action(TypeAction::Split)),
];

/// A function of a number, folded if that is a literal.
pub fn unary(function: Unary, x: Number) -> Number {
    match x {
        Number::Literal(x) => Number::Literal(function.apply(x)),
        _ => Number::Unary(function, leak(x)),
    }
}

/// A function of two numbers, folded if they are literals.
pub fn binary(function: Binary, x: Number, y: Number) -> Number {
    match (function, x, y) {
        (_, Number::Literal(x), Number::Literal(y)) => Number::Literal(function.apply(x, y)),
        (Binary::Both, Number::Literal(0), _) | (Binary::Both, _, Number::Literal(0)) => Number::Literal(0),
        (Binary::Either, Number::Literal(1), _) | (Binary::Either, _, Number::Literal(1)) => Number::Literal(1),
        _ => Number::Binary(function, leak(x), leak(y)),
    }
}

/// One of two numbers, folded if the test is a literal.
pub fn choose(test: Number, yes: Number, no: Number) -> Number {
    match test {
        Number::Literal(0) => no,
        Number::Literal(_) => yes,
        _ => Number::Choose(leak(test), leak(yes), leak(no)),
    }
}

impl Context<'_> {
    /// Compiles a number or a condition. Whatever the features alone decide becomes literals and
    /// [`Holds`](Number::Holds).
    pub fn number(&self, expr: &Expr, scope: &dyn Scope) -> Result<Number> {
        if let Some(number) = scope.number(self, expr) {
            return number;
        }
        if let Some(number) = self.inline(expr, |body| self.number(body, scope))? {
            return number;
        }
        match &expr.kind {
            ExprKind::Number { value, .. } => Ok(Number::Literal(*value)),
            ExprKind::Name("true") => Ok(Number::Literal(1)),
            ExprKind::Name("false") => Ok(Number::Literal(0)),
            ExprKind::Name("big_endian") => Ok(Number::Literal(self.big_endian.into())),
            ExprKind::Unary(op, x) => {
                let function = match op {
                    UnaryOp::Negate => Unary::Negate,
                    UnaryOp::Not => Unary::Not,
                    UnaryOp::Complement => Unary::Complement,
                };
                Ok(unary(function, self.number(x, scope)?))
            }
            ExprKind::Binary(op, x, y) => self.operation(*op, x, y, scope),
            ExprKind::If { test, then, otherwise: Some(otherwise) } => match self.number(test, scope)? {
                // The other arm is not compiled, so a `fn` can recurse on constants.
                Number::Literal(test) => self.number(if test != 0 { then } else { otherwise }, scope),
                test => Ok(choose(test, self.number(then, scope)?, self.number(otherwise, scope)?)),
            },
            _ if self.try_type(expr, scope).is_some() => Err(expr.expected("a number").label("this is a type")),
            ExprKind::Name(name) => match self.feature(name) {
                Some(feature) => Ok(self.holds(self.bdds.feature(feature))),
                None => {
                    let features = self.features.list.iter().map(|feature| feature.name);
                    let known = features.chain(self.description.definitions.names());
                    Err(Diagnostic::unknown("name", name, expr.span, known))
                }
            },
            ExprKind::Call(head, arguments) if head.types.is_empty() && head.attributes.is_empty() => {
                self.call(head.name, arguments, scope)
            }
            _ => Err(expr.expected("a number")),
        }
    }

    fn operation(&self, op: BinaryOp, x: &Expr, y: &Expr, scope: &dyn Scope) -> Result<Number> {
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne)
            && let Some(x) = self.try_type(x, scope)
        {
            let same = self.same_type(x?, self.ty(y, scope)?);
            return Ok(if op == BinaryOp::Eq { same } else { unary(Unary::Not, same) });
        }
        let (x, y) = (self.number(x, scope)?, self.number(y, scope)?);
        let function = match op {
            BinaryOp::Add => Binary::Add,
            BinaryOp::Sub => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::Div => Binary::Div,
            BinaryOp::Rem => Binary::Rem,
            BinaryOp::And => Binary::And,
            BinaryOp::Or => Binary::Or,
            BinaryOp::Xor => Binary::Xor,
            BinaryOp::Shl => Binary::Shl,
            BinaryOp::Shr => Binary::Shr,
            BinaryOp::Eq => Binary::Eq,
            BinaryOp::Ne => Binary::Ne,
            BinaryOp::Lt | BinaryOp::Gt => Binary::Lt,
            BinaryOp::Le | BinaryOp::Ge => Binary::Le,
            BinaryOp::Both => Binary::Both,
            BinaryOp::Either => Binary::Either,
        };
        Ok(if matches!(op, BinaryOp::Gt | BinaryOp::Ge) { binary(function, y, x) } else { binary(function, x, y) })
    }

    fn call(&self, name: Name, arguments: &[Expr], scope: &dyn Scope) -> Result<Number> {
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name.text) else {
            let known = FUNCTIONS.iter().map(|&(name, _)| name).chain(self.description.definitions.names());
            return Err(Diagnostic::unknown("function", name.text, name.span, known));
        };
        check_arity(name, arguments, if matches!(function, Function::Binary(_)) { 2 } else { 1 })?;
        let (number, ty) = (|index| self.number(&arguments[index], scope), || self.ty(&arguments[0], scope));
        Ok(match function {
            Function::Unary(function) => unary(function, number(0)?),
            Function::Binary(function) => binary(function, number(0)?, number(1)?),
            Function::PowerOfTwo => binary(Binary::Eq, unary(Unary::Ones, number(0)?), Number::Literal(1)),
            Function::Measure(measure) => self.measure(measure, ty()?),
            Function::Test(measure, test) => binary(test, self.measure(measure, ty()?), Number::Literal(0)),
            Function::Action(action) => Number::HasAction(ty()?, action),
        })
    }

    fn measure(&self, measure: Measure, ty: TypeExpr) -> Number {
        match (self.type_variants(ty), measure, ty) {
            (Some(types), ..) => self.chain(self.map(&types, |ty| measure.of(ty).into())),
            (None, Measure::Bits, TypeExpr::Apply(TypeFunction::Lane, &ty)) => Number::Measure(Measure::Width, ty),
            (None, ..) => Number::Measure(measure, ty),
        }
    }

    fn same_type(&self, x: TypeExpr, y: TypeExpr) -> Number {
        match self.type_variants(x).zip(self.type_variants(y)) {
            Some((xs, ys)) => self.chain(self.combine(&xs, &ys, |x, y| (x == y).into())),
            None => Number::SameType(x, y),
        }
    }

    /// One where a condition on features holds, and elsewhere zero.
    pub fn holds(&self, condition: Bdd) -> Number {
        match self.export(condition) {
            Condition::NEVER => Number::Literal(0),
            Condition::ALWAYS => Number::Literal(1),
            condition => Number::Holds(condition),
        }
    }

    fn chain(&self, variants: Variants<i128>) -> Number {
        let mut choices = variants.into_iter().map(|(when, value)| (when, Number::Literal(value)));
        let last = choices.next_back().map_or(Number::Literal(0), |(_, value)| value);
        choices.rfold(last, |rest, (when, value)| choose(self.holds(when), value, rest))
    }

    /// The values of a compiled number, if the features decide it.
    pub fn number_variants(&self, number: &Number) -> Option<Variants<i128>> {
        Some(match *number {
            Number::Literal(value) => vec![(Bdd::TRUE, value)],
            Number::Holds(condition) => {
                let holds = self.import(condition);
                vec![(holds, 1), (self.bdds.not(holds), 0)]
            }
            Number::Unary(function, x) => self.map(&self.number_variants(x)?, |x| function.apply(x)),
            Number::Binary(function, x, y) => {
                self.combine(&self.number_variants(x)?, &self.number_variants(y)?, |x, y| function.apply(x, y))
            }
            Number::Choose(test, yes, no) => {
                self.select(&self.number_variants(test)?, &self.number_variants(yes)?, &self.number_variants(no)?)
            }
            _ => return None,
        })
    }

    /// The values of a number that depends on the features alone.
    pub fn variants(&self, expr: &Expr) -> Result<Variants<i128>> {
        self.number_variants(&self.number(expr, &())?)
            .ok_or_else(|| expr.expected("something that the features decide"))
    }

    /// The value of a number that depends on nothing, and fits in `T`.
    pub fn integer<T: TryFrom<i128>>(&self, expr: &Expr) -> Result<T> {
        match self.variants(expr)?[..] {
            [(_, value)] => expr.fit(value),
            _ => Err(expr.expected("a number that does not depend on the features")),
        }
    }
}

/// Checks the number of arguments of a built-in function.
pub(super) fn check_arity(name: Name, arguments: &[Expr], arity: usize) -> Result<()> {
    if arguments.len() == arity {
        return Ok(());
    }
    Err(Diagnostic::new(Code::Arity, name.span, format!("`{name}` takes {}", count(arity, "argument"))))
}
