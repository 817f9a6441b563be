//! Making one node: fold it, share it, combine it, or lower it as the plan says.

use cranelift_entity::EntitySet;
use girih_tables::{Candidate, Effect, IntCond, Lowering, MAX_SLOTS, Op, Tables, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::abi::Incoming;
use super::blocks::BlockState;
use super::facts::low_bits;
use super::phis::Phis;
use super::sharing::{Probe, Shared};
use super::survey::Survey;
use super::{Dag, FLOATING, Facts, Matcher, NO_VALUE, Note, demanded_effect};
use crate::cfg::Cfg;
use crate::ir::{Block, Body, Flags, FunctionAttributes, Node, Value};
use crate::{Context, Error, Place, Subtarget, mir};

/// How many combines one may set off in turn, for each word of the widest value that it works on.
const FUEL_PER_WORD: u32 = 256;
/// How deeply combines may nest.
const DEEPEST_COMBINE: u32 = 96;

/// A few values.
pub(super) type Values = SmallVec<[Value; 4]>;

/// The buffers that building a DAG keeps from one function to the next.
#[derive(Default)]
pub struct Scratch {
    pub(super) input_cfg: Cfg,
    pub(super) visiting: Vec<Block>,
    pub(super) survey: Survey,
    /// The headers of the loops that ask not to be unrolled.
    pub(super) rolled: EntitySet<Block>,
    /// What each value of the input became.
    pub(super) translated: Vec<Value>,
    pub(super) shared: Shared,
    /// The halves that each legal vector was put together from.
    pub(super) halves: FxHashMap<Value, [Value; 2]>,
    pub(super) blocks: Vec<BlockState>,
    /// The blocks that dominate the current one, outermost first.
    pub(super) path: Vec<Block>,
    pub(super) phis: Phis,
    /// Each landing pad, and the phis of its exception and its selector.
    pub(super) landings: Vec<(Block, [Value; 2])>,
    /// The slots of all running rules.
    pub(super) slots: Vec<Value>,
    pub(super) passing: Vec<(Value, Facts)>,
    /// For each block, whether every path from it ends in `unreachable`.
    pub(super) doomed: Vec<bool>,
}

/// The state of one function's translation.
pub(super) struct Builder<'a> {
    pub(super) dag: &'a mut Dag,
    pub(super) scratch: &'a mut Scratch,
    pub(super) context: &'a Context<'a>,
    pub(super) subtarget: &'a Subtarget,
    pub(super) tables: &'static Tables,
    pub(super) body: &'a Body,
    pub(super) attributes: &'a FunctionAttributes,
    pub(super) function: &'a mut mir::Function,
    /// The block that takes new nodes, and the node of the input that they come from.
    pub(super) block: Block,
    pub(super) source: Value,
    pub(super) place: Place,
    /// The results after the first of the node that was made last.
    pub(super) further_results: Values,
    pub(super) incoming: Incoming,
    /// Where the next rule's slots begin.
    pub(super) free_slot: usize,
    /// The `outgoing_bytes` node, whose value is known only at the end.
    pub(super) outgoing_bytes: Option<Value>,
    /// The leaning that the next node takes.
    pub(super) leaning: i8,
    /// Whether any `poison` node has been made.
    has_poison: bool,
    fuel: u32,
    combine_depth: u32,
    /// The calls that are errors if their blocks can be reached.
    pub(super) forbidden: Vec<(Block, Error)>,
    /// The first refusal. Building goes on after it, on poison, so that `make` cannot fail.
    pub(super) error: Option<Error>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        dag: &'a mut Dag,
        scratch: &'a mut Scratch,
        context: &'a Context<'a>,
        attributes: &'a FunctionAttributes,
        body: &'a Body,
        function: &'a mut mir::Function,
    ) -> Builder<'a> {
        scratch.shared.reset(body.graph.nodes.len());
        scratch.halves.clear();
        Builder {
            dag,
            scratch,
            context,
            subtarget: context.subtarget,
            tables: context.subtarget.tables,
            body,
            attributes,
            function,
            block: Block::from_u32(0),
            source: NO_VALUE,
            place: body.graph.places.values().next().copied().unwrap_or_default(),
            further_results: Values::new(),
            incoming: Incoming::default(),
            free_slot: 0,
            outgoing_bytes: None,
            leaning: 0,
            has_poison: false,
            fuel: 0,
            combine_depth: 0,
            forbidden: vec![],
            error: None,
        }
    }

    #[inline]
    pub(super) fn matcher(&self) -> Matcher<'_> {
        Matcher::new(self.dag, self.context)
    }

    /// Records a refusal at the current place.
    #[cold]
    pub(super) fn refuse(&mut self, message: impl Into<String>) {
        self.error.get_or_insert_with(|| Error::at(self.place, message));
    }

    /// Makes a node that has no attributes, accesses or flags.
    pub(super) fn apply(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.make(Node::new(op, ty), operands)
    }

    /// Applies an op to a value and a constant of its type.
    pub(super) fn apply_constant(&mut self, op: Op, x: Value, constant: i128) -> Value {
        let ty = self.dag.ty(x);
        let y = self.constant(ty, constant);
        self.apply(op, ty, &[x, y])
    }

    pub(super) fn compare(&mut self, cond: IntCond, x: Value, y: Value) -> Value {
        self.make(Node { attributes: [cond as u8, 0], ..Node::new(Op::SETCC, Type::I1) }, &[x, y])
    }

    /// Gives a value that computes this node and needs no more lowering. The node has no operands yet.
    pub(super) fn make(&mut self, mut node: Node, operands: &[Value]) -> Value {
        let leaning = std::mem::take(&mut self.leaning);
        if let Some(value) = self.simplify(&mut node, operands) {
            return value;
        }
        let case_index = self.matcher().case_of(&node, operands);
        let (info, case) = (self.tables.op(node.op), &self.tables.plan.cases[usize::from(case_index)]);
        let lowering = self.subtarget.lowering_of(case_index);
        let is_native = matches!(lowering, Some(Lowering::Native));
        self.attach(&mut node, operands, info.commutative, is_native);
        let effect = info.effect.max(demanded_effect(&node));

        let mut probe = None;
        if is_native && effect <= Effect::Traps && info.results.len() == 1 {
            let (at, equal) = self.scratch.shared.find(self.dag, &node);
            if let Some(equal) = equal.filter(|&equal| self.is_available(equal)) {
                self.dag.graph[equal].flags.0 &= node.flags.0;
                return equal;
            }
            probe = Some(at);
        }

        let root = self.dag.push_noted(node, Note { case: case_index, leaning, ..Note::BLANK }, self.place);
        if !case.combines.is_empty()
            && let Some(result) = self.combine(root, case.combines)
        {
            return result;
        }
        match *lowering {
            Some(Lowering::Native) => self.keep(root, effect, info.results.len(), probe),
            Some(Lowering::Rewrite(rule)) => {
                let result = self.partwise(&node, rule).unwrap_or_else(|| {
                    let base = self.open_slots(root);
                    self.rewrite(rule, base)
                });
                if node.op == Op::PAIR {
                    self.remember_halves(root, result);
                }
                if effect == Effect::Pure { self.held_like(root, result) } else { result }
            }
            Some(Lowering::Call) => self.call_routine(root),
            Some(Lowering::Refuse(message)) => self.refuse_node(root, message),
            None => self.refuse_node(root, "its types do not fit it"),
        }
    }

    /// Gives a node its operands: constants on the right, and no poison where it would reach an instruction.
    #[inline(always)]
    fn attach(&mut self, node: &mut Node, operands: &[Value], commutes: bool, is_native: bool) {
        let op_of = |value: Value| self.dag.graph[value].op;
        let misplaced = commutes && matches!(*operands, [x, y, ..] if op_of(x) == Op::CONST && op_of(y) != Op::CONST);
        let poisoned = is_native && self.has_poison && operands.iter().any(|&operand| op_of(operand) == Op::POISON);
        if misplaced || poisoned {
            return self.attach_tidied(node, operands, misplaced, poisoned);
        }
        self.dag.graph.attach(node, operands);
    }

    #[cold]
    fn attach_tidied(&mut self, node: &mut Node, operands: &[Value], misplaced: bool, poisoned: bool) {
        let mut operands: Values =
            operands.iter().map(|&value| if poisoned { self.defined(value) } else { value }).collect();
        if misplaced {
            operands.swap(0, 1);
        }
        self.dag.graph.attach(node, &operands);
    }

    /// The value, or zero for poison. Rules use a value many times, and each use has to see the same bits.
    pub(super) fn defined(&mut self, value: Value) -> Value {
        if self.dag.graph[value].op == Op::POISON { self.constant(self.dag.ty(value), 0) } else { value }
    }

    /// The value of a node that needs no rule. It may instead turn a cast around.
    #[inline]
    fn simplify(&mut self, node: &mut Node, operands: &[Value]) -> Option<Value> {
        match node.op {
            Op::INNER | Op::OUTER | Op::LO | Op::HI | Op::PAIR => return self.rearrange(node, operands),
            Op::EXTRACT_LANE => return self.held_lane(operands[0], self.dag.constant(operands[1])?),
            Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::TRUNC | Op::BITCAST | Op::FPEXT | Op::FPTRUNC => {
                let source = self.dag.ty(operands[0]);
                if source == node.ty {
                    return Some(operands[0]);
                }
                let narrows = node.ty.width() < source.width();
                match node.op {
                    Op::ZEXT | Op::SEXT | Op::ANYEXT if narrows => *node = Node::new(Op::TRUNC, node.ty),
                    Op::TRUNC if !narrows => *node = Node::new(Op::ANYEXT, node.ty),
                    _ => {}
                }
            }
            // A legal node computes one fixed value. Only its flags could tell a rule something else.
            Op::FREEZE if self.is_legal(operands[0]) && self.dag.graph[operands[0]].flags == Flags::default() => {
                return Some(self.defined(operands[0]));
            }
            Op::ZEXT_INREG | Op::SEXT_INREG if self.dag.is_extended(node.op, operands) => return Some(operands[0]),
            Op::OUTGOING_BYTES => {
                return Some(*self.outgoing_bytes.get_or_insert_with(|| self.dag.push(*node, self.place)));
            }
            Op::POISON => self.has_poison = true,
            Op::RETURN_ADDRESS => return Some(self.return_address(node.ty)),
            op if operands.is_empty() && op.index() >= Op::CORE.len() => {
                return self.read_input(self.tables.launch.as_ref()?, op, node.ty);
            }
            _ => {}
        }
        let folded = self.dag.fold(node, operands)?;
        Some(self.constant(node.ty, folded))
    }

    #[inline]
    fn is_available(&self, value: Value) -> bool {
        let home = self.dag.notes[value].home;
        home == FLOATING || self.scratch.blocks[home.as_u32() as usize].dominates
    }

    /// Makes room for a rule's slots, and says where they begin.
    #[inline(always)]
    fn reserve_slots(&mut self) -> usize {
        if self.scratch.slots.len() < self.free_slot + MAX_SLOTS {
            self.scratch.slots.resize(self.free_slot + MAX_SLOTS, NO_VALUE);
        }
        self.free_slot
    }

    /// The same, with a root and its operands in the first.
    #[inline(always)]
    fn open_slots(&mut self, root: Value) -> usize {
        let base = self.reserve_slots();
        Matcher::new(self.dag, self.context).bind_root(root, &mut self.scratch.slots[base..]);
        base
    }

    /// Applies the best combine that matches. Legalization ends by itself; fuel makes sure that combining does.
    #[inline]
    fn combine(&mut self, root: Value, combines: &[Candidate]) -> Option<Value> {
        let base = self.reserve_slots();
        let matcher = Matcher::new(self.dag, self.context);
        let rewrites = self.tables.plan.rewrites;
        let rule = matcher.first_match(
            root,
            combines,
            |rule| Some(rewrites[usize::from(rule)].checks),
            &mut self.scratch.slots[base..],
        )?;
        if self.combine_depth == 0 {
            let operand_bits = self.dag.operands(root).first().map_or(0, |&operand| self.dag.ty(operand).bits());
            self.fuel = FUEL_PER_WORD * (1 + operand_bits / 16);
        }
        if self.fuel == 0 || self.combine_depth == DEEPEST_COMBINE {
            return None;
        }
        self.fuel -= 1;
        self.combine_depth += 1;
        let result = self.rewrite(rule, base);
        self.combine_depth -= 1;
        Some(result)
    }

    /// Puts a native node in the current block, or lets it float if it is a constant in all but name.
    #[inline]
    fn keep(&mut self, root: Value, effect: Effect, results: usize, probe: Option<Probe>) -> Value {
        let facts = self.dag.derive_facts(self.tables, root);
        let node = &self.dag.graph[root];
        if effect == Effect::Pure && facts.zeros != 0 && facts.zeros == low_bits(node.ty.width()) {
            return self.constant(node.ty, 0);
        }
        let is_leaf = |&operand: &Value| self.dag.graph[operand].floats() || self.dag.graph[operand].op == Op::ADDRESS;
        let floats = effect == Effect::Pure
            && probe.is_some()
            && !matches!(node.op, Op::FORK | Op::FREEZE)
            && (node.inline == 0 || node.inline == Node::LISTED || is_leaf(&node.words[0]))
            && self.dag.graph.operands(node).iter().all(is_leaf);
        self.function.needs.dynamic_stack |= node.op == Op::SET_STACK_POINTER;
        self.function.needs.frame_pointer |= node.op == Op::FRAME_POINTER;
        self.dag.notes[root].facts = facts;
        if let Some(probe) = probe {
            self.scratch.shared.insert(probe, root);
        }
        if !floats {
            self.append(root);
        }
        if results > 1 {
            self.further_results = (1..results).map(|index| self.project(root, index)).collect();
        }
        root
    }

    /// The type of one of a node's results.
    fn result_type(&mut self, root: Value, index: usize) -> Type {
        let base = self.open_slots(root);
        self.matcher().ty(&self.tables.op(self.dag.graph[root].op).results[index], &self.scratch.slots[base..])
    }

    fn project(&mut self, root: Value, index: usize) -> Value {
        let node = Node::new(Op::RESULT, self.result_type(root, index)).with_payload(index as u32);
        let node = self.dag.graph.with_operands(node, &[root]);
        self.place_new(node)
    }

    /// Adds a node to the current block as it is.
    pub(super) fn place_new(&mut self, node: Node) -> Value {
        let value = self.dag.push(node, self.place);
        self.dag.notes[value].case = self.matcher().case_of(&node, self.dag.operands(value));
        self.append(value);
        value
    }

    #[inline]
    pub(super) fn append(&mut self, value: Value) {
        self.dag.notes[value].home = self.block;
        self.dag.schedule.push(value);
    }

    #[cold]
    fn refuse_node(&mut self, root: Value, message: &str) -> Value {
        let source = self.body.graph.nodes.get(self.source).unwrap_or(&self.dag.graph[root]);
        let intrinsic = girih_tables::IntrinsicMeaning::Op(source.op);
        let known_as = self.tables.intrinsics.iter().find(|known| known.meaning == intrinsic);
        let name = known_as.map_or(self.tables.op(source.op).name, |known| known.name);
        let on = if source.ty == Type::NONE { String::new() } else { format!(" on {}", source.ty) };
        self.refuse(format!("cannot compile `{name}`{on}: {message}"));
        let count = self.tables.op(self.dag.graph[root].op).results.len();
        let results: Values = (0..count)
            .map(|index| {
                let ty = self.result_type(root, index);
                self.constant(ty, 0)
            })
            .collect();
        self.further_results = results.iter().skip(1).copied().collect();
        results.first().copied().unwrap_or(root)
    }
}
