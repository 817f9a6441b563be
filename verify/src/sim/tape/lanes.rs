//! The gates at which lanes meet.

use super::{Gate, Player, Wire};
use crate::sim::fault::Result;
use crate::sim::tracked::{Cell, Tracked};
use crate::sim::wave::{Lanes, each};

impl Player<'_, '_> {
    /// The bit that each of these lanes has on a wire.
    pub(super) fn ballot(&self, wire: Wire, lanes: Lanes) -> Cell {
        each(lanes).fold(Cell::known(0), |all, lane| {
            let own = self.cell(wire, lane);
            Cell { bits: all.bits | own.bits << lane, unwritten: all.unwritten | own.unwritten << lane }
        })
    }

    /// Only the lanes that are `computed` have anything to read.
    pub(super) fn read_lane(&mut self, wire: Wire, gate: &Gate, lane: usize, computed: Lanes) {
        let which = self.cell(gate.operands[1], lane);
        let count = self.wave.threads.len() as u64;
        let bits = match which.bits % count {
            other if which.unwritten.is_multiple_of(count) && computed >> other & 1 != 0 => {
                self.get(gate.operands[0], other as usize)
            }
            _ => Tracked::garbage(gate.width, 0),
        };
        self.set(wire, lane, bits);
    }

    /// Whether every lane that these name is here. If not, they wait.
    pub(super) fn converge(&mut self, gate: &Gate, lanes: Lanes) -> Result<bool> {
        let named = |all, lane| Ok(all | self.machine.decided(self.cell(gate.operands[1], lane), "a set of lanes")?);
        let is_whole = each(lanes).try_fold(0, named)? & self.wave.live() & !self.running == 0;
        self.wave.converging =
            if is_whole { self.wave.converging & !self.running } else { self.wave.converging | self.running };
        Ok(is_whole)
    }

    /// Whether these lanes may pass a barrier. One that waits runs the instruction again once the barrier has opened.
    pub(super) fn barrier(&mut self, wire: Wire, gate: &Gate, waits: bool, lanes: Lanes) -> Result<bool> {
        let is_lockstep = self.machine.simulator.layout.mask.is_some();
        let threads = if is_lockstep && lanes != 0 { self.wave.all() } else { lanes };
        let arriving = threads & !self.wave.released;
        for thread in each(arriving) {
            let lane = if lanes >> thread & 1 != 0 { thread } else { lanes.trailing_zeros() as usize };
            let operand = |index: usize| self.machine.decided(self.cell(gate.operands[index], lane), "a barrier");
            let (id, expected, test) = (operand(1)?, operand(2)?, operand(3)?);
            self.machine.block.arrive(id, expected, test);
            self.wave.threads[thread].barrier = id;
        }
        if waits && arriving != 0 {
            self.wave.waiting |= arriving;
            return Ok(false);
        }
        self.wave.released &= !threads;
        each(lanes)
            .for_each(|lane| self.set_cell(wire, lane, Cell::known(self.wave.threads[lane].barrier).low(gate.width)));
        Ok(true)
    }
}
