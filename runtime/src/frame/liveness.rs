//! Finds scratch registers in allocated code. Only large frames need any, so the work is done on demand.

use cranelift_entity::EntityRef;
use girih_tables::{Control, Opcode, Register, Role};

use super::{Plan, registers_of};
use crate::Subtarget;
use crate::mir::Function;

/// After so many rounds, everything is taken to be live around a loop, which keeps deep nests cheap.
const MOST_ROUNDS: usize = 8;

/// Sets of candidates are masks.
#[derive(Default)]
pub(super) struct Liveness {
    is_current: bool,
    candidates: Vec<Register>,
    /// The candidates that are free only because the prologue saves them.
    saved: u64,
    /// By register: the candidates that it overlaps.
    overlaps: Vec<u64>,
    at_block: Vec<u64>,
    before_inst: Vec<u64>,
}

impl Liveness {
    pub fn forget(&mut self) {
        self.is_current = false;
    }

    /// A register that may be overwritten just before the instruction with this index. Saved registers count only
    /// `in_body`: after the prologue and before the epilogue.
    pub fn free(
        &mut self,
        subtarget: &Subtarget,
        function: &Function,
        plan: &Plan,
        index: u32,
        in_body: bool,
    ) -> Option<Register> {
        if !self.is_current {
            self.choose_candidates(subtarget, plan);
            self.solve(subtarget, function);
            self.is_current = true;
        }
        let busy =
            self.before_inst.get(index as usize)? | if in_body || plan.interrupt.is_some() { 0 } else { self.saved };
        self.candidates.get(busy.trailing_ones() as usize).copied()
    }

    fn choose_candidates(&mut self, subtarget: &Subtarget, plan: &Plan) {
        let tables = subtarget.tables;
        let is_saved = |register| plan.saves.iter().any(|save| save.register == register);
        let usable = |&register: &Register| is_saved(register) || !plan.is_preserved(subtarget, register);
        self.candidates.clear();
        self.candidates.extend(plan.allocatable(subtarget).filter(usable).take(u64::BITS as usize));
        let mask = |test: &dyn Fn(Register) -> bool| {
            self.candidates.iter().rev().fold(0, |mask, &candidate| mask << 1 | u64::from(test(candidate)))
        };
        self.saved = mask(&is_saved);
        self.overlaps.clear();
        let registers = (0..tables.registers.len() as u16).map(Register);
        self.overlaps.extend(registers.map(|register| mask(&|candidate| tables.overlap(candidate, register))));
    }

    fn solve(&mut self, subtarget: &Subtarget, function: &Function) {
        self.at_block.clear();
        self.at_block.resize(function.blocks.len(), 0);
        self.before_inst.resize(function.insts.len(), 0);
        for round in 0..=MOST_ROUNDS {
            if round == MOST_ROUNDS {
                self.at_block.fill(u64::MAX);
            }
            let mut changed = false;
            for (block, data) in function.blocks.iter().rev() {
                let mut live =
                    function.successors(block).iter().fold(0, |live, next| live | self.at_block[next.index()]);
                for index in data.insts.clone().rev() {
                    live = self.step(subtarget, function, index, live);
                    self.before_inst[index as usize] = live;
                }
                changed |= std::mem::replace(&mut self.at_block[block.index()], live) != live;
            }
            if !changed {
                break;
            }
        }
    }

    /// What is live before an instruction, from what is live after it.
    fn step(&self, subtarget: &Subtarget, function: &Function, index: u32, after: u64) -> u64 {
        let inst = function.insts[index as usize];
        let (mut read, mut written) = (0, 0);
        for (register, role) in registers_of(subtarget, function, inst) {
            // An early output must not hold an address, so it counts as read.
            *(if role == Role::Def { &mut written } else { &mut read }) |= self.overlaps[register.index()];
        }
        match subtarget.tables.instruction(inst.opcode).control {
            // Values are in their registers before `ENTRY` says so. Only a landing inherits others.
            _ if inst.opcode == Opcode::ENTRY => written | read | after & self.saved,
            Control::Leaves => read & !self.saved,
            _ => after & !written | read,
        }
    }
}
