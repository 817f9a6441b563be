//! Which rules made a function's code.

use rustc_hash::FxHashMap;

use super::{Code, Listing};
use crate::mir::{Function, Inst};
use crate::{Context, Place};

/// The rules that have run on a function so far.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    /// The place of each node that was rewritten, and the index of the rewrite.
    pub rewrites: Vec<(Place, u16)>,
    /// The index of each pattern that was used.
    pub patterns: Vec<u16>,
    /// That of the pattern for each instruction, by its opcode and the index of its operands.
    made: FxHashMap<(u16, u32), u16>,
}

impl Origins {
    /// Notes that a pattern has been used, and which of the instructions that have been made since then are its own.
    #[cold]
    pub(crate) fn add_pattern(&mut self, pattern: u16, insts: &[Inst]) {
        self.patterns.push(pattern);
        insts.iter().for_each(|inst| _ = self.made.entry((inst.opcode.0, inst.first)).or_insert(pattern));
    }
}

/// How one function was compiled, up to selection.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// Its name.
    pub name: String,
    /// Its graph as it was read and as it was lowered, in Graphviz's language and without the braces around each.
    pub graphs: Vec<String>,
    /// The rules that ran.
    pub origins: Origins,
    /// The place and text of each instruction, and its pattern, unless the runtime made it.
    pub instructions: Vec<(Place, String, Option<u16>)>,
}

impl Account {
    pub(super) fn add(&mut self, context: &Context, code: Code, prefix: &str) {
        match code {
            Code::Machine(function) => self.add_instructions(&Listing { context, code }, function),
            Code::Input(_) | Code::Scheduled(..) => self.graphs.push(Listing { context, code }.drawing(prefix)),
        }
    }

    fn add_instructions(&mut self, listing: &Listing, function: &Function) {
        self.origins = function.origins.as_deref().cloned().unwrap_or_default();
        for &inst in function.blocks.keys().flat_map(|block| function.insts_of(block)) {
            let pattern = self.origins.made.get(&(inst.opcode.0, inst.first)).copied();
            self.instructions.push((inst.place, listing.instruction(function, inst), pattern));
        }
    }
}
