//! Immediate dominators, by the simple algorithm of Lengauer and Tarjan (1979), which no graph makes quadratic.

use crate::ir::Block;

const END: u32 = u32::MAX;

/// The blocks in the order that a depth-first search meets them. A block's number is its index here.
#[derive(Default)]
pub(super) struct Search {
    vertices: Vec<Vertex>,
    path: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    /// At first its parent in the search; later a short cut further up.
    ancestor: u32,
    /// The vertex with the least semidominator from here to just below `ancestor`.
    best: u32,
    semidominator: u32,
    dominator: u32,
    /// The vertices whose semidominator it is, as a list.
    first_waiting: u32,
    next_waiting: u32,
}

impl Search {
    pub(super) fn clear(&mut self) {
        self.vertices.clear();
    }

    /// Numbers a block that the search has just met, coming from the block with the number `parent`.
    #[inline]
    pub(super) fn meet(&mut self, block: Block, parent: u32) -> u32 {
        let number = self.vertices.len() as u32;
        self.vertices.push(Vertex {
            block,
            ancestor: parent,
            best: number,
            semidominator: number,
            dominator: 0,
            first_waiting: END,
            next_waiting: END,
        });
        number
    }

    /// Finds the dominators, given the numbers of each block's predecessors.
    pub(super) fn solve<I: Iterator<Item = u32>>(&mut self, predecessors: impl Fn(Block) -> I) {
        for number in (0..self.vertices.len() as u32).rev() {
            let mut waiting = self.at(number).first_waiting;
            while waiting != END {
                let best = self.best_below(waiting, number);
                self.at(waiting).dominator = if self.at(best).semidominator < number { best } else { number };
                waiting = self.at(waiting).next_waiting;
            }
            let mut least = number;
            for from in predecessors(self.at(number).block) {
                let best = self.best_below(from, number);
                least = least.min(self.at(best).semidominator);
            }
            self.at(number).semidominator = least;
            self.at(number).next_waiting = std::mem::replace(&mut self.at(least).first_waiting, number);
        }
        // A vertex that its semidominator does not dominate so far names one with the same dominator.
        for number in 1..self.vertices.len() as u32 {
            let Vertex { dominator, semidominator, .. } = *self.at(number);
            if dominator != semidominator {
                self.at(number).dominator = self.at(dominator).dominator;
            }
        }
    }

    /// Each block, and its immediate dominator.
    pub(super) fn dominators(&self) -> impl Iterator<Item = (Block, Block)> {
        self.vertices.iter().map(|vertex| (vertex.block, self.vertices[vertex.dominator as usize].block))
    }

    #[inline]
    fn at(&mut self, number: u32) -> &mut Vertex {
        &mut self.vertices[number as usize]
    }

    /// The vertex with the least semidominator on the way up from `start`, among those numbered above `limit`.
    #[inline(always)]
    fn best_below(&mut self, start: u32, limit: u32) -> u32 {
        let Vertex { ancestor, best, .. } = *self.at(start);
        if ancestor > limit { self.compress(start, limit) } else { best }
    }

    /// The same, shortening the way for the next time.
    fn compress(&mut self, start: u32, limit: u32) -> u32 {
        let mut top = start;
        while self.at(top).ancestor > limit {
            self.path.push(top);
            top = self.at(top).ancestor;
        }
        while let Some(lower) = self.path.pop() {
            let (Vertex { ancestor, best, .. }, own) = (*self.at(top), self.at(lower).best);
            let is_better = self.at(best).semidominator < self.at(own).semidominator;
            (self.at(lower).ancestor, self.at(lower).best) = (ancestor, if is_better { best } else { own });
            top = lower;
        }
        self.at(start).best
    }
}
