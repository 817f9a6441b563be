//! The positions at which each value is live.
//!
//! Values that leave their blocks are solved in batches, one to each bit of a word, over only the blocks where some of
//! the batch is live. So a long life costs a 64th of its blocks, and a short one does not pay for the function's size.

use std::ops::Range;

use cranelift_entity::PrimaryMap;

use super::refill;
use super::timeline::{Pos, Timeline};
use super::units::Units;
use super::values::Values;
use crate::mir::{Function, VReg, slice};

/// Beyond this many segments for each position, further values count as live in their gaps too.
const SEGMENTS_PER_POSITION: usize = 16;

/// A run of positions at which a value is live. It ends at the last use, or after the exit of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The first position.
    pub start: Pos,
    /// The position after the last.
    pub end: Pos,
    /// The value.
    pub vreg: VReg,
}

/// Which values of a batch a block defines, and which are live into it and out of it.
#[derive(Clone, Copy, Default)]
struct Flow {
    defined: u64,
    live_in: u64,
    live_out: u64,
}

/// A set of ranks that is emptied from the top.
#[derive(Default)]
struct Worklist {
    words: Vec<u64>,
    top: usize,
}

impl Worklist {
    fn insert(&mut self, rank: usize) {
        self.words[rank / 64] |= 1 << (rank % 64);
        self.top = self.top.max(rank / 64);
    }

    fn pop(&mut self) -> Option<usize> {
        while self.words[self.top] == 0 {
            self.top = self.top.checked_sub(1)?;
        }
        let bit = self.words[self.top].ilog2() as usize;
        self.words[self.top] ^= 1 << bit;
        Some(self.top * 64 + bit)
    }
}

/// The segments of every value.
#[derive(Default)]
pub struct Liveness {
    /// The segments. Each value's are together and in order.
    pub segments: Vec<Segment>,
    /// The range of them that each value has.
    pub ranges: PrimaryMap<VReg, Range<u32>>,
    flows: Vec<Flow>,
    pending: Worklist,
    touched: Worklist,
    ranks: Vec<u32>,
    lanes: Vec<Vec<Segment>>,
}

impl Liveness {
    /// Finds the segments. A value that is never used is live at its definition alone.
    pub fn compute(&mut self, function: &Function, timeline: &Timeline, values: &Values) {
        self.segments.clear();
        self.ranges.clear();
        // Each value starts with one segment, which is right unless it travels.
        self.ranges.extend((0..values.all.len() as u32).map(|index| index..index + 1));
        self.segments.extend(values.all.iter().map(|(vreg, value)| {
            let end = if value.is_used() { values.uses[value.last_use as usize].pos } else { value.def + 1 };
            Segment { start: value.def, end, vreg }
        }));
        let blocks = timeline.spans.len();
        refill(&mut self.flows, blocks, Flow::default());
        refill(&mut self.pending.words, blocks / 64 + 1, 0);
        refill(&mut self.touched.words, blocks / 64 + 1, 0);
        self.lanes.resize(64, Vec::new());
        for batch in values.travellers.chunks(64) {
            self.propagate(function, timeline, values, batch);
            self.cut_segments(timeline, values, batch);
        }
    }

    fn propagate(&mut self, function: &Function, timeline: &Timeline, values: &Values, batch: &[VReg]) {
        for (lane, &vreg) in batch.iter().enumerate() {
            let home = timeline.rank_at(values[vreg].def);
            self.flows[home].defined |= 1 << lane;
            self.touched.insert(home);
            for rank in values.uses_from(values[vreg].first_use).map(|each| timeline.rank_at(each.pos)) {
                if rank != home {
                    self.flows[rank].live_in |= 1 << lane;
                    self.pending.insert(rank);
                }
            }
        }
        while let Some(rank) = self.pending.pop() {
            self.touched.insert(rank);
            let live = self.flows[rank].live_in;
            for &predecessor in function.predecessors(timeline.spans[rank].block) {
                let from = timeline.rank(predecessor);
                let flow = &mut self.flows[from];
                flow.live_out |= live;
                if live & !flow.defined & !flow.live_in != 0 {
                    flow.live_in |= live & !flow.defined;
                    self.pending.insert(from);
                }
            }
        }
    }

    fn cut_segments(&mut self, timeline: &Timeline, values: &Values, batch: &[VReg]) {
        let precise = self.segments.len() < SEGMENTS_PER_POSITION * timeline.len();
        let mut next_uses: [u32; 64] = std::array::from_fn(|lane| batch.get(lane).map_or(0, |&v| values[v].first_use));
        let mut starts = [0; 64];
        let lanes = &mut self.lanes;
        let mut cut = |lane: usize, start, end| match lanes[lane].last_mut() {
            Some(last) if !precise => last.end = end,
            _ => lanes[lane].push(Segment { start, end, vreg: batch[lane] }),
        };
        self.ranks.clear();
        self.ranks.extend(std::iter::from_fn(|| self.touched.pop().map(|rank| rank as u32)));
        let (mut open, mut edge) = (0, 0);
        for &rank in self.ranks.iter().rev() {
            let span = &timeline.spans[rank as usize];
            let Flow { defined, live_in, live_out } = std::mem::take(&mut self.flows[rank as usize]);
            let continuing = if edge == span.header { open & live_in } else { 0 };
            lanes_of(open & !continuing).for_each(|lane| cut(lane, starts[lane], edge));
            lanes_of(live_in & !continuing).for_each(|lane| starts[lane] = span.header);
            lanes_of(defined).for_each(|lane| starts[lane] = values[batch[lane]].def);
            for lane in lanes_of((live_in | defined) & !live_out) {
                let mut end = span.header + 1;
                while values.uses[next_uses[lane] as usize].pos <= span.exit {
                    let passed = values.uses[next_uses[lane] as usize];
                    (end, next_uses[lane]) = (passed.pos, passed.next);
                }
                cut(lane, starts[lane], end);
            }
            (open, edge) = (live_out, span.exit + 1);
        }
        lanes_of(open).for_each(|lane| cut(lane, starts[lane], edge));
        for (&vreg, lane) in batch.iter().zip(&mut self.lanes) {
            let first = self.segments.len() as u32;
            self.segments.append(lane);
            self.ranges[vreg] = first..self.segments.len() as u32;
        }
    }

    /// A value's segments.
    #[inline]
    pub fn of(&self, vreg: VReg) -> &[Segment] {
        slice(&self.segments, &self.ranges[vreg])
    }

    /// Whether a value is live at a position.
    pub fn is_live(&self, vreg: VReg, pos: Pos) -> bool {
        !overlapping(self.of(vreg), &(pos..pos + 1)).is_empty()
    }
}

/// Those of some ordered segments that have a position in a range.
#[inline]
pub fn overlapping<'a>(segments: &'a [Segment], range: &Range<Pos>) -> &'a [Segment] {
    let rest = &segments[segments.partition_point(|segment| segment.end <= range.start)..];
    &rest[..rest.partition_point(|segment| segment.start < range.end)]
}

/// From the first position of some ordered segments to the last.
#[inline]
pub fn hull(segments: &[Segment]) -> Range<Pos> {
    segments[0].start..segments[segments.len() - 1].end
}

#[inline]
fn lanes_of(word: u64) -> impl Iterator<Item = usize> {
    Units::from(word).iter().map(usize::from)
}
