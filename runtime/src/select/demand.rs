//! How many low bits of its operands a node needs, to get some low bits of its result right.

use girih_tables::Op;

use crate::dag::{Dag, Matcher};
use crate::ir::Node;

const ALL: u8 = Matcher::ALL_BITS;

/// The demands on a node's first operands, given that on its result. It needs all of any others.
#[inline(always)]
pub(super) fn of_operands(dag: &Dag, node: &Node, demanded: u8) -> [u8; 3] {
    let constant = || dag.constant(node.words[1]).and_then(|number| u64::try_from(number).ok());
    let bits = |count: u64| u8::try_from(count).unwrap_or(ALL);
    match node.op {
        _ if node.ty.is_vector() => [ALL; 3],
        Op::AND => [constant().map_or(demanded, |mask| demanded.min(64 - mask.leading_zeros() as u8)), demanded, ALL],
        Op::ADD | Op::SUB | Op::MUL | Op::OR | Op::XOR => [demanded, demanded, ALL],
        Op::SHL => [demanded, ALL, ALL],
        Op::SELECT | Op::FORK => [ALL, demanded, demanded],
        Op::SEXT_INREG => [constant().map_or(demanded, |width| demanded.min(bits(width))), ALL, ALL],
        Op::LSHR | Op::ASHR => [constant().map_or(ALL, |count| demanded.saturating_add(bits(count))), ALL, ALL],
        Op::TRUNCSTORE => [bits(node.memory.width().into()), ALL, ALL],
        _ => [ALL; 3],
    }
}
