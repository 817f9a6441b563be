//! Runs one program in the simulator and in the reference, and compares what they leave in its buffer.

use std::cell::Cell;

use fastrand::Rng;
use girih_tables::Type;

use super::bench::Bench;
use super::kernel::Kernel;
use super::program::{Field, Program};
use super::reference::{Module, Outcome, Stop};
use super::values;
use crate::semantics::{Float, Lane, Value};
use crate::sim::{Argument, Fault, FaultKind, Grid, Machine, Returns, Simulator};
use crate::word::{Bits, Word, ieee};

/// What lies between the fields of a buffer.
const FILLER: u8 = 0xa5;
const MAX_STEPS: u64 = 1 << 22;
/// There a wide division has more words, and more of them are spilled.
const MAX_STEPS_ON_NARROW_MACHINES: u64 = 8 * MAX_STEPS;
/// On types up to this size, only wrong code takes so many steps.
const MAX_QUICK_BITS: u32 = 512;
/// Where a run on larger types is given up.
const MAX_STEPS_ON_HUGE_TYPES: u64 = 1 << 19;

/// The value of each of a program's fields, for one lane after another.
pub type Inputs = Vec<Value<Bits>>;

/// What one run shows.
pub enum Finding {
    /// The two agree, in so many lanes.
    Agreed(usize),
    /// Nothing: it has undefined behaviour, or every result is poison.
    Nothing,
    /// Nothing, and nor would any other run, for this reason.
    Unrunnable(String),
    /// They differ like this.
    Differs(String),
}

/// A program, ready to run both ways.
pub struct Trial<'a> {
    pub program: &'a Program,
    object: &'a [u8],
    simulator: &'a Simulator<'a>,
    reference: Module<'a>,
    kernel: Option<Kernel>,
    pointer: Type,
    big_endian: bool,
    /// The simulator's steps in all runs so far.
    pub steps: Cell<u64>,
}

impl<'a> Trial<'a> {
    /// Takes a program and the object that it compiles to.
    pub fn new(
        bench: &Bench<'a>,
        simulator: &'a Simulator<'a>,
        program: &'a Program,
        object: &'a [u8],
        seed: u64,
    ) -> Result<Trial<'a>, String> {
        let reference = Module::read(&program.text, bench.subtarget).map_err(|error| error.to_string())?;
        let (pointer, big_endian) = (bench.subtarget.pointer(0), bench.subtarget.tables.big_endian);
        Ok(Trial {
            program,
            object,
            simulator,
            reference,
            kernel: Kernel::new(bench.subtarget, seed),
            pointer,
            big_endian,
            steps: Cell::new(0),
        })
    }

    fn is_narrow(&self) -> bool {
        self.pointer.bits() < 32
    }

    fn has_huge_types(&self) -> bool {
        self.program.fields.iter().any(|field| field.ty.bits() > MAX_QUICK_BITS)
    }

    fn lanes(&self) -> usize {
        self.kernel.map_or(1, |kernel| kernel.lanes(self.program))
    }

    /// Edge and random values. Fields of one type are often equal, which random values would never be.
    pub fn inputs(&self, rng: &mut Rng) -> Inputs {
        let mut inputs = Inputs::new();
        for field in (0..self.lanes()).flat_map(|_| &self.program.fields) {
            let same = inputs.iter().rfind(|earlier| earlier.ty == field.ty).filter(|_| rng.u32(..8) == 0);
            inputs.push(same.cloned().unwrap_or_else(|| values::value(rng, field.ty)));
        }
        inputs
    }

    /// Runs the program both ways.
    pub fn run(&self, inputs: &Inputs) -> Finding {
        self.try_run(inputs).unwrap_or_else(|fault| match fault.kind {
            FaultKind::NoMeaning => Finding::Unrunnable(fault.to_string()),
            // With no backtrace, it never began.
            FaultKind::Limit if fault.backtrace.is_empty() && self.is_narrow() => {
                Finding::Unrunnable("it does not fit in the address space".to_owned())
            }
            FaultKind::Limit if self.has_huge_types() => Finding::Unrunnable(format!(
                "its types are so large that it takes over {MAX_STEPS_ON_HUGE_TYPES} steps"
            )),
            _ => Finding::Differs(format!("the simulator stopped: {fault}")),
        })
    }

    /// What a lane's buffer begins as. A uniform field has the first lane's value.
    fn buffer(&self, inputs: &Inputs, lane: usize) -> Vec<u8> {
        let (fields, mut buffer) = (&self.program.fields, vec![FILLER; self.program.stride() as usize]);
        for (index, field) in fields.iter().enumerate() {
            let lane = if self.kernel.is_some_and(|kernel| kernel.is_uniform(field)) { 0 } else { lane };
            buffer[field.bytes()].copy_from_slice(&inputs[lane * fields.len() + index].to_plain_bytes(self.big_endian));
        }
        buffer
    }

    fn try_run(&self, inputs: &Inputs) -> Result<Finding, Fault> {
        let (mut machine, stride) = (self.simulator.load(self.object)?, self.program.stride() as usize);
        let address = machine.allocate(&vec![FILLER; self.lanes() * stride], self.program.alignment.max(1).into())?;

        // Only the lanes whose behaviour is defined take part.
        let mut expected = vec![];
        for lane in 0..self.lanes() {
            let (buffer, address) = (self.buffer(inputs, lane), address + (expected.len() * stride) as u64);
            let evaluate = |contrary| self.reference.run(Program::ENTRY, address, &buffer, contrary);
            match evaluate(false)
                .and_then(|usual| Ok((if usual.chose { evaluate(true)? } else { usual.clone() }, usual)))
            {
                Ok((contrary, usual)) => expected.push((lane, address, usual, contrary)),
                Err(Stop::Undefined) => continue,
                Err(Stop::Trap) => {
                    machine.write(address, &buffer)?;
                    return match self.simulate(&mut machine, address, 1, inputs) {
                        Err(fault) if fault.kind == FaultKind::Trap => Ok(Finding::Agreed(1)),
                        outcome => outcome.map(|()| Finding::Differs("it returns, and should trap".to_owned())),
                    };
                }
                Err(Stop::NoMeaning) => return Ok(Finding::Unrunnable("the op has no reference meaning".to_owned())),
            }
            machine.write(address, &buffer)?;
        }
        if expected.is_empty() {
            return Ok(Finding::Nothing);
        }
        let most = if self.is_narrow() { MAX_STEPS_ON_NARROW_MACHINES } else { MAX_STEPS };
        machine.step_limit = if self.has_huge_types() { MAX_STEPS_ON_HUGE_TYPES } else { most };
        machine.strict = expected.iter().all(|(_, _, usual, _)| !usual.arbitrary);
        self.simulate(&mut machine, address, expected.len(), inputs)?;
        self.steps.set(self.steps.get() + machine.steps());

        let byte = |byte: Option<u8>| Lane {
            bits: Bits::new(8, byte.unwrap_or(0).into()),
            poison: Bits::truth(byte.is_none()),
        };
        let mut agreed = 0;
        for (lane, address, usual, contrary) in expected {
            let actual: Vec<_> = machine.read(address, stride)?.into_iter().map(byte).collect();
            match self.compare(&usual, &contrary, &actual) {
                Finding::Differs(how) if self.lanes() > 1 => {
                    return Ok(Finding::Differs(format!("in lane {lane}, {how}")));
                }
                Finding::Agreed(lanes) => agreed += lanes,
                Finding::Nothing => {}
                other => return Ok(other),
            }
        }
        Ok(if agreed == 0 { Finding::Nothing } else { Finding::Agreed(agreed) })
    }

    /// Runs the program on so many buffers, from one address on.
    fn simulate(&self, machine: &mut Machine, address: u64, lanes: usize, inputs: &Inputs) -> Result<(), Fault> {
        let pointer = |address: u64| Value::number(self.pointer, address.into());
        if self.kernel.is_none() {
            return machine.call(Program::ENTRY, &[Argument::plain(pointer(address))], &Returns::default()).map(drop);
        }
        let copy = machine.allocate(&self.buffer(inputs, 0), self.program.alignment.max(1).into())?;
        let arguments =
            [address, copy, machine.allocate(&[0; 4], 4)?].map(|it| pointer(it).to_plain_bytes(self.big_endian));
        machine.launch(Program::ENTRY, Grid::linear(1, lanes as u32), &arguments)
    }

    fn compare(&self, usual: &Outcome, contrary: &Outcome, actual: &[Lane<Bits>]) -> Finding {
        let mut is_open = false;
        for field in &self.program.fields {
            let [expected, other, actual] = [&usual.bytes, &contrary.bytes, actual]
                .map(|bytes| Value::from_bytes(field.ty, &bytes[field.bytes()], self.big_endian));
            let is_nan =
                |lane: &Lane<Bits>| field.ty.is_float() && Float::new(field.ty.scalar(), &lane.bits).is_nan().is_set();
            let mut compared = 0;
            for ((x, y), found) in expected.lanes.iter().zip(&other.lanes).zip(&actual.lanes) {
                if x.poison.is_set() || y.poison.is_set() || (x != y && usual.arbitrary) {
                    continue;
                }
                // The simulator tells unwritten bits by the byte, which an arbitrary lane may share with this one.
                if found.poison.is_set()
                    && usual.arbitrary
                    && field.ty.is_vector()
                    && !field.ty.width().is_multiple_of(8)
                {
                    continue;
                }
                compared += 1;
                // Only one of two allowed results may be a NaN, as when a product overflows unless it is fused.
                let allows_any_nan = x != y && (is_nan(x) || is_nan(y));
                let is_near = || {
                    let [x, found] = [x, found].map(|lane| ieee::to_f64(field.ty.scalar(), &lane.bits));
                    (x - found).abs() < usual.tolerance * x.abs().max(1.0)
                };
                let is_allowed =
                    allows_any_nan && is_nan(found) || self.kernel.is_some() && field.ty.is_float() && is_near();
                if found != x && found != y && (!is_allowed || found.poison.is_set()) {
                    return Finding::Differs(format!("`%{}` is {actual}, and should be {expected}", field.name));
                }
            }
            is_open |= compared == 0;
        }
        let is_gap = |at: usize| !self.program.fields.iter().any(|field| field.bytes().contains(&at));
        match (0..actual.len())
            .find(|&at| actual[at] != usual.bytes[at] && !usual.bytes[at].poison.is_set() && is_gap(at))
        {
            Some(at) => Finding::Differs(format!("byte {at} is {}, and should be {}", actual[at], usual.bytes[at])),
            None if is_open => Finding::Nothing,
            None => Finding::Agreed(1),
        }
    }

    /// Sets to zero every input that a difference does not need, and describes the run that is left.
    pub fn explain(&self, mut inputs: Inputs, mut difference: String) -> String {
        for index in 0..inputs.len() {
            let zero = Value::number(inputs[index].ty, 0);
            let before = std::mem::replace(&mut inputs[index], zero);
            match self.run(&inputs) {
                Finding::Differs(now) => difference = now,
                _ => inputs[index] = before,
            }
        }
        let is_needed =
            |(_, (_, value)): &(usize, (&Field, &Value<Bits>))| value.lanes.iter().any(|it| it.bits.is_set());
        let describe =
            |(index, (field, value)): (usize, (&Field, &Value<Bits>))| match index / self.program.fields.len() {
                lane if self.lanes() > 1 => format!("%{} = {value} in lane {lane}, ", field.name),
                _ => format!("%{} = {value}, ", field.name),
            };
        let needed: String =
            self.program.fields.iter().cycle().zip(&inputs).enumerate().filter(is_needed).map(describe).collect();
        format!(
            "{difference}, with {needed}{}",
            if needed.is_empty() { "every input zero" } else { "and the rest zero" }
        )
    }
}
