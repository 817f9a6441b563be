//! Turns moves that happen at once into a sequence.

use girih_tables::ClassId;
use rustc_hash::FxHashSet;

use super::machine::Machine;
use super::output::{Memory, Output, Step};
use super::units::{Unit, Units};
use crate::ir::StackSlot;
use crate::mir::{Function, Slot, VReg};

/// Where a move finds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// In a register.
    Register(Unit),
    /// In memory.
    Memory(Memory),
    /// By computing this value again.
    Remade(VReg),
}

#[derive(Clone, Copy, Debug)]
struct Move<Destination> {
    class: ClassId,
    from: Source,
    to: Destination,
}

/// A parallel move.
#[derive(Default)]
pub struct Moves {
    to_registers: Vec<Move<Unit>>,
    to_memory: Vec<Move<Memory>>,
    overwritten: FxHashSet<Memory>,
    /// For each class, the slots that the function has for breaking cycles, and how many are in use.
    scratch: Vec<(Vec<StackSlot>, usize)>,
}

/// What a sequence is written with.
pub struct Writer<'a, const W: usize> {
    /// The registers.
    pub machine: &'a Machine<W>,
    /// The function, which may gain slots.
    pub function: &'a mut Function,
    /// Where the steps go.
    pub output: &'a mut Output,
    /// The units that may not serve as temporaries, beyond those that the moves mention.
    pub avoid: Units<W>,
}

impl<const W: usize> Writer<'_, W> {
    fn fill(&mut self, class: ClassId, to: Unit, from: Source) {
        let class = &self.machine[class];
        self.output.push(match from {
            Source::Register(from) => Step::Copy(class.register(to), class.register(from)),
            Source::Memory(memory) => Step::Load(class.register(to), memory),
            Source::Remade(vreg) => Step::Remake(class.register(to), vreg),
        });
    }

    fn store(&mut self, class: ClassId, to: Memory, from: Unit) {
        self.output.push(Step::Store(self.machine[class].register(from), to));
    }

    fn reads<Destination>(&self, each: &Move<Destination>) -> Units<W> {
        if let Source::Register(unit) = each.from { self.machine[each.class].span(unit) } else { Units::NONE }
    }

    fn all_read<Destination>(&self, moves: &[Move<Destination>]) -> Units<W> {
        moves.iter().fold(Units::NONE, |all, each| all | self.reads(each))
    }
}

impl Moves {
    /// Forgets the slots of the last function.
    pub fn reset(&mut self) {
        self.to_registers.clear();
        self.to_memory.clear();
        self.scratch.iter_mut().for_each(|(slots, _)| slots.clear());
    }

    /// Adds a move to a register.
    #[inline]
    pub fn add(&mut self, class: ClassId, to: Unit, from: Source) {
        self.to_registers.push(Move { class, from, to });
    }

    /// Adds a move to memory. Every register that stays live then has to be moved too, if only to itself.
    pub fn add_store(&mut self, class: ClassId, to: Memory, from: Source) {
        self.to_memory.push(Move { class, from, to });
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.to_registers.is_empty() && self.to_memory.is_empty()
    }

    /// Whether one of them is to memory.
    #[inline]
    pub fn has_stores(&self) -> bool {
        !self.to_memory.is_empty()
    }

    /// Whether one of them would move a value that cannot be copied.
    pub fn is_impossible<const W: usize>(&self, machine: &Machine<W>) -> bool {
        let stays =
            |each: &Move<Unit>| matches!(each.from, Source::Remade(_)) || each.from == Source::Register(each.to);
        self.to_memory.iter().any(|each| !machine[each.class].info.copyable)
            || self.to_registers.iter().any(|each| !machine[each.class].info.copyable && !stays(each))
    }

    /// Writes the moves, and forgets them.
    pub fn write<const W: usize>(&mut self, mut writer: Writer<W>) {
        self.scratch.iter_mut().for_each(|(_, used)| *used = 0);
        if self.has_stores() {
            self.write_stores(&mut writer);
        }
        if self.to_registers.iter().any(|each| matches!(each.from, Source::Register(_))) {
            self.write_copies(&mut writer);
        }
        for each in self.to_registers.drain(..) {
            writer.fill(each.class, each.to, each.from);
        }
    }

    fn write_stores<const W: usize>(&mut self, writer: &mut Writer<W>) {
        self.overwritten.extend(self.to_memory.iter().map(|each| each.to));
        // A register whose slot is still to be read waits in memory, so that from here on no store needs one.
        self.park_stores(writer);
        for index in 0..self.to_registers.len() {
            let Move { class, from, .. } = self.to_registers[index];
            if let Some(saved) = self.rescue(writer, class, from) {
                self.to_registers[index].from = saved;
            }
        }
        for index in 0..self.to_memory.len() {
            let Move { class, from, .. } = self.to_memory[index];
            if let Some(saved) = self.rescue(writer, class, from) {
                self.to_memory[index].from = saved;
            }
        }
        while let Some(Move { class, from, to }) = self.to_memory.pop() {
            self.overwritten.remove(&to);
            self.transfer(writer, class, to, from);
        }
    }

    /// Writes the stores from registers. One whose slot another move reads goes by way of a scratch slot.
    fn park_stores<const W: usize>(&mut self, writer: &mut Writer<W>) {
        let sources = self.to_registers.iter().map(|each| each.from).chain(self.to_memory.iter().map(|each| each.from));
        let contended = sources.into_iter().any(|from| self.is_overwritten(from));
        for index in (0..self.to_memory.len()).rev() {
            let Move { class, from: Source::Register(unit), to } = self.to_memory[index] else { continue };
            if contended {
                self.to_memory[index].from = self.park(writer, class, Source::Register(unit));
            } else {
                writer.store(class, to, unit);
                self.overwritten.remove(&to);
                self.to_memory.swap_remove(index);
            }
        }
    }

    fn is_overwritten(&self, source: Source) -> bool {
        matches!(source, Source::Memory(memory) if self.overwritten.contains(&memory))
    }

    /// Copies a source to a scratch slot, if a store is about to overwrite it.
    fn rescue<const W: usize>(&mut self, writer: &mut Writer<W>, class: ClassId, from: Source) -> Option<Source> {
        self.is_overwritten(from).then(|| self.park(writer, class, from))
    }

    /// Copies a source to a scratch slot.
    fn park<const W: usize>(&mut self, writer: &mut Writer<W>, class: ClassId, from: Source) -> Source {
        self.scratch.resize_with(self.scratch.len().max(class.index() + 1), Default::default);
        let (slots, used) = &mut self.scratch[class.index()];
        if *used == slots.len() {
            slots.push(writer.function.slots.push(Slot::Spill(writer.machine[class].slot)));
        }
        let memory = Memory::Slot(slots[*used]);
        *used += 1;
        self.transfer(writer, class, memory, from);
        Source::Memory(memory)
    }

    /// Stores a source, through a temporary if it is not in a register.
    fn transfer<const W: usize>(&mut self, writer: &mut Writer<W>, id: ClassId, to: Memory, from: Source) {
        if let Source::Register(unit) = from {
            return writer.store(id, to, unit);
        }
        let class = &writer.machine[id];
        let read = writer.all_read(&self.to_registers);
        let temporary = (class.favourite(class.avoiding(read | writer.avoid)))
            .or_else(|| class.favourite(class.avoiding(writer.avoid)))
            .or_else(|| class.favourite(class.starts))
            .expect("a value that was defined has a register in its class");
        for index in 0..self.to_registers.len() {
            let each = self.to_registers[index];
            if writer.reads(&each).meets(class.span(temporary)) {
                self.to_registers[index].from = self.park(writer, each.class, each.from);
            }
        }
        writer.fill(id, temporary, from);
        writer.store(id, to, temporary);
    }

    /// Writes the moves between registers, and leaves the others.
    fn write_copies<const W: usize>(&mut self, writer: &mut Writer<W>) {
        let machine = writer.machine;
        let writes = |each: &Move<Unit>| machine[each.class].span(each.to);
        let mut written = Units::NONE;
        self.to_registers.retain(|each| {
            if matches!(each.from, Source::Register(_)) {
                written |= writes(each);
            }
            each.from != Source::Register(each.to)
        });
        loop {
            let (read, before) = (writer.all_read(&self.to_registers), self.to_registers.len());
            if read.is_empty() {
                return;
            }
            self.to_registers.retain(|each| {
                let ready = matches!(each.from, Source::Register(_)) && !writes(each).meets(read);
                if ready {
                    writer.fill(each.class, each.to, each.from);
                }
                !ready
            });
            if self.to_registers.len() == before {
                self.break_cycle(writer, read, written);
            }
        }
    }

    /// Moves aside one source that is in the way, to a free register or else to memory.
    fn break_cycle<const W: usize>(&mut self, writer: &mut Writer<W>, read: Units<W>, written: Units<W>) {
        let &Move { class: id, from, .. } = (self.to_registers.iter())
            .find(|each| writer.reads(each).meets(written))
            .expect("a copy waits only for a source that it would overwrite");
        let class = &writer.machine[id];
        let aside = match class.favourite(class.avoiding(read | written | writer.avoid)) {
            Some(temporary) => {
                writer.fill(id, temporary, from);
                Source::Register(temporary)
            }
            None => self.park(writer, id, from),
        };
        self.to_registers.iter_mut().filter(|each| each.from == from).for_each(|each| each.from = aside);
    }
}
