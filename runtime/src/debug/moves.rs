//! Keeps track of copies and spills while they are turned into the target's instructions.
//!
//! Each gets a place of its own, beyond any input, which whatever is made of it inherits.

use girih_tables::{Opcode, Register};

use crate::ir::StackSlot;
use crate::mir::{Function, Operand};
use crate::{Error, Place};

/// Input is smaller than this.
const FIRST_PLACE: u32 = 1 << 31;

/// Something that can hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    Register(Register),
    Slot(StackSlot),
}

/// A copy or a spill.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub from: Register,
    pub to: Holder,
    place: Place,
}

/// The copies and spills of one function.
#[derive(Default)]
pub(crate) struct Moves(Vec<Move>);

impl Moves {
    /// Notes those of a function that has just been allocated, if anything is said of its parameters.
    pub fn tag(function: &mut Function) -> Moves {
        let mut moves = vec![];
        for index in 0..if function.arrivals.is_empty() { 0 } else { function.insts.len() } {
            let inst = function.insts[index];
            let (from, to) = match (inst.opcode, function.operands_of(inst)) {
                (Opcode::COPY, &[Operand::Register(to, _), Operand::Register(from, _)]) => (from, Holder::Register(to)),
                (Opcode::SPILL, &[Operand::Register(from, _), Operand::Slot(to)]) => (from, Holder::Slot(to)),
                _ => continue,
            };
            function.insts[index].place = Place(FIRST_PLACE + moves.len() as u32);
            moves.push(Move { from, to, place: inst.place });
        }
        Moves(moves)
    }

    /// The one that an instruction with this place comes from.
    pub(super) fn at(&self, place: Place) -> Option<Move> {
        self.0.get(place.0.checked_sub(FIRST_PLACE)? as usize).copied()
    }

    /// The place in the input that one stands for.
    pub(super) fn in_input(&self, place: Place) -> Place {
        self.at(place).map_or(place, |own| own.place)
    }

    /// Gives an error a place in the input.
    pub fn restore(&self, error: Error) -> Error {
        error.place().map_or(error.clone(), |place| Error::at(self.in_input(place), error.message()))
    }
}
