//! What a function may ask of its prologue and epilogues beyond a frame.

use super::SymbolId;

/// The attributes that add to a function's prologue and epilogues, or take them away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameExtras {
    /// `naked`: it has none.
    pub naked: bool,
    /// When it checks a guard value before it returns.
    pub protector: Option<Protector>,
    /// `"probe-stack"`: the most bytes by which the stack may grow without being touched.
    pub probe_bytes: Option<u32>,
    /// `alignstack` or `"stackrealign"`: it aligns the stack itself, at least to the power of two with this logarithm.
    pub realign_log2: Option<u8>,
    /// The number of instructions that do nothing before its symbol, which a tracer can overwrite.
    pub patch_before: u16,
    /// The number after.
    pub patch_after: u16,
    /// What it calls when it begins.
    pub on_entry: Option<Tracer>,
    /// What it calls before it returns.
    pub on_exit: Option<Tracer>,
}

/// Which frames a stack protector guards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protector {
    /// Those with a dynamic `alloca`, or with a slot of at least this many bytes whose address is passed on or indexed.
    Buffers(u32),
    /// All.
    Always,
}

/// A profiler's routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tracer {
    /// The routine, whose last argument is the function's return address.
    pub routine: SymbolId,
    /// Whether the function's own address comes before that.
    pub takes_function: bool,
}

/// Where the value that guards a stack lies, and what is called if its copy has changed.
#[derive(Clone, Copy, Debug)]
pub struct StackGuard {
    /// The variable, or else it lies at the thread pointer.
    pub symbol: Option<SymbolId>,
    /// The offset from there.
    pub offset: i64,
    /// The routine, which does not return.
    pub on_failure: SymbolId,
}
