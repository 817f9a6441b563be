//! Orders the combines and the patterns of each case, and finds the guards that they still need at run time.

use std::cmp::Reverse;

use girih_tables::{Check, Expr, Op};

use super::graph::{Application, CaseId};
use super::reach::Reach;
use super::solve::Choice;
use super::universe::RuleId;
use crate::bdd::Bdd;
use crate::rules::form::{Rule, RuleKind};

/// The arms to try on a node, in order, each with the features under which it exists.
pub type Ranking<'a> = Vec<(Bdd, &'a Application)>;

/// The rules that are tried on each case, besides the one that lowers it.
pub struct Candidates<'a> {
    /// By case.
    pub combines: Vec<Ranking<'a>>,
    /// By case.
    pub patterns: Vec<Ranking<'a>>,
    /// Arms of two rules that match the same nodes of a case equally well, and differ.
    pub ties: Vec<(CaseId, Bdd, [&'a Application; 2])>,
    /// By rule and arm: the guards that some case leaves open.
    open: Vec<Vec<u64>>,
    reach: &'a Reach<'a>,
}

impl Reach<'_> {
    /// The features under which a case occurs and stays to be selected.
    pub fn native(&self, id: CaseId) -> Bdd {
        let native = self.choices[id].iter().find(|(_, choice)| *choice == Choice::Native);
        native.map_or(Bdd::FALSE, |&(when, _)| self.graph().universe.bdds.and(when, self.reached[id]))
    }
}

impl<'a> Candidates<'a> {
    /// Ranks the rules of every case that can occur.
    pub fn new(reach: &'a Reach<'a>) -> Candidates<'a> {
        let graph = reach.graph();
        let mut candidates = Candidates {
            combines: vec![vec![]; graph.cases.len()],
            patterns: vec![vec![]; graph.cases.len()],
            ties: vec![],
            open: graph.universe.book.rules.iter().map(|rule| vec![0; rule.arms.len()]).collect(),
            reach,
        };
        for id in reach.cases() {
            let combines = reach.combines[id].iter().map(|&(when, index)| (when, &graph.cases[id].options[index]));
            candidates.combines[id] = candidates.rank(id, reach.reached[id], combines.collect());
            let patterns = graph.options(id, RuleKind::Pattern).map(|(_, option)| (option.matched.applies, option));
            candidates.patterns[id] = candidates.rank(id, reach.native(id), patterns.collect());
            for (_, option) in candidates.combines[id].iter().chain(&candidates.patterns[id]) {
                candidates.open[option.rule][option.arm] |= option.matched.open;
            }
        }
        candidates
    }

    /// All that the runtime has to check before it runs an arm.
    pub fn checks(&self, rule: RuleId, arm: usize) -> impl Iterator<Item = Check> {
        let (open, rule) = (self.open[rule][arm], self.rule(rule));
        rule.checks.iter().copied().chain(open_guards(rule, arm, open).map(Check::Guard))
    }

    fn rule(&self, rule: RuleId) -> &'a Rule {
        self.reach.graph().universe.rule(rule)
    }

    /// Sorts arms, and drops those that an earlier one always forestalls.
    fn rank(&mut self, id: CaseId, within: Bdd, mut arms: Ranking<'a>) -> Ranking<'a> {
        let (graph, solution) = (self.reach.graph(), self.reach.solution);
        let bdds = graph.universe.bdds;
        arms.retain(|&(when, _)| bdds.overlap(when, within));
        if arms.len() < 2 {
            return arms;
        }
        let merit = |option: &Application| merit(graph.universe.rule(option.rule), option.arm);
        let guards =
            |option: &Application| open_guards(graph.universe.rule(option.rule), option.arm, option.matched.open);
        let rivals = arms.clone();
        arms.sort_by_cached_key(|&(_, option)| {
            let first = rivals.iter().find(|rival| rival.1.rule == option.rule).map_or(option, |rival| rival.1);
            let peers = rivals.iter().filter(|rival| rival.1.rule != option.rule && merit(rival.1) == merit(option));
            let narrower = peers.filter(|rival| solution.is_narrower(rival.1.rule, option.rule)).count();
            (Reverse(merit(option)), Reverse(guards(first).count()), narrower, option.rule, option.arm)
        });

        let mut kept: Ranking = vec![];
        for (when, option) in arms {
            let rule = self.rule(option.rule);
            let mut left = bdds.and(when, within);
            for &(earlier_when, earlier) in &kept {
                let same_shape = self.rule(earlier.rule).checks == rule.checks;
                // The runtime abandons a constant's pattern if it materializes too much.
                let may_give_up = rule.op == Op::CONST && graph.arm(earlier).body.materialized().next().is_some();
                // The runtime may want the result in one bank or in another.
                let banks = [earlier, option].map(|option| graph.arm(option).body.bank());
                let forestalls = !matches!(banks, [Some(first), Some(second)] if first != second)
                    && (same_shape || self.rule(earlier.rule).checks.is_empty())
                    && !may_give_up
                    && guards(earlier).all(|guard| guards(option).any(|own| own == guard));
                if !forestalls {
                    continue;
                }
                let both = bdds.and(left, earlier_when);
                left = bdds.without(left, earlier_when);
                if both.is_possible()
                    && earlier.rule != option.rule
                    && self.rule(earlier.rule).span != rule.span
                    && merit(earlier) == merit(option)
                    && graph.arm(earlier).body != graph.arm(option).body
                    && !solution.is_narrower(earlier.rule, option.rule)
                {
                    self.ties.push((id, both, [earlier, option]));
                }
            }
            kept.extend(left.is_possible().then_some((when, option)));
        }
        kept
    }
}

/// What ranks an arm before its conditions do. More is better.
fn merit(rule: &Rule, arm: usize) -> impl Ord + use<> {
    let nodes = rule.checks.iter().filter(|check| !matches!(check, Check::Constant { at: 0, .. })).count();
    let constants = rule.checks.iter().map(|check| match *check {
        Check::Constant { min, max, step, .. } => u128::from(max.abs_diff(min) / u64::from(step)),
        _ => 0,
    });
    // Arms keep their order, so none is cheaper than one before it.
    let cost = rule.arms[..=arm].iter().map(|arm| arm.body.cost()).max().unwrap_or(0);
    (
        cost == 0,
        rule.layer,
        nodes,
        Reverse(cost),
        rule.checks.len(),
        Reverse(constants.sum::<u128>()),
        Reverse(rule.refinements),
    )
}

/// The guards of an arm whose bits are set in `open`.
fn open_guards(rule: &Rule, arm: usize, open: u64) -> impl Iterator<Item = Expr> {
    let guards = rule.guards.iter().chain(&rule.arms[arm].guards).enumerate();
    guards.filter(move |(index, _)| open >> index & 1 == 1).map(|(_, guard)| guard.test)
}
