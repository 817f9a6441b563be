//! Homes for the parts of tuples, side by side. They are chosen before any others, the widest first.

use std::cmp::Reverse;

use girih_tables::Role;
use smallvec::SmallVec;

use super::region::Region;
use super::{Plan, Planner};
use crate::mir::{Function, slice};
use crate::regalloc::timeline::Pos;
use crate::regalloc::units::{Unit, Units};
use crate::regalloc::values::{Group, Origin};
use crate::regalloc::{Facts, reset};

/// What it costs to have a part away from a register that some operand asks for, to copy it to its place in a tuple,
/// and to clear that place first.
const SPITE: u32 = 1;
const COPY: u32 = 2;
const DISPLACEMENT: u32 = 6;

/// One place in a tuple.
struct Member<'a, const W: usize> {
    /// The web that is there, if it has no home yet.
    web: Option<Region<'a>>,
    /// The registers that it could have throughout; or the one that it has.
    open: Units<W>,
    /// The register that it has, or else that an operand asks for.
    wish: Option<Unit>,
    /// Whether its value matters.
    is_needed: bool,
}

impl Planner {
    /// Gives homes to the webs that are in tuples.
    pub(super) fn place_groups<const W: usize>(&mut self, facts: &Facts<W>, function: &Function, plan: &mut Plan<W>) {
        let Facts { machine, timeline, values, webs, .. } = facts;
        reset(&mut self.candidate_of, values.all.len());
        for (candidate, index) in self.candidates.iter().zip(0..) {
            self.candidate_of[candidate.leader] = index;
        }
        self.groups.clone_from(&values.groups);
        self.groups.sort_by_key(|group| (Reverse(group.parts.len()), !timeline.frequency_at(group.pos).to_bits()));
        for &Group { pos, class, role, ref parts } in &self.groups {
            let held = if role == Role::Use { pos - 1 } else { pos };
            let during = if role == Role::EarlyDef { pos - 1 } else { held }..held + 1;
            let parts = slice(&function.parts, parts);
            // Most tuples that are read lie where some other operand has put them.
            if role == Role::Use
                && plan.home_of_tuple(webs, parts, held).is_some_and(|it| machine[class].starts.has(it))
            {
                continue;
            }
            let taken = plan.over(during.clone()).taken;
            let mut members = SmallVec::<[Member<W>; 4]>::new();
            for (index, &part) in parts.iter().enumerate() {
                let leader = webs
                    .leader(part)
                    .filter(|&leader| parts[..index].iter().all(|&it| webs.leader(it) != Some(leader)));
                let home = leader.and_then(|leader| plan.home(leader, held)).map(|home| home.unit);
                let candidate = |leader| &self.candidates[self.candidate_of[leader] as usize];
                let web = leader.filter(|_| home.is_none()).map(|it| Region::whole(facts, candidate(it), &self.events));
                let open = match &web {
                    Some(web) if role == Role::EarlyDef => self.ledger.open_to(facts, plan, web) & !taken,
                    Some(web) => self.ledger.open_to(facts, plan, web),
                    None => home.map_or(Units::NONE, Units::one),
                };
                let wish = home.or_else(|| web.as_ref()?.events.iter().find_map(|event| event.fixed));
                let is_needed = values[part].is_used() && values[part].origin != Origin::Undefined;
                members.push(Member { web, open, wish, is_needed });
            }

            let Some(first) = best_start(machine[class].starts, &members, taken, plan, during.start, |free| {
                machine[class].favourite(free)
            }) else {
                continue;
            };
            for (member, unit) in members.iter().zip(first..) {
                if let Some(web) = member.web.as_ref().filter(|_| member.open.has(unit)) {
                    self.ledger.count_operands(facts, web, 1);
                    self.ledger.assign(facts, plan, web, unit);
                    plan.pieces_of[web.candidate.leader] = plan.pieces.len() as u32 - 1..plan.pieces.len() as u32;
                }
                plan.points_mut(during.clone()).iter_mut().for_each(|point| point.taken |= Units::one(unit));
            }
        }
    }
}

/// The first register of the tuple that needs the fewest copies.
fn best_start<const W: usize>(
    starts: Units<W>,
    members: &[Member<W>],
    taken: Units<W>,
    plan: &Plan<W>,
    pos: Pos,
    favourite: impl Fn(Units<W>) -> Option<Unit>,
) -> Option<Unit> {
    let cost = |&first: &Unit| -> u32 {
        let costs = members.iter().zip(first..).map(|(member, unit)| match member.wish {
            Some(wish) if member.open.has(unit) => SPITE * u32::from(wish != unit),
            None if member.open.has(unit) => 0,
            _ if taken.has(unit) => DISPLACEMENT,
            _ => COPY * u32::from(member.is_needed),
        });
        costs.sum()
    };
    let width = members.len() as u8;
    let free = members.iter().zip(0..).fold(starts, |free, (member, index)| {
        free & if member.web.is_some() && !member.open.is_empty() { member.open } else { !taken }.lowered(index)
    });
    let paid = free & !plan.unpaid.shadow(width);
    let fresh = [paid & !plan.over(pos..pos + 1).wanted.shadow(width), paid, free].into_iter().find_map(favourite);
    let wished = members.iter().zip(0..).filter_map(|(member, index)| member.wish?.checked_sub(index));
    wished.filter(|&first| starts.has(first)).chain(fresh).min_by_key(cost)
}
