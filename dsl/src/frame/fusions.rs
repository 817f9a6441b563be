//! Peepholes whose operands are other instructions. They apply before allocation, where each value has one definition.

use girih_tables::{Effect, Fusion, Opcode, Role, Slot, Source};

use super::rule::Matcher;
use crate::context::Context;
use crate::listing::Written;
use crate::machine::Machine;
use crate::syntax::{Decl, Expr, ExprKind};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

/// Whether a peephole has an instruction as an operand.
pub(super) fn is_fusion(decl: &Decl) -> bool {
    let is_node = |expr: &Expr| matches!(expr.kind, ExprKind::Node(..));
    matches!(&decl.head[..], [Expr { kind: ExprKind::Node(_, operands), .. }] if operands.iter().any(is_node))
}

/// The fusions by opcode: the latest layer first, and then as they are written.
pub(super) fn lower(cx: &Context, machine: &Machine, errors: &mut Diagnostics) -> &'static [&'static [Fusion]] {
    let mut decls: Vec<&Decl> = cx.description.all("peephole").filter(|decl| is_fusion(decl)).collect();
    decls.sort_by_key(|decl| std::cmp::Reverse(decl.layer));
    let mut by_opcode: Vec<(Vec<Fusion>, Vec<Written>)> = vec![];
    for decl in decls {
        let Some((opcode, fusion)) = errors.report(read(cx, machine, decl)) else { continue };
        by_opcode.resize_with(by_opcode.len().max(opcode.index() + 1), Default::default);
        by_opcode[opcode.index()].0.push(fusion);
        by_opcode[opcode.index()].1.push(super::peepholes::written(decl));
    }
    let (fusions, written): (Vec<_>, _) = by_opcode.into_iter().unzip();
    cx.listing.borrow_mut().fusions = written;
    leak_all(fusions.into_iter().map(leak_all))
}

fn read(cx: &Context, machine: &Machine, decl: &Decl) -> Result<(Opcode, Fusion)> {
    let mut matcher = Matcher::new(cx, machine, crate::bdd::Bdd::TRUE);
    let (opcode, mut open) = matcher.instruction(decl.single()?, true)?;
    let mut inner = vec![];
    while let Some(&(at, expr)) = open.get(inner.len()) {
        let (opcode, deeper) = matcher.instruction(expr, false)?;
        let info = machine.defs[opcode.index()].info;
        let outputs = info.operands.iter().filter(|operand| operand.role != Role::Use).count();
        if info.effect != Effect::Pure || outputs != 1 || !info.implicit_uses.is_empty() {
            return Err(expr.expected("a pure instruction that has one output and names all that it reads"));
        }
        inner.push((at, opcode));
        open.extend(deeper);
    }
    let rule = matcher.finish(decl)?.entry;
    let outputs =
        |opcode: Opcode| machine.defs[opcode.index()].info.operands.iter().filter(|it| it.role != Role::Use).count();
    let keeps_outputs = matches!(rule.emits, [only] if outputs(only.opcode) == outputs(opcode)
        && (0..).zip(&only.operands[..outputs(opcode)]).all(|(at, source): (Slot, _)| *source == Source::Slot(at)));
    // A rule that drops a definition cannot go on applying for ever.
    let reads = |at: Slot| rule.emits.iter().any(|emit| emit.operands.contains(&Source::Slot(at)));
    if !keeps_outputs || inner.iter().any(|&(at, _)| reads(at)) {
        let message = "a peephole over several instructions makes one, which has the same outputs";
        return Err(Diagnostic::new(Code::Operand, decl.span, message));
    }
    Ok((opcode, Fusion { inner: leak_all(inner), rule }))
}
