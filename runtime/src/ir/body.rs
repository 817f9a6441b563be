//! The body of one function, as a reader decodes it.

use cranelift_entity::PrimaryMap;

use super::{Block, Call, CallId, Graph, Handlers, InlineAsm, Param, Part, Port, Signature, SymbolId, entities};
use crate::debug::BodyInfo;

entities! {
    /// A piece of a function's stack frame.
    StackSlot "slot";
}

/// A function's code, in buffers that are kept from one function to the next.
///
/// Aggregates are already taken apart: a value is a scalar or a vector. Nodes may use values that come later, and
/// blocks may be unreachable.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The nodes and blocks.
    pub graph: Graph,
    /// The function's own parameters and result.
    pub signature: Signature,
    /// The allocas of constant size in the entry block.
    pub slots: PrimaryMap<StackSlot, SlotData>,
    /// What `call` and `inline_asm` nodes refer to.
    pub calls: PrimaryMap<CallId, Call>,
    /// What signatures refer to.
    pub params: Vec<Param>,
    /// What parameters refer to.
    pub parts: Vec<Part>,
    /// What calls to inline assembly refer to.
    pub asms: Vec<InlineAsm>,
    /// What `wide_const` nodes refer to.
    pub words: Vec<u64>,
    /// The blocks whose addresses are taken, and the symbols that stand for them.
    pub labels: Vec<(SymbolId, Block)>,
    /// The landing pads.
    pub handlers: Handlers,
    /// The blocks that end a loop which asks not to be unrolled, if the target can say so.
    pub rolled: Vec<Block>,
    /// The words that lie just before the function, by which a sanitizer checks its type.
    pub prefix: Option<[u32; 2]>,
    /// What it says of its source.
    pub debug: BodyInfo,
}

/// The size and alignment of a stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// Its size in bytes.
    pub size: u64,
    /// The logarithm of its alignment in bytes.
    pub align_log2: u8,
}

/// Something with an address that the assembler or the linker decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    /// A symbol of the module.
    Global(SymbolId),
    /// The library routine that this op names.
    Routine(girih_tables::Op),
    /// The function's pooled constant with this index.
    Pool(u32),
    /// The function's jump table with this index.
    JumpTable(u32),
    /// In a virtual instruction set, what the function declares with this index.
    Port(Port, u32),
}

impl Reference {
    pub(super) fn pack(self) -> (u8, u32) {
        match self {
            Reference::Global(symbol) => (0, symbol.as_u32()),
            Reference::Routine(op) => (1, op.0.into()),
            Reference::Pool(index) => (2, index),
            Reference::JumpTable(index) => (3, index),
            Reference::Port(port, index) => (4 + port as u8, index),
        }
    }

    pub(super) fn unpack(kind: u8, index: u32) -> Reference {
        match kind {
            0 => Reference::Global(SymbolId::from_u32(index)),
            1 => Reference::Routine(girih_tables::Op(index as u16)),
            2 => Reference::Pool(index),
            3 => Reference::JumpTable(index),
            _ => Reference::Port(Port::ALL[usize::from(kind - 4)], index),
        }
    }
}

impl Body {
    /// Empties the body and keeps its memory.
    pub fn clear(&mut self) {
        self.graph.clear();
        self.signature = Signature::default();
        self.slots.clear();
        self.calls.clear();
        self.params.clear();
        self.parts.clear();
        self.asms.clear();
        self.words.clear();
        self.labels.clear();
        self.handlers.clear();
        self.rolled.clear();
        self.prefix = None;
        self.debug.locations.clear();
        self.debug.records.clear();
    }

    /// A signature's parameters; at a call, one for each argument.
    pub fn params_of(&self, signature: &Signature) -> &[Param] {
        &self.params[signature.params.start as usize..signature.params.end as usize]
    }

    /// The values that a parameter or result is made of.
    pub fn parts_of(&self, param: &Param) -> &[Part] {
        &self.parts[param.parts.start as usize..param.parts.end as usize]
    }
}
