//! Instructions that can be written in several ways, and operands that are more than a register or a run of bits.

use crate::{
    Condition, Field, Immediate, Instruction, Op, OperandInfo, OperandTest, Register, Scatter, SyntaxPiece, Tables,
};

table_types! {
    /// One way to write and encode an instruction.
    pub struct Form {
        /// When it exists.
        pub when: Condition,
        /// Its text before the first operand.
        pub opening: &'static str,
        /// Its bytes with every operand zero, apart from any literal.
        pub fixed: &'static [u8],
        /// The index of the rest in [`Tables::shapes`].
        pub shape: u16,
    }

    /// What the forms of many instructions have in common.
    pub struct Shape {
        /// What has to hold of the operands.
        pub tests: &'static [OperandTest],
        /// The text from the first operand on.
        pub syntax: &'static [SyntaxPiece],
        /// Where the operands' bits go.
        pub fields: &'static [Field],
        /// The same, as it is quickest to write.
        pub scatters: &'static [Scatter],
        /// The operands that have no field, because they are always the literal.
        pub literals: &'static [u8],
    }

    /// How a value that has no code of its own follows its instruction. All of an instruction's operands share one.
    pub struct Literal {
        /// The code that stands for it.
        pub code: u16,
        /// Its size in bytes.
        pub size: u8,
        /// The lowest bit of the value that it holds.
        pub from: u8,
    }

    /// Something that one bit of an option does to another operand.
    pub struct Modifier {
        /// Its name in the description.
        pub name: &'static str,
        /// When it exists.
        pub when: Condition,
        /// The op that it applies. With none, it picks the upper half of the register.
        pub op: Option<Op>,
        /// What is written before and after a register.
        pub around: (&'static str, &'static str),
        /// For an op, what is written around a number. Otherwise, what marks the lower half.
        pub alternative: (&'static str, &'static str),
    }
}

/// A form with its shape, or all that an instruction without forms says of its text and its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The text before `shape.syntax`.
    pub opening: &'static str,
    /// The bytes with every operand zero, apart from any literal.
    pub fixed: &'static [u8],
    /// The rest.
    pub shape: Shape,
}

impl Instruction {
    /// Its one layout, if it has no forms.
    #[inline]
    pub fn plain_layout(&self) -> Layout {
        let shape =
            Shape { tests: &[], syntax: self.syntax, fields: self.fields, scatters: self.scatters, literals: &[] };
        Layout { opening: "", fixed: self.fixed, shape }
    }
}

impl Modifier {
    /// The name of the modifier that picks the upper half of a register.
    pub const UPPER: &str = "upper";
}

impl Tables {
    /// The registers that an operand may be.
    pub fn registers_of(&self, operand: &OperandInfo) -> impl Iterator<Item = Register> + use<'_> {
        [operand.class, operand.also].into_iter().flatten().flat_map(|class| self.class(class).members).copied()
    }

    /// The modifiers of the operand with an index.
    #[inline]
    pub fn modifiers(&self, instruction: &Instruction, index: usize) -> &'static [Modifier] {
        let kind = instruction.operands[index].modifiers.and_then(|at| instruction.operands[usize::from(at)].immediate);
        kind.map_or(&[], |kind| self.immediates[kind.index()].modifiers)
    }

    /// A form with its shape.
    #[inline]
    pub fn layout(&self, form: &Form) -> Layout {
        Layout { opening: form.opening, fixed: form.fixed, shape: self.shapes[usize::from(form.shape)] }
    }

    /// Every way to write an instruction, in order of preference, and when it exists.
    pub fn layouts(&self, instruction: &Instruction) -> impl Iterator<Item = (Condition, Layout)> + use<'_> {
        let forms = instruction.forms.iter().map(|form| (form.when, self.layout(form)));
        instruction.forms.is_empty().then(|| (instruction.when, instruction.plain_layout())).into_iter().chain(forms)
    }
}

impl Immediate {
    /// Whether it is encoded through a table of codes.
    #[inline]
    pub fn is_coded(&self) -> bool {
        !self.codes.is_empty() || self.literal.is_some()
    }

    /// The code that a value has to itself.
    #[inline]
    pub fn code_of(&self, value: i64) -> Option<u16> {
        if self.codes.is_empty() { None } else { self.look_up(value) }
    }

    fn look_up(&self, value: i64) -> Option<u16> {
        self.codes.binary_search_by_key(&value, |&(coded, _)| coded).ok().map(|at| self.codes[at].1)
    }

    /// The bits of the literal for a value, unless it has a code of its own.
    #[inline]
    pub fn literal_of(&self, value: i64) -> Option<u64> {
        self.literal.filter(|_| self.code_of(value).is_none()).map(|_| self.literal_bits(value))
    }

    /// The bits that a value has as a literal.
    pub fn literal_bits(&self, value: i64) -> u64 {
        let Some(Literal { size, from, .. }) = self.literal else { return 0 };
        (value as u64 & self.span()) >> from & u64::MAX >> (64 - 8 * size)
    }

    /// The value that the bits of a literal stand for.
    pub fn value_of_literal(&self, bits: u64) -> i64 {
        let bits = bits << self.literal.map_or(0, |literal| literal.from);
        self.min.wrapping_add((bits.wrapping_sub(self.min as u64) & self.span()) as i64)
    }

    /// A mask of as many low bits as tell its values apart.
    fn span(&self) -> u64 {
        u64::MAX.unbounded_shr(self.max.abs_diff(self.min).leading_zeros())
    }
}
