//! The slots of a running rule, and the numbers that it computes from them.

use girih_tables::{Binary, Expr, Flag, Op, Query, Slot, Type, TypeExpr, Unary};
use rustc_hash::FxHashMap;

use super::logic::Term;
use super::run::{Result, Run, Stop};
use super::side::Access;
use crate::semantics::Value;
use crate::word::Word;

/// A node, apart from its operands.
#[derive(Clone)]
pub struct Node {
    /// Its op.
    pub op: Op,
    /// The type of its first result.
    pub ty: Type,
    /// Its type in memory.
    pub memory: Type,
    /// Its attributes.
    pub attributes: Vec<u8>,
    /// Its accesses.
    pub accesses: Vec<Access>,
    /// The flags that a rule has asked about, and whether it has each. It lacks all others, which promises least.
    pub flags: Vec<(Flag, bool)>,
}

impl Node {
    /// A node that has only a type.
    pub fn new(op: Op, ty: Type) -> Node {
        Node { op, ty, memory: Type::NONE, attributes: vec![], accesses: vec![], flags: vec![] }
    }
}

/// The slots of a rule, of a `means` or of a `does`.
#[derive(Default)]
pub struct Frame {
    /// The type in each slot.
    pub types: FxHashMap<Slot, Type>,
    /// The value in each slot.
    pub values: FxHashMap<Slot, Value<Term>>,
    /// The nodes that were matched.
    pub nodes: FxHashMap<Slot, Node>,
    /// What holds the value in a slot, once that has been asked for.
    pub inners: FxHashMap<Slot, Value<Term>>,
    /// The variables that stand for what the runtime knows of a slot.
    pub facts: Vec<(Query, Slot, Term)>,
}

impl Frame {
    /// Puts values in the slots from `into` on.
    pub fn fill(&mut self, into: Slot, values: impl IntoIterator<Item = Value<Term>>) {
        for (slot, value) in (into..).zip(values) {
            self.types.insert(slot, value.ty);
            self.values.insert(slot, value);
            self.inners.remove(&slot);
        }
    }

    /// The values in some slots.
    pub fn gather(&self, slots: &[Slot]) -> Vec<Value<Term>> {
        slots.iter().map(|slot| self.values[slot].clone()).collect()
    }
}

/// The width of a rule's numbers.
const NUMBER: u32 = 128;

fn literal(value: impl Into<i128>) -> Term {
    Term::number(NUMBER, value.into())
}

impl Run<'_> {
    /// The value of a type expression.
    pub fn ty(&self, frame: &Frame, expr: &TypeExpr) -> Type {
        self.world.ty(expr, &|leaf| match leaf {
            TypeExpr::Of(slot) => frame.types.get(slot).copied().unwrap_or_default(),
            TypeExpr::MemoryOf(slot) => frame.nodes[slot].memory,
            _ => unreachable!("only these mention a node"),
        })
    }

    /// Whether a number is not zero.
    pub fn condition(&mut self, frame: &mut Frame, expr: &Expr) -> Result<Term> {
        Ok(self.number(frame, expr)?.is(0).not())
    }

    /// The values of attributes, which a case decides.
    pub fn attributes(&mut self, frame: &mut Frame, exprs: &[Expr]) -> Result<Vec<u8>> {
        let unknown = || Stop::Unknown("an attribute depends on an operand".into());
        exprs.iter().map(|expr| Ok(self.number(frame, expr)?.known().ok_or_else(unknown)?.to_u64() as u8)).collect()
    }

    /// The value of an expression.
    pub fn number(&mut self, frame: &mut Frame, expr: &Expr) -> Result<Term> {
        Ok(match *expr {
            Expr::Literal(value) => literal(value),
            Expr::Value(slot) => frame.values[&slot].bits().sext(NUMBER),
            Expr::Query(query, slot) => self.answer(frame, query, slot),
            Expr::Measure(measure, ref ty) => literal(measure.of(self.ty(frame, ty))),
            Expr::Holds(condition) => literal(self.world.holds(condition)),
            Expr::HasAction(ref ty, action) => literal(self.world.holding(self.ty(frame, ty)).action == action),
            Expr::SameType(ref first, ref second) => literal(self.ty(frame, first) == self.ty(frame, second)),
            Expr::Native(op, types, attributes) => {
                let types: Vec<_> = types.iter().map(|ty| self.ty(frame, ty)).collect();
                literal(self.world.is_native(op, &types, &self.attributes(frame, attributes)?))
            }
            Expr::Unary(function, x) => unary(function, &self.number(frame, x)?),
            // This is far easier for the solver than counting.
            Expr::Binary(Binary::Eq, Expr::Unary(Unary::Ones, x), Expr::Literal(1)) => {
                let x = self.number(frame, x)?;
                x.is(0).not().and(&x.and(&x.sub(&literal(1))).is(0)).zext(NUMBER)
            }
            Expr::Binary(function, x, y) => match (function, self.number(frame, x)?) {
                (Binary::Both, x) if x.is_false() => literal(0),
                (Binary::Either, x) if x.is_true() => literal(1),
                (_, x) => binary(function, &x, &self.number(frame, y)?),
            },
            Expr::Choose(test, yes, no) => match self.condition(frame, test)? {
                test if test.known().is_some() => self.number(frame, if test.is_true() { yes } else { no })?,
                test => test.choose(&self.number(frame, yes)?, &self.number(frame, no)?),
            },
            Expr::Hook(..) => return Err(Stop::hook()),
        })
    }

    fn answer(&mut self, frame: &mut Frame, query: Query, slot: Slot) -> Term {
        let access = |index: u8| &frame.nodes[&slot].accesses[usize::from(index)];
        let width = match query {
            Query::Attribute(index) => return literal(frame.nodes[&slot].attributes[usize::from(index)]),
            Query::Space(index) => return literal(access(index).space),
            Query::Alignment(index) => {
                let natural = || literal(frame.nodes[&slot].memory.bytes());
                return access(index)
                    .alignment
                    .as_ref()
                    .map_or_else(natural, |mask| mask.zext(NUMBER).add(&literal(1)));
            }
            Query::Flag(flag) if let Some(Node { flags, .. }) = frame.nodes.get_mut(&slot) => {
                if flags.iter().all(|&(asked, _)| asked != flag) {
                    flags.push((flag, self.world.choose(2) == 0));
                }
                return literal(flags.contains(&(flag, true)));
            }
            Query::Demanded if slot != 0 || !self.is_selecting => return literal(frame.types[&slot].bits()),
            Query::KnownZeros => 64,
            Query::SignBits | Query::Demanded => frame.types[&slot].bits().max(1).ilog2() + 1,
            Query::Flag(_) | Query::OneUse | Query::Uniform | Query::Scalar => 1,
            Query::PrefersSigned => 2,
        };
        let fact = Term::variable(format!("{query:?} {slot}"), width);
        frame.facts.push((query, slot, fact.clone()));
        fact.resize(NUMBER, query == Query::PrefersSigned)
    }
}

/// [`Unary::apply`] on a term.
pub(super) fn unary(function: Unary, x: &Term) -> Term {
    match function {
        _ if let Some(x) = x.known() => literal(function.apply(x.to_i128())),
        Unary::Negate => x.neg(),
        Unary::Not => x.is(0).zext(NUMBER),
        Unary::Complement => x.not(),
        Unary::Log2 => x.sign().choose(&literal(-1), &literal(127).sub(&x.leading_zeros())),
        Unary::TrailingZeros => x.trailing_zeros(),
        Unary::Ones => x.ones(),
    }
}

/// [`Binary::apply`] on terms.
pub(super) fn binary(function: Binary, x: &Term, y: &Term) -> Term {
    let count = || y.sign().choose(&literal(0), &y.below(&literal(NUMBER)).choose(y, &literal(NUMBER)));
    let spare = || literal(NUMBER).sub(&count());
    let result = match function {
        _ if let (Some(x), Some(y)) = (x.known(), y.known()) => literal(function.apply(x.to_i128(), y.to_i128())),
        Binary::Add => x.add(y),
        Binary::Sub => x.sub(y),
        Binary::Mul => x.mul(y),
        Binary::Div => y.is(0).or(&y.is(-1).and(&x.is(i128::MIN))).choose(&literal(0), &x.sdiv(y)),
        Binary::Rem => y.is(0).choose(&literal(0), &x.srem(y)),
        Binary::And => x.and(y),
        Binary::Or => x.or(y),
        Binary::Xor => x.xor(y),
        Binary::Shl => x.shl(&count()),
        Binary::Shr => x.ashr(&count()),
        Binary::Min => x.less(y).choose(x, y),
        Binary::Max => x.less(y).choose(y, x),
        Binary::Eq => x.equals(y),
        Binary::Ne => x.differs(y),
        Binary::Lt => x.less(y),
        Binary::Le => y.less(x).not(),
        Binary::Both => x.is(0).or(&y.is(0)).not(),
        Binary::Either => x.is(0).and(&y.is(0)).not(),
        Binary::SignExtend => x.shl(&spare()).ashr(&spare()),
        Binary::ZeroExtend => x.shl(&spare()).lshr(&spare()),
    };
    result.zext(NUMBER)
}
