//! Concrete members of the cases that input can contain, and what the plan says becomes of them.

use girih_tables::{Condition, Op, Type};
use rustc_hash::FxHashMap;

use super::cases::Key;
use super::graph::CaseId;
use super::reach::Reach;
use super::size::{Shape, Size};
use super::universe::Universe;
use super::world::World;
use crate::bdd::Bdd;
use crate::catalog::{Example, Spelling};
use crate::rules::form::{Body, Bracket, Input, MAX_VARIABLES};

/// The most sizes of a class that are tried when its ends do not fit an op.
const MAX_SIZES: usize = 64;
const MAX_LANE_COUNTS: usize = 4;

/// The types that a case's variables have in one example.
type Types = [Shape; MAX_VARIABLES];

/// One or two examples of each case, with the least and the greatest sizes that stand for its classes.
pub fn list(reach: &Reach) -> Vec<Example> {
    let (graph, universe) = (reach.graph(), reach.graph().universe);
    let mut world = World::new(universe);
    let mut examples = vec![];
    for (id, case) in graph.cases.iter().enumerate().filter(|(_, case)| universe.is_feasible(case.input)) {
        let mut fitting = members(&mut world, case.key, |size| size.witnesses().into());
        if fitting.is_empty() {
            fitting = members(&mut world, case.key, first_sizes);
        }
        if fitting.len() > 2 {
            fitting.drain(1..fitting.len() - 1);
        }
        let refusals = refusals(reach, id);
        for (shapes, input, when) in fitting {
            let (op, key) = (universe.op(case.key.op), case.key);
            let types: Vec<Type> = shapes[..op.variables.len()].iter().map(|shape| shape.least()).collect();
            let memory = world.as_root(key, shapes, |world| world.shape(&op.info.memory).least());
            let spelling = match input.intrinsic {
                Some(name) => Spelling::Intrinsic(name),
                None => Spelling::Instruction(universe.spell(input, key, &types, memory)),
            };
            let attributes = (0..op.info.attributes.len())
                .map(|index| universe.is_decisive(key.op, index).then_some(key.attributes[index]));
            let accesses = op.brackets.iter().filter(|(_, bracket)| matches!(bracket, Bracket::Access(_)));
            examples.push(Example {
                case: universe.name(key),
                op: key.op,
                types,
                attributes: attributes.collect(),
                aligned: key.aligned,
                spaces: key.spaces[..accesses.count()].to_vec(),
                spelling,
                when: universe.cx.export(when),
                refusals: refusals.clone(),
            });
        }
    }
    examples
}

fn first_sizes(size: Size) -> Vec<u32> {
    let next = |&last: &u32| Size::between(last + 1, size.max.min(Type::MAX_BITS), size.power).map(|rest| rest.min);
    std::iter::successors(Some(size.min), next).take(MAX_SIZES).collect()
}

/// The types in a case that its op admits and input can contain, among those that are made of the given sizes.
fn members<'a>(world: &mut World<'a>, key: Key, sizes: fn(Size) -> Vec<u32>) -> Vec<(Types, &'a Input, Bdd)> {
    let universe: &'a Universe = world.universe;
    let sizes = |size: Size| size.value().map_or_else(|| sizes(size), |only| vec![only]);
    let mut choices = vec![[Shape::exact(Type::NONE); MAX_VARIABLES]];
    for (index, class) in universe.shapes(key).enumerate() {
        let lanes = sizes(class.lanes);
        let types: Vec<Type> = (sizes(class.width).into_iter())
            .map(|width| class.float.unwrap_or(Type::int(width)))
            .flat_map(|lane| lanes.iter().take(MAX_LANE_COUNTS).map(move |&lanes| lane.with_lanes(lanes)))
            .filter(|ty| ty.bits() <= Type::MAX_BITS)
            .collect();
        let with = |mut shapes: Types, ty: Type| {
            shapes[index] = Shape::exact(ty);
            shapes
        };
        // Few pairs of types have the same bits, and asking the op about each would take long.
        let is_cast = key.op == Op::BITCAST && index == 1;
        let extended = choices.iter().flat_map(|shapes| {
            let bits = shapes[0].least().bits();
            types.iter().filter(move |ty| !is_cast || ty.bits() == bits).map(|&ty| with(*shapes, ty))
        });
        choices = extended.collect();
    }
    let fits = |shapes: Types| {
        universe.op(key.op).inputs.iter().find_map(|input| {
            let when = world.possibly(|world| {
                world.as_root(key, shapes, |world| world.is_admitted() && world.assume(&input.condition))
            });
            universe.is_feasible(when).then_some((shapes, input, when))
        })
    };
    choices.into_iter().filter_map(fits).collect()
}

/// The refusals that lowering a case can run into.
fn refusals(reach: &Reach, root: CaseId) -> Vec<(Condition, &'static str)> {
    let (graph, universe) = (reach.graph(), reach.graph().universe);
    let bdds = universe.bdds;
    if bdds.implies(graph.cases[root].input, reach.solution.lowers[root]) {
        return vec![];
    }
    let mut found: Vec<(Bdd, &'static str)> = vec![];
    let mut seen: FxHashMap<CaseId, Bdd> = FxHashMap::default();
    let mut pending = vec![(root, bdds.and(graph.cases[root].input, universe.cx.valid))];
    while let Some((id, when)) = pending.pop() {
        let before = seen.entry(id).or_insert(reach.solution.lowers[id]);
        let when = bdds.without(when, *before);
        if !when.is_possible() {
            continue;
        }
        *before = bdds.or(*before, when);
        for (applies, option) in reach.applied(id).filter(|&(applies, _)| bdds.overlap(applies, when)) {
            let Body::Refusal(message) = graph.arm(option).body else { continue };
            match found.iter_mut().find(|(_, known)| *known == message) {
                Some((known, _)) => *known = bdds.or(*known, bdds.and(when, applies)),
                None => found.push((bdds.and(when, applies), message)),
            }
        }
        pending.extend(reach.edges(id).filter_map(|(edge, _)| Some((edge.to?, bdds.and(when, edge.when)))));
    }
    found.into_iter().map(|(when, message)| (universe.cx.export(when), message)).collect()
}
