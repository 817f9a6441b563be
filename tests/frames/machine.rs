//! An interpreter for the instructions that the random functions and the recipes use.

use std::collections::{BTreeMap, HashMap};

use girih_runtime::Subtarget;
use girih_runtime::ir::Block;
use girih_runtime::mir::{AsmPiece, Cfi, Function, Inst, Operand, Slot};
use girih_tables::{Opcode, Register, Role};

use crate::program::{block, register};

/// The stack pointer at entry.
const TOP: i64 = 0x4000_0010;

/// What an unwinder believes at one instruction.
#[derive(Clone)]
struct Rules {
    frame: (Register, i64),
    saved: BTreeMap<Register, i64>,
}

pub struct Machine<'a> {
    subtarget: &'a Subtarget,
    function: &'a Function,
    is_finished: bool,
    /// By the index of an instruction, if there are directives.
    rules: HashMap<u32, Rules>,
    registers: Vec<i64>,
    memory: BTreeMap<i64, i64>,
    /// The arguments of each call, and then the results.
    observed: Vec<[i64; 3]>,
    stack: Register,
    return_address: Register,
}

enum Next {
    Instruction,
    Block(Block),
    Caller,
}

/// Checks that every operand is one that its instruction takes, and that every branch reaches.
pub fn check_operands(subtarget: &Subtarget, function: &Function) {
    let tables = subtarget.tables;
    let (mut starts, mut insts, mut address) = (HashMap::new(), Vec::new(), 0);
    for &block in &function.order {
        assert_eq!(starts.insert(block, address), None);
        for &inst in function.insts_of(block) {
            insts.push((inst, address));
            address += match (inst.opcode, function.operands_of(inst)) {
                (Opcode::INLINE_ASM, &[Operand::Immediate(index)]) => match &function.asms[index as usize][0] {
                    AsmPiece::Text(text) => str::from_utf8(text).unwrap()[".space ".len()..].parse().unwrap(),
                    _ => unreachable!(),
                },
                _ => i64::from(tables.instruction(inst.opcode).size),
            };
        }
    }
    for (inst, address) in
        insts.into_iter().filter(|(inst, _)| ![Opcode::CFI, Opcode::INLINE_ASM].contains(&inst.opcode))
    {
        let instruction = tables.instruction(inst.opcode);
        assert!(instruction.size > 0 && subtarget.holds(instruction.when), "{} remains", instruction.name);
        for (&operand, declared) in function.operands_of(inst).iter().zip(instruction.operands) {
            let accepts =
                |value| tables.immediates[declared.immediate.unwrap().index()].accepts(value, |it| subtarget.holds(it));
            let fits = match operand {
                Operand::Register(it, role) => {
                    role == declared.role && tables.class(declared.class.unwrap()).members.contains(&it)
                }
                Operand::Immediate(value) => accepts(value),
                Operand::Block(target) => accepts(starts[&target] - address),
                _ => false,
            };
            assert!(fits, "{} cannot take {operand:?}", instruction.name);
        }
    }
}

fn initial(register: usize) -> i64 {
    (register as i64 * 0x9e37_79b1) as i32 as i64
}

impl<'a> Machine<'a> {
    /// For a function as the allocator leaves it. Each of its slots lies far from the others.
    pub fn new(subtarget: &'a Subtarget, function: &'a Function) -> Self {
        let [stack, return_address] = ["sp", "ra"].map(|name| register(subtarget, name));
        let mut registers: Vec<_> = (0..subtarget.tables.registers.len()).map(initial).collect();
        registers[stack.index()] = TOP;
        let (rules, memory, observed) = Default::default();
        Machine { subtarget, function, is_finished: false, rules, registers, memory, observed, stack, return_address }
    }

    pub fn finished(subtarget: &'a Subtarget, function: &'a Function, unwinds: bool) -> Self {
        let mut machine = Machine { is_finished: true, ..Machine::new(subtarget, function) };
        let mut rules = Rules { frame: (machine.stack, 0), saved: BTreeMap::new() };
        for index in function.order.iter().flat_map(|&block| function.blocks[block].insts.clone()).filter(|_| unwinds) {
            let inst = function.insts[index as usize];
            let (Opcode::CFI, &[Operand::Immediate(directive)]) = (inst.opcode, function.operands_of(inst)) else {
                machine.rules.insert(index, rules.clone());
                continue;
            };
            match function.cfi[directive as usize] {
                Cfi::DefineFrame(base, offset) => rules.frame = (base, offset),
                Cfi::DefineFrameOffset(offset) => rules.frame.1 = offset,
                Cfi::Saved(register, offset) => _ = rules.saved.insert(register, offset),
                Cfi::Restored(register) => _ = rules.saved.remove(&register),
                other => panic!("{other:?} is not interpreted"),
            }
        }
        machine
    }

    /// Runs until it returns, has taken so many steps or has observed so much.
    pub fn run(mut self, steps: usize, observations: usize) -> Vec<[i64; 3]> {
        let function = self.function;
        let (mut at, mut done) = (block(0), 0);
        for _ in 0..steps {
            let next = match function.insts_of(at).get(done) {
                _ if self.observed.len() == observations => break,
                Some(&inst) => {
                    self.check_unwinding(function.blocks[at].insts.start + done as u32, inst);
                    self.execute(inst)
                }
                None if self.is_finished => {
                    Next::Block(function.order[function.order.iter().position(|&it| it == at).unwrap() + 1])
                }
                None => Next::Block(*function.successors(at).last().unwrap()),
            };
            match next {
                Next::Instruction => done += 1,
                Next::Block(to) => (at, done) = (to, 0),
                Next::Caller => break,
            }
        }
        self.observed
    }

    fn preserved(&self) -> impl Iterator<Item = Register> + use<> {
        let convention = &self.subtarget.tables.conventions[usize::from(self.function.needs.convention)];
        convention.preserved.iter().flat_map(|(_, registers)| registers.iter().copied())
    }

    /// Checks that the caller's registers can be found, if the rules say that the frame is so.
    fn check_unwinding(&self, index: u32, inst: Inst) {
        let Some(rules) = self.rules.get(&index) else { return };
        // The stack pointer may move in two steps, and is described after the second.
        if self
            .function
            .operands_of(inst)
            .first()
            .is_some_and(|it| matches!(*it, Operand::Register(to, role) if to == self.stack && role != Role::Use))
        {
            return;
        }
        assert_eq!(self.wrap(self.registers[rules.frame.0.index()] + rules.frame.1), TOP);
        for register in self.preserved().chain([self.return_address]) {
            let saved = rules.saved.get(&register).map(|offset| self.memory[&(TOP + offset)]);
            assert_eq!(saved.unwrap_or(self.registers[register.index()]), initial(register.index()));
        }
    }

    fn wrap(&self, value: i64) -> i64 {
        if self.subtarget.pointer(0).bits() == 32 { value as i32 as i64 } else { value }
    }

    fn value(&self, operand: Operand) -> i64 {
        match operand {
            Operand::Register(register, _) if self.subtarget.tables.register(register).zero => 0,
            Operand::Register(register, _) => self.registers[register.index()],
            Operand::Immediate(number) => number,
            Operand::Slot(slot) => match self.function.slots[slot] {
                Slot::Incoming(offset) => TOP + i64::from(offset),
                _ => i64::from(slot.as_u32()) << 20,
            },
            _ => panic!("{operand:?} has no value"),
        }
    }

    fn observe(&mut self, float: i64) {
        let [first, second] = ["a0", "a1"].map(|name| self.registers[register(self.subtarget, name).index()]);
        self.observed.push([first, second, float]);
    }

    fn call(&mut self) {
        let convention = &self.subtarget.tables.conventions[usize::from(self.function.needs.convention)];
        assert_eq!(self.registers[self.stack.index()] % i64::from(convention.stack_alignment), 0);
        self.observe(0);
        let kept: Vec<_> = self.preserved().chain([self.stack]).map(Register::index).collect();
        for index in (0..self.registers.len()).filter(|index| !kept.contains(index)) {
            self.registers[index] = initial(index + 100 * self.observed.len());
        }
    }

    fn leave(&mut self) -> Next {
        if self.is_finished {
            assert_eq!(self.registers[self.stack.index()], TOP);
            for register in self.preserved().chain([self.return_address]) {
                assert_eq!(self.registers[register.index()], initial(register.index()));
            }
        }
        self.observe(self.registers[register(self.subtarget, "fa0").index()]);
        Next::Caller
    }

    fn execute(&mut self, inst: Inst) -> Next {
        let operands = self.function.operands_of(inst);
        let name = self.subtarget.tables.instruction(inst.opcode).name;
        let name = name.trim_start_matches("C_").trim_end_matches("SPN").trim_end_matches("SP");
        let x = |index: usize| operands.get(index).map_or(0, |&operand| self.value(operand));
        let branch = |is_taken: bool| match operands.last() {
            Some(&Operand::Block(target)) if is_taken => Next::Block(target),
            _ => Next::Instruction,
        };
        let result = match name {
            "ENTRY" | "CFI" | "INLINE_ASM" => return Next::Instruction,
            "COPY" | "MV" | "LI" | "FSGNJ_S" | "FSGNJ_D" => x(1),
            "ADD" | "ADDI" | "ADDI4" | "ADDI16" => x(1).wrapping_add(x(2)),
            "SUB" => x(1).wrapping_sub(x(2)),
            "XOR" => x(1) ^ x(2),
            "AND" | "ANDI" => x(1) & x(2),
            "SLLI" => x(1) << x(2),
            "LUI" => i64::from((x(1) << 12) as i32),
            "RELOAD" | "LW" | "LD" | "FLW" | "FLD" => self.memory.get(&self.wrap(x(1) + x(2))).copied().unwrap_or(0),
            "SPILL" | "SW" | "SD" | "FSW" | "FSD" => {
                let address = self.wrap(x(1) + x(2));
                assert!(!self.is_finished || address >= self.registers[self.stack.index()], "a store below the stack");
                self.memory.insert(address, x(0));
                return Next::Instruction;
            }
            "BEQ" => return branch(x(0) == x(1)),
            "BNE" => return branch(x(0) != x(1)),
            "BLT" => return branch(x(0) < x(1)),
            "BGE" => return branch(x(0) >= x(1)),
            "BLTU" => return branch((x(0) as u64) < x(1) as u64),
            "BGEU" => return branch(x(0) as u64 >= x(1) as u64),
            "BEQZ" => return branch(x(0) == 0),
            "BNEZ" => return branch(x(0) != 0),
            "J" => return branch(true),
            "JUMP" => -1,
            "CALLR" | "JALR" => {
                self.call();
                return Next::Instruction;
            }
            "RET" => return self.leave(),
            "JR" if operands[0] == Operand::Register(self.return_address, Role::Use) => return self.leave(),
            "JR" => return Next::Block(self.function.jump_tables[x(0) as usize / 2][x(0) as usize % 2]),
            _ => panic!("`{name}` is not interpreted"),
        };
        let Operand::Register(output, _) = operands[0] else { panic!("`{name}` has no output") };
        self.registers[output.index()] = self.wrap(result);
        if self.is_finished && output == self.stack {
            // A signal handler may overwrite whatever is below the stack pointer.
            self.memory = self.memory.split_off(&self.registers[output.index()]);
        }
        branch(name == "JUMP")
    }
}
