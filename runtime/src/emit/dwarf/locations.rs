//! The expressions that tell a debugger where a variable is.

use std::collections::hash_map::Entry as Slot;
use std::ops::Range;

use gimli::constants as dw;
use gimli::write::{AttributeValue, Expression, Location, LocationList};
use girih_tables::Sharing;
use rustc_hash::FxHashMap;

use super::Function;
use super::units::{Entry, Units};
use crate::Result;
use crate::debug::{self, FrameAddress, Home, Key, Piece, Point, Step};
use crate::emit::column;

/// A location that is put together from those of a variable's parts, in the order of their bits.
#[derive(Default)]
struct Composite {
    expression: Expression,
    /// How many bits it has covered, or all if it has the whole.
    covered: u64,
}

impl Composite {
    /// Adds a part, unless it overlaps the last.
    fn add(&mut self, bits: &Option<Range<u64>>, locate: impl FnOnce(&mut Expression)) {
        let Range { start, end } = bits.clone().unwrap_or(0..u64::MAX);
        if start < self.covered || start == end {
            return;
        }
        self.end_piece(start);
        locate(&mut self.expression);
        if bits.is_some() {
            self.end_piece(end);
        }
        self.covered = end;
    }

    fn end_piece(&mut self, end: u64) {
        match end - std::mem::replace(&mut self.covered, end) {
            0 => {}
            bits if bits % 8 == 0 => self.expression.op_piece(bits / 8),
            bits => self.expression.op_bit_piece(bits, 0),
        }
    }

    fn finish(self) -> Option<Expression> {
        (self.covered != 0).then_some(self.expression)
    }
}

fn follow(expression: &mut Expression, steps: &[Step]) {
    for step in steps {
        match *step {
            Step::Add(number @ 0..) => expression.op_plus_uconst(number as u64),
            Step::Add(number) => {
                expression.op_consts(number);
                expression.op(dw::DW_OP_plus);
            }
            Step::Load => expression.op_deref(),
            Step::Push(number) => expression.op_constu(number),
            Step::IsValue => expression.op(dw::DW_OP_stack_value),
        }
    }
}

/// The steps that DWARF takes from a piece's operand, or none if the operand is itself the value.
fn steps_of(piece: &Piece) -> Option<Option<&[Step]>> {
    match piece.expression.steps.as_deref()? {
        steps if piece.is_address => Some(Some(steps)),
        [] | [Step::IsValue] => Some(None),
        [address @ .., Step::Load] => Some(Some(address)),
        steps @ [.., Step::IsValue] => Some(Some(steps)),
        _ => None,
    }
}

impl Units<'_, '_> {
    /// Says where the pieces of a function's variable are, at each point where any can be found.
    pub fn set_location(&mut self, entry: Entry, function: &Function, pieces: &[Piece]) {
        let homes = pieces.iter().flat_map(|piece| &piece.homes);
        let mut points: Vec<_> = homes.flat_map(|(range, _)| [range.start, range.end]).collect();
        points.sort_unstable();
        points.dedup();
        let mut list = vec![];
        for &[start, end] in points.array_windows() {
            let Some(data) = self.location_at(start, pieces) else { continue };
            if [start, end] == [0, function.mapped.end].map(Point::before) {
                return self.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(data));
            }
            let [begin, end] =
                [start, end].map(|point| self.code_address(function, point.index, point.is_within.into()));
            list.push(Location::StartEnd { begin, end, data });
        }
        if !list.is_empty() {
            let id = self.dwarf.units.get_mut(entry.unit).locations.add(LocationList(list));
            self.set(entry, dw::DW_AT_location, AttributeValue::LocationListRef(id));
        }
    }

    fn location_at(&self, point: Point, pieces: &[Piece]) -> Option<Expression> {
        let mut location = Composite::default();
        for piece in pieces {
            let next = piece.homes.get(piece.homes.partition_point(|(range, _)| range.end <= point));
            if let (Some(&(_, home)), Some(steps)) = (next.filter(|(range, _)| range.start <= point), steps_of(piece)) {
                location.add(&piece.expression.fragment, |expression| self.locate(expression, home, steps));
            }
        }
        location.finish()
    }

    fn locate(&self, expression: &mut Expression, home: Home, steps: Option<&[Step]>) {
        let tables = self.emitter.subtarget.tables;
        let number = |register| gimli::Register(column(tables, register));
        let push = |expression: &mut Expression, FrameAddress { base, offset }| match base {
            Some(base) => expression.op_breg(number(base), offset),
            None => expression.op_fbreg(offset),
        };
        match (home, steps) {
            (Home::Register(register), None) => return expression.op_reg(number(register)),
            (Home::Stored(address), None) => return push(expression, address),
            (Home::Constant(bits), None) => {
                let bytes = if tables.big_endian { bits.to_be_bytes() } else { bits.to_le_bytes() };
                return expression.op_implicit_value(bytes.into());
            }
            (Home::Register(register), _) => expression.op_breg(number(register), 0),
            (Home::Stored(address), _) => {
                push(expression, address);
                expression.op_deref();
            }
            (Home::Address(address), _) => push(expression, address),
            (Home::Constant(bits), _) => expression.op_consts(bits),
        }
        follow(expression, steps.unwrap_or(&[Step::IsValue]));
    }

    /// Gives each unit's variables their entries, with the addresses of the symbols that hold them.
    pub fn global_variables(&mut self) -> Result<()> {
        let (module, tables) = (self.emitter.module, self.emitter.subtarget.tables);
        // Any other has an address for each thread or block.
        let symbols: FxHashMap<_, _> = (module.debug.variables.iter().copied())
            .filter(|&(_, id)| {
                let symbol = &module.symbols[id];
                let is_shared = tables.spaces[usize::from(symbol.space)].sharing == Sharing::Device;
                symbol.is_defined() && symbol.thread_local.is_none() && is_shared
            })
            .collect();
        let (mut variables, mut indices) = (vec![], FxHashMap::default());
        for (unit, node) in self.list.clone() {
            for id in self.scopes.list(&node, Key::Globals)?.into_iter().flatten() {
                let pair = self.scopes.node(id)?;
                let (Some(variable), Some(expression)) = (pair.link(Key::Var), pair.link(Key::Expr)) else { continue };
                if let Slot::Vacant(slot) = indices.entry(variable) {
                    slot.insert(variables.len());
                    variables.push((self.entry(unit, variable)?, vec![]));
                }
                variables[indices[&variable]]
                    .1
                    .push((symbols.get(&id), debug::Expression::of(&self.scopes.node(expression)?)));
            }
        }
        for (entry, mut parts) in variables {
            parts.sort_by_key(|(_, expression)| expression.fragment.as_ref().map(|bits| bits.start));
            let mut location = Composite::default();
            for (symbol, debug::Expression { steps, fragment }) in parts {
                let address = match (symbol, steps.as_deref()) {
                    (_, Some([Step::Push(_), Step::IsValue])) => None,
                    (Some(&symbol), Some(_)) => Some(self.address(symbol.into(), 0)),
                    _ => continue,
                };
                location.add(&fragment, |expression| {
                    address.into_iter().for_each(|address| expression.op_addr(address));
                    follow(expression, &steps.unwrap_or_default());
                });
            }
            if let Some((entry, location)) = entry.zip(location.finish()) {
                self.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(location));
            }
        }
        Ok(())
    }
}
