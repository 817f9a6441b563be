//! Which block computes each pure node: outside loops if it can be, and no earlier than it is needed.

use cranelift_entity::EntityRef;
use girih_tables::{Effect, Op};

use super::Selection;
use crate::dag::effect_of;
use crate::ir::{Block, Value};

/// The most dominators, or loops, that one search passes.
const FURTHEST: usize = 12;

impl Selection<'_> {
    /// The block that runs least often among this one and those that lead into its loops, as far out as `may_leave`
    /// allows.
    #[inline]
    pub(super) fn coldest_entry(&self, block: Block, may_leave: impl Fn(Block) -> bool) -> Block {
        let (cfg, loops) = (&self.dag.cfg, &self.dag.loops);
        let entry_of = |&inside: &Block| loops.header(inside).map(|header| cfg.dominator(header));
        let entries =
            std::iter::successors(entry_of(&block), entry_of).take(FURTHEST).take_while(|&entry| may_leave(entry));
        // What is computed in a loop that lanes leave at different times is of no use after it.
        let entries = entries.filter(|&entry| !self.dag.course.escapes(entry, block));
        entries.fold(block, |best, entry| if loops.frequency(entry) < loops.frequency(best) { entry } else { best })
    }

    /// Moves what does not change within a loop ahead of it. Lowering makes such nodes, as when it extends a bound.
    pub(super) fn hoist_invariants(&mut self) {
        for position in 0..self.dag.cfg.order.len() {
            let block = self.dag.cfg.order[position];
            if self.dag.loops.header(block).is_none() {
                continue;
            }
            for index in self.dag.graph.blocks[block].nodes.clone() {
                let value = self.dag.schedule[index as usize];
                let node = &self.dag.graph[value];
                let is_movable = !matches!(node.op, Op::PHI | Op::RESULT | Op::FORK)
                    && self.buffers.values[value.index()].is_live
                    && effect_of(self.tables, node) == Effect::Pure
                    && self.tables.op(node.op).results.len() == 1;
                if is_movable {
                    let is_ready = |entry: Block, &operand: &Value| {
                        self.floats(operand) || self.dag.cfg.dominates(self.dag.notes[operand].home, entry)
                    };
                    let operands = self.dag.graph.operands(node);
                    self.dag.notes[value].home =
                        self.coldest_entry(block, |entry| operands.iter().all(|operand| is_ready(entry, operand)));
                }
            }
        }
    }

    /// Moves a node from the block that it was made in down to the one that wants it, if that runs less often.
    #[inline]
    pub(super) fn sink(&mut self, value: Value, made_in: Block, wanted_in: Block) {
        let (loops, home) = (&self.dag.loops, self.dag.notes[value].home);
        // A block that is only an edge needs a jump of its own once there is something in it.
        let worthwhile = if self.dag.graph.blocks[wanted_in].nodes.len() == 1 { 0.45 } else { 0.9 };
        if wanted_in != home
            && home == made_in
            && self.context.options.optimize
            && loops.frequency(wanted_in) < worthwhile * loops.frequency(home)
            && (loops.header(wanted_in) == loops.header(home) || loops.depth(wanted_in) < loops.depth(home))
            && self.tables.op(self.dag.graph[value].op).results.len() == 1
            && !self.dag.course.escapes(wanted_in, home)
        {
            self.dag.notes[value].home = wanted_in;
        }
    }

    /// A block that dominates two that use a value: the lowest, unless that is far to seek.
    pub(super) fn above_both(&self, value: Value, first: Block, second: Block) -> Block {
        let cfg = &self.dag.cfg;
        let mut above = std::iter::successors(Some(second), |&block| Some(cfg.dominator(block))).take(FURTHEST);
        above.find(|&block| cfg.dominates(block, first)).unwrap_or(self.dag.notes[value].home)
    }
}
