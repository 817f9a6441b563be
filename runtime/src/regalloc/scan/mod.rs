//! The walk over the blocks that gives every operand its register.

mod choose;
mod edges;
mod hoist;
mod instruction;
mod state;
mod survivors;
mod tuples;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use girih_tables::Role;

use self::edges::Tally;
use self::instruction::Demand;
use self::state::{Held, Holder, Progress, Snapshot};
use super::moves::{Moves, Source, Writer};
use super::output::{Output, Step};
use super::plan::Plan;
use super::timeline::{Entrance, Pos, Span};
use super::units::{ByUnit, Units};
use super::values::Shape;
use super::{Facts, refill, reset};
use crate::ir::StackSlot;
use crate::mir::{Constraint, Function, Inst, Operand, VReg};
use crate::{Error, Place, Result};

/// The scan's buffers.
#[derive(Default)]
pub struct Scanner<const W: usize> {
    progress: PrimaryMap<VReg, Progress>,
    /// What `entries` and `exits` refer to.
    held: Vec<Held>,
    /// The values in registers at the start of each join, by rank.
    entries: Vec<Snapshot<W>>,
    /// The values in registers at the end of each block, by rank.
    exits: Vec<Snapshot<W>>,
    /// The units in use at the start of each block that is no join, by rank.
    inherited: Vec<Units<W>>,
    tallies: SecondaryMap<VReg, Tally>,
    phis_in_registers: SecondaryMap<VReg, bool>,
    /// The slot in which each phi of a sealed block receives its inputs.
    mailboxes: SecondaryMap<VReg, PackedOption<StackSlot>>,
    demands: Vec<Demand<W>>,
    displaced: Vec<Held>,
    moves: Moves,
}

/// A scan in progress.
struct Scan<'a, const W: usize> {
    facts: &'a Facts<W>,
    plan: &'a Plan<W>,
    function: &'a mut Function,
    output: &'a mut Output,
    buffers: Scanner<W>,
    span: &'a Span,
    pos: Pos,
    /// Where the last instruction came from, for errors.
    place: Place,
    /// The rank of the block that left the registers as they are, between blocks.
    current: usize,
    /// The value in each unit of `busy`.
    holders: ByUnit<Holder, W>,
    /// The units that hold values.
    busy: Units<W>,
    /// The first units of those values.
    firsts: Units<W>,
    /// The first units of the values that have no copy in memory, and would need one.
    dirty: Units<W>,
    /// The first units of the values that are not in the registers that the plan has for them.
    astray: Units<W>,
    /// The first units of the phis of the join that was entered last, as they were then.
    phis: Units<W>,
    /// The units that the prologue would have to save, and that nothing has used yet.
    unpaid: Units<W>,
}

impl<const W: usize> Scanner<W> {
    /// Rewrites a function's operands, and writes its steps.
    pub fn run(
        &mut self,
        facts: &Facts<W>,
        plan: &Plan<W>,
        function: &mut Function,
        output: &mut Output,
    ) -> Result<()> {
        self.progress.clear();
        let starts = facts.values.all.values().zip(facts.liveness.ranges.values());
        self.progress.extend(starts.map(|(value, segments)| Progress {
            unit: None,
            segment: segments.start,
            next_use: value.first_use,
        }));
        self.held.clear();
        refill(&mut self.entries, facts.timeline.spans.len(), Snapshot::default());
        refill(&mut self.exits, facts.timeline.spans.len(), Snapshot::default());
        refill(&mut self.inherited, facts.timeline.spans.len(), Units::NONE);
        reset(&mut self.tallies, if function.blocks.len() > 1 { function.vregs.len() } else { 0 });
        self.phis_in_registers.clear();
        self.mailboxes.clear();
        self.moves.reset();
        let mut scan = Scan {
            facts,
            plan,
            function,
            output,
            buffers: std::mem::take(self),
            span: &facts.timeline.spans[0],
            pos: 0,
            place: Place::default(),
            current: 0,
            holders: ByUnit::default(),
            phis: Units::NONE,
            busy: Units::NONE,
            firsts: Units::NONE,
            dirty: Units::NONE,
            astray: Units::NONE,
            unpaid: plan.unpaid,
        };
        let result = scan.function();
        *self = scan.buffers;
        result
    }
}

impl<const W: usize> Scan<'_, W> {
    fn function(&mut self) -> Result<()> {
        let ranks = 0..self.facts.timeline.spans.len();
        ranks.clone().try_for_each(|rank| self.block(rank))?;
        ranks.clone().try_for_each(|rank| self.resolve_edge(rank))?;
        ranks.for_each(|rank| self.propose_hoist(rank));
        Ok(())
    }

    fn block(&mut self, rank: usize) -> Result<()> {
        let span = &self.facts.timeline.spans[rank];
        (self.span, self.pos) = (span, span.header);
        let first_step = self.output.len();
        match span.entrance {
            Entrance::Single if self.try_to_pass(rank) => return Ok(()),
            Entrance::Single => self.inherit(rank)?,
            Entrance::Join => self.enter_join(rank),
            Entrance::Sealed => self.enter_sealed()?,
        }
        for index in self.function.blocks[span.block].insts.clone() {
            let inst = self.function.insts[index as usize];
            if span.branches && self.pos + 2 == span.exit {
                self.prepare_to_branch()?;
            }
            self.pos += 1;
            self.place = inst.place;
            match self.facts.values.shapes[self.pos as usize] {
                Shape::Folded => {}
                Shape::Remakes(vreg) => self.remake_if_planned(vreg),
                Shape::Foreign => self.output.push(Step::Keep(inst)),
                Shape::Plain if self.try_in_place::<false>(inst) => {}
                Shape::Tupled if self.try_in_place::<true>(inst) => {}
                Shape::Flagging if !self.busy.meets(self.facts.machine.flags) && self.try_in_place::<false>(inst) => {}
                Shape::Plain | Shape::Tupled | Shape::Flagging | Shape::Constrained => self.meet_constraints(inst)?,
            }
        }
        if !span.branches {
            self.post_to_sealed()?;
        }
        self.pos = span.exit;
        self.current = rank;
        if !self.function.successors(span.block).is_empty() {
            self.buffers.exits[rank] = self.snapshot();
        }
        self.output.blocks[rank][0] = first_step..self.output.len();
        Ok(())
    }

    /// Computes a remade value where it was defined, if it has a free home there. Otherwise its uses will.
    fn remake_if_planned(&mut self, vreg: VReg) {
        let class = self.class_of(vreg);
        if let Some(home) = self.home(vreg)
            && !class.span(home.unit).meets(self.busy | self.off_limits())
        {
            self.output.push(Step::Remake(class.register(home.unit), vreg));
            self.hold(vreg, home.unit, false);
        }
    }

    /// Handles the usual instruction, whose inputs are in place and whose output finds a free register.
    #[inline]
    fn try_in_place<const TUPLES: bool>(&mut self, inst: Inst) -> bool {
        let machine = &self.facts.machine;
        let operands = inst.first as usize..inst.first as usize + usize::from(inst.count);
        let (mut staying, mut output) = (self.busy, None);
        for &operand in &self.function.operands[operands.clone()] {
            let Operand::Virtual { vreg, role, constraint: Constraint::Class(class) } = operand else { continue };
            let parts = if TUPLES { self.own_parts(vreg) } else { &[] };
            if machine[class].is_skipped && parts.is_empty() {
                continue;
            }
            if role != Role::Use {
                output = Some((vreg, machine[class].starts));
                continue;
            }
            let members = if parts.is_empty() { std::slice::from_ref(&vreg) } else { parts };
            let Some(first) = self.unit_of(members[0]).filter(|&unit| machine[class].starts.has(unit)) else {
                return false;
            };
            for (&member, unit) in members.iter().zip(first..) {
                if TUPLES && self.unit_of(member) != Some(unit) {
                    return false;
                }
                let Holder { until, width, .. } = self.holders[unit];
                staying &= if until <= self.pos { !Units::run(unit, width) } else { staying };
            }
        }
        let mut result = 0;
        if let Some((vreg, starts)) = output {
            let choice = match TUPLES && !self.own_parts(vreg).is_empty() {
                true => self
                    .plan
                    .home_of_tuple(&self.facts.webs, self.own_parts(vreg), self.pos)
                    .filter(|&first| starts.has(first)),
                false => self.choose(vreg, starts, staying, &[]),
            };
            match choice {
                Some(unit) if !self.class_of(vreg).span(unit).meets(staying) => result = unit,
                _ => return false,
            }
        }
        for index in operands {
            let Operand::Virtual { vreg, role, .. } = self.function.operands[index] else { continue };
            let (class, part) = (self.class_of(vreg), if TUPLES { self.own_parts(vreg).first() } else { None });
            if !class.is_skipped || part.is_some() {
                let unit = self.unit_of(*part.unwrap_or(&vreg)).unwrap_or(result);
                self.function.operands[index] = Operand::Register(class.register(unit), role);
            }
        }
        for unit in (self.firsts & !staying).iter() {
            self.release(unit);
        }
        self.output.push(Step::Keep(inst));
        match output {
            Some((vreg, _)) if TUPLES && !self.own_parts(vreg).is_empty() => {
                for (index, unit) in self.function.tuples[vreg].clone().zip(result..) {
                    self.define(self.function.parts[index as usize], unit);
                }
            }
            Some((vreg, _)) => self.define(vreg, result),
            None => {}
        }
        true
    }

    /// Sends home the values that several successors would otherwise each have to, and serves sealed successors.
    fn prepare_to_branch(&mut self) -> Result<()> {
        let Facts { timeline, liveness, .. } = self.facts;
        for unit in self.astray.iter() {
            let vreg = self.holder(unit);
            let (class, Some(home)) = (self.class_of(vreg), self.home(vreg)) else { continue };
            let successors = self.function.successors(self.span.block).iter();
            let mut needing = successors.filter(|&&next| liveness.is_live(vreg, timeline.span(next).header));
            if !class.span(home.unit).meets(self.busy | self.off_limits()) && needing.nth(1).is_some() {
                let held = self.release(unit);
                self.buffers.moves.add(self.facts.values[vreg].class, home.unit, Source::Register(unit));
                self.hold(vreg, home.unit, held.dirty);
            }
        }
        self.write_moves(Units::NONE)?;
        self.post_to_sealed()
    }

    /// Writes the pending parallel move, without harming the values in registers or these units.
    #[inline]
    fn write_moves(&mut self, also_live: Units<W>) -> Result<()> {
        self.write_moves_around(self.busy | also_live)
    }

    /// The same, without harming these units alone.
    #[inline(always)]
    fn write_moves_around(&mut self, live: Units<W>) -> Result<()> {
        if self.buffers.moves.is_empty() { Ok(()) } else { self.write_pending_moves(live) }
    }

    fn write_pending_moves(&mut self, live: Units<W>) -> Result<()> {
        let machine = &self.facts.machine;
        if self.buffers.moves.is_impossible(machine) {
            return Err(self.cannot_copy());
        }
        let avoid = live | self.unpaid | self.off_limits();
        self.buffers.moves.write(Writer { machine, function: self.function, output: self.output, avoid });
        Ok(())
    }

    #[cold]
    fn cannot_copy(&self) -> Error {
        Error::at(self.place, "a value in a register that cannot be copied is overwritten before its last use")
    }
}
