//! Opening and closing blocks, and the control flow that rules can make.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Type};

use super::Builder;
use super::builder::Values;
use crate::ir::{Block, BlockData, Edge, Node, Value};

/// What the builder keeps about a block. A block of the input keeps its number, and stands for its first piece.
#[derive(Clone, Copy)]
pub(super) struct BlockState {
    /// The block of the input that it is a piece of.
    pub(super) origin: Block,
    /// Whether it dominates the current block, so that its nodes can be shared.
    pub(super) dominates: bool,
}

/// An edge of unknown likelihood.
pub(super) fn edge(to: Block) -> Edge {
    Edge { to, weight: 0 }
}

impl Builder<'_> {
    /// Another piece of the current block of the input.
    pub(super) fn new_block(&mut self) -> Block {
        let origin = self.scratch.blocks[self.block.index()].origin;
        self.scratch.blocks.push(BlockState { origin, dominates: false });
        self.dag.graph.blocks.push(BlockData::default())
    }

    /// Makes a block current. Every block on the path has to dominate it.
    pub(super) fn open(&mut self, block: Block) {
        self.block = block;
        self.scratch.blocks[block.index()].dominates = true;
        self.scratch.path.push(block);
        self.dag.graph.blocks[block].nodes.start = self.dag.schedule.len() as u32;
    }

    /// Shortens the path of dominating blocks.
    pub(super) fn retreat(&mut self, depth: usize) {
        for block in self.scratch.path.drain(depth..) {
            self.scratch.blocks[block.index()].dominates = false;
        }
    }

    /// Ends the current block, whose terminator has been made.
    pub(super) fn close(&mut self, edges: impl IntoIterator<Item = Edge>) {
        self.dag.graph.blocks[self.block].nodes.end = self.dag.schedule.len() as u32;
        self.dag.graph.set_edges(self.block, edges);
    }

    pub(super) fn jump(&mut self, to: Block) {
        let node = self.dag.push(Node::new(Op::BR, Type::NONE), self.place);
        self.append(node);
        self.close([edge(to)]);
    }

    /// Ends the current block with a branch on an `i1`.
    pub(super) fn branch(&mut self, test: Value, yes: Edge, no: Edge) {
        match self.dag.constant(test) {
            Some(0) => self.jump(no.to),
            Some(_) => self.jump(yes.to),
            None if yes.to == no.to => self.jump(yes.to),
            None => {
                self.apply(Op::BRCOND, Type::NONE, &[test]);
                self.close([yes, no]);
            }
        }
    }

    /// Builds one arm for each answer to a test, and joins their results.
    pub(super) fn choose(&mut self, test: Value, mut arm: impl FnMut(&mut Self, bool) -> Values) -> Values {
        if let Some(known) = self.dag.constant(test) {
            return arm(self, known != 0);
        }
        let (yes, no, join) = (self.new_block(), self.new_block(), self.new_block());
        self.branch(test, edge(yes), edge(no));
        let depth = self.scratch.path.len();
        let arms = [(yes, true), (no, false)].map(|(block, answer)| {
            self.open(block);
            let results = arm(self, answer);
            self.jump(join);
            self.retreat(depth);
            (results, self.block)
        });
        self.open(join);
        let [(first, first_end), (second, _)] = arms;
        let joined = first.iter().zip(&second).map(|(&a, &b)| {
            let phi = self.new_phi(self.dag.ty(a));
            self.join_pieces(phi, (a, first_end), b);
            phi
        });
        joined.collect()
    }

    /// Builds a loop. Its body gives a test, and the values to run again with while that holds.
    pub(super) fn repeat(&mut self, initial: &[Value], body: impl FnOnce(&mut Self, &[Value]) -> Values) {
        let (before, header, after) = (self.block, self.new_block(), self.new_block());
        self.jump(header);
        self.open(header);
        let current: Values = initial.iter().map(|&value| self.new_phi(self.dag.ty(value))).collect();
        let results = body(self, &current);
        self.branch(results[0], edge(header), edge(after));
        for ((&phi, &first), &next) in current.iter().zip(initial).zip(&results[1..]) {
            self.join_pieces(phi, (first, before), next);
        }
        self.open(after);
    }

    /// Puts an empty block on each edge from a block with several successors to one with several predecessors.
    pub(super) fn split_critical_edges(&mut self) {
        let count = self.dag.graph.blocks.len();
        let mut entries = std::mem::take(&mut self.scratch.phis.entries);
        entries.clear();
        entries.resize(count, (0, 0));
        let is_computed = |builder: &Self, block: Block| {
            let source = builder.scratch.blocks[block.index()].origin;
            builder
                .body
                .graph
                .values(source)
                .next_back()
                .is_some_and(|last| builder.body.graph[last].op == Op::INDIRECT_BR)
        };
        let has_labels = !self.body.labels.is_empty();
        for block in (0..count).map(Block::new) {
            for edge in self.dag.graph.edges(block) {
                entries[edge.to.index()].0 += 1;
                entries[edge.to.index()].1 +=
                    u32::from(has_labels && is_computed(self, block) && edge.to.index() < self.body.graph.blocks.len());
            }
        }
        let mut relabelled = rustc_hash::FxHashMap::default();
        for block in (0..count).map(Block::new) {
            let ways = self.dag.graph.edges(block).len();
            for way in (0..ways).filter(|_| ways > 1) {
                let to = self.dag.graph.edges(block)[way].to;
                let (all, computed) = entries[to.index()];
                // A block has one address, so only one computed branch can be sent somewhere else.
                let by_address = computed > 0 && is_computed(self, block);
                if all < 2 || (by_address && computed > 1) {
                    continue;
                }
                self.block = block;
                let middle = self.new_block();
                self.dag.graph.edges_mut(block)[way].to = middle;
                self.open(middle);
                self.jump(to);
                if by_address {
                    relabelled.insert(to, middle);
                }
            }
        }
        let labels = self.body.labels.iter().map(|&(label, block)| (label, *relabelled.get(&block).unwrap_or(&block)));
        self.function.labels.extend(labels);
        self.scratch.phis.entries = entries;
    }
}
