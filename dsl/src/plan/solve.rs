//! Finds what lowers and what is refused, and picks the rule for each case.

use std::cell::RefCell;
use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::graph::{Application, CaseId, Graph};
use super::universe::RuleId;
use crate::bdd::Bdd;
use crate::rules::form::RuleKind;
use crate::syntax::Layer;

/// What is done with a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// It stays.
    Native,
    /// It is a call to its routine.
    Call,
    /// The `legalize` or `refuse` with this index among its options applies.
    Apply(usize),
}

/// The choices for one case, each with its features. These overlap only in a tie.
pub type Choices = Vec<(Bdd, Choice)>;

/// The fate of every case.
pub struct Solution<'a> {
    /// The cases.
    pub graph: &'a Graph<'a>,
    /// When each case ends in instructions.
    pub lowers: Vec<Bdd>,
    /// When it ends in instructions or in a refusal.
    pub handled: Vec<Bdd>,
    narrower: RefCell<FxHashMap<(RuleId, RuleId), bool>>,
}

impl<'a> Solution<'a> {
    /// Solves for all features at once.
    pub fn new(graph: &'a Graph<'a>) -> Solution<'a> {
        let (universe, bdds) = (graph.universe, graph.universe.bdds);
        let settled = (0..graph.cases.len()).map(|id| {
            let case = &graph.cases[id];
            let given = bdds.or(case.builtin, universe.op(case.key.op).callable);
            graph.options(id, RuleKind::Pattern).fold(given, |all, (_, option)| bdds.or(all, option.matched.covers))
        });
        let lowers = greatest_fixed_point(graph, settled.collect());
        let settled = (0..graph.cases.len()).map(|id| {
            graph
                .options(id, RuleKind::Refuse)
                .fold(lowers[id], |all, (_, option)| bdds.or(all, option.matched.applies))
        });
        let handled = greatest_fixed_point(graph, settled.collect());
        Solution { graph, lowers, handled, narrower: RefCell::default() }
    }

    /// When each case would be handled, if these were.
    pub fn handled_with(&self, given: impl IntoIterator<Item = CaseId>) -> Vec<Bdd> {
        let mut settled = self.handled.clone();
        given.into_iter().for_each(|id| settled[id] = Bdd::TRUE);
        greatest_fixed_point(self.graph, settled)
    }

    /// What is done with a case.
    pub fn choose(&self, id: CaseId) -> Choices {
        let (graph, case) = (self.graph, &self.graph.cases[id]);
        let (universe, bdds) = (graph.universe, graph.universe.bdds);
        let op = universe.op(case.key.op);

        let patterns = graph.options(id, RuleKind::Pattern);
        let mut natives: Vec<(Bdd, Layer, Choice)> = vec![(case.builtin, Layer(u8::MAX), Choice::Native)];
        natives.extend(
            patterns.map(|(_, option)| (option.matched.covers, universe.rule(option.rule).layer, Choice::Native)),
        );
        natives.push((op.callable, op.layer, Choice::Call));
        natives.retain(|(when, ..)| when.is_possible());

        let mut choices = self.best(id, RuleKind::Legalize, Bdd::TRUE, |option| {
            let layer = universe.rule(option.rule).layer;
            let preferred = natives.iter().filter(|native| native.1 >= layer);
            preferred.fold(usable(graph, option, &self.lowers), |left, native| bdds.without(left, native.0))
        });
        let left = |choices: &Choices| choices.iter().fold(case.exists, |left, choice| bdds.without(left, choice.0));
        for &(when, _, choice) in &natives {
            let when = bdds.and(when, left(&choices));
            match choices.iter_mut().find(|known| known.1 == choice) {
                Some(known) => known.0 = bdds.or(known.0, when),
                None => choices.push((when, choice)),
            }
        }
        choices.extend(self.best(id, RuleKind::Refuse, left(&choices), |option| option.matched.applies));
        choices
            .extend(self.best(id, RuleKind::Legalize, left(&choices), |option| usable(graph, option, &self.handled)));
        choices.retain(|&(when, _)| universe.is_feasible(when));
        choices
    }

    /// Each option of a kind, where it is available and nothing that is available beats it.
    fn best(&self, id: CaseId, kind: RuleKind, within: Bdd, available: impl Fn(&Application) -> Bdd) -> Choices {
        let bdds = self.graph.universe.bdds;
        if !within.is_possible() {
            return vec![];
        }
        let rivals: Vec<_> = (self.graph.options(id, kind))
            .map(|(index, option)| (bdds.and(within, available(option)), index, option))
            .filter(|(when, ..)| when.is_possible())
            .collect();
        let unbeaten = |&(when, index, option): &(Bdd, usize, &Application)| {
            let better = rivals.iter().filter(|rival| bdds.overlap(rival.0, when) && self.beats(rival.2, option));
            (better.fold(when, |left, rival| bdds.without(left, rival.0)), Choice::Apply(index))
        };
        rivals.iter().map(unbeaten).collect()
    }

    fn beats(&self, x: &Application, y: &Application) -> bool {
        let universe = self.graph.universe;
        match universe.rule(x.rule).layer.cmp(&universe.rule(y.rule).layer) {
            _ if x.rule == y.rule => x.arm < y.arm,
            Ordering::Equal => self.is_narrower(x.rule, y.rule),
            order => order.is_gt(),
        }
    }

    /// Whether one rule applies to only some of what another does, or to the same with more conditions.
    pub fn is_narrower(&self, x: RuleId, y: RuleId) -> bool {
        let guards = |rule| self.graph.universe.rule(rule).guards.len();
        *(self.narrower.borrow_mut().entry((x, y)))
            .or_insert_with(|| self.is_within(x, y) && (guards(x) > guards(y) || !self.is_within(y, x)))
    }

    fn is_within(&self, x: RuleId, y: RuleId) -> bool {
        let (universe, bdds) = (self.graph.universe, self.graph.universe.bdds);
        self.graph.cases[self.graph.cases_of(universe.rule(x).op)].iter().all(|case| {
            let options = |rule| case.options.iter().filter(move |option| option.rule == rule);
            let applies = |rule| options(rule).fold(Bdd::FALSE, |all, option| bdds.or(all, option.matched.applies));
            !universe.is_feasible(bdds.without(applies(x), applies(y)))
        })
    }
}

/// The features under which an arm applies and all that it makes is good.
fn usable(graph: &Graph, option: &Application, good: &[Bdd]) -> Bdd {
    let bdds = graph.universe.bdds;
    option.edges.iter().fold(option.matched.applies, |usable, edge| {
        bdds.without(usable, bdds.without(edge.when, edge.to.map_or(Bdd::FALSE, |to| good[to])))
    })
}

/// The features under which each case is settled, or has a usable `legalize`.
///
/// The greatest solution lets a case rest on itself, as a split vector does. Termination is proved apart.
fn greatest_fixed_point(graph: &Graph, settled: Vec<Bdd>) -> Vec<Bdd> {
    let bdds = graph.universe.bdds;
    let mut good = vec![Bdd::TRUE; settled.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, &settled) in settled.iter().enumerate().filter(|(_, settled)| **settled != Bdd::TRUE) {
            let arms = graph.options(id, RuleKind::Legalize);
            let now = arms.fold(settled, |all, (_, option)| bdds.or(all, usable(graph, option, &good)));
            changed |= std::mem::replace(&mut good[id], now) != now;
        }
    }
    good
}
