//! Answers the calls that ask about the target, and cuts off the code that the answers rule out.
//!
//! That code may use what these features lack, so it must not be translated at all.

use girih_tables::{Answer, Op};

use crate::dag::fold_constants;
use crate::ir::{Block, Body, Graph, Initializer, Node, Reference, Symbol, SymbolKind, Value};
use crate::{Context, Error, Result};

/// How many casts may lie between an argument and its string.
const MOST_CASTS: usize = 8;

pub fn answer(context: &Context, body: &mut Body) -> Result<()> {
    let (reflection, graph) = (&context.subtarget.tables.features.reflection, &mut body.graph);
    if reflection.functions.is_empty() || body.calls.is_empty() {
        return Ok(());
    }
    let mut has_answered = false;
    for value in graph.nodes.keys() {
        let (Op::CALL, &[callee, argument]) = (graph[value].op, graph.operands(&graph[value])) else { continue };
        let is_named =
            |name: &&&str| symbol_at(context, graph, callee).is_some_and(|callee| *callee.name == *name.as_bytes());
        let Some(name) = reflection.functions.iter().find(is_named) else { continue };
        let Some(question) = string_at(context, graph, argument).filter(|_| graph[value].ty.is_scalar_int()) else {
            return Err(Error::at(
                graph.places[value],
                format!("`{name}` takes a constant string and gives an integer"),
            ));
        };
        let mut fitting = reflection
            .answers
            .iter()
            .filter(|(known, when, _)| known.as_bytes() == question && context.subtarget.holds(*when));
        let number = fitting.next().and_then(|&(.., answer)| match answer {
            Answer::Number(number) => Some(number),
            Answer::Flag(flag) => {
                context.module.flags.numbers.iter().find(|(name, _)| name == flag).map(|&(_, number)| number)
            }
        });
        graph[value] = Node::constant(graph[value].ty, number.unwrap_or(0));
        has_answered = true;
    }
    if has_answered {
        graph.blocks.keys().for_each(|block| fold_block(graph, block));
    }
    Ok(())
}

fn symbol_at<'a>(context: &Context<'a>, graph: &Graph, value: Value) -> Option<&'a Symbol> {
    match (graph[value].op == Op::SYMBOL && graph[value].number() == 0).then(|| graph[value].reference())? {
        Reference::Global(id) => Some(&context.module.symbols[id]),
        _ => None,
    }
}

fn string_at<'a>(context: &Context<'a>, graph: &Graph, pointer: Value) -> Option<&'a [u8]> {
    let source = |&value: &Value| {
        graph.operands(&graph[value]).first().copied().filter(|_| graph.operands(&graph[value]).len() == 1)
    };
    let origin = std::iter::successors(Some(pointer), source).take(MOST_CASTS).last()?;
    match &symbol_at(context, graph, origin)?.kind {
        SymbolKind::Variable { initializer: Some(Initializer { chunks, .. }), .. } => match chunks.first() {
            Some((0, bytes)) => bytes.split(|&byte| byte == 0).next(),
            _ => Some(&[]),
        },
        _ => None,
    }
}

fn fold_block(graph: &mut Graph, block: Block) {
    for value in graph.values(block) {
        let (node, operands) = (&graph[value], graph.operands(&graph[value]));
        let constant = |operand: &Value| (graph[*operand].op == Op::CONST).then(|| graph[*operand].number());
        let Some(first) = operands.first().and_then(constant) else { continue };
        let way = match node.op {
            Op::BRCOND => usize::from(first == 0),
            Op::SWITCH => {
                operands[1..].iter().position(|case| constant(case) == Some(first)).map_or(0, |case| case + 1)
            }
            _ => {
                let folded = match node.op {
                    Op::SELECT => constant(&operands[if first == 0 { 2 } else { 1 }]),
                    _ => operands
                        .last()
                        .and_then(constant)
                        .and_then(|last| fold_constants(node, graph[operands[0]].ty, first, last))
                        .map(|it| it as i64),
                };
                if let Some(bits) = folded.filter(|_| node.ty.bits() <= 64) {
                    graph[value] = Node::constant(node.ty, bits);
                }
                continue;
            }
        };
        graph[value] = Node::new(Op::BR, node.ty);
        graph.set_edges(block, [graph.edges(block)[way]]);
    }
}
