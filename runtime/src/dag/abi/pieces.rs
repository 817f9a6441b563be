//! A value as the aligned integers, of a word at most, that it is in a parameter which travels by name.

use girih_tables::{Op, Type};
use smallvec::SmallVec;

use crate::dag::builder::Values;
use crate::dag::held::Shape;
use crate::dag::{Builder, NO_VALUE};
use crate::ir::{Reference, Value};

/// A place in a parameter.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub port: Reference,
    pub offset: u32,
    /// The logarithm of the alignment of the whole parameter.
    pub align_log2: u8,
}

/// Integers, and where each goes.
pub(super) type Pieces = SmallVec<[(Value, Spot); 8]>;

impl Spot {
    pub fn after(self, bytes: u32) -> Spot {
        Spot { offset: self.offset + bytes, ..self }
    }
}

/// Whether a vector's lanes lie in memory one after another, and not packed as the bits of an integer.
fn has_whole_lanes(ty: Type) -> bool {
    ty.is_vector() && ty.width() >= 8 && ty.width().is_power_of_two()
}

impl Builder<'_> {
    /// The most bytes that one piece can have at a spot.
    pub(super) fn room_at(&self, spot: Spot) -> u32 {
        let word = self.subtarget.fixed_type(&self.convention().word).bytes();
        1 << word.ilog2().min(spot.align_log2.into()).min(spot.offset.trailing_zeros())
    }

    fn is_piece(&self, ty: Type, spot: Spot) -> bool {
        ty.bits() >= 8 && ty.bits().is_power_of_two() && ty.bytes() <= self.room_at(spot)
    }

    /// Where the low and the high part of a value lie.
    fn spots_of_halves(&self, ty: Type, spot: Spot) -> [Spot; 2] {
        match self.tables.big_endian && !ty.is_vector() {
            true => [spot.after(ty.hi().bytes()), spot],
            false => [spot, spot.after(ty.lo().bytes())],
        }
    }

    /// Takes a value of any type apart.
    pub(super) fn cut(&mut self, value: Value, spot: Spot, pieces: &mut Pieces) {
        let (ty, [low, high]) = (self.dag.ty(value), self.dag.notes[value].parts);
        if has_whole_lanes(ty) && high != NO_VALUE {
            let spots = self.spots_of_halves(ty, spot);
            self.cut(low, spots[0], pieces);
            return self.cut(high, spots[1], pieces);
        }
        if has_whole_lanes(ty) && !(self.is_legal(value) && self.is_piece(ty, spot)) {
            let mut lanes = Values::new();
            self.lanes(value, &mut lanes);
            return (0..)
                .zip(lanes)
                .for_each(|(index, lane)| self.cut(lane, spot.after(index * ty.width() / 8), pieces));
        }
        // Poison in one lane must not spread to the others.
        let value = if ty.is_vector() { self.apply(Op::FREEZE, ty, &[value]) } else { value };
        let bits = self.apply(Op::BITCAST, Type::int(ty.bits()), &[value]);
        let ty = Type::int(8 * ty.bytes());
        let bytes = self.apply(Op::ZEXT, ty, &[bits]);
        if self.is_piece(ty, spot) {
            return pieces.push((bytes, spot));
        }
        for (half, spot) in self.halves(bytes).into_iter().zip(self.spots_of_halves(ty, spot)) {
            self.cut(half, spot, pieces);
        }
    }

    /// Reads a value of any type.
    pub(super) fn gather_at(&mut self, ty: Type, spot: Spot) -> Value {
        match self.shape(ty) {
            _ if !has_whole_lanes(ty) => {}
            Shape::Whole if self.is_piece(ty, spot) => {}
            Shape::Paired(low, high) => {
                let spots = self.spots_of_halves(ty, spot);
                let (low, high) = (self.gather_at(low, spots[0]), self.gather_at(high, spots[1]));
                return self.pair(ty, low, high);
            }
            _ => {
                let spots = (0..ty.lanes()).map(|index| spot.after(index * ty.width() / 8));
                let lanes: Values = spots.map(|spot| self.gather_at(ty.scalar(), spot)).collect();
                return self.vector(ty, &lanes);
            }
        }
        let whole = Type::int(8 * ty.bytes());
        let bytes = if self.is_piece(whole, spot) {
            let from = self.symbol(spot.port, spot.offset.into());
            self.apply(Op::RECEIVE, whole, &[from])
        } else {
            let spots = self.spots_of_halves(whole, spot);
            let (low, high) = (self.gather_at(whole.lo(), spots[0]), self.gather_at(whole.hi(), spots[1]));
            self.join_halves(whole, low, high)
        };
        let bits = self.apply(Op::TRUNC, Type::int(ty.bits()), &[bytes]);
        self.apply(Op::BITCAST, ty, &[bits])
    }

    /// Writes pieces. Nothing that might make a block is left to do between them.
    pub(super) fn send_pieces(&mut self, pieces: &Pieces) {
        for &(piece, spot) in pieces {
            let to = self.symbol(spot.port, spot.offset.into());
            self.apply(Op::SEND, Type::NONE, &[piece, to]);
        }
    }
}
