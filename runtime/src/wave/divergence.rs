//! Which values differ between the lanes of a wave, and where lanes wait for each other.
//!
//! Each depends on the other, so one walk along the course finds both. It keeps the set of stops for which lanes may be
//! waiting. The wave may not pass one of those, so an edge that would is *deferred*: its lanes wait too. Any other edge
//! is a real jump, and the phis at its end are as uniform as their inputs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use girih_tables::{MAX_SLOTS, Op, Pattern, RegisterBank, Role, Sharing, Type, Uniformity};

use super::course::{NEVER, StopId, StopKind};
use super::escapes::Escapes;
use crate::Context;
use crate::dag::{Dag, FLOATING, Matcher, NO_VALUE, Spread};
use crate::ir::{Block, Node, Value};
use crate::mir::{Constraint, Operand};

/// How many times a nest of loops is walked before all in it that could diverge is taken to.
const MOST_ROUNDS: usize = 6;

/// The buffers of the analysis.
#[derive(Default)]
pub struct Analysis {
    awaited: BinaryHeap<Reverse<StopId>>,
    escapes: Escapes,
}

struct Walk<'a> {
    context: &'a Context<'a>,
    dag: &'a mut Dag,
    awaited: &'a mut BinaryHeap<Reverse<StopId>>,
    slots: [Value; MAX_SLOTS],
    /// Whether something has been found that the stops before it depend on.
    is_stale: bool,
    /// Whether some value is used outside a loop that lanes leave at different times.
    has_escapes: bool,
}

impl Analysis {
    /// Gives each node its spread, and completes the course.
    pub fn run(&mut self, context: &Context, dag: &mut Dag) {
        self.awaited.clear();
        let (awaited, slots) = (&mut self.awaited, [NO_VALUE; MAX_SLOTS]);
        let mut walk = Walk { context, dag, awaited, slots, is_stale: false, has_escapes: false };
        let mut next = 0;
        while next <= walk.dag.course.end() {
            let last = walk.dag.course.loop_from(next).map_or(next, |cycle| cycle.last);
            walk.settle(next..=last);
            next = last + 1;
        }
        if walk.has_escapes {
            self.escapes.run(dag);
        }
    }
}

impl Walk<'_> {
    /// Walks one stop, or one nest of loops until nothing changes.
    fn settle(&mut self, stops: RangeInclusive<StopId>) {
        let mut on_entry = None;
        for round in 1.. {
            self.is_stale = false;
            stops.clone().for_each(|stop| self.visit(stop));
            // Later rounds also find the lanes that have left the nest waiting, which on the way in they are not.
            let awaited = &mut self.dag.course.stops[*stops.start() as usize].awaited;
            *awaited = *on_entry.get_or_insert(*awaited);
            if !self.is_stale {
                return;
            }
            if round == MOST_ROUNDS {
                stops.clone().for_each(|stop| self.assume_the_worst(stop));
            }
        }
    }

    fn assume_the_worst(&mut self, stop: StopId) {
        let course = &mut self.dag.course;
        let this = course.stops[stop as usize];
        match this.kind {
            StopKind::Repeat => course.stops[stop as usize].gathers = true,
            StopKind::Block(block) => {
                for way in 0..self.dag.graph.edges(block).len() {
                    self.leave_loops(stop, self.dag.course.stop_of(self.dag.graph.edges(block)[way].to));
                }
            }
            StopKind::End => {}
        }
    }

    fn first_awaited(&self) -> StopId {
        self.awaited.peek().map_or(NEVER, |first| first.0)
    }

    fn visit(&mut self, stop: StopId) {
        while self.first_awaited() <= stop {
            self.awaited.pop();
        }
        self.dag.course.stops[stop as usize].awaited = self.first_awaited();
        let awaited = self.dag.course.awaited_within(stop);
        if awaited < self.first_awaited() {
            self.wait_for(awaited);
        }
        match self.dag.course.stops[stop as usize].kind {
            StopKind::Block(block) => {
                for index in self.dag.graph.blocks[block].nodes.clone() {
                    self.update(self.dag.schedule[index as usize], block);
                }
                self.branch(stop, block, awaited);
            }
            StopKind::Repeat => self.revisit_phis(self.dag.course.cycle_at(stop).first),
            StopKind::End => {}
        }
    }

    /// Looks again at the phis of a header, now that all their inputs are known.
    fn revisit_phis(&mut self, header: StopId) {
        let StopKind::Block(block) = self.dag.course.stops[header as usize].kind else { return };
        for index in self.dag.graph.blocks[block].nodes.clone() {
            let phi = self.dag.schedule[index as usize];
            if self.dag.graph[phi].op != Op::PHI {
                break;
            }
            let before = self.dag.notes[phi].spread;
            self.is_stale |= self.update(phi, block) != before;
        }
    }

    fn wait_for(&mut self, stop: StopId) {
        self.dag.course.stops[stop as usize].gathers = true;
        self.awaited.push(Reverse(stop));
    }

    /// Sends the lanes of a block along its edges.
    fn branch(&mut self, stop: StopId, block: Block, awaited: StopId) {
        let terminator = self.dag.terminator(block);
        let op = self.dag.graph[terminator].op;
        let diverges = op == Op::BRCOND && self.spread_at(self.dag.operands(terminator)[0], block) == Spread::Divergent;
        if op == Op::RET && awaited != NEVER {
            self.wait_for(self.dag.course.end());
        }
        for way in 0..self.dag.graph.edges(block).len() {
            let course = &self.dag.course;
            let target = course.target(stop, course.stop_of(self.dag.graph.edges(block)[way].to));
            if target > awaited || diverges && target != stop + 1 {
                self.wait_for(target);
                self.leave_loops(stop, target);
            }
        }
    }

    /// Notes that some lanes go from one stop to another while the wave does not.
    fn leave_loops(&mut self, from: StopId, to: StopId) {
        let course = &mut self.dag.course;
        let mut index = course.stops[from as usize].cycle;
        while let cycle = &mut course.cycles[index as usize]
            && to > cycle.last
        {
            self.is_stale |= !std::mem::replace(&mut cycle.diverges, true);
            index = cycle.parent;
        }
    }

    /// The spread of a value as a block sees it. That of one which has not been visited is the least.
    #[inline]
    fn spread_at(&mut self, value: Value, block: Block) -> Spread {
        let note = self.dag.notes[value];
        match note.spread {
            Spread::Unknown if note.home == FLOATING => self.update(value, FLOATING),
            Spread::Unknown => Spread::Scalar,
            _ if note.home != block && note.home != FLOATING && self.dag.course.escapes(note.home, block) => {
                self.has_escapes = true;
                Spread::Divergent
            }
            spread => spread,
        }
    }

    /// Finds the spread of a node, which never falls below what it was.
    fn update(&mut self, value: Value, block: Block) -> Spread {
        let (node, before) = (self.dag.graph[value], self.dag.notes[value].spread);
        let mut inputs = Spread::Scalar;
        for index in 0..self.dag.operands(value).len() {
            let user = if node.op == Op::PHI { self.dag.reader_of(block, index) } else { block };
            inputs = inputs.max(self.spread_at(self.dag.operands(value)[index], user));
        }
        let spread = match node.op {
            _ if node.floats() => Spread::Scalar,
            Op::PHI if self.dag.course.merges_lanes(block) => Spread::Divergent,
            // Its instruction has given it the spread of its register.
            Op::RESULT if self.dag.operands(value).first().is_none_or(|&it| self.dag.site_of(it).is_some()) => {
                before.min(Spread::Divergent)
            }
            Op::PHI | Op::FREEZE | Op::RESULT => inputs,
            Op::STACK_POINTER | Op::FRAME_POINTER => Spread::Scalar,
            _ if self.bind_outputs(value) || node.ty == Type::NONE => Spread::Divergent,
            _ if self.differs(&node, inputs) => Spread::Divergent,
            _ if node.ty == Type::I1 || self.has_scalar_pattern(value, inputs) => Spread::Scalar,
            _ => Spread::Uniform,
        };
        let spread = if before == Spread::Unknown { spread } else { spread.max(before) };
        self.dag.notes[value].spread = spread;
        spread
    }

    /// Gives the values that a node leaves in particular registers the spread of those, and says if it is such a node.
    fn bind_outputs(&mut self, value: Value) -> bool {
        let Some(site) = self.dag.site_of(value) else { return false };
        let subtarget = self.context.subtarget;
        for index in site {
            if let Operand::Virtual { vreg, role, constraint } = self.dag.bindings[index as usize]
                && role != Role::Use
            {
                let is_shared = match constraint {
                    Constraint::Fixed(register) => subtarget.is_shared(register),
                    Constraint::Class(class) => subtarget.tables.class(class).per_wave,
                };
                let output = Value::from_u32(vreg.as_u32());
                let is_scalar = is_shared && self.dag.ty(output) != Type::I1;
                self.dag.notes[output].spread = if is_scalar { Spread::Scalar } else { Spread::Divergent };
            }
        }
        true
    }

    fn differs(&self, node: &Node, inputs: Spread) -> bool {
        let tables = self.context.subtarget.tables;
        let info = tables.op(node.op);
        // An address in the default space may be one in any other.
        let is_private = |space: u8| match space {
            0 => tables.spaces.iter().any(|space| space.sharing == Sharing::Thread),
            _ => tables.spaces[usize::from(space)].sharing == Sharing::Thread,
        };
        match info.uniformity {
            Uniformity::Always => false,
            Uniformity::Never => true,
            Uniformity::Inherited => {
                inputs == Spread::Divergent
                    || node.memory != Type::NONE && info.accesses > 0 && is_private(node.accesses[0].space)
            }
        }
    }

    /// Whether selection will find a way to compute a uniform node in shared registers. Only the code's quality
    /// depends on the answer, as a uniform value can be copied either way.
    fn has_scalar_pattern(&mut self, value: Value, inputs: Spread) -> bool {
        self.dag.notes[value].spread = Spread::Uniform;
        let (matcher, patterns) = (Matcher::new(self.dag, self.context), self.context.subtarget.tables.plan.patterns);
        let is_shared =
            |pattern: &&Pattern| pattern.bank.map_or(inputs == Spread::Scalar, |it| it != RegisterBank::Lane);
        let checks_of = |rule| Some(&patterns[usize::from(rule)]).filter(is_shared).map(|pattern| pattern.checks);
        let candidates = matcher.case(self.dag.notes[value].case).patterns;
        matcher.first_match(value, candidates, checks_of, &mut self.slots).is_some()
    }
}
