//! The `declarations` item, which makes an instruction set virtual.

use girih_tables::{AttributePattern, Condition, Declarations, Directive, Opcode, Phrase, holes};

use super::{block, latest, line};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Decl, Expr};
use crate::{Code, Diagnostic, Result, leak, leak_all};

const CLAUSES: [&str; 7] = ["header", "registers", "space", "directive", "name_characters", "escape", "reserved"];

pub(super) fn lower(cx: &Context, machine: &Machine) -> Result<Option<&'static Declarations>> {
    let clauses: Vec<&str> = Phrase::ALL.iter().map(|phrase| phrase.0).chain(CLAUSES).collect();
    let decl = latest(cx, "declarations", &clauses)?;
    check_conventions(cx, decl.is_some())?;
    let Some(decl) = decl else { return Ok(None) };
    check_instructions(machine)?;
    let phrases = Phrase::ALL.iter().map(|&(keyword, is_required, holes)| {
        let texts = texts(cx, decl, keyword, holes)?;
        let missing = || Diagnostic::new(Code::Missing, decl.span, format!("this `declarations` needs `{keyword}`"));
        let needed = if is_required { Bdd::TRUE } else { Bdd::FALSE };
        cx.ensure(needed, cx.any(texts.iter().map(|&(when, _)| cx.import(when))), missing).map(|()| texts)
    });
    let mut spaces = vec![""; cx.spaces.len()];
    for clause in decl.all("space") {
        let [name, text] = clause.takes(&[])?.exactly()?;
        spaces[usize::from(cx.space(name.name()?)?)] = line(cx, text)?;
    }
    let directives = cx.clauses(decl, "directive")?.into_iter().map(|(when, clause)| {
        let [attribute, text] = clause.exactly()?;
        let (attribute, text) = (AttributePattern::new(cx.string(attribute)?), template(cx, text, &["value"])?);
        Ok(Directive { when: cx.export(when), attribute, text })
    });
    let reserved = decl.all("reserved").flat_map(|clause| &clause.head).map(|name| line(cx, name));
    let header = decl.all("header").map(|clause| texts(cx, block(clause, &["line"])?, "line", &[]));
    let word = |keyword| line(cx, decl.required(keyword)?.takes(&[])?.single()?);
    Ok(Some(leak(Declarations {
        header: leak_all(header.collect::<Result<Vec<_>>>()?),
        phrases: leak_all(phrases.collect::<Result<Vec<_>>>()?),
        registers: registers(cx, machine, decl)?,
        spaces: leak_all(spaces),
        directives: leak_all(directives.collect::<Result<Vec<_>>>()?),
        name_characters: word("name_characters")?,
        escape: word("escape")?,
        reserved: leak_all(reserved.collect::<Result<Vec<_>>>()?),
    })))
}

/// A text with no holes but these.
fn template(cx: &Context, expr: &Expr, known: &[&str]) -> Result<&'static str> {
    let text = cx.string(expr)?;
    match holes(text).find(|(_, hole)| !hole.is_empty() && !known.contains(hole)) {
        Some((_, hole)) => Err(Diagnostic::unknown("hole", hole, expr.span, known.iter().copied())),
        None => Ok(text),
    }
}

fn texts(cx: &Context, decl: &Decl, keyword: &str, holes: &[&str]) -> Result<&'static [(Condition, &'static str)]> {
    let clauses = cx.clauses(decl, keyword)?.into_iter();
    let texts = clauses.map(|(when, clause)| Ok((cx.export(when), template(cx, clause.single()?, holes)?)));
    Ok(leak_all(texts.collect::<Result<Vec<_>>>()?))
}

/// The declaration of each class. One that holds values has to be virtual, and to have one.
fn registers(cx: &Context, machine: &Machine, decl: &Decl) -> Result<&'static [&'static str]> {
    let classes = &machine.registers.classes;
    let mut texts = vec![""; classes.len()];
    for clause in decl.all("registers") {
        let [class, text] = clause.takes(&[])?.exactly()?;
        texts[machine.registers.class(class.name()?)?.index()] = template(cx, text, &["count"])?;
    }
    let mut roots = classes.iter().enumerate().filter(|(index, class)| class.root.index() == *index);
    match roots
        .find(|&(index, class)| !class.types.is_empty() && (class.virtual_prefix.is_none() || texts[index].is_empty()))
    {
        Some((_, class)) => Err(Diagnostic::new(Code::Hole, decl.span, format!("nothing declares `{}`", class.name))
            .help(format!("make it `virtual`, and add `registers {} \"…\";`", class.name))),
        None => Ok(leak_all(texts)),
    }
}

/// Arguments travel by name exactly where things are declared, and variadic ones then need a buffer.
fn check_conventions(cx: &Context, is_declared: bool) -> Result<()> {
    for decl in cx.description.all("convention") {
        let has = |keyword| decl.all(keyword).any(|clause| clause.conditions.is_empty());
        let problem = match (is_declared, has("by_name")) {
            (false, _) if decl.all("by_name").next().is_some() => "`by_name` needs a `declarations` item",
            (true, false) => "with `declarations`, every convention needs `by_name`",
            (true, true) if !has("kernel") && !has("variadic_buffer") => "`by_name` needs `variadic_buffer`",
            _ => continue,
        };
        return Err(Diagnostic::new(Code::Missing, decl.span, problem));
    }
    Ok(())
}

fn check_instructions(machine: &Machine) -> Result<()> {
    let mut defs = machine.defs[Opcode::PSEUDO.len()..].iter();
    match defs.find(|def| def.info.syntax.is_empty() && !def.info.expansion.iter().all(|emit| emit.is_plain())) {
        Some(def) => Err(Diagnostic::new(Code::Missing, def.name.span, format!("`{}` needs `asm`", def.name))
            .note("a virtual instruction set cannot expand to labels or relocations")),
        None => Ok(()),
    }
}
