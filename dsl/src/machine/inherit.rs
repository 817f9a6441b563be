//! Instruction classes: gathers the clauses that a `def` inherits, with arguments in place of parameters.

use rustc_hash::FxHashMap;

use super::Machine;
use super::encoding::slice_of_number;
use crate::context::Context;
use crate::syntax::{Decl, Expr, ExprKind, Head, Name, Part, Rewriter, count};
use crate::{Code, Diagnostic, Result, intern};

/// The clauses that replace inherited ones. The others add to them.
const OVERRIDING: &[&str] =
    &["asm", "scalar_reads", "encoding", "size", "expands", "unselected", "unmasked", "extracts", "gathers"];
const ADDING: &[&str] =
    &["outs", "early", "ins", "uses", "clobbers", "does", "choose", "raw", "ignores", "where", "mnemonic", "form"];

/// The instruction classes of a description.
pub(super) struct Classes<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    by_name: FxHashMap<&'static str, (Head, &'a Decl)>,
}

impl<'a> Classes<'a> {
    pub fn new(cx: &'a Context<'a>, machine: &'a Machine) -> Result<Self> {
        let mut by_name = FxHashMap::default();
        for decl in cx.description.all("class") {
            let head = decl.subject()?.0.head()?;
            let name = head.name;
            if let Some((first, _)) = by_name.insert(name.text, (head, decl)) {
                return Err(Diagnostic::duplicate("class", name.text, name.span, first.name.span));
            }
        }
        Ok(Classes { cx, machine, by_name })
    }

    /// A `def` or a class with the conditions and clauses of its ancestors. `open` has the classes being resolved.
    pub fn resolve(&self, decl: &Decl, open: &mut Vec<&'static str>) -> Result<Decl> {
        decl.takes(&[Part::Condition, Part::Clauses])?.only(&[OVERRIDING, ADDING].concat())?;
        let mut resolved = Decl { span: decl.span, ..Decl::new(decl.keyword, decl.layer) };
        for parent in decl.subject()?.1 {
            let parent = parent.head()?;
            if open.contains(&parent.name.text) {
                let message = format!("`{}` inherits from itself", parent.name);
                return Err(Diagnostic::new(Code::Recursive, parent.name.span, message));
            }
            open.push(parent.name.text);
            inherit(&mut resolved, self.resolve(&self.instantiate(&parent)?, open)?);
            open.pop();
        }
        inherit(&mut resolved, decl.clone());
        Ok(resolved)
    }

    fn instantiate(&self, usage: &Head) -> Result<Decl> {
        let name = usage.name;
        let unknown = || Diagnostic::unknown("class", name.text, name.span, self.by_name.keys().copied());
        let (class, decl) = self.by_name.get(name.text).ok_or_else(unknown)?;
        let arity = || {
            Diagnostic::new(Code::Arity, name.span, format!("`{name}` takes {}", count(class.types.len(), "argument")))
                .related(decl.span, "declared here")
        };
        if usage.types.len() > class.types.len() {
            return Err(arity());
        }
        let mut arguments = Arguments { cx: self.cx, values: Vec::new() };
        for (index, parameter) in class.types.iter().enumerate() {
            let (parameter, default) = match &parameter.kind {
                ExprKind::Assign(parameter, default) => (&**parameter, Some(&**default)),
                _ => (parameter, None),
            };
            let mut value = usage.types.get(index).or(default).ok_or_else(arity)?.clone();
            if index >= usage.types.len() {
                arguments.expr(&mut value)?;
            }
            arguments.values.push(match &parameter.kind {
                ExprKind::Typed(name, kind) => (name.name()?.text, self.argument(value, kind)?),
                _ => (parameter.name()?.text, value),
            });
        }
        let mut instance = Decl { head: decl.subject()?.1.into_iter().cloned().collect(), ..(*decl).clone() };
        arguments.decl(&mut instance)?;
        instance.head = match instance.head.split_first() {
            None => vec![name.into()],
            Some((first, rest)) => {
                let subject = ExprKind::Typed(Box::new(name.into()), Box::new(first.clone()));
                [Expr { kind: subject, span: decl.span }].into_iter().chain(rest.iter().cloned()).collect()
            }
        };
        Ok(instance)
    }

    /// Checks an argument against the kind of its parameter.
    fn argument(&self, value: Expr, kind: &Expr) -> Result<Expr> {
        let (cx, head) = (self.cx, kind.head()?);
        let literal = |kind| Ok(Expr { kind, span: value.span });
        match (head.name.text, &head.types[..]) {
            ("bits", [width]) => {
                let (number, width) = (cx.integer::<i128>(&value)?, u32::from(cx.integer::<u8>(width)?));
                if number.unbounded_shr(width) != 0 {
                    let message = format!("{number} does not fit in {}", count(width as usize, "bit"));
                    return Err(
                        Diagnostic::new(Code::OutOfRange, value.span, message).related(kind.span, "declared here")
                    );
                }
                return literal(ExprKind::Number { value: number, bits: Some(width) });
            }
            ("string", []) => return literal(ExprKind::String(cx.string(&value)?)),
            ("class", []) => _ = self.machine.registers.class(value.name()?)?,
            ("register", []) => _ = self.machine.registers.register(value.name()?)?,
            ("immediate", []) => _ = self.machine.immediates.get(value.name()?)?,
            ("type", []) => _ = cx.ty(&value, &())?,
            ("number" | "condition", []) => _ = cx.variants(&value)?,
            ("op" | "name", []) => _ = value.head()?,
            _ => {
                let kinds = "`bits<N>`, `number`, `condition`, `string`, `type`, `class`, `register`, `immediate`, `op` or `name`";
                return Err(kind.expected(kinds));
            }
        }
        Ok(value)
    }
}

fn inherit(resolved: &mut Decl, next: Decl) {
    let is_replaced =
        |old: &Decl| OVERRIDING.contains(&old.keyword.text) && next.all(old.keyword.text).next().is_some();
    resolved.clauses.retain(|old| !is_replaced(old));
    resolved.clauses.extend(next.clauses);
    resolved.conditions.extend(next.conditions);
}

/// The arguments of a class, by the names of its parameters.
struct Arguments<'a> {
    cx: &'a Context<'a>,
    values: Vec<(&'static str, Expr)>,
}

impl Rewriter for Arguments<'_> {
    fn value(&self, wanted: Name) -> Option<Expr> {
        self.values.iter().find(|(name, _)| *name == wanted.text).map(|(_, value)| value.clone())
    }

    /// Takes bits out of a numeric argument, as in `funct[2:1]`.
    fn whole(&self, expr: &Expr) -> Result<Option<Expr>> {
        let ExprKind::Head(head) = &expr.kind else { return Ok(None) };
        let Some(Expr { kind: ExprKind::Number { value, .. }, .. }) = self.value(head.name) else { return Ok(None) };
        Ok(Some(Expr { kind: slice_of_number(self.cx, value, &head.attributes)?, span: expr.span }))
    }

    fn name(&self, name: &mut Name) -> Result<()> {
        if let Some(Expr { kind: ExprKind::Name(text), span }) = self.value(*name) {
            *name = Name { text, span };
        }
        Ok(())
    }

    /// A keyword is never a parameter.
    fn keyword(&self, _: &mut Name) -> Result<()> {
        Ok(())
    }

    fn string(&self, text: &mut &'static str) {
        for (name, value) in &self.values {
            let placeholder = format!("{{{name}}}");
            if let Some(value) = value.text().filter(|_| text.contains(&placeholder)) {
                *text = intern(&text.replace(&placeholder, &value));
            }
        }
    }
}
