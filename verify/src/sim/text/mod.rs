//! Programs for a virtual machine, which exist only as text.
//!
//! The text around the instructions is PTX's: declarations of registers, variables and functions, scopes, guards and
//! calls. The instructions are whatever the description's `asm` clauses say.

mod calls;
mod cursor;
mod declare;
mod matcher;
mod read;

use std::ops::Range;

pub use calls::{Activation, Call};
pub use matcher::Spellings;
use rustc_hash::FxHashMap;

use super::Machine;
use super::fault::{FaultKind, Result};
use super::memory::Memory;
use super::registers::{Form, Place};
use super::step::{Action, Fetched};
use super::tracked::Cell;

/// The address of the first statement. Each takes one address, and none can be read as data.
const CODE: u64 = 1 << 28;
/// Where the shared memory that a launch adds begins, beyond any that a program declares.
const DYNAMIC_SHARED: u64 = 1 << 24;

/// A module whose variables are in memory. Its statements are matched when they first run.
#[derive(Debug, Default)]
pub struct Listing {
    /// With blanks for its comments.
    source: String,
    statements: Vec<Statement>,
    /// The first is the module's.
    scopes: Vec<Scope>,
    /// In the order of their addresses.
    functions: Vec<Function>,
    /// The shared memory of a block that has not begun.
    shared: Memory,
}

#[derive(Debug)]
struct Statement {
    /// Without its semicolon. It is empty at the end of a function.
    text: Range<usize>,
    scope: usize,
}

#[derive(Debug, Default)]
struct Scope {
    parent: Option<usize>,
    names: FxHashMap<Box<str>, Named>,
    /// The runs of registers, by the start of their names: the first cell, the form and how many there are.
    runs: FxHashMap<Box<str>, (u32, Form, u32)>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
enum Named {
    Register(u32, Form),
    Frame(Variable),
    /// A label, a function or a variable outside the frame. It is so far from the same place in the default space.
    Address {
        address: u64,
        window: u64,
    },
}

/// A parameter or a local variable.
#[derive(Clone, Copy, Debug)]
struct Variable {
    offset: u32,
    size: u64,
}

#[derive(Debug, Default)]
struct Function {
    name: String,
    is_kernel: bool,
    entry: u64,
    /// Its registers as a call begins.
    cells: Vec<Cell>,
    frame_bytes: u32,
    frame_alignment: u64,
    parameters: Vec<Variable>,
    results: Vec<Variable>,
}

impl Listing {
    fn statement(&self, pc: u64) -> Option<&Statement> {
        self.statements.get(usize::try_from(pc.checked_sub(CODE)?).ok()?)
    }

    /// The statement at an address, and its line.
    pub fn text(&self, pc: u64) -> Option<String> {
        let range = self.statement(pc)?.text.clone();
        let words: Vec<_> = self.source[range.clone()].split_whitespace().collect();
        Some(format!("line {}: {}", cursor::line_of(&self.source, range.start), words.join(" ")))
    }

    /// What is at an address.
    pub fn fetch(&self, machine: &Machine, pc: u64, rounding: u64) -> Result<Fetched> {
        let outside = || FaultKind::Access.because(format!("there is no code at {pc:#x}"));
        let Statement { text, scope } = self.statement(pc).ok_or_else(outside)?;
        let (mut text, mut guard) = (self.source[text.clone()].trim(), None);
        let (subtarget, spellings) = (machine.simulator.subtarget, machine.simulator.spellings());
        let find = |text| spellings.find(subtarget, text, &|name| self.place(*scope, name));

        // Any instruction may have a guard, but some have it as an operand.
        if let Some((test, rest)) = text.strip_prefix('@').and_then(|text| text.split_once(char::is_whitespace))
            && find(text).is_err()
        {
            let place = self.place(*scope, test.trim_start_matches('!'));
            let unknown = || FaultKind::Input.because("its guard is not declared");
            (text, guard) = (rest.trim_start(), Some((place.ok_or_else(unknown)?, !test.starts_with('!'))));
        }
        let action = match text.split(|it: char| !it.is_ascii_alphabetic()).next() {
            Some("call") => Action::Call(self.call(*scope, text)?),
            _ => {
                let (opcode, places) = find(if text.is_empty() { "ret" } else { text })?;
                Action::Instruction(machine.instruction(opcode, places, rounding)?)
            }
        };
        Ok(Fetched { guard, size: 1, action })
    }

    /// What a name stands for in a scope.
    fn named(&self, scope: usize, name: &str) -> Option<Named> {
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
        std::iter::successors(Some(&self.scopes[scope]), |scope| Some(&self.scopes[scope.parent?])).find_map(|scope| {
            scope.names.get(name).copied().or_else(|| {
                let (&(first, form, count), index) = (scope.runs.get(stem)?, name[stem.len()..].parse::<u32>().ok()?);
                (index < count).then(|| Named::Register(first + index * form.count, form))
            })
        })
    }

    fn place(&self, scope: usize, name: &str) -> Option<Place> {
        Some(match self.named(scope, name)? {
            Named::Register(first, form) => Place::Register(first, form),
            Named::Frame(variable) => Place::Frame(variable.offset),
            Named::Address { address, .. } => Place::Number(address as i64),
        })
    }
}
