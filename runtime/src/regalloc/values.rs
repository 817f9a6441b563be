//! Where each value is defined and used.

use std::ops::{Index, Range};

use cranelift_entity::PrimaryMap;
use girih_tables::{ClassId, Effect, Opcode, Register, Role, Tables};

use super::machine::Machine;
use super::timeline::{Entrance, Pos, Span, Timeline};
use super::units::Unit;
use crate::mir::{Constraint, Function, Inst, Operand, Phi, VReg};

/// With so many uses, one definition and reloads are shorter than several instructions at each.
const WORTH_KEEPING: usize = 3;

/// How a value comes to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is not allocated: it has no definition, or its class is virtual.
    Ignored,
    /// It is another name for this value, which has replaced it.
    Alias(VReg),
    /// An instruction computes it, or a phi that the scan treats as one.
    Computed,
    /// It is a phi of a join, whose inputs start at this index.
    Phi(u32),
    /// The instruction with this index computes it from nothing, and is repeated wherever the value is needed.
    Remade(u32),
    /// It may be anything at each use.
    Undefined,
}

/// A virtual register.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// Its class.
    pub class: ClassId,
    /// How it comes to be.
    pub origin: Origin,
    /// Where it is defined.
    pub def: Pos,
    /// The register that its definition has to write.
    pub fixed: Option<Unit>,
    /// Whether it is used outside the block that defines it.
    pub travels: bool,
    /// Whether it is used after a call that comes after its definition.
    pub crosses_call: bool,
    /// Whether it is an input of a phi.
    pub feeds_phi: bool,
    /// Whether it is a part of a tuple.
    pub is_part: bool,
    /// The index of its first use, or [`NO_USE`].
    pub first_use: u32,
    /// The index of its last.
    pub last_use: u32,
}

impl Value {
    /// Whether it never needs a spill slot.
    #[inline]
    pub fn is_remade(&self) -> bool {
        matches!(self.origin, Origin::Remade(_) | Origin::Undefined)
    }

    /// Whether anything reads it.
    #[inline]
    pub fn is_used(&self) -> bool {
        self.first_use != NO_USE
    }
}

/// A use of a value. A value's uses are linked in order of position.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// Where it is.
    pub pos: Pos,
    /// The index of the next.
    pub next: u32,
    /// What it would like the value's register to be.
    pub wish: Wish,
}

/// What a use would like a value's register to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    /// Anything in a class.
    Any,
    /// This one, which it has to be.
    Fixed(Unit),
    /// That of this phi, which the value is an input of.
    Phi(VReg),
}

impl Use {
    /// The register that it has to read.
    #[inline]
    pub fn fixed(&self) -> Option<Unit> {
        if let Wish::Fixed(unit) = self.wish { Some(unit) } else { None }
    }
}

/// The index of the use that ends every list, which is at the end of time.
pub const NO_USE: u32 = 0;

/// What the scan has to do with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Drop it.
    Folded,
    /// Drop it, unless the plan wants this value of it in a register from here on.
    Remakes(VReg),
    /// Keep it: it has nothing to do with this round.
    Foreign,
    /// Give it members of classes, of which it writes one at most.
    Plain,
    /// The same, if no flag is live: it overwrites them.
    Flagging,
    /// The same as for a plain one, where some operands are tuples.
    Tupled,
    /// Meet its constraints.
    Constrained,
}

/// An operand whose parts have to lie side by side, anywhere in a class.
#[derive(Clone, Debug)]
pub struct Group {
    /// Its instruction.
    pub pos: Pos,
    /// The class.
    pub class: ClassId,
    /// Whether it is read or written.
    pub role: Role,
    /// A range of `Function::parts`.
    pub parts: Range<u32>,
}

/// What the tuples of one instruction amount to.
#[derive(Clone, Copy, Default)]
struct Tuples {
    any: bool,
    written: bool,
    /// Whether one is fixed, tied or written early, or several are written.
    constrained: bool,
}

/// The values of a function.
#[derive(Default)]
pub struct Values {
    /// The values.
    pub all: PrimaryMap<VReg, Value>,
    /// What they refer to as uses.
    pub uses: Vec<Use>,
    /// The shape of the instruction at each position.
    pub shapes: Vec<Shape>,
    /// The values that are used outside their blocks.
    pub travellers: Vec<VReg>,
    /// The values that are defined in particular registers.
    pub fixed_definitions: Vec<(VReg, Unit)>,
    /// The values that are used in particular registers, and where.
    pub fixed_uses: Vec<(VReg, Unit, Pos)>,
    /// The output and the input of each tie.
    pub ties: Vec<(VReg, VReg)>,
    /// The registers that instructions overwrite, apart from their outputs and conventions.
    pub clobbers: Vec<(Pos, Register)>,
    /// The operands that are tuples.
    pub groups: Vec<Group>,
    /// The position of the last call that has been passed.
    last_call: Pos,
}

impl Values {
    /// Walks a function, replacing each copied value with its source.
    pub fn collect<const W: usize>(&mut self, machine: &Machine<W>, timeline: &Timeline, function: &mut Function) {
        self.all.clear();
        self.all.extend(function.vregs.values().map(|&class| Value {
            class,
            origin: Origin::Ignored,
            def: 0,
            fixed: None,
            travels: false,
            crosses_call: false,
            feeds_phi: false,
            is_part: false,
            first_use: NO_USE,
            last_use: NO_USE,
        }));
        super::refill(&mut self.uses, 1, Use { pos: Pos::MAX, next: NO_USE, wish: Wish::Any });
        super::refill(&mut self.shapes, timeline.len(), Shape::Folded);
        self.travellers.clear();
        self.fixed_definitions.clear();
        self.fixed_uses.clear();
        self.ties.clear();
        self.clobbers.clear();
        self.groups.clear();
        self.last_call = 0;
        for span in &timeline.spans {
            self.define_phis(machine, function, span);
            for (index, pos) in function.blocks[span.block].insts.clone().zip(span.header + 1..) {
                self.shapes[pos as usize] = self.visit(machine, function, index, span, pos);
            }
            self.use_phi_inputs(timeline, function, span);
        }
        if !machine.is_roomy {
            self.keep_costly(machine.tables(), timeline, function);
        }
    }

    /// Computes a value once after all, if that takes several instructions and a reload would serve often enough.
    fn keep_costly(&mut self, tables: &Tables, timeline: &Timeline, function: &Function) {
        for &vreg in &self.travellers {
            let Value { origin: Origin::Remade(index), def, first_use, .. } = self[vreg] else { continue };
            let uses = || self.uses_from(first_use).map(|each| timeline.frequency_at(each.pos));
            if tables.instruction(function.insts[index as usize].opcode).expansion.len() > 1
                && uses().count() >= WORTH_KEEPING
                && uses().sum::<f32>() > timeline.frequency_at(def)
            {
                (self.all[vreg].origin, self.shapes[def as usize]) = (Origin::Computed, Shape::Plain);
            }
        }
    }

    fn define_phis<const W: usize>(&mut self, machine: &Machine<W>, function: &Function, span: &Span) {
        for phi in function.phis_of(span.block) {
            let origin = match span.entrance {
                _ if machine[self[phi.result].class].is_skipped => Origin::Ignored,
                Entrance::Join => Origin::Phi(phi.inputs),
                Entrance::Sealed => Origin::Computed,
                Entrance::Single => function.phi_inputs[phi.inputs as usize]
                    .and_then(|input| self.alias_of(phi.result, input))
                    .unwrap_or(Origin::Computed),
            };
            self.all[phi.result].origin = origin;
            self.all[phi.result].def = span.header;
        }
    }

    fn use_phi_inputs(&mut self, timeline: &Timeline, function: &mut Function, span: &Span) {
        for &(successor, index) in timeline.edges(function, span.block) {
            if timeline.span(successor).entrance == Entrance::Single {
                continue;
            }
            for phi in function.blocks[successor].phis.clone() {
                let Phi { result, inputs } = function.phis[phi as usize];
                let input = &mut function.phi_inputs[(inputs + index) as usize];
                *input = input.map(|vreg| self.resolve(vreg)).filter(|&vreg| self[vreg].origin != Origin::Undefined);
                if let Some(vreg) = *input {
                    self.add_use(vreg, span, span.exit, Wish::Phi(result));
                }
            }
        }
    }

    fn visit<const W: usize>(
        &mut self,
        machine: &Machine<W>,
        function: &mut Function,
        index: u32,
        span: &Span,
        pos: Pos,
    ) -> Shape {
        let inst = function.insts[index as usize];
        let tuples = if function.parts.is_empty() {
            Tuples::default()
        } else {
            self.visit_tuples(machine, function, inst, span, pos)
        };
        let operands = function.operands_of_mut(inst);
        if inst.opcode == Opcode::COPY
            && let [
                Operand::Virtual { vreg: copy, constraint: Constraint::Class(_), .. },
                Operand::Virtual { vreg: source, constraint: Constraint::Class(_), .. },
            ] = *operands
            && let Some(origin) = self.alias_of(copy, source)
        {
            self.all[copy].origin = origin;
            return Shape::Folded;
        }
        let info = machine.tables().instruction(inst.opcode);
        let (mut constrained, mut flagging, mut reads, mut output) = (tuples.constrained, false, false, None);
        let (mut calls, mut is_foreign) = (false, !tuples.any);
        for &register in info.implicit_defs.iter().filter(|&&register| machine.has(register)) {
            self.clobbers.push((pos, register));
            *if machine.flags.has(machine.first_unit(register)) { &mut flagging } else { &mut constrained } = true;
        }
        for at in 0..operands.len() {
            match operands[at] {
                // Whatever it does with that value, it cannot be repeated.
                Operand::Virtual { vreg, .. } if machine.skips_classes && machine[self[vreg].class].is_skipped => {
                    reads = true
                }
                Operand::Virtual { vreg, role, constraint } => {
                    let fixed = match constraint {
                        Constraint::Fixed(register) => Some(machine.first_unit(register)),
                        Constraint::Class(_) => None,
                    };
                    constrained |= fixed.is_some();
                    is_foreign = false;
                    if role == Role::Use {
                        let vreg = self.resolve(vreg);
                        operands[at] = Operand::Virtual { vreg, role, constraint };
                        self.add_use(vreg, span, pos, fixed.map_or(Wish::Any, Wish::Fixed));
                        reads = true;
                        continue;
                    }
                    constrained |= role != Role::Def || output.is_some() || tuples.written;
                    output = Some((vreg, constraint));
                    if let Some(unit) = fixed {
                        self.fixed_definitions.push((vreg, unit));
                    }
                    self.all[vreg] = Value { origin: Origin::Computed, def: pos, fixed, ..self[vreg] };
                    if let Role::TiedDef(input) = role
                        && let Some(&Operand::Virtual { vreg: input, .. }) = operands.get(usize::from(input))
                    {
                        self.ties.push((vreg, self.resolve(input)));
                    }
                }
                Operand::Register(_, Role::Use) => {}
                Operand::Register(register, _) if machine.has(register) => {
                    self.clobbers.push((pos, register));
                    constrained = true;
                }
                Operand::Clobbers(_) => (constrained, calls) = (true, true),
                _ => {}
            }
        }
        if calls {
            self.last_call = pos;
        }
        match output {
            _ if constrained
                || flagging
                    && (tuples.any || output.is_some_and(|(vreg, _)| !machine[self[vreg].class].info.copyable)) =>
            {
                Shape::Constrained
            }
            _ if flagging => Shape::Flagging,
            _ if tuples.any => Shape::Tupled,
            _ if is_foreign => Shape::Foreign,
            Some((vreg, Constraint::Class(class)))
                if !reads
                    && machine[class].starts == machine[self[vreg].class].starts
                    && is_repeatable(machine, inst, operands) =>
            {
                let undefined = inst.opcode == Opcode::UNDEFINED;
                self.all[vreg].origin = if undefined { Origin::Undefined } else { Origin::Remade(index) };
                Shape::Remakes(vreg)
            }
            _ => Shape::Plain,
        }
    }

    /// Notes the uses and definitions of the parts of an instruction's tuples.
    fn visit_tuples<const W: usize>(
        &mut self,
        machine: &Machine<W>,
        function: &mut Function,
        inst: Inst,
        span: &Span,
        pos: Pos,
    ) -> Tuples {
        let mut found = Tuples::default();
        for at in 0..usize::from(inst.count) {
            let Operand::Virtual { vreg, role, constraint } = function.operands_of(inst)[at] else { continue };
            if function.parts_of(vreg).first().is_none_or(|&part| machine[self[part].class].is_skipped) {
                continue;
            }
            let is_output = role != Role::Use;
            found.constrained |=
                matches!(constraint, Constraint::Fixed(_)) || is_output && (role != Role::Def || found.written);
            (found.any, found.written) = (true, found.written || is_output);
            let parts = function.tuples[vreg].clone();
            let first = match constraint {
                Constraint::Fixed(register) => Some(machine.first_unit(register)),
                Constraint::Class(class) => {
                    self.groups.push(Group { pos, class, role, parts: parts.clone() });
                    None
                }
            };
            for (index, offset) in parts.zip(0..) {
                let (part, fixed) = (self.resolve(function.parts[index as usize]), first.map(|first| first + offset));
                function.parts[index as usize] = part;
                self.all[part].is_part = true;
                if role == Role::Use {
                    self.add_use(part, span, pos, fixed.map_or(Wish::Any, Wish::Fixed));
                    continue;
                }
                self.fixed_definitions.extend(fixed.map(|unit| (part, unit)));
                self.all[part] = Value { origin: Origin::Computed, def: pos, fixed, ..self[part] };
                if let Role::TiedDef(input) = role
                    && let Some(&Operand::Virtual { vreg: input, .. }) =
                        function.operands_of(inst).get(usize::from(input))
                    && let Some(&input) = function.parts_of(input).get(usize::from(offset))
                {
                    self.ties.push((part, self.resolve(input)));
                }
            }
        }
        found
    }

    /// The origin of a copy that its source can replace. A copy of an undefined value has to settle on one value.
    fn alias_of(&self, copy: VReg, source: VReg) -> Option<Origin> {
        let source = self.resolve(source);
        let replaces = !matches!(self[source].origin, Origin::Undefined | Origin::Ignored);
        (replaces && self[source].class == self[copy].class).then_some(Origin::Alias(source))
    }

    #[inline]
    fn resolve(&self, vreg: VReg) -> VReg {
        if let Origin::Alias(source) = self[vreg].origin { source } else { vreg }
    }

    #[inline(always)]
    fn add_use(&mut self, vreg: VReg, span: &Span, pos: Pos, wish: Wish) {
        let value = &mut self.all[vreg];
        if value.origin == Origin::Ignored {
            return;
        }
        let index = self.uses.len() as u32;
        self.uses.push(Use { pos, next: NO_USE, wish });
        match value.last_use {
            NO_USE => value.first_use = index,
            last => self.uses[last as usize].next = index,
        }
        value.last_use = index;
        value.crosses_call |= self.last_call > value.def;
        value.feeds_phi |= matches!(wish, Wish::Phi(_));
        if let Wish::Fixed(unit) = wish {
            self.fixed_uses.push((vreg, unit, pos));
        }
        if value.def < span.header && !value.travels {
            value.travels = true;
            self.travellers.push(vreg);
        }
    }

    /// The uses of a value, from the one with this index on.
    #[inline]
    pub fn uses_from(&self, mut index: u32) -> impl Iterator<Item = Use> {
        std::iter::from_fn(move || {
            let found = (index != NO_USE).then(|| self.uses[index as usize])?;
            index = found.next;
            Some(found)
        })
    }
}

impl Index<VReg> for Values {
    type Output = Value;

    #[inline]
    fn index(&self, vreg: VReg) -> &Value {
        &self.all[vreg]
    }
}

/// Whether an instruction that reads no value gives the same result anywhere.
fn is_repeatable<const W: usize>(machine: &Machine<W>, inst: Inst, operands: &[Operand]) -> bool {
    let tables = machine.tables();
    let info = tables.instruction(inst.opcode);
    let pure = match inst.opcode {
        Opcode::COPY | Opcode::UNDEFINED => true,
        opcode => opcode.index() >= Opcode::PSEUDO.len() && info.effect == Effect::Pure,
    };
    let varies = |operand: &Operand| matches!(*operand, Operand::Register(read, _) if !tables.register(read).zero);
    pure && info.implicit_uses.is_empty() && info.implicit_defs.is_empty() && !operands.iter().any(varies)
}
