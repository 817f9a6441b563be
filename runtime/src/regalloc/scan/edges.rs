//! The state at the start of each block, and the moves that make its predecessors agree with it.

use girih_tables::Register;

use super::Scan;
use super::state::Held;
use crate::ir::StackSlot;
use crate::mir::{Operand, Phi, Slot, VReg, slice};
use crate::regalloc::moves::Source;
use crate::regalloc::output::{Memory, Occasion, Step};
use crate::regalloc::timeline::{Entrance, Pos};
use crate::regalloc::units::{Unit, Units};
use crate::regalloc::values::Origin;
use crate::{Error, Result};

/// A value with a home stays in memory at a join if it is in a register on less than this share of the ways in.
const WORTH_RELOADING: f32 = 0.4;

/// The chance that a value with no home, if it is kept in a register at a join, is used before it is evicted.
const REUSE: f32 = 0.15;

/// How a value arrives at a join from the predecessors that have been scanned, as sums of their frequencies.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// The header of the join that the rest is about.
    join: Pos,
    /// Its register in the hottest predecessor that has it in one.
    unit: Unit,
    /// The frequency of that predecessor.
    hottest: f32,
    in_register: f32,
    in_that_register: f32,
    dirty: f32,
}

/// The predecessors of a join.
#[derive(Clone, Copy)]
struct Arrivals {
    /// The sum of the frequencies of those that have been scanned.
    frequency: f32,
    /// The rank of the hottest of them.
    hottest: usize,
    /// Whether that is all of them.
    complete: bool,
}

impl<const W: usize> Scan<'_, W> {
    /// Handles a block that is only there to split an edge, without disturbing the registers.
    #[inline]
    pub(super) fn try_to_pass(&mut self, rank: usize) -> bool {
        let (timeline, block) = (&self.facts.timeline, self.span.block);
        if self.span.header + 1 == self.span.exit
            && self.function.phis_of(block).is_empty()
            && let (&[from], &[to]) = (self.function.predecessors(block), self.function.successors(block))
            && timeline.span(to).entrance != Entrance::Sealed
        {
            let survivors = self.survivors_of(timeline.rank(from));
            self.buffers.inherited[rank] = survivors.busy;
            self.buffers.exits[rank] = survivors;
            return true;
        }
        false
    }

    /// Starts a block with the registers as its one predecessor left them.
    pub(super) fn inherit(&mut self, rank: usize) -> Result<()> {
        let predecessor = self.function.predecessors(self.span.block).first();
        let Some(from) = predecessor.map(|&block| self.facts.timeline.rank(block)) else { return Ok(()) };
        if from != self.current {
            self.restore(from);
        }
        self.release_dead();
        self.buffers.inherited[rank] = self.busy;
        // Any phi that its input has not replaced has an undefined one.
        self.compute_phis(|_, vreg, to| Step::Remake(to, vreg))
    }

    /// Starts a block with every value in memory.
    pub(super) fn enter_sealed(&mut self) -> Result<()> {
        self.release_all();
        self.compute_phis(|scan, vreg, to| Step::Load(to, Memory::Slot(scan.mailbox(vreg))))
    }

    fn compute_phis(&mut self, step: impl Fn(&mut Self, VReg, Register) -> Step) -> Result<()> {
        for index in self.function.blocks[self.span.block].phis.clone() {
            let vreg = self.function.phis[index as usize].result;
            if self.facts.values[vreg].origin == Origin::Computed && self.facts.values[vreg].is_used() {
                let unit = self.acquire(vreg)?;
                let step = step(self, vreg, self.class_of(vreg).register(unit));
                self.output.push(step);
                self.define(vreg, unit);
            }
        }
        Ok(())
    }

    fn mailbox(&mut self, phi: VReg) -> StackSlot {
        if self.buffers.mailboxes[phi].is_none() {
            self.buffers.mailboxes[phi] = self.function.slots.push(Slot::Spill(self.class_of(phi).slot)).into();
        }
        self.buffers.mailboxes[phi].unwrap()
    }

    /// Stores what sealed successors need. That harms no register, so it can go before a branch.
    pub(super) fn post_to_sealed(&mut self) -> Result<()> {
        let timeline = &self.facts.timeline;
        let mut posted = false;
        for &(successor, edge) in timeline.edges(self.function, self.span.block) {
            if timeline.span(successor).entrance != Entrance::Sealed {
                continue;
            }
            if !std::mem::replace(&mut posted, true) {
                self.store_everything()?;
            }
            for index in self.function.blocks[successor].phis.clone() {
                let Phi { result, inputs } = self.function.phis[index as usize];
                let input = self.function.phi_inputs[(inputs + edge) as usize];
                let Some(input) = input.filter(|_| self.facts.values[result].is_used()) else { continue };
                if self.unit_of(input).is_none() {
                    let (source, unit) = (self.source_of(input), self.acquire(input)?);
                    self.buffers.moves.add(self.facts.values[input].class, unit, source);
                    self.hold(input, unit, false);
                }
                self.write_moves(Units::NONE)?;
                let from = self.class_of(input).register(self.unit_of(input).unwrap_or_default());
                let mailbox = self.mailbox(result);
                self.output.push(Step::Store(from, Memory::Slot(mailbox)));
            }
        }
        Ok(())
    }

    fn store_everything(&mut self) -> Result<()> {
        let last = self.function.insts_of(self.span.block).last().filter(|_| self.span.branches);
        let values = &self.facts.values;
        let defines = |operand: &Operand| matches!(*operand, Operand::Virtual { vreg, .. } if values[vreg].is_used() && values[vreg].def > self.pos);
        if let Some(&branch) = last.filter(|&&branch| self.function.operands_of(branch).iter().any(defines)) {
            return Err(Error::at(branch.place, "a branch along edges that cannot be split may not have outputs"));
        }
        for unit in self.dirty.iter() {
            // A value that only the branch reads can stay where it is.
            if self.held(unit).until >= self.span.exit {
                self.save(self.held(unit))?;
                self.dirty &= !Units::one(unit);
            }
        }
        Ok(())
    }

    /// Starts a join as the plan says, and keeps besides what its predecessors have in registers anyway.
    pub(super) fn enter_join(&mut self, rank: usize) {
        self.release_all();
        self.phis = Units::NONE;
        let arrivals = self.tally_predecessors(rank);
        for (vreg, unit) in self.plan.claims(rank) {
            let tally = self.tally(vreg);
            if self.class_of(vreg).span(unit).meets(self.off_limits()) {
                continue;
            } else if let Some(inputs) = self.phi_inputs(vreg) {
                self.hold_phi(vreg, inputs, unit, arrivals);
            } else if !arrivals.complete || tally.in_register >= WORTH_RELOADING * arrivals.frequency {
                self.occupy(vreg, unit, tally.dirty > 0.0);
            }
        }
        if arrivals.complete {
            self.keep_arrivals(arrivals);
            self.place_homeless_phis(arrivals);
        }
        self.buffers.entries[rank] = self.snapshot();
    }

    fn tally_predecessors(&mut self, rank: usize) -> Arrivals {
        let timeline = &self.facts.timeline;
        let mut arrivals = Arrivals { frequency: 0.0, hottest: rank, complete: true };
        for &predecessor in self.function.predecessors(self.span.block) {
            let from = timeline.rank(predecessor);
            let frequency = timeline.spans[from].frequency;
            if from >= rank {
                arrivals.complete = false;
                continue;
            }
            if arrivals.hottest == rank || frequency > timeline.spans[arrivals.hottest].frequency {
                arrivals.hottest = from;
            }
            arrivals.frequency += frequency;
            for held in slice(&self.buffers.held, &self.buffers.exits[from].held) {
                let tally = &mut self.buffers.tallies[held.vreg];
                if tally.join != self.pos {
                    *tally = Tally { join: self.pos, ..Tally::default() };
                }
                if held.unit != tally.unit && frequency > tally.hottest {
                    (tally.unit, tally.in_that_register) = (held.unit, 0.0);
                }
                tally.hottest = tally.hottest.max(frequency);
                tally.in_register += frequency;
                tally.in_that_register += if held.unit == tally.unit { frequency } else { 0.0 };
                tally.dirty += if held.dirty { frequency } else { 0.0 };
            }
        }
        arrivals
    }

    #[inline]
    fn tally(&self, vreg: VReg) -> Tally {
        Some(self.buffers.tallies[vreg]).filter(|tally| tally.join == self.pos).unwrap_or_default()
    }

    /// The index of a value's first input, if it is a phi of the current block.
    #[inline]
    fn phi_inputs(&self, vreg: VReg) -> Option<u32> {
        let value = &self.facts.values[vreg];
        if let Origin::Phi(inputs) = value.origin { (value.def == self.span.header).then_some(inputs) } else { None }
    }

    fn are_kin(&self, a: VReg, b: VReg) -> bool {
        self.output.family(self.facts, a) == self.output.family(self.facts, b)
    }

    /// Puts a phi in a register. It is in memory too if every input is already in its slot.
    fn hold_phi(&mut self, vreg: VReg, inputs: u32, unit: Unit, arrivals: Arrivals) {
        let inputs = &self.function.phi_inputs[inputs as usize..][..self.function.predecessors(self.span.block).len()];
        let is_stored = |input| self.are_kin(vreg, input) && self.tally(input).dirty == 0.0;
        let clean = arrivals.complete && inputs.iter().all(|input| input.is_some_and(is_stored));
        self.hold(vreg, unit, !clean);
        self.phis |= Units::one(unit);
        self.buffers.phis_in_registers[vreg] = true;
        if !clean {
            self.offer_definition(vreg, unit);
        }
    }

    /// Keeps values in registers where dropping them would cost more than making the predecessors agree.
    fn keep_arrivals(&mut self, arrivals: Arrivals) {
        for index in self.buffers.exits[arrivals.hottest].held.clone() {
            let Held { vreg, unit, .. } = self.buffers.held[index as usize];
            if self.unit_of(vreg).is_some() || !self.is_live(vreg) || self.phi_inputs(vreg).is_some() {
                continue;
            }
            let tally = self.tally(vreg);
            let Some(to) = self.free_register(vreg, Some(unit)) else { continue };
            let agreeing = if to == tally.unit { tally.in_that_register } else { 0.0 };
            let stores = tally.dirty.min(self.facts.timeline.frequency_at(self.facts.values[vreg].def));
            if arrivals.frequency - agreeing <= stores + REUSE * tally.in_register {
                self.hold(vreg, to, tally.dirty > 0.0);
            }
        }
    }

    /// Puts in registers the phis whose inputs mostly arrive in registers.
    fn place_homeless_phis(&mut self, arrivals: Arrivals) {
        for index in self.function.blocks[self.span.block].phis.clone() {
            let Phi { result, inputs } = self.function.phis[index as usize];
            if !self.facts.values[result].is_used() || self.unit_of(result).is_some() {
                continue;
            }
            let (mut in_slot, mut preferred) = (0.0, None);
            let edges = self.function.predecessors(self.span.block).iter().map(|&from| self.facts.timeline.span(from));
            for (from, &input) in edges.zip(&self.function.phi_inputs[inputs as usize..]) {
                let Some(input) = input else { continue };
                let tally = self.tally(input);
                if tally.dirty == 0.0 && self.are_kin(result, input) {
                    in_slot += from.frequency;
                }
                if tally.hottest > preferred.map_or(0.0, |best: Tally| best.hottest) {
                    preferred = Some(tally);
                }
            }
            if (in_slot < arrivals.frequency / 2.0
                || self.next_use_here(result).is_some_and(|pos| pos < self.span.exit))
                && let Some(unit) = self.free_register(result, preferred.map(|tally| tally.unit))
            {
                self.hold_phi(result, inputs, unit, arrivals);
            }
        }
    }

    /// The preferred register if it is free, or else any that is and that costs nothing.
    fn free_register(&self, vreg: VReg, preferred: Option<Unit>) -> Option<Unit> {
        let class = self.class_of(vreg);
        let free = class.avoiding(self.busy | self.off_limits());
        preferred.filter(|&unit| free.has(unit)).or_else(|| class.favourite(free & class.avoiding(self.unpaid)))
    }

    /// Writes the moves that take a block's last state to the first state of the join after it.
    pub(super) fn resolve_edge(&mut self, rank: usize) -> Result<()> {
        let timeline = &self.facts.timeline;
        let span = &timeline.spans[rank];
        let &[(successor, edge)] = timeline.edges(self.function, span.block) else { return Ok(()) };
        let join = timeline.span(successor);
        if join.entrance != Entrance::Join {
            return Ok(());
        }
        (self.span, self.pos) = (span, span.exit);
        self.place = self.function.insts_of(span.block).last().map_or(self.place, |last| last.place);
        let first_step = self.output.len();
        self.restore(rank);
        // The first units of the values that have to be stored, unless the join turns out to take them as they are.
        let mut unsaved = self.dirty;
        let entry = self.buffers.entries[timeline.rank(successor)].clone();
        self.buffers.displaced.clear();
        let mut staying = Units::<W>::NONE;
        for &held in slice(&self.buffers.held, &entry.held) {
            let mut source = Some(held.vreg);
            if entry.phis.has(held.unit)
                && let Origin::Phi(inputs) = self.facts.values[held.vreg].origin
            {
                source = self.function.phi_inputs[(inputs + edge) as usize];
                if !source.is_some_and(|input| self.are_kin(held.vreg, input)) {
                    self.buffers.displaced.push(held);
                }
            } else if let Some(unit) = self.unit_of(held.vreg) {
                unsaved &= if held.dirty { !Units::one(unit) } else { unsaved };
            }
            match source {
                Some(vreg) if self.unit_of(vreg) == Some(held.unit) => staying |= Units::one(held.unit),
                Some(vreg) => {
                    self.buffers.moves.add(self.facts.values[held.vreg].class, held.unit, self.source_of(vreg))
                }
                None => {}
            }
        }
        unsaved = unsaved.iter().filter(|&unit| self.holders[unit].until > span.exit).collect();
        for index in self.function.blocks[successor].phis.clone() {
            let Phi { result, inputs } = self.function.phis[index as usize];
            let value = &self.facts.values[result];
            let in_memory = value.is_used() && !self.buffers.phis_in_registers[result];
            let Some(input) = self.function.phi_inputs[(inputs + edge) as usize].filter(|_| in_memory) else {
                continue;
            };
            if self.are_kin(result, input) {
                unsaved |= self.unit_of(input).map_or(Units::NONE, Units::one) & self.dirty;
            } else {
                let (head, source) = (self.output.family(self.facts, result), self.source_of(input));
                self.output.touch(head, span.exit);
                self.buffers.moves.add_store(value.class, Memory::Family(head), source);
            }
        }
        for unit in unsaved.iter() {
            self.save(self.held(unit))?;
        }
        if self.buffers.moves.has_stores() {
            // A store may have to borrow any register, so the move has to know of them all.
            for unit in staying.iter() {
                self.buffers.moves.add(self.facts.values[self.holder(unit)].class, unit, Source::Register(unit));
            }
            self.write_moves_around(Units::NONE)?;
        } else {
            self.write_moves_around(self.busy & entry.busy)?;
        }
        while let Some(phi) = self.buffers.displaced.pop() {
            self.output.touch(self.output.family(self.facts, phi.vreg), span.exit);
            self.offer(phi.vreg, phi.unit, Occasion::Arrival, span.frequency);
        }
        self.output.blocks[rank][1] = first_step..self.output.len();
        Ok(())
    }
}
