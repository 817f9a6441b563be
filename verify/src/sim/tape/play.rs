//! Plays a tape in some lanes of a wave.

use girih_dsl::semantics::Access;
use girih_tables::Sharing;
use smallvec::SmallVec;

use super::{Action, Effect, Gate, Output, Piece, Question, Tape, Transfer, Wire};
use crate::sim::Machine;
use crate::sim::fault::{FaultKind, Result};
use crate::sim::memory::{Memory, Permission};
use crate::sim::registers::Place;
use crate::sim::tracked::{Cell, Tracked};
use crate::sim::wave::{Lanes, Wave, each};
use crate::word::{Narrow, Primitive, Word};

/// The value of each gate in each lane. It is kept from one tape to the next.
#[derive(Debug, Default)]
pub struct Wires {
    cells: Vec<Cell>,
    /// The values that no cell can hold, at the same indices.
    wide: Vec<Tracked>,
}

/// One play of a tape.
pub struct Player<'p, 'a> {
    pub machine: &'p mut Machine<'a>,
    pub wave: &'p mut Wave,
    pub tape: &'p Tape,
    pub places: &'p [Place],
    pub pc: u64,
    /// The lanes in which it has effects.
    pub running: Lanes,
    /// What `active_lanes` gives.
    pub active: Lanes,
}

impl Player<'_, '_> {
    /// Plays it to its end, unless the lanes have to wait for others first.
    pub fn play(&mut self) -> Result<bool> {
        let (tape, running) = (self.tape, self.running);
        let (needed, cells) = (tape.gates.len() * self.wave.threads.len(), &mut self.machine.wires.cells);
        cells.resize(needed.max(cells.len()), Cell::default());

        // With no lane running, the first still computes what a wave's own registers get.
        let computed = match self.machine.simulator.layout.mask {
            Some(_) if tape.crosses_lanes => self.wave.all(),
            _ => running | Lanes::from(running == 0),
        };
        if tape.loads && tape.stores && !tape.crosses_lanes {
            each(computed).try_for_each(|lane| self.pass(1 << lane).map(drop))?;
        } else if !self.pass(computed)? {
            return Ok(false);
        }
        tape.outputs.iter().for_each(|output| self.write(output));
        Ok(true)
    }

    /// Runs every gate in these lanes.
    fn pass(&mut self, lanes: Lanes) -> Result<bool> {
        for (wire, gate) in self.tape.gates.iter().enumerate() {
            match gate.action {
                Action::Constant(ref bits) if gate.width <= Cell::BITS => self.fill(wire, lanes, Cell::of(bits)),
                Action::Constant(ref bits) => each(lanes).for_each(|lane| self.set(wire, lane, bits.clone())),
                Action::Apply(primitive) => self.apply(primitive, wire, gate, lanes),
                Action::Read { slot, cell } => {
                    for lane in each(lanes) {
                        self.set_cell(wire, lane, self.wave.registers.cell(lane, self.places[slot], cell));
                    }
                }
                Action::Ask(question) => {
                    each(lanes).for_each(|lane| self.set_cell(wire, lane, self.answer(question, lane).low(gate.width)))
                }
                Action::Forget => {
                    for lane in each(lanes) {
                        let (when, bits) = (self.cell(gate.operands[0], lane), self.get(gate.operands[1], lane));
                        self.set(wire, lane, if when == Cell::known(0) { bits } else { bits.forgotten() });
                    }
                }
                Action::Ballot => self.fill(wire, lanes, self.ballot(gate.operands[0], self.active & lanes)),
                Action::ReadLane => each(lanes).for_each(|lane| self.read_lane(wire, gate, lane, lanes)),
                Action::Effect(effect) => {
                    // A lane that an effect leaves out has no value of it.
                    self.fill(wire, lanes, Cell::garbage(gate.width, 0));
                    let taking_part = self.taking_part(effect, gate.operands[0], lanes & self.running)?;
                    match effect {
                        Effect::Converge if !self.converge(gate, taking_part)? => return Ok(false),
                        Effect::Barrier { waits } if !self.barrier(wire, gate, waits, taking_part)? => {
                            return Ok(false);
                        }
                        _ => each(taking_part).try_for_each(|lane| self.perform(effect, wire, gate, lane))?,
                    }
                }
            }
        }
        Ok(true)
    }

    fn apply(&mut self, primitive: Primitive, wire: Wire, gate: &Gate, lanes: Lanes) {
        let (x, y) = (gate.operands[0], gate.operands[gate.operands.len() - 1]);
        let (x_width, y_width) = (self.tape.gates[x].width, self.tape.gates[y].width);
        let is_narrow =
            gate.width.max(x_width).max(y_width) <= Cell::BITS && !matches!(primitive, Primitive::Float(..));
        let moves_bits = matches!(primitive, Primitive::Extract { .. } | Primitive::Concat);
        let compute = |x, y| Narrow { bits: x, width: x_width }.apply(primitive, Narrow { bits: y, width: y_width });
        for lane in each(lanes) {
            let (x, y) = (self.cell(x, lane), self.cell(y, lane));
            let result = match primitive {
                Primitive::Choose if is_narrow && x.unwritten == 0 => {
                    if x.bits != 0 {
                        self.cell(gate.operands[1], lane)
                    } else {
                        y
                    }
                }
                _ if is_narrow && x.unwritten | y.unwritten == 0 => Cell::known(compute(x.bits, y.bits)),
                _ if is_narrow && moves_bits => {
                    Cell { bits: compute(x.bits, y.bits), unwritten: compute(x.unwritten, y.unwritten) }
                }
                _ => {
                    let operands: SmallVec<[_; 3]> = gate.operands.iter().map(|&wire| self.get(wire, lane)).collect();
                    self.set(wire, lane, Tracked::apply(primitive, &operands.iter().collect::<SmallVec<[_; 3]>>()));
                    continue;
                }
            };
            self.set_cell(wire, lane, result.low(gate.width));
        }
    }

    fn answer(&self, question: Question, lane: usize) -> Cell {
        let (wave, block) = (&*self.wave, &self.machine.block);
        Cell::known(match question {
            Question::ProgramCounter => self.pc,
            Question::ThreadPointer => self.machine.symbols.thread_pointer,
            Question::Steps => self.machine.steps,
            Question::LaneId => lane as u64,
            Question::WaveId => wave.index.into(),
            Question::ActiveLanes => self.active,
            Question::ThreadId(axis) => block.thread_id(wave, lane)[axis].into(),
            Question::BlockId(axis) => block.id[axis].into(),
            Question::BlockSize(axis) => block.grid.threads[axis].into(),
            Question::GridSize(axis) => block.grid.blocks[axis].into(),
            Question::StackTop => wave.threads[lane].private.top(),
            Question::State(which) => {
                return wave.threads[self.owner(lane)].state.get(&which).copied().unwrap_or_default();
            }
        })
    }

    /// The lane that keeps another's state. A wave in lockstep has one.
    fn owner(&self, lane: usize) -> usize {
        if self.machine.simulator.layout.mask.is_some() { 0 } else { lane }
    }

    /// The lanes in which an effect happens.
    fn taking_part(&self, effect: Effect, when: Wire, lanes: Lanes) -> Result<Lanes> {
        let Cell { bits, unwritten } = self.ballot(when, lanes);
        let what = match effect {
            Effect::Undefined(why) if bits & unwritten != 0 => {
                return Err(FaultKind::Unwritten.because(format!("undefined behaviour: {why}")));
            }
            Effect::Undefined(_) => return Ok(bits),
            Effect::Load(_) | Effect::Store(_) => "whether memory is accessed",
            _ => "a branch",
        };
        self.machine.decided(Cell { bits, unwritten }, what)
    }

    fn perform(&mut self, effect: Effect, wire: Wire, gate: &Gate, lane: usize) -> Result<()> {
        let operand = |index: usize| self.cell(gate.operands[index], lane);
        let decided = |index, what| self.machine.decided(operand(index), what);
        match effect {
            Effect::Load(piece) => {
                let (memory, address) = self.piece(piece, decided(1, "an address")?, lane)?;
                let loaded = memory.load_cell(address, gate.width / 8)?;
                self.set_cell(wire, lane, loaded);
            }
            Effect::Store(piece) => {
                let (at, bits, width) =
                    (decided(1, "an address")?, operand(2), self.tape.gates[gate.operands[2]].width);
                let big_endian = self.machine.simulator.tables.big_endian;
                self.machine.note(|| {
                    let (address, value) = (at.wrapping_add(piece.offset.into()), bits.tracked(width));
                    format!("[{address:#x}] = {}", if big_endian { value.reverse(8) } else { value })
                });
                let (memory, address) = self.piece(piece, at, lane)?;
                memory.store_cell(address, width / 8, bits)?;
            }
            Effect::Copy(_) | Effect::Fill(_) if decided(2, "the size of a block")? == 0 => {}
            Effect::Copy([to, from]) => {
                let (target, size, source) = (decided(1, "an address")?, operand(2).bits, decided(3, "an address")?);
                let (memory, source) = self.memory(from, source, lane);
                let bytes: Vec<_> = memory.load(source, size)?.collect();
                let (memory, target) = self.memory(to, target, lane);
                memory.store(target, bytes.into_iter())?;
            }
            Effect::Fill(to) => {
                let (target, size, byte) = (decided(1, "an address")?, operand(2).bits, operand(3).tracked(8));
                let (memory, target) = self.memory(to, target, lane);
                memory.store(target, std::iter::repeat_n(byte, size as usize))?;
            }
            Effect::Transfer(transfer @ (Transfer::Jump | Transfer::Call)) => {
                let target = self.machine.jump_target(operand(1), "the target of a jump")?;
                self.wave.threads[lane].transfer = Some((transfer, target));
            }
            Effect::Transfer(transfer) => self.wave.threads[lane].transfer = Some((transfer, 0)),
            Effect::Undefined(why) => return Err(FaultKind::Undefined.because(format!("undefined behaviour: {why}"))),
            Effect::Trap => return Err(FaultKind::Trap.because("the program trapped")),
            Effect::SetRounding => self.wave.rounding = decided(1, "the rounding mode")?,
            Effect::SetState(which) => {
                let (owner, bits) = (self.owner(lane), operand(1));
                self.wave.threads[owner].state.insert(which, bits);
            }
            Effect::Allocate => {
                let (size, alignment) = (decided(1, "the size of an object")?, operand(2).bits);
                let address = self.wave.threads[lane].private.reserve(size, alignment, Permission::Write)?;
                self.set_cell(wire, lane, Cell::known(address));
            }
            Effect::Release => {
                let address = decided(1, "the stack pointer")?;
                self.wave.threads[lane].private.release(address);
            }
            Effect::Converge | Effect::Barrier { .. } => {}
        }
        Ok(())
    }

    fn piece(&mut self, Piece { access, whole, offset }: Piece, at: u64, lane: usize) -> Result<(&mut Memory, u64)> {
        // The machine of a program that is text has no unaligned access.
        if (access.aligned || self.machine.listing.is_some()) && !at.is_multiple_of(whole.into()) {
            return Err(FaultKind::Access.because(format!("an access of {whole} bytes at {at:#x} is not aligned")));
        }
        Ok(self.memory(access, at.wrapping_add(offset.into()), lane))
    }

    /// The memory that an address is in, and the address there.
    fn memory(&mut self, access: Access, address: u64, lane: usize) -> (&mut Memory, u64) {
        let (sharing, address) = self.machine.simulator.resolve(access.space, address);
        match sharing {
            Sharing::Device => (&mut self.machine.memory, address),
            Sharing::Block => (&mut self.machine.block.memory, address),
            Sharing::Thread => (&mut self.wave.threads[lane].private, address),
        }
    }

    fn write(&mut self, &Output { slot, cell, wire }: &Output) {
        let (place, first) = (self.places[slot], each(self.running).next().unwrap_or(0));
        match (place, cell) {
            (_, None) => self.wave.registers.set_cell(0, place, 0, self.ballot(wire, self.running)),
            (Place::Register(_, form), Some(cell)) if form.per_wave => {
                self.wave.registers.set_cell(0, place, cell, self.cell(wire, first))
            }
            (_, Some(cell)) => each(self.running)
                .for_each(|lane| self.wave.registers.set_cell(lane, place, cell, self.cell(wire, lane))),
        }
    }

    #[inline]
    fn index(&self, wire: Wire, lane: usize) -> usize {
        wire * self.wave.threads.len() + lane
    }

    #[inline]
    pub(super) fn cell(&self, wire: Wire, lane: usize) -> Cell {
        self.machine.wires.cells[self.index(wire, lane)]
    }

    #[inline]
    pub(super) fn set_cell(&mut self, wire: Wire, lane: usize, cell: Cell) {
        let index = self.index(wire, lane);
        self.machine.wires.cells[index] = cell;
    }

    fn fill(&mut self, wire: Wire, lanes: Lanes, cell: Cell) {
        each(lanes).for_each(|lane| self.set_cell(wire, lane, cell));
    }

    /// The value of a gate of any width.
    pub fn get(&self, wire: Wire, lane: usize) -> Tracked {
        match self.tape.gates[wire].width {
            width @ ..=Cell::BITS => self.cell(wire, lane).tracked(width),
            _ => self.machine.wires.wide[self.index(wire, lane)].clone(),
        }
    }

    /// A wide value leaves its low bits in its cell too.
    pub(super) fn set(&mut self, wire: Wire, lane: usize, bits: Tracked) {
        self.set_cell(wire, lane, Cell::of(&bits));
        if bits.width() > Cell::BITS {
            let (index, wide) = (self.index(wire, lane), &mut self.machine.wires.wide);
            wide.resize_with(wide.len().max(index + 1), || Tracked::truth(false));
            wide[index] = bits;
        }
    }
}
