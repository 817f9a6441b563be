//! One step of a wave: fetch an instruction, play its tape, and follow jumps, calls and returns.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use girih_runtime::asm::Decoded;
use girih_runtime::mir::Operand;
use girih_tables::{Opcode, Register, Role};
use smallvec::SmallVec;

use super::Machine;
use super::fault::{Fault, FaultKind, Result};
use super::registers::Place;
use super::tape::{Key, Player, Shape, Tape, Transfer};
use super::text::Call;
use super::wave::{Lanes, Wave, each};
use crate::word::Word;

/// The most callers that a fault lists.
const BACKTRACE_DEPTH: usize = 8;

/// What is at an address, ready to run.
#[derive(Debug)]
pub struct Fetched {
    /// The register that has to hold this truth value for it to run.
    pub guard: Option<(Place, bool)>,
    pub size: u64,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Instruction(Instruction),
    Call(Call),
}

#[derive(Debug)]
pub struct Instruction {
    tape: Arc<Tape>,
    /// The rounding mode that the tape is for.
    rounding: u64,
    /// Its operands, and then the registers that it uses and clobbers.
    places: SmallVec<[Place; 4]>,
    /// Where it branches to.
    target: Option<u64>,
    /// How many cells a lane needs for its operands.
    reach: usize,
    /// The slots that it writes, each with the register if that is a real one.
    written: SmallVec<[(usize, Option<Register>); 2]>,
    /// Whether an operand is the register for the return address.
    names_link: bool,
    is_unmasked: bool,
}

impl Machine<'_> {
    /// Runs one instruction of a wave, or one whole library routine. Gives whether any lane could run.
    pub fn step(&mut self, wave: &mut Wave) -> Result<bool> {
        let Some((pc, group)) = wave.next_group(self.simulator.layout.mask.is_some()) else { return Ok(false) };
        let outcome = self.count_step().and_then(|()| match self.symbols.undefined.get(&pc) {
            Some(name) => self.run_routine(wave, &name.clone()),
            None => self.fetch(pc, wave.rounding).and_then(|fetched| self.execute(wave, pc, group, &fetched)),
        });
        if self.trace.is_some() {
            let (place, notes) = (self.describe(pc), std::mem::take(&mut self.notes).join(", "));
            let who = if wave.threads.len() > 1 { format!("{} {:#x} ", wave.index, group) } else { String::new() };
            self.trace.iter_mut().for_each(|trace| trace(format!("{who}{place:<48} {notes}").trim_end()));
        }
        outcome.map(|()| true).map_err(|fault| {
            let activations = wave.threads[group.trailing_zeros() as usize].activations.iter().skip(1);
            let callers = wave.frames.iter().skip(1).map(|it| it.return_to).chain(activations.map(|it| it.return_to));
            let callers = callers.rev().take(BACKTRACE_DEPTH).map(|address| self.symbols.describe(address));
            Fault { backtrace: [self.describe(pc)].into_iter().chain(callers).collect(), ..fault }
        })
    }

    /// An address, and the instruction there if there is one.
    pub(super) fn describe(&self, pc: u64) -> String {
        let text = match &self.listing {
            Some(listing) => listing.text(pc),
            None => self.decode(pc).ok().map(|decoded| decoded.text(self.simulator.subtarget)),
        };
        self.symbols.describe(pc) + &text.map_or(String::new(), |text| format!(": {text}"))
    }

    fn decode(&self, pc: u64) -> Result<Decoded> {
        let illegal = || FaultKind::Undefined.because("these bytes are no instruction that the features allow");
        self.simulator.decoder.decode(self.memory.code(pc)?).ok_or_else(illegal)
    }

    /// Code cannot be written, so each instruction is decoded once for as long as the rounding mode lasts.
    fn fetch(&mut self, pc: u64, rounding: u64) -> Result<Rc<Fetched>> {
        let is_stale =
            |fetched: &Fetched| matches!(&fetched.action, Action::Instruction(it) if it.rounding != rounding);
        if let Some(fetched) = self.fetched.get(&pc).filter(|fetched| !is_stale(fetched)) {
            return Ok(fetched.clone());
        }
        let fetched = Rc::new(match &self.listing {
            Some(listing) => listing.fetch(self, pc, rounding)?,
            None => self.fetch_bytes(pc, rounding)?,
        });
        self.fetched.insert(pc, fetched.clone());
        Ok(fetched)
    }

    fn fetch_bytes(&self, pc: u64, rounding: u64) -> Result<Fetched> {
        let (simulator, decoded) = (self.simulator, self.decode(pc)?);
        let register =
            |operand: &Operand| if let Operand::Register(register, _) = *operand { Some(register) } else { None };
        let places = decoded.operands.iter().map(|operand| match *operand {
            Operand::Immediate(number) => Place::Number(number),
            _ => register(operand).map_or(Place::Number(0), |register| simulator.layout.place(register)),
        });
        let mut instruction = self.instruction(decoded.opcode, places.collect(), rounding)?;
        instruction.target = instruction.target.map(|distance| pc.wrapping_add(distance) & self.address_mask());
        let link = simulator.tables.frame.return_address;
        instruction.names_link = link.is_some() && decoded.operands.iter().any(|operand| register(operand) == link);
        for (slot, written) in &mut instruction.written {
            *written = written.or_else(|| register(&decoded.operands[*slot]));
        }
        let size = decoded.size.into();
        Ok(Fetched { guard: None, size, action: Action::Instruction(instruction) })
    }

    /// An instruction on these operands. Its target is the number that it is given as one.
    pub(super) fn instruction(
        &self,
        opcode: Opcode,
        mut places: SmallVec<[Place; 4]>,
        rounding: u64,
    ) -> Result<Instruction> {
        let (simulator, mut target) = (self.simulator, None);
        let info = simulator.tables.instruction(opcode);
        let outputs = (0..places.len()).filter(|&slot| info.operands[slot].role != Role::Use).map(|slot| (slot, None));
        let clobbered = (places.len() + info.implicit_uses.len()..).zip(info.implicit_defs.iter().copied().map(Some));
        let written = outputs.chain(clobbered).collect();
        places.extend(info.implicit_uses.iter().chain(info.implicit_defs).map(|&it| simulator.layout.place(it)));

        let shape = |(slot, place): (usize, &Place)| match (*place, info.operands.get(slot)) {
            (Place::Register(_, form), _) => Shape::Register(form),
            (Place::Number(number), Some(operand)) if let (None, Some(kind)) = (operand.class, operand.immediate) => {
                if simulator.tables.immediates[kind.index()].is_target {
                    target = Some(number as u64);
                    Shape::Number
                } else {
                    Shape::Constant(number)
                }
            }
            _ => Shape::Number,
        };
        let tape =
            simulator.tape(Key { opcode, rounding, operands: places.iter().enumerate().map(shape).collect() })?;
        let reach = |place: &Place| match *place {
            Place::Register(first, form) if !form.per_wave => (first + form.count) as usize,
            _ => 0,
        };
        let reach = places.iter().map(reach).max().unwrap_or(0);
        Ok(Instruction {
            tape,
            rounding,
            places,
            target,
            reach,
            written,
            names_link: false,
            is_unmasked: info.unmasked,
        })
    }

    fn execute(&mut self, wave: &mut Wave, pc: u64, group: Lanes, fetched: &Fetched) -> Result<()> {
        let (next, mut lanes) = (pc + fetched.size, group);
        if let Some((guard, wanted)) = fetched.guard {
            for lane in each(group) {
                if self.decided(wave.registers.cell(lane, guard, 0), "a branch")? != u64::from(wanted) {
                    (wave.pcs[lane], lanes) = (next, lanes & !(1 << lane));
                }
            }
        }
        match &fetched.action {
            _ if lanes == 0 => Ok(()),
            Action::Call(call) => each(lanes).try_for_each(|lane| self.call_listed(wave, lane, call, next)),
            Action::Instruction(instruction) if wave.frames.is_empty() => {
                self.run_in_grid(wave, instruction, lanes, pc..next)
            }
            Action::Instruction(instruction) => self.run_in_call(wave, instruction, pc..next),
        }
    }

    /// Plays an instruction's tape in those of some lanes that it is for. Gives whether it ran to its end.
    fn play(&mut self, wave: &mut Wave, instruction: &Instruction, lanes: Lanes, pc: u64) -> Result<bool> {
        let Instruction { tape, places, .. } = instruction;
        if instruction.reach > wave.registers.lanes[lanes.trailing_zeros() as usize].cells.len() {
            return Err(FaultKind::Convention.because("the kernel uses more registers than it asks for"));
        }
        let (running, active) = match self.simulator.layout.mask.map(|mask| wave.registers.cell(0, mask, 0)) {
            None => (lanes, lanes),
            Some(mask) if !tape.is_per_lane => (1, mask.bits),
            Some(mask) => {
                let active = self.decided(mask, "the execution mask")? & lanes;
                (if instruction.is_unmasked { lanes } else { active }, active)
            }
        };
        let has_run = Player { machine: self, wave, tape, places, pc, running, active }.play()?;
        for &(slot, register) in instruction.written.iter().filter(|_| has_run && self.trace.is_some()) {
            let Place::Register(_, form) = places[slot] else { continue };
            let values =
                each(if form.per_wave { 1 } else { running }).map(|lane| wave.registers.get(lane, places[slot]));
            let name = register.map_or("", |register| self.simulator.tables.register(register).name);
            self.notes.push(values.fold(format!("{name} ="), |note, value| format!("{note} {value}")));
        }
        Ok(has_run)
    }

    fn run_in_grid(&mut self, wave: &mut Wave, instruction: &Instruction, lanes: Lanes, at: Range<u64>) -> Result<()> {
        if !self.play(wave, instruction, lanes, at.start)? {
            return Ok(());
        }
        let is_lockstep = self.simulator.layout.mask.is_some();
        for lane in each(if is_lockstep { 1 } else { lanes }) {
            wave.pcs[lane] = match wave.threads[lane].transfer.take() {
                None => at.end,
                Some((Transfer::Branch, _)) => instruction.branch_target()?,
                Some((Transfer::Jump, address)) => address,
                Some((Transfer::Call, address)) => self.link(wave, at.end).map(|()| address)?,
                Some((Transfer::Return, _)) if wave.threads[lane].activations.len() > 1 => {
                    self.return_listed(wave, lane)?
                }
                Some((Transfer::Return, _)) if let Some(link) = self.return_address(wave) => {
                    self.unlink(wave, Some(link))?
                }
                Some((Transfer::Return | Transfer::End, _)) => {
                    wave.end(if is_lockstep { lanes } else { 1 << lane });
                    at.start
                }
            };
        }
        Ok(())
    }

    /// Runs an instruction of a wave of one, and holds calls to their convention.
    fn run_in_call(&mut self, wave: &mut Wave, instruction: &Instruction, at: Range<u64>) -> Result<()> {
        let (stack_before, next) = (self.stack_pointer(wave), at.end);
        let return_address = instruction.tape.returns.then(|| self.return_address(wave)).flatten();
        self.play(wave, instruction, 1, at.start)?;
        let transfer = wave.threads[0].transfer.take();
        wave.pcs[0] = match transfer {
            None => next,
            Some((Transfer::Branch, _)) => instruction.branch_target()?,
            Some((Transfer::Jump, address)) => address,
            Some((Transfer::Call, address)) => self.link(wave, next).map(|()| address)?,
            Some((Transfer::Return, _)) => self.unlink(wave, return_address)?,
            Some((Transfer::End, _)) => return Err(FaultKind::Trap.because("the thread ended without returning")),
        };
        self.release_stack(wave, stack_before);

        // A machine need not tell calls and returns from other jumps, so this goes by what they do with the link.
        let links = || {
            let link = self.simulator.tables.frame.return_address;
            instruction.written.iter().any(|&(_, register)| register == link)
                && self.return_address(wave).is_some_and(|address| address.is(next.into()).is_true())
        };
        match transfer {
            Some((Transfer::Call, _)) => self.enter(wave, next),
            Some(_) if links() => self.enter(wave, next),
            Some((Transfer::Return, _)) => self.leave(wave, true),
            Some((Transfer::Jump, _)) => self.leave(wave, instruction.names_link),
            _ => Ok(()),
        }
    }

    /// Makes the stack that was just given up count as never written.
    fn release_stack(&mut self, wave: &Wave, before: u64) {
        let now = self.stack_pointer(wave);
        if wave.stack.start <= before && before < now && now <= wave.stack.end {
            self.memory.forget(before..now);
        }
    }
}

impl Instruction {
    fn branch_target(&self) -> Result<u64> {
        self.target
            .ok_or_else(|| FaultKind::NoMeaning.because("the instruction branches, but no operand is a `target`"))
    }
}
