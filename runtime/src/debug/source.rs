//! What the input says of its source: where each instruction comes from, and where each variable is.

use std::ops::Range;

use gimli::constants as dw;
use smallvec::SmallVec;

use super::{Key, Kind, Node, NodeId};
use crate::ir::{StackSlot, SymbolId};
use crate::{Error, Place, Result};

/// LLVM's operation that limits an expression to some bits of its variable.
pub const FRAGMENT: u64 = 0x1000;

/// The roots of a module's debug metadata.
#[derive(Clone, Debug, Default)]
pub struct ModuleInfo {
    /// The version of DWARF that the module asks for.
    pub version: Option<u16>,
    /// Whether the module says that its metadata has the form that girih reads. LLVM drops any other.
    pub is_current: bool,
    /// The compile units.
    pub units: Vec<NodeId>,
    /// Each `DIGlobalVariableExpression` that is attached to a variable.
    pub variables: Vec<(NodeId, SymbolId)>,
}

impl ModuleInfo {
    /// Whether there is any debug information.
    pub fn is_present(&self) -> bool {
        self.is_current && !self.units.is_empty()
    }
}

/// The debug information in a function's body. Nothing but this module reads it, so it cannot change the code.
#[derive(Clone, Debug, Default)]
pub struct BodyInfo {
    /// The location of each instruction that has one, in the order of their places.
    pub locations: Vec<(Place, Location)>,
    /// What is said of variables, in the order of the input.
    pub records: Vec<Record>,
}

/// A scope, in one copy of a function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    /// The scope, or a variable.
    pub node: NodeId,
    /// The location of the call that this copy replaced.
    pub inlined_at: Option<NodeId>,
}

/// A point in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// Its line, or zero for code that belongs to none.
    pub line: u32,
    /// Its column, or zero.
    pub column: u32,
    /// Its innermost scope.
    pub scope: Instance,
}

impl Location {
    /// What a `DILocation` says.
    pub fn of(node: &Node) -> Result<Location> {
        let scope = node.link(Key::Scope).filter(|_| node.kind == Kind::Location);
        let scope = scope.ok_or_else(|| Error::at(node.place, "expected a `DILocation` that has a scope"))?;
        let scope = Instance { node: scope, inlined_at: node.link(Key::InlinedAt) };
        Ok(Location { line: node.number(Key::Line) as u32, column: node.number(Key::Column) as u32, scope })
    }
}

/// A statement of where a variable is.
#[derive(Clone, Debug)]
pub struct Record {
    /// Its own place, or that of the instruction after it.
    pub place: Place,
    /// The variable.
    pub variable: Instance,
    /// How the operand relates to the variable.
    pub claim: Claim,
    /// The value that the expression starts from.
    pub operand: Option<Operand>,
    /// What to do to it.
    pub expression: Expression,
}

/// What a [`Record`] says of its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// It gives the variable's value, until the next record.
    Value,
    /// It gives the variable's address, throughout.
    Address,
    /// It gives the address of what was just assigned. If the store went away, memory is out of date.
    Assigned {
        /// Whether the store is still there.
        is_stored: bool,
    },
}

/// A value that a debugger can be told how to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The address of a stack slot.
    Slot(StackSlot),
    /// This one among the parts of all parameters.
    Parameter(u32),
    /// These bits, sign-extended.
    Constant(i64),
}

/// A `DIExpression`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expression {
    /// Its operations, if it has only such as mean the same on a whole register as on a narrower value.
    pub steps: Option<SmallVec<[Step; 2]>>,
    /// The bits of the variable that it gives, unless it gives all.
    pub fragment: Option<Range<u64>>,
}

/// An operation of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Adds a number.
    Add(i64),
    /// Loads a pointer.
    Load,
    /// Pushes a number.
    Push(u64),
    /// Says that the result is the variable's value, and not its address.
    IsValue,
}

impl Expression {
    /// What a node says.
    pub fn of(node: &Node) -> Expression {
        let numbers: SmallVec<[u64; 8]> =
            node.fields.iter().map(|(_, field)| field.number().map_or(u64::MAX, |number| number as u64)).collect();
        let (mut rest, mut steps) = (&numbers[..], SmallVec::new());
        let op = |number: u64| u8::try_from(number).map_or(dw::DwOp(0), dw::DwOp);
        loop {
            let (step, length) = match *rest {
                _ if node.kind != Kind::Expression => break,
                [] => return Expression { steps: Some(steps), fragment: None },
                [FRAGMENT, start, size] => {
                    return Expression { steps: Some(steps), fragment: Some(start..start.saturating_add(size)) };
                }
                [first, number, last, ..] if op(first) == dw::DW_OP_constu && op(last) == dw::DW_OP_minus => {
                    (Step::Add((number as i64).wrapping_neg()), 3)
                }
                [first, number, ..] if op(first) == dw::DW_OP_plus_uconst => (Step::Add(number as i64), 2),
                [first, number, ..] if op(first) == dw::DW_OP_constu => (Step::Push(number), 2),
                [first, ..] if op(first) == dw::DW_OP_deref => (Step::Load, 1),
                [first, ..] if op(first) == dw::DW_OP_stack_value => (Step::IsValue, 1),
                _ => break,
            };
            steps.push(step);
            rest = &rest[length..];
        }
        // An expression that is not understood says that nothing is known of any of its variable.
        Expression::default()
    }

    /// Whether two expressions give any of the same bits.
    pub fn overlaps(&self, other: &Expression) -> bool {
        match (&self.fragment, &other.fragment) {
            (Some(own), Some(other)) => own.start < other.end && other.start < own.end,
            _ => true,
        }
    }
}
