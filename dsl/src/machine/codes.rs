//! Immediates that are encoded through a table, and those whose bits are modifiers of another operand.

use girih_tables::{Binary, Expr as Number, Immediate, Literal, Modifier};

use super::immediates::ValueScope;
use crate::context::{Context, binary};
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Result, leak_all};

/// Reads the `code` and `literal` clauses. The values are then those that one or the other can encode.
pub(super) fn read_codes(cx: &Context, decl: &Decl, immediate: &mut Immediate) -> Result<()> {
    let mut codes: Vec<(i64, u16)> = vec![];
    for clause in decl.all("code") {
        for (written, code) in clause.takes(&[Part::Values])?.pairs()? {
            let (value, code) = (cx.integer(written)?, cx.integer(code)?);
            if !(immediate.min..=immediate.max).contains(&value) || codes.iter().any(|it| it.0 == value || it.1 == code)
            {
                return Err(written.expected("a value in range that has a code of its own"));
            }
            codes.push((value, code));
        }
    }
    codes.sort_unstable();
    immediate.codes = leak_all(codes.iter().copied());
    let mut literals = Number::Literal(0);
    if let Some(clause) = decl.optional("literal")? {
        let code = cx.integer(clause.takes(&[Part::Clauses])?.only(&["size", "from", "only"])?.single()?)?;
        let written = clause.required("size")?.takes(&[])?.single()?;
        let size =
            cx.integer(written).and_then(|size| written.fit::<u8>(if (1..=8).contains(&size) { size } else { -1 }))?;
        let from = clause.setting("from")?.map_or(Ok(0), |from| cx.integer::<u8>(from))?.min(63);
        literals = clause.setting("only")?.map_or(Ok(Number::Literal(1)), |only| cx.number(only, &ValueScope))?;
        immediate.literal = (literals != Number::Literal(0)).then_some(Literal { code, size, from });
    }
    if immediate.is_coded() && literals != Number::Literal(1) {
        let value = Number::Value(0);
        let within = |run: &[(i64, u16)]| {
            let [first, last] = [run[0].0, run[run.len() - 1].0].map(|end| Number::Literal(end.into()));
            match run.len() {
                1 => binary(Binary::Eq, value, first),
                _ => binary(Binary::Both, binary(Binary::Le, first, value), binary(Binary::Le, value, last)),
            }
        };
        let runs = codes.chunk_by(|x, y| x.0 + 1 == y.0).map(within);
        let encodable = runs.fold(literals, |any, run| binary(Binary::Either, any, run));
        immediate.guard = Some(immediate.guard.map_or(encodable, |guard| binary(Binary::Both, guard, encodable)));
    }
    Ok(())
}

/// Reads the `modifier` clauses, innermost first. The rule half fills in their ops.
pub(super) fn read_modifiers(cx: &Context, decl: &Decl, immediate: &mut Immediate) -> Result<()> {
    let around = |text: &Expr| cx.string(text)?.split_once("{}").ok_or_else(|| text.expected("text with `{}` in it"));
    let mut modifiers = vec![];
    for (when, clause) in cx.clauses(decl, "modifier")? {
        let ([name, text] | [name, text, _]) = &clause.head[..] else {
            return Err(clause.malformed("modifier fneg \"-{}\" \"neg({})\";"));
        };
        if name.is(Modifier::UPPER) && !modifiers.is_empty()
            || !name.is(Modifier::UPPER) && !clause.conditions.is_empty()
        {
            let message = "only the first modifier can be `upper`, and only that can have a condition";
            return Err(Diagnostic::new(Code::Malformed, clause.span, message));
        }
        let (name, alternative) = (name.name()?.text, around(&clause.head[clause.head.len() - 1])?);
        modifiers.push(Modifier { name, when: cx.export(when), op: None, around: around(text)?, alternative });
    }
    if !modifiers.is_empty() {
        if (immediate.min, i128::from(immediate.max) + 1) != (0, 1 << modifiers.len().min(64)) {
            return Err(decl.value()?.expected("one unsigned bit for each modifier"));
        }
        (immediate.default, immediate.modifiers) = (Some(0), leak_all(modifiers));
    }
    Ok(())
}
