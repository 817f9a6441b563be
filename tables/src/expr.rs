//! The types and numbers that a rule computes while it runs.
//!
//! A running rule has numbered slots. In a DAG rule they hold nodes: slot 0 is the root and the next are its
//! operands. In a machine rule they hold operands.

use crate::{Condition, Op, Type, TypeAction};

/// The number of a slot in a running rule.
pub type Slot = u8;

table_ids! {
    /// A Rust function that the description names.
    HookId(u16);
}

table_types! {
    /// A type.
    pub enum TypeExpr {
        /// This type.
        Fixed(Type),
        /// An entry of [`Tables::aliases`](crate::Tables::aliases).
        Alias(u8),
        /// The type of the node in a slot.
        Of(Slot),
        /// The type in memory of the node in a slot.
        MemoryOf(Slot),
        /// A function of a type.
        Apply(TypeFunction, &'static TypeExpr),
        /// The first type's lane, as many times as the second has lanes.
        Like(&'static TypeExpr, &'static TypeExpr),
    }

    /// A function from types to types.
    pub enum TypeFunction {
        /// What a promoted, softened, scalarized or widened type is held as.
        Inner,
        /// [`Type::lo`].
        Lo,
        /// [`Type::hi`].
        Hi,
        /// The integer with lanes of twice the width.
        Double,
        /// The integer whose lanes are as wide as the next power of two, at least 8.
        Rounded,
        /// [`Type::to_int`].
        Int,
        /// The scalar integer with as many bits as the whole value.
        Flat,
        /// [`Type::scalar`].
        Lane,
    }

    /// A number. Arithmetic is on `i128` and wraps; false is 0 and true is 1.
    pub enum Expr {
        /// This number.
        Literal(i128),
        /// The constant or immediate in a slot, sign-extended; for a symbol, its offset.
        Value(Slot),
        /// Something about the node in a slot.
        Query(Query, Slot),
        /// Something about a type.
        Measure(Measure, TypeExpr),
        /// Whether a condition on features holds.
        Holds(Condition),
        /// Whether a type has this action.
        HasAction(TypeExpr, TypeAction),
        /// Whether two types are the same.
        SameType(TypeExpr, TypeExpr),
        /// Whether a pattern covers this op, with these type variables and attribute values.
        Native(Op, &'static [TypeExpr], &'static [Expr]),
        /// A function of one number.
        Unary(Unary, &'static Expr),
        /// A function of two numbers.
        Binary(Binary, &'static Expr, &'static Expr),
        /// The second number if the first is not zero, or else the third.
        Choose(&'static Expr, &'static Expr, &'static Expr),
        /// What a hook returns for these numbers.
        Hook(HookId, &'static [Expr]),
    }

    /// What a rule can ask about a node.
    pub enum Query {
        /// The value of its attribute with this index.
        Attribute(u8),
        /// The alignment in bytes of its memory access with this index.
        Alignment(u8),
        /// The index of the address space of its memory access with this index.
        Space(u8),
        /// Whether it has this flag.
        Flag(Flag),
        /// A mask of the bits, among the low 64, that are known to be zero.
        KnownZeros,
        /// How many of its high bits are known to equal its sign bit; at least one.
        SignBits,
        /// How many of its low bits its users read. Outside selection, all of them.
        Demanded,
        /// Whether it has one user. Outside selection this is an estimate.
        OneUse,
        /// Whether its users would rather have it sign-extended than zero-extended: only a hint.
        PrefersSigned,
        /// Whether all the lanes of a wave that compute it get the same value. Outside selection, never.
        Uniform,
        /// Whether it is, besides, to be had from a register that they share.
        Scalar,
    }

    /// A promise or a demand that the input attaches to a node.
    pub enum Flag {
        /// No unsigned wrap; on `zext` and `uitofp`, `nneg`; on `or`, `disjoint`; on `setcc`, `samesign`.
        Nuw,
        /// No signed wrap.
        Nsw,
        /// No bits are lost by the division or shift.
        Exact,
        /// No operand or result is a NaN.
        NoNans,
        /// No operand or result is infinite.
        NoInfinities,
        /// The sign of a zero does not matter.
        NoSignedZeros,
        /// A division may become a multiplication by the reciprocal.
        Reciprocal,
        /// May be fused with its neighbours.
        Contract,
        /// May be approximated.
        Approximate,
        /// May be reassociated.
        Reassociate,
        /// The access is volatile.
        Volatile,
        /// Depends on the floating-point environment, or changes it.
        Strict,
        /// Nothing changes the memory that it loads while the function runs.
        Invariant,
        /// The sum points into the same object as its first operand. Only targets with several spaces see this.
        Displaces,
        /// The atomic update is of the device's own memory, and not of memory that it shares over a bus.
        Coarse,
    }

    /// What a rule can ask about a type.
    pub enum Measure {
        /// [`Type::width`].
        Width,
        /// [`Type::bits`].
        Bits,
        /// [`Type::bytes`].
        Bytes,
        /// [`Type::lanes`].
        Lanes,
        /// [`Type::fraction_bits`], which is zero for an integer.
        Fraction,
    }

    /// A function of one number.
    pub enum Unary {
        /// `-x`.
        Negate,
        /// `!x`: one if it is zero, or else zero.
        Not,
        /// `~x`.
        Complement,
        /// The index of the highest set bit of a positive number, or else -1.
        Log2,
        /// The number of trailing zero bits; 128 for zero.
        TrailingZeros,
        /// The number of set bits among all 128.
        Ones,
    }

    /// A function of two numbers. Division by zero gives zero, and shifts by 128 or more shift everything out.
    #[allow(missing_docs)]
    pub enum Binary {
        Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max,
        Eq, Ne, Lt, Le,
        /// `&&`, which evaluates its second operand only if it has to.
        Both,
        /// `||`, likewise.
        Either,
        /// The first number's low bits, as many as the second says, read as signed.
        SignExtend,
        /// The same bits, read as unsigned.
        ZeroExtend,
    }
}

impl Unary {
    /// The function's value.
    pub fn apply(self, x: i128) -> i128 {
        match self {
            Unary::Negate => x.wrapping_neg(),
            Unary::Not => (x == 0).into(),
            Unary::Complement => !x,
            Unary::Log2 => x.checked_ilog2().map_or(-1, i128::from),
            Unary::TrailingZeros => x.trailing_zeros().into(),
            Unary::Ones => x.count_ones().into(),
        }
    }
}

impl Binary {
    /// The function's value.
    #[inline(always)]
    pub fn apply(self, x: i128, y: i128) -> i128 {
        let count = || y.clamp(0, 128) as u32;
        match self {
            Binary::Add => x.wrapping_add(y),
            Binary::Sub => x.wrapping_sub(y),
            Binary::Mul => x.wrapping_mul(y),
            Binary::Div => x.checked_div(y).unwrap_or(0),
            Binary::Rem => x.checked_rem(y).unwrap_or(0),
            Binary::And => x & y,
            Binary::Or => x | y,
            Binary::Xor => x ^ y,
            Binary::Shl => x.unbounded_shl(count()),
            Binary::Shr => x.unbounded_shr(count()),
            Binary::Min => x.min(y),
            Binary::Max => x.max(y),
            Binary::Eq => (x == y).into(),
            Binary::Ne => (x != y).into(),
            Binary::Lt => (x < y).into(),
            Binary::Le => (x <= y).into(),
            Binary::Both => (x != 0 && y != 0).into(),
            Binary::Either => (x != 0 || y != 0).into(),
            Binary::SignExtend => x.unbounded_shl(128 - count()).unbounded_shr(128 - count()),
            Binary::ZeroExtend => x & !(-1i128).unbounded_shl(count()),
        }
    }
}

impl Expr {
    /// The number, with `leaf` giving the value of everything that is not arithmetic.
    #[inline(always)]
    pub fn evaluate(&self, leaf: &impl Fn(&Expr) -> i128) -> i128 {
        match *self {
            Expr::Literal(number) => number,
            Expr::Unary(..) | Expr::Binary(..) | Expr::Choose(..) => self.compute(leaf),
            _ => leaf(self),
        }
    }

    /// The recursive part of [`evaluate`](Self::evaluate), apart so that a leaf costs no call.
    fn compute(&self, leaf: &impl Fn(&Expr) -> i128) -> i128 {
        match *self {
            Expr::Unary(function, x) => function.apply(x.evaluate(leaf)),
            Expr::Binary(function, x, y) => match (function, x.evaluate(leaf)) {
                (Binary::Both, 0) => 0,
                (Binary::Either, x) if x != 0 => 1,
                (_, x) => function.apply(x, y.evaluate(leaf)),
            },
            Expr::Choose(test, yes, no) => if test.evaluate(leaf) != 0 { yes } else { no }.evaluate(leaf),
            _ => leaf(self),
        }
    }
}

impl Measure {
    /// The measure of a type.
    pub fn of(self, ty: Type) -> u32 {
        match self {
            Measure::Width => ty.width(),
            Measure::Bits => ty.bits(),
            Measure::Bytes => ty.bytes(),
            Measure::Lanes => ty.lanes(),
            Measure::Fraction => ty.fraction_bits(),
        }
    }
}

impl TypeFunction {
    /// The function's value. Only [`Inner`](Self::Inner) depends on the target, so `inner` computes it.
    #[inline]
    pub fn apply(self, ty: Type, inner: impl FnOnce(Type) -> Type) -> Type {
        match self {
            TypeFunction::Inner => inner(ty),
            TypeFunction::Lo => ty.lo(),
            TypeFunction::Hi => ty.hi(),
            TypeFunction::Double => Type::int(2 * ty.width()).with_lanes(ty.lanes()),
            TypeFunction::Rounded => Type::int(ty.width().next_power_of_two().max(8)).with_lanes(ty.lanes()),
            TypeFunction::Int => ty.to_int(),
            TypeFunction::Flat => Type::int(ty.bits()),
            TypeFunction::Lane => ty.scalar(),
        }
    }
}
