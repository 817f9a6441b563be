//! Replaces names throughout a tree: the `$variables` of a `foreach`, and the parameters of a class.

use super::ast::{Decl, Expr, ExprKind, Head, Name, Statement};
use crate::source::intern;
use crate::{Code, Diagnostic, Result};

/// A change to every name and string in a tree.
pub trait Rewriter {
    /// The expression that replaces a name that stands alone.
    fn value(&self, name: Name) -> Option<Expr>;

    /// The expression that replaces a larger one, whose parts are then left alone.
    fn whole(&self, _: &Expr) -> Result<Option<Expr>> {
        Ok(None)
    }

    /// Changes a name that is not replaced by an expression.
    fn name(&self, _: &mut Name) -> Result<()> {
        Ok(())
    }

    /// Changes the keyword of a declaration.
    fn keyword(&self, keyword: &mut Name) -> Result<()> {
        self.name(keyword)
    }

    /// Changes a string.
    fn string(&self, _: &mut &'static str) {}

    /// Changes a declaration and its clauses.
    fn decl(&self, decl: &mut Decl) -> Result<()> {
        self.keyword(&mut decl.keyword)?;
        decl.message.iter_mut().for_each(|message| self.string(message));
        let lists = decl.head.iter_mut().chain(&mut decl.values).chain(&mut decl.conditions);
        self.exprs(lists.chain(&mut decl.returns).chain(&mut decl.result))?;
        decl.clauses.iter_mut().try_for_each(|clause| self.decl(clause))
    }

    /// Changes expressions.
    fn exprs<'a>(&self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Result<()> {
        exprs.into_iter().try_for_each(|expr| self.expr(expr))
    }

    /// Changes an expression.
    fn expr(&self, expr: &mut Expr) -> Result<()> {
        if let Some(replacement) = self.whole(expr)? {
            *expr = replacement;
            return Ok(());
        }
        match &mut expr.kind {
            ExprKind::Number { .. } => {}
            ExprKind::String(text) => self.string(text),
            ExprKind::Name(text) => {
                let mut name = Name { text, span: expr.span };
                *expr = match self.value(name) {
                    Some(value) => value,
                    None => self.name(&mut name).map(|()| name.into())?,
                };
            }
            ExprKind::Head(head) => self.head(head)?,
            ExprKind::Call(head, operands) | ExprKind::Node(head, operands) => {
                self.head(head)?;
                self.exprs(operands)?;
            }
            ExprKind::Unary(_, operand) => self.expr(operand)?,
            ExprKind::Binary(_, left, right)
            | ExprKind::Range(left, right)
            | ExprKind::Typed(left, right)
            | ExprKind::Assign(left, right) => self.exprs([&mut **left, &mut **right])?,
            ExprKind::List(elements) | ExprKind::Tuple(elements) => self.exprs(elements)?,
            ExprKind::Const(name, ty) => {
                self.name(name)?;
                self.exprs(ty.as_deref_mut())?;
            }
            ExprKind::Bind(name, node) => {
                self.name(name)?;
                self.expr(node)?;
            }
            ExprKind::If { test, then, otherwise } => {
                self.exprs([&mut **test, &mut **then].into_iter().chain(otherwise.as_deref_mut()))?;
            }
            ExprKind::Block(block) => {
                self.statements(&mut block.statements)?;
                self.exprs(block.result.as_deref_mut())?;
            }
        }
        Ok(())
    }

    /// Changes a head. A name may be replaced by one with types or attributes of its own.
    fn head(&self, head: &mut Head) -> Result<()> {
        self.exprs(head.types.iter_mut().chain(&mut head.attributes))?;
        let Some(Expr { kind: ExprKind::Head(value), .. }) = self.value(head.name) else {
            return self.name(&mut head.name);
        };
        head.name = value.name;
        head.types.splice(0..0, value.types);
        head.attributes.splice(0..0, value.attributes);
        Ok(())
    }

    /// Changes statements.
    fn statements(&self, statements: &mut [Statement]) -> Result<()> {
        statements.iter_mut().try_for_each(|statement| match statement {
            Statement::Effect(effect) => self.expr(effect),
            Statement::Label(name) => self.name(name),
            Statement::Let { names, ty, value } => {
                names.iter_mut().try_for_each(|name| self.name(name))?;
                self.exprs(ty.iter_mut().chain([value]))
            }
            Statement::Loop { variables, body, test, next, .. } => {
                variables.iter_mut().try_for_each(|(name, initial)| self.name(name).and(self.expr(initial)))?;
                self.statements(body)?;
                self.exprs(next.iter_mut().chain([test]))
            }
        })
    }
}

/// The variables of the enclosing `foreach` items, outermost first.
#[derive(Default)]
pub(super) struct Variables(pub Vec<(&'static str, Expr)>);

impl Variables {
    /// Joins each variable to the text that it touches. Where several names fit, the longest is meant.
    fn paste(&self, text: &str) -> &'static str {
        let mut pieces = text.split('$');
        let mut pasted = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let fitting = self.0.iter().filter(|(name, _)| piece.starts_with(name));
            let found =
                fitting.max_by_key(|(name, _)| name.len()).and_then(|(name, value)| Some((name.len(), value.text()?)));
            let (length, value) = found.unwrap_or((0, "$".to_owned()));
            pasted.extend([&value, &piece[length..]]);
        }
        intern(&pasted)
    }
}

impl Rewriter for Variables {
    fn value(&self, name: Name) -> Option<Expr> {
        let wanted = name.text.strip_prefix('$')?;
        self.0.iter().rfind(|(variable, _)| *variable == wanted).map(|(_, value)| value.clone())
    }

    fn name(&self, name: &mut Name) -> Result<()> {
        self.string(&mut name.text);
        match name.text.find('$') {
            None => Ok(()),
            Some(at) => {
                Err(Diagnostic::new(Code::UnknownName, name.span, format!("cannot paste `{}`", &name.text[at..])).note(
                    "it has to be a variable of an enclosing `foreach`, whose value is a name, a number or a string",
                ))
            }
        }
    }

    fn string(&self, text: &mut &'static str) {
        if text.contains('$') {
            *text = self.paste(text);
        }
    }
}
