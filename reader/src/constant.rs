//! Operands, and what can be told about the constants among them without making nodes.

use girih_runtime::Result;
use girih_runtime::ir::{InlineAsm, SymbolId, Value};
use girih_tables::{Op, Type};
use smallvec::SmallVec;

use crate::expression::Expression;
use crate::limits;
use crate::types::{Pool, Shape, Ty, layered};

/// A typed value of the input. A constant becomes nodes only where an instruction needs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub ty: Ty,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A scalar or vector that is already in the graph.
    Node(Value),
    /// An aggregate whose leaves begin at this index of the builder's list.
    Leaves(u32),
    /// An aggregate with too many leaves for that, by the address of its copy.
    Stored(Value),
    /// A value that the input defines later, by the number that its reader gave it.
    Forward(u32),
    /// These bits, sign-extended, in every lane. An aggregate's are zero.
    Number(i64),
    /// `poison` or `undef`.
    Poison,
    /// The address of a symbol.
    Symbol(SymbolId),
    /// A declared intrinsic, by its index among them.
    Intrinsic(u32),
    /// A constant with parts, by its index in the pool.
    Compound(u32),
}

impl Operand {
    /// What an instruction with no result gives.
    pub const VOID: Operand = Operand::poison(Ty::Void);

    pub const fn poison(ty: Ty) -> Operand {
        Operand { ty, kind: Kind::Poison }
    }

    /// A constant with these bits in every lane. Those beyond the width of a lane are dropped.
    #[inline]
    pub fn number(ty: Ty, bits: i64) -> Operand {
        Operand { ty, kind: Kind::Number(ty.machine().map_or(0, |ty| wrap(bits, ty.width()))) }
    }
}

/// The low bits of a number, sign-extended.
#[inline]
pub fn wrap(bits: i64, width: u32) -> i64 {
    let spare = 64u32.saturating_sub(width);
    bits << spare >> spare
}

/// The low bits of a number, zero-extended.
pub fn unsigned(bits: i64, width: u32) -> u64 {
    bits as u64 & u64::MAX >> 64u32.saturating_sub(width)
}

/// A conversion, in the order of its number in bitcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    Trunc,
    Zext,
    Sext,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    FpTrunc,
    FpExt,
    PtrToInt,
    IntToPtr,
    Bitcast,
    AddrSpace,
    PtrToAddr,
}

/// A constant with parts.
pub enum Compound {
    /// A scalar over 64 bits wide: low words first, and the last sign-extended.
    Words(Box<[u64]>),
    /// An array of `i8`.
    Bytes(Box<[u8]>),
    /// A struct, array or vector.
    Members(Box<[Operand]>),
    Cast(Cast, Operand),
    Binary(Op, [Operand; 2]),
    /// A `getelementptr`: its source type, then its base and indices.
    Offset(Ty, Box<[Operand]>),
    Expression(Expression, Box<[Operand]>),
    /// Inline assembly, which can only be called.
    Asm(InlineAsm),
    /// Something that is an error to use.
    Refused(String),
}

impl Compound {
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        match self {
            Compound::Members(operands) | Compound::Offset(_, operands) | Compound::Expression(_, operands) => operands,
            Compound::Cast(_, operand) => std::slice::from_mut(operand),
            Compound::Binary(_, operands) => operands,
            Compound::Words(_) | Compound::Bytes(_) | Compound::Asm(_) | Compound::Refused(_) => &mut [],
        }
    }
}

/// A number that the linker can compute: `symbol - base + addend`.
#[derive(Clone, Copy, Default)]
pub struct Relocatable {
    pub symbol: Option<SymbolId>,
    pub base: Option<SymbolId>,
    pub addend: i64,
    /// Whether the symbol's address is cast from its own space to the default one.
    pub is_cast: bool,
}

impl Relocatable {
    fn number(self) -> Option<i64> {
        (self.symbol.is_none() && self.base.is_none()).then_some(self.addend)
    }

    fn negated(self) -> Relocatable {
        Relocatable { symbol: self.base, base: self.symbol, addend: self.addend.wrapping_neg(), ..self }
    }

    fn plus(self, other: Relocatable) -> Option<Relocatable> {
        let either = |x: Option<SymbolId>, y: Option<SymbolId>| (x.is_none() || y.is_none()).then_some(x.or(y));
        let (symbol, base) = (either(self.symbol, other.symbol)?, either(self.base, other.base)?);
        let (symbol, base) = if symbol == base { (None, None) } else { (symbol, base) };
        let is_cast = self.is_cast || other.is_cast;
        let sum = Relocatable { symbol, base, addend: self.addend.wrapping_add(other.addend), is_cast };
        (!is_cast || symbol.is_some() && base.is_none()).then_some(sum)
    }
}

/// What the indices of a `getelementptr` add to its base.
#[derive(Default)]
pub struct Displacement {
    /// The indices that are not numbers, and the size in bytes of a step of each.
    pub scaled: SmallVec<[(Operand, u64); 2]>,
    pub constant: i64,
    /// The number of lanes in the indices that are vectors.
    pub lanes: u32,
}

impl Pool<'_> {
    pub fn compound(&mut self, ty: Ty, compound: Compound) -> Operand {
        let index = self.shared.compounds.len() + self.own.compounds.len();
        self.own.compounds.push(compound);
        Operand { ty, kind: Kind::Compound(index as u32) }
    }

    /// A conversion of a constant. One that changes nothing, as between typed pointers, is the constant itself.
    pub fn cast(&mut self, cast: Cast, from: Operand, to: Ty) -> Operand {
        if cast == Cast::Bitcast && from.ty == to { from } else { self.compound(to, Compound::Cast(cast, from)) }
    }

    /// The parts of a constant that has them.
    #[inline]
    pub fn parts(&self, operand: Operand) -> Option<&Compound> {
        let Kind::Compound(index) = operand.kind else { return None };
        layered(&self.shared.compounds, &self.own.compounds, index.into())
    }

    /// The constant with these words in every lane, low ones first. `fill` stands for those that are missing.
    pub fn wide(&mut self, ty: Ty, words: &[u64], fill: u64) -> Result<Operand> {
        let Some(machine) = ty.machine() else { return Err(self.unexpected(ty, "the type of a number")) };
        let count = machine.width().div_ceil(64) as usize;
        let mut words: Box<[u64]> = words.iter().copied().chain(std::iter::repeat(fill)).take(count).collect();
        words[count - 1] = wrap(words[count - 1] as i64, machine.width() - 64 * (count as u32 - 1)) as u64;
        if words[1..].iter().all(|&word| word as i64 == words[0] as i64 >> 63) {
            return Ok(Operand::number(ty, words[0] as i64));
        }
        let lane = self.compound(ty.with_lanes(0), Compound::Words(words));
        if machine.is_vector() { self.splat(ty, lane) } else { Ok(lane) }
    }

    /// The vector that has this constant in every lane.
    pub fn splat(&mut self, ty: Ty, lane: Operand) -> Result<Operand> {
        let Some(vector) = ty.machine().filter(|ty| ty.is_vector()) else {
            return Err(self.unexpected(ty, "a vector type"));
        };
        self.expect(lane.ty, ty.with_lanes(0))?;
        match lane.kind {
            Kind::Number(_) | Kind::Poison => Ok(Operand { ty, ..lane }),
            _ => self.members(ty, vec![lane; vector.lanes() as usize]),
        }
    }

    /// A struct, array or vector. The types of its members are checked when they are used.
    pub fn members(&mut self, ty: Ty, members: Vec<Operand>) -> Result<Operand> {
        let has_members = matches!(ty, Ty::Aggregate(_)) || self.member_count(ty) != 0;
        if !has_members || self.member_count(ty) != members.len() as u64 {
            return Err(self.unexpected(ty, &format!("a type with {} members", members.len())));
        }
        Ok(self.compound(ty, Compound::Members(members.into())))
    }

    pub fn string(&mut self, ty: Ty, bytes: Box<[u8]>) -> Result<Operand> {
        if self.shape(ty) != Some(&Shape::Array { element: Ty::I8, count: bytes.len() as u64 }) {
            return Err(self.unexpected(ty, &format!("the type [{} x i8]", bytes.len())));
        }
        Ok(self.compound(ty, Compound::Bytes(bytes)))
    }

    /// A field, element or lane of a constant.
    pub fn element(&self, whole: Operand, index: u64) -> Result<Operand> {
        let ty = self.member(whole.ty, index)?.ty;
        match (whole.kind, self.parts(whole)) {
            (Kind::Number(_) | Kind::Poison, _) => Ok(Operand { ty, ..whole }),
            (_, Some(Compound::Bytes(bytes))) => Ok(Operand::number(ty, bytes[index as usize].into())),
            (_, Some(Compound::Members(members))) => {
                let member = members[index as usize];
                self.expect(member.ty, ty).map(|()| member)
            }
            (_, Some(Compound::Refused(message))) => fail!("{message}"),
            _ => fail!("expected a constant whose members are written out"),
        }
    }

    /// The constant in all lanes of a vector, if they are the same; any other operand as it is.
    pub fn uniform(&self, operand: Operand) -> Operand {
        match self.parts(operand) {
            Some(Compound::Members(lanes)) if operand.ty.machine().is_some() => match lanes[0].kind {
                Kind::Number(bits) if lanes.iter().all(|lane| *lane == lanes[0]) => Operand::number(operand.ty, bits),
                _ => operand,
            },
            _ => operand,
        }
    }

    /// Follows the indices of a `getelementptr` through its source type.
    pub fn displacement(&self, source: Ty, indices: &[Operand]) -> Result<Displacement> {
        let mut sum = Displacement::default();
        let mut ty = source;
        for (position, &index) in indices.iter().enumerate() {
            let index = match index.ty {
                Ty::Value(int) if int.is_scalar_int() => index,
                Ty::Value(int) if int.is_int() && (sum.lanes == 0 || sum.lanes == int.lanes()) => {
                    sum.lanes = int.lanes();
                    self.uniform(index)
                }
                other => return Err(self.unexpected(other, "an integer index with the lanes of the others")),
            };
            let stride = match (self.shape(ty), index.kind) {
                _ if position == 0 => self.extent(ty)?.size,
                (Some(&Shape::Array { element, .. }), _) => {
                    ty = element;
                    self.extent(ty)?.size
                }
                (Some(Shape::Struct { .. }), Kind::Number(field)) => {
                    let member = self.member(ty, field as u64)?;
                    sum.constant = sum.constant.wrapping_add(member.offset as i64);
                    ty = member.ty;
                    continue;
                }
                (Some(Shape::Struct { .. }), _) => fail!("an index into a struct must be a constant"),
                (None, _) if self.member_count(ty) != 0 => {
                    ty = ty.with_lanes(0);
                    ty.machine().map_or(0, Type::bytes).into()
                }
                (None, _) => return Err(self.unexpected(ty, "a type that can be indexed")),
            };
            match index.kind {
                Kind::Number(steps) => sum.constant = sum.constant.wrapping_add(steps.wrapping_mul(stride as i64)),
                _ if stride == 0 => {}
                _ => sum.scaled.push((index, stride)),
            }
        }
        Ok(sum)
    }

    /// The value of a scalar constant of at most 64 bits, if the linker can compute it.
    pub fn evaluate(&self, operand: Operand) -> Option<Relocatable> {
        operand.ty.machine().filter(|ty| !ty.is_vector()).and_then(|_| self.evaluate_lane(operand, 0))
    }

    /// The same, for one lane of a constant. A scalar is the same in all.
    pub fn evaluate_lane(&self, operand: Operand, lane: u64) -> Option<Relocatable> {
        self.evaluate_within(operand, lane, &mut { limits::NESTING })
    }

    fn evaluate_within(&self, operand: Operand, lane: u64, steps: &mut u32) -> Option<Relocatable> {
        *steps = steps.checked_sub(1)?;
        let ty = operand.ty.machine().filter(|ty| ty.width() <= 64)?;
        let number = |addend| Relocatable { addend, ..Relocatable::default() };
        let value = match operand.kind {
            Kind::Number(bits) => number(bits),
            Kind::Poison => number(0),
            Kind::Symbol(symbol) => Relocatable { symbol: Some(symbol), ..number(0) },
            _ => match *self.parts(operand)? {
                Compound::Cast(cast, from) if from.ty.machine()?.lanes() == ty.lanes() => {
                    let (value, width) = (self.evaluate_within(from, lane, steps)?, from.ty.machine()?.width());
                    match cast {
                        Cast::AddrSpace if from.ty == operand.ty => value,
                        Cast::AddrSpace if value.symbol.is_some() && value.base.is_none() => {
                            let is_cast = matches!(operand.ty, Ty::Pointer { space: 0, .. });
                            is_cast.then_some(Relocatable { is_cast, ..value })?
                        }
                        Cast::Bitcast if width == ty.width() => value,
                        Cast::Trunc | Cast::PtrToInt | Cast::PtrToAddr | Cast::IntToPtr if ty.width() <= width => value,
                        Cast::Zext | Cast::PtrToInt | Cast::IntToPtr => number(unsigned(value.number()?, width) as i64),
                        Cast::Sext => number(value.number()?),
                        _ => return None,
                    }
                }
                Compound::Binary(op, [x, y]) if x.ty == operand.ty && y.ty == operand.ty => {
                    let (x, y) = (self.evaluate_within(x, lane, steps)?, self.evaluate_within(y, lane, steps)?);
                    match op {
                        Op::ADD => x.plus(y)?,
                        Op::SUB => x.plus(y.negated())?,
                        Op::MUL => number(x.number()?.wrapping_mul(y.number()?)),
                        Op::XOR => number(x.number()? ^ y.number()?),
                        _ => return None,
                    }
                }
                Compound::Offset(source, ref operands) => {
                    let (&base, indices) = operands.split_first()?;
                    (base.ty == operand.ty || base.ty == operand.ty.with_lanes(0)).then_some(())?;
                    let sum =
                        self.displacement(source, indices).ok().filter(|sum| [0, ty.lanes()].contains(&sum.lanes))?;
                    let mut value = self.evaluate_within(base, lane, steps)?.plus(number(sum.constant))?;
                    for (index, stride) in sum.scaled {
                        let index = self.evaluate_within(index, lane, steps)?;
                        let bytes =
                            if stride == 1 { index } else { number(index.number()?.wrapping_mul(stride as i64)) };
                        value = value.plus(bytes)?;
                    }
                    value
                }
                _ => {
                    let (from, lane) = self.origin(operand, lane)?;
                    self.evaluate_within(from, lane, steps)?
                }
            },
        };
        Some(Relocatable { addend: wrap(value.addend, ty.width()), ..value })
    }
}
