//! Rules that the plan cannot use as written: undecided, tied or dead.

use super::candidates::Candidates;
use super::graph::{Application, CaseId};
use super::reach::Reach;
use super::report::under;
use crate::bdd::Bdd;
use crate::rules::form::RuleKind;
use crate::syntax::Layer;
use crate::{Code, Diagnostic, Diagnostics};

/// Reports the conditions of `legalize` and `refuse` that hold for only part of a case.
pub fn undecided(reach: &Reach, errors: &mut Diagnostics) {
    let graph = reach.graph();
    let mut reported = vec![];
    for id in reach.cases() {
        for (_, option) in reach.applied(id).filter(|(_, option)| option.matched.open != 0) {
            let rule = graph.universe.rule(option.rule);
            let mut guards = rule.guards.iter().chain(&graph.arm(option).guards);
            let Some(guard) = guards.nth(option.matched.open.trailing_zeros() as usize) else { continue };
            if !reported.contains(&guard.span) {
                reported.push(guard.span);
                let message = format!("this holds for only part of {}", graph.universe.name(graph.cases[id].key));
                let note =
                    format!("the case and the features have to decide whether a `{}` applies", rule.kind.keyword());
                errors.push(Diagnostic::new(Code::Undecided, guard.span, message).note(note));
            }
        }
    }
}

/// Reports each pair of rules between which nothing chooses.
pub fn ties(reach: &Reach, candidates: &Candidates, errors: &mut Diagnostics) {
    let graph = reach.graph();
    let mut reported = vec![];
    let mut report = |id: CaseId, when: Bdd, options: [&Application; 2]| {
        let [first, second] = options.map(|option| graph.universe.rule(option.rule).span);
        if !reported.contains(&(first, second)) {
            reported.push((first, second));
            let message = format!("two rules tie for {}", graph.universe.name(graph.cases[id].key));
            let error =
                Diagnostic::new(Code::Tie, second, message).label("this applies").related(first, "and so does this");
            errors
                .push(under(error, graph.universe.cx, when).help("make one apply to only part of what the other does"));
        }
    };
    for id in reach.cases() {
        for (index, (when, option)) in reach.applied(id).enumerate() {
            for (other_when, other) in reach.applied(id).take(index) {
                let both = graph.universe.bdds.and(when, other_when);
                if both.is_possible() && graph.arm(option).body != graph.arm(other).body {
                    report(id, both, [other, option]);
                }
            }
        }
    }
    candidates.ties.iter().for_each(|&(id, when, options)| report(id, when, options));
}

/// Reports the rules outside the prelude that never run.
pub fn dead(reach: &Reach, candidates: &Candidates, errors: &mut Diagnostics) {
    let graph = reach.graph();
    let rules = &graph.universe.book.rules;
    let mut runs = vec![false; rules.len()];
    for id in reach.cases() {
        let tried = candidates.combines[id].iter().chain(&candidates.patterns[id]).copied();
        reach.applied(id).chain(tried).for_each(|(_, option)| runs[option.rule] = true);
    }
    // A refusal may only keep combines from making a case, which is then never reached.
    for (id, &lowers) in reach.solution.lowers.iter().enumerate() {
        for (_, option) in graph.options(id, RuleKind::Refuse) {
            runs[option.rule] |=
                graph.universe.is_feasible(graph.universe.bdds.without(option.matched.applies, lowers));
        }
    }
    for (id, rule) in
        rules.iter().enumerate().filter(|&(id, rule)| !runs[id] && !rule.derived && rule.layer != Layer::PRELUDE)
    {
        // One text gives several rules, by `foreach`, `commutative` and `refines`. It is of use if any runs.
        if rules.iter().zip(&runs).any(|(sibling, &runs)| runs && sibling.span == rule.span) {
            continue;
        }
        let error = Diagnostic::new(Code::Dead, rule.span, format!("this `{}` can never apply", rule.kind.keyword()));
        let matches = |case: &CaseId| graph.cases[*case].options.iter().any(|option| option.rule == id);
        let mut matched = graph.cases_of(rule.op).filter(matches).peekable();
        errors.push(match (matched.peek().is_some(), matched.find(|&case| reach.reached[case].is_possible())) {
            (false, _) => error.note("no case meets its conditions under any valid features"),
            (true, None) => error.note("neither the input nor any rule makes a case that it matches"),
            (true, Some(case)) => explain(error, reach, candidates, case, rule.kind),
        });
    }
}

/// Says what happens to a case instead.
fn explain(error: Diagnostic, reach: &Reach, candidates: &Candidates, id: CaseId, kind: RuleKind) -> Diagnostic {
    let graph = reach.graph();
    let name = graph.universe.name(graph.cases[id].key);
    let winner = match kind {
        RuleKind::Combine => candidates.combines[id].last().copied(),
        RuleKind::Pattern => candidates.patterns[id].last().copied().or(reach.applied(id).next()),
        RuleKind::Legalize | RuleKind::Refuse => reach.applied(id).next().or(candidates.patterns[id].last().copied()),
    };
    let error = match winner {
        Some((_, winner)) => error.related(graph.universe.rule(winner.rule).span, format!("this takes {name} instead")),
        None => error.note(format!("{name} does without it")),
    };
    match kind {
        RuleKind::Legalize | RuleKind::Combine => {
            error.note("a rule applies only where all that it makes can be lowered")
        }
        RuleKind::Refuse => error.note("a case is refused only where nothing lowers it"),
        RuleKind::Pattern => error.note("a pattern applies only to cases that some pattern covers in full"),
    }
}
