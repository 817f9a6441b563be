//! Decides which variables can be found. A location is right wherever it is given, and otherwise there is none.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::parameters::Parameters;
use super::{Claim, Home, Moves, Operand, Piece, Point, Record, Variable};
use crate::frame::Plan;
use crate::ir::{Block, Body};
use crate::{Place, Subtarget, mir};

/// The most parts of one variable that are followed.
const MAX_PIECES: usize = 64;

pub(super) fn locate(
    subtarget: &Subtarget,
    body: &Body,
    function: &mir::Function,
    frame: &Plan,
    moves: &Moves,
) -> Vec<Variable> {
    let mut records: Vec<_> = body.debug.records.iter().collect();
    records.sort_by_key(|record| record.variable);
    let mut groups: Vec<_> = records.chunk_by(|first, second| first.variable == second.variable).collect();
    // Ids differ between text and bitcode, and the order of the records does not.
    groups.sort_by_key(|group| std::ptr::from_ref(group[0]));

    let terminator = body.graph.values(Block::new(0)).last();
    let entry_end = terminator.map(|value| body.graph.places[value]).unwrap_or_default();
    let parameters = Parameters::new(subtarget, function, frame, moves);
    let finder = Finder { subtarget, function, frame, moves, entry_end, parameters };
    // Without call-frame information, a debugger could not find the frame or its registers.
    let can_find = subtarget.tables.object.return_column.is_some();
    let variable = |group: &[&Record]| Variable {
        instance: group[0].variable,
        pieces: if can_find { finder.pieces(group) } else { vec![] },
    };
    groups.into_iter().map(variable).collect()
}

struct Finder<'a> {
    subtarget: &'a Subtarget,
    function: &'a mir::Function,
    frame: &'a Plan,
    moves: &'a Moves,
    /// The place of the last instruction of the input's first block.
    entry_end: Place,
    parameters: Parameters<'a>,
}

impl Finder<'_> {
    /// The parts that can be found of the variable that has these records.
    fn pieces(&self, records: &[&Record]) -> Vec<Piece> {
        let is_stored = |record: &&Record| record.claim == Claim::Assigned { is_stored: true };
        if records.iter().all(is_stored) {
            let whole = records.iter().find(|record| record.expression.fragment.is_none());
            return whole.and_then(|record| self.piece(record, None)).into_iter().collect();
        }
        let mut firsts: Vec<&Record> = vec![];
        for record in records {
            if firsts.len() < MAX_PIECES && !firsts.iter().any(|first| first.expression.overlaps(&record.expression)) {
                firsts.push(record);
            }
        }
        firsts.sort_by_key(|first| first.expression.fragment.as_ref().map(|bits| bits.start));
        let piece = |first: &Record| {
            let differs = |other: &&&Record| {
                other.expression.overlaps(&first.expression)
                    && (other.claim, other.operand, &other.expression)
                        != (first.claim, first.operand, &first.expression)
            };
            let change = records.iter().find(differs).map(|other| other.place);
            match first.claim {
                Claim::Address if change.is_none() => self.piece(first, None),
                Claim::Value if first.place.0 <= self.entry_end.0 => self.piece(first, change),
                _ => None,
            }
        };
        firsts.into_iter().filter_map(piece).collect()
    }

    /// What a record gives, if nothing overrides it before some place.
    fn piece(&self, record: &Record, change: Option<Place>) -> Option<Piece> {
        record.expression.steps.as_ref()?;
        let end = Point::before(self.function.insts.len() as u32);
        let throughout = |home| vec![(Point::before(0)..end, home)];
        let mut homes = match record.operand? {
            Operand::Constant(bits) => throughout(Home::Constant(bits)),
            Operand::Slot(slot) => {
                throughout(Home::Address(self.frame.address_of(self.subtarget, self.function, slot)?))
            }
            Operand::Parameter(part) => match (*self.function.arrivals.get(part as usize)?)? {
                Home::Register(register) => self.parameters.follow(register),
                home => throughout(home),
            },
        };
        if let Some(change) = change {
            let end = self.first_after(Place(change.0.min(self.entry_end.0)));
            homes.retain_mut(|(range, _): &mut (Range<Point>, _)| {
                range.end = range.end.min(end);
                range.start < range.end
            });
        }
        let piece = Piece { is_address: record.claim != Claim::Value, expression: record.expression.clone(), homes };
        Some(piece).filter(|piece| !piece.homes.is_empty())
    }

    /// The point in the first block up to which everything comes from before a place.
    fn first_after(&self, place: Place) -> Point {
        let insts = self.function.insts_of(self.function.order[0]);
        match insts.iter().position(|inst| self.moves.in_input(inst.place).0 >= place.0) {
            Some(index) => Point::before(index as u32),
            None => Point::before(insts.len() as u32),
        }
    }
}
