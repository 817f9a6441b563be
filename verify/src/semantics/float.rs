//! Ops that take or give floats, one lane at a time.

use girih_tables::{Flag, FloatCond, Type};
use smallvec::{SmallVec, smallvec};

use super::integer::{extreme, overflows};
use super::{Freedom, Lane, Node, Results};
use crate::word::{FloatPrimitive, Primitive, Rounding, Word};

/// The functions of the C library that are not exactly specified, or that solvers cannot reason about.
pub(crate) const LIBRARY: &[&str] = &[
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log", "log2",
    "log10", "pow", "atan2",
];

/// A scalar float.
#[derive(Clone, Debug)]
pub struct Float<W> {
    /// Its type.
    pub ty: Type,
    /// Its bits.
    pub bits: W,
}

impl<W: Word> Float<W> {
    /// The float with these bits.
    pub fn new(ty: Type, bits: &W) -> Self {
        Float { ty, bits: bits.clone() }
    }

    /// The positive quiet NaN.
    pub fn nan(ty: Type) -> Self {
        Float { ty, bits: W::number(ty.width(), (4 * Self::bias(ty) + 3) << (ty.fraction_bits() - 1)) }
    }

    /// Whether it is a NaN.
    pub fn is_nan(&self) -> W {
        self.exponent().is(-1).and(&self.fraction().is(0).not())
    }

    fn bias(ty: Type) -> i128 {
        (1 << (ty.width() - ty.fraction_bits() - 2)) - 1
    }

    fn one(ty: Type) -> Self {
        Float { ty, bits: W::number(ty.width(), Self::bias(ty) << ty.fraction_bits()) }
    }

    fn apply(function: FloatPrimitive, ty: Type, rounding: Rounding, operands: &[&W]) -> Self {
        Float { ty, bits: W::apply(Primitive::Float(function, ty, rounding), operands) }
    }

    fn convert(&self, ty: Type, rounding: Rounding) -> Self {
        if ty == self.ty {
            self.clone()
        } else {
            Self::apply(FloatPrimitive::Convert(self.ty), ty, rounding, &[&self.bits])
        }
    }

    /// The same float, or the positive quiet NaN for any NaN.
    fn quieted(&self) -> Self {
        Float { ty: self.ty, bits: self.is_nan().choose(&Self::nan(self.ty).bits, &self.bits) }
    }

    /// Rounds to a whole number. A carry out of the fraction raises the exponent, as it should.
    fn round(&self, rounding: Rounding) -> Self {
        let (size, negative, one) = (self.magnitude(), self.bits.sign(), Self::one(self.ty).magnitude());
        let power = self.exponent().sub(&self.exponent().like(Self::bias(self.ty)));
        let dropped = size.like((1 << self.ty.fraction_bits()) - 1).lshr(&power.zext(size.width()));
        let (half, one_half) = (dropped.lshr(&size.like(1)), one.sub(&size.like(1 << self.ty.fraction_bits())));
        let (added, reaches_one) = match rounding {
            Rounding::NearestEven => {
                let is_odd = size.and(&dropped.add(&size.like(1))).is(0).not();
                (is_odd.choose(&dropped.sub(&half), &half), one_half.below(&size))
            }
            Rounding::NearestAway => (dropped.sub(&half), size.below(&one_half).not()),
            Rounding::TowardZero | Rounding::Down | Rounding::Up => {
                let away = negative.choose(&W::truth(rounding == Rounding::Down), &W::truth(rounding == Rounding::Up));
                (away.choose(&dropped, &size.like(0)), away.and(&size.is(0).not()))
            }
        };
        let whole =
            size.below(&one).choose(&reaches_one.choose(&one, &size.like(0)), &size.add(&added).and(&dropped.not()));
        Float { ty: self.ty, bits: self.is_nan().choose(&Self::nan(self.ty).bits, &negative.concat(&whole)) }
    }

    fn exponent(&self) -> W {
        self.bits.extract(self.ty.fraction_bits(), self.ty.width() - self.ty.fraction_bits() - 1)
    }

    fn fraction(&self) -> W {
        self.bits.zext(self.ty.fraction_bits())
    }

    fn magnitude(&self) -> W {
        self.bits.zext(self.ty.width() - 1)
    }

    fn with_sign(&self, sign: &W) -> W {
        sign.concat(&self.magnitude())
    }

    fn negated(&self) -> W {
        self.with_sign(&self.bits.sign().not())
    }

    fn is_zero(&self) -> W {
        self.magnitude().is(0)
    }

    fn is_infinite(&self) -> W {
        self.exponent().is(-1).and(&self.fraction().is(0))
    }

    /// The order of numbers, in which -0 comes before +0.
    fn precedes(&self, other: &Self) -> W {
        let key = |x: &Self| x.bits.sign().choose(&x.bits.sign().concat(&x.magnitude().not()), &x.bits);
        key(self).less(&key(other))
    }

    fn compare(&self, cond: FloatCond, other: &Self) -> W {
        use FloatCond::*;
        let unordered = self.is_nan().or(&other.is_nan());
        let equal = self.bits.equals(&other.bits).or(&self.is_zero().and(&other.is_zero()));
        let ordered = match cond {
            Oeq | Ueq => equal,
            Ogt | Ugt => other.precedes(self).and(&equal.not()),
            Oge | Uge => other.precedes(self).or(&equal),
            Olt | Ult => self.precedes(other).and(&equal.not()),
            Ole | Ule => self.precedes(other).or(&equal),
            One | Une => equal.not(),
            Ord | Uno => W::truth(cond == Ord),
        };
        unordered.choose(&W::truth(cond >= Uno), &ordered)
    }

    /// One bit for each class that `llvm.is.fpclass` knows, of which one is set.
    fn class(&self) -> W {
        let (tiny, quiet) = (self.exponent().is(0), self.fraction().sign());
        let normal = tiny.or(&self.exponent().is(-1)).not();
        let sizes = W::join(&[self.is_zero(), tiny.and(&self.is_zero().not()), normal, self.is_infinite()]);
        let numbers = self.bits.sign().choose(&sizes.reverse(1).zext(8), &sizes.concat(&sizes.like(0)));
        numbers.concat(&self.is_nan().and(&quiet)).concat(&self.is_nan().and(&quiet.not()))
    }

    /// The whole part as an integer, and whether it has no such value.
    fn to_int(&self, width: u32, signed: bool) -> (W, W) {
        let fraction = self.ty.fraction_bits();
        let wide = (width + fraction + 2).max(32);
        let exponent = self.exponent().zext(32).sub(&W::number(32, Self::bias(self.ty)));
        let digits = W::truth(true).concat(&self.fraction()).zext(wide).shl(&exponent.zext(wide));
        let size = exponent.sign().choose(&W::number(width + 1, 0), &digits.extract(fraction, width + 1));
        let whole = self.bits.sign().choose(&size.neg(), &size);
        let huge = exponent.less(&exponent.like(width.into())).not().or(&self.exponent().is(-1));
        (whole.zext(width), huge.or(&overflows(&whole, width, signed)))
    }

    /// For a finite number other than zero, a float from a half up to one and the power of two that scales it back.
    fn frexp(&self) -> (W, W) {
        let (fraction, exponent, tiny) = (self.fraction(), self.exponent(), self.exponent().is(0));
        let zeros = fraction.leading_zeros();
        let digits = tiny.choose(&fraction.shl(&zeros).shl(&fraction.like(1)), &fraction);
        let half = Self::bias(self.ty) - 1;
        let power = tiny.choose(&zeros.zext(32).neg(), &exponent.zext(32)).sub(&W::number(32, half));
        (self.bits.sign().concat(&exponent.like(half)).concat(&digits), power)
    }
}

impl<W: Word> Node<'_, W> {
    /// `from` is the type of the first operand.
    pub(super) fn float(&mut self, name: &str, from: Type, lanes: &[&Lane<W>], poison: &mut W) -> Option<Results<W>> {
        let operands: SmallVec<[_; 4]> = lanes.iter().map(|lane| &lane.bits).collect();
        let (ty, always) = (self.ty.scalar(), W::truth(true));
        let float = |bits: &W| Float::new(from, bits);
        let x = float(operands[0]);
        let mut results: Results<W> = match (name, &operands[1..]) {
            ("fneg", []) => smallvec![x.negated()],
            ("fabs", []) => smallvec![x.with_sign(&W::truth(false))],
            ("fcopysign", [sign]) => smallvec![x.with_sign(&sign.sign())],
            ("fcmp", [y]) => {
                smallvec![x.compare(FloatCond::ALL[usize::from(self.attributes[0])], &float(y)).zext(ty.width())]
            }
            ("is_fpclass", [classes]) => smallvec![x.class().and(&classes.zext(10)).is(0).not()],
            ("fptosi" | "fptoui", []) => {
                let (whole, invalid) = x.to_int(ty.width(), name == "fptosi");
                *poison = poison.or(&invalid);
                smallvec![whole]
            }
            ("fptosi_sat" | "fptoui_sat", []) => {
                let (whole, invalid) = x.to_int(ty.width(), name == "fptosi_sat");
                let limit =
                    x.is_nan().choose(&whole.like(0), &extreme(&x.bits.sign(), ty.width(), name == "fptosi_sat"));
                smallvec![invalid.choose(&limit, &whole)]
            }
            ("lround" | "llround" | "lrint" | "llrint", []) => {
                let rounding =
                    if name.ends_with("round") { Rounding::NearestAway } else { self.environment.rounding() };
                let (whole, invalid) = x.round(rounding).to_int(ty.width(), true);
                smallvec![self.pick(&invalid, Freedom::Any, whole)]
            }
            ("half_to_bits", []) => smallvec![self.computed(x.convert(Type::F16, self.environment.rounding()))],
            ("fsincos", []) => {
                let (sine, cosine) = (self.arithmetic("fsin", &x, &[])?, self.arithmetic("fcos", &x, &[])?);
                smallvec![self.computed(sine), self.computed(cosine)]
            }
            ("fmodf", []) => {
                let whole = x.round(Rounding::TowardZero);
                let rest = self.arithmetic("fsub", &x, &[&whole.bits])?;
                let rest = float(&x.is_infinite().choose(&x.bits.like(0), &rest.bits)).with_sign(&x.bits.sign());
                smallvec![self.computed(float(&rest).quieted()), self.computed(whole)]
            }
            ("ffrexp", []) => {
                let ((fraction, power), special) = (x.frexp(), x.exponent().is(-1));
                let plain = special.or(&x.is_zero());
                let power = plain.choose(&power.like(0), &power).sext(self.memory.width());
                smallvec![
                    self.computed(float(&plain.choose(&x.bits, &fraction)).quieted()),
                    self.pick(&special, Freedom::Any, power)
                ]
            }
            ("fminimumnum" | "fmaximumnum" | "fminnum" | "fmaxnum" | "fminimum" | "fmaximum", [y]) => {
                let y = float(y);
                let takes_x = if name.starts_with("fmin") { x.precedes(&y) } else { y.precedes(&x) };
                let takes_x = y.is_nan().or(&x.is_nan().not().and(&takes_x));
                let mut result = takes_x.choose(&x.bits, &y.bits);
                if name.len() == "fminnum".len() {
                    result = self.pick(
                        &x.is_zero().and(&y.is_zero()),
                        Freedom::Or(takes_x.choose(&y.bits, &x.bits)),
                        result,
                    );
                } else if name.ends_with("mum") {
                    result = x.is_nan().or(&y.is_nan()).choose(&Float::<W>::nan(ty).bits, &result);
                }
                smallvec![self.computed(float(&result).quieted())]
            }
            ("fmuladd", [y, z]) => {
                let (fused, product) = (self.arithmetic("fma", &x, &[y, z])?, self.arithmetic("fmul", &x, &[y])?);
                let apart = self.arithmetic("fadd", &product, &[z])?;
                let (apart, fused) = (self.computed(apart), self.computed(fused));
                smallvec![self.pick(&always, Freedom::Or(apart), fused)]
            }
            ("sitofp" | "uitofp", []) => {
                if self.has(Flag::Nuw) {
                    *poison = poison.or(&x.bits.sign());
                }
                let function = FloatPrimitive::FromInt { signed: name == "sitofp" };
                smallvec![Float::apply(function, ty, self.environment.rounding(), &operands).bits]
            }
            (_, rest) => smallvec![self.computed(self.arithmetic(name, &x, rest)?)],
        };

        let floats = if matches!(name, "fldexp" | "fpowi" | "is_fpclass") { &operands[..1] } else { &operands };
        let inputs = floats.iter().filter(|_| from.is_float()).map(|bits| float(bits));
        for float in inputs.chain(ty.is_float().then(|| Float::new(ty, &results[0]))) {
            if self.has(Flag::NoNans) {
                *poison = poison.or(&float.is_nan());
            }
            if self.has(Flag::NoInfinities) {
                *poison = poison.or(&float.is_infinite());
            }
        }
        if self.has(Flag::NoSignedZeros) && ty.is_float() {
            let result = Float::new(ty, &results[0]);
            results[0] = self.pick(&result.is_zero(), Freedom::Or(result.negated()), result.bits);
        }
        Some(results)
    }

    /// The result of arithmetic, which may be any NaN if it is one.
    fn computed(&mut self, result: Float<W>) -> W {
        self.pick(&result.is_nan(), Freedom::Nan(result.ty), result.bits)
    }

    fn arithmetic(&self, name: &str, x: &Float<W>, rest: &[&W]) -> Option<Float<W>> {
        // Only an op that rounds asks for the mode, which may be invalid.
        let (ty, mode) = (self.ty.scalar(), || self.environment.rounding());
        let apply = |function, operands: &[&W]| Float::apply(function, ty, mode(), operands);
        // What is not exactly specified is computed in `f32` at least, as the libraries have nothing narrower.
        let roomy = if ty.width() < 32 { Type::F32 } else { ty };
        let library = |name| {
            let operands: Vec<_> =
                [&x.bits].iter().chain(rest).map(|x| Float::new(ty, *x).convert(roomy, mode()).bits).collect();
            Float::apply(FloatPrimitive::Library(name), roomy, mode(), &operands.iter().collect::<Vec<_>>())
                .convert(ty, mode())
        };
        Some(match (name, rest) {
            ("fadd", [y]) => apply(FloatPrimitive::Add, &[&x.bits, y]),
            ("fsub", [y]) => apply(FloatPrimitive::Sub, &[&x.bits, y]),
            ("fmul", [y]) => apply(FloatPrimitive::Mul, &[&x.bits, y]),
            ("fdiv", [y]) => apply(FloatPrimitive::Div, &[&x.bits, y]),
            ("fma", [y, z]) => apply(FloatPrimitive::Fma, &[&x.bits, y, z]),
            ("fsqrt", []) => apply(FloatPrimitive::Sqrt, &[&x.bits]),
            ("frem", [_]) => library("fmod"),
            ("fcanonicalize", []) => x.quieted(),
            ("fpext" | "fptrunc", []) => x.convert(ty, mode()),
            ("half_from_bits", []) => Float::new(Type::F16, &x.bits).convert(ty, mode()),
            ("ffloor", []) => x.round(Rounding::Down),
            ("fceil", []) => x.round(Rounding::Up),
            ("ftrunc", []) => x.round(Rounding::TowardZero),
            ("fround", []) => x.round(Rounding::NearestAway),
            ("froundeven", []) => x.round(Rounding::NearestEven),
            ("frint" | "fnearbyint", []) => x.round(mode()),
            ("fldexp", [n]) => {
                let n = n.sext(n.width().max(18));
                apply(
                    FloatPrimitive::Scale,
                    &[&x.bits, &overflows(&n, 18, true).choose(&extreme(&n.sign(), 18, true), &n.zext(18))],
                )
            }
            // LLVM leaves the order of the multiplications open. This is the one that libgcc has.
            ("fpowi", [n]) => {
                let apply = |function, x: &W, y: &W| Float::apply(function, roomy, mode(), &[x, y]).bits;
                let (count, one) = (n.sign().choose(&n.neg(), n), Float::<W>::one(roomy).bits);
                let (mut power, mut square) = (one.clone(), x.convert(roomy, mode()).bits);
                for bit in 0..count.width() {
                    power = count.bit(bit).choose(&apply(FloatPrimitive::Mul, &power, &square), &power);
                    square = apply(FloatPrimitive::Mul, &square, &square);
                }
                Float::new(roomy, &n.sign().choose(&apply(FloatPrimitive::Div, &one, &power), &power))
                    .convert(ty, mode())
            }
            _ => library(LIBRARY.iter().find(|&&known| name.strip_prefix('f') == Some(known))?),
        })
    }
}
