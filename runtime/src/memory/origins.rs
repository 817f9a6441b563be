//! Follows pointers from where they begin, through displacements, selects and phis.

use std::ops::{Index, Range};

use cranelift_entity::EntityRef;
use girih_tables::{Flag, Op};

use crate::ir::{Graph, Node, Value};

/// The label of a value that has no one origin.
pub const UNKNOWN: u32 = 0;
/// The label of a value that may yet turn out to have any.
const OPEN: u32 = u32::MAX;
const END: u32 = u32::MAX;

/// For each value, the label that all the roots that it derives from share.
#[derive(Default)]
pub struct Origins {
    labels: Vec<u32>,
    /// For each value, its first entry in `heirs`.
    first_heir: Vec<u32>,
    /// A value that derives from another, and that other's next entry.
    heirs: Vec<(Value, u32)>,
    changed: Vec<Value>,
}

/// The positions of the operands that a node's value derives from.
pub fn sources(graph: &Graph, node: &Node) -> Range<usize> {
    match node.op {
        Op::ADD if node.flags.has(Flag::Displaces) => 0..1,
        Op::SELECT if node.ty.is_scalar_int() => 1..3,
        Op::PHI if node.ty.is_scalar_int() => 0..graph.operands(node).len(),
        _ => 0..0,
    }
}

impl Origins {
    /// Spreads the labels of some roots. Says whether there were any; if not, no value has a label to ask for.
    pub fn trace(&mut self, graph: &Graph, roots: &[(Value, u32)], through_casts: bool) -> bool {
        if roots.is_empty() {
            return false;
        }
        self.labels.clear();
        self.heirs.clear();
        self.first_heir.clear();
        self.first_heir.resize(graph.nodes.len(), END);
        for (value, node) in &graph.nodes {
            let sources = if through_casts && node.op == Op::ADDRSPACECAST { 0..1 } else { sources(graph, node) };
            self.labels.push(if sources.is_empty() && node.op != Op::POISON { UNKNOWN } else { OPEN });
            for source in &graph.operands(node)[sources] {
                let next = std::mem::replace(&mut self.first_heir[source.index()], self.heirs.len() as u32);
                self.heirs.push((value, next));
            }
        }
        for &(root, label) in roots {
            self.labels[root.index()] = label;
        }
        let is_settled = |value: &Value| self.labels[value.index()] != OPEN && self.first_heir[value.index()] != END;
        self.changed.extend(graph.nodes.keys().filter(is_settled));
        self.spread();
        true
    }

    /// A label changes at most twice: from open to some root's, and from that to unknown.
    fn spread(&mut self) {
        while let Some(source) = self.changed.pop() {
            let (label, mut entry) = (self.labels[source.index()], self.first_heir[source.index()]);
            while let Some(&(heir, next)) = self.heirs.get(entry as usize) {
                let old = self.labels[heir.index()];
                let new = if old == OPEN || old == label { label } else { UNKNOWN };
                if new != old {
                    self.labels[heir.index()] = new;
                    self.changed.push(heir);
                }
                entry = next;
            }
        }
    }
}

impl Index<Value> for Origins {
    type Output = u32;

    /// A value that derives from poison alone, or that was added after the trace, is unknown.
    fn index(&self, value: Value) -> &u32 {
        self.labels.get(value.index()).filter(|&&label| label != OPEN).unwrap_or(&UNKNOWN)
    }
}
