//! Whether a rule applies to a case.

use girih_tables::{Expr, Op, TypeExpr};

use super::world::World;
use crate::bdd::Bdd;
use crate::rules::form::{Guard, Rule, RuleKind};

/// The features under which a condition holds of a case.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// For some of its nodes.
    pub may: Bdd,
    /// For all of them.
    pub must: Bdd,
}

/// How one arm of a rule meets a case.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    /// The features under which its guards may hold.
    pub applies: Bdd,
    /// Those under which it cannot fail, and counts as coverage.
    pub covers: Bdd,
    /// A bit for each guard, the rule's and then the arm's, that the case and the features leave open.
    pub open: u64,
}

impl<'a> World<'a> {
    /// Evaluates a condition in every way that the current choices leave.
    pub fn verdict(&mut self, condition: &Expr) -> Verdict {
        let bdds = self.universe.bdds;
        let mut verdict = Verdict { may: Bdd::FALSE, must: self.when };
        self.explore(|world| {
            let value = world.number(condition);
            if value.may_hold() {
                verdict.may = bdds.or(verdict.may, world.when);
            }
            if value.may_fail() {
                verdict.must = bdds.without(verdict.must, world.when);
            }
        });
        verdict
    }

    /// Calls `visit` with the index of each arm that may apply to the root.
    pub fn match_rule(&mut self, rule: &'a Rule, mut visit: impl FnMut(usize, Match)) {
        let bdds = self.universe.bdds;
        self.rule = Some(rule);
        let start = Match { applies: self.when, covers: self.when, open: 0 };
        let Some(common) = self.narrow(start, &rule.guards, 0) else { return };
        let mut left = common.applies;
        for (index, arm) in rule.arms.iter().enumerate() {
            let start = Match { applies: left, covers: left, open: common.open };
            let Some(mut found) = self.narrow(start, &arm.guards, rule.guards.len()) else { continue };
            // Materializing a constant of the root's own type would need the very coverage that is in question.
            for ty in arm.body.materialized().filter(|_| rule.op == Op::CONST) {
                found.covers = bdds.without(found.covers, self.verdict(&Expr::SameType(ty, TypeExpr::Of(0))).may);
            }
            // An arm that cannot fail hides those after it, unless it is a `legalize` and may yet prove unusable.
            if rule.kind != RuleKind::Legalize {
                left = bdds.without(left, found.covers);
            }
            found.covers = if rule.checks.is_empty() { bdds.and(found.covers, common.covers) } else { Bdd::FALSE };
            visit(index, found);
        }
    }

    fn narrow(&mut self, mut found: Match, guards: &[Guard], first: usize) -> Option<Match> {
        let (universe, when) = (self.universe, self.when);
        for (index, guard) in guards.iter().enumerate() {
            self.when = found.applies;
            let verdict = match self.rule {
                Some(rule) if rule.kind == RuleKind::Combine && guard.reads_inner_nodes => {
                    Verdict { may: found.applies, must: Bdd::FALSE }
                }
                _ => self.verdict(&guard.test),
            };
            self.when = when;
            if !verdict.may.is_possible() {
                return None;
            }
            found.applies = verdict.may;
            found.covers = universe.bdds.and(found.covers, if guard.implied { verdict.may } else { verdict.must });
            if !guard.implied && universe.is_feasible(universe.bdds.without(verdict.may, verdict.must)) {
                found.open |= 1 << (first + index);
            }
        }
        universe.is_feasible(found.applies).then_some(found)
    }
}
