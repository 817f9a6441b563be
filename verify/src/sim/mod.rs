//! The simulator: runs a target's code by what each instruction `does`.
//!
//! A [`Simulator`] loads a program into a [`Machine`], which has its memory. A [`Wave`] has the registers of some
//! threads. [`Machine::launch`] runs a kernel over a [`Grid`], and [`Machine::call`] runs one function as a wave of
//! one; a caller that wants several makes them with [`Machine::start`] and chooses which takes each
//! [step](Machine::step).

mod calls;
mod fault;
mod grid;
mod hsa;
mod load;
mod memory;
pub mod notation;
mod registers;
mod step;
mod tape;
mod text;
mod tracked;
mod transfer;
mod wave;

use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use calls::{Argument, Returns};
pub use fault::{Fault, FaultKind, Result};
use girih_dsl::semantics::Semantics;
use girih_runtime::Subtarget;
use girih_runtime::asm::Decoder;
use girih_runtime::emit::FileType;
use girih_tables::Tables;
pub use grid::Grid;
use rustc_hash::FxHashMap;
pub use wave::Wave;

use self::grid::Block;
use self::load::Symbols;
use self::memory::{Memory, Permission};
use self::registers::Layout;
use self::step::Fetched;
use self::tape::{Key, Recorder, Tape, Wires};
use self::text::{Listing, Spellings};
use self::tracked::Cell;
use crate::semantics::Value;
use crate::word::{Bits, Word};

/// Where the memory of a grid with wide addresses begins, so that their high halves matter.
const HIGH_MEMORY: u64 = 5 << 32;
/// The most tapes that are kept.
const MAX_TAPES: usize = 1 << 16;

/// A target under one set of features, ready to run programs.
#[derive(Debug)]
pub struct Simulator<'a> {
    subtarget: &'a Subtarget,
    tables: &'static Tables,
    semantics: &'a Semantics,
    /// The width of an address in the default space.
    address_bits: u32,
    layout: Layout,
    decoder: Decoder<'a>,
    spellings: OnceLock<Spellings>,
    tapes: Mutex<FxHashMap<Key, Arc<Tape>>>,
}

/// What is given a line for each step.
pub type Tracer<'a> = Box<dyn FnMut(&str) + 'a>;

/// A program in memory.
pub struct Machine<'a> {
    /// The most steps that its waves may take between them.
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
    /// The memory that all threads share.
    memory: Memory,
    block: Block,
    symbols: Symbols,
    /// The program, if it is text; or else what its object says of its kernels.
    listing: Option<Rc<Listing>>,
    kernels: Vec<rmpv::Value>,
    fetched: FxHashMap<u64, Rc<Fetched>>,
    wires: Wires,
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
        Simulator {
            subtarget,
            tables: subtarget.tables,
            semantics,
            address_bits: subtarget.pointer(0).bits(),
            layout: Layout::new(subtarget),
            decoder: Decoder::new(subtarget),
            spellings: OnceLock::new(),
            tapes: Mutex::default(),
        }
    }

    /// Whether its programs are kernels that are launched, and not functions that are called.
    pub fn has_grids(&self) -> bool {
        self.semantics.wave_lanes > 1
    }

    /// The form in which a target's programs are loaded: text, if no encoding has room for its registers.
    pub fn file_type(tables: &Tables) -> FileType {
        if tables.classes.iter().any(|class| class.virtual_prefix.is_some()) {
            FileType::Assembly
        } else {
            FileType::Object
        }
    }

    /// Loads an ELF object, or the text of a program that has no other form. A symbol that an object does not define
    /// may be a library routine of the description.
    pub fn load(&self, program: &[u8]) -> Result<Machine<'_>> {
        let base = if self.has_grids() && self.address_bits > 32 { HIGH_MEMORY } else { 0 };
        let mut memory = Memory::new(self.address_bits, base);
        let (listing, symbols) = match Self::file_type(self.tables) == FileType::Assembly {
            true => Listing::read(self, &String::from_utf8_lossy(program), &mut memory)
                .map(|(listing, symbols)| (Some(Rc::new(listing)), symbols))?,
            false => (None, load::load(self, program, &mut memory)?),
        };
        Ok(Machine {
            step_limit: Self::STEP_LIMIT,
            strict: true,
            stack_bytes: Self::STACK_BYTES,
            convention: "ccc",
            trace: None,
            simulator: self,
            memory,
            block: Block::new(Grid::linear(1, 1), [0; 3]),
            symbols,
            listing,
            kernels: hsa::kernels(program),
            fetched: FxHashMap::default(),
            wires: Wires::default(),
            steps: 0,
            notes: vec![],
        })
    }

    fn spellings(&self) -> &Spellings {
        self.spellings.get_or_init(|| Spellings::new(self.subtarget, self.semantics))
    }

    fn tape(&self, key: Key) -> Result<Arc<Tape>> {
        let tapes = || self.tapes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tape) = tapes().get(&key) {
            return Ok(tape.clone());
        }
        let tape = Arc::new(Recorder::instruction(self, &key)?);
        let mut tapes = tapes();
        if tapes.len() == MAX_TAPES {
            tapes.clear();
        }
        Ok(tapes.entry(key).or_insert(tape).clone())
    }
}

impl Machine<'_> {
    /// What loaded it.
    pub fn simulator(&self) -> &Simulator<'_> {
        self.simulator
    }

    /// Runs a function to its end, and gives its results.
    pub fn call(&mut self, function: &str, arguments: &[Argument], returns: &Returns) -> Result<Vec<Value<Bits>>> {
        let mut wave = self.start(function, arguments, returns)?;
        while !wave.is_finished() {
            self.step(&mut wave)?;
        }
        self.results(&mut wave, returns)
    }

    /// Adds bytes that the program may read and write to the default address space, and gives their address.
    pub fn allocate(&mut self, bytes: &[u8], alignment: u64) -> Result<u64> {
        self.memory.add(bytes, alignment, Permission::Write)
    }

    /// Changes bytes of the default address space.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.patch(address, bytes.len() as u64).map(|place| place.copy_from_slice(bytes))
    }

    /// Bytes of the default address space: `None` for one that has a bit that was never written.
    pub fn read(&self, address: u64, count: usize) -> Result<Vec<Option<u8>>> {
        let bytes = self.memory.load(address, count as u64)?;
        Ok(bytes.map(|byte| byte.known().map(|bits| bits.to_u64() as u8)).collect())
    }

    /// The addresses of a symbol that the program defines.
    pub fn symbol(&self, symbol: &str) -> Result<Range<u64>> {
        let missing = || FaultKind::Input.because(format!("the program does not define `{}`", symbol.escape_debug()));
        self.symbols.find(symbol).ok_or_else(missing)
    }

    /// How many steps its waves have taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    fn count_step(&mut self) -> Result<()> {
        if self.steps >= self.step_limit {
            return Err(FaultKind::Limit.because(format!("the program has not finished in {} steps", self.steps)));
        }
        self.steps += 1;
        Ok(())
    }

    /// The value of bits that matter.
    #[inline]
    fn decided(&self, cell: Cell, what: &str) -> Result<u64> {
        match self.strict && cell.unwritten != 0 {
            true => Err(FaultKind::Unwritten.because(format!("{what} depends on bits that were never written"))),
            false => Ok(cell.bits),
        }
    }

    /// Where a jump to a computed address goes.
    fn jump_target(&self, address: Cell, what: &str) -> Result<u64> {
        Ok(self.decided(address, what)? & u64::MAX.unbounded_shl(self.simulator.semantics.ignored_jump_bits))
    }

    fn address_mask(&self) -> u64 {
        Bits::new(self.simulator.address_bits, -1).to_u64()
    }

    fn note(&mut self, note: impl FnOnce() -> String) {
        if self.trace.is_some() {
            self.notes.push(note());
        }
    }
}
