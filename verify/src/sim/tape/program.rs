//! Runs the programs that a `does` or a `means` compiles to, on terms.

use std::cell::Cell;

use girih_dsl::semantics::{Access, Program};
use girih_tables::{AccessExpr, Expr, Make, Op, Query, Slot, Step, Steps, Type, TypeExpr};
use smallvec::{SmallVec, smallvec};

use super::effects::Surroundings;
use super::{Effect, Recorder};
use crate::prove::logic::Term;
use crate::semantics::{self, Operation, Value, Values};
use crate::sim::fault::{FaultKind, Result};
use crate::word::Word;

/// The most meanings that may be open within each other.
const MAX_DEPTH: u32 = 64;
/// The most turns of a loop whose test is a constant, and of any other.
const MAX_TURNS: u32 = 1 << 12;
const MAX_OPEN_TURNS: u32 = 65;
/// Memory that the compiler laid out.
pub const OWN: Access = Access { space: 0, aligned: false };

/// One run of a program.
#[derive(Default)]
pub struct Activation<'a> {
    slots: Vec<Option<Value<Term>>>,
    /// For a `means`, the node that it is the meaning of.
    root: Option<&'a Operation<'a>>,
    accesses: &'a [Access],
    depth: u32,
}

impl<'a> Activation<'a> {
    pub fn new(accesses: &'a [Access]) -> Activation<'a> {
        Activation { accesses, ..Activation::default() }
    }

    pub fn set(&mut self, first: Slot, values: impl IntoIterator<Item = Value<Term>>) {
        for (slot, value) in (usize::from(first)..).zip(values) {
            if self.slots.len() <= slot {
                self.slots.resize(slot + 4, None);
            }
            self.slots[slot] = Some(value);
        }
    }

    fn get(&self, slot: Slot) -> Option<&Value<Term>> {
        self.slots.get(usize::from(slot))?.as_ref()
    }

    fn values<T: FromIterator<Value<Term>>>(&self, slots: &[Slot]) -> Result<T> {
        let empty = || FaultKind::NoMeaning.because("a meaning mentions its own result");
        slots.iter().map(|&slot| self.get(slot).cloned().ok_or_else(empty)).collect()
    }
}

impl Recorder<'_> {
    /// Whether a program's condition holds.
    pub fn applies(&self, program: &Program, activation: &Activation) -> Result<bool> {
        Ok(self.number(&program.condition, activation)? != 0)
    }

    /// Runs steps, and gives their results.
    pub fn run(&mut self, body: &Steps, activation: &mut Activation) -> Result<Values<Term>> {
        for step in body.steps {
            let (into, values): (_, Values<Term>) = match *step {
                Step::Make { node, into } => (into, self.make(node, activation)?),
                Step::Constant { ty, ref value, into } => {
                    (into, smallvec![Value::number(self.ty(&ty, activation), self.number(value, activation)?)])
                }
                Step::Offset { ref offset, into, .. } => {
                    (into, smallvec![Value::number(Type::I64, self.number(offset, activation)?)])
                }
                Step::If { test, then, otherwise, into } => {
                    let test: Values<Term> = activation.values(&[test])?;
                    let test = self.bits_of(&test[0]).is(0).not();
                    (into, self.branch(&test, [&then, &otherwise], activation)?)
                }
                Step::Loop { initial, body, into } => {
                    self.repeat(initial, &body, into, activation)?;
                    continue;
                }
                Step::Stack { .. } | Step::Hook { .. } => {
                    return Err(FaultKind::NoMeaning.because("a meaning cannot use `stack` or a hook"));
                }
            };
            activation.set(into, values);
        }
        activation.values(body.results)
    }

    /// Runs both arms, each where it would be taken.
    fn branch(&mut self, test: &Term, arms: [&Steps; 2], activation: &mut Activation) -> Result<Values<Term>> {
        if test.known().is_some() {
            return self.run(arms[usize::from(test.is_false())], activation);
        }
        let outer = self.path.clone();
        self.path = outer.and(test);
        let yes = self.run(arms[0], activation)?;
        self.path = outer.and(&test.not());
        let no = self.run(arms[1], activation)?;
        self.path = outer;
        Ok(yes.iter().zip(&no).map(|(yes, no)| Value::choose(test, yes, no)).collect())
    }

    /// Unrolls a loop. A turn that does not happen leaves the slots as they were.
    fn repeat(&mut self, initial: &[Slot], body: &Steps, into: Slot, activation: &mut Activation) -> Result<()> {
        let (outer, mut running) = (self.path.clone(), Term::truth(true));
        let (mut values, mut turns): (Values<Term>, _) = (activation.values(initial)?, 0);
        while !running.is_false() && turns < if running.is_true() { MAX_TURNS } else { MAX_OPEN_TURNS } {
            let before = activation.slots.clone();
            activation.set(into, values);
            values = self.run(body, activation)?;
            for (now, before) in activation.slots.iter_mut().zip(&before) {
                if let (Some(now), Some(before)) = (now, before)
                    && now.ty == before.ty
                {
                    *now = Value::choose(&running, now, before);
                }
            }
            running = running.and(&self.bits_of(&values.remove(0)).is(0).not());
            (self.path, turns) = (outer.and(&running), turns + 1);
        }
        self.path = outer;
        self.effect(Effect::Undefined("the loop of a meaning goes on for too long"), &running, &[], 0);
        Ok(())
    }

    fn make(&mut self, node: &Make, activation: &Activation) -> Result<Values<Term>> {
        let attributes = node.attributes.iter().map(|value| Ok(self.number(value, activation)? as u8));
        let attributes = attributes.collect::<Result<SmallVec<[u8; 4]>>>()?;
        let access = |access: &AccessExpr| match *access {
            AccessExpr::Moved(index, Expr::Literal(0)) => activation.accesses[usize::from(index)],
            AccessExpr::Moved(index, _) => Access { aligned: false, ..activation.accesses[usize::from(index)] },
            AccessExpr::Around(index) => Access { aligned: true, ..activation.accesses[usize::from(index)] },
            AccessExpr::Own(space) => Access { space, ..OWN },
        };
        let accesses: SmallVec<[Access; 2]> = node.accesses.iter().map(access).collect();
        let operands: SmallVec<[_; 3]> = activation.values(node.operands)?;
        let (ty, memory) = (self.ty(&node.ty, activation), self.ty(&node.memory, activation));
        let op = self.simulator.tables.op(node.op);
        let operation = Operation { op, ty, memory, attributes: &attributes, flags: &[] };
        self.evaluate(node.op, &operation, &accesses, &operands, activation.depth)
    }

    /// The results of a node: by its op's `means`, or by what the machine or the prelude says of it.
    pub fn evaluate(
        &mut self,
        op: Op,
        operation: &Operation,
        accesses: &[Access],
        operands: &[Value<Term>],
        depth: u32,
    ) -> Result<Values<Term>> {
        let no_meaning = |why: &str| FaultKind::NoMeaning.because(format!("the op `{}` {why}", operation.op.name));
        if let programs @ [_, ..] = self.simulator.semantics.means[op.index()] {
            if depth == MAX_DEPTH {
                return Err(no_meaning("is defined in terms of itself"));
            }
            let mut activation = Activation { slots: vec![], root: Some(operation), accesses, depth: depth + 1 };
            activation.set(1, operands.iter().cloned());
            for program in programs {
                if self.applies(program, &activation)? {
                    let results = self.run(&program.body, &mut activation)?;
                    let is_typed = results.first().is_none_or(|result| result.ty == operation.ty);
                    return if is_typed { Ok(results) } else { Err(no_meaning("means a value of another type")) };
                }
            }
        }
        if let Some(results) = self.machine_op(op, operation, accesses, operands)? {
            return Ok(results);
        }
        let results = semantics::evaluate(&mut Surroundings { recorder: self, accesses }, operation, operands);
        self.check_rounding();
        results.ok_or_else(|| no_meaning("has no meaning; give it a `means`"))
    }

    fn ty(&self, ty: &TypeExpr, activation: &Activation) -> Type {
        self.simulator.subtarget.evaluate_type(ty, &|leaf| match (*leaf, activation.root) {
            (TypeExpr::Of(0), Some(root)) => root.ty,
            (TypeExpr::MemoryOf(_), Some(root)) => root.memory,
            (TypeExpr::Of(slot), _) => activation.get(slot).map_or(Type::NONE, |value| value.ty),
            _ => Type::NONE,
        })
    }

    fn number(&self, number: &Expr, activation: &Activation) -> Result<i128> {
        let (subtarget, is_answered) = (self.simulator.subtarget, Cell::new(true));
        let (ty, access) = (|ty| self.ty(&ty, activation), |index: u8| activation.accesses[usize::from(index)]);
        let value = number.evaluate(&|leaf| match *leaf {
            Expr::Value(slot) if let Some(bits) = activation.get(slot).and_then(|it| it.bits().known()) => {
                bits.to_i128()
            }
            Expr::Query(Query::Attribute(index), 0) if let Some(root) = activation.root => {
                root.attributes[usize::from(index)].into()
            }
            Expr::Query(Query::Space(index), 0) => access(index).space.into(),
            Expr::Query(Query::Flag(_), _) => 0,
            Expr::Holds(condition) => subtarget.holds(condition).into(),
            Expr::Measure(measure, of) => measure.of(ty(of)).into(),
            Expr::SameType(x, y) => (ty(x) == ty(y)).into(),
            Expr::HasAction(of, action) => (subtarget.holding(ty(of)).action == action).into(),
            _ => {
                is_answered.set(false);
                0
            }
        });
        let unanswered = || FaultKind::NoMeaning.because("a meaning asks what only the compiler knows");
        is_answered.get().then_some(value).ok_or_else(unanswered)
    }
}
