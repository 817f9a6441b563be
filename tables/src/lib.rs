//! The tables that a target description compiles to: all that the description compiler and the runtime share.
//!
//! Everything here is plain `'static` data. A built-in target's tables are constants; those of a description that
//! is loaded at run time are leaked.

/// Declares table types, which are plain data that can print itself as Rust.
macro_rules! table_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "bake", derive(databake::Bake), databake(path = girih_tables))]
        $item
    )*};
}

/// Declares indices into the slices of [`Tables`].
macro_rules! table_ids {
    ($($(#[$doc:meta])* $name:ident($width:ty);)*) => {$(
        table_types! {
            $(#[$doc])*
            #[derive(PartialOrd, Ord)]
            pub struct $name(pub $width);
        }

        impl $name {
            /// The position in its table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

mod convention;
mod declarations;
mod expr;
mod features;
mod forms;
mod frame;
mod inline_asm;
mod instructions;
mod launch;
mod object;
mod ops;
mod outline;
mod plan;
mod registers;
mod rules;
mod timing;
mod types;
mod wave;

pub use convention::*;
pub use declarations::*;
pub use expr::*;
pub use features::*;
pub use forms::*;
pub use frame::*;
pub use inline_asm::*;
pub use instructions::*;
pub use launch::*;
pub use object::*;
pub use ops::*;
pub use outline::*;
pub use plan::*;
pub use registers::*;
pub use rules::*;
pub use timing::*;
pub use types::*;
pub use wave::*;

table_types! {
    /// Everything that the runtime knows about one target.
    pub struct Tables {
        /// The description's name.
        pub name: &'static str,
        /// Features, processors and the conditions over them.
        pub features: Features,
        /// Whether the most significant byte of a value comes first in memory.
        pub big_endian: bool,
        /// The address spaces. The first is the default; if it is the only one, every number means it.
        pub spaces: &'static [AddressSpace],
        /// The data layouts. The first that holds applies; with none, each module's own does.
        pub layouts: &'static [DataLayout],
        /// Types that depend on features, by [`TypeExpr::Alias`]. The first entry that holds applies.
        pub aliases: &'static [&'static [(Condition, Type)]],
        /// Ops by [`Op`].
        pub ops: &'static [OpInfo],
        /// The intrinsics that the target knows, sorted by name.
        pub intrinsics: &'static [Intrinsic],
        /// Rewrites, patterns, and which applies to each case.
        pub plan: Plan,
        /// The names of the description's Rust hooks, by [`HookId`].
        pub hooks: &'static [&'static str],
        /// Registers by [`Register`].
        pub registers: &'static [RegisterInfo],
        /// Register classes by [`ClassId`].
        pub classes: &'static [RegisterClass],
        /// Kinds of immediate operand by [`ImmediateId`].
        pub immediates: &'static [Immediate],
        /// Instructions by [`Opcode`].
        pub instructions: &'static [Instruction],
        /// What [`Form`]s share.
        pub shapes: &'static [Shape],
        /// Calling conventions. The first that fits a call applies.
        pub conventions: &'static [Convention],
        /// Stack frames, copies, spills and branches.
        pub frame: Frame,
        /// How lanes are switched on and off, if they share a program counter.
        pub wave: Option<Wave>,
        /// Waits, hazards and clauses.
        pub timing: Timing,
        /// How kernels are launched, if that is with values in registers.
        pub launch: Option<Launch>,
        /// Assembly syntax, relocations and the object format.
        pub object: ObjectFormat,
    }

    /// The sizes and alignments that front ends have to assume.
    pub struct DataLayout {
        /// When it applies.
        pub when: Condition,
        /// The layout, as `target datalayout` spells it.
        pub text: &'static str,
        /// Layouts that it overrides. A final `*` matches any ending.
        pub replaces: &'static [&'static str],
    }

    /// An address space that the target has.
    pub struct AddressSpace {
        /// Its name in the description.
        pub name: &'static str,
        /// Its number in LLVM IR.
        pub number: u32,
        /// The integer type of its addresses.
        pub pointer: TypeExpr,
        /// Which threads see the same memory in it.
        pub sharing: Sharing,
        /// Whether the default space reaches all of it, so that an access may use either address of an object.
        pub within_default: bool,
        /// Whether the stack lies in it.
        pub has_stack: bool,
        /// Whether the variables of the default space lie in it.
        pub has_variables: bool,
        /// The most bytes that neighbouring accesses may be merged into; zero if they are left alone.
        pub merged_bytes: u8,
    }

    /// The threads that share an address space.
    pub enum Sharing {
        /// All of them. It is the memory of the default space, at the same addresses.
        Device,
        /// Those of one block.
        Block,
        /// None: each thread has its own.
        Thread,
    }
}

impl AddressSpace {
    /// The index of the first of some spaces that passes a test, or else that of the default space.
    #[inline]
    pub fn first(spaces: &[AddressSpace], test: impl Fn(&AddressSpace) -> bool) -> u8 {
        spaces.iter().position(test).unwrap_or(0) as u8
    }
}

impl Tables {
    /// Whether threads run side by side, so that a branch on which they disagree costs both its sides.
    pub fn runs_in_waves(&self) -> bool {
        self.wave.is_some() || self.spaces.iter().any(|space| space.sharing == Sharing::Block)
    }

    /// The index of the address space that the stack lies in.
    #[inline]
    pub fn stack_space(&self) -> u8 {
        AddressSpace::first(self.spaces, |space| space.has_stack)
    }

    /// The index of the address space that a variable lies in if it is declared in this one.
    pub fn variable_space(&self, declared: u8) -> u8 {
        if declared == 0 { AddressSpace::first(self.spaces, |space| space.has_variables) } else { declared }
    }

    /// What is declared about an op.
    #[inline]
    pub fn op(&self, op: Op) -> &'static OpInfo {
        &self.ops[op.index()]
    }

    /// What is declared about an instruction.
    #[inline]
    pub fn instruction(&self, opcode: Opcode) -> &'static Instruction {
        &self.instructions[opcode.index()]
    }

    /// What is declared about a register.
    #[inline]
    pub fn register(&self, register: Register) -> &'static RegisterInfo {
        &self.registers[register.index()]
    }

    /// Whether two registers share any storage.
    #[inline]
    pub fn overlap(&self, first: Register, second: Register) -> bool {
        let (first, second) = (self.register(first).units(), self.register(second).units());
        first.start < second.end && second.start < first.end
    }

    /// What is declared about a register class.
    #[inline]
    pub fn class(&self, class: ClassId) -> &'static RegisterClass {
        &self.classes[class.index()]
    }
}
