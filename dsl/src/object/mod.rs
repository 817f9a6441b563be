//! Relocations, assembly syntax and the object format. `docs/objects.md` describes the declarations.

mod declarations;
mod elf;
mod inline_asm;
mod relocations;

use girih_tables::{Assembly, Condition, FeatureId, ObjectFormat, Opcode};

use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

/// The items that this phase reads.
pub const KEYWORDS: &[&str] = &["assembly", "declarations", "elf", "functions", "inline_asm", "relocation", "variant"];

/// Compiles what a description says of its output.
pub fn lower(cx: &Context, machine: &Machine) -> Result<ObjectFormat, Diagnostics> {
    let mut errors = Diagnostics::default();
    let mut format = ObjectFormat::PLAIN;
    let declared = cx.description.all("relocation");
    format.relocations = leak_all(declared.filter_map(|decl| errors.report(relocations::lower(cx, decl))));
    errors.report(variant(cx, &mut format));
    errors.report(functions(cx, machine, &mut format));
    errors.report(assembly(cx, machine, &mut format.assembly));
    errors.report(elf::lower(cx, &mut format));
    format.inline_asm = errors.report(inline_asm::lower(cx, machine)).unwrap_or(format.inline_asm);
    format.declarations = errors.report(declarations::lower(cx, machine)).flatten();
    errors.checkpoint()?;
    if format.elf.is_some() {
        relocations::check(cx, machine, format.relocations, &mut errors);
    }
    errors.finish(format)
}

/// Checks that a declaration is `keyword { clauses }`, with no clauses but these.
fn block<'d>(decl: &'d Decl, clauses: &[&str]) -> Result<&'d Decl> {
    decl.takes(&[Part::Clauses])?.only(clauses)?.exactly::<0>()?;
    Ok(decl)
}

/// The latest layer's `keyword { clauses }`.
fn latest<'d>(cx: &Context<'d>, keyword: &str, clauses: &[&str]) -> Result<Option<&'d Decl>> {
    cx.description.latest(keyword)?.map(|decl| block(decl, clauses)).transpose()
}

/// A string that can stand on one line of assembly text or in a string table.
fn line(cx: &Context, expr: &Expr) -> Result<&'static str> {
    Some(cx.string(expr)?).filter(|text| !text.contains(['\n', '\0'])).ok_or_else(|| expr.expected("one line of text"))
}

/// The values of a number that depends on the features, each of which has to pass a test.
fn choices(cx: &Context, expr: &Expr, what: &str, test: fn(u32) -> bool) -> Result<&'static [(Condition, u32)]> {
    let choice = |(when, value): (_, i128)| match u32::try_from(value) {
        Ok(value) if test(value) => Ok((cx.export(when), value)),
        _ => Err(Diagnostic::new(Code::OutOfRange, expr.span, format!("{value} is not {what}"))),
    };
    Ok(leak_all(cx.variants(expr)?.into_iter().map(choice).collect::<Result<Vec<_>>>()?))
}

/// Every layer's parts count, so that an extension can add its own name.
fn variant(cx: &Context, format: &mut ObjectFormat) -> Result<()> {
    let mut parts = vec![];
    for decl in cx.description.all("variant") {
        for (when, part) in cx.clauses(block(decl, &["part"])?, "part")? {
            parts.push((cx.export(when), line(cx, part.single()?)?));
        }
    }
    format.variant = leak_all(parts);
    Ok(())
}

fn functions(cx: &Context, machine: &Machine, format: &mut ObjectFormat) -> Result<()> {
    if let Some(setting) = cx.description.definitions.latest("absolute_jump_tables") {
        format.absolute_jump_tables = cx.integer::<u8>(&setting.value)? != 0;
    }
    let Some(decl) = latest(cx, "functions", &["alignment", "return_column", "exception"])? else { return Ok(()) };
    if let Some(alignment) = decl.setting("alignment")? {
        format.code_alignment = choices(cx, alignment, "a power of two", u32::is_power_of_two)?;
    }
    // `.eh_frame` has one byte for it.
    let column = decl.setting("return_column")?.map(|column| cx.integer::<u8>(column)).transpose()?;
    format.return_column = column.map(u16::from);
    if let Some(clause) = decl.optional("exception")? {
        decl.required("return_column")?;
        let [exception, selector] = clause.takes(&[])?.exactly()?;
        let register = |name: &Expr| machine.registers.register(name.name()?);
        format.exception_registers = Some((register(exception)?, register(selector)?));
    }
    Ok(())
}

fn assembly(cx: &Context, machine: &Machine, assembly: &mut Assembly) -> Result<()> {
    let clauses = [
        "comment",
        "private_prefix",
        "preamble",
        "enter_variant",
        "leave_variant",
        "data",
        "padding",
        "switch",
        "ignored",
    ];
    let Some(decl) = latest(cx, "assembly", &clauses)? else { return Ok(()) };
    let text = |keyword, default| decl.setting(keyword)?.map_or(Ok(default), |expr| line(cx, expr));
    let lines = |keyword| -> Result<_> {
        let Some(clause) = decl.optional(keyword)? else { return Ok(&[][..]) };
        Ok(leak_all(clause.takes(&[])?.head.iter().map(|expr| line(cx, expr)).collect::<Result<Vec<_>>>()?))
    };
    *assembly = Assembly {
        comment: text("comment", assembly.comment)?,
        private_prefix: text("private_prefix", assembly.private_prefix)?,
        preamble: lines("preamble")?,
        enter_variant: lines("enter_variant")?,
        leave_variant: lines("leave_variant")?,
        data_directives: decl.optional("data")?.map_or(Ok(&[][..]), |clause| data_directives(cx, clause))?,
        padding: decl.optional("padding")?.map_or(Ok(&[][..]), |clause| padding(machine, clause))?,
        switches: leak_all(decl.all("switch").map(|clause| switch(cx, clause)).collect::<Result<Vec<_>>>()?),
        ignored: lines("ignored")?,
    };
    Ok(())
}

fn feature(cx: &Context, expr: &Expr) -> Result<FeatureId> {
    cx.feature(expr.name()?.text).ok_or_else(|| expr.expected("a feature"))
}

fn switch(cx: &Context, clause: &Decl) -> Result<(FeatureId, &'static str, &'static str)> {
    let [on, off] = clause.takes(&[Part::Values])?.exactly()?;
    Ok((feature(cx, clause.value()?)?, line(cx, on)?, line(cx, off)?))
}

fn data_directives(cx: &Context, clause: &Decl) -> Result<&'static [(&'static str, u8)]> {
    let pairs = clause.takes(&[Part::Values])?.pairs()?.into_iter().map(|(name, size)| match cx.integer(size)? {
        bytes @ 1..=8 => Ok((line(cx, name)?, bytes)),
        _ => Err(size.expected("a size of 1 to 8 bytes")),
    });
    Ok(leak_all(pairs.collect::<Result<Vec<_>>>()?))
}

fn padding(machine: &Machine, clause: &Decl) -> Result<&'static [Opcode]> {
    let opcodes = clause.takes(&[])?.some()?.iter().map(|name| {
        let opcode = machine.opcode(name.name()?)?;
        let info = &machine.defs[opcode.index()].info;
        let pads = info.operands.is_empty() && info.size > 0;
        if pads { Ok(opcode) } else { Err(name.expected("an instruction with an encoding and no operands")) }
    });
    Ok(leak_all(opcodes.collect::<Result<Vec<_>>>()?))
}
