//! Evaluates numbers and conditions for a whole case at once, as intervals.

use girih_tables::{Binary, Check, Expr, Measure, Op, Query, Slot, TypeExpr, Unary};

use super::cases::Key;
use super::size::{Orderings, Size};
use super::world::World;

/// What is known of a number.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    /// The least that it may be.
    pub min: i128,
    /// The most that it may be.
    pub max: i128,
    /// The size that it is, which says more than its bounds.
    size: Option<Size>,
}

impl Number {
    const ANY: Number = Number::between(i128::MIN, i128::MAX);
    const BOOLEAN: Number = Number::between(0, 1);

    const fn between(min: i128, max: i128) -> Number {
        Number { min, max, size: None }
    }

    fn exact(value: impl Into<i128>) -> Number {
        let value = value.into();
        Number::between(value, value)
    }

    fn of_size(size: Size) -> Number {
        Number { min: size.min.into(), max: size.max.into(), size: Some(size) }
    }

    fn truth(may_hold: bool, may_fail: bool) -> Number {
        Number::between((!may_fail).into(), (may_hold || !may_fail).into())
    }

    /// The smallest interval around some numbers, any of which may have overflowed.
    fn around<const N: usize>(values: [Option<i128>; N]) -> Number {
        (values.into_iter())
            .try_fold(Number::between(i128::MAX, i128::MIN), |all, value| Some(all.join(Number::exact(value?))))
            .unwrap_or(Number::ANY)
    }

    fn join(self, other: Number) -> Number {
        Number::between(self.min.min(other.min), self.max.max(other.max))
    }

    /// Its value, if only one is possible.
    pub fn value(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    /// Whether it may be other than zero.
    pub fn may_hold(self) -> bool {
        self.value() != Some(0)
    }

    /// Whether it may be zero.
    pub fn may_fail(self) -> bool {
        self.min <= 0 && 0 <= self.max
    }

    fn as_size(self) -> Option<Size> {
        self.size.or_else(|| self.value()?.try_into().ok().map(Size::exact))
    }

    /// Whether it is known to be a multiple of a number.
    fn is_multiple_of(self, factor: i128) -> bool {
        self.size.is_some_and(|size| size.power) && factor.count_ones() == 1 && (1..=self.min).contains(&factor)
    }

    fn unary(self, function: Unary) -> Number {
        let at_ends = || Number::around([Some(function.apply(self.min)), Some(function.apply(self.max))]);
        match (function, self.size) {
            _ if self.value().is_some() => at_ends(),
            (Unary::Negate, _) => Number::around([self.min.checked_neg(), self.max.checked_neg()]),
            (Unary::Not, _) => Number::truth(self.may_fail(), true),
            (Unary::Complement | Unary::Log2, _) => at_ends(),
            (Unary::Ones, Some(size)) => {
                if size.power {
                    Number::exact(1)
                } else {
                    Number::between(2, 32)
                }
            }
            (Unary::TrailingZeros | Unary::Ones, _) => Number::between(0, 128),
        }
    }

    fn arithmetic(self, function: Binary, other: Number) -> Number {
        let (x, y) = (self, other);
        let corners = |f: &dyn Fn(i128, i128) -> Option<i128>| {
            Number::around([f(x.min, y.min), f(x.min, y.max), f(x.max, y.min), f(x.max, y.max)])
        };
        let monotone = || corners(&|x, y| Some(function.apply(x, y)));
        let wrapped = |min: i128, max: i128| if min <= x.min && x.max <= max { x } else { Number::between(min, max) };
        match (function, y.value()) {
            (_, Some(y)) if x.value().is_some() => Number::exact(function.apply(x.min, y)),
            (Binary::Add, _) => corners(&i128::checked_add),
            (Binary::Sub, _) => corners(&i128::checked_sub),
            (Binary::Mul, _) => corners(&i128::checked_mul),
            (Binary::Shl, _) if y.min >= 0 && y.max < 127 => corners(&|x, y| x.checked_mul(1 << y)),
            (Binary::Div, _) if y.min > 0 => monotone(),
            (Binary::Shr | Binary::Min | Binary::Max, _) => monotone(),
            (Binary::Rem, Some(y)) if x.is_multiple_of(y) => Number::exact(0),
            (Binary::Rem, _) if x.min >= 0 && y.min > 0 => Number::between(0, x.max.min(y.max - 1)),
            (Binary::And, Some(mask)) if x.is_multiple_of(mask.wrapping_add(1)) => Number::exact(0),
            (Binary::And, _) if x.min >= 0 || y.min >= 0 => {
                Number::between(0, [x, y].iter().filter(|n| n.min >= 0).fold(i128::MAX, |max, n| max.min(n.max)))
            }
            (Binary::Or | Binary::Xor, _) if x.min >= 0 && y.min >= 0 => {
                Number::between(0, i128::MAX.unbounded_shr((x.max | y.max).leading_zeros() - 1))
            }
            (Binary::SignExtend, Some(bits @ 1..128)) => wrapped(-1 << (bits - 1), !(-1 << (bits - 1))),
            (Binary::ZeroExtend, Some(bits @ 0..128)) => wrapped(0, !(-1 << bits)),
            _ => Number::ANY,
        }
    }
}

fn tested_orderings(function: Binary) -> Option<Orderings> {
    match function {
        Binary::Eq => Some(Orderings::EQUAL),
        Binary::Ne => Some(Orderings::UNEQUAL),
        Binary::Lt => Some(Orderings::LESS),
        Binary::Le => Some(Orderings::AT_MOST),
        _ => None,
    }
}

impl World<'_> {
    /// Takes a condition to hold. Gives false if it cannot.
    pub fn assume(&mut self, condition: &Expr) -> bool {
        match *condition {
            Expr::Binary(Binary::Both, x, y) => self.assume(x) && self.assume(y),
            Expr::Binary(function, x @ Expr::Measure(..), y @ Expr::Measure(..)) => {
                let (x, y) = (self.number(x), self.number(y));
                match (x.size, y.size, tested_orderings(function)) {
                    (Some(x), Some(y), Some(tested)) => self.assume_ordering(x, y, tested),
                    _ => self.binary(function, x, y).may_hold(),
                }
            }
            _ => self.number(condition).may_hold(),
        }
    }

    /// Chooses what is known of a number.
    pub fn number(&mut self, expr: &Expr) -> Number {
        match *expr {
            Expr::Literal(value) => Number::exact(value),
            Expr::Value(slot) => self.constant(slot),
            Expr::Query(query, slot) => self.query(query, slot),
            Expr::Measure(measure, ref ty) => self.measure(measure, ty),
            Expr::Holds(condition) => Number::exact(self.holds(self.universe.cx.import(condition))),
            Expr::HasAction(ref ty, action) => {
                let shape = self.shape(ty);
                Number::exact(self.holds(self.universe.classes.has_action(shape, action)))
            }
            Expr::SameType(ref x, ref y) => {
                let (x, y) = (self.shape(x), self.shape(y));
                let sizes = [self.orderings(x.width, y.width), self.orderings(x.lanes, y.lanes)];
                let may_hold = x.float == y.float && sizes.iter().all(|size| size.allows(Orderings::EQUAL));
                Number::truth(may_hold, !may_hold || sizes != [Orderings::EQUAL; 2])
            }
            Expr::Native(op, types, attributes) => {
                let key = self.key_of(op, types, attributes);
                Number::exact(key.is_some_and(|(key, _)| self.holds(self.universe.native(key))))
            }
            Expr::Unary(function, x) => self.number(x).unary(function),
            Expr::Binary(function @ (Binary::Both | Binary::Either), x, y) => {
                let (x, both) = (self.number(x), function == Binary::Both);
                if !(if both { x.may_hold() } else { x.may_fail() }) {
                    return Number::exact(!both);
                }
                let y = self.number(y);
                Number::truth(y.may_hold() || !both && x.may_hold(), y.may_fail() || both && x.may_fail())
            }
            Expr::Binary(Binary::Le, &Expr::Measure(Measure::Bytes, ty), &Expr::Query(Query::Alignment(0), 0))
                if ty == self.op().info.memory =>
            {
                Number::exact(self.key.aligned)
            }
            Expr::Binary(function, x, y) => {
                let (x, y) = (self.number(x), self.number(y));
                self.binary(function, x, y)
            }
            Expr::Choose(test, yes, no) => match self.number(test) {
                test if !test.may_fail() => self.number(yes),
                test if !test.may_hold() => self.number(no),
                _ => self.number(yes).join(self.number(no)),
            },
            Expr::Hook(..) => Number::ANY,
        }
    }

    fn binary(&self, function: Binary, x: Number, y: Number) -> Number {
        let Some(tested) = tested_orderings(function) else { return x.arithmetic(function, y) };
        let possible = match (x.as_size(), y.as_size()) {
            (Some(x), Some(y)) => self.orderings(x, y),
            _ => Orderings::of_bounds((x.min, x.max), (y.min, y.max)),
        };
        Number::truth(possible.allows(tested), !possible.within(tested))
    }

    fn constant(&mut self, slot: Slot) -> Number {
        let mut range = Number::between(i64::MIN.into(), i64::MAX.into());
        for check in self.rule.iter().flat_map(|rule| &rule.checks) {
            if let Check::Constant { at, min, max, .. } = *check
                && at == slot
            {
                range = Number::between(min.into(), max.into());
            }
        }
        if slot == 0 && self.key.op == Op::CONST {
            return range.arithmetic(Binary::SignExtend, Number::exact(self.variables[0].width.max));
        }
        range
    }

    fn query(&mut self, query: Query, slot: Slot) -> Number {
        let memory = self.op().info.memory;
        match (query, slot) {
            (Query::Attribute(index), 0) => match self.key.attributes[usize::from(index)] {
                Key::OPEN => Number::between(0, u8::MAX.into()),
                value => Number::exact(value),
            },
            (Query::Attribute(index), _) => {
                let inner = self.rule.and_then(|rule| rule.inner.iter().find(|(at, _)| *at == slot));
                let values =
                    inner.map_or(0, |(_, node)| self.universe.op(node.op).info.attributes[usize::from(index)].len());
                Number::exact(self.inner_attribute(slot, index, values))
            }
            (Query::Space(index), 0) => Number::exact(self.key.spaces[usize::from(index)]),
            (Query::Alignment(0), 0) if self.op().has_memory_type() => match self.measure(Measure::Bytes, &memory) {
                bytes if self.key.aligned => Number::between(bytes.min, 1 << 32),
                bytes => Number::between(1, 1 << (bytes.max - 1).max(1).ilog2()),
            },
            (Query::Alignment(_) | Query::SignBits, _) => Number::between(1, 1 << 32),
            (Query::Flag(_) | Query::OneUse | Query::Uniform | Query::Scalar, _) => Number::BOOLEAN,
            (Query::Space(_) | Query::Demanded, _) => Number::between(0, 1 << 32),
            (Query::KnownZeros | Query::PrefersSigned, _) => Number::ANY,
        }
    }

    fn measure(&mut self, measure: Measure, ty: &TypeExpr) -> Number {
        let shape = self.shape(ty);
        match measure {
            Measure::Width => Number::of_size(shape.width),
            Measure::Lanes => Number::of_size(shape.lanes),
            Measure::Bits => Number::of_size(self.bits(shape)),
            Measure::Fraction => Number::exact(shape.least().fraction_bits()),
            Measure::Bytes => {
                let bits = self.bits(shape);
                let (min, max) = (bits.min.div_ceil(8), bits.max.div_ceil(8));
                let size = Size::between(min, max, true).filter(|_| bits.power);
                Number { size, ..Number::between(min.into(), max.into()) }
            }
        }
    }
}
