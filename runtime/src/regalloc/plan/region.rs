//! The part of a web that lies in one loop, and what it costs in memory.

use std::ops::Range;

use super::events::{Candidate, Event};
use crate::mir::{VReg, slice};
use crate::regalloc::Facts;
use crate::regalloc::liveness::{Segment, hull, overlapping};
use crate::regalloc::timeline::{LoopId, Pos};

/// All of a web, or the part of it that is in one loop.
pub struct Region<'a> {
    /// The web.
    pub candidate: &'a Candidate,
    /// The innermost loop that has all of the region.
    pub within: LoopId,
    /// Its positions.
    pub range: Range<Pos>,
    /// The web's segments that reach into it.
    pub segments: &'a [Segment],
    /// The web's events in it.
    pub events: &'a [Event],
}

/// One of the things that a region's events fall into.
pub enum Part<'a> {
    /// A loop directly inside the region.
    Loop(Region<'a>),
    /// An event that is in no such loop.
    Event(&'a Event),
}

impl<'a> Region<'a> {
    /// All of a web, given the events of all candidates.
    #[inline]
    pub fn whole<const W: usize>(facts: &'a Facts<W>, candidate: &'a Candidate, events: &'a [Event]) -> Region<'a> {
        let segments = facts.webs.segments(&facts.liveness, candidate.leader);
        let (range, events) = (hull(segments), slice(events, &candidate.events));
        Region { candidate, within: facts.timeline.enclosing(range.clone()), range, segments, events }
    }

    /// The ranges of it where the web is live, and the member that is.
    #[inline]
    pub fn live(&self) -> impl Iterator<Item = (VReg, Range<Pos>)> {
        let Range { start, end } = self.range;
        self.segments.iter().map(move |segment| (segment.vreg, segment.start.max(start)..segment.end.min(end)))
    }

    /// Whether it is known to have no loop among its parts.
    #[inline]
    pub fn is_flat<const W: usize>(&self, facts: &Facts<W>) -> bool {
        !facts.timeline.loops[self.within as usize].has_children
    }

    /// Its parts, in order.
    pub fn parts<const W: usize>(&self, facts: &Facts<W>) -> impl Iterator<Item = Part<'a>> {
        let mut rest = self.events;
        std::iter::from_fn(move || {
            let event = rest.first()?;
            let Some(within) = facts.timeline.child_at(self.within, event.pos) else {
                rest = &rest[1..];
                return Some(Part::Event(event));
            };
            let range = facts.timeline.loops[within as usize].range.clone();
            let events;
            (events, rest) = rest.split_at(rest.partition_point(|event| event.pos < range.end));
            let segments = overlapping(self.segments, &range);
            Some(Part::Loop(Region { candidate: self.candidate, within, range, segments, events }))
        })
    }

    /// The cost of loading the web before the region's loop, and of storing it afterwards if the loop changes it.
    pub fn toll<const W: usize>(&self, facts: &Facts<W>) -> f32 {
        let stores = self.events.iter().any(|event| event.defines);
        facts.timeline.loops[self.within as usize].entries * (self.candidate.reload + f32::from(stores))
    }

    /// The cost of a register that calls do not preserve.
    pub fn cost_of_calls<const W: usize>(&self, facts: &Facts<W>) -> f32 {
        if facts.timeline.conventions.is_empty() {
            return 0.0;
        }
        let calls: f32 = self.live().map(|(_, range)| facts.timeline.calls_between(range.start, range.end)).sum();
        if calls == 0.0 {
            return 0.0;
        }
        let stores: f32 = self.events.iter().filter(|event| event.defines).map(|event| event.weight).sum();
        calls * self.candidate.reload + calls.min(stores)
    }

    /// The cost of having no register over the whole, in the hope of one in each loop where that helps.
    pub fn cost_without_register<const W: usize>(&self, facts: &Facts<W>) -> f32 {
        if self.is_flat(facts) {
            return self.events.iter().map(|event| event.weight).sum();
        }
        let costs = self.parts(facts).map(|part| match part {
            Part::Event(event) => event.weight,
            Part::Loop(inner) => inner.cost_without_register(facts).min(inner.toll(facts) + inner.cost_of_calls(facts)),
        });
        costs.sum()
    }
}
