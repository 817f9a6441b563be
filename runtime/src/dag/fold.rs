//! Integer ops on constants.

use girih_tables::{Binary, IntCond, Op, Type};

use super::Dag;
use crate::ir::{Node, Value};

impl Dag {
    /// The value of a core op whose operands are constants of at most 64 bits, unless it is poison or traps.
    #[inline]
    pub(super) fn fold(&self, node: &Node, operands: &[Value]) -> Option<i128> {
        let (&first, &last) = (operands.first()?, operands.last()?);
        fold_constants(node, self.ty(first), self.constant(first)?, self.constant(last)?)
    }
}

/// The same, given the type of its first operand and the bits of that and of its last.
#[inline]
pub fn fold_constants(node: &Node, source: Type, x: i64, y: i64) -> Option<i128> {
    let (x, y) = (i128::from(x), i128::from(y));
    if node.ty.is_vector() {
        return None;
    }
    if matches!(node.op, Op::SEXT | Op::ANYEXT | Op::TRUNC | Op::BITCAST) || (node.op == Op::ZEXT && x >= 0) {
        return Some(x);
    }
    if source.width() > 64 {
        return None;
    }
    let unsigned = |value| Binary::ZeroExtend.apply(value, source.width().into());
    let count = Some(unsigned(y)).filter(|&count| count < source.width().into());
    match node.op {
        Op::ZEXT => Some(unsigned(x)),
        Op::ADD => Some(x + y),
        Op::SUB => Some(x - y),
        Op::MUL => Some(x * y),
        Op::AND => Some(x & y),
        Op::OR => Some(x | y),
        Op::XOR => Some(x ^ y),
        Op::SHL => Some(x << count?),
        Op::LSHR => Some(unsigned(x) >> count?),
        Op::ASHR => Some(x >> count?),
        Op::UDIV => unsigned(x).checked_div(unsigned(y)),
        Op::UREM => unsigned(x).checked_rem(unsigned(y)),
        Op::SDIV => x.checked_div(y),
        Op::SREM => x.checked_rem(y),
        Op::SEXT_INREG => Some(Binary::SignExtend.apply(x, y)),
        Op::SETCC => Some(i128::from(match IntCond::ALL[usize::from(node.attributes[0])] {
            IntCond::Eq => x == y,
            IntCond::Ne => x != y,
            IntCond::Ugt => unsigned(x) > unsigned(y),
            IntCond::Uge => unsigned(x) >= unsigned(y),
            IntCond::Ult => unsigned(x) < unsigned(y),
            IntCond::Ule => unsigned(x) <= unsigned(y),
            IntCond::Sgt => x > y,
            IntCond::Sge => x >= y,
            IntCond::Slt => x < y,
            IntCond::Sle => x <= y,
        })),
        _ => None,
    }
}
