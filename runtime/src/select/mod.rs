//! From the DAG to machine instructions.
//!
//! A walk backwards covers the live nodes with patterns, so that a node which all its users absorb is never
//! selected, and decides which block computes each. A walk forwards then writes the instructions.

mod banks;
mod blocks;
mod cover;
mod demand;
mod floating;
mod instructions;
mod modifiers;
mod placement;

use cranelift_entity::EntityRef;
use girih_tables::{MAX_SLOTS, Register, Tables};
use rustc_hash::FxHashMap;

use crate::dag::{Dag, FLOATING, Matcher};
use crate::ir::{Block, Node, Value};
use crate::mir::{self, Inst, VReg};
use crate::{Context, Place, Subtarget};

/// The buffers that selection keeps from one function to the next.
#[derive(Default)]
pub struct Selector {
    values: Vec<Choice>,
    blocks: Vec<blocks::BlockPlan>,
    /// What the chosen patterns matched.
    slots: Vec<Value>,
    /// How many low bits are demanded of each slot of the latest.
    demands: Vec<u8>,
    /// The temporaries of the patterns that are being written, outermost first.
    temporaries: Vec<Location>,
    /// The selected nodes other than terminators, last first.
    selected: Vec<Value>,
    /// The same, in order, by the block that computes them.
    ordered: Vec<Value>,
    open: Vec<Value>,
    /// The constants and addresses that are computed ahead of a loop, and their instructions.
    hoisted: FxHashMap<(Value, Block), Location>,
    hoisted_insts: Vec<(Block, Inst)>,
    spare_insts: Vec<Inst>,
    /// The index of each constant in the pool.
    pooled: FxHashMap<Vec<u8>, u32>,
    transfers: banks::Transfers,
}

/// What selection has decided about a value.
#[derive(Clone, Copy)]
struct Choice {
    /// The lowest block that dominates all that need it in a register, or [`FLOATING`] if nothing does.
    wanted_in: Block,
    /// How many of its low bits they read.
    demanded: u8,
    is_live: bool,
    /// Whether some user wants it in a flag, and whether it is written anew for each user because its pattern gives one.
    is_tested: bool,
    is_repeated: bool,
    /// Whether its pattern reads a flag, and whether an operand there takes in some node as a modifier.
    reads_flag: bool,
    absorbs: bool,
    pattern: u16,
    /// Where its pattern's slots begin in `Selector::slots`.
    slots: u32,
    location: Option<Location>,
    /// The stretch of code in which `location` is good, or [`Choice::FOREVER`].
    stretch: u32,
}

/// Where a value is.
#[derive(Clone, Copy)]
enum Location {
    Virtual(VReg),
    /// In a reserved register that never changes.
    Fixed(Register),
    /// Nowhere yet: it is this constant, which each bank can make for itself.
    Constant(Value),
    /// Nowhere yet: it is the tuple with this index, whose parts may be anywhere.
    Gathered(u32),
}

/// The state of one function's selection.
struct Selection<'a> {
    buffers: &'a mut Selector,
    dag: &'a mut Dag,
    context: &'a Context<'a>,
    subtarget: &'a Subtarget,
    tables: &'static Tables,
    function: &'a mut mir::Function,
    /// `Selector::slots`, once every pattern is chosen.
    matched: &'a [Value],
    /// Whether the target has waves, and so several banks of registers.
    has_banks: bool,
    /// Whether any fork has been covered.
    has_forks: bool,
    /// The block of the DAG that is being written, and the place of its current node.
    block: Block,
    place: Place,
    /// The current run of code without a call or a join, and the number of runs so far.
    stretch: u32,
    stretches: u32,
}

impl Selector {
    /// Fills `function` with the instructions for a DAG.
    pub fn select(&mut self, context: &Context, dag: &mut Dag, function: &mut mir::Function) {
        self.values.clear();
        self.values.resize(dag.graph.nodes.len(), Choice::NONE);
        self.slots.clear();
        self.demands.resize(MAX_SLOTS, 0);
        self.selected.clear();
        self.hoisted.clear();
        self.pooled.clear();
        self.transfers.clear();
        let (subtarget, tables) = (context.subtarget, context.subtarget.tables);
        let (block, place) = (Block::new(0), Place::default());
        let mut selection = Selection {
            buffers: self,
            dag,
            context,
            subtarget,
            tables,
            function,
            matched: &[],
            has_banks: tables.wave.is_some(),
            has_forks: false,
            block,
            place,
            stretch: 0,
            stretches: 0,
        };
        selection.find_live_nodes();
        if context.options.optimize {
            selection.hoist_invariants();
        }
        selection.cover();
        let matched = std::mem::take(&mut selection.buffers.slots);
        let mut selection = Selection { matched: &matched, ..selection };
        selection.plan_blocks();
        selection.write_blocks();
        selection.insert_hoisted();
        self.slots = matched;
    }
}

impl Choice {
    const FOREVER: u32 = 0;
    const NONE: Choice = Choice {
        wanted_in: FLOATING,
        demanded: 0,
        is_live: false,
        is_tested: false,
        is_repeated: false,
        reads_flag: false,
        absorbs: false,
        pattern: 0,
        slots: 0,
        location: None,
        stretch: Choice::FOREVER,
    };
}

impl Selection<'_> {
    #[inline]
    fn choice(&mut self, value: Value) -> &mut Choice {
        &mut self.buffers.values[value.index()]
    }

    #[inline]
    fn floats(&self, value: Value) -> bool {
        self.dag.notes[value].home == FLOATING
    }

    /// Adds a node that only selection needs.
    fn add_node(&mut self, node: Node, operands: &[Value]) -> Value {
        let node = self.dag.graph.with_operands(node, operands);
        let value = self.dag.push(node, self.place);
        self.dag.notes[value].case = Matcher::new(self.dag, self.context).case_of(&node, operands);
        self.buffers.values.push(Choice::NONE);
        value
    }
}
