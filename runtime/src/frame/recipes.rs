//! Writes the small pieces of code that the description has recipes for.

use girih_tables::{MachineRule, Opcode, Register, Role, Spill};

use crate::mir::{Inst, Operand};
use crate::peephole::{Writer, first_match};
use crate::{Error, Result, Subtarget};

pub(super) fn named(register: Register) -> Operand {
    Operand::Register(register, Role::Use)
}

/// How to store and load as much of a register as fits in so many bytes.
pub(super) fn spill_for(subtarget: &Subtarget, register: Register, bytes: u64) -> Result<&'static Spill> {
    (subtarget.tables.frame.spills.iter())
        .filter(|spill| spill.registers.contains(register) && subtarget.holds(spill.when))
        .map(|spill| (u64::from(subtarget.class_bytes(spill.class)), spill))
        .filter(|&(size, _)| size <= bytes)
        .max_by_key(|&(size, _)| size)
        .map(|(_, spill)| spill)
        .ok_or_else(|| Error::new(format!("`{}` cannot be saved", subtarget.tables.register(register).name)))
}

/// How many instructions it takes to add a number to the stack pointer.
pub(super) fn steps_to_add(subtarget: &Subtarget, offset: i64) -> usize {
    let frame = &subtarget.tables.frame;
    let pointer = named(frame.stack_pointer);
    first_match(subtarget, frame.add, &[pointer, pointer, Operand::Immediate(offset)])
        .map_or(usize::MAX, |arm| arm.emits.len())
}

impl Writer<'_> {
    /// Follows a recipe. `scratch` is asked for a register only if the arm needs one.
    #[inline]
    pub fn follow(
        &mut self,
        recipe: &'static [MachineRule],
        operands: &[Operand],
        scratch: impl FnOnce(&Self) -> Option<Register>,
    ) -> Result<()> {
        let Some(arm) = first_match(self.subtarget, recipe, operands) else {
            let name = |operand: &Operand| match *operand {
                Operand::Register(register, _) => Some(self.subtarget.tables.register(register).name),
                _ => None,
            };
            let names: Vec<_> = operands.iter().filter_map(name).collect();
            return Err(Error::at(self.place, format!("no instruction connects `{}`", names.join("` and `"))));
        };
        let slots = self.function.operands.len() as u32;
        self.function.operands.extend_from_slice(operands);
        if arm.uses(operands.len() as u8) {
            let scratch = scratch(self).ok_or_else(|| self.no_scratch())?;
            self.function.operands.push(named(scratch));
        }
        self.write(arm.emits, slots);
        Ok(())
    }

    pub(super) fn no_scratch(&self) -> Error {
        Error::at(self.place, "too many registers are reserved to leave one for addressing this function's frame")
    }

    pub(super) fn copy(&mut self, to: Register, from: Register) -> Result<()> {
        if to == from {
            return Ok(());
        }
        self.follow(self.subtarget.tables.frame.copy, &[named(to), named(from)], |_| None)
    }

    pub(super) fn add(
        &mut self,
        to: Register,
        from: Register,
        offset: i64,
        scratch: impl FnOnce(&Self) -> Option<Register>,
    ) -> Result<()> {
        if offset == 0 {
            return self.copy(to, from);
        }
        self.follow(self.subtarget.tables.frame.add, &[named(to), named(from), Operand::Immediate(offset)], scratch)
    }

    /// Makes the store or the load of a [`Spill`], at the stack pointer.
    #[inline]
    pub(super) fn transfer(&mut self, opcode: Opcode, register: Register) -> Inst {
        let tables = self.subtarget.tables;
        let instruction = tables.instruction(opcode);
        let operands = (0..).zip(instruction.operands).map(|(index, declared)| match instruction.address {
            Some((base, _)) if base == index => named(tables.frame.stack_pointer),
            Some((_, offset)) if offset == index => Operand::Immediate(0),
            _ => Operand::Register(register, declared.role),
        });
        self.function.make(opcode, operands, self.place)
    }
}
