//! The planner: proves that every case lowers or is refused, that lowering ends, and writes down how.
//!
//! Types fall into finitely many [`classes`], so ops have finitely many [`cases`]. A [`world`] evaluates a rule for a
//! whole case and for all features at once, which gives the [`graph`] of what makes what. [`solve`] finds the cases
//! that lower and picks their rules, and [`reach`] follows those from the input. The checks then look at all that is
//! reached, and [`tables`] writes it out.

mod advice;
mod candidates;
mod cases;
mod classes;
mod examples;
mod graph;
mod holes;
mod lints;
mod matching;
mod numbers;
mod reach;
mod report;
mod routes;
mod shortcuts;
mod size;
mod solve;
mod tables;
mod termination;
#[cfg(test)]
mod tests;
mod typecheck;
mod universe;
mod world;

use girih_tables::{OpInfo, Plan};

use crate::Diagnostics;
use crate::catalog::Example;
use crate::context::Context;
use crate::rules::form::Rulebook;

/// Checks the rules, and gives the tables of ops and the plan. Examples of input are listed only on request.
pub fn plan(
    cx: &Context,
    book: &Rulebook,
    examples: Option<&mut Vec<Example>>,
) -> Result<(&'static [OpInfo], Plan), Diagnostics> {
    let universe = universe::Universe::new(cx, book, classes::Classes::new(cx, book)?);
    let graph = graph::Graph::new(&universe);
    let solution = solve::Solution::new(&graph);
    let reach = reach::Reach::new(&solution);
    let candidates = candidates::Candidates::new(&reach);

    let mut errors = Diagnostics::default();
    lints::undecided(&reach, &mut errors);
    typecheck::check(&reach, &mut errors);
    lints::ties(&reach, &candidates, &mut errors);
    // A hole drives the plan to last resorts, which may well go round in circles.
    if reach.holes.is_empty() {
        termination::check(&reach, &mut errors)
    } else {
        holes::report(&reach, &mut errors);
        let advises = cx.listing.borrow().advises;
        errors.advice = advises.then(|| advice::advise(&reach));
    }
    // Any other error may be why a rule does not apply.
    errors.checkpoint()?;
    lints::dead(&reach, &candidates, &mut errors);
    errors.checkpoint()?;
    if let Some(examples) = examples {
        *examples = examples::list(&reach);
    }
    if let Some(routes) = &mut cx.listing.borrow_mut().routes {
        *routes = routes::list(&reach, &candidates);
    }
    Ok(tables::write(&reach, &candidates))
}
