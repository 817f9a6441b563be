//! What takes the place of allocation and frames in a virtual instruction set: phis and ties become moves, and
//! blocks are put in order.

mod names;

use cranelift_entity::EntitySet;
use girih_tables::{Effect, Opcode, Role, Tables};

use self::names::Names;
use crate::ir::Block;
use crate::layout::Layout;
use crate::mir::{Constraint, Function, Inst, Operand, VReg};
use crate::{Place, Result, Subtarget};

/// The buffers that are kept from one function to the next.
#[derive(Default)]
pub struct Unallocated {
    names: Names,
    layout: Layout,
    insts: Vec<Inst>,
    /// The blocks whose code has moved up into their predecessors.
    emptied: EntitySet<Block>,
}

impl Unallocated {
    /// Takes a selected function to what can be printed. Its registers stay virtual, but may be written many times.
    pub fn finish(&mut self, subtarget: &Subtarget, function: &mut Function) -> Result<()> {
        self.names.choose(subtarget.tables, function);
        self.emptied.clear();
        self.insts.clear();
        for block in function.blocks.keys() {
            let start = self.insts.len() as u32;
            if !self.emptied.contains(block) {
                self.write_block(subtarget, function, block);
            }
            function.blocks[block].insts = start..self.insts.len() as u32;
        }
        std::mem::swap(&mut function.insts, &mut self.insts);
        self.layout.write_unbounded(subtarget, function, &mut self.insts)
    }

    fn write_block(&mut self, subtarget: &Subtarget, function: &mut Function, block: Block) {
        let (tables, mut body) = (subtarget.tables, function.blocks[block].insts.clone());
        let last = function.insts_of(block).last().copied();
        let place = function.insts_of(block).first().or(self.insts.last()).map_or(Place::default(), |inst| inst.place);
        for index in function.blocks[block].phis.clone() {
            let phi = function.phis[index as usize];
            self.push_move(subtarget, function, (self.names[phi.result], self.names.entry(phi)), place);
        }
        let terminator = last.filter(|inst| tables.instruction(inst.opcode).effect == Effect::Terminates);
        body.end -= u32::from(terminator.is_some());
        body.for_each(|index| self.write(subtarget, function, function.insts[index as usize]));
        self.feed_phis(subtarget, function, block, last.map_or(place, |inst| inst.place));

        // Moves before a branch cost less than a block of their own. Two ways to one block would write the same registers.
        if let (&[first, second], Some(_)) = (function.successors(block), terminator) {
            let is_shared =
                function.successors(first) == function.successors(second) && is_edge(tables, function, first);
            for edge in [first, second].into_iter().take(if is_shared { 1 } else { 2 }) {
                if is_edge(tables, function, edge) && self.names.allows_early_moves(function.successors(edge)[0]) {
                    self.write_block(subtarget, function, edge);
                    self.emptied.insert(edge);
                }
            }
        }
        terminator.into_iter().for_each(|inst| self.write(subtarget, function, inst));
    }

    fn write(&mut self, subtarget: &Subtarget, function: &mut Function, mut inst: Inst) {
        let mut has_ties = false;
        for operand in function.operands_of_mut(inst) {
            if let Operand::Virtual { vreg, role, .. } = operand {
                *vreg = self.names[*vreg];
                has_ties |= matches!(role, Role::TiedDef(_));
            }
        }
        for index in 0..if has_ties { inst.count.into() } else { 0 } {
            if let Operand::Virtual { vreg: output, role: Role::TiedDef(tied), .. } = function.operands_of(inst)[index]
            {
                if let Operand::Virtual { vreg: input, .. } = function.operands_of(inst)[usize::from(tied)] {
                    self.push_move(subtarget, function, (output, input), inst.place);
                }
                function.operands_of_mut(inst)[usize::from(tied)] = operand(function, output, Role::Use);
            }
        }
        if let (Opcode::COPY, &[Operand::Virtual { vreg, .. }, ..]) = (inst.opcode, function.operands_of(inst)) {
            inst.opcode = subtarget.tables.frame.moves[function.vregs[vreg].index()];
        }
        self.insts.push(inst);
    }

    fn feed_phis(&mut self, subtarget: &Subtarget, function: &mut Function, block: Block, place: Place) {
        for way in 0..function.successors(block).len() {
            let next = function.successors(block)[way];
            for index in function.blocks[next].phis.clone() {
                // Predecessors are in order.
                let (phi, from) =
                    (function.phis[index as usize], function.predecessors(next).partition_point(|&it| it < block));
                if let Some(input) = function.phi_inputs[phi.inputs as usize + from] {
                    self.push_move(subtarget, function, (self.names.entry(phi), self.names[input]), place);
                }
            }
        }
    }

    fn push_move(&mut self, subtarget: &Subtarget, function: &mut Function, (to, from): (VReg, VReg), place: Place) {
        if to == from {
            return;
        }
        let operands = [operand(function, to, Role::Def), operand(function, from, Role::Use)];
        self.insts.push(function.make(subtarget.tables.frame.moves[function.vregs[to].index()], operands, place));
    }
}

fn operand(function: &Function, vreg: VReg, role: Role) -> Operand {
    Operand::Virtual { vreg, role, constraint: Constraint::Class(function.vregs[vreg]) }
}

/// Whether a block only lies on an edge, and does no more than make the constants for the phis at its end.
fn is_edge(tables: &Tables, function: &Function, block: Block) -> bool {
    let is_constant = |&inst: &Inst| {
        let reads = |operand: &Operand| matches!(operand, Operand::Virtual { role: Role::Use, .. });
        tables.instruction(inst.opcode).effect == Effect::Pure && !function.operands_of(inst).iter().any(reads)
    };
    matches!((function.predecessors(block), function.successors(block)), ([_], &[next]) if !function.phis_of(next).is_empty())
        && function.phis_of(block).is_empty()
        && function.insts_of(block).iter().all(is_constant)
}
