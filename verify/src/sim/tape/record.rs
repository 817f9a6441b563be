//! Makes the tape of an instruction or a routine.

use std::cell::Cell as Flag;

use girih_dsl::semantics::{Behaviour, Port};
use girih_tables::{Op, Role, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::program::Activation;
use super::{Action, Effect, Gate, Key, Output, Question, Shape, Tape, Wire};
use crate::prove::logic::Term;
use crate::semantics::{Lane, Operation, Value};
use crate::sim::Simulator;
use crate::sim::fault::{FaultKind, Result};
use crate::sim::registers::{spread, value_of};
use crate::sim::tracked::{Cell, Tracked};
use crate::word::Word;

/// A tape while it is made.
pub struct Recorder<'a> {
    pub(super) simulator: &'a Simulator<'a>,
    pub(super) tape: Tape,
    /// The condition under which the meaning has come here.
    pub(super) path: Term,
    /// The rounding mode, and whether the node that is running has asked for it.
    pub(super) rounding: u64,
    pub(super) has_rounded: Flag<bool>,
    operands: &'a [Shape],
    /// The gate of each term that has one, by its digest.
    wires: FxHashMap<u128, Wire>,
    /// What each variable stands for, which gets a gate only if something needs it.
    variables: FxHashMap<u128, (Action, SmallVec<[Term; 4]>)>,
}

impl<'a> Recorder<'a> {
    fn new(simulator: &'a Simulator<'a>, rounding: u64, operands: &'a [Shape]) -> Recorder<'a> {
        let (tape, has_rounded, wires, variables) = Default::default();
        Recorder { simulator, tape, path: Term::truth(true), rounding, has_rounded, operands, wires, variables }
    }

    /// The tape of an instruction's `does` clauses.
    pub fn instruction(simulator: &Simulator, key: &Key) -> Result<Tape> {
        let (mut recorder, info) =
            (Recorder::new(simulator, key.rounding, &key.operands), simulator.tables.instruction(key.opcode));
        let (mut writes, mut applied) = (vec![], SmallVec::<[&[Port]; 2]>::new());
        for behaviour in simulator.semantics.does[key.opcode.index()] {
            let slots = |ports: &'static [Port]| ports.iter().map(|port| port.slot);
            if !applied.iter().any(|&outputs| slots(outputs).eq(slots(behaviour.outputs)))
                && let Some(results) = recorder.behave(behaviour)?
            {
                writes.extend(behaviour.outputs.iter().zip(results));
                applied.push(behaviour.outputs);
            }
        }
        if applied.is_empty() && !simulator.tables.object.assembly.padding.contains(&key.opcode) {
            return Err(FaultKind::NoMeaning.because(format!("no `does` says what `{}` does here", info.name)));
        }

        // What it clobbers, and any output that no `does` assigns, is scratch.
        let outputs = (0..info.operands.len()).filter(|&slot| info.operands[slot].role != Role::Use);
        for slot in outputs.chain(info.operands.len() + info.implicit_uses.len()..key.operands.len()) {
            if writes.iter().all(|(port, _)| usize::from(port.slot) != slot) {
                let garbage = recorder.preset(Tracked::garbage(1, 0));
                recorder.write_bits(slot, &garbage);
            }
        }
        writes.into_iter().for_each(|(port, value)| recorder.write(port, &value));
        Ok(recorder.tape)
    }

    /// The tape of one call of a routine, and the wire of its result.
    pub fn routine(
        simulator: &Simulator,
        rounding: u64,
        (op, operation): (Op, &Operation),
        operands: &[Value<Tracked>],
    ) -> Result<(Tape, Option<Wire>)> {
        let mut recorder = Recorder::new(simulator, rounding, &[]);
        let term = |value: &Value<Tracked>| value_of(value.ty, recorder.preset(Tracked::of_value(value)));
        let operands: Vec<_> = operands.iter().map(term).collect();
        let results = recorder.evaluate(op, operation, &[], &operands, 0)?;
        let result = results.first().map(|result| recorder.bits_of(result));
        let result = result.map(|bits| recorder.wire(&bits));
        Ok((recorder.tape, result))
    }

    /// The results of one `does`, if its condition holds.
    fn behave(&mut self, behaviour: &Behaviour) -> Result<Option<Vec<Value<Term>>>> {
        let mut activation = Activation::new(behaviour.accesses);
        for (slot, &shape) in (0..).zip(self.operands) {
            match shape {
                Shape::Constant(number) => activation.set(slot, [Value::number(Type::I64, number.into())]),
                Shape::Number => activation.set(slot, [Value::of(Type::I64, self.cell(slot.into(), 0, Cell::BITS))]),
                Shape::Register(_) => {}
            }
        }
        if !self.applies(&behaviour.program, &activation)? {
            return Ok(None);
        }
        for port in behaviour.inputs {
            activation.set(port.slot, [self.read(port)]);
        }
        Ok(Some(self.run(&behaviour.program.body, &mut activation)?.into_vec()))
    }

    fn is_lane_bit(&self, port: &Port) -> bool {
        let tables = self.simulator.tables;
        tables.class(port.class).lane_mask && self.simulator.subtarget.fixed_type(&port.ty) == Type::I1
    }

    fn cell(&mut self, slot: usize, cell: u32, width: u32) -> Term {
        self.named(format!("{slot}.{cell}"), Action::Read { slot, cell }, &[], width)
    }

    fn read(&mut self, port: &Port) -> Value<Term> {
        let (slot, ty) = (usize::from(port.slot), self.simulator.subtarget.fixed_type(&port.ty));
        let (all, class) = match self.operands[slot] {
            Shape::Register(form) => {
                let cells: Vec<_> = (0..form.count).map(|cell| self.cell(slot, cell, form.width)).collect();
                (Term::join(&cells), Some(port.class).filter(|_| !port.raw))
            }
            Shape::Number => (self.cell(slot, 0, Cell::BITS).sext(ty.bits().max(Cell::BITS)), None),
            Shape::Constant(number) => (Term::number(ty.bits().max(Cell::BITS), number.into()), None),
        };
        if self.is_lane_bit(port) {
            let lane = self.ask(Question::LaneId, all.width());
            return Value::of(ty, all.lshr(&lane).bit(0));
        }
        value_of(ty, self.simulator.unboxed(&all, ty.bits(), class))
    }

    fn write(&mut self, port: &Port, value: &Value<Term>) {
        let (slot, bits) = (usize::from(port.slot), self.bits_of(value));
        let Shape::Register(form) = self.operands[slot] else { return };
        if self.is_lane_bit(port) {
            let wire = self.wire(&bits);
            self.tape.outputs.push(Output { slot, cell: None, wire });
            self.tape.is_per_lane = true;
        } else {
            self.write_bits(slot, &self.simulator.boxed(bits, form.bits(), Some(port.class)));
        }
    }

    fn write_bits(&mut self, slot: usize, bits: &Term) {
        let Shape::Register(form) = self.operands[slot] else { return };
        self.tape.is_per_lane |= !form.per_wave;
        let parts: Vec<_> = spread(bits, form, |width| self.preset(Tracked::garbage(width, 0))).collect();
        for (cell, part) in (0..).zip(parts) {
            let wire = self.wire(&part);
            self.tape.outputs.push(Output { slot, cell: Some(cell), wire });
        }
    }

    /// The bits of a lane. Poison counts as never written.
    pub(super) fn bits_of_lane(&mut self, lane: &Lane<Term>) -> Term {
        self.forget(&lane.poison, &lane.bits)
    }

    /// The bits of a value, the first lane lowest.
    pub(super) fn bits_of(&mut self, value: &Value<Term>) -> Term {
        Term::join(&value.lanes.iter().map(|lane| self.bits_of_lane(lane)).collect::<Vec<_>>())
    }

    pub(super) fn forget(&mut self, when: &Term, bits: &Term) -> Term {
        if when.is_false() { bits.clone() } else { self.variable(Action::Forget, &[when, bits], bits.width()) }
    }

    fn preset(&mut self, bits: Tracked) -> Term {
        let width = bits.width();
        bits.known().cloned().map_or_else(|| self.variable(Action::Constant(bits), &[], width), Term::constant)
    }

    fn named(&mut self, name: String, action: Action, operands: &[&Term], width: u32) -> Term {
        let term = Term::variable(name, width);
        self.variables.insert(term.digest(), (action, operands.iter().map(|&x| x.clone()).collect()));
        term
    }

    /// A term for the value of a gate that has no effect.
    pub(super) fn variable(&mut self, action: Action, operands: &[&Term], width: u32) -> Term {
        self.named(self.variables.len().to_string(), action, operands, width)
    }

    /// The answer to a question, as it is at this point.
    pub(super) fn ask(&mut self, question: Question, width: u32) -> Term {
        let answer = self.variable(Action::Ask(question), &[], width);
        self.wire(&answer);
        answer
    }

    /// Adds an effect that happens where the path and a test hold, and gives its value if it has a width.
    pub(super) fn effect(&mut self, effect: Effect, when: &Term, operands: &[&Term], width: u32) -> Term {
        let when = self.path.and(when);
        let value = self.variable(Action::Effect(effect), &[&[&when], operands].concat(), width.max(1));
        if when.is_false() { value.like(0) } else { (self.wire(&value), value).1 }
    }

    /// The gate that gives a term, after those of its parts.
    fn wire(&mut self, term: &Term) -> Wire {
        if let Some(&wire) = self.wires.get(&term.digest()) {
            return wire;
        }
        let (action, operands) = match (term.known(), term.application()) {
            (Some(bits), _) => (Action::Constant(Tracked::constant(bits.clone())), SmallVec::new()),
            (_, Some((primitive, operands))) => (Action::Apply(primitive), operands.into()),
            _ => self.variables[&term.digest()].clone(),
        };
        let operands = operands.iter().map(|operand| self.wire(operand)).collect();
        self.tape.is_per_lane |= match action {
            Action::Read { slot, .. } => matches!(self.operands[slot], Shape::Register(form) if !form.per_wave),
            Action::Ask(Question::LaneId | Question::ThreadId(_)) | Action::Ballot | Action::ReadLane => true,
            _ => false,
        };
        self.tape.crosses_lanes |= matches!(action, Action::ReadLane);
        self.wires.insert(term.digest(), self.tape.gates.len());
        self.tape.gates.push(Gate { action, operands, width: term.width() });
        self.tape.gates.len() - 1
    }
}
