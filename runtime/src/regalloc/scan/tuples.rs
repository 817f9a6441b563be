//! Choosing where the tuples of one instruction lie. Each of their parts then has a fixed register.

use girih_tables::Role;
use smallvec::SmallVec;

use super::Scan;
use super::instruction::{Demand, Footprint};
use crate::mir::{Constraint, Inst, Operand, VReg};
use crate::regalloc::machine::Class;
use crate::regalloc::units::{Unit, Units};

/// What it costs to define a part away from its home, to copy one, and to move a live value out of the way.
const STRAYING: u32 = 1;
const COPY: u32 = 2;
const DISPLACEMENT: u32 = 4;

/// A tuple that an instruction reads or writes, or both.
struct Tuple {
    /// The indices in `Function::operands` of its input and its output, which are equal unless they are tied.
    operands: [usize; 2],
    /// The parts that are read and written in each of its places.
    places: SmallVec<[(Option<VReg>, Option<VReg>); 4]>,
    constraint: Constraint,
    whole: VReg,
    early: bool,
}

impl<const W: usize> Scan<'_, W> {
    /// Gives an instruction's tuples their registers, and adds a demand for each of their parts.
    pub(super) fn place_tuples(&mut self, inst: Inst, demands: &mut Vec<Demand<W>>, bare: &Footprint<W>) -> Option<()> {
        let mut tuples = self.list_tuples(inst);
        tuples.sort_by_key(|tuple| (matches!(tuple.constraint, Constraint::Class(_)), tuple.places[0].0.is_none()));
        for tuple in tuples {
            let class = self.class_of(tuple.whole);
            let first = match tuple.constraint {
                Constraint::Fixed(register) => self.facts.machine.first_unit(register),
                Constraint::Class(subclass) => self.best_start(&tuple, &self.facts.machine[subclass], demands, bare)?,
            };
            for index in tuple.operands {
                if let Operand::Virtual { role, .. } = self.function.operands[index] {
                    self.function.operands[index] = Operand::Register(class.member(first)?, role);
                }
            }
            let parts = tuple.places.iter().zip(first..);
            demands
                .extend(parts.filter_map(|(&(reads, writes), unit)| Demand::of_part(reads, writes, unit, tuple.early)));
        }
        Some(())
    }

    /// The parts of a tuple that this round allocates. Any other value has none.
    #[inline]
    pub(super) fn own_parts(&self, vreg: VReg) -> &[VReg] {
        let parts = self.function.parts_of(vreg);
        if parts.first().is_some_and(|&part| !self.class_of(part).is_skipped) { parts } else { &[] }
    }

    fn list_tuples(&self, inst: Inst) -> SmallVec<[Tuple; 2]> {
        let (operands, mut tuples) = (self.function.operands_of(inst), SmallVec::<[Tuple; 2]>::new());
        for (index, &operand) in operands.iter().enumerate() {
            let Operand::Virtual { vreg: whole, role, constraint } = operand else { continue };
            let (parts, at) = (self.own_parts(whole), inst.first as usize + index);
            let is_tied_input = || {
                operands.iter().any(|it| matches!(*it, Operand::Virtual { role: Role::TiedDef(input), .. } if usize::from(input) == index))
            };
            if parts.is_empty() || role == Role::Use && is_tied_input() {
                continue;
            }
            let (input, read) = match role {
                Role::Use => (at, parts),
                Role::TiedDef(input) if let Some(&Operand::Virtual { vreg, .. }) = operands.get(usize::from(input)) => {
                    (inst.first as usize + usize::from(input), self.function.parts_of(vreg))
                }
                _ => (at, &[][..]),
            };
            let place =
                |(index, &part): (usize, &VReg)| (read.get(index).copied(), (role != Role::Use).then_some(part));
            let places = parts.iter().enumerate().map(place).collect();
            tuples.push(Tuple { operands: [input, at], places, constraint, whole, early: role == Role::EarlyDef });
        }
        tuples
    }

    /// The first register of the cheapest place for a tuple.
    fn best_start(&self, tuple: &Tuple, class: &Class<W>, demands: &[Demand<W>], bare: &Footprint<W>) -> Option<Unit> {
        let cost = |first: Unit| -> Option<(u32, Unit)> {
            let costs = tuple.places.iter().zip(first..).map(|(&(reads, writes), unit)| {
                let own = Demand::<W>::of_part(reads, writes, unit, tuple.early)?;
                (!bare.forbids(&own) && !demands.iter().any(|other| other.excludes(&own)))
                    .then(|| self.cost_of(reads, writes, unit))
            });
            Some((costs.sum::<Option<u32>>()?, first))
        };
        let mut best = None;
        for (&(reads, writes), index) in tuple.places.iter().zip(0..) {
            let home = || self.home(writes.or(reads)?).map(|home| home.unit);
            for unit in reads.and_then(|part| self.unit_of(part)).into_iter().chain(home()) {
                let found = unit.checked_sub(index).filter(|&first| class.starts.has(first)).and_then(cost);
                match found {
                    Some((0, first)) => return Some(first),
                    _ => best = best.into_iter().chain(found).min_by_key(|&(cost, _)| cost),
                }
            }
        }
        let spoken_for = demands.iter().fold(bare.clobbered, |all, demand| all | demand.fixed_units());
        let mut free = class.avoiding(spoken_for | self.busy);
        for shunned in [self.unpaid, self.plan.over(self.pos - 1..self.pos + 1).taken] {
            free = Some(free & class.avoiding(shunned)).filter(|left| !left.is_empty()).unwrap_or(free);
        }
        let fresh = class.favourite(free).and_then(cost);
        let others = class.among(if fresh.is_none() { class.starts } else { Units::NONE }).filter_map(cost);
        best.into_iter().chain(fresh).chain(others).min_by_key(|&(cost, _)| cost).map(|(_, first)| first)
    }

    fn cost_of(&self, reads: Option<VReg>, writes: Option<VReg>, unit: Unit) -> u32 {
        let is_copied = reads.is_some_and(|part| self.unit_of(part) != Some(unit));
        let displaces = (is_copied || writes.is_some()) && self.busy.has(unit) && self.holders[unit].until > self.pos;
        let strays = writes.and_then(|part| self.home(part)).is_some_and(|home| home.unit != unit);
        COPY * u32::from(is_copied) + DISPLACEMENT * u32::from(displaces) + STRAYING * u32::from(strays)
    }
}
