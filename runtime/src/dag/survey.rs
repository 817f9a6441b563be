//! A look at the whole input before it is translated: who uses each value, and how.

use cranelift_entity::EntityRef;
use girih_tables::{Flag, IntCond, Op};

use crate::ir::{Block, Body, Node, Tail, Value};

/// The block of a node that lies in none.
pub(super) const NOWHERE: Block = super::FLOATING;

/// What the rest of the input does with each of its values.
#[derive(Default)]
pub(super) struct Survey {
    values: Vec<Usage>,
    /// Whether it reads its variadic arguments, and whether a `musttail` call passes them on.
    pub(super) starts_va_list: bool,
    pub(super) forwards_variadics: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub(super) block: Block,
    pub(super) uses: u8,
    pub(super) leaning: i8,
}

impl Survey {
    pub(super) fn take(&mut self, body: &Body) {
        let graph = &body.graph;
        self.values.clear();
        self.values.resize(graph.nodes.len(), Usage { block: NOWHERE, uses: 0, leaning: 0 });
        self.starts_va_list = false;
        self.forwards_variadics =
            body.signature.fixed.is_some() && body.calls.values().any(|call| call.tail == Tail::Must);
        for block in graph.blocks.keys() {
            for value in graph.values(block) {
                let node = &graph[value];
                self.values[value.index()].block = if node.floats() { NOWHERE } else { block };
                self.starts_va_list |= node.op == Op::VA_START;
                let vote = vote_of(node);
                for operand in graph.operands(node) {
                    let usage = &mut self.values[operand.index()];
                    usage.uses = usage.uses.saturating_add(1);
                    usage.leaning = usage.leaning.saturating_add(vote);
                }
            }
        }
    }

    /// Says that only what a block dominates may use a value.
    pub(super) fn rehome(&mut self, value: Value, block: Block) {
        self.values[value.index()].block = block;
    }

    #[inline]
    pub(super) fn of(&self, value: Value) -> Usage {
        self.values[value.index()]
    }
}

/// How a node would like its operands extended. Zero-extending afterwards tends to cost more, so it counts double.
#[inline]
fn vote_of(node: &Node) -> i8 {
    match node.op {
        Op::SEXT | Op::ASHR | Op::SDIV | Op::SREM | Op::SITOFP => 1,
        Op::SETCC => i8::from(node.attributes[0] >= IntCond::Sgt as u8),
        Op::ZEXT if !node.flags.has(Flag::Nuw) => -2,
        _ => 0,
    }
}
