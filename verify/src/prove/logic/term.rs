//! Symbolic bit vectors.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use siphasher::sip128::{Hasher128, SipHasher13};
use smallvec::SmallVec;

use super::simplify::simplify;
use crate::word::{Bits, Primitive, Word};

/// A bit vector that depends on variables. Terms of the same structure have the same digest, and are equal.
#[derive(Clone, Debug)]
pub struct Term(Rc<Node>);

#[derive(Debug)]
struct Node {
    digest: u128,
    width: u32,
    /// How many nodes it would have as a tree, up to a limit.
    size: u16,
    shape: Shape,
}

#[derive(Debug, Hash)]
pub(super) enum Shape {
    Constant(Bits),
    Variable(String),
    Apply(Primitive, SmallVec<[Term; 3]>),
    /// A `Choose` that puts one NaN in place of another, which is its last operand.
    OtherNan(SmallVec<[Term; 3]>),
}

/// A hash that is long enough to stand for what it was made from.
pub fn digest(content: impl Hash) -> u128 {
    let mut hasher = SipHasher13::new();
    content.hash(&mut hasher);
    hasher.finish128().as_u128()
}

impl Term {
    pub(super) fn new(width: u32, shape: Shape) -> Term {
        let size = match &shape {
            Shape::Apply(_, parts) | Shape::OtherNan(parts) => {
                parts.iter().fold(1, |size, x| x.size().saturating_add(size))
            }
            _ => 1,
        };
        Term(Rc::new(Node { digest: digest((width, &shape)), width, size, shape }))
    }

    /// The variable of this name and width.
    pub fn variable(name: impl Into<String>, width: u32) -> Term {
        Term::new(width, Shape::Variable(name.into()))
    }

    /// This float, or `nan` where it is a NaN itself. Arithmetic cannot tell the two apart.
    pub fn with_other_nan(&self, is_nan: &Term, nan: &Term) -> Term {
        Term::new(self.width(), Shape::OtherNan([is_nan.clone(), nan.clone(), self.clone()].into()))
    }

    /// The hash of its structure.
    pub fn digest(&self) -> u128 {
        self.0.digest
    }

    pub(super) fn size(&self) -> u16 {
        self.0.size
    }

    pub(super) fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// The primitive that it applies, and to what.
    pub fn application(&self) -> Option<(Primitive, &[Term])> {
        match self.shape() {
            Shape::Apply(primitive, operands) => Some((*primitive, operands)),
            Shape::OtherNan(operands) => Some((Primitive::Choose, operands)),
            Shape::Constant(_) | Shape::Variable(_) => None,
        }
    }

    /// A term and a constant whose sum it is.
    pub fn base_and_offset(&self) -> (&Term, Bits) {
        match self.application() {
            Some((Primitive::Add, [base, offset])) if let Some(offset) = offset.known() => (base, offset.clone()),
            _ => (self, Bits::new(self.width(), 0)),
        }
    }

    /// Whether `other` holds wherever this truth value does.
    pub fn implies(&self, other: &Term) -> Term {
        self.not().or(other)
    }

    /// Whether all of some truth values hold.
    pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Term::truth(true), |all, term| all.and(&term))
    }

    /// Whether any does.
    pub fn any(terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Term::truth(false), |any, term| any.or(&term))
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Term) -> bool {
        self.digest() == other.digest()
    }
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.digest());
    }
}

impl Word for Term {
    fn constant(bits: Bits) -> Term {
        Term::new(bits.width(), Shape::Constant(bits))
    }

    fn known(&self) -> Option<&Bits> {
        if let Shape::Constant(bits) = self.shape() { Some(bits) } else { None }
    }

    fn width(&self) -> u32 {
        self.0.width
    }

    fn apply(primitive: Primitive, operands: &[&Term]) -> Term {
        if let Some(known) = operands.iter().map(|x| x.known()).collect::<Option<SmallVec<[_; 3]>>>() {
            return Term::constant(Bits::apply(primitive, &known));
        }
        let mut operands = SmallVec::<[_; 3]>::from_slice(operands);
        if primitive.is_commutative() {
            operands[..2].sort_by_key(|x| (x.known().is_some(), x.digest()));
        }
        simplify(primitive, &operands).unwrap_or_else(|| {
            Term::new(
                primitive.width(&operands),
                Shape::Apply(primitive, operands.iter().map(|&x| x.clone()).collect()),
            )
        })
    }
}

/// Functions of which nothing is known, but that they are functions.
#[derive(Default)]
pub struct Functions {
    calls: FxHashMap<(String, u32), Vec<(Term, Term)>>,
}

impl Functions {
    /// The value of a function. Those of one name take arguments of one width.
    pub fn call(&mut self, name: &str, argument: &Term, width: u32) -> Term {
        let calls = self.calls.entry((format!("{name}/{}", argument.width()), width)).or_default();
        if let Some((_, result)) = calls.iter().find(|(earlier, _)| earlier == argument) {
            return result.clone();
        }
        let fresh = Term::variable(format!("{name}/{} {}", argument.width(), calls.len()), width);
        let result =
            calls.iter().fold(fresh, |other, (earlier, result)| earlier.equals(argument).choose(result, &other));
        calls.push((argument.clone(), result.clone()));
        result
    }
}
