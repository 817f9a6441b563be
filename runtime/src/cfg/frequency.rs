//! How often each block runs, from the weights of edges.

use cranelift_entity::EntityRef;

use super::{Cfg, Loops};
use crate::ir::Graph;

const MOST_TRIPS: f32 = 256.0;
const MOST_ROUNDS: u16 = 4;
const RAREST: f32 = 1e-9;
const COMMONEST: f32 = 1e15;

impl Loops {
    /// Lets the entry's one run flow along the edges. What flows back to a header gives its loop's trip count for
    /// the next round, so each round makes one more level of the nest exact.
    pub fn estimate_frequencies(&mut self, cfg: &Cfg, graph: &Graph) {
        for nesting in &mut self.blocks {
            nesting.trips = 1.0;
        }
        for _ in 0..=self.deepest.min(MOST_ROUNDS) {
            for nesting in &mut self.blocks {
                if nesting.returning > 0.0 {
                    nesting.trips = 1.0 / (1.0 - nesting.returning / nesting.frequency).max(1.0 / MOST_TRIPS);
                }
                (nesting.frequency, nesting.returning) = (0.0, 0.0);
            }
            self.blocks[0].frequency = 1.0;
            self.flow(cfg, graph);
        }
    }

    fn flow(&mut self, cfg: &Cfg, graph: &Graph) {
        for (position, &block) in cfg.order.iter().enumerate() {
            let nesting = &mut self.blocks[block.index()];
            nesting.frequency = (nesting.frequency * nesting.trips).clamp(RAREST, COMMONEST);
            let edges = graph.edges(block);
            let share = nesting.frequency / edges.iter().map(|edge| edge.weight.max(1) as f32).sum::<f32>();
            for edge in edges {
                let amount = share * edge.weight.max(1) as f32;
                if cfg.position(edge.to) as usize > position {
                    self.blocks[edge.to.index()].frequency += amount;
                } else if self.header(edge.to) == Some(edge.to) {
                    self.blocks[edge.to.index()].returning += amount;
                }
            }
        }
    }
}
