//! Calls that may unwind to a landing pad, and inline assembly that may jump.
//!
//! Nothing can be put between such an instruction and where it goes, so each of its edges gets a block of its own,
//! which has the moves for the phis and jumps on. A landing pad's values are phis of what those blocks receive.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Role, Type};
use rustc_hash::FxHashMap;

use super::Builder;
use super::abi::binding;
use crate::ir::{Block, Edge, Node, Value};
use crate::mir::{Constraint, Invoke};
use crate::{Error, Result};

/// How much more often a call returns than it unwinds.
const RETURNS: u32 = 1 << 20;
/// How much more often inline assembly goes on than it jumps to any one label.
const GOES_ON: u32 = 8;

/// The blocks on the edges that leave inline assembly.
#[derive(Default)]
pub(super) struct Exits {
    /// Each distinct successor, and the block on the way to it.
    ways: Vec<(Block, Block)>,
    /// The block that each of the statement's labels names.
    pub labels: Vec<Block>,
}

impl Builder<'_> {
    /// The edges of the current block of the input.
    fn input_edges(&self) -> (Block, &[Edge]) {
        let block = self.scratch.blocks[self.block.index()].origin;
        (block, self.body.graph.edges(block))
    }

    /// Ends the block at the call that was just placed, and goes on in the block that it returns to.
    pub(super) fn unwind_from_call(&mut self) {
        let (origin, edges) = self.input_edges();
        let pad = edges[1].to;
        let Ok(index) = self.body.handlers.pads.binary_search_by_key(&pad, |pad| pad.block) else {
            return self.refuse("an `invoke` has to unwind to a block that begins with a `landingpad`");
        };
        let Some((exception, selector)) = self.tables.object.exception_registers else { return };
        let (returned, landing, depth) = (self.new_block(), self.new_block(), self.scratch.path.len());
        self.function.invokes.push(Invoke { block: self.block, landing, pad: index as u32 });
        self.close([Edge { to: returned, weight: RETURNS }, Edge { to: landing, weight: 1 }]);

        self.open(landing);
        let arrivals = [exception, selector].map(|register| (self.arriving(self.subtarget.pointer(0)), register));
        let site = self.new_site(arrivals.map(|(value, at)| binding(value, Role::Def, Constraint::Fixed(at))));
        self.place_new(Node::new(Op::PARAM, Type::NONE).with_payload(site));
        arrivals.into_iter().for_each(|(value, _)| self.append(value));
        self.go_on(origin, pad, depth);
        self.open(returned);
    }

    /// Ends the block that an `invoke` returns to. Its results exist only along that edge.
    pub(super) fn return_from_invoke(&mut self, call: Value, count: usize) {
        let (origin, edges) = self.input_edges();
        let (next, cfg) = (edges[0].to, &self.scratch.input_cfg);
        let has_other_entry =
            cfg.predecessors(next).iter().filter(|&&from| !cfg.dominates(next, from)).nth(1).is_some();
        let Some(&Invoke { block, landing, .. }) = self.function.invokes.last().filter(|_| self.error.is_none()) else {
            return;
        };
        let depth = self.scratch.path.iter().rposition(|&piece| piece == block).map_or(0, |depth| depth + 1);
        self.go_on(origin, next, depth);
        for index in 0..count {
            // The landing dominates no block of the input.
            self.scratch.survey.rehome(Value::new(call.index() + index), if has_other_entry { landing } else { next });
        }
    }

    /// Ends a block on an edge of the input, whose nodes the other edges cannot share.
    fn go_on(&mut self, from: Block, to: Block, depth: usize) {
        self.send_to_phis_of(from, to);
        self.jump(to);
        self.retreat(depth);
    }

    /// Translates a `landing_pad`.
    pub(super) fn land(&mut self, value: Value) {
        let graph = &self.body.graph;
        let phis = [(); 2].map(|()| self.new_phi(self.subtarget.pointer(0)));
        self.scratch.landings.push((self.block, phis));
        for (index, phi) in phis.into_iter().enumerate() {
            let result = Value::new(value.index() + index);
            if index == 0 || graph[result].op == Op::RESULT {
                let resized = self.apply(Op::ZEXT, graph[result].ty, &[phi]);
                self.define(result, resized);
            }
        }
    }

    /// Gives the values of each landing pad what the unwinder leaves in the blocks before it.
    pub(super) fn complete_landings(&mut self) -> Result<()> {
        let dag = &mut *self.dag;
        let mut inputs = vec![];
        for (block, phis) in self.scratch.landings.drain(..) {
            for (index, phi) in phis.into_iter().enumerate() {
                for &from in dag.cfg.predecessors(block) {
                    let nodes = crate::mir::slice(&dag.schedule, &dag.graph.blocks[from].nodes);
                    if from.index() == 0 || dag.graph[nodes[0]].op != Op::PARAM {
                        return Err(Error::at(dag.graph.places[phi], "only unwinding can enter a landing pad"));
                    }
                    inputs.push(nodes[1 + index]);
                }
                dag.graph[phi] = dag.graph.with_list(dag.graph[phi], inputs.drain(..));
            }
        }
        if !self.function.invokes.is_empty() {
            self.function.invokes.retain(|invoke| dag.cfg.is_reachable(invoke.block));
            self.function.handlers.clone_from(&self.body.handlers);
        }
        Ok(())
    }

    /// Makes the blocks that an `asm goto` leaves by.
    pub(super) fn plan_exits(&mut self) -> Exits {
        let (mut exits, mut known) = (Exits::default(), FxHashMap::default());
        for (index, edge) in self.body.graph.edges(self.input_edges().0).iter().enumerate() {
            let way = *known.entry(edge.to).or_insert_with(|| {
                exits.ways.push((edge.to, self.new_block()));
                exits.ways[exits.ways.len() - 1].1
            });
            exits.labels.extend((index > 0).then_some(way));
        }
        exits
    }

    /// Ends the block of an `asm goto`. What follows the statement in it is copied to each exit after allocation.
    pub(super) fn take_exits(&mut self, exits: &Exits) {
        let (origin, depth) = (self.input_edges().0, self.scratch.path.len());
        self.place_new(Node::new(Op::BR, Type::NONE));
        let weights = std::iter::once(GOES_ON).chain(std::iter::repeat(1));
        self.close(exits.ways.iter().zip(weights).map(|(&(_, to), weight)| Edge { to, weight }));
        for &(next, way) in &exits.ways {
            self.open(way);
            self.go_on(origin, next, depth);
        }
    }
}
