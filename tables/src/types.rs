//! The types of values: integers, floats and fixed vectors of them. Pointers are integers.

use std::fmt;

table_types! {
    /// A value's type, packed as width (18 bits), kind (2 bits) and lane count (12 bits, zero for a scalar).
    #[derive(Default, PartialOrd, Ord)]
    pub struct Type(pub u32);

    /// What the legalizer does with values of a type.
    pub enum TypeAction {
        /// Held in one register.
        Legal,
        /// An integer held in the low bits of a wider one, whose high bits are arbitrary but fixed.
        Promote,
        /// An integer held as two halves.
        Expand,
        /// A float held as the integer of its bits, and computed by library routines.
        Soften,
        /// A float held as the integer of its bits, and computed in a wider float.
        SoftPromote,
        /// A vector of one lane, held as that lane.
        Scalarize,
        /// A vector held in the low lanes of a longer one, whose other lanes are arbitrary but fixed.
        Widen,
        /// A vector held as its low and its high lanes.
        Split,
    }
}

const WIDTH_MASK: u32 = (1 << 18) - 1;
const KIND_MASK: u32 = 3 << 18;
const INT: u32 = 1 << 18;
const IEEE: u32 = 2 << 18;
const BRAIN: u32 = 3 << 18;
const LANES_SHIFT: u32 = 20;

impl Type {
    /// The most bits that a value in the input may have. Rules have room to double it.
    pub const MAX_BITS: u32 = 1 << 16;
    /// The most lanes that a vector in the input may have.
    pub const MAX_LANES: u32 = 1 << 11;

    /// The type of a node that has no result.
    pub const NONE: Type = Type(0);
    /// `i1`.
    pub const I1: Type = Type::int(1);
    /// `i8`.
    pub const I8: Type = Type::int(8);
    /// `i32`.
    pub const I32: Type = Type::int(32);
    /// `i64`.
    pub const I64: Type = Type::int(64);
    /// `half`.
    pub const F16: Type = Type(IEEE | 16);
    /// `bfloat`.
    pub const BF16: Type = Type(BRAIN | 16);
    /// `float`.
    pub const F32: Type = Type(IEEE | 32);
    /// `double`.
    pub const F64: Type = Type(IEEE | 64);
    /// `fp128`.
    pub const F128: Type = Type(IEEE | 128);
    /// Every float type.
    pub const FLOATS: [Type; 5] = [Type::F16, Type::BF16, Type::F32, Type::F64, Type::F128];

    /// The integer type of this width.
    pub const fn int(width: u32) -> Type {
        debug_assert!(width <= WIDTH_MASK);
        Type(INT | width)
    }

    /// This type's lane, `lanes` times; zero gives the scalar.
    pub const fn with_lanes(self, lanes: u32) -> Type {
        Type(self.scalar().0 | lanes << LANES_SHIFT)
    }

    /// The type of one lane.
    pub const fn scalar(self) -> Type {
        Type(self.0 & (WIDTH_MASK | KIND_MASK))
    }

    /// The number of lanes, or zero for a scalar.
    pub const fn lanes(self) -> u32 {
        self.0 >> LANES_SHIFT
    }

    /// The number of bits in one lane.
    pub const fn width(self) -> u32 {
        self.0 & WIDTH_MASK
    }

    /// A number below 4 that tells apart the lanes of one width.
    pub const fn kind(self) -> usize {
        ((self.0 & KIND_MASK) >> KIND_MASK.trailing_zeros()) as usize
    }

    /// The number of bits in the whole value.
    pub const fn bits(self) -> u32 {
        if self.is_vector() { self.width() * self.lanes() } else { self.width() }
    }

    /// The number of bytes that a store of the value writes.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is a vector, even of one lane.
    pub const fn is_vector(self) -> bool {
        self.lanes() != 0
    }

    /// Whether the lanes are integers.
    pub const fn is_int(self) -> bool {
        self.0 & KIND_MASK == INT
    }

    /// Whether the lanes are floats.
    pub const fn is_float(self) -> bool {
        self.0 & KIND_MASK >= IEEE
    }

    /// Whether this is an integer and not a vector.
    pub const fn is_scalar_int(self) -> bool {
        self.0 & !WIDTH_MASK == INT
    }

    /// The type with the same lanes, each an integer of the same width.
    pub const fn to_int(self) -> Type {
        Type(self.0 & !KIND_MASK | INT)
    }

    /// The number of stored fraction bits in each lane of a float type.
    pub const fn fraction_bits(self) -> u32 {
        match self.scalar() {
            Type::F16 => 10,
            Type::BF16 => 7,
            Type::F32 => 23,
            Type::F64 => 52,
            Type::F128 => 112,
            _ => 0,
        }
    }

    /// The low part: the largest power of two of lanes, or of a scalar's bits, that is less than the whole.
    pub const fn lo(self) -> Type {
        match self.lanes() {
            0 => Type::int(self.width().next_power_of_two() / 2),
            lanes => self.with_lanes(lanes.next_power_of_two() / 2),
        }
    }

    /// What [`lo`](Self::lo) leaves.
    pub const fn hi(self) -> Type {
        match self.lanes() {
            0 => Type::int(self.width() - self.lo().width()),
            lanes => self.with_lanes(lanes - self.lo().lanes()),
        }
    }
}

/// Writes the type as LLVM IR does.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Type::NONE => f.write_str("void"),
            Type::F16 => f.write_str("half"),
            Type::BF16 => f.write_str("bfloat"),
            Type::F32 => f.write_str("float"),
            Type::F64 => f.write_str("double"),
            Type::F128 => f.write_str("fp128"),
            vector if vector.is_vector() => write!(f, "<{} x {}>", vector.lanes(), vector.scalar()),
            int => write!(f, "i{}", int.width()),
        }
    }
}
