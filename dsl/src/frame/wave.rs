//! The clauses of a frame whose stack pointer the lanes of a wave share.

use girih_tables::{Condition, Expr as Number, Register, WaveFrame};

use super::recipes::{NUMBER, Recipes, register};
use super::{Items, register_set};
use crate::context::{Context, Scope};
use crate::machine::Kind;
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Result};

pub(super) const CLAUSES: &[&str] =
    &["lanes", "reach", "store", "load", "put_lane", "get_lane", "all_lanes", "own_lanes", "set"];

/// The scope of `budget`.
struct Threads;

impl Scope for Threads {
    fn number(&self, _: &Context, expr: &Expr) -> Option<Result<Number>> {
        expr.is("threads").then_some(Ok(Number::Value(0)))
    }
}

/// Reads `lanes { … }` and the recipes that go with it, and checks that they spill every class.
pub(super) fn lower<'a>(recipes: &Recipes<'a>, decl: &'a Decl) -> Result<WaveFrame> {
    let items = recipes.items;
    let Items { cx, machine, .. } = items;
    decl.takes(&[Part::Clauses])?.only(&["scale", "holders", "lane", "budget", "threads", "near", "far"])?;
    let setting = |keyword| decl.required(keyword)?.takes(&[])?.single();
    let counting = |keyword| {
        let id = machine.immediates.get(setting(keyword)?.name()?)?;
        match machine.immediates.list[id.index()] {
            kind if kind.min == 0 && kind.guard.is_none() => {
                Ok((Kind { immediate: Some(id), number: false, ..NUMBER }, kind.max))
            }
            _ => Err(setting(keyword)?.expected("an immediate that has every value from 0 on")),
        }
    };
    let holders = machine.registers.class(setting("holders")?.name()?)?;
    let ((offset, near), (lane, last_lane)) = (counting("near")?, counting("lane")?);
    let (holder, shared) = (register(holders), register(recipes.scratch));

    let spillable =
        [holders, recipes.scratch].map(|class| register_set(machine.registers.classes[class.index()].members));
    for (_, class) in items.stored_classes() {
        let is_used = |member: &&Register| machine.registers.list[member.index()].reserved != Condition::ALWAYS;
        if !class.members.iter().filter(is_used).all(|&member| spillable.iter().any(|set| set.contains(member))) {
            let help = "its registers have to be among the `holders`, or in the `scratch` class";
            return Err(items.hole(format!("nothing spills `{}`", class.name), help));
        }
    }

    let scale = setting("scale")?;
    let scales = cx.variants(scale)?.into_iter().map(|(when, value)| match scale.fit::<u32>(value)? {
        value if value.is_power_of_two() => Ok((when, value)),
        _ => Err(Diagnostic::new(Code::OutOfRange, scale.span, format!("{value} is not a power of two"))),
    });
    let [attribute, threads] = decl.required("threads")?.takes(&[])?.exactly()?;
    let recipe = |keyword, kinds: &[Kind], purpose, operands| {
        recipes.total(keyword, kinds, purpose, &format!("{keyword} {operands}=> …;"))
    };
    Ok(WaveFrame {
        scale: cx.export_all(scales.collect::<Result<_>>()?),
        holders,
        lanes: setting("lane")?.fit(i128::from(last_lane) + 1)?,
        budget: cx.number(setting("budget")?, &Threads)?,
        threads: (cx.string(attribute)?, cx.integer(threads)?),
        near,
        far: machine.registers.register(setting("far")?.name()?)?,
        reach: recipe("reach", &[shared, NUMBER], "reaches every offset", "base, offset ")?,
        store: recipe("store", &[holder, shared, offset], "stores a holder", "value, base, offset ")?,
        load: recipe("load", &[holder, shared, offset], "loads a holder", "value, base, offset ")?,
        put_lane: recipe("put_lane", &[holder, shared, lane], "writes a lane", "holder, value, lane ")?,
        get_lane: recipe("get_lane", &[shared, holder, lane], "reads a lane", "value, holder, lane ")?,
        all_lanes: recipe("all_lanes", &[], "makes every lane active", "")?,
        own_lanes: recipe("own_lanes", &[], "undoes `all_lanes`", "")?,
        set: recipe("set", &[shared, NUMBER], "sets a register to every number", "to, number ")?,
    })
}
