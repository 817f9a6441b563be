//! The commonest rules, which apply an op to the parts that hold its operands, without the interpreter.

use girih_tables::{Flag, Lowering, Parts};

use super::held::Shape;
use super::rewrite::PERMISSIONS;
use super::{Builder, NO_VALUE};
use crate::ir::{Flags, Node, Value};

impl Builder<'_> {
    /// The result of a rule, if it is such a one and every value of the node is held as those parts.
    #[inline]
    pub(super) fn partwise(&mut self, node: &Node, rule: u16) -> Option<Value> {
        let parts = self.tables.plan.rewrites[usize::from(rule)].partwise?;
        if node.flags.has(Flag::Strict) { None } else { self.apply_to_parts(node, rule, parts) }
    }

    fn apply_to_parts(&mut self, node: &Node, rule: u16, parts: Parts) -> Option<Value> {
        let (mut first, mut second, count) = ([NO_VALUE; 3], [NO_VALUE; 3], usize::from(node.inline));
        for ((&operand, first), second) in node.words.iter().take(count).zip(&mut first).zip(&mut second) {
            [*first, *second] = self.dag.notes[operand].parts;
            if *first == NO_VALUE || (*second == NO_VALUE) != (parts == Parts::Inner) {
                return None;
            }
        }
        let flags = Flags(node.flags.0 & PERMISSIONS.0);
        let like = |ty| Node { flags, attributes: node.attributes, ..Node::new(node.op, ty) };
        match (self.shape(node.ty), parts) {
            (Shape::Wrapped(ty), Parts::Inner) => {
                self.note_rule(rule);
                let inner = self.make_part(like(ty), &first[..count]);
                Some(self.wrap(node.ty, inner))
            }
            (Shape::Paired(low, high), Parts::Halves) => {
                self.note_rule(rule);
                let low = self.make_part(like(low), &first[..count]);
                let high = self.make_part(like(high), &second[..count]);
                Some(self.pair(node.ty, low, high))
            }
            _ => None,
        }
    }

    /// Makes a node, or only its parts if it is a piece of a vector that is taken apart in turn.
    #[inline]
    fn make_part(&mut self, node: Node, operands: &[Value]) -> Value {
        if node.ty.is_vector()
            && let case = self.matcher().case_of(&node, operands)
            && let Some(Lowering::Rewrite(rule)) = *self.subtarget.lowering_of(case)
            && let whole = self.dag.graph.with_operands(node, operands)
            && !self.matcher().may_match(&whole, self.matcher().case(case).combines)
            && let Some(value) = self.partwise(&whole, rule)
        {
            return value;
        }
        self.make(node, operands)
    }
}
