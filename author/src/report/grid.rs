//! The part of the plan that the page's script draws and follows, for any features.

use girih_dsl::context::type_name;
use girih_dsl::listing::{Route, Step};
use girih_dsl::{Compiled, Sources};
use girih_tables::{Condition, FeatureId, Preset, Tables, Type, TypeAction};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::chain::describe;

/// The types that get a column. The first is for ops that have none.
fn columns() -> Vec<Type> {
    let integers = [1, 8, 16, 24, 32, 64, 128, 256].map(Type::int);
    let vectors = [(2, Type::int(16)), (4, Type::int(32)), (2, Type::F16), (4, Type::F32)];
    let vectors = vectors.map(|(lanes, lane)| lane.with_lanes(lanes));
    [Type::NONE].into_iter().chain(integers).chain(Type::FLOATS).chain(vectors).collect()
}

/// Numbers each value the first time that it is seen.
struct Numbered<T> {
    list: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn new() -> Self {
        Numbered { list: vec![], numbers: FxHashMap::default() }
    }

    fn number(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.list.push(value.clone());
            self.list.len() - 1
        })
    }
}

pub fn plan(compiled: &Compiled, sources: &Sources, on: &[bool]) -> Value {
    let (tables, routes, columns) =
        (compiled.tables, compiled.listing.routes.as_deref().unwrap_or_default(), columns());
    let class = |ty: Type| (ty != Type::NONE).then(|| tables.plan.classes.of(ty));
    let (mut shown, mut texts) = (Numbered::new(), Numbered::new());

    let inputs: Vec<_> = (0..routes.len()).filter(|&index| routes[index].input != Condition::NEVER).collect();
    let has_column = |&ty: &Type| columns.iter().any(|&column| class(column) == class(ty));
    let mut rows = vec![];
    for cases in inputs.chunk_by(|&first, &second| routes[first].op == routes[second].op) {
        let cases: Vec<_> = cases.iter().filter(|&&index| routes[index].types.iter().all(has_column)).collect();
        let last = |index: usize| class(routes[index].types.last().copied().unwrap_or(Type::NONE));
        let mut cell = |column| -> Vec<_> {
            cases.iter().filter(|&&&index| last(index) == class(column)).map(|&&index| shown.number(index)).collect()
        };
        let cells: Vec<_> = columns.iter().map(|&column| cell(column)).collect();
        rows.extend(cases.first().map(|&&first| json!({ "op": tables.op(routes[first].op).name, "cells": cells })));
    }

    let mut cases = vec![];
    while let Some(route) = shown.list.get(cases.len()).map(|&index| &routes[index]) {
        let step = |(when, step): &(Condition, Step)| {
            let (kind, made) = match step {
                Step::Builtin => ("builtin", &[][..]),
                Step::Select(..) => ("native", &[][..]),
                Step::Call => ("library", &[][..]),
                Step::Refuse(..) => ("refused", &[][..]),
                Step::Rewrite(_, made) => ("expanded", &made[..]),
            };
            let made: Vec<_> = made.iter().map(|&(when, index)| (when.0, shown.number(index))).collect();
            json!([when.0, kind, texts.number(describe(tables, sources, route, step)), made])
        };
        let steps: Vec<_> = route.steps.iter().map(step).collect();
        cases.push(json!([route.name, route.input.0, holdings(tables, route), steps]));
    }

    let features = &tables.features;
    let ids = |list: &[FeatureId]| list.iter().map(|id| id.0).collect::<Vec<_>>();
    let preset = |preset: &Preset| json!({ "name": preset.name, "features": ids(preset.features) });
    let switches =
        features.list.iter().zip(on).map(|(it, on)| json!({ "name": it.name, "implies": ids(it.implies), "on": on }));
    json!({
        "features": switches.collect::<Value>(),
        "decisions": features.decisions.iter().map(|it| json!([it.feature.0, it.off.0, it.on.0])).collect::<Value>(),
        "requirements": features.requirements.iter().map(|(when, message)| json!([when.0, message])).collect::<Value>(),
        "presets": features.architectures.iter().chain(features.processors).map(preset).collect::<Value>(),
        "columns": columns.iter().map(|&ty| if ty == Type::NONE { "none".into() } else { type_name(ty) }).collect::<Value>(),
        "rows": rows,
        "cases": cases,
        "texts": texts.list,
    })
}

/// For each of a case's types, the last first: when it is held in which way. Unless it is legal, that is whether
/// it lies in a wider type.
fn holdings(tables: &Tables, route: &Route) -> Vec<Vec<(u16, Option<bool>)>> {
    let classes = &tables.plan.classes;
    let is_wider = |action| {
        (action != TypeAction::Legal)
            .then_some(matches!(action, TypeAction::Promote | TypeAction::SoftPromote | TypeAction::Widen))
    };
    let of = |&ty| classes.actions[classes.of(ty)].iter().map(|(when, it)| (when.0, is_wider(it.action))).collect();
    route.types.iter().rev().map(of).collect()
}
