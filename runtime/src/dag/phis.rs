//! Phis, whose operands are filled in once every block and edge exists.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Type};

use super::builder::Values;
use super::{Builder, NO_VALUE};
use crate::ir::{Block, Node, Value};
use crate::{Error, Result};

const END: u32 = u32::MAX;

/// The phis that wait for their operands.
#[derive(Default)]
pub(super) struct Phis {
    /// Each incoming value of each phi of the input, in order, and the next entry that has the same predecessor.
    arrivals: Vec<(Value, u32)>,
    /// For each block of the input, its first entry in `arrivals`.
    first_arrival: Vec<u32>,
    /// The phis of the input, each with its block and the position of its first entry in `arrivals`.
    waiting: Vec<(Value, Block, u32)>,
    /// The phis that rules made, and their two incoming values.
    joins: Vec<(Value, (Value, Block), Value)>,
    /// For each block of the input, the phi that last had a value from it, and that value.
    offered: Vec<(Value, Value)>,
    operands: Vec<Value>,
    /// For each block, how many edges enter it, and how many of those are computed.
    pub(super) entries: Vec<(u32, u32)>,
}

impl Phis {
    /// Whether a block of the input, not yet ended, sends a value to a phi.
    pub(super) fn sends(&self, block: Block, value: Value, phi: Value) -> bool {
        let entries = std::iter::successors(Some(self.first_arrival[block.index()]), |&at| {
            Some(self.arrivals.get(at as usize)?.1)
        });
        entries.take_while(|&at| at != END).any(|at| self.arrivals[at as usize].0 == value && self.owner(at).0 == phi)
    }

    /// The phi that an entry of `arrivals` is for, and its block.
    fn owner(&self, at: u32) -> (Value, Block) {
        let (phi, block, _) = self.waiting[self.waiting.partition_point(|&(.., first)| first <= at) - 1];
        (phi, block)
    }
}

impl Builder<'_> {
    /// Lists, for each block of the input, the values that it sends to phis.
    pub(super) fn index_phis(&mut self) {
        let (graph, phis) = (&self.body.graph, &mut self.scratch.phis);
        phis.arrivals.clear();
        phis.waiting.clear();
        phis.joins.clear();
        phis.first_arrival.clear();
        phis.first_arrival.resize(graph.blocks.len(), END);
        for &block in &self.scratch.input_cfg.order {
            let placed = graph.values(block).filter(|&value| !graph[value].floats());
            for phi in placed.take_while(|&value| graph[value].op == Op::PHI) {
                phis.waiting.push((phi, block, phis.arrivals.len() as u32));
                for (value, from) in graph.incoming(&graph[phi]) {
                    let next = std::mem::replace(&mut phis.first_arrival[from.index()], phis.arrivals.len() as u32);
                    phis.arrivals.push((value, next));
                }
            }
        }
    }

    /// Translates what a block of the input sends to phis, while its values are still in scope.
    pub(super) fn send_to_phis(&mut self, block: Block) {
        self.send_where(block, |_, _| true);
    }

    /// The same, for the phis of one successor.
    pub(super) fn send_to_phis_of(&mut self, block: Block, successor: Block) {
        self.send_where(block, |phis, at| phis.owner(at).1 == successor);
    }

    fn send_where(&mut self, block: Block, is_wanted: impl Fn(&Phis, u32) -> bool) {
        let mut at = self.scratch.phis.first_arrival[block.index()];
        while at != END {
            let (value, next) = self.scratch.phis.arrivals[at as usize];
            if !is_wanted(&self.scratch.phis, at) {
                at = next;
                continue;
            }
            let node = &self.body.graph[value];
            // Poison would spoil what is known about the high bits of a promoted phi.
            let is_promoted = node.ty.is_scalar_int() && self.subtarget.class_of(node.ty).is_none();
            let sent =
                if node.op == Op::POISON && is_promoted { self.constant(node.ty, 0) } else { self.operand(value) };
            self.scratch.phis.arrivals[at as usize].0 = sent;
            at = next;
        }
    }

    /// A phi of any type, with no operands yet.
    pub(super) fn new_phi(&mut self, ty: Type) -> Value {
        self.assemble(ty, &mut |builder, leaf| {
            let phi = builder.dag.push(Node::new(Op::PHI, leaf), builder.place);
            builder.append(phi);
            phi
        })
    }

    /// Gives a phi that a rule made its value from a block that jumps to it, and from its other predecessor.
    pub(super) fn join_pieces(&mut self, phi: Value, first: (Value, Block), second: Value) {
        self.scratch.phis.joins.push((phi, first, second));
    }

    /// Gives every phi an operand for each predecessor that its block has ended up with.
    pub(super) fn complete_phis(&mut self) -> Result<()> {
        let mut phis = std::mem::take(&mut self.scratch.phis);
        let outcome = self.complete_input_phis(&mut phis);
        for &(phi, (first, first_block), second) in &phis.joins {
            let mut leaves = Values::new();
            self.leaves(phi, &mut leaves);
            phis.operands.clear();
            for &from in self.dag.cfg.predecessors(self.dag.notes[leaves[0]].home) {
                self.leaves(if from == first_block { first } else { second }, &mut phis.operands);
            }
            self.fill_leaves(&leaves, &phis.operands);
        }
        self.scratch.phis = phis;
        outcome
    }

    fn complete_input_phis(&mut self, phis: &mut Phis) -> Result<()> {
        let graph = &self.body.graph;
        phis.offered.clear();
        phis.offered.resize(graph.blocks.len(), (NO_VALUE, NO_VALUE));
        for &(phi, block, first) in &phis.waiting {
            for ((_, from), &(value, _)) in graph.incoming(&graph[phi]).zip(&phis.arrivals[first as usize..]) {
                phis.offered[from.index()] = (phi, value);
            }
            phis.operands.clear();
            for from in self.dag.cfg.predecessors(block) {
                let (offered_to, value) = phis.offered[self.scratch.blocks[from.index()].origin.index()];
                if offered_to != phi {
                    return Err(Error::at(
                        graph.places[phi],
                        "this phi has no value for one of its block's predecessors",
                    ));
                }
                self.leaves(value, &mut phis.operands);
            }
            let mut leaves = Values::new();
            self.leaves(self.scratch.translated[phi.index()], &mut leaves);
            self.fill_leaves(&leaves, &phis.operands);
        }
        Ok(())
    }

    /// `operands` has all the leaves of one predecessor's value, then those of the next.
    fn fill_leaves(&mut self, leaves: &[Value], operands: &[Value]) {
        for (index, &leaf) in leaves.iter().enumerate() {
            let own = operands.iter().skip(index).step_by(leaves.len()).copied();
            self.dag.graph[leaf] = self.dag.graph.with_list(self.dag.graph[leaf], own);
        }
    }
}
