//! Follows the plan from what input can contain, to find every case that a run can meet.

use super::cases::Made;
use super::graph::{Application, CaseId, Edge, Graph};
use super::solve::{Choice, Choices, Solution};
use super::world::World;
use crate::Span;
use crate::bdd::Bdd;
use crate::rules::form::{Arm, Need, RuleKind};

/// The part of the plan that can run.
pub struct Reach<'a> {
    /// The fate of every case.
    pub solution: &'a Solution<'a>,
    /// The valid features under which each case can occur.
    pub reached: Vec<Bdd>,
    /// What is done with each case that can.
    pub choices: Vec<Choices>,
    /// Its combines that make only what lowers, as indices among its options.
    pub combines: Vec<Vec<(Bdd, usize)>>,
    /// What has to be handled and is not.
    pub holes: Vec<Hole>,
    pending: Vec<CaseId>,
}

/// A case that is needed and not handled.
#[derive(Clone, Copy)]
pub struct Hole {
    /// The case.
    pub case: CaseId,
    /// Under which valid features.
    pub when: Bdd,
    /// What needs it.
    pub source: Source,
}

/// Where a case comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// The input.
    Input,
    /// A declaration of the machine half.
    Machine(Span),
    /// A node that a combine makes of another case.
    Combine(CaseId, Span),
}

impl<'a> Reach<'a> {
    /// Starts from the input, from what the machine half asks for, and from every case that is native.
    pub fn new(solution: &'a Solution<'a>) -> Reach<'a> {
        let graph = solution.graph;
        let (universe, bdds, count) = (graph.universe, graph.universe.bdds, graph.cases.len());
        let mut reach = Reach {
            solution,
            reached: vec![Bdd::FALSE; count],
            choices: vec![vec![]; count],
            combines: vec![vec![]; count],
            holes: vec![],
            pending: vec![],
        };
        for (id, case) in graph.cases.iter().enumerate() {
            reach.require(id, case.input, Source::Input);
            let patterns = graph.options(id, RuleKind::Pattern);
            reach.add(id, patterns.fold(case.builtin, |all, (_, option)| bdds.or(all, option.matched.covers)));
        }
        let mut world = World::new(universe);
        for (when, need) in &universe.book.demands {
            let mut edges = vec![];
            graph.follow(&mut world, *when, need, 0, &mut edges);
            for (to, when) in edges.iter().filter_map(|edge| Some((edge.to?, edge.when))) {
                reach.require(to, when, Source::Machine(need.span));
            }
        }
        let mut seen = vec![false; count];
        while let Some(id) = reach.pending.pop() {
            if !std::mem::replace(&mut seen[id], true) {
                reach.choices[id] = solution.choose(id);
                for (index, option) in graph.options(id, RuleKind::Combine) {
                    let safe = reach.follow_combine(&mut world, id, option);
                    reach.combines[id].extend(universe.is_feasible(safe).then_some((safe, index)));
                }
            }
            for (edge, ..) in reach.edges(id).collect::<Vec<_>>() {
                edge.to.into_iter().for_each(|to| reach.add(to, edge.when));
            }
        }
        reach
    }

    /// The cases.
    pub fn graph(&self) -> &'a Graph<'a> {
        self.solution.graph
    }

    /// The cases that can occur.
    pub fn cases(&self) -> impl Iterator<Item = CaseId> {
        (0..self.reached.len()).filter(|&id| self.reached[id].is_possible())
    }

    /// The `legalize` and `refuse` arms that can run on a case, and when.
    pub fn applied(&self, id: CaseId) -> impl Iterator<Item = (Bdd, &'a Application)> {
        let graph = self.graph();
        self.choices[id].iter().filter_map(move |&(when, choice)| {
            match (graph.universe.bdds.and(when, self.reached[id]), choice) {
                (when, Choice::Apply(index)) if when.is_possible() => Some((when, &graph.cases[id].options[index])),
                _ => None,
            }
        })
    }

    /// The edges that can be taken from a case, each narrowed to when it is, with the node that it stands for.
    pub fn edges(&self, id: CaseId) -> impl Iterator<Item = (Edge, &'a Need)> {
        let graph = self.graph();
        self.applied(id).flat_map(move |(when, option)| {
            let narrowed =
                option.edges.iter().map(move |edge| Edge { when: graph.universe.bdds.and(when, edge.when), ..*edge });
            narrowed
                .filter(|edge| edge.when.is_possible())
                .map(move |edge| (edge, &graph.arm(option).needs[usize::from(edge.need)]))
        })
    }

    fn add(&mut self, id: CaseId, when: Bdd) {
        let universe = self.graph().universe;
        let now = universe.bdds.or(self.reached[id], universe.bdds.and(when, universe.cx.valid));
        if std::mem::replace(&mut self.reached[id], now) != now {
            self.pending.push(id);
        }
    }

    fn require(&mut self, case: CaseId, when: Bdd, source: Source) {
        let universe = self.graph().universe;
        let missing = universe.bdds.and(universe.bdds.without(when, self.solution.handled[case]), universe.cx.valid);
        if missing.is_possible() {
            self.holes.push(Hole { case, when: missing, source });
        }
        self.add(case, when);
    }

    /// Adds what a combine makes of a case, and gives the features under which none of that is refused.
    fn follow_combine(&mut self, world: &mut World<'a>, id: CaseId, option: &Application) -> Bdd {
        let (graph, solution) = (self.graph(), self.solution);
        let (universe, bdds, arm) = (graph.universe, graph.universe.bdds, graph.arm(option));
        let mut safe = option.matched.applies;
        world.rule = Some(universe.rule(option.rule));
        for need in &arm.needs {
            world.explore(|world| {
                world.when = bdds.and(safe, solution.handled[id]);
                if !world.when.is_possible() || !world.enter(graph.cases[id].key) {
                    return;
                }
                let Made::Node(key, _) = world.make(need) else { return };
                let Some((to, when)) = graph.find(key, world.when) else { return };
                // Only what would be news is worth matching the whole left side for.
                if !universe.is_feasible(bdds.without(when, bdds.and(self.reached[to], solution.lowers[to]))) {
                    return;
                }
                let when = bdds.and(when, world.possibly(|world| solution.matches_whole(world, arm)));
                let refused = bdds.and(when, bdds.without(solution.handled[to], solution.lowers[to]));
                safe = bdds.without(safe, refused);
                self.require(to, bdds.without(when, refused), Source::Combine(id, need.span));
            });
        }
        bdds.and(safe, solution.handled[id])
    }
}

impl Solution<'_> {
    /// Chooses inner nodes that lower and pass an arm's guards. Gives false if the choices so far leave none.
    pub fn matches_whole(&self, world: &mut World, arm: &Arm) -> bool {
        let Some(rule) = world.rule else { return true };
        let inner_nodes_lower = rule.inner.iter().all(|(_, node)| {
            let Some((mut key, shapes)) = world.key_of(node.op, &node.types, node.attributes) else { return false };
            world.place(&mut key, shapes, &[]);
            world.admits(key, shapes)
                && self.graph.find(key, world.when).is_some_and(|(id, _)| world.holds(self.lowers[id]))
        });
        inner_nodes_lower && rule.guards.iter().chain(&arm.guards).all(|guard| world.assume(&guard.test))
    }
}
