//! Writes a sketch as LLVM IR, in SSA form.

use girih_tables::Type;

use super::{Expression, Function, MEMORY_BYTES, Operand, Sketch, Statement, Variable};
use crate::testing::program::{Program, aggregate};

/// A block that jumps to another, and the value of each variable as it does.
type Edge = (String, Vec<String>);

impl Sketch {
    /// The module, with only the functions that it calls.
    pub fn program(&self) -> Program {
        let mut program = Program { may_infer_spaces: true, ..Program::default() };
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
        Writer { sketch, function, text: String::new(), block: "begin".to_owned(), values, exits: vec![], names: 0 }
    }

    fn ty(&self, variable: Variable) -> Type {
        self.function.variables[variable].0
    }

    fn entry(mut self, program: &mut Program) -> String {
        let mut head = Program::head();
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
            "define {result} @f{index}({parameters}) noinline {{\nbegin:\n{body}{}  ret {result} {value}\n}}\n",
            self.text
        )
    }

    fn body(&mut self) -> String {
        let exit = self.name("exit");
        self.exits.push((exit, vec![]));
        self.statements(&self.function.body);
        if !self.exits[0].1.is_empty() {
            let edge = self.jump(&self.exits[0].0.clone());
            self.leave(Some(edge));
        }
        let (text, memory) = (std::mem::take(&mut self.text), Type::int(8 * MEMORY_BYTES));
        match text.contains("%own") {
            true => format!(
                "  %own = alloca {memory}, align 16, addrspace(0)\n  store {memory} 1, ptr %own, align 16\n{text}"
            ),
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

    /// Opens the innermost exit, to which one more edge may lead.
    fn leave(&mut self, last: Option<Edge>) {
        let (exit, edges) = self.exits.pop().expect("every loop and function has an exit");
        self.join(&exit, &[edges, Vec::from_iter(last)].concat());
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
            Statement::Loop { turns, counter, entry, .. } => {
                let test = entry.as_ref().map(|test| self.expression(test));
                self.repeat(statement, *turns, *counter, test)
            }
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

    /// Each arm begins with a phi for each variable that the loop changes, and ends by going to the next arm or out.
    fn repeat(&mut self, whole: &Statement, turns: u32, counter: Variable, test: Option<String>) {
        let heads: Vec<String> = whole.arms().iter().map(|_| self.name("loop")).collect();
        let (from, mut before) = match test {
            Some(test) => self.terminate(&format!("br i1 {test}, label %{}, label %{}", heads[0], heads[1])),
            None => self.jump(&heads[0]),
        };
        before[counter] = "0".to_owned();
        let changing: Vec<Variable> = (0..before.len()).filter(|&at| whole.assigns(at)).collect();
        let exit = self.name("exit");
        self.exits.push((exit.clone(), vec![]));

        // Where each arm's phis go, their names, and its edge to the next arm.
        let mut arms: Vec<(usize, Vec<String>, Edge)> = vec![];
        for (index, arm) in whole.arms().iter().enumerate() {
            self.open(&heads[index]);
            self.values.clone_from(&before);
            let phis: Vec<String> = changing.iter().map(|_| self.name("%v")).collect();
            changing.iter().zip(&phis).for_each(|(&variable, phi)| self.values[variable] = phi.clone());
            let (phis_at, turn) = (self.text.len(), self.values[counter].clone());
            self.statements(arm);
            let next = self.instruction(&format!("add i32 {turn}, 1"));
            let again = self.instruction(&format!("icmp ult i32 {next}, {turns}"));
            let mut edge =
                self.terminate(&format!("br i1 {again}, label %{}, label %{exit}", heads[(index + 1) % heads.len()]));
            self.exits.last_mut().into_iter().for_each(|(_, edges)| edges.push(edge.clone()));
            edge.1[counter] = next;
            arms.push((phis_at, phis, edge));
        }
        for (index, (phis_at, phis, _)) in arms.iter().enumerate().rev() {
            let (latch, after) = &arms[(index + arms.len() - 1) % arms.len()].2;
            let phi = |(&at, phi): (&Variable, &String)| {
                format!("  {phi} = phi {} [ {}, %{from} ], [ {}, %{latch} ]\n", self.ty(at), before[at], after[at])
            };
            let text: String = changing.iter().zip(phis).map(phi).collect();
            self.text.insert_str(*phis_at, &text);
        }
        self.leave(None);
    }
}
