//! Frames on a stack that grows upwards, under a stack pointer that the lanes of a wave share. See `docs/kernels.md`.

mod lower;
mod plan;

use std::ops::Range;

use girih_tables::{Register, WaveFrame};

use self::plan::Plan;
use crate::ir::FunctionAttributes;
use crate::mir::{Function, Inst};
use crate::{Result, Subtarget};

/// Plans and writes one frame after another.
#[derive(Default)]
pub(super) struct Framer {
    plan: Plan,
    insts: Vec<Inst>,
    ranges: Vec<Range<u32>>,
}

impl Framer {
    /// Gives an allocated function its frame, and records what it uses.
    pub fn run(
        &mut self,
        subtarget: &Subtarget,
        wave: &'static WaveFrame,
        function: &mut Function,
        attributes: &FunctionAttributes,
    ) -> Result<()> {
        self.plan.make(subtarget, wave, function, attributes)?;
        lower::run(subtarget, wave, function, &self.plan, &mut self.insts, &mut self.ranges)
    }
}

/// The holders that the allocator has to leave alone: those that the largest block has no room for, and the last
/// of the others, through which a shared register can always reach memory.
pub(super) fn reserved(
    subtarget: &Subtarget,
    wave: &WaveFrame,
    attributes: &FunctionAttributes,
) -> impl Iterator<Item = Register> {
    let (tables, transit) = (subtarget.tables, transit_unit(subtarget, wave, attributes));
    let holders = tables.class(wave.holders).members.iter().copied();
    holders.filter(move |&holder| tables.register(holder).first_unit >= transit)
}

/// The unit of the last holder that a function may use.
pub(crate) fn transit_unit(subtarget: &Subtarget, wave: &WaveFrame, attributes: &FunctionAttributes) -> u16 {
    let tables = subtarget.tables;
    let (attribute, default) = wave.threads;
    let given = attributes.strings.get(attribute).and_then(|range| range.rsplit(',').next()?.trim().parse().ok());
    let threads = given.filter(|threads| (1..=default).contains(threads)).unwrap_or(default);
    let holders = tables.class(wave.holders).members;
    let budget = subtarget.evaluate(&wave.budget, |_| threads.into()).clamp(1, holders.len() as i128) as u16;
    holders.iter().map(|&holder| tables.register(holder).first_unit).min().unwrap_or(0) + budget - 1
}
