//! Formulas over bit vectors, and the ways to decide them. Nothing here knows of rules.

mod algebra;
mod circuit;
mod parts;
mod polynomial;
mod simplify;
mod smt;
mod solver;
mod term;
#[cfg(test)]
mod tests;

pub use circuit::{Circuit, Model, special_numbers};
pub use smt::Precision;
pub use solver::{Answer, Solver, SolverError};
pub use term::{Functions, Term, digest};
