//! Which results may not have arrived, and what has to be waited for before they are touched.

use girih_tables::{Control, Groups, Opcode, Role, Timing, Wait};
use smallvec::SmallVec;

use super::{Touched, Units};
use crate::Subtarget;
use crate::mir::Operand;

/// A register that an unfinished instruction will write.
#[derive(Clone, Copy)]
struct Pending {
    units: Units,
    counter: u8,
    /// How many instructions that finish in order have followed it, or `None` if it may finish at any time.
    followers: Option<u8>,
}

/// What the counters may hold.
#[derive(Clone, Default)]
pub(super) struct Counts {
    pending: Vec<Pending>,
    /// A bit for each counter that may not be zero.
    running: u8,
}

/// For each counter, the most that it may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Limits([u8; Timing::MOST_COUNTERS]);

impl Limits {
    const ANY: u8 = u8::MAX;
    pub const NONE: Limits = Limits([Limits::ANY; Timing::MOST_COUNTERS]);

    fn require(&mut self, counter: u8, most: u8) {
        let limit = &mut self.0[usize::from(counter)];
        *limit = most.min(*limit);
    }

    /// Takes out as many limits as one instruction can wait for, and gives it with its operands.
    pub fn take_wait(&mut self, subtarget: &Subtarget, timing: &Timing) -> (Opcode, SmallVec<[i64; 4]>) {
        let is_owed = |counter: &Option<u8>| counter.is_some_and(|index| self.0[usize::from(index)] != Limits::ANY);
        let exists = |wait: &Wait| subtarget.holds(subtarget.tables.instruction(wait.opcode).when);
        let wait = timing.waits.iter().find(|wait| wait.counters.iter().all(is_owed) && exists(wait));
        let wait = wait.expect("the checker has shown that each counter has a wait of its own");
        let take = |&index: &u8| std::mem::replace(&mut self.0[usize::from(index)], Limits::ANY).into();
        (wait.opcode, wait.counters.iter().flatten().map(take).collect())
    }
}

impl Counts {
    pub fn clear(&mut self) {
        self.pending.clear();
        self.running = 0;
    }

    /// Whether every register has its value.
    pub fn is_settled(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn copy(&mut self, other: &Counts) {
        self.pending.clone_from(&other.pending);
        self.running = other.running;
    }

    /// Adds the possibilities of another path, and says whether any is new.
    pub fn join(&mut self, other: &Counts) -> bool {
        let mut grew = other.running & !self.running != 0;
        self.running |= other.running;
        for &theirs in &other.pending {
            match self.pending.iter_mut().find(|ours| (ours.units, ours.counter) == (theirs.units, theirs.counter)) {
                Some(ours) if ours.followers <= theirs.followers => continue,
                Some(ours) => ours.followers = theirs.followers,
                None => self.pending.push(theirs),
            }
            grew = true;
        }
        grew
    }

    /// Begins a function, whose caller may have left any register unfinished, and gives what it waits for.
    pub fn enter(&mut self, timing: &Timing) -> Limits {
        let mut owed = Limits::NONE;
        self.running = u8::MAX;
        self.demand(timing, Control::Leaves, Groups(0), &Touched::new(), &mut owed);
        owed
    }

    /// Adds what an instruction has to wait for.
    #[inline]
    pub fn demand(&self, timing: &Timing, control: Control, groups: Groups, touched: &Touched, owed: &mut Limits) {
        for (index, counter) in (0..).zip(timing.counters) {
            let drains = counter.drained_by.meets(groups) || (control == Control::Leaves && !counter.outlives_calls);
            if drains && self.running >> index & 1 != 0 {
                owed.require(index, 0);
            }
        }
        for pending in &self.pending {
            let counter = &timing.counters[usize::from(pending.counter)];
            // A later result of the same queue lands after this one.
            let overtakes = pending.followers.is_some() && counter.in_order.meets(groups);
            if touched.iter().any(|&(units, role)| units.overlaps(pending.units) && (role == Role::Use || !overtakes)) {
                owed.require(pending.counter, pending.followers.unwrap_or(0));
            }
        }
    }

    /// Takes note of an instruction that waits.
    pub fn wait(&mut self, wait: &Wait, operands: &[Operand]) {
        for (&counter, operand) in wait.counters.iter().zip(operands) {
            let (Some(counter), &Operand::Immediate(most)) = (counter, operand) else { continue };
            self.pending.retain(|it| it.counter != counter || i64::from(it.followers.unwrap_or(0)) < most);
            self.running &= !(u8::from(most == 0) << counter);
        }
    }

    /// Takes note of any instruction.
    #[inline]
    pub fn issue(&mut self, timing: &Timing, control: Control, groups: Groups, touched: &Touched) {
        if control == Control::Calls {
            self.clear();
            let outliving = (0..).zip(timing.counters).filter(|(_, counter)| counter.outlives_calls);
            outliving.for_each(|(index, _)| self.running |= 1 << index);
        }
        for (index, counter) in (0..).zip(timing.counters) {
            let is_ordered = counter.in_order.meets(groups);
            if !is_ordered && !counter.any_order.meets(groups) {
                continue;
            }
            self.running |= 1 << index;
            for earlier in self.pending.iter_mut().filter(|earlier| is_ordered && earlier.counter == index) {
                earlier.followers = earlier.followers.map(|count| counter.most.min(count + 1));
            }
            for &(units, _) in touched.iter().filter(|(_, role)| *role != Role::Use) {
                self.pending.retain(|earlier| (earlier.units, earlier.counter) != (units, index));
                self.pending.push(Pending { units, counter: index, followers: is_ordered.then_some(0) });
            }
        }
    }
}
