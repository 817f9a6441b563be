//! Bit vectors, concrete or symbolic. A truth value has one bit, and a float is the vector of its bits.

mod bits;
pub(crate) mod ieee;

pub use bits::Bits;
pub(crate) use bits::Narrow;
use girih_tables::Type;

/// How an inexact float result is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
}

impl Rounding {
    /// The modes, as `get_rounding` numbers them.
    pub const NUMBERED: [Rounding; 5] =
        [Rounding::TowardZero, Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::NearestAway];
}

/// The functions that all meaning is built from. Each is total, and agrees with its namesake in SMT-LIB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    UDiv,
    URem,
    SDiv,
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
    /// The second operand if the first is set, or else the third.
    Choose,
    Extract {
        low: u32,
        width: u32,
    },
    /// The first operand above the second.
    Concat,
    SignExtend {
        width: u32,
    },
    /// A function whose result has this float type. Every NaN that it gives is the positive quiet one.
    Float(FloatPrimitive, Type, Rounding),
}

/// A function that gives a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum FloatPrimitive {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Sqrt,

    /// Converts from this float type.
    Convert(Type),
    /// Converts from an integer.
    FromInt {
        signed: bool,
    },
    /// Multiplies by two to the power of a signed 18-bit integer.
    Scale,
    /// The C library's function of this name, which the prover knows nothing about.
    Library(&'static str),
}

impl Primitive {
    /// Whether its first two operands may be exchanged.
    pub fn is_commutative(self) -> bool {
        use Primitive::*;
        matches!(
            self,
            Add | Mul
                | And
                | Or
                | Xor
                | Equal
                | Float(FloatPrimitive::Add | FloatPrimitive::Mul | FloatPrimitive::Fma, ..)
        )
    }

    /// The width of the result.
    pub fn width<W: Word>(self, operands: &[&W]) -> u32 {
        match self {
            Primitive::Equal | Primitive::Below | Primitive::Less => 1,
            Primitive::Choose => operands[1].width(),
            Primitive::Extract { width, .. } | Primitive::SignExtend { width } => width,
            Primitive::Concat => operands[0].width() + operands[1].width(),
            Primitive::Float(_, ty, _) => ty.width(),
            _ => operands[0].width(),
        }
    }
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident $primitive:ident,)*) => {$(
        $(#[$doc])*
        fn $name(&self, other: &Self) -> Self {
            Self::apply(Primitive::$primitive, &[self, other])
        }
    )*};
}

/// A bit vector of any positive width. Binary functions take operands of equal width.
pub trait Word: Clone {
    /// The word that has this value.
    fn constant(bits: Bits) -> Self;

    /// Its value, if that is known.
    fn known(&self) -> Option<&Bits>;

    /// The number of bits.
    fn width(&self) -> u32;

    /// Applies a primitive.
    fn apply(primitive: Primitive, operands: &[&Self]) -> Self;

    binary! {
        /// The wrapping sum.
        add Add,
        /// The wrapping difference.
        sub Sub,
        /// The wrapping product.
        mul Mul,
        /// The unsigned quotient.
        udiv UDiv,
        /// The unsigned remainder.
        urem URem,
        /// The signed quotient.
        sdiv SDiv,
        /// The signed remainder.
        srem SRem,
        /// The bits set in both.
        and And,
        /// The bits set in either.
        or Or,
        /// The bits that differ.
        xor Xor,
        /// Shifts left. A count of the width or more shifts everything out.
        shl Shl,
        /// Shifts right, bringing in zeros.
        lshr LShr,
        /// Shifts right, bringing in the sign.
        ashr AShr,
        /// Whether the two are equal.
        equals Equal,
        /// Whether this is less, unsigned.
        below Below,
        /// Whether this is less, signed.
        less Less,
        /// This word above the other.
        concat Concat,
    }

    /// A number, truncated or sign-extended to a width.
    fn number(width: u32, value: i128) -> Self {
        Self::constant(Bits::new(width, value))
    }

    /// A truth value.
    fn truth(holds: bool) -> Self {
        Self::number(1, holds.into())
    }

    /// The number that has only its top bit set.
    fn sign_bit(width: u32) -> Self {
        Self::number(width, 1).shl(&Self::number(width, i128::from(width) - 1))
    }

    /// A number as wide as this word.
    fn like(&self, value: i128) -> Self {
        Self::number(self.width(), value)
    }

    /// Whether this truth value is known to be false.
    fn is_false(&self) -> bool {
        self.known().is_some_and(|bits| !bits.is_set())
    }

    /// Whether this truth value is known to be true.
    fn is_true(&self) -> bool {
        self.known().is_some_and(Bits::is_set)
    }

    /// The complement.
    fn not(&self) -> Self {
        Self::apply(Primitive::Not, &[self])
    }

    /// The wrapping negation.
    fn neg(&self) -> Self {
        self.like(0).sub(self)
    }

    /// Whether it equals a number.
    fn is(&self, value: i128) -> Self {
        self.equals(&self.like(value))
    }

    /// Whether the two differ.
    fn differs(&self, other: &Self) -> Self {
        self.equals(other).not()
    }

    /// `yes` if this truth value holds, or else `no`.
    fn choose(&self, yes: &Self, no: &Self) -> Self {
        Self::apply(Primitive::Choose, &[self, yes, no])
    }

    /// `width` bits, from bit `low` up.
    fn extract(&self, low: u32, width: u32) -> Self {
        if width == self.width() { self.clone() } else { Self::apply(Primitive::Extract { low, width }, &[self]) }
    }

    /// One bit.
    fn bit(&self, index: u32) -> Self {
        self.extract(index, 1)
    }

    /// The top bit.
    fn sign(&self) -> Self {
        self.bit(self.width() - 1)
    }

    /// Truncates, or extends with zeros.
    fn zext(&self, width: u32) -> Self {
        if width <= self.width() { self.extract(0, width) } else { Self::number(width - self.width(), 0).concat(self) }
    }

    /// Truncates, or extends with the sign.
    fn sext(&self, width: u32) -> Self {
        if width <= self.width() {
            self.extract(0, width)
        } else {
            Self::apply(Primitive::SignExtend { width }, &[self])
        }
    }

    /// Truncates, or extends either way.
    fn resize(&self, width: u32, signed: bool) -> Self {
        if signed { self.sext(width) } else { self.zext(width) }
    }

    /// Whether it is below a number, which may be too large for its width.
    fn is_below(&self, limit: u32) -> Self {
        let fits = self.width() >= 32 || limit >> self.width() == 0;
        if fits { self.below(&self.like(limit.into())) } else { Self::truth(true) }
    }

    /// Joins words, of which the first is the lowest.
    fn join(parts: &[Self]) -> Self {
        match parts {
            [only] => only.clone(),
            _ => Self::join(&parts[parts.len() / 2..]).concat(&Self::join(&parts[..parts.len() / 2])),
        }
    }

    /// The same groups of `size` bits, in the opposite order.
    fn reverse(&self, size: u32) -> Self {
        Self::join(&(0..self.width() / size).rev().map(|index| self.extract(index * size, size)).collect::<Vec<_>>())
    }

    /// The number of set bits.
    fn ones(&self) -> Self {
        let width = self.width();
        match self.known() {
            Some(bits) => self.like(bits.unsigned().count_ones().into()),
            None if width == 1 => self.clone(),
            None => {
                let count = |low, size| self.extract(low, size).ones().zext(width.ilog2() + 1);
                count(0, width / 2).add(&count(width / 2, width - width / 2)).zext(width)
            }
        }
    }

    /// The number of zeros above the highest set bit.
    fn leading_zeros(&self) -> Self {
        let width = self.width();
        match self.known() {
            Some(bits) => self.like(i128::from(width) - i128::from(bits.unsigned().bits())),
            None => {
                let count = |zeros: u32| Self::number(width.ilog2() + 1, zeros.into());
                (0..width)
                    .fold(count(width), |rest, bit| self.bit(bit).choose(&count(width - 1 - bit), &rest))
                    .zext(width)
            }
        }
    }

    /// The number of zeros below the lowest set bit.
    fn trailing_zeros(&self) -> Self {
        self.reverse(1).leading_zeros()
    }
}
