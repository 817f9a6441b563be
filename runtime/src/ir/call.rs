//! Signatures, calls and inline assembly.

use std::ops::Range;

use girih_tables::Type;

use super::{SlotData, entities};

entities! {
    /// What a call needs beyond its operands.
    CallId "call";
}

/// How a function is called.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// The calling convention's name in LLVM IR, such as `ccc`.
    pub convention: &'static str,
    /// The result, which has no parts if it is `void`.
    pub result: Param,
    /// A range of `Body::params`.
    pub params: Range<u32>,
    /// For a variadic function, the number of fixed parameters.
    pub fixed: Option<u32>,
}

/// A parameter, argument or result.
#[derive(Clone, Debug, Default)]
pub struct Param {
    /// A range of `Body::parts`: one part for a scalar or vector, and one for each field of an aggregate.
    pub parts: Range<u32>,
    /// How a narrow integer fills its register.
    pub extension: Extension,
    /// What else the convention has to know.
    pub role: ParamRole,
    /// Whether it is the same in every lane, and asks for a register that they share: `inreg`.
    pub is_uniform: bool,
    /// Whether it points to memory that nothing changes while the function runs: `noalias` with `readonly`.
    pub read_only: bool,
    /// How it lies in memory.
    pub layout: ParamLayout,
}

/// A parameter's type, as a convention that passes it in memory sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ParamLayout {
    /// Its size in bytes, with padding.
    pub size: u32,
    /// The logarithm of its alignment in bytes; for a `byval` pointer, that of the copy.
    pub align_log2: u8,
    /// What it is.
    pub kind: ParamKind,
}

/// What sort of type a parameter has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ParamKind {
    /// A scalar integer.
    Int,
    /// A scalar float.
    Float,
    /// A scalar pointer.
    Pointer {
        /// The index of its address space.
        space: u8,
        /// The logarithm of the alignment that it promises.
        align_log2: u8,
    },
    /// A vector.
    Vector,
    /// A struct, an array or `void`.
    #[default]
    Aggregate,
}

impl ParamLayout {
    /// The index of the address space that it points into, or of the default space if it is no pointer.
    pub fn space(self) -> u8 {
        if let ParamKind::Pointer { space, .. } = self.kind { space } else { 0 }
    }
}

/// One scalar or vector of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Its type.
    pub ty: Type,
    /// Its offset in bytes when the whole is in memory.
    pub offset: u32,
}

/// How a narrow integer fills its register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extension {
    /// With anything.
    #[default]
    Any,
    /// With zeros.
    Zero,
    /// With its sign.
    Sign,
}

/// A parameter's special purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ParamRole {
    /// None.
    #[default]
    Plain,
    /// It points to memory of this size and alignment, of which the callee gets a copy.
    ByValue(SlotData),
    /// It points to memory of this size and alignment, which for a kernel lies among its parameters.
    ByReference(SlotData),
    /// It points to where the result goes.
    StructReturn,
    /// It is the static chain.
    Nest,
}

/// What a call needs beyond its operands.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The arguments and result, with the attributes of both the call and a direct callee.
    pub signature: Signature,
    /// Whether it may, or has to, reuse the caller's frame.
    pub tail: Tail,
    /// Whether it may return more than once, as `setjmp` does.
    pub returns_twice: bool,
    /// For inline assembly, its index in `Body::asms`.
    pub asm: Option<u32>,
    /// Where else it may go than to the next node.
    pub detour: Detour,
}

/// Where else a call may go than to the next node. With a detour, that node is a `br` with further edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detour {
    /// Nowhere in this function.
    #[default]
    None,
    /// Along the second edge, to a landing pad: it is an `invoke`.
    Unwinds,
    /// Along any further edge: it is an `asm goto`.
    Jumps,
}

/// Whether a call reuses the caller's frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tail {
    /// It may not.
    #[default]
    No,
    /// It may, if nothing but a return follows.
    May,
    /// It has to.
    Must,
}

/// A statement of inline assembly, as the input has it.
#[derive(Clone, Debug, Default)]
pub struct InlineAsm {
    /// The template.
    pub text: Box<[u8]>,
    /// The constraints, separated by commas.
    pub constraints: Box<str>,
    /// Whether it has to stay even if its results are unused.
    pub has_side_effects: bool,
    /// What it stands for.
    pub purpose: AsmPurpose,
}

/// What a statement of inline assembly stands for. Those that the reader makes have no text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AsmPurpose {
    /// Itself.
    #[default]
    Written,
    /// A read or a write of a register variable, whose register has to be reserved.
    RegisterVariable,
    /// `llvm.eh.unwind.init`, which makes the prologue save every register that the function has to preserve.
    SaveAll,
}
