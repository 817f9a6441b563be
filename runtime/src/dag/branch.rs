//! Branches on `and` and `or`, which become one branch for each comparison.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Type};

use super::Builder;
use crate::ir::{Edge, Value};

/// The most levels of `and` and `or` that are taken apart.
const DEEPEST: u32 = 6;

/// A test that is decided by its first operand if that is `decisive`, and otherwise by its second.
struct Junction {
    first: Value,
    second: Value,
    decisive: bool,
}

impl Builder<'_> {
    /// Ends the current block with a branch on a value of the input.
    pub(super) fn branch_on(&mut self, test: Value, yes: Edge, no: Edge) {
        // A wave would take each of the branches in turn.
        let pays = self.context.options.optimize && yes.to != no.to && !self.tables.runs_in_waves();
        let depth = if pays { DEEPEST } else { 0 };
        self.branch_by_parts(test, yes, no, depth);
    }

    fn branch_by_parts(&mut self, test: Value, yes: Edge, no: Edge, depth: u32) {
        let Some(Junction { first, second, decisive }) = self.junction(test).filter(|_| depth > 0) else {
            let test = self.operand(test);
            return self.branch(test, yes, no);
        };
        // Each operand is taken to account for half of the times that the test comes out as `decisive`.
        let (settled, other) = if decisive { (yes, no) } else { (no, yes) };
        let settled = Edge { weight: settled.weight.div_ceil(2), ..settled };
        let rest = Edge { to: self.new_block(), weight: settled.weight.saturating_add(other.weight) };
        let ordered = |settled, other| if decisive { (settled, other) } else { (other, settled) };

        let path = self.scratch.path.len();
        let (first_yes, first_no) = ordered(settled, rest);
        self.branch_by_parts(first, first_yes, first_no, depth - 1);
        self.retreat(path);
        self.open(rest.to);
        let (second_yes, second_no) = ordered(settled, other);
        self.branch_by_parts(second, second_yes, second_no, depth - 1);
        self.retreat(path);
    }

    fn junction(&self, test: Value) -> Option<Junction> {
        let graph = &self.body.graph;
        let (node, usage) = (&graph[test], self.scratch.survey.of(test));
        if node.ty != Type::I1 || usage.uses != 1 || usage.block != self.scratch.blocks[self.block.index()].origin {
            return None;
        }
        let is = |value: Value, truth: bool| graph[value].op == Op::CONST && (graph[value].number() != 0) == truth;
        match (node.op, graph.operands(node)) {
            (Op::AND | Op::OR, &[first, second]) => Some(Junction { first, second, decisive: node.op == Op::OR }),
            (Op::SELECT, &[first, second, no]) if is(no, false) => Some(Junction { first, second, decisive: false }),
            (Op::SELECT, &[first, yes, second]) if is(yes, true) => Some(Junction { first, second, decisive: true }),
            _ => None,
        }
    }
}
