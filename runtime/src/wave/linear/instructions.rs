//! The instructions on masks.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::{Opcode, Role, Wave};

use super::graph::LinearGraph;
use super::in_role;
use crate::Place;
use crate::ir::Block;
use crate::mir::{Constraint, Function, Inst, Operand};
use crate::wave::masks::{Home, Homes};
use crate::wave::schedule::MaskId;

/// The lanes in which a test holds, or those in which it does not.
#[derive(Clone, Copy)]
pub struct Side {
    /// The test.
    pub test: Operand,
    /// Which.
    pub holds: bool,
}

/// Appends instructions to the open block of a graph.
pub struct Writer<'a> {
    /// The target's instructions.
    pub wave: &'a Wave,
    /// Where the masks are.
    pub homes: &'a Homes,
    /// The function, whose blocks are still the logical ones.
    pub function: &'a mut Function,
    /// The graph.
    pub graph: &'a mut LinearGraph,
    /// Where the instructions are said to come from.
    pub place: Place,
}

impl Writer<'_> {
    /// Appends an instruction.
    pub fn push(&mut self, inst: Inst) {
        self.graph.insts.push(inst);
    }

    /// Appends some of the function's own.
    pub fn copy(&mut self, insts: Range<u32>) {
        let insts = crate::mir::slice(&self.function.insts, &insts);
        self.place = insts.last().map_or(self.place, |last| last.place);
        self.graph.insts.extend_from_slice(insts);
    }

    fn write<const N: usize>(&mut self, opcode: Opcode, operands: [Operand; N]) {
        let inst = self.function.make(opcode, operands, self.place);
        self.push(inst);
    }

    fn active(&self) -> Operand {
        Operand::Register(self.wave.active, Role::Use)
    }

    fn temporary(&mut self) -> Operand {
        let vreg = self.function.vregs.push(self.wave.masks);
        Operand::Virtual { vreg, role: Role::Def, constraint: Constraint::Class(self.wave.masks) }
    }

    /// An operand with the value of a mask.
    fn read(&mut self, mask: MaskId) -> Operand {
        match self.homes.of(mask) {
            Home::Register(register) => Operand::Register(register, Role::Use),
            Home::Slot(slot) => {
                let temporary = self.temporary();
                self.write(Opcode::RELOAD, [temporary, Operand::Slot(slot)]);
                in_role(temporary, Role::Use)
            }
        }
    }

    /// Sets a mask to what `compute` leaves in the output that it is given.
    fn assign(&mut self, mask: MaskId, compute: impl FnOnce(&mut Self, Operand)) {
        match self.homes.of(mask) {
            Home::Register(register) => compute(self, Operand::Register(register, Role::Def)),
            Home::Slot(slot) => {
                let temporary = self.temporary();
                compute(self, temporary);
                self.write(Opcode::SPILL, [in_role(temporary, Role::Use), Operand::Slot(slot)]);
            }
        }
    }

    /// Sets an output to some lanes, or to those of them that are on one side.
    fn select(&mut self, to: Operand, lanes: Operand, side: Option<Side>) {
        match side {
            None => self.write(Opcode::COPY, [to, lanes]),
            Some(Side { test, holds }) => {
                self.write(if holds { self.wave.both } else { self.wave.except }, [to, lanes, test])
            }
        }
    }

    /// Empties a mask.
    pub fn clear(&mut self, mask: MaskId) {
        self.assign(mask, |writer, to| writer.write(writer.wave.none, [to]));
    }

    /// Sets a mask to the active lanes, or to those of them that are on one side.
    pub fn set(&mut self, mask: MaskId, side: Option<Side>) {
        self.assign(mask, |writer, to| writer.select(to, writer.active(), side));
    }

    /// Adds the same to a mask.
    pub fn add(&mut self, mask: MaskId, side: Option<Side>) {
        let mut lanes = self.active();
        if side.is_some() {
            let temporary = self.temporary();
            self.select(temporary, lanes, side);
            lanes = in_role(temporary, Role::Use);
        }
        let before = self.read(mask);
        self.assign(mask, |writer, to| writer.write(writer.wave.either, [to, before, lanes]));
    }

    /// Makes active the lanes of a mask, or those of them that are on one side.
    pub fn activate(&mut self, mask: MaskId, side: Option<Side>) {
        let lanes = self.read(mask);
        self.select(in_role(self.active(), Role::Def), lanes, side);
    }

    /// Switches off the lanes that are not on one side, and may keep those that were active in a mask.
    pub fn narrow(&mut self, side: Side, kept: Option<MaskId>) {
        let Some(mask) = kept else { return self.select(in_role(self.active(), Role::Def), self.active(), Some(side)) };
        let opcode = if side.holds { self.wave.narrow } else { self.wave.narrow_except };
        self.assign(mask, |writer, to| writer.write(opcode, [to, side.test]));
    }

    /// Branches to the first successor if no lane is active.
    pub fn skip(&mut self) {
        self.write(self.wave.skip, [Operand::Block(Block::new(0))]);
    }
}
