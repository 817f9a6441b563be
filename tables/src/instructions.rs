//! Machine instructions: their operands, syntax, encoding and what passes need to know of their meaning.

use crate::{ClassId, Condition, Effect, Emit, Expr, Form, Literal, Modifier, Register, Regroup, RelocationId, Type};

table_ids! {
    /// A machine instruction.
    Opcode(u16);
    /// A kind of immediate operand.
    ImmediateId(u16);
}

macro_rules! pseudo_opcodes {
    ($($(#[$doc:meta])* $id:ident),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($id),* }

        impl Opcode {
            $($(#[$doc])* pub const $id: Opcode = Opcode(Position::$id as u16);)*

            /// The names of the runtime's own instructions, which begin every target's table.
            pub const PSEUDO: &[&str] = &[$(stringify!($id)),*];
        }
    };
}

pseudo_opcodes! {
    /// Begins the entry block or one that the unwinder enters, and defines the values that arrive in registers.
    ENTRY,
    /// `destination, source`: copies a register. Either may be a named register that is reserved.
    COPY,
    /// `destination`: defines a register and leaves anything in it.
    UNDEFINED,
    /// `register, slot`: stores a register to a spill slot.
    SPILL,
    /// `register, slot`: loads a register from a spill slot.
    RELOAD,
    /// `index, operands...`: the function's inline assembly with this index.
    INLINE_ASM,
    /// `index`: the function's call-frame directive with this index.
    CFI,
    /// `index`: declares the arguments of the function's call with this index. With no operand, ends their scope.
    CALL_SCOPE,
    /// `mask, inverted`: the lanes of a mask, or if inverted the others, take the first successor, and the rest the second.
    DIVERGE,
}

table_types! {
    /// The declaration of an instruction.
    pub struct Instruction {
        /// Its name in the description.
        pub name: &'static str,
        /// When it exists.
        pub when: Condition,
        /// Its operands, outputs first.
        pub operands: &'static [OperandInfo],
        /// Registers that it reads and does not name.
        pub implicit_uses: &'static [Register],
        /// Registers that it writes and does not name.
        pub implicit_defs: &'static [Register],
        /// Its assembly text; empty if it is printed as its expansion.
        pub syntax: &'static [SyntaxPiece],
        /// Its bytes with every operand zero, in the order that they lie in memory.
        pub fixed: &'static [u8],
        /// Where the operands' bits go.
        pub fields: &'static [Field],
        /// The same, as it is quickest to write.
        pub scatters: &'static [Scatter],
        /// The ways to write it, in order of preference. If there are any, they replace `syntax` and `fields`.
        pub forms: &'static [Form],
        /// For a pseudo-instruction, the instructions that it stands for. Slots are its operands.
        pub expansion: &'static [Emit],
        /// Its size in bytes, or that of its expansion: the greatest, if that depends on its operands.
        pub size: u8,
        /// What it does besides writing its outputs.
        pub effect: Effect,
        /// How it passes control on.
        pub control: Control,
        /// The indices of a register and an immediate operand that it adds, and uses in no other way.
        pub address: Option<(u8, u8)>,
        /// Whether its first two inputs may be exchanged.
        pub commutative: bool,
        /// Whether it only copies its first input to its output, when its options have their defaults.
        pub copies: bool,
        /// The most distinct literals and `per_wave` registers that it can read.
        pub scalar_reads: u8,
        /// Whether it runs in every lane, whatever the execution mask says.
        pub unmasked: bool,
        /// What it does, if it only gives registers another name.
        pub regroups: Option<Regroup>,
    }

    /// How an instruction passes control on, which follows from what it `does`.
    pub enum Control {
        /// To the next instruction.
        Continues,
        /// To a function, and then to the next instruction.
        Calls,
        /// To its block operand, or else to the next instruction.
        Branches,
        /// To its block operand.
        Jumps,
        /// To one of its block's successors, which its operands choose.
        Dispatches,
        /// Out of the function, by a return or a tail call.
        Leaves,
        /// Nowhere.
        Stops,
    }

    /// The declaration of an operand.
    pub struct OperandInfo {
        /// Its name in the description.
        pub name: &'static str,
        /// Whether it is read or written.
        pub role: Role,
        /// The registers that it may be.
        pub class: Option<ClassId>,
        /// The immediates that it may be.
        pub immediate: Option<ImmediateId>,
        /// Other registers that it may be. Selection never uses them; folding does.
        pub also: Option<ClassId>,
        /// Its type, or [`Type::NONE`] if that is any of its class's.
        pub ty: Type,
        /// The index of the option whose bits are its modifiers.
        pub modifiers: Option<u8>,
    }

    /// How an instruction treats an operand.
    pub enum Role {
        /// It reads it.
        Use,
        /// It writes it after reading every input.
        Def,
        /// It may write it before reading every input.
        EarlyDef,
        /// It writes it, and it is the same register as the input with this index.
        TiedDef(u8),
    }

    /// The values that an immediate operand may have.
    pub struct Immediate {
        /// Its name in the description.
        pub name: &'static str,
        /// The least.
        pub min: i64,
        /// The greatest.
        pub max: i64,
        /// The power of two that divides them all.
        pub step: u32,
        /// What else has to hold of the value, which is in slot 0, and of the features.
        pub guard: Option<Expr>,
        /// The number that is printed, from the value in slot 0, where that is not the value itself.
        pub printed: Option<Expr>,
        /// If it is printed as all the hexadecimal digits that its range has, what comes before them.
        pub hexadecimal: Option<&'static str>,
        /// The text before it, if it is left out together with that when it is zero.
        pub label: Option<&'static str>,
        /// The words that are printed for values, where they have names.
        pub names: &'static [(i64, &'static str)],
        /// Whether it is a block or a label, encoded as the distance from the instruction.
        pub is_target: bool,
        /// The relocations through which it may be a symbol.
        pub relocations: &'static [RelocationId],
        /// What is subtracted from a value before it is encoded.
        pub bias: i32,
        /// If it is an option, which rules may leave out: its value then.
        pub default: Option<i64>,
        /// The values that are encoded as a code, in order, with their codes.
        pub codes: &'static [(i64, u16)],
        /// How the values that have no code are encoded.
        pub literal: Option<Literal>,
        /// What each of its bits does to another operand, from the lowest bit and the innermost.
        pub modifiers: &'static [Modifier],
    }

    /// A piece of an instruction's text.
    pub enum SyntaxPiece {
        /// This text.
        Text(&'static str),
        /// The operand with this index.
        Operand(u8),
    }

    /// A run of an operand's bits that lies within one byte of the instruction. They flip the fixed bits there.
    pub struct Field {
        /// The index of the operand.
        pub operand: u8,
        /// The lowest of its bits to take.
        pub from: u8,
        /// How many to take.
        pub width: u8,
        /// The index of the byte.
        pub byte: u8,
        /// The lowest bit of that byte to fill.
        pub shift: u8,
    }

    /// All the fields of one operand that lie in one word of eight bytes, low first, and are moved alike to get there.
    pub struct Scatter {
        /// The index of the operand.
        pub operand: u8,
        /// How far its bits are rotated to the left.
        pub rotation: u8,
        /// The index of the word's first byte.
        pub byte: u8,
        /// The bits of the word that they then flip.
        pub mask: u64,
    }
}

impl Scatter {
    /// Those that amount to some fields.
    pub fn of(fields: &[Field]) -> Vec<Scatter> {
        let mut all: Vec<Scatter> = vec![];
        for &Field { operand, from, width, byte, shift } in fields {
            let position = byte % 8 * 8 + shift;
            let own = Scatter { operand, rotation: position.wrapping_sub(from) % 64, byte: byte / 8 * 8, mask: 0 };
            let mask = ((1 << width) - 1) << position;
            match all.iter_mut().find(|other| Scatter { mask: 0, ..**other } == own) {
                Some(other) => other.mask |= mask,
                None => all.push(Scatter { mask, ..own }),
            }
        }
        all
    }
}

impl Instruction {
    /// An instruction with no operands, text or bytes, which stays where it is.
    pub const BLANK: Instruction = Instruction {
        name: "",
        when: Condition::ALWAYS,
        operands: &[],
        implicit_uses: &[],
        implicit_defs: &[],
        syntax: &[],
        fixed: &[],
        fields: &[],
        scatters: &[],
        forms: &[],
        expansion: &[],
        size: 0,
        effect: Effect::Writes,
        control: Control::Continues,
        address: None,
        commutative: false,
        copies: false,
        scalar_reads: u8::MAX,
        unmasked: false,
        regroups: None,
    };
}

impl OperandInfo {
    /// An input that has no name yet, and can be nothing.
    pub const BLANK: OperandInfo = OperandInfo {
        name: "",
        role: Role::Use,
        class: None,
        immediate: None,
        also: None,
        ty: Type::NONE,
        modifiers: None,
    };
}

impl Immediate {
    /// Whether the operand may have this value, with `holds` deciding conditions on features.
    pub fn accepts(&self, value: i64, holds: impl Fn(Condition) -> bool) -> bool {
        let leaf =
            |leaf: &Expr| if let Expr::Holds(condition) = *leaf { holds(condition).into() } else { value.into() };
        (self.min..=self.max).contains(&value)
            && value & (i64::from(self.step) - 1) == 0
            && self.guard.is_none_or(|guard| guard.evaluate(&leaf) != 0)
    }
}

impl Instruction {
    /// Whether it is a directive such as `.insn`, which can spell other instructions and is never decoded.
    pub fn is_directive(&self) -> bool {
        matches!(self.syntax, [SyntaxPiece::Text(text), ..] if text.starts_with('.'))
    }
}
