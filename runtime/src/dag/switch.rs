//! Switches, as a search tree whose leaves are ranges, bit tests and jump tables.

use girih_tables::{IntCond, Op, Type};
use rustc_hash::FxHashMap;

use super::blocks::edge;
use super::facts::low_bits;
use super::{Builder, NO_VALUE};
use crate::ir::{Block, Edge, Node, Reference, Value};

/// The fewest ranges that are worth a jump table.
const FEWEST_FOR_TABLE: usize = 5;
/// The most entries that a table may have for each range: when it serves the whole switch, and when a part.
const SPARSEST_WHOLE: i128 = 10;
const SPARSEST_PART: i128 = 3;
/// The fewest comparisons that are worth bit tests, by the number of destinations.
const FEWEST_FOR_BITS: [usize; 3] = [3, 5, 6];
/// The most leaves that are tried one after another.
const LONGEST_CHAIN: usize = 3;

/// Consecutive values with one destination.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    edge: Edge,
}

/// Runs that are decided together.
#[derive(Clone, Copy)]
struct Leaf<'a> {
    runs: &'a [Run],
    method: Method,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Range,
    Bits,
    Table,
}

/// What stays the same while a switch is lowered.
struct Switch {
    value: Value,
    default: Edge,
    default_is_unreachable: bool,
}

fn span(runs: &[Run]) -> i128 {
    i128::from(runs[runs.len() - 1].high) - i128::from(runs[0].low) + 1
}

fn weight(runs: &[Run]) -> u32 {
    runs.iter().fold(0, |sum, run| sum.saturating_add(run.edge.weight))
}

fn total_weight(leaves: &[Leaf]) -> u32 {
    leaves.iter().fold(0, |sum, leaf| sum.saturating_add(weight(leaf.runs)))
}

/// How many of the first runs bit tests can decide, if they are worth it.
fn bit_testable(runs: &[Run], word_bits: u32) -> Option<usize> {
    let (mut destinations, mut comparisons, mut count) = (Vec::new(), 0, 0);
    for run in runs {
        let is_new = !destinations.contains(&run.edge.to);
        if span(&runs[..=count]) > word_bits.min(64).into() || (is_new && destinations.len() == FEWEST_FOR_BITS.len()) {
            break;
        }
        destinations.extend(is_new.then_some(run.edge.to));
        comparisons += if run.low == run.high { 1 } else { 2 };
        count += 1;
    }
    (count > 1 && comparisons >= FEWEST_FOR_BITS[destinations.len() - 1]).then_some(count)
}

impl Builder<'_> {
    /// Ends the current block with a switch. Both lists are the input's.
    pub(super) fn switch(&mut self, operands: &[Value], edges: &[Edge]) {
        let graph = &self.body.graph;
        let value = self.operand(operands[0]);
        let depth = self.scratch.path.len();
        let is_weighted = edges.iter().any(|edge| edge.weight != 0);
        let weighted = |edge: Edge| Edge { weight: if is_weighted { edge.weight.max(1) } else { 16 }, ..edge };
        let default = weighted(edges[0]);
        let (value, mask) = self.widen_scrutinee(value);

        let mut runs = Vec::with_capacity(edges.len());
        for (&case, &edge) in operands[1..].iter().zip(&edges[1..]).filter(|(_, edge)| edge.to != default.to) {
            if graph[case].op == Op::CONST {
                let low = graph[case].number() & mask;
                runs.push(Run { low, high: low, edge: weighted(edge) });
            } else {
                let case = self.operand(case);
                let equal = self.compare(IntCond::Eq, value, case);
                self.leave_if(equal, weighted(edge), u32::MAX);
            }
        }
        runs.sort_by_key(|run| run.low);
        runs.dedup_by(|next, run| {
            let repeats = next.low == run.high;
            let continues = next.edge.to == run.edge.to && run.high.checked_add(1) == Some(next.low);
            if continues {
                (run.high, run.edge.weight) = (next.high, run.edge.weight.saturating_add(next.edge.weight));
            }
            repeats || continues
        });

        let first_of_default = graph.values(default.to).find(|&value| !graph[value].floats());
        let default_is_unreachable = first_of_default.is_some_and(|value| graph[value].op == Op::UNREACHABLE);
        let leaves = self.choose_leaves(&runs);
        let bounds = if mask == -1 { (i128::MIN, i128::MAX) } else { (0, mask.into()) };
        self.search(&Switch { value, default, default_is_unreachable }, &leaves, bounds);
        self.retreat(depth);
    }

    /// Extends the scrutinee to the type that holds it, and gives the mask that extends the cases alike.
    fn widen_scrutinee(&mut self, value: Value) -> (Value, i64) {
        let (width, [holder, second]) = (self.dag.ty(value).width(), self.dag.notes[value].parts);
        if holder == NO_VALUE || second != NO_VALUE || width >= 64 {
            return (value, -1);
        }
        let (ty, facts) = (self.dag.ty(holder), self.dag.notes[holder].facts);
        let is_zero_extended = facts.significant(ty.width()) <= width;
        let is_sign_extended = u32::from(facts.sign_bits) > ty.width() - width;
        if is_zero_extended || (!is_sign_extended && width < 32) {
            (self.apply(Op::ZEXT, ty, &[value]), low_bits(width) as i64)
        } else {
            (self.apply(Op::SEXT, ty, &[value]), -1)
        }
    }

    fn choose_leaves<'r>(&self, mut runs: &'r [Run]) -> Vec<Leaf<'r>> {
        let word_bits = self.subtarget.pointer(0).width();
        let tables_allowed = !self.attributes.no_jump_tables
            && self.tables.wave.is_none()
            && self.subtarget.lowers(&Node::new(Op::BR_TABLE, Type::NONE), |_| Type::NONE);
        let is_dense = |runs: &[Run], sparsest| span(runs) <= sparsest * runs.len() as i128;
        let mut leaves = Vec::new();
        while !runs.is_empty() {
            let dense = match is_dense(runs, if self.attributes.small { SPARSEST_PART } else { SPARSEST_WHOLE }) {
                _ if !tables_allowed => 0,
                true => runs.len(),
                false => (2..=runs.len()).take_while(|&count| is_dense(&runs[..count], SPARSEST_PART)).count() + 1,
            };
            let (count, method) = match bit_testable(runs, word_bits) {
                Some(count) if count >= dense => (count, Method::Bits),
                _ if dense >= FEWEST_FOR_TABLE => (dense, Method::Table),
                _ => (1, Method::Range),
            };
            let (taken, rest) = runs.split_at(count);
            leaves.push(Leaf { runs: taken, method });
            runs = rest;
        }
        leaves
    }

    /// Takes an edge if a test holds, and otherwise goes on in a new block.
    fn leave_if(&mut self, test: Value, taken: Edge, staying_weight: u32) {
        let rest = self.new_block();
        self.branch(test, taken, Edge { to: rest, weight: staying_weight });
        self.open(rest);
    }

    fn compare_constant(&mut self, cond: IntCond, value: Value, constant: i128) -> Value {
        let constant = self.constant(self.dag.ty(value), constant);
        self.compare(cond, value, constant)
    }

    /// Decides among some leaves, knowing that the value lies within `bounds`.
    fn search(&mut self, switch: &Switch, leaves: &[Leaf], bounds: (i128, i128)) {
        if leaves.len() <= LONGEST_CHAIN {
            return self.chain(switch, leaves, bounds);
        }
        let (below, above) = leaves.split_at(leaves.len() / 2);
        let pivot = i128::from(above[0].runs[0].low);
        let test = self.compare_constant(IntCond::Slt, switch.value, pivot);
        let sides = [below, above].map(|side| Edge { to: self.new_block(), weight: total_weight(side) });
        self.branch(test, sides[0], sides[1]);
        let depth = self.scratch.path.len();
        for (side, leaves, bounds) in [(sides[0], below, (bounds.0, pivot - 1)), (sides[1], above, (pivot, bounds.1))] {
            self.open(side.to);
            self.search(switch, leaves, bounds);
            self.retreat(depth);
        }
    }

    fn chain(&mut self, switch: &Switch, leaves: &[Leaf], bounds: (i128, i128)) {
        let mut leaves = leaves.to_vec();
        leaves.sort_by_key(|leaf| std::cmp::Reverse(weight(leaf.runs)));
        for (index, leaf) in leaves.iter().enumerate() {
            let (low, count) = (i128::from(leaf.runs[0].low), span(leaf.runs));
            let is_certain =
                (switch.default_is_unreachable && index + 1 == leaves.len()) || (low, low + count - 1) == bounds;
            let staying = total_weight(&leaves[index + 1..]).saturating_add(switch.default.weight);
            // Counting from zero saves a subtraction, where the few more bits or entries cost nothing.
            let room =
                if leaf.method == Method::Bits { self.subtarget.pointer(0).width().min(64).into() } else { count + 2 };
            let from_zero = leaf.method != Method::Range && leaves.len() == 1 && low > 0 && low + count <= room;
            let (low, count) = if from_zero { (0, low + count) } else { (low, count) };
            let offset = self.apply_constant(Op::SUB, switch.value, low);
            let inside = match count {
                _ if is_certain => self.constant(Type::I1, 1),
                1 => self.compare_constant(IntCond::Eq, switch.value, low),
                _ => self.compare_constant(IntCond::Ule, offset, count - 1),
            };
            if leaf.method == Method::Range {
                if index + 1 == leaves.len() {
                    return self.branch(inside, leaf.runs[0].edge, switch.default);
                }
                self.leave_if(inside, leaf.runs[0].edge, staying);
                continue;
            }
            let is_last = index + 1 == leaves.len();
            let (within, rest) = (self.new_block(), if is_last { switch.default.to } else { self.new_block() });
            self.branch(inside, Edge { to: within, weight: weight(leaf.runs) }, Edge { to: rest, weight: staying });
            let depth = self.scratch.path.len();
            self.open(within);
            let offset = self.apply(Op::ZEXT, self.subtarget.pointer(0), &[offset]);
            match leaf.method {
                Method::Table => self.dispatch(switch, leaf.runs, offset, low),
                _ => self.test_bits(switch, leaf.runs, offset, low),
            }
            if is_last {
                return;
            }
            self.retreat(depth);
            self.open(rest);
        }
        self.jump(switch.default.to);
    }

    fn test_bits(&mut self, switch: &Switch, runs: &[Run], offset: Value, low: i128) {
        let mut masks: Vec<(Edge, u64)> = Vec::new();
        for run in runs {
            let bits = low_bits((run.high - run.low + 1) as u32) << (i128::from(run.low) - low);
            match masks.iter_mut().find(|(edge, _)| edge.to == run.edge.to) {
                Some((edge, mask)) => {
                    (edge.weight, *mask) = (edge.weight.saturating_add(run.edge.weight), *mask | bits)
                }
                None => masks.push((run.edge, bits)),
            }
        }
        masks.sort_by_key(|(edge, _)| std::cmp::Reverse(edge.weight));
        let ty = self.dag.ty(offset);
        let one = self.constant(ty, 1);
        let bit = self.apply(Op::SHL, ty, &[one, offset]);
        let mut staying = weight(runs).saturating_add(switch.default.weight);
        for (edge, mask) in masks {
            staying = staying.saturating_sub(edge.weight).max(1);
            let selected = self.apply_constant(Op::AND, bit, mask.into());
            let test = self.compare_constant(IntCond::Ne, selected, 0);
            self.leave_if(test, edge, staying);
        }
        self.jump(switch.default.to);
    }

    /// Jumps through a table, whose entries are for now the indices of the block's edges.
    fn dispatch(&mut self, switch: &Switch, runs: &[Run], offset: Value, low: i128) {
        let (mut edges, mut ways, mut entries) = (Vec::<Edge>::new(), FxHashMap::default(), Vec::new());
        let mut way_to = |to: Edge| {
            let way = *ways.entry(to.to).or_insert_with(|| {
                edges.push(edge(to.to));
                edges.len() - 1
            });
            edges[way].weight = edges[way].weight.saturating_add(to.weight);
            Block::from_u32(way as u32)
        };
        for run in runs {
            let start = (i128::from(run.low) - low) as usize;
            if entries.len() < start {
                entries.resize(start, way_to(Edge { weight: 1, ..switch.default }));
            }
            entries.resize(start + (run.high - run.low) as usize + 1, way_to(run.edge));
        }
        let table = self.symbol(Reference::JumpTable(self.function.jump_tables.len() as u32), 0);
        self.function.jump_tables.push(entries);
        self.apply(Op::BR_TABLE, Type::NONE, &[offset, table]);
        self.dag.dispatchers.push(self.block);
        self.close(edges);
    }
}
