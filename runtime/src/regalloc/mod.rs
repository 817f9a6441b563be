//! The register allocator: a global plan, carried out by one local scan.
//!
//! The plan decides how good the code is, and the scan alone makes it right: it follows the plan where it can, and
//! finds its own way wherever the plan is silent or an instruction's constraints forbid it.
//!
//! 1. `sink` reorders steps such as `p++` so that their variables need no copies. `timeline` then numbers the
//!    instructions so that each loop is one range of positions.
//! 2. `values` finds each value's definition and uses. It folds copies away, and notes what can be computed again.
//! 3. `liveness` turns them into segments of positions, for 64 values at a time.
//! 4. `webs` joins phis with their inputs, hottest edge first, unless they are live together. A web has one register
//!    and one spill slot, so the edges within it cost nothing.
//! 5. `plan` gives homes to the webs that leave their block or cross a call, the most valuable first. Each position
//!    has a mask of the registers taken there, so one pass over a web's segments tries every register at once. A
//!    register has a price in executed instructions: saving it around calls, yielding it to earlier webs, copying it to
//!    fixed operands, saving it in the prologue. If even the cheapest costs more than memory, the web tries again in
//!    each loop that uses it.
//! 6. `scan` walks each block once, knowing which value is in which register. It places the short-lived values, meets
//!    constraints with parallel moves, and evicts the value that is needed last. It is lazy: a value is moved home,
//!    reloaded or computed again only when something needs it, which keeps that work off the paths that do not. Blocks
//!    with several predecessors start as the plan says, and their edges are made to agree.
//!    Where an edge cannot be split, values cross it in memory.
//! 7. `output` decides, for each value that went to memory, whether to store it where it is defined or where it is
//!    evicted. It shares out the spill slots and writes the instructions.
//!
//! Registers are sets of units, so classes may overlap and a value may fill an aligned tuple. `checker` proves a
//! result right without using anything that the allocator computed.

mod checker;
mod liveness;
mod machine;
mod moves;
mod output;
mod plan;
mod scan;
mod sink;
#[cfg(test)]
mod tests;
mod timeline;
mod units;
mod values;
mod webs;

use cranelift_entity::{EntityRef, SecondaryMap};
use girih_tables::Register;

use self::liveness::Liveness;
use self::machine::Machine;
use self::output::Output;
use self::plan::{Plan, Planner};
use self::scan::Scanner;
use self::sink::Sinker;
use self::timeline::Timeline;
use self::units::Units;
use self::values::Values;
use self::webs::Webs;
use crate::mir::Function;
use crate::{Error, Result, Subtarget};

/// The words in a set of units, for targets whose units do not fit in one.
const WIDE: usize = 16;

/// Allocates registers, in buffers that are kept from one function to the next.
#[derive(Default)]
pub struct Allocator {
    sinker: Sinker,
    narrow: Engine<1>,
    wide: Engine<WIDE>,
}

impl Allocator {
    /// Replaces a function's virtual registers and phis with machine registers, copies, spills and reloads.
    ///
    /// It uses no register of `also_reserved`, and leaves the values of virtual classes alone. With `verify`, it
    /// checks that every instruction still reads the values that it did.
    ///
    /// # Errors
    ///
    /// Where an instruction's operands cannot all be given registers, or a value that cannot be copied has to move.
    pub fn allocate(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        also_reserved: &[Register],
        verify: bool,
    ) -> Result<()> {
        self.sinker.run(subtarget.tables, function);
        let original = verify.then(|| function.clone());
        let units = subtarget.unit_count;
        if units <= Units::<1>::CAPACITY {
            self.narrow.allocate(subtarget, function, also_reserved)?;
        } else if units <= Units::<WIDE>::CAPACITY {
            self.wide.allocate(subtarget, function, also_reserved)?;
        } else {
            let most = Units::<WIDE>::CAPACITY;
            return Err(Error::new(format!("the target has {units} register units, and at most {most} are supported")));
        }
        original.map_or(Ok(()), |original| checker::check(subtarget, also_reserved, &original, function))
    }
}

/// The allocator for targets whose units fit in `W` words.
#[derive(Default)]
struct Engine<const W: usize> {
    facts: Facts<W>,
    planner: Planner,
    plan: Plan<W>,
    scanner: Scanner<W>,
    output: Output,
}

/// What is known about a function before any register is chosen.
#[derive(Default)]
struct Facts<const W: usize> {
    machine: Machine<W>,
    timeline: Timeline,
    values: Values,
    liveness: Liveness,
    webs: Webs,
}

impl<const W: usize> Engine<W> {
    fn allocate(&mut self, subtarget: &Subtarget, function: &mut Function, also_reserved: &[Register]) -> Result<()> {
        let Facts { machine, timeline, values, liveness, webs } = &mut self.facts;
        machine.describe(subtarget, &function.needs, also_reserved);
        timeline.build(subtarget.tables, function);
        values.collect(machine, timeline, function);
        liveness.compute(function, timeline, values);
        webs.build(function, timeline, values, liveness);
        self.planner.run(&self.facts, function, &mut self.plan);
        self.output.begin(&self.facts, function);
        self.scanner.run(&self.facts, &self.plan, function, &mut self.output)?;
        self.output.finish(&self.facts, function);
        Ok(())
    }
}

/// Empties a buffer and fills it with copies of one item.
fn refill<T: Clone>(buffer: &mut Vec<T>, length: usize, item: T) {
    buffer.clear();
    buffer.resize(length, item);
}

/// Gives so many keys their default, which is cheaper at once than key by key.
fn reset<K: EntityRef, V: Clone>(map: &mut SecondaryMap<K, V>, length: usize) {
    map.clear();
    map.resize(length);
}
