//! Debug metadata in bitcode. A node's id is its number, under that of the function whose block has it, if one does.

use std::collections::hash_map::Entry as Slot;

use girih_runtime::debug::{Expression, Field, Instance, Key, Kind, Location, Node, NodeId};
use girih_runtime::ir::SymbolId;
use girih_runtime::{Error, Place, Result};
use rustc_hash::FxHashMap;

use super::body::BodyReader;
use super::codes::{block, function, metadata};
use super::metadata::{Metadata, View};
use super::stream::{Entry, Record};
use super::{Bodies, signed};
use crate::build::{self, Callee, Statement};
use crate::constant::{self, Operand};
use crate::debug::{Form, SCHEMAS};
use crate::types::Ty;

impl<'v> View<'v, '_> {
    pub(super) fn node_id(&self, number: u64) -> NodeId {
        let is_own = number >= self.module.metadata.count() as u64;
        NodeId(self.function.filter(|_| is_own).map_or(0, |id| u64::from(id.as_u32()) + 1) << 32 | number & 0xffff_ffff)
    }

    fn debug_node(&self, number: u64) -> Result<Node<'v>> {
        let mut numbers = vec![];
        let record = self.record(number as u32, &mut numbers)?;
        let record = record.ok_or_else(|| Error::new(format!("metadata {number} is not a node")))?;
        let node = |kind, fields| Ok(Node { kind, place: record.place(), fields });
        if let metadata::NODE | metadata::DISTINCT_NODE = record.code {
            let members = record.fields.iter().map(|&member| Ok((Key::Element, self.reference(member)?)));
            return node(Kind::Tuple, members.collect::<Result<_>>()?);
        }
        let Some(schema) = SCHEMAS.iter().find(|schema| schema.code == record.code) else {
            return node(Kind::Other, vec![]);
        };
        let present = schema.fields.iter().filter(|field| field.2 < record.fields.len());
        let mut fields: Vec<_> = present
            .map(|&(key, _, index, form)| Ok((key, self.field(record.fields, index, form)?)))
            .collect::<Result<_>>()?;
        if schema.kind == Kind::Expression {
            fields.extend(record.fields.iter().skip(1).map(|&number| (Key::Element, Field::Number(number.into()))));
        }
        node(schema.kind, fields)
    }

    fn field(&self, fields: &[u64], index: usize, form: Form) -> Result<Field<'v>> {
        let (number, has_bit) = (fields[index], |bit: u32| fields[0] >> bit & 1 == 1);
        Ok(match form {
            Form::Size(bit) if has_bit(bit) => self.field(fields, index, Form::Any)?,
            Form::Int | Form::Size(_) => Field::Number(number.into()),
            Form::Bit(bit) => Field::Number(has_bit(bit).into()),
            Form::Direct => Field::Node(self.node_id(number)),
            Form::Ref => self.reference(number)?,
            Form::Any => {
                match self.value((number as u32).wrapping_sub(1))?.map(|value| self.module.values.get(value as usize)) {
                    None => self.reference(number)?,
                    Some(Some(&Operand { ty, kind: constant::Kind::Number(bits) })) => {
                        let integer =
                            ty.machine().filter(|machine| machine.is_scalar_int() && !matches!(ty, Ty::Pointer { .. }));
                        integer.map_or(Field::Null, |ty| Field::Constant(bits, ty.width()))
                    }
                    Some(_) => Field::Null,
                }
            }
            Form::Wide => {
                let word = |at: usize| u128::from(signed(fields.get(index + at).copied().unwrap_or(0)) as u64);
                let (bits, spare) = (word(1) << 64 | word(0), 128 - fields[1].clamp(1, 128));
                Field::Number(if has_bit(1) { bits as i128 } else { (bits << spare) as i128 >> spare })
            }
        })
    }

    fn reference(&self, field: u64) -> Result<Field<'v>> {
        let Some(number) = field.checked_sub(1) else { return Ok(Field::Null) };
        Ok(self.text(number as u32).map_or(Field::Node(self.node_id(number)), |text| Field::Text(text.into())))
    }
}

/// The metadata of each function whose nodes have been asked for.
#[derive(Default)]
pub struct Blocks<'a>(FxHashMap<Option<SymbolId>, Metadata<'a>>);

impl<'a> Blocks<'a> {
    pub fn debug_node(&mut self, module: &'a Bodies<'a>, id: NodeId) -> Result<Node<'a>> {
        let function = ((id.0 >> 32) as u32).checked_sub(1).map(SymbolId::from_u32);
        let local = match self.0.entry(function) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(slot) => slot.insert(function.map_or(Ok(Metadata::default()), |id| module.own_metadata(id))?),
        };
        View { module, local, function }.debug_node(id.0 & 0xffff_ffff)
    }
}

impl<'a> Bodies<'a> {
    fn own_metadata(&self, function: SymbolId) -> Result<Metadata<'a>> {
        let (mut contents, mut fields) = (self.stream.open(self.definitions[&function].body), vec![]);
        while let Some(entry) = contents.next(&mut fields)? {
            if let Entry::Block(span) = entry
                && span.id == block::METADATA
            {
                return Metadata::read(&self.stream, span, |_| Ok(()));
            }
        }
        Ok(Metadata::default())
    }
}

/// What the debug records of a function refer back to.
#[derive(Default)]
pub struct Recent {
    /// The place of each instruction.
    pub places: Vec<Place>,
    /// That of the one before the last, passing over those that are only for debuggers.
    previous: Place,
    is_for_debuggers: bool,
    location: Option<Location>,
    /// What the last instruction says, which still needs its location.
    called: Option<Statement>,
}

impl Recent {
    pub fn begin_instruction(&mut self, place: Place) {
        if !std::mem::take(&mut self.is_for_debuggers) {
            self.previous = self.places.last().copied().unwrap_or_default();
        }
        self.called = None;
        self.places.push(place);
    }
}

impl BodyReader<'_> {
    /// Reads a record that tells of the last instruction, or of a variable just before it.
    pub(super) fn debug_record(&mut self, mut record: Record) -> Result<()> {
        let Some(&place) = self.debug.places.last() else { fail!("debug information comes before any instruction") };
        match record.code {
            function::LOCATION => {
                let ([line, column, scope, inlined_at], view) = (record.padded(), self.metadata()?);
                let id = |field: u64| field.checked_sub(1).map(|number| view.node_id(number));
                let scope = id(scope).map(|node| Instance { node, inlined_at: id(inlined_at) });
                self.debug.location = scope.map(|scope| Location { line: line as u32, column: column as u32, scope });
            }
            function::SAME_LOCATION => {}
            function::DEBUG_VALUE | function::DEBUG_DECLARE | function::DEBUG_ASSIGN | function::DEBUG_SIMPLE_VALUE => {
                let [location, variable, expression, value, id, to_address, address] = record.padded();
                let inlined_at = Location::of(&self.metadata()?.debug_node(location)?)?.scope.inlined_at;
                let mut statement =
                    self.statement(record.code, [value, variable, expression, id, address, to_address])?;
                statement.variable.inlined_at = inlined_at;
                self.builder.state(statement, self.debug.previous, place);
                return Ok(());
            }
            _ => return Ok(()),
        }
        match (self.debug.location, self.debug.called.take()) {
            (Some(location), Some(mut statement)) => {
                statement.variable.inlined_at = location.scope.inlined_at;
                self.builder.state(statement, self.debug.previous, place);
            }
            (Some(location), None) => self.builder.locate(place, location),
            (None, _) => {}
        }
        Ok(())
    }

    /// Notes a call whose arguments are the metadata with these numbers, if it is to an intrinsic for debuggers.
    pub(super) fn debug_call(&mut self, callee: Callee, arguments: &[u64]) -> Result<()> {
        let Callee::Value(Operand { kind: constant::Kind::Intrinsic(index), .. }) = callee else { return Ok(()) };
        let code = match &*self.builder.globals.intrinsics[index as usize].name {
            _ if !self.builder.has_debug_info() => return Ok(()),
            "llvm.dbg.value" => function::DEBUG_VALUE,
            "llvm.dbg.declare" => function::DEBUG_DECLARE,
            "llvm.dbg.assign" => function::DEBUG_ASSIGN,
            _ => return Ok(()),
        };
        self.debug.is_for_debuggers = true;
        self.debug.called =
            Some(self.statement(code, std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0)))?);
        Ok(())
    }

    /// A statement, but for where its variable is inlined, from operands in the order that text has them.
    fn statement(&mut self, code: u64, operands: [u64; 6]) -> Result<Statement> {
        let [value, variable, expression, id, address, to_address] = operands;
        let value = match code {
            function::DEBUG_SIMPLE_VALUE => self.values.get(self.values.next().wrapping_sub(value as u32).into()),
            _ => self.wrapped(value)?,
        };
        let address = if code == function::DEBUG_ASSIGN { self.wrapped(address)? } else { None };
        let view = self.metadata()?;
        let form = match code {
            function::DEBUG_DECLARE => build::Form::Declare,
            function::DEBUG_ASSIGN => {
                build::Form::Assign(view.node_id(id), address, Expression::of(&view.debug_node(to_address)?))
            }
            _ => build::Form::Value,
        };
        let variable = Instance { node: view.node_id(variable), inlined_at: None };
        Ok(Statement { variable, value, expression: Expression::of(&view.debug_node(expression)?), form })
    }

    fn wrapped(&mut self, number: u64) -> Result<Option<Operand>> {
        Ok(self.metadata()?.value(number as u32)?.and_then(|value| self.values.get(value)))
    }
}
