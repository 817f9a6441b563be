//! The linear graph, while it is written and when it takes the place of the logical one.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::cfg::{Cfg, Loops};
use crate::ir::{self, Block, Edge, Graph};
use crate::mir::{BlockData, Function, Inst, Operand, Phi, VReg, slice};
use crate::wave::course::{Course, StopId};

/// A block that may not have been written yet.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The one after the current block.
    Next,
    /// The one after that.
    AfterNext,
    /// The one with this index.
    Index(u32),
    /// The first of a stop.
    Landing(StopId),
    /// The one with the instructions of a stop, which comes after any code for entering its loop.
    Body(StopId),
}

struct Piece {
    insts: Range<u32>,
    goals: Range<u32>,
    frequency: f32,
    /// The logical block that its edges count as coming from.
    origin: Block,
    /// The logical block whose phis it has.
    phis_of: Option<Block>,
}

/// The blocks in the order of the course.
#[derive(Default)]
pub struct LinearGraph {
    /// What the blocks refer to.
    pub insts: Vec<Inst>,
    pieces: Vec<Piece>,
    goals: Vec<Goal>,
    /// The indices of the first block of each stop, and of its body.
    stops: Vec<[u32; 2]>,
    shape: Graph,
    cfg: Cfg,
    loops: Loops,
    /// The number that each block ends up with, which those that cannot be reached do not use up.
    numbers: Vec<Block>,
    spare: Parts,
}

/// The buffers of a function that are replaced.
#[derive(Default)]
struct Parts {
    blocks: cranelift_entity::PrimaryMap<Block, BlockData>,
    neighbours: Vec<Block>,
    phis: Vec<Phi>,
    phi_inputs: Vec<Option<VReg>>,
}

impl LinearGraph {
    /// Empties the graph, for a course of so many stops.
    pub fn begin(&mut self, stops: usize) {
        self.insts.clear();
        self.pieces.clear();
        self.goals.clear();
        self.stops.clear();
        self.stops.resize(stops, [0; 2]);
    }

    /// Starts a block.
    pub fn open(&mut self, origin: Block, frequency: f32) {
        let start = self.insts.len() as u32;
        self.pieces.push(Piece { insts: start..start, goals: 0..0, frequency, origin, phis_of: None });
    }

    fn current(&self) -> u32 {
        self.pieces.len() as u32 - 1
    }

    /// The block that will come after the current one and so many more.
    pub fn later(&self, others: usize) -> Goal {
        Goal::Index((self.pieces.len() + others) as u32)
    }

    /// Makes the current block the first of a stop.
    pub fn mark_landing(&mut self, stop: StopId) {
        self.stops[stop as usize][0] = self.current();
    }

    /// Makes it the one with the instructions of a stop, whose logical block this is.
    pub fn mark_body(&mut self, stop: StopId, block: Block) {
        let current = self.current();
        self.stops[stop as usize][1] = current;
        self.pieces[current as usize].phis_of = Some(block);
    }

    /// Ends it.
    pub fn close(&mut self, goals: impl IntoIterator<Item = Goal>) {
        let (start, current) = (self.goals.len() as u32, self.current());
        self.goals.extend(goals);
        let piece = &mut self.pieces[current as usize];
        (piece.insts.end, piece.goals) = (self.insts.len() as u32, start..self.goals.len() as u32);
    }

    /// Finds which blocks can be reached, and their dominators and loops.
    fn analyse(&mut self) {
        self.shape.clear();
        for (index, piece) in (0..).zip(&self.pieces) {
            let resolve = |goal: &Goal| match *goal {
                Goal::Next => index + 1,
                Goal::AfterNext => index + 2,
                Goal::Index(index) => index,
                Goal::Landing(stop) => self.stops[stop as usize][0],
                Goal::Body(stop) => self.stops[stop as usize][1],
            };
            let block = self.shape.blocks.push(ir::BlockData::default());
            let targets = slice(&self.goals, &piece.goals).iter().map(resolve);
            self.shape.set_edges(block, targets.map(|to| Edge { to: Block::from_u32(to), weight: 0 }));
        }
        self.cfg.compute(&self.shape);
        self.loops.compute(&self.cfg);
        let mut reached = 0;
        self.numbers.clear();
        self.numbers.extend(self.shape.blocks.keys().map(|block| {
            reached += usize::from(self.cfg.is_reachable(block));
            Block::new(reached - 1)
        }));
    }

    /// Makes it the function's graph.
    pub fn replace(&mut self, course: &Course, function: &mut Function) {
        self.analyse();
        let Parts { blocks, neighbours, phis, phi_inputs } = &mut self.spare;
        blocks.clear();
        neighbours.clear();
        phis.clear();
        phi_inputs.clear();
        let number = |block: Block| self.numbers[block.index()];
        for (block, piece) in
            self.shape.blocks.keys().zip(&self.pieces).filter(|(block, _)| self.cfg.is_reachable(*block))
        {
            let first = neighbours.len();
            neighbours.extend_from_slice(self.cfg.predecessors(block));
            neighbours[first..].sort_unstable();
            let first_phi = phis.len() as u32;
            for logical in piece.phis_of.into_iter() {
                for phi in function.phis_of(logical) {
                    phis.push(Phi { result: phi.result, inputs: phi_inputs.len() as u32 });
                    phi_inputs.extend(neighbours[first..].iter().map(|from| {
                        let way = function.predecessors(logical).binary_search(&self.pieces[from.index()].origin);
                        function.phi_inputs[phi.inputs as usize + way.expect("a phi's edges are all real jumps")]
                    }));
                }
            }
            let middle = neighbours.len();
            neighbours.extend(self.shape.edges(block).iter().map(|edge| edge.to));
            neighbours[first..].iter_mut().for_each(|neighbour| *neighbour = number(*neighbour));

            if let ([taken, _, ..], Some(&branch)) = (&neighbours[middle..], slice(&self.insts, &piece.insts).last()) {
                let operands = function.operands_of_mut(branch).iter_mut();
                operands.filter(|it| matches!(it, Operand::Block(_))).for_each(|it| *it = Operand::Block(*taken));
            }
            blocks.push(BlockData {
                insts: piece.insts.clone(),
                phis: first_phi..phis.len() as u32,
                successors: middle as u32..neighbours.len() as u32,
                predecessors: first as u32..middle as u32,
                frequency: piece.frequency,
                loop_header: self.loops.header(block).map(number),
                loop_depth: self.loops.depth(block),
                dominator: (block.index() != 0).then(|| number(self.cfg.dominator(block))),
            });
        }
        for (_, block) in &mut function.labels {
            *block = number(Block::from_u32(self.stops[course.by_position[block.index()] as usize][0]));
        }
        std::mem::swap(&mut function.insts, &mut self.insts);
        std::mem::swap(&mut function.blocks, blocks);
        std::mem::swap(&mut function.neighbours, neighbours);
        std::mem::swap(&mut function.phis, phis);
        std::mem::swap(&mut function.phi_inputs, phi_inputs);
    }
}
