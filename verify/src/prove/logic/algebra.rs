//! Finds the parts of a formula that are equal as polynomials, which a solver that sees only bits cannot: products
//! that are put together from digits, signed quotients from unsigned ones, and chains of carries.

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use super::Circuit;
use super::polynomial::{Atoms, LARGEST, Polynomial, WIDEST, power};
use super::term::{Term, digest};
use crate::word::Primitive::{self, *};
use crate::word::{Bits, Word};

/// The most parts of a formula that are taken as polynomials. Unrolled loops have more, and gain nothing.
const MOST_GATES: usize = 600;

/// An integer, and bounds on it that its polynomial may not show.
#[derive(Clone)]
struct Number {
    value: Polynomial,
    least: BigInt,
    most: BigInt,
}

impl Number {
    fn constant(value: impl Into<BigInt>) -> Number {
        let value = value.into();
        Number { value: Polynomial::constant(value.clone()), least: value.clone(), most: value }
    }

    fn plus(&self, other: &Number) -> Number {
        Number {
            value: self.value.plus(&other.value),
            least: &self.least + &other.least,
            most: &self.most + &other.most,
        }
    }

    fn times(&self, other: &Number) -> Number {
        let mut corners = [&self.least, &self.most].map(|x| [x * &other.least, x * &other.most]).concat();
        corners.sort();
        Number { value: self.value.times(&other.value), least: corners[0].clone(), most: corners[3].clone() }
    }

    fn scaled(&self, factor: impl Into<BigInt>) -> Number {
        self.times(&Number::constant(factor))
    }

    fn minus(&self, other: &Number) -> Number {
        self.plus(&other.scaled(-1))
    }

    /// `yes` if this is one, and `no` if it is zero.
    fn choose(&self, yes: &Number, no: &Number) -> Number {
        let value = no.plus(&self.times(&yes.minus(no))).value;
        Number { value, least: (&yes.least).min(&no.least).clone(), most: (&yes.most).max(&no.most).clone() }
    }

    fn is_within(&self, least: impl Into<BigInt>, most: impl Into<BigInt>) -> bool {
        self.least >= least.into() && self.most <= most.into()
    }
}

/// For each term, a number whose low bits it is.
#[derive(Default)]
struct Algebra {
    atoms: Atoms,
    numbers: FxHashMap<u128, Number>,
}

impl Circuit {
    /// The same term, with one part standing for all that have its polynomial.
    pub fn with_equals_merged(&self) -> Term {
        if self.size() > MOST_GATES {
            return self.term().clone();
        }
        let (mut algebra, mut first) = (Algebra::default(), FxHashMap::default());
        self.rebuild(|old, new| {
            let form = algebra.form(old);
            match form.as_constant() {
                Some(value) => Term::constant(Bits::from_big(old.width(), value)),
                None => first.entry((old.width(), form)).or_insert(new).clone(),
            }
        })
    }
}

impl Algebra {
    /// What terms of one width have in common only if they are equal.
    fn form(&mut self, term: &Term) -> Polynomial {
        self.number(term).value.divided(term.width()).1
    }

    fn number(&mut self, term: &Term) -> Number {
        if let Some(number) = self.numbers.get(&term.digest()) {
            return number.clone();
        }
        let is_tame = |number: &Number| {
            number.value.size() <= LARGEST && number.least.bits().max(number.most.bits()) <= WIDEST.into()
        };
        let number = self.expand(term).filter(is_tame);
        let number = number.unwrap_or_else(|| self.atom(term));
        self.numbers.insert(term.digest(), number.clone());
        number
    }

    /// A term of which nothing is known, but that it is a function of its operands.
    fn atom(&mut self, term: &Term) -> Number {
        let name = term.application().map_or(term.digest(), |(primitive, operands)| {
            let mut forms: Vec<_> = operands.iter().map(|x| (x.width(), self.form(x))).collect();
            if primitive.is_commutative() {
                forms[..2].sort();
            }
            digest((primitive, forms))
        });
        Number { value: self.atoms.unknown(name, term.width()), least: 0.into(), most: power(term.width()) - 1 }
    }

    /// A number over a power of two, rounded down.
    fn floor(&mut self, x: &Number, bits: u32) -> Number {
        match (&x.least >> bits, &x.most >> bits) {
            (least, most) if least == most => Number::constant(least),
            _ if x.is_within(-1, 0) => x.clone(),
            (least, most) => Number { value: self.atoms.floor(&x.value, bits), least, most },
        }
    }

    fn unsigned(&mut self, term: &Term) -> Number {
        let (x, width) = (self.number(term), term.width());
        let wraps = self.floor(&x, width);
        let value = x.minus(&wraps.scaled(power(width)));
        if wraps.least == wraps.most { value } else { Number { least: 0.into(), most: power(width) - 1, ..value } }
    }

    fn signed(&mut self, term: &Term) -> Number {
        let (x, width) = (self.number(term), term.width());
        let half = power(width - 1);
        if x.is_within(-&half, &half - 1) {
            return x;
        }
        let wraps = self.floor(&x, width - 1).minus(&self.floor(&x, width));
        Number { least: -&half, most: half - 1, ..x.minus(&wraps.scaled(power(width))) }
    }

    fn expand(&mut self, term: &Term) -> Option<Number> {
        if let Some(bits) = term.known() {
            return Some(Number::constant(bits.signed()));
        }
        let negated_if = |test: &Term, x: &Term| test.choose(&x.neg(), x);
        Some(match term.application()? {
            (Add, [x, y]) => self.number(x).plus(&self.number(y)),
            (Sub, [x, y]) => self.number(x).minus(&self.number(y)),
            (Mul, [x, y]) => self.number(x).times(&self.number(y)),
            (Not, [x]) => Number::constant(-1).minus(&self.number(x)),
            (SignExtend { .. }, [x]) => self.signed(x),
            (Concat, [high, low]) => self.number(high).scaled(power(low.width())).plus(&self.unsigned(low)),
            (Extract { low, .. }, [x]) => {
                let x = self.number(x);
                self.floor(&x, low)
            }
            (primitive @ (Below | Less), [x, y]) => {
                let [x, y] = [x, y].map(|x| if primitive == Less { self.signed(x) } else { self.unsigned(x) });
                self.floor(&x.minus(&y), term.application()?.1[0].width()).scaled(-1)
            }
            (Choose, [test, yes, no]) => self.unsigned(test).choose(&self.number(yes), &self.number(no)),
            (primitive @ (And | Or | Xor), [x, y]) => {
                self.bitwise(primitive, x, y).or_else(|| self.bitwise(primitive, y, x))?
            }
            (URem, [x, y]) => self.number(&x.sub(&x.udiv(y).mul(y))),
            (SRem, [x, y]) => self.number(&x.sub(&x.sdiv(y).mul(y))),
            (SDiv, [x, y]) => {
                let size = negated_if(&x.sign(), x).udiv(&negated_if(&y.sign(), y));
                self.number(&negated_if(&x.sign().xor(&y.sign()), &size))
            }
            _ => return None,
        })
    }

    /// `and`, `or` or `xor`, if the first term has all its bits alike, or none as high as the lowest of the second.
    fn bitwise(&mut self, primitive: Primitive, x: &Term, y: &Term) -> Option<Number> {
        let [mask, y] = [x, y].map(|x| if x.width() == 1 { self.signed(x) } else { self.number(x) });
        let (zeros, ones) = (Number::constant(0), Number::constant(-1));
        if mask.is_within(-1, 0) {
            return Some(match primitive {
                And => mask.scaled(-1).choose(&y, &zeros),
                Or => mask.scaled(-1).choose(&ones, &y),
                _ => mask.scaled(-1).choose(&ones.minus(&y), &y),
            });
        }
        let is_apart = mask.least >= 0.into() && y.value.divided(mask.most.bits() as u32).1.size() == 0;
        is_apart.then(|| if primitive == And { zeros } else { mask.plus(&y) })
    }
}
