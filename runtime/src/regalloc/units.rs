//! Sets of register units.

use std::array;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Index, IndexMut, Not};

/// A unit of register storage. A value's register is named by its first unit.
pub type Unit = u16;

/// A set of units, in `W` words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units<const W: usize>([u64; W]);

impl<const W: usize> Units<W> {
    /// How many units a set can tell apart.
    pub const CAPACITY: usize = 64 * W;
    /// The empty set.
    pub const NONE: Self = Units([0; W]);

    /// The sets of each whole word.
    const WORDS: &[[u64; W]; W] = &{
        let (mut sets, mut at) = ([[0; W]; W], 0);
        while at < W {
            sets[at][at] = u64::MAX;
            at += 1;
        }
        sets
    };

    /// The set of one unit.
    #[inline]
    pub fn one(unit: Unit) -> Self {
        Self::in_word(usize::from(unit) / 64, 1 << (unit % 64))
    }

    /// The set with these bits in one word.
    #[inline(always)]
    fn in_word(word: usize, bits: u64) -> Self {
        // Masking keeps the set in vector registers, where storing to one word would stall the next load.
        Units(Self::WORDS[word % W]) & Units([bits; W])
    }

    /// The set of `width` consecutive units.
    #[inline]
    pub fn run(first: Unit, width: u8) -> Self {
        let (ones, word, shift) = (u64::MAX >> (64 - width), usize::from(first / 64), first % 64);
        let low = Self::in_word(word, ones << shift);
        if word + 1 < W && shift + u16::from(width) > 64 {
            low | Self::in_word(word + 1, ones >> (64 - shift))
        } else {
            low
        }
    }

    /// Whether it has no unit.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    /// Whether it has this unit.
    #[inline]
    pub fn has(self, unit: Unit) -> bool {
        self.0[usize::from(unit) / 64 % W] >> (unit % 64) & 1 != 0
    }

    /// Whether the two share a unit.
    #[inline]
    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    /// The number of its units.
    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// The units at which a run of this width would meet the set.
    #[inline]
    pub fn shadow(mut self, width: u8) -> Self {
        for _ in 1..width {
            self |= self.lowered(1);
        }
        self
    }

    /// The units that lie so many, which is less than 64, below its own.
    #[inline]
    pub fn lowered(self, count: u8) -> Self {
        let carried = |at: usize| self.0.get(at + 1).map_or(0, |next| next << 1 << (63 - count));
        Units(array::from_fn(|at| self.0[at] >> count | carried(at)))
    }

    /// Its units in ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Unit> {
        let (mut words, mut at) = (self.0, 0);
        std::iter::from_fn(move || {
            while *words.get(at)? == 0 {
                at += 1;
            }
            let bit = words[at].trailing_zeros();
            words[at] &= words[at] - 1;
            Some((at * 64) as Unit + bit as Unit)
        })
    }
}

impl<const W: usize> Default for Units<W> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<const W: usize> FromIterator<Unit> for Units<W> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Unit>>(units: I) -> Self {
        units.into_iter().fold(Self::NONE, |set, unit| set | Self::one(unit))
    }
}

impl<const W: usize> Not for Units<W> {
    type Output = Self;

    #[inline]
    fn not(mut self) -> Self {
        for word in &mut self.0 {
            *word = !*word;
        }
        self
    }
}

macro_rules! wordwise {
    ($($Op:ident $op:ident $Assign:ident $assign:ident;)*) => {$(
        impl<const W: usize> $Assign for Units<W> {
            #[inline]
            fn $assign(&mut self, other: Self) {
                for at in 0..W {
                    self.0[at].$assign(other.0[at]);
                }
            }
        }

        impl<const W: usize> $Op for Units<W> {
            type Output = Self;

            #[inline]
            fn $op(mut self, other: Self) -> Self {
                self.$assign(other);
                self
            }
        }
    )*};
}

wordwise! {
    BitAnd bitand BitAndAssign bitand_assign;
    BitOr bitor BitOrAssign bitor_assign;
}

impl From<u64> for Units<1> {
    #[inline]
    fn from(word: u64) -> Self {
        Units([word])
    }
}

/// An item for each unit of a set of `W` words. Its shape makes bounds checks needless.
pub struct ByUnit<T, const W: usize>([[T; 64]; W]);

impl<T: Copy + Default, const W: usize> Default for ByUnit<T, W> {
    fn default() -> Self {
        ByUnit([[T::default(); 64]; W])
    }
}

impl<T, const W: usize> Index<Unit> for ByUnit<T, W> {
    type Output = T;

    #[inline]
    fn index(&self, unit: Unit) -> &T {
        &self.0[usize::from(unit) / 64 % W][usize::from(unit) % 64]
    }
}

impl<T, const W: usize> IndexMut<Unit> for ByUnit<T, W> {
    #[inline]
    fn index_mut(&mut self, unit: Unit) -> &mut T {
        &mut self.0[usize::from(unit) / 64 % W][usize::from(unit) % 64]
    }
}
