//! How many low bits of its operands a node needs, to get some low bits of its result right.

use girih_tables::Op;

use crate::dag::{Dag, Matcher};
use crate::ir::Node;

/// The demand on a node's operand, given that on its result.
#[inline]
pub(super) fn of_operand(dag: &Dag, node: &Node, index: usize, demanded: u8) -> u8 {
    let constant = || dag.constant(dag.graph.operands(node)[1]).and_then(|number| u64::try_from(number).ok());
    let bits = |count: u64| u8::try_from(count).unwrap_or(Matcher::ALL_BITS);
    match (node.op, index) {
        _ if node.ty.is_vector() => Matcher::ALL_BITS,
        (Op::AND, 0) => constant().map_or(demanded, |mask| demanded.min(64 - mask.leading_zeros() as u8)),
        (Op::ADD | Op::SUB | Op::MUL | Op::AND | Op::OR | Op::XOR, _)
        | (Op::SHL, 0)
        | (Op::SELECT | Op::FORK, 1 | 2) => demanded,
        (Op::SEXT_INREG, 0) => constant().map_or(demanded, |width| demanded.min(bits(width))),
        (Op::LSHR | Op::ASHR, 0) => constant().map_or(Matcher::ALL_BITS, |count| demanded.saturating_add(bits(count))),
        (Op::TRUNCSTORE, 0) => bits(node.memory.width().into()),
        _ => Matcher::ALL_BITS,
    }
}
