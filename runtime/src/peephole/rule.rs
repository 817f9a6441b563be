//! Matches machine rules against operands, and makes their instructions.

use girih_tables::{Emit, Expr, MachineRule, OperandTest, Source};

use crate::mir::{Function, Inst, Operand};
use crate::{Place, Subtarget};

/// The first rule whose tests the operands pass.
#[inline]
pub fn first_match(
    subtarget: &Subtarget,
    rules: &'static [MachineRule],
    slots: &[Operand],
) -> Option<&'static MachineRule> {
    rules.iter().find(|rule| subtarget.holds(rule.when) && rule.tests.iter().all(|test| passes(subtarget, test, slots)))
}

#[inline]
fn passes(subtarget: &Subtarget, test: &OperandTest, slots: &[Operand]) -> bool {
    let slot = |at: u8| &slots[usize::from(at)];
    match *test {
        OperandTest::Same(first, second) => match (slot(first), slot(second)) {
            (Operand::Register(first, _), Operand::Register(second, _)) => first == second,
            (first, second) => first == second,
        },
        OperandTest::Among(at, set) => matches!(*slot(at), Operand::Register(register, _) if set.contains(register)),
        OperandTest::Number { at, min, max, step } => {
            matches!(*slot(at), Operand::Immediate(n) if min <= n && n <= max && n & (i64::from(step) - 1) == 0)
        }
        OperandTest::Guard(ref guard) => evaluate(subtarget, guard, slots) != 0,
    }
}

fn evaluate(subtarget: &Subtarget, expr: &Expr, slots: &[Operand]) -> i128 {
    subtarget.evaluate(expr, |at| match slots[usize::from(at)] {
        Operand::Immediate(number) => number,
        _ => unreachable!("a rule tests that an operand is a number before it reads it"),
    })
}

/// Makes a plain instruction from the operands in `slots`.
#[inline]
pub fn instantiate(
    subtarget: &Subtarget,
    function: &mut Function,
    emit: &Emit,
    slots: &[Operand],
    place: Place,
) -> Inst {
    let declared = subtarget.tables.instruction(emit.opcode).operands;
    let operands = emit.operands.iter().zip(declared).map(|(source, declared)| match *source {
        Source::Slot(at) => match slots[usize::from(at)] {
            Operand::Register(register, _) => Operand::Register(register, declared.role),
            operand => operand,
        },
        Source::Register(register) => Operand::Register(register, declared.role),
        Source::Immediate(Expr::Literal(number)) => Operand::Immediate(number as i64),
        Source::Immediate(ref expr) => Operand::Immediate(evaluate(subtarget, expr, slots) as i64),
        _ => unreachable!("the instruction is plain"),
    });
    function.make(emit.opcode, operands, place)
}
