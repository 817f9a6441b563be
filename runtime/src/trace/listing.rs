//! A function's code between passes, as text for people.

use std::fmt::{self, Display, Formatter};

use girih_tables::{Op, Role, Type};

use crate::Context;
use crate::ir::{Graph, Reference, Value};
use crate::mir::{Constraint, Function, Inst, Operand};

/// A function's code, in one of the forms that it takes.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    /// A graph whose blocks are ranges of its nodes.
    Input(&'a Graph),
    /// A graph whose blocks are ranges of a schedule.
    Scheduled(&'a Graph, &'a [Value]),
    /// Machine instructions.
    Machine(&'a Function),
}

/// Code that can be displayed.
pub struct Listing<'a> {
    /// What names its ops, registers and symbols.
    pub context: &'a Context<'a>,
    /// The code.
    pub code: Code<'a>,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.code {
            Code::Input(graph) => self.graph(f, graph, Value::from_u32),
            Code::Scheduled(graph, schedule) => self.graph(f, graph, |position| schedule[position as usize]),
            Code::Machine(function) => self.machine(f, function),
        }
    }
}

fn joined(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| format!(" {item}")).collect::<Vec<_>>().join(",")
}

impl Listing<'_> {
    fn graph(&self, f: &mut Formatter, graph: &Graph, at: impl Fn(u32) -> Value) -> fmt::Result {
        for (block, data) in graph.blocks.iter().filter(|(_, data)| !data.nodes.is_empty()) {
            writeln!(f, "{block}:")?;
            for value in data.nodes.clone().map(&at).filter(|&value| !graph[value].floats()) {
                let result = if graph[value].ty == Type::NONE { String::new() } else { format!("{value} = ") };
                writeln!(f, "  {result}{}", self.node(graph, value))?;
            }
            if !graph.edges(block).is_empty() {
                writeln!(f, "  ->{}", joined(graph.edges(block).iter().map(|edge| edge.to)))?;
            }
        }
        Ok(())
    }

    /// The statements that have Graphviz draw a graph, with a box for each block. Names begin with a prefix.
    pub(super) fn drawing(&self, prefix: &str) -> String {
        let (graph, schedule) = match self.code {
            Code::Input(graph) => (graph, None),
            Code::Scheduled(graph, schedule) => (graph, Some(schedule)),
            Code::Machine(_) => return String::new(),
        };
        let (mut nodes, mut edges) = (String::new(), String::new());
        for (block, data) in graph.blocks.iter().filter(|(_, data)| !data.nodes.is_empty()) {
            nodes += &format!("subgraph cluster_{prefix}_{block} {{\nlabel = \"{block}\";\n");
            let values = data.nodes.clone().map(|at| schedule.map_or(Value::from_u32(at), |all| all[at as usize]));
            for value in values.filter(|&value| !graph[value].floats()) {
                let name = |value: Value| format!("{prefix}_{}", value.as_u32());
                nodes +=
                    &format!("{} [label = {:?}];\n", name(value), format!("{value} = {}", self.node(graph, value)));
                let is_drawn = |&&operand: &&Value| !graph[operand].floats() && graph[operand].op != Op::ADDRESS;
                for &operand in graph.operands(&graph[value]).iter().filter(is_drawn) {
                    edges += &format!("{} -> {};\n", name(operand), name(value));
                }
            }
            nodes += "}\n";
        }
        nodes + &edges
    }

    fn node(&self, graph: &Graph, value: Value) -> String {
        let node = &graph[value];
        let info = self.context.subtarget.tables.op(node.op);
        let attributes =
            info.attributes.iter().zip(node.attributes).filter_map(|(names, it)| names.get(usize::from(it)));
        let attributes: String = attributes.map(|name| format!(".{name}")).collect();
        let ty = if node.ty == Type::NONE { String::new() } else { format!(" {}", node.ty) };
        format!("{}{attributes}{ty}{}", info.name, joined(graph.operands(node).iter().map(|&it| self.value(graph, it))))
    }

    fn value(&self, graph: &Graph, value: Value) -> String {
        let node = &graph[value];
        match node.op {
            Op::CONST => node.number().to_string(),
            Op::SYMBOL => self.reference(node.reference(), node.number()),
            Op::SLOT => format!("slot{}", node.payload()),
            Op::POISON | Op::WIDE_CONST | Op::ADDRESS => format!("({})", self.node(graph, value)),
            _ => value.to_string(),
        }
    }

    fn reference(&self, reference: Reference, offset: i64) -> String {
        let name = match reference {
            Reference::Global(symbol) => format!("@{}", self.context.module.symbols[symbol].name.escape_ascii()),
            Reference::Routine(op) => format!("@{}", self.context.subtarget.tables.op(op).routine.unwrap_or_default()),
            other => format!("{other:?}"),
        };
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }

    fn machine(&self, f: &mut Formatter, function: &Function) -> fmt::Result {
        let is_final = !function.order.is_empty();
        for block in if is_final { function.order.clone() } else { function.blocks.keys().collect() } {
            writeln!(f, "{block}:")?;
            for phi in function.phis_of(block) {
                let inputs = function.phi_inputs[phi.inputs as usize..].iter().zip(function.predecessors(block));
                let inputs = inputs
                    .map(|(input, from)| format!("{} from {from}", input.map_or("poison".into(), |it| it.to_string())));
                writeln!(f, "  {} = phi{}", phi.result, joined(inputs))?;
            }
            for &inst in function.insts_of(block) {
                writeln!(f, "  {}", self.instruction(function, inst))?;
            }
            if !is_final && !function.successors(block).is_empty() {
                writeln!(f, "  ->{}", joined(function.successors(block).iter()))?;
            }
        }
        Ok(())
    }

    pub(super) fn instruction(&self, function: &Function, inst: Inst) -> String {
        let operands = function.operands_of(inst).iter().map(|&operand| self.operand(operand));
        format!("{}{}", self.context.subtarget.tables.instruction(inst.opcode).name, joined(operands))
    }

    fn operand(&self, operand: Operand) -> String {
        let tables = self.context.subtarget.tables;
        let mark = |role| if role == Role::Use { "" } else { "=" };
        match operand {
            Operand::Virtual { vreg, role, constraint: Constraint::Fixed(register), .. } => {
                format!("{}{vreg} in {}", mark(role), tables.register(register).name)
            }
            Operand::Virtual { vreg, role, .. } => format!("{}{vreg}", mark(role)),
            Operand::Register(register, role) => format!("{}{}", mark(role), tables.register(register).name),
            Operand::Immediate(number) => number.to_string(),
            Operand::Block(block) => block.to_string(),
            Operand::Slot(slot) => slot.to_string(),
            Operand::Symbol { reference, offset, .. } => self.reference(reference, offset.into()),
            other => format!("{other:?}"),
        }
    }
}
