//! Natural loops.

use cranelift_entity::EntityRef;

use super::Cfg;
use crate::ir::Block;

/// The loop nest of a graph, and how often each block runs. A cycle with several entries is not a loop.
#[derive(Default)]
pub struct Loops {
    pub(super) blocks: Vec<Nesting>,
    pub(super) deepest: u16,
    open: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Nesting {
    header: Option<Block>,
    /// For a header, that of the loop around its own.
    parent: Option<Block>,
    /// For a header, some loop further out: a short cut while the nest is built.
    outward: Option<Block>,
    depth: u16,
    pub(super) frequency: f32,
    /// For a header, how often it runs for each entry to its loop, and how much returns to it.
    pub(super) trips: f32,
    pub(super) returning: f32,
}

impl Loops {
    /// Finds the loops.
    pub fn compute(&mut self, cfg: &Cfg) {
        self.blocks.clear();
        self.blocks.resize(cfg.blocks.len(), Nesting::default());
        for &header in cfg.order.iter().rev() {
            self.open.extend(
                cfg.predecessors(header).iter().rev().take_while(|&&from| cfg.position(from) >= cfg.position(header)),
            );
            self.open.retain(|&latch| cfg.dominates(header, latch));
            if !self.open.is_empty() {
                self.claim_body(cfg, header);
            }
        }
        self.deepest = 0;
        for &block in &cfg.order {
            let Nesting { header, parent, .. } = self.blocks[block.index()];
            let depth = match header {
                Some(header) if header == block => parent.map_or(0, |parent| self.depth(parent)).saturating_add(1),
                header => header.map_or(0, |header| self.depth(header)),
            };
            self.blocks[block.index()].depth = depth;
            self.deepest = self.deepest.max(depth);
        }
    }

    /// Walks back from the latches in `open`. Inner loops are already complete, and are crossed in one step.
    fn claim_body(&mut self, cfg: &Cfg, header: Block) {
        self.blocks[header.index()].header = Some(header);
        while let Some(block) = self.open.pop() {
            let Some(inner) = self.header(block) else {
                self.blocks[block.index()].header = Some(header);
                self.open.extend(cfg.predecessors(block));
                continue;
            };
            let mut outermost = inner;
            while let Some(next) = self.blocks[outermost.index()].outward {
                outermost = next;
            }
            if outermost != header {
                self.blocks[outermost.index()].parent = Some(header);
                self.blocks[outermost.index()].outward = Some(header);
                self.open.extend(cfg.predecessors(outermost));
            }
            if inner != header {
                self.blocks[inner.index()].outward = Some(header);
            }
        }
    }

    /// The header of the innermost loop that contains a block.
    #[inline]
    pub fn header(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].header
    }

    /// The header of the loop around that of a header.
    pub fn parent(&self, header: Block) -> Option<Block> {
        self.blocks[header.index()].parent
    }

    /// The number of loops that contain a block.
    #[inline]
    pub fn depth(&self, block: Block) -> u16 {
        self.blocks[block.index()].depth
    }

    /// How often a block runs for each entry to the function.
    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.blocks[block.index()].frequency
    }

    /// Whether an edge leaves the innermost loop of its source.
    pub fn is_exit(&self, from: Block, to: Block) -> bool {
        let entered = if self.header(to) == Some(to) { self.blocks[to.index()].parent } else { None };
        self.header(from).is_some_and(|own| Some(own) != self.header(to) && Some(own) != entered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cfg::tests::graph_of;

    #[test]
    fn nested_loops_multiply_frequencies_and_give_all_back_at_their_exits() {
        let graph = graph_of(&[vec![1], vec![2], vec![2, 3], vec![1, 4], vec![]]);
        let (mut cfg, mut loops) = (Cfg::default(), Loops::default());
        cfg.compute(&graph);
        loops.compute(&cfg);
        loops.estimate_frequencies(&cfg, &graph);
        let blocks = || (0..5).map(Block::new);
        assert_eq!(blocks().map(|block| loops.depth(block)).collect::<Vec<_>>(), [0, 1, 2, 1, 0]);
        assert_eq!(blocks().map(|block| loops.frequency(block)).collect::<Vec<_>>(), [1.0, 2.0, 4.0, 2.0, 1.0]);
        assert!(loops.is_exit(Block::new(2), Block::new(3)) && !loops.is_exit(Block::new(1), Block::new(2)));
    }
}
