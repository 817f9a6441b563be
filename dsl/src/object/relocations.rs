//! `relocation` items.

use girih_tables::{Relocation, RelocationType};

use super::line;
use crate::context::Context;
use crate::machine::{Machine, ValueScope};
use crate::syntax::{Decl, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

pub(super) fn lower(cx: &Context, decl: &Decl) -> Result<Relocation> {
    decl.takes(&[Part::Clauses])?.only(&["elf", "value", "fills", "followed_by", "relaxable", "addend"])?;
    let (name, (prefix, suffix)) = match &decl.head[..] {
        [name] => (name, ("", "")),
        [name, syntax] => {
            (name, line(cx, syntax)?.split_once("{}").ok_or_else(|| syntax.expected("text with `{}` for the symbol"))?)
        }
        _ => return Err(decl.malformed(r#"relocation hi "%hi({})" { elf R_HI = 26; }"#)),
    };
    let types = decl.all("elf").map(|clause| elf_type(cx, clause)).collect::<Result<Vec<_>>>()?;
    let is_absolute = decl.setting("value")?.is_some_and(|value| value.is("address"));
    let fills = decl.setting("fills")?.filter(|_| is_absolute);
    Ok(Relocation {
        name: name.name()?.text,
        has_text: decl.head.len() == 2,
        prefix,
        suffix,
        types: leak_all(types),
        addend: decl.setting("addend")?.map_or(Ok(0), |addend| cx.integer(addend))?,
        relaxable: decl.flag("relaxable")?,
        of_address: fills.map(|fills| cx.number(fills, &ValueScope)).transpose()?,
    })
}

fn elf_type(cx: &Context, clause: &Decl) -> Result<RelocationType> {
    let (name, position) = match &clause.takes(&[Part::Values])?.head[..] {
        [name] => (name, None),
        [name, at, position] if at.is("at") => (name, Some(cx.integer(position)?)),
        _ => return Err(clause.malformed("elf R_LO at 20 = 27;")),
    };
    Ok(RelocationType { name: name.name()?.text, number: cx.integer(clause.value()?)?, position })
}

/// Checks that an object can hold every symbol that an instruction can take.
pub(super) fn check(cx: &Context, machine: &Machine, relocations: &[Relocation], errors: &mut Diagnostics) {
    let declarations: Vec<_> = cx.description.all("relocation").collect();
    for def in &machine.defs {
        for (index, operand) in def.info.operands.iter().enumerate() {
            let (Some(immediate), Some(position)) = (operand.immediate, def.info.position(index)) else { continue };
            for id in machine.immediates.list[immediate.index()].relocations {
                let relocation = &relocations[id.index()];
                if relocation.elf_type(&def.info, index).is_none() {
                    let message = format!("`{}` has no ELF type for an operand at bit {position}", relocation.name);
                    errors.push(
                        Diagnostic::new(Code::Missing, declarations[id.index()].span, message)
                            .related(def.name.span, format!("`{}` may be a symbol through it", operand.name))
                            .help(format!("add a clause like `elf R_NAME at {position} = 1;`")),
                    );
                }
            }
        }
    }
}
