//! Takes formulas apart, and names them by their structure.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Circuit;
use super::term::{Shape, Term, digest};
use crate::word::{Primitive, Word};

impl Term {
    /// Truth values that all hold just where this one does.
    pub fn conjuncts(&self) -> Vec<Term> {
        let (mut found, mut pending, mut seen) = (vec![], vec![self.clone()], FxHashSet::default());
        while let Some(term) = pending.pop() {
            match term.application() {
                _ if !seen.insert(term.digest()) => {}
                Some((Primitive::And, parts)) => pending.extend_from_slice(parts),
                Some((Primitive::Not, [inner])) if let Some((Primitive::Or, parts)) = inner.application() => {
                    pending.extend(parts.iter().map(Term::not));
                }
                _ => found.push(term),
            }
        }
        found
    }

    /// A formula for each way in which `goal` can hold, with those of the premises that bear on it. If none of them
    /// can hold, then neither can the whole.
    pub fn slices(premises: &Term, goal: &Term) -> Vec<Term> {
        let variables = |term: &Term| Circuit::new(term).variables().map(|(_, it)| it.digest()).collect();
        let premises: Vec<(FxHashSet<_>, _)> =
            premises.conjuncts().into_iter().map(|it| (variables(&it), it)).collect();
        let slice = |way: Term| {
            let own: FxHashSet<_> = variables(&way);
            let bearing = premises.iter().filter(|(needed, _)| needed.is_subset(&own));
            bearing.fold(way, |all, (_, premise)| all.and(premise))
        };
        goal.not().conjuncts().iter().map(Term::not).map(slice).collect()
    }
}

impl Circuit {
    /// A hash that two formulas share only if they differ in no more than the names of their variables.
    pub fn structure(&self) -> u128 {
        // The order of commutative operands depends on names, so they are ordered again, with all variables alike.
        let (mut outlines, mut ordered) = (Vec::<u128>::new(), Vec::<SmallVec<[usize; 3]>>::new());
        let label = |term: &Term| digest((term.width(), term.known(), term.application().map(|(it, _)| it)));
        for (term, operands) in &self.gates {
            let mut operands = operands.clone();
            if term.application().is_some_and(|(primitive, _)| primitive.is_commutative()) {
                operands[..2].sort_by_key(|&at| outlines[at]);
            }
            outlines.push(digest((label(term), operands.iter().map(|&at| outlines[at]).collect::<Vec<_>>())));
            ordered.push(operands);
        }
        let (mut numbers, mut queue, mut listing) = (vec![None; self.size()], vec![self.size() - 1], vec![]);
        while let Some(&at) = queue.get(listing.len()) {
            let number =
                |&operand: &usize| *numbers[operand].get_or_insert_with(|| (queue.len(), queue.push(operand)).0);
            listing.push((label(&self.gates[at].0), ordered[at].iter().map(number).collect::<Vec<_>>()));
        }
        digest(listing)
    }

    /// The variables that decide how far something is shifted.
    pub fn counts(&self) -> Vec<Term> {
        let mut counts = vec![false; self.size()];
        for (at, (term, operands)) in self.gates.iter().enumerate().rev() {
            match term.application() {
                _ if counts[at] => operands.iter().for_each(|&operand| counts[operand] = true),
                Some((Primitive::Shl | Primitive::LShr | Primitive::AShr, _)) => counts[operands[1]] = true,
                _ => {}
            }
        }
        self.variables().filter(|&(at, term)| counts[at] && term.width() > 1).map(|(_, term)| term.clone()).collect()
    }

    /// Its tests of whether a result is a NaN, which may then be another.
    pub fn nan_tests(&self) -> Vec<Term> {
        let mut tests = vec![];
        for (term, _) in &self.gates {
            match term.shape() {
                Shape::OtherNan(parts) if !tests.contains(&parts[0]) => tests.push(parts[0].clone()),
                _ => {}
            }
        }
        tests
    }

    /// How many bits its parts have in all.
    pub fn bits(&self) -> u64 {
        self.gates.iter().map(|(term, _)| u64::from(term.width())).sum()
    }
}
