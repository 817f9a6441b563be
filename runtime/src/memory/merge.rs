//! Merges the loads, or the stores, of neighbouring bytes in one block into one access to a vector.
//!
//! A merged load takes the place of the first of its parts, and a merged store that of the last.

use girih_tables::{Effect, Flag, Lowering, Op, Type};
use smallvec::SmallVec;

use super::Editor;
use super::position::Row;
use crate::dag::effect_of;
use crate::ir::{Access, Flags, Node, Value};

/// The most groups that are open at once, and the most accesses that one has or is passed by.
const MOST_GROUPS: usize = 16;
const MOST_MEMBERS: usize = 64;

/// A load or a store.
#[derive(Clone, Copy)]
struct Member {
    value: Value,
    offset: i64,
    bytes: u32,
}

impl Member {
    fn overlaps(&self, other: &Member) -> bool {
        let distance = other.offset.wrapping_sub(self.offset);
        -i64::from(other.bytes) < distance && distance < self.bytes.into()
    }
}

/// Accesses of one sort and size in one row, which may all move to the place of any other.
struct Group {
    row: Row,
    op: Op,
    flags: Flags,
    members: SmallVec<[Member; 4]>,
    /// For loads, the stores to the same row since the first.
    passed: SmallVec<[Member; 2]>,
}

/// The buffers of the pass.
#[derive(Default)]
pub struct Merger {
    open: Vec<Group>,
}

impl Merger {
    pub(super) fn run(&mut self, editor: &mut Editor) {
        for block in editor.body.graph.blocks.keys() {
            for value in editor.body.graph.values(block) {
                let node = editor.body.graph[value];
                match (node.op, effect_of(editor.subtarget.tables, &node)) {
                    (Op::LOAD | Op::STORE, _) if !node.flags.has(Flag::Volatile) => self.visit(editor, value, &node),
                    (_, Effect::Pure | Effect::Traps) => {}
                    (_, Effect::Reads) => self.close(editor, |_, group| group.op == Op::STORE),
                    _ => self.close(editor, |_, _| true),
                }
            }
        }
    }

    fn close(&mut self, editor: &mut Editor, mut ends: impl FnMut(&Editor, &mut Group) -> bool) {
        self.open.retain_mut(|group| {
            let ends = ends(editor, group);
            if ends {
                group.merge(editor);
            }
            !ends
        });
    }

    fn visit(&mut self, editor: &mut Editor, value: Value, node: &Node) {
        let (graph, ty) = (&editor.body.graph, node.memory);
        let (row, offset) = Row::of(graph, address_of(editor, value), node.accesses[0].space);
        let member = Member { value, offset, bytes: ty.bytes() };
        let suits = |group: &Group| {
            (group.row, group.op, group.flags, group.members[0].bytes) == (row, node.op, node.flags, member.bytes)
        };
        let is_invariant = |flags: Flags| flags.has(Flag::Invariant);
        self.close(editor, |editor, group| match (group.op, node.op) {
            _ if group.members.len().max(group.passed.len()) == MOST_MEMBERS => true,
            (Op::LOAD, Op::LOAD) => suits(group) && group.passed.iter().any(|store| store.overlaps(&member)),
            _ if is_invariant(group.flags) || is_invariant(node.flags) => false,
            _ if group.row != row => !group.row.is_apart_from(&row, editor),
            (Op::LOAD, _) => {
                group.passed.push(member);
                false
            }
            _ => group.members.iter().any(|store| store.overlaps(&member)),
        });

        let most = editor.subtarget.tables.spaces[usize::from(row.space)].merged_bytes;
        if ty.width() < 8 || !ty.bits().is_power_of_two() || ty.bits() > 64 || 2 * member.bytes > most.into() {
            return;
        }
        if let Some(group) = self.open.iter_mut().find(|group| suits(group)) {
            return group.members.push(member);
        }
        if self.open.len() == MOST_GROUPS {
            self.open.remove(0).merge(editor);
        }
        self.open.push(Group {
            row,
            op: node.op,
            flags: node.flags,
            members: SmallVec::from_elem(member, 1),
            passed: SmallVec::new(),
        });
    }
}

fn address_of(editor: &Editor, access: Value) -> Value {
    let graph = &editor.body.graph;
    *graph.operands(&graph[access]).last().expect("an access has an address")
}

impl Group {
    /// Merges each longest run that the target can access at once.
    fn merge(&mut self, editor: &mut Editor) {
        self.members.sort_by_key(|member| member.offset);
        let most =
            u32::from(editor.subtarget.tables.spaces[usize::from(self.row.space)].merged_bytes) / self.members[0].bytes;
        let mut rest = &self.members[..];
        while rest.len() > 1 {
            let adjoin = |pair: &&[Member]| pair[1].offset.wrapping_sub(pair[0].offset) == pair[0].bytes.into();
            let length = 1 + rest.windows(2).take(most as usize - 1).take_while(adjoin).count();
            let mut counts = (1..=length.ilog2()).rev().map(|log2| 1 << log2);
            let count = counts.find(|&count| self.merge_run(editor, &rest[..count])).unwrap_or(1);
            rest = &rest[count..];
        }
    }

    /// The access for a run, if the target can make it in one step. A slot is aligned to allow that.
    fn access_for(&self, editor: &mut Editor, run: &[Member]) -> Option<Node> {
        let graph = &editor.body.graph;
        let first = graph[run[0].value];
        let is_uniform =
            !first.memory.is_vector() && run.iter().all(|member| graph[member.value].memory == first.memory);
        let memory =
            if is_uniform { first.memory } else { Type::int(first.memory.bits()) }.with_lanes(run.len() as u32);
        let (natural, mut access) = (Access::natural(memory).align_log2, first.accesses[0]);
        if let Some(slot) = self.row.slot().filter(|_| run[0].offset.trailing_zeros() >= natural.into()) {
            let alignment = &mut editor.body.slots[slot].align_log2;
            if 1 << natural <= editor.convention.stack_alignment {
                *alignment = natural.max(*alignment);
            }
            access.align_log2 = access.align_log2.max(natural.min(*alignment));
        }
        let ty = if self.op == Op::LOAD { memory } else { Type::NONE };
        let node = Node { flags: self.flags, memory, accesses: [access, Access::default()], ..Node::new(self.op, ty) };
        (access.align_log2 >= natural || editor.subtarget.lowering(&node, |_| memory) == Some(Lowering::Native))
            .then_some(node)
    }

    fn merge_run(&self, editor: &mut Editor, run: &[Member]) -> bool {
        let Some(node) = self.access_for(editor, run) else { return false };
        let by_order = |member: &&Member| member.value;
        let anchor =
            if self.op == Op::LOAD { run.iter().min_by_key(by_order) } else { run.iter().max_by_key(by_order) };
        let Member { value: anchor, offset, .. } = *anchor.expect("a run has members");
        // A store's first part has its address by the time of its last, but a load's may not by the time of its first.
        let mut address = address_of(editor, if self.op == Op::LOAD { anchor } else { run[0].value });
        if self.op == Op::LOAD && offset != run[0].offset {
            let ty = editor.body.graph[address].ty;
            let back = editor.add(Node::constant(ty, run[0].offset.wrapping_sub(offset)), &[], anchor);
            address = editor.add(Node::new(Op::ADD, ty), &[address, back], anchor);
        }
        let lane = node.memory.scalar();
        if self.op == Op::LOAD {
            let whole = editor.add(node, &[address], anchor);
            for (index, member) in (0..).zip(run) {
                let index = editor.add(Node::constant(Type::I32, index), &[], anchor);
                let part = editor.add(Node::new(Op::EXTRACT_LANE, lane), &[whole, index], member.value);
                editor.replace(member.value, Node::new(Op::BITCAST, editor.body.graph[member.value].ty), &[part]);
            }
            return true;
        }
        let take = |member: &Member| {
            let stored = editor.body.graph.operands(&editor.body.graph[member.value])[0];
            editor.replace(member.value, Node::new(Op::POISON, Type::NONE), &[]);
            editor.add(Node::new(Op::BITCAST, lane), &[stored], member.value)
        };
        let lanes: SmallVec<[Value; 4]> = run.iter().map(take).collect();
        let vector = editor.add(Node::new(Op::VECTOR, node.memory), &lanes, anchor);
        editor.replace(anchor, node, &[vector, address]);
        true
    }
}
