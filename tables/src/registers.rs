//! Registers and their classes.

use std::ops::Range;

use crate::{Condition, RegisterBank, TypeExpr};

table_ids! {
    /// A machine register.
    Register(u16);
    /// A register class.
    ClassId(u8);
}

table_types! {
    /// The declaration of a register.
    pub struct RegisterInfo {
        /// The name that assembly text uses.
        pub name: &'static str,
        /// The other names that it goes by.
        pub aliases: &'static [&'static str],
        /// Its number in an instruction.
        pub encoding: u16,
        /// Another number, and the features under which it has that instead.
        pub recoded: Option<(Condition, u16)>,
        /// Its number in DWARF.
        pub dwarf: Option<u16>,
        /// The first unit of storage that it occupies. Registers overlap where they share a unit.
        pub first_unit: u16,
        /// How many consecutive units it occupies: more than one for a tuple.
        pub unit_count: u8,
        /// When the allocator may not use it.
        pub reserved: Condition,
        /// Whether it always reads as zero.
        pub zero: bool,
        /// Whether it has a bit for each lane that runs, so that a wave has one program counter.
        pub masks_execution: bool,
    }

    /// A set of registers that an operand or a value may occupy.
    pub struct RegisterClass {
        /// Its name in the description.
        pub name: &'static str,
        /// When it exists.
        pub when: Condition,
        /// Its registers, the allocator's favourites first. A virtual class has none.
        pub members: &'static [Register],
        /// The types of the values that live in it. The first gives the size of a spill.
        pub types: &'static [TypeExpr],
        /// The class that it is a subset of, or itself. Only a class that is its own root makes types legal.
        pub root: ClassId,
        /// For a class that is never allocated, the prefix of its registers' names.
        pub virtual_prefix: Option<&'static str>,
        /// Whether its values can be copied and spilled. Flags cannot: they are computed again.
        pub copyable: bool,
        /// Whether the lanes of a wave share each register. Otherwise each lane has its own.
        pub per_wave: bool,
        /// Whether it holds an `i1` for each lane, as one bit of a register that they share.
        pub lane_mask: bool,
    }
}

impl RegisterClass {
    /// How the lanes of a wave share its registers.
    #[inline]
    pub fn bank(&self) -> RegisterBank {
        match self {
            RegisterClass { per_wave: false, .. } => RegisterBank::Lane,
            RegisterClass { lane_mask: true, .. } => RegisterBank::Mask,
            RegisterClass { copyable: false, .. } => RegisterBank::Flag,
            _ => RegisterBank::Scalar,
        }
    }
}

impl RegisterInfo {
    /// Every name that it goes by.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }

    /// The units of storage that it occupies.
    #[inline]
    pub fn units(&self) -> Range<usize> {
        self.first_unit as usize..self.first_unit as usize + self.unit_count as usize
    }
}
