//! Widths and lane counts that are known only in part, and the types made of them.

use girih_tables::{Type, TypeKind};

/// The `max` of a size that has none.
pub const UNBOUNDED: u32 = u32::MAX;

/// A width or a lane count: some number within bounds that either is or is not a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The least that it may be.
    pub min: u32,
    /// The most that it may be.
    pub max: u32,
    /// Whether it is a power of two.
    pub power: bool,
    /// Sizes with one name are equal. Exact sizes need none, and have zero.
    pub name: u8,
    /// How it compares with a size of the root.
    pub descent: Option<Descent>,
}

/// A bound on a size's *level*, its logarithm rounded up, by the level of one of the root's sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descent {
    /// The root's size: twice the index of a type variable, plus one for its lanes.
    pub from: u8,
    /// The most by which the level exceeds that one's.
    pub shift: i8,
    /// Whether it exceeds it by exactly that.
    pub exact: bool,
}

/// The ways in which two sizes may compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orderings(u8);

impl Orderings {
    pub const NONE: Orderings = Orderings(0);
    pub const LESS: Orderings = Orderings(1);
    pub const EQUAL: Orderings = Orderings(2);
    pub const GREATER: Orderings = Orderings(4);
    pub const AT_MOST: Orderings = Orderings(3);
    pub const UNEQUAL: Orderings = Orderings(5);
    pub const AT_LEAST: Orderings = Orderings(6);

    /// How numbers within two pairs of bounds may compare.
    pub fn of_bounds<N: Ord>((x_min, x_max): (N, N), (y_min, y_max): (N, N)) -> Orderings {
        let equal = x_min <= y_max && y_min <= x_max;
        Orderings(u8::from(x_min < y_max) | u8::from(equal) << 1 | u8::from(x_max > y_min) << 2)
    }

    /// Those that both allow.
    pub fn meet(self, other: Orderings) -> Orderings {
        Orderings(self.0 & other.0)
    }

    /// The same, seen from the other size.
    pub fn reversed(self) -> Orderings {
        Orderings(self.0 >> 2 | self.0 & 2 | (self.0 & 1) << 2)
    }

    /// Whether any of these is possible.
    pub fn allows(self, other: Orderings) -> bool {
        self.meet(other) != Orderings::NONE
    }

    /// Whether only these are possible.
    pub fn within(self, other: Orderings) -> bool {
        self.meet(other) == self
    }
}

impl Size {
    /// This number.
    pub const fn exact(size: u32) -> Size {
        Size { min: size, max: size, power: size.is_power_of_two(), name: 0, descent: None }
    }

    /// The powers of two within bounds, or the other numbers, if there are any.
    pub fn between(mut min: u32, mut max: u32, power: bool) -> Option<Size> {
        if power {
            min = min.checked_next_power_of_two()?;
            max = if max == UNBOUNDED { max } else { 1 << max.checked_ilog2()? };
        } else {
            min = if min.is_power_of_two() { (min + 1).max(3) } else { min };
            max -= u32::from(max.is_power_of_two());
        }
        (min <= max).then_some(Size { min, max, power, name: 0, descent: None })
    }

    /// The classes of sizes in which those up to `largest` are told apart.
    pub fn classes(largest: u32) -> Vec<Size> {
        let bounds = (0..=largest.ilog2()).map(|level| ((1 << level) / 2 + 1, 1 << level));
        (bounds.chain([(largest + 1, UNBOUNDED)]))
            .flat_map(|(min, max)| [Size::between(min, max, false), Size::between(min, max, true)])
            .flatten()
            .collect()
    }

    /// Its value, if only one is possible.
    pub fn value(self) -> Option<u32> {
        (self.min == self.max).then_some(self.min)
    }

    /// The members that stand for it where types are checked: the ends, and for an open class one that halves evenly.
    pub fn witnesses(self) -> [u32; 2] {
        match (self.max, self.power) {
            (UNBOUNDED, true) => [self.min, self.min * 4],
            (UNBOUNDED, false) => [self.min, self.min.next_power_of_two() / 2 * 3],
            (max, _) => [self.min, max],
        }
    }

    /// How it may compare with another, going by the two alone.
    pub fn orderings(self, other: Size) -> Orderings {
        if self.name != 0 && self.name == other.name {
            return Orderings::EQUAL;
        }
        let mut possible = Orderings::of_bounds((self.min, self.max), (other.min, other.max));
        if self.power != other.power {
            possible = possible.meet(Orderings::UNEQUAL);
        }
        possible.meet(self.by_level(other)).meet(other.by_level(self).reversed())
    }

    fn by_level(self, other: Size) -> Orderings {
        match (self.descent, other.descent) {
            (Some(x), Some(y)) if x.from == y.from && y.exact && x.shift < y.shift => Orderings::LESS,
            (Some(x), Some(y)) if x.from == y.from && y.exact && x.shift == y.shift && other.power => {
                Orderings::AT_MOST
            }
            _ => Orderings(7),
        }
    }

    /// Its descent, for a size whose level is `shift` more.
    pub fn shifted(self, shift: i8, exact: bool) -> Option<Descent> {
        self.descent.map(|old| Descent { from: old.from, shift: old.shift + shift, exact: old.exact && exact })
    }
}

/// A type whose sizes are known in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The type of a lane, if it is a float.
    pub float: Option<Type>,
    /// The bits in a lane.
    pub width: Size,
    /// The lanes, or exactly zero for a scalar.
    pub lanes: Size,
}

impl Shape {
    /// This type.
    pub fn exact(ty: Type) -> Shape {
        Shape {
            float: ty.is_float().then(|| ty.scalar()),
            width: Size::exact(ty.width()),
            lanes: Size::exact(ty.lanes()),
        }
    }

    /// The scalar integer of a width.
    pub fn int(width: Size) -> Shape {
        Shape { float: None, width, lanes: Size::exact(0) }
    }

    /// The smallest type that it may be.
    pub fn least(self) -> Type {
        self.float.unwrap_or(Type::int(self.width.min.min(2 * Type::MAX_BITS))).with_lanes(self.lanes.min)
    }

    /// Whether it is only one type.
    pub fn is_exact(self) -> bool {
        self.width.value().is_some() && self.lanes.value().is_some()
    }

    /// Whether it has lanes.
    pub fn is_vector(self) -> bool {
        self.lanes.min != 0
    }

    /// Whether a type variable of this kind may have it.
    pub fn fits(self, kind: TypeKind) -> bool {
        self.width.min != 0
            && (if self.float.is_some() { kind.float } else { kind.int })
            && (if self.is_vector() { kind.vector } else { kind.scalar })
    }
}
