//! `byval` parameters that travel by name. One that is only read is used where it lies; any other may need a copy.

use girih_tables::{Flag, Op, Type};
use smallvec::SmallVec;

use super::origins::{Origins, sources};
use super::{Editor, base_and_offset};
use crate::ir::{Access, Node, ParamRole, Port, Reference, SlotData, Value};

/// A `byval` parameter, whose label is one more than its index among them.
struct Copied {
    port: Reference,
    node: Value,
    data: SlotData,
    /// Whether it promises that nothing writes it, and whether all that is done with its address is seen to read.
    read_only: bool,
    is_only_read: bool,
}

/// Where a parameter has ended up.
pub struct Home {
    /// The node that stood for its address.
    pub node: Value,
    pub space: u8,
    /// Its address in that space.
    pub address: Value,
}

pub(super) fn settle(editor: &mut Editor, origins: &mut Origins) -> SmallVec<[Home; 2]> {
    let Some(by_name) = editor.convention.by_name else { return SmallVec::new() };
    let copied = editor.parameters().filter_map(|(position, param, node)| match param.role {
        ParamRole::ByValue(SlotData { size, .. }) if param.layout.space() == 0 => Some(Copied {
            port: Reference::Port(Port::Parameter, position),
            node,
            data: SlotData { size, align_log2: param.layout.align_log2 },
            read_only: param.read_only,
            is_only_read: true,
        }),
        _ => None,
    });
    let mut copied: SmallVec<[Copied; 2]> = copied.collect();
    let roots: SmallVec<[_; 2]> = copied.iter().map(|param| param.node).zip(1..).collect();
    if origins.trace(&editor.body.graph, &roots, false) {
        find_escapes(editor, origins, by_name.space, &mut copied);
        read_by_name(editor, origins, &copied);
    }
    copied.iter().map(|param| home(editor, by_name.space, param)).collect()
}

fn find_escapes(editor: &Editor, origins: &Origins, space: u8, copied: &mut [Copied]) {
    let graph = &editor.body.graph;
    for (value, node) in &graph.nodes {
        for (index, &operand) in graph.operands(node).iter().enumerate() {
            let Some(param) = origins[operand].checked_sub(1) else { continue };
            copied[param as usize].is_only_read &= match node.op {
                _ if node.flags.has(Flag::Volatile) => false,
                Op::LOAD => true,
                Op::MEMCPY => index == 1,
                Op::ADDRSPACECAST => node.accesses[1].space == space && space != editor.subtarget.tables.stack_space(),
                Op::CALL => editor.copied_argument(node, index).is_some(),
                _ => origins[value] == origins[operand] && sources(graph, node).contains(&index),
            };
        }
    }
}

/// Turns the loads at fixed places in parameters that are only read into `receive`, which needs no address.
fn read_by_name(editor: &mut Editor, origins: &Origins, copied: &[Copied]) {
    for value in editor.body.graph.nodes.keys() {
        let (graph, node) = (&editor.body.graph, editor.body.graph[value]);
        let (Op::LOAD, &[address]) = (node.op, graph.operands(&node)) else { continue };
        let Some(param) = origins[address].checked_sub(1).map(|index| &copied[index as usize]) else { continue };
        let (base, offset) = base_and_offset(graph, address);
        let is_inside =
            u32::try_from(offset).is_ok_and(|at| u64::from(at) + u64::from(node.ty.bytes()) <= param.data.size);
        if param.is_only_read && base == param.node && is_inside {
            let from = editor.add(Node::symbol(Type::NONE, param.port, offset), &[], value);
            let accesses = [Access { align_log2: param.data.align_log2, space: 0 }; 2];
            editor.replace(value, Node { accesses, ..Node::new(Op::RECEIVE, node.ty) }, &[from]);
        }
    }
}

fn home(editor: &mut Editor, space: u8, param: &Copied) -> Home {
    let (subtarget, node) = (editor.subtarget, param.node);
    let (stack, address) = (subtarget.tables.stack_space(), Node::symbol(subtarget.pointer(space), param.port, 0));
    let can_be_cast = || subtarget.lowers(&editor.cast_node(space, 0), |_| address.ty);
    if space == stack || param.is_only_read || param.read_only && can_be_cast() {
        editor.replace(node, address, &[]);
        return Home { node, space, address: node };
    }
    let slot = Node::new(Op::SLOT, subtarget.pointer(stack)).with_payload(editor.body.slots.push(param.data).as_u32());
    let size = Node::constant(slot.ty, param.data.size as i64);
    let operands = [slot, address, size, Node::constant(Type::I1, 0)].map(|leaf| editor.add(leaf, &[], node));
    let accesses = [stack, space].map(|space| Access { align_log2: param.data.align_log2, space });
    editor.replace(node, Node { accesses, ..Node::new(Op::MEMCPY, Type::NONE) }, &operands);
    Home { node, space: stack, address: operands[0] }
}
