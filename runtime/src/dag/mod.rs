//! From the reader's graph to a DAG in which every node can be selected.
//!
//! One walk in dominator order copies the function through [`Builder::make`], which folds, shares, combines and
//! legalizes each node as it is made. Whatever a rule makes goes through `make` in turn, so there is no worklist
//! and no node is ever changed.

mod abi;
mod blocks;
mod branch;
mod builder;
mod detours;
mod extras;
mod facts;
mod fold;
mod forbidden;
mod held;
mod hook;
mod inline_asm;
mod matcher;
mod partwise;
mod phis;
mod rewrite;
mod sharing;
mod survey;
mod switch;
mod translate;
mod vector;
mod weights;

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use girih_tables::{Effect, Flag, Op, Tables, Type};

pub use abi::{Location, Route, Router};
use builder::Builder;
pub use builder::Scratch;
pub use facts::Facts;
pub use fold::fold_constants;
pub use hook::HookContext;
pub use matcher::Matcher;

use crate::cfg::{Cfg, Loops};
use crate::ir::{Block, Body, FunctionAttributes, Graph, Node, Value};
use crate::wave::Course;
use crate::{Context, Place, Result, mir};

/// A function whose scheduled nodes all have legal types and native ops.
///
/// The graph also keeps the nodes that rules replaced, and those of illegal types, which no scheduled node uses.
/// No edge is critical, except as [`mir::Function`] allows, and a phi has one operand for each predecessor in order.
#[derive(Default)]
pub struct Dag {
    /// The nodes and edges. A block's range is one of `schedule`.
    pub graph: Graph,
    /// What is known about each node.
    pub notes: PrimaryMap<Value, Note>,
    /// The blocks' nodes in order, phis first and a terminator last.
    pub schedule: Vec<Value>,
    /// For each node that a convention or a constraint binds to registers, by its payload, a range of `bindings`.
    pub sites: Vec<Range<u32>>,
    /// The operands that such a node's instruction gets. A virtual register stands for the value of the same number.
    pub bindings: Vec<mir::Operand>,
    /// The block that jumps through each table. Until selection, an entry is the index of one of that block's edges.
    pub dispatchers: Vec<Block>,
    /// The order and dominators of the blocks.
    pub cfg: Cfg,
    /// Their loops and frequencies.
    pub loops: Loops,
    /// The order in which a wave visits them.
    pub(crate) course: Course,
}

/// What is known about a node.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    /// What is known about its bits.
    pub facts: Facts,
    /// Its block, or [`FLOATING`] for a constant or an address, which is computed wherever it is needed.
    pub home: Block,
    /// For a value of an illegal type, the one or two values that hold it; otherwise [`NO_VALUE`].
    pub parts: [Value; 2],
    /// The index of its case in the plan.
    pub case: u16,
    /// How many users it has, up to 255.
    pub uses: u8,
    /// Above zero if its users would rather have it sign-extended, and below if zero-extended.
    pub leaning: i8,
    /// How the lanes of a wave hold it.
    pub spread: Spread,
}

impl Note {
    const BLANK: Note = Note {
        facts: Facts::UNKNOWN,
        home: FLOATING,
        parts: [NO_VALUE; 2],
        case: 0,
        uses: 0,
        leaning: 0,
        spread: Spread::Unknown,
    };
}

/// How the lanes of a wave hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// They agree on it, and it is computed once for them all.
    Scalar,
    /// They agree on it, but each computes it.
    Uniform,
    /// They may disagree.
    Divergent,
    /// Nothing has looked.
    Unknown,
}

/// The home of a node that has none.
pub const FLOATING: Block = Block::from_bits_const(u32::MAX);
/// Stands for an absent value.
pub const NO_VALUE: Value = Value::from_bits_const(u32::MAX);

impl Dag {
    /// Lowers a body. Its stack slots, jump tables and other side tables go straight to `function`.
    pub fn build(
        &mut self,
        scratch: &mut Scratch,
        context: &Context,
        attributes: &FunctionAttributes,
        body: &Body,
        function: &mut mir::Function,
    ) -> Result<()> {
        self.graph.clear();
        self.notes.clear();
        self.schedule.clear();
        self.sites.clear();
        self.bindings.clear();
        self.dispatchers.clear();
        self.course.cycles.clear();
        Builder::new(self, scratch, context, attributes, body, function).translate()
    }

    /// Adds a node that is in no block yet.
    #[inline]
    pub fn push(&mut self, node: Node, place: Place) -> Value {
        self.push_noted(node, Note::BLANK, place)
    }

    #[inline(always)]
    fn push_noted(&mut self, node: Node, note: Note, place: Place) -> Value {
        self.notes.push(note);
        self.graph.push(node, place)
    }

    /// A node's operands.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        self.graph.operands(&self.graph[value])
    }

    /// A value's type.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.graph[value].ty
    }

    /// The value of a scalar constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        let node = &self.graph[value];
        (node.op == Op::CONST).then(|| node.number())
    }

    /// The node that ends a block.
    pub fn terminator(&self, block: Block) -> Value {
        self.schedule[self.graph.blocks[block].nodes.end as usize - 1]
    }
}

/// What a node does besides giving its results.
#[inline]
pub fn effect_of(tables: &Tables, node: &Node) -> Effect {
    tables.op(node.op).effect.max(demanded_effect(node))
}

/// The least effect that a node's flags give it.
#[inline]
fn demanded_effect(node: &Node) -> Effect {
    if node.flags.has(Flag::Volatile) | node.flags.has(Flag::Strict) { Effect::Writes } else { Effect::Pure }
}
