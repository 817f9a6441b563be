//! Lets an instruction write the register of a phi or of a tied input, where positions alone show that this is safe.
//!
//! The assembler of a virtual instruction set allocates registers itself, so most moves that stay cost only text.
//! Those between asynchronous instructions that accumulate in place would make each wait for the one before.

use std::ops::Index;

use cranelift_entity::{EntityRef, EntitySet};
use girih_tables::{Opcode, Role, Tables};

use super::is_edge;
use crate::ir::Block;
use crate::mir::{Function, Operand, Phi, VReg};

/// Where a register is written and last read.
#[derive(Clone, Copy)]
struct Life {
    /// Itself, or a register whose life has been extended over its own.
    name: VReg,
    /// For a phi, the register that its predecessors write.
    entry: VReg,
    block: Block,
    /// Whether an instruction writes it, which may still be made to write a phi's register in its place.
    is_free: bool,
    /// Whether it is an output that has taken over its tied input.
    is_tied: bool,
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
    /// Each tied output and its input, in order.
    ties: Vec<(VReg, VReg)>,
    /// The blocks with a phi that has taken over one of its inputs.
    borrowers: EntitySet<Block>,
}

impl Index<VReg> for Names {
    type Output = VReg;

    #[inline]
    fn index(&self, vreg: VReg) -> &VReg {
        // A tied output has its input's name, and that may have a phi's.
        &self.lives[self.lives[vreg.index()].name.index()].name
    }
}

impl Names {
    pub fn choose(&mut self, tables: &Tables, function: &mut Function) {
        self.lives.clear();
        self.borrowers.clear();
        self.lives.extend(function.vregs.keys().map(Life::new));
        if function.phis.is_empty() && function.asms.is_empty() {
            return;
        }
        self.measure(tables, function);
        self.find_cycles(function);
        self.join_ties();
        for header in function.blocks.keys() {
            for index in function.blocks[header].phis.clone() {
                self.name_inputs(tables, function, header, function.phis[index as usize]);
            }
        }
    }

    /// Whether the moves for a block's phis may come before the branch that leads to it.
    pub fn allows_early_moves(&self, block: Block) -> bool {
        !self.borrowers.contains(block)
    }

    /// The register that the predecessors of a phi's block write. It is dead wherever they do, so their moves can come
    /// in any order.
    pub fn entry(&self, phi: Phi) -> VReg {
        self.lives[phi.result.index()].entry
    }

    fn name_inputs(&mut self, tables: &Tables, function: &mut Function, header: Block, phi: Phi) {
        let mut entry = phi.result;
        for (input, from) in inputs(function, header, phi).filter(|&(_, from)| from >= header) {
            let is_early = self.lives[input.index()].block == from && is_edge(tables, function, from);
            if !is_early && self.replaces(function, header, phi.result, input) {
                self.rename(input, phi.result);
            }
            if self[input] != phi.result {
                entry = function.vregs.next_key();
            }
        }
        if entry != phi.result {
            self.lives.push(Life { block: header, ..Life::new(function.vregs.push(function.vregs[phi.result])) });
        } else if let Some((input, _)) =
            inputs(function, header, phi).find(|&input| self.may_lend(function, header, input))
        {
            entry = self[input];
            self.lives[entry.index()].is_free = false;
            self.rename(phi.result, entry);
            self.borrowers.insert(header);
        }
        self.lives[phi.result.index()].entry = entry;
        for (input, from) in inputs(function, header, phi).filter(|&(_, from)| from < header) {
            // The phi is not alive yet, and the input dies on its way there.
            let life = self.root(input);
            if life.is_free
                && life.block == from
                && function.successors(from).len() == 1
                && life.end <= end_of(function, from)
            {
                self.rename(input, entry);
            }
        }
    }

    /// The life of a register, with those of the registers that it is tied to.
    fn root(&self, vreg: VReg) -> Life {
        self.lives[self.lives[vreg.index()].name.index()]
    }

    fn rename(&mut self, vreg: VReg, name: VReg) {
        let root = self.lives[vreg.index()].name;
        self.lives[root.index()] = Life { name, is_free: false, ..self.lives[root.index()] };
        self.lives[name.index()].end = self.lives[name.index()].end.max(self.lives[root.index()].end);
    }

    fn measure(&mut self, tables: &Tables, function: &Function) {
        for (block, data) in &function.blocks {
            function.phis_of(block).iter().for_each(|phi| self.lives[phi.result.index()].block = block);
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
                        (life.block, life.is_free, life.start) = (block, true, position(block, at));
                    }
                    if let Role::TiedDef(input) = role
                        && let Operand::Virtual { vreg: input, .. } = operands[usize::from(input)]
                    {
                        self.ties.push((vreg, input));
                    }
                }
            }
            for (input, from) in function.phis_of(block).iter().flat_map(|&phi| inputs(function, block, phi)) {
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

    /// An output takes over an input that is read nowhere later, unless a cycle leads back without writing that again.
    fn join_ties(&mut self) {
        for (output, input) in self.ties.drain(..) {
            let (name, life) = (self.lives[input.index()].name, self.lives[output.index()]);
            let is_repeated =
                self.innermost[life.block.index()].is_some_and(|first| first > self.lives[input.index()].block);
            if self.lives[name.index()].end <= life.start + 1 && !is_repeated {
                self.lives[name.index()].end = life.end.max(life.start + 2);
                self.lives[output.index()] = Life { name, is_tied: true, ..life };
            }
        }
    }

    /// Whether an accumulator can go on as the phi that it leaves its loop through: it dies on the way, and is not
    /// alive on the other way in.
    fn may_lend(&self, function: &Function, join: Block, (input, from): (VReg, Block)) -> bool {
        const MOST_DOMINATORS: usize = 16;
        let (life, &[first, second]) = (self.lives[self[input].index()], function.predecessors(join)) else {
            return false;
        };
        let other = if from == first { second } else { first };
        let mut dominators =
            std::iter::successors(Some(other), |&block| function.blocks[block].dominator).take(MOST_DOMINATORS);
        self.lives[input.index()].is_tied
            && second < join
            && life.end <= end_of(function, from)
            && self.innermost[from.index()].is_none_or(|cycle| cycle <= life.block)
            && dominators.find(|&block| block <= life.block).is_some_and(|block| block < life.block)
    }

    /// Whether a loop's phi is dead once its next value is written: it is read only earlier, and every way back to
    /// such a place passes the header.
    fn replaces(&self, function: &Function, header: Block, phi: VReg, next: VReg) -> bool {
        let life = self.root(next);
        life.is_free
            && matches!(*function.predecessors(header), [first, _] if first < header)
            && function.blocks[life.block].loop_header == Some(header)
            && self.innermost[life.block.index()] == Some(header)
            && self.lives[phi.index()].end <= life.start
    }
}

impl Life {
    fn new(name: VReg) -> Life {
        Life { name, entry: name, block: Block::new(0), is_free: false, is_tied: false, start: 0, end: 0 }
    }
}

/// Positions are even, and leave room for the end of each block.
fn position(block: Block, inst: u32) -> u64 {
    2 * (u64::from(inst) + u64::from(block.as_u32()))
}

fn end_of(function: &Function, block: Block) -> u64 {
    position(block, function.blocks[block].insts.end)
}

/// Each input of a block's phi, and the block that it comes from.
fn inputs(function: &Function, block: Block, phi: Phi) -> impl Iterator<Item = (VReg, Block)> {
    let ways = function.phi_inputs[phi.inputs as usize..].iter().zip(function.predecessors(block));
    ways.filter_map(|(&input, &from)| Some((input?, from)))
}
