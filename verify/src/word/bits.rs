//! Concrete bit vectors.

use std::fmt;

use num_bigint::{BigInt, BigUint};

use super::{Primitive, Word, ieee};

/// A concrete bit vector.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bits {
    width: u32,
    digits: Digits,
}

/// The unsigned value. The width alone decides which form it has.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Digits {
    Small(u128),
    Large(BigUint),
}

impl Bits {
    /// A number, truncated or sign-extended to a width.
    pub fn new(width: u32, value: i128) -> Bits {
        match width {
            ..=128 => Bits { width, digits: Digits::Small(value as u128 & u128::MAX.unbounded_shr(128 - width)) },
            _ => Bits::from_big(width, value.into()),
        }
    }

    /// A number of any size, truncated or sign-extended to a width.
    pub fn from_big(width: u32, value: BigInt) -> Bits {
        let (_, value) = (value & ((BigInt::from(1) << width) - 1u8)).into_parts();
        Bits { width, digits: if width <= 128 { Digits::Small(low_digits(&value)) } else { Digits::Large(value) } }
    }

    /// The vector with these bytes, of which the first is the lowest.
    pub fn from_bytes(width: u32, bytes: &[u8]) -> Bits {
        Bits::from_big(width, BigUint::from_bytes_le(bytes).into())
    }

    /// Its low 128 bits.
    pub fn to_u128(&self) -> u128 {
        match &self.digits {
            Digits::Small(value) => *value,
            Digits::Large(value) => low_digits(value),
        }
    }

    /// Its low 64 bits.
    pub fn to_u64(&self) -> u64 {
        self.to_u128() as u64
    }

    /// Its signed value, truncated to 128 bits.
    pub fn to_i128(&self) -> i128 {
        let spare = 128u32.saturating_sub(self.width);
        (self.to_u128() << spare) as i128 >> spare
    }

    /// Its unsigned value.
    pub fn unsigned(&self) -> BigUint {
        match &self.digits {
            Digits::Small(value) => (*value).into(),
            Digits::Large(value) => value.clone(),
        }
    }

    /// Its signed value.
    pub fn signed(&self) -> BigInt {
        let value = self.unsigned();
        let wrap = BigInt::from(value.bit(u64::from(self.width) - 1)) << self.width;
        BigInt::from(value) - wrap
    }

    /// Whether any bit is set.
    pub fn is_set(&self) -> bool {
        match &self.digits {
            Digits::Small(value) => *value != 0,
            Digits::Large(value) => value.bits() != 0,
        }
    }
}

fn low_digits(value: &BigUint) -> u128 {
    value.iter_u64_digits().take(2).rev().fold(0, |high, digit| high << 64 | u128::from(digit))
}

/// Defines the integer primitives over one representation of numbers.
macro_rules! integer_primitives {
    ($name:ident, $Operand:ty, $Number:ty, $unsigned:expr, $signed:expr, $count:expr) => {
        #[inline]
        fn $name(primitive: Primitive, x: $Operand, y: $Operand) -> $Number {
            let (unsigned, signed, number) = ($unsigned, $signed, |value: i8| <$Number>::from(value));
            let count = || $count(y).min(x.width.into()) as u32;
            match primitive {
                Primitive::Add => signed(x) + signed(y),
                Primitive::Sub => signed(x) - signed(y),
                Primitive::Mul => signed(x) * signed(y),
                Primitive::SDiv if !y.is_set() && signed(x) < number(0) => number(1),
                Primitive::UDiv | Primitive::SDiv if !y.is_set() => number(-1),
                Primitive::URem | Primitive::SRem if !y.is_set() => signed(x),
                Primitive::UDiv => unsigned(x) / unsigned(y),
                Primitive::URem => unsigned(x) % unsigned(y),
                Primitive::SDiv => signed(x) / signed(y),
                Primitive::SRem => signed(x) % signed(y),
                Primitive::And => signed(x) & signed(y),
                Primitive::Or => signed(x) | signed(y),
                Primitive::Xor => signed(x) ^ signed(y),
                Primitive::Not => !signed(x),
                Primitive::Shl => signed(x) << count(),
                Primitive::LShr => unsigned(x) >> count(),
                Primitive::AShr => signed(x) >> count(),
                Primitive::Equal => (x == y).into(),
                Primitive::Below => (unsigned(x) < unsigned(y)).into(),
                Primitive::Less => (signed(x) < signed(y)).into(),
                Primitive::Extract { low, .. } => unsigned(x) >> low,
                Primitive::Concat => unsigned(x) << y.width | unsigned(y),
                Primitive::SignExtend { .. } => signed(x),
                Primitive::Choose | Primitive::Float(..) => unreachable!("not an integer primitive"),
            }
        }
    };
}

/// A bit vector that fits in a machine word, with zeros above its width.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Narrow {
    pub bits: u64,
    pub width: u32,
}

impl Narrow {
    /// An integer primitive of this and another, or of this alone. The bits above the result's width mean nothing.
    #[inline]
    pub fn apply(self, primitive: Primitive, other: Narrow) -> u64 {
        narrow(primitive, self, other) as u64
    }

    fn is_set(self) -> bool {
        self.bits != 0
    }

    fn signed(self) -> i128 {
        ((self.bits << (64 - self.width)) as i64 >> (64 - self.width)).into()
    }
}

integer_primitives!(narrow, Narrow, i128, |x: Narrow| i128::from(x.bits), Narrow::signed, |x: Narrow| x.bits);
integer_primitives!(wide, &Bits, BigInt, |x: &Bits| BigInt::from(x.unsigned()), Bits::signed, saturated);

fn saturated(x: &Bits) -> u64 {
    u64::try_from(x.unsigned()).unwrap_or(u64::MAX)
}

impl Word for Bits {
    fn constant(bits: Bits) -> Bits {
        bits
    }

    fn known(&self) -> Option<&Bits> {
        Some(self)
    }

    fn width(&self) -> u32 {
        self.width
    }

    fn apply(primitive: Primitive, operands: &[&Bits]) -> Bits {
        let (x, y, width) = (operands[0], operands[operands.len() - 1], primitive.width(operands));
        match primitive {
            Primitive::Choose => if x.is_set() { operands[1] } else { y }.clone(),
            Primitive::Float(function, ty, rounding) => ieee::apply(function, ty, rounding, operands),
            _ if x.width.max(y.width) <= 64 => {
                let [x, y] = [x, y].map(|x| Narrow { bits: x.to_u64(), width: x.width });
                Bits::new(width, narrow(primitive, x, y))
            }
            // What only moves bits needs no number of any size.
            Primitive::Extract { low, .. } if x.width <= 128 => Bits::new(width, (x.to_u128() >> low) as i128),
            Primitive::Concat if width <= 128 => Bits::new(width, (x.to_u128() << y.width | y.to_u128()) as i128),
            _ => Bits::from_big(width, wide(primitive, x, y)),
        }
    }
}

/// Writes the unsigned value in hexadecimal.
impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#x}", self.unsigned())
    }
}

impl fmt::Debug for Bits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "i{} {self}", self.width)
    }
}
