//! Recipes: arms of which the first that matches applies, and the proof that one always does.

use girih_tables::{ClassId, MachineRule, OperandTest, RegisterClass, Source};

use super::Items;
use super::rule::{Matcher, Rule, surely};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::machine::{Kind, Machine};
use crate::syntax::{Decl, count};
use crate::{Code, Diagnostic, Result, leak_all};

type Recipe = &'static [MachineRule];

/// A slot that holds any number.
pub const NUMBER: Kind = Kind { class: None, also: None, immediate: None, number: true, symbol: false, target: false };
const TARGET: Kind = Kind { number: false, target: true, ..NUMBER };

pub(super) struct Recipes<'a> {
    pub items: &'a Items<'a>,
    /// The class of the stack pointer and of `scratch`.
    pub scratch: ClassId,
}

/// A slot that holds a register of a class.
pub fn register(class: ClassId) -> Kind {
    Kind { class: Some(class), ..Kind::default() }
}

/// Reads a rule over slots of these kinds, which has to apply wherever `when` holds, whatever they hold.
pub fn unconditional(cx: &Context, machine: &Machine, decl: &Decl, kinds: &[Kind], when: Bdd) -> Result<MachineRule> {
    if decl.head.len() != kinds.len() {
        return Err(Diagnostic::new(Code::Arity, decl.span, format!("this takes {}", count(kinds.len(), "operand"))));
    }
    let mut matcher = Matcher::new(cx, machine, Bdd::TRUE);
    for (operand, &kind) in decl.head.iter().zip(kinds) {
        matcher.provide(operand.typed().map(|(name, _)| name).or_else(|_| operand.name())?.text, kind);
    }
    let rule = matcher.finish(decl)?;
    let guarded = rule.entry.tests.iter().fold(rule.when, |when, test| match test {
        OperandTest::Guard(guard) => cx.bdds.and(when, surely(cx, guard)),
        _ => when,
    });
    cx.ensure(when, guarded, || {
        Diagnostic::new(Code::Hole, decl.span, format!("this `{}` may not apply", decl.keyword))
    })?;
    Ok(rule.entry)
}

fn table(arms: &[Rule]) -> Recipe {
    leak_all(arms.iter().map(|arm| arm.entry))
}

impl<'a> Recipes<'a> {
    pub fn add(&self) -> Result<Recipe> {
        let word = register(self.scratch);
        self.total("add", &[word, word, NUMBER], "adds every offset to a register", "add to, from, offset => …;")
    }

    pub fn align(&self) -> Result<Recipe> {
        let kinds = [register(self.scratch), NUMBER];
        self.total("align", &kinds, "aligns the stack to every size", "align pointer, size => …;")
    }

    pub fn jump(&self) -> Result<Recipe> {
        self.total("jump", &[TARGET], "jumps to a block", "jump to => …;")
    }

    /// It is needed unless every plain jump crosses the address space, or 2 GiB of it.
    pub fn far_jump(&self, jump: Recipe) -> Result<Recipe> {
        let Items { cx, machine, .. } = self.items;
        let pointers = cx.type_variants(cx.spaces[0].pointer).unwrap_or_default();
        let bits = pointers.iter().map(|(_, ty)| ty.bits()).max().unwrap_or(0).min(32);
        let is_short = jump.iter().flat_map(|arm| arm.emits).any(|emit| {
            let operands = emit.operands.iter().zip(machine.defs[emit.opcode.index()].info.operands);
            let kinds =
                operands.filter(|(source, _)| **source == Source::Slot(0)).filter_map(|(_, info)| info.immediate);
            kinds.map(|id| machine.immediates.list[id.index()]).any(|reach| reach.min > -1 << (bits - 1))
        });
        if !is_short && self.items.all("far_jump").next().is_none() {
            return Ok(&[]);
        }
        self.total("far_jump", &[TARGET], "jumps beyond the reach of `jump`", "far_jump to => …;")
    }

    /// Classes can meet in a copy if they hold a type in common.
    pub fn copy(&self) -> Result<Recipe> {
        let Items { cx, machine, .. } = self.items;
        let mut arms = Vec::new();
        for decl in self.items.all("copy") {
            let mut matcher = Matcher::new(cx, machine, Bdd::TRUE);
            for operand in decl.exactly::<2>()? {
                matcher.operand(operand, register(machine.registers.class(operand.typed()?.1.name()?)?))?;
            }
            arms.push(matcher.finish(decl)?);
        }
        for (_, to) in self.items.stored_classes() {
            for (_, from) in self.items.stored_classes() {
                if to.types.iter().any(|ty| from.types.contains(ty)) {
                    self.check_copy(&arms, [to, from])?;
                }
            }
        }
        Ok(table(&arms))
    }

    /// A copy knows only its registers, so the first arm that has them must move as much as any value in them.
    fn check_copy(&self, arms: &[Rule], classes @ [to, from]: [&RegisterClass; 2]) -> Result<()> {
        let Items { cx, machine, .. } = self.items;
        let bytes = |class: &RegisterClass| {
            let types = cx.type_variants(machine.registers.classes[class.root.index()].types[0]).unwrap_or_default();
            types.iter().map(|(_, ty)| ty.bytes()).max()
        };
        let mut open = cx.bdds.and(cx.import(to.when), cx.import(from.when));
        for arm in arms {
            let own =
                || arm.slots.0.iter().filter_map(|(_, kind)| Some(&machine.registers.classes[kind.class?.index()]));
            let meets = own().zip(classes).all(|(own, class)| own.members.iter().any(|it| class.members.contains(it)));
            if meets && own().filter_map(bytes).min() < bytes(to).min(bytes(from)) {
                cx.ensure(cx.bdds.and(open, arm.when), Bdd::FALSE, || {
                    let message = format!("this would copy only part of a value in `{}`", to.name);
                    Diagnostic::new(Code::Operand, arm.decl.span, message)
                        .help("put a `copy` for the wider class first")
                })?;
            }
            open = cx.bdds.without(open, self.certainty(arm, &classes.map(Some)));
        }
        cx.ensure(open, Bdd::FALSE, || {
            let help = format!("add `copy to: {}, from: {} => …;`", to.name, from.name);
            self.items.hole(format!("nothing copies from `{}` to `{}`", from.name, to.name), &help)
        })
    }

    /// Reads a recipe that has to have an arm for all operands of these kinds.
    pub fn total(&self, keyword: &'a str, kinds: &[Kind], purpose: &str, example: &str) -> Result<Recipe> {
        let Items { cx, machine, .. } = self.items;
        let classes: Vec<_> = kinds.iter().map(|kind| Some(&machine.registers.classes[kind.class?.index()])).collect();
        let (mut arms, mut covered, mut by_layer) = (Vec::<Rule>::new(), Bdd::FALSE, Bdd::FALSE);
        for decl in self.items.all(keyword) {
            if decl.head.len() != kinds.len() {
                return Err(decl.malformed(example));
            }
            let mut matcher = Matcher::new(cx, machine, Bdd::TRUE);
            decl.head.iter().zip(kinds).try_for_each(|(operand, &kind)| matcher.operand(operand, kind))?;
            if keyword != "jump" {
                matcher.provide("scratch", register(self.scratch));
            }
            let arm = matcher.finish(decl)?;
            if arms.last().is_some_and(|last| last.decl.layer != decl.layer) {
                by_layer = Bdd::FALSE;
            }
            if !cx.is_possible(cx.bdds.without(arm.when, by_layer)) {
                return Err(arm.dead().note("the arms before it take every case"));
            }
            by_layer = cx.bdds.or(by_layer, self.certainty(&arm, &classes));
            covered = cx.bdds.or(covered, by_layer);
            arms.push(arm);
        }
        let help = format!("add `{example}`, with no condition and with immediates that cannot be out of range");
        cx.ensure(Bdd::TRUE, covered, || self.items.hole(format!("nothing {purpose}"), &help))?;
        Ok(table(&arms))
    }

    /// Where an arm matches every number, and all registers of these classes.
    fn certainty(&self, arm: &Rule, classes: &[Option<&RegisterClass>]) -> Bdd {
        let cx = self.items.cx;
        let passes = |test: &OperandTest| match *test {
            OperandTest::Guard(guard) => surely(cx, &guard),
            // No operand of a recipe is a symbol.
            OperandTest::Number { min: i64::MIN, max: i64::MAX, step: 1, .. } => Bdd::TRUE,
            OperandTest::Among(at, set)
                if classes[usize::from(at)].is_some_and(|class| class.members.iter().all(|&it| set.contains(it))) =>
            {
                Bdd::TRUE
            }
            _ => Bdd::FALSE,
        };
        arm.entry.tests.iter().fold(arm.when, |when, test| cx.bdds.and(when, passes(test)))
    }
}
