//! The simulator: runs a target's code by what each instruction `does`.
//!
//! A [`Simulator`] loads an object into a [`Machine`], which has the memory of every address space. A [`Thread`] has
//! the registers and the stack of one call into it. [`Machine::call`] runs one thread to its end; a caller that wants
//! several makes them with [`Machine::start`] and chooses which takes each [step](Machine::step).

mod calls;
mod effects;
mod fault;
mod load;
mod memory;
pub mod notation;
mod program;
mod registers;
mod thread;
mod tracked;
mod transfer;

use std::ops::Range;
use std::rc::Rc;

pub use calls::{Argument, Returns};
pub use fault::{Fault, FaultKind, Result};
use girih_dsl::semantics::Semantics;
use girih_runtime::Subtarget;
use girih_runtime::asm::{Decoded, Decoder};
use girih_tables::{ClassId, Tables};
use rustc_hash::FxHashMap;
pub use thread::Thread;

use self::load::Symbols;
use self::memory::{Memory, Permission};
use self::tracked::Tracked;
use crate::semantics::Value;
use crate::word::{Bits, Word};

/// A target under one set of features, ready to run objects.
#[derive(Debug)]
pub struct Simulator<'a> {
    subtarget: &'a Subtarget,
    tables: &'static Tables,
    semantics: &'a Semantics,
    decoder: Decoder<'a>,
}

/// What is given a line for each step.
pub type Tracer<'a> = Box<dyn FnMut(&str) + 'a>;

/// A program in memory.
pub struct Machine<'a> {
    /// The most steps that its threads may take between them.
    pub step_limit: u64,
    /// Whether it is a fault for bits that were never written to decide a branch, an address or a result.
    pub strict: bool,
    /// The size of each thread's stack. It is at most a quarter of the address space.
    pub stack_bytes: u64,
    /// The name of the convention of the program's calls.
    pub convention: &'a str,
    /// What is told of each step: its place, its instruction and what it wrote.
    pub trace: Option<Tracer<'a>>,
    simulator: &'a Simulator<'a>,
    spaces: Vec<Memory>,
    symbols: Symbols,
    fetched: FxHashMap<u64, Rc<Decoded>>,
    steps: u64,
    /// What the trace will say of this step.
    notes: Vec<String>,
}

impl<'a> Simulator<'a> {
    /// The default of [`Machine::step_limit`].
    pub const STEP_LIMIT: u64 = 10_000_000;
    /// The default of [`Machine::stack_bytes`].
    pub const STACK_BYTES: u64 = 1 << 20;

    /// A simulator for a subtarget, whose tables have to come from the same compilation as the semantics.
    pub fn new(subtarget: &'a Subtarget, semantics: &'a Semantics) -> Simulator<'a> {
        Simulator { subtarget, tables: subtarget.tables, semantics, decoder: Decoder::new(subtarget) }
    }

    /// Loads an ELF object. A symbol that it does not define may be a library routine of the description.
    pub fn load(&self, object: &[u8]) -> Result<Machine<'_>> {
        let spaces = (0..self.tables.spaces.len() as u8).map(|space| Memory::new(self.subtarget.pointer(space).bits()));
        let mut spaces: Vec<_> = spaces.collect();
        Ok(Machine {
            step_limit: Self::STEP_LIMIT,
            strict: true,
            stack_bytes: Self::STACK_BYTES,
            convention: "ccc",
            trace: None,
            simulator: self,
            symbols: load::load(self, object, &mut spaces[0])?,
            spaces,
            fetched: FxHashMap::default(),
            steps: 0,
            notes: vec![],
        })
    }

    /// For a class that is boxed, what is read from a register whose padding is wrong.
    fn unboxed(&self, class: ClassId) -> Option<u128> {
        let root = self.tables.class(class).root;
        self.semantics.boxed.iter().find(|(boxed, _)| *boxed == root).map(|&(_, otherwise)| otherwise)
    }
}

impl Machine<'_> {
    /// Runs a function to its end, and gives its results.
    pub fn call(&mut self, function: &str, arguments: &[Argument], returns: &Returns) -> Result<Vec<Value<Bits>>> {
        let mut thread = self.start(function, arguments, returns)?;
        while !thread.is_finished() {
            self.step(&mut thread)?;
        }
        self.results(&mut thread, returns)
    }

    /// Adds bytes that the program may read and write to the default address space, and gives their address.
    pub fn allocate(&mut self, bytes: &[u8], alignment: u64) -> Result<u64> {
        self.spaces[0].add(bytes, alignment, Permission::Write)
    }

    /// Bytes of the default address space: `None` for one that has a bit that was never written.
    pub fn read(&self, address: u64, count: usize) -> Result<Vec<Option<u8>>> {
        let bytes = self.spaces[0].load(address, count as u64)?;
        Ok(bytes.map(|byte| byte.known().map(|bits| bits.to_u64() as u8)).collect())
    }

    /// The addresses of a symbol that the program defines.
    pub fn symbol(&self, symbol: &str) -> Result<Range<u64>> {
        let missing = || FaultKind::Input.because(format!("the program does not define `{}`", symbol.escape_debug()));
        self.symbols.find(symbol).ok_or_else(missing)
    }

    /// How many steps its threads have taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    fn count_step(&mut self) -> Result<()> {
        if self.steps >= self.step_limit {
            return Err(FaultKind::Limit.because(format!("the program has not finished in {} steps", self.step_limit)));
        }
        self.steps += 1;
        Ok(())
    }

    /// The value of bits that matter.
    fn decided(&self, bits: &Tracked, what: &str) -> Result<u64> {
        match self.strict && bits.known().is_none() {
            true => Err(FaultKind::Unwritten.because(format!("{what} depends on bits that were never written"))),
            false => Ok(bits.bits.to_u64()),
        }
    }

    /// Where a jump to a computed address goes.
    fn jump_target(&self, address: &Tracked, what: &str) -> Result<u64> {
        Ok(self.decided(address, what)? & u64::MAX.unbounded_shl(self.simulator.semantics.ignored_jump_bits))
    }

    fn address_mask(&self) -> u64 {
        Bits::new(self.simulator.subtarget.pointer(0).bits(), -1).to_u64()
    }

    fn note(&mut self, note: impl FnOnce() -> String) {
        if self.trace.is_some() {
            self.notes.push(note());
        }
    }
}
