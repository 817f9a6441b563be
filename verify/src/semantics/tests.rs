//! The meaning of ops, against Rust's own arithmetic.

use fastrand::Rng;
use girih_tables::{Flag, FloatCond, Type};

use super::{Environment, Lane, Node, Value};
use crate::word::{Bits, Word};

/// An environment with no memory, which notes undefined behaviour.
struct Pure(bool);

impl Environment<Bits> for Pure {
    fn big_endian(&self) -> bool {
        false
    }

    fn undefined(&mut self, _: &Bits, _: &'static str) {
        self.0 = true;
    }

    fn load(&mut self, _: &Bits, _: u8, _: &Bits, _: u32) -> Vec<Lane<Bits>> {
        unreachable!("these ops are pure")
    }

    fn store(&mut self, _: &Bits, _: u8, _: &Bits, _: &[Lane<Bits>]) {
        unreachable!("these ops are pure")
    }
}

/// The last result of an op, unless it is poison or undefined.
fn run(name: &str, ty: Type, attribute: u8, flags: &[Flag], operands: &[Value<Bits>]) -> Option<Bits> {
    let mut environment = Pure(false);
    let mut node = Node { environment: &mut environment, ty, memory: Type::I32, attributes: &[attribute], flags };
    let result = node.evaluate(name, operands).unwrap_or_else(|| panic!("{name} has no meaning")).pop().unwrap();
    (!environment.0 && !result.lane().poison.is_set()).then(|| result.bits().clone())
}

/// Bits with long runs of zeros and of ones.
fn sample(random: &mut Rng) -> u128 {
    let bits = (random.u128(..) >> random.u32(..128)) << (random.u32(..128) * random.u32(..2));
    [bits, !bits, bits.reverse_bits(), random.u128(..4)][random.usize(..4)]
}

macro_rules! integers {
    ($($test:ident $Signed:ty, $Unsigned:ty;)*) => {$(
        #[test]
        fn $test() {
            let (mut random, ty) = (Rng::with_seed(1), Type::int(<$Signed>::BITS));
            for _ in 0..300 {
                let (x, y) = (sample(&mut random) as $Signed, sample(&mut random) as $Signed);
                let (u, v, count) = (x as $Unsigned, y as $Unsigned, u32::try_from(y).unwrap_or(u32::MAX));
                let unsigned = |value: Option<$Unsigned>| value.map(|value| value as $Signed);
                let exact_shift = x.checked_shl(count).filter(|moved| moved >> count == x);
                let cases: &[(&str, &[Flag], usize, Option<$Signed>)] = &[
                    ("add", &[], 2, Some(x.wrapping_add(y))),
                    ("add", &[Flag::Nsw], 2, x.checked_add(y)),
                    ("sub", &[Flag::Nuw], 2, unsigned(u.checked_sub(v))),
                    ("mul", &[Flag::Nsw], 2, x.checked_mul(y)),
                    ("mul", &[Flag::Nuw], 2, unsigned(u.checked_mul(v))),
                    ("sdiv", &[], 2, x.checked_div(y)),
                    ("srem", &[], 2, x.checked_rem(y)),
                    ("udiv", &[], 2, unsigned(u.checked_div(v))),
                    ("urem", &[], 2, unsigned(u.checked_rem(v))),
                    ("shl", &[Flag::Nsw], 2, exact_shift),
                    ("ashr", &[], 2, x.checked_shr(count)),
                    ("lshr", &[], 2, unsigned(u.checked_shr(count))),
                    ("smin", &[], 2, Some(x.min(y))),
                    ("umax", &[], 2, unsigned(Some(u.max(v)))),
                    ("ucmp", &[], 2, Some(u.cmp(&v) as $Signed)),
                    ("sadd_sat", &[], 2, Some(x.saturating_add(y))),
                    ("ssub_sat", &[], 2, Some(x.saturating_sub(y))),
                    ("uadd_sat", &[], 2, unsigned(Some(u.saturating_add(v)))),
                    ("usub_sat", &[], 2, unsigned(Some(u.saturating_sub(v)))),
                    ("smul_overflow", &[], 2, Some(-<$Signed>::from(x.overflowing_mul(y).1))),
                    ("abs", &[], 1, Some(x.wrapping_abs())),
                    ("ctpop", &[], 1, Some(x.count_ones() as $Signed)),
                    ("ctlz", &[], 1, Some(x.leading_zeros() as $Signed)),
                    ("cttz", &[], 1, Some(x.trailing_zeros() as $Signed)),
                    ("bswap", &[], 1, Some(x.swap_bytes())),
                    ("bitreverse", &[], 1, Some(x.reverse_bits())),
                    ("fshl", &[], 3, Some(x.rotate_left(y as u32))),
                    ("fshr", &[], 3, Some(x.rotate_right(y as u32))),
                ];
                for &(name, flags, arity, expected) in cases {
                    let operands = [x, x, y][3 - arity.max(2)..][..arity].to_vec().into_iter().map(|x| Value::number(ty, x as i128));
                    let found = run(name, ty, 0, flags, &operands.collect::<Vec<_>>());
                    assert_eq!(found.map(|bits| bits.to_i128() as $Signed), expected, "{name} {flags:?} {x}, {y}");
                }
            }
        }
    )*};
}

integers! {
    bytes i8, u8;
    words i64, u64;
    double_words i128, u128;
}

#[test]
fn floats() {
    let mut random = Rng::with_seed(2);
    let float = |x: f32| Value::number(Type::F32, x.to_bits().into());
    for _ in 0..1500 {
        let mut next = || match random.u8(..3) {
            0 => random.i16(..) as f32 / 4.0,
            1 => f32::from_bits(random.u32(..)),
            _ => f32::from_bits((sample(&mut random) as u32).rotate_right(9)),
        };
        let (x, y, z, whole) = (next(), next(), next(), sample(&mut random) as i128);
        let wide = f64::from_bits((f64::from(x) * f64::from(y)).to_bits() ^ 1);
        let cases = [
            ("fadd", vec![float(x), float(y)], x + y),
            ("fsub", vec![float(x), float(y)], x - y),
            ("fmul", vec![float(x), float(y)], x * y),
            ("fdiv", vec![float(x), float(y)], x / y),
            ("frem", vec![float(x), float(y)], x % y),
            ("fma", vec![float(x), float(y), float(z)], x.mul_add(y, z)),
            ("fcopysign", vec![float(x), float(y)], x.copysign(y)),
            ("fsqrt", vec![float(x)], x.sqrt()),
            ("ffloor", vec![float(x)], x.floor()),
            ("fceil", vec![float(x)], x.ceil()),
            ("ftrunc", vec![float(x)], x.trunc()),
            ("fround", vec![float(x)], x.round()),
            ("froundeven", vec![float(x)], x.round_ties_even()),
            (
                "fldexp",
                vec![float(x), Value::number(Type::I8, whole)],
                (f64::from(x) * 2f64.powi((whole as i8).into())) as f32,
            ),
            ("fptrunc", vec![Value::number(Type::F64, wide.to_bits().into())], wide as f32),
            ("sitofp", vec![Value::number(Type::int(200), whole)], whole as f32),
            ("uitofp", vec![Value::number(Type::int(128), whole)], whole as u128 as f32),
        ];
        for (name, operands, expected) in cases {
            let found = f32::from_bits(run(name, Type::F32, 0, &[], &operands).unwrap().to_u64() as u32);
            assert!(
                found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                "{name} {operands:?}"
            );
        }
        let to_int = |name, width| run(name, Type::int(width), 0, &[], &[float(x)]);
        assert_eq!(to_int("fptosi_sat", 8), Some(Bits::new(8, (x as i8).into())), "{x}");
        assert_eq!(to_int("fptoui_sat", 64), Some(Bits::new(64, (x as u64).into())), "{x}");
        assert_eq!(to_int("fptoui", 8).is_some(), x > -1.0 && x < 256.0, "{x}");
        for (cond, holds) in
            [(FloatCond::Oeq, x == y), (FloatCond::Olt, x < y), (FloatCond::Une, x != y), (FloatCond::Oge, x >= y)]
        {
            assert_eq!(
                run("fcmp", Type::I1, cond as u8, &[], &[float(x), float(y)]),
                Some(Bits::truth(holds)),
                "{x} {cond:?} {y}"
            );
        }
    }
}

#[test]
fn bytes_follow_the_byte_order_and_keep_poison() {
    let mut vector =
        Value::<Bits>::new(Type::int(16).with_lanes(2), [0x0102, 0x0304].map(|bits| Lane::new(Bits::new(16, bits))));
    let shown =
        |value: &Value<Bits>, big_endian| value.to_bytes(big_endian).iter().map(Lane::to_string).collect::<Vec<_>>();
    assert_eq!(shown(&vector, false), ["0x2", "0x1", "0x4", "0x3"]);
    assert_eq!(vector.bitcast(Type::I32, true).to_string(), "i32 0x1020304");
    vector.lanes[1].poison = Bits::truth(true);
    assert_eq!(shown(&vector, true), ["0x1", "0x2", "poison", "poison"]);
}
