//! Guesses at how likely each edge is, where the input does not say (after Ball and Larus, PLDI 1993).

use cranelift_entity::EntityRef;
use girih_tables::{IntCond, Op};

use super::{Builder, Dag};
use crate::ir::Block;

const DOOMED: u32 = 1;
const EXIT: u32 = 1 << 9;
const UNLIKELY: u32 = 3 << 12;
const EVEN: u32 = 4 << 12;
const LIKELY: u32 = 5 << 12;

impl Builder<'_> {
    pub(super) fn weigh_edges(&mut self) {
        let dag = &mut *self.dag;
        let doomed = &mut self.scratch.doomed;
        doomed.clear();
        doomed.resize(dag.graph.blocks.len(), false);
        for position in (0..dag.cfg.order.len()).rev() {
            let block = dag.cfg.order[position];
            let edges = dag.graph.edges(block);
            doomed[block.index()] = match edges {
                [] => dag.graph[dag.terminator(block)].op == Op::UNREACHABLE,
                [returns, _] if matches!(dag.graph[dag.terminator(block)].op, Op::CALL | Op::CALL_INDIRECT) => {
                    doomed[returns.to.index()]
                }
                _ => edges.iter().all(|edge| doomed[edge.to.index()]),
            };
            let ways = edges.len();
            if ways < 2 || edges.iter().any(|edge| edge.weight != 0) {
                continue;
            }
            let leaning = dag.expected_answer(block);
            for way in 0..ways {
                let to = dag.graph.edges(block)[way].to;
                dag.graph.edges_mut(block)[way].weight = match leaning {
                    _ if doomed[to.index()] => DOOMED,
                    _ if dag.loops.is_exit(block, to) => EXIT,
                    Some(answer) if answer == (way == 0) => LIKELY,
                    Some(_) => UNLIKELY,
                    None => EVEN,
                };
            }
        }
    }
}

impl Dag {
    /// Things are seldom equal to a given constant, or negative.
    fn expected_answer(&self, block: Block) -> Option<bool> {
        let branch = self.terminator(block);
        if self.graph[branch].op != Op::BRCOND {
            return None;
        }
        let test = &self.graph[self.operands(branch)[0]];
        let (Op::SETCC, &[x, y]) = (test.op, self.graph.operands(test)) else { return None };
        let against = self.constant(y);
        match IntCond::ALL[usize::from(test.attributes[0])] {
            // A test of flags says nothing.
            IntCond::Eq | IntCond::Ne if self.graph[x].op == Op::AND => None,
            IntCond::Eq => Some(false),
            IntCond::Ne => Some(true),
            IntCond::Slt if matches!(against, Some(0 | 1)) => Some(false),
            IntCond::Slt if self.constant(x) == Some(0) => Some(true),
            IntCond::Sge if against == Some(0) => Some(true),
            _ => None,
        }
    }
}
