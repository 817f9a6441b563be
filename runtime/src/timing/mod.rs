//! Waits, hazards and clauses, for machines that leave them to the compiler. See `docs/timing.md`.

mod checker;
mod counters;
mod hazards;
mod schedule;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{BitOr, Range};

use cranelift_entity::EntityRef;
use girih_tables::{Control, Effect, Groups, MachineRule, Opcode, Role};
use smallvec::SmallVec;

pub(crate) use self::checker::check;
use self::counters::{Counts, Limits};
use self::hazards::Hazards;
pub(crate) use self::schedule::Scheduler;
use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{Function, Inst, Operand, slice};
use crate::peephole::{Polish, Writer};

/// A run of the units that registers are made of.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Units {
    start: u16,
    end: u16,
}

impl Units {
    fn overlaps(self, other: Units) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// What one instruction reads and writes.
type Touched = SmallVec<[(Units, Role); 8]>;

/// The registers that an instruction itself reads and writes. Arguments and results are left to the other function.
#[inline]
fn touched(subtarget: &Subtarget, function: &Function, inst: Inst) -> Touched {
    let tables = subtarget.tables;
    let instruction = tables.instruction(inst.opcode);
    let own = if crosses_functions(instruction.control) { instruction.operands.len() } else { inst.count.into() };
    let mut touched = Touched::new();
    let mut add = |register, role| {
        let units = tables.register(register).units();
        touched.push((Units { start: units.start as u16, end: units.end as u16 }, role));
    };
    for operand in &function.operands_of(inst)[..own] {
        if let Operand::Register(register, role) = *operand {
            add(register, role);
        }
    }
    instruction.implicit_uses.iter().for_each(|&register| add(register, Role::Use));
    instruction.implicit_defs.iter().for_each(|&register| add(register, Role::Def));
    touched
}

fn crosses_functions(control: Control) -> bool {
    matches!(control, Control::Calls | Control::Leaves)
}

/// The groups whose instructions matter even when nothing is unfinished.
fn eventful(subtarget: &Subtarget) -> Groups {
    let timing = &subtarget.tables.timing;
    let counted = timing.counters.iter().map(|counter| counter.in_order | counter.any_order | counter.drained_by);
    let hazardous = timing.hazards.iter().filter(|hazard| subtarget.holds(hazard.when)).map(|hazard| hazard.after);
    counted.chain(hazardous).chain(timing.clauses.iter().map(|clause| clause.loads)).fold(Groups(0), Groups::bitor)
}

/// What may be unfinished at a point, on any path to it.
#[derive(Clone, Default)]
struct State {
    counts: Counts,
    hazards: Hazards,
}

/// Inserts what a function's timing needs, with buffers that are kept from one function to the next.
#[derive(Default)]
pub(crate) struct Timer {
    /// The instructions as they will be emitted, and each block's range of them.
    polished: Vec<Inst>,
    before: Vec<Range<u32>>,
    /// The same with their waits. A block that is visited again is written again.
    timed: Vec<Inst>,
    after: Vec<Range<u32>>,
    entries: Vec<State>,
    state: State,
    is_queued: Vec<bool>,
    queue: BinaryHeap<Reverse<Block>>,
}

impl Timer {
    /// Runs between frame lowering and layout, which only adds jumps and so keeps every wait and distance good.
    pub fn run(&mut self, subtarget: &Subtarget, function: &mut Function) {
        self.polish(subtarget, function);
        let count = function.blocks.len();
        self.after.clear();
        self.after.resize(count, 0..0);
        self.is_queued.clear();
        self.is_queued.resize(count, true);
        self.queue.extend(function.blocks.keys().map(Reverse));
        self.entries.resize_with(count.max(self.entries.len()), State::default);
        for entry in &mut self.entries[..count] {
            entry.counts.clear();
            entry.hazards.clear();
        }

        // States at entries only grow, so this ends, and the last visit to a block has seen every path.
        let eventful = eventful(subtarget);
        let mut writer = Writer::new(subtarget, function, &mut self.timed, Polish::Expand);
        while let Some(Reverse(block)) = self.queue.pop() {
            self.is_queued[block.index()] = false;
            self.state.counts.copy(&self.entries[block.index()].counts);
            self.state.hazards.copy(&self.entries[block.index()].hazards);
            let start = writer.position();
            let mut walk =
                Walk { writer: &mut writer, state: &mut self.state, eventful, owed: Limits::NONE, row: None };
            if block.index() == 0 && !walk.writer.function.needs.is_kernel {
                walk.owed = walk.state.counts.enter(&subtarget.tables.timing);
            }
            walk.block(slice(&self.polished, &self.before[block.index()]));
            self.after[block.index()] = start..writer.position();
            for &next in writer.function.successors(block) {
                let entry = &mut self.entries[next.index()];
                let grew = entry.counts.join(&self.state.counts) | entry.hazards.join(&self.state.hazards);
                if grew && !std::mem::replace(&mut self.is_queued[next.index()], true) {
                    self.queue.push(Reverse(next));
                }
            }
        }

        function.insts.clear();
        for (data, range) in function.blocks.values_mut().zip(&self.after) {
            let start = function.insts.len() as u32;
            function.insts.extend_from_slice(slice(&self.timed, range));
            data.insts = start..function.insts.len() as u32;
        }
    }

    /// Expands and improves everything but the branches, which layout still has to recognize.
    fn polish(&mut self, subtarget: &Subtarget, function: &mut Function) {
        self.before.clear();
        let blocks = function.blocks.keys();
        let mut writer = Writer::new(subtarget, function, &mut self.polished, Polish::Improve);
        for block in blocks {
            let start = writer.position();
            for index in writer.function.blocks[block].insts.clone() {
                let inst = writer.function.insts[index as usize];
                match subtarget.tables.instruction(inst.opcode).control {
                    Control::Continues => writer.push(inst),
                    _ => writer.out.push(inst),
                }
            }
            self.before.push(start..writer.position());
        }
    }
}

/// One visit to one block.
struct Walk<'a, 'w> {
    writer: &'a mut Writer<'w>,
    state: &'a mut State,
    eventful: Groups,
    /// What has to be waited for before the next instruction.
    owed: Limits,
    /// The clause of the loads that were written last, and the index of the first of them.
    row: Option<(usize, usize)>,
}

impl Walk<'_, '_> {
    fn block(&mut self, insts: &[Inst]) {
        let subtarget = self.writer.subtarget;
        let timing = &subtarget.tables.timing;
        for &inst in insts {
            let (instruction, groups) = (subtarget.tables.instruction(inst.opcode), timing.groups_of(inst.opcode));
            self.writer.place = inst.place;
            // Only an instruction that stays in order could be a wait.
            let is_plain = instruction.effect == Effect::Pure && instruction.size != 0 && !groups.meets(self.eventful);
            if is_plain && self.is_calm() {
                self.writer.out.push(inst);
                continue;
            }
            let touched = touched(subtarget, self.writer.function, inst);
            self.state.counts.demand(timing, instruction.control, groups, &touched, &mut self.owed);
            // An instruction with no bytes and no text only marks where counters are drained.
            if instruction.size == 0 && instruction.syntax.is_empty() && inst.opcode.index() >= Opcode::PSEUDO.len() {
                continue;
            }
            self.pay();
            while let Some(index) = self.state.hazards.take_threat(timing, instruction.control, groups, &touched) {
                let fix = &timing.hazards[index].fix;
                let mut operands = self.writer.function.operands_of(inst).iter().copied();
                let input = operands.find(|operand| matches!(operand, Operand::Register(_, Role::Use)));
                self.end_row();
                self.follow(fix, input);
            }
            self.issue(inst, &touched);
        }
        self.pay();
        self.end_row();
    }

    /// Whether no register is unfinished, and nothing is open or owed.
    #[inline]
    fn is_calm(&self) -> bool {
        self.state.counts.is_settled()
            && self.state.hazards.is_empty()
            && self.row.is_none()
            && self.owed == Limits::NONE
    }

    /// Writes the fewest waits that bring the counters within what is owed.
    #[inline]
    fn pay(&mut self) {
        let timing = &self.writer.subtarget.tables.timing;
        while self.owed != Limits::NONE {
            let (opcode, counts) = self.owed.take_wait(self.writer.subtarget, timing);
            let wait = self.writer.function.make(opcode, counts.into_iter().map(Operand::Immediate), self.writer.place);
            self.issue(wait, &Touched::new());
        }
    }

    fn issue(&mut self, inst: Inst, touched: &Touched) {
        let subtarget = self.writer.subtarget;
        let timing = &subtarget.tables.timing;
        let (groups, clause) = (timing.groups_of(inst.opcode), timing.clause_of(inst.opcode));
        if let Some((open, first)) = self.row
            && (clause != Some(open) || self.writer.out.len() - first == timing.clauses[open].longest.into())
        {
            self.end_row();
        }
        self.row = self.row.or(clause.map(|clause| (clause, self.writer.out.len())));
        self.writer.out.push(inst);
        if let Some(wait) = timing.wait(inst.opcode) {
            self.state.counts.wait(wait, self.writer.function.operands_of(inst));
        }
        self.state.counts.issue(timing, subtarget.tables.instruction(inst.opcode).control, groups, touched);
        self.state.hazards.issue(subtarget, groups, touched);
    }

    /// Announces the loads that were written last, if there are several.
    fn end_row(&mut self) {
        let Some((clause, first)) = self.row.take() else { return };
        let count = self.writer.out.len() - first;
        if count > 1 {
            let start = &self.writer.subtarget.tables.timing.clauses[clause].start;
            self.follow(start, Some(Operand::Immediate(count as i64)));
            self.writer.out[first..].rotate_left(count);
        }
    }

    fn follow(&mut self, rule: &MachineRule, operand: Option<Operand>) {
        let slots = self.writer.function.operands.len() as u32;
        self.writer.function.operands.extend(operand);
        self.writer.write(rule.emits, slots);
    }
}
