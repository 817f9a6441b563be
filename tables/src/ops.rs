//! The operations of the DAG. Descriptions declare them all; the reader and the runtime know the core ones by id.

use crate::{Dimension, TypeExpr, Uniformity};

table_ids! {
    /// An operation.
    Op(u16);
}

macro_rules! core_ops {
    ($($id:ident $name:literal),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($id),* }

        impl Op {
            $(#[doc = concat!("The prelude's `", $name, "`.")] pub const $id: Op = Op(Position::$id as u16);)*

            /// The names of the core ops, by id. The prelude declares each.
            pub const CORE: &[&str] = &[$($name),*];
        }
    };
}

core_ops! {
    // Leaves, which belong to no block.
    CONST "const", WIDE_CONST "wide_const", POISON "poison", SYMBOL "symbol", SLOT "slot",
    // The runtime's own, which no rule sees.
    PARAM "param", RESULT "result", PHI "phi", SWITCH "switch", INLINE_ASM "inline_asm", FORK "fork",
    VA_START "va_start", PER_LANE "per_lane", LANDING_PAD "landing_pad", CALL_SCOPE "call_scope",
    // How values of illegal types are held.
    INNER "inner", OUTER "outer", LO "lo", HI "hi", PAIR "pair",
    // Control.
    BR "br", BRCOND "brcond", BR_TABLE "br_table", INDIRECT_BR "indirect_br", RET "ret", UNREACHABLE "unreachable",
    CALL "call", CALL_INDIRECT "call_indirect", TAIL_CALL "tail_call", TAIL_CALL_INDIRECT "tail_call_indirect",
    SEND "send", RECEIVE "receive", KEEP_ROLLED "keep_rolled",
    // Integers.
    ADD "add", SUB "sub", MUL "mul", UDIV "udiv", SDIV "sdiv", UREM "urem", SREM "srem",
    AND "and", OR "or", XOR "xor", SHL "shl", LSHR "lshr", ASHR "ashr", SETCC "setcc",
    TRUNC "trunc", ZEXT "zext", SEXT "sext", ANYEXT "anyext", SEXT_INREG "sext_inreg", ZEXT_INREG "zext_inreg",
    // Floats.
    FNEG "fneg", FADD "fadd", FSUB "fsub", FMUL "fmul", FDIV "fdiv", FREM "frem", FCMP "fcmp",
    SIGNAL_UNORDERED "signal_unordered",
    FPEXT "fpext", FPTRUNC "fptrunc", FPTOSI "fptosi", FPTOUI "fptoui", SITOFP "sitofp", UITOFP "uitofp",
    // Any type.
    SELECT "select", FREEZE "freeze", BITCAST "bitcast", ADDRSPACECAST "addrspacecast",
    TO_CARRIER "to_carrier", FROM_CARRIER "from_carrier",
    // Vectors.
    SPLAT "splat", EXTRACT_LANE "extract_lane", INSERT_LANE "insert_lane", SHUFFLE "shuffle", VECTOR "vector",
    // Memory.
    ADDRESS "address", LOAD "load", ZLOAD "zload", SLOAD "sload", STORE "store", TRUNCSTORE "truncstore",
    MEMCPY "memcpy",
    DYNAMIC_ALLOCA "dynamic_alloca", VA_ARG "va_arg",
    STACK_POINTER "stack_pointer", SET_STACK_POINTER "set_stack_pointer", FRAME_POINTER "frame_pointer",
    RETURN_ADDRESS "return_address", THREAD_POINTER "thread_pointer", OUTGOING_BYTES "outgoing_bytes",
    ATOMIC_LOAD "atomic_load", ATOMIC_STORE "atomic_store", CMPXCHG "cmpxchg", FENCE "fence",
}

macro_rules! core_enums {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum $name { $(#[doc = concat!("`", $text, "`.")] $variant),* }

            impl $name {
                /// Every value, in the order of their numbers.
                pub const ALL: &[$name] = &[$($name::$variant),*];
                /// The names of the values, in the same order.
                pub const NAMES: &[&str] = &[$($text),*];
            }
        )*

        /// The attribute types that the runtime knows, with their values. The prelude declares each alike.
        pub const CORE_ENUMS: &[(&str, &[&str])] = &[$((stringify!($name), $name::NAMES)),*];
    };
}

core_enums! {
    /// What `setcc` tests.
    IntCond { Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle" }
    /// What `fcmp` tests.
    FloatCond {
        Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une",
    }
    /// How an atomic op orders other accesses. LLVM's `unordered` is read as `monotonic`.
    Ordering { Monotonic "monotonic", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "seq_cst" }
    /// Which threads an atomic op synchronizes with.
    Scope { Thread "thread", Wave "wave", Block "block", Cluster "cluster", Device "device", System "system" }
    /// How code reaches a symbol.
    Reach {
        Absolute "absolute", Relative "relative", Got "got",
        LocalExec "local_exec", InitialExec "initial_exec", Dynamic "dynamic",
    }
}

table_types! {
    /// The declaration of an op.
    pub struct OpInfo {
        /// Its name in the description. `atomicrmw add` is `atomic_add`, and so on.
        pub name: &'static str,
        /// Its operands.
        pub operands: &'static [Parameter],
        /// The types of its results. Slot 0 is the node and the next slots are its operands.
        pub results: &'static [TypeExpr],
        /// What its type variables may be, and where a node shows each.
        pub variables: &'static [(TypeExpr, TypeKind)],
        /// The names of the values of each of its attributes.
        pub attributes: &'static [&'static [&'static str]],
        /// What a call to its intrinsic has to satisfy, with each immediate in the slot of its index, and the message if not.
        pub expects: Option<(crate::Expr, &'static str)>,
        /// How many memory accesses it makes. An intrinsic's are through its first pointer arguments.
        pub accesses: u8,
        /// The type that it reads or writes in memory, or `Fixed(Type::NONE)`.
        pub memory: TypeExpr,
        /// What it does besides giving its results.
        pub effect: Effect,
        /// Whether its first two operands may be exchanged.
        pub commutative: bool,
        /// Whether the lanes of a wave agree on its results.
        pub uniformity: Uniformity,
        /// A bit for each operand on which they are promised to agree.
        pub uniform_operands: u16,
        /// Its first result is sign-extended from this many bits; zero if nothing is known.
        pub extends: u8,
        /// For a library routine, its symbol.
        pub routine: Option<&'static str>,
        /// What tells its cases apart, in the order that [`Plan::trie`](crate::Plan::trie) asks.
        pub dimensions: &'static [Dimension],
        /// Where its cases begin in [`Plan::trie`](crate::Plan::trie); with no dimensions, its one case.
        pub root: u32,
    }

    /// What an op takes in one position.
    pub enum Parameter {
        /// A value of this type.
        Value(TypeExpr),
        /// The address of its next memory access.
        Address,
        /// An integer constant of any type, which never occupies a register.
        Immediate,
        /// A `symbol` node, which never occupies a register.
        Symbol,
    }

    /// The types that a type variable ranges over.
    pub struct TypeKind {
        /// Whether lanes may be integers.
        pub int: bool,
        /// Whether lanes may be floats.
        pub float: bool,
        /// Whether it may be a scalar.
        pub scalar: bool,
        /// Whether it may be a vector.
        pub vector: bool,
    }

    /// How freely a node may be shared, moved or dropped.
    #[derive(PartialOrd, Ord)]
    pub enum Effect {
        /// A function of its operands.
        Pure,
        /// A function of its operands that may trap or is costly: shared and dropped, but never speculated.
        Traps,
        /// Reads memory or machine state: dropped if unused, and otherwise left in place.
        Reads,
        /// Stays, in order.
        Writes,
        /// Ends its block.
        Terminates,
    }

    /// An LLVM intrinsic.
    pub struct Intrinsic {
        /// Its name without type suffixes. A final `*` matches any ending.
        pub name: &'static str,
        /// What a call to it becomes.
        pub meaning: IntrinsicMeaning,
    }

    /// What a call to an intrinsic becomes.
    pub enum IntrinsicMeaning {
        /// A node of this op, with the call's arguments as operands.
        Op(Op),
        /// Nothing: it is a hint. A result, if it has one, is poison.
        Ignored,
        /// An error with this message.
        Refused(&'static str),
    }
}

impl OpInfo {
    /// Whether the lanes of a wave are promised to agree on the operand with this index.
    #[inline]
    pub fn is_uniform(&self, operand: usize) -> bool {
        operand < u16::BITS as usize && self.uniform_operands >> operand & 1 != 0
    }
}
