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
    }
}
