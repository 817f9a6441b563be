//! Arithmetic, comparisons, conversions and operations on vectors.

use girih_runtime::Result;
use girih_runtime::ir::{Flags, Value};
use girih_tables::{FloatCond, IntCond, Op, Type};

use super::{Builder, Values, flagged, node};
use crate::constant::{Cast, Kind, Operand, unsigned};
use crate::types::Ty;

/// What a comparison tests.
#[derive(Clone, Copy)]
pub enum Predicate {
    Int(IntCond),
    Float(FloatCond),
    /// `fcmp true` or `fcmp false`.
    Constant(bool),
}

impl Predicate {
    /// The predicate that bitcode gives this number.
    #[inline]
    pub fn numbered(code: u64) -> Option<Predicate> {
        match code {
            0 | 15 => Some(Predicate::Constant(code == 15)),
            1..15 => Some(Predicate::Float(FloatCond::ALL[code as usize - 1])),
            32..42 => Some(Predicate::Int(IntCond::ALL[code as usize - 32])),
            _ => None,
        }
    }
}

impl Builder<'_> {
    /// The type of an operand that has to be a scalar or vector of floats, or else of integers.
    #[inline]
    fn numeric(&self, ty: Ty, float: bool) -> Result<Type> {
        match ty {
            Ty::Value(ty) if ty.is_float() == float => Ok(ty),
            _ => Err(self.pool.unexpected(ty, if float { "a floating-point value" } else { "an integer" })),
        }
    }

    #[inline]
    pub fn binary(&mut self, op: Op, flags: Flags, x: Operand, y: Operand) -> Result<Operand> {
        let ty = self.numeric(x.ty, matches!(op, Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FREM))?;
        self.pool.expect(y.ty, x.ty)?;
        let operands = [self.value(x)?, self.value(y)?];
        Ok(node(x.ty, self.op(op, ty, flags, &operands)))
    }

    pub fn negate(&mut self, flags: Flags, x: Operand) -> Result<Operand> {
        let (ty, value) = (self.numeric(x.ty, true)?, self.value(x)?);
        Ok(node(x.ty, self.op(Op::FNEG, ty, flags, &[value])))
    }

    #[inline]
    pub fn compare(&mut self, predicate: Predicate, flags: Flags, x: Operand, y: Operand) -> Result<Operand> {
        let compared = match (predicate, x.ty) {
            (Predicate::Int(_), Ty::Pointer { ty, .. }) => ty,
            _ => self.numeric(x.ty, !matches!(predicate, Predicate::Int(_)))?,
        };
        self.pool.expect(y.ty, x.ty)?;
        let ty = Type::I1.with_lanes(compared.lanes());
        let operands = [self.value(x)?, self.value(y)?];
        let (op, condition) = match predicate {
            Predicate::Int(condition) => (Op::SETCC, condition as u8),
            Predicate::Float(condition) => (Op::FCMP, condition as u8),
            Predicate::Constant(answer) => return Ok(node(Ty::Value(ty), self.constant(ty, answer.into()))),
        };
        let mut comparison = flagged(op, ty, flags);
        comparison.attributes[0] = condition;
        Ok(node(Ty::Value(ty), self.emit(comparison, &operands)))
    }

    pub fn cast(&mut self, cast: Cast, flags: Flags, x: Operand, to: Ty) -> Result<Operand> {
        let value = self.value(x)?;
        let from = self.body.graph[value].ty;
        let Some(ty) = to.machine() else { return Err(self.pool.unexpected(to, "a scalar or vector type")) };
        let is_int = |ty: Ty| matches!(ty, Ty::Value(ty) if ty.is_int());
        let space = |ty: Ty| if let Ty::Pointer { space, .. } = ty { Some(space) } else { None };
        let (ints, floats) = (is_int(x.ty) && is_int(to), from.is_float() && ty.is_float());
        let (op, valid) = match cast {
            Cast::Trunc => (Op::TRUNC, ints && ty.width() < from.width()),
            Cast::Zext => (Op::ZEXT, ints && ty.width() > from.width()),
            Cast::Sext => (Op::SEXT, ints && ty.width() > from.width()),
            Cast::FpTrunc => (Op::FPTRUNC, floats && ty.width() < from.width()),
            Cast::FpExt => (Op::FPEXT, floats && ty.width() > from.width()),
            Cast::FpToUi => (Op::FPTOUI, from.is_float() && is_int(to)),
            Cast::FpToSi => (Op::FPTOSI, from.is_float() && is_int(to)),
            Cast::UiToFp => (Op::UITOFP, is_int(x.ty) && ty.is_float()),
            Cast::SiToFp => (Op::SITOFP, is_int(x.ty) && ty.is_float()),
            Cast::PtrToInt | Cast::PtrToAddr => (Op::ZEXT, space(x.ty).is_some() && is_int(to)),
            Cast::IntToPtr => (Op::ZEXT, is_int(x.ty) && space(to).is_some()),
            Cast::Bitcast => (Op::BITCAST, space(x.ty) == space(to) && from.bits() == ty.bits()),
            Cast::AddrSpace => (Op::ADDRSPACECAST, space(x.ty).is_some() && space(to).is_some()),
        };
        if !valid || cast != Cast::Bitcast && from.lanes() != ty.lanes() {
            fail!("this cast cannot convert {} to {}", self.pool.show(x.ty), self.pool.show(to));
        }
        let value = match cast {
            _ if x.ty == to => value,
            Cast::PtrToInt | Cast::PtrToAddr | Cast::IntToPtr => self.resize(value, ty, op),
            _ => {
                let mut conversion = flagged(op, ty, flags);
                if cast == Cast::AddrSpace {
                    conversion.accesses[0].space = space(x.ty).unwrap_or(0);
                    conversion.accesses[1].space = space(to).unwrap_or(0);
                }
                self.emit(conversion, &[value])
            }
        };
        Ok(node(to, value))
    }

    pub fn select(&mut self, flags: Flags, test: Operand, x: Operand, y: Operand) -> Result<Operand> {
        self.pool.expect(y.ty, x.ty)?;
        if test.ty != Ty::I1 {
            self.pool.expect(test.ty, Ty::I1.with_lanes(x.ty.machine().map_or(0, Type::lanes)))?;
        }
        let test = self.value(test)?;
        let (mut values, others) = (self.values(x)?, self.values(y)?);
        for (value, other) in values.iter_mut().zip(others) {
            *value = self.op(Op::SELECT, self.body.graph[*value].ty, flags, &[test, *value, other]);
        }
        Ok(self.assemble(x.ty, values))
    }

    pub fn freeze(&mut self, x: Operand) -> Result<Operand> {
        let mut values = self.values(x)?;
        for value in &mut values {
            *value = self.op(Op::FREEZE, self.body.graph[*value].ty, Flags::default(), &[*value]);
        }
        Ok(self.assemble(x.ty, values))
    }

    fn vector_type(&self, ty: Ty) -> Result<Type> {
        ty.machine().filter(|ty| ty.is_vector()).ok_or_else(|| self.pool.unexpected(ty, "a vector"))
    }

    /// An integer, read as unsigned, in another scalar type.
    pub(super) fn unsigned_as(&mut self, number: Operand, to: Type) -> Result<Value> {
        match (number.ty, number.kind) {
            (Ty::Value(ty), Kind::Number(bits)) if ty.is_scalar_int() => {
                Ok(self.constant(to, unsigned(bits, ty.width()) as i64))
            }
            (Ty::Value(ty), _) if ty.is_scalar_int() => {
                let value = self.value(number)?;
                Ok(self.resize(value, to, Op::ZEXT))
            }
            (other, _) => Err(self.pool.unexpected(other, "an integer")),
        }
    }

    pub fn extract_lane(&mut self, vector: Operand, index: Operand) -> Result<Operand> {
        let ty = self.vector_type(vector.ty)?;
        let operands = [self.value(vector)?, self.unsigned_as(index, Type::I32)?];
        Ok(node(vector.ty.with_lanes(0), self.op(Op::EXTRACT_LANE, ty.scalar(), Flags::default(), &operands)))
    }

    pub fn insert_lane(&mut self, vector: Operand, lane: Operand, index: Operand) -> Result<Operand> {
        let ty = self.vector_type(vector.ty)?;
        self.pool.expect(lane.ty, vector.ty.with_lanes(0))?;
        let operands = [self.value(vector)?, self.value(lane)?, self.unsigned_as(index, Type::I32)?];
        Ok(node(vector.ty, self.op(Op::INSERT_LANE, ty, Flags::default(), &operands)))
    }

    pub fn shuffle(&mut self, x: Operand, y: Operand, mask: Operand) -> Result<Operand> {
        let (from, lanes) = (self.vector_type(x.ty)?, self.vector_type(mask.ty)?.lanes());
        self.pool.expect(y.ty, x.ty)?;
        self.pool.expect(mask.ty, Ty::I32.with_lanes(lanes))?;
        let to = Ty::vector(x.ty.with_lanes(0), lanes.into())?;
        let ty = self.vector_type(to)?;
        self.spend(lanes as usize)?;
        let mut operands = Values::from_slice(&[self.value(x)?, self.value(y)?]);
        for lane in 0..lanes {
            let index = self.pool.element(mask, lane.into())?;
            match index.kind {
                Kind::Poison => {}
                Kind::Number(index) if (index as u64) < u64::from(2 * from.lanes()) => {}
                _ => fail!("each lane of a shuffle's mask must be poison or the index of a lane"),
            }
            operands.push(self.value(index)?);
        }
        Ok(node(to, self.op(Op::SHUFFLE, ty, Flags::default(), &operands)))
    }
}
