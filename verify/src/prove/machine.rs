//! Runs instructions by what they `do`: those of a pattern on values, and those of a peephole on registers.

use girih_dsl::semantics::Port;
use girih_tables::{
    Emit, Immediate, Instruction, MachineRule, Op, Opcode, OperandInfo, OperandTest, Pattern, Register, Role, Slot,
    Source, Type,
};
use rustc_hash::FxHashMap;

use super::frame::{Frame, Node};
use super::logic::Term;
use super::matching::is_within;
use super::run::{Result, Run, Stop};
use super::side::{Access, Event};
use crate::semantics::{Environment, Lane, Value};
use crate::word::Word;

/// The width of the number of a register.
const NUMBER: u32 = 16;

impl Run<'_> {
    /// Runs an instruction on its immediates, by operand, and on the registers that `read` gives.
    fn instruction(
        &mut self,
        opcode: Opcode,
        immediates: &[Option<Value<Term>>],
        mut read: impl FnMut(&mut Self, &Port, Type) -> Result<Value<Term>>,
    ) -> Result<Vec<(Port, Value<Term>)>> {
        let info = self.world.tables.instruction(opcode);
        if !self.world.holds(info.when) {
            self.state.undefined(&Term::truth(true), "an instruction that these features lack");
        }
        let (mut outputs, mut done) = (vec![], vec![]);
        for behaviour in self.compiled.semantics.does[opcode.index()] {
            let mut frame = Frame::default();
            for (slot, immediate) in (0..).zip(immediates) {
                frame.fill(slot, immediate.clone());
            }
            let applies = self.condition(&mut frame, &behaviour.program.condition)?;
            let slots: Vec<Slot> = behaviour.outputs.iter().map(|port| port.slot).collect();
            if done.contains(&slots) || !self.decide(&applies)? {
                continue;
            }
            done.push(slots);
            for port in behaviour.inputs {
                let ty = self.ty(&frame, &port.ty);
                frame.fill(port.slot, [read(self, port, ty)?]);
            }
            let accesses = behaviour
                .accesses
                .iter()
                .map(|it| Access { space: it.space, alignment: Some(Term::number(32, -i128::from(it.aligned))) });
            frame.nodes.insert(0, Node { accesses: accesses.collect(), ..Node::new(Op::CONST, Type::NONE) });
            outputs.extend(behaviour.outputs.iter().copied().zip(self.nested(&mut frame, &behaviour.program.body)?));
        }
        if done.is_empty() {
            Err(Stop::Unknown(format!("{} does not say what it does", info.name)))
        } else {
            Ok(outputs)
        }
    }

    /// Whether a number is one that an operand can be. Layout deals with the range of a target.
    fn accepts(&mut self, operand: &OperandInfo, number: &Term) -> Result<Term> {
        let Some(id) = operand.immediate else { return Ok(Term::truth(false)) };
        let Immediate { min, max, step, guard, is_target, .. } = self.world.tables.immediates[id.index()];
        let mut frame = Frame::default();
        frame.fill(0, [Value::of(Type::I64, number.clone())]);
        let guard = guard.map_or(Ok(Term::truth(true)), |guard| self.condition(&mut frame, &guard))?;
        Ok(is_within(number, min, max, step).and(&guard).or(&Term::truth(is_target)))
    }

    /// An immediate operand of a new instruction.
    fn immediate(&mut self, operand: &OperandInfo, number: &Term) -> Result<Value<Term>> {
        let number = number.zext(64);
        let fits = self.accepts(operand, &number)?;
        self.state.undefined(&fits.not(), "an immediate that is out of range");
        Ok(Value::of(Type::I64, number))
    }

    /// The results of a pattern's instructions.
    pub fn select(&mut self, frame: &mut Frame, pattern: &Pattern) -> Result<Vec<Value<Term>>> {
        // No register holds poison: what would be poison is some fixed value.
        let mut slots: Vec<Slot> = frame.values.keys().copied().collect();
        slots.sort_unstable();
        for slot in slots {
            let (is_leaf, value) = (!frame.nodes.contains_key(&slot), &frame.values[&slot]);
            let fixed = |lane: &Lane<Term>| {
                if is_leaf {
                    lane.bits.clone()
                } else {
                    lane.poison.choose(&self.state.fresh(lane.bits.width()), &lane.bits)
                }
            };
            frame.fill(slot, [Value::new(value.ty, value.lanes.iter().map(fixed).map(Lane::new))]);
        }
        let mut temporaries = FxHashMap::default();
        for Emit { opcode, operands } in pattern.emits {
            let Instruction { operands: declared, address, .. } = *self.world.tables.instruction(*opcode);
            let immediates =
                operands.iter().zip(declared).map(|(source, operand)| self.selected_immediate(frame, source, operand));
            let immediates = immediates.collect::<Result<Vec<_>>>()?;
            let outputs = self.instruction(*opcode, &immediates, |run, port, ty| {
                let source = port.register.map_or_else(|| operands[usize::from(port.slot)], Source::Register);
                // What an output's register held before may be anything.
                let value = match declared.get(usize::from(port.slot)).map(|operand| operand.role) {
                    Some(Role::Def) => Value::of(Type::int(ty.bits()), run.state.fresh(ty.bits())),
                    _ => run.selected_value(frame, &temporaries, source, ty)?,
                };
                let is_slot = |slot| frame.nodes.get(&slot).is_some_and(|node| node.op == Op::SLOT);
                let is_base = address.is_some_and(|(base, _)| base == port.slot);
                let value = match source {
                    Source::Slot(slot) if is_base && is_slot(slot) => run.frame_register(&value)?,
                    _ => value,
                };
                Ok(run.read_as(value, ty))
            })?;
            for (port, value) in outputs {
                temporaries
                    .insert(port.register.map_or_else(|| operands[usize::from(port.slot)], Source::Register), value);
            }
        }
        let ty = frame.types[&0];
        let results = pattern.results.iter().map(|&source| self.selected_value(frame, &temporaries, source, ty));
        let mut results = results.collect::<Result<Vec<_>>>()?;
        if let Some(first) = results.first_mut() {
            *first = self.read_as(first.clone(), ty);
        }
        Ok(results)
    }

    /// The base that stands for a stack slot. Where a wave has one stack pointer, that counts the bytes of all lanes.
    fn frame_register(&mut self, slot: &Value<Term>) -> Result<Value<Term>> {
        let scale = self.world.tables.frame.wave.as_ref().and_then(|frame| self.world.first(frame.scale));
        let (address, scale) = (slot.bits(), slot.bits().like(scale.unwrap_or(1).into()));
        self.assume(&address.mul(&scale).udiv(&scale).equals(address))?;
        Ok(Value::of(slot.ty, address.mul(&scale)))
    }

    /// A register's value as another type. The bits beyond a narrow value are arbitrary.
    fn read_as(&mut self, value: Value<Term>, ty: Type) -> Value<Term> {
        let (own, wanted) = (value.ty.bits(), ty.bits());
        if own == wanted {
            return if value.ty == ty { value } else { value.bitcast(ty, false) };
        }
        let rest = self.state.fresh(wanted).and(&Term::number(wanted, (-1i128).unbounded_shl(own)));
        let resized = value.bitcast(Type::int(own), false).lane().map(|bits| bits.zext(wanted).or(&rest));
        Value::splat(Type::int(wanted), resized).bitcast(ty, false)
    }

    fn selected_immediate(
        &mut self,
        frame: &mut Frame,
        source: &Source,
        operand: &OperandInfo,
    ) -> Result<Option<Value<Term>>> {
        let is_whole =
            |relocation: girih_tables::RelocationId| self.compiled.semantics.relocations[relocation.index()].is_none();
        Ok(Some(match *source {
            Source::Immediate(ref expr) => {
                let number = self.number(frame, expr)?;
                self.immediate(operand, &number)?
            }
            Source::Symbol(slot, relocation) if is_whole(relocation) => frame.values[&slot].clone(),
            Source::Pool(slot, relocation) if is_whole(relocation) => {
                let pointer = self.world.pointer(0);
                let (address, bytes) =
                    (self.state.allocate(pointer), frame.values[&slot].to_bytes(self.world.tables.big_endian));
                self.state.store(&Term::truth(true), 0, &address, &bytes);
                Value::of(pointer, address)
            }
            Source::Symbol(..) | Source::Pool(..) => return Err(Stop::Unknown("it applies a relocation".into())),
            Source::Label(..) | Source::Successor(1..) => {
                return Err(Stop::Unknown("it has control flow of its own".into()));
            }
            _ => return Ok(None),
        }))
    }

    fn selected_value(
        &mut self,
        frame: &mut Frame,
        written: &FxHashMap<Source, Value<Term>>,
        source: Source,
        ty: Type,
    ) -> Result<Value<Term>> {
        let tables = self.world.tables;
        match source {
            Source::Register(register) if tables.register(register).zero => Ok(Value::number(ty, 0)),
            _ if let Some(value) = written.get(&source) => Ok(value.clone()),
            Source::Slot(slot) => Ok(frame.values[&slot].clone()),
            Source::Materialized(_, ref expr) | Source::Immediate(ref expr) => {
                let bits = self.number(frame, expr)?.sext(ty.bits());
                Ok(self.read_as(Value::of(Type::int(ty.bits()), bits), ty))
            }
            Source::Register(register) => {
                Err(Stop::Unknown(format!("nothing says what {} holds", tables.register(register).name)))
            }
            _ => Err(Stop::Unknown("it uses an output or an operand that no `does` describes".into())),
        }
    }

    /// Operands for an instruction that pass a peephole's tests. A register is its number.
    pub fn peephole_operands(&mut self, opcode: Opcode, rule: &MachineRule) -> Result<Frame> {
        let (mut frame, declared) = (Frame::default(), self.world.tables.instruction(opcode).operands);
        for (slot, operand) in (0..).zip(declared) {
            let ty = if is_number(operand, slot, rule.tests) { Type::I64 } else { Type::int(NUMBER) };
            let value = self.state.fresh(ty.width());
            let allowed =
                if ty != Type::I64 { self.is_of_class(operand, &value) } else { self.accepts(operand, &value)? };
            self.assume(&allowed)?;
            frame.fill(slot, [Value::of(ty, value)]);
        }
        let ties = (0..).zip(declared).filter_map(|(slot, operand)| {
            if let Role::TiedDef(input) = operand.role { Some(OperandTest::Same(slot, input)) } else { None }
        });
        for test in ties.chain(rule.tests.iter().copied()) {
            let at = |slot: Slot| frame.values[&slot].bits().clone();
            let passes = match test {
                OperandTest::Same(first, second) => at(first).equals(&at(second)),
                OperandTest::Among(slot, set) | OperandTest::Either(slot, set, _) => {
                    self.is_among(&at(slot), |register| set.contains(register))
                }
                OperandTest::Number { at: slot, min, max, step } => is_within(&at(slot), min, max, step),
                OperandTest::Guard(ref guard) => self.condition(&mut frame, guard)?,
            };
            self.assume(&passes)?;
        }
        Ok(frame)
    }

    fn is_among(&self, number: &Term, is_member: impl Fn(Register) -> bool) -> Term {
        let members = (0..self.world.tables.registers.len() as u16).filter(|&index| is_member(Register(index)));
        Term::any(members.map(|index| number.is(index.into())))
    }

    fn is_of_class(&self, operand: &OperandInfo, number: &Term) -> Term {
        self.is_among(number, |register| self.world.tables.registers_of(operand).any(|it| it == register))
    }

    /// Runs instructions after allocation. Only those that a rule made have their operands checked.
    pub fn allocated(&mut self, frame: &mut Frame, emits: &[Emit], checks: bool) -> Result<Registers> {
        let mut registers = Registers::default();
        for Emit { opcode, operands } in emits {
            let info = self.world.tables.instruction(*opcode);
            let mut values = vec![];
            for source in *operands {
                values.push(match *source {
                    Source::Slot(slot) => frame.values[&slot].clone(),
                    Source::Register(register) => Value::number(Type::int(NUMBER), register.0.into()),
                    Source::Immediate(ref expr) => Value::of(Type::I64, self.number(frame, expr)?.zext(64)),
                    _ => unreachable!("a machine rule makes plain instructions"),
                });
            }
            for (operand, value) in info.operands.iter().zip(&values) {
                if operand.immediate.is_some_and(|id| self.world.tables.immediates[id.index()].is_target) {
                    self.state.side.events.push(Event {
                        name: "target".into(),
                        when: Term::truth(true),
                        operands: vec![value.clone()],
                    });
                } else if checks && value.ty == Type::I64 {
                    self.immediate(operand, value.bits())?;
                } else if checks {
                    let is_tied = if let Role::TiedDef(input) = operand.role {
                        value.bits().equals(values[usize::from(input)].bits())
                    } else {
                        Term::truth(true)
                    };
                    self.state.undefined(
                        &self.is_of_class(operand, value.bits()).and(&is_tied).not(),
                        "a register that the operand cannot be",
                    );
                }
            }
            let number = |port: &Port| {
                port.register.map_or_else(
                    || values[usize::from(port.slot)].bits().clone(),
                    |it| Term::number(NUMBER, it.0.into()),
                )
            };
            let immediates: Vec<_> =
                values.iter().map(|value| (value.ty == Type::I64).then(|| value.clone())).collect();
            let outputs = self.instruction(*opcode, &immediates, |run, port, ty| {
                let whole = match immediates.get(usize::from(port.slot)) {
                    Some(Some(immediate)) => immediate.lane().clone(),
                    _ => registers.read(run, &number(port)),
                };
                Ok(Value::splat(Type::int(ty.bits()), whole.map(|bits| bits.zext(ty.bits()))).bitcast(ty, false))
            })?;
            for clobbered in info.implicit_defs {
                let left =
                    self.state.functions.call("clobbered", &Term::number(NUMBER, clobbered.0.into()), Registers::WIDTH);
                registers.0.push((Term::number(NUMBER, clobbered.0.into()), Lane::new(left)));
            }
            for (port, value) in outputs {
                registers.0.push((number(&port), value.bitcast(Type::int(value.ty.bits()), false).lane().clone()));
            }
        }
        Ok(registers)
    }
}

/// Whether a rule takes an operand to be a number. One that may as well be a register means the same as one.
pub(super) fn is_number(operand: &OperandInfo, slot: Slot, tests: &[OperandTest]) -> bool {
    operand.class.is_none() || tests.iter().any(|test| matches!(*test, OperandTest::Number { at, .. } if at == slot))
}

/// What was written to the low bits of which register, in order.
#[derive(Default)]
pub struct Registers(Vec<(Term, Lane<Term>)>);

impl Registers {
    /// The most bits that a register can have.
    pub const WIDTH: u32 = 128;

    /// A register that may be any.
    pub fn any(run: &mut Run) -> Term {
        run.state.fresh(NUMBER)
    }

    /// What a register holds.
    pub fn read(&self, run: &mut Run, number: &Term) -> Lane<Term> {
        let initial = Lane::new(run.state.functions.call("register", number, Self::WIDTH));
        let held = self.0.iter().fold(initial, |old, (written, new)| {
            let kept = old.bits.and(&new.bits.like(-1).zext(Self::WIDTH).not());
            Lane::choose(&written.equals(number), &new.map(|bits| bits.zext(Self::WIDTH).or(&kept)), &old)
        });
        let is_zero = run.is_among(number, |register| run.world.tables.register(register).zero);
        Lane::choose(&is_zero, &Lane::new(held.bits.like(0)), &held)
    }
}
