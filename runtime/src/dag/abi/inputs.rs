//! The values that a kernel is launched with, and that calls pass on beside their arguments.

use cranelift_entity::EntityRef;
use girih_tables::{BitField, Input, InputSource, Launch, Need, Op, Register, Type};

use super::InRegisters;
use crate::dag::{Builder, Facts};
use crate::ir::{Block, FunctionAttributes, Reference, SymbolId, Value};
use crate::links::BlockAddress;

/// Whether a function promises that it does without an input.
fn disclaims(attributes: &FunctionAttributes, input: &Input) -> bool {
    input.unneeded.is_some_and(|name| attributes.strings.get(name).is_some())
}

impl Builder<'_> {
    /// The inputs that exist and that this function may need, with their indices.
    fn possible_inputs(&self, launch: &Launch) -> impl Iterator<Item = (u8, &'static Input)> + use<'_> {
        (0..).zip(launch.inputs).filter(|(_, input)| self.subtarget.holds(input.when) && !self.does_without(input))
    }

    /// A kernel may disclaim what it is always given, and still use it.
    fn does_without(&self, input: &Input) -> bool {
        let is_sure = self.function.needs.is_kernel && matches!(input.need, Need::Always | Need::Padded(_));
        !is_sure && disclaims(self.attributes, input)
    }

    /// The value of an op, if it reads an input.
    #[cold]
    pub(in crate::dag) fn read_input(&mut self, launch: &Launch, op: Op, ty: Type) -> Option<Value> {
        let index = launch.inputs.iter().position(|input| input.op == Some(op) && self.subtarget.holds(input.when))?;
        Some(self.input(launch, index as u8, ty))
    }

    pub(super) fn input(&mut self, launch: &Launch, index: u8, ty: Type) -> Value {
        let input = &launch.inputs[usize::from(index)];
        self.function.usage.inputs_read |= 1 << index;
        match self.source_of(input) {
            InputSource::Zero => self.constant(ty, 0),
            InputSource::BlockBytes => {
                self.constant(ty, self.context.links.block_memory.size(self.own_symbol()).into())
            }
            InputSource::AfterParameters(alignment) => {
                self.parameter_address(launch, self.function.usage.parameter_bytes().next_multiple_of(alignment.into()))
            }
            InputSource::Row(_) => {
                let known = self.incoming.row.iter().find(|&&(known, _)| known == index).map(|&(_, value)| value);
                known.unwrap_or_else(|| {
                    let value = self.arriving_late(ty);
                    self.incoming.row.push((index, value));
                    value
                })
            }
            InputSource::Field(BitField { register, shift }) => {
                let whole = self.arrival_in(launch, register, ty);
                let shifted = self.apply_constant(Op::LSHR, whole, shift.into());
                input.bits.map_or(shifted, |bits| self.apply_constant(Op::ZEXT_INREG, shifted, bits.into()))
            }
        }
    }

    fn own_symbol(&self) -> SymbolId {
        self.function.symbol.expect("the pipeline names the function")
    }

    fn source_of(&self, input: &Input) -> InputSource {
        match input.passed {
            _ if self.function.needs.is_kernel => input.source,
            Some(field) => InputSource::Field(field),
            None => InputSource::Zero,
        }
    }

    /// A value that is in a register at the entry, and that is asked for after the parameters.
    pub(super) fn arriving_late(&mut self, ty: Type) -> Value {
        let value = self.arriving(ty);
        self.dag.notes[value].home = Block::new(0);
        value
    }

    /// What a register holds at the entry.
    fn arrival_in(&mut self, launch: &Launch, register: Register, ty: Type) -> Value {
        if let Some(&(value, _)) = self.incoming.arrivals.iter().find(|&&(_, known)| known == register) {
            return value;
        }
        let value = self.arriving_late(ty);
        self.incoming.arrivals.push((value, register));
        // A launch leaves the fields that a kernel does not ask for as zeros.
        let top = |(_, input): (u8, &Input)| match input.source {
            InputSource::Field(field) if field.register == register => {
                Some(input.bits.map_or(ty.width(), |bits| u32::from(field.shift + bits)))
            }
            _ => None,
        };
        if let Some(width) =
            self.possible_inputs(launch).filter_map(top).max().filter(|_| self.function.needs.is_kernel)
        {
            self.dag.notes[value].facts = Facts::zero_extended(ty.width(), width);
        }
        value
    }

    /// Adds to a call's registers the inputs that its callee may need.
    pub(super) fn pass_inputs(&mut self, launch: &Launch, callee: Option<SymbolId>, registers: &mut InRegisters) {
        let promises = callee.and_then(|callee| self.context.module.attributes_of(callee));
        let is_needed = |(_, input): &(u8, &Input)| !promises.is_some_and(|promises| disclaims(promises, input));
        let needed: Vec<_> = self.possible_inputs(launch).filter(is_needed).collect();
        for (index, input) in needed {
            let (Some(field), Some(op)) = (input.passed, input.op) else { continue };
            let ty = self.subtarget.fixed_type(&self.tables.op(op).results[0]);
            let value = match self.source_of(input) {
                // It is already where it has to be among its neighbours.
                InputSource::Field(own) if own.shift == field.shift => {
                    self.function.usage.inputs_read |= 1 << index;
                    self.arrival_in(launch, own.register, ty)
                }
                _ => {
                    let value = self.input(launch, index, ty);
                    self.apply_constant(Op::SHL, value, field.shift.into())
                }
            };
            match registers.iter().position(|&(_, register)| register == field.register) {
                Some(at) if registers[at].0 != value => {
                    registers[at].0 = self.apply(Op::OR, ty, &[registers[at].0, value])
                }
                Some(_) => {}
                None => registers.push((value, field.register)),
            }
        }
    }

    /// Gives the inputs of a kernel's row their registers, now that it is known which are read.
    pub(super) fn close_row(&mut self, launch: &Launch) {
        let tables = self.tables;
        let needs = &self.function.needs;
        let has_addresses = needs.calls || needs.dynamic_stack || !self.function.slots.is_empty();
        let read = self.function.usage.inputs_read;
        let existing = (0..).zip(launch.inputs).filter(|(_, input)| self.subtarget.holds(input.when));
        let given = existing.filter_map(|(index, input): (u8, _)| {
            let is_given = match input.need {
                _ if read >> index & 1 != 0 => true,
                Need::Never => false,
                Need::StackAddresses => has_addresses && !disclaims(self.attributes, input),
                Need::Always | Need::Padded(_) | Need::Stack => true,
            };
            is_given.then_some((index, input))
        });
        let given: Vec<_> = given.collect();
        let width = |input: &Input| match input.source {
            InputSource::Row(class) => tables.register(tables.class(class).members[0]).unit_count.into(),
            _ => 0u16,
        };
        let start = tables.register(launch.row).first_unit;
        let mut next = start;
        for (position, &(index, input)) in given.iter().enumerate() {
            if let Need::Padded(end) = input.need {
                let rest = given[position..].iter().filter(|(_, it)| it.need != Need::Stack).map(|(_, it)| width(it));
                next = next.max((start + u16::from(end)).saturating_sub(rest.sum()));
            }
            let register = match input.source {
                InputSource::Field(field) => field.register,
                InputSource::Row(class) => {
                    let members = tables.class(class).members.iter().copied();
                    let later = members.filter(|&member| tables.register(member).first_unit >= next);
                    let Some(first) = later.min_by_key(|&member| tables.register(member).first_unit) else {
                        return self.refuse(format!("no register is left for the input `{}`", input.name));
                    };
                    next = tables.register(first).units().end as u16;
                    first
                }
                _ => continue,
            };
            self.function.usage.given.push((index, register));
            let arrived = self.incoming.row.iter().find(|&&(read, _)| read == index);
            self.incoming.arrivals.extend(arrived.map(|&(_, value)| (value, register)));
        }
    }

    /// The address of something in the memory that a block shares.
    #[cold]
    pub(in crate::dag) fn block_address(&mut self, launch: &Launch, variable: SymbolId, ty: Type) -> Value {
        match self.context.links.block_memory.address(self.context.module, self.own_symbol(), variable) {
            BlockAddress::At(address) => self.constant(ty, address.into()),
            BlockAddress::Unallocated => {
                self.apply(launch.trap, Type::NONE, &[]);
                self.constant(ty, 0)
            }
        }
    }

    /// The symbol of the module that a value of the input is, if it is one.
    pub(super) fn symbol_named_by(&self, value: Value) -> Option<SymbolId> {
        let node = &self.body.graph[value];
        match (node.op == Op::SYMBOL && node.number() == 0).then(|| node.reference()) {
            Some(Reference::Global(symbol)) => Some(symbol),
            _ => None,
        }
    }
}
