//! Writes debug information as DWARF. In text, the assembler makes the line table from `.loc` directives.

mod entries;
mod functions;
mod lines;
mod locations;
mod scopes;
mod sections;
mod units;

use std::ops::Range;

use self::scopes::{Scopes, Tree};
pub(super) use self::sections::Contents;
use self::units::Units;
use super::{Emitter, FileType, Fragment, Position};
use crate::Result;
use crate::debug::{Metadata, SourceMap};
use crate::ir::SymbolKind;

/// What a fragment keeps for debuggers.
#[derive(Debug)]
pub(super) struct Mapped {
    map: SourceMap,
    /// The number of instructions.
    end: u32,
    /// The indices of those whose positions are known.
    marks: Vec<u32>,
}

impl Mapped {
    /// The indices of the instructions whose positions DWARF needs. An object has a line table that needs more.
    pub fn marks(map: &SourceMap, end: u32, file_type: FileType) -> impl Iterator<Item = u32> {
        let runs = map.rows.chunk_by(move |(_, a), (_, b)| a.scope == b.scope && file_type == FileType::Assembly);
        let homes = map.variables.iter().flat_map(|variable| &variable.pieces).flat_map(|piece| &piece.homes);
        let bounds = homes.flat_map(|(range, _)| [range.start.index, range.end.index]);
        runs.map(|run| run[0].0).chain(bounds).chain([0, end])
    }

    pub fn new(map: &SourceMap, end: u32, marks: &[u32]) -> Mapped {
        Mapped { map: map.clone(), end, marks: marks.to_vec() }
    }
}

/// A function that has debug information.
#[derive(Clone, Copy)]
struct Function<'a> {
    fragment: &'a Fragment,
    mapped: &'a Mapped,
    tree: &'a Tree,
    /// Whether its positions are offsets.
    is_encoded: bool,
}

impl Function<'_> {
    fn position(&self, index: u32) -> Position {
        self.fragment.code.marks[self.mapped.marks.partition_point(|&earlier| earlier < index)]
    }

    /// The bytes that some instructions take, unless the assembler or the linker decides that.
    fn size(&self, indices: Range<u32>) -> Option<u64> {
        let (from, to, fixups) =
            (self.position(indices.start).0, self.position(indices.end).0, &self.fragment.code.fixups);
        let mut within =
            fixups[fixups.partition_point(|fixup| fixup.offset < from)..].iter().take_while(|it| it.offset < to);
        (self.is_encoded && !within.any(|fixup| fixup.is_relaxable)).then(|| u64::from(to - from))
    }
}

/// A module's debug information.
#[derive(Debug, Default)]
pub(super) struct Dwarf {
    /// The directives that have to come before the first function in text.
    pub directives: Vec<u8>,
    pub sections: Vec<Contents>,
    /// Whether only debuggers need the unwind tables, which then need not be loaded.
    pub owns_frames: bool,
}

impl Dwarf {
    /// Describes a module. In text, each fragment gets its `.loc` directives.
    pub fn new(emitter: &Emitter, fragments: &mut [Box<Fragment>], metadata: &mut dyn Metadata) -> Result<Dwarf> {
        if !emitter.module.debug.is_present() {
            return Ok(Dwarf::default());
        }
        let (mut scopes, is_text) = (Scopes::new(metadata), emitter.options.file_type == FileType::Assembly);
        let trees = fragments.iter().map(|it| it.mapped.as_ref().map(|mapped| scopes.tree(mapped)).transpose());
        let trees: Vec<_> = trees.collect::<Result<_>>()?;
        let mut units = Units::new(emitter, scopes)?;
        let mut functions = vec![];
        for (fragment, tree) in fragments.iter_mut().zip(&trees) {
            let Some(tree) = tree.as_ref().filter(|tree| units.has(tree.unit)) else { continue };
            if is_text {
                units.add_directives(fragment, tree)?;
            }
            let (fragment, is_encoded) = (&*fragment, !is_text && fragment.code.statements.is_empty());
            functions.extend(fragment.mapped.as_deref().map(|mapped| Function { fragment, mapped, tree, is_encoded }));
        }
        // A target with no object format has line tables and nothing else.
        let has_sections = emitter.subtarget.tables.object.elf.is_some();
        let sections = if has_sections { units.describe(&functions)? } else { vec![] };
        let mut directives = if is_text { units.file_directives()? } else { vec![] };
        let module = emitter.module;
        let unwinds = |fragment: &Fragment| {
            matches!(module.symbols[fragment.function].kind, SymbolKind::Function { attributes, .. }
                if module.attributes[attributes as usize].unwind_table)
        };
        let owns_frames =
            emitter.subtarget.tables.object.return_column.is_some() && !fragments.iter().any(|it| unwinds(it));
        if owns_frames {
            directives.extend(b"\t.cfi_sections .debug_frame\n");
        }
        Ok(Dwarf { directives, sections, owns_frames })
    }
}
