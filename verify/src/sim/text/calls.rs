//! Kernels and calls. Each call has registers of its own, and a frame in the thread's private memory for its
//! parameters and local variables.

use std::rc::Rc;

use super::cursor::Cursor;
use super::{DYNAMIC_SHARED, Function, Listing, Named, Variable};
use crate::sim::Machine;
use crate::sim::fault::{FaultKind, Result};
use crate::sim::grid::{Grid, Kernel, fit_arguments};
use crate::sim::memory::{Memory, Permission};
use crate::sim::registers::{Place, Registers};
use crate::sim::wave::{Wave, first_lanes};

/// The most calls that a thread may have open.
const MAX_DEPTH: usize = 1 << 12;

/// A statement that calls a function.
#[derive(Debug)]
pub struct Call {
    callee: Place,
    arguments: Vec<Variable>,
    results: Rc<[Variable]>,
}

/// A call that has not returned.
#[derive(Debug, Default)]
pub struct Activation {
    pub return_to: u64,
    /// Where the caller's registers and frame begin.
    base: usize,
    frame: u64,
    /// The callee's results, and the caller's variables that get them.
    results: Vec<Variable>,
    receivers: Rc<[Variable]>,
}

/// A kernel, with the bytes of its parameters.
pub struct Launch<'a> {
    listing: &'a Listing,
    function: &'a Function,
    arguments: Vec<&'a [u8]>,
}

impl Listing {
    /// Reads `call (results), callee, (arguments), prototype`.
    pub(super) fn call(&self, scope: usize, text: &str) -> Result<Call> {
        let mut cursor = Cursor { source: text, at: 0 };
        cursor.until(&[' ', '\t', '\n', '(']);
        let list = |cursor: &mut Cursor| {
            let mut variables = vec![];
            if cursor.eat('(') {
                while !cursor.eat(')') {
                    let Named::Frame(variable) = self.named(scope, cursor.word())? else { return None };
                    variables.push(variable);
                    cursor.eat(',');
                }
                cursor.eat(',');
            }
            Some(variables)
        };
        let mut read = || {
            let (results, callee, _) = (list(&mut cursor)?.into(), self.place(scope, cursor.word())?, cursor.eat(','));
            Some(Call { callee, arguments: list(&mut cursor)?, results })
        };
        read().ok_or_else(|| FaultKind::Input.because("a call takes a function and variables that are declared"))
    }

    pub fn kernel<'a>(&'a self, name: &str, arguments: &'a [Vec<u8>]) -> Result<Launch<'a>> {
        let function = self.functions.iter().find(|function| function.is_kernel && function.name == name);
        let function = function.ok_or_else(|| FaultKind::no_kernel(name))?;
        let sizes: Vec<_> = function.parameters.iter().map(|parameter| parameter.size).collect();
        Ok(Launch { listing: self, function, arguments: fit_arguments(name, arguments, &sizes)? })
    }
}

impl Kernel for Launch<'_> {
    fn shared_memory(&self, grid: &Grid) -> Result<Memory> {
        let mut memory = self.listing.shared.clone();
        memory.skip_to(DYNAMIC_SHARED)?;
        memory.reserve(grid.shared_bytes.into(), 1, Permission::Write).map(|_| memory)
    }

    fn wave(&self, machine: &Machine, index: u32) -> Result<Wave> {
        let simulator = machine.simulator;
        let registers = Registers::new(&simulator.layout, simulator.semantics.wave_lanes as usize, 0);
        let mut wave = Wave::new(index, self.function.entry, registers);
        let present = machine.block.lanes_in(&wave);
        wave.end(wave.all() & !first_lanes(present));
        for lane in 0..present {
            let frame = self.function.enter(&mut wave, lane, Activation::default())?;
            for (parameter, bytes) in self.function.parameters.iter().zip(&self.arguments) {
                wave.threads[lane].private.patch(parameter.at(frame), parameter.size)?.copy_from_slice(bytes);
            }
        }
        Ok(wave)
    }
}

impl Variable {
    fn at(self, frame: u64) -> u64 {
        frame + u64::from(self.offset)
    }
}

impl Function {
    /// Gives a lane this function's registers and frame, and gives the address of the frame.
    fn enter(&self, wave: &mut Wave, lane: usize, activation: Activation) -> Result<u64> {
        let (thread, file) = (&mut wave.threads[lane], &mut wave.registers.lanes[lane]);
        if thread.activations.len() == MAX_DEPTH {
            return Err(FaultKind::Limit.because(format!("more than {MAX_DEPTH} calls are open")));
        }
        thread.activations.push(Activation { base: file.base, frame: file.frame, ..activation });
        file.frame = thread.private.reserve(self.frame_bytes.into(), self.frame_alignment, Permission::Write)?;
        (file.base, wave.pcs[lane]) = (file.cells.len(), self.entry);
        file.cells.extend(&self.cells);
        Ok(file.frame)
    }
}

/// Copies variables from one frame to another. A caller may leave out the results.
fn pass(memory: &mut Memory, (from, source): (&[Variable], u64), (to, target): (&[Variable], u64)) -> Result<()> {
    for (from, to) in from.iter().zip(to) {
        if from.size != to.size && to.size != 0 {
            let (from, to) = (from.size, to.size);
            return Err(FaultKind::Convention.because(format!("a parameter of {from} bytes is passed as one of {to}")));
        }
        let bytes: Vec<_> = memory.load(from.at(source), to.size)?.collect();
        memory.store(to.at(target), bytes.into_iter())?;
    }
    Ok(())
}

impl Machine<'_> {
    pub(in crate::sim) fn call_listed(&self, wave: &mut Wave, lane: usize, call: &Call, return_to: u64) -> Result<()> {
        let address = self.decided(wave.registers.cell(lane, call.callee, 0), "the target of a call")?;
        let functions = self.listing.as_ref().map_or(&[][..], |listing| &listing.functions);
        let Ok(index) = functions.binary_search_by_key(&address, |function| function.entry) else {
            return Err(match self.symbols.undefined.get(&address) {
                Some(name) => FaultKind::NoMeaning.because(format!("the program does not define `{name}`")),
                None => FaultKind::Access.because(format!("there is no function at {address:#x}")),
            });
        };
        let (function, caller) = (&functions[index], wave.registers.lanes[lane].frame);
        if function.parameters.len() != call.arguments.len() {
            return Err(FaultKind::Convention.because(format!("`{}` has other parameters", function.name)));
        }
        let (results, receivers) = (function.results.clone(), call.results.clone());
        let frame =
            function.enter(wave, lane, Activation { return_to, results, receivers, ..Activation::default() })?;
        pass(&mut wave.threads[lane].private, (&call.arguments, caller), (&function.parameters, frame))
    }

    /// Ends a lane's last call, and gives the address to go on at.
    pub(in crate::sim) fn return_listed(&self, wave: &mut Wave, lane: usize) -> Result<u64> {
        let (thread, file) = (&mut wave.threads[lane], &mut wave.registers.lanes[lane]);
        let Activation { return_to, base, frame, results, receivers } = thread.activations.pop().unwrap_or_default();
        pass(&mut thread.private, (&results, file.frame), (&receivers, frame))?;
        thread.private.release(file.frame);
        file.cells.truncate(file.base);
        (file.base, file.frame) = (base, frame);
        Ok(return_to)
    }
}
