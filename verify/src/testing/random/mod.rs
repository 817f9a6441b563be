//! Random programs with control flow, calls and many live values, and no undefined behaviour.
//!
//! A [`Sketch`] assigns to variables, so any statement can be dropped and leave a valid program. That is how it
//! shrinks. Only its text is in SSA form.

mod expressions;
mod generate;
mod shrink;
mod text;

use girih_tables::Type;

/// The size of the memory that all functions share, and of each function's own.
const MEMORY_BYTES: u32 = 64;

/// The index of a variable in its function.
type Variable = usize;

/// A program. The first function is its entry, and each calls only later ones.
#[derive(Clone, Debug)]
pub struct Sketch {
    functions: Vec<Function>,
    /// The declaration of each intrinsic that it may use, by name.
    intrinsics: std::collections::BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
struct Function {
    /// The type of each variable, and the constant that it starts as unless it is a parameter.
    variables: Vec<(Type, String)>,
    /// The variables that are passed in, each with its attribute.
    parameters: Vec<(Variable, &'static str)>,
    body: Vec<Statement>,
    /// The variables that are passed out.
    results: Vec<Variable>,
}

#[derive(Clone, Debug)]
enum Operand {
    Variable(Variable),
    Constant(String),
}

/// Instructions in which `$0` to `$9` are operands and `$a` is the value of the first line, `$b` of the second, and
/// so on. Its value is that of the last.
#[derive(Clone, Debug, Default)]
struct Expression {
    lines: Vec<String>,
    operands: Vec<Operand>,
}

#[derive(Clone, Debug)]
enum Statement {
    /// Without a variable, the last line is a store.
    Assign(Option<Variable>, Expression),
    Call {
        callee: usize,
        arguments: Vec<Operand>,
        results: Vec<Variable>,
    },
    /// Takes the first arm if the `i1` holds, and else the second.
    If {
        test: Expression,
        arms: Vec<Vec<Statement>>,
    },
    /// Each value of the `i32` has an arm, and the last arm is the default.
    Switch {
        on: Expression,
        values: Vec<i32>,
        arms: Vec<Vec<Statement>>,
    },
    /// Runs its arms by turns, at least once, counting in a variable. With two, an `i1` chooses which goes first, so
    /// that the loop has two entries and is irreducible.
    Loop {
        entry: Option<Expression>,
        turns: u32,
        counter: Variable,
        arms: Vec<Vec<Statement>>,
    },
    /// If the `i1` holds, leaves this many loops beyond the innermost; the function itself is the outermost.
    Leave {
        test: Expression,
        levels: usize,
    },
}

impl Statement {
    fn arms(&self) -> &[Vec<Statement>] {
        match self {
            Statement::If { arms, .. } | Statement::Switch { arms, .. } | Statement::Loop { arms, .. } => arms,
            _ => &[],
        }
    }

    fn arms_mut(&mut self) -> &mut [Vec<Statement>] {
        match self {
            Statement::If { arms, .. } | Statement::Switch { arms, .. } | Statement::Loop { arms, .. } => arms,
            _ => &mut [],
        }
    }

    fn assigns(&self, variable: Variable) -> bool {
        let itself = match self {
            Statement::Assign(to, _) => *to == Some(variable),
            Statement::Call { results, .. } => results.contains(&variable),
            Statement::Loop { counter, .. } => *counter == variable,
            _ => false,
        };
        itself || self.arms().iter().flatten().any(|inner| inner.assigns(variable))
    }
}
