//! Joins blocks into chains that fall through, the most valuable edge first, after Pettis and Hansen (PLDI 1990).
//!
//! An edge is worth the jumps that falling through it saves, and a little for each taken branch. A jump back to a
//! loop's test is worth more than the test's branch into the body, so loops come out rotated.

use cranelift_entity::EntityRef;

use super::exits::{Edge, Exit, Exits};
use crate::ir::Block;
use crate::mir::Function;

/// The cost of a taken branch, where an instruction costs 1.
const TAKEN: f32 = 0.125;
/// A chain goes last if none of its blocks runs this often for each entry to the function.
const COLD: f32 = 1.0 / 512.0;
/// The most instructions in a chain. Long ones break at their least valuable edges, which lie between loops, so that
/// the side paths of a loop come right after it and within the reach of plain branches.
const LONGEST: u32 = 600;

#[derive(Clone, Copy)]
struct Link {
    next: Option<Block>,
    is_first: bool,
    /// At either end of a chain, the other end.
    far_end: Block,
    /// At either end of a chain, the number of its instructions.
    length: u32,
    /// The number of branches and jumps to the block.
    entries: u32,
}

#[derive(Default)]
pub(super) struct Chains {
    links: Vec<Link>,
    edges: Vec<(Block, Block)>,
    /// The index of each edge, below a key that sorts the most valuable first.
    ranking: Vec<u64>,
    /// For each chain: whether it is cold, its earliest block in reverse postorder, and its first.
    heads: Vec<(bool, Block, Block)>,
    order: Vec<Block>,
}

impl Chains {
    /// The blocks that are kept, with the entry first.
    pub fn order(&mut self, function: &Function, exits: &Exits, optimize: bool) -> &[Block] {
        let kept = || function.blocks.keys().filter(|&block| exits.is_kept(block));
        self.order.clear();
        if !optimize || function.blocks.len() <= 2 {
            self.order.extend(kept());
            return &self.order;
        }
        self.links.clear();
        self.links.extend(function.blocks.iter().map(|(far_end, data)| Link {
            next: None,
            is_first: true,
            far_end,
            length: data.insts.len() as u32,
            entries: 0,
        }));
        for block in kept() {
            match exits[block] {
                Exit::Goes(to) => self.links[to.index()].entries += 1,
                Exit::Branches { taken, other, .. } => {
                    self.links[taken.to.index()].entries += 1;
                    self.links[other.to.index()].entries += 1;
                }
                Exit::Dispatches | Exit::Leaves | Exit::Stops => {}
            }
        }
        self.edges.clear();
        self.ranking.clear();
        kept().for_each(|block| self.weigh(function, block, exits[block]));
        self.ranking.sort_unstable();
        self.join();

        let links = &self.links;
        let chain = |first: Block| std::iter::successors(Some(first), |block| links[block.index()].next);
        let cold = COLD * function.blocks[Block::new(0)].frequency;
        self.heads.clear();
        self.heads.extend(kept().filter(|block| links[block.index()].is_first).map(|first| {
            let is_cold = chain(first).all(|block| function.blocks[block].frequency < cold);
            (is_cold, chain(first).fold(first, Block::min), first)
        }));
        self.heads.sort_unstable();
        self.order.extend(self.heads.iter().flat_map(|&(_, _, first)| chain(first)));
        &self.order
    }

    fn weigh(&mut self, function: &Function, block: Block, exit: Exit) {
        // The bits of a float that is not negative sort as it does.
        let mut offer = |to: Block, worth: f32| {
            self.ranking.push(u64::from(!worth.to_bits()) << 32 | self.edges.len() as u64);
            self.edges.push((block, to));
        };
        match exit {
            Exit::Goes(to) => offer(to, function.blocks[block].frequency * (1.0 + TAKEN)),
            Exit::Branches { taken, other, .. } => {
                let worth = |edge: Edge, rival: Edge| {
                    // One side has to fall through. If the rival cannot be lost to another block, it will do.
                    let contested = self.links[rival.to.index()].entries > 1 || rival.to <= block;
                    let jump = if contested { edge.frequency.min(rival.frequency) } else { 0.0 };
                    // Falling into a loop's header only moves the taken branch, and costs a jump on entry.
                    jump + if edge.to > block { edge.frequency * TAKEN } else { 0.0 }
                };
                let (first, second) = if taken.to <= other.to { (taken, other) } else { (other, taken) };
                offer(first.to, worth(first, second));
                offer(second.to, worth(second, first));
            }
            Exit::Dispatches | Exit::Leaves | Exit::Stops => {}
        }
    }

    fn join(&mut self) {
        for (from, to) in self.ranking.iter().map(|&ranked| self.edges[ranked as u32 as usize]) {
            let (before, after) = (self.links[from.index()], self.links[to.index()]);
            let length = before.length + after.length;
            if before.next.is_none() && after.is_first && before.far_end != to && length <= LONGEST {
                self.links[from.index()].next = Some(to);
                self.links[to.index()].is_first = false;
                for (end, far_end) in [(before.far_end, after.far_end), (after.far_end, before.far_end)] {
                    self.links[end.index()] = Link { far_end, length, ..self.links[end.index()] };
                }
            }
        }
    }
}
