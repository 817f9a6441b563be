//! Exchanges the inputs of a commutative two-address instruction, so that it overwrites the one that is no longer needed.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use girih_tables::{Instruction, Role, Tables};

use crate::ir::Block;
use crate::mir::{Function, Inst, Operand, VReg};

/// The buffers of the pass.
#[derive(Default)]
pub struct Commuter {
    lives: SecondaryMap<VReg, Life>,
}

#[derive(Clone, Copy, Default)]
struct Life {
    /// The block that defines it, and whether any other reads it.
    block: PackedOption<Block>,
    travels: bool,
    /// The index of the last instruction that reads it.
    last_use: u32,
    /// A phi that it is an input of.
    feeds: PackedOption<VReg>,
}

/// The index of the first input of an instruction, if its output is tied to that and it could be the next instead.
#[inline]
fn exchangeable_tie(instruction: &Instruction) -> Option<usize> {
    let Some(Role::TiedDef(tied)) = instruction.operands.first().map(|output| output.role) else { return None };
    let first = instruction.operands.iter().position(|operand| operand.role == Role::Use)?;
    (instruction.commutative && usize::from(tied) == first).then_some(first)
}

impl Commuter {
    /// Exchanges inputs where that saves a copy.
    pub fn run(&mut self, tables: &Tables, function: &mut Function) {
        let has_tie = |inst: &Inst| exchangeable_tie(tables.instruction(inst.opcode)).is_some();
        let Some(start) = function.insts.iter().position(has_tie) else { return };
        self.survey(function);
        for index in start..function.insts.len() {
            let inst = function.insts[index];
            let Some(first) = exchangeable_tie(tables.instruction(inst.opcode)) else { continue };
            let operands = function.operands_of_mut(inst);
            let vreg = |at: usize| if let Operand::Virtual { vreg, .. } = operands[at] { Some(vreg) } else { None };
            let (Some(output), Some(tied), Some(other)) = (vreg(0), vreg(first), vreg(first + 1)) else { continue };
            // The old value of a variable is the best to overwrite with its new one.
            let merit = |input: VReg| {
                let life = self.lives[input];
                (
                    life.last_use == index as u32 && self.lives[output].feeds == input.into(),
                    life.last_use == index as u32 && !life.travels,
                )
            };
            if merit(other) > merit(tied) {
                operands.swap(first, first + 1);
            }
        }
    }

    fn survey(&mut self, function: &Function) {
        super::reset(&mut self.lives, function.vregs.len());
        for (block, data) in function.blocks.iter() {
            for phi in function.phis_of(block) {
                self.lives[phi.result].block = block.into();
                for &input in
                    function.phi_inputs[phi.inputs as usize..][..function.predecessors(block).len()].iter().flatten()
                {
                    (self.lives[input].feeds, self.lives[input].travels) = (phi.result.into(), true);
                }
            }
            for index in data.insts.clone() {
                for operand in function.operands_of(function.insts[index as usize]) {
                    let Operand::Virtual { vreg, role, .. } = *operand else { continue };
                    let life = &mut self.lives[vreg];
                    match role {
                        Role::Use => {
                            (life.last_use, life.travels) = (index, life.travels || life.block != block.into())
                        }
                        _ => life.block = block.into(),
                    }
                }
            }
        }
    }
}
