//! Runs a kernel over a grid: block after block, with the waves of each taking turns and meeting at barriers.

use girih_tables::Sharing;

use super::fault::{Fault, FaultKind, Result};
use super::memory::Memory;
use super::wave::{Wave, each};
use super::{Machine, Simulator, hsa};

/// The most threads in a block.
const MAX_THREADS: u64 = 1 << 10;
/// How many steps a wave takes before the next has its turn.
const TURN: usize = 1 << 10;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// How many blocks it has along each axis.
    pub blocks: [u32; 3],
    /// How many threads each of those has.
    pub threads: [u32; 3],
    /// The bytes of shared memory that each gets, beyond those that the kernel declares.
    pub shared_bytes: u32,
}

impl Grid {
    /// So many blocks of so many threads, along the first axis.
    pub const fn linear(blocks: u32, threads: u32) -> Grid {
        Grid { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }

    pub(super) fn block_threads(&self) -> u64 {
        self.threads.iter().fold(1, |product, &size| product.saturating_mul(size.into()))
    }
}

/// The block that is running.
#[derive(Debug)]
pub struct Block {
    pub grid: Grid,
    pub id: [u32; 3],
    /// The memory of every `per_block` space.
    pub memory: Memory,
    barriers: Vec<Barrier>,
}

/// A barrier that some threads have come to.
#[derive(Debug)]
struct Barrier {
    id: u64,
    /// How many threads open it, or zero for all.
    expected: u64,
    arrived: u64,
    /// In how many of those the test held.
    count: u64,
}

impl Block {
    pub fn new(grid: Grid, id: [u32; 3]) -> Block {
        Block { grid, id, memory: Memory::default(), barriers: vec![] }
    }

    pub fn thread_id(&self, wave: &Wave, lane: usize) -> [u32; 3] {
        let (index, [x, y, _]) = (wave.index * wave.threads.len() as u32 + lane as u32, self.grid.threads);
        [index % x, index / x % y, index / x / y]
    }

    /// How many lanes of a wave are threads of the block.
    pub fn lanes_in(&self, wave: &Wave) -> usize {
        (self.grid.block_threads() as usize - wave.index as usize * wave.threads.len()).min(wave.threads.len())
    }

    pub fn arrive(&mut self, id: u64, expected: u64, count: u64) {
        match self.barriers.iter_mut().find(|barrier| barrier.id == id) {
            Some(barrier) => (barrier.arrived, barrier.count) = (barrier.arrived + 1, barrier.count + count),
            None => self.barriers.push(Barrier { id, expected, arrived: 1, count }),
        }
    }

    /// Lets go the threads at each barrier that enough have come to.
    fn open_barriers(&mut self, waves: &mut [Wave]) {
        let live: u32 = waves.iter().map(|wave| wave.live().count_ones()).sum();
        let is_full = |it: &mut Barrier| it.arrived >= if it.expected == 0 { live.into() } else { it.expected };
        for Barrier { id, count, .. } in self.barriers.extract_if(.., is_full) {
            for wave in &mut *waves {
                for lane in each(wave.waiting) {
                    if wave.threads[lane].barrier == id {
                        (wave.waiting, wave.released) = (wave.waiting & !(1 << lane), wave.released | 1 << lane);
                        wave.threads[lane].barrier = count;
                    }
                }
            }
        }
    }
}

/// A kernel with its arguments, as a format of program starts it.
pub(super) trait Kernel {
    /// The shared memory of a new block.
    fn shared_memory(&self, grid: &Grid) -> Result<Memory>;

    /// A wave of the block that is running, about to run its first instruction.
    fn wave(&self, machine: &Machine, index: u32) -> Result<Wave>;
}

impl Machine<'_> {
    /// Runs a kernel to its end. An argument is the bytes of one parameter.
    pub fn launch(&mut self, kernel: &str, grid: Grid, arguments: &[Vec<u8>]) -> Result<()> {
        if grid.blocks.contains(&0) || !(1..=MAX_THREADS).contains(&grid.block_threads()) {
            return Err(FaultKind::Input.because(format!("a grid has some blocks, of 1 to {MAX_THREADS} threads")));
        }
        match self.listing.clone() {
            Some(listing) => self.run_grid(&listing.kernel(kernel, arguments)?, grid),
            None => hsa::Dispatch::new(self, kernel, &grid, arguments).and_then(|kernel| self.run_grid(&kernel, grid)),
        }
    }

    fn run_grid(&mut self, kernel: &dyn Kernel, grid: Grid) -> Result<()> {
        let [x, y, z] = grid.blocks;
        for id in (0..z).flat_map(|z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z]))) {
            self.block = Block { memory: kernel.shared_memory(&grid)?, ..Block::new(grid, id) };
            let count = (grid.block_threads() as u32).div_ceil(self.simulator.semantics.wave_lanes);
            let mut waves = (0..count).map(|index| kernel.wave(self, index)).collect::<Result<Vec<_>>>()?;
            self.run_block(&mut waves)?;
        }
        Ok(())
    }

    fn run_block(&mut self, waves: &mut [Wave]) -> Result<()> {
        loop {
            let before = self.steps;
            for index in 0..waves.len() {
                for _ in 0..TURN {
                    if !self.step(&mut waves[index]).map_err(|fault| self.in_wave(fault, index))? {
                        break;
                    }
                }
                self.block.open_barriers(waves);
            }
            let Some(index) = waves.iter().position(|wave| !wave.is_finished()) else { return Ok(()) };
            if self.steps == before {
                let (wave, fault) =
                    (&waves[index], FaultKind::Undefined.because("threads wait for others that never come"));
                let lane = if self.simulator.layout.mask.is_some() { 0 } else { wave.live().trailing_zeros() as usize };
                return Err(self.in_wave(Fault { backtrace: vec![self.describe(wave.pcs[lane])], ..fault }, index));
            }
        }
    }

    fn in_wave(&self, fault: Fault, wave: usize) -> Fault {
        let [x, y, z] = self.block.id;
        Fault { message: format!("{}, in wave {wave} of block {x},{y},{z}", fault.message), ..fault }
    }
}

impl Simulator<'_> {
    /// The size of a window, whose multiples are the addresses at which windows begin.
    fn window_bytes(&self) -> u64 {
        if self.address_bits > 32 { 1 << 32 } else { 1 << (self.address_bits - 2) }
    }

    /// The address in the default space at which a space begins, if threads do not all share it.
    pub(super) fn window(&self, space: u8) -> Option<u64> {
        self.window_of(self.tables.spaces[usize::from(space)].sharing)
    }

    pub(super) fn window_of(&self, sharing: Sharing) -> Option<u64> {
        match sharing {
            Sharing::Device => None,
            Sharing::Block => Some(2 * self.window_bytes()),
            Sharing::Thread => Some(3 * self.window_bytes()),
        }
    }

    /// Whose memory an address of a space is in, and where.
    #[inline]
    pub(super) fn resolve(&self, space: u8, address: u64) -> (Sharing, u64) {
        if space != 0 || self.tables.spaces.len() == 1 {
            return (self.tables.spaces[usize::from(space)].sharing, address);
        }
        let offset = address & (self.window_bytes() - 1);
        let mut windows = [Sharing::Block, Sharing::Thread].into_iter();
        windows
            .find(|&it| self.window_of(it) == Some(address - offset))
            .map_or((Sharing::Device, address), |it| (it, offset))
    }
}

/// The bytes of each argument, checked against the size of its parameter. A number may be given in a wider type.
pub(super) fn fit_arguments<'a>(kernel: &str, arguments: &'a [Vec<u8>], sizes: &[u64]) -> Result<Vec<&'a [u8]>> {
    let wrong = |what: String| FaultKind::Input.because(format!("`{}` takes {what}", kernel.escape_debug()));
    if arguments.len() != sizes.len() {
        return Err(wrong(format!("{}, not {}", girih_dsl::syntax::count(sizes.len(), "argument"), arguments.len())));
    }
    let fit = |(index, (bytes, &size)): (usize, (&'a Vec<u8>, &u64))| match bytes.split_at_checked(size as usize) {
        Some((low, rest)) if [0, u8::MAX].iter().any(|fill| rest.iter().all(|byte| byte == fill)) => Ok(low),
        _ => Err(wrong(format!("{size} bytes as argument {}, not {}", index + 1, bytes.len()))),
    };
    arguments.iter().zip(sizes).enumerate().map(fit).collect()
}
