//! What a machine with no interlocks asks of the order of its instructions: waits, hazards and clauses.

use crate::{Condition, MachineRule, Opcode};

table_types! {
    /// The counters that late results are waited for by, and the sequences that have to be kept apart.
    pub struct Timing {
        /// The groups that each instruction is in, by [`Opcode`]. Empty if the target declares no timing.
        pub groups: &'static [Groups],
        /// At most [`Timing::MOST_COUNTERS`].
        pub counters: &'static [Counter],
        /// The instructions that wait, those with the most operands first.
        pub waits: &'static [Wait],
        /// The hazards.
        pub hazards: &'static [Hazard],
        /// The kinds of load that are issued early and together.
        pub clauses: &'static [Clause],
    }

    /// A set of groups of instructions, as a bit for each.
    pub struct Groups(pub u64);

    /// A count of instructions that have been issued and have not finished.
    pub struct Counter {
        /// Its name in the description.
        pub name: &'static str,
        /// What it counts that finishes in the order of issue.
        pub in_order: Groups,
        /// What it counts that may finish at any time.
        pub any_order: Groups,
        /// The instructions before which it has to be zero.
        pub drained_by: Groups,
        /// Whether it need not be zero when a function begins and ends.
        pub outlives_calls: bool,
        /// The greatest count that a wait can ask for.
        pub most: u8,
    }

    /// An instruction that waits until counters are at most its operands.
    pub struct Wait {
        /// The instruction.
        pub opcode: Opcode,
        /// The index of each operand's counter, if it is that of one.
        pub counters: &'static [Option<u8>],
    }

    /// Two instructions that go wrong if too little lies between them.
    pub struct Hazard {
        /// Its name in the description.
        pub name: &'static str,
        /// When it exists.
        pub when: Condition,
        /// The first instruction.
        pub after: Groups,
        /// The second.
        pub before: Groups,
        /// Whether it needs the second to read a register that the first wrote.
        pub reading: bool,
        /// It is over after so many instructions of any one of these groups. At most [`Hazard::MOST_LIMITS`].
        pub until: &'static [(Groups, u8)],
        /// `input`: what ends it at once, given the first register that the second instruction reads.
        pub fix: MachineRule,
    }

    /// Loads that run faster in a row.
    pub struct Clause {
        /// The loads.
        pub loads: Groups,
        /// The most in one row.
        pub longest: u8,
        /// The most units of registers that loads which are moved up may fill at a time.
        pub ahead: u8,
        /// `count`: what announces a row of so many.
        pub start: MachineRule,
    }
}

impl Timing {
    /// The timing of a machine that waits by itself.
    pub const NONE: Timing = Timing { groups: &[], counters: &[], waits: &[], hazards: &[], clauses: &[] };

    /// The most counters that a target may have.
    pub const MOST_COUNTERS: usize = 8;

    /// The groups that an instruction is in.
    #[inline]
    pub fn groups_of(&self, opcode: Opcode) -> Groups {
        self.groups[opcode.index()]
    }

    /// The clause that an instruction can be part of.
    #[inline]
    pub fn clause_of(&self, opcode: Opcode) -> Option<usize> {
        let groups = self.groups_of(opcode);
        self.clauses.iter().position(|clause| clause.loads.meets(groups))
    }

    /// What an instruction waits for, if it is a wait.
    pub fn wait(&self, opcode: Opcode) -> Option<&'static Wait> {
        self.waits.iter().find(|wait| wait.opcode == opcode)
    }
}

impl Hazard {
    /// The most ways in which one may end.
    pub const MOST_LIMITS: usize = 4;
}

impl Groups {
    /// Whether the sets have a group in common.
    #[inline]
    pub fn meets(self, other: Groups) -> bool {
        self.0 & other.0 != 0
    }
}

impl std::ops::BitOr for Groups {
    type Output = Groups;

    fn bitor(self, other: Groups) -> Groups {
        Groups(self.0 | other.0)
    }
}
