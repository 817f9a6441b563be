//! The register allocator: a global plan, carried out by one local scan.
//!
//! The plan decides how good the code is, and the scan alone makes it right: it follows the plan where it can, and
//! finds its own way wherever the plan is silent or an instruction's constraints forbid it.
//!
//! 1. `sink` reorders steps such as `p++` so that their variables need no copies, and `commute` chooses the input
//!    that a two-address instruction overwrites. `timeline` then numbers the instructions so that each loop is one range.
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
//!
//! A target with waves is allocated in two [`Round`]s, each on its own control-flow graph. Before them `tuples` gives
//! each register of a tuple a value of its own, and the plan and the scan then keep those side by side.

mod checker;
mod commute;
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
mod tuples;
mod units;
mod values;
mod webs;

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use girih_tables::{Register, RegisterClass, Tables};

use self::commute::Commuter;
use self::liveness::Liveness;
use self::machine::{Identity, Machine};
use self::output::Output;
use self::plan::{Plan, Planner};
use self::scan::Scanner;
use self::sink::Sinker;
use self::timeline::Timeline;
use self::tuples::Dissolver;
use self::values::Values;
use self::webs::Webs;
use crate::mir::Function;
use crate::thrift::Thrift;
use crate::{Result, Subtarget};

/// Allocates registers, in buffers that are kept from one function to the next.
#[derive(Default)]
pub struct Allocator {
    sinker: Sinker,
    commuter: Commuter,
    /// The second is for the registers that a wave shares, so that each can keep what it knows of its own.
    engines: [Engines; 2],
    dissolver: Dissolver,
}

/// The registers that one run of the allocator deals with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Round {
    /// All of them.
    #[default]
    All,
    /// Those of which each lane of a wave has its own.
    Lanes,
    /// Those that the lanes share.
    Shared,
}

impl Round {
    /// Whether it gives registers to the values of a class.
    fn includes(self, class: &RegisterClass) -> bool {
        class.virtual_prefix.is_none() && (self == Round::All || class.per_wave == (self == Round::Shared))
    }

    /// The units of those classes.
    fn window(self, tables: &Tables) -> Range<usize> {
        let members = tables.classes.iter().filter(|class| self.includes(class)).flat_map(|class| class.members);
        let units = members.map(|&member| tables.register(member).units());
        units.reduce(|all, units| all.start.min(units.start)..all.end.max(units.end)).unwrap_or(0..0)
    }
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
        self.rearrange(subtarget, function);
        self.allocate_round(subtarget, function, also_reserved, Round::All, verify)
    }

    /// Reorders instructions and their operands, so that fewer copies are needed.
    fn rearrange(&mut self, subtarget: &Subtarget, function: &mut Function) {
        self.sinker.run(subtarget.tables, function);
        self.commuter.run(subtarget.tables, function);
    }

    /// Replaces each tuple with a value for each of its registers, which the rounds for a wave need.
    pub(crate) fn take_tuples_apart(&mut self, subtarget: &Subtarget, function: &mut Function) {
        self.rearrange(subtarget, function);
        self.dissolver.run(subtarget, function);
    }

    /// Allocates the registers of one round, and leaves the other values and their phis as they are.
    pub(crate) fn allocate_round(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        also_reserved: &[Register],
        round: Round,
        verify: bool,
    ) -> Result<()> {
        let original = verify.then(|| function.clone());
        let engines = &mut self.engines[usize::from(round == Round::Shared)];
        engines.allocate(subtarget, function, also_reserved, round)?;
        Thrift::for_size(function.insts.len()).release(engines);
        original.map_or(Ok(()), |original| checker::check(subtarget, also_reserved, round, &original, function))
    }
}

/// An allocator for each size of set. The narrowest that fits is the quickest.
#[derive(Default)]
struct Engines {
    /// The round that came last, and the number of its units.
    units: Option<(Identity, usize)>,
    narrow: Option<Box<Engine<1>>>,
    middling: Option<Box<Engine<2>>>,
    wide: Option<Box<Engine<4>>>,
}

impl Engines {
    fn allocate(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        also_reserved: &[Register],
        round: Round,
    ) -> Result<()> {
        self.units.take_if(|(known, _)| !known.is(subtarget, round));
        let measure = || (Identity::of(subtarget, round), round.window(subtarget.tables).len());
        match self.units.get_or_insert_with(measure).1 {
            ..=64 => self.narrow.get_or_insert_default().allocate(subtarget, function, also_reserved, round),
            65..=128 => self.middling.get_or_insert_default().allocate(subtarget, function, also_reserved, round),
            _ => self.wide.get_or_insert_default().allocate(subtarget, function, also_reserved, round),
        }
    }
}

/// The allocator for rounds whose units fit in `W` words.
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
    fn allocate(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        also_reserved: &[Register],
        round: Round,
    ) -> Result<()> {
        let Facts { machine, timeline, values, liveness, webs } = &mut self.facts;
        machine.describe(subtarget, &function.needs, also_reserved, round)?;
        timeline.build(subtarget.tables, function);
        values.collect(machine, timeline, function);
        liveness.compute(function, timeline, values);
        webs.build(machine.is_roomy, function, timeline, values, liveness);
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
