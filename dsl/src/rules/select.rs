//! Compiles the right side of a pattern: instructions on the nodes of its left side.

use std::cell::RefCell;

use girih_tables::{ClassId, Expr as Number, Op, OperandInfo, Source, TypeExpr};

use super::form::{Arm, Body, FALSE, Obligation, both, either};
use super::left::Left;
use super::names::{Binding, Names, Value};
use super::{Reader, any_of};
use crate::context::{Context, Scope};
use crate::machine::{Host, Kind, Sequence, Slots};
use crate::syntax::{Expr, ExprKind, count};
use crate::{Code, Diagnostic, Result, Span, leak_all};

/// What the names of a left side are to an instruction.
struct Nodes<'a> {
    reader: &'a Reader<'a>,
    left: &'a Left,
    obligations: RefCell<Vec<Obligation>>,
}

impl Reader<'_> {
    /// Compiles the right side of a pattern. The root's results are the outputs at `positions`, or else the first.
    pub(super) fn select(&self, left: &Left, right: &Expr, positions: Option<&[usize]>) -> Result<Arm> {
        let (nodes, slots) = (Nodes { reader: self, left, obligations: RefCell::default() }, Slots::default());
        let types = self.words.decl(left.op).info.results;
        let mut sequence = Sequence::new(self.cx, self.machine, &slots).within(&nodes);
        let mut same_registers = None;
        let outputs = match (right.name(), left.env.lookup(right)) {
            (
                _,
                Some(
                    &Binding::Matched(Value { slot: slot @ 1.., ty })
                    | &Binding::Constant(Value { slot: slot @ 1.., ty }),
                ),
            ) => {
                if left.op == Op::BITCAST
                    || matches!((ty, types), (TypeExpr::Fixed(x), &[TypeExpr::Fixed(y)]) if x != y)
                {
                    same_registers = Some(self.share_a_class(ty, types[0]));
                } else {
                    nodes.oblige(ty, types, right.span);
                }
                vec![Source::Slot(slot)]
            }
            (Ok(name), _) => vec![Source::Register(self.machine.registers.register(name)?)],
            (Err(_), _) => sequence.block(right)?,
        };
        let results: Vec<Source> = match positions {
            Some(positions) => positions.iter().map(|&position| outputs[position]).collect(),
            None => outputs.into_iter().take(types.len()).collect(),
        };
        if results.len() != types.len() {
            let message = format!("expected {}, found {}", count(types.len(), "output"), results.len());
            return Err(Diagnostic::new(Code::Arity, right.span, message));
        }
        for (&result, &ty) in results.iter().zip(types) {
            if let Some(class) = sequence.class_of(result) {
                nodes.oblige(ty, self.types_of(class), right.span);
            }
        }

        let assembled = sequence.finish()?;
        let (banks, bank) =
            (self.bank_guards(left.op, assembled.emits, &results), self.result_bank(assembled.emits, &results));
        let (reads, reads_flag) = self.reads(assembled.emits, &results);
        let body = Body::Instructions { emits: assembled.emits, results: leak_all(results), bank, reads, reads_flag };
        let materialized = body.materialized().map(|ty| {
            let native = Number::Native(Op::CONST, leak_all([ty]), &[]);
            if left.op == Op::CONST { either(Number::SameType(ty, TypeExpr::Of(0)), native) } else { native }
        });
        let conditions =
            [self.cx.holds(assembled.when)].into_iter().chain(assembled.guards).chain(materialized).chain(banks);
        let guards =
            conditions.chain(same_registers).flat_map(|condition| left.guards_for(condition, right.span)).collect();
        Ok(Arm { span: right.span, guards, needs: vec![], obligations: nodes.obligations.into_inner(), body })
    }

    /// The condition that some class holds both of two types, so that a register of one is a register of the other.
    fn share_a_class(&self, x: TypeExpr, y: TypeExpr) -> Number {
        let classes = (0..).map(ClassId).zip(&self.machine.registers.classes);
        let roots = classes.filter(|(id, class)| class.root == *id && class.types.len() > 1);
        roots.map(|(_, class)| both(any_of(x, class.types), any_of(y, class.types))).fold(FALSE, either)
    }
}

impl Nodes<'_> {
    fn names(&self) -> Names<'_> {
        Names::new(self.reader.words, &self.left.env)
    }

    fn oblige(&self, found: TypeExpr, expected: &[TypeExpr], span: Span) {
        if !expected.contains(&found) {
            self.obligations.borrow_mut().push(Obligation { found, expected: expected.to_vec(), span });
        }
    }

    /// `lo(s)` or `lo(pool(c))`.
    fn relocated(&self, expr: &Expr) -> Option<Source> {
        let only_argument = |expr: &'_ Expr| match &expr.kind {
            ExprKind::Call(head, arguments) if arguments.len() == 1 => Some((head.name.text, arguments[0].clone())),
            _ => None,
        };
        let (name, argument) = only_argument(expr)?;
        let relocation = self.reader.machine.find_relocation(name)?;
        match only_argument(&argument) {
            Some(("pool", constant)) if let Binding::Constant(value) = self.left.env.lookup(&constant)? => {
                Some(Source::Pool(value.slot, relocation))
            }
            None if let &Binding::Symbol(slot) = self.left.env.lookup(&argument)? => {
                Some(Source::Symbol(slot, relocation))
            }
            _ => None,
        }
    }
}

impl Scope for Nodes<'_> {
    fn number(&self, cx: &Context, expr: &Expr) -> Option<Result<Number>> {
        self.names().number(cx, expr)
    }

    fn ty(&self, cx: &Context, expr: &Expr) -> Option<Result<TypeExpr>> {
        self.names().ty(cx, expr)
    }
}

impl Host for Nodes<'_> {
    fn operand(&self, expr: &Expr, wanted: &OperandInfo) -> Option<Option<Source>> {
        let machine = self.reader.machine;
        let relocations = wanted.immediate.map_or(&[][..], |id| machine.immediates.list[id.index()].relocations);
        let in_register = |value: &Value| {
            self.oblige(value.ty, self.reader.types_of(wanted.class?), expr.span);
            Some(Source::Slot(value.slot))
        };
        Some(match self.left.env.lookup(expr) {
            Some(Binding::Matched(value)) if value.slot != 0 || self.left.op == Op::SLOT => in_register(value),
            Some(Binding::Constant(value)) if value.slot != 0 && wanted.immediate.is_none() => in_register(value),
            Some(&Binding::Symbol(slot)) => {
                let kind = Kind::of(machine, wanted);
                relocations.first().filter(|_| kind.symbol || kind.target).map(|&first| Source::Symbol(slot, first))
            }
            None if expr.is("taken") => Kind::of(machine, wanted).target.then_some(Source::Successor(0)),
            _ => Some(self.relocated(expr)?).filter(|source| {
                matches!(source, Source::Symbol(_, relocation) | Source::Pool(_, relocation) if relocations.contains(relocation))
            }),
        })
    }

    fn binds(&self, expr: &Expr) -> bool {
        self.left.env.lookup(expr).is_some()
    }

    fn materialize(&self, number: Number, class: ClassId) -> Option<Source> {
        self.reader.types_of(class).first().map(|&ty| Source::Materialized(ty, number))
    }
}
