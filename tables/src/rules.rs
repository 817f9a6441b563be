//! Rules as small programs: checks that match nodes, then steps that make nodes or instructions.

use crate::{Expr, HookId, Op, Opcode, Register, RegisterBank, RelocationId, Slot, TypeExpr};

/// The most slots that one rule may use.
pub const MAX_SLOTS: usize = 96;

table_types! {
    /// Where a rule stands in the description.
    pub struct Origin {
        /// The file, relative to the description.
        pub file: &'static str,
        /// The line, from 1.
        pub line: u32,
    }

    /// One test in a match. The root's op, types and attributes are already known from its case.
    pub enum Check {
        /// The node in slot `at` has this op. Its operands go to the slots from `first` on.
        #[allow(missing_docs)]
        Node { at: Slot, op: Op, first: Slot },
        /// The node is a scalar constant whose value is a multiple of `step` (a power of two) within the bounds.
        #[allow(missing_docs)]
        Constant { at: Slot, min: i64, max: i64, step: u32 },
        /// The two slots hold the same node.
        Same(Slot, Slot),
        /// The number is not zero.
        Guard(Expr),
    }

    /// A legalization or a combine: it replaces a node with other nodes.
    pub struct Rewrite {
        /// Where it was written.
        pub origin: Origin,
        /// What has to hold. A legalization's checks only name operands, and cannot fail.
        pub checks: &'static [Check],
        /// What it makes.
        pub body: Steps,
        /// If all that it does is to apply the root's op to these parts of its operands, and hold the results alike.
        pub partwise: Option<Parts>,
    }

    /// The values that hold one of an illegal type.
    pub enum Parts {
        /// `inner`.
        Inner,
        /// `lo` and `hi`.
        Halves,
    }

    /// Steps, and the slots that then hold their results.
    pub struct Steps {
        /// The steps in order.
        pub steps: &'static [Step],
        /// The results.
        pub results: &'static [Slot],
    }

    /// One step of a rewrite. Results go to the slots from `into` on.
    #[allow(missing_docs)]
    pub enum Step {
        /// Makes a node.
        Make { node: &'static Make, into: Slot },
        /// Makes a constant: an integer, or the bits of a float, in every lane.
        Constant { ty: TypeExpr, value: Expr, into: Slot },
        /// Makes a `slot` node for a new stack slot that can hold this type.
        Stack { ty: TypeExpr, into: Slot },
        /// Makes a `symbol` node like the one in a slot, with another offset.
        Offset { symbol: Slot, offset: Expr, into: Slot },
        /// Branches on an `i1`, and joins the results of the two arms.
        If { test: Slot, then: Steps, otherwise: Steps, into: Slot },
        /// Runs the body with `initial` in the slots from `into` on. Its first result is an `i1`: while that
        /// holds, the body runs again on its other results. The body's slots stay valid afterwards.
        Loop { initial: &'static [Slot], body: Steps, into: Slot },
        /// Calls a hook that makes a value of this type, using only the listed ops.
        Hook { hook: HookId, operands: &'static [Slot], ty: TypeExpr, emits: &'static [Op], into: Slot },
    }

    /// A node to make. A terminator takes the root's successors.
    pub struct Make {
        /// Its op.
        pub op: Op,
        /// The type of its first result, or `Fixed(Type::NONE)`.
        pub ty: TypeExpr,
        /// The type that it reads or writes in memory, or `Fixed(Type::NONE)`.
        pub memory: TypeExpr,
        /// The values of its attributes.
        pub attributes: &'static [Expr],
        /// Its memory accesses.
        pub accesses: &'static [AccessExpr],
        /// Its operands. An immediate is a [`Step::Constant`] of type `i64`, or the slot of another immediate.
        pub operands: &'static [Slot],
    }

    /// The alignment, address space and volatility of a memory access.
    pub enum AccessExpr {
        /// Those of the root's access with this index, moved by this many bytes.
        Moved(u8, Expr),
        /// Aligned, in the space of the root's access with this index, and as volatile.
        Around(u8),
        /// Aligned, in the space with this index and not volatile: for memory that the compiler laid out.
        Own(u8),
    }

    /// A selection pattern: it replaces nodes with instructions.
    pub struct Pattern {
        /// Where it was written.
        pub origin: Origin,
        /// What has to hold.
        pub checks: &'static [Check],
        /// The instructions. Those that branch go to the root's first successor, and fall to its second.
        pub emits: &'static [Emit],
        /// The root's results: each a [`Source::Temporary`], a [`Source::Slot`] or a [`Source::Register`].
        pub results: &'static [Source],
        /// The bank of the first, unless there is none or that follows the banks of the operands.
        pub bank: Option<RegisterBank>,
        /// How many slots a match fills.
        pub slots: u8,
        /// Each [`Source::Slot`] among its instructions' operands and its results.
        pub reads: &'static [Read],
        /// Whether one of its instructions reads a flag.
        pub reads_flag: bool,
    }

    /// A node whose value a pattern needs.
    pub struct Read {
        /// Its slot.
        pub slot: Slot,
        /// Whether it is needed in a flag.
        pub in_flag: bool,
        /// The indices of the instruction and of the operand that read it, if that operand has modifiers.
        pub modified: Option<(u8, u8)>,
    }

    /// An instruction to make.
    pub struct Emit {
        /// The instruction.
        pub opcode: Opcode,
        /// All its operands, in the order of [`Instruction::operands`](crate::Instruction::operands).
        pub operands: &'static [Source],
    }

    /// Where an operand of a new instruction comes from.
    pub enum Source {
        /// What a slot holds: in a pattern, a node's value in a register.
        Slot(Slot),
        /// A value that one instruction of this sequence defines.
        Temporary(u8),
        /// This register.
        Register(Register),
        /// An immediate.
        Immediate(Expr),
        /// A number in a register, which the patterns for `const` of this type materialize.
        Materialized(TypeExpr, Expr),
        /// The symbol in a slot, through a relocation.
        Symbol(Slot, RelocationId),
        /// A copy in read-only memory of the constant in a slot, through a relocation.
        Pool(Slot, RelocationId),
        /// The successor with this index of the root's block.
        Successor(u8),
        /// The position of the instruction with this index in the sequence; one past the last is its end.
        Label(u8, Option<RelocationId>),
    }
}
