//! What ops do to the machine: control, memory, state and other lanes.

use girih_dsl::semantics::Access;
use girih_tables::{Op, Sharing};
use smallvec::smallvec;

use super::program::OWN;
use super::{Action, Effect, Piece, Question, Recorder, Transfer};
use crate::prove::logic::Term;
use crate::semantics::{Block, Environment, Freedom, Lane, Operation, Value, Values};
use crate::sim::fault::{FaultKind, Result};
use crate::sim::registers::value_of;
use crate::sim::tracked::Cell;
use crate::word::{Rounding, Word};

/// The most bytes that one gate loads or stores.
const PIECE: u32 = Cell::BITS / 8;

impl Recorder<'_> {
    /// The results of an op that passes control on or asks about the machine, if it is one.
    pub(super) fn machine_op(
        &mut self,
        op: Op,
        operation: &Operation,
        accesses: &[Access],
        operands: &[Value<Term>],
    ) -> Result<Option<Values<Term>>> {
        let (simulator, ty, always) = (self.simulator, operation.ty, Term::truth(true));
        let operands: Vec<Term> = operands.iter().map(|operand| self.bits_of(operand)).collect();
        let constant = |x: &Term| {
            let variable = || format!("the op `{}` needs a constant", operation.op.name);
            x.known().map(|bits| bits.to_u64()).ok_or_else(|| FaultKind::NoMeaning.because(variable()))
        };
        let axis = |x: &Term| constant(x).map(|axis| axis.min(2) as usize);
        let window = |space: u8, width| Term::number(width, simulator.window(space).unwrap_or(0).into());
        let mut effect = |effect, operands: &[&Term]| self.effect(effect, &always, operands, ty.bits());
        let bits = match (op, operation.op.name, &operands[..]) {
            (Op::BRCOND, _, [test]) => self.effect(Effect::Transfer(Transfer::Branch), &test.is(0).not(), &[], 0),
            (Op::BR, ..) => effect(Effect::Transfer(Transfer::Branch), &[]),
            (Op::INDIRECT_BR | Op::TAIL_CALL | Op::TAIL_CALL_INDIRECT, _, [address]) => {
                effect(Effect::Transfer(Transfer::Jump), &[address])
            }
            (Op::CALL | Op::CALL_INDIRECT, _, [address]) => effect(Effect::Transfer(Transfer::Call), &[address]),
            (Op::RET, ..) => {
                self.tape.returns = true;
                self.effect(Effect::Transfer(Transfer::Return), &always, &[], 0)
            }
            (_, "end_thread", []) => effect(Effect::Transfer(Transfer::End), &[]),
            (_, "trap" | "debugtrap" | "ubsantrap" | "unreachable", _) => effect(Effect::Trap, &[]),
            (Op::BR_TABLE, _, [index, table]) => self.dispatch(index, table),
            // A symbol is its address, and a value lies in the low bits of what holds it.
            (Op::ADDRESS | Op::INNER | Op::OUTER, _, [x]) => x.clone(),
            (_, "idle" | "clear_cache" | "__clear_cache", _) => always,

            (_, "get_rounding", []) => Term::number(ty.bits(), self.rounding.into()),
            (_, "round_as", [mode]) => (self.rounding = constant(mode)?, always).1,
            (_, "set_rounding", [mode]) => {
                self.rounding = constant(mode).unwrap_or(self.rounding);
                self.effect(Effect::SetRounding, &always, &[mode], 0)
            }
            (_, "state", [which]) => self.ask(Question::State(constant(which)?), Cell::BITS),
            (_, "set_state", [which, x]) => effect(Effect::SetState(constant(which)?), &[&x.zext(Cell::BITS)]),
            (_, "program_counter", []) => self.ask(Question::ProgramCounter, Cell::BITS),
            (_, "read_cycles" | "read_time", []) => self.ask(Question::Steps, Cell::BITS),
            (_, "thread_pointer", []) => self.ask(Question::ThreadPointer, Cell::BITS),

            (Op::DYNAMIC_ALLOCA, _, [size, alignment]) => effect(Effect::Allocate, &[size, alignment]),
            (Op::STACK_POINTER, _, []) => self.ask(Question::StackTop, Cell::BITS),
            (Op::SET_STACK_POINTER, _, [address]) => effect(Effect::Release, &[address]),
            (Op::ADDRSPACECAST, _, [x]) if !ty.is_vector() => {
                let [from, to] = [0, 1].map(|index| window(accesses[index].space, Cell::BITS));
                x.zext(Cell::BITS).add(&from).sub(&to)
            }
            (_, "window_base", [number]) => {
                let number = constant(number)?;
                let space = simulator.tables.spaces.iter().position(|space| u64::from(space.number) == number);
                window(space.unwrap_or(0) as u8, ty.bits())
            }

            (_, "thread_id", [x]) => self.ask(Question::ThreadId(axis(x)?), ty.bits()),
            (_, "block_id", [x]) => self.ask(Question::BlockId(axis(x)?), ty.bits()),
            (_, "block_size", [x]) => self.ask(Question::BlockSize(axis(x)?), ty.bits()),
            (_, "grid_size", [x]) => self.ask(Question::GridSize(axis(x)?), ty.bits()),
            (_, "lane_id", []) => self.ask(Question::LaneId, ty.bits()),
            (_, "wave_id", []) => self.ask(Question::WaveId, ty.bits()),
            (_, "active_lanes", []) => self.ask(Question::ActiveLanes, ty.bits()),
            (_, "ballot", [test]) => self.variable(Action::Ballot, &[test], ty.bits()),
            (_, "read_lane", [x, lane]) => self.variable(Action::ReadLane, &[x, lane], ty.bits()),
            (_, "converge", [lanes]) => effect(Effect::Converge, &[lanes]),
            (_, name @ ("barrier" | "barrier_arrive" | "barrier_count"), [id, threads, test @ ..]) => effect(
                Effect::Barrier { waits: name != "barrier_arrive" },
                &[id, threads, test.first().unwrap_or(&always)],
            ),
            _ => return Ok(None),
        };
        Ok(Some(if ty.bits() == 0 { smallvec![] } else { smallvec![value_of(ty, bits.zext(ty.bits()))] }))
    }

    /// Jumps through a table of 64-bit addresses, which is what a list of labels is loaded as.
    fn dispatch(&mut self, index: &Term, table: &Term) -> Term {
        let (always, access) = (Term::truth(true), Access { space: 0, aligned: false });
        let entry = table.add(&index.zext(table.width()).mul(&table.like(PIECE.into())));
        let target =
            self.effect(Effect::Load(Piece { access, whole: PIECE, offset: 0 }), &always, &[&entry], Cell::BITS);
        self.effect(Effect::Transfer(Transfer::Jump), &always, &[&target], 0)
    }

    /// Checks the rounding mode, if the node that has just run asked for it.
    pub(super) fn check_rounding(&mut self) {
        if self.has_rounded.take() && self.rounding >= Rounding::NUMBERED.len() as u64 {
            self.effect(Effect::Undefined("the rounding mode is not a valid one"), &Term::truth(true), &[], 0);
        }
    }
}

/// The surroundings of one node.
pub struct Surroundings<'r, 'a> {
    pub recorder: &'r mut Recorder<'a>,
    pub accesses: &'r [Access],
}

impl Surroundings<'_, '_> {
    fn access(&mut self, index: u8) -> Access {
        let access = self.accesses.get(usize::from(index)).copied().unwrap_or(OWN);
        let sharing = self.recorder.simulator.tables.spaces[usize::from(access.space)].sharing;
        self.recorder.tape.is_per_lane |= sharing == Sharing::Thread;
        access
    }
}

impl Environment<Term> for Surroundings<'_, '_> {
    fn big_endian(&self) -> bool {
        self.recorder.simulator.tables.big_endian
    }

    fn undefined(&mut self, when: &Term, why: &'static str) {
        self.recorder.effect(Effect::Undefined(why), when, &[], 0);
    }

    fn load(&mut self, when: &Term, access: u8, address: &Term, whole: u32) -> Vec<Lane<Term>> {
        let (access, mut bytes) = (self.access(access), vec![]);
        self.recorder.tape.loads = true;
        for offset in (0..whole).step_by(PIECE as usize) {
            let count = PIECE.min(whole - offset);
            let bits = self.recorder.effect(Effect::Load(Piece { access, whole, offset }), when, &[address], 8 * count);
            bytes.extend((0..count).map(|at| Lane::new(bits.extract(8 * at, 8))));
        }
        bytes
    }

    fn store(&mut self, when: &Term, access: u8, address: &Term, bytes: &[Lane<Term>]) {
        let (access, whole) = (self.access(access), bytes.len() as u32);
        self.recorder.tape.stores = true;
        for (offset, piece) in (0..).step_by(PIECE as usize).zip(bytes.chunks(PIECE as usize)) {
            let bits = Term::join(&piece.iter().map(|byte| self.recorder.bits_of_lane(byte)).collect::<Vec<_>>());
            self.recorder.effect(Effect::Store(Piece { access, whole, offset }), when, &[address, &bits], 0);
        }
    }

    fn block(&mut self, address: &Term, size: &Term, block: Block<Term>) {
        let (effect, source) = match block {
            Block::Filled(byte) => (Effect::Fill(self.access(0)), self.recorder.bits_of_lane(&byte)),
            Block::Copied(from) => (Effect::Copy([self.access(0), self.access(1)]), from),
        };
        self.recorder.effect(effect, &Term::truth(true), &[address, size, &source], 0);
    }

    fn pick(&mut self, when: &Term, freedom: Freedom<Term>, usual: Term) -> Term {
        match freedom {
            Freedom::Any => self.recorder.forget(when, &usual),
            Freedom::Nan(_) | Freedom::Or(_) => usual,
        }
    }

    fn rounding(&self) -> Rounding {
        self.recorder.has_rounded.set(true);
        Rounding::NUMBERED[self.recorder.rounding as usize % Rounding::NUMBERED.len()]
    }
}
