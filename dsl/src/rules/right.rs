//! Compiles the right side of a `legalize` or a `combine` to steps: names, blocks, branches and loops.

use girih_tables::{Binary, Expr as Number, MAX_SLOTS, Op, Slot, Step, Steps, Type, TypeExpr, TypeFunction};

use super::form::{Need, Obligation};
use super::left::Left;
use super::names::{Binding, Env, Names, Value};
use super::ops::Vocabulary;
use super::replay::Replay;
use crate::context::{Context, binary};
use crate::syntax::{BinaryOp, Expr, ExprKind, Name, Statement, count};
use crate::{Code, Diagnostic, Result, Span, leak, leak_all};

/// The most expressions that one right side may expand to, those compiled only to learn a type included.
const MAX_WORK: usize = 1 << 18;
pub(super) const I1: TypeExpr = TypeExpr::Fixed(Type::I1);

/// Compiles one right side.
pub struct Builder<'a> {
    pub(super) cx: &'a Context<'a>,
    pub(super) words: &'a Vocabulary<'a>,
    /// The names of the left side.
    pub(super) left: &'a Env,
    /// The type of the addresses of each of the root's accesses.
    pub(super) pointers: &'a [TypeExpr],
    /// The conditions of the `if`s that numbers decide. Each reading of them is an arm of its own.
    branches: &'a mut Replay<Number>,
    pub(super) steps: Vec<Step>,
    /// The nodes that it makes.
    pub needs: Vec<Need>,
    /// What has to hold of its types.
    pub obligations: Vec<Obligation>,
    pub(super) next_slot: usize,
    /// Whether the type of the last value was only a guess, to be used if nothing else gives one.
    pub(super) guessed: bool,
    /// How many calls of a `fn` are open.
    pub(super) depth: usize,
    work: usize,
}

impl<'a> Builder<'a> {
    /// A builder for a rule whose left side fills the slots below `next_slot`.
    pub fn new(
        cx: &'a Context<'a>,
        words: &'a Vocabulary<'a>,
        left: &'a Left,
        branches: &'a mut Replay<Number>,
    ) -> Builder<'a> {
        Builder {
            cx,
            words,
            left: &left.env,
            pointers: &left.pointers,
            branches,
            steps: vec![],
            needs: vec![],
            obligations: vec![],
            next_slot: left.slots,
            guessed: false,
            depth: 0,
            work: 0,
        }
    }

    /// Compiles a right side that gives values of these types.
    pub fn body(&mut self, expr: &Expr, types: &[TypeExpr]) -> Result<Steps> {
        self.nested(|this| this.checked(expr, this.left, types))
    }

    fn nested(&mut self, compile: impl FnOnce(&mut Self) -> Result<Vec<Value>>) -> Result<Steps> {
        let start = self.steps.len();
        let results = compile(self)?;
        Ok(Steps { steps: leak_all(self.steps.drain(start..)), results: slots(&results) })
    }

    /// Compiles an expression that has to give values of these types.
    fn checked(&mut self, expr: &Expr, env: &Env, types: &[TypeExpr]) -> Result<Vec<Value>> {
        let values = self.values(expr, env, types)?;
        let span = match &expr.kind {
            ExprKind::Block(block) => block.result.as_ref().map_or(expr.span, |result| result.span),
            _ => expr.span,
        };
        expect_count(span, values.len(), types.len())?;
        for (value, &ty) in values.iter().zip(types).filter(|(value, ty)| value.ty != **ty) {
            self.obligations.push(Obligation { found: value.ty, expected: vec![ty], span });
        }
        Ok(values)
    }

    /// Compiles an expression that gives one value, of a type if one is given.
    pub(super) fn value(&mut self, expr: &Expr, env: &Env, ty: Option<TypeExpr>) -> Result<Value> {
        let values = if let Some(ty) = ty { self.checked(expr, env, &[ty])? } else { self.values(expr, env, &[])? };
        expect_count(expr.span, values.len(), 1).map(|()| values[0])
    }

    /// The types that an expression has by itself, and whether they are a guess. It leaves no steps.
    pub(super) fn probe(&mut self, expr: &Expr, env: &Env) -> Result<Option<(Vec<TypeExpr>, bool)>> {
        let before = (self.steps.len(), self.needs.len(), self.obligations.len(), self.next_slot, self.depth);
        let values = self.values(expr, env, &[]);
        self.steps.truncate(before.0);
        self.needs.truncate(before.1);
        self.obligations.truncate(before.2);
        (self.next_slot, self.depth) = (before.3, before.4);
        match values {
            Ok(values) => Ok(Some((values.iter().map(|value| value.ty).collect(), self.guessed))),
            Err(error) if error.code == Code::Infer => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Compiles an expression. The types that its place needs, if it knows them, only guide inference.
    pub(super) fn values(&mut self, expr: &Expr, env: &Env, hint: &[TypeExpr]) -> Result<Vec<Value>> {
        self.work += 1;
        if self.work > MAX_WORK {
            return Err(Diagnostic::new(Code::Limit, expr.span, "this right side expands to too much"));
        }
        self.guessed = false;
        match (env.lookup(expr), &expr.kind) {
            (Some(&Binding::Matched(value) | &Binding::Made(value)), _) => Ok(vec![value]),
            (Some(&Binding::Constant(value)), _) if hint.first().is_none_or(|&ty| ty == value.ty) => {
                self.guessed = true;
                Ok(vec![value])
            }
            (Some(Binding::Symbol(_)), _) => Err(expr.expected("a value").label("this is a symbol")),
            _ if !self.makes_nodes(expr, env, &mut vec![]) => {
                let value = self.number(expr, env)?;
                let unknown = || Diagnostic::new(Code::Infer, expr.span, "cannot infer the type of this number");
                let &ty = hint.first().ok_or_else(|| unknown().help("name it, as in `(const<T> 1)`"))?;
                Ok(vec![self.constant(ty, value, expr.span)?])
            }
            (_, ExprKind::Node(head, operands)) => self.node(head, operands, env, hint, expr.span),
            (_, ExprKind::Tuple(elements)) => {
                (0..).zip(elements).map(|(index, element)| self.value(element, env, hint.get(index).copied())).collect()
            }
            (_, ExprKind::Block(block)) => {
                let env = self.statements(&block.statements, env.clone())?;
                block.result.as_ref().map_or(Ok(vec![]), |result| self.values(result, &env, hint))
            }
            (_, ExprKind::If { test, then, otherwise }) => self.branch(test, then, otherwise.as_deref(), env, hint),
            (_, ExprKind::Call(head, arguments)) => self.call(head.name, arguments, env, hint),
            (_, _) => self.call(expr.name()?, &[], env, hint),
        }
    }

    pub(super) fn number(&self, expr: &Expr, env: &Env) -> Result<Number> {
        self.cx.number(expr, &Names::new(self.words, env))
    }

    pub(super) fn ty(&self, expr: &Expr, env: &Env) -> Result<TypeExpr> {
        self.cx.ty(expr, &Names::new(self.words, env))
    }

    fn statements(&mut self, statements: &[Statement], mut env: Env) -> Result<Env> {
        for statement in statements {
            match statement {
                Statement::Effect(effect) => drop(self.values(effect, &env, &[])?),
                Statement::Let { names, ty, value } => {
                    let types =
                        ty.iter().flat_map(Expr::elements).map(|ty| self.ty(ty, &env)).collect::<Result<Vec<_>>>()?;
                    if let [name] = names[..] {
                        env = env.with(name.text, self.bind(value, &env, types.first().copied())?);
                        continue;
                    }
                    let values = if types.is_empty() {
                        self.values(value, &env, &[])?
                    } else {
                        self.checked(value, &env, &types)?
                    };
                    expect_count(value.span, values.len(), names.len())?;
                    env = names
                        .iter()
                        .zip(values)
                        .fold(env, |env, (name, value)| env.with(name.text, Binding::Made(value)));
                }
                Statement::Loop { variables, body, test, next, span } => {
                    env = self.repeat(variables, body, test, next, env, *span)?
                }
                Statement::Label(name) => {
                    return Err(Diagnostic::new(Code::Malformed, name.span, "only instructions have labels"));
                }
            }
        }
        Ok(env)
    }

    fn repeat(
        &mut self,
        variables: &[(Name, Expr)],
        body: &[Statement],
        test: &Expr,
        next: &[Expr],
        env: Env,
        span: Span,
    ) -> Result<Env> {
        let initial = variables.iter().map(|(_, value)| self.value(value, &env, None)).collect::<Result<Vec<_>>>()?;
        let (into, values) = self.allocate(initial.iter().map(|value| value.ty), span)?;
        let mut env = variables
            .iter()
            .zip(&values)
            .fold(env, |env, ((name, _), &value)| env.with(name.text, Binding::Made(value)));
        let body = self.nested(|this| {
            env = this.statements(body, env.clone())?;
            let results = [(test, I1)].into_iter().chain(next.iter().zip(values.iter().map(|value| value.ty)));
            results.map(|(result, ty)| this.value(result, &env, Some(ty))).collect()
        })?;
        self.needs_branches(span);
        self.steps.push(Step::Loop { initial: slots(&initial), body, into });
        Ok(env)
    }

    fn branch(
        &mut self,
        test: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
        env: &Env,
        hint: &[TypeExpr],
    ) -> Result<Vec<Value>> {
        let nothing = Expr { kind: ExprKind::Tuple(vec![]), span: test.span };
        let otherwise = otherwise.unwrap_or(&nothing);
        if !self.makes_nodes(test, env, &mut vec![]) {
            let holds = match self.number(test, env)? {
                Number::Literal(value) => value != 0,
                test => self.branches.choose(test, 2) == 0,
            };
            return self.values(if holds { then } else { otherwise }, env, hint);
        }
        let types = match hint {
            [] if std::ptr::eq(otherwise, &nothing) => vec![],
            [] => {
                let found = [self.probe(then, env)?, self.probe(otherwise, env)?].into_iter().flatten();
                let unknown = || Diagnostic::new(Code::Infer, then.span, "cannot infer the type of this");
                found.min_by_key(|&(_, guessed)| guessed).ok_or_else(unknown)?.0
            }
            _ => hint.to_vec(),
        };
        let (span, test) = (test.span, self.value(test, env, Some(I1))?.slot);
        let (into, values) = self.allocate(types.iter().copied(), span)?;
        let then = self.nested(|this| this.checked(then, env, &types))?;
        let otherwise = self.nested(|this| this.checked(otherwise, env, &types))?;
        self.next_slot = usize::from(into) + values.len();
        self.needs_branches(span);
        self.steps.push(Step::If { test, then, otherwise, into });
        self.guessed = false;
        Ok(values)
    }

    fn needs_branches(&mut self, span: Span) {
        self.needs.extend([Need::plain(Op::BRCOND, [I1], span), Need::plain(Op::BR, [], span)]);
    }

    /// Makes a constant, in every lane.
    pub(super) fn constant(&mut self, ty: TypeExpr, value: Number, span: Span) -> Result<Value> {
        let (into, values) = self.allocate([ty], span)?;
        self.steps.push(Step::Constant { ty, value, into });
        if !self.needs.iter().any(|need| need.only_for_vectors && need.types == [ty]) {
            self.needs.push(Need::plain(Op::CONST, [TypeExpr::Apply(TypeFunction::Lane, leak(ty))], span));
            self.needs.push(Need { only_for_vectors: true, ..Need::plain(Op::SPLAT, [ty], span) });
        }
        Ok(values[0])
    }

    /// Consecutive slots for values of these types, and the first of them.
    pub(super) fn allocate(
        &mut self,
        types: impl IntoIterator<Item = TypeExpr>,
        span: Span,
    ) -> Result<(Slot, Vec<Value>)> {
        let first = self.next_slot as Slot;
        let values: Vec<Value> = (first..=Slot::MAX).zip(types).map(|(slot, ty)| Value { slot, ty }).collect();
        self.next_slot += values.len();
        if self.next_slot >= MAX_SLOTS {
            return Err(Diagnostic::new(Code::Limit, span, format!("a rule can hold only {MAX_SLOTS} values at once")));
        }
        Ok((first, values))
    }

    /// What an expression such as `m + 4` moves, if that is a name, and by how much.
    pub(super) fn displaced(&self, expr: &Expr, env: &Env) -> Result<(Option<Binding>, Number)> {
        match (env.lookup(expr), &expr.kind) {
            (Some(Binding::Deferred(expr, env)), _) => self.displaced(expr, env),
            (_, ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), base, by)) => {
                let (base, so_far) = self.displaced(base, env)?;
                let function = if *op == BinaryOp::Add { Binary::Add } else { Binary::Sub };
                Ok((base, binary(function, so_far, self.number(by, env)?)))
            }
            (Some(binding), _) => Ok((Some(binding.clone()), Number::Literal(0))),
            _ => Err(expr.expected("the name of an access or a symbol")),
        }
    }
}

pub(super) fn slots(values: &[Value]) -> &'static [Slot] {
    leak_all(values.iter().map(|value| value.slot))
}

fn expect_count(span: Span, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Diagnostic::new(Code::Arity, span, format!("expected {}, found {found}", count(expected, "value"))))
}
