//! Chooses the blocks that run with the frame set up, so that an early exit pays for no prologue.
//!
//! They are the blocks that one block dominates. It is the lowest that dominates every use of the frame and lies on
//! no cycle. Edges that leave them pass through a new block, which holds an epilogue.

use cranelift_entity::EntityRef;
use girih_tables::Control;
use smallvec::SmallVec;

use super::Plan;
use super::sink::sink;
use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{BlockData, Function, Inst};

/// The most epilogues that shrink-wrapping may add.
const MOST_EXITS: usize = 2;
/// The most blocks that are tried as the place of the prologue.
const MOST_TRIES: usize = 3;
/// A prologue that would still run this often stays at the entry.
const WORTHWHILE: f32 = 0.99;

/// Where the frame is set up and torn down.
#[derive(Default)]
pub(crate) struct Region {
    /// The block that begins with the prologue.
    pub start: Option<Block>,
    /// The blocks from this index on were added to hold epilogues.
    first_exit: usize,
    /// By block: whether it has the frame at some point.
    inside: Vec<bool>,
    seen: Vec<bool>,
    stack: Vec<Block>,
}

impl Region {
    /// Whether the frame is set up when a block begins.
    pub fn is_framed_before(&self, block: Block) -> bool {
        self.contains(block) && self.start != Some(block)
    }

    /// Whether the frame is set up when a block that does not leave the function ends.
    pub fn is_framed_after(&self, block: Block) -> bool {
        self.contains(block) && !self.is_exit(block)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.inside[block.index()]
    }

    /// Whether a block is only there to hold an epilogue.
    pub fn is_exit(&self, block: Block) -> bool {
        block.index() >= self.first_exit
    }

    /// Leaves every block outside.
    pub fn clear(&mut self, function: &Function) {
        (self.start, self.first_exit) = (None, function.blocks.len());
        super::plan::refill(&mut self.inside, function.blocks.len());
    }

    pub fn find(&mut self, subtarget: &Subtarget, function: &mut Function, plan: &Plan, optimize: bool) {
        let entry = Block::new(0);
        self.first_exit = function.blocks.len();
        // Elsewhere than at the entry, there may be no scratch register for a second step.
        let movable = !plan.demands.floats() && plan.first_step == plan.size && !function.needs.returns_twice;
        if optimize && movable && plan.shared.is_none() && !plan.is_empty() && function.blocks.len() > 1 {
            sink(subtarget, function, plan);
            let mut start = self.common_dominator(subtarget, function, plan);
            for _ in 0..MOST_TRIES {
                while function.blocks[start].loop_depth > 0 {
                    start = function.blocks[start].dominator.unwrap_or(entry);
                }
                if start == entry || function.blocks[start].frequency >= WORTHWHILE * function.blocks[entry].frequency {
                    break;
                }
                if let Some(targets) = self.exits_from(subtarget, function, start) {
                    self.start = Some(start);
                    return targets.into_iter().for_each(|target| self.add_exit(function, target));
                }
                start = function.blocks[start].dominator.unwrap_or(entry);
            }
        }
        self.start = (!plan.is_empty()).then_some(entry);
        self.inside.clear();
        self.inside.resize(function.blocks.len(), !plan.is_empty());
    }

    /// The lowest block that dominates all that need the frame.
    fn common_dominator(&mut self, subtarget: &Subtarget, function: &Function, plan: &Plan) -> Block {
        let entry = Block::new(0);
        let parent = |block: Block| function.blocks[block].dominator.unwrap_or(entry);
        let is_needy = |&inst: &Inst| plan.is_needed_by(subtarget, function, inst);
        let mut needy = function.blocks.keys().filter(|&block| function.insts_of(block).iter().any(is_needy));
        let Some(mut top) = needy.next() else { return entry };
        // The blocks that are known to be below `top`, so that no path is climbed twice.
        self.seen.clear();
        self.seen.resize(function.blocks.len(), false);
        while top != entry
            && let Some(mut block) = needy.next()
        {
            while block != top && !self.seen[block.index()] {
                let lower = if block > top { &mut block } else { &mut top };
                self.seen[lower.index()] = true;
                *lower = parent(*lower);
            }
        }
        top
    }

    /// Marks the blocks that `start` dominates, and gives the others that they go to, if it can hold the prologue.
    fn exits_from(&mut self, subtarget: &Subtarget, function: &Function, start: Block) -> Option<SmallVec<[Block; 4]>> {
        self.inside.clear();
        for (block, data) in function.blocks.iter() {
            self.inside.push(block == start || data.dominator.is_some_and(|above| self.inside[above.index()]));
        }
        self.seen.clear();
        self.seen.resize(function.blocks.len(), false);
        self.stack.clear();
        self.stack.push(start);
        let mut targets = SmallVec::new();
        while let Some(block) = self.stack.pop() {
            for &next in function.successors(block) {
                if self.contains(block) && !self.contains(next) {
                    let control = |inst: &Inst| subtarget.tables.instruction(inst.opcode).control;
                    let last = function.insts_of(block).last().map(control);
                    if matches!(last, Some(Control::Branches | Control::Dispatches)) {
                        return None;
                    }
                    if !targets.contains(&next) {
                        targets.push(next);
                    }
                }
                if next == start || targets.len() > MOST_EXITS {
                    return None;
                }
                if !std::mem::replace(&mut self.seen[next.index()], true) {
                    self.stack.push(next);
                }
            }
        }
        Some(targets)
    }

    /// Sends the edges from the region to `target` through a new block.
    fn add_exit(&mut self, function: &mut Function, target: Block) {
        let exit = function.blocks.next_key();
        let mut frequency = 0.0;
        for index in function.blocks[target].predecessors.clone() {
            let from = function.neighbours[index as usize];
            if self.contains(from) {
                frequency += function.blocks[from].frequency;
                function.neighbours[function.blocks[from].successors.start as usize] = exit;
            }
        }
        let first = function.neighbours.len() as u32;
        function.neighbours.push(target);
        function.blocks.push(BlockData { successors: first..first + 1, frequency, ..BlockData::default() });
        self.inside.push(true);
    }
}
