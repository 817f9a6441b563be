//! Carries what an op declares over to one node of it.

use girih_tables::{Expr, OpInfo, Slot, TypeExpr};

use crate::{leak, leak_all};

/// An op with types for its variables.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    /// The op.
    pub info: &'a OpInfo,
    /// The types.
    pub types: &'a [TypeExpr],
}

impl Instance<'_> {
    /// A type of the op's declaration.
    pub fn ty(self, ty: TypeExpr) -> TypeExpr {
        match ty {
            TypeExpr::Apply(function, &x) => TypeExpr::Apply(function, leak(self.ty(x))),
            TypeExpr::Like(&x, &y) => TypeExpr::Like(leak(self.ty(x)), leak(self.ty(y))),
            _ => self.info.variables.iter().position(|&(shown, _)| shown == ty).map_or(ty, |index| self.types[index]),
        }
    }

    /// A condition of the op's declaration, about the node in a slot.
    pub fn number(self, expr: Expr, slot: Slot) -> Expr {
        let number = |expr: &Expr| self.number(*expr, slot);
        match expr {
            Expr::Query(query, _) => Expr::Query(query, slot),
            Expr::Measure(measure, ty) => Expr::Measure(measure, self.ty(ty)),
            Expr::HasAction(ty, action) => Expr::HasAction(self.ty(ty), action),
            Expr::SameType(x, y) => Expr::SameType(self.ty(x), self.ty(y)),
            Expr::Native(op, types, attributes) => {
                Expr::Native(op, leak_all(types.iter().map(|&ty| self.ty(ty))), leak_all(attributes.iter().map(number)))
            }
            Expr::Unary(function, x) => Expr::Unary(function, leak(number(x))),
            Expr::Binary(function, x, y) => Expr::Binary(function, leak(number(x)), leak(number(y))),
            Expr::Choose(test, yes, no) => Expr::Choose(leak(number(test)), leak(number(yes)), leak(number(no))),
            Expr::Hook(hook, arguments) => Expr::Hook(hook, leak_all(arguments.iter().map(number))),
            Expr::Literal(_) | Expr::Value(_) | Expr::Holds(_) => expr,
        }
    }
}
