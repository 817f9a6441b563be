//! Writes down the plan for people: for each case, the rule that applies and the cases that it makes.

use super::candidates::Candidates;
use super::graph::CaseId;
use super::reach::Reach;
use super::solve::Choice;
use crate::bdd::Bdd;
use crate::listing::{Route, Step};
use crate::rules::form::Body;

/// The route of each case that can occur.
pub fn list(reach: &Reach, candidates: &Candidates) -> Vec<Route> {
    let (graph, universe) = (reach.graph(), reach.graph().universe);
    let (bdds, ids): (_, Vec<CaseId>) = (universe.bdds, reach.cases().collect());
    let export = |when: Bdd| universe.cx.export(when);
    let route = |&id: &CaseId| {
        let (case, mut steps) = (&graph.cases[id], vec![]);
        let mut add = |when: Bdd, step| steps.extend(universe.is_feasible(when).then(|| (export(when), step)));
        for &(when, choice) in &reach.choices[id] {
            let option = match choice {
                Choice::Apply(index) => &case.options[index],
                Choice::Call => {
                    add(when, Step::Call);
                    continue;
                }
                Choice::Native => {
                    add(bdds.and(when, case.builtin), Step::Builtin);
                    for (_, option) in &candidates.patterns[id] {
                        let (arm, covers) = (graph.arm(option), bdds.and(when, option.matched.covers));
                        if let Body::Instructions { emits, .. } = arm.body {
                            add(covers, Step::Select(arm.span, emits.iter().map(|emit| emit.opcode).collect()));
                        }
                    }
                    continue;
                }
            };
            let made = option.edges.iter().filter(|edge| bdds.overlap(edge.when, when));
            let made = made.filter_map(|edge| Some((export(edge.when), ids.binary_search(&edge.to?).ok()?)));
            add(
                when,
                match graph.arm(option).body {
                    Body::Refusal(message) => Step::Refuse(graph.arm(option).span, message),
                    _ => Step::Rewrite(graph.arm(option).span, made.collect()),
                },
            );
        }
        Route {
            name: universe.name(case.key).replace('`', ""),
            op: case.key.op,
            types: universe.shapes(case.key).map(|shape| shape.least()).collect(),
            input: export(case.input),
            steps,
        }
    };
    ids.iter().map(route).collect()
}
