//! The shape of a graph's control flow: order, dominators, loops and frequencies.

mod dominators;
mod frequency;
mod loops;

use cranelift_entity::EntityRef;

pub use loops::Loops;

use crate::ir::{Block, Graph};

const UNREACHED: u32 = u32::MAX;

/// The reachable blocks of a graph, their predecessors and their dominator tree.
#[derive(Default)]
pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    blocks: Vec<Standing>,
    predecessors: Vec<Block>,
    stack: Vec<(Block, u32)>,
    search: dominators::Search,
}

#[derive(Clone, Copy)]
struct Standing {
    position: u32,
    /// Its number in the search.
    met: u32,
    first_predecessor: u32,
    predecessor_count: u32,
    dominator: Block,
    /// Its number in a preorder walk of the dominator tree, and the number of blocks that it dominates.
    preorder: u32,
    dominated: u32,
}

impl Cfg {
    /// Analyses a graph.
    pub fn compute(&mut self, graph: &Graph) {
        self.find_order(graph);
        self.find_predecessors(graph);
        self.find_dominators();
    }

    /// Whether control can get to a block.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != UNREACHED
    }

    /// A block's index in `order`.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.blocks[block.index()].position
    }

    /// The source of each reachable edge into a block, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let standing = &self.blocks[block.index()];
        &self.predecessors[standing.first_predecessor as usize..][..standing.predecessor_count as usize]
    }

    /// A block's immediate dominator; the entry is its own.
    #[inline]
    pub fn dominator(&self, block: Block) -> Block {
        self.blocks[block.index()].dominator
    }

    /// Whether every path to `lower` passes through `upper`.
    #[inline]
    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        let upper = &self.blocks[upper.index()];
        self.blocks[lower.index()].preorder.wrapping_sub(upper.preorder) < upper.dominated
    }

    /// Lists the reachable blocks so that each is followed by all that it dominates.
    pub fn dominator_preorder(&self, list: &mut Vec<Block>) {
        list.clone_from(&self.order);
        for &block in &self.order {
            list[self.blocks[block.index()].preorder as usize] = block;
        }
    }

    fn find_order(&mut self, graph: &Graph) {
        let entry = Block::new(0);
        let unreached = Standing {
            position: UNREACHED,
            met: 0,
            first_predecessor: 0,
            predecessor_count: 0,
            dominator: entry,
            preorder: UNREACHED,
            dominated: 0,
        };
        self.blocks.clear();
        self.blocks.resize(graph.blocks.len(), unreached);
        self.order.clear();
        self.blocks[0].position = 0;
        self.search.clear();
        self.search.meet(entry, 0);
        self.stack.push((entry, graph.edges(entry).len() as u32));
        // Taking the last edge first puts each block's first successor first in the reversed order.
        while let Some((block, left)) = self.stack.last_mut() {
            let Some(edge) = left.checked_sub(1) else {
                self.order.push(*block);
                self.stack.pop();
                continue;
            };
            *left = edge;
            let (parent, next) = (self.blocks[block.index()].met, graph.edges(*block)[edge as usize].to);
            let standing = &mut self.blocks[next.index()];
            standing.predecessor_count += 1;
            if standing.position == UNREACHED {
                (standing.position, standing.met) = (0, self.search.meet(next, parent));
                self.stack.push((next, graph.edges(next).len() as u32));
            }
        }
        self.order.reverse();
    }

    fn find_predecessors(&mut self, graph: &Graph) {
        let mut total = 0;
        for (position, block) in self.order.iter().enumerate() {
            let standing = &mut self.blocks[block.index()];
            standing.position = position as u32;
            standing.first_predecessor = total;
            total += std::mem::take(&mut standing.predecessor_count);
        }
        self.predecessors.resize(total as usize, Block::new(0));
        for &block in &self.order {
            for edge in graph.edges(block) {
                let standing = &mut self.blocks[edge.to.index()];
                self.predecessors[(standing.first_predecessor + standing.predecessor_count) as usize] = block;
                standing.predecessor_count += 1;
            }
        }
    }

    fn find_dominators(&mut self) {
        let mut search = std::mem::take(&mut self.search);
        search.solve(|block| self.predecessors(block).iter().map(|from| self.blocks[from.index()].met));
        for (block, dominator) in search.dominators() {
            self.blocks[block.index()].dominator = dominator;
        }
        self.search = search;
        self.number_dominator_tree();
    }

    fn number_dominator_tree(&mut self) {
        for block in &self.order {
            self.blocks[block.index()].dominated = 1;
        }
        // Each block first learns how far before the end of its dominator's run of numbers its own begins.
        for block in self.order[1..].iter().rev() {
            let Standing { dominator, dominated, .. } = self.blocks[block.index()];
            self.blocks[dominator.index()].dominated += dominated;
            self.blocks[block.index()].preorder = self.blocks[dominator.index()].dominated - 1;
        }
        self.blocks[0].preorder = 0;
        for block in &self.order[1..] {
            let above = self.blocks[self.dominator(*block).index()];
            let standing = &mut self.blocks[block.index()];
            standing.preorder = above.preorder + above.dominated - standing.preorder;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{BlockData, Edge};

    pub(super) fn graph_of(successors: &[Vec<usize>]) -> Graph {
        let mut graph = Graph::default();
        for targets in successors {
            let block = graph.blocks.push(BlockData::default());
            graph.set_edges(block, targets.iter().map(|&to| Edge { to: Block::new(to), weight: 1 }));
        }
        graph
    }

    fn reaches_avoiding(successors: &[Vec<usize>], goal: usize, avoided: usize) -> bool {
        let (mut seen, mut open) = (vec![false; successors.len()], vec![0]);
        while let Some(block) = open.pop() {
            if block != avoided && !std::mem::replace(&mut seen[block], true) {
                open.extend(&successors[block]);
            }
        }
        seen[goal]
    }

    #[test]
    fn dominance_agrees_with_its_definition_on_random_graphs() {
        let (mut random, mut cfg) = (fastrand::Rng::with_seed(1), Cfg::default());
        for _ in 0..2000 {
            let count = random.usize(2..12);
            let successors: Vec<Vec<usize>> =
                (0..count).map(|_| (0..random.usize(0..4)).map(|_| random.usize(1..count)).collect()).collect();
            cfg.compute(&graph_of(&successors));
            for (&upper, &lower) in cfg.order.iter().flat_map(|upper| cfg.order.iter().map(move |lower| (upper, lower)))
            {
                let expected = !reaches_avoiding(&successors, lower.index(), upper.index());
                assert_eq!(cfg.dominates(upper, lower), expected, "{upper} over {lower} in {successors:?}");
            }
        }
    }
}
