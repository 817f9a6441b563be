//! All that follows from what an instruction `does`: its patterns, its effect, and how it passes control on.

use girih_tables::{ClassId, Control, Effect, Instruction, Op, OperandInfo, Parameter, Role};

use super::form::{Body, Rule, RuleKind};
use super::modifiers::as_argument;
use super::ops::Vocabulary;
use super::{Reader, any_of};
use crate::machine::{Def, Kind};
use crate::syntax::{Decl, Expr, ExprKind, Head, Name, Part};
use crate::{Code, Diagnostic, Result};

/// One `does`: the outputs that it sets, and to what.
pub(super) struct Statement<'a> {
    pub decl: &'a Decl,
    pub outputs: &'a [Expr],
    pub meaning: &'a Expr,
}

impl<'a> Statement<'a> {
    pub fn read(decl: &'a Decl) -> Result<Statement<'a>> {
        let head = decl.takes(&[Part::Values, Part::Condition])?.single()?;
        let (outputs, meaning) =
            if decl.values.is_empty() { (&[][..], head) } else { (head.elements(), decl.value()?) };
        Ok(Statement { decl, outputs, meaning })
    }

    /// Whether its meaning or its conditions have a name.
    pub fn mentions(&self, name: &str) -> bool {
        self.decl.conditions.iter().chain([self.meaning]).any(|expr| mentions(expr, name) > 0)
    }

    /// Whether a name stands where an op takes a symbol.
    pub fn takes_symbol(&self, words: &Vocabulary, name: &str) -> bool {
        nodes(self.meaning).into_iter().any(|(head, operands)| {
            let parameters = words.op(head.name).map_or(&[][..], |op| words.decl(op).info.operands);
            operands.iter().zip(parameters).any(|(operand, &kind)| kind == Parameter::Symbol && operand.is(name))
        })
    }
}

impl Reader<'_> {
    /// The patterns that select an instruction.
    pub(super) fn derived_patterns(&self, def: &Def) -> Result<Vec<Rule>> {
        let operands = &def.info.operands[..self.machine.required_operands(&def.info)];
        let (outputs, inputs) =
            operands.split_at(operands.iter().take_while(|operand| operand.role != Role::Use).count());
        let is_option = |expr: &Expr| self.options(def).any(|(_, name, _)| expr.is(name));
        let mut rules = vec![];
        for decl in def.does.iter().filter(|_| !def.unselected) {
            let Statement { decl, outputs: names, meaning } = Statement::read(decl)?;
            let is_implicit = |name: &Expr| {
                def.info.implicit_defs.iter().any(|it| name.is(self.machine.registers.list[it.index()].name))
            };
            if names.iter().any(is_implicit) {
                continue;
            }
            let position = |name: &Expr| {
                outputs.iter().position(|output| name.is(output.name)).ok_or_else(|| name.expected("an output"))
            };
            let positions = names.iter().map(position).collect::<Result<Vec<_>>>()?;
            let (mut settings, mut conditions) = (vec![], vec![]);
            for condition in &decl.conditions {
                as_argument(condition, is_option)
                    .map_or_else(|| conditions.push(condition.clone()), |it| settings.push(it));
            }
            if conditions.iter().chain([meaning]).flat_map(parts).any(is_option) {
                continue;
            }
            let instruction = self.application(def, inputs, meaning, settings)?;
            rules.extend(self.readings(RuleKind::Pattern, def.layer, meaning, inputs, &conditions, |left| {
                for (&ty, &position) in self.words.decl(left.op).info.results.iter().zip(&positions) {
                    left.require(any_of(ty, self.types_in(&outputs[position])), meaning.span);
                }
                left.require(self.cx.holds(def.when), def.name.span);
                Ok(vec![self.select(left, &instruction, Some(&positions))?])
            })?);
        }
        Ok(rules.into_iter().map(|rule| Rule { derived: true, ..rule }).collect())
    }

    /// The instruction on its own inputs, as a pattern would write it.
    fn application(&self, def: &Def, inputs: &[OperandInfo], meaning: &Expr, settings: Vec<Expr>) -> Result<Expr> {
        let operands = inputs.iter().map(|input| match mentions(meaning, input.name) {
            0 if let Some((_, value)) = def.chosen.iter().find(|(name, _)| name.text == input.name) => {
                Ok(value.clone())
            }
            0 if Kind::of(self.machine, input).target => Ok(Name { text: "taken", span: meaning.span }.into()),
            0 => {
                Err(Diagnostic::new(Code::Operand, meaning.span, format!("this does not say what `{}` is", input.name))
                    .help("`choose` it, or mark the instruction `unselected` and write a `pattern`"))
            }
            _ => Ok(Name { text: input.name, span: meaning.span }.into()),
        });
        Ok(Expr {
            kind: ExprKind::Node(def.name.into(), operands.chain(settings.into_iter().map(Ok)).collect::<Result<_>>()?),
            span: meaning.span,
        })
    }

    /// An instruction's entry in the tables, with what passes need to know of its meaning.
    pub(super) fn described(&self, def: &Def) -> Result<Instruction> {
        let statements = def.does.iter().map(Statement::read).collect::<Result<Vec<_>>>()?;
        let mut info =
            Instruction { effect: if statements.is_empty() { def.info.effect } else { Effect::Pure }, ..def.info };
        for (head, _) in statements.iter().flat_map(|statement| nodes(statement.meaning)) {
            let op = self.words.op(head.name)?;
            let effect = self.words.decl(op).info.effect;
            info.effect = info.effect.max(effect);
            let stops = (effect == Effect::Terminates).then_some(Control::Stops);
            info.control = control_of(op).or(stops).unwrap_or(info.control);
        }

        let inputs = || (0u8..).zip(info.operands).filter(|(_, operand)| operand.role == Role::Use);
        // Whether every statement uses two inputs only as the first operands of one node that passes a test.
        let always_paired = |x: &str, y: &str, may_scale: bool, accepts: &dyn Fn(Op) -> bool| {
            !statements.is_empty()
                && statements.iter().all(|Statement { meaning, .. }| {
                    let pairs = |(head, operands): (&Head, &[Expr])| {
                        let is_base = |operand: &Expr| operand.is(x) || may_scale && is_scaled(operand, x);
                        operands.iter().take(2).filter(|operand| is_base(operand) || operand.is(y)).count() == 2
                            && self.words.op(head.name).is_ok_and(accepts)
                    };
                    mentions(meaning, x) == 1 && mentions(meaning, y) == 1 && nodes(meaning).into_iter().any(pairs)
                })
        };
        // A wave's lanes share its stack pointer, which may count the bytes of them all.
        let has_wave = self.cx.description.all("wave").next().is_some();
        let can_be_base = |class: ClassId| !has_wave || self.machine.registers.classes[class.index()].per_wave;
        let registers = inputs().filter(|(_, operand)| operand.class.is_some_and(can_be_base));
        let mut pairs = registers
            .flat_map(|base| inputs().filter(|(_, operand)| operand.class.is_none()).map(move |offset| (base, offset)));
        let address =
            pairs.find(|((_, base), (_, offset))| always_paired(base.name, offset.name, has_wave, &|op| op == Op::ADD));
        let commutative = inputs().zip(inputs().skip(1)).next().is_some_and(|((_, x), (_, y))| {
            (x.class, x.also, x.immediate, None) == (y.class, y.also, y.immediate, x.modifiers.or(y.modifiers))
                && always_paired(x.name, y.name, false, &|op| self.words.decl(op).info.commutative)
        });
        let copies =
            matches!((&statements[..], inputs().next()), ([only], Some((1, input))) if only.meaning.is(input.name));
        Ok(Instruction { copies, address: address.map(|((base, _), (offset, _))| (base, offset)), commutative, ..info })
    }
}

/// How an op passes control on, if it is one that the runtime knows to.
fn control_of(op: Op) -> Option<Control> {
    Some(match op {
        Op::BRCOND => Control::Branches,
        Op::BR => Control::Jumps,
        Op::BR_TABLE | Op::INDIRECT_BR => Control::Dispatches,
        Op::RET | Op::TAIL_CALL | Op::TAIL_CALL_INDIRECT => Control::Leaves,
        Op::CALL | Op::CALL_INDIRECT => Control::Calls,
        _ => return None,
    })
}

/// Checks that a pattern for a terminator ends in an instruction which `does` the like: that is all that layout sees.
pub(super) fn check_exit(rule: &Rule, defs: &[Def]) -> Result<()> {
    let Some(needed) = control_of(rule.op).filter(|&control| control != Control::Calls) else { return Ok(()) };
    for arm in &rule.arms {
        let Body::Instructions { emits: [.., last], .. } = arm.body else { continue };
        let def = &defs[last.opcode.index()];
        if def.info.control != needed {
            let (name, op) = (def.name, Op::CORE[rule.op.index()]);
            return Err(Diagnostic::new(
                Code::Operand,
                name.span,
                format!("`{name}` does not say where control goes next"),
            )
            .related(arm.span, format!("it ends a block here, as a `{op}`"))
            .note("layout would take it to fall through, and lose the blocks that it leads to")
            .help(format!("add `does ({op} …);`")));
        }
    }
    Ok(())
}

/// Whether an expression is `(lshr name, …)`.
fn is_scaled(expr: &Expr, name: &str) -> bool {
    matches!(&expr.kind, ExprKind::Node(head, operands) if head.name.text == "lshr" && operands.first().is_some_and(|it| it.is(name)))
}

/// An expression and all that it contains.
fn parts(expr: &Expr) -> Vec<&Expr> {
    let children: Vec<&Expr> = match &expr.kind {
        ExprKind::Node(head, operands) | ExprKind::Call(head, operands) => {
            head.attributes.iter().chain(operands).collect()
        }
        ExprKind::Tuple(elements) => elements.iter().collect(),
        ExprKind::Unary(_, x) | ExprKind::Typed(x, _) | ExprKind::Bind(_, x) => vec![x],
        ExprKind::Binary(_, x, y) => vec![x, y],
        ExprKind::If { test, then, otherwise } => {
            [test, then].into_iter().chain(otherwise).map(|part| &**part).collect()
        }
        _ => vec![],
    };
    [expr].into_iter().chain(children.into_iter().flat_map(parts)).collect()
}

fn nodes(expr: &Expr) -> Vec<(&Head, &[Expr])> {
    parts(expr)
        .into_iter()
        .filter_map(
            |part| if let ExprKind::Node(head, operands) = &part.kind { Some((head, &operands[..])) } else { None },
        )
        .collect()
}

/// How many times an expression has a name.
pub(super) fn mentions(expr: &Expr, name: &str) -> usize {
    parts(expr).into_iter().filter(|part| part.is(name)).count()
}
