//! The clauses of a frame that name pairs of instructions: spills and inverse branches.

use girih_tables::{ClassId, Control, Opcode, Role, Spill};

use super::{Items, register_set};
use crate::bdd::Bdd;
use crate::syntax::{Expr, Part};
use crate::{Code, Diagnostic, Result, leak_all};

/// Reads each `spill Class: STORE, LOAD;`, and checks that every class has one.
pub(super) fn spills(items: &Items) -> Result<&'static [Spill]> {
    let Items { cx, machine, .. } = items;
    let mut spills = Vec::new();
    for decl in items.all("spill") {
        let (class, instructions) = decl.takes(&[Part::Condition])?.subject()?;
        let [store, load] = instructions[..] else { return Err(decl.malformed("spill GPR: STORE, LOAD;")) };
        let class = machine.registers.class(class.name()?)?;
        let info = &machine.registers.classes[class.index()];
        let when = cx.bdds.and(cx.when(decl)?, cx.import(info.when));
        let (store, load) =
            (transfer(items, store, class, Role::Use, when)?, transfer(items, load, class, Role::Def, when)?);
        spills.push(Spill { when: cx.export(when), class, registers: register_set(info.members), store, load });
    }
    for (id, class) in items.stored_classes() {
        let covered = cx.any(spills.iter().filter(|spill| spill.class == id).map(|spill| cx.import(spill.when)));
        cx.ensure(cx.import(class.when), covered, || {
            items.hole(format!("nothing spills `{}`", class.name), &format!("add `spill {}: STORE, LOAD;`", class.name))
        })?;
    }
    // Among spills of one size the runtime takes the last.
    Ok(leak_all(spills.into_iter().rev()))
}

/// Checks an instruction that reads or writes a register of a class at an address.
fn transfer(items: &Items, name: &Expr, class: ClassId, role: Role, when: Bdd) -> Result<Opcode> {
    let Items { cx, machine, .. } = items;
    let opcode = machine.opcode(name.name()?)?;
    let def = &machine.defs[opcode.index()];
    let error = |problem: &str| Diagnostic::new(Code::Operand, name.span, format!("`{}` {problem}", def.name));
    let (base, offset) = def.info.address.ok_or_else(|| error("does not access a register plus an immediate"))?;
    let mut others = (0..).zip(def.info.operands).filter(|(index, _)| ![base, offset].contains(index));
    let fits = others.next().is_some_and(|(_, data)| {
        data.role == role && data.class.is_some_and(|taken| machine.registers.is_within(class, taken))
    });
    if !fits || others.next().is_some() {
        let (verb, class) =
            (if role == Role::Use { "store" } else { "load" }, machine.registers.classes[class.index()].name);
        return Err(error(&format!("does not {verb} every register of `{class}`")));
    }
    cx.ensure(when, def.when, || error("may not exist here"))?;
    Ok(opcode)
}

/// Reads each `inverse A, B;`, and checks that every branch has one.
pub(super) fn inverses(items: &Items) -> Result<&'static [(Opcode, Opcode)]> {
    let Items { cx, machine, .. } = items;
    let mut pairs = Vec::new();
    for decl in items.all("inverse") {
        let [first, second] = decl.takes(&[])?.exactly()?;
        let (first, second) = (machine.opcode(first.name()?)?, machine.opcode(second.name()?)?);
        let (x, y) = (&machine.defs[first.index()], &machine.defs[second.index()]);
        let error = |problem: &str| {
            Diagnostic::new(Code::Operand, decl.span, format!("`{}` and `{}` {problem}", x.name, y.name))
        };
        if first == second || [x, y].iter().any(|def| def.info.control != Control::Branches) {
            return Err(error("are not two conditional branches"));
        }
        let [xs, ys] = [x, y].map(|def| def.info.operands.iter().map(|it| (it.role, it.class, it.immediate)));
        if !xs.eq(ys) {
            return Err(error("take different operands"));
        }
        cx.ensure(cx.bdds.or(x.when, y.when), cx.bdds.and(x.when, y.when), || error("do not always exist together"))?;
        pairs.extend([(first, second), (second, first)]);
    }
    let lacks_inverse = |index: usize| pairs.iter().all(|(branch, _)| branch.index() != index);
    let mut defs = machine.defs.iter().enumerate().skip(Opcode::PSEUDO.len());
    match defs.find(|&(index, def)| def.info.control == Control::Branches && lacks_inverse(index)) {
        Some((_, def)) => {
            Err(Diagnostic::new(Code::Hole, def.name.span, format!("the branch `{}` has no inverse", def.name))
                .note("layout inverts a branch to fall through to its target, or to jump further than it reaches")
                .help(format!("add `inverse {}, …;` to the `frame`", def.name)))
        }
        None => Ok(leak_all(pairs)),
    }
}
