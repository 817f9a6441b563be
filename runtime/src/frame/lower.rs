//! Writes the prologue and the epilogues, and replaces copies, spills and slots with the target's instructions.

use std::ops::Range;

use girih_tables::{Immediate, Register, Role};

use super::liveness::Liveness;
use super::pending::{Pending, Way, install};
use super::recipes::{named, spill_for, steps_to_add};
use super::{Plan, Region, registers_of};
use crate::ir::StackSlot;
use crate::mir::{Cfi, Function, Inst, Operand, Slot};
use crate::peephole::{Polish, Writer};
use crate::{Error, Place, Result, Subtarget};

#[derive(Default)]
pub(super) struct Lowerer {
    insts: Vec<Inst>,
    ranges: Vec<Range<u32>>,
    liveness: Liveness,
}

impl Lowerer {
    pub fn run(&mut self, subtarget: &Subtarget, function: &mut Function, plan: &Plan, region: &Region) -> Result<()> {
        self.liveness.forget();
        self.ranges.clear();
        let blocks = function.blocks.keys();
        let writer = Writer::new(subtarget, function, &mut self.insts, Polish::None);
        let scratch = Scratch { plan, liveness: &mut self.liveness, index: 0, in_body: true };
        let mut pass = Pass { writer, plan, scratch };
        for block in blocks {
            let start = pass.writer.position();
            let insts = pass.writer.function.blocks[block].insts.clone();
            if region.start == Some(block) {
                pass.scratch.index = insts.start;
                pass.prologue()?;
            }
            for index in insts {
                pass.scratch.index = index;
                pass.lower(pass.writer.function.insts[index as usize], region.contains(block))?;
            }
            if region.is_exit(block) {
                pass.epilogue()?;
            }
            self.ranges.push(start..pass.writer.position());
        }
        install(function, &mut self.insts, &mut self.ranges);
        Ok(())
    }
}

/// The point in the old code at which scratch registers are looked for.
struct Scratch<'a> {
    plan: &'a Plan,
    liveness: &'a mut Liveness,
    index: u32,
    in_body: bool,
}

impl Scratch<'_> {
    fn find(&mut self, writer: &Writer) -> Option<Register> {
        self.liveness.free(writer.subtarget, writer.function, self.plan, self.index, self.in_body)
    }
}

struct Pass<'a> {
    writer: Writer<'a>,
    plan: &'a Plan,
    scratch: Scratch<'a>,
}

impl Pass<'_> {
    #[inline]
    fn lower(&mut self, inst: Inst, framed: bool) -> Result<()> {
        let subtarget = self.writer.subtarget;
        self.writer.place = inst.place;
        match Pending::of(subtarget.tables, self.writer.function, inst) {
            Pending::Marker => {}
            Pending::Copy { to, from } => {
                if self.plan.probe_bytes.is_some() && to == subtarget.tables.frame.stack_pointer {
                    self.probe(from)?;
                }
                self.writer.copy(to, from)?;
            }
            Pending::Spill(way, register, slot) => {
                let bytes = match self.writer.function.slots[slot] {
                    Slot::Local(data) | Slot::Spill(data) => data.size,
                    Slot::Incoming(_) | Slot::Outgoing(_) => u64::MAX,
                };
                let spill = spill_for(subtarget, register, bytes)?;
                let transfer = self.writer.transfer(if way == Way::Out { spill.store } else { spill.load }, register);
                self.access_slot(transfer, slot, 0)?;
            }
            Pending::Access { slot, offset, .. } => self.access_slot(inst, slot, offset)?,
            Pending::Exit => self.leave(inst, framed)?,
            Pending::Nothing => self.writer.push(inst),
        }
        Ok(())
    }

    fn leave(&mut self, inst: Inst, framed: bool) -> Result<()> {
        if framed {
            self.epilogue()?;
        }
        let last = match (self.plan.shared, self.plan.interrupt) {
            (Some(shared), _) => self.writer.on_routine(shared.restore.0, shared.restore.1),
            (_, Some(opcode)) => self.writer.function.make(opcode, [], inst.place),
            _ => inst,
        };
        self.writer.push(last);
        Ok(())
    }

    /// Touches the stack down to the address in a register, and leaves the stack pointer there or below.
    fn probe(&mut self, limit: Register) -> Result<()> {
        self.writer.follow(self.writer.subtarget.tables.frame.probe, &[named(limit)], |_| None)
    }

    /// Makes the prologue's second step, touching the stack on the way and as far as realignment may move it.
    fn probe_frame(&mut self, slack: i64) -> Result<()> {
        let (plan, stack) = (self.plan, self.writer.subtarget.tables.frame.stack_pointer);
        let limit = self.scratch.find(&self.writer).ok_or_else(|| self.writer.no_scratch())?;
        let depth = plan.unwind_depth(true);
        self.writer.add(limit, stack, plan.first_step - plan.size - slack, |_| Some(limit))?;
        depth.into_iter().for_each(|depth| self.cfi(Cfi::DefineFrame(limit, depth)));
        self.probe(limit)?;
        self.writer.add(stack, limit, slack, |_| Some(stack))?;
        depth.into_iter().for_each(|depth| self.cfi(Cfi::DefineFrame(stack, depth)));
        Ok(())
    }

    fn prologue(&mut self) -> Result<()> {
        let (plan, frame) = (self.plan, &self.writer.subtarget.tables.frame);
        let stack = frame.stack_pointer;
        (self.scratch.in_body, self.writer.place) = (false, Place::default());
        let (by_routine, moved) = plan.shared.map_or((0, plan.pushed), |shared| (shared.count, shared.bytes));
        if let Some(shared) = plan.shared {
            let call = self.writer.on_routine(shared.save.0, shared.save.1);
            self.writer.push(call);
            self.cfi(Cfi::DefineFrameOffset(moved));
        }
        self.move_stack(moved - plan.first_step, Some(plan.first_step))?;
        for save in &plan.saves[by_routine..] {
            let store = self.writer.transfer(save.spill.store, save.register);
            self.access(store, stack, plan.first_step + save.offset)?;
        }
        plan.describe_saves(&mut self.writer, true);
        if plan.demands.frame_pointer {
            self.add(frame.frame_pointer, stack, plan.first_step - plan.pointer_depth)?;
            self.cfi(Cfi::DefineFrame(frame.frame_pointer, plan.pointer_depth));
        }
        let slack = plan.demands.realignment.unwrap_or(0) as i64;
        if plan.probe_bytes.is_some_and(|most| plan.size + slack > most.into()) {
            self.probe_frame(slack)?;
        } else {
            self.move_stack(plan.first_step - plan.size, plan.unwind_depth(true))?;
        }
        if let Some(bytes) = plan.demands.realignment {
            let operands = [Operand::Register(stack, Role::Use), Operand::Immediate(bytes as i64)];
            self.writer.follow(frame.align, &operands, |writer| self.scratch.find(writer))?;
        }
        if plan.demands.base_pointer() {
            self.writer.copy(frame.base_pointer, stack)?;
        }
        self.scratch.in_body = true;
        Ok(())
    }

    fn epilogue(&mut self) -> Result<()> {
        let (plan, frame) = (self.plan, &self.writer.subtarget.tables.frame);
        let stack = frame.stack_pointer;
        self.scratch.in_body = false;
        if plan.demands.floats() {
            self.add(stack, frame.frame_pointer, plan.pointer_depth - plan.first_step)?;
        } else {
            self.move_stack(plan.size - plan.first_step, plan.unwind_depth(true).map(|_| plan.first_step))?;
        }
        if plan.demands.frame_pointer {
            self.cfi(Cfi::DefineFrame(stack, plan.first_step));
        }
        let (by_routine, moved) = plan.shared.map_or((0, plan.pushed), |shared| (shared.count, shared.bytes));
        for save in &plan.saves[by_routine..] {
            let load = self.writer.transfer(save.spill.load, save.register);
            self.access(load, stack, plan.first_step + save.offset)?;
        }
        plan.saves[by_routine..].iter().for_each(|save| self.cfi(Cfi::Restored(save.register)));
        self.move_stack(plan.first_step - moved, Some(moved))?;
        self.scratch.in_body = true;
        Ok(())
    }

    fn cfi(&mut self, directive: Cfi) {
        if self.plan.unwinds {
            self.writer.cfi(directive);
        }
    }

    fn add(&mut self, to: Register, from: Register, offset: i64) -> Result<()> {
        self.writer.add(to, from, offset, |writer| self.scratch.find(writer))
    }

    /// Adds to the stack pointer, and tells the unwinder its new depth if there is one.
    fn move_stack(&mut self, offset: i64, depth: Option<i64>) -> Result<()> {
        let stack = self.writer.subtarget.tables.frame.stack_pointer;
        self.add(stack, stack, offset)?;
        if let Some(depth) = depth.filter(|_| offset != 0) {
            self.cfi(Cfi::DefineFrameOffset(depth));
        }
        Ok(())
    }

    fn access_slot(&mut self, inst: Inst, slot: StackSlot, offset: i64) -> Result<()> {
        let (base, start) = self.plan.address(self.writer.subtarget, self.writer.function, slot);
        self.access(inst, base, start.wrapping_add(offset))
    }

    /// Writes an instruction with this as its `address`, whatever the offset.
    fn access(&mut self, inst: Inst, base: Register, offset: i64) -> Result<()> {
        let subtarget = self.writer.subtarget;
        let instruction = subtarget.tables.instruction(inst.opcode);
        let field = instruction.address.and_then(|(base, offset)| {
            let kind = instruction.operands[usize::from(offset)].immediate?;
            Some((usize::from(base), usize::from(offset), &subtarget.tables.immediates[kind.index()]))
        });
        let (base_index, offset_index, range) =
            field.ok_or_else(|| Error::at(inst.place, format!("`{}` takes no address", instruction.name)))?;
        let write = |writer: &mut Writer, base, offset| {
            let operands = writer.function.operands_of_mut(inst);
            operands[base_index] = Operand::Register(base, Role::Use);
            operands[offset_index] = Operand::Immediate(offset);
            writer.push(inst);
        };
        if range.accepts(offset, |condition| subtarget.holds(condition)) {
            write(&mut self.writer, base, offset);
            return Ok(());
        }
        let write_through = |writer: &mut Writer, scratch, offset: i64| {
            let near = near_part(subtarget, range, offset);
            writer.add(scratch, base, offset.wrapping_sub(near), |_| Some(scratch))?;
            write(writer, scratch, near);
            Ok(())
        };
        match self.scratch.find(&self.writer) {
            Some(scratch) => write_through(&mut self.writer, scratch, offset),
            None => self.with_borrowed(inst, base_index, |writer, scratch, pushed| {
                let moved = if base == subtarget.tables.frame.stack_pointer { pushed } else { 0 };
                write_through(writer, scratch, offset.wrapping_add(moved))
            }),
        }
    }

    /// Calls `write` with a register that the instruction does not name, and the bytes pushed to free it.
    fn with_borrowed(
        &mut self,
        inst: Inst,
        base_index: usize,
        write: impl FnOnce(&mut Writer, Register, i64) -> Result<()>,
    ) -> Result<()> {
        let (plan, writer) = (self.plan, &mut self.writer);
        let tables = writer.subtarget.tables;
        let stack = tables.frame.stack_pointer;
        let is_unnamed = |writer: &Writer, register| {
            !registers_of(writer.subtarget, writer.function, inst).any(|(named, _)| tables.overlap(named, register))
        };
        let loan = plan.loan(writer, plan.unwind_depth(true), |register| is_unnamed(writer, register))?;
        loan.push(writer)?;
        let reads_stack = (writer.function.operands_of(inst).iter().enumerate())
            .position(|(index, operand)| index != base_index && *operand == Operand::Register(stack, Role::Use));
        if let Some(index) = reads_stack {
            // The instruction has to see the stack pointer as it was, which takes a second register.
            let depth = loan.depth.map(|depth| depth + loan.bytes);
            let second = plan.loan(writer, depth, |other| other != loan.register && is_unnamed(writer, other))?;
            let pushed = loan.bytes + second.bytes;
            second.push(writer)?;
            writer.add(second.register, stack, pushed, |_| None)?;
            writer.function.operands_of_mut(inst)[index] = Operand::Register(second.register, Role::Use);
            write(writer, loan.register, pushed)?;
            second.pop(writer)?;
        } else {
            write(writer, loan.register, loan.bytes)?;
        }
        loan.pop(writer)
    }
}

/// The part of an offset to leave in the instruction, so that the rest is cheapest to add.
fn near_part(subtarget: &Subtarget, range: &Immediate, offset: i64) -> i64 {
    let span = i128::from(range.max) - i128::from(range.min) + i128::from(range.step);
    let low_bits = ((i128::from(offset) - i128::from(range.min)).rem_euclid(span) + i128::from(range.min)) as i64;
    [low_bits, offset.clamp(range.min, range.max)]
        .into_iter()
        .filter(|&near| range.accepts(near, |condition| subtarget.holds(condition)))
        .min_by_key(|&near| steps_to_add(subtarget, offset.wrapping_sub(near)))
        .unwrap_or(0)
}
