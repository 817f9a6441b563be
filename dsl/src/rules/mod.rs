//! The rule half of a description: ops, and the rules that rewrite and select them.
//!
//! This module brings them to one normal [`form`], which the [planner](crate::plan) then checks and orders.

mod banks;
mod calls;
mod does;
pub mod form;
mod holding;
mod instance;
mod intrinsics;
mod left;
mod modifiers;
mod names;
mod nodes;
mod operands;
mod ops;
mod programs;
mod replay;
mod right;
mod select;
#[cfg(test)]
pub(crate) mod tests;
#[cfg(test)]
mod walk;

use girih_tables::{ClassId, Convention, Expr as Number, Intrinsic, Op, OpInfo, OperandInfo, Plan, TypeExpr, Unary};

use self::form::{Arm, Body, FALSE, Held, MAX_GUARDS, Rule, RuleKind, Rulebook, either};
use self::intrinsics::lists_intrinsics;
use self::left::{Left, Matcher};
use self::names::Names;
use self::ops::Vocabulary;
pub use self::replay::Replay;
use self::right::Builder;
use crate::catalog::Example;
use crate::context::{Context, unary};
use crate::machine::Machine;
use crate::semantics::Semantics;
use crate::syntax::{Decl, Expr, Layer, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all, plan};

/// The top-level keywords that this half reads.
pub const KEYWORDS: &[&str] = &["enum", "op", "routine", "type", "hook", "legalize", "combine", "pattern", "refuse"];

const KINDS: [RuleKind; 4] = [RuleKind::Legalize, RuleKind::Refuse, RuleKind::Combine, RuleKind::Pattern];
/// The most readings that one left side or one right side may have.
const MAX_READINGS: usize = 256;

/// The tables of the rule half.
pub struct Rules {
    /// Ops by [`Op`].
    pub ops: &'static [OpInfo],
    /// The intrinsics, sorted by name.
    pub intrinsics: &'static [Intrinsic],
    /// What is done with each case.
    pub plan: Plan,
    /// The names of the hooks.
    pub hooks: &'static [&'static str],
    /// What ops and instructions mean.
    pub semantics: Semantics,
}

/// Checks the rule half and compiles it. Each instruction gets what follows from its meaning.
pub fn lower(
    cx: &Context,
    machine: &mut Machine,
    conventions: &[Convention],
    examples: Option<&mut Vec<Example>>,
) -> Result<Rules, Diagnostics> {
    let words = Vocabulary::read(cx)?;
    let (intrinsics, hooks) = (words.intrinsics(cx)?, leak_all(words.hooks.iter().map(|hook| hook.name.text)));
    let book = normal_form(cx, words, machine, conventions)?;
    let (ops, plan) = plan::plan(cx, &book, examples)?;
    let semantics = Semantics::read(cx, machine, book.means, book.does)?;
    Ok(Rules { ops, intrinsics, plan, hooks, semantics })
}

fn normal_form(
    cx: &Context,
    mut words: Vocabulary,
    machine: &mut Machine,
    conventions: &[Convention],
) -> Result<Rulebook, Diagnostics> {
    modifiers::resolve(cx, &words, machine)?;
    let mut errors = Diagnostics::default();
    let reader = Reader { cx, machine, words: &words };
    let mut rules = vec![];
    for decl in cx.description.declarations.iter().filter(|decl| !lists_intrinsics(decl)) {
        if let Some(&kind) = KINDS.iter().find(|kind| kind.keyword() == decl.keyword.text) {
            rules.extend(errors.report(reader.rule(kind, decl)).into_iter().flatten());
        }
    }
    let means = words.ops.iter().zip(&words.decls).filter_map(|(op, decl)| errors.report(reader.means(op, decl)));
    let means = leak_all(means);
    rules.extend(machine.defs.iter().filter_map(|def| errors.report(reader.derived_patterns(def))).flatten());
    let instructions: Vec<_> = machine.defs.iter().filter_map(|def| errors.report(reader.described(def))).collect();
    let actions =
        cx.description.all("type").filter_map(|decl| errors.report(holding::action(cx, decl))).collect::<Vec<_>>();
    if rules.iter().map(|rule| rule.arms.len()).sum::<usize>() > u16::MAX.into() {
        errors.push(Diagnostic::new(Code::Limit, cx.description.span(), "the tables cannot hold so many rules"));
    }
    errors.checkpoint()?;
    // A `does` that is a pattern has been read once already, so its errors would come twice.
    let does = leak_all(machine.defs.iter().filter_map(|def| errors.report(reader.behaviours(def))));
    errors.checkpoint()?;

    machine.defs.iter_mut().zip(instructions).for_each(|(def, info)| def.info = info);
    rules.iter().try_for_each(|rule| does::check_exit(rule, &machine.defs))?;
    let casts = &mut words.ops[Op::ADDRSPACECAST.index()];
    casts.inputs.push(holding::space_casts(cx));
    casts.constraint = form::both(casts.constraint, holding::casts_addresses(cx));
    if conventions.iter().any(|convention| convention.by_name.is_some()) {
        // A slot is declared by name too, and is reached as any symbol is. The runtime knows nothing else of the frame.
        words.ops[Op::SLOT.index()].builtin = form::TRUE;
        for op in [Op::STACK_POINTER, Op::SET_STACK_POINTER, Op::FRAME_POINTER, Op::RETURN_ADDRESS, Op::OUTGOING_BYTES]
        {
            words.ops[op.index()].builtin = FALSE;
        }
    }
    Ok(Rulebook {
        ops: words.ops,
        rules,
        means,
        does,
        demands: holding::carriers(cx, conventions),
        aliases: cx.aliases(),
        spaces: cx.spaces.clone(),
        legal: machine.registers.legal.iter().map(|&(when, ty, span)| Held { ty, when, span }).collect(),
        actions: actions.into_iter().rev().flatten().collect(),
    })
}

/// Brings rules to their normal form.
struct Reader<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    words: &'a Vocabulary<'a>,
}

impl Reader<'_> {
    /// The types of the values that live in a class.
    fn types_of(&self, class: ClassId) -> &'static [TypeExpr] {
        self.machine.registers.types_of(class)
    }

    /// The types that an operand has in its instruction's `does`.
    fn types_in(&self, operand: &OperandInfo) -> &'static [TypeExpr] {
        match operand.class {
            Some(class) if operand.ty == girih_tables::Type::NONE => self.types_of(class),
            Some(_) => leak_all([TypeExpr::Fixed(operand.ty)]),
            None => &[],
        }
    }

    fn rule(&self, kind: RuleKind, decl: &Decl) -> Result<Vec<Rule>> {
        let arms: Vec<(&[Expr], &Expr)> = match (kind, &decl.result) {
            (RuleKind::Refuse, _) => decl.takes(&[Part::Condition, Part::Message]).map(|_| vec![])?,
            (_, Some(result)) => decl.takes(&[Part::Condition, Part::Result]).map(|_| vec![(&[][..], result)])?,
            (_, None) => {
                let arms = &decl.takes(&[Part::Condition, Part::Clauses])?.only(&["arm"])?.clauses;
                arms.iter().filter_map(|arm| Some((&arm.conditions[..], arm.result.as_ref()?))).collect()
            }
        };
        if arms.is_empty() && decl.message.is_none() {
            return Err(decl.malformed(match kind {
                RuleKind::Refuse => "refuse (trap): \"why\";",
                RuleKind::Pattern => "pattern (add x, y) => (ADD x, y);",
                RuleKind::Legalize | RuleKind::Combine => "legalize (abs x) => (smax x, (sub 0, x));",
            }));
        }
        self.readings(kind, decl.layer, decl.single()?, &[], &decl.conditions, |left| {
            let refusal = decl.message.map(|message| Arm {
                span: decl.span,
                guards: vec![],
                needs: vec![],
                obligations: vec![],
                body: Body::Refusal(message),
            });
            let mut compiled = Vec::from_iter(refusal);
            for &(conditions, right) in &arms {
                let guards = self.conditions(left, conditions)?;
                let readings = if kind == RuleKind::Pattern {
                    vec![self.select(left, right, None)?]
                } else {
                    self.rewrite(left, right, self.words.decl(left.op).info.results)?
                };
                compiled
                    .extend(readings.into_iter().map(|arm| Arm { guards: [&guards[..], &arm.guards].concat(), ..arm }));
            }
            Ok(compiled)
        })
    }

    fn conditions(&self, left: &Left, conditions: &[Expr]) -> Result<Vec<form::Guard>> {
        let mut guards = vec![];
        for condition in conditions {
            guards.extend(
                left.guards_for(self.cx.number(condition, &Names::new(self.words, &left.env))?, condition.span),
            );
        }
        Ok(guards)
    }

    /// A rule for each distinct reading of a left side, with the arms that `arms` compiles for it.
    fn readings(
        &self,
        kind: RuleKind,
        layer: Layer,
        root: &Expr,
        inputs: &[OperandInfo],
        conditions: &[Expr],
        arms: impl Fn(&mut Left) -> Result<Vec<Arm>>,
    ) -> Result<Vec<Rule>> {
        let mut rules: Vec<Rule> = vec![];
        each_reading(root, |variations| {
            let Some(mut left) = Matcher::read(self, kind, inputs, variations, root)? else { return Ok(()) };
            left.guards.extend(self.conditions(&left, conditions)?);
            let mut arms = arms(&mut left)?;
            for arm in &mut arms {
                arm.guards.retain(|guard| !left.guards.iter().any(|common| common.test == guard.test));
            }
            let Left { op, checks, inner, unknowns, guards, refinements, .. } = left;
            if arms.iter().any(|arm| guards.len() + arm.guards.len() > MAX_GUARDS) {
                return Err(Diagnostic::new(
                    Code::Limit,
                    root.span,
                    format!("a rule has at most {MAX_GUARDS} conditions"),
                ));
            }
            let rule = Rule {
                kind,
                span: root.span,
                layer,
                refinements,
                derived: false,
                op,
                checks,
                inner,
                unknowns,
                guards,
                arms,
            };
            if !rules.iter().any(|earlier| earlier.matches_like(&rule)) {
                rules.push(rule);
            }
            Ok(())
        })?;
        Ok(rules)
    }

    /// An arm for each way in which the `if`s of a right side that numbers decide can go.
    fn rewrite(&self, left: &Left, right: &Expr, types: &[TypeExpr]) -> Result<Vec<Arm>> {
        let mut arms = vec![];
        each_reading(right, |branches| {
            let mut builder = Builder::new(self.cx, self.words, left, branches);
            let body = Body::Nodes(builder.body(right, types)?);
            let (needs, obligations) = (builder.needs, builder.obligations);
            let tests =
                branches.answers().map(|(&test, answer)| if answer == 0 { test } else { unary(Unary::Not, test) });
            let guards = tests.flat_map(|test| left.guards_for(test, right.span)).collect();
            arms.push(Arm { span: right.span, guards, needs, obligations, body });
            Ok(())
        })?;
        Ok(arms)
    }
}

/// Runs `compile` on each reading of an expression.
fn each_reading<K: PartialEq>(expr: &Expr, mut compile: impl FnMut(&mut Replay<K>) -> Result<()>) -> Result<()> {
    let mut replay = Replay::default();
    for _ in 0..MAX_READINGS {
        compile(&mut replay)?;
        if !replay.advance() {
            return Ok(());
        }
    }
    Err(Diagnostic::new(Code::Limit, expr.span, format!("this stands for more than {MAX_READINGS} rules")))
}

/// The condition that a type is one of these.
fn any_of(ty: TypeExpr, types: &[TypeExpr]) -> Number {
    if types.contains(&ty) {
        form::TRUE
    } else {
        types.iter().map(|&one| Number::SameType(ty, one)).fold(FALSE, either)
    }
}
