//! Peepholes that join an instruction with those that define its operands.

use cranelift_entity::EntityRef;
use girih_tables::{Fusion, OperandTest, Role};
use smallvec::SmallVec;

use super::fold::{Definition, is_within_limits};
use super::rule::{operand_of, passes};
use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{Constraint, Function, Inst, Operand};

type Slots = SmallVec<[Operand; 20]>;

/// What the first fusion that matches makes of an instruction. It looks at definitions in the same block.
#[inline]
pub(super) fn apply(
    subtarget: &Subtarget,
    function: &mut Function,
    definitions: &[Definition],
    inst: Inst,
    block: Block,
) -> Option<Inst> {
    let fusions = *subtarget.tables.frame.fusions.get(inst.opcode.index())?;
    let definition = |operand: Operand| match operand {
        Operand::Virtual { vreg, role: Role::Use, .. } => definitions[vreg.index()].made_by.filter(|it| it.1 == block),
        _ => None,
    };
    let replacement = |&Fusion { inner, ref rule }: &Fusion| {
        // Most rules fail here.
        definition(function.operands_of(inst)[usize::from(inner[0].0)]).filter(|it| it.0.opcode == inner[0].1)?;
        let mut slots = Slots::from_slice(function.operands_of(inst));
        for &(at, opcode) in inner {
            let (inner, _) = definition(slots[usize::from(at)]).filter(|it| it.0.opcode == opcode)?;
            slots.extend_from_slice(function.operands_of(inner));
        }
        if !subtarget.holds(rule.when) || !matches(subtarget, function, rule.tests, &slots) {
            return None;
        }
        let (emit, info) = (&rule.emits[0], subtarget.tables.instruction(rule.emits[0].opcode));
        let placed = emit.operands.iter().zip(info.operands).map(|(source, declared)| {
            match operand_of(subtarget, source, declared, &slots) {
                Operand::Virtual { vreg, .. } => {
                    let mut classes = [declared.class, declared.also].into_iter().flatten();
                    let class = classes.find(|&class| subtarget.tables.class(class).root == function.vregs[vreg])?;
                    Some(Operand::Virtual { vreg, role: declared.role, constraint: Constraint::Class(class) })
                }
                other => Some(other),
            }
        });
        let operands: Slots = placed.collect::<Option<_>>()?;
        is_within_limits(subtarget, function, info, &operands).then_some((emit.opcode, operands))
    };
    let (opcode, operands) = fusions.iter().find_map(replacement)?;
    Some(function.make(opcode, operands, inst.place))
}

/// Whether operands pass tests. A virtual register passes for the first member of its class.
fn matches(subtarget: &Subtarget, function: &Function, tests: &[OperandTest], slots: &[Operand]) -> bool {
    let stand_in = |&operand: &Operand| match operand {
        Operand::Virtual { vreg, role, .. } => {
            subtarget.tables.class(function.vregs[vreg]).members.first().map(|&member| Operand::Register(member, role))
        }
        // What a named register holds may have changed since the definition.
        Operand::Register(..) => None,
        other => Some(other),
    };
    let Some(stand_ins) = slots.iter().map(stand_in).collect::<Option<Slots>>() else { return false };
    tests.iter().all(|test| match *test {
        OperandTest::Same(first, second) => match (slots[usize::from(first)], slots[usize::from(second)]) {
            (Operand::Virtual { vreg: first, .. }, Operand::Virtual { vreg: second, .. }) => first == second,
            (first, second) => first == second,
        },
        _ => passes(subtarget, test, &stand_ins),
    })
}
