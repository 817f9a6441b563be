//! What a function takes of the machine, which whoever launches a kernel has to be told.

use std::ops::Range;

use girih_tables::Register;
use smallvec::SmallVec;

use crate::ir::{Param, SymbolId};

/// What one function uses by itself. It is filled in only on targets that have a `launch`.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// For a kernel, the index of each input that it is given in a register, and that register.
    pub given: SmallVec<[(u8, Register); 4]>,
    /// For a kernel, its parameters.
    pub parameters: Vec<Parameter>,
    /// A bit for each input that it reads or passes on.
    pub inputs_read: u64,
    /// The symbols that it calls, with repeats.
    pub callees: Vec<SymbolId>,
    /// Whether it calls through a pointer.
    pub calls_indirectly: bool,
    /// The units of the registers that it names.
    pub touched: UnitSet,
    /// The units that a call to it may change, if that is less than its convention allows.
    pub changed: Option<UnitSet>,
    /// The size of its frame.
    pub stack_bytes: u64,
    /// The most that it writes beyond its frame for a call.
    pub outgoing_bytes: u32,
    /// Whether it allocates more as it runs.
    pub dynamic_stack: bool,
    /// How many values it spills from registers that lanes share.
    pub spilled_shared: u32,
    /// How many from the others.
    pub spilled_own: u32,
}

/// A kernel's parameter, in the memory that holds them all.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its offset.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The logarithm of its alignment.
    pub align_log2: u8,
    /// What the input says of it.
    pub declared: Param,
}

impl Usage {
    /// The register in which a kernel is given the input with this index, if it is.
    pub fn register_of(&self, input: u8) -> Option<Register> {
        self.given.iter().find(|&&(given, _)| given == input).map(|&(_, register)| register)
    }

    /// The size in bytes of a kernel's parameters.
    pub fn parameter_bytes(&self) -> u64 {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

/// A set of the units that registers are made of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnitSet(Vec<u64>);

impl UnitSet {
    /// Adds units.
    #[inline]
    pub fn insert(&mut self, units: Range<usize>) {
        if units.end > 64 * self.0.len() {
            self.0.resize(units.end.div_ceil(64), 0);
        }
        units.for_each(|unit| self.0[unit / 64] |= 1 << (unit % 64));
    }

    /// Takes units out, and says whether any was there.
    pub fn remove(&mut self, units: Range<usize>) -> bool {
        let mut found = false;
        for unit in units {
            if self.contains(unit) {
                self.0[unit / 64] ^= 1 << (unit % 64);
                found = true;
            }
        }
        found
    }

    /// Whether a unit is in the set.
    #[inline]
    pub fn contains(&self, unit: usize) -> bool {
        self.0.get(unit / 64).is_some_and(|word| word >> (unit % 64) & 1 != 0)
    }

    /// Adds all of another set.
    pub fn join(&mut self, other: &UnitSet) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }
}
