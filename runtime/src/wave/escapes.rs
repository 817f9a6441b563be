//! Values that leave a loop from which lanes depart at different times.
//!
//! Each lane has to see the value of its own last turn, but a register that the wave shares goes on changing. So the
//! users outside the loop get a `per_lane` node, which is pinned beside the definition and lives in a lane's own
//! register. No pattern looks through it.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::{Op, Role};
use rustc_hash::FxHashMap;

use crate::dag::{Dag, FLOATING, Spread};
use crate::ir::{Block, Node, Value};
use crate::mir::{Operand, VReg, slice};

/// The buffers of the pass.
#[derive(Default)]
pub struct Escapes {
    copies: FxHashMap<Value, Value>,
    added: Vec<(Block, Value)>,
    schedule: Vec<Value>,
}

impl Escapes {
    /// Gives each value that escapes its node.
    pub fn run(&mut self, dag: &mut Dag) {
        self.copies.clear();
        self.added.clear();
        for position in 0..dag.cfg.order.len() {
            let block = dag.cfg.order[position];
            for index in dag.graph.blocks[block].nodes.clone() {
                self.redirect(dag, dag.schedule[index as usize], block);
            }
        }
        self.added.sort_by_key(|&(block, _)| dag.cfg.position(block));
        let mut added = self.added.iter().peekable();
        self.schedule.clear();
        for &block in &dag.cfg.order {
            let start = self.schedule.len() as u32;
            let Some((&terminator, others)) = slice(&dag.schedule, &dag.graph.blocks[block].nodes).split_last() else {
                continue;
            };
            self.schedule.extend_from_slice(others);
            self.schedule.extend(std::iter::from_fn(|| added.next_if(|it| it.0 == block).map(|it| it.1)));
            self.schedule.push(terminator);
            dag.graph.blocks[block].nodes = start..self.schedule.len() as u32;
        }
        std::mem::swap(&mut dag.schedule, &mut self.schedule);
    }

    fn redirect(&mut self, dag: &mut Dag, user: Value, block: Block) {
        for index in 0..dag.operands(user).len() {
            let reader = if dag.graph[user].op == Op::PHI { dag.reader_of(block, index) } else { block };
            let seen = self.seen_from(dag, dag.operands(user)[index], reader);
            dag.graph.operands_mut(user)[index] = seen;
        }
        for index in dag.site_of(user).into_iter().flatten() {
            if let Operand::Virtual { vreg, role: role @ Role::Use, constraint } = dag.bindings[index as usize] {
                let vreg = VReg::new(self.seen_from(dag, Value::new(vreg.index()), block).index());
                dag.bindings[index as usize] = Operand::Virtual { vreg, role, constraint };
            }
        }
    }

    /// What a block has to use for a value.
    fn seen_from(&mut self, dag: &mut Dag, value: Value, block: Block) -> Value {
        let note = dag.notes[value];
        if note.home == FLOATING || note.home == block || !dag.course.escapes(note.home, block) {
            return value;
        }
        *self.copies.entry(value).or_insert_with(|| {
            let node = dag.graph.with_operands(Node::new(Op::PER_LANE, dag.ty(value)), &[value]);
            let copy = dag.push(node, dag.graph.places[value]);
            let own = &mut dag.notes[copy];
            (own.home, own.facts, own.spread) = (note.home, note.facts, Spread::Divergent);
            self.added.push((note.home, copy));
            copy
        })
    }
}

impl Dag {
    /// The block that counts as reading an input of a phi: that of the phi or its predecessor, whichever is later.
    #[inline]
    pub(super) fn reader_of(&self, block: Block, input: usize) -> Block {
        let from = self.cfg.predecessors(block)[input];
        if self.course.stop_of(from) > self.course.stop_of(block) { from } else { block }
    }

    /// The range of `bindings` that a node's instruction gets, if a convention or constraints bind it.
    #[inline]
    pub(super) fn site_of(&self, value: Value) -> Option<Range<u32>> {
        let node = &self.graph[value];
        let calls = matches!(node.op, Op::CALL | Op::CALL_INDIRECT | Op::TAIL_CALL | Op::TAIL_CALL_INDIRECT);
        (calls || matches!(node.op, Op::PARAM | Op::INLINE_ASM | Op::RET))
            .then(|| self.sites[node.payload() as usize].clone())
    }
}
