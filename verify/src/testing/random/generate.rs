//! Draws functions and statements.

use fastrand::Rng;
use girih_tables::Type;

use super::{Expression, Function, Operand, Sketch, Statement, Variable};
use crate::testing::program::literal;
use crate::testing::values;

/// Besides `i1` and `i32`, a program works on a few of these. The common ones are listed twice.
const TYPES: [Type; 18] = [
    Type::I8,
    Type::I8,
    Type::int(16),
    Type::int(16),
    Type::I64,
    Type::I64,
    Type::I64,
    Type::int(128),
    Type::int(24),
    Type::int(37),
    Type::F32,
    Type::F32,
    Type::F64,
    Type::F64,
    Type::F16,
    Type::I8.with_lanes(4),
    Type::I32.with_lanes(3),
    Type::F32.with_lanes(2),
];
const MAX_DEPTH: u32 = 3;

/// The state of drawing one function.
pub(super) struct Generator<'a> {
    pub rng: &'a mut Rng,
    /// The program so far, which has the functions that this one may call, in reverse.
    pub sketch: &'a mut Sketch,
    pub variables: Vec<Type>,
    /// How many functions the whole program has.
    count: usize,
    /// The variables that were assigned last, which are used first so that patterns find trees.
    recent: Vec<Variable>,
}

impl Sketch {
    /// The program with a seed.
    pub fn new(seed: u64) -> Sketch {
        let rng = &mut Rng::with_seed(seed);
        let mut types = vec![Type::I1, Type::I32];
        types.extend((0..rng.usize(1..=4)).map(|_| TYPES[rng.usize(..TYPES.len())]));
        let (mut sketch, count) = (Sketch { functions: vec![], intrinsics: Default::default() }, rng.usize(1..=3));
        for made in 1..=count {
            let more = if rng.bool() { rng.usize(..8) } else { rng.usize(..48) };
            let mut variables = types.clone();
            variables.extend((0..more).map(|_| types[rng.usize(1..types.len())]));
            let function =
                Generator { rng, sketch: &mut sketch, variables, count, recent: vec![] }.function(made == count);
            sketch.functions.push(function);
        }
        sketch.functions.reverse();
        sketch
    }
}

impl Generator<'_> {
    fn function(mut self, is_entry: bool) -> Function {
        let all = 0..self.variables.len();
        let passed = if is_entry { all.len() } else { self.rng.usize(..=all.len().min(20)) };
        let parameters = (0..passed).map(|variable| {
            let may_extend = self.variables[variable].is_scalar_int() && self.variables[variable].width() <= 32;
            (variable, if may_extend { self.pick(&["", "signext ", "zeroext "]) } else { "" })
        });
        let parameters = parameters.collect();
        let results = if is_entry {
            all.collect()
        } else {
            (0..self.rng.usize(1..=3)).map(|_| self.rng.usize(all.clone())).collect()
        };
        let variables = self.variables.clone().into_iter().map(|ty| (ty, self.constant(ty))).collect();
        let length = self.rng.usize(4..if is_entry { 24 } else { 12 });
        Function { variables, parameters, results, body: (0..length).map(|_| self.statement(0)).collect() }
    }

    fn arms(&mut self, count: usize, depth: u32) -> Vec<Vec<Statement>> {
        (0..count)
            .map(|_| (0..self.rng.usize(..=8 / count.max(2) + 1)).map(|_| self.statement(depth + 1)).collect())
            .collect()
    }

    fn statement(&mut self, depth: u32) -> Statement {
        match self.rng.u32(..32) {
            0..3 if depth < MAX_DEPTH => Statement::If { test: self.expression(Type::I1), arms: self.arms(2, depth) },
            3..5 if depth < MAX_DEPTH => {
                let entry = (self.rng.u32(..4) == 0).then(|| self.expression(Type::I1));
                let arms = self.arms(1 + usize::from(entry.is_some()), depth);
                Statement::Loop { entry, turns: self.rng.u32(1..=4), counter: self.variable(Type::I32), arms }
            }
            5 if depth < MAX_DEPTH => self.switch(depth),
            6 | 12 if depth > 0 => {
                Statement::Leave { test: self.expression(Type::I1), levels: self.rng.usize(..3) / 2 }
            }
            7..10 if !self.sketch.functions.is_empty() => self.call(),
            10..12 => Statement::Assign(None, self.store()),
            _ => {
                let to = self.rng.usize(..self.variables.len());
                let value = self.expression(self.variables[to]);
                self.recent.push(to);
                Statement::Assign(Some(to), value)
            }
        }
    }

    /// A switch on a few bits, spread so that it is dense or sparse.
    fn switch(&mut self, depth: u32) -> Statement {
        let (step, base) = (self.pick(&[1, 1, 1, 2, 7, 1000]), self.pick(&[0, 0, -3, 100, 70_000]));
        let values: Vec<i32> = (0..8).filter(|_| self.rng.u32(..4) != 0).map(|index| base + step * index).collect();
        let lines = vec!["and i32 $0, 7".to_owned(), format!("mul i32 $a, {step}"), format!("add i32 $b, {base}")];
        let on = Expression { lines, operands: vec![Operand::Variable(self.variable(Type::I32))] };
        Statement::Switch { on, arms: self.arms(values.len() + 1, depth), values }
    }

    fn call(&mut self) -> Statement {
        let index = self.rng.usize(..self.sketch.functions.len());
        let Function { variables, parameters, results, .. } = self.sketch.functions[index].clone();
        Statement::Call {
            callee: self.count - 1 - index,
            arguments: parameters.iter().map(|&(variable, _)| self.operand(variables[variable].0)).collect(),
            results: results.iter().map(|&variable| self.variable(variables[variable].0)).collect(),
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn constant(&mut self, ty: Type) -> String {
        literal(&values::value(self.rng, ty))
    }

    /// A variable of one of the program's types.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let recent = self.recent.iter().rev().take(3).find(|&&variable| self.variables[variable] == ty);
        match recent {
            Some(&variable) if self.rng.bool() => variable,
            _ => self.pick(&(0..self.variables.len()).filter(|&at| self.variables[at] == ty).collect::<Vec<_>>()),
        }
    }

    pub fn operand(&mut self, ty: Type) -> Operand {
        match self.rng.u32(..4) != 0 && self.variables.contains(&ty) {
            true => Operand::Variable(self.variable(ty)),
            false => Operand::Constant(self.constant(ty)),
        }
    }
}
