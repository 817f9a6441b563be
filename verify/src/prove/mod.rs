//! The prover: shows that the right side of each rule in a target's tables refines its left side.
//!
//! A rule has [instances](instances): nodes of concrete types that the plan gives to it. Both sides are [run](run) on
//! the most general [tree](matching) that it matches, once in each [world](world) of features. That gives a
//! [claim](claim), which the [judge](judge) takes to z3.

mod cache;
mod claim;
mod command;
mod frame;
mod fusion;
mod instances;
mod judge;
pub(crate) mod logic;
mod machine;
mod matching;
mod memory;
mod report;
mod run;
mod search;
mod side;
#[cfg(test)]
mod tests;
mod world;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub use cache::Cache;
pub use command::Command;
use girih_dsl::{Compiled, Span};
use girih_tables::Opcode;
use instances::{Root, RuleId};
use judge::Judge;
pub use logic::SolverError;
pub use report::summary;

/// How to prove.
#[derive(Clone, Debug)]
pub struct Options {
    /// The solver's program.
    pub z3: PathBuf,
    /// How much work the solver may do on one formula, in millions of its own steps. Unlike a time, this gives the
    /// same verdicts on every machine.
    pub effort: u64,
    /// How many rules are proved at once.
    pub jobs: NonZeroUsize,
    /// Whether to start on no further rule once one is wrong.
    pub fail_fast: bool,
}

/// One arm of a rule, after `foreach` and with one order of its commutative operands.
#[derive(Debug)]
pub struct Rule {
    /// Its keyword.
    pub kind: &'static str,
    /// Its left side.
    pub left: Span,
    /// Its right side.
    pub right: Span,
    id: RuleId,
    roots: [Vec<Root>; 2],
}

/// What came of a rule.
#[derive(Debug)]
pub struct Outcome<'a> {
    /// The rule.
    pub rule: &'a Rule,
    /// Whether it is right.
    pub verdict: Verdict,
    /// The left side, at the types that decided the verdict or else at the first.
    pub instance: String,
    /// How many distinct instances it has.
    pub instances: usize,
}

/// Whether a rule is right.
#[derive(Debug)]
pub enum Verdict {
    /// It is, in every instance.
    Proved,
    /// Its two sides agree, but nothing says what this op of the left one computes, so that shows next to nothing.
    Vacuous(&'static str),
    /// It is not known.
    Unproved(Doubt),
    /// It is not.
    Wrong(Counterexample),
}

/// Why a rule is not proved.
#[derive(Debug)]
pub enum Doubt {
    /// The solver gave up. Some instances are proved, and the rest passed this many tests.
    #[allow(missing_docs)]
    TooHard { proved: usize, samples: u64 },
    /// It is proved only for the first turns of a loop.
    Unbounded,
    /// It has something that the prover knows no meaning for.
    NoMeaning(String),
    /// It applies to none of the types that were tried.
    NeverApplies,
}

/// Values on which a rule is wrong.
#[derive(Debug)]
pub struct Counterexample {
    /// The features that are on.
    pub features: Vec<&'static str>,
    /// What goes wrong.
    pub fault: String,
    /// A line for each value.
    pub values: Vec<String>,
}

/// Every rule in a description's tables, in the order that they are written.
pub fn rules(compiled: &Compiled) -> Vec<Rule> {
    let (listing, mut roots) = (&compiled.listing, instances::roots(compiled.tables));
    let rewrites = (0..).zip(&listing.rewrites).map(|(index, written)| match written.keyword {
        "combine" => (RuleId::Combine(index), written),
        _ => (RuleId::Legalization(index), written),
    });
    let patterns = (0..).map(RuleId::Pattern).zip(&listing.patterns);
    let peepholes = (0..).map(Opcode).zip(&listing.peepholes).flat_map(|(opcode, all)| {
        all.iter().enumerate().map(move |(index, written)| (RuleId::Peephole(opcode, index), written))
    });
    let fusions = (0..).map(Opcode).zip(&listing.fusions).flat_map(|(opcode, all)| {
        all.iter().enumerate().map(move |(index, written)| (RuleId::Fusion(opcode, index), written))
    });
    let mut rules: Vec<_> = (rewrites.chain(patterns).chain(peepholes).chain(fusions))
        .map(|(id, written)| Rule {
            kind: written.keyword,
            left: written.left,
            right: written.right,
            id,
            roots: roots.remove(&id).unwrap_or_default(),
        })
        .collect();
    rules.sort_by_key(|rule| (rule.left, rule.right, rule.id));
    rules
}

/// Decides rules, calling `progress` as each is done. The outcomes are in the order of the rules.
pub fn prove<'a>(
    compiled: &Compiled,
    rules: &'a [Rule],
    options: &Options,
    cache: &Cache,
    progress: impl Fn(&Outcome) + Sync,
) -> Result<Vec<Outcome<'a>>, SolverError> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut judge, mut done) = (Judge::new(compiled, options, cache)?, vec![]);
        while let Some((index, rule)) =
            Some(next.fetch_add(1, Ordering::Relaxed)).and_then(|index| Some((index, rules.get(index)?)))
        {
            let outcome = judge.decide(rule)?;
            if options.fail_fast && matches!(outcome.verdict, Verdict::Wrong(_)) {
                next.store(rules.len(), Ordering::Relaxed);
            }
            progress(&outcome);
            done.push((index, outcome));
        }
        Ok(done)
    };
    let parts: Result<Vec<_>, SolverError> = thread::scope(|scope| {
        // Unrolled loops make deep terms.
        let start = |_| {
            thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work).expect("a thread can be started")
        };
        let threads: Vec<_> = (0..options.jobs.get().min(rules.len())).map(start).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let mut outcomes: Vec<_> = parts?.into_iter().flatten().collect();
    outcomes.sort_by_key(|&(index, _)| index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}
