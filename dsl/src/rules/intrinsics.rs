//! LLVM's intrinsics: those that are ops, those that are only hints, and those that are refused.

use girih_tables::{Intrinsic, IntrinsicMeaning, Op};

use super::form::OpDecl;
use super::ops::Vocabulary;
use crate::context::Context;
use crate::syntax::{Decl, Expr, ExprKind, Part};
use crate::{Diagnostic, Result, leak_all};

impl Vocabulary<'_> {
    /// The table of intrinsics. For one name, the latest layer wins.
    pub fn intrinsics(&self, cx: &Context) -> Result<&'static [Intrinsic]> {
        let mut entries = vec![];
        for (op, decl) in (0..).map(Op).zip(&self.decls) {
            for clause in decl.all("intrinsic") {
                entries.push((cx.string(clause.single()?)?, decl.layer, clause.span, IntrinsicMeaning::Op(op)));
            }
        }
        for decl in
            cx.description.all("ignore").chain(cx.description.all("refuse")).filter(|decl| lists_intrinsics(decl))
        {
            let meaning = match (decl.keyword.text, decl.takes(&[Part::Message])?.message) {
                ("ignore", None) => IntrinsicMeaning::Ignored,
                ("refuse", Some(message)) => IntrinsicMeaning::Refused(message),
                ("ignore", _) => return Err(decl.malformed("ignore intrinsics \"llvm.assume\";")),
                _ => return Err(decl.malformed("refuse intrinsics \"llvm.vp.*\": \"why\";")),
            };
            for name in &decl.head[1..] {
                entries.push((cx.string(name)?, decl.layer, name.span, meaning));
            }
        }
        entries.sort_by_key(|&(name, layer, ..)| (name, layer));
        if let Some([first, second]) = entries.array_windows().find(|[x, y]| (x.0, x.1) == (y.0, y.1) && x.3 != y.3) {
            return Err(Diagnostic::duplicate("intrinsic", first.0, second.2, first.2));
        }
        let latest = entries.chunk_by(|x, y| x.0 == y.0).filter_map(<[_]>::last);
        Ok(leak_all(latest.map(|&(name, _, _, meaning)| Intrinsic { name, meaning })))
    }
}

/// Whether a declaration is `ignore intrinsics` or `refuse intrinsics`.
pub fn lists_intrinsics(decl: &Decl) -> bool {
    decl.head.first().is_some_and(|first| first.is("intrinsics"))
}

/// A call to an intrinsic, as an example of input.
pub fn call_example(cx: &Context, op: &OpDecl, decl: &Decl, name: &str) -> String {
    let ty = |ty: &Expr| match cx.sources.text(ty.span) {
        "addr" | "stack_ptr" => "ptr".to_owned(),
        text if op.variables.iter().any(|name| ty.is(name.text) || text == format!("lane({name})")) => {
            format!("{{{text}}}")
        }
        text => text.to_owned(),
    };
    let parameters = match decl.head.first().map(|head| &head.kind) {
        Some(ExprKind::Call(_, parameters)) => {
            parameters.iter().filter_map(|parameter| parameter.typed().ok()).collect()
        }
        _ => vec![],
    };
    let arguments: Vec<String> = parameters
        .iter()
        .map(|(name, sort)| if sort.is("imm") { "…".to_owned() } else { format!("{} %{name}", ty(sort)) })
        .collect();
    let result = match decl.returns.as_ref().map(Expr::elements) {
        None => "void".to_owned(),
        Some([only]) => ty(only),
        Some(several) => format!("{{ {} }}", several.iter().map(ty).collect::<Vec<_>>().join(", ")),
    };
    format!("call {result} @{name}({})", arguments.join(", "))
}
