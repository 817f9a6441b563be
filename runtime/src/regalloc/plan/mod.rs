//! The plan: which register each web should be in, and where.

mod events;
mod groups;
mod price;
mod region;

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use self::events::{Candidate, Event};
use self::region::{Part, Region};
use super::liveness::{Segment, hull};
use super::timeline::{Entrance, Pos};
use super::units::{Unit, Units};
use super::values::Group;
use super::webs::Webs;
use super::{Facts, refill, reset};
use crate::mir::{Function, VReg, slice};

/// How many positions the planner may visit for each that there is, which keeps it linear.
const FUEL_PER_POSITION: usize = 1024;

/// How many positions may be marked as wanted, for each that there is.
const WISHES_PER_POSITION: usize = 32;

/// From this many webs on, those of like priority take their turns in order, as the plan has outgrown the cache.
const MANY_CANDIDATES: usize = 1 << 16;

/// How far ahead of a fixed input its register is kept clear for it.
const WISH_LENGTH: Pos = 96;

/// What the plan says about one position, or about all of a range.
#[derive(Clone, Copy, Default)]
pub struct Point<const W: usize> {
    /// The units that are homes of live values, or that the instruction overwrites.
    pub taken: Units<W>,
    /// The units that a fixed operand would like its value to be in.
    pub wanted: Units<W>,
}

/// A web's register over a range of positions.
#[derive(Clone, Debug)]
struct Piece {
    range: Range<Pos>,
    unit: Unit,
}

/// Where a value belongs.
#[derive(Clone, Copy, Debug)]
pub struct Home {
    /// The register.
    pub unit: Unit,
    /// Where two values have the same home, the one with the lower seniority number gets it.
    pub seniority: u32,
}

/// A value that belongs in a register at the start of a join. A join's claims are linked.
#[derive(Clone, Copy)]
struct Claim {
    vreg: VReg,
    unit: Unit,
    next: Option<u32>,
}

/// The homes of the webs.
#[derive(Default)]
pub struct Plan<const W: usize> {
    /// The units that the prologue saves and that no web was given.
    pub unpaid: Units<W>,
    points: Vec<Point<W>>,
    pieces: Vec<Piece>,
    pieces_of: SecondaryMap<VReg, Range<u32>>,
    claims: Vec<Claim>,
    first_claims: Vec<Option<u32>>,
}

impl<const W: usize> Plan<W> {
    /// Where the web with this leader belongs at a position.
    #[inline]
    pub fn home(&self, leader: VReg, pos: Pos) -> Option<Home> {
        let range = &self.pieces_of[leader];
        let pieces = slice(&self.pieces, range);
        let piece = pieces.get(pieces.partition_point(|piece| piece.range.end <= pos))?;
        (piece.range.start <= pos).then_some(Home { unit: piece.unit, seniority: range.start })
    }

    /// The first register of a tuple at a position, if its parts belong side by side there.
    #[inline]
    pub fn home_of_tuple(&self, webs: &Webs, parts: &[VReg], pos: Pos) -> Option<Unit> {
        let mut homes = parts.iter().map(|&part| Some(self.home(webs.leader(part)?, pos)?.unit));
        homes.next()?.filter(|&first| homes.zip(first + 1..).all(|(home, unit)| home == Some(unit)))
    }

    /// What is taken or wanted anywhere in a range.
    #[inline]
    pub fn over(&self, range: Range<Pos>) -> Point<W> {
        let points = &self.points[range.start as usize..range.end as usize];
        points.iter().fold(Point::default(), |all, point| Point {
            taken: all.taken | point.taken,
            wanted: all.wanted | point.wanted,
        })
    }

    /// The values that belong in registers at the start of the join with this rank.
    pub fn claims(&self, rank: usize) -> impl Iterator<Item = (VReg, Unit)> {
        let follow = |index: Option<u32>| index.map(|index| self.claims[index as usize]);
        std::iter::successors(follow(self.first_claims[rank]), move |claim| follow(claim.next))
            .map(|claim| (claim.vreg, claim.unit))
    }

    fn points_mut(&mut self, range: Range<Pos>) -> &mut [Point<W>] {
        &mut self.points[range.start as usize..range.end as usize]
    }
}

/// Makes plans.
#[derive(Default)]
pub struct Planner {
    leaders: Vec<VReg>,
    /// For each candidate, its priority, inverted, and then its index.
    turns: Vec<u64>,
    candidates: Vec<Candidate>,
    events: Vec<Event>,
    groups: Vec<Group>,
    /// While those are placed, the index of each leader's candidate.
    candidate_of: SecondaryMap<VReg, u32>,
    ledger: Ledger,
}

/// What is left to give away.
#[derive(Default)]
struct Ledger {
    /// For each bank, how many more units are free at each position than the scan is known to need.
    /// It is empty for a bank that cannot run short.
    room: Vec<Vec<i32>>,
    /// The headers of the joins, and their ranks.
    joins: Vec<(Pos, u32)>,
    /// By rank: the number of joins before that block.
    earlier_joins: Vec<u32>,
    /// For the web in hand, the prices of the units that are in no tier with others.
    prices: Vec<f32>,
    fuel: usize,
}

impl Planner {
    /// Makes the plan for a function.
    pub fn run<const W: usize>(&mut self, facts: &Facts<W>, function: &Function, plan: &mut Plan<W>) {
        let timeline = &facts.timeline;
        plan.unpaid = facts.machine.saved;
        refill(&mut plan.points, timeline.len(), Point::default());
        refill(&mut plan.first_claims, timeline.spans.len(), None);
        plan.pieces.clear();
        reset(&mut plan.pieces_of, facts.values.all.len());
        plan.claims.clear();
        mark_constraints(facts, plan);

        self.find_candidates(facts, function);
        self.ledger.open(facts, &self.candidates, &self.events);
        if !facts.values.groups.is_empty() {
            self.place_groups(facts, function, plan);
            self.candidates.retain(|candidate| plan.pieces_of[candidate.leader].is_empty());
        }
        let unheeded = if self.candidates.len() < MANY_CANDIDATES { 0 } else { f32::MANTISSA_DIGITS - 1 };
        let turn = |(it, index): (&Candidate, u64)| u64::from(!it.priority.to_bits() >> unheeded) << 32 | index;
        self.turns.clear();
        self.turns.extend(self.candidates.iter().zip(0..).map(turn));
        self.turns.sort_unstable();
        for candidate in self.turns.iter().map(|&turn| &self.candidates[turn as u32 as usize]) {
            let region = Region::whole(facts, candidate, &self.events);
            let first = plan.pieces.len() as u32;
            self.ledger.place(facts, plan, &region, candidate.creation);
            plan.pieces_of[candidate.leader] = first..plan.pieces.len() as u32;
        }
    }
}

/// Marks the registers that instructions overwrite, and those that fixed operands would like to be left to them.
fn mark_constraints<const W: usize>(facts: &Facts<W>, plan: &mut Plan<W>) {
    let Facts { machine, timeline, values, liveness, .. } = facts;
    for &(pos, register) in &values.clobbers {
        plan.points[pos as usize].taken |= machine.units_of([register]);
    }
    let mut fuel = WISHES_PER_POSITION * timeline.len();
    let mut want = |vreg: VReg, unit, range: Range<Pos>| {
        if let Some(left) = fuel.checked_sub(range.len()) {
            fuel = left;
            let units = machine[values[vreg].class].span(unit);
            plan.points_mut(range).iter_mut().for_each(|point| point.wanted |= units);
        }
    };
    for &(vreg, unit) in &values.fixed_definitions {
        // Once it has crossed a call, a value is elsewhere.
        let unbroken = |segment: &&Segment| timeline.calls_between(segment.start, segment.end) == 0.0;
        let first = liveness.of(vreg)[0];
        want(vreg, unit, first.start..first.end.min(timeline.span_at(first.start).exit));
        for segment in liveness.of(vreg).iter().take_while(unbroken) {
            want(vreg, unit, segment.start..segment.end);
        }
    }
    for &(vreg, unit, pos) in &values.fixed_uses {
        let start = values[vreg].def.max(pos.saturating_sub(WISH_LENGTH));
        let waits = !values[vreg].is_remade() && timeline.calls_between(values[vreg].def, pos) == 0.0;
        want(vreg, unit, if waits { start } else { pos - 1 }..pos);
    }
}

/// Finds the room that a bank has after the values that are in no web, and the operands of those that will be in
/// memory. If all its values fit at once, as they mostly do, it leaves `room` empty.
fn measure_room<const W: usize>(
    facts: &Facts<W>,
    bank: usize,
    candidates: &[Candidate],
    events: &[Event],
    room: &mut Vec<i32>,
) {
    let Facts { machine, timeline, values, liveness, webs } = facts;
    // The room is first kept as its changes from one position to the next.
    refill(room, timeline.len() + 1, 0);
    room[0] = (machine.banks[bank] & !machine.reserved).count() as i32;
    let occupy = |changes: &mut [i32], width: i32, range: Range<Pos>| {
        changes[range.start as usize] -= width;
        changes[range.end as usize] += width;
    };
    let width = |class| Some(&machine[class]).filter(|class| class.bank == bank).map(|class| i32::from(class.width));
    for (vreg, value) in values.all.iter().filter(|(_, value)| value.is_used() && !value.travels) {
        if let Some(width) = width(value.class).filter(|_| webs.leader(vreg).is_none()) {
            occupy(room, width, hull(liveness.of(vreg)));
        }
    }
    let candidates = || candidates.iter().filter_map(|candidate| Some((candidate, width(candidate.class)?)));
    let occupy_with_webs = |changes: &mut [i32], sign: i32| {
        for (candidate, width) in candidates() {
            for segment in webs.segments(liveness, candidate.leader) {
                occupy(changes, sign * width, segment.start..segment.end);
            }
        }
    };
    occupy_with_webs(room, 1);
    if room.iter().try_fold(0, |free, change| Some(free + change).filter(|&free| free >= 0)).is_some() {
        return room.clear();
    }
    occupy_with_webs(room, -1);
    for (candidate, width) in candidates() {
        for event in slice(events, &candidate.events).iter().filter(|event| event.needs_register) {
            occupy(room, width, event.pos..event.pos + 1);
        }
    }
    let mut free = 0;
    for change in room {
        free += *change;
        *change = free;
    }
}

impl Ledger {
    fn open<const W: usize>(&mut self, facts: &Facts<W>, candidates: &[Candidate], events: &[Event]) {
        let timeline = &facts.timeline;
        self.fuel = FUEL_PER_POSITION * timeline.len();
        self.prices.resize(Units::<W>::CAPACITY, 0.0);
        self.joins.clear();
        self.earlier_joins.clear();
        for (span, rank) in timeline.spans.iter().zip(0..) {
            self.earlier_joins.push(self.joins.len() as u32);
            if span.entrance == Entrance::Join {
                self.joins.push((span.header, rank));
            }
        }

        self.room.resize_with(facts.machine.banks.len(), Vec::new);
        for (bank, room) in self.room.iter_mut().enumerate() {
            room.clear();
            if candidates.iter().any(|candidate| facts.machine[candidate.class].bank == bank) {
                measure_room(facts, bank, candidates, events, room);
            }
        }
    }

    /// Gives a web a register over a region, or else over the loops in it. `toll` is the cost of getting it there.
    fn place<const W: usize>(&mut self, facts: &Facts<W>, plan: &mut Plan<W>, region: &Region, toll: f32) {
        let limit = region.cost_without_register(facts) - toll;
        if limit >= 0.0 && self.fuel > 0 {
            self.count_operands(facts, region, 1);
            if let Some(unit) = self.cheapest(facts, plan, region, limit) {
                return self.assign(facts, plan, region, unit);
            }
            self.count_operands(facts, region, -1);
        }
        if region.is_flat(facts) {
            return;
        }
        for part in region.parts(facts) {
            if let Part::Loop(inner) = part {
                self.place(facts, plan, &inner, inner.toll(facts));
            }
        }
    }

    /// Gives back the room that was set aside for a web's operands, or takes it again.
    fn count_operands<const W: usize>(&mut self, facts: &Facts<W>, region: &Region, sign: i32) {
        let class = &facts.machine[region.candidate.class];
        if self.room[class.bank].is_empty() {
            return;
        }
        for event in region.events.iter().filter(|event| event.needs_register) {
            self.room[class.bank][event.pos as usize] += sign * i32::from(class.width);
        }
    }

    fn assign<const W: usize>(&mut self, facts: &Facts<W>, plan: &mut Plan<W>, region: &Region, unit: Unit) {
        let class = &facts.machine[region.candidate.class];
        let units = class.span(unit);
        plan.unpaid &= !units;
        plan.pieces.push(Piece { range: region.range.clone(), unit });
        for (vreg, range) in region.live() {
            let joins = &self.joins[self.earlier_joins[facts.timeline.rank_at(range.start)] as usize..];
            for &(header, rank) in joins.iter().take_while(|&&(header, _)| header < range.end) {
                if header >= range.start && !plan.points[header as usize].taken.meets(units) {
                    let next = plan.first_claims[rank as usize].replace(plan.claims.len() as u32);
                    plan.claims.push(Claim { vreg, unit, next });
                }
            }
            if let Some(room) = self.room[class.bank].get_mut(range.start as usize..range.end as usize) {
                room.iter_mut().for_each(|room| *room -= i32::from(class.width));
            }
            plan.points_mut(range).iter_mut().for_each(|point| point.taken |= units);
        }
    }
}
