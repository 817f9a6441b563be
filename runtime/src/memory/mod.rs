//! Passes over a body's pointers and accesses, for targets with several address spaces.
//!
//! They run before the DAG is built and edit the body in place. A node that they add lies in no block, so it is
//! translated wherever it is used, and not at all if nothing uses it.

mod by_value;
mod invariance;
mod merge;
mod origins;
mod position;
mod spaces;

use girih_tables::{Convention, Flag, Op, Parameter, Tables};

use self::origins::Origins;
use crate::ir::{Access, Block, Body, CallId, Graph, Node, Param, ParamRole, Value};
use crate::{Context, Subtarget};

/// The buffers that the passes keep from one function to the next.
#[derive(Default)]
pub struct MemoryPasses {
    origins: Origins,
    spaces: spaces::Inference,
    merger: merge::Merger,
}

impl MemoryPasses {
    /// Gives each access the most specific address space, marks the loads of what never changes, and merges neighbours.
    pub fn run(&mut self, context: &Context, body: &mut Body) {
        let subtarget = context.subtarget;
        if subtarget.tables.spaces.len() == 1 && subtarget.tables.object.declarations.is_none() {
            return;
        }
        // An unknown convention is refused when the DAG is built.
        let Some(convention) = subtarget.convention_named(body.signature.convention) else { return };
        let convention = &subtarget.tables.conventions[usize::from(convention)];
        let mut editor = Editor { context, subtarget, convention, body };
        let has_accesses = || editor.body.graph.nodes.values().any(|node| matches!(node.op, Op::LOAD | Op::STORE));
        let improves = context.options.optimize && has_accesses();
        if improves {
            invariance::mark(&mut editor, &mut self.origins);
        }
        self.spaces.run(&mut editor, &mut self.origins);
        if improves && subtarget.tables.spaces.iter().any(|space| space.merged_bytes != 0) {
            self.merger.run(&mut editor);
        }
    }
}

/// A body, and what the passes share to change it.
struct Editor<'a> {
    context: &'a Context<'a>,
    subtarget: &'a Subtarget,
    convention: &'static Convention,
    body: &'a mut Body,
}

impl Editor<'_> {
    /// Adds a node that lies in no block, with the place of another.
    fn add(&mut self, node: Node, operands: &[Value], like: Value) -> Value {
        let graph = &mut self.body.graph;
        let node = graph.with_operands(node, operands);
        graph.push(node, graph.places[like])
    }

    /// Puts another node in the place of one, for all its users.
    fn replace(&mut self, value: Value, node: Node, operands: &[Value]) {
        self.body.graph[value] = self.body.graph.with_operands(node, operands);
    }

    fn cast_node(&self, from: u8, to: u8) -> Node {
        let accesses = [from, to].map(|space| Access { align_log2: 0, space });
        Node { accesses, ..Node::new(Op::ADDRSPACECAST, self.subtarget.pointer(to)) }
    }

    fn cast(&mut self, pointer: Value, from: u8, to: u8) -> Value {
        self.add(self.cast_node(from, to), &[pointer], pointer)
    }

    /// The index in `Body::params` of the `byval` argument that an operand of a call is.
    fn copied_argument(&self, node: &Node, operand: usize) -> Option<usize> {
        let call = (node.op == Op::CALL).then(|| &self.body.calls[CallId::from_u32(node.payload())])?;
        let params = self.body.params_of(&call.signature);
        // The parts of a call's arguments follow each other, as its operands after the callee do.
        let part = params.first()?.parts.start + operand.checked_sub(1)? as u32;
        let index = params.partition_point(|param| param.parts.end <= part);
        matches!(params[index].role, ParamRole::ByValue(_)).then_some(call.signature.params.start as usize + index)
    }

    /// Each parameter that is one value, with its position and its node.
    fn parameters(&self) -> impl Iterator<Item = (u32, &Param, Value)> {
        let graph = &self.body.graph;
        let mut nodes = graph.values(Block::from_u32(0));
        (0..).zip(self.body.params_of(&self.body.signature)).filter_map(move |(position, param)| {
            let last = nodes.nth(param.parts.len().checked_sub(1)?)?;
            (param.parts.len() == 1).then_some((position, param, last))
        })
    }
}

/// The index of the access that a node makes through one of its operands.
fn access_through(tables: &Tables, node: &Node, operand: usize) -> Option<usize> {
    let parameters = tables.op(node.op).operands;
    let earlier = || parameters[..operand].iter().filter(|&&parameter| parameter == Parameter::Address).count();
    (parameters.get(operand) == Some(&Parameter::Address)).then(earlier)
}

/// An address as another value plus a constant.
fn base_and_offset(graph: &Graph, mut address: Value) -> (Value, i64) {
    const MOST_ADDITIONS: usize = 8;
    let mut offset = 0i64;
    for _ in 0..MOST_ADDITIONS {
        match (graph[address].op, graph.operands(&graph[address])) {
            (Op::ADD, &[base, step]) if graph[step].op == Op::CONST => {
                (address, offset) = (base, offset.wrapping_add(graph[step].number()));
            }
            _ => break,
        }
    }
    (address, offset)
}

/// What an address is displaced from, as far as a short search shows.
fn object_of(graph: &Graph, address: Value) -> Value {
    const MOST_DISPLACEMENTS: usize = 8;
    let source = |&value: &Value| graph[value].flags.has(Flag::Displaces).then(|| graph.operands(&graph[value])[0]);
    std::iter::successors(Some(address), source).take(MOST_DISPLACEMENTS).last().unwrap_or(address)
}
