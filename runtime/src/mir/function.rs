//! A function of machine instructions.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use girih_tables::{ClassId, Opcode, Register};

use super::{Inst, Operand, Usage, VReg};
use crate::Place;
use crate::debug::{Home, SourceMap};
use crate::ir::{Block, Handlers, Interface, Reference, SlotData, StackSlot, SymbolId};
use crate::trace::Origins;

/// A function of machine instructions, in buffers that are kept from one function to the next.
///
/// A pass that adds instructions writes a new `insts` and updates the blocks' ranges; operands stay where they are.
///
/// From selection until allocation:
/// - Blocks are numbered in reverse postorder and all are reachable. The entry has no predecessor.
/// - No edge is critical, unless it leaves a block that ends in an indirect branch to addresses that the input
///   took (see `labels`): such an edge cannot be split. No block has the same successor twice.
/// - Unconditional jumps are not instructions. A block with one successor just ends; a block with two ends in a
///   branch to the first, and otherwise goes to the second. Layout adds the jumps that it needs.
/// - A block that has several successors and no branch goes to the first. Its last call unwinds to the second, which
///   begins with an `ENTRY`, or its inline assembly jumps to the others.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its symbol, if it is part of a module.
    pub symbol: Option<SymbolId>,
    /// Whether its size matters more than its speed.
    pub is_small: bool,
    /// The blocks.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The blocks to emit, in order. Layout fills it.
    pub order: Vec<Block>,
    /// What blocks refer to.
    pub insts: Vec<Inst>,
    /// What instructions refer to.
    pub operands: Vec<Operand>,
    /// What blocks refer to as successors and predecessors.
    pub neighbours: Vec<Block>,
    /// What blocks refer to as phis. Allocation empties it.
    pub phis: Vec<Phi>,
    /// What phis refer to: a value for each predecessor in order, or `None` where anything will do.
    pub phi_inputs: Vec<Option<VReg>>,
    /// The class of each virtual register, which is its own root.
    pub vregs: PrimaryMap<VReg, ClassId>,
    /// For each tuple that the allocator has taken apart, a range of `parts`.
    pub tuples: SecondaryMap<VReg, Range<u32>>,
    /// What those refer to.
    pub parts: Vec<VReg>,
    /// The stack slots.
    pub slots: PrimaryMap<StackSlot, Slot>,
    /// What the frame has to provide.
    pub needs: FrameNeeds,
    /// What it takes of the machine.
    pub usage: Usage,
    /// The blocks of each jump table. An entry is 32 bits: the block's distance from the table.
    pub jump_tables: Vec<Vec<Block>>,
    /// The bytes of each pooled constant, which is aligned to its size.
    pub pool: Vec<Vec<u8>>,
    /// The blocks whose addresses are taken, and the symbols that stand for them.
    pub labels: Vec<(SymbolId, Block)>,
    /// The inline assembly that `INLINE_ASM` refers to.
    pub asms: Vec<Vec<AsmPiece>>,
    /// The directives that `CFI` refers to.
    pub cfi: Vec<Cfi>,
    /// The calls that may unwind to a landing pad.
    pub invokes: Vec<Invoke>,
    /// What those pads catch.
    pub handlers: Handlers,
    /// The calls that `CALL_SCOPE` refers to.
    pub calls: Vec<Interface>,
    /// The words that lie just before it.
    pub prefix: Option<[u32; 2]>,
    /// For debuggers: where each part of each parameter is at entry, if that is one place.
    pub arrivals: Vec<Option<Home>>,
    /// For debuggers: what the finished code has to do with the source.
    pub source_map: Option<SourceMap>,
    /// The rules that have made it, if anyone asks.
    pub origins: Option<Box<Origins>>,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// A range of `Function::insts`.
    pub insts: Range<u32>,
    /// A range of `Function::phis`.
    pub phis: Range<u32>,
    /// A range of `Function::neighbours`.
    pub successors: Range<u32>,
    /// A range of `Function::neighbours`.
    pub predecessors: Range<u32>,
    /// An estimate of how often it runs for each entry to the function.
    pub frequency: f32,
    /// The header of the innermost loop that contains it, which may be itself.
    pub loop_header: Option<Block>,
    /// The number of loops that contain it.
    pub loop_depth: u16,
    /// Its immediate dominator; the entry has none.
    pub dominator: Option<Block>,
}

/// A virtual register that takes a value from each predecessor of its block.
#[derive(Clone, Copy, Debug)]
pub struct Phi {
    /// The register.
    pub result: VReg,
    /// The index in `Function::phi_inputs` of its first input.
    pub inputs: u32,
}

/// A call that may unwind to a landing pad.
#[derive(Clone, Copy, Debug)]
pub struct Invoke {
    /// The block whose last call it is.
    pub block: Block,
    /// The block that the unwinder enters.
    pub landing: Block,
    /// The pad's index in `Function::handlers`.
    pub pad: u32,
}

/// A piece of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// An alloca or a temporary, which lies wherever the frame puts it.
    Local(SlotData),
    /// The home of a spilled register, whose address is not taken.
    Spill(SlotData),
    /// An argument at this offset from the stack pointer at entry; below it, in the variadic save area.
    Incoming(i32),
    /// An argument of a call, at this offset from the stack pointer at the call.
    Outgoing(u32),
}

/// What a function's frame has to provide.
#[derive(Clone, Debug, Default)]
pub struct FrameNeeds {
    /// The index of the function's own convention.
    pub convention: u8,
    /// Whether that is a kernel's, so that it has no caller.
    pub is_kernel: bool,
    /// Whether it makes calls other than tail calls.
    pub calls: bool,
    /// Whether it makes tail calls.
    pub tail_calls: bool,
    /// Whether it saves every register that it has to preserve, changed or not.
    pub saves_all: bool,
    /// The slot of its stack protector, which has to lie above all the others.
    pub guard: Option<StackSlot>,
    /// Whether one of them may return twice, so that no spill slot may be shared.
    pub returns_twice: bool,
    /// Whether it moves the stack pointer itself.
    pub dynamic_stack: bool,
    /// Whether it reads the frame pointer.
    pub frame_pointer: bool,
    /// The bytes of its own arguments on the stack.
    pub incoming_bytes: u32,
    /// The bytes at the stack pointer that its calls pass arguments in, rounded up to the stack's alignment.
    pub outgoing_bytes: u32,
    /// The bytes just below the stack pointer at entry that it saves variadic argument registers in.
    pub variadic_bytes: u32,
}

/// A piece of a statement of inline assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AsmPiece {
    /// This text.
    Text(Vec<u8>),
    /// The instruction's operand with this index.
    Operand(u16),
    /// The number in an instruction of the register in that operand.
    Encoding(u16),
    /// A symbol, and the number to add.
    Symbol(Reference, i64),
    /// The label of a block that the statement may jump to.
    Block(Block),
    /// A number that differs from that of every other statement in the module.
    Unique,
}

/// A directive that describes the frame to an unwinder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfi {
    /// The canonical frame address is this register plus this offset.
    DefineFrame(Register, i64),
    /// It is the same register as before, plus this offset.
    DefineFrameOffset(i64),
    /// The caller's value of this register is at this offset from it.
    Saved(Register, i64),
    /// This register holds the caller's value again.
    Restored(Register),
    /// Pushes the rules.
    RememberState,
    /// Pops them.
    RestoreState,
}

/// The part of a buffer that a range of `u32` names.
#[inline]
pub fn slice<'a, T>(buffer: &'a [T], range: &Range<u32>) -> &'a [T] {
    &buffer[range.start as usize..range.end as usize]
}

impl Function {
    /// Empties the function and keeps its memory.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.order.clear();
        self.insts.clear();
        self.operands.clear();
        self.neighbours.clear();
        self.phis.clear();
        self.phi_inputs.clear();
        self.vregs.clear();
        self.tuples.clear();
        self.parts.clear();
        self.slots.clear();
        self.needs = FrameNeeds::default();
        self.usage = Usage::default();
        self.jump_tables.clear();
        self.pool.clear();
        self.labels.clear();
        self.asms.clear();
        self.cfi.clear();
        self.calls.clear();
        self.invokes.clear();
        self.arrivals.clear();
        self.source_map = None;
        self.prefix = None;
        self.handlers.clear();
    }

    /// The blocks that symbols, the unwinder and inline assembly refer to.
    pub fn named_blocks(&mut self) -> impl Iterator<Item = &mut Block> {
        let pieces = self.asms.iter_mut().flatten();
        (self.labels.iter_mut().map(|(_, block)| block))
            .chain(self.invokes.iter_mut().map(|invoke| &mut invoke.landing))
            .chain(pieces.filter_map(|piece| if let AsmPiece::Block(block) = piece { Some(block) } else { None }))
    }

    /// Makes an instruction, which is in no block yet.
    #[inline]
    pub fn make(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Operand>, place: Place) -> Inst {
        let first = self.operands.len();
        self.operands.extend(operands);
        Inst { opcode, count: (self.operands.len() - first) as u16, first: first as u32, place }
    }

    /// Makes an instruction like another, with operands of its own.
    pub fn duplicate(&mut self, inst: Inst) -> Inst {
        let first = self.operands.len() as u32;
        self.operands.extend_from_within(inst.first as usize..inst.first as usize + usize::from(inst.count));
        Inst { first, ..inst }
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands_of(&self, inst: Inst) -> &[Operand] {
        &self.operands[inst.first as usize..][..usize::from(inst.count)]
    }

    /// The same, to change.
    #[inline]
    pub fn operands_of_mut(&mut self, inst: Inst) -> &mut [Operand] {
        &mut self.operands[inst.first as usize..][..usize::from(inst.count)]
    }

    /// The parts of a tuple that has been taken apart. Any other virtual register has none.
    #[inline]
    pub fn parts_of(&self, vreg: VReg) -> &[VReg] {
        slice(&self.parts, &self.tuples[vreg])
    }

    /// Takes a tuple apart into these.
    pub fn set_parts(&mut self, tuple: VReg, parts: &[VReg]) {
        self.tuples[tuple] = self.parts.len() as u32..(self.parts.len() + parts.len()) as u32;
        self.parts.extend_from_slice(parts);
    }

    /// A block's instructions.
    #[inline]
    pub fn insts_of(&self, block: Block) -> &[Inst] {
        slice(&self.insts, &self.blocks[block].insts)
    }

    /// A block's phis.
    #[inline]
    pub fn phis_of(&self, block: Block) -> &[Phi] {
        slice(&self.phis, &self.blocks[block].phis)
    }

    /// The blocks that may run next.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        slice(&self.neighbours, &self.blocks[block].successors)
    }

    /// The blocks that may run just before.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        slice(&self.neighbours, &self.blocks[block].predecessors)
    }
}
