//! Decides what a wave's frame holds, and where.
//!
//! From the stack pointer at entry upwards: the arguments, the holders, the saved registers, the shared registers
//! that no holder has a lane for, and the slots. A call's arguments lie above the stack pointer, in the callee's frame.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::{Need, Opcode, Register, Role, WaveFrame};

use crate::frame::plan::{Demands, preserved_by, refill};
use crate::ir::{FunctionAttributes, SlotData, StackSlot};
use crate::mir::{Function, Operand, Slot, UnitSet};
use crate::{Error, Result, Subtarget};

/// Where a shared register is kept.
#[derive(Clone, Copy)]
pub(super) enum Refuge {
    /// In this lane of a holder.
    Lane(Register, u32),
    /// At this offset from the stack pointer at entry, by way of a register.
    Memory(Register, i64),
}

/// The most that the code does to a register.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    #[default]
    Nothing,
    Read,
    Written,
}

/// The layout of one function's frame.
#[derive(Default)]
pub(super) struct Plan {
    /// By register.
    seen: Vec<Seen>,
    pub demands: Demands,
    /// The frame's size in a lane's bytes.
    pub size: i64,
    /// How much of it lies below the slots.
    pub fixed: i64,
    /// Whether the stack pointer moves past it.
    pub advances: bool,
    /// Whether the frame pointer is set.
    pub has_pointer: bool,
    /// The registers whose every lane is saved, and those whose active lanes are, each with its offset.
    pub whole_saves: Vec<(Register, i64)>,
    pub saves: Vec<(Register, i64)>,
    /// The shared registers that are saved. Each has the refuge of its index.
    pub shared_saves: Vec<Register>,
    holders: Vec<Register>,
    /// The register that the refuges beyond the holders go through, and the offset of the first.
    overflow: Option<(Register, i64)>,
    /// By slot: the index of the refuge of the shared register that it stands for.
    refuges: Vec<Option<u32>>,
    /// By slot: its offset from the frame pointer, if it is in memory.
    offsets: Vec<Option<i64>>,
    by_size: Vec<(StackSlot, SlotData)>,
    /// The conventions of the calls that may change any register which they do not preserve.
    callees: Vec<u8>,
}

impl Plan {
    pub fn make(
        &mut self,
        subtarget: &Subtarget,
        wave: &WaveFrame,
        function: &mut Function,
        attributes: &FunctionAttributes,
    ) -> Result<()> {
        let (tables, is_kernel) = (subtarget.tables, function.needs.is_kernel);
        self.demands = Demands::of(subtarget, function, attributes);
        if is_kernel {
            // Its frame begins at zero.
            self.demands.realignment = None;
        }
        let (mut touched, mut written) = (UnitSet::default(), UnitSet::default());
        let spilled = self.scan(subtarget, wave, function, &mut touched, &mut written);
        let uses_slots = spilled > 0 || self.offsets.iter().any(Option::is_some);
        self.advances = function.needs.calls
            || self.demands.floats()
            || touched.contains(tables.register(tables.frame.stack_pointer).units().start);
        self.has_pointer = self.demands.frame_pointer || uses_slots && (self.advances || is_kernel);
        let pointers =
            [(tables.frame.frame_pointer, self.has_pointer), (tables.frame.base_pointer, self.is_realigned())];
        for (pointer, _) in pointers.into_iter().filter(|&(_, is_set)| is_set) {
            touched.insert(tables.register(pointer).units());
            written.insert(tables.register(pointer).units());
        }

        let word = i64::from(subtarget.class_bytes(wave.holders));
        let mut end = i64::from(function.needs.incoming_bytes);
        let mut next_word = || {
            end += word;
            end - word
        };
        self.saves.clear();
        self.shared_saves.clear();
        for (register, _) in preserved_by(subtarget, function.needs.convention) {
            let units = tables.register(register).units();
            if register != tables.frame.stack_pointer && written.remove(units) {
                match is_holder(subtarget, wave, register) {
                    true => self.saves.push((register, next_word())),
                    false => self.shared_saves.push(register),
                }
            }
        }

        let refuges = self.shared_saves.len() + spilled as usize;
        let transit = self.choose_holders(subtarget, wave, attributes, &touched, refuges);
        self.whole_saves.clear();
        for &register in self.holders.iter().chain(&transit) {
            touched.insert(tables.register(register).units());
            self.whole_saves.extend((!is_kernel).then(|| (register, next_word())));
        }
        self.overflow = transit.map(|register| (register, end));
        self.fixed = end + word * refuges.saturating_sub(self.holders.len() * wave.lanes as usize) as i64;
        self.place_slots(subtarget, wave, function)?;

        let has_stack = self.size > 0 || self.advances;
        let usage = &mut function.usage;
        let inputs = tables.launch.as_ref().map_or(&[][..], |launch| launch.inputs);
        let needs = |need| usage.given.iter().any(|&(input, _)| inputs[usize::from(input)].need == need);
        if !has_stack && !needs(Need::StackAddresses) {
            usage.given.retain(|&mut (input, _)| inputs[usize::from(input)].need != Need::Stack);
        }
        (usage.stack_bytes, usage.outgoing_bytes) = (self.size as u64, function.needs.outgoing_bytes);
        (usage.dynamic_stack, usage.spilled_shared) = (self.demands.dynamic, spilled);
        usage.changed = self.callees.is_empty().then_some(written);
        usage.touched = touched;
        Ok(())
    }

    pub fn is_realigned(&self) -> bool {
        self.demands.realignment.is_some()
    }

    /// The refuge with an index.
    pub fn refuge(&self, subtarget: &Subtarget, wave: &WaveFrame, index: u32) -> Refuge {
        match (self.holders.get((index / wave.lanes) as usize), self.overflow) {
            (Some(&holder), _) => Refuge::Lane(holder, index % wave.lanes),
            (None, overflow) => {
                let (transit, start) = overflow.expect("there is memory for what the holders cannot take");
                let beyond = index - self.holders.len() as u32 * wave.lanes;
                Refuge::Memory(transit, start + i64::from(beyond * subtarget.class_bytes(wave.holders)))
            }
        }
    }

    /// The index of the refuge that stands for a slot.
    pub fn refuge_of(&self, slot: StackSlot) -> u32 {
        self.shared_saves.len() as u32 + self.refuges[slot.index()].expect("the scan has seen every spill")
    }

    /// The register that holds the stack pointer's value at entry, between the prologue and an epilogue.
    pub fn entry_pointer(&self, subtarget: &Subtarget) -> Register {
        let frame = &subtarget.tables.frame;
        match self.has_pointer {
            true if self.is_realigned() => frame.base_pointer,
            true => frame.frame_pointer,
            false => frame.stack_pointer,
        }
    }

    /// The register and offset that address a slot there.
    pub fn address(&self, subtarget: &Subtarget, function: &Function, slot: StackSlot) -> (Register, i64) {
        let frame = &subtarget.tables.frame;
        match function.slots[slot] {
            Slot::Outgoing(offset) => (frame.stack_pointer, offset.into()),
            Slot::Incoming(offset) => (self.entry_pointer(subtarget), offset.into()),
            _ => {
                let base = if self.has_pointer { frame.frame_pointer } else { frame.stack_pointer };
                (base, self.offsets[slot.index()].unwrap_or(0))
            }
        }
    }

    /// Finds the registers and slots that are used, and gives the number of slots that stand for shared registers.
    fn scan(
        &mut self,
        subtarget: &Subtarget,
        wave: &WaveFrame,
        function: &Function,
        touched: &mut UnitSet,
        written: &mut UnitSet,
    ) -> u32 {
        let tables = subtarget.tables;
        refill(&mut self.refuges, function.slots.len());
        refill(&mut self.offsets, function.slots.len());
        self.callees.clear();
        refill(&mut self.seen, tables.registers.len());
        let mut note = |units: Range<usize>, seen| {
            touched.insert(units.clone());
            if seen == Seen::Written {
                written.insert(units);
            }
        };
        let mut spilled = 0;
        for &inst in &function.insts {
            let changes = !matches!(inst.opcode, Opcode::ENTRY | Opcode::UNDEFINED);
            crate::frame::registers_of(subtarget, function, inst).for_each(
                #[inline(always)]
                |(register, role)| {
                    let seen = if changes && role != Role::Use { Seen::Written } else { Seen::Read };
                    if seen > self.seen[register.index()] {
                        self.seen[register.index()] = seen;
                        note(tables.register(register).units(), seen);
                    }
                },
            );
            match (inst.opcode, function.operands_of(inst)) {
                (Opcode::SPILL | Opcode::RELOAD, &[Operand::Register(register, _), Operand::Slot(slot)])
                    if !is_holder(subtarget, wave, register) =>
                {
                    self.refuges[slot.index()].get_or_insert_with(|| {
                        spilled += 1;
                        spilled - 1
                    });
                }
                (_, operands) => operands.iter().for_each(|operand| match *operand {
                    Operand::Slot(slot) if !matches!(function.slots[slot], Slot::Outgoing(_)) => {
                        self.offsets[slot.index()] = Some(0)
                    }
                    Operand::Clobbers(callee) if !self.callees.contains(&callee) => self.callees.push(callee),
                    _ => {}
                }),
            }
        }
        spilled
    }

    /// Takes the lowest registers that nothing else uses. If they are too few, it also gives the register to go
    /// through for the rest.
    fn choose_holders(
        &mut self,
        subtarget: &Subtarget,
        wave: &WaveFrame,
        attributes: &FunctionAttributes,
        touched: &UnitSet,
        refuges: usize,
    ) -> Option<Register> {
        self.holders.clear();
        if refuges == 0 {
            return None;
        }
        let (tables, last) = (subtarget.tables, super::transit_unit(subtarget, wave, attributes));
        let unit = |register| tables.register(register).first_unit;
        let survives =
            |holder| self.callees.iter().all(|&it| preserved_by(subtarget, it).any(|(kept, _)| kept == holder));
        let all = tables.class(wave.holders).members.iter().copied();
        let is_free = |&holder: &Register| unit(holder) <= last && !touched.contains(unit(holder).into());
        self.holders.extend(all.clone().filter(is_free));
        self.holders.sort_unstable_by_key(|&holder| unit(holder));
        let (wanted, mut kept) = (refuges.div_ceil(wave.lanes as usize), 0);
        self.holders.retain(|&holder| {
            let is_kept = kept < wanted && survives(holder);
            kept += usize::from(is_kept);
            is_kept
        });
        if kept == wanted {
            return None;
        }
        self.holders.retain(|&holder| unit(holder) != last);
        all.into_iter().find(|&holder| unit(holder) == last)
    }

    /// Places the slots, the smallest first, so that most are within an instruction's reach.
    fn place_slots(&mut self, subtarget: &Subtarget, wave: &WaveFrame, function: &Function) -> Result<()> {
        self.by_size.clear();
        self.by_size.extend(function.slots.iter().filter_map(|(slot, kind)| match *kind {
            Slot::Local(data) | Slot::Spill(data) if self.offsets[slot.index()].is_some() => Some((slot, data)),
            _ => None,
        }));
        self.by_size.sort_unstable_by_key(|&(slot, data)| (data.size, slot));
        let gap = self.demands.realignment.map_or(0, |bytes| self.fixed as u128 + u128::from(bytes));
        let mut end = if self.is_realigned() { 0 } else { self.fixed as u128 };
        for &(slot, data) in &self.by_size {
            let start = end.next_multiple_of(1 << data.align_log2);
            self.offsets[slot.index()] = Some(start as i64);
            end = start + u128::from(data.size);
        }
        let size = (gap + end).next_multiple_of(if self.advances {
            self.demands.alignment.into()
        } else {
            subtarget.class_bytes(wave.holders).into()
        });
        let scale = subtarget.choose(wave.scale).unwrap_or(1);
        if size * u128::from(scale) >= 1 << (8 * subtarget.class_bytes(subtarget.tables.frame.scratch) - 1) {
            let place = function.insts.first().map(|inst| inst.place).unwrap_or_default();
            return Err(Error::at(place, format!("a stack frame of {size} bytes is too large for this target")));
        }
        self.size = size as i64;
        Ok(())
    }
}

/// Whether each lane has a register for itself.
pub(super) fn is_holder(subtarget: &Subtarget, wave: &WaveFrame, register: Register) -> bool {
    subtarget.tables.class(wave.holders).members.contains(&register)
}
