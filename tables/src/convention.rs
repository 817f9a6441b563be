//! Calling conventions.

use crate::{ClassId, Condition, Register, Type, TypeExpr};

table_types! {
    /// How arguments and results travel, and what a call preserves.
    ///
    /// A value goes to the first bank that takes its type and has a register left. Any other value travels as
    /// words: in `words` while they last, and then on the stack. Results that do not fit in registers are written
    /// through a pointer, which is the first argument.
    pub struct Convention {
        /// The names that LLVM IR has for it, such as `ccc` and `fastcc`.
        pub names: &'static [&'static str],
        /// When it applies.
        pub when: Condition,
        /// The integer type of a word.
        pub word: TypeExpr,
        /// The registers for arguments.
        pub arguments: Passing,
        /// The registers for results.
        pub results: Passing,
        /// The registers that a call preserves, and the class whose values survive in them.
        pub preserved: &'static [(ClassId, &'static [Register])],
        /// The register for a `nest` argument.
        pub nest: Option<Register>,
        /// A value of more words than this travels as a pointer to a copy.
        pub direct_words: u8,
        /// If a value that does not fit in the registers leaves them for later ones: the most words of one that is
        /// instead split between them and the stack, provided that nothing has overflowed before.
        pub splits_words: Option<u8>,
        /// Whether all the arguments of a variadic function travel on the stack, the fixed ones too.
        pub variadic_on_stack: bool,
        /// The alignment in bytes of the stack at a call. An argument on the stack is aligned to its size, up to
        /// this.
        pub stack_alignment: u16,
        /// Whether a variadic argument starts at a register whose index is a multiple of its alignment in words.
        pub aligns_variadic: bool,
        /// Whether a `byval` argument travels as a pointer to the caller's copy, not on the stack.
        pub byval_by_pointer: bool,
        /// The registers for the words of `inreg` arguments, which every lane shares.
        pub uniform_words: &'static [Register],
        /// The width of the lanes of a vector that travel together in a word, and not each in its own.
        pub packed_lanes: Option<u8>,
        /// Whether an argument on the stack is aligned only to a word, whatever its size.
        pub packs_stack: bool,
        /// The integer type, narrower than a word, that library routines take and give sign-extended.
        pub routines_extend: Option<Type>,
        /// Whether the host calls the function, as a kernel that many threads run.
        pub is_kernel: bool,
        /// The index of the space that parameters point into if their type names the default one.
        pub pointer_space: u8,
        /// If variadic arguments travel in a buffer whose address is the last argument, the least alignment of each.
        pub variadic_buffer: Option<u8>,
        /// If arguments and results travel in variables that are declared by name, and not in registers, how.
        pub by_name: Option<ByName>,
    }

    /// How arguments travel in a virtual instruction set.
    pub struct ByName {
        /// The least size in bytes of an integer. Narrower ones are extended.
        pub scalar_bytes: u8,
        /// The index of the space that a parameter's address lies in. Only in the stack's can it be written.
        pub space: u8,
    }

    /// The registers for one direction.
    pub struct Passing {
        /// Registers for particular types. Variadic arguments never use them.
        pub banks: &'static [Bank],
        /// Registers for words.
        pub words: &'static [Register],
    }

    /// Registers for particular types.
    pub struct Bank {
        /// Each type that it takes, when it does, and the legal type that carries it in the register.
        pub types: &'static [(Condition, Type, Type)],
        /// The registers, in order.
        pub registers: &'static [Register],
    }
}

impl Convention {
    /// Whether it preserves the registers for words, apart from those that hold a function's results.
    pub fn preserves_arguments(&self) -> bool {
        self.arguments.words.first().is_some_and(|first| self.preserved.iter().any(|(_, kept)| kept.contains(first)))
    }
}
