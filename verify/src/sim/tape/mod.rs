//! Tapes: what an instruction does, as a list of gates on machine words.
//!
//! A `does` is run once, on symbolic terms, and what is left after constants have folded is laid out in order. Playing
//! that is far quicker than going through the meanings again, and one pass serves all the lanes of a wave.

mod effects;
mod lanes;
mod play;
mod program;
mod record;

use girih_dsl::semantics::Access;
use girih_tables::Opcode;
pub use play::{Player, Wires};
pub use record::Recorder;
use smallvec::SmallVec;

use super::registers::Form;
use super::tracked::Tracked;
use crate::word::Primitive;

/// The index of a gate, and so of the value that it gives.
pub type Wire = usize;

/// All that a tape depends on. Instructions that differ only in their registers share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub opcode: Opcode,
    /// The rounding mode as it begins.
    pub rounding: u64,
    /// Its operands, and then the registers that it uses and clobbers.
    pub operands: SmallVec<[Shape; 4]>,
}

/// What a tape knows of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Register(Form),
    /// A number that is read when the tape is played.
    Number,
    Constant(i64),
}

#[derive(Debug, Default)]
pub struct Tape {
    gates: Vec<Gate>,
    /// What is written to registers once every gate has run.
    outputs: Vec<Output>,
    /// Whether it involves what each lane has of its own. Under an execution mask, any other tape runs once.
    pub is_per_lane: bool,
    /// Whether it returns.
    pub returns: bool,
    /// Whether it reads the values of lanes that may not be active.
    crosses_lanes: bool,
    /// Whether it reads and whether it writes memory. Lanes take turns at a tape that does both.
    loads: bool,
    stores: bool,
}

#[derive(Debug)]
struct Gate {
    action: Action,
    operands: SmallVec<[Wire; 4]>,
    /// The width of its value, or zero.
    width: u32,
}

/// What a gate does.
#[derive(Clone, Debug)]
enum Action {
    Constant(Tracked),
    Apply(Primitive),
    /// A cell of the operand in a slot.
    Read {
        slot: usize,
        cell: u32,
    },
    Ask(Question),
    /// `when, bits`: the bits, as if they had never been written where the test holds.
    Forget,
    /// `test`.
    Ballot,
    /// `bits, lane`.
    ReadLane,
    /// Happens in the active lanes in which the first operand holds.
    Effect(Effect),
}

/// What the machine can be asked.
#[derive(Clone, Copy, Debug)]
enum Question {
    ProgramCounter,
    ThreadPointer,
    Steps,
    LaneId,
    WaveId,
    ActiveLanes,
    ThreadId(usize),
    BlockId(usize),
    BlockSize(usize),
    GridSize(usize),
    State(u64),
    StackTop,
}

/// An effect, with the operands that follow the first.
#[derive(Clone, Copy, Debug)]
enum Effect {
    /// `address`: up to eight bytes, the first lowest.
    Load(Piece),
    /// `address, bits`.
    Store(Piece),
    /// `to, size, from`.
    Copy([Access; 2]),
    /// `to, size, byte`.
    Fill(Access),
    /// `address`, if the transfer has one.
    Transfer(Transfer),
    Undefined(&'static str),
    Trap,
    /// `mode`.
    SetRounding,
    /// `bits`.
    SetState(u64),
    /// `size, alignment`: a new object on the stack of a machine that has no stack pointer.
    Allocate,
    /// `address`: gives up the objects from there on.
    Release,
    /// `lanes`.
    Converge,
    /// `id, threads, test`.
    Barrier {
        waits: bool,
    },
}

/// A part of an access.
#[derive(Clone, Copy, Debug)]
struct Piece {
    access: Access,
    /// The size of the whole access, and the distance of this part from its start.
    whole: u32,
    offset: u32,
}

/// Where an instruction passes control, if not to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// To its target operand.
    Branch,
    /// To an address.
    Jump,
    /// To an address, leaving a return address.
    Call,
    /// To the return address.
    Return,
    /// Nowhere: the thread ends.
    End,
}

#[derive(Clone, Copy, Debug)]
struct Output {
    slot: usize,
    /// The cell to write, or none for the lane's bit of a mask.
    cell: Option<u32>,
    wire: Wire,
}
