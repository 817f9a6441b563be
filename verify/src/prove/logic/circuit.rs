//! Terms laid out in order, to be evaluated or printed.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::term::{Shape, Term};
use crate::word::{Bits, Word};

/// Values of variables, by their digests. A variable that is left out is zero.
pub type Model = FxHashMap<u128, Bits>;

/// The distinct parts of a term, each after its operands, whose positions it lists.
pub struct Circuit {
    pub(super) gates: Vec<(Term, SmallVec<[usize; 3]>)>,
}

impl Circuit {
    /// Lays a term out.
    pub fn new(term: &Term) -> Circuit {
        let mut circuit = Circuit { gates: vec![] };
        circuit.add(term, &mut FxHashMap::default());
        circuit
    }

    fn add(&mut self, term: &Term, positions: &mut FxHashMap<u128, usize>) -> usize {
        if let Some(&position) = positions.get(&term.digest()) {
            return position;
        }
        let operands = term.application().map_or(&[][..], |(_, operands)| operands);
        let operands = operands.iter().map(|operand| self.add(operand, positions)).collect();
        positions.insert(term.digest(), self.gates.len());
        self.gates.push((term.clone(), operands));
        self.gates.len() - 1
    }

    /// The variables, with their positions.
    pub(super) fn variables(&self) -> impl Iterator<Item = (usize, &Term)> {
        self.gates
            .iter()
            .map(|(term, _)| term)
            .enumerate()
            .filter(|(_, term)| matches!(term.shape(), Shape::Variable(_)))
    }

    /// The term.
    pub fn term(&self) -> &Term {
        &self.gates[self.gates.len() - 1].0
    }

    /// The number of its parts.
    pub fn size(&self) -> usize {
        self.gates.len()
    }

    /// The value of the term.
    pub fn evaluate(&self, model: &Model) -> Bits {
        let mut values: Vec<Bits> = Vec::with_capacity(self.gates.len());
        for (term, operands) in &self.gates {
            values.push(match term.application() {
                Some((primitive, _)) => {
                    Bits::apply(primitive, &operands.iter().map(|&at| &values[at]).collect::<SmallVec<[_; 3]>>())
                }
                None => term.known().or(model.get(&term.digest())).cloned().unwrap_or(Bits::new(term.width(), 0)),
            });
        }
        values.pop().expect("a circuit has a gate")
    }

    /// The term with a variable replaced.
    pub fn substitute(&self, variable: &Term, value: &Term) -> Term {
        self.rebuild(|old, new| if old == variable { value.clone() } else { new })
    }

    /// Makes the term again. `replace` is given each part as it was, and as it is with its operands replaced.
    pub(super) fn rebuild(&self, mut replace: impl FnMut(&Term, Term) -> Term) -> Term {
        let mut parts: Vec<Term> = Vec::with_capacity(self.gates.len());
        for (term, operands) in &self.gates {
            let new = match term.application() {
                Some((primitive, old)) if operands.iter().zip(old).any(|(&at, old)| parts[at] != *old) => {
                    Term::apply(primitive, &operands.iter().map(|&at| &parts[at]).collect::<SmallVec<[_; 3]>>())
                }
                _ => term.clone(),
            };
            parts.push(replace(term, new));
        }
        parts.pop().expect("a circuit has a gate")
    }

    /// Edge and random values for the variables. Each model has its own share of zeros, which most guards accept.
    pub fn sample(&self, random: &mut Rng) -> Model {
        let zeros = random.u8(..4);
        let value = |(_, term): (_, &Term)| {
            let is_zero = random.u8(..if term.width() == 1 { 4 } else { 6 }) <= zeros;
            (term.digest(), if is_zero { Bits::new(term.width(), 0) } else { interesting(term.width(), random) })
        };
        self.variables().map(value).collect()
    }
}

/// The numbers that guards tend to single out: counts of bits, single bits and masks.
pub fn special_numbers(width: u32) -> Vec<Bits> {
    let powers = (0..width).map(|bit| Bits::new(width, 1).shl(&Bits::new(width, bit.into())));
    let shapes = powers
        .flat_map(|power| [power.sub(&power.like(1)), power.add(&power.like(1)), power.neg(), power.not(), power]);
    let mut numbers: Vec<_> = (0..=128).map(|count| Bits::new(width, count)).chain(shapes).collect();
    numbers.sort_by_key(Bits::to_u128);
    numbers.dedup();
    numbers
}

/// A number of a kind on which arithmetic tends to go wrong.
pub(super) fn interesting(width: u32, random: &mut Rng) -> Bits {
    let noise = Bits::from_bytes(width, &(0..width.div_ceil(8)).map(|_| random.u8(..)).collect::<Vec<_>>());
    let mut below = |limit: u32| Bits::new(width, random.u32(..limit).into());
    let (count, other, small) = (below(width), below(width), below(4));
    let power = count.like(1).shl(&count);
    let value = match random.u8(..10) {
        9 => power.sub(&power.like(1)),
        0 => small,
        1 => count,
        2 => power,
        3 => power.add(&small).sub(&power.like(2)),
        4 => noise.lshr(&count),
        5 => noise.lshr(&count).shl(&other),
        // As a float, this is near one.
        6 => noise
            .lshr(&noise.like(i128::from(width.ilog2())))
            .shl(&count)
            .lshr(&other)
            .xor(&noise.like(-1).lshr(&noise.like(2))),
        _ => noise,
    };
    match random.u8(..6) {
        0 => value.not(),
        1 => value.xor(&Bits::sign_bit(width)),
        _ => value,
    }
}
