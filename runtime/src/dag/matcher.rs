//! Finding a node's case, and running the checks and expressions of rules. Rewriting and selection share it.

use std::cell::Cell;

use girih_tables::{
    Binary, Candidate, Case, Check, Dimension, Expr, Flag, Lowering, Op, Outline, Query, Slot, Type, TypeExpr,
};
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
        self.bind_operands(&self.dag.graph[root], 1, slots);
    }

    #[inline(always)]
    fn bind_operands(&self, node: &Node, first: Slot, slots: &mut [Value]) {
        let slots = &mut slots[first.into()..];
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
        let (first, node) = (candidates.first()?, &self.dag.graph[root]);
        // Most cases have one pattern, which takes anything.
        let is_plain = candidates.len() == 1 && first.excludes == Outline::default();
        let outline = if is_plain { Outline::default() } else { self.outline(node) };
        for candidate in candidates {
            if !candidate.excludes.meets(outline)
                && self.context.subtarget.holds(candidate.when)
                && let Some(checks) = checks_of(candidate.rule)
            {
                slots[0] = root;
                self.bind_operands(node, 1, slots);
                if self.passes(checks, slots) {
                    return Some(candidate.rule);
                }
            }
        }
        None
    }

    /// Whether a glance at a node leaves any candidate.
    #[inline]
    pub(super) fn may_match(&self, node: &Node, candidates: &[Candidate]) -> bool {
        !candidates.is_empty() && {
            let outline = self.outline(node);
            candidates.iter().any(|candidate| !candidate.excludes.meets(outline))
        }
    }

    #[inline(always)]
    fn outline(&self, node: &Node) -> Outline {
        let kind = |index: usize, node: &Node| Outline::operand(index, node.op, node.number());
        let of = |index: usize, operand: Value| kind(index, &self.dag.graph[operand]);
        let of_two = |x, y| of(0, x) | of(1, y) | Outline::difference(0, x != y);
        Outline::flags(node.flags.0)
            | match *self.dag.graph.operands(node) {
                [] => kind(0, node),
                [x] => of(0, x),
                [x, y] => of_two(x, y),
                [x, y, z, ..] => of_two(x, y) | of(2, z) | Outline::difference(1, y != z),
            }
    }

    #[inline(always)]
    fn passes(&self, checks: &[Check], slots: &mut [Value]) -> bool {
        for check in checks {
            let passes = match *check {
                Check::Node { at, op, first } => {
                    let node = &self.dag.graph[slots[usize::from(at)]];
                    let matches = node.op == op && !node.flags.has(Flag::Strict);
                    if matches {
                        self.bind_operands(node, first, slots);
                    }
                    matches
                }
                Check::Constant { at, min, max, step } => self
                    .dag
                    .constant(slots[usize::from(at)])
                    .is_some_and(|value| (min..=max).contains(&value) && value & (i64::from(step) - 1) == 0),
                Check::Same(a, b) => slots[usize::from(a)] == slots[usize::from(b)],
                // The commonest guards, which then need no call.
                Check::Guard(Expr::Binary(Binary::Eq, x, y)) => self.number(x, slots) == self.number(y, slots),
                Check::Guard(Expr::Binary(Binary::Le, x, y)) => self.number(x, slots) <= self.number(y, slots),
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
        let of_node = std::convert::identity(
            #[inline(always)]
            |leaf: &TypeExpr| match *leaf {
                TypeExpr::Of(slot) => self.dag.ty(slots[usize::from(slot)]),
                TypeExpr::MemoryOf(slot) => self.dag.graph[slots[usize::from(slot)]].memory,
                _ => unreachable!("only these mention a node"),
            },
        );
        self.context.subtarget.evaluate_type(expr, &of_node)
    }

    /// The value of an expression.
    #[inline(always)]
    pub fn number(&self, expr: &Expr, slots: &[Value]) -> i128 {
        // A closure can have an attribute only as an argument.
        expr.evaluate(&std::convert::identity(
            #[inline(always)]
            |leaf: &Expr| match *leaf {
                Expr::Value(slot) => self.dag.graph[slots[usize::from(slot)]].number().into(),
                Expr::Query(Query::Attribute(index), slot) => {
                    self.dag.graph[slots[usize::from(slot)]].attributes[usize::from(index)].into()
                }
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
            Query::Attribute(_) => unreachable!("`number` reads attributes"),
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
