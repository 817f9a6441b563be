//! Delays writes to preserved registers past the function's first branches.
//!
//! The allocator moves a parameter that outlives a call into a preserved register at once. Left there, the copy
//! would make an early exit set up the frame.

use cranelift_entity::EntityRef;
use girih_tables::{Control, Effect, Opcode, Register, Role};
use smallvec::{SmallVec, smallvec};

use super::Plan;
use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{Function, Inst, Operand};

/// The most blocks that are looked at.
const MOST_BLOCKS: usize = 12;
/// The most instructions that are moved out of one block.
const MOST_DELAYED: usize = 16;
/// The most instructions that are searched for a read of a register.
const MOST_STEPS: usize = 48;

/// An instruction that waits, and the register that it writes.
type Delayed = (Inst, Register);

pub(super) fn sink(subtarget: &Subtarget, function: &mut Function, plan: &Plan) {
    let mut sinker = Sinker { subtarget, function, plan };
    let mut blocks: SmallVec<[Block; 2 * MOST_BLOCKS]> = smallvec![Block::new(0)];
    for index in 0..MOST_BLOCKS {
        let Some(&block) = blocks.get(index) else { break };
        if sinker.make_frameless(block).is_some() {
            let function = &sinker.function;
            blocks.extend(function.successors(block).iter().copied().filter(|&next| is_private(function, next)));
        }
    }
}

/// Whether only one edge enters a block.
fn is_private(function: &Function, block: Block) -> bool {
    function.predecessors(block).len() == 1
}

struct Sinker<'a> {
    subtarget: &'a Subtarget,
    function: &'a mut Function,
    plan: &'a Plan,
}

impl Sinker<'_> {
    /// Moves all that needs the frame from a block to its successors, or else changes nothing.
    fn make_frameless(&mut self, block: Block) -> Option<()> {
        if self.function.successors(block).len() > 2 {
            return None;
        }
        let mut delayed = SmallVec::<[Delayed; 8]>::new();
        let mut kept = SmallVec::<[Inst; 32]>::new();
        for index in self.function.blocks[block].insts.clone() {
            let inst = self.bypass_copies(self.function.insts[index as usize], &delayed);
            if let (Opcode::COPY, &[Operand::Register(to, _), Operand::Register(from, _)]) =
                (inst.opcode, self.function.operands_of(inst))
                && to == from
            {
                continue;
            }
            let is_touched = |&(waiting, register): &Delayed| {
                self.registers(inst).any(|(other, role)| {
                    self.overlap(other, register) || role != Role::Use && self.reads(waiting, other)
                })
            };
            if delayed.len() == MOST_DELAYED || delayed.iter().any(is_touched) {
                return None;
            }
            if self.plan.is_needed_by(self.subtarget, self.function, inst) {
                delayed.push((inst, self.delayable_output(inst)?));
            } else {
                kept.push(inst);
            }
        }
        if delayed.is_empty() {
            return Some(());
        }

        let wanted_in = |&next: &Block| {
            let wanted = delayed.iter().filter(|&&(_, register)| self.may_read(next, register, &mut { MOST_STEPS }));
            let wanted: SmallVec<[Inst; 8]> = wanted.map(|&(inst, _)| inst).collect();
            (wanted.is_empty() || is_private(self.function, next)).then_some((next, wanted))
        };
        let moves: SmallVec<[_; 2]> = self.function.successors(block).iter().map(wanted_in).collect::<Option<_>>()?;
        let start = self.function.insts.len() as u32;
        self.function.insts.extend(kept);
        self.function.blocks[block].insts = start..self.function.insts.len() as u32;
        for (next, wanted) in moves.into_iter().filter(|(_, wanted)| !wanted.is_empty()) {
            let (start, old) = (self.function.insts.len() as u32, self.function.blocks[next].insts.clone());
            for inst in wanted {
                let copy = self.function.duplicate(inst);
                self.function.insts.push(copy);
            }
            self.function.insts.extend_from_within(old.start as usize..old.end as usize);
            self.function.blocks[next].insts = start..self.function.insts.len() as u32;
        }
        Some(())
    }

    /// The one register that an instruction writes, if it may run later.
    fn delayable_output(&self, inst: Inst) -> Option<Register> {
        let instruction = self.subtarget.tables.instruction(inst.opcode);
        let is_pure = inst.opcode == Opcode::COPY
            || instruction.effect == Effect::Pure && inst.opcode.index() >= Opcode::PSEUDO.len();
        let mut registers = self.registers(inst);
        let (output, role) = registers.next()?;
        let is_input = |(register, role)| role == Role::Use && !self.plan.is_framed(self.subtarget, register);
        let is_movable = is_pure && role == Role::Def && registers.all(is_input);
        (is_movable && !self.subtarget.is_reserved(output) && !self.plan.reserved.contains(&output)).then_some(output)
    }

    /// The instruction, reading the sources of delayed copies in place of their results where it can.
    fn bypass_copies(&mut self, mut inst: Inst, delayed: &[Delayed]) -> Inst {
        let tables = self.subtarget.tables;
        let declared = tables.instruction(inst.opcode).operands;
        for &(copy, result) in delayed.iter().filter(|(copy, _)| copy.opcode == Opcode::COPY) {
            let &[_, source @ Operand::Register(from, _)] = self.function.operands_of(copy) else { continue };
            for index in 0..usize::from(inst.count) {
                let accepts = || {
                    let class = declared.get(index).and_then(|operand| operand.class);
                    let is_tied = declared.iter().any(|operand| operand.role == Role::TiedDef(index as u8));
                    let is_early = declared.iter().any(|operand| operand.role == Role::EarlyDef);
                    !is_tied && !is_early && class.is_some_and(|class| tables.class(class).members.contains(&from))
                };
                if self.function.operands_of(inst)[index] == Operand::Register(result, Role::Use)
                    && (inst.opcode == Opcode::COPY || accepts())
                {
                    inst = self.function.duplicate(inst);
                    self.function.operands_of_mut(inst)[index] = source;
                }
            }
        }
        inst
    }

    /// Whether some path from the start of a block may read a register before it writes it.
    fn may_read(&self, block: Block, register: Register, steps: &mut usize) -> bool {
        let insts = self.function.insts_of(block);
        let Some(left) = steps.checked_sub(insts.len() + 1) else { return true };
        *steps = left;
        for &inst in insts {
            let control = self.subtarget.tables.instruction(inst.opcode).control;
            if control == Control::Calls || control != Control::Leaves && self.reads(inst, register) {
                return true;
            }
            if self.registers(inst).any(|operand| operand == (register, Role::Def)) {
                return false;
            }
        }
        self.function.successors(block).iter().any(|&next| self.may_read(next, register, steps))
    }

    fn reads(&self, inst: Inst, register: Register) -> bool {
        self.registers(inst).any(|(other, role)| role == Role::Use && self.overlap(other, register))
    }

    fn overlap(&self, first: Register, second: Register) -> bool {
        self.subtarget.tables.overlap(first, second)
    }

    fn registers(&self, inst: Inst) -> impl Iterator<Item = (Register, Role)> {
        super::registers_of(self.subtarget, self.function, inst)
    }
}
