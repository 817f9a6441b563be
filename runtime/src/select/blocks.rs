//! The machine function's blocks, edges and phis.
//!
//! A block of the DAG becomes one machine block, and three more for each run of forks on one test: two arms, and
//! the block in which they join.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::Op;
use smallvec::SmallVec;

use super::{Location, Selection};
use crate::ir::{Block, Value};
use crate::mir::{BlockData, Phi, VReg, slice};

/// What a block of the DAG becomes.
#[derive(Clone)]
pub(super) struct BlockPlan {
    /// A range of `Selector::ordered`.
    nodes: Range<u32>,
    /// Its first and last machine block.
    first: Block,
    pub(super) last: Block,
    /// Its live phis, as a range of `Function::phis`, and how many predecessors have given them values.
    phis: Range<u32>,
    arrived: u32,
    /// Where the instructions that end its last machine block begin.
    pub(super) tail: u32,
}

impl Selection<'_> {
    fn plan(&mut self, block: Block) -> &mut BlockPlan {
        &mut self.buffers.blocks[block.index()]
    }

    /// Sorts the selected nodes by block, numbers the machine blocks and gives each live phi its register.
    pub(super) fn plan_blocks(&mut self) {
        let (dag, buffers, entry) = (&*self.dag, &mut *self.buffers, Block::new(0));
        buffers.blocks.clear();
        let empty = BlockPlan { nodes: 0..0, first: entry, last: entry, phis: 0..0, arrived: 0, tail: 0 };
        buffers.blocks.resize(dag.graph.blocks.len(), empty);
        for &value in &buffers.selected {
            buffers.blocks[dag.notes[value].home.index()].nodes.end += 1;
        }
        let mut total = 0;
        for plan in &mut buffers.blocks {
            total += plan.nodes.end;
            plan.nodes = total..total;
        }
        buffers.ordered.resize(total as usize, Value::new(0));
        for &value in &buffers.selected {
            let nodes = &mut buffers.blocks[dag.notes[value].home.index()].nodes;
            nodes.start -= 1;
            buffers.ordered[nodes.start as usize] = value;
        }
        // What the unwinder leaves in registers is taken before anything that has sunk into its block.
        for invoke in &self.function.invokes {
            let Range { start, end } = buffers.blocks[invoke.landing.index()].nodes;
            let nodes = &mut buffers.ordered[start as usize..end as usize];
            let sunk = nodes.iter().take_while(|&&value| dag.graph[value].op != Op::PARAM).count();
            nodes[..=sunk].rotate_right(1);
        }

        let mut next = 0;
        for position in 0..self.dag.cfg.order.len() {
            let block = self.dag.cfg.order[position];
            let (Range { start: mut at, end }, first) = (self.plan(block).nodes.clone(), Block::new(next));
            while at < end && self.has_forks {
                let forks = self.forks_from(at..end);
                next += if forks > 0 { 3 } else { 0 };
                at += forks.max(1);
            }
            let phis = self.make_phis(block);
            let plan = self.plan(block);
            (plan.first, plan.last, plan.phis) = (first, Block::new(next), phis);
            next += 1;
        }
    }

    /// How many of the first of these nodes are forks that can share a branch.
    #[inline(always)]
    fn forks_from(&self, nodes: Range<u32>) -> u32 {
        const MOST: usize = 64;
        let nodes = slice(&self.buffers.ordered, &nodes);
        if !self.has_forks || self.dag.graph[nodes[0]].op != Op::FORK {
            return 0;
        }
        let joins = |&(index, &value): &(usize, &Value)| {
            self.dag.graph[value].op == Op::FORK
                && self.dag.operands(value)[0] == self.dag.operands(nodes[0])[0]
                && self.dag.operands(value).iter().all(|operand| !nodes[..index].contains(operand))
        };
        nodes.iter().enumerate().take(MOST).take_while(joins).count() as u32
    }

    fn make_phis(&mut self, block: Block) -> Range<u32> {
        let start = self.function.phis.len() as u32;
        for index in self.dag.graph.blocks[block].nodes.clone() {
            let phi = self.dag.schedule[index as usize];
            if self.dag.graph[phi].op != Op::PHI {
                break;
            }
            if self.choice(phi).is_live {
                let ways = self.dag.operands(phi).len();
                self.add_phi(phi, std::iter::repeat_n(None, ways));
            }
        }
        start..self.function.phis.len() as u32
    }

    fn add_phi(&mut self, value: Value, inputs: impl IntoIterator<Item = Option<VReg>>) {
        let class = if self.has_banks { self.class_of_phi(value) } else { self.class_of(self.dag.ty(value)) };
        let result = self.function.vregs.push(class);
        self.choice(value).location = Some(Location::Virtual(result));
        self.function.phis.push(Phi { result, inputs: self.function.phi_inputs.len() as u32 });
        self.function.phi_inputs.extend(inputs);
    }

    /// Writes every block in order, and points the jump tables and labels at the results.
    pub(super) fn write_blocks(&mut self) {
        for position in 0..self.dag.cfg.order.len() {
            self.write_block(self.dag.cfg.order[position]);
        }
        let (dag, plans) = (&*self.dag, &self.buffers.blocks);
        for (table, &dispatcher) in self.function.jump_tables.iter_mut().zip(&dag.dispatchers) {
            if !dag.cfg.is_reachable(dispatcher) {
                table.clear();
            }
            for entry in table {
                *entry = plans[dag.graph.edges(dispatcher)[entry.index()].to.index()].first;
            }
        }
        for block in self.function.named_blocks() {
            *block = plans[block.index()].first;
        }
        for invoke in &mut self.function.invokes {
            invoke.block = plans[invoke.block.index()].last;
        }
    }

    fn write_block(&mut self, block: Block) {
        self.block = block;
        let (cfg, plans) = (&self.dag.cfg, &self.buffers.blocks);
        let start = self.function.neighbours.len() as u32;
        self.function.neighbours.extend(cfg.predecessors(block).iter().map(|from| plans[from.index()].last));
        let dominator = (block.index() != 0).then(|| plans[cfg.dominator(block).index()].last);
        let BlockPlan { nodes: Range { start: mut at, end }, phis, .. } = plans[block.index()].clone();
        self.begin(start, dominator, phis, 1.0);
        self.begin_stretch();

        while at < end {
            let forks = self.forks_from(at..end);
            if forks > 0 {
                self.write_forks(at..at + forks);
            } else {
                self.write_node(self.buffers.ordered[at as usize], &[]);
            }
            at += forks.max(1);
        }

        let terminator = self.dag.terminator(block);
        self.place = self.dag.graph.places[terminator];
        let mut successors = SmallVec::<[Block; 2]>::new();
        for way in 0..self.dag.graph.edges(block).len() {
            let target = self.dag.graph.edges(block)[way].to;
            self.feed_phis(target);
            successors.push(self.plan(target).first);
        }
        self.plan(block).tail = self.function.insts.len() as u32;
        self.write_node(terminator, &successors);
        self.end(&successors);
    }

    /// Starts a machine block whose predecessors are the neighbours from `predecessors` on. It runs `share` of the
    /// times that its block of the DAG does.
    fn begin(&mut self, predecessors: u32, dominator: Option<Block>, phis: Range<u32>, share: f32) {
        let (loops, here) = (&self.dag.loops, self.function.insts.len() as u32);
        self.function.blocks.push(BlockData {
            insts: here..here,
            phis,
            successors: 0..0,
            predecessors: predecessors..self.function.neighbours.len() as u32,
            frequency: share * loops.frequency(self.block),
            loop_header: loops.header(self.block).map(|header| self.buffers.blocks[header.index()].first),
            loop_depth: loops.depth(self.block),
            dominator,
        });
    }

    fn end(&mut self, successors: &[Block]) {
        let function = &mut *self.function;
        let start = function.neighbours.len() as u32;
        function.neighbours.extend_from_slice(successors);
        let (_, block) = function.blocks.last_mut().expect("a block was begun");
        block.insts.end = function.insts.len() as u32;
        block.successors = start..function.neighbours.len() as u32;
    }

    /// Gives the phis of a successor their values from the current block.
    fn feed_phis(&mut self, target: Block) {
        let BlockPlan { phis, arrived, .. } = self.plan(target).clone();
        self.plan(target).arrived += 1;
        let mut members = self.dag.graph.blocks[target].nodes.clone();
        for phi in phis {
            let mut values = members.by_ref().map(|index| self.dag.schedule[index as usize]);
            let live = values.find(|value| self.buffers.values[value.index()].is_live);
            let live = live.expect("each machine phi has a node");
            let at = self.function.phis[phi as usize].inputs + arrived;
            self.function.phi_inputs[at as usize] = self.phi_input(live, arrived as usize);
        }
    }

    /// The operand with this index of a phi or a fork.
    fn phi_input(&mut self, phi: Value, index: usize) -> Option<VReg> {
        let value = self.dag.operands(phi)[index];
        (self.dag.graph[value].op != Op::POISON).then(|| self.own_register(value, |it| it.class_of_phi(phi)))
    }

    /// Branches on the forks' test, and joins their operands with phis.
    fn write_forks(&mut self, nodes: Range<u32>) {
        let forks: SmallVec<[Value; 4]> = slice(&self.buffers.ordered, &nodes).into();
        let before = Block::new(self.function.blocks.len() - 1);
        let [yes, no, join] = [1, 2, 3].map(|step| Block::new(before.index() + step));
        self.place = self.dag.graph.places[forks[0]];
        self.write_pattern(forks[0], &[yes, no]);
        self.end(&[yes, no]);

        let stretch = self.stretch;
        let [first, second] = [1, 2].map(|operand| {
            self.begin_after(&[before], before, 0..0, 0.5);
            self.begin_stretch();
            let inputs: SmallVec<[_; 4]> = forks.iter().map(|&fork| self.phi_input(fork, operand)).collect();
            self.end(&[join]);
            inputs
        });
        let start = self.function.phis.len() as u32;
        for (index, &fork) in forks.iter().enumerate() {
            self.add_phi(fork, [first[index], second[index]]);
        }
        self.begin_after(&[yes, no], before, start..self.function.phis.len() as u32, 1.0);
        self.stretch = stretch;
    }

    fn begin_after(&mut self, predecessors: &[Block], dominator: Block, phis: Range<u32>, share: f32) {
        let start = self.function.neighbours.len() as u32;
        self.function.neighbours.extend_from_slice(predecessors);
        self.begin(start, Some(dominator), phis, share);
    }
}
