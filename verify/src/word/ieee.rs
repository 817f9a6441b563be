//! The float primitives on concrete bits.

use girih_tables::Type;
use num_bigint::{BigUint, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Bits, FloatPrimitive, Rounding};

/// Calls a generic function on the format of a type.
macro_rules! with_format {
    ($ty:expr, $function:ident($($argument:expr),*)) => {
        match $ty {
            Type::F16 => $function::<Half>($($argument),*),
            Type::BF16 => $function::<BFloat>($($argument),*),
            Type::F32 => $function::<Single>($($argument),*),
            Type::F64 => $function::<Double>($($argument),*),
            _ => $function::<Quad>($($argument),*),
        }
    };
}

pub(super) fn apply(function: FloatPrimitive, ty: Type, rounding: Rounding, operands: &[&Bits]) -> Bits {
    let round = match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        Rounding::NearestAway => Round::NearestTiesToAway,
    };
    Bits::new(ty.width(), with_format!(ty, compute(function, round, operands)) as i128)
}

/// The float that is nearest to a decimal number.
pub(crate) fn parse(ty: Type, text: &str) -> Option<Bits> {
    fn bits<F: Float>(text: &str) -> Option<u128> {
        text.parse::<F>().ok().map(F::to_bits)
    }
    with_format!(ty, bits(text)).map(|bits| Bits::new(ty.width(), bits as i128))
}

/// The nearest `f64` to a float.
pub(crate) fn to_f64(ty: Type, bits: &Bits) -> f64 {
    f64::from_bits(apply(FloatPrimitive::Convert(ty), Type::F64, Rounding::NearestEven, &[bits]).to_u64())
}

/// A float in decimal.
pub(crate) fn show(ty: Type, bits: &Bits) -> String {
    fn text<F: Float>(bits: u128) -> String {
        F::from_bits(bits).to_string()
    }
    with_format!(ty, text(bits.to_u128()))
}

fn compute<F>(function: FloatPrimitive, round: Round, operands: &[&Bits]) -> u128
where
    F: FloatConvert<Quad>,
    Quad: FloatConvert<F>,
{
    let float = |index: usize| F::from_bits(operands[index].to_u128());
    let result = match function {
        FloatPrimitive::Add => float(0).add_r(float(1), round).value,
        FloatPrimitive::Sub => float(0).sub_r(float(1), round).value,
        FloatPrimitive::Mul => float(0).mul_r(float(1), round).value,
        FloatPrimitive::Div => float(0).div_r(float(1), round).value,
        FloatPrimitive::Fma => float(0).mul_add_r(float(1), float(2), round).value,
        FloatPrimitive::Sqrt => square_root(float(0), round),

        FloatPrimitive::Convert(from) => convert(with_format!(from, widen(operands[0])), round),
        FloatPrimitive::FromInt { signed } => {
            let (sign, size) =
                if signed { operands[0].signed().into_parts() } else { (Sign::Plus, operands[0].unsigned()) };
            if sign == Sign::Minus { -scaled::<F>(size, 0, -round) } else { scaled(size, 0, round) }
        }
        FloatPrimitive::Scale => float(0).scalbn_r(operands[1].to_i128() as i32, round),
        FloatPrimitive::Library("fmod") => float(0).c_fmod(float(1)).value,
        FloatPrimitive::Library(name) => {
            let host = |x: F| f64::from_bits(convert::<Quad, Double>(convert(x, round), round).to_bits() as u64);
            let result =
                Double::from_bits(library(name, host(float(0)), host(float(operands.len() - 1))).to_bits().into());
            convert(convert::<Double, Quad>(result, round), round)
        }
    };
    if result.is_nan() { F::NAN } else { result }.to_bits()
}

fn convert<From: FloatConvert<To>, To: Float>(x: From, round: Round) -> To {
    x.convert_r(round, &mut false).value
}

fn widen<F: FloatConvert<Quad>>(x: &Bits) -> Quad {
    convert(F::from_bits(x.to_u128()), Round::TowardZero)
}

/// `size` times two to the `exponent`, which is not subnormal, rounded once.
fn scaled<F: Float>(size: BigUint, exponent: i32, round: Round) -> F {
    let dropped = size.bits().saturating_sub(F::PRECISION as u64 + 2);
    let sticky = size.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let kept = u128::try_from(size >> dropped).expect("at most 115 bits are kept") | u128::from(sticky);
    F::from_u128_r(kept, round).value.scalbn_r(exponent + dropped as i32, round)
}

fn square_root<F: Float>(x: F, round: Round) -> F {
    if x.is_negative() && !x.is_zero() {
        return F::NAN;
    }
    if !x.is_finite_non_zero() {
        return x;
    }
    // A whole number with twice the precision and some to spare, times an even power of two.
    let exponent = x.ilogb() - (F::PRECISION as i32 - 1);
    let shift = 2 * F::PRECISION as i32 + 4 + exponent.rem_euclid(2);
    let square = BigUint::from(x.scalbn(-exponent).to_u128(128).value) << shift;
    let root = square.sqrt();
    let inexact = &root * &root != square;
    scaled(root << 1 | BigUint::from(inexact), (exponent - shift) / 2 - 1, round)
}

/// The host's approximation of a function of the C library.
fn library(name: &str, x: f64, y: f64) -> f64 {
    match name {
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "exp10" => 10f64.powf(x),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "atan2" => x.atan2(y),
        "pow" => x.powf(y),
        _ => unreachable!("no op means the function `{name}`"),
    }
}
