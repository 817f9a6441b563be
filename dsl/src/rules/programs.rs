//! Compiles each op's `means` and each instruction's `does` to a program that can be run.

use std::cell::RefCell;

use girih_tables::{
    Binary, ClassId, Expr as Number, Query, Register, RegisterClass, Role, Slot, Type, TypeExpr, TypeKind,
};

use super::does::{Statement, mentions};
use super::form::{Arm, Body, Bracket, FALSE, NO_TYPE, Obligation, OpDecl, RuleKind, TRUE, both, conjuncts, walk};
use super::instance::Instance;
use super::left::Left;
use super::modifiers::previous;
use super::names::{Binding, Names, Value};
use super::replay::Replay;
use super::{Reader, each_reading};
use crate::bdd::Bdd;
use crate::context::{Context, binary, choose, type_name, unary};
use crate::machine::Def;
use crate::semantics::{Access, Behaviour, Port, Program};
use crate::syntax::{self, Block, Decl, Expr, ExprKind, Head, Name, Part, Rewriter};
use crate::{Code, Diagnostic, Result, Span, intern, leak_all};

/// Something that a `does` leaves open, since as a pattern it matches several nodes.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    /// Which of its class's types the operand in a slot has.
    Type(Slot),
    /// The value of the attribute with a name.
    Attribute(&'static str),
    /// The address space of the access with an index.
    Space(usize),
}

impl Reader<'_> {
    /// The programs for the `means` of an op.
    pub(super) fn means(&self, op: &OpDecl, decl: &Decl) -> Result<&'static [Program]> {
        let (Some(clause), ExprKind::Call(head, parameters)) = (decl.optional("means")?, &decl.single()?.kind) else {
            return Ok(&[]);
        };
        let meaning = match &clause.result {
            Some(block) => clause.takes(&[Part::Result])?.exactly::<0>().map(|_| block)?,
            None => clause.takes(&[])?.single()?,
        };
        let names =
            |declared: &[Expr]| declared.iter().map(|expr| Ok(expr.typed()?.0.into())).collect::<Result<Vec<Expr>>>();
        let head = Head { name: head.name, types: vec![], attributes: names(&head.attributes)? };
        let root = Expr { kind: ExprKind::Node(head, names(parameters)?), span: decl.span };
        let types = op.info.results;
        let rules =
            self.readings(RuleKind::Legalize, decl.layer, &root, &[], &[], |left| self.rewrite(left, meaning, types))?;
        let arms = || rules.iter().flat_map(|rule| &rule.arms);
        let exists = if op.info.routine.is_some() { op.callable } else { self.cx.when(decl)? };
        arms().try_for_each(|arm| check_generic(self.cx, op, exists, arm))?;
        Ok(leak_all(arms().filter_map(|arm| program(TRUE, arm))))
    }

    /// The programs for what an instruction `does`.
    pub(super) fn behaviours(&self, def: &Def) -> Result<&'static [Behaviour]> {
        let mut behaviours: Vec<Behaviour> = vec![];
        for decl in &def.does {
            let (statement, first, mut mismatch) = (Statement::read(decl)?, behaviours.len(), None);
            each_reading(statement.meaning, |choices| {
                match self.behaviour(def, &statement, choices) {
                    Err(error) if error.code == Code::Mismatch => _ = mismatch.get_or_insert(error),
                    found => {
                        for behaviour in found? {
                            let condition = behaviour.program.condition;
                            if behaviours[first..].iter().all(|old| old.program.condition != condition) {
                                behaviours.push(behaviour);
                            }
                        }
                    }
                }
                Ok(())
            })?;
            mismatch.filter(|_| behaviours.len() == first).map_or(Ok(()), Err)?;
        }
        Ok(leak_all(behaviours))
    }

    /// A statement with one choice of all that it leaves open. It gives nothing if its conditions exclude that.
    fn behaviour(&self, def: &Def, statement: &Statement, choices: &mut Replay<Open>) -> Result<Vec<Behaviour>> {
        let mut left = Left::empty();
        let (inputs, outputs) = self.ports(def, statement, choices, &mut left)?;
        let mut meaning = self.modified(def, statement)?;
        let closer = Closer {
            reader: self,
            conditions: &statement.decl.conditions,
            state: RefCell::new((&mut left, choices, vec![])),
        };
        closer.expr(&mut meaning)?;
        let accesses = closer.state.into_inner().2;

        let is_open = |name| statement.mentions(name) || def.ignored.iter().any(|ignored| ignored.text == name);
        let mut condition = (self.options(def).filter(|&(_, name, _)| !is_open(name)))
            .map(|(at, _, default)| binary(Binary::Eq, Number::Value(at as Slot), Number::Literal(default.into())))
            .fold(TRUE, both);
        let env = left.env.with("self", Binding::Matched(Value { slot: 0, ty: NO_TYPE }));
        for written in &statement.decl.conditions {
            condition = both(condition, decide(self.cx.number(written, &Names::new(self.words, &env))?, &accesses));
        }
        for (input, value) in def.chosen.iter().filter(|(_, value)| is_space(value)) {
            let names = Names::new(self.words, &env);
            let slot = def.info.operands.iter().position(|operand| operand.name == input.text).unwrap_or_default();
            let space = decide(self.cx.number(value, &names)?, &accesses);
            condition = both(condition, binary(Binary::Eq, Number::Value(slot as Slot), space));
        }
        let mut asks_about_nodes = false;
        walk(&condition, &mut |part| asks_about_nodes |= matches!(part, Number::Query(..) | Number::Native(..)));
        let when = self.cx.bdds.and(def.when, possibly(self.cx, condition));
        if asks_about_nodes || !self.cx.is_possible(when) {
            return Ok(vec![]);
        }

        // A value that goes to no output is dropped.
        let types: Vec<TypeExpr> = outputs.iter().map(|output| output.ty).collect();
        if types.is_empty() {
            let (span, statements) = (meaning.span, vec![syntax::Statement::Effect(meaning)]);
            meaning = Expr { kind: ExprKind::Block(Block { statements, result: None }), span };
        }
        let (inputs, outputs, accesses) = (leak_all(inputs), leak_all(outputs), leak_all(accesses));
        let mut behaviours = vec![];
        for arm in self.rewrite(&left, &meaning, &types)? {
            let Some(program) = program(condition, &arm) else { continue };
            let when = self.cx.bdds.and(when, possibly(self.cx, program.condition));
            arm.obligations.iter().try_for_each(|obligation| check(self.cx, when, obligation))?;
            behaviours.push(Behaviour { program, inputs, outputs, accesses });
        }
        Ok(behaviours)
    }

    /// The registers that a statement reads and writes. Every input gets its name in `left`.
    fn ports(
        &self,
        def: &Def,
        statement: &Statement,
        choices: &mut Replay<Open>,
        left: &mut Left,
    ) -> Result<(Vec<Port>, Vec<Port>)> {
        let (info, registers) = (def.info, &self.machine.registers);
        let modifies = |name| {
            info.operands.iter().filter_map(|it| it.modifiers).any(|at| info.operands[usize::from(at)].name == name)
        };
        let is_read = |name| statement.mentions(name) || modifies(name);
        let whole = |slot: usize| self.whole_register(def, info.operands.get(slot)?).map(TypeExpr::Fixed);
        let mut port = |slot: usize, name: &str, register, class: ClassId| {
            let types = info.operands.get(slot).map_or_else(|| self.types_of(class), |operand| self.types_in(operand));
            let ty = whole(slot).unwrap_or_else(|| types[choices.choose(Open::Type(slot as Slot), types.len())]);
            let slot = slot as Slot;
            Port { slot, register, class, ty, raw: def.raw.iter().any(|raw| raw.text == name) }
        };
        let class_of = |register: Register| {
            let holds = |class: &RegisterClass| !class.types.is_empty() && class.members.contains(&register);
            registers.classes.iter().position(holds).map(|index| ClassId(index as u8))
        };
        let implicit = |(&register, is_input): (&Register, bool)| {
            (registers.list[register.index()].name, Some(register), class_of(register), is_input)
        };
        let places: Vec<_> = (info.operands.iter().map(|it| (it.name, None, it.class, it.role == Role::Use)))
            .chain(info.implicit_uses.iter().map(|register| implicit((register, true))))
            .chain(info.implicit_defs.iter().map(|register| implicit((register, false))))
            .collect();
        left.slots = places.len().max(1);

        let mut inputs = vec![];
        for (slot, &(name, register, class, _)) in places.iter().enumerate().filter(|(_, it)| it.3 && is_read(it.0)) {
            let binding = match (class, info.operands.get(slot)) {
                (Some(class), _) => {
                    inputs.push(port(slot, name, register, class));
                    Binding::Matched(Value { slot: slot as Slot, ty: inputs[inputs.len() - 1].ty })
                }
                (None, Some(_)) if statement.takes_symbol(self.words, name) => Binding::Symbol(slot as Slot),
                (None, Some(_)) => Binding::Immediate(slot as Slot),
                (None, None) => continue,
            };
            left.env = left.env.with(name, binding);
        }
        let outputs = statement.outputs.iter().map(|written| {
            let found = places.iter().enumerate().find(|(_, it)| !it.3 && written.is(it.0));
            let output = found.and_then(|(slot, &(name, register, class, _))| Some(port(slot, name, register, class?)));
            output.ok_or_else(|| written.expected("an output"))
        });
        let outputs: Vec<Port> = outputs.collect::<Result<_>>()?;
        for &port in outputs.iter().filter(|port| whole(port.slot.into()).is_some()) {
            let value = Binding::Matched(Value { slot: port.slot, ty: port.ty });
            left.env = left.env.with(previous(places[usize::from(port.slot)].0), value);
            inputs.push(port);
        }
        Ok((inputs, outputs))
    }
}

/// Gives a value to each attribute and access that a `does` leaves open.
struct Closer<'a> {
    reader: &'a Reader<'a>,
    conditions: &'a [Expr],
    state: RefCell<(&'a mut Left, &'a mut Replay<Open>, Vec<Access>)>,
}

impl Closer<'_> {
    fn close(&self, op: &OpDecl, bracket: Bracket, Name { text, span }: Name) -> Name {
        let (left, choices, accesses) = &mut *self.state.borrow_mut();
        match bracket {
            Bracket::Attribute(index) => {
                let values = op.info.attributes[usize::from(index)];
                if text == "_" {
                    return Name { text: values[values.len() - 1], span };
                }
                if !values.contains(&text) && left.env.get(text).is_none() {
                    // Readings that no condition tells apart would be merged anyway.
                    let options =
                        if self.conditions.iter().any(|it| mentions(it, text) > 0) { values.len() } else { 1 };
                    let value = Number::Literal(choices.choose(Open::Attribute(text), options) as i128);
                    left.env = left.env.with(text, Binding::Attribute(value, values));
                }
                Name { text, span }
            }
            Bracket::Access(_) if self.reader.cx.space_of_access(text).is_some() || left.env.get(text).is_some() => {
                Name { text, span }
            }
            Bracket::Access(_) => {
                let (index, spaces, is_named) =
                    (accesses.len(), &self.reader.cx.spaces, text != "_" && text != "aligned");
                let space = if is_named { choices.choose(Open::Space(index), spaces.len()) } else { 0 };
                accesses.push(Access { space: space as u8, aligned: text == "aligned" });
                left.pointers.push(spaces[space].pointer);
                let text = if is_named { text } else { intern(&format!("access {index}")) };
                // Only its space is decided here, so any type that can be aligned serves.
                let memory = TypeExpr::Fixed(Type::I8);
                left.env = left.env.with(text, Binding::Access { slot: 0, index: index as u8, memory });
                Name { text, span }
            }
        }
    }
}

impl Rewriter for Closer<'_> {
    fn value(&self, _: Name) -> Option<Expr> {
        None
    }

    fn head(&self, head: &mut Head) -> Result<()> {
        let words = self.reader.words;
        let Some(op) = words.find(head.name).map(|op| words.decl(op)) else { return Ok(()) };
        if head.attributes.is_empty() {
            head.attributes = vec![Name { text: "_", ..head.name }.into(); op.brackets.len()];
        }
        for (written, &(_, bracket)) in head.attributes.iter_mut().zip(&op.brackets) {
            if let Ok(name) = written.name() {
                *written = self.close(op, bracket, name).into();
            }
        }
        Ok(())
    }
}

/// Whether an expression is `space(m)`. An input that is chosen so tells which memory the instruction reaches.
fn is_space(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(head, _) if head.name.text == "space")
}

/// A condition with all that it asks about accesses answered.
fn decide(condition: Number, accesses: &[Access]) -> Number {
    let part = |part: &Number| decide(*part, accesses);
    match condition {
        Number::Query(Query::Space(index), 0) => Number::Literal(accesses[usize::from(index)].space.into()),
        Number::Query(Query::Alignment(_), 0) => Number::Literal(Type::MAX_BITS.into()),
        Number::Unary(function, x) => unary(function, part(x)),
        Number::Binary(function, x, y) => binary(function, part(x), part(y)),
        Number::Choose(test, yes, no) => choose(part(test), part(yes), part(no)),
        _ => condition,
    }
}

/// The features under which a condition may hold.
fn possibly(cx: &Context, condition: Number) -> Bdd {
    let decided = conjuncts(condition).into_iter().filter_map(|part| cx.number_variants(&part));
    let holds = decided.map(|values| cx.any(values.into_iter().filter(|&(_, value)| value != 0).map(|(when, _)| when)));
    holds.fold(Bdd::TRUE, |all, next| cx.bdds.and(all, next))
}

fn program(condition: Number, arm: &Arm) -> Option<Program> {
    let condition = arm.guards.iter().fold(condition, |all, guard| both(all, guard.test));
    match arm.body {
        Body::Nodes(body) if condition != FALSE => Some(Program { condition, body }),
        _ => None,
    }
}

/// Checks an obligation, as far as features decide its types.
fn check(cx: &Context, when: Bdd, Obligation { found, expected, span }: &Obligation) -> Result<()> {
    let (Some(found), Some(expected)) = (cx.type_variants(*found), cx.type_variants(expected[0])) else {
        return Ok(());
    };
    for (&(found_when, found), &(expected_when, expected)) in
        found.iter().flat_map(|found| expected.iter().map(move |expected| (found, expected)))
    {
        let differs = if found == expected { Bdd::FALSE } else { cx.bdds.and(found_when, expected_when) };
        cx.ensure(when, cx.bdds.not(differs), || mismatch(expected, found, *span))?;
    }
    Ok(())
}

/// Checks that an arm of a `means` is well typed for some values of its op's variables. Running it checks the rest.
fn check_generic(cx: &Context, op: &OpDecl, exists: Bdd, arm: &Arm) -> Result<()> {
    let when = arm.guards.iter().fold(exists, |all, guard| cx.bdds.and(all, possibly(cx, guard.test)));
    let (mut choices, mut first) = (Replay::default(), None);
    loop {
        let types = (op.info.variables.iter().enumerate()).map(|(index, &(_, kind))| {
            let samples = samples(cx, kind);
            samples[choices.choose(index, samples.len())]
        });
        let instance = Instance { info: &op.info, types: &types.collect::<Vec<_>>() };
        let checked = arm.obligations.iter().try_for_each(|&Obligation { found, ref expected, span }| {
            check(cx, when, &Obligation { found: instance.ty(found), expected: vec![instance.ty(expected[0])], span })
        });
        let Err(error) = checked else { return Ok(()) };
        let error = first.get_or_insert(error);
        if !choices.advance() {
            return Err(error.clone());
        }
    }
}

/// A few types of a kind.
fn samples(cx: &Context, kind: TypeKind) -> Vec<TypeExpr> {
    let ints = [Type::I32, Type::I64, Type::int(16), Type::I8, Type::I1].into_iter().filter(|_| kind.int);
    let lanes = ints.chain(Type::FLOATS.into_iter().filter(|_| kind.float));
    let fixed = lanes.map(|lane| TypeExpr::Fixed(lane.with_lanes(if kind.scalar { 0 } else { 2 })));
    fixed.chain((kind.int && kind.scalar).then_some(cx.spaces[0].pointer)).collect()
}

fn mismatch(expected: Type, found: Type, span: Span) -> Diagnostic {
    Diagnostic::new(Code::Mismatch, span, format!("expected {}, found {}", type_name(expected), type_name(found)))
}
