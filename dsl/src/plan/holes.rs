//! Traces each hole to its root cause, and reports that once.

use girih_tables::{Expr, Op, Query, TypeAction};

use super::graph::{Application, CaseId, Edge};
use super::reach::{Hole, Reach, Source};
use super::report::{list, under};
use crate::bdd::Bdd;
use crate::context::type_name;
use crate::rules::form::{Guard, Need, RuleKind};
use crate::{Code, Diagnostic, Diagnostics};

/// The most sibling cases that an error names.
const MAX_SIBLINGS: usize = 9;

/// The case to blame for a hole.
pub struct Cause<'a> {
    hole: Hole,
    pub case: CaseId,
    pub when: Bdd,
    /// Why each arm that applies to it is unusable.
    failures: Vec<(&'a Need, Option<CaseId>)>,
}

/// Reports one error for each op that is to blame, and for each node that a combine should not make.
pub fn report(reach: &Reach, errors: &mut Diagnostics) {
    let graph = reach.graph();
    let mut groups: Vec<(Op, Vec<Cause>)> = vec![];
    for &hole in &reach.holes {
        let cause = trace(reach, &reach.solution.handled, hole);
        let op = graph.cases[cause.case].key.op;
        match groups.iter_mut().find(|(known, _)| *known == op) {
            Some((_, causes)) => causes.push(cause),
            None => groups.push((op, vec![cause])),
        }
    }
    for (_, mut causes) in groups {
        // The best example is a case that input can contain as it is, on a type that has a name.
        causes.sort_by_key(|cause| {
            let inexact = graph.universe.shapes(graph.cases[cause.case].key).filter(|shape| !shape.is_exact()).count();
            (!matches!(cause.hole.source, Source::Input), cause.hole.case != cause.case, inexact, cause.case)
        });
        errors.push(describe(reach, &causes));
    }
}

/// Follows unusable arms down to a case that has none, or whose arms need only what was never promised.
pub fn trace<'a>(reach: &Reach<'a>, handled: &[Bdd], hole: Hole) -> Cause<'a> {
    let graph = reach.graph();
    let bdds = graph.universe.bdds;
    let (mut case, mut when, mut visited) = (hole.case, hole.when, vec![]);
    loop {
        visited.push(case);
        let missing =
            |edge: &Edge| bdds.without(bdds.and(when, edge.when), edge.to.map_or(Bdd::FALSE, |to| handled[to]));
        let failures: Vec<(&Need, &Edge)> = (graph.options(case, RuleKind::Legalize))
            .flat_map(|(_, option)| {
                option.edges.iter().map(|edge| (&graph.arm(option).needs[usize::from(edge.need)], edge))
            })
            .filter(|(_, edge)| missing(edge).is_possible())
            .collect();
        let is_input = |to: CaseId| bdds.overlap(graph.cases[to].input, when);
        let has_rules = |to: CaseId| {
            graph.universe.rules_for(graph.cases[to].key.op).any(|(_, rule)| rule.kind == RuleKind::Legalize)
        };
        // An arm that makes what cannot exist was never meant for this case.
        let is_meant =
            |option: &&Application| option.edges.iter().all(|edge| edge.to.is_some() || !missing(edge).is_possible());
        let meant = graph.options(case, RuleKind::Legalize).map(|(_, option)| option).filter(is_meant);
        let edges = meant.flat_map(|option| &option.edges).filter(|edge| missing(edge).is_possible());
        let onward = edges.filter_map(|edge| Some((edge.to?, missing(edge))));
        // The last arm is the most general, so it is the one that was meant to work.
        match onward
            .filter(|&(to, _)| !visited.contains(&to) && (is_input(to) || has_rules(to)))
            .max_by_key(|&(to, _)| (is_input(to), graph.options(to, RuleKind::Legalize).next().is_some()))
        {
            Some(next) => (case, when) = next,
            None => {
                let failures = failures.iter().filter(|(_, edge)| edge.to.is_none_or(|to| !visited.contains(&to)));
                return Cause { hole, case, when, failures: failures.map(|(need, edge)| (*need, edge.to)).collect() };
            }
        }
    }
}

fn describe(reach: &Reach, causes: &[Cause]) -> Diagnostic {
    let (graph, universe, cause) = (reach.graph(), reach.graph().universe, &causes[0]);
    let (key, bdds) = (graph.cases[cause.case].key, universe.bdds);
    let name = |id: CaseId| universe.name(graph.cases[id].key);
    let when =
        causes.iter().filter(|other| other.case == cause.case).fold(Bdd::FALSE, |all, other| bdds.or(all, other.when));

    let message = format!("nothing lowers {}", name(cause.case));
    let is_legal = |shape| bdds.implies(when, universe.classes.has_action(shape, TypeAction::Legal));
    let legal = universe.shapes(key).last().filter(|_| universe.shapes(key).all(is_legal));
    let legal = legal.and_then(|shape| {
        universe.book.legal.iter().find(|held| held.ty == shape.least() && bdds.overlap(held.when, when))
    });
    let mut error = match (cause.hole.source, legal) {
        (Source::Combine(from, span), _) => Diagnostic::new(Code::Unselectable, span, message).label(format!(
            "this combine makes {} of {}",
            name(cause.hole.case),
            name(from)
        )),
        (Source::Machine(span), _) => {
            Diagnostic::new(Code::Hole, span, message).label(format!("this needs {}", name(cause.hole.case)))
        }
        (Source::Input, Some(held)) => Diagnostic::new(Code::Hole, held.span, message)
            .label(format!("{} is legal here, so no type action applies", type_name(held.ty))),
        (Source::Input, None) => {
            Diagnostic::new(Code::Hole, universe.op(key.op).span, message).label(universe.actions(key, when))
        }
    };
    let mut spans = vec![];
    for &(need, to) in cause
        .failures
        .iter()
        .filter(|(need, _)| {
            !spans.contains(&need.span) && {
                spans.push(need.span);
                true
            }
        })
        .take(4)
    {
        error = error.related(
            need.span,
            match to {
                Some(to) => format!("this rule would, but nothing lowers {}", name(to)),
                None => format!("this rule would, but `{}` does not take these types", universe.op(need.op).info.name),
            },
        );
    }

    let asks_for_agreement = |guard: &Guard| matches!(guard.test, Expr::Query(Query::Scalar | Query::Uniform, _));
    let mut patterns = graph.options(cause.case, RuleKind::Pattern).map(|(_, option)| graph.arm(option));
    if let Some(arm) = patterns.find(|arm| arm.guards.iter().any(asks_for_agreement)) {
        error = error.related(arm.span, "this would, but only where the lanes of a wave agree");
    }

    let mut siblings: Vec<CaseId> =
        causes.iter().map(|other| other.case).filter(|&other| other != cause.case).collect();
    siblings.sort_by_key(|&other| (graph.cases[other].key.types != key.types, other));
    siblings.dedup();
    if !siblings.is_empty() {
        let named = siblings.iter().take(MAX_SIBLINGS).map(|&other| universe.difference(graph.cases[other].key, key));
        let more = siblings.len().checked_sub(MAX_SIBLINGS + 1).map(|more| format!("{} more", more + 1));
        error = error.note(format!("also missing: {}", list(named.chain(more), "and")));
    }
    error = under(error, universe.cx, when);
    let origin = match cause.hole.source {
        Source::Combine(..) | Source::Machine(_) => None,
        Source::Input => universe.example(graph.cases[cause.hole.case].key),
    };
    let error =
        origin.into_iter().fold(error, |error, example| error.note(format!("this input would fail: {example}")));
    match cause.hole.source {
        Source::Combine(..) => {
            error.help("add a `pattern` or a `legalize` rule, or a `native(…)` condition to the combine")
        }
        _ => error.help("add a `pattern`, a `legalize` rule or a `refuse`"),
    }
}
