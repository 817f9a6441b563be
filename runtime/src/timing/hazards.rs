//! Which hazards have begun and are not over.

use girih_tables::{Control, Groups, Hazard, Role, Timing};

use super::{Touched, Units, crosses_functions};
use crate::Subtarget;

/// Stands for every register, in a hazard that is about none.
const EVERYTHING: Units = Units { start: 0, end: u16::MAX };

#[derive(Clone, Copy)]
struct Open {
    hazard: usize,
    /// What the first instruction wrote.
    units: Units,
    /// For each way to end, how many more instructions it takes.
    left: [u8; Hazard::MOST_LIMITS],
}

#[derive(Clone, Default)]
pub(super) struct Hazards(Vec<Open>);

impl Hazards {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn copy(&mut self, other: &Hazards) {
        self.0.clone_from(&other.0);
    }

    /// Adds the possibilities of another path, and says whether any is new.
    pub fn join(&mut self, other: &Hazards) -> bool {
        other.0.iter().fold(false, |grew, &open| self.add(open) | grew)
    }

    fn add(&mut self, new: Open) -> bool {
        let Some(old) = self.0.iter_mut().find(|old| (old.hazard, old.units) == (new.hazard, new.units)) else {
            self.0.push(new);
            return true;
        };
        let longest = std::array::from_fn(|way| old.left[way].max(new.left[way]));
        std::mem::replace(&mut old.left, longest) != longest
    }

    /// A hazard that an instruction would complete, which the caller has to fix. Another function may do anything.
    #[inline]
    pub fn take_threat(
        &mut self,
        timing: &Timing,
        control: Control,
        groups: Groups,
        touched: &Touched,
    ) -> Option<usize> {
        let is_completed = |open: &&Open| {
            let hazard = &timing.hazards[open.hazard];
            let reads = || touched.iter().any(|&(units, role)| role == Role::Use && units.overlaps(open.units));
            hazard.before.meets(groups) && (!hazard.reading || reads()) || hazard.reading && crosses_functions(control)
        };
        let hazard = self.0.iter().find(is_completed)?.hazard;
        self.0.retain(|open| open.hazard != hazard);
        Some(hazard)
    }

    /// Takes note of an instruction.
    #[inline]
    pub fn issue(&mut self, subtarget: &Subtarget, groups: Groups, touched: &Touched) {
        let hazards = subtarget.tables.timing.hazards;
        self.0.retain_mut(|open| {
            hazards[open.hazard].until.iter().zip(&mut open.left).all(|(&(counted, _), left)| {
                *left = left.saturating_sub(counted.meets(groups).into());
                *left > 0
            })
        });
        for (index, hazard) in hazards.iter().enumerate() {
            if !hazard.after.meets(groups) || !subtarget.holds(hazard.when) {
                continue;
            }
            let left = std::array::from_fn(|way| hazard.until.get(way).map_or(0, |&(_, count)| count));
            let written = touched.iter().filter(|&&(_, role)| hazard.reading && role != Role::Use);
            for units in written.map(|&(units, _)| units).chain((!hazard.reading).then_some(EVERYTHING)) {
                self.add(Open { hazard: index, units, left });
            }
        }
    }
}
