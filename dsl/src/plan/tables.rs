//! Writes the plan as tables.

use girih_tables::{self as tables, Candidate, Condition, Dimension, Lowering, OpInfo, Pattern, Plan, Rewrite};
use rustc_hash::FxHashMap;

use super::candidates::{Candidates, Ranking};
use super::graph::{Application, CaseId};
use super::reach::Reach;
use super::shortcuts;
use super::solve::Choice;
use super::universe::{RuleId, Universe};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::leak_all;
use crate::listing::Written;
use crate::rules::form::{Body, RuleKind};

/// Choices under disjoint features, with conditions that need be right only where no earlier one holds.
pub fn first_that_holds<T: Copy>(cx: &Context, choices: &[(Bdd, T)]) -> &'static [(Condition, T)] {
    leak_all(simplified(cx, choices))
}

fn simplified<T: Copy>(cx: &Context, choices: &[(Bdd, T)]) -> Vec<(Condition, T)> {
    let mut left = cx.valid;
    let mut entries = vec![];
    for &(when, choice) in choices {
        if cx.bdds.overlap(left, when) {
            entries.push((cx.export(cx.bdds.simplify(when, left)), choice));
            left = cx.bdds.without(left, when);
        }
    }
    entries
}

/// The ops, which now know where their cases are, and the plan.
pub fn write(reach: &Reach, candidates: &Candidates) -> (&'static [OpInfo], Plan) {
    let (graph, universe) = (reach.graph(), reach.graph().universe);
    let mut writer = Writer {
        reach,
        candidates,
        trie: vec![],
        rows: FxHashMap::default(),
        cases: vec![],
        known_cases: FxHashMap::default(),
        arms: FxHashMap::default(),
        rewrites: vec![],
        patterns: vec![],
    };
    writer.intern_case((vec![], vec![], vec![]));
    let ops = leak_all(universe.ops().map(|op| {
        let dimensions = universe.dimensions(op);
        let cases: Vec<CaseId> = graph.cases_of(op).filter(|&id| reach.reached[id].is_possible()).collect();
        let root = writer.subtrie(&dimensions, &cases);
        OpInfo {
            dimensions: leak_all(dimensions.iter().map(|&(dimension, _)| dimension)),
            root,
            ..universe.op(op).info
        }
    }));
    let Writer { trie, cases, rewrites, patterns, arms, .. } = writer;
    list(universe, &arms);
    let classes = universe.classes.table(universe.cx);
    (
        ops,
        Plan { classes, trie: trie.leak(), cases: cases.leak(), rewrites: rewrites.leak(), patterns: patterns.leak() },
    )
}

/// Notes how each arm was written. Those in the tables have an index there.
fn list(universe: &Universe, indices: &FxHashMap<(RuleId, usize), u16>) {
    let rules = universe.book.rules.iter().enumerate().filter(|(_, rule)| rule.kind != RuleKind::Refuse);
    let mut arms: Vec<_> = rules
        .flat_map(|(id, rule)| rule.arms.iter().enumerate().map(move |(at, arm)| (indices.get(&(id, at)), rule, arm)))
        .collect();
    arms.sort_by_key(|&(index, ..)| index);
    let listing = &mut *universe.cx.listing.borrow_mut();
    listing.constraints = universe.book.ops.iter().map(|op| op.constraint).collect();
    for (index, rule, arm) in arms {
        let list = match (index, rule.kind) {
            (None, _) if rule.derived => continue,
            (None, _) => &mut listing.unused,
            (_, RuleKind::Pattern) => &mut listing.patterns,
            _ => &mut listing.rewrites,
        };
        let guards = rule.guards.iter().chain(&arm.guards).map(|guard| guard.test).collect();
        list.push(Written { keyword: rule.kind.keyword(), left: rule.span, right: arm.span, guards });
    }
}

type CaseParts = (Vec<Candidate>, Vec<(Condition, Lowering)>, Vec<Candidate>);

struct Writer<'a> {
    reach: &'a Reach<'a>,
    candidates: &'a Candidates<'a>,
    trie: Vec<u32>,
    rows: FxHashMap<Vec<u32>, u32>,
    cases: Vec<tables::Case>,
    known_cases: FxHashMap<CaseParts, u32>,
    /// The index of each arm among the rewrites or the patterns.
    arms: FxHashMap<(RuleId, usize), u16>,
    rewrites: Vec<Rewrite>,
    patterns: Vec<Pattern>,
}

impl Writer<'_> {
    /// The entry for some cases, which are in the order of their positions along the remaining dimensions.
    fn subtrie(&mut self, dimensions: &[(Dimension, usize)], cases: &[CaseId]) -> u32 {
        let Some((&(dimension, count), rest)) = dimensions.split_first() else {
            return cases.first().map_or(0, |&id| self.case(id));
        };
        let graph = self.reach.graph();
        let position = |id: &CaseId| graph.cases[*id].key.position(dimension);
        let mut row = vec![self.subtrie(rest, &[]); count];
        for group in cases.chunk_by(|x, y| position(x) == position(y)) {
            row[position(&group[0])] = self.subtrie(rest, group);
        }
        *self.rows.entry(row).or_insert_with_key(|row| {
            // Most rows begin and end with empty entries, which neighbours can share.
            let shared = (0..=row.len()).rfind(|&length| self.trie.ends_with(&row[..length])).unwrap_or(0);
            self.trie.extend(&row[shared..]);
            (self.trie.len() - row.len()) as u32
        })
    }

    fn case(&mut self, id: CaseId) -> u32 {
        let (reach, graph) = (self.reach, self.reach.graph());
        let lowering: Vec<_> = (reach.choices[id].iter())
            .filter(|&&(when, _)| graph.universe.bdds.overlap(when, reach.reached[id]))
            .map(|&(when, choice)| match choice {
                Choice::Native => (when, Lowering::Native),
                Choice::Call => (when, Lowering::Call),
                Choice::Apply(index) => match graph.arm(&graph.cases[id].options[index]).body {
                    Body::Refusal(message) => (when, Lowering::Refuse(message)),
                    _ => (when, Lowering::Rewrite(self.arm(&graph.cases[id].options[index]))),
                },
            })
            .collect();
        let (combines, patterns) =
            (self.ranking(&self.candidates.combines[id]), self.ranking(&self.candidates.patterns[id]));
        self.intern_case((combines, simplified(graph.universe.cx, &lowering), patterns))
    }

    fn intern_case(&mut self, parts: CaseParts) -> u32 {
        *self.known_cases.entry(parts).or_insert_with_key(|parts| {
            let (combines, lowering, patterns) = parts.clone();
            self.cases.push(tables::Case {
                combines: combines.leak(),
                lowering: lowering.leak(),
                patterns: patterns.leak(),
            });
            self.cases.len() as u32 - 1
        })
    }

    fn ranking(&mut self, ranking: &Ranking) -> Vec<Candidate> {
        let universe = self.reach.graph().universe;
        let candidate = |&(when, option): &(Bdd, &Application)| {
            let (op, checks) = (universe.rule(option.rule).op, self.candidates.checks(option.rule, option.arm));
            Candidate {
                excludes: shortcuts::exclusions(op, &universe.op(op).info, &checks.collect::<Vec<_>>()),
                rule: self.arm(option),
                when: universe.cx.export(universe.bdds.simplify(when, universe.cx.valid)),
            }
        };
        ranking.iter().map(candidate).collect()
    }

    fn arm(&mut self, option: &Application) -> u16 {
        let graph = self.reach.graph();
        *self.arms.entry((option.rule, option.arm)).or_insert_with(|| {
            let origin = graph.universe.cx.sources.origin(graph.arm(option).span);
            let checks = leak_all(self.candidates.checks(option.rule, option.arm));
            let op = graph.universe.rule(option.rule).op;
            let info = &graph.universe.op(op).info;
            let count = match graph.arm(option).body {
                Body::Nodes(body) => {
                    self.rewrites.push(Rewrite { origin, checks, body, partwise: shortcuts::parts(op, info, body) });
                    self.rewrites.len()
                }
                Body::Instructions { emits, results, bank, reads, reads_flag } => {
                    let slots = shortcuts::slot_count(info, checks, |op| graph.universe.op(op).info.operands.len());
                    self.patterns.push(Pattern { origin, checks, emits, results, bank, slots, reads, reads_flag });
                    self.patterns.len()
                }
                Body::Refusal(_) => unreachable!("a refusal is stored in its case"),
            };
            count as u16 - 1
        })
    }
}
