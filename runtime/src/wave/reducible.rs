//! Gives every cycle one entry, so that it is a loop.
//!
//! All edges into the entries of a cycle, from outside and from within, go to a new header instead, each with the number
//! of the entry that it meant. The header switches on that. No block is duplicated, and a wave whose lanes agree on
//! their branches agrees on the number too.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Type};
use rustc_hash::FxHashMap;

use crate::Place;
use crate::cfg::Cfg;
use crate::ir::{Block, BlockData, Edge, Graph, Node, Value};

const UNSEEN: u32 = u32::MAX;

/// The buffers of the pass.
#[derive(Default)]
pub struct Reducer {
    cfg: Cfg,
    blocks: Vec<State>,
    /// The number of regions so far.
    regions: u32,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// The innermost region that is known to have it: the function, or a cycle without its header.
    region: u32,
    /// Its number in the search of its region, and the least that it is known to lead back to.
    number: u32,
    lowest: u32,
}

/// The edges into one entry of a cycle, from outside it and from within: each a block and the index of one of its edges.
struct Entry {
    block: Block,
    edges: [Vec<(Block, usize)>; 2],
}

impl Reducer {
    /// Changes a graph, if it has a cycle with several entries.
    pub fn run(&mut self, graph: &mut Graph) {
        if graph.blocks.len() < 3 {
            return;
        }
        let cfg = &mut self.cfg;
        cfg.compute(graph);
        let is_natural = |from, to| cfg.position(to) > cfg.position(from) || cfg.dominates(to, from);
        if cfg.order.iter().all(|&from| graph.edges(from).iter().all(|edge| is_natural(from, edge.to))) {
            return;
        }
        self.blocks.clear();
        self.blocks.resize(graph.blocks.len(), State::default());
        self.regions = 0;
        let mut open = vec![(Block::new(0), self.cfg.order[1..].to_vec())];
        while let Some((header, members)) = open.pop() {
            self.split_region(graph, header, &members, &mut open);
        }
    }

    fn claim(&mut self, members: &[Block]) -> u32 {
        self.regions += 1;
        for block in members {
            self.blocks[block.index()] = State { region: self.regions, number: UNSEEN, lowest: UNSEEN };
        }
        self.regions
    }

    /// Gives each outermost cycle among some blocks a header, and lists it with its other blocks.
    fn split_region(
        &mut self,
        graph: &mut Graph,
        header: Block,
        members: &[Block],
        open: &mut Vec<(Block, Vec<Block>)>,
    ) {
        let region = self.claim(members);
        let cycles = self.find_cycles(graph, region, members);
        let first_region = self.regions + 1;
        cycles.iter().for_each(|cycle| _ = self.claim(cycle));

        let edges = || {
            let sources = members.iter().copied().chain([header]);
            sources.flat_map(|from| graph.edges(from).iter().enumerate().map(move |(way, edge)| (from, way, edge.to)))
        };
        let cycle_of = |block: Block| self.blocks[block.index()].region.checked_sub(first_region);
        let mut entries: Vec<Vec<Entry>> = cycles.iter().map(|_| Vec::new()).collect();
        let mut indices = FxHashMap::default();
        for is_within in [false, true] {
            for (from, way, to) in edges().filter(|&(from, _, to)| (cycle_of(from) == cycle_of(to)) == is_within) {
                let Some(own) = cycle_of(to).map(|cycle| &mut entries[cycle as usize]) else { continue };
                if !is_within && !indices.contains_key(&to) {
                    indices.insert(to, own.len());
                    own.push(Entry { block: to, edges: Default::default() });
                }
                if let Some(&index) = indices.get(&to) {
                    own[index].edges[usize::from(is_within)].push((from, way));
                }
            }
        }
        for (mut cycle, entries) in cycles.into_iter().zip(entries) {
            let header = if let [only] = &entries[..] { only.block } else { add_header(graph, &entries) };
            cycle.retain(|&block| block != header);
            self.blocks.resize(graph.blocks.len(), State::default());
            open.push((header, cycle));
        }
    }

    /// The strongly connected components of a region that have several blocks, by Tarjan's algorithm.
    fn find_cycles(&mut self, graph: &Graph, region: u32, members: &[Block]) -> Vec<Vec<Block>> {
        let (mut cycles, mut unplaced, mut path, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for &root in members {
            path.extend((self.blocks[root.index()].number == UNSEEN).then_some((root, 0)));
            while let Some((block, way)) = path.pop() {
                let own = block.index();
                if way == 0 {
                    (self.blocks[own].number, self.blocks[own].lowest) = (count, count);
                    count += 1;
                    unplaced.push(block);
                } else if let last = self.blocks[graph.edges(block)[way - 1].to.index()]
                    && last.region == region
                {
                    self.blocks[own].lowest = self.blocks[own].lowest.min(last.lowest);
                }
                if let Some(edge) = graph.edges(block).get(way) {
                    let next = self.blocks[edge.to.index()];
                    path.push((block, way + 1));
                    path.extend((next.region == region && next.number == UNSEEN).then_some((edge.to, 0)));
                } else if self.blocks[own].lowest == self.blocks[own].number {
                    let component = unplaced.split_off(unplaced.iter().rposition(|&it| it == block).unwrap_or(0));
                    component.iter().for_each(|member| self.blocks[member.index()].lowest = UNSEEN);
                    cycles.extend((component.len() > 1).then_some(component));
                }
            }
        }
        cycles
    }
}

fn phis_of(graph: &Graph, block: Block) -> Vec<Value> {
    let placed = graph.values(block).filter(|&value| !graph[value].floats());
    placed.take_while(|&value| graph[value].op == Op::PHI).collect()
}

/// Adds a block with these nodes, of which the last is a terminator.
fn add_block(graph: &mut Graph, nodes: &[Node], targets: impl Iterator<Item = Block>, place: Place) -> Block {
    let start = graph.nodes.len() as u32;
    nodes.iter().for_each(|&node| _ = graph.push(node, place));
    let block = graph.blocks.push(BlockData::default());
    graph.blocks[block].nodes = start..graph.nodes.len() as u32;
    graph.set_edges(block, targets.map(|to| Edge { to, weight: 0 }));
    block
}

/// Sends all edges into the entries of a cycle through a new header, which it gives.
fn add_header(graph: &mut Graph, entries: &[Entry]) -> Block {
    let header = Block::new(graph.blocks.len() + 2 * entries.len());
    let place = graph.values(entries[0].block).next_back().map_or(Place::default(), |last| graph.places[last]);
    let numbers: Vec<_> =
        (0..entries.len()).map(|at| graph.push(Node::constant(Type::I32, at as i64), place)).collect();

    // The header's phis: the number, and then as many of each type as any one entry has. Each has its inputs by block.
    let mut merged = vec![(Type::I32, FxHashMap::default())];
    let mut by_type: FxHashMap<Type, Vec<usize>> = FxHashMap::default();
    let (mut approaches, mut forwarded) = (Vec::new(), Vec::new());
    for (entry, &number) in entries.iter().zip(&numbers) {
        let (phis, mut taken) = (phis_of(graph, entry.block), FxHashMap::<Type, usize>::default());
        let first = forwarded.len();
        for &phi in &phis {
            let ty = graph[phi].ty;
            let (slots, count) = (by_type.entry(ty).or_default(), taken.entry(ty).or_default());
            if *count == slots.len() {
                slots.push(merged.len());
                merged.push((ty, FxHashMap::default()));
            }
            forwarded.push((phi, slots[*count]));
            *count += 1;
        }
        for edges in &entry.edges {
            let approach = add_approach(graph, &phis, edges, header, place);
            merged[0].1.insert(approach, number);
            for (&(_, slot), own) in forwarded[first..].iter().zip(graph.values(approach)) {
                merged[slot].1.insert(approach, own);
            }
            approaches.push(approach);
        }
    }

    let mut nodes = Vec::new();
    for (ty, inputs) in &merged {
        let poison = graph.push(Node::new(Op::POISON, *ty), place);
        let incoming: Vec<_> = approaches.iter().map(|from| (*inputs.get(from).unwrap_or(&poison), *from)).collect();
        nodes.push(graph.with_incoming(Node::new(Op::PHI, *ty), &incoming));
    }
    let first = graph.nodes.len();
    let operands = [Value::new(first)].into_iter().chain(numbers[1..].iter().copied());
    nodes.push(graph.with_list(Node::new(Op::SWITCH, Type::NONE), operands));
    for (phi, slot) in forwarded {
        graph[phi] = graph.with_incoming(graph[phi], &[(Value::new(first + slot), header)]);
    }
    add_block(graph, &nodes, entries.iter().map(|entry| entry.block), place)
}

/// Adds a block that takes over some edges into an entry, with their part of its phis, and that goes on to the header.
fn add_approach(graph: &mut Graph, phis: &[Value], edges: &[(Block, usize)], header: Block, place: Place) -> Block {
    let mut sources: Vec<Block> = edges.iter().map(|&(from, _)| from).collect();
    sources.sort_unstable();
    let mut nodes = Vec::new();
    for &phi in phis {
        let incoming: Vec<_> =
            graph.incoming(&graph[phi]).filter(|(_, from)| sources.binary_search(from).is_ok()).collect();
        nodes.push(graph.with_incoming(Node::new(Op::PHI, graph[phi].ty), &incoming));
    }
    nodes.push(Node::new(Op::BR, Type::NONE));
    let approach = add_block(graph, &nodes, [header].into_iter(), place);
    edges.iter().for_each(|&(from, way)| graph.edges_mut(from)[way].to = approach);
    approach
}
