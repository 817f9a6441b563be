//! The clauses of a frame that a target may leave out: probes, interrupts and the library's prologues.

use girih_tables::{Control, MachineRule, Op, OpInfo, Opcode, SharedSaves};

use super::Items;
use super::recipes::{Recipes, register};
use crate::bdd::Bdd;
use crate::syntax::{Expr, Part};
use crate::{Code, Diagnostic, Result, leak_all};

pub(super) const CLAUSES: &[&str] = &["probe", "probe_step", "interrupt", "shared_saves"];

/// Reads the recipe that probes the stack, and its step.
pub(super) fn probe(recipes: &Recipes) -> Result<(&'static [MachineRule], u32)> {
    let items = recipes.items;
    let Some(first) = items.all("probe").next() else { return Ok((&[], 0)) };
    let recipe = recipes.total("probe", &[register(recipes.scratch)], "probes the stack", "probe limit => …;")?;
    if recipe.iter().any(|arm| arm.uses(1)) {
        return Err(Diagnostic::new(Code::Operand, first.span, "there is no `scratch` in a `probe`"));
    }
    Ok((recipe, items.cx.integer(items.setting("probe_step")?)?))
}

/// Reads each `interrupt "kind" = RETURN;`.
pub(super) fn interrupts(items: &Items) -> Result<&'static [(&'static str, Opcode)]> {
    let mut kinds = vec![];
    for decl in items.all("interrupt") {
        let name = decl.takes(&[Part::Values])?.value()?;
        let opcode = instruction(items, name, Bdd::TRUE)?;
        let info = &items.machine.defs[opcode.index()].info;
        if info.control != Control::Leaves || !info.operands.is_empty() {
            return Err(name.expected("an instruction that returns, and has no operands"));
        }
        kinds.push((items.cx.string(decl.single()?)?, opcode));
    }
    Ok(leak_all(kinds))
}

pub(super) fn shared_saves(items: &Items, ops: &[OpInfo]) -> Result<Option<SharedSaves>> {
    let (Items { cx, machine, .. }, Some(decl)) = (items, items.all("shared_saves").next()) else { return Ok(None) };
    decl.takes(&[Part::Condition, Part::Clauses])?.only(&["order", "routines", "call", "leave"])?.exactly::<0>()?;
    let (when, registers) = (cx.when(decl)?, machine.registers.members(decl.required("order")?.takes(&[])?.some()?)?);
    let routine = |name: &Expr| {
        let index = ops.iter().position(|op| name.is(op.name) && op.routine.is_some());
        index.map(|index| Op(index as u16)).ok_or_else(|| name.expected("a routine"))
    };
    let mut routines = vec![];
    for clause in decl.all("routines") {
        let [save, restore] = clause.takes(&[])?.exactly()?;
        routines.push((routine(save)?, routine(restore)?));
    }
    if routines.len() != registers.len() {
        return Err(Diagnostic::new(
            Code::Missing,
            decl.span,
            "there has to be a pair of `routines` for each register",
        ));
    }
    let on_symbol = |keyword, leaves: bool| {
        let name = decl.required(keyword)?.takes(&[])?.single()?;
        let opcode = instruction(items, name, when)?;
        let info = &machine.defs[opcode.index()].info;
        let kinds = || info.operands[0].immediate.map(|id| machine.immediates.list[id.index()].relocations);
        let fits = info.operands.len() == 1 && kinds().is_some_and(|relocations| !relocations.is_empty());
        let what = if leaves { "a tail call to a symbol" } else { "an instruction that takes only a symbol" };
        (fits && leaves == (info.control == Control::Leaves)).then_some(opcode).ok_or_else(|| name.expected(what))
    };
    let (call, leave) = (on_symbol("call", false)?, on_symbol("leave", true)?);
    Ok(Some(SharedSaves {
        when: cx.export(when),
        registers: leak_all(registers),
        routines: leak_all(routines),
        call,
        leave,
    }))
}

/// The instruction with a name, which has to exist wherever a condition holds.
fn instruction(items: &Items, name: &Expr, when: Bdd) -> Result<Opcode> {
    let opcode = items.machine.opcode(name.name()?)?;
    let absent = || Diagnostic::new(Code::Operand, name.span, "this instruction may not exist here");
    items.cx.ensure(when, items.machine.defs[opcode.index()].when, absent).map(|()| opcode)
}
