//! The constant expressions that choose, compare or move lanes. LLVM has been dropping them since version 15.

use girih_runtime::Result;
use girih_tables::Type;

use crate::build::Predicate;
use crate::constant::{Compound, Kind, Operand, unsigned};
use crate::types::{Pool, Ty};

/// The instruction that a constant expression stands for.
#[derive(Clone, Copy)]
pub enum Expression {
    Select,
    Compare(Predicate),
    Negate,
    ExtractLane,
    InsertLane,
    Shuffle,
}

impl Expression {
    /// The type of its result, as far as the operands show it. They are checked when it is used.
    pub fn result(self, operands: &[Operand]) -> Result<Ty> {
        let lanes = |operand: &Operand| operand.ty.machine().map_or(0, Type::lanes);
        match (self, operands) {
            (Expression::Select, [_, x, _]) | (Expression::Negate, [x]) | (Expression::InsertLane, [x, _, _]) => {
                Ok(x.ty)
            }
            (Expression::Compare(_), [x, _]) => Ok(Ty::I1.with_lanes(lanes(x))),
            (Expression::ExtractLane, [vector, _]) => Ok(vector.ty.with_lanes(0)),
            (Expression::Shuffle, [x, _, mask]) => Ty::vector(x.ty.with_lanes(0), lanes(mask).into()),
            _ => fail!("a constant expression has the wrong number of operands"),
        }
    }
}

impl Pool<'_> {
    /// The operand, and the lane of it, that one lane of an expression is a copy of.
    pub fn origin(&self, operand: Operand, lane: u64) -> Option<(Operand, u64)> {
        let number = |index: Operand| match index.kind {
            Kind::Number(bits) => Some(unsigned(bits, index.ty.machine()?.width())),
            _ => None,
        };
        let (from, lane) = match *self.parts(operand)? {
            Compound::Members(_) => (self.element(operand, lane).ok()?, 0),
            Compound::Expression(expression, ref operands) => match (expression, &**operands) {
                (Expression::ExtractLane, &[vector, index]) => (vector, number(index)?),
                (Expression::InsertLane, &[_, value, index]) if number(index)? == lane => (value, 0),
                (Expression::InsertLane, &[vector, _, _]) => (vector, lane),
                (Expression::Select, &[test, x, y]) => (if number(test)? != 0 { x } else { y }, lane),
                (Expression::Shuffle, &[x, y, mask]) => {
                    let index = self.element(mask, lane).ok()?;
                    let index = if index.kind == Kind::Poison { 0 } else { number(index)? };
                    index.checked_sub(self.member_count(x.ty)).map_or((x, index), |index| (y, index))
                }
                _ => return None,
            },
            _ => return None,
        };
        let fits = from.ty.with_lanes(0) == operand.ty.with_lanes(0) && lane < self.member_count(from.ty).max(1);
        fits.then_some((from, lane))
    }
}
