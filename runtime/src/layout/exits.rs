//! How each block ends, with the empty blocks and the repeated ones bypassed.

use std::hash::{Hash, Hasher};
use std::ops::Index;

use cranelift_entity::EntityRef;
use girih_tables::{Control, Role};
use rustc_hash::{FxHashMap, FxHasher};

use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{Function, Inst, Operand};

/// How many of a block's instructions go into its hash.
const HASHED: usize = 6;

/// Where control goes from the end of a block.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    Goes(Block),
    Branches { inst: Inst, taken: Edge, other: Edge },
    Dispatches,
    Leaves,
    Stops,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub to: Block,
    /// The successor itself, which is `to` unless it is bypassed.
    pub via: Block,
    pub frequency: f32,
}

#[derive(Default)]
pub(super) struct Exits {
    exits: Vec<Exit>,
    /// By block: the one that stands for it, which is itself unless it is bypassed.
    forward: Vec<Block>,
    /// The first block with each hash of instructions and successor.
    originals: FxHashMap<u64, Block>,
}

impl Index<Block> for Exits {
    type Output = Exit;

    fn index(&self, block: Block) -> &Exit {
        &self.exits[block.index()]
    }
}

impl Exits {
    /// Whether a block is still needed.
    pub fn is_kept(&self, block: Block) -> bool {
        self.forward[block.index()] == block
    }

    /// Takes the branches out of the function, and points everything past its empty blocks.
    pub fn read(&mut self, subtarget: &Subtarget, function: &mut Function, optimize: bool) {
        self.exits.clear();
        self.forward.clear();
        self.forward.extend(function.blocks.keys());
        for block in function.blocks.keys() {
            let exit = take_exit(subtarget, function, block);
            self.exits.push(exit);
            // An empty block that would stand for itself is an endless loop, and stays.
            if let Exit::Goes(to) = exit
                && block.index() != 0
                && function.insts_of(block).is_empty()
            {
                self.forward[block.index()] = resolve(&mut self.forward, to);
            }
        }

        if optimize {
            self.merge_repeats(function);
        }

        let forward = &mut self.forward;
        for exit in &mut self.exits {
            match exit {
                Exit::Goes(to) => *to = resolve(forward, *to),
                Exit::Branches { inst, taken, other } => {
                    (taken.to, other.to) = (resolve(forward, taken.to), resolve(forward, other.to));
                    let writes =
                        |operand: &Operand| matches!(operand, Operand::Register(_, role) if *role != Role::Use);
                    if taken.to == other.to && !function.operands_of(*inst).iter().any(writes) {
                        *exit = Exit::Goes(taken.to);
                    }
                }
                Exit::Dispatches | Exit::Leaves | Exit::Stops => {}
            }
        }
        function.jump_tables.iter_mut().flatten().for_each(|block| *block = resolve(forward, *block));
        function.named_blocks().for_each(|block| *block = resolve(forward, *block));
    }

    /// Lets one block stand for all the sides of branches that do the same and go to the same place, as the moves on
    /// the edges into a join often do.
    fn merge_repeats(&mut self, function: &mut Function) {
        self.originals.clear();
        self.originals.shrink_to(function.blocks.len());
        for block in function.blocks.keys() {
            let Exit::Goes(to) = self[block] else { continue };
            if !self.is_kept(block) || function.predecessors(block).len() != 1 || function.predecessors(to).len() < 3 {
                continue;
            }
            let code = |block| function.insts_of(block).iter().map(|&inst| (inst.opcode, function.operands_of(inst)));
            let mut hasher = FxHasher::default();
            to.hash(&mut hasher);
            code(block).take(HASHED).for_each(|inst| inst.hash(&mut hasher));
            function.insts_of(block).len().hash(&mut hasher);
            let original = *self.originals.entry(hasher.finish()).or_insert(block);
            if original != block
                && matches!(self[original], Exit::Goes(same) if same == to)
                && code(original).eq(code(block))
            {
                self.forward[block.index()] = original;
                function.blocks[original].frequency += function.blocks[block].frequency;
            }
        }
    }
}

fn resolve(forward: &mut [Block], mut block: Block) -> Block {
    while forward[block.index()] != block {
        forward[block.index()] = forward[forward[block.index()].index()];
        block = forward[block.index()];
    }
    block
}

fn take_exit(subtarget: &Subtarget, function: &mut Function, block: Block) -> Exit {
    let last = function.insts_of(block).last().map(|&inst| (inst, subtarget.tables.instruction(inst.opcode).control));
    match (last, function.successors(block)) {
        (Some((inst, Control::Branches)), &[taken, other]) => {
            function.blocks[block].insts.end -= 1;
            // No edge is critical, so each of these runs as often as the block that it enters.
            let edge = |to: Block| Edge { to, via: to, frequency: function.blocks[to].frequency };
            Exit::Branches { inst, taken: edge(taken), other: edge(other) }
        }
        (Some((_, Control::Dispatches)), _) => Exit::Dispatches,
        (Some((_, Control::Leaves)), _) => Exit::Leaves,
        (_, &[to, ..]) => Exit::Goes(to),
        _ => Exit::Stops,
    }
}
