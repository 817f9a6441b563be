//! Orders a function's blocks, and writes the branches and jumps between them.

mod asm_size;
mod chains;
mod exits;
mod relax;
mod unbounded;

use cranelift_entity::EntityRef;
use girih_tables::{Control, Opcode};

use self::chains::Chains;
use self::exits::{Edge, Exit, Exits};
pub(crate) use self::relax::Relaxer;
use crate::ir::Block;
use crate::mir::{Function, Inst, Operand};
use crate::peephole::Writer;
use crate::{Error, Result, Subtarget};

/// A block in its place, and how it ends.
pub(crate) struct Placed {
    block: Block,
    /// A block whose instructions follow as a copy, in place of a jump to it.
    tail: Option<Block>,
    /// Whether it leaves the function.
    leaves: bool,
    branch: Option<Branch>,
    jump: Option<Block>,
}

/// A conditional branch.
#[derive(Clone, Copy)]
struct Branch {
    /// The instruction, whose own target no longer counts.
    inst: Inst,
    inverted: bool,
    target: Block,
}

impl Branch {
    fn write(self, writer: &mut Writer) -> Result<()> {
        let Branch { mut inst, inverted, target } = self;
        let tables = writer.subtarget.tables;
        if inverted {
            let name = tables.instruction(inst.opcode).name;
            inst.opcode = (tables.frame.inverses.iter().find(|(branch, _)| *branch == inst.opcode))
                .ok_or_else(|| Error::at(inst.place, format!("`{name}` has no inverse")))?
                .1;
        }
        // A copied tail shares its operands with the original, so they are not changed in place.
        inst = writer.function.duplicate(inst);
        for operand in writer.function.operands_of_mut(inst) {
            if let Operand::Block(block) = operand {
                *block = target;
            }
        }
        writer.push(inst);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Layout {
    exits: Exits,
    chains: Chains,
    placed: Vec<Placed>,
}

impl Layout {
    /// Takes the branches out of the blocks, and puts the blocks that are still needed in order.
    pub fn arrange(&mut self, subtarget: &Subtarget, function: &mut Function, optimize: bool) -> &[Placed] {
        self.exits.read(subtarget, function, optimize);
        let order = self.chains.order(function, &self.exits, optimize);
        self.placed.clear();
        let placer = Placer { subtarget, function, exits: &self.exits, optimize };
        for (index, &block) in order.iter().enumerate() {
            let next = order.get(index + 1).copied();
            let placed = placer.place(block, next);
            if let Some(onward) = placer.in_place_of_jump(&placed, next) {
                self.placed.extend([Placed { jump: None, ..placed }, onward]);
            } else {
                self.placed.push(placed);
            }
        }
        &self.placed
    }
}

/// Decides how blocks end, once their order is known.
struct Placer<'a> {
    subtarget: &'a Subtarget,
    function: &'a Function,
    exits: &'a Exits,
    optimize: bool,
}

impl Placer<'_> {
    fn place(&self, block: Block, next: Option<Block>) -> Placed {
        let Placer { subtarget, function, exits, optimize } = *self;
        let small = function.is_small;
        let tail = match exits[block] {
            Exit::Goes(to) if optimize && Some(to) != next && to != block => {
                let limit = if small { 1 } else { copy_limit(function, exits, block, to, next) };
                let allowed = !small || matches!(exits[to], Exit::Leaves);
                (allowed && is_copyable(subtarget, function, to, limit)).then_some(to)
            }
            _ => None,
        };
        let exit = exits[tail.unwrap_or(block)];
        let (branch, onward) = match exit {
            Exit::Goes(to) => (None, Some(to)),
            Exit::Branches { inst, taken, other } => {
                // Where neither side is next, the jump goes on the rarer one.
                let inverted = Some(taken.to) == next || (Some(other.to) != next && other.frequency > taken.frequency);
                let (target, onward) = if inverted { (other.to, taken.to) } else { (taken.to, other.to) };
                (Some(Branch { inst, inverted, target }), Some(onward))
            }
            Exit::Dispatches | Exit::Leaves | Exit::Stops => (None, None),
        };
        let jump = onward.filter(|&to| Some(to) != next);
        Placed { block, tail, leaves: matches!(exit, Exit::Leaves), branch, jump }
    }

    /// The empty block on the edge that a jump after a branch takes, if it is worth filling with a copy of the target.
    fn in_place_of_jump(&self, placed: &Placed, next: Option<Block>) -> Option<Placed> {
        let to = placed.jump?;
        let Exit::Branches { taken, other, .. } = self.exits[placed.block] else { return None };
        let edge = if placed.branch?.inverted { taken } else { other };
        let is_spare = edge.via != to && self.function.insts_of(edge.via).is_empty();
        is_spare.then(|| self.place(edge.via, next)).filter(|onward| onward.tail.is_some())
    }
}

/// How many instructions of `to` are worth copying to save the jump from `from`; -1 if not even none are.
fn copy_limit(function: &Function, exits: &Exits, from: Block, to: Block, next: Option<Block>) -> isize {
    let per_call = function.blocks[from].frequency / function.blocks[Block::new(0)].frequency;
    let share = function.blocks[from].frequency / function.blocks[to].frequency;
    match exits[to] {
        Exit::Leaves if per_call >= 0.25 => 6,
        Exit::Leaves => 2,
        // Besides the jump that it saves, each copy has its own entry in the branch predictor.
        Exit::Dispatches if function.blocks[to].loop_depth > 0 => 10,
        Exit::Branches { taken, other, .. } if per_call >= 1.0 && share >= 0.1 => {
            let mostly = |edge: Edge| edge.frequency >= 0.75 * (taken.frequency + other.frequency);
            if [taken, other].into_iter().any(|edge| Some(edge.to) == next || mostly(edge)) { 3 } else { -1 }
        }
        _ => -1,
    }
}

/// Whether a block has at most so many instructions, and no call or inline assembly.
fn is_copyable(subtarget: &Subtarget, function: &Function, block: Block, limit: isize) -> bool {
    let mut insts = function.insts_of(block).iter().filter(|inst| inst.opcode != Opcode::CFI);
    let is_simple = |inst: &Inst| {
        inst.opcode != Opcode::INLINE_ASM && subtarget.tables.instruction(inst.opcode).control != Control::Calls
    };
    usize::try_from(limit).is_ok_and(|limit| insts.by_ref().take(limit).all(is_simple) && insts.next().is_none())
}
