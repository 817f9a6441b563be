//! Replaces the use of a `let`, `fn` or `type` by its definition.

use super::Context;
use crate::syntax::{Block, DefinitionKind, Expr, ExprKind, Head, Name, Rewriter, Statement, count};
use crate::{Code, Diagnostic, Result};

/// The most definitions that may be open within each other.
const MAX_DEPTH: u32 = 100;
/// The most definitions that one use may lead to.
const MAX_USES: u32 = 1 << 16;

impl Context<'_> {
    /// If an expression is a block or uses a definition, applies `then` to what it stands for.
    pub fn inline<T>(&self, expr: &Expr, then: impl FnOnce(&Expr) -> T) -> Result<Option<T>> {
        let (name, arguments) = match &expr.kind {
            ExprKind::Block(_) => return Ok(Some(then(&Bindings::default().apply(expr)?))),
            ExprKind::Name(name) => (*name, None),
            ExprKind::Call(head, arguments) => (head.name.text, Some(arguments)),
            _ => return Ok(None),
        };
        let definition = self.description.definitions.get(name);
        let Some(definition) = definition.filter(|found| (found.kind == DefinitionKind::Fn) == arguments.is_some())
        else {
            return Ok(None);
        };
        let (parameters, arguments) = (&definition.parameters, arguments.map_or(&[][..], Vec::as_slice));
        if parameters.len() != arguments.len() {
            let message = format!("`{name}` takes {}", count(parameters.len(), "argument"));
            return Err(Diagnostic::new(Code::Arity, expr.span, message).related(definition.name.span, "defined here"));
        }
        let (depth, uses) = self.inlining.get();
        if depth == MAX_DEPTH || (depth > 0 && uses >= MAX_USES) {
            let message = format!("`{name}` is defined in terms of itself, or of too much else");
            return Err(Diagnostic::new(Code::Recursive, definition.name.span, message));
        }
        let bindings = Bindings(parameters.iter().map(|name| name.text).zip(arguments.iter().cloned()).collect());
        let body = bindings.apply(&definition.value)?;
        self.inlining.set((depth + 1, if depth == 0 { 0 } else { uses + 1 }));
        let result = then(&body);
        self.inlining.set((depth, self.inlining.get().1));
        Ok(Some(result))
    }

    /// The string that an expression is or names.
    pub fn string(&self, expr: &Expr) -> Result<&'static str> {
        self.inline(expr, |body| self.string(body))?.unwrap_or_else(|| expr.string())
    }
}

/// The parameters and `let`s in scope, innermost last.
#[derive(Clone, Default)]
struct Bindings(Vec<(&'static str, Expr)>);

impl Bindings {
    fn apply(&self, expr: &Expr) -> Result<Expr> {
        let mut expr = expr.clone();
        self.expr(&mut expr)?;
        Ok(expr)
    }
}

impl Rewriter for Bindings {
    fn value(&self, wanted: Name) -> Option<Expr> {
        self.0.iter().rfind(|(name, _)| *name == wanted.text).map(|(_, value)| value.clone())
    }

    /// A block becomes its result, so none of its names can capture those of an argument.
    fn whole(&self, expr: &Expr) -> Result<Option<Expr>> {
        let ExprKind::Block(Block { statements, result }) = &expr.kind else { return Ok(None) };
        let mut inner = self.clone();
        for statement in statements {
            match statement {
                Statement::Let { names, ty: None, value } if names.len() == 1 => {
                    inner.0.push((names[0].text, inner.apply(value)?));
                }
                _ => return Err(expr.expected("a number or a type").note("a block of those has only `let name = …;`")),
            }
        }
        inner.apply(result.as_deref().ok_or_else(|| expr.expected("a block with a result"))?).map(Some)
    }

    /// Functions and ops have names of their own, which values do not hide.
    fn head(&self, head: &mut Head) -> Result<()> {
        self.exprs(head.types.iter_mut().chain(&mut head.attributes))
    }
}
