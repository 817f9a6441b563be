//! Random values that lean towards the edges, where lowerings go wrong.

use fastrand::Rng;
use girih_tables::Type;

use crate::semantics::{Lane, Value};
use crate::word::{Bits, Word};

/// A value of any type.
pub fn value(rng: &mut Rng, ty: Type) -> Value<Bits> {
    let mut lane = || Lane::new(if ty.is_float() { float(rng, ty) } else { integer(rng, ty.width()) });
    Value::new(ty, (0..ty.lanes().max(1)).map(|_| lane()))
}

fn uniform(rng: &mut Rng, width: u32) -> Bits {
    Bits::from_bytes(width, &(0..width.div_ceil(8)).map(|_| rng.u8(..)).collect::<Vec<_>>())
}

fn integer(rng: &mut Rng, width: u32) -> Bits {
    let number = |value: i128| Bits::new(width, value);
    let near = number(rng.i128(-1..=1));
    let position = rng.u32(..width);
    let magnitude = match rng.u32(..10) {
        0 => return near,
        1 => return number(rng.i128(0..4)),
        2 => return number(rng.u32(..=width).into()),
        3 => return Bits::sign_bit(width).add(&near),
        // Carries and signs lie at the ends of bytes and words.
        4 => Bits::sign_bit((position + 1).next_power_of_two().min(width))
            .zext(width)
            .shl(&number(rng.i128(0..2)))
            .add(&near),
        5 => Bits::sign_bit(position + 1).zext(width).add(&near),
        6 | 7 => uniform(rng, position + 1).zext(width),
        _ => uniform(rng, width),
    };
    if rng.u32(..3) == 0 { magnitude.neg() } else { magnitude }
}

fn float(rng: &mut Rng, ty: Type) -> Bits {
    let digits = ty.fraction_bits();
    let exponent_bits = ty.width() - digits - 1;
    let (bias, greatest) = ((1 << (exponent_bits - 1)) - 1, (1 << exponent_bits) - 1);
    let exponent: i128 = match rng.u32(..10) {
        0 => rng.i128(0..2),
        1 => greatest - rng.i128(0..2),
        2 => rng.i128(0..greatest),
        // Where whole numbers stop being exact, or stop fitting an integer.
        3 => bias + i128::from(digits) + rng.i128(-2..=1),
        4 => bias + (1 << rng.u32(3..8)) + rng.i128(-2..=0),
        5 => bias + rng.i128(-30..70),
        _ => bias + rng.i128(-2..6),
    };
    let fraction = match rng.u32(..4) {
        0 => Bits::new(digits, 0),
        1 => uniform(rng, 3).concat(&Bits::new(digits - 3, 0)),
        2 => integer(rng, digits),
        _ => uniform(rng, digits),
    };
    Bits::truth(rng.bool()).concat(&Bits::new(exponent_bits, exponent.clamp(0, greatest))).concat(&fraction)
}
