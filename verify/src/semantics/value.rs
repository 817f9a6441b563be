//! Typed values, each lane of which may be poison.

use std::fmt;

use girih_tables::Type;
use smallvec::SmallVec;

use crate::word::{Bits, Word};

/// One lane of a value, or one byte of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane<W> {
    /// Its bits, which mean nothing if it is poison.
    pub bits: W,
    /// Whether it is poison.
    pub poison: W,
}

/// A scalar or a vector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value<W> {
    /// Its type.
    pub ty: Type,
    /// Its lanes. A scalar has one.
    pub lanes: SmallVec<[Lane<W>; 1]>,
}

impl<W: Word> Lane<W> {
    /// A lane that is not poison.
    pub fn new(bits: W) -> Self {
        Lane { bits, poison: W::truth(false) }
    }

    /// The same lane, also poison where a condition holds.
    pub fn poisoned(self, when: &W) -> Self {
        Lane { poison: self.poison.or(when), bits: self.bits }
    }

    /// A function of its bits.
    pub fn map(&self, function: impl FnOnce(&W) -> W) -> Self {
        Lane { bits: function(&self.bits), poison: self.poison.clone() }
    }

    /// `yes` if the test holds, or else `no`.
    pub fn choose(test: &W, yes: &Self, no: &Self) -> Self {
        Lane { bits: test.choose(&yes.bits, &no.bits), poison: test.choose(&yes.poison, &no.poison) }
    }

    /// Lays pieces of one size end to end, the first lowest unless `big_endian`, and cuts them to another size.
    pub fn regroup(pieces: &[Self], size: u32, big_endian: bool) -> Vec<Self> {
        let mut pieces: Vec<_> = pieces.iter().collect();
        if big_endian {
            pieces.reverse();
        }
        let old = pieces[0].bits.width();
        let whole = W::join(&pieces.iter().map(|piece| piece.bits.clone()).collect::<Vec<_>>());
        let cut = |low: u32| {
            let overlapped = &pieces[(low / old) as usize..=((low + size - 1) / old) as usize];
            overlapped.iter().fold(Lane::new(whole.extract(low, size)), |lane, piece| lane.poisoned(&piece.poison))
        };
        let mut result: Vec<_> = (0..whole.width() / size).map(|index| cut(index * size)).collect();
        if big_endian {
            result.reverse();
        }
        result
    }
}

impl<W: Word> Value<W> {
    /// A value with these lanes.
    pub fn new(ty: Type, lanes: impl IntoIterator<Item = Lane<W>>) -> Self {
        Value { ty, lanes: lanes.into_iter().collect() }
    }

    /// A value with the same lane throughout.
    pub fn splat(ty: Type, lane: Lane<W>) -> Self {
        Value::new(ty, std::iter::repeat_n(lane, ty.lanes().max(1) as usize))
    }

    /// A value that has these bits in every lane.
    pub fn of(ty: Type, bits: W) -> Self {
        Value::splat(ty, Lane::new(bits))
    }

    /// An integer, or the bits of a float, in every lane.
    pub fn number(ty: Type, value: i128) -> Self {
        Value::of(ty, W::number(ty.width(), value))
    }

    /// Poison in every lane.
    pub fn poison(ty: Type) -> Self {
        Value::splat(ty, Lane { bits: W::number(ty.width(), 0), poison: W::truth(true) })
    }

    /// A scalar's one lane.
    pub fn lane(&self) -> &Lane<W> {
        &self.lanes[0]
    }

    /// A scalar's bits.
    pub fn bits(&self) -> &W {
        &self.lanes[0].bits
    }

    /// `yes` if the test holds, or else `no`.
    pub fn choose(test: &W, yes: &Self, no: &Self) -> Self {
        Value::new(yes.ty, yes.lanes.iter().zip(&no.lanes).map(|(yes, no)| Lane::choose(test, yes, no)))
    }

    /// The same bits as another type.
    pub fn bitcast(&self, ty: Type, big_endian: bool) -> Self {
        Value::new(ty, Lane::regroup(&self.lanes, ty.width(), big_endian))
    }

    /// The bytes that a store writes, in the order of their addresses. Padding is zero.
    pub fn to_bytes(&self, big_endian: bool) -> Vec<Lane<W>> {
        if self.ty.bits().is_multiple_of(8) {
            return Lane::regroup(&self.lanes, 8, big_endian);
        }
        let flat = self.bitcast(Type::int(self.ty.bits()), big_endian);
        Lane::regroup(&[flat.lane().map(|bits| bits.zext(8 * self.ty.bytes()))], 8, big_endian)
    }

    /// The value that a load of these bytes gives. Padding is ignored.
    pub fn from_bytes(ty: Type, bytes: &[Lane<W>], big_endian: bool) -> Self {
        if ty.bits().is_multiple_of(8) {
            return Value::new(ty, Lane::regroup(bytes, ty.width(), big_endian));
        }
        let flat = Lane::regroup(bytes, 8 * ty.bytes(), big_endian)[0].map(|bits| bits.zext(ty.bits()));
        Value::new(ty, Lane::regroup(&[flat], ty.width(), big_endian))
    }
}

impl Value<Bits> {
    /// The bytes that a store writes, whether or not they are poison.
    pub fn to_plain_bytes(&self, big_endian: bool) -> Vec<u8> {
        self.to_bytes(big_endian).iter().map(|byte| byte.bits.to_u64() as u8).collect()
    }
}

impl fmt::Display for Lane<Bits> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.poison.is_set() { f.write_str("poison") } else { self.bits.fmt(f) }
    }
}

impl fmt::Display for Value<Bits> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lanes = self.lanes.iter().map(Lane::to_string).collect::<Vec<_>>().join(", ");
        if self.ty.is_vector() { write!(f, "{} <{lanes}>", self.ty) } else { write!(f, "{} {lanes}", self.ty) }
    }
}
