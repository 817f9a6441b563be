//! How each stop gets its lanes, once it is known which blocks are empty.

use cranelift_entity::EntityRef;
use girih_tables::{Control, Opcode, Tables};
use smallvec::SmallVec;

use super::course::{Course, NEVER, StopId, StopKind};
use crate::ir::Block;
use crate::mir::Function;

/// An index into [`Schedule::masks`].
pub type MaskId = u32;

/// A place at which masks are set up: the end of a block, or the way into the loop that it heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    /// The block's stop.
    pub stop: StopId,
    /// Whether it is the end of the block.
    pub is_end: bool,
}

/// A set of lanes that is kept while the wave runs others.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    /// Where it is first set.
    pub point: Point,
    /// The last stop that reads it.
    pub until: StopId,
    /// Whether it starts empty and collects lanes. Otherwise it is the lanes that were active.
    pub collects: bool,
}

/// Which lanes run at a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// Those that are active when the wave comes there.
    Active,
    /// Whichever are: the wave is about to end.
    Any,
    /// All that were active at an earlier point, from which every way leads here.
    Restored(MaskId),
    /// Those that were active at the branch of this block, and did not take its other side.
    Rest(MaskId, Block),
    /// Those that each edge to it has added to a mask.
    Collected(MaskId),
}

/// What is done at a stop.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Its block.
    pub block: Option<Block>,
    /// Its lanes.
    pub lanes: Lanes,
    /// Where lanes that are sent to it go. That is itself, unless it has nothing to do and is left out.
    pub destination: StopId,
    /// Where the wave goes, likewise.
    pub landing: StopId,
    /// The masks that keep the active lanes on the way into its loop, and at the end of its block.
    kept: [Option<MaskId>; 2],
    /// The point that all its lanes have passed, and whether all that pass it come here.
    anchor: (Point, bool),
}

/// The steps of a function, by stop.
#[derive(Default)]
pub struct Schedule {
    /// The steps.
    pub steps: Vec<Step>,
    /// The masks.
    pub masks: Vec<Mask>,
    /// Their indices, in the order of their points.
    pub by_point: Vec<MaskId>,
    /// The edges so far that may lead beyond the current stop: their sources in order, and their targets.
    open: Vec<(StopId, StopId)>,
}

/// Whether a block ends in a branch on which lanes may disagree.
pub fn diverges(function: &Function, block: Block) -> bool {
    function.insts_of(block).last().is_some_and(|last| last.opcode == Opcode::DIVERGE)
}

/// Whether a block ends in a return.
pub fn returns(tables: &Tables, function: &Function, block: Block) -> bool {
    function.insts_of(block).last().is_some_and(|last| tables.instruction(last.opcode).control == Control::Leaves)
}

/// Where a block sends its lanes.
pub fn targets(tables: &Tables, course: &Course, function: &Function, block: Block) -> SmallVec<[StopId; 2]> {
    let stop = |block: Block| course.by_position[block.index()];
    let successors = function.successors(block).iter().map(|&to| course.target(stop(block), stop(to)));
    successors.chain(returns(tables, function, block).then_some(course.end())).collect()
}

impl Schedule {
    /// Plans a function.
    pub fn make(&mut self, tables: &Tables, course: &Course, function: &Function) {
        self.steps.clear();
        self.steps.extend((0..=course.end()).map(|stop| Step {
            block: None,
            lanes: Lanes::Active,
            destination: stop,
            landing: stop,
            kept: [None; 2],
            anchor: (Point { stop: 0, is_end: true }, true),
        }));
        for (block, &stop) in function.blocks.keys().zip(&course.by_position) {
            self.steps[stop as usize].block = Some(block);
        }
        self.find_anchors(tables, course, function);
        let gathers_at_end = self.leave_out_empty_stops(tables, course, function);

        self.masks.clear();
        for (stop, data) in (0..).zip(&course.stops) {
            self.steps[stop as usize].lanes = match data.kind {
                StopKind::End if !gathers_at_end => Lanes::Active,
                StopKind::End if function.needs.is_kernel => Lanes::Any,
                StopKind::End => self.lanes_of(function, stop),
                _ if data.gathers && !self.is_left_out(stop) => self.lanes_of(function, stop),
                _ => Lanes::Active,
            };
        }
        self.by_point.clear();
        self.by_point.extend(0..self.masks.len() as MaskId);
        self.by_point.sort_by_key(|&mask| self.masks[mask as usize].point);
    }

    /// Whether the wave never comes to a stop.
    pub fn is_left_out(&self, stop: StopId) -> bool {
        self.steps[stop as usize].destination != stop
    }

    fn find_anchors(&mut self, tables: &Tables, course: &Course, function: &Function) {
        self.open.clear();
        for (stop, data) in (0..).zip(&course.stops) {
            while self.open.pop_if(|&mut (_, target)| target <= stop).is_some() {}
            let step = &mut self.steps[stop as usize];
            if data.gathers {
                let dominator = step.block.and_then(|block| function.blocks[block].dominator);
                let above = dominator.map_or(course.cycle_at(stop).first, |block| course.by_position[block.index()]);
                let point = match course.loops_left(above, stop).last() {
                    Some(cycle) => Point { stop: course.cycles[cycle as usize].first, is_end: false },
                    None => Point { stop: above, is_end: true },
                };
                step.anchor = (point, self.open.last().is_none_or(|&(source, _)| source < point.stop));
            }
            let furthest = step.block.and_then(|block| targets(tables, course, function, block).into_iter().max());
            self.open.extend(furthest.map(|target| (stop, target)));
        }
    }

    /// Sends lanes past the blocks that would only pass them on to a stop where they wait, and says whether any wait
    /// for the end.
    fn leave_out_empty_stops(&mut self, tables: &Tables, course: &Course, function: &Function) -> bool {
        let mut gathers_at_end = course.stops[course.end() as usize].gathers;
        for (stop, data) in course.stops.iter().enumerate().rev() {
            let Step { block: Some(block), anchor: (_, is_restored), .. } = self.steps[stop] else { continue };
            let is_empty = function.insts_of(block).len() == usize::from(returns(tables, function, block))
                && function.phis_of(block).is_empty()
                && course.loop_from(stop as StopId).is_none();
            let is_side = matches!(*function.predecessors(block), [from] if diverges(function, from));
            if !is_empty || !data.gathers && !is_side {
                continue;
            }
            let [target] = targets(tables, course, function, block)[..] else { continue };
            let destination = self.steps[target as usize].destination;
            let waits = target == course.end() || course.stops[target as usize].gathers;
            // One edge from a stop that restores its lanes costs less than all the edges to it would.
            if waits && (self.steps[destination as usize].anchor.1 || !(data.gathers && is_restored)) {
                gathers_at_end |= target == course.end();
                let landing = self.steps[target.min(data.awaited) as usize].landing;
                (self.steps[stop].destination, self.steps[stop].landing) = (destination, landing);
            }
        }
        gathers_at_end
    }

    fn lanes_of(&mut self, function: &Function, stop: StopId) -> Lanes {
        let Step { block, anchor: (point, is_restored), .. } = self.steps[stop as usize];
        match block.map(|block| function.predecessors(block)) {
            _ if is_restored => Lanes::Restored(self.keep(point, stop)),
            Some(&[from]) if point.is_end && diverges(function, from) => Lanes::Rest(self.keep(point, stop), from),
            _ => Lanes::Collected(self.add_mask(Mask { point, until: stop, collects: true })),
        }
    }

    /// The mask of the lanes that were active at a point, which is needed until this stop.
    fn keep(&mut self, point: Point, until: StopId) -> MaskId {
        let known = self.steps[point.stop as usize].kept[usize::from(point.is_end)];
        let mask = known.unwrap_or_else(|| self.add_mask(Mask { point, until, collects: false }));
        self.steps[point.stop as usize].kept[usize::from(point.is_end)] = Some(mask);
        self.masks[mask as usize].until = until;
        mask
    }

    fn add_mask(&mut self, mask: Mask) -> MaskId {
        self.masks.push(mask);
        self.masks.len() as MaskId - 1
    }

    /// The masks that are set up at a point.
    pub fn masks_at(&self, point: Point) -> &[MaskId] {
        let point_of = |mask: &MaskId| self.masks[*mask as usize].point;
        let rest = &self.by_point[self.by_point.partition_point(|mask| point_of(mask) < point)..];
        &rest[..rest.iter().take_while(|mask| point_of(mask) == point).count()]
    }

    /// The stop that the wave goes on to if a stop that gathers turns out to have no lanes, unless it must have some.
    pub fn skip_from(&self, course: &Course, stop: StopId) -> Option<StopId> {
        let (awaited, cycle) = (course.stops[stop as usize].awaited, course.cycle_at(stop));
        let around = if course.loop_from(stop).is_some() { &course.cycles[cycle.parent as usize] } else { cycle };
        let others_wait = awaited != NEVER && (awaited <= around.last || around.diverges);
        let is_partial = matches!(self.steps[stop as usize].lanes, Lanes::Rest(..) | Lanes::Collected(_));
        (others_wait && is_partial).then_some(awaited)
    }
}
