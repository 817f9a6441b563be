//! Peepholes: which of them wins where several match, and that each wins somewhere.

use std::cmp::Reverse;

use girih_tables::{MachineRule, Opcode, Role};

use super::compare::compare;
use super::fusions::is_fusion;
use super::rule::{Matcher, Rule};
use crate::context::Context;
use crate::listing::Written;
use crate::machine::{Def, Machine};
use crate::syntax::{Decl, Expr, ExprKind};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

/// The peepholes by opcode, the best first.
pub(super) fn lower(cx: &Context, machine: &Machine, errors: &mut Diagnostics) -> &'static [&'static [MachineRule]] {
    let mut by_opcode: Vec<Vec<Rule>> = machine.defs.iter().map(|_| Vec::new()).collect();
    for decl in cx.description.all("peephole").filter(|decl| !is_fusion(decl)) {
        if let Some((opcode, rules)) = errors.report(read(cx, machine, decl)) {
            by_opcode[opcode.index()].extend(rules);
        }
    }
    let ranked = machine.defs.iter().zip(&by_opcode).map(|(def, rules)| rank(cx, machine, def, rules));
    leak_all(ranked.map(|rules| errors.report(rules).unwrap_or_default()))
}

/// Reads a peephole as one rule, or as two if its instruction is commutative.
fn read<'a>(cx: &'a Context, machine: &'a Machine, decl: &'a Decl) -> Result<(Opcode, Vec<Rule<'a>>)> {
    let left @ Expr { kind: ExprKind::Node(head, written), .. } = decl.single()? else {
        return Err(decl.malformed("peephole (ADD rd, rd, x) => (INCREASE rd, x);"));
    };
    let opcode = machine.opcode(head.name)?;
    let def = &machine.defs[opcode.index()];
    let declared = def.info.operands;
    let compile = |left: &Expr| {
        let mut matcher = Matcher::new(cx, machine, def.when);
        matcher.instruction(left, true)?;
        matcher.finish(decl)
    };
    let mut rules = vec![compile(left)?];
    let is_expanded = !def.info.expansion.is_empty() && def.info.expansion.iter().all(|emit| emit.is_plain());
    if is_expanded || opcode.index() < Opcode::PSEUDO.len() {
        return Err(rules[0].dead().note(format!("`{}` is replaced before peepholes apply", def.name)));
    }
    let first = declared.iter().take_while(|operand| operand.role != Role::Use).count();
    if def.info.commutative
        && let [x, y, ..] = declared[first..]
        && (x.class, x.immediate) == (y.class, y.immediate)
    {
        let mut swapped = written.clone();
        swapped.swap(first, first + 1);
        rules.extend(
            Some(compile(&Expr { kind: ExprKind::Node(head.clone(), swapped), ..*left })?)
                .filter(|other| other.entry.tests != rules[0].entry.tests),
        );
    }
    Ok((opcode, rules))
}

/// Orders one instruction's peepholes: the latest layer, then the fewest bytes, then the most specific.
fn rank(cx: &Context, machine: &Machine, def: &Def, rules: &[Rule]) -> Result<&'static [MachineRule]> {
    let size = |rule: &Rule| -> usize {
        rule.entry.emits.iter().map(|emit| usize::from(machine.defs[emit.opcode.index()].info.size)).sum()
    };
    // For each rule, how many others match all that it does.
    let mut wider = vec![0; rules.len()];
    for (index, rule) in rules.iter().enumerate() {
        if !compare(cx, machine, def, [rule, rule]).both {
            return Err(rule.dead().note(format!("no operands of `{}` match it", def.name)));
        }
        let is_rival = |other: &&Rule| other.decl.layer == rule.decl.layer && !std::ptr::eq(other.decl, rule.decl);
        for other in rules.iter().filter(is_rival).filter(|other| size(other) <= size(rule)) {
            let found = compare(cx, machine, def, [rule, other]);
            let [is_own, is_others] = found.only;
            if !found.both {
                continue;
            } else if size(other) < size(rule) && !is_own {
                return Err(rule.dead().related(other.decl.span, "this is shorter, and matches all that it does"));
            } else if size(other) == size(rule) && is_own == is_others && rule.entry.emits != other.entry.emits {
                let message = format!("two peepholes for `{}` tie", def.name);
                return Err(Diagnostic::new(Code::PeepholeTie, rule.decl.span, message)
                    .related(other.decl.span, "this can match the same instruction, and its result is as long")
                    .help("narrow the operands of one, or give it a condition"));
            }
            wider[index] += usize::from(!is_own);
        }
    }
    let mut order: Vec<_> = rules.iter().zip(wider).collect();
    order.sort_by_key(|&(rule, wider)| (Reverse(rule.decl.layer), size(rule), Reverse(wider)));
    cx.listing.borrow_mut().peepholes.push(order.iter().map(|(rule, _)| written(rule.decl)).collect());
    Ok(leak_all(order.into_iter().map(|(rule, _)| rule.entry)))
}

/// Where the parts of a peephole stand.
pub(super) fn written(decl: &Decl) -> Written {
    let (left, right) = (decl.head[0].span, decl.result.as_ref().map_or(decl.span, |result| result.span));
    Written { keyword: "peephole", left, right, guards: vec![] }
}
