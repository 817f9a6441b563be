//! Constants and addresses, which are computed where they are needed, or ahead of the loop that needs them.

use cranelift_entity::EntityRef;
use girih_tables::{ClassId, Op};

use super::{Choice, Location, Selection};
use crate::ir::{Block, Value};
use crate::mir::VReg;

impl Selection<'_> {
    /// Starts a run of code that shares no constants with the one before: they cost less to make again than to keep.
    pub(super) fn begin_stretch(&mut self) {
        self.stretches += 1;
        self.stretch = self.stretches;
    }

    /// Where a value is at the current point.
    #[inline(always)]
    pub(super) fn location(&mut self, value: Value) -> Location {
        let choice = &self.buffers.values[value.index()];
        match choice.location {
            Some(location) if choice.stretch == Choice::FOREVER || choice.stretch == self.stretch => location,
            _ => self.materialize(value),
        }
    }

    /// A virtual register with a value, for a phi or a convention to move it from. A small constant gets a new one,
    /// as making it costs no more than the move would. The class matters only where there are several banks.
    pub(super) fn own_register(&mut self, value: Value, class: impl FnOnce(&Self) -> ClassId) -> VReg {
        if self.has_banks {
            return self.register_in(class(self), value);
        }
        let node = self.dag.graph[value];
        let location = match node.op {
            Op::POISON => return self.undefined(self.class_of(node.ty)),
            Op::SLOT => self.write_floating(value, 0),
            Op::CONST if node.ty.is_int() && i16::try_from(node.number()).is_ok() => self.write_floating(value, 0),
            _ => self.location(value),
        };
        match location {
            Location::Virtual(vreg) => vreg,
            _ => self.settle_virtual(location, self.class_of(node.ty)),
        }
    }

    fn materialize(&mut self, value: Value) -> Location {
        if self.is_repeated(value) {
            return self.repeat_as_mask(value);
        }
        debug_assert!(self.floats(value), "{value} is used before it is computed");
        let entry = if self.context.options.optimize { self.coldest_entry(self.block, |_| true) } else { self.block };
        let location =
            if entry == self.block { self.write_floating(value, 0) } else { self.materialize_in(entry, value) };
        let stretch = if let Location::Fixed(_) = location { Choice::FOREVER } else { self.stretch };
        let choice = self.choice(value);
        (choice.location, choice.stretch) = (Some(location), stretch);
        location
    }

    /// Computes a floating node at the end of a block that has already been written.
    fn materialize_in(&mut self, entry: Block, value: Value) -> Location {
        if let Some(&location) = self.buffers.hoisted.get(&(value, entry)) {
            return location;
        }
        let (block, stretch, start) = (self.block, self.stretch, self.function.insts.len());
        self.block = entry;
        self.begin_stretch();
        let location = self.write_floating(value, 0);
        (self.block, self.stretch) = (block, stretch);
        self.buffers.hoisted_insts.extend(self.function.insts.drain(start..).map(|inst| (entry, inst)));
        self.buffers.hoisted.insert((value, entry), location);
        location
    }

    /// Puts the hoisted instructions in their blocks, before those that end them.
    pub(super) fn insert_hoisted(&mut self) {
        let (buffers, function) = (&mut *self.buffers, &mut *self.function);
        if buffers.hoisted_insts.is_empty() {
            return;
        }
        let plans = &buffers.blocks;
        buffers.hoisted_insts.sort_by_key(|(block, _)| plans[block.index()].last);
        std::mem::swap(&mut function.insts, &mut buffers.spare_insts);
        function.insts.clear();
        let (old, mut hoisted) = (&buffers.spare_insts, buffers.hoisted_insts.drain(..).peekable());
        for (block, data) in function.blocks.iter_mut() {
            let (start, mut from) = (function.insts.len() as u32, data.insts.start as usize);
            while let Some((entry, inst)) = hoisted.next_if(|(entry, _)| plans[entry.index()].last == block) {
                let tail = plans[entry.index()].tail as usize;
                function.insts.extend_from_slice(&old[std::mem::replace(&mut from, tail)..tail]);
                function.insts.push(inst);
            }
            function.insts.extend_from_slice(&old[from..data.insts.end as usize]);
            data.insts = start..function.insts.len() as u32;
        }
    }
}
