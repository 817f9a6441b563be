//! The machine half of a description: registers, immediates, instructions and calling conventions.

mod banks;
mod codes;
mod conventions;
mod encoding;
mod expansion;
mod forms;
mod immediates;
mod inherit;
mod instructions;
mod names;
mod operands;
mod overlap;
mod registers;
mod sequence;

use girih_tables::{Instruction, Opcode, RelocationId, Shape};

use crate::bdd::Bdd;
use crate::context::Context;
use crate::syntax::{Decl, Expr, Layer, Name};
use crate::{Diagnostics, Result};

pub use conventions::conventions;
pub use immediates::{Immediates, ValueScope, acceptance};
pub use names::Names;
pub use registers::Registers;
pub use sequence::{Assembled, Host, Kind, Sequence, Slots};

/// The top-level keywords that this half reads.
pub const KEYWORDS: &[&str] = &["registers", "subclass", "immediate", "class", "def", "convention"];

/// What a target's instructions are, apart from what they mean.
pub struct Machine {
    /// Registers and their classes.
    pub registers: Registers,
    /// Kinds of immediate operand.
    pub immediates: Immediates,
    /// Instructions by [`Opcode`], the runtime's own first.
    pub defs: Vec<Def>,
    /// What their forms share.
    pub shapes: Vec<Shape>,
    opcodes: Names<u16>,
    relocations: Names<u8>,
}

/// An instruction, with all that it inherits.
#[derive(Clone, Debug)]
pub struct Def {
    /// Its name.
    pub name: Name,
    /// The layer that it is in.
    pub layer: Layer,
    /// When it exists.
    pub when: Bdd,
    /// Its entry in the tables. The rule half fills in what follows from its meaning.
    pub info: Instruction,
    /// Its `does` clauses.
    pub does: Vec<Decl>,
    /// The inputs that its patterns compute from the node that they select.
    pub chosen: Vec<(Name, Expr)>,
    /// Whether its meaning is not a selection pattern.
    pub unselected: bool,
    /// The inputs that it reads without a look at their padding.
    pub raw: Vec<Name>,
    /// The options that do not change its meaning.
    pub ignored: Vec<Name>,
}

impl Machine {
    /// Reads and checks everything but the conventions.
    pub fn new(cx: &Context) -> Result<Machine, Diagnostics> {
        let mut relocations = Names::new("relocation");
        for decl in cx.description.all("relocation") {
            relocations.add(decl.some()?[0].name()?)?;
        }
        let mut machine = Machine {
            registers: Registers::new(cx)?,
            immediates: Immediates::new(cx, &relocations)?,
            defs: Vec::new(),
            shapes: Vec::new(),
            opcodes: Names::new("instruction"),
            relocations,
        };
        machine.read_defs(cx)?;
        Ok(machine)
    }

    /// The instruction with a name.
    pub fn opcode(&self, name: Name) -> Result<Opcode> {
        self.opcodes.get(name).map(Opcode)
    }

    /// The instruction with a name, if there is one.
    pub fn find_opcode(&self, name: &str) -> Option<Opcode> {
        self.opcodes.find(name).map(Opcode)
    }

    /// The relocation with a name.
    pub fn relocation(&self, name: Name) -> Result<RelocationId> {
        self.relocations.get(name).map(RelocationId)
    }

    /// The relocation with a name, if there is one.
    pub fn find_relocation(&self, name: &str) -> Option<RelocationId> {
        self.relocations.find(name).map(RelocationId)
    }
}
