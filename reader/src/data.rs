//! Lays out the initializer of a variable as bytes and addresses.

use girih_runtime::Result;
use girih_runtime::ir::{DataAddress, Initializer};
use girih_tables::Type;
use smallvec::SmallVec;

use crate::constant::{Cast, Compound, Kind, Operand, Relocatable};
use crate::limits;
use crate::types::{Pool, Shape, Ty};

/// The longest run of zeros that a chunk holds.
const LONGEST_GAP: u64 = 32;

/// Lays out a constant, and takes the work of doing so from `budget`.
pub fn lay_out(pool: &Pool, value: Operand, budget: &mut u64) -> Result<Initializer> {
    let is_undefined = matches!(value.kind, Kind::Poison);
    let data = Initializer { string_unit: string_unit(pool, value), is_undefined, ..Initializer::default() };
    let mut writer = Writer { pool, data, budget };
    writer.constant(value, 0)?;
    Ok(writer.data)
}

fn string_unit(pool: &Pool, value: Operand) -> Option<u8> {
    let &Shape::Array { element: Ty::Value(unit), count } = pool.shape(value.ty)? else { return None };
    let last = count.checked_sub(1).filter(|_| unit.is_scalar_int() && matches!(unit.width(), 8 | 16 | 32))?;
    let is_string = match pool.parts(value) {
        Some(Compound::Bytes(bytes)) => memchr::memchr(0, bytes) == Some(last as usize),
        _ => (0..count).all(|index| match pool.element(value, index) {
            Ok(Operand { kind: Kind::Number(unit), .. }) => (unit == 0) == (index == last),
            _ => false,
        }),
    };
    is_string.then_some(unit.bytes() as u8)
}

struct Writer<'a, 'm> {
    pool: &'a Pool<'m>,
    data: Initializer,
    budget: &'a mut u64,
}

impl Writer<'_, '_> {
    fn spend(&mut self, work: usize) -> Result<()> {
        let Some(left) = self.budget.checked_sub(work as u64) else {
            fail!("the module's initializers expand to more data than the limit");
        };
        *self.budget = left;
        Ok(())
    }

    fn constant(&mut self, mut value: Operand, offset: u64) -> Result<()> {
        self.spend(1)?;
        // A bitcast keeps the bytes. One to or from an aggregate is not valid, so types shrink as this recurses.
        for _ in 0..limits::NESTING {
            let bits = |ty: Ty| ty.machine().map(Type::bits);
            match self.pool.parts(value) {
                Some(&Compound::Cast(Cast::Bitcast, from))
                    if bits(from.ty).is_some_and(|n| bits(value.ty) == Some(n)) =>
                {
                    let narrows = self.pool.member_count(from.ty) != 1;
                    value = if narrows { from } else { self.pool.element(from, 0)? };
                }
                _ => break,
            }
        }
        match (value.kind, self.pool.parts(value), value.ty.machine()) {
            (Kind::Number(0) | Kind::Poison, ..) => Ok(()),
            (_, Some(Compound::Bytes(bytes)), _) => self.bytes(bytes, offset),
            (_, Some(Compound::Refused(message)), _) => fail!("{message}"),
            (.., Some(ty)) if !ty.is_vector() => self.scalar(value, 0, ty, offset),
            (.., Some(ty)) if ty.width() % 8 != 0 => self.packed_lanes(value, ty, offset),
            (_, Some(parts), Some(ty)) if !matches!(parts, Compound::Members(_)) => (0..ty.lanes().into())
                .try_for_each(|lane| self.scalar(value, lane, ty.scalar(), offset + lane * u64::from(ty.width() / 8))),
            _ => (0..self.pool.member_count(value.ty)).try_for_each(|index| {
                let member = self.pool.member(value.ty, index)?;
                self.constant(self.pool.element(value, index)?, offset + member.offset)
            }),
        }
    }

    fn scalar(&mut self, value: Operand, lane: u64, ty: Type, offset: u64) -> Result<()> {
        match self.pool.evaluate_lane(value, lane) {
            Some(Relocatable { symbol: Some(symbol), base, addend, is_cast })
                if matches!(ty.width(), 8 | 16 | 32 | 64) =>
            {
                self.data.addresses.push(DataAddress { offset, size: ty.bytes() as u8, symbol, base, addend, is_cast });
                Ok(())
            }
            _ => {
                let bytes = self.little_endian(value, lane, ty)?;
                self.number(bytes, offset)
            }
        }
    }

    /// Lanes that are not whole bytes lie in memory as the integer that a bitcast gives.
    fn packed_lanes(&mut self, value: Operand, ty: Type, offset: u64) -> Result<()> {
        let (width, lanes) = (ty.width() as usize, ty.lanes() as usize);
        self.spend(width * lanes)?;
        let mut bytes = SmallVec::from_elem(0, ty.bytes() as usize);
        for index in 0..lanes {
            let lane =
                self.little_endian(self.pool.element(value, index as u64).unwrap_or(value), index as u64, ty.scalar())?;
            let start = width * if self.pool.layout.tables.big_endian { lanes - 1 - index } else { index };
            for bit in 0..width {
                bytes[(start + bit) / 8] |= (lane[bit / 8] >> (bit % 8) & 1) << ((start + bit) % 8);
            }
        }
        self.number(bytes, offset)
    }

    /// The bytes of a number, or of one lane of an expression, with zeros above its width.
    fn little_endian(&self, value: Operand, lane: u64, ty: Type) -> Result<SmallVec<[u8; 16]>> {
        let extended = |bits: i64| bits.to_le_bytes().into_iter().chain(std::iter::repeat((bits >> 63) as u8));
        let count = ty.bytes() as usize;
        let mut bytes: SmallVec<[u8; 16]> =
            match (value.kind, self.pool.parts(value), self.pool.evaluate_lane(value, lane)) {
                (Kind::Number(bits), ..) | (.., Some(Relocatable { symbol: None, base: None, addend: bits, .. })) => {
                    extended(bits).take(count).collect()
                }
                (Kind::Poison, ..) => SmallVec::from_elem(0, count),
                (_, Some(Compound::Words(words)), _) => {
                    words.iter().flat_map(|word| word.to_le_bytes()).take(count).collect()
                }
                _ => fail!("an initializer has a constant expression that no relocation can compute"),
            };
        bytes[count - 1] &= u8::MAX >> (8 * ty.bytes() - ty.width());
        Ok(bytes)
    }

    fn number(&mut self, mut little_endian: SmallVec<[u8; 16]>, offset: u64) -> Result<()> {
        if self.pool.layout.tables.big_endian {
            little_endian.reverse();
        }
        self.bytes(&little_endian, offset)
    }

    fn bytes(&mut self, bytes: &[u8], mut offset: u64) -> Result<()> {
        self.spend(bytes.len())?;
        let after_addresses = self.data.addresses.last().map_or(0, |address| address.offset + 1);
        for run in bytes.split(|&byte| byte == 0) {
            match self.data.chunks.last_mut() {
                _ if run.is_empty() => {}
                Some((start, chunk))
                    if *start >= after_addresses && offset - *start <= chunk.len() as u64 + LONGEST_GAP =>
                {
                    chunk.resize((offset - *start) as usize, 0);
                    chunk.extend_from_slice(run);
                }
                _ => self.data.chunks.push((offset, run.to_vec())),
            }
            offset += run.len() as u64 + 1;
        }
        Ok(())
    }
}
