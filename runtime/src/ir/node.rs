//! One operation in a graph.

use girih_tables::{Flag, Op, Type};

use super::{Reference, entities};

entities! {
    /// A node of a graph, and its first result.
    Value "%";
}

/// An operation and its operands.
///
/// The ops that the prelude marks `builtin` have these shapes:
///
/// | Op | Operands | Payload |
/// |---|---|---|
/// | `const` | | the bits of a scalar integer or float, sign-extended from its width or from 64 bits |
/// | `wide_const` | | the index in `Body::words` of its first word; low words first |
/// | `poison` | | (also stands for `undef`) |
/// | `symbol` | | a [`Reference`] and an offset; in the input, its value is the address |
/// | `slot` | | a `StackSlot`; its value is the address |
/// | `param` | | its index among the parts of all parameters. They begin the entry block, in order |
/// | `result` | the node | its index. Result `k` of node `n`, from 1 on, is node `n + k` |
/// | `phi` | a value for each incoming edge, then each edge's block | |
/// | `switch` | the scrutinee, then a constant for each successor but the first, which is the default | |
/// | `call` | the callee, then the parts of all arguments | a `CallId` |
/// | `inline_asm` | the parts of all arguments | a `CallId` |
/// | `landing_pad` | | (gives the exception and its selector, and follows the phis of its block) |
/// | `ret` | the parts of the result | |
/// | `vector` | each lane | |
/// | `shuffle` | two vectors, then for each lane a `const` index or `poison` | |
/// | `va_start` | the address of the list | |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// What the input promises or demands of it.
    pub flags: Flags,
    /// The type of its first result, or [`Type::NONE`].
    pub ty: Type,
    /// The type that it reads or writes in memory, or [`Type::NONE`].
    pub memory: Type,
    /// The values of its op's attributes.
    pub attributes: [u8; 2],
    /// Its op's memory accesses.
    pub accesses: [Access; 2],
    /// The number of operands in `words`, or [`Node::LISTED`].
    pub(crate) inline: u8,
    /// Up to three operands; or the start and length of a list of them, and a payload; or only a payload.
    pub(crate) words: [Value; 3],
}

/// What is known about the memory that a node reads or writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The logarithm of its alignment in bytes.
    pub align_log2: u8,
    /// The index of its address space in the tables.
    pub space: u8,
}

impl Access {
    /// An access to the default space that is aligned to the size of a type.
    pub fn natural(ty: Type) -> Access {
        Access { align_log2: ty.bytes().next_power_of_two().trailing_zeros() as u8, space: 0 }
    }
}

/// A set of [`Flag`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub u16);

impl Flags {
    /// These flags and one more.
    pub const fn with(self, flag: Flag) -> Flags {
        Flags(self.0 | 1 << flag as u16)
    }

    /// Whether a flag is in the set.
    pub const fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u16 != 0
    }
}

impl Node {
    pub(crate) const LISTED: u8 = u8::MAX;

    /// A node with no operands, flags or attributes yet.
    #[inline]
    pub fn new(op: Op, ty: Type) -> Node {
        Node {
            op,
            flags: Flags::default(),
            ty,
            memory: Type::NONE,
            attributes: [0; 2],
            accesses: [Access::default(); 2],
            inline: 0,
            words: [Value::from_u32(0); 3],
        }
    }

    /// A scalar constant. Bits beyond its width are dropped, and a type over 64 bits wide extends the sign.
    #[inline]
    pub fn constant(ty: Type, bits: i64) -> Node {
        let spare = 64u32.saturating_sub(ty.width());
        Node::new(Op::CONST, ty).with_number(bits << spare >> spare)
    }

    /// A `symbol` node.
    pub fn symbol(ty: Type, reference: Reference, offset: i64) -> Node {
        let (kind, index) = reference.pack();
        Node { attributes: [kind, 0], ..Node::new(Op::SYMBOL, ty) }.with_number(offset).with_payload(index)
    }

    /// The node with this payload, which leaves room for two inline operands or a list.
    #[inline]
    pub fn with_payload(mut self, payload: u32) -> Node {
        self.words[2] = Value::from_bits(payload);
        self
    }

    #[inline]
    fn with_number(mut self, number: i64) -> Node {
        self.words[0] = Value::from_bits(number as u32);
        self.words[1] = Value::from_bits((number >> 32) as u32);
        self
    }

    /// Its payload.
    #[inline]
    pub fn payload(&self) -> u32 {
        self.words[2].as_bits()
    }

    /// The bits of a `const`, or the offset of a `symbol`.
    #[inline]
    pub fn number(&self) -> i64 {
        i64::from(self.words[0].as_bits()) | i64::from(self.words[1].as_bits()) << 32
    }

    /// What a `symbol` refers to.
    pub fn reference(&self) -> Reference {
        Reference::unpack(self.attributes[0], self.payload())
    }

    /// Whether its first access is aligned to the size of its type in memory.
    // Inlined, it would be computed ahead of the loop that seldom asks for it.
    #[inline(never)]
    pub(crate) fn is_aligned(&self) -> bool {
        1u64 << self.accesses[0].align_log2 >= self.memory.bytes().into()
    }

    /// Whether it is a leaf that belongs to no block.
    #[inline]
    pub fn floats(&self) -> bool {
        self.op <= Op::SLOT
    }
}
