//! The table in which a new node finds an equal one.

use super::{Dag, NO_VALUE};
use crate::ir::{Node, Value};

/// An open-addressed set of nodes that holds the latest of each set of equals.
#[derive(Default)]
pub(super) struct Shared {
    entries: Vec<(u32, Value)>,
    filled: usize,
}

/// Where a node is or would go. It is good until the next insertion.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    index: usize,
    hash: u32,
}

const VACANT: (u32, Value) = (0, NO_VALUE);

impl Shared {
    /// Empties the table, and sizes it for about this many nodes.
    pub(super) fn reset(&mut self, expected: usize) {
        self.entries.clear();
        self.entries.resize((expected + 16).next_power_of_two(), VACANT);
        self.filled = 0;
    }

    /// Looks for a node that equals this one in all but its flags.
    #[inline(always)]
    pub(super) fn find(&self, dag: &Dag, node: &Node) -> (Probe, Option<Value>) {
        let hash = hash_of(node);
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let (held_hash, held) = self.entries[index];
            if held == NO_VALUE {
                return (Probe { index, hash }, None);
            }
            if held_hash == hash && (Node { flags: node.flags, ..dag.graph[held] }) == *node {
                return (Probe { index, hash }, Some(held));
            }
            index = (index + 1) & mask;
        }
    }

    /// Puts a node where it was looked for, in place of any equal one.
    #[inline]
    pub(super) fn insert(&mut self, probe: Probe, value: Value) {
        let (_, replaced) = std::mem::replace(&mut self.entries[probe.index], (probe.hash, value));
        self.filled += usize::from(replaced == NO_VALUE);
        if 3 * self.filled > 2 * self.entries.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mask = 4 * self.entries.len() - 1;
        let old = std::mem::replace(&mut self.entries, vec![VACANT; mask + 1]);
        for (hash, value) in old.into_iter().filter(|&entry| entry != VACANT) {
            let mut index = hash as usize & mask;
            while self.entries[index] != VACANT {
                index = (index + 1) & mask;
            }
            self.entries[index] = (hash, value);
        }
    }
}

#[inline]
fn hash_of(node: &Node) -> u32 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let kind = u64::from(node.op.0) << 48 | u64::from(node.attributes[0]) << 40 | u64::from(node.ty.0);
    let mixed = (kind ^ u64::from(node.payload()) << 20).wrapping_mul(GOLDEN).rotate_left(29) ^ node.number() as u64;
    let product = u128::from(mixed) * u128::from(GOLDEN);
    (product >> 64) as u32 ^ (product >> 32) as u32
}
