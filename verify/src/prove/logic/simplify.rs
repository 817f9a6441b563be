//! Identities that bring terms to a common form, so that most rules need no solver and the rest are easier for it.

use super::term::{Shape, Term};
use crate::word::Primitive::{self, *};
use crate::word::{FloatPrimitive, Word};

/// The largest tree that an extraction is pushed into. Terms share nodes, so their trees can be exponential.
const SMALL: u16 = 64;

/// A simpler term for an application, whose operands are not all constants and have a constant last if they commute.
pub(super) fn simplify(primitive: Primitive, operands: &[&Term]) -> Option<Term> {
    match (primitive, operands) {
        (Float(function, ty, rounding), _) => {
            let (function, plain) = float_operands(function, operands)?;
            Some(Term::apply(Float(function, ty, rounding), &plain.iter().collect::<Vec<_>>()))
        }
        (Not, [x]) if let Some((Not, [inner])) = x.application() => Some(inner.clone()),
        (SignExtend { width }, [x]) => match x.application()? {
            (SignExtend { .. }, [inner]) => Some(inner.sext(width)),
            _ => Some(narrowed(x, false)?.zext(width)),
        },
        (Extract { low, width }, [x]) => extract(x, low, width),
        (Choose, [test, yes, no]) => choose(test, yes, no),
        (Concat, [high, low]) => concat(high, low),
        (_, [x, y]) => with_constant(primitive, x, y)
            .or_else(|| with_itself(primitive, x, y))
            .or_else(|| linear(primitive, x, y))
            .or_else(|| narrowly(primitive, x, y)),
        _ => None,
    }
}

/// What a term is an extension of.
fn narrowed(x: &Term, signed: bool) -> Option<&Term> {
    match x.application()? {
        (SignExtend { .. }, [inner]) if signed => Some(inner),
        (Concat, [high, inner]) if !signed && high.is_false() => Some(inner),
        _ => None,
    }
}

fn float_operands(function: FloatPrimitive, operands: &[&Term]) -> Option<(FloatPrimitive, Vec<Term>)> {
    if let FloatPrimitive::FromInt { signed } = function {
        let (signed, x) = narrowed(operands[0], false)
            .map(|x| (false, x))
            .or(narrowed(operands[0], true).filter(|_| signed).map(|x| (true, x)))?;
        return Some((FloatPrimitive::FromInt { signed }, vec![x.clone()]));
    }
    let plain = |&x: &&Term| if let Shape::OtherNan(parts) = x.shape() { &parts[2] } else { x }.clone();
    let changes = operands.iter().any(|x| matches!(x.shape(), Shape::OtherNan(_)));
    changes.then(|| (function, operands.iter().map(plain).collect()))
}

fn choose(test: &Term, yes: &Term, no: &Term) -> Option<Term> {
    Some(match test.application() {
        _ if test.is_true() || yes == no => yes.clone(),
        _ if test.is_false() => no.clone(),
        Some((Not, [test])) => test.choose(no, yes),
        _ if yes.width() == 1 && (yes.known().is_some() || no.known().is_some()) => match (yes.is_true(), no.is_true())
        {
            (true, _) => test.or(no),
            (_, true) => test.implies(yes),
            _ => test.and(yes).or(&test.not().and(no)),
        },
        _ => return None,
    })
}

fn with_constant(primitive: Primitive, x: &Term, y: &Term) -> Option<Term> {
    let (constant, width) = (y.known()?, x.width());
    let (is, count) = (|value| constant.is(value).is_set(), constant.to_u64() as u32);
    let in_range = constant.is_below(width).is_set();
    let is_power = |value: &Term| value.ones().is(1).is_true();
    Some(match primitive {
        Add | Or | Xor | Shl | LShr | AShr if is(0) => x.clone(),
        And | Mul if is(0) => y.clone(),
        And if is(-1) => x.clone(),
        Or if is(-1) => y.clone(),
        Xor if is(-1) => x.not(),
        And if is_power(&y.add(&y.like(1))) => x.zext(constant.ones().to_u64() as u32).zext(width),
        Mul if is_power(y) => x.shl(&y.trailing_zeros()),
        UDiv if is_power(y) => x.lshr(&y.trailing_zeros()),
        URem if is_power(y) => x.and(&y.sub(&y.like(1))),
        SDiv if is_power(y) && !constant.sign().is_set() => {
            x.add(&x.sign().sext(width).and(&y.sub(&y.like(1)))).ashr(&y.trailing_zeros())
        }
        SDiv if is_power(y) => x.equals(y).zext(width),
        Mul | SDiv if is_power(&y.neg()) => Term::apply(primitive, &[x, &y.neg()]).neg(),
        SRem if is_power(y) || is_power(&y.neg()) => x.sub(&x.sdiv(y).mul(y)),
        Sub => x.add(&y.neg()),
        Equal
            if let (base, offset) = x.base_and_offset()
                && offset.is_set() =>
        {
            base.equals(&Term::constant(constant.sub(&offset)))
        }
        Add if let (base, offset) = x.base_and_offset()
            && offset.is_set() =>
        {
            base.add(&Term::constant(offset.add(constant)))
        }
        Shl if in_range => x.zext(width - count).concat(&Term::number(count, 0)),
        LShr | AShr if in_range => x.extract(count, width - count).resize(width, primitive == AShr),
        Shl | LShr => x.like(0),
        AShr => x.sign().sext(width),
        Equal if width == 1 => x.xor(&y.not()),
        Equal if let Some(inner) = narrowed(x, false) => {
            inner.equals(&y.zext(inner.width())).and(&y.zext(inner.width()).zext(width).equals(y))
        }
        Below if is(0) => Term::truth(false),
        Less if is(0) => x.sign(),
        _ => return None,
    })
}

/// Two operands that are the same, or complements.
fn with_itself(primitive: Primitive, x: &Term, y: &Term) -> Option<Term> {
    let opposite = |x: &Term, y: &Term| matches!(x.application(), Some((Not, [inner])) if inner == y);
    Some(match primitive {
        And | Or if x == y => x.clone(),
        Xor if x == y => x.like(0),
        Below | Less if x == y => Term::truth(false),
        And | Or if opposite(x, y) || opposite(y, x) => x.like(-i128::from(primitive == Or)),
        _ => return None,
    })
}

/// A sum, a difference or an equation in which terms cancel, or whose constants can be brought outside.
fn linear(primitive: Primitive, x: &Term, y: &Term) -> Option<Term> {
    if !matches!(primitive, Add | Sub | Equal) || y.known().is_some() {
        return None;
    }
    let (mut added, mut subtracted) = (vec![], vec![]);
    summands(x, &mut added, &mut subtracted, 3);
    match primitive {
        Add => summands(y, &mut added, &mut subtracted, 3),
        _ => summands(y, &mut subtracted, &mut added, 3),
    }
    let count = added.len();
    added.retain(|term| {
        subtracted.iter().position(|other| other == term).map(|at| subtracted.swap_remove(at)).is_none()
    });
    if added.len() < count {
        let sum = added.into_iter().fold(x.like(0), |sum, term| sum.add(term));
        let sum = subtracted.into_iter().fold(sum, |sum, term| sum.sub(term));
        return Some(if primitive == Equal { sum.is(0) } else { sum });
    }
    let ((x, first), (y, second)) = (x.base_and_offset(), y.base_and_offset());
    let outside = || Term::apply(primitive, &[x, y]).add(&Term::constant(Word::apply(primitive, &[&first, &second])));
    (primitive != Equal && (first.is_set() || second.is_set())).then(outside)
}

/// Takes a sum apart, to a depth.
fn summands<'a>(x: &'a Term, added: &mut Vec<&'a Term>, subtracted: &mut Vec<&'a Term>, depth: u32) {
    match x.application().filter(|_| depth > 0) {
        Some((Add, parts)) => parts.iter().for_each(|part| summands(part, added, subtracted, depth - 1)),
        Some((Sub, [first, second])) => {
            summands(first, added, subtracted, depth - 1);
            summands(second, subtracted, added, depth - 1);
        }
        _ => added.push(x),
    }
}

/// A division of extended operands, in the width that they had.
fn narrowly(primitive: Primitive, x: &Term, y: &Term) -> Option<Term> {
    let signed = match primitive {
        SDiv | SRem => true,
        UDiv | URem => false,
        _ => return None,
    };
    let (width, x, y) = (x.width(), narrowed(x, signed)?, narrowed(y, signed)?);
    let result = (x.width() == y.width()).then(|| Term::apply(primitive, &[x, y]))?;
    Some(match primitive {
        UDiv => y.is(0).choose(&Term::number(width, -1), &result.zext(width)),
        // The quotient is positive if both are negative, and if a negative number is divided by zero.
        SDiv => x.sign().and(&y.sign().or(&y.is(0))).choose(&result.zext(width), &result.sext(width)),
        _ => result.resize(width, signed),
    })
}

fn extract(x: &Term, low: u32, width: u32) -> Option<Term> {
    let part = |x: &Term| x.extract(low, width);
    Some(match x.application()? {
        (Extract { low: first, .. }, [inner]) => inner.extract(first + low, width),
        (Concat, [high, rest]) => match rest.width().saturating_sub(low) {
            0 => high.extract(low - rest.width(), width),
            left if left >= width => part(rest),
            left => high.zext(width - left).concat(&rest.extract(low, left)),
        },
        (SignExtend { .. }, [inner]) => {
            let low = low.min(inner.width() - 1);
            inner.extract(low, inner.width() - low).sext(width)
        }
        _ if x.size() > SMALL => return None,
        (Choose, [test, yes, no]) if !matches!(x.shape(), Shape::OtherNan(_)) => test.choose(&part(yes), &part(no)),
        (Not, [inner]) => part(inner).not(),
        (primitive @ (And | Or | Xor), [x, y]) => Term::apply(primitive, &[&part(x), &part(y)]),
        (primitive @ (Add | Sub | Mul), [x, y]) if low == 0 => Term::apply(primitive, &[&part(x), &part(y)]),
        _ => return None,
    })
}

fn concat(high: &Term, low: &Term) -> Option<Term> {
    match (high.application(), low.application()) {
        (Some((Extract { low: above, .. }, [x])), Some((Extract { low: below, width }, [y])))
            if x == y && above == below + width =>
        {
            Some(x.extract(below, width + high.width()))
        }
        (None, Some((Concat, [middle, rest]))) if high.known().is_some() && middle.known().is_some() => {
            Some(high.concat(middle).concat(rest))
        }
        _ => None,
    }
}
