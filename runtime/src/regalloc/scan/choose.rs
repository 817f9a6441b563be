//! Picking a register for a value.

use super::Scan;
use super::instruction::Demand;
use crate::mir::VReg;
use crate::regalloc::Facts;
use crate::regalloc::machine::Class;
use crate::regalloc::plan::Home;
use crate::regalloc::timeline::{Pos, Span};
use crate::regalloc::units::{Unit, Units};
use crate::regalloc::values::Wish;
use crate::{Error, Result};

/// How many positions ahead the plan is consulted.
const LOOKAHEAD: Pos = 48;

/// How many uses ahead a fixed operand attracts a value.
const HINT_USES: usize = 4;

/// How far beyond the end of the block the next use of a value with a home is taken to be.
const SOON: Pos = 24;

/// The same for a value without one, which may well be evicted before it is used again.
const LATE: Pos = 1 << 24;

impl<const W: usize> Scan<'_, W> {
    /// The best of the allowed registers for a value, which overlaps the `held` units only if that is worth the
    /// displacement. `inputs` are those of the current instruction that have been given registers.
    #[inline]
    pub(super) fn choose(
        &mut self,
        vreg: VReg,
        allowed: Units<W>,
        held: Units<W>,
        inputs: &[Demand<W>],
    ) -> Option<Unit> {
        let class = self.class_of(vreg);
        let allowed = allowed & class.starts;
        if let Some(unit) = self.destination(vreg)
            && allowed.has(unit)
            && self.may_anticipate(class.span(unit), held)
        {
            return Some(unit);
        }
        if let Some(home) = self.home(vreg)
            && allowed.has(home.unit)
            && self.may_take(home, class.span(home.unit), held)
        {
            return Some(home.unit);
        }
        let free = allowed & class.avoiding(held);
        let ahead = self.plan.over(self.pos..self.horizon(vreg));
        let clear = free & class.avoiding(ahead.taken);
        if let Some(unit) = self.hint(vreg).filter(|&unit| clear.has(unit)) {
            return Some(unit);
        }
        let paid = class.avoiding(self.unpaid | self.off_limits());
        (class.favourite(self.shortest(class, clear & paid & class.avoiding(ahead.wanted), held)))
            .or_else(|| class.favourite(clear & paid))
            .or_else(|| self.choose_under_pressure(vreg, allowed, held, inputs, ahead.taken))
    }

    /// Those of some free registers that are likeliest to give short instructions: one that an input has just left,
    /// which suits two-address forms, and a compact one.
    #[inline]
    fn shortest(&self, class: &Class<W>, free: Units<W>, held: Units<W>) -> Units<W> {
        if class.compact.is_empty() {
            return free;
        }
        let narrowed = |units: Units<W>, to: Units<W>| if units.meets(to) { units & to } else { units };
        narrowed(narrowed(free, self.firsts & !held), class.compact)
    }

    /// The home of a phi in another web, if the likely way out of this block ends the value's life by moving it there.
    #[inline]
    pub(super) fn destination(&mut self, vreg: VReg) -> Option<Unit> {
        let Facts { timeline, values, webs, .. } = self.facts;
        if !values[vreg].feeds_phi {
            return None;
        }
        let next = self.next_use(vreg);
        let is_near = |edge: &Span| {
            edge.header == self.span.header
                || self.function.predecessors(edge.block) == [self.span.block]
                    && edge.frequency > self.span.frequency / 2.0
        };
        values.uses_from(next).take(HINT_USES).find_map(|each| {
            let Wish::Phi(phi) = each.wish else { return None };
            let leader = webs.leader(phi).filter(|&leader| Some(leader) != webs.leader(vreg))?;
            let ends = is_near(timeline.span_at(each.pos))
                && timeline.calls_between(self.pos, self.span.exit) == 0.0
                && !self.facts.liveness.is_live(vreg, each.pos);
            self.plan.home(leader, values[phi].def).filter(|_| ends).map(|home| home.unit)
        })
    }

    /// Whether a value may take its destination now: it is free from here on, or its holder can move on to its own.
    fn may_anticipate(&mut self, units: Units<W>, held: Units<W>) -> bool {
        match (units & held).iter().next() {
            _ if units.meets(self.off_limits()) => false,
            None => !self.plan.over(self.pos..self.span.exit.min(self.pos + LOOKAHEAD)).taken.meets(units),
            Some(unit) => {
                self.busy.has(unit) && {
                    let holder = self.holder(unit);
                    self.destination(holder)
                        .is_some_and(|next| !self.class_of(holder).span(next).meets(self.busy | held))
                }
            }
        }
    }

    /// The end of the stretch over which a register for a value should be free.
    #[inline]
    pub(super) fn horizon(&mut self, vreg: VReg) -> Pos {
        self.segment(vreg).end.min(self.span.exit + 1).clamp(self.pos + 1, self.pos + LOOKAHEAD)
    }

    /// Whether a value has a better right to its home than whatever is in it.
    #[inline]
    pub(super) fn may_take(&self, home: Home, units: Units<W>, held: Units<W>) -> bool {
        let yields = |unit| {
            self.busy.has(unit) && {
                let vreg = self.holder(unit);
                let own = self.home(vreg).filter(|own| Some(own.unit) == self.unit_of(vreg));
                self.class_of(vreg).info.copyable && own.is_none_or(|own| own.seniority > home.seniority)
            }
        };
        !units.meets(self.off_limits()) && (units & held).iter().all(yields)
    }

    /// The register that a fixed operand will soon want a value in.
    #[inline]
    fn hint(&mut self, vreg: VReg) -> Option<Unit> {
        let next = self.next_use(vreg);
        let fixed = self.facts.values.uses_from(next).take(HINT_USES).find(|each| each.fixed().is_some())?;
        fixed.fixed().filter(|_| self.facts.timeline.calls_between(self.pos, fixed.pos) == 0.0)
    }

    /// Chooses when every free register has a drawback: it is a home before long, or the prologue would save it.
    #[inline(never)]
    fn choose_under_pressure(
        &mut self,
        vreg: VReg,
        allowed: Units<W>,
        held: Units<W>,
        inputs: &[Demand<W>],
        taken: Units<W>,
    ) -> Option<Unit> {
        let class = self.class_of(vreg);
        let (free, paid) = (allowed & class.avoiding(held), class.avoiding(self.unpaid | self.off_limits()));
        let mut victim: Option<(Unit, f32)> = None;
        for unit in class.among(allowed & !free) {
            let mut cost = if taken.has(unit) { 0.5 / LATE as f32 } else { 0.0 };
            for unit in (class.span(unit) & held).iter() {
                cost += self.eviction_cost(unit, inputs);
            }
            if victim.is_none_or(|(_, least)| cost < least) {
                victim = Some((unit, cost));
            }
        }
        let idle = victim.filter(|&(_, cost)| cost <= 1.25 * f32::from(class.width) / LATE as f32);
        let next_use = self.next_use_here(vreg).unwrap_or(self.pos + 1).min(self.pos + LOOKAHEAD);
        let briefly = free & class.avoiding(self.plan.over(self.pos..next_use).taken);
        (idle.map(|(unit, _)| unit))
            .or_else(|| class.favourite(free & class.avoiding(taken | self.off_limits())))
            .or_else(|| class.favourite(briefly & paid))
            .or_else(|| class.favourite(free & paid))
            .or_else(|| class.favourite(free))
            .or(victim.map(|(unit, _)| unit))
    }

    /// The instructions that taking a unit from its value would cost, over the distance for which that frees it.
    fn eviction_cost(&mut self, unit: Unit, inputs: &[Demand<W>]) -> f32 {
        let input = inputs.iter().find(|input| input.units.has(unit)).and_then(|input| input.reads);
        let Some(vreg) = input.or_else(|| self.busy.has(unit).then(|| self.holder(unit))) else { return 0.0 };
        let dirty = self.unit_of(vreg).is_some_and(|unit| self.dirty.has(unit));
        let store = match dirty {
            false => 0.0,
            true if !self.class_of(vreg).info.copyable => return f32::INFINITY,
            true => (self.facts.timeline.frequency_at(self.facts.values[vreg].def) / self.span.frequency).min(1.0),
        };
        let distance = match self.next_use_here(vreg) {
            Some(pos) => pos - self.pos,
            None if self.home(vreg).is_some() => self.span.exit - self.pos + SOON,
            None => LATE,
        };
        (1.0 + store) / distance as f32
    }

    /// Frees a register for a value, outside any instruction.
    pub(super) fn acquire(&mut self, vreg: VReg) -> Result<Unit> {
        let class = self.class_of(vreg);
        let unit = self.choose(vreg, class.starts, self.busy, &[]).ok_or_else(|| {
            Error::at(self.place, format!("every register of class `{}` is reserved", class.info.name))
        })?;
        for unit in class.span(unit).iter() {
            if self.busy.has(unit) {
                let held = self.release(unit);
                self.save(held)?;
            }
        }
        Ok(unit)
    }
}
