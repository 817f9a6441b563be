//! Blocks of constants, and the numbers of operations.

use girih_runtime::Result;
use girih_runtime::ir::InlineAsm;
use girih_tables::Op;

use super::codes::constant;
use super::stream::{Record, Span, Stream, bytes_of};
use super::tables::skip_ranges;
use super::types::Types;
use super::{signed, undefined};
use crate::build::Predicate;
use crate::constant::{Cast, Compound, Kind, Operand};
use crate::expression::Expression;
use crate::types::{Pool, Ty, layered};
use crate::{locate, lossy};

/// The binary operation with this number, on operands of this type.
#[inline]
pub fn binary_numbered(code: u64, ty: Ty) -> Result<Op> {
    #[rustfmt::skip]
    const INTEGER: [Op; 13] = [
        Op::ADD, Op::SUB, Op::MUL, Op::UDIV, Op::SDIV, Op::UREM, Op::SREM, Op::SHL, Op::LSHR, Op::ASHR, Op::AND, Op::OR,
        Op::XOR,
    ];
    let op = *super::entry(&INTEGER, code, "binary operation")?;
    Ok(match op {
        _ if !matches!(ty, Ty::Value(ty) if ty.is_float()) => op,
        Op::ADD => Op::FADD,
        Op::SUB => Op::FSUB,
        Op::MUL => Op::FMUL,
        Op::SDIV => Op::FDIV,
        Op::SREM => Op::FREM,
        _ => op,
    })
}

#[inline]
pub fn cast_numbered(code: u64) -> Result<Cast> {
    use Cast::*;
    #[rustfmt::skip]
    const CASTS: [Cast; 14] = [
        Trunc, Zext, Sext, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bitcast, AddrSpace,
        PtrToAddr,
    ];
    super::entry(&CASTS, code, "cast").copied()
}

/// Reads constants, which follow the values that are already numbered.
pub struct Constants<'c, 'm> {
    pub types: &'c Types,
    pub pool: &'c mut Pool<'m>,
    /// The module's values, when these are a function's.
    pub outer: &'c [Operand],
    pub values: &'c mut Vec<Operand>,
    /// Gives the address of a block, from the numbers of its function and of itself.
    pub label: &'c mut dyn FnMut(u64, u64) -> Result<Operand>,
}

/// A constant that may come later in the block, which is filled in at its end.
fn later(number: u64) -> Operand {
    Operand { ty: Ty::Void, kind: Kind::Forward(number.try_into().unwrap_or(u32::MAX)) }
}

impl Constants<'_, '_> {
    pub fn read(mut self, stream: &Stream, span: Span, fields: &mut Vec<u64>) -> Result<()> {
        let (first, mut ty) = (self.pool.own.compounds.len(), Ty::I32);
        stream.records(span, fields, |mut record| {
            if record.code == constant::SET_TYPE {
                ty = self.types.get(record.take()?)?;
            } else {
                let constant = self.constant(ty, record)?;
                self.values.push(constant);
            }
            Ok(())
        })?;
        for operand in self.pool.own.compounds[first..].iter_mut().flat_map(Compound::operands_mut) {
            if let Kind::Forward(number) = operand.kind {
                let value = layered(self.outer, self.values, number.into());
                *operand = *value.ok_or_else(|| locate(undefined("value", number.into()), span.place()))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn constant(&mut self, ty: Ty, mut record: Record) -> Result<Operand> {
        let compound = match (record.code, ty) {
            (constant::UNDEF | constant::POISON, _) | (_, Ty::Refused(_)) => return Ok(Operand::poison(ty)),
            (constant::NULL, _) => return Ok(Operand::number(ty, 0)),
            (constant::INTEGER, Ty::Value(_)) => return Ok(Operand::number(ty, signed(record.take()?))),
            (constant::FLOAT, _) => return self.pool.wide(ty, record.fields, 0),
            (constant::WIDE_INTEGER, _) => {
                let words: Vec<u64> = record.fields.iter().map(|&word| signed(word) as u64).collect();
                return self.pool.wide(ty, &words, 0);
            }
            (constant::STRING | constant::C_STRING, _) => {
                let end = (record.code == constant::C_STRING).then_some(0);
                return self.pool.string(ty, record.fields.iter().map(|&byte| byte as u8).chain(end).collect());
            }
            (constant::AGGREGATE, _) => {
                return self.pool.members(ty, record.fields.iter().copied().map(later).collect());
            }
            (constant::DATA, _) => {
                let element = self.pool.member(ty, 0)?.ty;
                let elements = record.fields.iter().map(|&bits| Operand::number(element, bits as i64));
                return self.pool.members(ty, elements.collect());
            }
            (constant::BLOCK_ADDRESS, _) => {
                let [_, function, block] = record.padded();
                return (self.label)(function, block);
            }
            (constant::DSO_LOCAL_EQUIVALENT | constant::NO_CFI, _) => {
                let [_, number] = record.padded();
                return layered(self.outer, self.values, number).copied().ok_or_else(|| undefined("value", number));
            }
            (constant::CAST, _) => {
                let (cast, number) = (cast_numbered(record.take()?)?, record.take_many(2)?[1]);
                let from = layered(self.outer, self.values, number).copied().unwrap_or(later(number));
                return Ok(self.pool.cast(cast, from, ty));
            }
            (constant::BINARY, _) => {
                Compound::Binary(binary_numbered(record.take()?, ty)?, [later(record.take()?), later(record.take()?)])
            }
            (
                constant::GEP
                | constant::RANGE_GEP
                | constant::OLD_GEP
                | constant::OLD_INBOUNDS_GEP
                | constant::OLD_RANGE_GEP,
                _,
            ) => self.offset(record)?,
            (constant::ASM | constant::OLD_ASM | constant::OLDER_ASM, _) => asm(record)?,
            _ => expression(record)?,
        };
        Ok(self.pool.compound(ty, compound))
    }

    fn offset(&self, mut record: Record) -> Result<Compound> {
        let source = self.types.get(record.take()?)?;
        if !matches!(record.code, constant::OLD_GEP | constant::OLD_INBOUNDS_GEP) {
            let _flags = record.take()?;
        }
        if record.code == constant::RANGE_GEP {
            skip_ranges(&mut record, 1)?;
        }
        Ok(Compound::Offset(source, record.fields.as_chunks().0.iter().map(|&[_type, value]| later(value)).collect()))
    }
}

/// One of the rarer expressions, whose records have the types of some operands among their numbers.
fn expression(record: Record) -> Result<Compound> {
    let (expression, operands) = match (record.code, record.fields) {
        (constant::SELECT, &[test, x, y]) => (Expression::Select, vec![test, x, y]),
        (constant::COMPARE, &[_, x, y, code]) => {
            (Expression::Compare(Predicate::numbered(code).ok_or_else(|| undefined("condition", code))?), vec![x, y])
        }
        (constant::NEGATE, &[0, x]) => (Expression::Negate, vec![x]),
        (constant::EXTRACT_LANE, &[_, vector, _, index]) => (Expression::ExtractLane, vec![vector, index]),
        (constant::INSERT_LANE, &[vector, lane, _, index]) => (Expression::InsertLane, vec![vector, lane, index]),
        (constant::SHUFFLE | constant::RESIZING_SHUFFLE, &[.., x, y, mask]) => (Expression::Shuffle, vec![x, y, mask]),
        (constant::POINTER_AUTHENTICATION, _) => return Ok(Compound::Refused("`ptrauth` is not supported".into())),
        (code, _) => return Ok(Compound::Refused(format!("a constant with code {code} is not supported"))),
    };
    Ok(Compound::Expression(expression, operands.into_iter().map(later).collect()))
}

fn asm(mut record: Record) -> Result<Compound> {
    const SIDE_EFFECTS: u64 = 1;
    const ALIGN_STACK: u64 = 2;
    if record.code == constant::ASM {
        let _type = record.take()?;
    }
    let flags = record.take()?;
    let mut string = || record.take().and_then(|length| record.take_many(length)).map(bytes_of);
    let (text, constraints) = (string()?.into(), lossy(&string()?).into());
    Ok(match flags & !(SIDE_EFFECTS | ALIGN_STACK) {
        0 => Compound::Asm(InlineAsm {
            text,
            constraints,
            has_side_effects: flags & SIDE_EFFECTS != 0,
            ..InlineAsm::default()
        }),
        _ => Compound::Refused("inline assembly with `inteldialect` or `unwind` is not supported".into()),
    })
}
