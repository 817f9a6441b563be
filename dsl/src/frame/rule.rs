//! Compiles one rule over allocated operands: a peephole, or an arm of a recipe.

use girih_tables::{Binary, Expr as Number, Immediate, MachineRule, Opcode, OperandTest, Role, Slot, Source};

use super::register_set;
use crate::bdd::Bdd;
use crate::context::Context;
use crate::machine::{Kind, Machine, Sequence, Slots};
use crate::syntax::{Decl, Expr, ExprKind, Name, Part, count};
use crate::{Code, Diagnostic, Result, leak_all};

/// A rule, with what the checks need to know of it.
pub(super) struct Rule<'a> {
    pub decl: &'a Decl,
    pub when: Bdd,
    /// What each slot may hold once the tests have passed.
    pub slots: Slots,
    pub entry: MachineRule,
}

/// The left side of a rule, as it is read.
pub(super) struct Matcher<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    when: Bdd,
    slots: Slots,
    tests: Vec<OperandTest>,
    guards: Vec<Number>,
}

impl<'a> Matcher<'a> {
    /// A left side that is tried where `when` holds.
    pub fn new(cx: &'a Context<'a>, machine: &'a Machine, when: Bdd) -> Self {
        Matcher { cx, machine, when, slots: Slots::default(), tests: Vec::new(), guards: Vec::new() }
    }

    /// Adds a slot that is not matched.
    pub fn provide(&mut self, name: &'static str, kind: Kind) {
        self.slots.0.push((name, kind));
    }

    /// Matches the next slots against an instruction's operands. An option that is left out has its default.
    ///
    /// Gives the opcode, and the slots whose operands are instructions themselves.
    pub fn instruction<'e>(&mut self, expr: &'e Expr, has_outputs: bool) -> Result<(Opcode, Vec<(Slot, &'e Expr)>)> {
        let ExprKind::Node(head, written) = &expr.kind else { return Err(expr.expected("an instruction")) };
        if let Some(extra) = head.types.first().or(head.attributes.first()) {
            return Err(Diagnostic::new(Code::Mismatch, extra.span, "an instruction has only operands"));
        }
        let (machine, opcode) = (self.machine, self.machine.opcode(head.name)?);
        let def = &machine.defs[opcode.index()];
        let (required, options) = def.info.operands.split_at(machine.required_operands(&def.info));
        let (outputs, listed) =
            required.split_at(required.iter().filter(|it| !has_outputs && it.role != Role::Use).count());
        let (written, settings) = machine.settings(def, written)?;
        if written.len() != listed.len() {
            let names: Vec<_> = listed.iter().map(|operand| operand.name).collect();
            let message =
                format!("`{}` has {}", def.name, count(listed.len(), if has_outputs { "operand" } else { "input" }));
            return Err(
                Diagnostic::new(Code::Arity, expr.span, message).note(format!("they are: {}", names.join(", ")))
            );
        }
        self.when = self.cx.bdds.and(self.when, def.when);
        outputs.iter().for_each(|output| self.provide("_", Kind::of(machine, output)));
        let mut inner = vec![];
        for (info, expr) in listed.iter().chain(options).zip(written.iter().map(Some).chain(settings)) {
            let (at, kind) = (self.slots.0.len() as Slot, Kind::of(machine, info));
            match (expr, machine.default_of(info)) {
                (Some(expr @ Expr { kind: ExprKind::Node(..), .. }), _) if info.role == Role::Use => {
                    inner.push((at, expr))
                }
                (Some(expr), _) => self.operand(expr, kind)?,
                (None, default) => {
                    self.tests.extend(default.map(|value| OperandTest::Number { at, min: value, max: value, step: 1 }));
                }
            }
            self.slots.0.resize(usize::from(at) + 1, ("_", kind));
        }
        Ok((opcode, inner))
    }

    /// Matches the next slot against `_`, `x`, `x: Type`, a register or a number.
    pub fn operand(&mut self, expr: &Expr, kind: Kind) -> Result<()> {
        let at = self.slots.0.len() as Slot;
        let (subject, ty) = match &expr.kind {
            ExprKind::Typed(subject, ty) => (&**subject, Some(&**ty)),
            _ => (expr, None),
        };
        let earlier = self.slots.find(subject).filter(|_| !subject.is("_"));
        self.slots.0.push(("_", kind));
        let words = kind.immediate.map_or(&[][..], |id| self.machine.immediates.list[id.index()].names);
        if let Some((first, _)) = earlier {
            self.tests.push(OperandTest::Same(first, at));
        } else if let Some(&(value, _)) = words.iter().find(|(_, word)| subject.is(word)) {
            self.tests.push(OperandTest::Number { at, min: value, max: value, step: 1 });
        } else if let ExprKind::Name(name) = subject.kind {
            match self.machine.registers.find_register(name).filter(|_| kind.class.is_some()) {
                Some(register) => self.tests.push(OperandTest::Among(at, register_set(&[register]))),
                None => self.slots.0[usize::from(at)].0 = name,
            }
        } else if kind.number || kind.immediate.is_some() {
            let value = self.cx.integer(subject)?;
            self.tests.push(OperandTest::Number { at, min: value, max: value, step: 1 });
        } else {
            return Err(subject.expected("a name, a register or `_`").label("this operand is never a number"));
        }
        ty.map_or(Ok(()), |ty| self.narrow(earlier.map_or(at, |(first, _)| first), ty))
    }

    fn narrow(&mut self, at: Slot, ty: &Expr) -> Result<()> {
        let registers = &self.machine.registers;
        let is_simple = |name: &Name| {
            registers.find_class(name.text).is_some()
                || self.cx.description.definitions.get(name.text, name.span).is_none()
        };
        let Some(name) = ty.name().ok().filter(is_simple) else {
            let (union, _) = self.machine.operand_kind(self.cx, ty, Role::Use)?;
            self.slots.0[usize::from(at)].1 = Kind::of(self.machine, &union);
            self.tests.push(self.machine.test_for(at, &union));
            return Ok(());
        };
        let kind = &mut self.slots.0[usize::from(at)].1;
        let never = |what| Diagnostic::new(Code::Operand, ty.span, format!("this operand is never {what}"));
        if let Some(class) = registers.find_class(name.text) {
            let (declared, also) = (kind.class.ok_or_else(|| never("a register"))?, kind.also);
            *kind = Kind { class: Some(class), ..Kind::default() };
            if also.is_none() && registers.is_within(declared, class) && !registers.is_within(class, declared) {
                kind.class = Some(declared);
            }
            let class = &registers.classes[class.index()];
            self.when = self.cx.bdds.and(self.when, self.cx.import(class.when));
            self.tests.push(OperandTest::Among(at, register_set(class.members)));
            return Ok(());
        }
        let id = self.machine.immediates.get(name)?;
        if !kind.number && kind.immediate.is_none() {
            return Err(never("a number"));
        }
        *kind = Kind { immediate: Some(id), ..Kind::default() };
        let immediate = self.machine.immediates.list[id.index()];
        let Immediate { min, max, step, .. } = immediate;
        self.tests.push(OperandTest::Number { at, min, max, step });
        let unguarded = Immediate { guard: None, ..immediate };
        self.guard(crate::machine::acceptance(&immediate, Number::Value(at), &|_| Some(unguarded)));
        Ok(())
    }

    /// Adds a condition, leaving to the features whatever they decide.
    fn guard(&mut self, guard: Number) {
        match (self.cx.number_variants(&guard), guard) {
            (Some(_), _) => self.when = self.cx.bdds.and(self.when, surely(self.cx, &guard)),
            (None, Number::Binary(Binary::Both, &x, &y)) => [x, y].into_iter().for_each(|part| self.guard(part)),
            (None, _) => self.guards.push(guard),
        }
    }

    /// Reads the conditions and the right side of the rule.
    pub fn finish(mut self, decl: &'a Decl) -> Result<Rule<'a>> {
        let cx = self.cx;
        decl.takes(&[Part::Condition, Part::Result])?;
        let missing = || Diagnostic::new(Code::Missing, decl.span, format!("this `{}` needs `=>`", decl.keyword));
        let body = decl.result.as_ref().ok_or_else(missing)?;
        for condition in &decl.conditions {
            self.guard(cx.number(condition, &self.slots)?);
        }
        let mut sequence = Sequence::new(cx, self.machine, &self.slots);
        sequence.block(body)?;
        let assembled = sequence.finish()?;
        if !assembled.emits.iter().all(|emit| emit.is_plain()) {
            let message = "code that is written after allocation names every output, and has no label or relocation";
            return Err(Diagnostic::new(Code::Operand, body.span, message).help("move those into a pseudo-instruction"));
        }
        assembled.guards.iter().for_each(|&guard| self.guard(guard));

        // An operand whose value is read must not turn out to be a symbol.
        let sources = assembled.emits.iter().flat_map(|emit| emit.operands);
        let computed =
            sources.filter_map(|source| if let Source::Immediate(number) = source { Some(number) } else { None });
        let mut read = Vec::new();
        for number in self.guards.iter().chain(computed) {
            visit_leaves(number, &mut |leaf| read.extend(if let Number::Value(at) = *leaf { Some(at) } else { None }));
        }
        for slot in read {
            let is_tested = self.tests.iter().any(|test| matches!(*test, OperandTest::Number { at, .. } if at == slot));
            if !is_tested && !self.slots.0[usize::from(slot)].1.number {
                self.tests.push(OperandTest::Number { at: slot, min: i64::MIN, max: i64::MAX, step: 1 });
            }
        }

        // Tests of numbers and of equality reject the most, and guards cost the most.
        self.tests.sort_by_key(|test| matches!(test, OperandTest::Among(..)));
        let tests = leak_all(self.tests.into_iter().chain(self.guards.into_iter().map(OperandTest::Guard)));
        let when = cx.bdds.and(self.when, assembled.when);
        let entry =
            MachineRule { origin: cx.sources.origin(decl.span), when: cx.export(when), tests, emits: assembled.emits };
        let rule = Rule { decl, when, slots: self.slots, entry };
        if cx.is_possible(when) { Ok(rule) } else { Err(rule.dead().note("no features allow it")) }
    }
}

impl Rule<'_> {
    pub fn dead(&self) -> Diagnostic {
        Diagnostic::new(Code::DeadMachineRule, self.decl.span, format!("this `{}` can never apply", self.decl.keyword))
    }
}

/// Where a guard holds whatever the slots hold.
pub(super) fn surely(cx: &Context, guard: &Number) -> Bdd {
    match (cx.number_variants(guard), *guard) {
        (Some(values), _) => cx.any(values.into_iter().filter(|&(_, value)| value != 0).map(|(when, _)| when)),
        (None, Number::Binary(Binary::Both, x, y)) => cx.bdds.and(surely(cx, x), surely(cx, y)),
        (None, Number::Binary(Binary::Either, x, y)) => cx.bdds.or(surely(cx, x), surely(cx, y)),
        (None, _) => Bdd::FALSE,
    }
}

pub(super) fn visit_leaves(number: &Number, visit: &mut impl FnMut(&Number)) {
    match *number {
        Number::Unary(_, x) => visit_leaves(x, visit),
        Number::Binary(_, x, y) => [x, y].into_iter().for_each(|part| visit_leaves(part, visit)),
        Number::Choose(test, yes, no) => [test, yes, no].into_iter().for_each(|part| visit_leaves(part, visit)),
        _ => visit(number),
    }
}
