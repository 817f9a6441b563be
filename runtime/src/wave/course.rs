//! The order in which a wave visits the blocks.
//!
//! Every edge but those that repeat a loop goes forward in it. A block is followed by all that it dominates, except that
//! each loop comes whole before any of its exits. So lanes that part ways meet again as early as they can, and a
//! definition still dominates its uses on the wave's own path, unless a loop lies between them that lanes leave at
//! different times.

use cranelift_entity::EntityRef;

use crate::cfg::{Cfg, Loops};
use crate::ir::{Block, Graph};

/// An index into [`Course::stops`].
pub type StopId = u32;

/// Later than every stop.
pub const NEVER: StopId = StopId::MAX;

/// A place that lanes can go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    /// A block of the DAG.
    Block(Block),
    /// The end of a loop, from which it begins again.
    Repeat,
    /// The end of the function.
    End,
}

/// A place, and what is known about the lanes that come to it.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// The place.
    pub kind: StopKind,
    /// The index of the innermost cycle that has it.
    pub cycle: u32,
    /// Whether lanes may wait for it, while the wave runs other blocks.
    pub gathers: bool,
    /// The first later stop for which lanes may be waiting when the wave comes here.
    pub awaited: StopId,
}

/// A loop, or the whole function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cycle {
    /// Its header.
    pub first: StopId,
    /// Its `Repeat`; for the function, its `End`.
    pub last: StopId,
    /// The index of the one around it.
    pub parent: u32,
    /// Whether some lanes may leave it while others go on.
    pub diverges: bool,
}

/// The stops of a function, in order. Unless the target has waves, there are none.
#[derive(Default)]
pub struct Course {
    /// The stops.
    pub stops: Vec<Stop>,
    /// The function, and then its loops, outer ones first.
    pub cycles: Vec<Cycle>,
    /// The stop of each block of the DAG.
    by_block: Vec<StopId>,
    /// The stop of each machine block, which are the DAG's in reverse postorder.
    pub by_position: Vec<StopId>,
    siblings: Vec<Block>,
    /// For each block, how many it dominates, and later where the next of those goes.
    extents: Vec<u32>,
    preorder: Vec<Block>,
    cycle_of: Vec<u32>,
}

impl Course {
    /// Orders the blocks of a reducible graph. So far no lanes wait anywhere.
    pub fn lay_out(&mut self, graph: &Graph, cfg: &Cfg, loops: &Loops) {
        self.order_siblings(graph, cfg);
        self.walk_dominators(graph, cfg);
        self.count_stops(graph, loops);

        let end = self.cycles[0].last;
        self.stops.clear();
        self.stops.resize(end as usize + 1, Stop { kind: StopKind::End, cycle: 0, gathers: false, awaited: NEVER });
        self.by_block.resize(graph.blocks.len(), NEVER);
        // The next free stop of each cycle.
        self.extents.clear();
        self.extents.push(0);
        for &block in &self.preorder {
            let cycle = self.cycle_of[block.index()] as usize;
            if cycle == self.extents.len() {
                let Cycle { parent, last: length, .. } = self.cycles[cycle];
                let first = self.extents[parent as usize];
                self.extents[parent as usize] += length + 1;
                self.extents.push(first);
                (self.cycles[cycle].first, self.cycles[cycle].last) = (first, first + length);
                let repeat = &mut self.stops[(first + length) as usize];
                (repeat.kind, repeat.cycle) = (StopKind::Repeat, cycle as u32);
            }
            self.by_block[block.index()] = self.extents[cycle];
            let stop = &mut self.stops[self.extents[cycle] as usize];
            (stop.kind, stop.cycle) = (StopKind::Block(block), cycle as u32);
            self.extents[cycle] += 1;
        }
        self.by_position.clear();
        self.by_position.extend(cfg.order.iter().map(|block| self.by_block[block.index()]));
    }

    /// Lists the blocks in reverse postorder, but with those that are only an edge as late as they can be. They are
    /// likely to stay empty, and the side of a branch that comes second is then no work at all.
    fn order_siblings(&mut self, graph: &Graph, cfg: &Cfg) {
        let is_edge = |block: Block| {
            graph.blocks[block].nodes.len() == 1
                && matches!(graph.edges(block), [edge] if cfg.dominator(edge.to) != block)
        };
        self.siblings.clear();
        for &block in &cfg.order {
            let earlier = cfg.predecessors(block).iter().filter(|&&from| cfg.position(from) < cfg.position(block));
            self.siblings.extend(earlier.filter(|&&from| is_edge(from)));
            self.siblings.extend((!is_edge(block)).then_some(block));
        }
        let repeats =
            |&&block: &&Block| is_edge(block) && cfg.position(graph.edges(block)[0].to) <= cfg.position(block);
        self.siblings.extend(cfg.order.iter().filter(repeats));
    }

    /// Lists the blocks in a preorder of the dominator tree that keeps the order of siblings.
    fn walk_dominators(&mut self, graph: &Graph, cfg: &Cfg) {
        self.extents.clear();
        self.extents.resize(graph.blocks.len(), 1);
        for &block in cfg.order[1..].iter().rev() {
            self.extents[cfg.dominator(block).index()] += self.extents[block.index()];
        }
        self.preorder.clone_from(&cfg.order);
        self.extents[0] = 1;
        for &block in &self.siblings[1..] {
            let (extent, next) = (self.extents[block.index()], &mut self.extents[cfg.dominator(block).index()]);
            let position = std::mem::replace(next, *next + extent);
            self.preorder[position as usize] = block;
            self.extents[block.index()] = position + 1;
        }
    }

    /// Lists the cycles, each with the number of stops before its last in place of that.
    fn count_stops(&mut self, graph: &Graph, loops: &Loops) {
        self.cycles.clear();
        self.cycles.push(Cycle::default());
        self.cycle_of.resize(graph.blocks.len(), 0);
        for &block in &self.preorder {
            let of_header = |header: Option<Block>| header.map_or(0, |header| self.cycle_of[header.index()]);
            let mut cycle = of_header(loops.header(block));
            if loops.header(block) == Some(block) {
                cycle = self.cycles.len() as u32;
                self.cycles.push(Cycle { parent: of_header(loops.parent(block)), ..Cycle::default() });
            }
            self.cycle_of[block.index()] = cycle;
            self.cycles[cycle as usize].last += 1;
        }
        for index in (1..self.cycles.len()).rev() {
            let Cycle { parent, last, .. } = self.cycles[index];
            self.cycles[parent as usize].last += last + 1;
        }
    }

    /// The stop of a block of the DAG.
    #[inline]
    pub fn stop_of(&self, block: Block) -> StopId {
        self.by_block[block.index()]
    }

    /// The last stop.
    pub fn end(&self) -> StopId {
        self.cycles[0].last
    }

    /// The innermost cycle that has a stop.
    #[inline]
    pub fn cycle_at(&self, stop: StopId) -> &Cycle {
        &self.cycles[self.stops[stop as usize].cycle as usize]
    }

    /// The loop of which a stop is the header.
    #[inline]
    pub fn loop_from(&self, stop: StopId) -> Option<&Cycle> {
        Some(self.cycle_at(stop)).filter(|cycle| cycle.first == stop && stop != 0)
    }

    /// Where an edge between the blocks at two stops takes its lanes: to the end of a loop, if it repeats that.
    #[inline]
    pub fn target(&self, from: StopId, to: StopId) -> StopId {
        if to <= from { self.cycle_at(to).last } else { to }
    }

    /// The first stop for which lanes may be waiting while a block runs. In a loop, some may have left on an earlier turn.
    #[inline]
    pub fn awaited_within(&self, stop: StopId) -> StopId {
        let exit = self.loop_from(stop).filter(|cycle| cycle.diverges).map_or(NEVER, |cycle| cycle.last + 1);
        self.stops[stop as usize].awaited.min(exit)
    }

    /// The indices of the loops that have one stop and not another, innermost first.
    pub fn loops_left(&self, from: StopId, to: StopId) -> impl Iterator<Item = u32> {
        let outward = |&cycle: &u32| Some(self.cycles[cycle as usize].parent);
        std::iter::successors(Some(self.stops[from as usize].cycle), outward).take_while(move |&cycle| {
            let Cycle { first, last, .. } = self.cycles[cycle as usize];
            !(first..=last).contains(&to)
        })
    }

    /// Whether a loop that lanes leave at different times has one block and not another.
    #[inline]
    pub fn escapes(&self, from: Block, to: Block) -> bool {
        self.cycles.len() > 1
            && self.loops_left(self.stop_of(from), self.stop_of(to)).any(|cycle| self.cycles[cycle as usize].diverges)
    }

    /// Whether the lanes that run a block together may have come to it by different ways, or at different times.
    #[inline]
    pub fn merges_lanes(&self, block: Block) -> bool {
        let stop = self.stop_of(block);
        let gathers = |stop: StopId| self.stops[stop as usize].gathers;
        gathers(stop) || self.loop_from(stop).is_some_and(|cycle| gathers(cycle.last))
    }
}
