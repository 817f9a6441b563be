//! Writes a wave's prologue and epilogues, and replaces copies, spills and slots with the target's instructions.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::{Effect, MachineRule, Register, Role, WaveFrame};

use super::plan::{Plan, Refuge, is_holder};
use crate::frame::pending::{Pending, Way, install};
use crate::frame::recipes::named;
use crate::ir::StackSlot;
use crate::mir::{Function, Inst, Operand};
use crate::peephole::{Polish, Writer};
use crate::{Result, Subtarget};

pub(super) fn run(
    subtarget: &Subtarget,
    wave: &'static WaveFrame,
    function: &mut Function,
    plan: &Plan,
    insts: &mut Vec<Inst>,
    ranges: &mut Vec<Range<u32>>,
) -> Result<()> {
    let (blocks, is_kernel) = (function.blocks.keys(), function.needs.is_kernel);
    let scale = subtarget.choose(wave.scale).unwrap_or(1).into();
    let place = function.insts.first().map(|inst| inst.place).unwrap_or_default();
    let writer = Writer { place, ..Writer::new(subtarget, function, insts, Polish::None) };
    let mut pass = Pass { writer, wave, plan, scale, is_kernel };
    ranges.clear();
    for block in blocks {
        let start = pass.writer.position();
        match block.index() {
            0 if is_kernel => pass.start()?,
            0 => pass.prologue()?,
            _ => {}
        }
        for index in pass.writer.function.blocks[block].insts.clone() {
            pass.lower(pass.writer.function.insts[index as usize])?;
        }
        ranges.push(start..pass.writer.position());
    }
    install(function, insts, ranges);
    Ok(())
}

struct Pass<'a> {
    writer: Writer<'a>,
    wave: &'static WaveFrame,
    plan: &'a Plan,
    scale: i64,
    is_kernel: bool,
}

impl Pass<'_> {
    fn lower(&mut self, inst: Inst) -> Result<()> {
        let tables = self.writer.subtarget.tables;
        self.writer.place = inst.place;
        match Pending::of(tables, self.writer.function, inst) {
            Pending::Marker => {}
            Pending::Copy { to, from } => self.writer.copy(to, from)?,
            Pending::Spill(way, register, slot) => self.spill(way, register, slot)?,
            Pending::Access { operands, slot, offset } => self.access_slot(inst, operands, slot, offset)?,
            Pending::Exit if let Some(launch) = tables.launch.as_ref().filter(|_| self.is_kernel) => {
                self.follow(std::slice::from_ref(&launch.end), &[])?;
            }
            Pending::Exit => {
                self.epilogue()?;
                self.writer.push(inst);
            }
            Pending::Nothing => self.writer.push(inst),
        }
        Ok(())
    }

    /// A kernel has no caller, and its frame begins at zero.
    fn start(&mut self) -> Result<()> {
        let (plan, tables) = (self.plan, self.writer.subtarget.tables);
        for (inputs, rule) in tables.launch.iter().flat_map(|launch| launch.starts) {
            let given = inputs.iter().map(|&input| self.writer.function.usage.register_of(input).map(named));
            if let Some(operands) = given.collect::<Option<Vec<_>>>().filter(|_| self.writer.subtarget.holds(rule.when))
            {
                self.follow(std::slice::from_ref(rule), &operands)?;
            }
        }
        if plan.has_pointer {
            self.set(tables.frame.frame_pointer, 0)?;
        }
        if plan.advances { self.set(tables.frame.stack_pointer, plan.size * self.scale) } else { Ok(()) }
    }

    fn prologue(&mut self) -> Result<()> {
        let (plan, frame) = (self.plan, &self.writer.subtarget.tables.frame);
        self.transfer_whole(Way::Out, frame.stack_pointer, &plan.whole_saves)?;
        self.transfer_saves(Way::Out)?;
        if let Some(bytes) = plan.demands.realignment {
            self.writer.copy(frame.base_pointer, frame.stack_pointer)?;
            self.add(frame.frame_pointer, frame.stack_pointer, plan.fixed + bytes as i64 - 1)?;
            self.follow(frame.align, &[named(frame.frame_pointer), Operand::Immediate(bytes as i64 * self.scale)])?;
        } else if plan.has_pointer {
            self.writer.copy(frame.frame_pointer, frame.stack_pointer)?;
        }
        if plan.advances { self.add(frame.stack_pointer, frame.stack_pointer, plan.size) } else { Ok(()) }
    }

    fn epilogue(&mut self) -> Result<()> {
        let (plan, stack) = (self.plan, self.writer.subtarget.tables.frame.stack_pointer);
        if plan.advances {
            let distance = if plan.has_pointer { 0 } else { -plan.size };
            self.add(stack, plan.entry_pointer(self.writer.subtarget), distance)?;
        }
        self.transfer_saves(Way::Back)?;
        self.transfer_whole(Way::Back, stack, &plan.whole_saves)
    }

    /// Saves or restores what the caller expects back, while the stack pointer is as it was at entry.
    fn transfer_saves(&mut self, way: Way) -> Result<()> {
        let (plan, stack) = (self.plan, self.writer.subtarget.tables.frame.stack_pointer);
        plan.saves.iter().try_for_each(|&(register, offset)| self.transfer(way, register, stack, offset))?;
        (0..).zip(&plan.shared_saves).try_for_each(|(index, &register)| self.shelter(way, register, index, stack))
    }

    fn spill(&mut self, way: Way, register: Register, slot: StackSlot) -> Result<()> {
        let (plan, subtarget) = (self.plan, self.writer.subtarget);
        if !is_holder(subtarget, self.wave, register) {
            return self.shelter(way, register, plan.refuge_of(slot), plan.entry_pointer(subtarget));
        }
        self.writer.function.usage.spilled_own += u32::from(way == Way::Out);
        let (base, offset) = plan.address(subtarget, self.writer.function, slot);
        self.transfer(way, register, base, offset)
    }

    /// Moves a shared register to or from a refuge. `base` has the stack pointer's value at entry.
    fn shelter(&mut self, way: Way, register: Register, refuge: u32, base: Register) -> Result<()> {
        let (holder, lane, offset) = match self.plan.refuge(self.writer.subtarget, self.wave, refuge) {
            Refuge::Lane(holder, lane) => (holder, lane, None),
            Refuge::Memory(transit, offset) => (transit, 0, Some((transit, offset))),
        };
        let lane = Operand::Immediate(lane.into());
        if way == Way::Out {
            self.follow(self.wave.put_lane, &[named(holder), named(register), lane])?;
        }
        self.transfer_whole(way, base, offset.as_slice())?;
        if way == Way::Back {
            self.follow(self.wave.get_lane, &[named(register), named(holder), lane])?;
        }
        Ok(())
    }

    /// Stores or loads every lane of some registers, active or not.
    fn transfer_whole(&mut self, way: Way, base: Register, registers: &[(Register, i64)]) -> Result<()> {
        if registers.is_empty() {
            return Ok(());
        }
        self.follow(self.wave.all_lanes, &[])?;
        registers.iter().try_for_each(|&(register, offset)| self.transfer(way, register, base, offset))?;
        self.follow(self.wave.own_lanes, &[])
    }

    fn transfer(&mut self, way: Way, register: Register, base: Register, offset: i64) -> Result<()> {
        let (base, offset) =
            if (0..=self.wave.near).contains(&offset) { (base, offset) } else { self.reach(base, offset)? };
        let recipe = if way == Way::Out { self.wave.store } else { self.wave.load };
        self.follow(recipe, &[named(register), named(base), Operand::Immediate(offset)])
    }

    /// Writes an instruction whose `address` is at these operands, and is `more` bytes into a slot.
    fn access_slot(
        &mut self,
        inst: Inst,
        (base_at, offset_at): (usize, usize),
        slot: StackSlot,
        more: i64,
    ) -> Result<()> {
        let subtarget = self.writer.subtarget;
        let (tables, instruction) = (subtarget.tables, subtarget.tables.instruction(inst.opcode));
        let (base, start) = self.plan.address(subtarget, self.writer.function, slot);
        let offset = start.wrapping_add(more);
        if let (Effect::Pure, Operand::Register(to, Role::Def)) =
            (instruction.effect, self.writer.function.operands_of(inst)[0])
            && self.is_kernel
            && base == tables.frame.frame_pointer
        {
            return self.set(to, offset);
        }
        let range = instruction.operands[offset_at].immediate.map(|id| &tables.immediates[id.index()]);
        let fits = range.is_some_and(|range| range.accepts(offset, |condition| subtarget.holds(condition)));
        let (base, offset) = if fits { (base, offset) } else { self.reach(base, offset)? };
        let operands = self.writer.function.operands_of_mut(inst);
        (operands[base_at], operands[offset_at]) = (named(base), Operand::Immediate(offset));
        self.writer.push(inst);
        Ok(())
    }

    /// Gives the same address with no offset.
    fn reach(&mut self, base: Register, offset: i64) -> Result<(Register, i64)> {
        self.follow(self.wave.reach, &[named(base), Operand::Immediate(offset.wrapping_mul(self.scale))])?;
        Ok((self.wave.far, 0))
    }

    fn add(&mut self, to: Register, from: Register, bytes: i64) -> Result<()> {
        self.writer.add(to, from, bytes * self.scale, |_| Some(self.wave.far))
    }

    fn set(&mut self, to: Register, number: i64) -> Result<()> {
        self.follow(self.wave.set, &[named(to), Operand::Immediate(number)])
    }

    fn follow(&mut self, recipe: &'static [MachineRule], operands: &[Operand]) -> Result<()> {
        self.writer.follow(recipe, operands, |_| Some(self.wave.far))
    }
}
