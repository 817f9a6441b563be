//! Describes the frame to an unwinder, and borrows registers by pushing them.

use girih_tables::Register;

use super::Plan;
use super::recipes::spill_for;
use crate::mir::Cfi;
use crate::peephole::Writer;
use crate::{Result, Subtarget};

/// A register whose value waits on top of the stack. Pushing needs no slot, so it works at any point of any frame.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    pub register: Register,
    /// How far the stack pointer moves.
    pub bytes: i64,
    /// The offset of the canonical frame address before the push, if the unwinder follows the stack pointer.
    pub depth: Option<i64>,
}

impl Plan {
    /// The offset that the unwinder adds to the stack pointer, inside or outside the frame, if it uses that at all.
    pub fn unwind_depth(&self, framed: bool) -> Option<i64> {
        (self.unwinds && !(framed && self.demands.frame_pointer)).then_some(if framed {
            self.size
        } else {
            self.pushed
        })
    }

    /// Tells the unwinder that the code from here on is inside the frame, or outside it.
    pub fn describe(&self, writer: &mut Writer, framed: bool) {
        if !self.unwinds {
            return;
        }
        let frame = &writer.subtarget.tables.frame;
        writer.cfi(match self.unwind_depth(framed) {
            Some(depth) => Cfi::DefineFrame(frame.stack_pointer, depth),
            None => Cfi::DefineFrame(frame.frame_pointer, self.pointer_depth),
        });
        self.describe_saves(writer, framed);
    }

    pub(super) fn describe_saves(&self, writer: &mut Writer, saved: bool) {
        for save in self.saves.iter().filter(|_| self.unwinds) {
            writer.cfi(if saved { Cfi::Saved(save.register, save.offset) } else { Cfi::Restored(save.register) });
        }
    }

    /// The registers of the scratch class that the allocator may use.
    pub(super) fn allocatable(&self, subtarget: &Subtarget) -> impl Iterator<Item = Register> {
        let tables = subtarget.tables;
        tables.class(tables.frame.scratch).members.iter().copied().filter(move |&register| {
            !subtarget.is_reserved(register) && !tables.register(register).zero && !self.reserved.contains(&register)
        })
    }

    /// Chooses a register to borrow, among those that `suits` accepts. It is one that the unwinder has no use for.
    pub fn loan(&self, writer: &Writer, depth: Option<i64>, suits: impl Fn(Register) -> bool) -> Result<Loan> {
        let subtarget = writer.subtarget;
        let register = (self.allocatable(subtarget))
            .find(|&register| (self.interrupt.is_some() || !self.is_preserved(subtarget, register)) && suits(register))
            .ok_or_else(|| writer.no_scratch())?;
        let bytes = u64::from(subtarget.class_bytes(subtarget.tables.frame.scratch));
        Ok(Loan { register, bytes: bytes.next_multiple_of(self.demands.alignment) as i64, depth })
    }
}

impl Loan {
    pub fn push(self, writer: &mut Writer) -> Result<()> {
        let stack = writer.subtarget.tables.frame.stack_pointer;
        writer.add(stack, stack, -self.bytes, |_| None)?;
        self.describe(writer, true);
        let store =
            writer.transfer(spill_for(writer.subtarget, self.register, self.bytes as u64)?.store, self.register);
        writer.push(store);
        Ok(())
    }

    pub fn pop(self, writer: &mut Writer) -> Result<()> {
        let stack = writer.subtarget.tables.frame.stack_pointer;
        let load = writer.transfer(spill_for(writer.subtarget, self.register, self.bytes as u64)?.load, self.register);
        writer.push(load);
        writer.add(stack, stack, self.bytes, |_| None)?;
        self.describe(writer, false);
        Ok(())
    }

    /// Tells the unwinder whether the register is on the stack in the code from here on.
    pub fn describe(self, writer: &mut Writer, pushed: bool) {
        if let Some(depth) = self.depth {
            writer.cfi(Cfi::DefineFrameOffset(if pushed { depth + self.bytes } else { depth }));
        }
    }
}
