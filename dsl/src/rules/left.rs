//! Compiles the left side of a rule, or what an instruction `does`, to checks, guards and names.

use girih_tables::{
    Binary, Check, Effect, Expr as Number, MAX_SLOTS, Measure, Op, OperandInfo, Parameter, Query, Slot, TypeAction,
    TypeExpr,
};

use super::Reader;
use super::form::{Bracket, Guard, NO_TYPE, Need, OpDecl, RuleKind, Unknown, conjuncts, walk, walk_types};
use super::instance::Instance;
use super::names::{Binding, Env, Names, Value, check_count, is_aligned};
use super::replay::Replay;
use crate::context::binary;
use crate::syntax::{Expr, ExprKind, Head, Name};
use crate::{Code, Diagnostic, Result, Span, leak_all};

/// One reading of a left side.
pub struct Left {
    /// The op of the root.
    pub op: Op,
    /// The shape below the root.
    pub checks: Vec<Check>,
    /// The inner nodes.
    pub inner: Vec<(Slot, Need)>,
    /// The types that the root's case does not give.
    pub unknowns: Vec<(TypeExpr, Unknown)>,
    /// What else has to hold.
    pub guards: Vec<Guard>,
    /// The names that it binds.
    pub env: Env,
    /// The type of the addresses of the root's accesses.
    pub pointers: Vec<TypeExpr>,
    /// How many slots it fills.
    pub slots: usize,
    /// How many of its nodes match an op that the written one refines.
    pub refinements: u8,
}

impl Left {
    /// One that has only its root's slot, and no names.
    pub fn empty() -> Left {
        Left {
            op: Op::CONST,
            checks: vec![],
            inner: vec![],
            unknowns: vec![],
            guards: vec![],
            env: Env::default(),
            pointers: vec![],
            slots: 1,
            refinements: 0,
        }
    }

    /// The guards for a condition: one for each part that `&&` joins.
    pub fn guards_for(&self, condition: Number, span: Span) -> impl Iterator<Item = Guard> + use<> {
        let guard = |test| {
            let mut reads_inner_nodes = false;
            walk_types(&test, &mut |leaf| {
                reads_inner_nodes |= self.unknowns.iter().any(|&(unknown, _)| unknown == leaf)
            });
            walk(&test, &mut |part| reads_inner_nodes |= matches!(part, Number::Query(Query::Attribute(_), 1..)));
            Guard { test, span, implied: false, reads_inner_nodes }
        };
        conjuncts(condition).into_iter().map(guard).collect::<Vec<_>>().into_iter()
    }

    /// Adds a condition.
    pub fn require(&mut self, condition: Number, span: Span) {
        self.add(condition, span, false);
    }

    pub(super) fn add(&mut self, condition: Number, span: Span, implied: bool) {
        for guard in self.guards_for(condition, span) {
            if !self.guards.iter().any(|old| old.test == guard.test) {
                self.guards.push(Guard { implied, ..guard });
            }
        }
    }
}

/// A way in which a left side stands for several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variation {
    /// The node in a slot has the written op, or one that it refines.
    Refinement(Slot),
    /// The first two operands of the node in a slot are exchanged.
    Exchange(Slot),
    /// The address in a slot has no offset.
    BareAddress(Slot),
    /// An operand that takes a register or an immediate is the immediate.
    Immediate(Slot),
}

/// Compiles one reading of a left side.
pub struct Matcher<'a> {
    pub(super) reader: &'a Reader<'a>,
    pub(super) kind: RuleKind,
    /// For `does`, the instruction's inputs, whose kinds restrict the names that stand for them.
    pub(super) inputs: &'a [OperandInfo],
    pub(super) variations: &'a mut Replay<Variation>,
    pub(super) left: Left,
    /// Whether no node can look like this reading.
    impossible: bool,
}

impl<'a> Matcher<'a> {
    /// The reading that `variations` is at, unless the runtime's normal form excludes it.
    pub fn read(
        reader: &'a Reader<'a>,
        kind: RuleKind,
        inputs: &'a [OperandInfo],
        variations: &'a mut Replay<Variation>,
        root: &Expr,
    ) -> Result<Option<Left>> {
        let mut matcher = Matcher { reader, kind, inputs, variations, left: Left::empty(), impossible: false };
        matcher.root(root)?;
        if !matcher.left.checks.is_empty() && matches!(kind, RuleKind::Legalize | RuleKind::Refuse) {
            let message =
                format!("the left side of a `{}` is one node, whose operands are distinct names", kind.keyword());
            return Err(Diagnostic::new(Code::Malformed, root.span, message).help("a `combine` can match more"));
        }
        Ok((!matcher.impossible).then_some(matcher.left))
    }

    fn root(&mut self, expr: &Expr) -> Result<()> {
        let words = self.reader.words;
        let op = match &expr.kind {
            ExprKind::Node(head, _) => words.op(head.name)?,
            ExprKind::Typed(_, sort) if sort.is("slot") => Op::SLOT,
            ExprKind::Const(..) | ExprKind::Typed(..) => Op::CONST,
            ExprKind::Name(name) if self.inputs.iter().any(|input| input.name == *name) => Op::CONST,
            _ => return Err(expr.expected("a node, as in `(add x, y)`")),
        };
        let decl = words.decl(op);
        let root = Value { slot: 0, ty: decl.info.results.first().copied().unwrap_or(NO_TYPE) };
        let binding = if op == Op::CONST { Binding::Constant(root) } else { Binding::Matched(root) };
        (self.left.op, self.left.env) = (op, Env::of_variables(decl).with("self", binding));
        if self.kind == RuleKind::Pattern {
            let operands = decl
                .info
                .operands
                .iter()
                .filter_map(|operand| if let Parameter::Value(ty) = operand { Some(ty) } else { None });
            for &ty in operands.chain(decl.info.results) {
                self.left.add(Number::HasAction(ty, TypeAction::Legal), expr.span, true);
            }
        }
        match &expr.kind {
            ExprKind::Node(head, operands) => self.node(head, operands, root),
            _ => self.operand(expr, root),
        }
    }

    pub(super) fn names(&self) -> Names<'_> {
        Names::new(self.reader.words, &self.left.env)
    }

    pub(super) fn node(&mut self, head: &Head, operands: &[Expr], Value { slot, ty }: Value) -> Result<()> {
        let (words, span) = (self.reader.words, head.name.span);
        let written = words.op(head.name)?;
        let decl = words.decl(written);
        check_count(decl, span, "operand", operands.len(), decl.info.operands.len())?;
        if slot != 0 && (decl.info.effect > Effect::Traps || decl.info.results.is_empty()) {
            return Err(Diagnostic::new(
                Code::Mismatch,
                span,
                format!("`{}` has an effect, so only a root can be it", head.name),
            ));
        }
        let first = self.left.slots as Slot;
        self.left.slots += operands.len();
        if self.left.slots >= MAX_SLOTS {
            return Err(Diagnostic::new(Code::Limit, span, format!("a rule can hold only {MAX_SLOTS} values at once")));
        }

        let op = self.refinement(written, slot);
        let types = self.variables(decl, Value { slot, ty }, first);
        let instance = Instance { info: &decl.info, types: &types };
        if op != written {
            self.restrict(decl, words.decl(op), instance, slot, span);
        }
        if slot == 0 {
            self.left.op = op;
        } else {
            let attributes =
                (0..decl.info.attributes.len()).map(|index| Number::Query(Query::Attribute(index as u8), slot));
            self.left.checks.push(Check::Node { at: slot, op, first });
            self.left
                .inner
                .push((slot, Need { attributes: leak_all(attributes), ..Need::plain(op, &types[..], span) }));
            self.has_type(instance.ty(decl.info.results[0]), ty, span, true);
        }
        check_count(decl, span, "type", head.types.len().max(types.len()), types.len())?;
        for (written, &ty) in head.types.iter().zip(&types) {
            self.type_argument(written, ty)?;
        }
        if !head.attributes.is_empty() {
            check_count(decl, span, "attribute", head.attributes.len(), decl.brackets.len())?;
        }
        for (written, &(_, bracket)) in head.attributes.iter().zip(&decl.brackets) {
            match bracket {
                Bracket::Attribute(index) => self.attribute(written, slot, index, decl)?,
                Bracket::Access(index) => self.access(written, slot, index, instance.ty(decl.info.memory))?,
            }
        }

        let may_exchange = decl.info.commutative && matches!(self.kind, RuleKind::Combine | RuleKind::Pattern);
        let exchanged = may_exchange && self.variations.choose(Variation::Exchange(slot), 2) == 1;
        for (index, parameter) in decl.info.operands.iter().enumerate() {
            let (expr, slot) =
                (&operands[if exchanged && index < 2 { 1 - index } else { index }], first + index as Slot);
            match *parameter {
                Parameter::Value(ty) => self.operand(expr, Value { slot, ty: instance.ty(ty) })?,
                Parameter::Address => self.address(expr, slot)?,
                Parameter::Immediate => self.immediate(expr, slot)?,
                Parameter::Symbol => self.bind(expr.name()?, Binding::Symbol(slot))?,
            }
        }
        // The runtime moves a constant to the right.
        self.impossible |= may_exchange && self.is_constant(first) && !self.is_constant(first + 1);
        Ok(())
    }

    fn is_constant(&self, slot: Slot) -> bool {
        self.left.checks.iter().any(|check| matches!(*check, Check::Constant { at, .. } if at == slot))
    }

    /// The op to match: the written one or, in a pattern, any that it refines.
    fn refinement(&mut self, written: Op, slot: Slot) -> Op {
        let mut ops = vec![written];
        let mut next = 0;
        while let Some(&op) = ops.get(next).filter(|_| self.kind == RuleKind::Pattern) {
            let fresh: Vec<Op> =
                self.reader.words.decl(op).refines.iter().copied().filter(|op| !ops.contains(op)).collect();
            ops.extend(fresh);
            next += 1;
        }
        let chosen = self.variations.choose(Variation::Refinement(slot), ops.len());
        self.left.refinements += u8::from(chosen != 0);
        ops[chosen]
    }

    /// Keeps a node of a refined op to the cases that the written op has.
    fn restrict(&mut self, written: &OpDecl, refined: &OpDecl, instance: Instance, slot: Slot, span: Span) {
        self.left.require(instance.number(written.constraint, slot), span);
        for ((&ty, (_, kind)), (_, wider)) in
            instance.types.iter().zip(written.info.variables).zip(refined.info.variables)
        {
            let excluded = [
                (wider.int && !kind.int, Measure::Fraction, Binary::Ne),
                (wider.float && !kind.float, Measure::Fraction, Binary::Eq),
                (wider.scalar && !kind.scalar, Measure::Lanes, Binary::Ne),
                (wider.vector && !kind.vector, Measure::Lanes, Binary::Eq),
            ];
            for (_, measure, test) in excluded.into_iter().filter(|(excluded, ..)| *excluded) {
                self.left.require(binary(test, Number::Measure(measure, ty), Number::Literal(0)), span);
            }
        }
    }

    /// The type variables of a node whose operands begin at `first`. Those of an inner node are new unknowns.
    fn variables(&mut self, decl: &OpDecl, node: Value, first: Slot) -> Vec<TypeExpr> {
        let mut types: Vec<TypeExpr> = vec![];
        for (index, &(shown, kind)) in (0..).zip(decl.info.variables) {
            let ty = match shown {
                _ if node.slot == 0 => shown,
                TypeExpr::Of(0) => node.ty,
                TypeExpr::Of(operand) => TypeExpr::Of(first + operand - 1),
                _ => TypeExpr::MemoryOf(node.slot),
            };
            if node.slot != 0 && shown != TypeExpr::Of(0) {
                let lanes =
                    decl.same_lanes.filter(|&(_, second)| second == index).map(|(first, _)| types[usize::from(first)]);
                let is_legal = self.kind == RuleKind::Pattern && matches!(ty, TypeExpr::Of(_));
                self.left.unknowns.push((ty, if is_legal { Unknown::Legal(kind) } else { Unknown::Any(kind, lanes) }));
            }
            types.push(ty);
        }
        types
    }

    pub(super) fn has_type(&mut self, ty: TypeExpr, wanted: TypeExpr, span: Span, implied: bool) {
        if ty != wanted {
            self.left.add(Number::SameType(ty, wanted), span, implied);
        }
    }

    pub(super) fn type_argument(&mut self, written: &Expr, ty: TypeExpr) -> Result<()> {
        match (self.reader.cx.try_type(written, &self.names()), written.name()) {
            (Some(wanted), _) => self.has_type(ty, wanted?, written.span, false),
            (None, Ok(name)) => self.bind(name, Binding::Type(ty))?,
            (None, Err(_)) => return Err(written.expected("a type, a new name or `_`")),
        }
        Ok(())
    }

    fn attribute(&mut self, written: &Expr, slot: Slot, index: u8, decl: &OpDecl) -> Result<()> {
        let (value, values) = (Number::Query(Query::Attribute(index), slot), decl.info.attributes[usize::from(index)]);
        match written.name() {
            Ok(name) if !values.contains(&name.text) && self.left.env.get(name.text).is_none() => {
                self.bind(name, Binding::Attribute(value, values))
            }
            _ => {
                let wanted = self.names().attribute(self.reader.cx, written, values)?;
                self.left.require(binary(Binary::Eq, value, wanted), written.span);
                Ok(())
            }
        }
    }

    fn access(&mut self, written: &Expr, slot: Slot, index: u8, memory: TypeExpr) -> Result<()> {
        if written.is("aligned") {
            self.left.require(is_aligned(slot, index, memory, written.span)?, written.span);
            return Ok(());
        }
        self.bind(written.name()?, Binding::Access { slot, index, memory })
    }

    /// Names something. A name for two nodes matches only where they are one.
    pub(super) fn bind(&mut self, name: Name, binding: Binding) -> Result<()> {
        match (self.left.env.get(name.text).map(Binding::slot), binding.slot()) {
            _ if name.text == "_" => {}
            (None, _) => self.left.env = self.left.env.with(name.text, binding),
            (Some(Some(first)), Some(second)) => self.left.checks.push(Check::Same(first, second)),
            _ => {
                return Err(Diagnostic::new(
                    Code::Duplicate,
                    name.span,
                    format!("`{name}` already names something else"),
                ));
            }
        }
        Ok(())
    }
}
