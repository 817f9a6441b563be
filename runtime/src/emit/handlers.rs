//! The table that tells a personality routine where each call of a function lands: the Itanium ABI's LSDA.

use cranelift_entity::SecondaryMap;
use girih_tables::{Control, Opcode, Tables};
use rustc_hash::FxHashMap;

use super::encode::{self, append_signed, append_unsigned};
use super::walk::{Label, Name, Word, Writer};
use super::{Position, pointer};
use crate::Place;
use crate::ir::{Block, Clause, Handlers, SymbolId};
use crate::mir::Function;

/// Calls that follow each other and land alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site<Point, Landing> {
    start: Point,
    end: Point,
    /// Where they land, and the index of the pad. Without one, they unwind through the function.
    landing: Option<(Landing, u32)>,
}

/// Lists the calls of a finished function, by the indices of its instructions.
pub(super) fn sites(tables: &Tables, function: &Function) -> Vec<Site<u32, Block>> {
    let mut landings = SecondaryMap::new();
    function.invokes.iter().for_each(|invoke| landings[invoke.block] = Some((invoke.landing, invoke.pad)));
    let calls = |&index: &u32| {
        let opcode = function.insts[index as usize].opcode;
        opcode == Opcode::INLINE_ASM || tables.instruction(opcode).control == Control::Calls
    };
    let mut sites = Vec::<Site<_, _>>::new();
    for &block in &function.order {
        let mut calls = function.blocks[block].insts.clone().filter(calls).peekable();
        while let Some(start) = calls.next() {
            let landing = landings[block].filter(|_| calls.peek().is_none());
            match sites.last_mut() {
                Some(last) if last.landing == landing => last.end = start + 1,
                _ => sites.push(Site { start, end: start + 1, landing }),
            }
        }
    }
    sites
}

impl Site<u32, Block> {
    /// The instructions before which it needs positions.
    pub fn marks(&self) -> [u32; 2] {
        [self.start, self.end]
    }

    pub fn placed(self, mark: impl Fn(u32) -> Position, block: impl Fn(Block) -> Position) -> Site<Position, Position> {
        let landing = self.landing.map(|(landing, pad)| (block(landing), pad));
        Site { start: mark(self.start), end: mark(self.end), landing }
    }
}

/// One function's table.
#[derive(Debug)]
pub(super) struct Table {
    pub personality: SymbolId,
    pub types: Vec<Option<SymbolId>>,
    entry: Position,
    sites: Vec<Site<Position, Position>>,
    /// By pad: one more than the offset of its first action, or zero if it only cleans up.
    first_actions: Vec<u64>,
    actions: Vec<u8>,
    filters: Vec<u8>,
}

impl Label {
    /// The start of a function's table.
    pub fn of_handlers(function: SymbolId) -> Label {
        Label { kind: "handlers", number: function.as_u32() }
    }

    /// A word that holds a symbol's address, so that a table that is never written can refer to any symbol.
    pub fn of_pointer(symbol: SymbolId) -> Label {
        Label { kind: "pointer", number: symbol.as_u32() }
    }
}

impl Table {
    pub fn new(
        personality: SymbolId,
        handlers: &Handlers,
        entry: Position,
        sites: Vec<Site<Position, Position>>,
    ) -> Table {
        let types = handlers.types.clone();
        let mut table =
            Table { personality, types, entry, sites, first_actions: vec![], actions: vec![], filters: vec![] };
        let mut known = FxHashMap::default();
        for pad in &handlers.pads {
            let first = *known.entry(&pad.clauses).or_insert_with(|| table.add_actions(&pad.clauses));
            table.first_actions.push(first);
        }
        table
    }

    fn add_actions(&mut self, clauses: &[Clause]) -> u64 {
        if let [] | [Clause::Cleanup] = clauses {
            return 0;
        }
        let first = self.actions.len() as u64 + 1;
        for (index, clause) in clauses.iter().enumerate() {
            let selector = match clause {
                Clause::Cleanup => 0,
                &Clause::Catch(number) => number.into(),
                Clause::Filter(numbers) => {
                    let offset = self.filters.len() as i64;
                    numbers.iter().chain(&[0]).for_each(|&number| append_unsigned(&mut self.filters, number.into()));
                    -1 - offset
                }
            };
            append_signed(&mut self.actions, selector);
            // The distance from this byte to the next action.
            self.actions.push(u8::from(index + 1 < clauses.len()));
        }
        first
    }

    /// Writes it. Distances in code take four bytes each, which the linker can change if it relaxes that code.
    pub fn write<'a>(&self, writer: &mut impl Writer<'a>, function: SymbolId, place: Place) {
        let action = |site: &Site<_, _>| site.landing.map_or(0, |(_, pad)| self.first_actions[pad as usize]);
        let sites_size: u64 = self.sites.iter().map(|site| 12 + encode::unsigned_size(action(site))).sum();
        let mut bytes = vec![pointer::ABSENT, pointer::ABSENT];
        if !self.types.is_empty() || !self.filters.is_empty() {
            bytes[1] = pointer::INDIRECT;
            let rest = (self.actions.len() + 4 * self.types.len()) as u64;
            append_unsigned(&mut bytes, 1 + encode::unsigned_size(sites_size) + sites_size + rest);
        }
        bytes.push(pointer::UNSIGNED_WORD);
        append_unsigned(&mut bytes, sites_size);
        let label = Label::of_handlers(function);
        writer.mark(label);
        writer.bytes(&bytes);
        let types_offset = bytes.len() as u64 + sites_size + self.actions.len() as u64;

        let distance = |from, to| {
            let (target, base) = (Name::Code(function, to), Some(Name::Code(function, from)));
            Word { size: 4, target, base, addend: 0, place }
        };
        for site in &self.sites {
            writer.word(distance(self.entry, site.start));
            writer.word(distance(site.start, site.end));
            bytes.clear();
            match site.landing {
                Some((landing, _)) => writer.word(distance(self.entry, landing)),
                None => bytes.extend([0; 4]),
            }
            append_unsigned(&mut bytes, action(site));
            writer.bytes(&bytes);
        }
        writer.bytes(&self.actions);
        for (offset, ty) in (types_offset as i64..).step_by(4).zip(self.types.iter().rev()) {
            match ty.map(|symbol| Name::Label(Label::of_pointer(symbol))) {
                Some(target) => {
                    writer.word(Word { size: 4, target, base: Some(Name::Label(label)), addend: -offset, place })
                }
                None => writer.bytes(&[0; 4]),
            }
        }
        writer.bytes(&self.filters);
    }
}
