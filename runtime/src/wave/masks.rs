//! Where the masks of waiting lanes are kept.
//!
//! A mask that collects lanes is written on many edges, and SSA form would need phis for it at every join that it
//! crosses. But each mask lives over one range of the course, so masks take turns in a few registers that the allocator
//! then leaves alone. Any beyond those live in spill slots.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use girih_tables::{Register, Role, Wave};

use super::course::StopId;
use super::schedule::{MaskId, Schedule};
use crate::Subtarget;
use crate::ir::{SlotData, StackSlot};
use crate::mir::{Constraint, Function, Operand, Slot};

/// The share of the registers for masks that may be kept from the allocator.
const SHARE: usize = 4;

/// Where one mask is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    /// In a register.
    Register(Register),
    /// In a slot.
    Slot(StackSlot),
}

/// The homes of a function's masks.
#[derive(Default)]
pub struct Homes {
    homes: Vec<Home>,
    /// Whether each unit is of no use for masks.
    spoken_for: Vec<bool>,
    /// Whether the function has to preserve each register.
    preserved: Vec<bool>,
    unused: Vec<Register>,
    free: BinaryHeap<Reverse<Home>>,
    taken: BinaryHeap<Reverse<(StopId, Home)>>,
}

impl Homes {
    /// Gives each mask a home, and adds the registers among those to `reserved`.
    pub fn assign(
        &mut self,
        subtarget: &Subtarget,
        wave: &Wave,
        schedule: &Schedule,
        function: &mut Function,
        reserved: &mut Vec<Register>,
    ) {
        self.homes.clear();
        if schedule.masks.is_empty() {
            return;
        }
        self.list_registers(subtarget, wave, function, reserved);
        self.homes.resize(schedule.masks.len(), Home::Register(wave.active));
        self.free.clear();
        self.taken.clear();
        let size = u64::from(subtarget.class_bytes(wave.masks));
        for &id in &schedule.by_point {
            let mask = schedule.masks[id as usize];
            while let Some(&Reverse((until, home))) = self.taken.peek()
                && until <= mask.point.stop
            {
                self.taken.pop();
                self.free.push(Reverse(home));
            }
            let home = match self.free.pop() {
                Some(Reverse(home)) => home,
                None if let Some(register) = self.unused.pop() => {
                    reserved.push(register);
                    Home::Register(register)
                }
                None => Home::Slot(function.slots.push(Slot::Spill(SlotData { size, align_log2: size.ilog2() as u8 }))),
            };
            self.taken.push(Reverse((mask.until, home)));
            self.homes[id as usize] = home;
        }
    }

    /// Lists the registers that nothing else asks for and that survive the function's calls, the best last.
    fn list_registers(&mut self, subtarget: &Subtarget, wave: &Wave, function: &Function, reserved: &[Register]) {
        let tables = subtarget.tables;
        self.spoken_for.clear();
        self.spoken_for.resize(subtarget.unit_count, false);
        let mut conventions = Vec::new();
        let mut exclude = |register: Register| self.spoken_for[tables.register(register).units()].fill(true);
        reserved.iter().copied().for_each(&mut exclude);
        for operand in &function.operands {
            match *operand {
                Operand::Virtual { constraint: Constraint::Fixed(register), .. } => exclude(register),
                Operand::Register(register, role) if role != Role::Use => exclude(register),
                Operand::Clobbers(convention) if !conventions.contains(&convention) => conventions.push(convention),
                _ => {}
            }
        }
        // Some instruction has no other to choose.
        tables.classes.iter().filter_map(|class| <&[_; 1]>::try_from(class.members).ok()).for_each(|&[it]| exclude(it));

        let is_preserved = |convention: u8, register: &Register| {
            tables.conventions[usize::from(convention)].preserved.iter().any(|(_, kept)| kept.contains(register))
        };
        let members = tables.class(wave.masks).members;
        self.unused.clear();
        self.unused.extend(members.iter().filter(|&register| {
            !subtarget.is_reserved(*register)
                && !self.spoken_for[tables.register(*register).units()].contains(&true)
                && conventions.iter().all(|&convention| is_preserved(convention, register))
        }));
        self.preserved.clear();
        self.preserved.resize(tables.registers.len(), false);
        let own = tables.conventions[usize::from(function.needs.convention)].preserved;
        own.iter().flat_map(|(_, kept)| *kept).for_each(|register| self.preserved[register.index()] = true);
        self.unused.sort_by_key(|register| !self.preserved[register.index()]);
        self.unused.drain(..self.unused.len().saturating_sub(members.len() / SHARE));
    }

    /// Where a mask is.
    #[inline]
    pub fn of(&self, mask: MaskId) -> Home {
        self.homes[mask as usize]
    }
}
