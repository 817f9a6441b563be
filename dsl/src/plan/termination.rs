//! Proves that following the plan ends, by the size-change principle of Lee, Jones and Ben-Amram.
//!
//! A case's sizes are the width and the lane count of each type variable, measured by their rounded-up logarithms, so
//! promotion to a power of two changes nothing and halving is a descent. A run that never ends goes round some cycle
//! of cases for ever. That is impossible if, on each cycle that valid features allow, some size comes back smaller.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::graph::{CaseId, Edge};
use super::reach::Reach;
use super::report::under;
use super::size::Shape;
use crate::bdd::Bdd;
use crate::rules::form::MAX_VARIABLES;
use crate::{Code, Diagnostic, Diagnostics, Span};

/// Shifts are kept within this, which makes the summaries of all paths finitely many.
const MAX_SHIFT: i8 = 2;

/// For each size of a later case: the size of an earlier case that bounds it, and by how much its level may exceed that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Changes([Option<(u8, i8)>; 2 * MAX_VARIABLES]);

impl Changes {
    /// Those from the root to a node with these type variables.
    pub fn of(variables: &[Shape; MAX_VARIABLES]) -> Changes {
        Changes(std::array::from_fn(|index| {
            let Shape { width, lanes, .. } = variables[index / 2];
            [width, lanes][index % 2].descent.and_then(|descent| bounded(descent.from, descent.shift))
        }))
    }

    fn then(self, next: Changes) -> Changes {
        Changes(next.0.map(|change| {
            let (middle, later) = change?;
            let (from, earlier) = self.0[usize::from(middle)]?;
            bounded(from, earlier + later)
        }))
    }

    /// Whether repeating these changes makes some size ever smaller.
    fn descend(self) -> bool {
        std::iter::successors(Some(self), |so_far| Some(so_far.then(self))).take(self.0.len()).any(|repeated| {
            (0..).zip(repeated.0).any(|(size, change)| change.is_some_and(|(from, shift)| from == size && shift < 0))
        })
    }
}

fn bounded(from: u8, shift: i8) -> Option<(u8, i8)> {
    (shift <= MAX_SHIFT).then_some((from, shift.max(-MAX_SHIFT)))
}

/// A step of the plan.
#[derive(Clone, Copy)]
struct Step {
    to: CaseId,
    when: Bdd,
    changes: Changes,
    span: Span,
}

/// Reports each set of rules that may go round for ever.
pub fn check(reach: &Reach, errors: &mut Diagnostics) {
    let mut steps: Vec<Vec<Step>> = vec![vec![]; reach.reached.len()];
    for id in reach.cases() {
        let step = |Edge { to, when, changes, .. }, span| Some(Step { to: to?, when, changes, span });
        steps[id] = reach.edges(id).filter_map(|(edge, need)| step(edge, need.span)).collect();
    }
    let component = components(&steps);
    for (id, steps) in steps.iter_mut().enumerate() {
        steps.retain(|step| component[step.to] == component[id]);
    }
    let mut blamed: Vec<Span> = vec![];
    for start in 0..steps.len() {
        if let Some(cycle) = endless_cycle(reach, &steps, start)
            && !cycle.iter().any(|step| blamed.contains(&step.span))
        {
            blamed.extend(cycle.iter().map(|step| step.span));
            errors.push(report(reach, start, &cycle));
        }
    }
}

/// A shortest cycle through a case on which nothing descends. Each step has the features of the path up to it.
fn endless_cycle(reach: &Reach, steps: &[Vec<Step>], start: CaseId) -> Option<Vec<Step>> {
    let bdds = reach.graph().universe.bdds;
    let mut paths: Vec<(Step, Option<usize>)> = vec![];
    let mut seen: FxHashMap<(CaseId, Changes), Bdd> = FxHashMap::default();
    let mut pending: VecDeque<_> = steps[start].iter().map(|&step| (step, None)).collect();
    while let Some((mut path, parent)) = pending.pop_front() {
        let known = seen.entry((path.to, path.changes)).or_insert(Bdd::FALSE);
        path.when = bdds.without(path.when, *known);
        // An endless run returns for ever to the first of the cases that it returns to for ever.
        if !path.when.is_possible() || path.to < start {
            continue;
        }
        *known = bdds.or(*known, path.when);
        paths.push((path, parent));
        if path.to == start && !path.changes.descend() {
            let indices = std::iter::successors(Some(paths.len() - 1), |&index| paths[index].1);
            return Some(indices.map(|index| paths[index].0).collect::<Vec<_>>().into_iter().rev().collect());
        }
        pending.extend(steps[path.to].iter().map(|next| {
            let (when, changes) = (bdds.and(path.when, next.when), path.changes.then(next.changes));
            (Step { when, changes, ..*next }, Some(paths.len() - 1))
        }));
    }
    None
}

/// For each case, a number that it shares with just those that it both reaches and is reached from (Kosaraju).
fn components(steps: &[Vec<Step>]) -> Vec<Option<CaseId>> {
    let mut sources = vec![vec![]; steps.len()];
    let (mut finished, mut visited) = (vec![], vec![false; steps.len()]);
    for root in 0..steps.len() {
        let mut stack = if std::mem::replace(&mut visited[root], true) { vec![] } else { vec![(root, 0)] };
        while let Some((id, next)) = stack.pop() {
            let Some(step) = steps[id].get(next) else {
                finished.push(id);
                continue;
            };
            sources[step.to].push(id);
            stack.push((id, next + 1));
            stack.extend((!std::mem::replace(&mut visited[step.to], true)).then_some((step.to, 0)));
        }
    }
    let (mut component, mut stack) = (vec![None; steps.len()], vec![]);
    for &root in finished.iter().rev() {
        stack.push(root);
        while let Some(id) = stack.pop() {
            if component[id].is_none() {
                component[id] = Some(root);
                stack.extend(&sources[id]);
            }
        }
    }
    component
}

fn report(reach: &Reach, start: CaseId, cycle: &[Step]) -> Diagnostic {
    let graph = reach.graph();
    let name = |id: CaseId| graph.universe.name(graph.cases[id].key);
    let sources = [start].into_iter().chain(cycle.iter().map(|step| step.to));
    let mut labels: Vec<_> =
        sources.zip(cycle).map(|(from, step)| (step.span, format!("{} makes {}", name(from), name(step.to)))).collect();
    // The latest layer is where the cycle was closed.
    let last = (0..labels.len()).rev().max_by_key(|&index| graph.universe.layer_at(labels[index].0)).unwrap_or(0);
    let (span, label) = labels.remove(last);
    let error = Diagnostic::new(Code::Cycle, span, format!("lowering {} may never end", name(start))).label(label);
    let error = labels.into_iter().fold(error, |error, (span, label)| error.related(span, label));
    under(error, graph.universe.cx, cycle[cycle.len() - 1].when)
        .help("each way back to a case has to halve one of its widths or lane counts")
}
