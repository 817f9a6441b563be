//! Finds the loads from memory that nothing changes while the function runs.

use girih_tables::{Flag, Op};

use super::Editor;
use super::origins::Origins;
use crate::ir::{Reference, SymbolKind, Value};

const UNCHANGING: u32 = 1;

/// Marks the loads from constants, and from what a kernel only reads and can reach in no other way.
pub fn mark(editor: &mut Editor, origins: &mut Origins) {
    let (graph, symbols) = (&editor.body.graph, &editor.context.module.symbols);
    let is_kernel = editor.convention.is_kernel;
    let parameters = editor.parameters().filter(|(_, param, _)| is_kernel && param.read_only);
    let constants = graph.nodes.iter().filter(|(_, node)| {
        node.op == Op::SYMBOL
            && matches!(node.reference(), Reference::Global(id)
                if matches!(symbols[id].kind, SymbolKind::Variable { constant: true, .. }))
    });
    let roots = parameters.map(|(.., value)| value).chain(constants.map(|(value, _)| value));
    let roots: Vec<(Value, u32)> = roots.map(|root| (root, UNCHANGING)).collect();
    if !origins.trace(graph, &roots, true) {
        return;
    }
    let graph = &mut editor.body.graph;
    for value in graph.nodes.keys() {
        let node = &graph[value];
        if node.op == Op::LOAD && !node.flags.has(Flag::Volatile) && origins[graph.operands(node)[0]] == UNCHANGING {
            graph[value].flags = graph[value].flags.with(Flag::Invariant);
        }
    }
}
