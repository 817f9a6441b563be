//! Machines whose lanes share a program counter: the banks of their registers, and how lanes are switched off.

use crate::{ClassId, Opcode, Register};

table_types! {
    /// The instructions with which a wave follows the different paths of its lanes.
    ///
    /// Each takes and gives lane masks, its output first.
    pub struct Wave {
        /// The mask of the lanes that run.
        pub active: Register,
        /// The class of lane masks.
        pub masks: ClassId,
        /// Gives no lanes, and changes no flag.
        pub none: Opcode,
        /// Gives the lanes that are in both inputs.
        pub both: Opcode,
        /// Gives those that are in either.
        pub either: Opcode,
        /// Gives those of the first that are not in the second.
        pub except: Opcode,
        /// Gives the active lanes, and then leaves active only those that are in its input.
        pub narrow: Opcode,
        /// The same, with those that are not.
        pub narrow_except: Opcode,
        /// Branches if no lane is active.
        pub skip: Opcode,
        /// Instructions that turn an `i1` in one bank into the same in another: to a mask from each other, and back.
        pub conversions: &'static [Opcode],
    }

    /// How the lanes of a wave share the registers of a class. Where there are no waves, all is `Lane`.
    pub enum RegisterBank {
        /// Each lane has its own.
        Lane,
        /// One value serves them all.
        Scalar,
        /// Each has one bit of it.
        Mask,
        /// One `i1` serves them all, and cannot be copied.
        Flag,
    }

    /// Whether the lanes of a wave agree on the results of an op.
    pub enum Uniformity {
        /// They do if they agree on its operands.
        Inherited,
        /// They do.
        Always,
        /// They may not.
        Never,
    }

    /// What an instruction does that only gives registers another name, and that allocation removes.
    pub enum Regroup {
        /// Its output is the registers of its input from this one on.
        Extracts(u8),
        /// Its output is the registers of its first input, and then those of its second.
        Gathers,
    }
}

impl RegisterBank {
    /// Every bank, in the order of their numbers.
    pub const ALL: [RegisterBank; 4] =
        [RegisterBank::Lane, RegisterBank::Scalar, RegisterBank::Mask, RegisterBank::Flag];
}
