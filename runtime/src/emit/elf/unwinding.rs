//! The section of an object that has its unwind tables.

use std::borrow::Cow;

use object::elf;
use rustc_hash::FxHashMap;

use super::builder::{Builder, PendingWord};
use super::frames::{self, Common, FrameProgram};
use crate::Place;
use crate::emit::section::Section;

/// A function's entry in the unwind tables.
pub(crate) struct Unwinding<'a> {
    pub section: usize,
    pub offset: u64,
    pub size: u32,
    pub program: Cow<'a, FrameProgram>,
    pub common: Common,
    /// The symbol for its table of landing pads.
    pub handlers: Option<u32>,
    pub place: Place,
}

/// A symbol, and an offset from it.
type Point = (u32, i64);

impl Builder<'_> {
    pub(super) fn unwind_tables(&mut self) {
        if self.unwinding.is_empty() {
            return;
        }
        let (tables, pointer_bytes) = (self.subtarget.tables, self.subtarget.pointer(0).bytes() as u8);
        let is_loaded = !self.frames_are_unloaded;
        let mut section = Section::unloaded(if is_loaded { ".eh_frame" } else { ".debug_frame" }, elf::SHT_PROGBITS);
        section.kind.flags = if is_loaded { elf::SHF_ALLOC } else { 0 };
        self.add_section(section);
        self.section().align_log2 = 2;
        if !is_loaded {
            frames::unloaded_common_entry(&mut self.section().bytes, tables, pointer_bytes);
        }
        let mut commons = FxHashMap::default();
        for function in std::mem::take(&mut self.unwinding) {
            let Unwinding { section, offset, size, place, .. } = function;
            self.forget_points();
            let code = [offset, offset + u64::from(size)].map(|offset| self.point(section, offset));
            let rules = match is_loaded {
                true => self.loaded_entry(&function, code, &mut commons),
                false => self.unloaded_entry(&function, code),
            };
            for gap in &function.program.gaps {
                let [from, to] = [gap.from, gap.to].map(|at| (self.symbol_at(section, offset + u64::from(at)), 0));
                self.fill(rules + gap.at as usize, gap.size, to, Some(from), place);
            }
        }
    }

    /// Adds a function to `.eh_frame`, and gives the offset of its rules.
    fn loaded_entry(
        &mut self,
        function: &Unwinding,
        [start, end]: [Point; 2],
        commons: &mut FxHashMap<Common, usize>,
    ) -> usize {
        let (tables, pointer_bytes) = (self.subtarget.tables, self.subtarget.pointer(0).bytes() as u8);
        let (own, &Unwinding { common, handlers, place, .. }) = (self.section().symbol, function);
        let point_to = |this: &mut Self, at: usize, target| this.fill(at, 4, target, Some((own, at as i64)), place);
        let common_offset = *commons.entry(common).or_insert_with(|| {
            let start = self.section().bytes.len();
            let at = frames::common_entry(&mut self.section().bytes, tables, common, pointer_bytes);
            common.personality.into_iter().for_each(|(_, routine)| point_to(self, at, (routine, 0)));
            start
        });
        let entry = self.section().bytes.len();
        let rules =
            frames::function_entry(&mut self.section().bytes, common_offset, handlers.is_some(), &function.program);
        point_to(self, entry + frames::FUNCTION_FIELD, start);
        self.fill(entry + frames::FUNCTION_FIELD + 4, 4, end, Some(start), place);
        handlers.into_iter().for_each(|table| point_to(self, entry + frames::HANDLERS_FIELD, (table, 0)));
        rules
    }

    /// Does the same for `.debug_frame`.
    fn unloaded_entry(&mut self, function: &Unwinding, [start, end]: [Point; 2]) -> usize {
        let (size, own) = (self.subtarget.pointer(0).bytes() as u8, self.section().symbol);
        let field = self.section().bytes.len() + frames::FUNCTION_FIELD;
        frames::unloaded_function_entry(&mut self.section().bytes, &function.program, size);
        self.fill(field - 4, 4, (own, 0), None, function.place);
        self.fill(field, size, start, None, function.place);
        self.fill(field + usize::from(size), size, end, Some(start), function.place);
        field + 2 * usize::from(size)
    }

    /// Has some bytes of the current section filled with an address, or with its distance from another.
    fn fill(&mut self, at: usize, size: u8, (target, more): Point, base: Option<Point>, place: Place) {
        let (addend, base) = (more - base.map_or(0, |(_, less)| less), base.map(|(symbol, _)| symbol));
        self.words.push(PendingWord { section: self.current, offset: at as u64, size, target, base, addend, place });
    }
}
