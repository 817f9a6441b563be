//! The compiler from expressions to the tables' types.

use girih_tables::{Type, TypeExpr, TypeFunction};

use super::numbers::check_arity;
use super::{Context, Scope, Variants};
use crate::bdd::Bdd;
use crate::syntax::{Expr, ExprKind, Name};
use crate::{Code, Diagnostic, Result, Span, leak};

const FLOATS: [(&str, Type); 5] =
    [("f16", Type::F16), ("bf16", Type::BF16), ("f32", Type::F32), ("f64", Type::F64), ("f128", Type::F128)];

const FUNCTIONS: &[(&str, TypeFunction)] = &[
    ("inner", TypeFunction::Inner),
    ("lo", TypeFunction::Lo),
    ("hi", TypeFunction::Hi),
    ("double", TypeFunction::Double),
    ("rounded", TypeFunction::Rounded),
    ("int", TypeFunction::Int),
    ("flat", TypeFunction::Flat),
    ("lane", TypeFunction::Lane),
];

/// The scalar type that a description writes with this name.
pub fn type_named(name: &str) -> Option<Type> {
    scalar(name, Span::default())?.ok()
}

/// A type as a description writes it.
pub fn type_name(ty: Type) -> String {
    match FLOATS.iter().find(|(_, float)| *float == ty) {
        Some((name, _)) => (*name).to_owned(),
        None if ty.is_vector() => format!("vec({}, {})", ty.lanes(), type_name(ty.scalar())),
        None => ty.to_string(),
    }
}

impl Context<'_> {
    /// Compiles a type. One that the features alone decide becomes [`TypeExpr::Fixed`] or [`TypeExpr::Alias`].
    pub fn ty(&self, expr: &Expr, scope: &dyn Scope) -> Result<TypeExpr> {
        self.try_type(expr, scope).unwrap_or_else(|| match expr.kind {
            ExprKind::Name(name) if self.description.definitions.get(name, expr.span).is_none() => {
                Err(Diagnostic::unknown("type", name, expr.span, self.description.definitions.names()))
            }
            _ => self.inline(expr, |body| self.ty(body, scope))?.unwrap_or_else(|| Err(expr.expected("a type"))),
        })
    }

    /// Compiles an expression if it is a type.
    pub fn try_type(&self, expr: &Expr, scope: &dyn Scope) -> Option<Result<TypeExpr>> {
        if let Some(ty) = scope.ty(self, expr) {
            return Some(ty);
        }
        // A number of the scope hides a type of the same name.
        if matches!(expr.kind, ExprKind::Name(_)) && matches!(scope.number(self, expr), Some(Ok(_))) {
            return None;
        }
        if let Some(inlined) = self.inline(expr, |body| self.try_type(body, scope)).transpose() {
            return inlined.unwrap_or_else(|error| Some(Err(error)));
        }
        match &expr.kind {
            ExprKind::Name("ptr") => {
                let early = || Diagnostic::new(Code::Recursive, expr.span, "`ptr` is the type of the first `space`");
                Some(self.spaces.first().map(|space| space.pointer).ok_or_else(early))
            }
            ExprKind::Name(name) => scalar(name, expr.span).map(|ty| ty.map(TypeExpr::Fixed)),
            ExprKind::Call(head, arguments) => self.type_call(head.name, arguments, scope).transpose(),
            ExprKind::If { test, then, otherwise: Some(otherwise) } => {
                let then = self.try_type(then, scope)?;
                Some(then.and_then(|then| self.type_choice(test, then, self.ty(otherwise, scope)?, scope)))
            }
            _ => None,
        }
    }

    fn type_call(&self, name: Name, arguments: &[Expr], scope: &dyn Scope) -> Result<Option<TypeExpr>> {
        let argument = |index: usize| self.ty(&arguments[index], scope);
        if let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name.text) {
            check_arity(name, arguments, 1)?;
            let ty = argument(0)?;
            let Some(types) = self.type_variants(ty).filter(|_| function != TypeFunction::Inner) else {
                return Ok(Some(TypeExpr::Apply(function, leak(ty))));
            };
            return self.alias(self.map(&types, |ty| function.apply(ty, |ty| ty)), name.span).map(Some);
        }
        let (lane, shape) = match name.text {
            "like" => check_arity(name, arguments, 2).and_then(|()| Ok((argument(0)?, argument(1)?)))?,
            "vec" => {
                check_arity(name, arguments, 2)?;
                let lanes = self.integer(&arguments[0])?;
                if !(1..=Type::MAX_LANES).contains(&lanes) {
                    let message = format!("a vector has 1 to {} lanes", Type::MAX_LANES);
                    return Err(Diagnostic::new(Code::OutOfRange, arguments[0].span, message));
                }
                (argument(1)?, TypeExpr::Fixed(Type::I1.with_lanes(lanes)))
            }
            _ => return Ok(None),
        };
        let Some((lanes, shapes)) = self.type_variants(lane).zip(self.type_variants(shape)) else {
            return Ok(Some(TypeExpr::Like(leak(lane), leak(shape))));
        };
        self.alias(self.combine(&lanes, &shapes, |lane, shape| lane.with_lanes(shape.lanes())), name.span).map(Some)
    }

    fn type_choice(&self, test: &Expr, yes: TypeExpr, no: TypeExpr, scope: &dyn Scope) -> Result<TypeExpr> {
        let tests = self.number_variants(&self.number(test, scope)?);
        match (tests.as_deref(), self.type_variants(yes), self.type_variants(no)) {
            (Some(&[(_, test)]), ..) => Ok(if test != 0 { yes } else { no }),
            (Some(tests), Some(yes), Some(no)) => self.alias(self.select(tests, &yes, &no), test.span),
            _ => Err(Diagnostic::new(Code::Mismatch, test.span, "only features can choose a type, among fixed ones")),
        }
    }

    fn alias(&self, mut variants: Variants<Type>, span: Span) -> Result<TypeExpr> {
        let is_valid = |ty: Type| (1..=Type::MAX_BITS).contains(&ty.width()) && ty.bits() <= Type::MAX_BITS;
        if !variants.iter().all(|&(_, ty)| is_valid(ty)) {
            return Err(width_error(span));
        }
        if let [(_, only)] = variants[..] {
            return Ok(TypeExpr::Fixed(only));
        }
        variants.sort_by_key(|&(_, ty)| ty);
        let mut aliases = self.aliases.borrow_mut();
        let index = aliases.iter().position(|old| *old == variants).unwrap_or_else(|| {
            aliases.push(variants);
            aliases.len() - 1
        });
        let too_many = |_| Diagnostic::new(Code::Limit, span, "too many types depend on the features");
        index.try_into().map(TypeExpr::Alias).map_err(too_many)
    }

    /// The values of a compiled type, if the features decide it.
    pub fn type_variants(&self, ty: TypeExpr) -> Option<Variants<Type>> {
        match ty {
            TypeExpr::Fixed(ty) => Some(vec![(Bdd::TRUE, ty)]),
            TypeExpr::Alias(index) => Some(self.aliases.borrow()[usize::from(index)].clone()),
            _ => None,
        }
    }

    /// The values of each [`TypeExpr::Alias`] so far.
    pub fn aliases(&self) -> Vec<Variants<Type>> {
        self.aliases.borrow().clone()
    }

    /// The values of a type that depends on the features alone.
    pub fn types_of(&self, expr: &Expr) -> Result<Variants<Type>> {
        self.type_variants(self.ty(expr, &())?).ok_or_else(|| expr.expected("a type that the features decide"))
    }
}

fn scalar(name: &str, span: Span) -> Option<Result<Type>> {
    if let Some(&(_, float)) = FLOATS.iter().find(|(known, _)| *known == name) {
        return Some(Ok(float));
    }
    let digits =
        name.strip_prefix('i').filter(|digits| !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_digit()))?;
    let width = digits.parse().ok().filter(|width| (1..=Type::MAX_BITS).contains(width));
    Some(width.map(Type::int).ok_or_else(|| width_error(span)))
}

fn width_error(span: Span) -> Diagnostic {
    Diagnostic::new(Code::OutOfRange, span, format!("a type has 1 to {} bits", Type::MAX_BITS))
}
