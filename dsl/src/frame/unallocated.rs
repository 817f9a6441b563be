//! The frame of a virtual instruction set, which only has to copy, jump and stop.

use girih_tables::{ClassId, Control, Frame, Opcode, Role};

use super::recipes::Recipes;
use super::{Items, transfers};
use crate::bdd::Bdd;
use crate::syntax::Expr;
use crate::{Code, Diagnostic, Result, leak_all};

pub(super) const CLAUSES: &[&str] = &["moves", "jump", "inverse", "stop"];

pub(super) fn lower(items: &Items) -> Result<Frame> {
    let stop = items.all("stop").next().map(|_| stop(items, items.setting("stop")?)).transpose()?;
    Ok(Frame {
        moves: moves(items)?,
        stop,
        jump: Recipes { items, scratch: ClassId(0) }.jump()?,
        inverses: transfers::inverses(items)?,
        ..Frame::NONE
    })
}

/// Reads `moves A, B;`, and checks that every virtual class has one.
fn moves(items: &Items) -> Result<&'static [Opcode]> {
    let Items { cx, machine, .. } = items;
    let classes = &machine.registers.classes;
    let mut moves = vec![None; classes.len()];
    for decl in items.all("moves") {
        for name in decl.takes(&[])?.some()? {
            let opcode = machine.opcode(name.name()?)?;
            let def = &machine.defs[opcode.index()];
            let root = |class: Option<ClassId>| class.map(|class| classes[class.index()].root);
            let class = match def.info.operands {
                [to, from] if (to.role, from.role) == (Role::Def, Role::Use) => {
                    root(to.class).filter(|&it| Some(it) == root(from.class))
                }
                _ => None,
            };
            let class =
                class.ok_or_else(|| name.expected("an instruction with one output and one input of its class"))?;
            let absent = || Diagnostic::new(Code::Operand, name.span, format!("`{}` may not exist here", def.name));
            cx.ensure(cx.import(classes[class.index()].when), def.when, absent)?;
            moves[class.index()].get_or_insert(opcode);
        }
    }
    let moves = classes.iter().map(|class| match moves[class.root.index()] {
        None if class.virtual_prefix.is_some() => {
            Err(items.hole(format!("nothing copies `{}`", class.name), "add its move to `moves`"))
        }
        opcode => Ok(opcode.unwrap_or(Opcode::COPY)),
    });
    Ok(leak_all(moves.collect::<Result<Vec<_>>>()?))
}

fn stop(items: &Items, name: &Expr) -> Result<Opcode> {
    let opcode = items.machine.opcode(name.name()?)?;
    let def = &items.machine.defs[opcode.index()];
    let stops = def.info.operands.is_empty() && def.info.control == Control::Stops;
    let misfit = || name.expected("an instruction that always exists, has no operands and ends the thread");
    items.cx.ensure(Bdd::TRUE, if stops { def.when } else { Bdd::FALSE }, misfit)?;
    Ok(opcode)
}
