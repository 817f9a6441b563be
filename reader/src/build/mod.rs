//! Checks instructions and turns them into nodes, whichever form of input they came from.

mod arrivals;
mod bulk;
mod call;
mod compute;
mod control;
mod debug;
mod detours;
mod intrinsic;
mod memory;
mod rearrange;
mod registers;
mod values;

use std::ops::Range;

use girih_runtime::ir::{Block, Body, Flags, Node, SymbolId, Value};
use girih_runtime::{Place, Result};
use girih_tables::{Flag, Op, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use call::{CallSite, Callee};
pub use compute::Predicate;
pub use control::Locals;
pub use debug::{Form, Statement};
pub use memory::{Atomic, Transfer};

use crate::constant::{Kind, Operand};
use crate::globals::{Globals, Prototype};
use crate::limits;
use crate::types::{Leaves, Pool, Store, Ty};

/// All the flags that let floating-point arithmetic be inexact.
pub const FAST: Flags = Flags(0)
    .with(Flag::NoNans)
    .with(Flag::NoInfinities)
    .with(Flag::NoSignedZeros)
    .with(Flag::Reciprocal)
    .with(Flag::Contract)
    .with(Flag::Approximate)
    .with(Flag::Reassociate);

/// The operands of one node, or the leaves of one value.
type Values = SmallVec<[Value; 8]>;

/// The builder's buffers.
#[derive(Default)]
pub struct Buffers {
    /// The leaves of all aggregate values.
    leaves: Vec<Value>,
    phis: Vec<Phi>,
    /// The values and labels of all phis.
    incoming: Vec<(Operand, u32)>,
    /// The edges that enter each block.
    arrivals: Vec<arrivals::Arrivals>,
    forwards: Vec<Forward>,
    resolved: Vec<(Value, Block)>,
    replacements: Vec<Value>,
    /// The number of each type that a landing pad names.
    type_numbers: FxHashMap<Option<SymbolId>, u32>,
    assignments: debug::Assignments,
}

/// A phi, whose operands are filled in when the whole function is known.
struct Phi {
    /// A node for each leaf.
    nodes: Range<u32>,
    incoming: Range<usize>,
    block: Block,
    place: Place,
}

/// A use of a value before its definition, and the nodes that stand in for its leaves until then.
struct Forward {
    operand: Operand,
    first: Value,
    place: Place,
}

/// What the current block can take next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Phis,
    Instructions,
    Terminated,
}

/// One function in the making. Its reader calls a method for each instruction.
pub struct Builder<'m> {
    pub pool: Pool<'m>,
    pub globals: &'m Globals,
    /// The place of the current instruction.
    pub place: Place,
    prototype: &'m Prototype,
    body: &'m mut Body,
    buffers: &'m mut Buffers,
    stage: Stage,
    /// How many more values aggregates and constants may expand to.
    budget: u64,
    /// How deeply the constant that is being expanded nests.
    depth: u32,
}

impl<'m> AsMut<Pool<'m>> for Builder<'m> {
    #[inline]
    fn as_mut(&mut self) -> &mut Pool<'m> {
        &mut self.pool
    }
}

impl<'m> Builder<'m> {
    /// Starts on a function whose body has `size` bytes in the input.
    pub fn new(
        globals: &'m Globals,
        prototype: &'m Prototype,
        size: usize,
        store: &'m mut Store,
        buffers: &'m mut Buffers,
        body: &'m mut Body,
    ) -> Builder<'m> {
        body.clear();
        store.clear();
        buffers.leaves.clear();
        buffers.phis.clear();
        buffers.incoming.clear();
        buffers.forwards.clear();
        buffers.type_numbers.clear();
        buffers.assignments.clear();
        Builder {
            pool: Pool { layout: &globals.layout, shared: &globals.store, own: store },
            globals,
            place: Place::default(),
            prototype,
            body,
            buffers,
            stage: Stage::Terminated,
            budget: limits::expansion(size),
            depth: 0,
        }
    }

    #[inline]
    fn push(&mut self, node: Node) -> Value {
        self.body.graph.push(node, self.place)
    }

    /// Appends the node of an instruction.
    #[inline]
    fn emit(&mut self, node: Node, operands: &[Value]) -> Value {
        self.stage = Stage::Instructions;
        let node = self.body.graph.with_operands(node, operands);
        self.push(node)
    }

    #[inline]
    fn op(&mut self, op: Op, ty: Type, flags: Flags, operands: &[Value]) -> Value {
        self.emit(flagged(op, ty, flags), operands)
    }

    #[inline]
    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let lane = self.push(Node::constant(ty.scalar(), bits));
        self.broadcast(lane, ty)
    }

    /// A scalar in each lane of `ty`, if that is a vector.
    #[inline]
    fn broadcast(&mut self, scalar: Value, ty: Type) -> Value {
        if ty.is_vector() { self.op(Op::SPLAT, ty, Flags::default(), &[scalar]) } else { scalar }
    }

    /// An integer, truncated or extended with `extend` to a type with the same lanes.
    #[inline]
    fn resize(&mut self, value: Value, to: Type, extend: Op) -> Value {
        match self.body.graph[value].ty.width().cmp(&to.width()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.op(extend, to, Flags::default(), &[value]),
            std::cmp::Ordering::Greater => self.op(Op::TRUNC, to, Flags::default(), &[value]),
        }
    }

    fn spend(&mut self, values: usize) -> Result<()> {
        let Some(left) = self.budget.checked_sub(values as u64) else {
            fail!("the function's aggregates and constants expand to more values than the limit");
        };
        self.budget = left;
        Ok(())
    }

    /// The scalars and vectors that a value of this type is made of.
    #[inline]
    fn leaves_of(&mut self, ty: Ty) -> Result<Leaves> {
        let mut leaves = Leaves::new();
        self.pool.leaves(ty, 0, &mut leaves)?;
        if leaves.len() > 1 {
            self.spend(leaves.len())?;
        }
        Ok(leaves)
    }

    /// The operand that has these leaves.
    #[inline]
    fn assemble(&mut self, ty: Ty, leaves: impl IntoIterator<Item = Value>) -> Operand {
        let mut leaves = leaves.into_iter();
        if ty.machine().is_some()
            && let Some(only) = leaves.next()
        {
            return node(ty, only);
        }
        let start = self.buffers.leaves.len() as u32;
        self.buffers.leaves.extend(leaves);
        Operand { ty, kind: Kind::Leaves(start) }
    }

    /// Appends a node with any number of results, whose types are `leaves`, and gives them as a value of type `ty`.
    fn emit_results(&mut self, node: Node, ty: Ty, leaves: &Leaves) -> Operand {
        self.stage = Stage::Instructions;
        let first = self.push(node);
        for (index, leaf) in leaves.iter().enumerate().skip(1) {
            self.emit(Node::new(Op::RESULT, leaf.ty).with_payload(index as u32), &[first]);
        }
        self.assemble(ty, run(first, leaves.len()))
    }

    fn next_value(&self) -> Value {
        self.body.graph.nodes.next_key()
    }
}

#[inline]
fn node(ty: Ty, value: Value) -> Operand {
    Operand { ty, kind: Kind::Node(value) }
}

#[inline]
fn flagged(op: Op, ty: Type, flags: Flags) -> Node {
    let mut node = Node::new(op, ty);
    node.flags = flags;
    node
}

/// Nodes that follow each other.
fn run(first: Value, count: usize) -> impl Iterator<Item = Value> {
    (first.as_u32()..).take(count).map(Value::from_u32)
}
