//! What each register would cost a web, in executed instructions.

use smallvec::SmallVec;

use super::events::MOVE;
use super::region::Region;
use super::{Ledger, Plan, Point};
use crate::regalloc::Facts;
use crate::regalloc::machine::Class;
use crate::regalloc::timeline::Pos;
use crate::regalloc::units::{Unit, Units};

/// The cost of saving and restoring a register, less what later webs gain by finding it saved.
const SAVE: f32 = 1.6;

/// The cost of giving a register up for a while and getting it back, in reloads.
const YIELD: f32 = 1.25;

/// What taking a register from a fixed operand is reckoned to cost. It only breaks ties.
const SPITE: f32 = 0.004;

/// How many compact registers are left to short-lived values, by a web with so many positions for each event.
const COMPACT_LEFT: u32 = 3;
const SPARSE: usize = 12;

/// How many positions are examined between looks at whether there is any point in going on.
const STRIDE: usize = 64;

/// Registers that cost the same. A few tiers hold them all, so they need not be priced one by one.
#[derive(Clone, Copy)]
struct Tier<const W: usize> {
    units: Units<W>,
    price: f32,
}

/// The units whose price is no more than a limit.
#[inline]
fn within<const W: usize>(tiers: &[Tier<W>], limit: f32) -> Units<W> {
    tiers.iter().fold(Units::NONE, |all, tier| if tier.price <= limit { all | tier.units } else { all })
}

/// The favourite among the cheapest of some units, and its price. Those that are `spited` cost a little more.
#[inline]
fn best<const W: usize>(
    class: &Class<W>,
    tiers: impl Iterator<Item = Tier<W>>,
    spited: Units<W>,
) -> Option<(Unit, f32)> {
    let mut least = Tier { units: Units::NONE, price: f32::INFINITY };
    for Tier { units, price } in tiers.filter(|tier| !tier.units.is_empty()) {
        let (units, price) =
            if (units & !spited).is_empty() { (units, price + SPITE) } else { (units & !spited, price) };
        if price < least.price {
            least = Tier { units, price };
        } else if price == least.price {
            least.units |= units;
        }
    }
    Some((class.favourite(least.units)?, least.price))
}

/// The last few compact registers that cost nothing, if a web would make little use of one.
#[inline]
fn left_to_the_scan<const W: usize>(facts: &Facts<W>, region: &Region, taken: Units<W>) -> Units<W> {
    let left = facts.machine[region.candidate.class].compact & !taken & !facts.machine.saved;
    let is_sparse = || region.live().map(|(_, range)| range.len()).sum::<usize>() > SPARSE * region.events.len();
    if !left.is_empty() && left.count() <= COMPACT_LEFT && is_sparse() { left } else { Units::NONE }
}

impl Ledger {
    /// The cheapest register for a region, if one costs no more than the limit.
    pub(super) fn cheapest<const W: usize>(
        &mut self,
        facts: &Facts<W>,
        plan: &Plan<W>,
        region: &Region,
        limit: f32,
    ) -> Option<Unit> {
        let class = &facts.machine[region.candidate.class];
        let mut tiers = SmallVec::new();
        let asked = self.list_tiers(facts, plan, region, limit, &mut tiers);
        let open = within(&tiers, limit);
        if open.is_empty() {
            return None;
        }

        let all = self.survey(plan, region, open, class.width);
        let spited = (all.wanted.shadow(class.width) | left_to_the_scan(facts, region, all.taken)) & !asked;
        let contested = open & all.taken.shadow(class.width);
        let among = |units: Units<W>| tiers.iter().map(move |&tier| Tier { units: tier.units & units, ..tier });
        let mut choice = best(class, among(open & !contested), spited);
        let cheaper = contested & within(&tiers, choice.map_or(limit, |(_, price)| price - 2.0 * SPITE));
        if !cheaper.is_empty() {
            for tier in among(cheaper) {
                tier.units.iter().for_each(|unit| self.prices[usize::from(unit)] = tier.price);
            }
            let left = self.charge_conflicts(facts, plan, region, cheaper, choice.map_or(limit, |(_, price)| price));
            choice = best(class, left.iter().map(|unit| self.alone(unit)), spited).or(choice);
        }
        let (unit, price) = choice?;
        self.has_room(facts, region, limit - price + if spited.has(unit) { SPITE } else { 0.0 }).then_some(unit)
    }

    /// The registers that a web could have to itself for all of a region, and that no other value's operands ask for.
    pub(super) fn open_to<const W: usize>(&mut self, facts: &Facts<W>, plan: &Plan<W>, region: &Region) -> Units<W> {
        let class = &facts.machine[region.candidate.class];
        let conventions = facts.timeline.conventions.iter().filter(|_| region.cost_of_calls(facts) > 0.0);
        let open = class.avoiding(conventions.fold(Units::NONE, |all, &each| all | class.lost_in(each)));
        if self.fuel == 0 || !self.room[class.bank].is_empty() && !self.has_room(facts, region, 0.0) {
            return Units::NONE;
        }
        let Point { taken, wanted } = self.survey(plan, region, open, class.width);
        let asked: Units<W> = region.events.iter().filter_map(|event| event.fixed).collect();
        open & !taken & !(wanted & !asked)
    }

    /// Prices the registers as if no other web had them, and returns those that the region's operands ask for.
    fn list_tiers<const W: usize>(
        &mut self,
        facts: &Facts<W>,
        plan: &Plan<W>,
        region: &Region,
        limit: f32,
        tiers: &mut SmallVec<[Tier<W>; 8]>,
    ) -> Units<W> {
        let class = &facts.machine[region.candidate.class];
        let (calls, save) = (region.cost_of_calls(facts), SAVE * facts.timeline.frame_frequency);
        let lost = facts.timeline.conventions.iter().fold(Units::NONE, |all, &each| all | class.lost_in(each));
        let (lost, unpaid) = (lost.shadow(class.width), plan.unpaid.shadow(class.width));
        let open = if calls > limit { class.starts & !lost } else { class.starts };
        let fixed =
            || region.events.iter().filter_map(|event| Some((event.fixed?, facts.timeline.frequency_at(event.pos))));
        let (copies, asked) = fixed().fold((0.0, Units::NONE), |(copies, asked), (unit, frequency)| {
            (copies + MOVE * frequency, asked | Units::one(unit))
        });
        let price = |lost, unpaid| copies + if lost { calls } else { 0.0 } + if unpaid { save } else { 0.0 };
        let plain = open & !asked;
        tiers.extend_from_slice(&[
            Tier { units: plain & !lost & !unpaid, price: price(false, false) },
            Tier { units: plain & !lost & unpaid, price: price(false, true) },
            Tier { units: plain & lost & !unpaid, price: price(true, false) },
            Tier { units: plain & lost & unpaid, price: price(true, true) },
        ]);
        if asked.meets(open) {
            asked.iter().for_each(|unit| self.prices[usize::from(unit)] = price(lost.has(unit), unpaid.has(unit)));
            fixed().for_each(|(unit, frequency)| self.prices[usize::from(unit)] -= MOVE * frequency);
            (asked & open).iter().for_each(|unit| tiers.push(self.alone(unit)));
        }
        asked
    }

    /// The tier of a unit that has a price of its own.
    #[inline]
    fn alone<const W: usize>(&self, unit: Unit) -> Tier<W> {
        Tier { units: Units::one(unit), price: self.prices[usize::from(unit)] }
    }

    /// What is taken or wanted anywhere in a region. It stops once every open register is taken somewhere.
    fn survey<const W: usize>(&mut self, plan: &Plan<W>, region: &Region, open: Units<W>, width: u8) -> Point<W> {
        let mut all = Point::<W>::default();
        for (_, range) in region.live() {
            for start in range.clone().step_by(STRIDE) {
                let stride = start..range.end.min(start + STRIDE as Pos);
                self.fuel = self.fuel.saturating_sub(stride.len());
                let found = plan.over(stride);
                all = Point { taken: all.taken | found.taken, wanted: all.wanted | found.wanted };
                if (open & !all.taken.shadow(width)).is_empty() {
                    return all;
                }
            }
        }
        all
    }

    /// Adds the cost of yielding each register to the webs that have it, and returns those still within the limit.
    fn charge_conflicts<const W: usize>(
        &mut self,
        facts: &Facts<W>,
        plan: &Plan<W>,
        region: &Region,
        mut open: Units<W>,
        limit: f32,
    ) -> Units<W> {
        let width = facts.machine[region.candidate.class].width;
        let mut charge = |open: &mut Units<W>, units: Units<W>, cost: f32| {
            for unit in (units & *open).iter() {
                self.prices[usize::from(unit)] += cost;
                if self.prices[usize::from(unit)] >= limit {
                    *open &= !Units::one(unit);
                }
            }
        };
        for event in region.events {
            charge(&mut open, plan.points[event.pos as usize].taken.shadow(width), event.weight);
            if open.is_empty() {
                return open;
            }
        }
        for (_, range) in region.live() {
            let mut before = Units::NONE;
            for (point, pos) in plan.points[range.start as usize..range.end as usize].iter().zip(range.start..) {
                let taken = point.taken.shadow(width);
                if open.meets(taken & !before) {
                    let cost = YIELD * region.candidate.reload * facts.timeline.frequency_at(pos);
                    charge(&mut open, taken & !before, cost);
                    if open.is_empty() {
                        self.fuel = self.fuel.saturating_sub((pos - range.start) as usize);
                        return open;
                    }
                }
                before = taken;
            }
            self.fuel = self.fuel.saturating_sub(range.len());
        }
        open
    }

    /// Whether the evictions that one more live value would force cost no more than a limit.
    fn has_room<const W: usize>(&mut self, facts: &Facts<W>, region: &Region, mut limit: f32) -> bool {
        let class = &facts.machine[region.candidate.class];
        if self.room[class.bank].is_empty() {
            return true;
        }
        let is_short = |&room: &i32| room < i32::from(class.width);
        for (_, range) in region.live() {
            let mut start = range.start;
            while start < range.end {
                let room = &self.room[class.bank][start as usize..range.end.min(start + STRIDE as Pos) as usize];
                self.fuel = self.fuel.saturating_sub(room.len());
                // Counting is branch-free, and most strides have room throughout.
                if room.iter().filter(|room| is_short(room)).count() == 0 {
                    start += room.len() as Pos;
                    continue;
                }
                let span = facts.timeline.span_at(start + room.iter().position(is_short).unwrap_or(0) as Pos);
                limit -= YIELD * region.candidate.reload * span.frequency;
                if limit < 0.0 && class.info.copyable {
                    return false;
                }
                start = span.exit + 1;
            }
        }
        true
    }
}
