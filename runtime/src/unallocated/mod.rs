//! What takes the place of allocation and frames in a virtual instruction set: phis and ties become moves, and
//! blocks are put in order.

mod names;

use cranelift_entity::EntityRef;
use girih_tables::{Effect, Opcode, Role};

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
    /// The moves at the end of one block, which happen at once: to, from.
    moves: Vec<(VReg, VReg)>,
    /// By register: the last block whose moves write it.
    written_in: Vec<Option<Block>>,
    /// By block: how many of its predecessors have been passed.
    arrived: Vec<u32>,
}

impl Unallocated {
    /// Takes a selected function to what can be printed. Its registers stay virtual, but may be written many times.
    pub fn finish(&mut self, subtarget: &Subtarget, function: &mut Function) -> Result<()> {
        self.names.choose(subtarget.tables, function);
        self.written_in.clear();
        self.written_in.resize(function.vregs.len(), None);
        self.arrived.clear();
        self.arrived.resize(function.blocks.len(), 0);
        self.insts.clear();
        for block in function.blocks.keys() {
            let start = self.insts.len() as u32;
            for index in function.blocks[block].insts.clone() {
                self.write(subtarget, function, function.insts[index as usize]);
            }
            self.feed_phis(subtarget, function, block);
            function.blocks[block].insts = start..self.insts.len() as u32;
        }
        std::mem::swap(&mut function.insts, &mut self.insts);
        self.layout.write_unbounded(subtarget, function, &mut self.insts)
    }

    fn write(&mut self, subtarget: &Subtarget, function: &mut Function, mut inst: Inst) {
        for index in 0..usize::from(inst.count) {
            let Operand::Virtual { vreg, role, .. } = function.operands_of(inst)[index] else { continue };
            if let Role::TiedDef(input) = role {
                let (tied, output) = (usize::from(input), self.names[vreg]);
                if let Operand::Virtual { vreg: input, .. } = function.operands_of(inst)[tied]
                    && self.names[input] != output
                {
                    self.push_move(subtarget, function, (output, self.names[input]), inst.place);
                }
                function.operands_of_mut(inst)[tied] = operand(function, output, Role::Use);
            }
            if let Operand::Virtual { vreg, .. } = &mut function.operands_of_mut(inst)[index] {
                *vreg = self.names[*vreg];
            }
        }
        if let (Opcode::COPY, &[Operand::Virtual { vreg, .. }, ..]) = (inst.opcode, function.operands_of(inst)) {
            inst.opcode = subtarget.tables.frame.moves[function.vregs[vreg].index()];
        }
        self.insts.push(inst);
    }

    /// No edge is critical, so a block that leads to phis has one successor and ends in no branch, unless it is the
    /// only way to them. Then nothing else can see its moves.
    fn feed_phis(&mut self, subtarget: &Subtarget, function: &mut Function, block: Block) {
        self.moves.clear();
        for &next in function.successors(block) {
            let way = self.arrived[next.index()];
            self.arrived[next.index()] += 1;
            for phi in function.phis_of(next) {
                let input = function.phi_inputs[(phi.inputs + way) as usize].map(|input| self.names[input]);
                self.moves.extend(input.filter(|&input| input != phi.result).map(|input| (phi.result, input)));
            }
        }
        if self.moves.is_empty() {
            return;
        }
        let place = self.insts.last().map_or(Place::default(), |inst| inst.place);
        let control = |inst: &mut Inst| subtarget.tables.instruction(inst.opcode).effect == Effect::Terminates;
        let terminator = self.insts.pop_if(|inst| !function.blocks[block].insts.is_empty() && control(inst));
        self.moves.iter().for_each(|&(to, _)| self.written_in[to.index()] = Some(block));
        for index in 0..self.moves.len() {
            let from = self.moves[index].1;
            if self.written_in[from.index()] == Some(block) {
                let spare = function.vregs.push(function.vregs[from]);
                self.push_move(subtarget, function, (spare, from), place);
                self.moves[index].1 = spare;
            }
        }
        for index in 0..self.moves.len() {
            self.push_move(subtarget, function, self.moves[index], place);
        }
        self.insts.extend(terminator);
    }

    fn push_move(&mut self, subtarget: &Subtarget, function: &mut Function, (to, from): (VReg, VReg), place: Place) {
        let operands = [operand(function, to, Role::Def), operand(function, from, Role::Use)];
        self.insts.push(function.make(subtarget.tables.frame.moves[function.vregs[to].index()], operands, place));
    }
}

fn operand(function: &Function, vreg: VReg, role: Role) -> Operand {
    Operand::Virtual { vreg, role, constraint: Constraint::Class(function.vregs[vreg]) }
}
