//! Writes a sketch as LLVM IR, in SSA form.

use girih_tables::Type;

use super::{Expression, Function, MEMORY_BYTES, Operand, Sketch, Statement, Variable};
use crate::testing::program::{Program, aggregate};

/// A block that jumps to another, and the value of each variable as it does.
type Edge = (String, Vec<String>);

impl Sketch {
    /// The module, with only the functions that it calls.
    pub fn program(&self) -> Program {
        let mut program = Program::default();
        let mut text = Writer::new(self, &self.functions[0]).entry(&mut program);
        for (index, function) in self.functions.iter().enumerate() {
            if text.contains(&format!("@f{index}(")) {
                text += &Writer::new(self, function).callee(index);
            }
        }
        let used = self.intrinsics.iter().filter(|(name, _)| text.contains(*name));
        Program { text: used.map(|(_, declaration)| &**declaration).collect::<String>() + &text, ..program }
    }
}

impl Function {
    fn result_type(&self) -> String {
        aggregate(&self.results.iter().map(|&variable| self.variables[variable].0).collect::<Vec<_>>())
    }

    /// A list of parameters or arguments, given the value of each.
    fn passing(&self, values: impl Iterator<Item = String>) -> String {
        let each = self.parameters.iter().zip(values);
        let list: String =
            each.map(|(&(at, attribute), value)| format!(", {} {attribute}{value}", self.variables[at].0)).collect();
        format!("ptr %shared{list}")
    }
}

struct Writer<'a> {
    sketch: &'a Sketch,
    function: &'a Function,
    text: String,
    /// The current block, and the current value of each variable.
    block: String,
    values: Vec<String>,
    /// The exit of the function and of each loop around here, with the edges that lead to it so far.
    exits: Vec<(String, Vec<Edge>)>,
    names: u32,
}

impl<'a> Writer<'a> {
    fn new(sketch: &'a Sketch, function: &'a Function) -> Writer<'a> {
        let mut values: Vec<String> = function.variables.iter().map(|(_, constant)| constant.clone()).collect();
        for &(variable, _) in &function.parameters {
            values[variable] = format!("%in{variable}");
        }
        Writer { sketch, function, text: String::new(), block: "start".to_owned(), values, exits: vec![], names: 0 }
    }

    fn ty(&self, variable: Variable) -> Type {
        self.function.variables[variable].0
    }

    fn entry(mut self, program: &mut Program) -> String {
        let mut head = format!("define void @{}(ptr %io) {{\nstart:\n", Program::ENTRY);
        head += &program.add_field("shared", Type::int(8 * MEMORY_BYTES), 0).replace("%shared.at", "%shared");
        for &(variable, _) in &self.function.parameters {
            head += &program.add_input(&format!("in{variable}"), self.ty(variable));
        }
        let mut text = head + &self.body();
        for &variable in &self.function.results {
            text += &program.add_output(&format!("out{variable}"), self.ty(variable), &self.values[variable]);
        }
        text + "  ret void\n}\n"
    }

    fn callee(mut self, index: usize) -> String {
        let (function, result) = (self.function, self.function.result_type());
        let parameters = function.passing(function.parameters.iter().map(|&(variable, _)| format!("%in{variable}")));
        let body = self.body();
        let value = match function.results[..] {
            [only] => self.values[only].clone(),
            _ => function.results.iter().enumerate().fold("poison".to_owned(), |whole, (at, &variable)| {
                self.instruction(&format!(
                    "insertvalue {result} {whole}, {} {}, {at}",
                    self.ty(variable),
                    self.values[variable]
                ))
            }),
        };
        format!(
            "define {result} @f{index}({parameters}) noinline {{\nstart:\n{body}{}  ret {result} {value}\n}}\n",
            self.text
        )
    }

    fn body(&mut self) -> String {
        let exit = self.name("exit");
        self.exits.push((exit, vec![]));
        self.statements(&self.function.body);
        if !self.exits[0].1.is_empty() {
            let edge = self.jump(&self.exits[0].0.clone());
            self.leave(edge);
        }
        let (text, memory) = (std::mem::take(&mut self.text), Type::int(8 * MEMORY_BYTES));
        match text.contains("%own") {
            true => format!("  %own = alloca {memory}, align 16\n  store {memory} 1, ptr %own, align 16\n{text}"),
            false => text,
        }
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn instruction(&mut self, text: &str) -> String {
        let name = self.name("%v");
        self.text += &if text.starts_with("store") { format!("  {text}\n") } else { format!("  {name} = {text}\n") };
        name
    }

    fn open(&mut self, block: &str) {
        self.text += &format!("{block}:\n");
        self.block = block.to_owned();
    }

    fn terminate(&mut self, text: &str) -> Edge {
        self.text += &format!("  {text}\n");
        (self.block.clone(), self.values.clone())
    }

    fn jump(&mut self, to: &str) -> Edge {
        self.terminate(&format!("br label %{to}"))
    }

    /// Opens a block, with a phi for each variable on which its edges differ.
    fn join(&mut self, block: &str, edges: &[Edge]) {
        self.open(block);
        for variable in 0..self.values.len() {
            let incoming: Vec<_> =
                edges.iter().map(|(from, values)| format!("[ {}, %{from} ]", values[variable])).collect();
            self.values[variable] = match edges.iter().all(|(_, values)| values[variable] == edges[0].1[variable]) {
                true => edges[0].1[variable].clone(),
                false => self.instruction(&format!("phi {} {}", self.ty(variable), incoming.join(", "))),
            };
        }
    }

    /// Opens the innermost exit, to which one more edge leads.
    fn leave(&mut self, last: Edge) {
        let (exit, edges) = self.exits.pop().expect("every loop and function has an exit");
        self.join(&exit, &[edges, vec![last]].concat());
    }

    fn operand(&self, operand: &Operand) -> String {
        match operand {
            Operand::Variable(variable) => self.values[*variable].clone(),
            Operand::Constant(text) => text.clone(),
        }
    }

    fn expression(&mut self, expression: &Expression) -> String {
        let mut names: Vec<String> = vec![];
        for line in &expression.lines {
            let mut pieces = line.split('$');
            let mut text = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                text += &match piece.as_bytes()[0] {
                    digit @ b'0'..=b'9' => self.operand(&expression.operands[usize::from(digit - b'0')]),
                    letter => names[usize::from(letter - b'a')].clone(),
                };
                text += &piece[1..];
            }
            names.push(self.instruction(&text));
        }
        names.pop().unwrap_or_default()
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(to, expression) => {
                let value = self.expression(expression);
                to.iter().for_each(|&to| self.values[to] = value.clone());
            }
            Statement::Call { callee, arguments, results } => {
                let function = &self.sketch.functions[*callee];
                let (result, arguments) =
                    (function.result_type(), function.passing(arguments.iter().map(|it| self.operand(it))));
                let whole = self.instruction(&format!("call {result} @f{callee}({arguments})"));
                for (at, &variable) in results.iter().enumerate() {
                    self.values[variable] = if results.len() == 1 {
                        whole.clone()
                    } else {
                        self.instruction(&format!("extractvalue {result} {whole}, {at}"))
                    };
                }
            }
            Statement::If { test, arms } => {
                let test = self.expression(test);
                self.branch(arms, |to| format!("br i1 {test}, label %{}, label %{}", to[0], to[1]));
            }
            Statement::Switch { on, values, arms } => {
                let on = self.expression(on);
                self.branch(arms, |to| {
                    let cases: String =
                        values.iter().zip(to).map(|(value, to)| format!(" i32 {value}, label %{to}")).collect();
                    format!("switch i32 {on}, label %{} [{cases} ]", to[values.len()])
                });
            }
            Statement::Loop { turns, counter, .. } => self.repeat(statement, *turns, *counter),
            Statement::Leave { test, levels } => {
                let (test, stay, at) =
                    (self.expression(test), self.name("stay"), self.exits.len().saturating_sub(levels + 1));
                let edge = self.terminate(&format!("br i1 {test}, label %{}, label %{stay}", self.exits[at].0));
                self.exits[at].1.push(edge);
                self.open(&stay);
            }
        }
    }

    /// An arm with no statements gets no block, which makes its edge critical.
    fn branch(&mut self, arms: &[Vec<Statement>], terminator: impl FnOnce(&[String]) -> String) {
        let join = self.name("join");
        let targets: Vec<String> =
            arms.iter().map(|arm| if arm.is_empty() { join.clone() } else { self.name("arm") }).collect();
        let (before, mut edges) = (self.terminate(&terminator(&targets)), vec![]);
        for (arm, target) in arms.iter().zip(&targets) {
            if arm.is_empty() {
                edges.push(before.clone());
                continue;
            }
            self.values = before.1.clone();
            self.open(target);
            self.statements(arm);
            edges.push(self.jump(&join));
        }
        self.join(&join, &edges);
    }

    fn repeat(&mut self, whole: &Statement, turns: u32, counter: Variable) {
        let (head, exit, turn) = (self.name("loop"), self.name("exit"), self.name("%turn"));
        let (from, before) = self.jump(&head);
        self.open(&head);
        let changing: Vec<Variable> = (0..before.len()).filter(|&at| at != counter && whole.assigns(at)).collect();
        let phis: Vec<String> = changing.iter().map(|_| self.name("%v")).collect();
        changing.iter().zip(&phis).for_each(|(&variable, phi)| self.values[variable] = phi.clone());
        self.values[counter] = turn.clone();

        let phis_at = self.text.len();
        self.exits.push((exit.clone(), vec![]));
        self.statements(&whole.arms()[0]);
        let next = self.instruction(&format!("add i32 {turn}, 1"));
        let again = self.instruction(&format!("icmp ult i32 {next}, {turns}"));
        let edge = self.terminate(&format!("br i1 {again}, label %{head}, label %{exit}"));

        let (latch, after) = &edge;
        let mut text = format!("  {turn} = phi i32 [ 0, %{from} ], [ {next}, %{latch} ]\n");
        for (&at, phi) in changing.iter().zip(&phis) {
            text +=
                &format!("  {phi} = phi {} [ {}, %{from} ], [ {}, %{latch} ]\n", self.ty(at), before[at], after[at]);
        }
        self.text.insert_str(phis_at, &text);
        self.leave(edge);
    }
}
