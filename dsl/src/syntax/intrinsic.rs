//! Spells out each `intrinsic` item as the op, rule, instruction and refusal that it stands for.

use rustc_hash::FxHashSet;

use super::ast::{BinaryOp, Decl, DefinitionKind, Description, Expr, ExprKind, Head, Name, UnaryOp};
use super::read::Part;
use crate::source::intern;
use crate::{Diagnostics, Result};

const EXAMPLE: &str = "intrinsic nvvm_mulhi_i(x: i32, y: i32) -> i32 => (smulh x, y);";
/// How deeply a refusal's message follows `let`s.
const MAX_DEPTH: u32 = 8;

/// Replaces the `intrinsic` items of a description.
pub(super) fn spell_out(mut description: Description) -> Result<Description, Diagnostics> {
    let (intrinsics, others): (Vec<Decl>, _) =
        std::mem::take(&mut description.declarations).into_iter().partition(|decl| decl.keyword.text == "intrinsic");
    description.declarations = others;
    let instructions = description.all("def").filter_map(|def| Some(def.subject().ok()?.0.name().ok()?.text)).collect();
    let mut errors = Diagnostics::default();
    let spelled: Vec<Decl> = (intrinsics.iter())
        .filter_map(|decl| errors.report(Intrinsic::read(decl).and_then(|it| it.items(&description, &instructions))))
        .flatten()
        .collect();
    description.declarations.extend(spelled);
    description.declarations.sort_by_key(|decl| decl.layer);
    errors.finish(description)
}

/// `intrinsic flags name(parameters) -> results if condition = meaning => right;`
struct Intrinsic<'a> {
    decl: &'a Decl,
    flags: &'a [Expr],
    signature: &'a Expr,
    head: &'a Head,
    parameters: &'a [Expr],
    right: &'a Expr,
}

impl<'a> Intrinsic<'a> {
    fn read(decl: &'a Decl) -> Result<Self> {
        decl.takes(&[Part::Returns, Part::Condition, Part::Values, Part::Result])?;
        match (decl.head.split_last(), decl.result.as_ref().filter(|_| decl.values.len() < 2)) {
            (Some((signature @ Expr { kind: ExprKind::Call(head, parameters), .. }, flags)), Some(right)) => {
                Ok(Intrinsic { decl, flags, signature, head, parameters, right })
            }
            _ => Err(decl.malformed(EXAMPLE)),
        }
    }

    fn items(&self, description: &Description, instructions: &FxHashSet<&str>) -> Result<Vec<Decl>> {
        let node = self.node(self.head.name, names(&self.head.attributes)?)?;
        let rule = |keyword, right| Decl { result: Some(right), ..self.conditional(keyword, vec![node.clone()]) };
        let (mut op, mut items) = (self.op()?, vec![]);
        let mut meaning = self.decl.values.first();
        if let ExprKind::String(_) = self.right.kind {
            let name = self.name(&self.head.name.text.to_uppercase());
            items.extend([self.instruction(name, &node), rule("pattern", self.node(name, vec![])?)]);
        } else if last_head(self.right).is_some_and(|name| instructions.contains(name)) {
            items.push(rule("pattern", self.right.clone()));
        } else {
            meaning = meaning.or(Some(self.right));
            items.push(rule("legalize", self.right.clone()));
        }
        op.clauses.extend(meaning.map(|meaning| self.item("means", vec![meaning.clone()])));
        if !self.decl.conditions.is_empty() {
            let needs: Vec<_> = self.decl.conditions.iter().map(|it| in_words(description, it, MAX_DEPTH)).collect();
            let message = format!("it needs {}; see -mcpu and -mattr", needs.join(" and "));
            items.push(Decl { message: Some(intern(&message)), ..self.item("refuse", vec![node]) });
        }
        items.push(op);
        Ok(items)
    }

    /// The op. One with no results is there for its effect.
    fn op(&self) -> Result<Decl> {
        let words: Vec<_> = self.head.name.text.split("__").map(|part| part.replace('_', ".")).collect();
        let text = self.expr(ExprKind::String(intern(&format!("llvm.{}", words.join("_")))));
        let mut clauses = vec![self.item("intrinsic", vec![text])];
        for flag in self.flags {
            clauses.push(Decl { span: flag.span, ..Decl::new(flag.name()?, self.decl.layer) });
        }
        if self.flags.is_empty() && self.decl.returns.is_none() {
            clauses.push(self.item("writes", vec![]));
        }
        Ok(Decl { returns: self.decl.returns.clone(), clauses, ..self.item("op", vec![self.signature.clone()]) })
    }

    /// The instruction whose text is the right side. Its outputs are `d`, or `d0`, `d1` and so on.
    fn instruction(&self, name: Name, meaning: &Expr) -> Decl {
        let types = self.decl.returns.as_ref().map_or(&[][..], Expr::elements);
        let output = |index| self.name(&if types.len() == 1 { "d".to_owned() } else { format!("d{index}") }).into();
        let outputs: Vec<Expr> = (0..types.len()).map(output).collect();
        let typed = |(name, ty): (&Expr, &Expr)| self.expr(ExprKind::Typed(name.clone().into(), ty.clone().into()));
        let outs = self.item("outs", outputs.iter().zip(types).map(typed).collect());
        let does = match outputs.is_empty() {
            true => self.item("does", vec![meaning.clone()]),
            false => {
                Decl { values: vec![meaning.clone()], ..self.item("does", vec![self.expr(ExprKind::Tuple(outputs))]) }
            }
        };
        let (ins, asm) = (self.item("ins", self.parameters.to_vec()), self.item("asm", vec![self.right.clone()]));
        let clauses = vec![outs, ins, asm, does, self.item("unselected", vec![])];
        Decl { clauses, ..self.conditional("def", vec![name.into()]) }
    }

    /// An op or an instruction on the parameters.
    fn node(&self, name: Name, attributes: Vec<Expr>) -> Result<Expr> {
        Ok(self.expr(ExprKind::Node(Head { name, types: vec![], attributes }, names(self.parameters)?)))
    }

    fn item(&self, keyword: &'static str, head: Vec<Expr>) -> Decl {
        let keyword = Name { text: keyword, ..self.decl.keyword };
        Decl { head, span: self.decl.span, ..Decl::new(keyword, self.decl.layer) }
    }

    fn conditional(&self, keyword: &'static str, head: Vec<Expr>) -> Decl {
        Decl { conditions: self.decl.conditions.clone(), ..self.item(keyword, head) }
    }

    fn name(&self, text: &str) -> Name {
        Name { text: intern(text), ..self.head.name }
    }

    fn expr(&self, kind: ExprKind) -> Expr {
        Expr { kind, span: self.signature.span }
    }
}

/// The names in a list of `name: type`.
fn names(declared: &[Expr]) -> Result<Vec<Expr>> {
    declared.iter().map(|expr| Ok(expr.typed()?.0.into())).collect()
}

/// The op or instruction that a right side ends in.
fn last_head(right: &Expr) -> Option<&'static str> {
    match &right.kind {
        ExprKind::Node(head, _) => Some(head.name.text),
        ExprKind::Block(_) => match right.statements().last()? {
            super::Statement::Effect(last) => last_head(last),
            _ => None,
        },
        _ => None,
    }
}

/// A condition as a user knows it, with each feature under its name in `-mattr`.
fn in_words(description: &Description, condition: &Expr, depth: u32) -> String {
    let part = |part| in_words(description, part, depth);
    match &condition.kind {
        ExprKind::Binary(BinaryOp::Both, x, y) => format!("{} and {}", part(x), part(y)),
        ExprKind::Binary(BinaryOp::Either, x, y) => format!("either {} or {}", part(x), part(y)),
        ExprKind::Unary(UnaryOp::Not, x) => format!("a target without {}", part(x)),
        &ExprKind::Name(name) => match description.definitions.get(name, condition.span) {
            Some(found) if found.kind == DefinitionKind::Let && depth > 0 => {
                in_words(description, &found.value, depth - 1)
            }
            _ => {
                let feature = description.all("feature").find(|it| it.head.first().is_some_and(|first| first.is(name)));
                feature.and_then(|it| it.head.get(1)?.string().ok()).unwrap_or(name).to_owned()
            }
        },
        _ => "other types or features".to_owned(),
    }
}
