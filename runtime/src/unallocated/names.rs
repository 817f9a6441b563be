//! Lets an instruction write a phi's register directly, where positions alone show that this is safe.
//!
//! The assembler of a virtual instruction set allocates registers itself, so a move that stays costs only text.

use std::ops::Index;

use cranelift_entity::EntityRef;
use girih_tables::{Opcode, Role, Tables};

use crate::ir::Block;
use crate::mir::{Function, Operand, VReg};

/// Where a register is written and last read.
#[derive(Clone, Copy)]
struct Life {
    name: VReg,
    /// The block of the instruction that writes it, if that may write another register in its place.
    block: Option<Block>,
    start: u64,
    /// One more than the reader's position if that may already have written its outputs. A phi reads at the end of a
    /// predecessor.
    end: u64,
}

/// The register that stands for each.
#[derive(Default)]
pub(super) struct Names {
    lives: Vec<Life>,
    /// By block: the last block at or before it that a block at or after it leads back to.
    innermost: Vec<Option<Block>>,
    open: Vec<(Block, Block)>,
}

impl Index<VReg> for Names {
    type Output = VReg;

    #[inline]
    fn index(&self, vreg: VReg) -> &VReg {
        &self.lives[vreg.index()].name
    }
}

impl Names {
    pub fn choose(&mut self, tables: &Tables, function: &Function) {
        self.lives.clear();
        self.lives.extend(function.vregs.keys().map(|name| Life { name, block: None, start: 0, end: 0 }));
        if function.phis.is_empty() {
            return;
        }
        self.measure(tables, function);
        self.find_cycles(function);
        for header in function.blocks.keys() {
            for (result, input, from) in inputs(function, header) {
                if self.may_share(function, header, (result, input), from) {
                    self.lives[input.index()] = Life { name: result, block: None, ..self.lives[input.index()] };
                }
            }
        }
    }

    fn measure(&mut self, tables: &Tables, function: &Function) {
        for (block, data) in &function.blocks {
            for (at, &inst) in data.insts.clone().zip(function.insts_of(block)) {
                let operands = function.operands_of(inst);
                // Only a plain instruction with one output is sure to read everything first.
                let is_output =
                    |operand: &&Operand| matches!(operand, Operand::Virtual { role, .. } if *role != Role::Use);
                let reads_first = inst.opcode != Opcode::INLINE_ASM
                    && tables.instruction(inst.opcode).expansion.is_empty()
                    && matches!(operands, [Operand::Virtual { role: Role::Def, .. }, rest @ ..] if !rest.iter().any(|it| is_output(&it)));
                for operand in operands {
                    let &Operand::Virtual { vreg, role, .. } = operand else { continue };
                    let life = &mut self.lives[vreg.index()];
                    if role == Role::Use {
                        life.end = life.end.max(position(block, at) + u64::from(!reads_first));
                    } else {
                        (life.block, life.start) = (Some(block), position(block, at));
                    }
                }
            }
            for (_, input, from) in inputs(function, block) {
                let life = &mut self.lives[input.index()];
                life.end = life.end.max(end_of(function, from));
            }
        }
    }

    fn find_cycles(&mut self, function: &Function) {
        self.innermost.clear();
        self.open.clear();
        for block in function.blocks.keys() {
            let latest = function.predecessors(block).iter().copied().max();
            self.open.extend(latest.map(|last| (block, last)));
            while self.open.pop_if(|&mut (_, last)| last < block).is_some() {}
            self.innermost.push(self.open.last().map(|&(first, _)| first));
        }
    }

    fn may_share(&self, function: &Function, header: Block, (result, input): (VReg, VReg), from: Block) -> bool {
        let life = self.lives[input.index()];
        let Some(block) = life.block.filter(|_| function.vregs[result] == function.vregs[input]) else { return false };
        if from < header {
            // The phi is not alive yet, and the input dies on its way there.
            return block == from && function.successors(from).len() == 1 && life.end <= end_of(function, from);
        }
        // The phi is dead once the input is written: it is read only earlier, and every way back passes the header.
        function.predecessors(header).len() == 2
            && function.predecessors(header)[0] < header
            && function.blocks[block].loop_header == Some(header)
            && self.innermost[block.index()] == Some(header)
            && self.lives[result.index()].end <= life.start
    }
}

/// Positions are even, and leave room for the end of each block.
fn position(block: Block, inst: u32) -> u64 {
    2 * (u64::from(inst) + u64::from(block.as_u32()))
}

fn end_of(function: &Function, block: Block) -> u64 {
    position(block, function.blocks[block].insts.end)
}

/// Each phi of a block with each of its inputs, and the block that that comes from.
fn inputs(function: &Function, block: Block) -> impl Iterator<Item = (VReg, VReg, Block)> {
    function.phis_of(block).iter().flat_map(move |phi| {
        let ways = function.phi_inputs[phi.inputs as usize..].iter().zip(function.predecessors(block));
        ways.filter_map(move |(&input, &from)| Some((phi.result, input?, from)))
    })
}
