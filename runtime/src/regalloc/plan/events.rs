//! What each web stands to gain from a register.

use std::ops::Range;

use girih_tables::ClassId;

use super::Planner;
use crate::mir::{Function, VReg};
use crate::regalloc::Facts;
use crate::regalloc::timeline::Pos;
use crate::regalloc::units::Unit;
use crate::regalloc::values::Origin;

/// The cost of a copy or another simple instruction, where a load or a store costs one.
pub const MOVE: f32 = 0.8;

/// The share of a reload that a use costs when the value was in a register earlier in the block.
const REPEAT: f32 = 0.1;

/// The cost of a reload on a machine with registers to spare.
const SLOW_MEMORY: f32 = 16.0;

/// The cost of reloading a value that cannot be, which puts it ahead of every other.
const IMPOSSIBLE: f32 = 1e12;

/// A definition or a use.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// The position at which the value has to be live for it.
    pub pos: Pos,
    /// What it costs if the web is in memory.
    pub weight: f32,
    /// The register that it asks for.
    pub fixed: Option<Unit>,
    /// Whether it is a definition.
    pub defines: bool,
    /// Whether it needs a register even if the web is in memory.
    pub needs_register: bool,
}

/// A web that wants a register.
pub struct Candidate {
    /// Its leader.
    pub leader: VReg,
    /// Its class.
    pub class: ClassId,
    /// The range of its events, which are in order.
    pub events: Range<u32>,
    /// What it costs to get it back into a register.
    pub reload: f32,
    /// What a register from its definition on costs, beyond memory: a remade value is otherwise not computed there.
    pub creation: f32,
    /// Webs choose in descending order of this.
    pub priority: f32,
}

impl Planner {
    /// Lists the webs and their events.
    pub(super) fn find_candidates<const W: usize>(&mut self, facts: &Facts<W>, function: &Function) {
        let Facts { machine, timeline, values, liveness, webs } = facts;
        self.candidates.clear();
        self.events.clear();
        webs.leaders(&mut self.leaders);
        for index in 0..self.leaders.len() {
            let (leader, value) = (self.leaders[index], &values[self.leaders[index]]);
            let reload = match value.origin {
                Origin::Remade(inst) => {
                    let info = machine.tables().instruction(function.insts[inst as usize].opcode);
                    MOVE * info.expansion.len().max(1) as f32
                }
                _ if !machine[value.class].info.copyable => IMPOSSIBLE,
                _ if machine.is_roomy => SLOW_MEMORY,
                _ => 1.0,
            };
            let first = self.events.len();
            let mut work = 0.0;
            for segment in webs.segments(liveness, leader) {
                work += timeline.work_between(segment.start, segment.end);
                if (segment.start..segment.end).contains(&values[segment.vreg].def) {
                    self.add_events(facts, function, segment.vreg, reload);
                }
            }
            let events = &mut self.events[first..];
            events.sort_unstable_by_key(|event| event.pos);
            let gain: f32 = events.iter().map(|event| event.weight).sum();
            self.candidates.push(Candidate {
                leader,
                class: value.class,
                events: first as u32..self.events.len() as u32,
                reload,
                creation: if value.is_remade() { reload * timeline.frequency_at(value.def) } else { 0.0 },
                priority: gain / (work + gain).max(f32::MIN_POSITIVE).sqrt().sqrt(),
            });
        }
    }

    fn add_events<const W: usize>(&mut self, facts: &Facts<W>, function: &Function, vreg: VReg, reload: f32) {
        let Facts { timeline, values, webs, .. } = facts;
        let value = &values[vreg];
        let definition = Event { pos: value.def, weight: 0.0, fixed: value.fixed, defines: true, needs_register: true };
        // The position of the last event that left the value in a register.
        let mut held = None;
        match value.origin {
            Origin::Remade(_) => {}
            Origin::Phi(inputs) => {
                let edges = function.predecessors(timeline.span_at(value.def).block).iter();
                let foreign = edges
                    .zip(&function.phi_inputs[inputs as usize..])
                    .filter(|(_, input)| input.is_some_and(|input| webs.leader(input) != webs.leader(vreg)));
                let weight = foreign.map(|(&from, _)| timeline.span(from).frequency * MOVE).sum::<f32>().abs();
                self.events.push(Event { weight, needs_register: false, ..definition });
            }
            _ => {
                self.events.push(Event { weight: timeline.frequency_at(value.def), ..definition });
                held = Some(value.def);
            }
        }
        for each in values.uses_from(value.first_use) {
            let span = timeline.span_at(each.pos);
            if each.pos == span.exit {
                continue;
            }
            let repeats = held.is_some_and(|held| held >= span.header && timeline.calls_between(held, each.pos) == 0.0);
            let share = if repeats && each.fixed().is_none() { REPEAT } else { 1.0 };
            let (pos, weight) = (each.pos - 1, span.frequency * reload * share);
            self.events.push(Event { pos, weight, fixed: each.fixed(), defines: false, needs_register: true });
            held = Some(pos);
        }
    }
}
