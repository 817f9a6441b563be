//! Matches machine rules against operands, and makes their instructions.

use girih_tables::{Emit, Expr, MachineRule, OperandInfo, OperandTest, Source};

use crate::mir::{Function, Inst, Operand};
use crate::{Place, Subtarget};

/// The first rule whose tests the operands pass.
#[inline]
pub fn first_match(
    subtarget: &Subtarget,
    rules: &'static [MachineRule],
    slots: &[Operand],
) -> Option<&'static MachineRule> {
    rules.iter().find(|rule| subtarget.holds(rule.when) && all_pass(subtarget, rule.tests, slots))
}

/// Whether the operands pass some tests.
#[inline(always)]
pub fn all_pass(subtarget: &Subtarget, tests: &[OperandTest], slots: &[Operand]) -> bool {
    for test in tests {
        if !passes(subtarget, test, slots) {
            return false;
        }
    }
    true
}

/// Whether the operands pass one test.
#[inline(always)]
pub fn passes(subtarget: &Subtarget, test: &OperandTest, slots: &[Operand]) -> bool {
    let slot = |at: u8| &slots[usize::from(at)];
    match *test {
        OperandTest::Same(first, second) => match (slot(first), slot(second)) {
            (Operand::Register(first, _), Operand::Register(second, _)) => first == second,
            (first, second) => first == second,
        },
        OperandTest::Among(at, set) => matches!(*slot(at), Operand::Register(register, _) if set.contains(register)),
        OperandTest::Either(at, set, kind) => match *slot(at) {
            Operand::Register(register, _) => set.contains(register),
            Operand::Immediate(number) => subtarget.accepts(kind, number),
            _ => false,
        },
        OperandTest::Number { at, min, max, step } => {
            matches!(*slot(at), Operand::Immediate(n) if min <= n && n <= max && n & (i64::from(step) - 1) == 0)
        }
        OperandTest::Guard(ref guard) => evaluate(subtarget, guard, slots) != 0,
    }
}

#[inline(never)]
fn evaluate(subtarget: &Subtarget, expr: &Expr, slots: &[Operand]) -> i128 {
    subtarget.evaluate(expr, |at| match slots[usize::from(at)] {
        Operand::Immediate(number) => number,
        _ => unreachable!("a rule tests that an operand is a number before it reads it"),
    })
}

/// Makes a plain instruction, with the function's operands from this index on as the slots.
#[inline]
pub fn instantiate(subtarget: &Subtarget, function: &mut Function, emit: &Emit, slots: u32, place: Place) -> Inst {
    let (operands, slots) = (&mut function.operands, slots as usize);
    let first = operands.len() as u32;
    for (source, declared) in emit.operands.iter().zip(subtarget.tables.instruction(emit.opcode).operands) {
        operands.push(operand_of(subtarget, source, declared, &operands[slots..]));
    }
    Inst { opcode: emit.opcode, count: (operands.len() as u32 - first) as u16, first, place }
}

/// An operand of a plain instruction.
#[inline(always)]
pub fn operand_of(subtarget: &Subtarget, source: &Source, declared: &OperandInfo, slots: &[Operand]) -> Operand {
    let operand = match *source {
        Source::Slot(at) | Source::Immediate(Expr::Value(at)) => slots[usize::from(at)],
        Source::Register(register) => Operand::Register(register, declared.role),
        Source::Immediate(Expr::Literal(number)) => Operand::Immediate(number as i64),
        Source::Immediate(ref expr) => Operand::Immediate(evaluate(subtarget, expr, slots) as i64),
        _ => unreachable!("the instruction is plain"),
    };
    if let Operand::Register(register, _) = operand { Operand::Register(register, declared.role) } else { operand }
}
