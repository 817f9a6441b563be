//! Symbolic memory, as a list of what was written to it.

use super::logic::{Functions, Term};
use crate::semantics::{Block, Lane};
use crate::word::Word;

/// Addresses that overlap no others.
#[derive(Clone, Debug, PartialEq)]
pub enum Region {
    /// The memory of an address space, numbered by when the rule first touches it. So a rule that is the same in
    /// every space has the same formula in each.
    Space(usize),
    /// A stack slot or a constant that a rule made, which begins at this address.
    Private(Term),
}

/// Some bytes, if a condition holds.
#[derive(Clone)]
pub struct Extent {
    /// The condition.
    pub when: Term,
    /// Where they are.
    pub region: Region,
    /// The address of the first.
    pub start: Term,
    /// How many there are.
    pub size: Term,
}

impl Extent {
    /// Whether it has the byte at an address.
    pub fn contains(&self, region: &Region, address: &Term) -> Term {
        if *region != self.region {
            return Term::truth(false);
        }
        let inside = if self.size.is(1).is_true() {
            address.equals(&self.start)
        } else {
            address.sub(&self.start).below(&self.size)
        };
        self.when.and(&inside)
    }
}

/// What one side of a rule has done to memory.
#[derive(Clone, Default)]
pub struct Memory {
    /// What was written where, in order. A copy's source is in the region beside it.
    pub writes: Vec<(Extent, Block<Term>, Region)>,
}

impl Memory {
    /// The byte at an address. A private region starts as poison, and any other as `initial` says.
    pub fn read(&self, initial: &mut Functions, region: &Region, address: &Term) -> Lane<Term> {
        self.read_after(self.writes.len(), initial, region, address)
    }

    fn read_after(&self, count: usize, initial: &mut Functions, region: &Region, address: &Term) -> Lane<Term> {
        let Some((extent, block, source)) = count.checked_sub(1).map(|last| &self.writes[last]) else {
            return match region {
                Region::Space(space) => Lane::new(initial.call(&format!("memory {space}"), address, 8)),
                Region::Private(_) => Lane { bits: Term::number(8, 0), poison: Term::truth(true) },
            };
        };
        let is_hit = extent.contains(region, address);
        let mut before = |region, address: &Term| self.read_after(count - 1, initial, region, address);
        let written = match block {
            _ if is_hit.is_false() => return before(region, address),
            Block::Filled(byte) => byte.clone(),
            Block::Copied(from) => before(source, &from.add(&address.sub(&extent.start).zext(from.width()))),
        };
        if is_hit.is_true() { written } else { Lane::choose(&is_hit, &written, &before(region, address)) }
    }
}
