//! Sequences of instructions, as expansions, frames and peepholes write them:
//! `{ top: let t = (LR_W p); (BNE t, x, top); }`.

use girih_tables::{ClassId, Emit, Expr as Number, Immediate, ImmediateId, OperandInfo, Role, Slot, Source, TypeExpr};

use super::{Immediates, Machine, acceptance};
use crate::bdd::Bdd;
use crate::context::{Context, Scope};
use crate::syntax::{Block, Expr, ExprKind, Head, Name, Statement, count};
use crate::{Code, Diagnostic, Result, Span, leak_all};

/// What a slot may hold when a sequence is made. The sequence has to be right for each possibility.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kind {
    /// A register of this class.
    pub class: Option<ClassId>,
    /// A register of this class.
    pub also: Option<ClassId>,
    /// An operand of this kind of immediate, which may be a symbol through one of its relocations.
    pub immediate: Option<ImmediateId>,
    /// Any number.
    pub number: bool,
    /// A symbol, for the sequence to apply a relocation to.
    pub symbol: bool,
    /// A block.
    pub target: bool,
}

impl Kind {
    /// What an operand of an instruction may be.
    pub fn of(machine: &Machine, operand: &OperandInfo) -> Kind {
        let symbol = operand.immediate == Some(Immediates::SYMBOL);
        let target = operand.immediate.is_some_and(|id| machine.immediates.list[id.index()].is_target);
        let immediate = operand.immediate.filter(|_| !symbol && !target);
        Kind { class: operand.class, also: operand.also, immediate, number: false, symbol, target }
    }

    fn may_be_number(self) -> bool {
        self.number || self.immediate.is_some()
    }
}

/// The name and kind of each slot. As a scope, it gives the value of each that can only be a number.
#[derive(Clone, Debug, Default)]
pub struct Slots(pub Vec<(&'static str, Kind)>);

impl Slots {
    /// The first slot that an expression names.
    pub fn find(&self, expr: &Expr) -> Option<(Slot, Kind)> {
        (0..=Slot::MAX).zip(&self.0).find(|(_, (name, _))| expr.is(name)).map(|(slot, &(_, kind))| (slot, kind))
    }
}

impl Scope for Slots {
    fn number(&self, _: &Context, expr: &Expr) -> Option<Result<Number>> {
        let (slot, kind) = self.find(expr)?;
        let is_number = kind.may_be_number() && kind.class.is_none();
        Some(if is_number { Ok(Number::Value(slot)) } else { Err(misfit(expr, kind, "a number")) })
    }
}

/// A finished sequence.
#[derive(Debug)]
pub struct Assembled {
    /// Its instructions.
    pub emits: &'static [Emit],
    /// Where they all exist, and the features leave their immediates in range.
    pub when: Bdd,
    /// What has to hold of the slots for its immediates to be in range.
    pub guards: Vec<Number>,
    /// The parts of `when` and the guards, each with its place and with what is wrong if it fails.
    needs: Vec<(Bdd, Span, String)>,
}

impl Assembled {
    /// Checks that the sequence can be made wherever `when` holds, whatever its slots hold.
    pub fn ensure(&self, cx: &Context, when: Bdd) -> Result<()> {
        self.needs.iter().try_for_each(|(needed, span, problem)| {
            cx.ensure(when, *needed, || Diagnostic::new(Code::Operand, *span, problem))
        })
    }
}

/// The selection pattern that a sequence is the right side of, whose names are nodes and not slots.
pub trait Host: Scope {
    /// If an expression is one of its names or forms: the operand that it is, unless it does not fit.
    fn operand(&self, expr: &Expr, wanted: &OperandInfo) -> Option<Option<Source>>;

    /// Whether an expression is one of its names, which hide those of registers.
    fn binds(&self, expr: &Expr) -> bool;

    /// A number in a register of a class.
    fn materialize(&self, number: Number, class: ClassId) -> Option<Source>;
}

/// Compiles a sequence.
pub struct Sequence<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    slots: &'a Slots,
    host: Option<&'a dyn Host>,
    emits: Vec<Emit>,
    /// The class of each temporary.
    temporaries: Vec<ClassId>,
    /// What each `let` in scope names.
    locals: Vec<(&'static str, Local)>,
    /// Each label with its position, once that is known. Until the end, a [`Source::Label`] has an index into this.
    labels: Vec<(Name, u8)>,
    result: Assembled,
}

#[derive(Clone)]
enum Local {
    Output(Source),
    Number(Number),
}

impl Scope for Sequence<'_> {
    fn number(&self, cx: &Context, expr: &Expr) -> Option<Result<Number>> {
        match self.local(expr) {
            Some(Local::Number(number)) => Some(Ok(number)),
            Some(Local::Output(_)) => Some(Err(expr.expected("a number").label("this is a register"))),
            None => self.slots.number(cx, expr).or_else(|| self.host?.number(cx, expr)),
        }
    }

    fn ty(&self, cx: &Context, expr: &Expr) -> Option<Result<TypeExpr>> {
        self.host?.ty(cx, expr)
    }
}

impl<'a> Sequence<'a> {
    /// An empty sequence over these slots.
    pub fn new(cx: &'a Context<'a>, machine: &'a Machine, slots: &'a Slots) -> Self {
        let result = Assembled { emits: &[], when: Bdd::TRUE, guards: Vec::new(), needs: Vec::new() };
        Sequence {
            cx,
            machine,
            slots,
            host: None,
            emits: vec![],
            temporaries: vec![],
            locals: vec![],
            labels: vec![],
            result,
        }
    }

    /// The same, as the right side of a pattern. There an instruction lists only its inputs.
    pub fn within(self, host: &'a dyn Host) -> Self {
        Sequence { host: Some(host), ..self }
    }

    /// The class of a temporary.
    pub fn class_of(&self, source: Source) -> Option<ClassId> {
        if let Source::Temporary(index) = source { self.temporaries.get(usize::from(index)).copied() } else { None }
    }

    /// Adds a block or one instruction, and gives the outputs of the result, which may also name earlier outputs.
    ///
    /// An instruction lists all its operands, or all but the inputs that are tied, or only its inputs.
    pub fn block(&mut self, expr: &Expr) -> Result<Vec<Source>> {
        let (statements, result) = match &expr.kind {
            ExprKind::Node(head, operands) => return self.instruction(head, operands),
            ExprKind::Block(Block { statements, result }) => (statements, result),
            _ => {
                let output =
                    |name| if let Some(Local::Output(source)) = self.local(name) { Some(source) } else { None };
                let outputs: Option<_> = expr.elements().iter().map(output).collect();
                return outputs.ok_or_else(|| expr.expected("an instruction, or a block of them"));
            }
        };
        for statement in statements {
            if let Statement::Label(name) = *statement {
                if let Some((first, _)) = self.labels.iter().find(|(old, _)| old.text == name.text) {
                    return Err(Diagnostic::duplicate("label", name.text, name.span, first.span));
                }
                self.labels.push((name, 0));
            }
        }
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        result.as_ref().map_or(Ok(Vec::new()), |result| self.block(result))
    }

    /// Ends the sequence.
    pub fn finish(self) -> Result<Assembled> {
        let place = |&operand: &Source| match operand {
            Source::Label(label, relocation) => Source::Label(self.labels[usize::from(label)].1, relocation),
            _ => operand,
        };
        let emits = self.emits.iter().map(|emit| Emit { operands: leak_all(emit.operands.iter().map(place)), ..*emit });
        Ok(Assembled { emits: leak_all(emits), ..self.result })
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Effect(effect) => _ = self.block(effect)?,
            Statement::Label(name) => {
                let position = self.emits.len() as u8;
                self.labels.iter_mut().filter(|(label, _)| label.text == name.text).for_each(|(_, at)| *at = position);
            }
            Statement::Let { names, ty: None, value } => {
                let values = match value.kind {
                    ExprKind::Node(..) => self.block(value)?.into_iter().map(Local::Output).collect(),
                    _ => vec![Local::Number(self.cx.number(value, self)?)],
                };
                if values.len() != names.len() {
                    return Err(Diagnostic::new(
                        Code::Arity,
                        value.span,
                        format!("this gives {}", count(values.len(), "value")),
                    ));
                }
                self.locals.extend(names.iter().map(|name| name.text).zip(values));
            }
            Statement::Let { ty: Some(ty), .. } => return Err(ty.expected("no type: an output has its instruction's")),
            Statement::Loop { span, .. } => {
                return Err(Diagnostic::new(Code::Mismatch, *span, "instructions loop by branching to a label"));
            }
        }
        Ok(())
    }

    fn instruction(&mut self, head: &Head, written: &[Expr]) -> Result<Vec<Source>> {
        let (name, opcode) = (head.name, self.machine.opcode(head.name)?);
        let def = &self.machine.defs[opcode.index()];
        if let Some(extra) = head.types.first().or(head.attributes.first()) {
            return Err(Diagnostic::new(Code::Mismatch, extra.span, "an instruction has only operands"));
        }
        let (all, options) = def.info.operands.split_at(self.machine.required_operands(&def.info));
        let (written, settings) = self.machine.settings(def, written)?;
        let outputs = all.iter().take_while(|operand| operand.role != Role::Use).count();
        let tie = |input: usize| all.iter().position(|output| output.role == Role::TiedDef(input as u8));
        let untied = (0..all.len()).filter(|&index| tie(index).is_none()).count();
        let counts = [all.len() - outputs, untied, all.len()];
        if !counts[..if self.host.is_some() { 1 } else { 3 }].contains(&written.len()) {
            let names: Vec<_> = all.iter().map(|operand| operand.name).collect();
            let message =
                format!("`{name}` has {} and {}", count(outputs, "output"), count(all.len() - outputs, "input"));
            return Err(Diagnostic::new(Code::Arity, name.span, message)
                .note(format!("its operands are: {}", names.join(", "))));
        }
        let names_outputs = self.host.is_none() && written.len() >= untied;
        let omits_ties = names_outputs && written.len() == untied;
        let (mut operands, mut written) = (Vec::new(), written.iter());
        for (index, operand) in all.iter().enumerate() {
            let source = match (tie(index), operand.class) {
                (Some(output), _) if omits_ties => operands[output],
                (_, Some(class)) if index < outputs && !names_outputs => {
                    self.temporaries.push(class);
                    Source::Temporary((self.temporaries.len() - 1) as u8)
                }
                _ if def.info.regroups.is_some() => {
                    self.part(written.next().expect("the count was checked"), operand)?
                }
                _ => self.operand(written.next().expect("the count was checked"), operand)?,
            };
            if names_outputs && tie(index).is_some_and(|output| operands[output] != source) {
                let message = format!("`{name}` reads and writes `{}`, so both have to be one register", operand.name);
                return Err(Diagnostic::new(Code::Operand, name.span, message));
            }
            operands.push(source);
        }
        for (option, setting) in options.iter().zip(settings) {
            let default = Source::Immediate(Number::Literal(self.machine.default_of(option).unwrap_or(0).into()));
            operands.push(setting.map_or(Ok(default), |value| self.operand(value, option))?);
        }
        self.machine.check_reads(def, &operands, name.span)?;
        if self.emits.len().max(self.temporaries.len()).max(self.labels.len()) >= u8::MAX.into() {
            return Err(Diagnostic::new(Code::Limit, name.span, "this sequence is too long"));
        }
        self.need(def.when, name.span, format!("`{name}` may not exist here"));
        if def.info.regroups.is_some() {
            self.follow_banks(&operands);
        }
        let results = operands[..outputs].to_vec();
        self.emits.push(Emit { opcode, operands: leak_all(operands) });
        Ok(results)
    }

    /// An input of an instruction that regroups, which may be in either bank.
    fn part(&mut self, expr: &Expr, wanted: &OperandInfo) -> Result<Source> {
        let class = wanted.class.and_then(|class| self.machine.registers.lane_counterpart(class)).or(wanted.class);
        self.operand(expr, &OperandInfo { class, ..*wanted })
    }

    /// Gives each lane its own output of such an instruction, if it has its own of any input.
    fn follow_banks(&mut self, operands: &[Source]) {
        let registers = &self.machine.registers;
        let mut classes = operands[1..].iter().filter_map(|&input| self.class_of(input));
        if classes.any(|class| !registers.classes[class.index()].per_wave)
            && let Source::Temporary(output) = operands[0]
        {
            let class = &mut self.temporaries[usize::from(output)];
            *class = registers.lane_counterpart(*class).unwrap_or(*class);
        }
    }

    fn need(&mut self, when: Bdd, span: Span, problem: String) {
        self.result.when = self.cx.bdds.and(self.result.when, when);
        self.result.needs.push((when, span, problem));
    }

    fn local(&self, expr: &Expr) -> Option<Local> {
        self.locals.iter().rfind(|(name, _)| expr.is(name)).map(|(_, local)| local.clone())
    }

    fn label(&self, expr: &Expr) -> Option<u8> {
        self.labels.iter().position(|(name, _)| expr.is(name.text)).map(|index| index as u8)
    }

    fn operand(&mut self, expr: &Expr, wanted: &OperandInfo) -> Result<Source> {
        let registers = &self.machine.registers;
        let immediate = wanted.immediate.map(|id| self.machine.immediates.list[id.index()]);
        let names = wanted
            .class
            .map(|class| registers.classes[class.index()].name)
            .into_iter()
            .chain(immediate.map(|kind| kind.name));
        let wants = format!("`{}`", names.collect::<Vec<_>>().join(" | "));
        let wrong = || Diagnostic::new(Code::Operand, expr.span, format!("expected {wants} for `{}`", wanted.name));
        if let Some(source) =
            self.host.filter(|_| self.local(expr).is_none()).and_then(|host| host.operand(expr, wanted))
        {
            return source.ok_or_else(wrong);
        }
        let register = match (self.local(expr), self.slots.find(expr), &expr.kind) {
            (Some(Local::Output(source)), ..) => Some(source),
            (Some(Local::Number(_)), ..) => None,
            _ if self.host.is_some_and(|host| host.binds(expr)) => None,
            (_, Some((slot, kind)), _) => return self.slot(expr, slot, kind, wanted, &wants),
            (.., ExprKind::Node(..)) => {
                Some(*self.block(expr)?.first().ok_or_else(|| wrong().label("this has no output"))?)
            }
            (.., ExprKind::Name(name)) if wanted.class.is_some() => registers.find_register(name).map(Source::Register),
            _ => None,
        };
        match (register, wanted.class, immediate) {
            (Some(source), Some(_), _) if self.is_register_for(source, wanted) => Ok(source),
            (None, _, Some(kind)) => self.immediate(expr, &kind)?.ok_or_else(wrong),
            (None, Some(class), None) if let Some(host) = self.host => {
                host.materialize(self.cx.number(expr, self)?, class).ok_or_else(wrong)
            }
            _ => Err(wrong()),
        }
    }

    fn is_register_for(&self, source: Source, wanted: &OperandInfo) -> bool {
        let fits = |own: ClassId| {
            [wanted.class, wanted.also].into_iter().flatten().any(|class| self.machine.registers.is_within(own, class))
        };
        match source {
            Source::Slot(slot) => {
                let kind = self.slots.0[usize::from(slot)].1;
                kind.class.is_some_and(fits) && kind.also.is_none_or(fits)
            }
            Source::Register(register) => self.machine.registers.of_operand(wanted).any(|it| it == register),
            _ => wanted.class.is_some_and(|class| self.is_of_class(source, class)),
        }
    }

    fn is_of_class(&self, source: Source, class: ClassId) -> bool {
        let registers = &self.machine.registers;
        match source {
            // Whoever assigns a temporary keeps it within the classes of all its uses.
            Source::Temporary(index) => {
                let own = self.temporaries[usize::from(index)];
                // Selection copies a scalar to the lanes that need it.
                let spreads = self.host.is_some()
                    && registers.lane_counterpart(own) == Some(registers.classes[class.index()].root);
                registers.is_within(own, class) || registers.is_within(class, own) || spreads
            }
            _ => false,
        }
    }

    /// Passes on what a slot holds, which has to fit whichever of its possibilities it is.
    fn slot(&mut self, expr: &Expr, slot: Slot, kind: Kind, wanted: &OperandInfo, wants: &str) -> Result<Source> {
        let (taken, immediate) =
            (Kind::of(self.machine, wanted), wanted.immediate.map(|id| self.machine.immediates.list[id.index()]));
        let relocations = self.kind_of(slot).map_or(&[][..], |own| own.relocations);
        let fits = (kind.class.is_none() || self.is_register_for(Source::Slot(slot), wanted))
            && (kind.class.is_none()
                || kind.immediate.is_none_or(|own| self.machine.immediates.is_within(own, wanted.immediate)))
            && (!kind.may_be_number() || taken.immediate.is_some())
            && (!kind.symbol || taken.symbol)
            && (!kind.target || taken.target)
            && relocations.iter().all(|own| immediate.is_some_and(|kind| kind.relocations.contains(own)));
        if !fits {
            return Err(misfit(expr, kind, &format!("{wants} for `{}`", wanted.name)));
        }
        if let Some(immediate) = immediate.filter(|_| kind.may_be_number() && kind.class.is_none()) {
            self.check_range(expr, Number::Value(slot), &immediate)?;
        }
        Ok(match immediate.and_then(|kind| kind.relocations.first()) {
            Some(&bare) if kind.symbol => Source::Symbol(slot, bare),
            _ if kind.number => Source::Immediate(Number::Value(slot)),
            _ => Source::Slot(slot),
        })
    }

    /// A label, a relocated symbol, a named value or a number, if the immediate can be that.
    fn immediate(&mut self, expr: &Expr, kind: &Immediate) -> Result<Option<Source>> {
        if let Some(label) = self.label(expr) {
            return Ok(kind.is_target.then_some(Source::Label(label, None)));
        }
        if let ExprKind::Call(head, arguments) = &expr.kind
            && let (Some(relocation), [argument]) = (self.machine.find_relocation(head.name.text), &arguments[..])
        {
            let source = match (self.label(argument), self.slots.find(argument)) {
                (Some(label), _) => Source::Label(label, Some(relocation)),
                (_, Some((slot, kind))) if kind.symbol || kind.target => Source::Symbol(slot, relocation),
                _ => return Err(argument.expected("a symbol or a label")),
            };
            return Ok(kind.relocations.contains(&relocation).then_some(source));
        }
        let number = match kind.names.iter().find(|(_, name)| expr.is(name)) {
            Some(&(value, _)) => Number::Literal(value.into()),
            None => self.cx.number(expr, self)?,
        };
        self.check_range(expr, number, kind)?;
        Ok(Some(Source::Immediate(number)))
    }

    fn kind_of(&self, slot: Slot) -> Option<Immediate> {
        let (_, kind) = self.slots.0.get(usize::from(slot))?;
        kind.immediate.filter(|_| !kind.number).map(|id| self.machine.immediates.list[id.index()])
    }

    fn check_range(&mut self, expr: &Expr, number: Number, kind: &Immediate) -> Result<()> {
        let guard = acceptance(kind, number, &|slot| self.kind_of(slot));
        let when = match self.cx.number_variants(&guard) {
            Some(tests) => self.cx.any(tests.into_iter().filter(|&(_, test)| test != 0).map(|(when, _)| when)),
            None => {
                self.result.guards.push(guard);
                self.result.needs.push((Bdd::FALSE, expr.span, format!("this may not be a value of `{}`", kind.name)));
                return Ok(());
            }
        };
        let problem = format!("this is not a value of `{}`", kind.name);
        if !self.cx.is_possible(when) {
            return Err(Diagnostic::new(Code::OutOfRange, expr.span, problem));
        }
        self.need(when, expr.span, problem);
        Ok(())
    }
}

/// The error for a slot that may hold something other than what its place needs.
fn misfit(expr: &Expr, kind: Kind, wanted: &str) -> Diagnostic {
    let error = Diagnostic::new(Code::Operand, expr.span, format!("expected {wanted}"));
    match kind {
        Kind { class: Some(_), .. } if kind.may_be_number() => {
            error.label("this may be a register or an immediate").help("narrow it to one where it is matched")
        }
        Kind { class: Some(_), .. } => error.label("this may be another register"),
        Kind { symbol: true, .. } => error.label("this is a symbol").help("apply a relocation to it"),
        Kind { target: true, .. } => error.label("this is a block"),
        _ => error.label("this is another kind of immediate"),
    }
}
