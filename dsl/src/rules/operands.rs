//! The operands of a left side: names, constants, immediates and addresses.

use girih_tables::{Binary, Check, Expr as Number, Immediate, Measure, OperandInfo, Slot, TypeExpr};

use super::any_of;
use super::form::{FALSE, RuleKind, Unknown, either};
use super::left::{Matcher, Variation};
use super::names::{Binding, Value};
use crate::context::binary;
use crate::machine::acceptance;
use crate::syntax::{Expr, ExprKind, Head, Name};
use crate::{Result, Span};

impl<'a> Matcher<'a> {
    fn input(&self, expr: &Expr) -> Option<&'a OperandInfo> {
        self.inputs.iter().find(|input| expr.is(input.name))
    }

    /// The name and kind of an immediate operand: `c: SImm12`, or an input of the instruction.
    fn named_immediate(&self, expr: &Expr) -> Option<(Name, Immediate)> {
        let immediates = &self.reader.machine.immediates;
        let (name, id) = match expr.typed() {
            Ok((name, kind)) => (name, immediates.find(kind.name().ok()?.text)?),
            Err(_) => (expr.name().ok()?, self.input(expr)?.immediate?),
        };
        Some((name, immediates.list[id.index()]))
    }

    pub(super) fn operand(&mut self, expr: &Expr, value: Value) -> Result<()> {
        let class = self.input(expr).and_then(|input| input.class);
        // Nothing limits the literals of a virtual instruction, so the selector puts in each one that fits.
        let is_virtual = class.is_some_and(|class| self.reader.machine.registers.is_virtual(class));
        if let Some((name, kind)) = self.named_immediate(expr).filter(|_| !is_virtual)
            && (class.is_none() || !kind.is_coded() && self.variations.choose(Variation::Immediate(value.slot), 2) == 1)
        {
            self.within(value.slot, &kind, expr.span);
            return self.constant(name, value);
        }
        match &expr.kind {
            ExprKind::Name(_) => {
                if let Some(input) = self.input(expr).filter(|_| class.is_some()) {
                    self.left.require(any_of(value.ty, self.reader.types_in(input)), expr.span);
                }
                self.bind(expr.name()?, Binding::Matched(value))
            }
            ExprKind::Const(name, ty) => {
                ty.iter().try_for_each(|ty| self.type_argument(ty, value.ty))?;
                if value.slot != 0 {
                    self.between(value.slot, i64::MIN, i64::MAX);
                }
                self.constant(*name, value)
            }
            ExprKind::Typed(inner, ty) if ty.is("slot") => {
                if value.slot != 0 {
                    self.node(&ty.head()?, &[], value)?;
                }
                self.bind(inner.name()?, Binding::Matched(value))
            }
            ExprKind::Typed(_, sort) if value.slot == 0 => Err(sort.expected("`const`, `slot` or a kind of immediate")),
            ExprKind::Typed(inner, ty) => {
                self.has_type(value.ty, self.reader.cx.ty(ty, &self.names())?, ty.span, false);
                self.operand(inner, value)
            }
            ExprKind::Bind(name, node) => {
                self.bind(*name, Binding::Matched(value)).and_then(|()| self.operand(node, value))
            }
            ExprKind::Node(head, operands) => self.node(head, operands, value),
            _ => match self.reader.cx.inline(expr, |body| self.operand(body, value))? {
                Some(inlined) => inlined,
                None => {
                    self.implies_scalar(value, expr.span);
                    self.number(expr, value.slot, Some(value.ty))
                }
            },
        }
    }

    fn constant(&mut self, name: Name, value: Value) -> Result<()> {
        self.implies_scalar(value, name.span);
        self.bind(name, Binding::Constant(value))
    }

    fn implies_scalar(&mut self, value: Value, span: Span) {
        self.left.add(binary(Binary::Eq, Number::Measure(Measure::Lanes, value.ty), Number::Literal(0)), span, true);
    }

    fn between(&mut self, at: Slot, min: i64, max: i64) {
        self.left.checks.push(Check::Constant { at, min, max, step: 1 });
    }

    fn within(&mut self, at: Slot, kind: &Immediate, span: Span) {
        self.left.checks.push(Check::Constant { at, min: kind.min, max: kind.max, step: kind.step });
        self.left.require(acceptance(kind, Number::Value(at), &|_| Some(Immediate { guard: None, ..*kind })), span);
    }

    /// Matches a constant of a type, or an immediate, by its value. The bits of a constant may be written unsigned.
    fn number(&mut self, expr: &Expr, slot: Slot, ty: Option<TypeExpr>) -> Result<()> {
        let (wanted, value) = (self.reader.cx.number(expr, &self.names())?, Number::Value(slot));
        let literal = if let Number::Literal(number) = wanted { i64::try_from(number).ok() } else { None };
        let reads_alike =
            |number| ty.is_none() || number <= 0 || (number < 0x80 && (number > 1 || self.kind == RuleKind::Pattern));
        if let Some(number) = literal.filter(|&number| reads_alike(number)) {
            self.between(slot, number, number);
            return Ok(());
        }
        let (min, max) = literal.map_or((i64::MIN, i64::MAX), |number| (-number, number));
        self.between(slot, min, max);
        let unsigned = ty.map(|ty| binary(Binary::ZeroExtend, value, Number::Measure(Measure::Width, ty)));
        let tests = [value].into_iter().chain(unsigned).map(|found| binary(Binary::Eq, found, wanted));
        self.left.require(tests.fold(FALSE, either), expr.span);
        Ok(())
    }

    pub(super) fn immediate(&mut self, expr: &Expr, slot: Slot) -> Result<()> {
        match (self.named_immediate(expr), expr.name()) {
            (Some((name, kind)), _) => {
                self.within(slot, &kind, expr.span);
                self.bind(name, Binding::Immediate(slot))
            }
            (None, Ok(name)) => self.bind(name, Binding::Immediate(slot)),
            (None, Err(_)) => self.number(expr, slot, None),
        }
    }

    /// Matches the address of the root's next access. One with an offset also matches without it.
    pub(super) fn address(&mut self, expr: &Expr, slot: Slot) -> Result<()> {
        let ty = if let [only] = self.reader.cx.spaces[..] { only.pointer } else { TypeExpr::Of(slot) };
        if ty == TypeExpr::Of(slot) {
            self.left.unknowns.push((ty, Unknown::Pointer(self.left.pointers.len() as u8)));
        }
        self.left.pointers.push(ty);
        if let ExprKind::Node(Head { name: Name { text: "add", .. }, .. }, operands) = &expr.kind
            && let [base, offset] = &operands[..]
            && let Some((name, kind)) = self.named_immediate(offset)
            && self.kind == RuleKind::Pattern
            && (kind.min..=kind.max).contains(&0)
            && self.variations.choose(Variation::BareAddress(slot), 2) == 1
        {
            self.bind(name, Binding::Number(Number::Literal(0)))?;
            return self.operand(base, Value { slot, ty });
        }
        self.operand(expr, Value { slot, ty })
    }
}
