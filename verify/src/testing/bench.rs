//! Tries many programs on one variant of a target.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use girih_dsl::catalog::{Catalog, Example};
use girih_runtime::Subtarget;
use indicatif::{ProgressBar, ProgressFinish};
use rayon::prelude::*;

use super::kernel::Kernel;
use super::program::Program;
use super::witness::{Passing, Witness};

/// Turns a module's text into output, or else gives the error's message.
pub type Compiler<'a> = dyn Fn(&str) -> Result<Vec<u8>, String> + Sync + 'a;

/// A variant of a target, under test.
pub struct Bench<'a> {
    /// The target.
    pub catalog: &'a Catalog,
    /// Its variant.
    pub subtarget: &'a Subtarget,
    /// The compiler for that variant.
    pub compiler: &'a Compiler<'a>,
}

/// Which witnesses to try.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a> {
    /// What every random choice follows from.
    pub seed: u64,
    /// The most examples of each op. Half of them are drawn from those on scalars.
    pub per_op: usize,
    /// The most bits in one of their types.
    pub bits: u32,
    /// The one op to try, if not all.
    pub op: Option<&'a str>,
}

impl Slice<'_> {
    /// Every witness.
    pub const ALL: Slice<'static> = Slice { seed: 0, per_op: usize::MAX, bits: u32::MAX, op: None };
}

/// A program that went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What it was meant to test.
    pub name: String,
    /// What went wrong.
    pub reason: String,
    /// The program.
    pub text: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}\n\n{}", self.name, self.reason, self.text)
    }
}

/// What came of one program.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// It compiled, and was not run.
    Compiled,
    /// It compiled, but no run proves anything, for this reason.
    NotRun(String),
    /// It computed what the reference did.
    Agreed {
        /// On how many inputs.
        runs: usize,
    },
    /// It was refused, as the plan says.
    Refused,
    /// It went wrong.
    Failed(Failure),
}

impl Bench<'_> {
    /// Compiles witnesses, and holds each outcome to the plan's prediction.
    pub fn compile_witnesses(&self, slice: Slice) -> Vec<Verdict> {
        self.with_witnesses(slice, |_, _, _| Verdict::Compiled)
    }

    /// The same, with a further test of each witness that compiles. It is also given the output and a seed.
    pub(super) fn with_witnesses(
        &self,
        slice: Slice,
        test: impl Fn(&Witness, &[u8], u64) -> Verdict + Sync,
    ) -> Vec<Verdict> {
        let verdict = |(example, passing, seed): (&Example, Passing, u64)| {
            let witness = Witness::new(self.catalog, example, self.subtarget, passing, seed)?;
            let output = self.compile(&witness.program, seed);
            Some(match (witness.judge(output.as_ref().map(|_| ()).map_err(String::as_str)), output) {
                (Ok(()), Ok(output)) => test(&witness, &output, seed),
                (Ok(()), Err(_)) => Verdict::Refused,
                (Err(reason), _)
                    if witness.scaffold.is_some_and(|op| reason.contains(op)) && self.is_refusal(&reason) =>
                {
                    Verdict::Refused
                }
                (Err(reason), _) => self.failed(witness.name, reason, &witness.program, seed),
            })
        };
        let chosen = self.choose(slice);
        let bar = ProgressBar::new(chosen.len() as u64).with_finish(ProgressFinish::AndClear);
        chosen.into_par_iter().with_max_len(16).inspect(|_| bar.inc(1)).filter_map(verdict).collect()
    }

    /// The text that the compiler is given, which on a GPU depends on a seed.
    fn text(&self, program: &Program, seed: u64) -> String {
        Kernel::new(self.subtarget, seed).map_or_else(|| program.text.clone(), |kernel| kernel.text(program))
    }

    pub(super) fn failed(&self, name: String, reason: String, program: &Program, seed: u64) -> Verdict {
        Verdict::Failed(Failure { name, reason, text: self.text(program, seed) })
    }

    /// Compiles a program, and takes a panic for an error, so that the program that caused it is shown.
    pub(super) fn compile(&self, program: &Program, seed: u64) -> Result<Vec<u8>, String> {
        catch_unwind(AssertUnwindSafe(|| (self.compiler)(&self.text(program, seed)))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(format!("the compiler panicked: {}", message.unwrap_or_default()))
        })
    }

    /// If all of an op's examples are tried, those on scalars are passed in every way. Others take the ways by turns.
    fn choose(&self, slice: Slice) -> Vec<(&Example, Passing, u64)> {
        let (mut rng, mut chosen) = (Rng::with_seed(slice.seed), vec![]);
        for examples in self.catalog.examples.chunk_by(|x, y| x.op == y.op) {
            // Drawn for every op, so that choosing one op does not change its witnesses.
            let mut rng = rng.fork();
            if slice.op.is_some_and(|name| name != self.catalog.tables.op(examples[0].op).name) {
                continue;
            }
            let fits = |example: &&Example| {
                self.subtarget.holds(example.when) && example.types.iter().all(|ty| ty.bits() <= slice.bits)
            };
            let mut examples: Vec<&Example> = examples.iter().filter(fits).collect();
            let has_vectors = |example: &&Example| example.types.iter().any(|ty| ty.is_vector());
            let is_whole = slice.per_op >= examples.len();
            if !is_whole {
                rng.shuffle(&mut examples);
                examples[slice.per_op / 2..].sort_by_key(has_vectors);
                examples.truncate(slice.per_op);
            }
            let mut passings = Passing::ALL.into_iter().cycle().skip(rng.usize(..Passing::ALL.len()));
            for example in examples {
                let ways = if is_whole && !has_vectors(&example) { Passing::ALL.len() } else { 1 };
                chosen.extend(passings.by_ref().take(ways).map(|passing| (example, passing, rng.u64(..))));
            }
        }
        chosen
    }
}
