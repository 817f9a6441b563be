//! What the constraints and operand modifiers of inline assembly mean on a target.

use crate::{ClassId, Condition, ImmediateId};

table_types! {
    /// The target's part of the language of inline assembly.
    pub struct InlineAssembly {
        /// The constraint codes. A code may have several meanings, each of which is an alternative.
        pub constraints: &'static [AsmConstraint],
        /// The operand modifiers by name.
        pub modifiers: &'static [(&'static str, AsmModifier)],
        /// What may follow a register's name in braces, and changes nothing.
        pub register_suffixes: &'static [&'static str],
    }

    /// One meaning of a constraint code.
    pub struct AsmConstraint {
        /// The code, such as `r`.
        pub code: &'static str,
        /// When it has this meaning.
        pub when: Condition,
        /// What it accepts.
        pub kind: ConstraintKind,
    }

    /// What a constraint accepts.
    pub enum ConstraintKind {
        /// A value in whichever of these classes suits its type.
        Registers(&'static [ClassId]),
        /// A value in a register of this class whose number is even, and in the next.
        Pair(ClassId),
        /// A value in two registers of this class, which the text sees as one of twice the size. The templates declare
        /// that one, `$0`; fill it from the two, `$1` and `$2`; and empty it into them.
        Joined(ClassId, &'static [&'static str]),
        /// A constant of this kind.
        Immediate(ImmediateId),
        /// A symbol, with or without an offset.
        Symbol,
        /// Memory, whose address is in a register that is written between these two texts.
        Memory(&'static str, &'static str),
    }

    /// How a modifier changes an operand's text.
    pub enum AsmModifier {
        /// The constant zero is written as this text.
        Zero(&'static str),
        /// A register is written as nothing, and anything else as this text.
        UnlessRegister(&'static str),
        /// A register is written as its number in an instruction.
        Encoding,
    }
}

impl InlineAssembly {
    /// What a description has until it declares more.
    pub const NONE: InlineAssembly = InlineAssembly { constraints: &[], modifiers: &[], register_suffixes: &[] };
}
