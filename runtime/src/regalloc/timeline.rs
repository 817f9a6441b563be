//! An order of the blocks in which each loop is contiguous, and the positions that it gives to instructions.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use girih_tables::{Control, Tables};

use super::{refill, reset};
use crate::ir::Block;
use crate::mir::{Function, Inst, Operand};

/// A block's header, one of its instructions, or its exit. A value is live *at* a position if it is live just after.
pub type Pos = u32;

/// An index into [`Timeline::loops`].
pub type LoopId = u32;

/// The loop that stands for the whole function.
pub const FUNCTION: LoopId = 0;

/// Loops nested deeper than this count as part of their parents, which bounds the recursion over them.
const DEEPEST: u16 = 12;

/// Added to every frequency, so that the size of cold code counts for something.
const SIZE_WEIGHT: f32 = 0.06;

/// The same, in a function that asks to be small.
const SMALL_SIZE_WEIGHT: f32 = 0.3;

/// If the prologue would run less often than this, it pays to keep the blocks outside it clear of the frame.
const WORTH_DEFERRING: f32 = 0.9;

/// A block's stretch of the timeline.
#[derive(Clone, Debug)]
pub struct Span {
    /// The block.
    pub block: Block,
    /// Where its phis are defined. Its instructions follow.
    pub header: Pos,
    /// The position after its instructions, where its successors' phis read their inputs.
    pub exit: Pos,
    /// What an instruction in it costs.
    pub frequency: f32,
    /// The innermost loop that contains it.
    pub within: LoopId,
    /// How it is entered.
    pub entrance: Entrance,
    /// Whether it could run without the frame, if it used no spill slot and no register that has to be saved.
    pub frameless: bool,
    /// Whether its last instruction branches, so that nothing can be put after it.
    pub branches: bool,
    calls: bool,
}

/// How a block is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    /// By one edge at most.
    Single,
    /// By several edges, each with room for moves.
    Join,
    /// By several edges, of which some cannot be split. Values arrive in memory.
    Sealed,
}

/// A loop.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    /// Its positions.
    pub range: Range<Pos>,
    /// The loop around it.
    pub parent: LoopId,
    /// How often it is entered.
    pub entries: f32,
    /// Whether it has loops inside it.
    pub has_children: bool,
    depth: u16,
    blocks: u32,
    next_rank: u32,
}

/// What holds at one position.
#[derive(Clone, Copy)]
struct Moment {
    rank: u32,
    frequency: f32,
    /// The sum of the frequencies of earlier calls.
    calls: f64,
    /// The sum of the frequencies of earlier positions.
    work: f64,
}

/// The blocks in the order that they are scanned. A block's index in it is its *rank*.
#[derive(Default)]
pub struct Timeline {
    /// The blocks by rank.
    pub spans: Vec<Span>,
    /// The loops, outer ones first.
    pub loops: Vec<Loop>,
    /// The conventions of the function's calls.
    pub conventions: Vec<u8>,
    /// How often the prologue runs.
    pub frame_frequency: f32,
    ranks: SecondaryMap<Block, u32>,
    loop_of: SecondaryMap<Block, LoopId>,
    order: Vec<Block>,
    moments: Vec<Moment>,
    /// Each block's successors, with its index among their predecessors, where `Function::neighbours` has them.
    edges: Vec<(Block, u32)>,
    edges_found: Vec<u32>,
    framed: Vec<bool>,
}

impl Timeline {
    /// Lays a function out.
    pub fn build(&mut self, tables: &Tables, function: &Function) {
        if !self.order_blocks(function, DEEPEST) {
            self.order_blocks(function, 0);
        }
        self.number(tables, function);
        self.classify_edges(function);
        self.find_frameless(function);
    }

    /// Ranks the blocks, and says whether every forward edge still goes forward.
    fn order_blocks(&mut self, function: &Function, deepest: u16) -> bool {
        self.loops.clear();
        self.loops.push(Loop::default());
        reset(&mut self.loop_of, function.blocks.len());
        self.ranks.resize(function.blocks.len());
        for (block, data) in function.blocks.iter() {
            let mut id = data.loop_header.map_or(FUNCTION, |header| self.loop_of[header]);
            if data.loop_header == Some(block) {
                id = data.dominator.map_or(FUNCTION, |dominator| self.loop_of[dominator]);
                while id != FUNCTION && self.loops[id as usize].depth >= data.loop_depth {
                    id = self.loops[id as usize].parent;
                }
                let depth = self.loops[id as usize].depth + 1;
                if depth <= deepest {
                    self.loops.push(Loop { parent: id, depth, ..Loop::default() });
                    id = self.loops.len() as LoopId - 1;
                }
            }
            self.loop_of[block] = id;
            self.loops[id as usize].blocks += 1;
        }
        for id in (1..self.loops.len()).rev() {
            let Loop { parent, blocks, .. } = self.loops[id];
            self.loops[parent as usize].blocks += blocks;
            self.loops[parent as usize].has_children = true;
        }

        refill(&mut self.order, function.blocks.len(), Block::new(0));
        let mut opened = 1;
        for block in function.blocks.keys() {
            let id = self.loop_of[block] as usize;
            if id == opened {
                let Loop { parent, blocks, .. } = self.loops[id];
                self.loops[id].next_rank = self.loops[parent as usize].next_rank;
                self.loops[parent as usize].next_rank += blocks;
                opened += 1;
            }
            let rank = self.loops[id].next_rank;
            self.loops[id].next_rank += 1;
            self.ranks[block] = rank;
            self.order[rank as usize] = block;
        }
        self.loops.len() == 1
            || function.blocks.keys().all(|block| {
                function.successors(block).iter().all(|&next| next <= block || self.rank(next) > self.rank(block))
            })
    }

    fn number(&mut self, tables: &Tables, function: &Function) {
        self.spans.clear();
        self.moments.clear();
        self.conventions.clear();
        let size_weight = if function.is_small { SMALL_SIZE_WEIGHT } else { SIZE_WEIGHT };
        let mut now = Moment { rank: 0, frequency: 0.0, calls: 0.0, work: 0.0 };
        for &block in &self.order {
            // Clamped, so that the sums keep the precision to tell cold blocks apart.
            let frequency = function.blocks[block].frequency.max(0.0).clamp(0.0, 1e9);
            now.frequency = (frequency + size_weight) / (1.0 + size_weight);
            let (header, insts) = (self.moments.len() as Pos, function.insts_of(block));
            let mut calls = false;
            self.moments.push(now);
            for &inst in insts {
                self.moments.push(now);
                now.work += f64::from(now.frequency);
                if let Some(convention) = convention_of(tables, function, inst) {
                    now.calls += f64::from(now.frequency);
                    calls = true;
                    if !self.conventions.contains(&convention) {
                        self.conventions.push(convention);
                    }
                }
            }
            self.moments.push(now);
            let exit = self.moments.len() as Pos - 1;
            let control = insts.last().map(|last| tables.instruction(last.opcode).control);
            let branches = function.successors(block).len() > 1
                || matches!(control, Some(Control::Branches | Control::Jumps | Control::Dispatches));
            let (frequency, within, entrance) = (now.frequency, self.loop_of[block], Entrance::Single);
            self.spans.push(Span {
                block,
                header,
                exit,
                frequency,
                within,
                entrance,
                frameless: false,
                branches,
                calls,
            });
            now.rank += 1;
        }
        self.moments.push(now);
        for each in &mut self.loops {
            let ranks = (each.next_rank - each.blocks) as usize..each.next_rank as usize;
            each.range = self.spans[ranks.start].header..self.spans[ranks.end - 1].exit + 1;
        }
    }

    fn classify_edges(&mut self, function: &Function) {
        refill(&mut self.edges, function.neighbours.len(), (Block::new(0), 0));
        refill(&mut self.edges_found, function.blocks.len(), 0);
        for rank in 0..self.spans.len() {
            let Span { block, header, within, .. } = self.spans[rank];
            let predecessors = function.predecessors(block);
            let mut sealed = false;
            for (index, &predecessor) in predecessors.iter().enumerate() {
                let found = &mut self.edges_found[predecessor.index()];
                self.edges[(function.blocks[predecessor].successors.start + *found) as usize] = (block, index as u32);
                *found += 1;
                let from = &self.spans[self.rank(predecessor)];
                sealed |= from.branches;
                let entered = &mut self.loops[within as usize];
                if entered.range.start == header && from.header < header {
                    entered.entries += from.frequency;
                }
            }
            if predecessors.len() > 1 {
                self.spans[rank].entrance = if sealed { Entrance::Sealed } else { Entrance::Join };
            }
        }
    }

    /// Finds the lowest block that dominates every call and loop. If it is seldom reached, the prologue can go there.
    fn find_frameless(&mut self, function: &Function) {
        self.frame_frequency = 1.0;
        let entry = Block::new(0);
        let parent = |block: Block| function.blocks[block].dominator.unwrap_or(entry);
        let mut needy = self.spans.iter().filter(|span| span.calls || span.within != FUNCTION).map(|span| span.block);
        let Some(mut top) = needy.next().filter(|_| !self.conventions.is_empty()) else { return };
        // The blocks that are known to be below `top`, so that no path is climbed twice.
        refill(&mut self.framed, function.blocks.len(), false);
        while top != entry
            && let Some(mut block) = needy.next()
        {
            while block != top && !self.framed[block.index()] {
                let lower = if block > top { &mut block } else { &mut top };
                self.framed[lower.index()] = true;
                *lower = parent(*lower);
            }
        }
        while top != entry && self.span(top).within != FUNCTION {
            top = parent(top);
        }
        if top != entry && self.span(top).frequency < WORTH_DEFERRING {
            self.frame_frequency = self.span(top).frequency;
            for block in function.blocks.keys() {
                self.framed[block.index()] = block == top || self.framed[parent(block).index()];
                self.spans[self.ranks[block] as usize].frameless = !self.framed[block.index()];
            }
        }
    }

    /// The number of positions.
    pub fn len(&self) -> usize {
        self.moments.len() - 1
    }

    /// A block's rank.
    #[inline]
    pub fn rank(&self, block: Block) -> usize {
        self.ranks[block] as usize
    }

    /// A block's span.
    #[inline]
    pub fn span(&self, block: Block) -> &Span {
        &self.spans[self.rank(block)]
    }

    /// The rank of the block that has a position.
    #[inline]
    pub fn rank_at(&self, pos: Pos) -> usize {
        self.moments[pos as usize].rank as usize
    }

    /// The span that has a position.
    #[inline]
    pub fn span_at(&self, pos: Pos) -> &Span {
        &self.spans[self.rank_at(pos)]
    }

    /// What an instruction at a position costs.
    #[inline]
    pub fn frequency_at(&self, pos: Pos) -> f32 {
        self.moments[pos as usize].frequency
    }

    /// How often calls are made strictly between two positions.
    #[inline]
    pub fn calls_between(&self, start: Pos, end: Pos) -> f32 {
        (self.moments[end as usize].calls - self.moments[start as usize + 1].calls).max(0.0) as f32
    }

    /// How many instructions run from one position up to another.
    #[inline]
    pub fn work_between(&self, start: Pos, end: Pos) -> f32 {
        (self.moments[end as usize].work - self.moments[start as usize].work) as f32
    }

    /// A block's successors, each with the block's index among its predecessors.
    #[inline]
    pub fn edges(&self, function: &Function, block: Block) -> &[(Block, u32)] {
        crate::mir::slice(&self.edges, &function.blocks[block].successors)
    }

    /// The loop directly inside `outer` that has a position of it, if there is one.
    #[inline]
    pub fn child_at(&self, outer: LoopId, pos: Pos) -> Option<LoopId> {
        let mut id = self.span_at(pos).within;
        while id != outer && id != FUNCTION {
            let parent = self.loops[id as usize].parent;
            if parent == outer {
                return Some(id);
            }
            id = parent;
        }
        None
    }

    /// The innermost loop that has all of a range.
    pub fn enclosing(&self, range: Range<Pos>) -> LoopId {
        let mut id = self.span_at(range.start).within;
        while self.loops[id as usize].range.end < range.end {
            id = self.loops[id as usize].parent;
        }
        id
    }
}

/// The convention of a call that returns.
#[inline]
fn convention_of(tables: &Tables, function: &Function, inst: Inst) -> Option<u8> {
    let info = tables.instruction(inst.opcode);
    if usize::from(inst.count) == info.operands.len() || info.control == Control::Leaves {
        return None;
    }
    function.operands_of(inst).iter().rev().find_map(|operand| match operand {
        Operand::Clobbers(convention) => Some(*convention),
        _ => None,
    })
}
