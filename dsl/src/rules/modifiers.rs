//! What options and modifiers add to a `does`.

use girih_tables::{Modifier, OperandInfo, Role, Type};

use super::Reader;
use super::does::Statement;
use super::ops::Vocabulary;
use crate::context::{Context, type_name};
use crate::machine::{Def, Machine};
use crate::syntax::{BinaryOp, Expr, ExprKind, Head, Name, Rewriter};
use crate::{Result, Span, intern, leak_all};

/// Gives each modifier its op.
pub(super) fn resolve(cx: &Context, words: &Vocabulary, machine: &mut Machine) -> Result<()> {
    for immediate in machine.immediates.list.iter_mut().filter(|kind| !kind.modifiers.is_empty()) {
        let clauses = cx.description.all("immediate").filter(|decl| decl.head[0].is(immediate.name));
        let resolved = immediate.modifiers.iter().zip(clauses.flat_map(|decl| decl.all("modifier")));
        let resolved = resolved.map(|(&modifier, clause)| match clause.head[0].name()? {
            name if name.text == Modifier::UPPER => Ok(modifier),
            name => Ok(Modifier { op: Some(words.op(name)?), ..modifier }),
        });
        immediate.modifiers = leak_all(resolved.collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}

/// The name under which a `does` knows what an output's register held before.
pub(super) fn previous(output: &str) -> &'static str {
    intern(&format!("previous {output}"))
}

impl Reader<'_> {
    fn modifiers(&self, def: &Def, operand: &OperandInfo) -> &'static [Modifier] {
        let kind = operand.modifiers.and_then(|at| def.info.operands[usize::from(at)].immediate);
        kind.map_or(&[], |kind| self.machine.immediates.list[kind.index()].modifiers)
    }

    /// The type of the whole register, if an operand may be either half of it.
    pub(super) fn whole_register(&self, def: &Def, operand: &OperandInfo) -> Option<Type> {
        let has_halves = self.modifiers(def, operand).first().is_some_and(|modifier| modifier.op.is_none());
        has_halves.then(|| Type::int(2 * operand.ty.bits()))
    }

    /// A statement's meaning, with every operand's modifiers applied as their bits say.
    pub(super) fn modified(&self, def: &Def, statement: &Statement) -> Result<Expr> {
        let (mut meaning, span) = (statement.meaning.clone(), statement.meaning.span);
        let name = |text| Expr::from(Name { text, span });
        let (mut inputs, mut output) = (Substitution(vec![]), None);
        for operand in def.info.operands {
            let Some(at) = operand.modifiers else { continue };
            let (bits, ty) = (name(def.info.operands[usize::from(at)].name), name(intern(&type_name(operand.ty))));
            if operand.role != Role::Use {
                output = output
                    .or(matches!(statement.outputs, [only] if only.is(operand.name)).then_some((operand, bits, ty)));
                continue;
            }
            let apply = |value: Expr, (bit, modifier): (i128, &Modifier)| match modifier.op {
                None => call("register_half", [value, bits.clone(), ty.clone()], span),
                Some(_) => {
                    let changed = Expr {
                        kind: ExprKind::Node(Name { text: modifier.name, span }.into(), vec![value.clone()]),
                        span,
                    };
                    call("if_bit", [bits.clone(), number(bit, span), changed, value], span)
                }
            };
            inputs.0.push((operand.name, (0..).zip(self.modifiers(def, operand)).fold(name(operand.name), apply)));
        }
        inputs.expr(&mut meaning)?;
        Ok(match output {
            Some((operand, bits, ty)) => {
                call("with_register_half", [name(previous(operand.name)), meaning, bits, ty], span)
            }
            None => meaning,
        })
    }

    /// The options of an instruction that are no modifiers, with their defaults.
    pub(super) fn options(&self, def: &Def) -> impl Iterator<Item = (usize, &'static str, i64)> {
        let operands = def.info.operands;
        let plain = (0..).zip(operands).filter(|&(at, _)| operands.iter().all(|it| it.modifiers != Some(at as u8)));
        plain.filter_map(|(at, operand)| Some((at, operand.name, self.machine.default_of(operand)?)))
    }
}

/// A condition `option == value` as the argument that sets the option.
pub(super) fn as_argument(condition: &Expr, is_option: impl Fn(&Expr) -> bool) -> Option<Expr> {
    let ExprKind::Binary(BinaryOp::Eq, option, value) = &condition.kind else { return None };
    is_option(option).then(|| Expr { kind: ExprKind::Assign(option.clone(), value.clone()), span: condition.span })
}

fn call<const N: usize>(text: &'static str, arguments: [Expr; N], span: Span) -> Expr {
    Expr { kind: ExprKind::Call(Head::from(Name { text, span }), arguments.into()), span }
}

fn number(value: i128, span: Span) -> Expr {
    Expr { kind: ExprKind::Number { value, bits: None }, span }
}

struct Substitution(Vec<(&'static str, Expr)>);

impl Rewriter for Substitution {
    fn value(&self, wanted: Name) -> Option<Expr> {
        self.0.iter().find(|(name, _)| *name == wanted.text).map(|(_, value)| value.clone())
    }
}
