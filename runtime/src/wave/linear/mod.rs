//! Writes the code that switches lanes on and off, and replaces a function's graph with the one that the wave follows.

mod graph;
mod instructions;

use cranelift_entity::EntityRef;
use girih_tables::{Control, Effect, Opcode, Register, Role, Tables, Wave};
use smallvec::{SmallVec, smallvec};

use self::graph::{Goal, LinearGraph};
use self::instructions::{Side, Writer};
use super::course::{Course, NEVER, StopId, StopKind};
use super::masks::Homes;
use super::schedule::{Lanes, MaskId, Point, Schedule, returns, targets};
use crate::ir::Block;
use crate::mir::{Function, Inst, Operand};
use crate::{Error, Place, Result, Subtarget};

/// The most instructions that it is quicker to run with no lanes than to branch around.
const LONGEST_UNSKIPPED: usize = 6;

/// How often a block is taken to have no lanes, for each time that it has some.
const SKIPS: f32 = 0.1;

/// The buffers of the pass.
#[derive(Default)]
pub struct Linearizer {
    schedule: Schedule,
    homes: Homes,
    graph: LinearGraph,
}

struct Pass<'a> {
    tables: &'static Tables,
    course: &'a Course,
    schedule: &'a Schedule,
    writer: Writer<'a>,
    /// The block whose code, or whose edges' code, is being written.
    block: Block,
    /// The instruction that returns at the end.
    last_return: Option<Inst>,
}

impl Linearizer {
    /// Makes a function linear. Its lanes' own registers are allocated, and no others yet. It adds the registers that
    /// it takes for masks to `reserved`.
    pub fn run(
        &mut self,
        subtarget: &Subtarget,
        wave: &Wave,
        course: &Course,
        function: &mut Function,
        reserved: &mut Vec<Register>,
    ) -> Result<()> {
        if course.stops.iter().all(|stop| !stop.gathers) {
            return Ok(());
        }
        let tables = subtarget.tables;
        self.schedule.make(tables, course, function);
        self.homes.assign(subtarget, wave, &self.schedule, function, reserved);
        self.graph.begin(course.stops.len());

        let (graph, homes, place) = (&mut self.graph, &self.homes, Place::default());
        let writer = Writer { wave, homes, function, graph, place };
        let mut pass =
            Pass { tables, course, schedule: &self.schedule, writer, block: Block::new(0), last_return: None };
        (0..=course.end()).try_for_each(|stop| pass.write_stop(stop))?;
        self.graph.replace(course, function);
        Ok(())
    }
}

impl Pass<'_> {
    fn write_stop(&mut self, stop: StopId) -> Result<()> {
        let step = self.schedule.steps[stop as usize];
        let Some(block) = step.block else {
            self.write_junction(stop);
            return Ok(());
        };
        self.block = block;
        let mut insts = self.writer.function.blocks[block].insts.clone();
        let has_lanes_waiting = self.course.awaited_within(stop) != NEVER || self.schedule.is_left_out(stop);
        let defers_return = has_lanes_waiting && returns(self.tables, self.writer.function, block);
        if defers_return {
            insts.end -= 1;
            self.defer_return(self.writer.function.insts[insts.end as usize])?;
        }
        if self.schedule.is_left_out(stop) {
            return Ok(());
        }
        if let Some(first) = self.writer.function.insts_of(block).first() {
            self.writer.place = first.place;
        }

        self.open(1.0);
        self.writer.graph.mark_landing(stop);
        if step.lanes != Lanes::Active {
            self.gather(stop);
            if self.course.loop_from(stop).is_some() {
                self.set_up_masks(Point { stop, is_end: false }, &[]);
                self.writer.graph.close([Goal::Next]);
                self.open(1.0);
            }
        }
        self.writer.graph.mark_body(stop, block);
        let targets = targets(self.tables, self.course, self.writer.function, block);
        let branch = (targets.len() > 1).then(|| insts.next_back()).flatten();
        self.writer.copy(insts);
        let branch = branch.map(|index| self.writer.function.insts[index as usize]);
        match (&targets[..], branch) {
            (&[first, second], Some(branch)) if branch.opcode == Opcode::DIVERGE => self.diverge(stop, [first, second]),
            (_, Some(branch)) if self.tables.instruction(branch.opcode).control == Control::Branches => {
                self.branch(stop, branch, &targets)
            }
            ([_, _, ..], _) => {
                let place = branch.map_or(self.writer.place, |branch| branch.place);
                return Err(Error::at(
                    place,
                    "`asm goto` is not supported in a function whose lanes may take different paths",
                ));
            }
            (&[target], _) if target != self.course.end() || defers_return => {
                self.set_up_masks(Point { stop, is_end: true }, &[]);
                self.leave(stop, target);
            }
            _ => self.writer.graph.close([]),
        }
        Ok(())
    }

    /// All returns are alike by now, as their results are in the lanes' own registers.
    fn defer_return(&mut self, inst: Inst) -> Result<()> {
        self.last_return = Some(inst);
        match self.writer.function.operands_of(inst).iter().any(|operand| matches!(operand, Operand::Virtual { .. })) {
            true => Err(Error::at(
                inst.place,
                "lanes return at different times, and this result is in a register that they share",
            )),
            false => Ok(()),
        }
    }

    /// Writes the end of a loop or of the function, if lanes wait for it.
    fn write_junction(&mut self, stop: StopId) {
        if self.schedule.steps[stop as usize].lanes == Lanes::Active {
            return;
        }
        let header = self.course.cycle_at(stop).first;
        self.block = self.schedule.steps[header as usize].block.unwrap_or(self.block);
        self.open(1.0);
        self.writer.graph.mark_landing(stop);
        self.gather(stop);
        if self.course.stops[stop as usize].kind == StopKind::Repeat {
            return self.writer.graph.close([Goal::Body(header)]);
        }
        self.last_return.into_iter().for_each(|inst| self.writer.push(inst));
        self.writer.graph.close([]);
    }

    /// Starts a block that runs this share of the times that the current logical one does.
    fn open(&mut self, share: f32) {
        self.writer.graph.open(self.block, share * self.writer.function.blocks[self.block].frequency);
    }

    /// Switches on the lanes that have waited for a stop.
    fn gather(&mut self, stop: StopId) {
        match self.schedule.steps[stop as usize].lanes {
            Lanes::Active | Lanes::Any => {}
            Lanes::Restored(mask) | Lanes::Collected(mask) => self.writer.activate(mask, None),
            Lanes::Rest(mask, from) => {
                let successors = self.writer.function.successors(from);
                let side = self.sides(from)[usize::from(successors[0] != self.block)];
                self.writer.activate(mask, Some(side));
            }
        }
        if let Some(awaited) = self.schedule.skip_from(self.course, stop) {
            self.skip_if_idle(stop, awaited);
        }
    }

    /// The lanes that take each side of a block's divergent branch.
    fn sides(&self, block: Block) -> [Side; 2] {
        let function = &*self.writer.function;
        let operands = function.insts_of(block).last().map_or(&[][..], |&branch| function.operands_of(branch));
        let &[test, Operand::Immediate(inverted)] = operands else { unreachable!("`DIVERGE` has a mask and a number") };
        [inverted == 0, inverted != 0].map(|holds| Side { test, holds })
    }

    /// Goes on to `awaited` if the block at a stop, which comes next, has no lanes.
    fn skip_if_idle(&mut self, stop: StopId, awaited: StopId) {
        if self.is_harmless(stop) {
            return;
        }
        self.writer.skip();
        self.writer.graph.close([Goal::Next, Goal::AfterNext]);
        self.open(SKIPS);
        self.writer.graph.close([self.goal(awaited)]);
        self.open(1.0);
    }

    /// Whether a block is short, does nothing without lanes, and is followed by a stop that sets its own.
    fn is_harmless(&self, stop: StopId) -> bool {
        let (function, Some(block)) = (&*self.writer.function, self.schedule.steps[stop as usize].block) else {
            return false;
        };
        let (insts, targets) = (function.insts_of(block), targets(self.tables, self.course, function, block));
        insts.len() <= LONGEST_UNSKIPPED
            && insts.iter().all(|inst| self.tables.instruction(inst.opcode).effect == Effect::Pure)
            && matches!(targets[..], [target] if self.course.stops[target as usize].gathers)
            && self.course.loop_from(stop).is_none()
    }

    /// Where the wave goes for a stop.
    fn goal(&self, stop: StopId) -> Goal {
        let stop = self.schedule.steps[stop as usize].landing;
        match self.course.stops[stop as usize] {
            data if data.kind == StopKind::Repeat && !data.gathers => Goal::Body(self.course.cycle_at(stop).first),
            _ => Goal::Landing(stop),
        }
    }

    /// The mask that the lanes which are sent to a stop have to be added to.
    fn collector(&self, target: StopId) -> Option<MaskId> {
        let steps = &self.schedule.steps;
        if let Lanes::Collected(mask) = steps[steps[target as usize].destination as usize].lanes {
            Some(mask)
        } else {
            None
        }
    }

    /// Gives the masks of a point their first values, but for those that are about to be given others.
    fn set_up_masks(&mut self, point: Point, others: &[Option<MaskId>]) {
        for &mask in self.schedule.masks_at(point).iter().filter(|&&mask| !others.contains(&Some(mask))) {
            match self.schedule.masks[mask as usize].collects {
                true => self.writer.clear(mask),
                false => self.writer.set(mask, None),
            }
        }
    }

    /// Ends the current block by sending all its lanes from one stop to another.
    fn leave(&mut self, stop: StopId, target: StopId) {
        if self.course.loop_from(target).is_some() && !self.course.stops[target as usize].gathers {
            self.set_up_masks(Point { stop: target, is_end: false }, &[]);
        }
        if let Some(mask) = self.collector(target) {
            self.writer.add(mask, None);
        }
        self.writer.graph.close([self.goal(target.min(self.course.awaited_within(stop)))]);
    }

    /// Ends a block with a branch on which its lanes agree.
    fn branch(&mut self, stop: StopId, branch: Inst, targets: &[StopId]) {
        self.set_up_masks(Point { stop, is_end: true }, &[]);
        self.writer.push(branch);
        let (mut goals, mut waiting): (SmallVec<[Goal; 2]>, SmallVec<[StopId; 2]>) = (smallvec![], smallvec![]);
        for &target in targets {
            let gathers = self.course.stops[target as usize].gathers;
            goals.push(if gathers { self.writer.graph.later(waiting.len()) } else { Goal::Landing(target) });
            waiting.extend(gathers.then_some(target));
        }
        self.writer.graph.close(goals);
        for target in waiting {
            self.open(SKIPS);
            self.leave(stop, target);
        }
    }

    /// Ends a block by going on with the lanes for the next stop, and leaving the others to wait.
    fn diverge(&mut self, stop: StopId, targets: [StopId; 2]) {
        let (point, next, sides) = (Point { stop, is_end: true }, stop + 1, self.sides(self.block));
        let (collectors, runs_next) = (targets.map(|target| self.collector(target)), !self.schedule.is_left_out(next));
        let is_kept = |&mask: &MaskId| runs_next && !self.schedule.masks[mask as usize].collects;
        let kept = self.schedule.masks_at(point).iter().copied().find(is_kept);
        self.set_up_masks(point, &[collectors[0], collectors[1], kept]);
        for (index, mask) in collectors.into_iter().enumerate() {
            let Some(mask) = mask else { continue };
            let is_first =
                self.schedule.masks[mask as usize].point == point && !collectors[..index].contains(&Some(mask));
            if is_first { self.writer.set(mask, Some(sides[index])) } else { self.writer.add(mask, Some(sides[index])) }
        }
        if runs_next {
            self.writer.narrow(sides[usize::from(targets[0] != next)], kept);
            self.skip_if_idle(next, self.course.stops[next as usize].awaited);
        }
        self.writer.graph.close([self.goal(next)]);
    }
}

/// An operand in another role.
fn in_role(operand: Operand, role: Role) -> Operand {
    match operand {
        Operand::Virtual { vreg, constraint, .. } => Operand::Virtual { vreg, role, constraint },
        Operand::Register(register, _) => Operand::Register(register, role),
        other => other,
    }
}
