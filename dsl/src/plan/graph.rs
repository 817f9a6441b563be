//! Every case, the rules that apply to it, and the cases that those make.

use std::ops::Range;

use girih_tables::Op;
use rustc_hash::FxHashMap;

use super::cases::{Key, Made, enumerate};
use super::matching::Match;
use super::termination::Changes;
use super::universe::{RuleId, Universe};
use super::world::World;
use crate::bdd::Bdd;
use crate::rules::form::{Arm, Need, RuleKind};

/// The index of a case in [`Graph::cases`].
pub type CaseId = usize;

/// The cases of all ops.
pub struct Graph<'a> {
    /// The description.
    pub universe: &'a Universe<'a>,
    /// The cases, op by op.
    pub cases: Vec<Case>,
    by_op: Vec<Range<CaseId>>,
    by_key: FxHashMap<Key, CaseId>,
}

/// A case, and all that could be done with it.
pub struct Case {
    /// Which it is.
    pub key: Key,
    /// When its op admits it.
    pub exists: Bdd,
    /// When input can contain it.
    pub input: Bdd,
    /// When the runtime handles it.
    pub builtin: Bdd,
    /// The arms that may apply to it, in the order of their rules.
    pub options: Vec<Application>,
}

/// An arm that may apply to a case.
pub struct Application {
    /// Its rule.
    pub rule: RuleId,
    /// Its index in that.
    pub arm: usize,
    /// When, and how surely.
    pub matched: Match,
    /// For a `legalize`, what it makes.
    pub edges: Vec<Edge>,
}

/// A case that an arm may make.
#[derive(Clone, Copy)]
pub struct Edge {
    /// The case, or none for a node that its op excludes however the choices go.
    pub to: Option<CaseId>,
    /// Under which features.
    pub when: Bdd,
    /// The index of the node in [`Arm::needs`].
    pub need: u16,
    /// How its sizes compare with the root's.
    pub changes: Changes,
}

impl<'a> Graph<'a> {
    /// Enumerates the cases, and applies every rule to each.
    pub fn new(universe: &'a Universe<'a>) -> Graph<'a> {
        let mut graph = Graph { universe, cases: vec![], by_op: vec![], by_key: FxHashMap::default() };
        for op in universe.ops() {
            let start = graph.cases.len();
            graph.cases.extend(enumerate(universe, op).into_iter().map(|(key, exists)| Case::bare(key, exists)));
            graph.by_op.push(start..graph.cases.len());
        }
        graph.by_key = graph.cases.iter().enumerate().map(|(id, case)| (case.key, id)).collect();
        let mut world = World::new(universe);
        for id in 0..graph.cases.len() {
            let mut case = Case::bare(graph.cases[id].key, graph.cases[id].exists);
            world.explore(|world| {
                if world.enter(case.key) {
                    graph.apply_rules(world, &mut case);
                }
            });
            case.options.sort_by_key(|option| (option.rule, option.arm));
            graph.cases[id] = case;
        }
        graph
    }

    /// The cases of an op.
    pub fn cases_of(&self, op: Op) -> Range<CaseId> {
        self.by_op[op.index()].clone()
    }

    /// The case with a key, and the features of `when` under which it exists, if there are any.
    pub fn find(&self, key: Key, when: Bdd) -> Option<(CaseId, Bdd)> {
        let &id = self.by_key.get(&key)?;
        Some((id, self.universe.bdds.and(when, self.cases[id].exists))).filter(|(_, when)| when.is_possible())
    }

    /// The arm that an option applies.
    pub fn arm(&self, option: &Application) -> &'a Arm {
        &self.universe.rule(option.rule).arms[option.arm]
    }

    /// The options of a case whose rules are of one kind.
    pub fn options(&self, case: CaseId, kind: RuleKind) -> impl Iterator<Item = (usize, &Application)> + Clone {
        self.cases[case]
            .options
            .iter()
            .enumerate()
            .filter(move |(_, option)| self.universe.rule(option.rule).kind == kind)
    }

    /// Adds what holds in one world to what is known of a case.
    fn apply_rules(&self, world: &mut World<'a>, case: &mut Case) {
        let (bdds, op) = (self.universe.bdds, world.op());
        case.builtin = bdds.or(case.builtin, world.verdict(&op.builtin).must);
        for input in &op.inputs {
            case.input = bdds.or(case.input, world.verdict(&input.condition).may);
        }
        let mut matches = vec![];
        for (id, rule) in self.universe.rules_for(case.key.op) {
            world.match_rule(rule, |arm, matched| matches.push((arm, matched)));
            for (arm, matched) in matches.drain(..) {
                let option = case.add(id, arm, matched, self.universe);
                if rule.kind == RuleKind::Legalize {
                    for (index, need) in rule.arms[arm].needs.iter().enumerate() {
                        self.follow(world, matched.applies, need, index, &mut option.edges);
                    }
                }
            }
        }
    }

    /// Adds an edge for each case that a node may be. Choices that its op excludes cannot happen, unless all are.
    pub fn follow(&self, world: &mut World<'a>, applies: Bdd, need: &Need, index: usize, edges: &mut Vec<Edge>) {
        let (bdds, need_index) = (self.universe.bdds, index as u16);
        let mut invalid = applies;
        world.explore(|world| {
            world.when = applies;
            match world.make(need) {
                Made::Invalid => {}
                Made::Nothing => invalid = bdds.without(invalid, world.when),
                Made::Node(key, shapes) => {
                    let Some((to, when)) = self.find(key, world.when) else { return };
                    invalid = bdds.without(invalid, when);
                    let (to, changes) = (Some(to), Changes::of(&shapes));
                    match edges.iter_mut().rfind(|edge| edge.to == to && edge.changes == changes) {
                        Some(edge) => edge.when = bdds.or(edge.when, when),
                        None => edges.push(Edge { to, when, need: need_index, changes }),
                    }
                }
            }
        });
        if invalid.is_possible() {
            edges.push(Edge { to: None, when: invalid, need: need_index, changes: Changes::default() });
        }
    }
}

impl Case {
    fn bare(key: Key, exists: Bdd) -> Case {
        Case { key, exists, input: Bdd::FALSE, builtin: Bdd::FALSE, options: vec![] }
    }

    /// The option for an arm, which now also applies as `matched` says.
    fn add(&mut self, rule: RuleId, arm: usize, matched: Match, universe: &Universe) -> &mut Application {
        let Some(index) = self.options.iter().position(|option| (option.rule, option.arm) == (rule, arm)) else {
            return self.options.push_mut(Application { rule, arm, matched, edges: vec![] });
        };
        let known = &mut self.options[index].matched;
        known.applies = universe.bdds.or(known.applies, matched.applies);
        known.covers = universe.bdds.or(known.covers, matched.covers);
        known.open |= matched.open;
        &mut self.options[index]
    }
}
