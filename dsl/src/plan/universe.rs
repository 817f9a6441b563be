//! What every phase of the planner reads: the rules, the classes of types, and what tells cases apart.

use std::cell::RefCell;

use girih_tables::{Dimension, Expr, Op, Query};
use rustc_hash::FxHashMap;

use super::cases::Key;
use super::classes::Classes;
use super::world::World;
use crate::bdd::{Bdd, Bdds};
use crate::context::Context;
use crate::rules::form::{MAX_ATTRIBUTES, OpDecl, Rule, RuleKind, Rulebook, walk};

/// The index of a rule in [`Rulebook::rules`].
pub type RuleId = usize;

/// A description, ready to be planned.
pub struct Universe<'a> {
    /// Its features and sources.
    pub cx: &'a Context<'a>,
    /// The store of conditions.
    pub bdds: &'a Bdds,
    /// Its ops and rules.
    pub book: &'a Rulebook,
    /// The classes of types.
    pub classes: Classes,
    /// The rules by the op of their root.
    rules: Vec<Vec<RuleId>>,
    /// For each op, the attributes on which lowering depends. The others only pass through.
    decisive: Vec<[bool; MAX_ATTRIBUTES]>,
    natives: RefCell<FxHashMap<Key, Bdd>>,
}

impl<'a> Universe<'a> {
    /// Indexes a description.
    pub fn new(cx: &'a Context<'a>, book: &'a Rulebook, classes: Classes) -> Universe<'a> {
        let mut rules = vec![vec![]; book.ops.len()];
        for (id, rule) in book.rules.iter().enumerate() {
            rules[rule.op.index()].push(id);
        }
        let decisive = decisive_attributes(book);
        Universe { cx, bdds: &cx.bdds, book, classes, rules, decisive, natives: RefCell::default() }
    }

    /// Every op.
    pub fn ops(&self) -> impl Iterator<Item = Op> + use<> {
        (0..self.book.ops.len() as u16).map(Op)
    }

    /// The declaration of an op.
    pub fn op(&self, op: Op) -> &'a OpDecl {
        &self.book.ops[op.index()]
    }

    /// A rule.
    pub fn rule(&self, rule: RuleId) -> &'a Rule {
        &self.book.rules[rule]
    }

    /// The rules whose root has an op.
    pub fn rules_for(&self, op: Op) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        self.rules[op.index()].iter().map(|&id| (id, self.rule(id)))
    }

    /// Whether an attribute tells cases apart.
    pub fn is_decisive(&self, op: Op, attribute: usize) -> bool {
        self.decisive[op.index()][attribute]
    }

    /// What tells an op's cases apart, with the number of positions along each.
    pub fn dimensions(&self, op: Op) -> Vec<(Dimension, usize)> {
        let (info, spaces) = (&self.op(op).info, self.book.spaces.len());
        let types =
            (0..info.variables.len()).map(|index| (Dimension::Type(index as u8), self.classes.partition.count()));
        let attributes = (info.attributes.iter().enumerate())
            .filter(|&(index, _)| self.is_decisive(op, index))
            .map(|(index, values)| (Dimension::Attribute(index as u8), values.len()));
        let aligned = self.op(op).has_memory_type().then_some((Dimension::Aligned, 2));
        let spaces = (0..info.accesses).filter(|_| spaces > 1).map(|index| (Dimension::Space(index), spaces));
        types.chain(attributes).chain(aligned).chain(spaces).collect()
    }

    /// Whether some valid features satisfy a condition.
    pub fn is_feasible(&self, when: Bdd) -> bool {
        self.bdds.overlap(when, self.cx.valid)
    }

    /// The features under which the runtime or a pattern that cannot fail takes a case as it is.
    pub fn native(&self, key: Key) -> Bdd {
        if let Some(&known) = self.natives.borrow().get(&key) {
            return known;
        }
        // A pattern cannot cover a case on the strength of covering it.
        self.natives.borrow_mut().insert(key, Bdd::FALSE);
        let mut native = Bdd::FALSE;
        World::new(self).explore(|world| {
            if world.enter(key) {
                native = self.bdds.or(native, world.verdict(&self.op(key.op).builtin).must);
                for (_, rule) in self.rules_for(key.op).filter(|(_, rule)| rule.kind == RuleKind::Pattern) {
                    world.match_rule(rule, |_, found| native = self.bdds.or(native, found.covers));
                }
            }
        });
        self.natives.borrow_mut().insert(key, native);
        native
    }
}

/// An attribute is decisive if a condition reads it, or if it goes into one that is.
fn decisive_attributes(book: &Rulebook) -> Vec<[bool; MAX_ATTRIBUTES]> {
    let mut decisive = vec![[false; MAX_ATTRIBUTES]; book.ops.len()];
    let mark = |decisive: &mut [[bool; MAX_ATTRIBUTES]], op: usize, expr: &Expr| {
        walk(expr, &mut |part| {
            if let Expr::Query(Query::Attribute(index), 0) = *part {
                decisive[op][usize::from(index)] = true;
            }
        });
    };
    for (index, op) in book.ops.iter().enumerate() {
        for condition in op.inputs.iter().map(|input| &input.condition).chain([&op.constraint, &op.builtin]) {
            mark(&mut decisive, index, condition);
        }
    }
    for rule in &book.rules {
        for guard in rule.guards.iter().chain(rule.arms.iter().flat_map(|arm| &arm.guards)) {
            mark(&mut decisive, rule.op.index(), &guard.test);
        }
    }
    loop {
        let before = decisive.clone();
        for rule in &book.rules {
            for need in rule.arms.iter().flat_map(|arm| &arm.needs) {
                for (value, _) in need.attributes.iter().zip(before[need.op.index()]).filter(|(_, decisive)| *decisive)
                {
                    mark(&mut decisive, rule.op.index(), value);
                }
            }
        }
        if decisive == before {
            return decisive;
        }
    }
}
