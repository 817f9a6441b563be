//! Replaces the use of a `let`, `fn` or `type` by its definition.

use std::cell::{Cell, RefCell};

use super::Context;
use crate::syntax::{Block, DefinitionKind, Expr, ExprKind, Head, Name, Rewriter, Statement, count};
use crate::{Code, Diagnostic, Result};

/// The most definitions that may be open within each other.
const MAX_DEPTH: u32 = 100;
/// The most definitions that one use may lead to.
const MAX_USES: u32 = 1 << 16;
/// The most parts that an expression may have once its parameters and `let`s are replaced.
const MAX_SIZE: usize = 1 << 16;

impl Context<'_> {
    /// If an expression is a block or uses a definition, applies `then` to what it stands for.
    pub fn inline<T>(&self, expr: &Expr, then: impl FnOnce(&Expr) -> T) -> Result<Option<T>> {
        let (name, arguments) = match &expr.kind {
            ExprKind::Block(_) => return Ok(Some(then(&Bindings::default().apply(expr)?))),
            ExprKind::Name(name) => (Name { text: name, span: expr.span }, None),
            ExprKind::Call(head, arguments) => (head.name, Some(arguments)),
            _ => return Ok(None),
        };
        let definition = self.description.definitions.get(name.text, name.span);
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
        let values = parameters.iter().zip(arguments).map(|(&name, value)| Bindings::default().bind(name, value));
        let bindings = Bindings { values: RefCell::new(values.collect::<Result<_>>()?), ..Bindings::default() };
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

/// The parameters and `let`s in scope.
#[derive(Default)]
struct Bindings {
    /// Each name with its value and the size of that, innermost last.
    values: RefCell<Vec<(&'static str, Expr, usize)>>,
    /// The size of what is being built.
    size: Cell<usize>,
}

impl Bindings {
    fn apply(&self, expr: &Expr) -> Result<Expr> {
        let mut expr = expr.clone();
        self.expr(&mut expr)?;
        Ok(expr)
    }

    /// A binding of a name to what an expression is in this scope.
    fn bind(&self, name: Name, value: &Expr) -> Result<(&'static str, Expr, usize)> {
        let outer = self.size.take();
        Ok((name.text, self.apply(value)?, self.size.replace(outer)))
    }

    /// A block becomes its result, so none of its names can capture those of an argument.
    fn block(&self, Block { statements, result }: &Block, expr: &Expr) -> Result<Expr> {
        let outer = self.values.borrow().len();
        for statement in statements {
            let binding = match statement {
                Statement::Let { names, ty: None, value } if names.len() == 1 => self.bind(names[0], value)?,
                _ => return Err(expr.expected("a number or a type").note("a block of those has only `let name = …;`")),
            };
            self.values.borrow_mut().push(binding);
        }
        let result = self.apply(result.as_deref().ok_or_else(|| expr.expected("a block with a result"))?);
        self.values.borrow_mut().truncate(outer);
        result
    }
}

impl Rewriter for Bindings {
    fn value(&self, wanted: Name) -> Option<Expr> {
        let values = self.values.borrow();
        let (_, value, size) = values.iter().rfind(|(name, ..)| *name == wanted.text)?;
        self.size.update(|total| total + size);
        Some(value.clone())
    }

    fn whole(&self, expr: &Expr) -> Result<Option<Expr>> {
        self.size.update(|size| size + 1);
        match &expr.kind {
            _ if self.size.get() > MAX_SIZE => {
                Err(Diagnostic::new(Code::Limit, expr.span, "this is too large with its names written out"))
            }
            ExprKind::Block(block) => self.block(block, expr).map(Some),
            _ => Ok(None),
        }
    }

    /// Functions and ops have names of their own, which values do not hide.
    fn head(&self, head: &mut Head) -> Result<()> {
        self.exprs(head.types.iter_mut().chain(&mut head.attributes))
    }
}
