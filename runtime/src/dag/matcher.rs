//! Finding a node's case, and running the checks and expressions of rules. Rewriting and selection share it.

use std::cell::Cell;

use girih_tables::{Candidate, Case, Check, Dimension, Expr, Flag, Lowering, Op, Query, Slot, Type, TypeExpr};
use smallvec::SmallVec;

use super::{Dag, Spread};
use crate::ir::{Node, Value};
use crate::{Context, Hook};

/// Evaluates rules against a DAG.
pub struct Matcher<'a> {
    dag: &'a Dag,
    context: &'a Context<'a>,
    /// How many low bits of the root its users read, if selection knows.
    pub demanded: u8,
    /// Whether a rule has asked what is known about some node's bits.
    pub read_facts: Cell<bool>,
}

impl<'a> Matcher<'a> {
    /// Stands for all of a value's bits in [`demanded`](Self::demanded).
    pub const ALL_BITS: u8 = u8::MAX;

    /// A matcher that takes every bit to be demanded.
    #[inline]
    pub fn new(dag: &'a Dag, context: &'a Context<'a>) -> Matcher<'a> {
        Matcher { dag, context, demanded: Matcher::ALL_BITS, read_facts: Cell::new(false) }
    }

    /// The index of a node's case.
    #[inline(always)]
    pub fn case_of(&self, node: &Node, operands: &[Value]) -> u16 {
        self.context.subtarget.case_of(node, |index| self.dag.ty(operands[index]))
    }

    /// The case with this index.
    #[inline]
    pub fn case(&self, index: u16) -> &'static Case {
        &self.context.subtarget.tables.plan.cases[usize::from(index)]
    }

    /// Whether a pattern covers an op with these type variables and attributes, on aligned memory.
    pub fn is_native(&self, op: Op, variable: impl Fn(usize) -> Type, attribute: impl Fn(usize) -> usize) -> bool {
        let subtarget = self.context.subtarget;
        let case = subtarget.tables.plan.case_index(subtarget.tables.op(op), |dimension| match dimension {
            Dimension::Type(index) => subtarget.type_class(variable(index.into())),
            Dimension::Attribute(index) => attribute(index.into()),
            Dimension::Aligned => 1,
            Dimension::Space(_) => 0,
        });
        matches!(subtarget.lowering_of(case), Some(Lowering::Native))
    }

    /// Puts a root and its declared operands in the first slots.
    #[inline]
    pub fn bind_root(&self, root: Value, slots: &mut [Value]) {
        slots[0] = root;
        self.bind_operands(root, 1, slots);
    }

    #[inline(always)]
    fn bind_operands(&self, value: Value, first: Slot, slots: &mut [Value]) {
        let (node, slots) = (&self.dag.graph[value], &mut slots[first.into()..]);
        match node.inline {
            0 => {}
            1 => slots[0] = node.words[0],
            2 => slots[..2].copy_from_slice(&node.words[..2]),
            3 => slots[..3].copy_from_slice(&node.words),
            _ => {
                let declared = self.context.subtarget.tables.op(node.op).operands.len();
                slots[..declared].copy_from_slice(&self.dag.graph.operands(node)[..declared]);
            }
        }
    }

    /// The first candidate that matches a root, whose nodes are then in `slots`. `checks_of` may rule one out.
    #[inline(always)]
    pub fn first_match(
        &self,
        root: Value,
        candidates: &[Candidate],
        checks_of: impl Fn(u16) -> Option<&'static [Check]>,
        slots: &mut [Value],
    ) -> Option<u16> {
        let operands = self.dag.operands(root);
        let op_at = |index: usize| operands.get(index).map_or(Candidate::ANY, |&operand| self.dag.graph[operand].op);
        let (first, second) = (op_at(0), op_at(1));
        let fits = |wanted: Op, found: Op| (wanted == found) | (wanted == Candidate::ANY);
        for candidate in candidates {
            let is_plausible = fits(candidate.operands[0], first) & fits(candidate.operands[1], second);
            if is_plausible
                && self.context.subtarget.holds(candidate.when)
                && let Some(checks) = checks_of(candidate.rule)
            {
                self.bind_root(root, slots);
                if self.passes(checks, slots) {
                    return Some(candidate.rule);
                }
            }
        }
        None
    }

    #[inline(always)]
    fn passes(&self, checks: &[Check], slots: &mut [Value]) -> bool {
        for check in checks {
            let passes = match *check {
                Check::Node { at, op, first } => {
                    let value = slots[usize::from(at)];
                    let node = &self.dag.graph[value];
                    let matches = node.op == op && !node.flags.has(Flag::Strict);
                    if matches {
                        self.bind_operands(value, first, slots);
                    }
                    matches
                }
                Check::Constant { at, min, max, step } => self
                    .dag
                    .constant(slots[usize::from(at)])
                    .is_some_and(|value| (min..=max).contains(&value) && value & (i64::from(step) - 1) == 0),
                Check::Same(a, b) => slots[usize::from(a)] == slots[usize::from(b)],
                Check::Guard(ref guard) => self.number(guard, slots) != 0,
            };
            if !passes {
                return false;
            }
        }
        true
    }

    /// The value of a type expression.
    #[inline(always)]
    pub fn ty(&self, expr: &TypeExpr, slots: &[Value]) -> Type {
        let of_node = |leaf: &TypeExpr| match *leaf {
            TypeExpr::Of(slot) => self.dag.ty(slots[usize::from(slot)]),
            TypeExpr::MemoryOf(slot) => self.dag.graph[slots[usize::from(slot)]].memory,
            _ => unreachable!("only these mention a node"),
        };
        self.context.subtarget.evaluate_type(expr, &of_node)
    }

    /// The value of an expression.
    #[inline]
    pub fn number(&self, expr: &Expr, slots: &[Value]) -> i128 {
        // A closure can have an attribute only as an argument.
        expr.evaluate(&std::convert::identity(
            #[inline(always)]
            |leaf: &Expr| match *leaf {
                Expr::Value(slot) => self.dag.graph[slots[usize::from(slot)]].number().into(),
                _ => self.leaf(leaf, slots),
            },
        ))
    }

    #[inline(never)]
    fn leaf(&self, expr: &Expr, slots: &[Value]) -> i128 {
        let subtarget = self.context.subtarget;
        match *expr {
            Expr::Query(query, slot) => self.answer(query, slot, slots[usize::from(slot)]),
            Expr::Measure(measure, ref ty) => measure.of(self.ty(ty, slots)).into(),
            Expr::Holds(condition) => subtarget.holds(condition).into(),
            Expr::HasAction(ref ty, action) => (subtarget.holding(self.ty(ty, slots)).action == action).into(),
            Expr::SameType(ref a, ref b) => (self.ty(a, slots) == self.ty(b, slots)).into(),
            Expr::Native(op, types, attributes) => {
                let attribute =
                    |index: usize| attributes.get(index).map_or(0, |value| self.number(value, slots) as usize);
                self.is_native(op, |index| self.ty(&types[index], slots), attribute).into()
            }
            Expr::Hook(hook, arguments) => {
                let Hook::Number(function) = self.context.hooks[hook.index()] else {
                    unreachable!("generated code gives each hook its declared kind");
                };
                function(&arguments.iter().map(|argument| self.number(argument, slots)).collect::<SmallVec<[_; 4]>>())
            }
            _ => unreachable!("`number` evaluates the rest"),
        }
    }

    fn answer(&self, query: Query, slot: Slot, value: Value) -> i128 {
        let (node, note) = (&self.dag.graph[value], &self.dag.notes[value]);
        if matches!(query, Query::KnownZeros | Query::SignBits) {
            self.read_facts.set(true);
        }
        match query {
            Query::Attribute(index) => node.attributes[usize::from(index)].into(),
            Query::Alignment(index) => 1 << node.accesses[usize::from(index)].align_log2,
            Query::Space(index) => node.accesses[usize::from(index)].space.into(),
            Query::Flag(flag) => node.flags.has(flag).into(),
            Query::KnownZeros => note.facts.zeros.into(),
            Query::SignBits => note.facts.sign_bits.into(),
            Query::Demanded if slot == 0 && self.demanded != Matcher::ALL_BITS => {
                node.ty.bits().min(self.demanded.into()).into()
            }
            Query::Demanded => node.ty.bits().into(),
            Query::OneUse => (note.uses <= 1).into(),
            Query::PrefersSigned => note.leaning.into(),
            Query::Uniform => (note.spread <= Spread::Uniform).into(),
            Query::Scalar => (note.spread == Spread::Scalar).into(),
        }
    }
}
