//! Decides what a frame holds, and where.
//!
//! From the stack pointer at entry downwards: the variadic save area, the saved registers (the return address and
//! the frame pointer first), the slots, and the outgoing arguments. The frame pointer is just above the saved
//! registers. Depths count from the stack pointer before the call, and so include a return address that it pushes.

use cranelift_entity::EntityRef;
use girih_tables::{Control, Convention, Op, Opcode, Register, Role, Spill};
use smallvec::SmallVec;

use super::extras;
use super::recipes::{spill_for, steps_to_add};
use crate::debug::FrameAddress;
use crate::ir::{FramePointer, FunctionAttributes, SlotData, StackSlot};
use crate::mir::{Function, Inst, Operand, Slot};
use crate::{Error, Result, Subtarget};

/// What is known of a frame before allocation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demands {
    /// The alignment of the stack at a call.
    pub alignment: u64,
    /// The greater alignment that a slot needs.
    pub realignment: Option<u64>,
    pub dynamic: bool,
    pub frame_pointer: bool,
}

impl Demands {
    pub fn of(subtarget: &Subtarget, function: &Function, attributes: &FunctionAttributes) -> Demands {
        let needs = &function.needs;
        let alignment = u64::from(convention(subtarget, needs.convention).stack_alignment);
        let of_local = |slot: &Slot| if let Slot::Local(data) = slot { 1 << data.align_log2 } else { 1 };
        let realignment = function.slots.values().map(of_local).max().filter(|&bytes| bytes > alignment);
        let realignment = realignment.max(attributes.extras.realign_log2.map(|log2| alignment.max(1 << log2)));
        let requested = match attributes.frame_pointer {
            FramePointer::None | FramePointer::Reserved => false,
            FramePointer::NonLeaf => needs.calls,
            FramePointer::All => true,
        };
        let frame_pointer = requested || needs.frame_pointer || needs.dynamic_stack || realignment.is_some();
        if attributes.extras.naked {
            return Demands { alignment, ..Demands::default() };
        }
        Demands { alignment, realignment, dynamic: needs.dynamic_stack, frame_pointer }
    }

    /// Whether the stack pointer's distance from its value at entry is unknown.
    pub fn floats(&self) -> bool {
        self.dynamic || self.realignment.is_some()
    }

    pub fn base_pointer(&self) -> bool {
        self.dynamic && self.realignment.is_some()
    }
}

/// A register that the prologue saves.
#[derive(Clone, Copy)]
pub(crate) struct Save {
    pub register: Register,
    pub spill: &'static Spill,
    /// Where, from the stack pointer at entry.
    pub offset: i64,
}

/// A prologue and an epilogue of the library's.
#[derive(Clone, Copy)]
pub(crate) struct Shared {
    /// The instruction that calls each, and the routine.
    pub save: (Opcode, Op),
    pub restore: (Opcode, Op),
    /// How many of the saves they make, and how far they move the stack pointer.
    pub count: usize,
    pub bytes: i64,
}

/// The layout of one function's frame.
#[derive(Default)]
pub(crate) struct Plan {
    pub demands: Demands,
    pub saves: Vec<Save>,
    pub shared: Option<Shared>,
    /// In the handler of an interrupt, the instruction that returns.
    pub interrupt: Option<Opcode>,
    /// The most bytes by which the stack may grow without being touched.
    pub probe_bytes: Option<u32>,
    /// The frame's size, without what realignment adds.
    pub size: i64,
    /// How much of it the call has pushed.
    pub pushed: i64,
    /// How much of it the prologue allocates before it saves registers, so that they are within reach.
    pub first_step: i64,
    /// How far the frame pointer is below the stack pointer before the call.
    pub pointer_depth: i64,
    /// Whether to write call-frame directives.
    pub unwinds: bool,
    /// The registers that the frame keeps for itself.
    pub reserved: SmallVec<[Register; 2]>,
    /// By unit: whether the caller expects it back.
    preserved: Vec<bool>,
    /// By unit.
    written: Vec<bool>,
    /// By register: whether its units are known to be written.
    noted: Vec<bool>,
    /// By slot: how many operands name it.
    uses: Vec<u32>,
    /// By slot: where it is, from the bottom of the frame.
    offsets: Vec<i64>,
    by_nearness: Vec<(StackSlot, SlotData)>,
}

fn convention(subtarget: &Subtarget, index: u8) -> &'static Convention {
    &subtarget.tables.conventions[usize::from(index)]
}

/// The registers that a convention preserves, each with the bytes of it that survive.
pub(crate) fn preserved_by(subtarget: &Subtarget, index: u8) -> impl Iterator<Item = (Register, u32)> + Clone {
    let classes = convention(subtarget, index).preserved.iter();
    classes.filter(|(class, _)| subtarget.holds(subtarget.tables.class(*class).when)).flat_map(|&(class, registers)| {
        let bytes = subtarget.class_bytes(class);
        registers.iter().map(move |&register| (register, bytes))
    })
}

pub(super) fn refill<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) {
    buffer.clear();
    buffer.resize(len, T::default());
}

impl Plan {
    pub fn make(&mut self, subtarget: &Subtarget, function: &Function, attributes: &FunctionAttributes) -> Result<()> {
        self.demands = Demands::of(subtarget, function, attributes);
        self.reserved = super::reserved(subtarget, function, attributes);
        self.unwinds = attributes.unwind_table;
        self.pushed = subtarget.tables.frame.pushed_bytes(subtarget.pointer(0).bytes()).into();
        (self.interrupt, self.probe_bytes) =
            (extras::interrupt_return(subtarget, attributes), attributes.extras.probe_bytes);
        self.scan(subtarget, function)?;
        if attributes.extras.naked {
            return self.leave_bare(subtarget, function);
        }
        let saved_bytes = self.choose_saves(subtarget, function)?;
        self.place_slots(subtarget, function, saved_bytes)?;
        if self.interrupt.is_some() && (self.first_step != self.size || self.demands.floats()) {
            // Such a prologue may need a scratch register, and a handler has only those that it saves.
            let scratch = self.allocatable(subtarget).next();
            scratch.into_iter().for_each(|register| self.write(subtarget, register));
            let saved_bytes = self.choose_saves(subtarget, function)?;
            self.place_slots(subtarget, function, saved_bytes)?;
        }
        Ok(())
    }

    /// Plans no frame at all, for a `naked` function.
    fn leave_bare(&mut self, subtarget: &Subtarget, function: &Function) -> Result<()> {
        self.saves.clear();
        self.shared = None;
        self.place_slots(subtarget, function, self.pushed as u64)?;
        let place = function.insts.first().map(|inst| inst.place).unwrap_or_default();
        if self.size == self.pushed {
            Ok(())
        } else {
            Err(Error::at(place, "a `naked` function cannot have values on the stack"))
        }
    }

    /// Whether the function needs no prologue.
    pub fn is_empty(&self) -> bool {
        self.size == self.pushed && !self.demands.frame_pointer
    }

    /// Whether the caller expects a register back, as it does the return address.
    pub fn is_preserved(&self, subtarget: &Subtarget, register: Register) -> bool {
        self.preserved[subtarget.tables.register(register).units()].contains(&true)
    }

    /// Whether a register may be named only while the frame is set up.
    pub fn is_framed(&self, subtarget: &Subtarget, register: Register) -> bool {
        register == subtarget.tables.frame.stack_pointer || self.is_preserved(subtarget, register)
    }

    /// Whether an instruction may run only while the frame is set up.
    pub fn is_needed_by(&self, subtarget: &Subtarget, function: &Function, inst: Inst) -> bool {
        let instruction = subtarget.tables.instruction(inst.opcode);
        let names_frame = |operand: &Operand| match *operand {
            Operand::Register(register, _) => self.is_framed(subtarget, register),
            Operand::Slot(_) => true,
            _ => false,
        };
        match inst.opcode {
            Opcode::ENTRY | Opcode::UNDEFINED => false,
            Opcode::INLINE_ASM => true,
            _ => {
                instruction.control == Control::Calls
                    || instruction.implicit_defs.iter().any(|&register| self.is_framed(subtarget, register))
                    || function.operands_of(inst).iter().any(names_frame)
            }
        }
    }

    /// The register and offset that address a slot, between the prologue and an epilogue.
    pub fn address(&self, subtarget: &Subtarget, function: &Function, slot: StackSlot) -> (Register, i64) {
        let frame = &subtarget.tables.frame;
        let local = self.offsets[slot.index()];
        match function.slots[slot] {
            Slot::Outgoing(offset) => (frame.stack_pointer, offset.into()),
            Slot::Incoming(at) if self.demands.floats() => (frame.frame_pointer, i64::from(at) + self.pointer_depth),
            Slot::Incoming(at) => (frame.stack_pointer, i64::from(at) + self.size),
            _ if self.demands.base_pointer() => (frame.base_pointer, local),
            _ if self.demands.dynamic => (frame.frame_pointer, local - self.size + self.pointer_depth),
            _ => (frame.stack_pointer, local),
        }
    }

    /// How a debugger finds a slot for a variable or a spill, if the frame has room for it.
    pub fn address_of(&self, subtarget: &Subtarget, function: &Function, slot: StackSlot) -> Option<FrameAddress> {
        let (base, offset) = self.address(subtarget, function, slot);
        (self.uses[slot.index()] > 0).then(|| match self.demands.realignment {
            Some(_) => FrameAddress { base: Some(base), offset },
            None => FrameAddress::at(self.offsets[slot.index()] - self.size),
        })
    }

    /// Finds the registers that are written and the slots that are used.
    fn scan(&mut self, subtarget: &Subtarget, function: &Function) -> Result<()> {
        let tables = subtarget.tables;
        refill(&mut self.written, subtarget.unit_count);
        refill(&mut self.preserved, subtarget.unit_count);
        refill(&mut self.noted, tables.registers.len());
        refill(&mut self.uses, function.slots.len());
        let own = function.needs.convention;
        for &inst in &function.insts {
            match inst.opcode {
                Opcode::ENTRY | Opcode::UNDEFINED => continue,
                Opcode::INLINE_ASM if self.demands.floats() => self.check_assembly(subtarget, function, inst)?,
                _ => {}
            }
            tables.instruction(inst.opcode).implicit_defs.iter().for_each(|&register| self.write(subtarget, register));
            for operand in function.operands_of(inst) {
                if let Operand::Register(register, role) = *operand {
                    // Without a short circuit, this is one branch that is seldom taken.
                    if (role != Role::Use) & !self.noted[register.index()] {
                        self.write(subtarget, register);
                    }
                } else if let Operand::Slot(slot) = *operand {
                    self.uses[slot.index()] += 1;
                } else if let Operand::Clobbers(callee) = *operand
                    && callee != own
                {
                    preserved_by(subtarget, own)
                        .filter(|ours| !preserved_by(subtarget, callee).any(|theirs| theirs == *ours))
                        .for_each(|(register, _)| self.write(subtarget, register));
                }
            }
        }
        if convention(subtarget, own).preserves_arguments() {
            let returns =
                function.insts.iter().filter(|inst| tables.instruction(inst.opcode).control == Control::Leaves);
            for operand in returns.flat_map(|&inst| function.operands_of(inst)) {
                if let Operand::Register(result, _) = *operand {
                    self.written[tables.register(result).units()].fill(false);
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, subtarget: &Subtarget, register: Register) {
        self.noted[register.index()] = true;
        subtarget.tables.register(register).units().for_each(|at| self.written[at] = true);
    }

    /// Refuses inline assembly that overwrites a register without which the frame cannot be found.
    fn check_assembly(&self, subtarget: &Subtarget, function: &Function, inst: Inst) -> Result<()> {
        for operand in function.operands_of(inst) {
            if let Operand::Register(register, role) = *operand
                && role != Role::Use
                && self.reserved.contains(&register)
            {
                let (name, why) = (subtarget.tables.register(register).name, "which points at this function's frame");
                return Err(Error::at(inst.place, format!("inline assembly overwrites `{name}`, {why}")));
            }
        }
        Ok(())
    }

    /// Lists the registers to save, and gives the depth of the last.
    fn choose_saves(&mut self, subtarget: &Subtarget, function: &Function) -> Result<u64> {
        let tables = subtarget.tables;
        let frame = &tables.frame;
        let word = subtarget.class_bytes(frame.scratch);
        let mut depth = u64::from(function.needs.variadic_bytes).next_multiple_of(self.demands.alignment);
        self.pointer_depth = depth as i64;
        depth += self.pushed as u64;
        self.saves.clear();
        self.preserved.fill(false);

        let linked = self.demands.frame_pointer;
        let own = [
            frame.return_address.map(|register| (register, word, linked || function.needs.calls)),
            linked.then_some((frame.frame_pointer, word, true)),
            self.demands.base_pointer().then_some((frame.base_pointer, word, true)),
        ];
        let preserved = (preserved_by(subtarget, function.needs.convention))
            .filter(|&(register, _)| !subtarget.is_reserved(register))
            .map(|(register, bytes)| (register, bytes, function.needs.saves_all));
        let candidates = own.into_iter().flatten().chain(preserved);
        let is_needed =
            |written: &[bool], register, always| always || written[tables.register(register).units()].contains(&true);
        let shared = extras::shared_saves(subtarget, function).and_then(|shared| {
            let needed = candidates.clone().filter(|&(register, _, always)| is_needed(&self.written, register, always));
            let last =
                needed.filter_map(|(register, ..)| shared.registers.iter().position(|&it| it == register)).max()?;
            Some((shared, last))
        });
        let by_routine = shared.map_or(&[][..], |(shared, last)| &shared.registers[..=last]);
        let bytes = (by_routine.len() as u64 * u64::from(word)).next_multiple_of(self.demands.alignment);
        self.shared = shared.map(|(shared, last)| {
            let (save, restore) = shared.routines[last];
            Shared { save: (shared.call, save), restore: (shared.leave, restore), count: last + 1, bytes: bytes as i64 }
        });
        for (register, size, always) in by_routine.iter().map(|&register| (register, word, true)).chain(candidates) {
            let units = tables.register(register).units();
            if !self.preserved[units.start] && is_needed(&self.written, register, always) {
                depth = (depth + u64::from(size)).next_multiple_of(u64::from(size).min(self.demands.alignment));
                let spill = spill_for(subtarget, register, size.into())?;
                self.saves.push(Save { register, spill, offset: -(depth as i64) });
                depth = if self.saves.len() == by_routine.len() { bytes } else { depth };
            }
            units.for_each(|at| self.preserved[at] = true);
        }
        Ok(depth)
    }

    /// Places the slots, with the most uses for their size nearest the register that addresses them.
    fn place_slots(&mut self, subtarget: &Subtarget, function: &Function, saved_bytes: u64) -> Result<()> {
        let Demands { alignment, realignment, .. } = self.demands;
        let uses = &self.uses;
        self.by_nearness.clear();
        self.by_nearness.extend(function.slots.iter().filter_map(|(slot, kind)| match *kind {
            Slot::Local(data) | Slot::Spill(data) if uses[slot.index()] > 0 => Some((slot, data)),
            _ => None,
        }));
        let bytes_per_use = |slot: StackSlot, size: u64| size.saturating_mul(16) / u64::from(uses[slot.index()]);
        self.by_nearness.sort_unstable_by_key(|&(slot, data)| (bytes_per_use(slot, data.size), slot));
        if self.demands.dynamic && realignment.is_none() {
            self.by_nearness.reverse();
        }
        if let Some(guard) = function.needs.guard {
            // What runs off the end of a buffer meets only larger ones, and then the guard.
            let is_local = |slot| matches!(function.slots[slot], Slot::Local(_));
            self.by_nearness.sort_by_key(|&(slot, data)| (slot == guard, is_local(slot), data.size));
        }

        refill(&mut self.offsets, function.slots.len());
        let greatest = realignment.unwrap_or(alignment);
        let mut end = u128::from(function.needs.outgoing_bytes);
        for &(slot, data) in &self.by_nearness {
            let start = end.next_multiple_of(greatest.min(1 << data.align_log2).into());
            self.offsets[slot.index()] = start as i64;
            end = start + u128::from(data.size);
        }
        let used = end + u128::from(saved_bytes);
        let is_bare = used == self.pushed as u128 && !function.needs.calls;
        let size = if is_bare { used } else { used.next_multiple_of(alignment.into()) };

        // Offsets are signed, and the recipes align to at most 2 GiB.
        let limit = 1u128 << (subtarget.class_bytes(subtarget.tables.frame.scratch) * 8 - 1).min(62);
        if size + u128::from(greatest) > limit || greatest > 1 << 31 {
            let place = function.insts.first().map(|inst| inst.place).unwrap_or_default();
            let message = format!("a stack frame of {size} bytes, aligned to {greatest}, is too large for this target");
            return Err(Error::at(place, message));
        }
        self.size = size as i64;
        let one_step =
            is_bare || [-self.size, self.size].into_iter().all(|offset| steps_to_add(subtarget, offset) <= 1);
        self.first_step = if one_step { self.size } else { saved_bytes.next_multiple_of(alignment) as i64 };
        Ok(())
    }
}
