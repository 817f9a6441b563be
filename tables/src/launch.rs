//! How a kernel begins and ends on a machine that launches it with values already in registers.

use crate::{ClassId, Condition, MachineRule, Op, Register};

table_types! {
    /// What kernels are given, and pass on to the functions that they call.
    pub struct Launch {
        /// The alignment in bytes of a kernel's code.
        pub alignment: u32,
        /// The first of the registers that the inputs of a row take.
        pub row: Register,
        /// The inputs, at most 64. Those of the row lie in this order.
        pub inputs: &'static [Input],
        /// The index of the input that points to a kernel's parameters, and that of the space that they lie in.
        pub parameters: (u8, u8),
        /// The index of the space that the threads of a block share, and how many bytes it has.
        pub block_memory: (u8, u32),
        /// What a kernel begins with. Each applies if the kernel is given all its inputs, which are its slots.
        pub starts: &'static [(&'static [u8], MachineRule)],
        /// What a kernel does where a function would return.
        pub end: MachineRule,
        /// The prelude's `read_first_lane`.
        pub read_first_lane: Op,
        /// The prelude's `trap`.
        pub trap: Op,
    }

    /// A value that a function has without asking for it in its signature.
    pub struct Input {
        /// Its name in the description.
        pub name: &'static str,
        /// When it exists.
        pub when: Condition,
        /// The op of the same name, which reads it.
        pub op: Option<Op>,
        /// Where a kernel gets it.
        pub source: InputSource,
        /// When a kernel is given it though nothing reads it.
        pub need: Need,
        /// Where other functions get it. Without that, they read zero.
        pub passed: Option<BitField>,
        /// How many low bits of it may be set, unless all may.
        pub bits: Option<u8>,
        /// The string attribute by which a function promises that neither it nor what it calls reads it.
        pub unneeded: Option<&'static str>,
    }

    /// The bits of a register from one on, which other inputs may share it with.
    pub struct BitField {
        /// The register.
        pub register: Register,
        /// The lowest bit.
        pub shift: u8,
    }

    /// Where a kernel gets an [`Input`].
    pub enum InputSource {
        /// Nowhere: it is zero.
        Zero,
        /// In the next member of this class in the row.
        Row(ClassId),
        /// Here.
        Field(BitField),
        /// It is the address after the parameters, aligned to so many bytes.
        AfterParameters(u32),
        /// It is the size of the variables that the kernel has in the block's memory.
        BlockBytes,
    }

    /// When a kernel is given an [`Input`] that nothing reads.
    pub enum Need {
        /// Never.
        Never,
        /// Always.
        Always,
        /// Always, and it and the inputs after it that are read end no earlier than so many units into the row.
        Padded(u8),
        /// If it or what it calls may take the address of something on the stack.
        StackAddresses,
        /// If it has a stack. That is known late, so this input ends the row.
        Stack,
    }
}
