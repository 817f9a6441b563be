//! Selection on a target with waves, where one type has a class in each of several banks.
//!
//! A value is left in whichever bank its pattern gives, and each user moves it to the bank that it needs. Three kinds
//! of value are instead put off until they are used, so that they can be made in the right bank at once: constants,
//! tuples that are gathered from parts, and flags, which hardly any instruction leaves alone.

use cranelift_entity::EntityRef;
use girih_tables::{ClassId, Effect, Emit, Op, Opcode, Pattern, RegisterBank, Regroup, Role, Source, Type};

use super::instructions::Instance;
use super::{Choice, Location, Selection};
use crate::dag::{NO_VALUE, Spread};
use crate::ir::{Node, Value};
use crate::mir::{Constraint, Operand, VReg};

/// What selection keeps about banks.
#[derive(Default)]
pub(super) struct Transfers {
    /// For each constant, the node that stands for it in the lanes' own registers.
    twins: Vec<Value>,
    /// For each virtual register, its copy in another bank and the stretch in which that is good.
    copies: Vec<Option<(VReg, u32)>>,
    gathers: Vec<Gather>,
}

/// A tuple that has not been put together.
#[derive(Clone, Copy)]
struct Gather {
    opcode: Opcode,
    parts: [Location; 2],
}

impl Transfers {
    pub(super) fn clear(&mut self) {
        self.twins.clear();
        self.copies.clear();
        self.gathers.clear();
    }
}

/// The entry for a key in a table that grows as needed.
fn entry<T: Clone>(table: &mut Vec<T>, key: impl EntityRef, absent: T) -> &mut T {
    if table.len() <= key.index() {
        table.resize(key.index() + 64, absent);
    }
    &mut table[key.index()]
}

impl Selection<'_> {
    fn bank_of(&self, class: ClassId) -> RegisterBank {
        self.tables.class(class).bank()
    }

    fn class_in(&self, ty: Type, bank: RegisterBank) -> ClassId {
        self.subtarget.banks.class_in(ty, bank).unwrap_or_else(|| self.class_of(ty))
    }

    fn counterpart(&self, class: ClassId, bank: RegisterBank) -> ClassId {
        self.subtarget.banks.counterpart(class, bank).unwrap_or(self.tables.class(class).root)
    }

    /// The bank in which a node had best be computed.
    pub(super) fn best_bank(&self, value: Value) -> RegisterBank {
        let (node, spread) = (&self.dag.graph[value], self.dag.notes[value].spread);
        let is_scalar = spread == Spread::Scalar || spread == Spread::Unknown;
        match node.ty {
            Type::I1 if node.op == Op::CONST && !is_scalar => RegisterBank::Lane,
            Type::I1 if is_scalar && self.buffers.values[value.index()].is_tested => RegisterBank::Flag,
            Type::I1 => RegisterBank::Mask,
            _ if is_scalar => RegisterBank::Scalar,
            _ => RegisterBank::Lane,
        }
    }

    /// The class of a phi. Lanes that come at different times each have to bring their own `i1`.
    pub(super) fn class_of_phi(&self, phi: Value) -> ClassId {
        let (ty, note) = (self.dag.ty(phi), &self.dag.notes[phi]);
        let bank = match ty {
            Type::I1 if !self.dag.course.merges_lanes(note.home) => RegisterBank::Mask,
            _ if note.spread == Spread::Scalar => RegisterBank::Scalar,
            _ => RegisterBank::Lane,
        };
        self.class_in(ty, bank)
    }

    /// The class in which a value of some type can meet a constraint.
    pub(super) fn class_for(&self, ty: Type, constraint: Constraint) -> ClassId {
        let bank = match constraint {
            _ if !self.has_banks => return self.class_of(ty),
            Constraint::Class(class) => self.bank_of(class),
            Constraint::Fixed(register) if !self.subtarget.is_shared(register) => RegisterBank::Lane,
            Constraint::Fixed(_) if ty == Type::I1 => RegisterBank::Mask,
            Constraint::Fixed(_) => RegisterBank::Scalar,
        };
        self.class_in(ty, bank)
    }

    /// Notes the nodes that the pattern for a root wants in a flag, and whether it reads or gives one.
    #[inline]
    pub(super) fn note_flags(&mut self, root: Value, pattern: &Pattern, slots: &[Value]) {
        if pattern.reads_flag {
            self.choice(root).reads_flag = true;
            for read in pattern.reads.iter().filter(|read| read.in_flag && read.slot != 0) {
                let value = slots[usize::from(read.slot)];
                self.choice(value).is_tested |= !self.floats(value);
            }
        }
        if pattern.bank != Some(RegisterBank::Flag) {
            return;
        }
        let info = self.tables.op(self.dag.graph[root].op);
        self.choice(root).is_repeated = info.effect == Effect::Pure
            && info.results.len() == 1
            && self.dag.operands(root).iter().all(|&operand| self.dag.ty(operand) != Type::I1);
    }

    pub(super) fn is_repeated(&self, value: Value) -> bool {
        self.buffers.values[value.index()].is_repeated
    }

    /// A lane mask with the result of such a node.
    pub(super) fn repeat_as_mask(&mut self, value: Value) -> Location {
        let flag = self.repeat(value);
        self.settle(flag, self.class_in(Type::I1, RegisterBank::Mask))
    }

    /// Writes the pattern that was chosen for a node, and gives its first result without recording it.
    fn repeat(&mut self, value: Value) -> Location {
        self.write_chosen(value, &[]);
        self.choice(value).location.take().expect("a repeated node has a result")
    }

    /// Makes the addresses that a pattern reads. That may change a flag, so it cannot be left until the pattern has set one.
    pub(super) fn prepare_operands(&mut self, pattern: &Pattern, slots: &[Value]) {
        for emit in pattern.emits {
            for (source, info) in emit.operands.iter().zip(self.tables.instruction(emit.opcode).operands) {
                if let (Source::Slot(slot @ 1..), Some(_)) = (*source, info.class)
                    && let value = slots[usize::from(slot)]
                    && self.floats(value)
                    && self.dag.graph[value].op != Op::CONST
                {
                    self.location(value);
                }
            }
        }
    }

    /// Where a result of a pattern stays. A flag would not last.
    #[inline]
    pub(super) fn result_location(&mut self, value: Value, source: &Source, instance: &Instance) -> Location {
        match self.deferred(source, instance) {
            Location::Virtual(vreg)
                if self.bank_of(self.function.vregs[vreg]) == RegisterBank::Flag && !self.is_repeated(value) =>
            {
                Location::Virtual(self.convert(vreg, RegisterBank::Mask))
            }
            location => location,
        }
    }

    /// Where an operand of a pattern is, with a constant left for its user to make.
    #[inline]
    fn deferred(&mut self, source: &Source, instance: &Instance) -> Location {
        match *source {
            Source::Slot(slot) => self.deferred_value(instance.slots[usize::from(slot)]),
            Source::Materialized(ref ty, ref number) => Location::Constant(self.number_node(ty, number, instance)),
            _ => self.source_location(source, instance),
        }
    }

    pub(super) fn deferred_value(&mut self, value: Value) -> Location {
        if self.dag.graph[value].op == Op::CONST { Location::Constant(value) } else { self.location(value) }
    }

    /// Gets an operand of a pattern into a register of a class.
    #[inline(always)]
    pub(super) fn operand_in(&mut self, class: ClassId, source: &Source, instance: &Instance) -> Location {
        // Most are there already, and in a register of the same type.
        if let Source::Slot(slot) = *source
            && let Choice { location: Some(Location::Virtual(vreg)), stretch: Choice::FOREVER, .. } =
                *self.choice(instance.slots[usize::from(slot)])
            && self.function.vregs[vreg] == self.tables.class(class).root
        {
            return Location::Virtual(vreg);
        }
        self.move_operand(class, source, instance)
    }

    fn move_operand(&mut self, class: ClassId, source: &Source, instance: &Instance) -> Location {
        let location = match *source {
            Source::Slot(slot)
                if let value = instance.slots[usize::from(slot)]
                    && self.is_repeated(value) =>
            {
                self.repeat(value)
            }
            _ => self.deferred(source, instance),
        };
        self.settle(location, class)
    }

    /// A virtual register of a class with a value, for a phi or a convention to move it from.
    pub(super) fn register_in(&mut self, class: ClassId, value: Value) -> VReg {
        let location = match self.dag.graph[value].op {
            Op::POISON => return self.undefined(class),
            Op::CONST => {
                let constant = self.constant_for(self.bank_of(class), value);
                self.write_floating(constant, 0)
            }
            _ => self.location(value),
        };
        self.settle_virtual(location, class)
    }

    /// The node that stands for a constant in a bank.
    fn constant_for(&mut self, bank: RegisterBank, constant: Value) -> Value {
        if bank != RegisterBank::Lane {
            return constant;
        }
        if *entry(&mut self.buffers.transfers.twins, constant, NO_VALUE) == NO_VALUE {
            let twin = self.add_node(self.dag.graph[constant], &[]);
            self.dag.notes[twin].spread = Spread::Uniform;
            self.buffers.transfers.twins[constant.index()] = twin;
        }
        self.buffers.transfers.twins[constant.index()]
    }

    /// Gets a value into a virtual register of a class, or leaves it in a reserved one of the same bank.
    fn settle(&mut self, location: Location, class: ClassId) -> Location {
        let bank = self.bank_of(class);
        match location {
            Location::Virtual(vreg) => Location::Virtual(self.convert(vreg, bank)),
            Location::Fixed(register) if self.subtarget.is_shared(register) == self.tables.class(class).per_wave => {
                location
            }
            Location::Fixed(register) => Location::Virtual(self.copy_from(register, self.tables.class(class).root)),
            Location::Constant(value) => {
                let constant = self.constant_for(bank, value);
                let location = self.location(constant);
                self.settle(location, class)
            }
            // An instruction may be able to read the scalar tuple in place of its copy.
            Location::Gathered(_) if bank == RegisterBank::Lane && self.is_scalar(location) == Some(true) => {
                let scalar = self.settle(location, self.counterpart(class, RegisterBank::Scalar));
                self.settle(scalar, class)
            }
            Location::Gathered(index) => {
                let Gather { opcode, parts } = self.buffers.transfers.gathers[index as usize];
                let [low, high] = [0, 1].map(|part| {
                    let vreg = self.settle_virtual(parts[part], self.operand_class(opcode, part + 1, bank));
                    self.anywhere(vreg, Role::Use)
                });
                let whole = self.function.vregs.push(self.operand_class(opcode, 0, bank));
                self.push(opcode, [self.anywhere(whole, Role::Def), low, high]);
                Location::Virtual(whole)
            }
        }
    }

    /// Whether all of a value is in shared registers, unless it is made of constants alone.
    fn is_scalar(&self, location: Location) -> Option<bool> {
        match location {
            Location::Virtual(vreg) => Some(self.tables.class(self.function.vregs[vreg]).per_wave),
            Location::Fixed(register) => Some(self.subtarget.is_shared(register)),
            Location::Constant(_) => None,
            Location::Gathered(index) => {
                match self.buffers.transfers.gathers[index as usize].parts.map(|it| self.is_scalar(it)) {
                    [Some(low), Some(high)] => Some(low && high),
                    // A constant would have to be made and then copied.
                    [None, None] => None,
                    _ => Some(false),
                }
            }
        }
    }

    pub(super) fn settle_virtual(&mut self, location: Location, class: ClassId) -> VReg {
        match self.settle(location, class) {
            Location::Virtual(vreg) => vreg,
            Location::Fixed(register) => self.copy_from(register, self.tables.class(class).root),
            Location::Constant(_) | Location::Gathered(_) => unreachable!("what is settled is in a register"),
        }
    }

    /// The class that an operand of an instruction that regroups has in a bank.
    fn operand_class(&self, opcode: Opcode, operand: usize, bank: RegisterBank) -> ClassId {
        self.counterpart(
            self.tables.instruction(opcode).operands[operand].class.expect("its operands are registers"),
            bank,
        )
    }

    /// A virtual register with the value of another in a bank.
    fn convert(&mut self, vreg: VReg, to: RegisterBank) -> VReg {
        let (class, stretch) = (self.function.vregs[vreg], self.stretch);
        let from = self.bank_of(class);
        if from == to {
            return vreg;
        }
        if let Some((copy, good_in)) = *entry(&mut self.buffers.transfers.copies, vreg, None)
            && good_in == stretch
            && self.bank_of(self.function.vregs[copy]) == to
        {
            return copy;
        }
        let is_truth = [from, to].iter().any(|bank| matches!(bank, RegisterBank::Mask | RegisterBank::Flag));
        let opcode = match self.subtarget.banks.conversion(to, from) {
            _ if !is_truth => Opcode::COPY,
            Some(opcode) => opcode,
            None => {
                let mask = self.convert(vreg, RegisterBank::Mask);
                return self.convert(mask, to);
            }
        };
        let copy = self.function.vregs.push(self.counterpart(class, to));
        self.push(opcode, [self.anywhere(copy, Role::Def), self.anywhere(vreg, Role::Use)]);
        if to != RegisterBank::Flag {
            self.buffers.transfers.copies[vreg.index()] = Some((copy, stretch));
        }
        copy
    }

    /// Gives the output of an instruction that regroups, and writes it only if it takes apart what is in registers.
    pub(super) fn regroup(&mut self, emit: &Emit, regroup: Regroup, instance: &Instance) -> Location {
        let input = self.deferred(&emit.operands[1], instance);
        let Regroup::Extracts(first) = regroup else {
            let parts = [input, self.deferred(&emit.operands[2], instance)];
            self.buffers.transfers.gathers.push(Gather { opcode: emit.opcode, parts });
            return Location::Gathered(self.buffers.transfers.gathers.len() as u32 - 1);
        };
        let [part, whole] = [0, 1].map(|operand| self.operand_class(emit.opcode, operand, RegisterBank::Scalar));
        let bank = match input {
            Location::Virtual(vreg) => self.bank_of(self.function.vregs[vreg]),
            Location::Fixed(register) if !self.subtarget.is_shared(register) => RegisterBank::Lane,
            Location::Fixed(_) => RegisterBank::Scalar,
            Location::Constant(value) => {
                let bits = 8 * self.subtarget.class_bytes(part);
                let number = self.dag.graph[value].number() >> (u32::from(first) * bits).min(63);
                return Location::Constant(self.add_node(Node::constant(Type::int(bits), number), &[]));
            }
            Location::Gathered(index) => {
                let Gather { opcode, parts } = self.buffers.transfers.gathers[index as usize];
                let index = usize::from(first != 0);
                if self.operand_class(opcode, index + 1, RegisterBank::Scalar) == part {
                    return parts[index];
                }
                RegisterBank::Lane
            }
        };
        let whole = self.settle_virtual(input, self.counterpart(whole, bank));
        let part = self.function.vregs.push(self.counterpart(part, bank));
        self.push(emit.opcode, [self.anywhere(part, Role::Def), self.anywhere(whole, Role::Use)]);
        Location::Virtual(part)
    }

    /// Keeps a value in the lanes' own registers.
    pub(super) fn write_per_lane(&mut self, value: Value) {
        let vreg = self.register_in(self.class_in(self.dag.ty(value), RegisterBank::Lane), self.dag.operands(value)[0]);
        self.choice(value).location = Some(Location::Virtual(vreg));
    }

    /// If a node is a branch on which lanes may disagree: its test, and whether that is the inverse of the node's.
    pub(super) fn divergent_test(&self, branch: Value) -> Option<(Value, bool)> {
        let test = self.dag.operands(branch)[0];
        if !self.has_banks || self.dag.notes[test].spread != Spread::Divergent {
            return None;
        }
        Some(match *self.dag.operands(test) {
            [inverse, all] if self.dag.graph[test].op == Op::XOR && self.dag.constant(all) == Some(-1) => {
                (inverse, true)
            }
            _ => (test, false),
        })
    }

    /// Writes such a branch.
    pub(super) fn write_divergence(&mut self, (test, inverted): (Value, bool)) {
        let mask = self.register_in(self.class_in(Type::I1, RegisterBank::Mask), test);
        self.push(Opcode::DIVERGE, [self.anywhere(mask, Role::Use), Operand::Immediate(inverted.into())]);
    }
}
