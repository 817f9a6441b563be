//! The locations of instructions, and the records that say where variables are.

use girih_runtime::Place;
use girih_runtime::debug::{self, Claim, Expression, Instance, Location, NodeId, Record};
use girih_runtime::ir::StackSlot;
use girih_tables::Op;
use rustc_hash::FxHashMap;

use super::Builder;
use crate::constant::{Kind, Operand};

/// A record about a variable, or a call to the intrinsic that older input has in its place.
pub struct Statement {
    pub variable: Instance,
    pub value: Option<Operand>,
    pub expression: Expression,
    pub form: Form,
}

pub enum Form {
    Value,
    Declare,
    /// The id of the instruction that stores the value, the address, and what to do to that.
    Assign(NodeId, Option<Operand>, Expression),
}

/// What waits for the end of a function, since bitcode only then says which instruction has which id.
#[derive(Default)]
pub struct Assignments {
    /// The index of a record, its id, and the place that its store has to have, unless any will do.
    records: Vec<(usize, NodeId, Option<Place>)>,
    stores: FxHashMap<NodeId, Vec<Place>>,
}

impl Assignments {
    pub fn clear(&mut self) {
        self.records.clear();
        self.stores.clear();
    }
}

impl Builder<'_> {
    /// Whether the module has debug information that is to be kept.
    #[inline]
    pub fn has_debug_info(&self) -> bool {
        self.globals.module.debug.is_present()
    }

    /// Gives the instruction at a place its location in the source.
    pub fn locate(&mut self, instruction: Place, location: Location) {
        self.body.debug.locations.push((instruction, location));
    }

    /// Gives the instruction at a place the id that records of assignments know it by.
    pub fn identify(&mut self, instruction: Place, id: NodeId) {
        self.buffers.assignments.stores.entry(id).or_default().push(instruction);
    }

    /// Adds a statement that comes after the instruction at one place, and is at another or just before it.
    pub fn state(&mut self, statement: Statement, after: Place, place: Place) {
        let Statement { variable, value, expression, form } = statement;
        let (claim, operand, expression) = match form {
            Form::Value => (Claim::Value, value, expression),
            Form::Declare => (Claim::Address, value, expression),
            Form::Assign(id, address, to_address) => {
                // A store that has moved leaves memory wrong for a while. That of no value may be anywhere.
                let has_value = !value.is_some_and(|value| value.kind == Kind::Poison);
                if !address.is_some_and(|address| address.kind == Kind::Poison) {
                    self.buffers.assignments.records.push((
                        self.body.debug.records.len(),
                        id,
                        has_value.then_some(after),
                    ));
                }
                (Claim::Assigned { is_stored: false }, address, Expression { steps: to_address.steps, ..expression })
            }
        };
        let operand = operand.and_then(|operand| match operand.kind {
            Kind::Number(bits) if operand.ty.machine().is_some_and(|ty| !ty.is_vector() && ty.width() <= 64) => {
                // A debugger reads a `bool` as a whole byte.
                Some(debug::Operand::Constant(if operand.ty.machine()?.width() == 1 { bits & 1 } else { bits }))
            }
            Kind::Node(value) => match &self.body.graph[value] {
                node if node.op == Op::SLOT => Some(debug::Operand::Slot(StackSlot::from_u32(node.payload()))),
                node if node.op == Op::PARAM => Some(debug::Operand::Parameter(node.payload())),
                _ => None,
            },
            _ => None,
        });
        self.body.debug.records.push(Record { place, variable, claim, operand, expression });
    }

    pub(super) fn settle_assignments(&mut self) {
        let Assignments { records, stores } = &self.buffers.assignments;
        for &(index, id, place) in records {
            let is_at =
                |places: &Vec<Place>| place.is_none_or(|at| places.binary_search_by_key(&at.0, |it| it.0).is_ok());
            self.body.debug.records[index].claim = Claim::Assigned { is_stored: stores.get(&id).is_some_and(is_at) };
        }
    }
}
