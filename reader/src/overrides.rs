//! What a command line adds to a module, or changes in it.

use girih_runtime::ir::{Flags, Graph};
use girih_tables::{Flag, Op};

/// Changes that are made to a module as it is read.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// String attributes, and their values, for each function that does not set them itself.
    pub attributes: Vec<(String, String)>,
    /// Module flags, and their values, in place of the module's own.
    pub flags: Vec<(String, i64)>,
    /// Which products may be fused with the sums that use them.
    pub contraction: Contraction,
    /// Whether `unreachable` traps.
    pub trap_unreachable: bool,
}

/// Which products may be fused with the sums that use them, so that they are not rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contraction {
    /// None, except in `llvm.fma`.
    Off,
    /// Those that the module marks, with `contract` or `llvm.fmuladd`.
    #[default]
    On,
    /// All but the constrained ones.
    Fast,
}

impl Contraction {
    /// Gives a function's arithmetic the flag, or takes it away.
    pub(crate) fn apply(self, graph: &mut Graph) {
        if self == Contraction::On {
            return;
        }
        let contract = Flags::default().with(Flag::Contract).0;
        for node in graph.nodes.values_mut() {
            if self == Contraction::Off {
                node.flags.0 &= !contract;
            } else if matches!(node.op, Op::FADD | Op::FSUB | Op::FMUL) && !node.flags.has(Flag::Strict) {
                node.flags.0 |= contract;
            }
        }
    }
}
