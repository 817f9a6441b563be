//! What follows from a rule, and saves the runtime from finding it out at every node.

use girih_tables::{Binary, Check, Effect, Expr, MAX_SLOTS, Op, OpInfo, Outline, Parts, Query, Slot, Step, Steps};

/// The traits with which a node of an op is sure to fail some checks.
pub fn exclusions(op: Op, info: &OpInfo, checks: &[Check]) -> Outline {
    let described = info.operands.len().min(Outline::OPERANDS);
    let index_of = |slot: Slot| match usize::from(slot) {
        0 => (op == Op::CONST).then_some(0),
        slot => (slot <= described).then(|| slot - 1),
    };
    let outside = |index, min: i128, max: i128| {
        let small = (-1..=1).filter(|&number| (min..=max).contains(&number.into()));
        let numbers = small.chain((min < -1 || max > 1).then_some(2));
        let kinds = numbers.fold(Outline::default(), |all, number| all | Outline::operand(index, Op::CONST, number));
        Outline::other_than(index, kinds)
    };
    let of_check = |check: &Check| {
        Some(match *check {
            Check::Node { at, op: Op::CONST, .. } => outside(index_of(at)?, i128::MIN, i128::MAX),
            Check::Node { at, op, .. } => Outline::other_than(index_of(at)?, Outline::operand(index_of(at)?, op, 0)),
            Check::Constant { at, min, max, .. } => outside(index_of(at)?, min.into(), max.into()),
            Check::Same(first, second) => {
                let (first, second) = (index_of(first)?, index_of(second)?);
                Outline::difference(first.min(second), first.abs_diff(second) == 1)
            }
            Check::Guard(Expr::Query(Query::Flag(flag), 0)) => Outline::lacking(flag),
            Check::Guard(Expr::Binary(Binary::Eq, &Expr::Value(0), &Expr::Literal(only))) => {
                outside(index_of(0)?, only, only)
            }
            Check::Guard(_) => return None,
        })
    };
    checks.iter().filter_map(of_check).fold(Outline::default(), |all, more| all | more)
}

/// How many slots a match of an op fills.
pub fn slot_count(info: &OpInfo, checks: &[Check], operand_count: impl Fn(Op) -> usize) -> u8 {
    let ends = checks.iter().map(|check| match *check {
        Check::Node { op, first, .. } => usize::from(first) + operand_count(op),
        _ => 0,
    });
    ends.fold(1 + info.operands.len(), usize::max) as u8
}

/// What a slot of a rewrite holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    Other,
    /// The root's operand with this index.
    Operand(usize),
    /// `inner`, `lo` or `hi` of that.
    Part(Op, usize),
    /// The root's op, applied to such a part of each operand.
    Applied(Op),
    /// What those hold together.
    Whole(Parts),
}

/// The parts of its operands that a rewrite of an op applies the same op to, if that is all that it does.
pub fn parts(op: Op, info: &OpInfo, body: Steps) -> Option<Parts> {
    let count = Some(info.operands.len()).filter(|count| (1..=3).contains(count) && info.effect <= Effect::Traps)?;
    let mut slots = [Held::Other; MAX_SLOTS];
    (0..count).for_each(|index| slots[1 + index] = Held::Operand(index));
    for step in body.steps {
        let &Step::Make { node, into } = step else { return None };
        let operands: Vec<_> = node.operands.iter().map(|&slot| slots[usize::from(slot)]).collect();
        let keeps_attributes =
            node.attributes.iter().zip(0..).all(|(given, at)| *given == Expr::Query(Query::Attribute(at), 0));
        slots[usize::from(into)] = match (node.op, &operands[..]) {
            (Op::INNER | Op::LO | Op::HI, &[Held::Operand(index)]) => Held::Part(node.op, index),
            (Op::OUTER, [Held::Applied(Op::INNER)]) => Held::Whole(Parts::Inner),
            (Op::PAIR, [Held::Applied(Op::LO), Held::Applied(Op::HI)]) => Held::Whole(Parts::Halves),
            (_, &[Held::Part(part, _), ..])
                if node.op == op
                    && keeps_attributes
                    && node.accesses.is_empty()
                    && operands.iter().copied().eq((0..count).map(|index| Held::Part(part, index))) =>
            {
                Held::Applied(part)
            }
            _ => return None,
        };
    }
    match *body.results {
        [result] if let Held::Whole(parts) = slots[usize::from(result)] => Some(parts),
        _ => None,
    }
}
