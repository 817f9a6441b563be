//! The interpreter of legalizations and combines.

use girih_tables::{AccessExpr, Effect, Expr, Flag, MAX_SLOTS, Make, Op, Slot, Step, Steps, Type, TypeExpr};

use super::builder::Values;
use super::{Builder, HookContext, Matcher, NO_VALUE};
use crate::ir::{Access, Flags, Node, Value};

/// The flags that go with an access to each node that takes it over.
const OF_ACCESSES: Flags = Flags(0).with(Flag::Volatile).with(Flag::Invariant);
/// The flags that allow a float op some freedom, and that hold of each of its lanes.
pub(super) const PERMISSIONS: Flags = Flags(0).with(Flag::Contract).with(Flag::Approximate).with(Flag::Reciprocal);

impl Builder<'_> {
    /// Runs a rewrite whose slots begin at `base` and already hold what it matched.
    #[inline]
    pub(super) fn rewrite(&mut self, rule: u16, base: usize) -> Value {
        let body = &self.tables.plan.rewrites[usize::from(rule)].body;
        self.note_rule(rule);
        self.free_slot = base + MAX_SLOTS;
        self.run(body.steps, base);
        self.free_slot = base;
        if body.results.len() > 1 {
            self.further_results = self.gather(&body.results[1..], base);
        }
        body.results.first().map_or(NO_VALUE, |&slot| self.slot(slot, base))
    }

    /// Records that a rule runs, if anyone asks.
    #[inline]
    pub(super) fn note_rule(&mut self, rule: u16) {
        if let Some(origins) = &mut self.function.origins {
            origins.rewrites.push((self.place, rule));
        }
    }

    #[inline]
    fn slot(&self, slot: Slot, base: usize) -> Value {
        self.scratch.slots[base + usize::from(slot)]
    }

    #[inline(always)]
    fn type_in(&self, expr: &TypeExpr, base: usize) -> Type {
        self.matcher().ty(expr, &self.scratch.slots[base..])
    }

    #[inline]
    fn number_in(&self, expr: &Expr, base: usize) -> i128 {
        self.matcher().number(expr, &self.scratch.slots[base..])
    }

    fn gather(&self, slots: &[Slot], base: usize) -> Values {
        slots.iter().map(|&slot| self.slot(slot, base)).collect()
    }

    fn fill(&mut self, into: Slot, base: usize, values: &[Value]) {
        self.scratch.slots[base + usize::from(into)..][..values.len()].copy_from_slice(values);
    }

    fn results(&mut self, steps: &Steps, base: usize) -> Values {
        self.run(steps.steps, base);
        self.gather(steps.results, base)
    }

    fn run(&mut self, steps: &[Step], base: usize) {
        for step in steps {
            let (into, value) = match *step {
                Step::Make { node, into } if let Some(value) = self.rearranged(node, base) => (into, value),
                Step::Make { node, into } => {
                    let value = self.run_make(node, base);
                    match self.tables.op(node.op).results.len() {
                        0 => continue,
                        1 => {}
                        _ => {
                            let further = std::mem::take(&mut self.further_results);
                            self.fill(into + 1, base, &further);
                        }
                    }
                    (into, value)
                }
                Step::Constant { ref ty, ref value, into } => {
                    let (ty, bits) = (self.type_in(ty, base), self.number_in(value, base));
                    (into, self.constant(ty, bits))
                }
                Step::Stack { ref ty, into } => {
                    let size = self.type_in(ty, base).bytes();
                    (into, self.temporary(size.into()))
                }
                Step::Offset { symbol, ref offset, into } => {
                    let (reference, offset) =
                        (self.dag.graph[self.slot(symbol, base)].reference(), self.number_in(offset, base));
                    (into, self.symbol(reference, offset as i64))
                }
                Step::Hook { hook, operands, ref ty, emits, into } => {
                    let (ty, operands) = (self.type_in(ty, base), self.gather(operands, base));
                    (into, HookContext::run(self, hook, emits, ty, &operands))
                }
                Step::If { test, ref then, ref otherwise, into } => {
                    let joined = self.choose(self.slot(test, base), |builder, holds| {
                        builder.results(if holds { then } else { otherwise }, base)
                    });
                    self.fill(into, base, &joined);
                    continue;
                }
                Step::Loop { initial, ref body, into } => {
                    self.repeat(&self.gather(initial, base), |builder, current| {
                        builder.fill(into, base, current);
                        builder.results(body, base)
                    });
                    continue;
                }
            };
            self.scratch.slots[base + usize::from(into)] = value;
        }
    }

    /// The value of a step that only takes a value apart or puts it together as its type is held. Most steps do.
    #[inline(always)]
    fn rearranged(&mut self, make: &Make, base: usize) -> Option<Value> {
        if !(Op::INNER..=Op::PAIR).contains(&make.op) {
            return None;
        }
        let operand = |builder: &Self, index: usize| builder.slot(make.operands[index], base);
        match make.op {
            Op::OUTER => Some(self.wrap(self.type_in(&make.ty, base), operand(self, 0))),
            Op::PAIR => self.held_pair(self.type_in(&make.ty, base), operand(self, 0), operand(self, 1)),
            op => self.part(op, operand(self, 0)),
        }
    }

    #[inline]
    fn run_make(&mut self, make: &Make, base: usize) -> Value {
        let (matcher, slots) = (self.matcher(), &self.scratch.slots[base..]);
        let root = &self.dag.graph[slots[0]];
        let mut node = Node::new(make.op, matcher.ty(&make.ty, slots));
        node.memory = matcher.ty(&make.memory, slots);
        for (attribute, expr) in node.attributes.iter_mut().zip(make.attributes) {
            *attribute = matcher.number(expr, slots) as u8;
        }
        for (access, expr) in node.accesses.iter_mut().zip(make.accesses) {
            *access = access_of(expr, node.memory, root, &matcher, slots);
            if !matches!(expr, AccessExpr::Own(_)) {
                node.flags.0 |= root.flags.0 & OF_ACCESSES.0;
            }
        }
        if make.op == root.op {
            node.flags.0 |= root.flags.0 & PERMISSIONS.0;
        }
        let (mut few, many);
        let operands: &[Value] = if make.operands.len() <= 3 {
            few = [NO_VALUE; 3];
            for (operand, &slot) in few.iter_mut().zip(make.operands) {
                *operand = slots[usize::from(slot)];
            }
            &few[..make.operands.len()]
        } else {
            many = self.gather(make.operands, base);
            &many
        };
        if root.flags.has(Flag::Strict) && self.computes_floats(&node, operands) {
            node.flags = Flags::default().with(Flag::Strict);
        }
        self.make(node, operands)
    }

    fn computes_floats(&self, node: &Node, operands: &[Value]) -> bool {
        let moves = matches!(node.op, Op::SELECT | Op::FORK | Op::FREEZE | Op::BITCAST | Op::POISON);
        let on_floats = node.ty.is_float() || operands.iter().any(|&operand| self.dag.ty(operand).is_float());
        on_floats && !moves && self.tables.op(node.op).effect <= Effect::Traps
    }
}

fn access_of(expr: &AccessExpr, memory: Type, root: &Node, matcher: &Matcher, slots: &[Value]) -> Access {
    match *expr {
        AccessExpr::Own(space) => Access { space, ..Access::natural(memory) },
        AccessExpr::Around(index) => {
            Access { space: root.accesses[usize::from(index)].space, ..Access::natural(memory) }
        }
        AccessExpr::Moved(index, ref offset) => {
            let access = root.accesses[usize::from(index)];
            let kept = matcher.number(offset, slots).trailing_zeros().min(access.align_log2.into());
            Access { align_log2: kept as u8, ..access }
        }
    }
}
