//! Calls to intrinsics, checked against the ops that they become.

use girih_runtime::Result;
use girih_runtime::ir::{Access, AsmPurpose, Flags, Value};
use girih_tables::{Flag, FloatCond, IntrinsicMeaning, Op, OpInfo, Parameter, Type, TypeExpr};
use smallvec::SmallVec;

use super::{Builder, CallSite, Predicate, Values, flagged};
use crate::Contraction;
use crate::constant::{Kind, Operand};
use crate::intrinsics::{Action, Intrinsic, Quirk};
use crate::layout::{Layout, align_log2};
use crate::types::{Leaf, Ty};

/// The arguments that are not metadata, and the alignment that each promises.
type Arguments = SmallVec<[(Operand, u8); 6]>;

impl Operand {
    /// A metadata argument. Of its text, only a comparison's condition is kept.
    pub fn metadata(text: &[u8]) -> Operand {
        let condition = FloatCond::NAMES.iter().position(|name| name.as_bytes() == text);
        Operand { ty: Ty::Metadata, kind: condition.map_or(Kind::Poison, |index| Kind::Number(index as i64)) }
    }
}

impl Builder<'_> {
    pub(super) fn call_intrinsic(&mut self, intrinsic: &Intrinsic, site: &CallSite) -> Result<Operand> {
        let (name, ty) = (&intrinsic.name, site.ty.result);
        let flags = if intrinsic.strict { site.flags.with(Flag::Strict) } else { site.flags };
        let result = match (intrinsic.action, site.arguments) {
            (Action::Table(IntrinsicMeaning::Ignored), _) => Operand::poison(ty),
            (Action::Table(IntrinsicMeaning::Op(op)), &[x, y, z, ..]) if self.must_not_fuse(op) => {
                let product = self.binary(Op::FMUL, flags, x, y)?;
                self.binary(Op::FADD, flags, product, z)?
            }
            (Action::Table(IntrinsicMeaning::Op(op)), _) => self.call_op(op, flags, intrinsic, site)?,
            (Action::Table(IntrinsicMeaning::Refused(message)), _) => fail!("`{name}`: {message}"),
            (Action::Unknown, _) => fail!("the intrinsic `{name}` is not supported on this target"),
            (Action::Binary(op), &[x, y, ..]) => self.binary(op, flags, x, y)?,
            (Action::Cast(cast), &[x, ..]) => self.cast(cast, flags, x, ty)?,
            (Action::Compare { signals }, &[x, y, Operand { ty: Ty::Metadata, kind: Kind::Number(condition) }, ..]) => {
                let answer = self.compare(Predicate::Float(FloatCond::ALL[condition as usize]), flags, x, y)?;
                if signals {
                    let operands = [self.value(x)?, self.value(y)?];
                    self.op(Op::SIGNAL_UNORDERED, Type::NONE, flags, &operands);
                }
                answer
            }
            (Action::Selector, &[descriptor]) => self.selector_for(descriptor)?,
            (Action::Register, &[register, ref written @ ..]) if written.len() == usize::from(ty == Ty::Void) => {
                self.register_variable(register, written, ty)?
            }
            (Action::SaveAll, []) => self.blank_asm(AsmPurpose::SaveAll, String::new(), &[], Ty::Void)?,
            (Action::Rearrange(how), _) => self.rearrange(how, name, site)?,
            _ => fail!("`{name}` has the wrong arguments"),
        };
        self.pool.expect(ty, result.ty)?;
        Ok(result)
    }

    fn must_not_fuse(&self, op: Op) -> bool {
        self.globals.overrides.contraction == Contraction::Off && self.pool.layout.tables.op(op).name == "fmuladd"
    }

    /// The op of an intrinsic that the input does not call, but needs.
    pub(super) fn op_of(&self, intrinsic: &str) -> Result<Op> {
        match Intrinsic::named(intrinsic.as_bytes(), self.pool.layout.tables).map(|found| found.action) {
            Some(Action::Table(IntrinsicMeaning::Op(op))) => Ok(op),
            _ => fail!("this needs `{intrinsic}`, which is not supported on this target"),
        }
    }

    /// The value of an argument. An op that accesses memory takes a vector of addresses in the default space's width.
    fn argument(&mut self, op: Op, argument: &mut Operand) -> Result<Value> {
        let value = self.value(*argument)?;
        let Ty::Pointer { ty, space } = argument.ty else { return Ok(value) };
        let whole = self.pool.layout.pointer.machine().unwrap_or(ty).with_lanes(ty.lanes());
        if !ty.is_vector() || ty == whole || self.pool.layout.tables.op(op).accesses == 0 {
            return Ok(value);
        }
        argument.ty = Ty::Pointer { ty: whole, space };
        Ok(self.op(if ty.width() < whole.width() { Op::ZEXT } else { Op::TRUNC }, whole, Flags::default(), &[value]))
    }

    fn call_op(&mut self, op: Op, mut flags: Flags, intrinsic: &Intrinsic, site: &CallSite) -> Result<Operand> {
        let mut arguments = Arguments::new();
        for (index, &argument) in site.arguments.iter().enumerate().filter(|(_, it)| it.ty != Ty::Metadata) {
            arguments.push((argument, site.attributes.param(index).align_log2.unwrap_or(0)));
        }
        match (intrinsic.quirk, arguments.len()) {
            (Quirk::Volatile, 5) => take_alignment(&mut arguments, 3, 0..2)?,
            (Quirk::Alignment(index), 4) => take_alignment(&mut arguments, index, index - 1..index)?,
            _ => {}
        }
        if intrinsic.quirk == Quirk::Volatile && arguments.last().is_some_and(|last| last.0.kind != Kind::Number(0)) {
            flags = flags.with(Flag::Volatile);
        }
        let mut operands = Values::new();
        for (argument, _) in &mut arguments {
            operands.push(self.argument(op, argument)?);
        }
        let results = self.leaves_of(site.ty.result)?;
        let mut node = flagged(op, results.first().map_or(Type::NONE, |leaf| leaf.ty), flags);

        let info = self.pool.layout.tables.op(op);
        let info = if op == Op::VA_START { &OpInfo { operands: &[Parameter::Address], ..*info } } else { info };
        let types = Slots { results: &results, arguments: &arguments, info, layout: self.pool.layout };
        if intrinsic.suits.get().is_none() {
            if let Err(fault) = types.check() {
                fail!("in a call to `{}`, {fault}", intrinsic.name);
            }
            let takes_any = |operand: &Parameter| matches!(operand, Parameter::Value(_) | Parameter::Address);
            let is_fixed = intrinsic.declared.as_ref().is_some_and(|ty| !ty.variadic) && info.expects.is_none();
            if is_fixed && info.operands.iter().all(takes_any) {
                intrinsic.suits.get_or_init(|| ());
            }
        }
        node.memory = types.evaluate(&info.memory);
        let accesses = arguments.iter().filter_map(|&(argument, align_log2)| match argument.ty {
            Ty::Pointer { space, .. } => Some(Access { align_log2, space }),
            _ => None,
        });
        for (slot, access) in node.accesses.iter_mut().zip(accesses).take(info.accesses.into()) {
            *slot = access;
        }
        let node = self.body.graph.with_operands(node, &operands);
        Ok(self.emit_results(node, site.ty.result, &results))
    }
}

/// Removes the argument with which older versions gave the alignment of others.
fn take_alignment(arguments: &mut Arguments, index: usize, aligned: std::ops::Range<usize>) -> Result<()> {
    let Kind::Number(bytes) = arguments.remove(index).0.kind else { fail!("an alignment must be a constant") };
    let log2 = align_log2((bytes as u64).max(1))?;
    arguments[aligned].iter_mut().for_each(|argument| argument.1 = log2);
    Ok(())
}

fn machine(ty: Ty) -> Type {
    ty.machine().unwrap_or_default()
}

/// A call, as the type expressions of its op see it.
struct Slots<'a> {
    results: &'a [Leaf],
    arguments: &'a [(Operand, u8)],
    info: &'a OpInfo,
    layout: &'a Layout,
}

impl Slots<'_> {
    fn result(&self, index: usize) -> Type {
        self.results.get(index).map_or(Type::NONE, |leaf| leaf.ty)
    }

    #[inline]
    fn evaluate(&self, expr: &TypeExpr) -> Type {
        match *expr {
            TypeExpr::Fixed(ty) => ty,
            TypeExpr::Of(0) => self.result(0),
            TypeExpr::Of(slot) => self.arguments.get(usize::from(slot) - 1).map_or(Type::NONE, |it| machine(it.0.ty)),
            _ => self.derive(expr),
        }
    }

    fn derive(&self, expr: &TypeExpr) -> Type {
        match *expr {
            TypeExpr::Fixed(_) | TypeExpr::Of(_) => self.evaluate(expr),
            TypeExpr::Alias(_) => {
                let space = self.layout.tables.spaces.iter().find(|space| space.pointer == *expr);
                machine(space.map_or(self.layout.pointer, |space| self.layout.pointer_into(space.number.into())))
            }
            // A type that only the second result shows is kept where the type in memory would be.
            TypeExpr::MemoryOf(_) if matches!(self.info.memory, TypeExpr::MemoryOf(_)) => self.result(1),
            TypeExpr::MemoryOf(_) => self.evaluate(&self.info.memory),
            TypeExpr::Apply(function, ty) => function.apply(self.evaluate(ty), |ty| ty),
            TypeExpr::Like(lane, shape) => self.evaluate(lane).with_lanes(self.evaluate(shape).lanes()),
        }
    }

    fn check(&self) -> std::result::Result<(), String> {
        let Slots { info, results, .. } = self;
        if self.arguments.len() != info.operands.len() {
            return Err(format!("expected {} arguments, found {}", info.operands.len(), self.arguments.len()));
        }
        if results.len() != info.results.len() {
            return Err(format!("expected {} results, found {}", info.results.len(), results.len()));
        }
        for (shown, kind) in info.variables {
            let ty = self.evaluate(shown);
            let lanes_fit = if ty.is_float() { kind.float } else { kind.int };
            if !lanes_fit || !if ty.is_vector() { kind.vector } else { kind.scalar } {
                return Err(format!("the type {ty} is not allowed"));
            }
        }
        for (index, (&(argument, _), parameter)) in self.arguments.iter().zip(info.operands).enumerate() {
            let ty = machine(argument.ty);
            let wanted = match *parameter {
                Parameter::Value(expr) if self.evaluate(&expr) != ty => &format!("of type {}", self.evaluate(&expr)),
                Parameter::Address if !matches!(argument.ty, Ty::Pointer { .. }) || ty.is_vector() => "a pointer",
                Parameter::Immediate if !matches!(argument.kind, Kind::Number(_)) || !ty.is_scalar_int() => {
                    "an integer constant"
                }
                Parameter::Symbol if !matches!(argument.kind, Kind::Symbol(_)) => "a function or variable",
                _ => continue,
            };
            return Err(format!("argument {} must be {wanted}", index + 1));
        }
        let immediate = |leaf: &girih_tables::Expr| match *leaf {
            girih_tables::Expr::Value(at) if let Kind::Number(number) = self.arguments[usize::from(at)].0.kind => {
                number.into()
            }
            _ => 0,
        };
        if let Some((_, message)) = info.expects.filter(|(test, _)| test.evaluate(&immediate) == 0) {
            return Err(message.to_owned());
        }
        match results.iter().zip(info.results).find(|(leaf, expr)| leaf.ty != self.evaluate(expr)) {
            Some((leaf, expr)) => Err(format!("expected a result of type {}, found {}", self.evaluate(expr), leaf.ty)),
            None => Ok(()),
        }
    }
}
