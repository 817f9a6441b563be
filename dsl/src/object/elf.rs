//! The `elf` item.

use girih_tables::{AttributeValue, BuildAttributes, DataForm, DataRelocation, Elf, ObjectFormat, Relaxation};

use super::{block, choices, feature, latest, line};
use crate::context::Context;
use crate::syntax::{Decl, Part};
use crate::{Code, Diagnostic, Result, leak_all};

const FORMS: [(&str, DataForm); 4] = [
    ("absolute", DataForm::Absolute),
    ("relative", DataForm::Relative),
    ("add", DataForm::Add),
    ("subtract", DataForm::Subtract),
];

pub(super) fn lower(cx: &Context, format: &mut ObjectFormat) -> Result<()> {
    let clauses =
        [["machine", "flag", "attributes", "relaxation"].as_slice(), &FORMS.map(|(keyword, _)| keyword)].concat();
    let Some(decl) = latest(cx, "elf", &clauses)? else { return Ok(()) };
    let mut flags = vec![];
    for (when, flag) in cx.clauses(decl, "flag")? {
        flags.push((cx.export(when), cx.integer(flag.single()?)?));
    }
    let data = data_relocations(cx, decl)?;
    let require = |form, bytes: u32, purpose: &str| {
        if data.iter().any(|known| known.form == form && u32::from(known.bytes) == bytes) {
            return Ok(());
        }
        let keyword = FORMS.iter().find(|(_, named)| *named == form).map_or("", |(keyword, _)| keyword);
        Err(Diagnostic::new(Code::Missing, decl.span, format!("there is no ELF type for {purpose}"))
            .help(format!("add a clause like `{keyword} {bytes} = 1;`")))
    };
    for (_, pointer) in cx.spaces.first().and_then(|space| cx.type_variants(space.pointer)).unwrap_or_default() {
        require(DataForm::Absolute, pointer.bytes(), "a pointer in data")?;
    }
    if !format.absolute_jump_tables || format.return_column.is_some() {
        require(DataForm::Relative, 4, "the entries of jump tables and unwind tables")?;
    }
    let relaxation = decl.optional("relaxation")?.map(|clause| relaxation(cx, clause)).transpose()?;
    for bytes in [1, 2, 4].into_iter().filter(|_| relaxation.is_some()) {
        for form in [DataForm::Add, DataForm::Subtract] {
            require(form, bytes, "distances in code that the linker relaxes")?;
        }
    }
    format.elf = Some(Elf {
        machine: cx.integer(decl.required("machine")?.takes(&[])?.single()?)?,
        flags: leak_all(flags),
        data: leak_all(data),
        attributes: decl.optional("attributes")?.map(|clause| attributes(cx, clause)).transpose()?,
        relaxation,
    });
    Ok(())
}

fn relaxation(cx: &Context, decl: &Decl) -> Result<Relaxation> {
    decl.takes(&[Part::Clauses])?.only(&["marker", "alignment"])?;
    let elf_type = |keyword| cx.integer(decl.required(keyword)?.takes(&[])?.single()?);
    Ok(Relaxation {
        feature: feature(cx, decl.single()?)?,
        marker: elf_type("marker")?,
        alignment: elf_type("alignment")?,
    })
}

fn data_relocations(cx: &Context, decl: &Decl) -> Result<Vec<DataRelocation>> {
    let mut data = vec![];
    for (keyword, form) in FORMS {
        let Some(clause) = decl.optional(keyword)? else { continue };
        for (bytes, elf_type) in clause.takes(&[Part::Values])?.pairs()? {
            data.push(DataRelocation { form, bytes: cx.integer(bytes)?, elf_type: cx.integer(elf_type)? });
        }
    }
    Ok(data)
}

fn attributes(cx: &Context, decl: &Decl) -> Result<BuildAttributes> {
    block(decl, &["section", "vendor", "directive", "tag", "names"])?;
    let text = |keyword| line(cx, decl.required(keyword)?.takes(&[])?.single()?);
    let section = decl.required("section")?.takes(&[Part::Values])?;
    let mut list = vec![];
    for tag in decl.all("tag") {
        let value = match tag.takes(&[Part::Values])?.value()? {
            value if value.is("variant") => AttributeValue::Variant,
            value => AttributeValue::Number(choices(cx, value, "an unsigned 32-bit number", |_| true)?),
        };
        list.push((cx.integer(tag.single()?)?, value));
    }
    let mut names = vec![];
    for clause in decl.all("names") {
        for (name, tag) in clause.takes(&[Part::Values])?.pairs()? {
            names.push((name.name()?.text, cx.integer(tag)?));
        }
    }
    Ok(BuildAttributes {
        section: line(cx, section.single()?)?,
        section_type: cx.integer(section.value()?)?,
        vendor: text("vendor")?,
        directive: text("directive")?,
        list: leak_all(list),
        names: leak_all(names),
    })
}
