use fastrand::Rng;
use girih_tables::Type;

use super::circuit::interesting;
use super::{Circuit, Model, Term};
use crate::word::Primitive::*;
use crate::word::{Bits, FloatPrimitive, Rounding, Word};

/// A random term, and its value as computed with no simplification.
fn random_term(random: &mut Rng, model: &mut Model, width: u32, depth: u32) -> (Term, Bits) {
    let other = random.u32(1..=width + 8);
    let (primitive, widths) = match random.u8(..12) {
        _ if depth == 0 => {
            let (variable, value) = (Term::variable(random.u8(..2).to_string(), width), interesting(width, random));
            return match random.bool() {
                true => (Term::constant(value.clone()), value),
                false => (variable.clone(), model.entry(variable.digest()).or_insert(value).clone()),
            };
        }
        0 | 1 if other > width => (Extract { low: random.u32(..=other - width) * random.u32(..2), width }, vec![other]),
        2 if other < width => (SignExtend { width }, vec![other]),
        3 if other < width => (Concat, vec![width - other, other]),
        4 => (Choose, vec![1, width, width]),
        5 => (Not, vec![width]),
        6..=8 if width == 1 => (random.choice([Equal, Below, Less]).unwrap(), vec![other, other]),
        6 if width == 16 => {
            (Float(FloatPrimitive::FromInt { signed: random.bool() }, Type::F16, Rounding::Up), vec![other])
        }
        9 if other < width => {
            let (signed, primitive) = (random.bool(), random.choice([UDiv, URem, SDiv, SRem]).unwrap());
            let [(x, a), (y, b)] = [(); 2].map(|()| random_term(random, model, other, depth - 1));
            let term = Term::apply(primitive, &[&x.resize(width, signed), &y.resize(width, signed)]);
            return (term, Bits::apply(primitive, &[&a.resize(width, signed), &b.resize(width, signed)]));
        }
        _ => (
            random.choice([Add, Sub, Mul, UDiv, URem, SDiv, SRem, And, Or, Xor, Shl, LShr, AShr]).unwrap(),
            vec![width; 2],
        ),
    };
    let operand = |&width: &u32| {
        let depth = depth - random.u32(1..=depth.min(2));
        random_term(random, model, width, depth)
    };
    let (terms, values): (Vec<_>, Vec<_>) = widths.iter().map(operand).unzip();
    (Term::apply(primitive, &Vec::from_iter(&terms)), Bits::apply(primitive, &Vec::from_iter(&values)))
}

#[test]
fn simplification_keeps_values() {
    for seed in 0..30_000 {
        let (mut random, mut model) = (Rng::with_seed(seed), Model::default());
        let width = random.choice([1, 1, 2, 3, 4, 8, 16, 64, 70]).unwrap();
        let (term, value) = random_term(&mut random, &mut model, width, 4);
        assert_eq!(Circuit::new(&term).evaluate(&model), value, "seed {seed}");
        assert_eq!(Circuit::new(&Circuit::new(&term).with_equals_merged()).evaluate(&model), value, "seed {seed}");
    }
}

#[test]
fn algebra_sees_through_digits_and_signs() {
    let (x, y) = (Term::variable("x", 64), Term::variable("y", 64));
    let is_equal = |first: &Term, second: &Term| Circuit::new(&first.equals(second)).with_equals_merged().is_true();
    let high = |signed| x.resize(128, signed).mul(&y.resize(128, signed)).extract(64, 64);
    let (low, top) = (|x: &Term| x.zext(32).zext(64), |x: &Term| x.lshr(&x.like(32)));

    let first = top(&x).mul(&low(&y)).add(&top(&low(&x).mul(&low(&y))));
    let second = low(&x).mul(&top(&y)).add(&low(&first));
    let without_carry = top(&x).mul(&top(&y)).add(&top(&first));
    assert!(is_equal(&high(false), &without_carry.add(&top(&second))));
    assert!(!is_equal(&high(false), &without_carry));

    let mask = |x: &Term| x.sign().sext(64);
    assert!(is_equal(&high(true), &high(false).sub(&mask(&x).and(&y)).sub(&mask(&y).and(&x))));
    let negated_if = |mask: &Term, x: &Term| x.xor(mask).sub(mask);
    let [a, b] = [&x, &y].map(|x| negated_if(&mask(x), x));
    assert!(is_equal(&x.sdiv(&y), &negated_if(&mask(&x.xor(&y)), &a.udiv(&b))));
    assert!(is_equal(&x.srem(&y), &negated_if(&mask(&x), &a.urem(&b))));
    assert!(!is_equal(&x.srem(&y), &negated_if(&mask(&y), &a.urem(&b))));
}

/// Random terms seldom have two equal parts, so this one draws its operands from those that it has made. With few
/// bits, every value of the variables can be tried.
#[test]
fn algebra_merges_only_equal_parts() {
    for seed in 0..4000 {
        let (mut random, variables) = (Rng::with_seed(seed), ["x", "y"].map(|name| Term::variable(name, 3)));
        let mut made = variables.to_vec();
        for _ in 0..24 {
            let (width, signed) = (random.u32(1..=6), [random.bool(), random.bool()]);
            let [x, y] = signed.map(|signed| random.choice(&made).unwrap().resize(width, signed));
            let primitive = random.choice([Add, Sub, Mul, And, Or, Xor, Below, Less, UDiv, URem, SDiv, SRem]).unwrap();
            made.push(match random.u8(..8) {
                0 => x.lshr(&x.like(random.i128(1..4))),
                1 => random.choice(&made).unwrap().sign().choose(&x, &y),
                2 => x.concat(&y).not(),
                3 => Term::apply(primitive, &[&x, &x.like(random.i128(-8..8))]),
                _ => Term::apply(primitive, &[&x, &y]),
            });
        }
        let whole = Circuit::new(&Term::join(&made));
        let merged = Circuit::new(&whole.with_equals_merged());
        for values in 0..64 {
            let value = |(variable, at): (&Term, u32)| (variable.digest(), Bits::new(3, values >> at));
            let model = variables.iter().zip([0, 3]).map(value).collect();
            assert_eq!(merged.evaluate(&model), whole.evaluate(&model), "seed {seed}");
        }
    }
}

#[test]
fn a_structure_ignores_only_names() {
    let structure = |names: [&str; 3], width| {
        let [x, y, z] = names.map(|name| Term::variable(name, width));
        Circuit::new(&x.sub(&y).mul(&z).is(1)).structure()
    };
    let usual = structure(["a", "b", "c"], 8);
    assert_eq!(usual, structure(["r", "q", "p"], 8));
    for other in [structure(["a", "b", "a"], 8), structure(["a", "b", "b"], 8), structure(["a", "b", "c"], 9)] {
        assert_ne!(usual, other);
    }
    assert_ne!(structure(["a", "b", "a"], 8), structure(["a", "b", "b"], 8));
}
