//! `inline_asm` items.

use girih_tables::{AsmConstraint, AsmModifier, ConstraintKind, InlineAssembly};

use super::{block, line};
use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Decl, Expr, Part};
use crate::{Result, leak_all};

const CONSTRAINTS: [&str; 6] = ["registers", "pair", "joined", "immediate", "symbol", "memory"];
const MODIFIERS: [&str; 3] = ["zero_modifier", "constant_modifier", "number_modifier"];

/// Every layer's clauses count, so that an extension can add its own codes.
pub(super) fn lower(cx: &Context, machine: &Machine) -> Result<InlineAssembly> {
    let (mut constraints, mut modifiers, mut suffixes) = (vec![], vec![], vec![]);
    for decl in cx.description.all("inline_asm") {
        block(decl, &[&CONSTRAINTS[..], &MODIFIERS, &["register_suffixes"]].concat())?;
        for clause in CONSTRAINTS.into_iter().flat_map(|keyword| decl.all(keyword)) {
            let (when, kind) = (cx.export(cx.when(clause)?), constraint(cx, machine, clause)?);
            for code in clause.some()? {
                constraints.push(AsmConstraint { code: letters(cx, code)?, when, kind });
            }
        }
        for clause in MODIFIERS.into_iter().flat_map(|keyword| decl.all(keyword)) {
            modifiers.push((letters(cx, clause.single()?)?, modifier(cx, clause)?));
        }
        for clause in decl.all("register_suffixes") {
            suffixes.extend(clause.takes(&[])?.some()?.iter().map(|text| line(cx, text)).collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(InlineAssembly {
        constraints: leak_all(constraints),
        modifiers: leak_all(modifiers),
        register_suffixes: leak_all(suffixes),
    })
}

fn letters(cx: &Context, expr: &Expr) -> Result<&'static str> {
    let is_word = |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    Some(cx.string(expr)?).filter(is_word).ok_or_else(|| expr.expected("one or more letters"))
}

fn constraint(cx: &Context, machine: &Machine, clause: &Decl) -> Result<ConstraintKind> {
    if clause.keyword.text == "symbol" {
        return clause.takes(&[Part::Condition]).map(|_| ConstraintKind::Symbol);
    }
    clause.takes(&[Part::Condition, Part::Values])?;
    let class = |expr: &Expr| machine.registers.class(expr.name()?);
    Ok(match clause.keyword.text {
        "registers" if clause.values.is_empty() => return Err(clause.malformed(r#"registers "r" = GPR;"#)),
        "registers" => {
            ConstraintKind::Registers(leak_all(clause.values.iter().map(class).collect::<Result<Vec<_>>>()?))
        }
        "pair" => ConstraintKind::Pair(class(clause.value()?)?),
        "joined" => match &clause.values[..] {
            [half, templates @ ..] if templates.len() == 3 => {
                let templates = templates.iter().map(|text| line(cx, text)).collect::<Result<Vec<_>>>()?;
                ConstraintKind::Joined(class(half)?, leak_all(templates))
            }
            _ => {
                return Err(
                    clause.malformed(r#"joined "q" = B64, "declare $0", "fill $0, $1, $2", "empty $1, $2, $0";"#)
                );
            }
        },
        "immediate" => ConstraintKind::Immediate(machine.immediates.get(clause.value()?.name()?)?),
        _ => {
            let text = clause.value()?;
            let (before, after) =
                line(cx, text)?.split_once("{}").ok_or_else(|| text.expected("text with `{}` for the register"))?;
            ConstraintKind::Memory(before, after)
        }
    })
}

fn modifier(cx: &Context, clause: &Decl) -> Result<AsmModifier> {
    let text = || line(cx, clause.takes(&[Part::Values])?.value()?);
    match clause.keyword.text {
        "zero_modifier" => text().map(AsmModifier::Zero),
        "constant_modifier" => text().map(AsmModifier::UnlessRegister),
        _ => clause.takes(&[]).map(|_| AsmModifier::Encoding),
    }
}
