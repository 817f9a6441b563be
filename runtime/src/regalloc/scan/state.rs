//! Which value is in which register, and what lies ahead of each.

use std::ops::Range;

use super::Scan;
use crate::Result;
use crate::mir::{VReg, slice};
use crate::regalloc::liveness::Segment;
use crate::regalloc::machine::Class;
use crate::regalloc::moves::Source;
use crate::regalloc::output::{Memory, Occasion};
use crate::regalloc::plan::Home;
use crate::regalloc::timeline::Pos;
use crate::regalloc::units::{Unit, Units};

/// What is in a busy unit.
#[derive(Clone, Copy)]
pub struct Holder {
    /// The value.
    pub vreg: VReg,
    /// The end of the segment that it is in.
    pub until: Pos,
    /// How many units it has.
    pub width: u8,
}

impl Default for Holder {
    fn default() -> Holder {
        Holder { vreg: VReg::from_u32(0), until: 0, width: 0 }
    }
}

/// The values in registers at a block's start or end.
#[derive(Clone, Default)]
pub struct Snapshot<const W: usize> {
    /// A range of `Scanner::held`, in order of unit.
    pub held: Range<u32>,
    /// The units that hold values.
    pub busy: Units<W>,
    /// At the start of a join, the first units of its phis.
    pub phis: Units<W>,
    firsts: Units<W>,
    dirty: Units<W>,
    astray: Units<W>,
}

/// How far the scan has come with a value.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// Its register. A live value that has none is in its family's slot, or can be remade.
    pub unit: Option<Unit>,
    /// The index of a segment that is not later than the current one.
    pub segment: u32,
    /// The index of a use that is not later than the next.
    pub next_use: u32,
}

/// A value in a register.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// The value.
    pub vreg: VReg,
    /// The register.
    pub unit: Unit,
    /// Whether it has to be stored before the register is given up.
    pub dirty: bool,
    /// How many units it has.
    pub width: u8,
    /// The end of the segment that it is in.
    pub until: Pos,
}

impl<'a, const W: usize> Scan<'a, W> {
    #[inline]
    pub(super) fn class_of(&self, vreg: VReg) -> &'a Class<W> {
        &self.facts.machine[self.facts.values[vreg].class]
    }

    #[inline]
    pub(super) fn unit_of(&self, vreg: VReg) -> Option<Unit> {
        self.buffers.progress[vreg].unit
    }

    /// The value in a busy unit.
    #[inline]
    pub(super) fn holder(&self, unit: Unit) -> VReg {
        self.holders[unit].vreg
    }

    /// The value that starts at a unit.
    #[inline]
    pub(super) fn held(&self, unit: Unit) -> Held {
        let Holder { vreg, until, width } = self.holders[unit];
        Held { vreg, unit, dirty: self.dirty.has(unit), width, until }
    }

    /// Where the plan has a value now.
    #[inline]
    pub(super) fn home(&self, vreg: VReg) -> Option<Home> {
        self.plan.home(self.facts.webs.leader(vreg)?, self.pos)
    }

    /// The units that this block should leave alone, so that the prologue can come after it.
    #[inline]
    pub(super) fn off_limits(&self) -> Units<W> {
        if self.span.frameless { self.facts.machine.saved } else { Units::NONE }
    }

    /// Where a live value can be had.
    #[inline]
    pub(super) fn source_of(&self, vreg: VReg) -> Source {
        match self.unit_of(vreg) {
            Some(unit) => Source::Register(unit),
            None if self.facts.values[vreg].is_remade() => Source::Remade(vreg),
            None => Source::Memory(Memory::Family(self.output.family(self.facts, vreg))),
        }
    }

    /// A value's current segment, or else its next, or else its last.
    #[inline]
    pub(super) fn segment(&mut self, vreg: VReg) -> Segment {
        let segments = &self.facts.liveness.segments;
        let index = &mut self.buffers.progress[vreg].segment;
        while segments[*index as usize].end <= self.pos
            && segments.get(*index as usize + 1).is_some_and(|next| next.vreg == vreg)
        {
            *index += 1;
        }
        segments[*index as usize]
    }

    /// Whether a value is live after the current position.
    #[inline]
    pub(super) fn is_live(&mut self, vreg: VReg) -> bool {
        let segment = self.segment(vreg);
        segment.start <= self.pos && self.pos < segment.end
    }

    /// The index of a value's first use after the current position.
    #[inline]
    pub(super) fn next_use(&mut self, vreg: VReg) -> u32 {
        let (uses, index) = (&self.facts.values.uses, &mut self.buffers.progress[vreg].next_use);
        while uses[*index as usize].pos <= self.pos {
            *index = uses[*index as usize].next;
        }
        *index
    }

    /// The position of a value's next use, if it is in this block.
    #[inline]
    pub(super) fn next_use_here(&mut self, vreg: VReg) -> Option<Pos> {
        let index = self.next_use(vreg);
        Some(self.facts.values.uses[index as usize].pos).filter(|&pos| pos <= self.span.exit)
    }

    /// Records that a value is in a free register.
    #[inline]
    pub(super) fn hold(&mut self, vreg: VReg, unit: Unit, dirty: bool) {
        self.occupy(vreg, unit, dirty);
        self.note_if_astray(vreg, unit);
    }

    #[inline]
    fn note_if_astray(&mut self, vreg: VReg, unit: Unit) {
        if self.home(vreg).is_some_and(|home| home.unit != unit) {
            self.astray |= Units::one(unit);
        }
    }

    /// Records that a value is in a free register, without a thought for whether that is its home.
    #[inline]
    pub(super) fn occupy(&mut self, vreg: VReg, unit: Unit, dirty: bool) {
        let width = self.class_of(vreg).width;
        let units = Units::run(unit, width);
        debug_assert!(!units.meets(self.busy) && self.unit_of(vreg).is_none());
        let holder = Holder { vreg, until: self.segment(vreg).end, width };
        self.holders[unit] = holder;
        (1..width).for_each(|rest| self.holders[unit + Unit::from(rest)] = holder);
        self.buffers.progress[vreg].unit = Some(unit);
        self.busy |= units;
        self.unpaid &= !units;
        self.firsts |= Units::one(unit);
        self.dirty |= if dirty { Units::one(unit) } else { Units::NONE };
    }

    /// Forgets the value that has a unit, without saving it.
    #[inline]
    pub(super) fn release(&mut self, unit: Unit) -> Held {
        let vreg = self.holder(unit);
        let unit = self.buffers.progress[vreg].unit.take().unwrap_or(unit);
        let held = self.held(unit);
        let others = !Units::run(unit, held.width);
        self.busy &= others;
        self.firsts &= others;
        self.dirty &= others;
        self.astray &= others;
        held
    }

    /// Forgets every value.
    pub(super) fn release_all(&mut self) {
        for unit in self.firsts.iter() {
            let vreg = self.holder(unit);
            self.buffers.progress[vreg].unit = None;
        }
        [self.busy, self.firsts, self.dirty, self.astray] = [Units::NONE; 4];
    }

    /// Records the result of an instruction.
    #[inline]
    pub(super) fn define(&mut self, vreg: VReg, unit: Unit) {
        if self.facts.values[vreg].is_used() {
            self.occupy(vreg, unit, true);
            if self.facts.webs.leader(vreg).is_some() {
                self.note_if_astray(vreg, unit);
                self.offer_definition(vreg, unit);
            }
        } else {
            self.unpaid &= !self.class_of(vreg).span(unit);
        }
    }

    /// Offers to store a value that has just been defined. One that is in no web is as well stored when evicted.
    #[inline]
    pub(super) fn offer_definition(&mut self, vreg: VReg, unit: Unit) {
        if self.facts.webs.leader(vreg).is_some() {
            let cost = match self.span {
                span if span.branches && self.pos + 1 == span.exit => f32::INFINITY,
                // A store would bring the whole prologue with it.
                span if span.frameless => 4.0 * span.frequency,
                span => span.frequency,
            };
            self.offer(vreg, unit, Occasion::Definition, cost);
        }
    }

    #[inline]
    pub(super) fn offer(&mut self, vreg: VReg, unit: Unit, occasion: Occasion, cost: f32) {
        self.output.offer(self.facts, self.class_of(vreg).register(unit), vreg, occasion, cost);
    }

    /// Makes sure that a value can be had again once it has lost its register.
    pub(super) fn save(&mut self, held: Held) -> Result<()> {
        if held.dirty {
            if !self.class_of(held.vreg).info.copyable {
                return Err(self.cannot_copy());
            }
            self.offer(held.vreg, held.unit, Occasion::Eviction, self.span.frequency);
        }
        Ok(())
    }

    /// Lists the values in registers.
    pub(super) fn snapshot(&mut self) -> Snapshot<W> {
        let start = self.buffers.held.len() as u32;
        for unit in self.firsts.iter() {
            let held = self.held(unit);
            self.buffers.held.push(held);
        }
        let Scan { busy, firsts, dirty, astray, phis, .. } = *self;
        Snapshot { held: start..self.buffers.held.len() as u32, busy, phis, firsts, dirty, astray }
    }

    /// What the block with this rank left in the registers, less the values that are not live at the current position.
    pub(super) fn survivors_of(&mut self, rank: usize) -> Snapshot<W> {
        let mut snapshot = self.buffers.exits[rank].clone();
        if slice(&self.buffers.held, &snapshot.held).iter().all(|held| held.until > self.pos) {
            return snapshot;
        }
        let start = self.buffers.held.len() as u32;
        for index in snapshot.held {
            let held = self.buffers.held[index as usize];
            if let Some(until) = self.live_until(held.vreg, held.until) {
                self.buffers.held.push(Held { until, ..held });
            } else {
                for units in [&mut snapshot.busy, &mut snapshot.firsts, &mut snapshot.dirty, &mut snapshot.astray] {
                    *units &= !Units::run(held.unit, held.width);
                }
            }
        }
        Snapshot { held: start..self.buffers.held.len() as u32, ..snapshot }
    }

    /// The end of the segment that a value is in now, given that of one that it has been in.
    #[inline]
    fn live_until(&mut self, vreg: VReg, until: Pos) -> Option<Pos> {
        if until > self.pos {
            return Some(until);
        }
        let segment = self.segment(vreg);
        (segment.start..segment.end).contains(&self.pos).then_some(segment.end)
    }

    /// Puts the registers as the block with this rank left them.
    pub(super) fn restore(&mut self, rank: usize) {
        self.release_all();
        let exit = &self.buffers.exits[rank];
        [self.busy, self.firsts, self.dirty, self.astray] = [exit.busy, exit.firsts, exit.dirty, exit.astray];
        for &Held { vreg, unit, until, width, .. } in slice(&self.buffers.held, &exit.held) {
            self.buffers.progress[vreg].unit = Some(unit);
            self.holders[unit] = Holder { vreg, until, width };
        }
        for unit in (self.busy & !self.firsts).iter() {
            self.holders[unit] = self.holders[unit - 1];
        }
    }

    /// Forgets the values that are not live into the current block.
    pub(super) fn release_dead(&mut self) {
        for unit in self.firsts.iter() {
            let Holder { vreg, until, .. } = self.holders[unit];
            match self.live_until(vreg, until) {
                Some(until) => self.holders[unit].until = until,
                None => _ = self.release(unit),
            }
        }
    }
}
