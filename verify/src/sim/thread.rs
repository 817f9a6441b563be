//! One thread, and its steps: fetch an instruction, run what it `does`, and follow calls and returns.

use std::ops::Range;
use std::rc::Rc;

use girih_dsl::semantics::Port;
use girih_runtime::asm::Decoded;
use girih_runtime::mir::Operand;
use girih_tables::{Register, Role, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Machine;
use super::calls::Frame;
use super::effects::{Execution, Transfer};
use super::fault::{Fault, FaultKind, Result};
use super::program::Activation;
use super::registers::{Registers, value_of};
use super::tracked::Tracked;
use crate::semantics::Value;
use crate::word::Word;

/// The most callers that a fault lists.
const BACKTRACE_DEPTH: usize = 8;

/// All that is private to one thread of control. Memory belongs to the [`Machine`].
#[derive(Debug)]
pub struct Thread {
    pub(super) pc: u64,
    pub(super) registers: Registers,
    pub(super) stack: Range<u64>,
    /// The calls that have not returned. The first is the one that started the thread.
    pub(super) frames: Vec<Frame>,
    /// What `state` reads.
    pub(super) state: FxHashMap<u64, Tracked>,
    /// What `get_rounding` reads.
    pub(super) rounding: u64,
    /// Where the results of the first call go, if not in registers.
    pub(super) result_address: Option<u64>,
}

impl Thread {
    /// Whether the function that it started in has returned.
    pub fn is_finished(&self) -> bool {
        self.frames.is_empty()
    }
}

impl Machine<'_> {
    /// Runs one instruction of a thread that has not finished, or one whole library routine.
    pub fn step(&mut self, thread: &mut Thread) -> Result<()> {
        let pc = thread.pc;
        let outcome = self.count_step().and_then(|()| match self.symbols.undefined.get(&pc) {
            Some(name) => self.run_routine(thread, &name.clone()),
            None => self.fetch(pc).and_then(|instruction| self.execute(thread, &instruction)),
        });
        if self.trace.is_some() {
            let (place, notes) = (self.describe(pc), std::mem::take(&mut self.notes).join(", "));
            self.trace.iter_mut().for_each(|trace| trace(format!("{place:<48} {notes}").trim_end()));
        }
        outcome.map_err(|fault| {
            let callers = thread.frames.iter().skip(1).rev().take(BACKTRACE_DEPTH);
            let callers = callers.map(|frame| self.symbols.describe(frame.return_to));
            Fault { backtrace: [self.describe(pc)].into_iter().chain(callers).collect(), ..fault }
        })
    }

    /// An address, and the instruction there if one has been fetched.
    fn describe(&self, pc: u64) -> String {
        let place = self.symbols.describe(pc);
        match self.fetched.get(&pc) {
            Some(instruction) => format!("{place}: {}", instruction.text(self.simulator.subtarget)),
            None => place,
        }
    }

    /// Code cannot be written, so each instruction is decoded once.
    fn fetch(&mut self, pc: u64) -> Result<Rc<Decoded>> {
        if let Some(instruction) = self.fetched.get(&pc) {
            return Ok(instruction.clone());
        }
        let illegal = || FaultKind::NoMeaning.because("these bytes are no instruction that the features allow");
        let instruction = Rc::new(self.simulator.decoder.decode(self.spaces[0].code(pc)?).ok_or_else(illegal)?);
        self.fetched.insert(pc, instruction.clone());
        Ok(instruction)
    }

    fn execute(&mut self, thread: &mut Thread, instruction: &Decoded) -> Result<()> {
        let (simulator, stack_before) = (self.simulator, self.stack_pointer(thread));
        let info = simulator.tables.instruction(instruction.opcode);
        let (writes, transfer) = self.behave(thread, instruction)?;

        // What it clobbers, and any output that no `does` assigns, is scratch.
        let outputs = instruction.operands.iter().zip(info.operands).filter_map(|pair| match pair {
            (&Operand::Register(register, _), operand) if operand.role != Role::Use => Some(register),
            _ => None,
        });
        let written: SmallVec<[Register; 2]> = outputs.chain(info.implicit_defs.iter().copied()).collect();
        let return_address = self.return_address(thread);
        for &register in written.iter().filter(|&&register| writes.iter().all(|write| write.0 != register)) {
            let old = thread.registers.bits(simulator, register);
            thread.registers.set_bits(simulator, register, &old.forgotten());
        }
        for (register, port, value) in &writes {
            thread.registers.write(simulator, *register, value, Some(port.class));
        }

        let next = thread.pc + u64::from(info.size);
        if let Some(Transfer::Call(_)) = transfer {
            self.link(thread, next)?;
        }
        for &register in written.iter().filter(|&&register| !simulator.tables.register(register).zero) {
            let name = simulator.tables.register(register).name;
            self.note(|| format!("{name} = {}", thread.registers.bits(simulator, register)));
        }
        let link = simulator.tables.frame.return_address;
        thread.pc = match transfer {
            None => next,
            Some(Transfer::Branch) => self.branch_target(thread.pc, instruction)?,
            Some(Transfer::Jump(address) | Transfer::Call(address)) => address,
            Some(Transfer::Return) => self.unlink(thread, return_address)?,
        };
        self.release_stack(thread, stack_before);

        // A machine need not tell calls and returns from other jumps, so this goes by what they do with the link.
        let links = || {
            writes.iter().any(|(register, _, value)| Some(*register) == link && value.bits().is(next.into()).is_true())
        };
        let reads_link = || {
            instruction
                .operands
                .iter()
                .any(|it| matches!(*it, Operand::Register(register, _) if Some(register) == link))
        };
        match transfer {
            Some(Transfer::Call(_)) => self.enter(thread, next),
            Some(_) if links() => self.enter(thread, next),
            Some(Transfer::Return) => self.leave(thread, true),
            Some(Transfer::Jump(_)) => self.leave(thread, reads_link()),
            _ => Ok(()),
        }
    }

    /// Runs an instruction's `does` clauses, and gives what they write and where they pass control.
    fn behave(&mut self, thread: &mut Thread, instruction: &Decoded) -> Result<(Writes, Option<Transfer>)> {
        let simulator = self.simulator;
        let operand = |port: &Port| match port.register {
            Some(register) => Operand::Register(register, Role::Use),
            None => instruction.operands[usize::from(port.slot)],
        };
        let mut execution = Execution { machine: self, thread, transfer: None };
        let (mut writes, mut applied) = (Writes::new(), SmallVec::<[&'static [Port]; 2]>::new());
        for behaviour in simulator.semantics.does[instruction.opcode.index()] {
            let slots = |ports: &'static [Port]| ports.iter().map(|port| port.slot);
            if applied.iter().any(|&outputs| slots(outputs).eq(slots(behaviour.outputs))) {
                continue;
            }
            let mut activation = Activation::new(behaviour.accesses);
            for (slot, operand) in (0..).zip(&instruction.operands) {
                if let Operand::Immediate(number) = *operand {
                    activation.set(slot, [Value::number(Type::I64, number.into())]);
                }
            }
            if !execution.applies(&behaviour.program, &activation)? {
                continue;
            }
            for port in behaviour.inputs {
                let (ty, class) = (simulator.subtarget.fixed_type(&port.ty), Some(port.class).filter(|_| !port.raw));
                let value = match operand(port) {
                    Operand::Register(register, _) => execution.thread.registers.read(simulator, register, ty, class),
                    Operand::Immediate(number) => value_of(ty, Tracked::number(ty.bits(), number.into())),
                    _ => continue,
                };
                activation.set(port.slot, [value]);
            }
            let results = execution.run(&behaviour.program.body, &mut activation)?;
            for (port, value) in behaviour.outputs.iter().zip(results) {
                if let Operand::Register(register, _) = operand(port) {
                    writes.push((register, port, value));
                }
            }
            applied.push(behaviour.outputs);
        }
        if applied.is_empty() && !simulator.tables.object.assembly.padding.contains(&instruction.opcode) {
            let name = simulator.tables.instruction(instruction.opcode).name;
            return Err(FaultKind::NoMeaning.because(format!("no `does` says what `{name}` does here")));
        }
        Ok((writes, execution.transfer))
    }

    fn branch_target(&self, pc: u64, instruction: &Decoded) -> Result<u64> {
        let tables = self.simulator.tables;
        let mut operands = tables.instruction(instruction.opcode).operands.iter().zip(&instruction.operands);
        let distance = operands.find_map(|(info, operand)| match (info.immediate, *operand) {
            (Some(kind), Operand::Immediate(distance)) if tables.immediates[kind.index()].is_target => Some(distance),
            _ => None,
        });
        let missing = || FaultKind::NoMeaning.because("the instruction branches, but no operand is a `target`");
        Ok(pc.wrapping_add_signed(distance.ok_or_else(missing)?) & self.address_mask())
    }

    /// Makes the stack that was just given up count as never written.
    fn release_stack(&mut self, thread: &Thread, before: u64) {
        let now = self.stack_pointer(thread);
        if thread.stack.start <= before && before < now && now <= thread.stack.end {
            self.spaces[0].forget(before..now);
        }
    }
}

/// Registers, and the values that an instruction gives them.
type Writes = SmallVec<[(Register, &'static Port, Value<Tracked>); 1]>;
