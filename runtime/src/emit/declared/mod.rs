//! The text of a virtual instruction set, in which everything is declared before it is used.
//!
//! Every word of it comes from the description's `declarations`; see `docs/virtual.md`.

mod code;
mod headers;
mod names;
mod output;
mod variables;

use cranelift_entity::EntitySet;
use girih_tables::Phrase;

pub(super) use self::code::{Scratch, print};
pub(super) use self::names::Names;
use self::output::Output;
use super::text::spell::Spell;
use super::{Emitter, Fragment, symbol_error};
use crate::Result;
use crate::ir::{Linkage, SymbolId, SymbolKind};

/// Writes a whole module: the headers of the functions that are named, the variables, and then gaps for the bodies.
pub(super) fn write(
    emitter: &Emitter,
    names: &Names,
    fragments: &[Box<Fragment>],
    gaps: &mut Vec<usize>,
) -> Result<Vec<u8>> {
    let (module, subtarget) = (emitter.module, emitter.subtarget);
    if let Some(structor) = module.constructors.iter().chain(&module.destructors).next() {
        let complaint = "is a constructor or destructor, which nothing runs on this target; call it from a kernel";
        return Err(symbol_error(module, structor.function, complaint));
    }
    let mut out = Output::new(emitter, names, vec![]);
    for line in names.syntax.header.iter().filter_map(|choices| subtarget.choose(choices)) {
        out.put(line).end_line();
    }
    out.text.extend_from_slice(&emitter.dwarf.directives);
    out.put("\n").text.extend_from_slice(&module.asm);

    let (named, aliases) = named_symbols(emitter, fragments)?;
    for (id, symbol) in &module.symbols {
        if let (SymbolKind::Function { .. } | SymbolKind::Alias { .. }, true) = (&symbol.kind, named.contains(id)) {
            out.function_header(id)?;
            out.word(Phrase::End).end_line();
        }
    }
    out.variables(&named)?;
    gaps.resize(fragments.len(), out.text.len());
    for (alias, target) in aliases {
        if !out.has(Phrase::Alias) {
            return Err(symbol_error(module, alias, "is an alias, which these features do not have"));
        }
        out.phrase(Phrase::Alias, |out, hole| _ = out.name(if hole == "name" { alias } else { target })).end_line();
    }
    Ok(out.text)
}

/// An alias, and its function.
type Alias = (SymbolId, SymbolId);

/// The symbols that code or data names, and each alias that other modules see.
fn named_symbols(emitter: &Emitter, fragments: &[Box<Fragment>]) -> Result<(EntitySet<SymbolId>, Vec<Alias>)> {
    let module = emitter.module;
    let (mut named, mut aliases) = (EntitySet::new(), Vec::new());
    named.extend(fragments.iter().flat_map(|fragment| &fragment.code.imports).copied());
    for (id, symbol) in &module.symbols {
        let complaint = match symbol.kind {
            _ if symbol.thread_local.is_some() => "is thread-local, which this target does not support",
            SymbolKind::Variable { initializer: Some(ref initializer), .. } => {
                named.extend(initializer.addresses.iter().map(|address| module.resolve(address.symbol).0));
                continue;
            }
            SymbolKind::Ifunc { .. } => "is an ifunc, which this target does not support",
            SymbolKind::Label { .. } => "is the address of a block, and this target has no indirect branch",
            SymbolKind::Alias { target, offset, .. }
                if !matches!(symbol.linkage, Linkage::Internal | Linkage::Private) =>
            {
                let convention =
                    module.attributes_of(target).and_then(|it| emitter.subtarget.convention_named(it.convention));
                let is_callable =
                    convention.is_some_and(|it| !emitter.subtarget.tables.conventions[usize::from(it)].is_kernel);
                if is_callable && offset == 0 && symbol.linkage == Linkage::External {
                    named.extend([id, target]);
                    aliases.push((id, target));
                    continue;
                }
                "is an alias that other modules see, so it cannot be weak and has to name a function that is no kernel"
            }
            _ => continue,
        };
        return Err(symbol_error(module, id, complaint));
    }
    Ok((named, aliases))
}
