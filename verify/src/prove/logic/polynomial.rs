//! Polynomials with integer coefficients, over unknowns and over quotients by powers of two.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The greatest [size](Polynomial::size) that is worth following, and the most bits in a bound or a divisor.
pub const LARGEST: usize = 128;
pub const WIDEST: u32 = 2100;

/// Two to a power.
pub fn power(bits: u32) -> BigInt {
    BigInt::from(1) << bits
}

/// An integer that is not taken apart any further.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Atom {
    index: usize,
    /// Whether it is zero or one, and so is its own square.
    is_bit: bool,
}

/// A product of atoms, in order.
type Monomial = SmallVec<[Atom; 2]>;

/// A sum of monomials, none of which has the coefficient zero.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial(BTreeMap<Monomial, BigInt>);

impl Polynomial {
    /// A number.
    pub fn constant(value: BigInt) -> Polynomial {
        Polynomial::sum([(Monomial::new(), value)])
    }

    fn of(atom: Atom) -> Polynomial {
        Polynomial::sum([([atom].into_iter().collect(), 1.into())])
    }

    fn sum(parts: impl IntoIterator<Item = (Monomial, BigInt)>) -> Polynomial {
        let mut sum = BTreeMap::<_, BigInt>::new();
        parts.into_iter().for_each(|(monomial, factor)| *sum.entry(monomial).or_default() += factor);
        sum.retain(|_, factor| factor.bits() != 0);
        Polynomial(sum)
    }

    /// The number of its factors, coefficients included.
    pub fn size(&self) -> usize {
        self.0.keys().map(|monomial| monomial.len() + 1).sum()
    }

    /// Its value, if it has no atoms.
    pub fn as_constant(&self) -> Option<BigInt> {
        self.0.keys().all(Monomial::is_empty).then(|| self.0.values().sum())
    }

    /// The sum.
    pub fn plus(&self, other: &Polynomial) -> Polynomial {
        Polynomial::sum(self.0.clone().into_iter().chain(other.0.clone()))
    }

    /// The product.
    pub fn times(&self, other: &Polynomial) -> Polynomial {
        Polynomial::sum(self.0.iter().flat_map(|(x, a)| {
            other.0.iter().map(move |(y, b)| {
                let mut monomial: Monomial = x.iter().chain(y).copied().collect();
                monomial.sort_unstable();
                monomial.dedup_by(|x, y| x == y && x.is_bit);
                (monomial, a * b)
            })
        }))
    }

    fn map(&self, function: impl Fn(&Monomial, &BigInt) -> BigInt) -> Polynomial {
        Polynomial::sum(self.0.iter().map(|(monomial, factor)| (monomial.clone(), function(monomial, factor))))
    }

    /// The quotient by a power of two, and the remainder. The remainder's constant is the least that is not negative,
    /// and its other coefficients are the nearest to zero.
    pub fn divided(&self, bits: u32) -> (Polynomial, Polynomial) {
        let bias = (power(bits) - 1) >> 1;
        let quotient = |monomial: &Monomial, factor: &BigInt| match monomial.is_empty() {
            true => factor >> bits,
            false => (factor + &bias) >> bits,
        };
        (self.map(quotient), self.map(|monomial, factor| factor - (quotient(monomial, factor) << bits)))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Meaning {
    /// An unsigned number, by a hash that names it.
    Unknown(u128),
    /// A polynomial over two to this power, rounded down.
    Floor(Polynomial, u32),
}

/// The atoms that have been met.
#[derive(Default)]
pub struct Atoms {
    known: FxHashMap<Meaning, Atom>,
    /// What each means, and its least and greatest values.
    list: Vec<(Meaning, [BigInt; 2])>,
}

impl Atoms {
    /// An unsigned number of so many bits.
    pub fn unknown(&mut self, name: u128, width: u32) -> Polynomial {
        self.atom(Meaning::Unknown(name), [0.into(), power(width) - 1])
    }

    fn atom(&mut self, meaning: Meaning, bounds: [BigInt; 2]) -> Polynomial {
        Polynomial::of(*self.known.entry(meaning).or_insert_with_key(|meaning| {
            let atom = Atom { index: self.list.len(), is_bit: bounds == [0.into(), 1.into()] };
            self.list.push((meaning.clone(), bounds));
            atom
        }))
    }

    fn bounds(&self, x: &Polynomial) -> [BigInt; 2] {
        x.0.iter().fold([0.into(), 0.into()], |[least, most], (monomial, factor)| {
            let [low, high] = monomial.iter().fold([factor.clone(), factor.clone()], |product, atom| {
                let [least, most] = &self.list[atom.index].1;
                let mut corners = product.map(|x| [&x * least, x * most]).concat();
                corners.sort();
                [corners[0].clone(), corners[3].clone()]
            });
            [least + low, most + high]
        })
    }

    /// A polynomial over a power of two, rounded down. All that can be is brought outside the rounding, and a rounding
    /// within it is merged with it, so that different ways to one quotient tend to give the same atom.
    pub fn floor(&mut self, x: &Polynomial, bits: u32) -> Polynomial {
        let (whole, rest) = x.divided(bits);
        let [least, most] = self.bounds(&rest).map(|bound| bound >> bits);
        let factors = rest.0.iter().filter(|(monomial, _)| !monomial.is_empty());
        let shared = factors.filter_map(|(_, factor)| factor.trailing_zeros()).min().unwrap_or(0) as u32;
        let inner = rest.0.iter().find_map(|(monomial, factor)| match &monomial[..] {
            [atom] if let (Meaning::Floor(inner, more), 1) = (&self.list[atom.index].0, factor.bits()) => {
                (rest.size() + inner.size() <= LARGEST && bits + more <= WIDEST)
                    .then_some((monomial, factor, inner, *more))
            }
            _ => None,
        });
        whole.plus(&if least == most {
            Polynomial::constant(least)
        } else if shared > 0 {
            self.floor(&rest.divided(shared).0, bits - shared)
        } else if let Some((taken, sign, inner, more)) = inner {
            let others = rest.map(|monomial, factor| if monomial == taken { 0.into() } else { factor << more });
            // To subtract a quotient that is rounded down is to add its negation, rounded up.
            let rounding = Polynomial::constant(if *sign < 0.into() { power(more) - 1 } else { 0.into() });
            self.floor(&others.plus(&inner.map(|_, factor| factor * sign)).plus(&rounding), bits + more)
        } else {
            self.atom(Meaning::Floor(rest, bits), [least, most])
        })
    }
}
