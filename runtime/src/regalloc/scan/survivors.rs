//! Getting an instruction's inputs into place, and the values that outlive it out of harm's way.

use super::Scan;
use super::instruction::{Demand, Footprint};
use super::state::{Held, Holder};
use crate::Result;
use crate::mir::VReg;
use crate::regalloc::moves::Source;
use crate::regalloc::units::{Unit, Units};

impl<const W: usize> Scan<'_, W> {
    /// Writes the moves that come before an instruction, and leaves the state as it is after it but for its outputs.
    pub(super) fn make_way(&mut self, demands: &[Demand<W>], footprint: &Footprint<W>) -> Result<()> {
        let inputs = || demands.iter().filter_map(|demand| Some((demand.reads?, demand)));
        let (mut filled, mut in_place) = (Units::NONE, Units::NONE);
        for (vreg, demand) in inputs() {
            let source = self.source_of(vreg);
            if source == Source::Register(demand.unit) {
                in_place |= demand.units;
            } else if !filled.meets(demand.units) {
                filled |= demand.units;
                self.buffers.moves.add(self.facts.values[vreg].class, demand.unit, source);
            }
        }
        self.unpaid &= !filled;
        for (vreg, _) in inputs() {
            if let Some(unit) = self.unit_of(vreg)
                && !self.is_live(vreg)
            {
                self.release(unit);
            }
        }

        self.buffers.displaced.clear();
        let written = footprint.outputs | footprint.clobbered | filled;
        for unit in if footprint.convention.is_some() { self.firsts } else { self.busy & written }.iter() {
            if self.busy.has(unit) {
                let Holder { vreg, width, .. } = self.holders[unit];
                if footprint.convention.is_none()
                    || Units::run(unit, width).meets(self.lost_to(vreg, footprint) | filled)
                {
                    let held = self.release(unit);
                    self.buffers.displaced.push(held);
                }
            }
        }
        for (vreg, demand) in inputs() {
            let survives = !demand.units.meets(self.lost_to(vreg, footprint) | self.facts.machine.reserved);
            if survives && self.unit_of(vreg).is_none() && self.is_live(vreg) {
                let was = self.buffers.displaced.iter().position(|held| held.vreg == vreg);
                let dirty = was.is_some_and(|index| self.buffers.displaced.swap_remove(index).dirty);
                self.hold(vreg, demand.unit, dirty);
            }
        }
        if !self.buffers.displaced.is_empty() {
            self.send_displaced_home(footprint);
            self.shelter_displaced(footprint)?;
        }
        self.write_moves(in_place)
    }

    /// The units in which a value would not survive an instruction.
    #[inline]
    fn lost_to(&self, vreg: VReg, footprint: &Footprint<W>) -> Units<W> {
        let by_call = footprint.convention.map_or(Units::NONE, |convention| self.class_of(vreg).lost_in(convention));
        footprint.outputs | footprint.clobbered | by_call
    }

    /// Moves displaced values to their homes where those are safe, displacing in turn the values that squat there.
    fn send_displaced_home(&mut self, footprint: &Footprint<W>) {
        let (mut settled, mut index) = (footprint.inputs, 0);
        while let Some(&held) = self.buffers.displaced.get(index) {
            let class = self.class_of(held.vreg);
            let home = self.home(held.vreg).filter(|&home| {
                let units = class.span(home.unit);
                !units.meets(settled | self.lost_to(held.vreg, footprint)) && self.may_take(home, units, self.busy)
            });
            let Some(home) = home else {
                index += 1;
                continue;
            };
            self.buffers.displaced.swap_remove(index);
            for unit in class.span(home.unit).iter() {
                if self.busy.has(unit) {
                    let squatter = self.release(unit);
                    self.buffers.displaced.push(squatter);
                }
            }
            settled |= class.span(home.unit);
            self.relocate(held, home.unit);
        }
    }

    /// Moves each remaining displaced value to a free register if that is cheaper than memory, or else evicts it.
    fn shelter_displaced(&mut self, footprint: &Footprint<W>) -> Result<()> {
        while let Some(held) = self.buffers.displaced.pop() {
            match self.shelter_for(held, footprint) {
                Some(unit) => self.relocate(held, unit),
                None => self.save(held)?,
            }
        }
        Ok(())
    }

    fn shelter_for(&mut self, held: Held, footprint: &Footprint<W>) -> Option<Unit> {
        let (vreg, class) = (held.vreg, self.class_of(held.vreg));
        let is_call = footprint.convention.is_some();
        let stored_cheaply = self.facts.timeline.frequency_at(self.facts.values[vreg].def) < self.span.frequency / 2.0;
        let needed_here = self.next_use_here(vreg).is_some();
        let worthwhile = match held.dirty && !stored_cheaply {
            _ if self.facts.machine.is_roomy => !self.facts.values[vreg].is_remade(),
            true => needed_here || !is_call || self.home(vreg).is_none(),
            false => !is_call && !self.facts.values[vreg].is_remade() && (needed_here || self.span.frameless),
        };
        let free = class.avoiding(self.busy | self.unpaid | footprint.inputs | self.lost_to(vreg, footprint));
        if let Some(unit) = self.destination(vreg).filter(|&unit| free.has(unit)) {
            return Some(unit);
        }
        if !worthwhile || free.is_empty() {
            return None;
        }
        let ahead = self.plan.over(self.pos..self.horizon(vreg));
        let clear = free & class.avoiding(ahead.taken);
        class
            .favourite(clear & class.avoiding(ahead.wanted | self.off_limits()))
            .or_else(|| class.favourite(clear))
            .or_else(|| class.favourite(free).filter(|_| self.facts.machine.is_roomy))
    }

    fn relocate(&mut self, held: Held, to: Unit) {
        self.buffers.moves.add(self.facts.values[held.vreg].class, to, Source::Register(held.unit));
        self.hold(held.vreg, to, held.dirty);
    }
}
