//! Debug information, from what the input says of its source to what the finished code says. See `docs/debugging.md`.
//!
//! Every instruction keeps the place in the input that it came from, so no pass has to know of any of this.

mod flags;
mod metadata;
mod moves;
mod parameters;
mod source;
mod variables;

use std::ops::Range;

use girih_tables::{Opcode, Register};

pub use self::flags::*;
pub use self::metadata::*;
pub(crate) use self::moves::Moves;
pub use self::source::*;
use crate::frame::Plan;
use crate::ir::Body;
use crate::{Subtarget, mir};

/// What a finished function's instructions have to do with the source.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// The index of each instruction at which the location changes, and the new one.
    pub rows: Vec<(u32, Location)>,
    /// The variables that the function mentions.
    pub variables: Vec<Variable>,
}

/// A variable, and the parts of it that can be found, in the order of their bits.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Which.
    pub instance: Instance,
    /// The parts.
    pub pieces: Vec<Piece>,
}

/// A variable or a part of one.
#[derive(Clone, Debug)]
pub struct Piece {
    /// Whether the expression gives its address.
    pub is_address: bool,
    /// How to get it from the operand.
    pub expression: Expression,
    /// Where the operand is, in order.
    pub homes: Vec<(Range<Point>, Home)>,
}

/// A point in a finished function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    /// The index of an instruction, or the number of them.
    pub index: u32,
    /// Whether it is one byte into that instruction. A range that ends there has the instruction's start, where
    /// execution can stop, but not the end of a call, which is where a backtrace looks.
    pub is_within: bool,
}

impl Point {
    /// The start of an instruction.
    pub fn before(index: u32) -> Point {
        Point { index, is_within: false }
    }
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In a register.
    Register(Register),
    /// In memory, at this address.
    Stored(FrameAddress),
    /// It is this address.
    Address(FrameAddress),
    /// It is this number.
    Constant(i64),
}

/// An address in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameAddress {
    /// The register that it is counted from, if not from the canonical frame address.
    pub base: Option<Register>,
    /// The number to add.
    pub offset: i64,
}

impl FrameAddress {
    /// That at an offset from the canonical frame address.
    pub fn at(offset: i64) -> FrameAddress {
        FrameAddress { base: None, offset }
    }
}

impl SourceMap {
    /// Relates a finished function to its source, if its body says anything of that.
    pub(crate) fn add(subtarget: &Subtarget, body: &Body, function: &mut mir::Function, frame: &Plan, moves: &Moves) {
        if body.debug.locations.is_empty() && body.debug.records.is_empty() {
            return;
        }
        let variables = variables::locate(subtarget, body, function, frame, moves);
        function.insts.iter_mut().for_each(|inst| inst.place = moves.in_input(inst.place));
        function.source_map = SourceMap::of_lines(body, function).map(|map| SourceMap { variables, ..map });
    }

    /// Where each instruction of a finished function comes from, and nothing of variables.
    pub(crate) fn of_lines(body: &Body, function: &mir::Function) -> Option<SourceMap> {
        let rows = (!body.debug.locations.is_empty()).then(|| rows(&body.debug.locations, function))?;
        (!rows.is_empty()).then_some(SourceMap { rows, variables: vec![] })
    }
}

fn rows(locations: &[(crate::Place, Location)], function: &mir::Function) -> Vec<(u32, Location)> {
    let mut rows: Vec<(u32, Location)> = vec![];
    for &block in &function.order {
        let code = function.blocks[block].insts.clone().zip(function.insts_of(block));
        for (count, (index, inst)) in code.filter(|(_, inst)| inst.opcode != Opcode::CFI).enumerate() {
            let last = rows.last().map(|&(_, location)| location);
            let location = match locations.binary_search_by_key(&inst.place.0, |(place, _)| place.0) {
                Ok(found) => Some(locations[found].1),
                // What was written just before a block need not be what runs before it.
                Err(_) if count == 0 => last.map(|last| Location { line: 0, column: 0, ..last }),
                Err(_) => last,
            };
            rows.extend(location.filter(|_| location != last).map(|location| (index, location)));
        }
    }
    rows
}
