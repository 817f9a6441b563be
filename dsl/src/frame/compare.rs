//! Compares what two peepholes match, by trying operands.
//!
//! Registers that no test tells apart behave alike, so a few stand for all. An immediate with few values is tried at
//! each, and any other around the numbers that the rules mention.

use girih_tables::{Expr as Number, Immediate, OperandInfo, OperandTest, Register};

use super::rule::{Rule, visit_leaves};
use crate::context::Context;
use crate::machine::{Def, Machine};

/// The most combinations of numbers that are all tried.
const MAX_LISTED: i128 = 1 << 12;

/// What operands were found.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    /// Some that both rules match.
    pub both: bool,
    /// For each rule, some that only it matches.
    pub only: [bool; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Register(Register),
    Number(i64),
}

pub(super) fn compare(cx: &Context, machine: &Machine, def: &Def, rules: [&Rule; 2]) -> Found {
    let [x, y] = rules.map(|rule| cx.bdds.and(rule.when, cx.valid));
    let Some(features) = cx.bdds.example(cx.bdds.and(x, y)) else { return Found::default() };
    let holds = |condition| cx.bdds.evaluate(cx.import(condition), |feature| features.contains(&(feature, true)));
    let mut trial = Trial { machine, operands: def.info.operands, rules, holds: &holds, values: Vec::new() };

    // Operands that are always registers are tested apart from the others, so each group is tried alone.
    let mut found = Found { both: true, only: [!cx.bdds.implies(x, y), !cx.bdds.implies(y, x)] };
    for numeric in [false, true] {
        let choices: Vec<Vec<Value>> = (def.info.operands.iter())
            .map(|operand| if operand.immediate.is_some() == numeric { trial.choices(operand) } else { Vec::new() })
            .collect();
        let mut part = Found::default();
        trial.try_all(&choices, &mut part);
        found.only = [0, 1].map(|side| found.only[side] || part.only[side]);
        if !part.both {
            return Found { both: false, ..found };
        }
    }
    found
}

struct Trial<'a> {
    machine: &'a Machine,
    operands: &'a [OperandInfo],
    rules: [&'a Rule<'a>; 2],
    holds: &'a dyn Fn(girih_tables::Condition) -> bool,
    /// By slot; `None` for an operand of the other group.
    values: Vec<Option<Value>>,
}

impl Trial<'_> {
    fn tests(&self) -> impl Iterator<Item = &OperandTest> {
        self.rules.iter().flat_map(|rule| rule.entry.tests)
    }

    fn members(&self, operand: &OperandInfo) -> &'static [Register] {
        operand.class.map_or(&[], |class| self.machine.registers.classes[class.index()].members)
    }

    fn choices(&self, operand: &OperandInfo) -> Vec<Value> {
        let signature = |register: Register| -> Vec<bool> {
            let tested = self.tests().map(|test| matches!(test, OperandTest::Among(_, set) if set.contains(register)));
            tested.chain(self.operands.iter().map(|other| self.members(other).contains(&register))).collect()
        };
        let mut signed: Vec<_> =
            self.members(operand).iter().map(|&register| (signature(register), register)).collect();
        signed.sort();
        let alike = signed.chunk_by(|x, y| x.0 == y.0);
        let registers = alike.flat_map(|alike| alike.iter().take(2)).map(|&(_, register)| Value::Register(register));
        let numbers =
            operand.immediate.map_or(Vec::new(), |id| self.numbers(&self.machine.immediates.list[id.index()]));
        registers.chain(numbers.into_iter().map(Value::Number)).collect()
    }

    fn numbers(&self, kind: &Immediate) -> Vec<i64> {
        let kinds = self.operands.iter().filter_map(|it| Some(&self.machine.immediates.list[it.immediate?.index()]));
        let sizes = kinds.map(|kind| (i128::from(kind.max) - i128::from(kind.min)) / i128::from(kind.step) + 1);
        let mut numbers = Vec::new();
        if sizes.fold(1, i128::saturating_mul) <= MAX_LISTED {
            numbers.extend((kind.min..=kind.max).step_by(kind.step as usize));
        } else {
            let mut marks = vec![kind.min, 0, kind.max];
            for test in self.tests() {
                match test {
                    OperandTest::Number { min, max, step, .. } => marks.extend([*min, *max, (*step).into()]),
                    OperandTest::Guard(guard) => visit_leaves(guard, &mut |leaf| {
                        marks.extend(if let Number::Literal(number) = *leaf { Some(number as i64) } else { None });
                    }),
                    OperandTest::Same(..) | OperandTest::Among(..) | OperandTest::Either(..) => {}
                }
            }
            let step = i64::from(kind.step);
            numbers.extend(marks.iter().flat_map(|mark| [-step, 0, step].map(|by| (mark & -step).saturating_add(by))));
            numbers.sort_unstable();
            numbers.dedup();
        }
        numbers.retain(|&number| kind.accepts(number, self.holds));
        numbers
    }

    fn try_all(&mut self, choices: &[Vec<Value>], found: &mut Found) {
        let Some((first, rest)) = choices.split_first() else {
            let [x, y] = self.rules.map(|rule| rule.entry.tests.iter().all(|test| self.passes(test).unwrap_or(true)));
            *found = Found { both: found.both || x && y, only: [found.only[0] || x && !y, found.only[1] || y && !x] };
            return;
        };
        for value in first.iter().copied().map(Some).chain(first.is_empty().then_some(None)) {
            self.values.push(value);
            self.try_all(rest, found);
            self.values.pop();
        }
    }

    /// The result of a test, unless it is about the other group.
    fn passes(&self, test: &OperandTest) -> Option<bool> {
        let value = |at: u8| self.values[usize::from(at)];
        Some(match *test {
            OperandTest::Same(first, second) => value(first)? == value(second)?,
            OperandTest::Among(at, set) => matches!(value(at)?, Value::Register(register) if set.contains(register)),
            OperandTest::Either(at, set, kind) => match value(at)? {
                Value::Register(register) => set.contains(register),
                Value::Number(number) => self.machine.immediates.list[kind.index()].accepts(number, self.holds),
            },
            OperandTest::Number { at, min, max, step } => {
                matches!(value(at)?, Value::Number(n) if (min..=max).contains(&n) && n % i64::from(step) == 0)
            }
            OperandTest::Guard(guard) => {
                let is_known = std::cell::Cell::new(true);
                let result = guard.evaluate(&|leaf| match *leaf {
                    Number::Value(at) if let Some(Value::Number(number)) = value(at) => number.into(),
                    Number::Holds(condition) => (self.holds)(condition).into(),
                    _ => is_known.replace(false).into(),
                });
                is_known.get().then_some(result != 0)?
            }
        })
    }
}
