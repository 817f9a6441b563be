//! Passes over a body's pointers and accesses, for targets with several address spaces.
//!
//! They run before the DAG is built and edit the body in place. A node that they add lies in no block, so it is
//! translated wherever it is used, and not at all if nothing uses it.

mod invariance;
mod origins;
mod spaces;

use girih_tables::{Convention, Dimension, Lowering, Op, Parameter, Tables, Type, TypeExpr};

use self::origins::Origins;
use crate::ir::{Access, Block, Body, Node, Param, Value};
use crate::{Context, Subtarget};

/// The buffers that the passes keep from one function to the next.
#[derive(Default)]
pub struct MemoryPasses {
    origins: Origins,
    spaces: spaces::Inference,
}

impl MemoryPasses {
    /// Gives each access the most specific address space, and marks the loads of what never changes.
    pub fn run(&mut self, context: &Context, body: &mut Body) {
        let subtarget = context.subtarget;
        if subtarget.tables.spaces.len() == 1 {
            return;
        }
        // An unknown convention is refused when the DAG is built.
        let Some(convention) = subtarget.convention_named(body.signature.convention) else { return };
        let convention = &subtarget.tables.conventions[usize::from(convention)];
        let mut editor = Editor { context, subtarget, convention, body };
        if context.options.optimize {
            invariance::mark(&mut editor, &mut self.origins);
        }
        self.spaces.run(&mut editor, &mut self.origins);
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
        let node = if node.floats() { node } else { graph.with_operands(node, operands) };
        graph.push(node, graph.places[like])
    }

    fn cast_node(&self, from: u8, to: u8) -> Node {
        let accesses = [from, to].map(|space| Access { align_log2: 0, space });
        Node { accesses, ..Node::new(Op::ADDRSPACECAST, self.subtarget.pointer(to)) }
    }

    fn cast(&mut self, pointer: Value, from: u8, to: u8) -> Value {
        self.add(self.cast_node(from, to), &[pointer], pointer)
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

    /// Whether the target has code for a node whose operands have these types.
    fn lowers(&self, node: &Node, operand_type: impl Fn(usize) -> Type) -> bool {
        let tables = self.subtarget.tables;
        let info = tables.op(node.op);
        let position = |dimension| match dimension {
            Dimension::Type(variable) => self.subtarget.type_class(match info.variables[usize::from(variable)].0 {
                TypeExpr::Of(0) => node.ty,
                TypeExpr::Of(slot) => operand_type(usize::from(slot) - 1),
                _ => node.memory,
            }),
            _ => node.position_along(dimension),
        };
        let case = &tables.plan.cases[usize::from(tables.plan.case_index(info, position))];
        !matches!(self.subtarget.choose(case.lowering), None | Some(Lowering::Refuse(_)))
    }
}

/// The index of the access that a node makes through one of its operands.
fn access_through(tables: &Tables, node: &Node, operand: usize) -> Option<usize> {
    let parameters = tables.op(node.op).operands;
    let earlier = || parameters[..operand].iter().filter(|&&parameter| parameter == Parameter::Address).count();
    (parameters.get(operand) == Some(&Parameter::Address)).then(earlier)
}
