//! The `counter`, `hazard` and `clause` items. `docs/timing.md` describes them.

use std::cmp::Reverse;

use girih_tables::{Clause, Counter, Groups, Hazard, MachineRule, Opcode, Timing, Wait};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::frame::{NUMBER, register, unconditional};
use crate::machine::{Def, Kind, Machine};
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Result, leak_all};

/// The top-level keywords that this phase reads.
pub const KEYWORDS: &[&str] = &["counter", "hazard", "clause"];

/// Reads the items, and checks that every wait and every fix can be written.
pub fn lower(cx: &Context, machine: &Machine) -> Result<Timing> {
    if KEYWORDS.iter().all(|keyword| cx.description.all(keyword).next().is_none()) {
        return Ok(Timing::NONE);
    }
    let mut reader = Reader::new(cx, machine)?;
    let counters = cx.description.all("counter").map(|decl| reader.counter(decl)).collect::<Result<Vec<_>>>()?;
    if let Some(extra) = cx.description.all("counter").nth(Timing::MOST_COUNTERS) {
        return Err(Diagnostic::new(Code::Limit, extra.span, "too many counters"));
    }
    let hazards = cx.description.all("hazard").map(|decl| reader.hazard(decl)).collect::<Result<Vec<_>>>()?;
    let clauses = cx.description.all("clause").map(|decl| reader.clause(decl)).collect::<Result<Vec<_>>>()?;
    Ok(Timing {
        groups: leak_all(machine.defs.iter().map(|def| reader.groups_of(def))),
        waits: waits(machine, &counters),
        counters: leak_all(counters),
        hazards: leak_all(hazards),
        clauses: leak_all(clauses),
    })
}

/// An instruction waits if one of its operands has the name of a counter.
fn waits(machine: &Machine, counters: &[Counter]) -> &'static [Wait] {
    let wait = |(opcode, def): (u16, &Def)| {
        let of_operands =
            def.info.operands.iter().map(|operand| {
                counters.iter().position(|counter| counter.name == operand.name).map(|index| index as u8)
            });
        let counters: Vec<_> = of_operands.collect();
        counters.iter().any(Option::is_some).then(|| Wait { opcode: Opcode(opcode), counters: leak_all(counters) })
    };
    let mut waits: Vec<_> = (0..).zip(&machine.defs).filter_map(wait).collect();
    waits.sort_by_key(|wait| Reverse(wait.counters.len()));
    leak_all(waits)
}

struct Reader<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    /// The classes that each `def` and each class names after its colon.
    parents: FxHashMap<&'static str, Vec<&'static str>>,
    /// The name that each bit of a [`Groups`] stands for.
    named: Vec<&'static str>,
}

impl<'a> Reader<'a> {
    fn new(cx: &'a Context<'a>, machine: &'a Machine) -> Result<Self> {
        let mut parents = FxHashMap::default();
        for decl in cx.description.all("class").chain(cx.description.all("def")) {
            let (name, classes) = decl.subject()?;
            let classes = classes.iter().map(|class| Ok(class.head()?.name.text)).collect::<Result<_>>()?;
            parents.insert(name.head()?.name.text, classes);
        }
        Ok(Reader { cx, machine, parents, named: Vec::new() })
    }

    fn descends(&self, name: &str, ancestor: &str) -> bool {
        name == ancestor || self.parents.get(name).is_some_and(|all| all.iter().any(|it| self.descends(it, ancestor)))
    }

    /// A pseudo-instruction is also in the groups of what it stands for.
    fn groups_of(&self, def: &Def) -> Groups {
        let own = (0..).zip(&self.named).filter(|(_, group)| self.descends(def.name.text, group));
        let parts = def.info.expansion.iter().map(|emit| self.groups_of(&self.machine.defs[emit.opcode.index()]).0);
        Groups(own.map(|(bit, _)| 1 << bit).chain(parts).fold(0, |all, more| all | more))
    }

    /// The group of a class's descendants, or of one instruction.
    fn group(&mut self, expr: &Expr) -> Result<u64> {
        let name = expr.name()?;
        if !self.parents.contains_key(name.text) {
            return Err(Diagnostic::unknown(
                "class or instruction",
                name.text,
                name.span,
                self.parents.keys().copied(),
            ));
        }
        let bit = self.named.iter().position(|&known| known == name.text).unwrap_or_else(|| {
            self.named.push(name.text);
            self.named.len() - 1
        });
        1u64.checked_shl(bit as u32).ok_or_else(|| Diagnostic::new(Code::Limit, name.span, "too many groups"))
    }

    fn union(&mut self, names: &[Expr]) -> Result<Groups> {
        names.iter().try_fold(0, |all, name| Ok(all | self.group(name)?)).map(Groups)
    }

    /// The groups that a clause lists, if there is such a clause.
    fn listed(&mut self, decl: &Decl, keyword: &str) -> Result<Groups> {
        decl.optional(keyword)?.map_or(Ok(Groups(0)), |clause| self.union(clause.takes(&[])?.some()?))
    }

    fn counter(&mut self, decl: &Decl) -> Result<Counter> {
        decl.takes(&[Part::Clauses])?.only(&["in_order", "any_order", "drained_by", "outlives_calls"])?;
        let name = decl.single()?.name()?;
        let missing = || {
            Diagnostic::new(Code::Hole, decl.span, format!("nothing waits for `{name}`"))
                .help(format!("add a `def` whose only operand is an immediate called `{name}`"))
        };
        let mut alone = self.machine.defs.iter().filter_map(|def| match def.info.operands {
            [only] if only.name == name.text => Some((def, self.machine.immediates.list[only.immediate?.index()])),
            _ => None,
        });
        let (def, count) = alone.next().ok_or_else(missing)?;
        self.cx.ensure(self.cx.valid, def.when, missing)?;
        Ok(Counter {
            name: name.text,
            in_order: self.listed(decl, "in_order")?,
            any_order: self.listed(decl, "any_order")?,
            drained_by: self.listed(decl, "drained_by")?,
            outlives_calls: decl.flag("outlives_calls")?,
            most: count.max.clamp(0, i64::from(u8::MAX - 1)) as u8,
        })
    }

    fn hazard(&mut self, decl: &'a Decl) -> Result<Hazard> {
        decl.takes(&[Part::Condition, Part::Clauses])?.only(&["after", "before", "reading", "until", "fix"])?;
        let (cx, when) = (self.cx, self.cx.when(decl)?);
        let mut until = Vec::new();
        for clause in decl.all("until") {
            let Some((count, groups @ [_, ..])) = clause.takes(&[])?.head.split_first() else {
                return Err(clause.malformed("until 5 Valu;"));
            };
            if until.len() == Hazard::MOST_LIMITS {
                return Err(Diagnostic::new(Code::Limit, clause.span, "a hazard has too many ways to end"));
            }
            until.push((self.union(groups)?, cx.integer(count)?));
        }
        let fix = decl.required("fix")?;
        let kinds = match &fix.head[..] {
            [] => vec![],
            _ => vec![register(self.machine.registers.class(fix.single()?.typed()?.1.name()?)?)],
        };
        Ok(Hazard {
            name: cx.string(decl.single()?)?,
            when: cx.export(when),
            after: self.union(decl.required("after")?.takes(&[])?.some()?)?,
            before: self.union(decl.required("before")?.takes(&[])?.some()?)?,
            reading: decl.flag("reading")?,
            until: leak_all(until),
            fix: unconditional(cx, self.machine, fix, &kinds, when)?,
        })
    }

    fn clause(&mut self, decl: &'a Decl) -> Result<Clause> {
        decl.takes(&[Part::Clauses])?.only(&["length", "ahead", "start"])?;
        let (cx, machine) = (self.cx, self.machine);
        let setting = |keyword| decl.required(keyword)?.takes(&[])?.single();
        let length = machine.immediates.get(setting("length")?.name()?)?;
        let count = Kind { immediate: Some(length), number: false, ..NUMBER };
        let start: MachineRule = unconditional(cx, machine, decl.required("start")?, &[count], cx.valid)?;
        Ok(Clause {
            loads: self.union(decl.some()?)?,
            longest: setting("length")?.fit(machine.immediates.list[length.index()].max.into())?,
            ahead: cx.integer(setting("ahead")?)?,
            start,
        })
    }
}
