//! Where an access lies, in terms that show which others are its neighbours and which cannot touch it.

use girih_tables::{Flag, Op, Sharing};

use super::{Editor, base_and_offset, object_of};
use crate::ir::{Graph, Reference, StackSlot, SymbolKind, Value};

/// What an address is counted from. Symbols and slots have a node for each use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Value(Value),
    Symbol(Reference),
    Slot(StackSlot),
}

/// A value that is extended by an op, or by none if that is `anyext`, and then shifted left.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Scaled(Value, Op, i64);

/// All of an address but a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub space: u8,
    base: Base,
    index: Option<Scaled>,
    /// What the base is in turn displaced from.
    object: Base,
}

impl Row {
    /// Takes an address apart into its row and a constant.
    pub fn of(graph: &Graph, address: Value, space: u8) -> (Row, i64) {
        let (mut base, mut offset) = base_and_offset(graph, address);
        let mut index = None;
        if let (Op::ADD, &[start, step]) = (graph[base].op, graph.operands(&graph[base])) {
            let ((scaled, within), (start, before)) = (scaled(graph, step), base_and_offset(graph, start));
            (base, index, offset) = (start, Some(scaled), offset.wrapping_add(within).wrapping_add(before));
        }
        if graph[base].op == Op::SYMBOL {
            offset = offset.wrapping_add(graph[base].number());
        }
        (Row { space, base: base_of(graph, base), index, object: base_of(graph, object_of(graph, address)) }, offset)
    }

    /// The slot whose start it counts from.
    pub fn slot(&self) -> Option<StackSlot> {
        if let (Base::Slot(slot), None) = (self.base, self.index) { Some(slot) } else { None }
    }

    /// Whether it has no byte in common with another, whatever the constants are.
    pub(super) fn is_apart_from(&self, other: &Row, editor: &Editor) -> bool {
        let sharing = |row: &Row| editor.subtarget.tables.spaces[usize::from(row.space)].sharing;
        // Declarations may be names for the same memory, as those of dynamic shared memory are.
        let is_distinct = |object: Base| match object {
            Base::Slot(_) => true,
            Base::Symbol(Reference::Global(id)) => {
                matches!(editor.context.module.symbols[id].kind, SymbolKind::Variable { initializer: Some(_), .. })
            }
            _ => false,
        };
        let is_private = |row: &Row| sharing(row) == Sharing::Thread;
        let is_shared = |row: &Row| sharing(row) == Sharing::Block;
        let is_ordinary = |row: &Row| row.space == editor.subtarget.tables.variable_space(0);
        let in_other_memory = |x: &Row, y: &Row| is_private(x) && !is_private(y) || is_shared(x) && is_ordinary(y);
        self.space != 0 && other.space != 0 && (in_other_memory(self, other) || in_other_memory(other, self))
            || self.object != other.object && is_distinct(self.object) && is_distinct(other.object)
    }
}

fn base_of(graph: &Graph, value: Value) -> Base {
    match graph[value].op {
        Op::SYMBOL => Base::Symbol(graph[value].reference()),
        Op::SLOT => Base::Slot(StackSlot::from_u32(graph[value].payload())),
        _ => Base::Value(value),
    }
}

/// A step as a scaled value plus a constant.
fn scaled(graph: &Graph, mut step: Value) -> (Scaled, i64) {
    let with_constant = |value: Value| match *graph.operands(&graph[value]) {
        [x, y] if graph[y].op == Op::CONST => Some((x, graph[y].number())),
        _ => None,
    };
    let first = |value: Value| graph.operands(&graph[value])[0];
    // Addresses wrap, so the bits that this drops make no difference.
    if graph[step].op == Op::TRUNC {
        step = first(step);
    }
    let (mut index, shift) = with_constant(step)
        .filter(|&(_, shift)| graph[step].op == Op::SHL && (0..32).contains(&shift))
        .unwrap_or((step, 0));
    let mut extension = Op::ANYEXT;
    if let op @ (Op::ZEXT | Op::SEXT) = graph[index].op {
        (extension, index) = (op, first(index));
    }
    let flags = graph[index].flags;
    let commutes = match (graph[index].op, extension) {
        (Op::OR, _) | (Op::ADD, Op::ZEXT) => flags.has(Flag::Nuw),
        (Op::ADD, Op::SEXT) => flags.has(Flag::Nsw),
        (op, _) => op == Op::ADD,
    };
    let (index, constant) =
        with_constant(index).filter(|&(_, constant)| commutes && constant >= 0).unwrap_or((index, 0));
    (Scaled(index, extension, shift), constant.wrapping_shl(shift as u32))
}
