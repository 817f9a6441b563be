//! Checks the types of each arm, on witnesses of every case that it can run on.

use girih_tables::Type;
use rustc_hash::FxHashSet;

use super::cases::Made;
use super::graph::{Application, CaseId};
use super::reach::Reach;
use super::report::{list, under};
use super::world::World;
use crate::bdd::Bdd;
use crate::context::type_name;
use crate::rules::form::{Arm, Need, Obligation, RuleKind};
use crate::{Code, Diagnostic, Diagnostics};

/// Reports the first mismatch in each arm.
pub fn check(reach: &Reach, errors: &mut Diagnostics) {
    let (graph, bdds) = (reach.graph(), reach.graph().universe.bdds);
    let mut world = World::new(graph.universe);
    world.on_witnesses = true;
    let (mut checked, mut faulty) = (FxHashSet::default(), FxHashSet::default());
    for id in reach.cases() {
        let case = &graph.cases[id];
        let patterns = graph
            .options(id, RuleKind::Pattern)
            .map(|(_, option)| (bdds.and(option.matched.applies, reach.native(id)), option));
        let combines =
            reach.combines[id].iter().map(|&(when, index)| (bdds.and(when, reach.reached[id]), &case.options[index]));
        for (when, option) in reach.applied(id).chain(patterns).chain(combines) {
            let arm = (option.rule, option.arm);
            if when.is_possible()
                && !faulty.contains(&arm)
                && checked.insert((arm, case.key.types, case.key.spaces, when))
                && let Some(error) = first_mismatch(reach, &mut world, id, option, when)
            {
                faulty.insert(arm);
                errors.push(error);
            }
        }
    }
}

fn first_mismatch<'a>(
    reach: &Reach<'a>,
    world: &mut World<'a>,
    id: CaseId,
    option: &Application,
    when: Bdd,
) -> Option<Diagnostic> {
    let (graph, arm) = (reach.graph(), reach.graph().arm(option));
    let mut first = None;
    world.rule = Some(graph.universe.rule(option.rule));
    world.explore(|world| {
        world.when = when;
        if !world.enter(graph.cases[id].key) {
            return;
        }
        for obligation in &arm.obligations {
            world.explore(|world| first = first.take().or_else(|| unmet(reach, world, arm, obligation)));
        }
        for need in &arm.needs {
            world.explore(|world| first = first.take().or_else(|| excluded(reach, world, arm, need)));
        }
    });
    first
}

fn unmet(reach: &Reach, world: &mut World, arm: &Arm, obligation: &Obligation) -> Option<Diagnostic> {
    let found = world.shape(&obligation.found).least();
    if obligation.expected.iter().any(|ty| world.shape(ty).least() == found) {
        return None;
    }
    let expected: Vec<Type> = obligation.expected.iter().map(|ty| world.shape(ty).least()).collect();
    confirm(reach, world, arm, || {
        let expected = list(expected.into_iter().map(type_name), "or");
        Diagnostic::new(Code::Mismatch, obligation.span, format!("expected {expected}, found {}", type_name(found)))
    })
}

fn excluded(reach: &Reach, world: &mut World, arm: &Arm, need: &Need) -> Option<Diagnostic> {
    match world.make(need) {
        Made::Nothing => return None,
        Made::Node(key, shapes) if world.admits(key, shapes) => return None,
        Made::Node(..) | Made::Invalid => {}
    }
    let types: Vec<Type> = need.types.iter().map(|ty| world.shape(ty).least()).collect();
    let op = world.universe.op(need.op);
    confirm(reach, world, arm, || {
        let types = list(types.into_iter().map(type_name), "and");
        Diagnostic::new(Code::Mismatch, need.span, format!("`{}` cannot be made on {types}", op.info.name))
            .related(op.span, "its declaration excludes that")
    })
}

/// The error, if the rule can match with the types that led to it.
fn confirm(reach: &Reach, world: &mut World, arm: &Arm, error: impl FnOnce() -> Diagnostic) -> Option<Diagnostic> {
    let when = world.possibly(|world| reach.solution.matches_whole(world, arm));
    let op = world.op();
    let bindings =
        op.variables.iter().zip(world.variables).map(|(name, ty)| format!("{name} = {}", type_name(ty.least())));
    when.is_possible().then(|| match op.variables.is_empty() {
        true => under(error(), world.universe.cx, when),
        false => under(error().note(format!("with {}", list(bindings, "and"))), world.universe.cx, when),
    })
}
