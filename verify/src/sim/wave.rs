//! A wave: threads that run together, and which of them go next.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calls::Frame;
use super::memory::Memory;
use super::registers::Registers;
use super::tape::Transfer;
use super::text::Activation;
use super::tracked::Cell;

/// How `get_rounding` numbers rounding to the nearest.
const TO_NEAREST: u64 = 1;
/// Out of so many steps, a few go to some other lane than the hindmost, which may be spinning on a lock.
const ROUND: u64 = 1 << 12;
const DETOUR: u64 = 1 << 6;

/// A set of lanes, with a bit for each.
pub type Lanes = u64;

/// The members of a set.
#[inline]
pub fn each(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

/// The set of the first so many lanes.
pub fn first_lanes(count: usize) -> Lanes {
    Lanes::MAX.unbounded_shr(Lanes::BITS - count as u32)
}

/// Threads that run together, and all that is private to them. A call on a CPU is a wave of one.
#[derive(Debug)]
pub struct Wave {
    /// Its place in its block.
    pub(super) index: u32,
    /// Each thread's program counter. Under an execution mask, only the first counts.
    pub(super) pcs: Vec<u64>,
    pub(super) threads: Vec<Thread>,
    pub(super) registers: Registers,
    /// What `get_rounding` reads.
    pub(super) rounding: u64,
    pub(super) ended: Lanes,
    /// The lanes that wait at a barrier, and those that it has let go and that have yet to pass it.
    pub(super) waiting: Lanes,
    pub(super) released: Lanes,
    /// The lanes that wait for others to come to their instruction.
    pub(super) converging: Lanes,
    /// If it is a call, its stack, and the calls that have not returned, itself first.
    pub(super) stack: Range<u64>,
    pub(super) frames: Vec<Frame>,
    /// Where the results of the first call go, if not in registers.
    pub(super) result_address: Option<u64>,
    steps: u64,
}

/// What one lane has besides registers.
#[derive(Debug, Default)]
pub struct Thread {
    /// The memory of every `per_thread` space.
    pub private: Memory,
    /// What `state` reads.
    pub state: FxHashMap<u64, Cell>,
    /// Where the last instruction passed control, and to what address if it computed one.
    pub transfer: Option<(Transfer, u64)>,
    /// The barrier that it waits at, and then the count that it gets from it.
    pub barrier: u64,
    /// The calls that have not returned, in a program that is text.
    pub activations: Vec<Activation>,
}

impl Wave {
    /// A wave whose threads are all about to run one instruction.
    pub(super) fn new(index: u32, pc: u64, registers: Registers) -> Wave {
        let count = registers.lanes.len();
        Wave {
            index,
            pcs: vec![pc; count],
            threads: (0..count).map(|_| Thread::default()).collect(),
            registers,
            rounding: TO_NEAREST,
            ended: 0,
            waiting: 0,
            released: 0,
            converging: 0,
            stack: 0..0,
            frames: vec![],
            result_address: None,
            steps: 0,
        }
    }

    /// Whether each of its threads has ended.
    pub fn is_finished(&self) -> bool {
        self.live() == 0
    }

    pub(super) fn all(&self) -> Lanes {
        first_lanes(self.threads.len())
    }

    pub(super) fn live(&self) -> Lanes {
        self.all() & !self.ended
    }

    pub(super) fn end(&mut self, lanes: Lanes) {
        (self.ended, self.converging) = (self.ended | lanes, 0);
    }

    /// The next instruction to run, and the lanes that are at it. Running the hindmost first brings them together.
    pub(super) fn next_group(&mut self, is_lockstep: bool) -> Option<(u64, Lanes)> {
        let unheld = self.live() & !self.waiting;
        if is_lockstep || self.threads.len() == 1 {
            return (unheld & !self.converging != 0).then_some((self.pcs[0], unheld));
        }
        self.steps += 1;
        let ready = unheld & !self.converging;
        let pc = match self.steps % ROUND >= ROUND - DETOUR {
            true => self.pcs[each(ready).nth((self.steps / ROUND).checked_rem(ready.count_ones().into())? as usize)?],
            false => each(ready).map(|lane| self.pcs[lane]).min()?,
        };
        Some((pc, each(unheld).filter(|&lane| self.pcs[lane] == pc).fold(0, |group, lane| group | 1 << lane)))
    }
}
