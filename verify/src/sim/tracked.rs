//! Concrete bits that know which of them were never written.

use std::fmt;

use crate::semantics::{Lane, Value};
use crate::word::{Bits, Primitive, Word};

/// A bit vector, and a mask of the bits that depend on something that was never written.
///
/// Those bits have values too, which are computed like the others. That is how a register that nothing wrote can still
/// be seen to survive a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracked {
    pub bits: Bits,
    pub unwritten: Bits,
}

impl Tracked {
    /// Bits that were never written, which differ from seed to seed.
    pub fn garbage(width: u32, seed: u64) -> Tracked {
        let noise = (u128::from(seed) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).rotate_left(64);
        Tracked { bits: Bits::new(width, noise as i128), unwritten: Bits::new(width, -1) }
    }

    /// The bits of a lane. Poison counts as never written.
    pub fn of_lane(lane: &Lane<Tracked>) -> Tracked {
        if lane.poison.is_false() { lane.bits.clone() } else { lane.bits.forgotten() }
    }

    /// The bits of a value, the first lane lowest.
    pub fn of_value(value: &Value<Tracked>) -> Tracked {
        match &value.lanes[..] {
            [lane] => Tracked::of_lane(lane),
            lanes => Tracked::join(&lanes.iter().map(Tracked::of_lane).collect::<Vec<_>>()),
        }
    }

    /// The same bits, as if none had been written.
    pub fn forgotten(&self) -> Tracked {
        Tracked { bits: self.bits.clone(), unwritten: self.bits.like(-1) }
    }

    /// The least and the greatest value that it may have, read as unsigned once `flip` is applied.
    fn bounds(&self, flip: &Bits) -> (Bits, Bits) {
        let bits = self.bits.xor(flip);
        (bits.and(&self.unwritten.not()), bits.or(&self.unwritten))
    }
}

/// Up to 64 bits and the mask of those that were never written, with zeros above their width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub bits: u64,
    pub unwritten: u64,
}

impl Cell {
    pub const BITS: u32 = u64::BITS;

    #[inline]
    pub fn known(bits: u64) -> Cell {
        Cell { bits, unwritten: 0 }
    }

    pub fn garbage(width: u32, seed: u64) -> Cell {
        Cell::of(&Tracked::garbage(width.min(Cell::BITS), seed))
    }

    /// The low bits of a word.
    pub fn of(word: &Tracked) -> Cell {
        Cell { bits: word.bits.to_u64(), unwritten: word.unwritten.to_u64() }
    }

    #[inline]
    pub fn low(self, width: u32) -> Cell {
        let mask = u64::MAX.unbounded_shr(Cell::BITS.saturating_sub(width));
        Cell { bits: self.bits & mask, unwritten: self.unwritten & mask }
    }

    pub fn tracked(self, width: u32) -> Tracked {
        Tracked { bits: Bits::new(width, self.bits.into()), unwritten: Bits::new(width, self.unwritten.into()) }
    }
}

/// The bits of a result that could differ if the unwritten bits of the operands did.
fn spread(primitive: Primitive, operands: &[&Tracked], result: &Bits) -> Bits {
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    let either = || x.unwritten.or(&y.unwritten);
    match primitive {
        // A carry is in doubt only where the least and the greatest sum disagree on it.
        Primitive::Add => {
            let ((x_least, x_most), (y_least, y_most)) = (x.bounds(&x.bits.like(0)), y.bounds(&y.bits.like(0)));
            either().or(&x_least.add(&y_least).xor(&x_most.add(&y_most)))
        }
        Primitive::Sub | Primitive::Mul => either().or(&either().neg()),
        Primitive::And => either().and(&x.bits.or(&x.unwritten)).and(&y.bits.or(&y.unwritten)),
        Primitive::Or => either().and(&x.bits.not().or(&x.unwritten)).and(&y.bits.not().or(&y.unwritten)),
        Primitive::Xor | Primitive::Not => either(),
        Primitive::Shl | Primitive::LShr | Primitive::AShr if !y.unwritten.is_set() => {
            Bits::apply(primitive, &[&x.unwritten, &y.bits])
        }
        Primitive::Equal => x.bits.xor(&y.bits).and(&either().not()).is(0),
        Primitive::Below | Primitive::Less => {
            let flip = if primitive == Primitive::Less { Bits::sign_bit(x.width()) } else { x.bits.like(0) };
            let ((x_least, x_most), (y_least, y_most)) = (x.bounds(&flip), y.bounds(&flip));
            x_least.below(&y_most).xor(&x_most.below(&y_least))
        }
        Primitive::Choose if !x.unwritten.is_set() => x.bits.choose(&operands[1].unwritten, &y.unwritten),
        Primitive::Choose => operands[1].bits.xor(&y.bits).or(&operands[1].unwritten).or(&y.unwritten),
        Primitive::Extract { .. } | Primitive::SignExtend { .. } => Bits::apply(primitive, &[&x.unwritten]),
        Primitive::Concat => x.unwritten.concat(&y.unwritten),
        _ => result.like(-1),
    }
}

impl Word for Tracked {
    fn constant(bits: Bits) -> Tracked {
        Tracked { unwritten: bits.like(0), bits }
    }

    fn known(&self) -> Option<&Bits> {
        (!self.unwritten.is_set()).then_some(&self.bits)
    }

    fn width(&self) -> u32 {
        self.bits.width()
    }

    fn apply(primitive: Primitive, operands: &[&Tracked]) -> Tracked {
        let bits = match *operands {
            [x] => Bits::apply(primitive, &[&x.bits]),
            [x, y] => Bits::apply(primitive, &[&x.bits, &y.bits]),
            _ => Bits::apply(primitive, &operands.iter().map(|x| &x.bits).collect::<Vec<_>>()),
        };
        match operands.iter().any(|x| x.unwritten.is_set()) {
            true => Tracked { unwritten: spread(primitive, operands, &bits), bits },
            false => Tracked::constant(bits),
        }
    }
}

/// Writes it in hexadecimal, with `?` for each digit that has an unwritten bit.
impl fmt::Display for Tracked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(bits) = self.known() {
            return bits.fmt(f);
        }
        f.write_str("0x")?;
        (0..self.width().div_ceil(4)).rev().try_for_each(|digit| {
            match self.extract(4 * digit, 4.min(self.width() - 4 * digit)).known() {
                Some(bits) => write!(f, "{:x}", bits.to_u64()),
                None => f.write_str("?"),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Primitive::*;
    use super::*;

    #[test]
    fn no_bit_that_counts_as_written_depends_on_one_that_does_not() {
        let mut rng = fastrand::Rng::with_seed(4);
        let primitives = [
            Add,
            Sub,
            Mul,
            UDiv,
            SRem,
            And,
            Or,
            Xor,
            Not,
            Shl,
            LShr,
            AShr,
            Equal,
            Below,
            Less,
            Choose,
            Concat,
            Extract { low: 1, width: 3 },
            SignExtend { width: 9 },
        ];
        for primitive in primitives.into_iter().cycle().take(primitives.len() * 400) {
            let widths = match primitive {
                Choose => &[1, 5, 5][..],
                Not | Extract { .. } | SignExtend { .. } => &[5],
                _ => &[5, 5],
            };
            let mut draw = |width| Bits::new(width, rng.i128(..));
            let mut operand = |&width| Tracked { bits: draw(width), unwritten: draw(width).and(&draw(width)) };
            let operands: Vec<_> = widths.iter().map(&mut operand).collect();
            let others: Vec<_> = operands.iter().map(|x| x.bits.xor(&draw(x.width()).and(&x.unwritten))).collect();
            let result = Tracked::apply(primitive, &operands.iter().collect::<Vec<_>>());
            let changed = Bits::apply(primitive, &others.iter().collect::<Vec<_>>()).xor(&result.bits);
            assert!(!changed.and(&result.unwritten.not()).is_set(), "{primitive:?} of {operands:?}");
        }
    }

    #[test]
    fn masks_and_comparisons_see_past_unwritten_bits() {
        let x = Tracked::garbage(8, 1).concat(&Tracked::number(8, 0x5a));
        assert_eq!(x.to_string(), "0x??5a");
        assert_eq!(x.and(&x.like(0xff)), x.like(0x5a));
        assert_eq!(x.add(&x.like(1)).shl(&x.like(8)), x.like(0x5b00));
        assert!(x.is(0).is_false() && x.like(3).below(&x).is_true());
        assert_eq!(x.is(0x5a).known(), None);
        let low = Tracked::number(8, 0x5a).concat(&Tracked::garbage(8, 1));
        assert_eq!(low.add(&low.like(0x100)).to_string(), "0x5b??");
    }
}
