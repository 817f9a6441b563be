//! Writing the instructions of one node.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::{
    ClassId, Emit, Expr, Instruction, MAX_SLOTS, Op, Opcode, OperandInfo, Pattern, Register, Role, Source, Type,
    TypeExpr,
};

use super::{Choice, Location, Selection};
use crate::dag::{Matcher, NO_VALUE};
use crate::ir::{Block, Node, Reference, StackSlot, Value};
use crate::mir::{Constraint, Inst, Operand, VReg, slice};

/// How deeply patterns may make one constant from another.
const DEEPEST_CONSTANT: u32 = 6;

/// A pattern's match, while its instructions are written.
pub(super) struct Instance<'a> {
    pub(super) slots: &'a [Value],
    successors: &'a [Block],
    /// Where its temporaries begin in `Selector::temporaries`.
    temporaries: usize,
    /// How many patterns for constants it lies within.
    depth: u32,
    /// Whether some operand takes in a node as a modifier.
    absorbs: bool,
}

impl Selection<'_> {
    pub(super) fn class_of(&self, ty: Type) -> ClassId {
        self.subtarget.class_of(ty).expect("a selected value has a legal type")
    }

    pub(super) fn push(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Operand>) {
        let inst = self.function.make(opcode, operands, self.place);
        self.function.insts.push(inst);
    }

    pub(super) fn anywhere(&self, vreg: VReg, role: Role) -> Operand {
        Operand::Virtual { vreg, role, constraint: Constraint::Class(self.function.vregs[vreg]) }
    }

    /// Copies a reserved register to a new virtual one.
    pub(super) fn copy_from(&mut self, register: Register, class: ClassId) -> VReg {
        let copy = self.function.vregs.push(class);
        self.push(Opcode::COPY, [self.anywhere(copy, Role::Def), Operand::Register(register, Role::Use)]);
        copy
    }

    pub(super) fn undefined(&mut self, class: ClassId) -> VReg {
        let vreg = self.function.vregs.push(class);
        self.push(Opcode::UNDEFINED, [self.anywhere(vreg, Role::Def)]);
        vreg
    }

    #[inline]
    pub(super) fn write_node(&mut self, value: Value, successors: &[Block]) {
        let node = self.dag.graph[value];
        let (frame, has_frame) = (&self.tables.frame, || self.tables.object.declarations.is_none());
        self.place = self.dag.graph.places[value];
        match node.op {
            Op::BR | Op::UNREACHABLE | Op::RESULT => {}
            Op::FREEZE => self.choice(value).location = Some(self.location(self.dag.operands(value)[0])),
            Op::STACK_POINTER | Op::FRAME_POINTER if has_frame() => {
                let register = if node.op == Op::STACK_POINTER { frame.stack_pointer } else { frame.frame_pointer };
                let copy = self.copy_from(register, self.class_for(node.ty, Constraint::Fixed(register)));
                self.choice(value).location = Some(Location::Virtual(copy));
            }
            Op::SET_STACK_POINTER if has_frame() => {
                let (source, constraint) = (self.dag.operands(value)[0], Constraint::Fixed(frame.stack_pointer));
                let source = self.own_register(source, |it| it.class_for(it.dag.ty(source), constraint));
                self.push(
                    Opcode::COPY,
                    [Operand::Register(frame.stack_pointer, Role::Def), self.anywhere(source, Role::Use)],
                );
            }
            Op::PARAM | Op::INLINE_ASM | Op::CALL_SCOPE => {
                let site = self.bind(&node);
                let opcode = match node.op {
                    Op::PARAM => Opcode::ENTRY,
                    Op::INLINE_ASM => Opcode::INLINE_ASM,
                    _ => Opcode::CALL_SCOPE,
                };
                self.push(opcode, []);
                self.add_bound(site);
            }
            Op::RET | Op::CALL | Op::CALL_INDIRECT | Op::TAIL_CALL | Op::TAIL_CALL_INDIRECT => {
                let site = self.bind(&node);
                self.write_pattern(value, successors);
                self.add_bound(site);
                self.begin_stretch();
            }
            Op::PER_LANE => self.write_per_lane(value),
            Op::BRCOND if let Some(test) = self.divergent_test(value) => self.write_divergence(test),
            _ => self.write_pattern(value, successors),
        }
    }

    /// Gives registers to the operands that a convention or constraints add to a node's instruction, where they lie.
    fn bind(&mut self, node: &Node) -> Range<u32> {
        let site = self.dag.sites[node.payload() as usize].clone();
        for index in site.clone().map(|index| index as usize) {
            let Operand::Virtual { mut vreg, role, constraint } = self.dag.bindings[index] else { continue };
            let value = Value::new(vreg.index());
            let class = |it: &Self| it.class_for(it.dag.ty(value), constraint);
            if role == Role::Use {
                vreg = self.own_register(value, class);
            } else {
                vreg = self.function.vregs.push(class(self));
                self.choice(value).location = Some(Location::Virtual(vreg));
            }
            self.dag.bindings[index] = Operand::Virtual { vreg, role, constraint };
        }
        site
    }

    /// Adds those operands to the last instruction.
    fn add_bound(&mut self, site: Range<u32>) {
        self.function.insts.last_mut().expect("such a node is an instruction").count += site.len() as u16;
        self.function.operands.extend_from_slice(slice(&self.dag.bindings, &site));
    }

    /// Writes the pattern that was chosen for a value, and records where its results are.
    #[inline]
    pub(super) fn write_pattern(&mut self, value: Value, successors: &[Block]) {
        if !self.is_repeated(value) {
            self.write_chosen(value, successors);
        }
    }

    /// The same, even for a value that is written anew for each user.
    #[inline]
    pub(super) fn write_chosen(&mut self, value: Value, successors: &[Block]) {
        let Choice { pattern, slots, .. } = *self.choice(value);
        let pattern = &self.tables.plan.patterns[usize::from(pattern)];
        self.instantiate(pattern, value, &self.matched[slots as usize..], successors, 0);
    }

    /// Selects and writes a floating node.
    pub(super) fn write_floating(&mut self, value: Value, depth: u32) -> Location {
        let mut slots = [NO_VALUE; MAX_SLOTS];
        let (matcher, patterns) = (Matcher::new(self.dag, self.context), self.tables.plan.patterns);
        let mut pattern = &patterns[usize::from(self.best_pattern(&matcher, value, &mut slots))];
        if depth >= DEEPEST_CONSTANT {
            // The pattern that covers a constant has no checks, and needs no other constant of its type.
            let candidates = matcher.case(self.dag.notes[value].case).patterns.iter().rev();
            let existing = candidates.filter(|candidate| self.subtarget.holds(candidate.when));
            let mut existing = existing.map(|candidate| &patterns[usize::from(candidate.rule)]);
            pattern = existing.find(|pattern| pattern.checks.is_empty()).unwrap_or(pattern);
        }
        // The result is the caller's alone, so any location that the node had is put back.
        let shared = self.choice(value).location;
        self.instantiate(pattern, value, &slots, &[], depth);
        std::mem::replace(&mut self.choice(value).location, shared).expect("a floating node has a result")
    }

    fn instantiate(&mut self, pattern: &Pattern, value: Value, slots: &[Value], successors: &[Block], depth: u32) {
        let Choice { reads_flag, absorbs, .. } = *self.choice(value);
        // The pattern of a floating node is chosen only now, so nothing has been noted about it.
        if reads_flag || self.has_banks && self.floats(value) {
            self.prepare_operands(pattern, slots);
        }
        let instance = Instance { slots, successors, temporaries: self.buffers.temporaries.len(), depth, absorbs };
        let start = self.function.insts.len();
        for emit in pattern.emits {
            self.write_instruction(emit, &instance);
        }
        if let Some(origins) = &mut self.function.origins
            && let Some(index) = self.tables.plan.patterns.element_offset(pattern)
        {
            origins.add_pattern(index as u16, self.function.insts.get(start..).unwrap_or_default());
        }
        for (index, source) in pattern.results.iter().enumerate() {
            let result = Value::new(value.index() + index);
            let location = if self.has_banks {
                self.result_location(result, source, &instance)
            } else {
                self.source_location(source, &instance)
            };
            self.choice(result).location = Some(location);
        }
        self.buffers.temporaries.truncate(instance.temporaries);
    }

    #[inline(always)]
    fn write_instruction(&mut self, emit: &Emit, instance: &Instance) {
        let instruction = self.tables.instruction(emit.opcode);
        if let (Some(regroup), &[Source::Temporary(output), ..]) = (instruction.regroups, emit.operands) {
            let location = self.regroup(emit, regroup, instance);
            return self.set_temporary(instance.temporaries + usize::from(output), location);
        }
        let mut first = self.function.operands.len();
        for (index, (source, info)) in emit.operands.iter().zip(instruction.operands).enumerate() {
            if instance.absorbs
                && let Some(operand) = self.modified_operand(emit, index, instance.slots)
            {
                self.add_operand(operand, &mut first, index);
                continue;
            }
            // Each kind has its own push, which is shorter than one for them all.
            let location = match *source {
                Source::Immediate(ref expr) => {
                    let number = Matcher::new(self.dag, self.context).number(expr, instance.slots);
                    self.add_operand(Operand::Immediate(number as i64), &mut first, index);
                    continue;
                }
                Source::Temporary(temporary) if info.role != Role::Use => {
                    let location = Location::Virtual(self.function.vregs.push(self.tables.class(class_of(info)).root));
                    self.set_temporary(instance.temporaries + usize::from(temporary), location);
                    location
                }
                _ if let Some(operand) = self.direct_operand(instruction, (index, info), source, instance) => {
                    self.add_operand(operand, &mut first, index);
                    continue;
                }
                _ if self.has_banks => self.operand_in(class_of(info), source, instance),
                _ => self.source_location(source, instance),
            };
            let vreg = match location {
                Location::Virtual(vreg) => vreg,
                Location::Fixed(register) if self.may_name(instruction, index, register) => {
                    self.add_operand(Operand::Register(register, Role::Use), &mut first, index);
                    continue;
                }
                Location::Fixed(register) => self.copy_from(register, self.tables.class(class_of(info)).root),
                Location::Constant(_) | Location::Gathered(_) => unreachable!("an operand is in a register"),
            };
            match *self.tables.class(class_of(info)).members {
                // The allocator would not offer it, but lets an operand ask for it.
                [only] if self.subtarget.is_reserved(only) => {
                    let constraint = Constraint::Fixed(only);
                    self.add_operand(Operand::Virtual { vreg, role: info.role, constraint }, &mut first, index);
                }
                _ => {
                    let constraint = Constraint::Class(class_of(info));
                    self.add_operand(Operand::Virtual { vreg, role: info.role, constraint }, &mut first, index);
                }
            }
        }
        let (count, first) = (emit.operands.len() as u16, first as u32);
        self.function.insts.push(Inst { opcode: emit.opcode, count, first, place: self.place });
    }

    /// Writes the operand with an index of an instruction whose operands begin at `first`.
    #[inline(always)]
    fn add_operand(&mut self, operand: Operand, first: &mut usize, index: usize) {
        // Getting it may have written other instructions, whose operands now lie in the way.
        if self.function.operands.len() != *first + index {
            *first = self.move_operands(*first..*first + index);
        }
        self.function.operands.push(operand);
    }

    #[inline(never)]
    fn move_operands(&mut self, earlier: Range<usize>) -> usize {
        let (operands, first) = (&mut self.function.operands, earlier.len());
        earlier.for_each(|at| operands.push(operands[at]));
        operands.len() - first
    }

    /// An operand that needs no register of its own.
    #[inline(always)]
    fn direct_operand(
        &mut self,
        instruction: &Instruction,
        (index, info): (usize, &OperandInfo),
        source: &Source,
        instance: &Instance,
    ) -> Option<Operand> {
        let node_in = |slot: u8| &self.dag.graph[instance.slots[usize::from(slot)]];
        let is_base = instruction.address.is_some_and(|(base, _)| usize::from(base) == index);
        Some(match *source {
            Source::Slot(slot) if is_base && node_in(slot).op == Op::SLOT => {
                Operand::Slot(StackSlot::from_u32(node_in(slot).payload()))
            }
            Source::Slot(slot)
                if info.immediate.is_some()
                    && node_in(slot).op == Op::CONST
                    && self.is_free_immediate(instruction, info, node_in(slot)) =>
            {
                Operand::Immediate(node_in(slot).number())
            }
            Source::Symbol(slot, relocation) => {
                let symbol = node_in(slot);
                Operand::Symbol { reference: symbol.reference(), offset: symbol.number() as i32, relocation }
            }
            Source::Pool(slot, relocation) => {
                Operand::Symbol { reference: self.pool(*node_in(slot)), offset: 0, relocation }
            }
            Source::Successor(way) => Operand::Block(instance.successors[usize::from(way)]),
            Source::Register(register) => Operand::Register(register, info.role),
            _ => return None,
        })
    }

    /// Whether the input with an index may be a reserved register itself.
    fn may_name(&self, instruction: &Instruction, index: usize, register: Register) -> bool {
        let is_tied = instruction.operands.iter().any(|other| other.role == Role::TiedDef(index as u8));
        let class = class_of(&instruction.operands[index]);
        !is_tied && (class == self.tables.class(class).root || self.tables.class(class).members.contains(&register))
    }

    #[inline]
    fn set_temporary(&mut self, index: usize, location: Location) {
        let temporaries = &mut self.buffers.temporaries;
        while temporaries.len() < index {
            temporaries.push(location);
        }
        if index == temporaries.len() { temporaries.push(location) } else { temporaries[index] = location }
    }

    /// Whether a constant can stand in place of a register, whatever the other operands are. Folding takes in the rest.
    fn is_free_immediate(&self, instruction: &Instruction, operand: &OperandInfo, constant: &Node) -> bool {
        let (Some(class), Some(kind)) = (operand.class, operand.immediate) else { return false };
        let has_code = || self.tables.immediates[kind.index()].code_of(constant.number()).is_some();
        // How a register holds an `i1` depends on its bank.
        (self.tables.class(class).virtual_prefix.is_some()
            || !instruction.forms.is_empty() && constant.ty != Type::I1 && has_code())
            && self.subtarget.accepts(kind, constant.number())
    }

    #[inline(always)]
    pub(super) fn source_location(&mut self, source: &Source, instance: &Instance) -> Location {
        match *source {
            Source::Slot(slot) => self.location(instance.slots[usize::from(slot)]),
            Source::Register(register) => Location::Fixed(register),
            Source::Temporary(temporary) => self.buffers.temporaries[instance.temporaries + usize::from(temporary)],
            Source::Materialized(ref ty, ref number) => self.materialize_number(ty, number, instance),
            _ => unreachable!("the checker lets only values and registers stand for a register"),
        }
    }

    /// A node for a number that a pattern needs in a register.
    pub(super) fn number_node(&mut self, ty: &TypeExpr, number: &Expr, instance: &Instance) -> Value {
        let matcher = Matcher::new(self.dag, self.context);
        let constant = Node::constant(matcher.ty(ty, instance.slots), matcher.number(number, instance.slots) as i64);
        self.add_node(constant, &[])
    }

    fn materialize_number(&mut self, ty: &TypeExpr, number: &Expr, instance: &Instance) -> Location {
        let constant = self.number_node(ty, number, instance);
        let is_within_constant = self.dag.graph[instance.slots[0]].op == Op::CONST;
        if is_within_constant { self.write_floating(constant, instance.depth + 1) } else { self.location(constant) }
    }

    fn pool(&mut self, constant: Node) -> Reference {
        let mut bytes = i128::from(constant.number()).to_le_bytes()[..constant.ty.bytes() as usize].to_vec();
        if self.tables.big_endian {
            bytes.reverse();
        }
        let pool = &mut self.function.pool;
        let index = self.buffers.pooled.entry(bytes).or_insert_with_key(|bytes| {
            pool.push(bytes.clone());
            pool.len() as u32 - 1
        });
        Reference::Pool(*index)
    }
}

#[inline(always)]
fn class_of(operand: &OperandInfo) -> ClassId {
    operand.class.expect("the checker lets a value stand only where a register may")
}
