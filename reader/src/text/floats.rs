//! Floating-point literals, as LLVM wrote them up to version 22 and as it has since.

use girih_runtime::Result;
use girih_tables::Type;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, Round, Status};

use super::Parser;
use crate::constant::Operand;
use crate::lossy;
use crate::types::{Pool, Ty};

/// More characters than the exact value of any `fp128` needs.
const LONGEST_LITERAL: usize = 17_000;

impl<'m, H: AsMut<Pool<'m>>> Parser<'_, '_, H> {
    pub(super) fn float(&mut self, ty: Type) -> Result<Operand> {
        let rest = self.at.rest();
        if let Some(bits) = usual_pattern(rest).and_then(|bits| narrow(bits, ty)).filter(|_| ty != Type::F128) {
            self.at.advance(USUAL_LENGTH);
            return Ok(Operand::number(Ty::Value(ty), bits as i64));
        }
        let run = |from: usize| {
            from + rest[from..]
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'))
                .count()
        };
        let mut length = run(0);
        if rest[..length].ends_with(b"nan") && rest.get(length) == Some(&b'(') {
            length = rest.len().min(run(length + 1) + 1);
        }
        let bits = str::from_utf8(&rest[..length]).ok().and_then(|text| literal(text, ty));
        let Some(bits) = bits else { fail!("`{}` is not a number that {ty} holds", lossy(&rest[..length.min(40)])) };
        self.at.advance(length);
        match ty {
            Type::F128 => self.pool().wide(Ty::Value(ty), &[bits as u64, (bits >> 64) as u64], 0),
            _ => Ok(Operand::number(Ty::Value(ty), bits as i64)),
        }
    }
}

/// The length of `0x` and the digits of a `double`.
const USUAL_LENGTH: usize = 18;

/// The bits of such a literal, which most are, with no branch for each digit.
fn usual_pattern(text: &[u8]) -> Option<u64> {
    let [b'0', b'x', digits @ .., b',' | b')' | b' ' | b'>' | b'\n'] = text.first_chunk::<{ USUAL_LENGTH + 1 }>()?
    else {
        return None;
    };
    let is_valid = digits.iter().fold(true, |valid, digit| valid & digit.is_ascii_hexdigit());
    is_valid.then(|| digits.iter().fold(0, |bits, &digit| bits << 4 | u64::from((digit & 15) + 9 * (digit >> 6))))
}

/// The bits of a literal.
fn literal(text: &str, ty: Type) -> Option<u128> {
    if let Some(digits) = text.strip_prefix("f0x") {
        hex(digits).filter(|_| digits.len() == ty.width() as usize / 4)
    } else if text.contains('.') {
        rounded(text, ty)
    } else if let Some(digits) = text.strip_prefix("0x") {
        older_pattern(digits, ty)
    } else {
        special(text, ty)
    }
}

fn hex(digits: &str) -> Option<u128> {
    u128::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// Bits that follow a letter for their format. With no letter, they are those of the equal `double`.
fn older_pattern(digits: &str, ty: Type) -> Option<u128> {
    let word = |digits| u64::try_from(hex(digits)?).ok();
    match (digits.split_at_checked(1)?, ty) {
        (("H", digits), Type::F16) | (("R", digits), Type::BF16) => hex(digits).filter(|bits| bits >> 16 == 0),
        (("L", digits), Type::F128) => match digits.split_at_checked(16) {
            Some((low, "")) => hex(low),
            Some((low, high)) => Some(hex(low)? | u128::from(word(high)?) << 64),
            None => Some(hex(digits)? << 64),
        },
        _ => narrow(word(digits)?, ty).map(u128::from),
    }
}

/// An infinity or a NaN, whose sign has to be written.
fn special(text: &str, ty: Type) -> Option<u128> {
    let (sign, name) = text.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "+" | "-"))?;
    let (quiet, top) = (1u128 << (ty.fraction_bits() - 1), 1u128 << (ty.width() - 1));
    let payload = |text: &str| hex(text.strip_prefix("0x")?.strip_suffix(')')?).filter(|&payload| payload < quiet);
    let fraction = match name.split_once('(') {
        None if name == "inf" => 0,
        None if name == "qnan" => quiet,
        Some(("nan", rest)) => quiet | payload(rest)?,
        Some(("snan", rest)) => payload(rest).filter(|&payload| payload != 0)?,
        _ => return None,
    };
    Some(if sign == "-" { top } else { 0 } | (top - 2 * quiet) | fraction)
}

/// A decimal or hexadecimal number, rounded once to the nearest, unless it overflows or underflows to zero.
fn rounded(text: &str, ty: Type) -> Option<u128> {
    fn parse<F: Float>(text: &str) -> Option<u128> {
        let parsed = F::from_str_r(text, Round::NearestTiesToEven).ok()?;
        let vanishes = parsed.value.is_zero() && parsed.status.contains(Status::UNDERFLOW);
        (parsed.value.is_finite() && !vanishes).then(|| parsed.value.to_bits())
    }
    // Nearly every literal is exact, and the standard library is much the quicker.
    if let Some(bits) = text.parse::<f64>().ok().filter(|it| it.is_finite()).and_then(|it| narrow(it.to_bits(), ty)) {
        return Some(bits.into());
    }
    match ty {
        _ if text.len() > LONGEST_LITERAL => None,
        Type::F16 => parse::<Half>(text),
        Type::BF16 => parse::<BFloat>(text),
        Type::F32 => parse::<Single>(text),
        Type::F64 => parse::<Double>(text),
        _ => parse::<Quad>(text),
    }
}

/// The bits of a `double` in a type that is no wider, if that holds it exactly.
fn narrow(double: u64, ty: Type) -> Option<u64> {
    if ty.width() >= 64 {
        return (ty == Type::F64).then_some(double);
    }
    let fraction_bits = ty.fraction_bits();
    let infinite: i64 = (1 << (ty.width() - 1 - fraction_bits)) - 1;
    let fraction = double & ((1 << 52) - 1);
    let (exponent, significand, denormalized) = match (double >> 52 & 0x7ff) as i64 {
        0 => (0, fraction, 64),
        0x7ff => (infinite, fraction, 0),
        exponent => match exponent - 1023 + infinite / 2 {
            exponent if exponent >= infinite => return None,
            exponent @ 1.. => (exponent, fraction, 0),
            exponent => (0, fraction | 1 << 52, (1 - exponent) as u32),
        },
    };
    let dropped = 52 - fraction_bits + denormalized;
    let kept = significand.unbounded_shr(dropped);
    let bits = double >> 63 << (ty.width() - 1) | (exponent as u64) << fraction_bits | kept;
    (kept.unbounded_shl(dropped) == significand).then_some(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_inverts_widening() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let single = f32::from_bits(random.u32(..) & [u32::MAX, 0x807f_ffff][random.usize(..2)]);
            if !single.is_nan() {
                let double = f64::from(single).to_bits();
                assert_eq!(narrow(double, Type::F32), Some(single.to_bits().into()));
                assert_eq!(narrow(double | 1, Type::F32), None);
            }
        }
    }

    #[test]
    fn decimals_are_rounded_as_rust_rounds_them() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let text = format!("{}.{:06}e{:+}", random.i8(-9..10), random.u32(1..1_000_000), random.i8(-37..37));
            assert_eq!(literal(&text, Type::F32), Some(text.parse::<f32>().unwrap().to_bits().into()), "{text}");
        }
    }

    #[test]
    fn literals_of_each_format() {
        for (text, ty, bits) in [
            ("6.550400e+04", Type::F16, Some(0x7bff)),
            ("6.553600e+04", Type::F16, None),
            ("1.0e-60", Type::F32, None),
            ("-1.0", Type::BF16, Some(0xbf80)),
            ("0x7FF4000000000000", Type::F32, Some(0x7fa0_0000)),
            ("0x3FB999999999999A", Type::F32, None),
            ("0xL00000000000000013FFF000000000000", Type::F128, Some(1 | 0x3fff << 112)),
            ("0xH3C00", Type::BF16, None),
            ("1.000000e+00", Type::F128, Some(0x3fff << 112)),
            ("f0x3FB8AA3B", Type::F32, Some(0x3fb8_aa3b)),
            ("f0x3FB8AA3B", Type::F64, None),
            ("-0x1.8p+1", Type::F32, Some(0xc040_0000)),
            ("+inf", Type::F64, Some(0x7ff << 52)),
            ("inf", Type::F64, None),
            ("-qnan", Type::F16, Some(0xfe00)),
            ("+nan(0xAE98)", Type::F32, Some(0x7fc0_ae98)),
            ("+snan(0x1)", Type::F32, Some(0x7f80_0001)),
            ("+snan(0x0)", Type::F32, None),
            ("+nan(0x200)", Type::F16, None),
        ] {
            assert_eq!(literal(text, ty), bits, "{text}");
        }
    }
}
