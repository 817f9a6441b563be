//! Calls in a right side: of a `fn`, which is inlined, of a hook, and of `stack`.

use std::rc::Rc;

use girih_tables::{Op, Step, TypeExpr};

use super::form::Need;
use super::names::{Binding, Env, Names, Value, check_count};
use super::right::{Builder, I1, slots};
use crate::syntax::{Definition, DefinitionKind, Expr, ExprKind, Head, Name, Statement, count};
use crate::{Code, Diagnostic, Result, Span, leak_all};

/// The most calls of a `fn` that may be open within each other.
const MAX_DEPTH: usize = 40;

impl<'a> Builder<'a> {
    fn definition(&self, expr: &Expr) -> Option<(&'a Definition, Vec<Expr>)> {
        let (name, kind, arguments) = match &expr.kind {
            ExprKind::Name(_) => (expr.name().ok()?, DefinitionKind::Let, vec![]),
            ExprKind::Call(head, arguments) => (head.name, DefinitionKind::Fn, arguments.clone()),
            _ => return None,
        };
        let found = self.cx.description.definitions.get(name.text, name.span);
        Some((found.filter(|definition| definition.kind == kind)?, arguments))
    }

    /// Whether an expression stands for nodes, and not for a number, a type, a symbol or an access.
    pub(super) fn makes_nodes(&self, expr: &Expr, env: &Env, open: &mut Vec<&'static str>) -> bool {
        const NODE: Binding = Binding::Made(Value { slot: 0, ty: I1 });
        const OTHER: Binding = Binding::Type(I1);
        match (env.lookup(expr), &expr.kind) {
            (Some(binding), _) => matches!(binding, Binding::Matched(_) | Binding::Made(_)),
            (_, ExprKind::Node(..) | ExprKind::Tuple(_)) => true,
            (_, ExprKind::If { test, then, otherwise }) => otherwise
                .as_ref()
                .is_none_or(|otherwise| [test, then, otherwise].iter().any(|part| self.makes_nodes(part, env, open))),
            (_, ExprKind::Block(block)) => {
                let mut env = env.clone();
                for statement in &block.statements {
                    match statement {
                        Statement::Let { names, ty: None, value }
                            if names.len() == 1 && !self.makes_nodes(value, &env, open) =>
                        {
                            env = env.with(names[0].text, OTHER);
                        }
                        _ => return true,
                    }
                }
                block.result.as_ref().is_none_or(|result| self.makes_nodes(result, &env, open))
            }
            _ if let Some((definition, arguments)) = self.definition(expr) => {
                if open.contains(&definition.name.text) {
                    return false;
                }
                let inner =
                    definition.parameters.iter().zip(&arguments).fold(self.left.clone(), |inner, (name, argument)| {
                        inner.with(name.text, if self.makes_nodes(argument, env, open) { NODE } else { OTHER })
                    });
                open.push(definition.name.text);
                let found = self.makes_nodes(&definition.value, &inner, open);
                open.pop();
                found
            }
            (_, ExprKind::Call(head, _)) => {
                head.name.text == "stack"
                    || self.words.hook(head.name.text).is_some_and(|(_, hook)| !hook.emits.is_empty())
            }
            _ => false,
        }
    }

    /// What a name for an expression stands for. Nodes are made now, and so only once.
    pub(super) fn bind(&mut self, expr: &Expr, env: &Env, ty: Option<TypeExpr>) -> Result<Binding> {
        match env.lookup(expr) {
            Some(binding) if ty.is_none() => Ok(binding.clone()),
            _ if ty.is_some() || self.makes_nodes(expr, env, &mut vec![]) => {
                self.value(expr, env, ty).map(Binding::Made)
            }
            _ => Ok(Binding::Deferred(Rc::new(expr.clone()), env.clone())),
        }
    }

    /// Inlines a `fn` or a `let`, or calls a hook or `stack`.
    pub(super) fn call(&mut self, name: Name, arguments: &[Expr], env: &Env, hint: &[TypeExpr]) -> Result<Vec<Value>> {
        let (definition, hook) =
            (self.cx.description.definitions.get(name.text, name.span), self.words.hook(name.text));
        let parameters = definition.map(|found| &found.parameters[..]).or(hook.map(|(_, hook)| &hook.parameters[..]));
        if arguments.len() != parameters.map_or(1, <[_]>::len) {
            let message = format!("`{name}` takes {}", count(parameters.map_or(1, <[_]>::len), "argument"));
            return Err(Diagnostic::new(Code::Arity, name.span, message));
        }
        let Some(parameters) = parameters else {
            let (ty, address) = (self.ty(&arguments[0], env)?, self.words.decl(Op::SLOT).info.results);
            let (into, values) = self.allocate(address.iter().copied(), name.span)?;
            self.needs.push(Need::plain(Op::SLOT, [], name.span));
            self.steps.push(Step::Stack { ty, into });
            return Ok(values);
        };
        let mut inner = self.left.clone();
        for (parameter, argument) in parameters.iter().zip(arguments) {
            inner = inner.with(parameter.text, self.bind(argument, env, None)?);
        }
        let Some(definition) = definition else { return self.hook(name, &inner, hint) };
        if self.depth == MAX_DEPTH {
            return Err(Diagnostic::new(Code::Recursive, name.span, format!("`{name}` is defined in terms of itself")));
        }
        self.depth += 1;
        let values = self.values(&definition.value, &inner, hint);
        self.depth -= 1;
        values
    }

    /// Calls a hook whose parameters are bound. Its result has the type that is needed, or else its first operand's.
    fn hook(&mut self, name: Name, env: &Env, hint: &[TypeExpr]) -> Result<Vec<Value>> {
        let Some((id, hook)) = self.words.hook(name.text) else { return Ok(vec![]) };
        let operands = hook
            .parameters
            .iter()
            .map(|&parameter| self.value(&parameter.into(), env, None))
            .collect::<Result<Vec<_>>>()?;
        let mut emits = vec![];
        for emitted in hook.emits {
            let need = self.declared_need(&emitted.head()?, env, emitted.span)?;
            emits.push(need.op);
            self.needs.push(need);
        }
        let ty = hint.first().copied().or(operands.first().map(|operand| operand.ty));
        let ty =
            ty.ok_or_else(|| Diagnostic::new(Code::Infer, name.span, "cannot infer the type of this hook's result"))?;
        let (into, values) = self.allocate([ty], name.span)?;
        self.steps.push(Step::Hook { hook: id, operands: slots(&operands), ty, emits: leak_all(emits), into });
        Ok(values)
    }

    fn declared_need(&self, head: &Head, env: &Env, span: Span) -> Result<Need> {
        let op = self.words.op(head.name)?;
        let decl = self.words.decl(op);
        check_count(decl, span, "type", head.types.len(), decl.variables.len())?;
        let types = head.types.iter().map(|ty| self.ty(ty, env)).collect::<Result<Vec<_>>>()?;
        let attributes = Names::new(self.words, env).attributes(self.cx, decl, head, true)?;
        Ok(Need { attributes, ..Need::plain(op, types, span) })
    }
}
