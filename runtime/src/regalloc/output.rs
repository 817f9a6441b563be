//! The code that the scan writes, and the choices that wait until all of it is known: stores and spill slots.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use girih_tables::{Opcode, Register, Role};

use super::liveness::hull;
use super::timeline::Pos;
use super::values::Origin;
use super::{Facts, refill, reset};
use crate::Place;
use crate::ir::{Block, SlotData, StackSlot};
use crate::mir::{Function, Inst, Operand, Slot, VReg, slice};

/// A place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The slot of the family with this head, which is not chosen yet.
    Family(VReg),
    /// This slot.
    Slot(StackSlot),
}

/// An occasion to store a value in its family's slot. Only enough of them to cover its reloads are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// It has just been defined.
    Definition,
    /// It is about to leave its register, and has not been stored on the way here.
    Eviction,
    /// It is a phi that has just received an input from outside its family.
    Arrival,
}

/// An instruction to be.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// One of the function's own.
    Keep(Inst),
    /// A copy to the first register from the second.
    Copy(Register, Register),
    /// A load.
    Load(Register, Memory),
    /// A store.
    Store(Register, Memory),
    /// A store that may turn out not to be needed.
    Offer(Register, VReg, Occasion),
    /// A repeat of the definition of a remade value; of any other value, an `UNDEFINED`.
    Remake(Register, VReg),
}

/// What the ways of storing one value cost.
#[derive(Clone, Copy)]
struct Stores {
    at_definition: f32,
    at_evictions: f32,
}

impl Default for Stores {
    fn default() -> Stores {
        Stores { at_definition: f32::INFINITY, at_evictions: 0.0 }
    }
}

/// Values that share a spill slot: a web, or one value alone.
#[derive(Clone, Copy, Default)]
struct Family {
    /// The cost of storing each member as soon as it is computed or arrives, after which phis need no store.
    throughout: f32,
    /// The cost of storing each member in the way that suits it.
    separately: f32,
    /// The first position of an edge that writes the slot, inverted so that the default is the end of time.
    first_edge: Pos,
    last_edge: Pos,
    slot: PackedOption<StackSlot>,
    spilled: bool,
}

/// The allocated code.
#[derive(Default)]
pub struct Output {
    /// The steps of each block by rank, and those of the edge that leaves it.
    pub blocks: Vec<[Range<u32>; 2]>,
    steps: Vec<Step>,
    /// Ranks of blocks, each with that of a successor whose steps may go before its branch.
    hoists: Vec<(usize, usize)>,
    /// The steps that go before each block's branch, by rank.
    hoisted: Vec<[Range<u32>; 2]>,
    stores: SecondaryMap<VReg, Stores>,
    families: SecondaryMap<VReg, Family>,
    evicted: Vec<VReg>,
    /// The heads of the families that need slots, with the first and last position of the need.
    spilled: Vec<(Pos, Pos, VReg)>,
    slots_in_use: BinaryHeap<Reverse<(Pos, StackSlot, usize)>>,
    free_slots: Vec<(SlotData, Vec<StackSlot>)>,
    shares_slots: bool,
    insts: Vec<Inst>,
}

impl Output {
    /// Makes ready for a function.
    pub fn begin<const W: usize>(&mut self, facts: &Facts<W>, function: &Function) {
        refill(&mut self.blocks, facts.timeline.spans.len(), [0..0, 0..0]);
        self.steps.clear();
        self.hoists.clear();
        reset(&mut self.stores, facts.values.all.len());
        reset(&mut self.families, facts.values.all.len());
        self.evicted.clear();
        self.spilled.clear();
        self.shares_slots = !function.needs.returns_twice;
    }

    /// The number of steps so far.
    #[inline]
    pub fn len(&self) -> u32 {
        self.steps.len() as u32
    }

    /// The head of a value's family.
    #[inline]
    pub fn family<const W: usize>(&self, facts: &Facts<W>, vreg: VReg) -> VReg {
        facts.webs.leader(vreg).filter(|_| self.shares_slots).unwrap_or(vreg)
    }

    /// Adds a step other than an offer.
    #[inline]
    pub fn push(&mut self, step: Step) {
        if let Step::Load(_, Memory::Family(head)) | Step::Store(_, Memory::Family(head)) = step {
            self.need_slot(head);
        }
        self.steps.push(step);
    }

    /// Adds a store that may be left out, and that costs this much if it is not.
    pub fn offer<const W: usize>(
        &mut self,
        facts: &Facts<W>,
        from: Register,
        vreg: VReg,
        occasion: Occasion,
        cost: f32,
    ) {
        let head = self.family(facts, vreg);
        match occasion {
            Occasion::Eviction => {
                if self.stores[vreg].at_evictions == 0.0 {
                    self.evicted.push(vreg);
                }
                self.stores[vreg].at_evictions += cost;
                self.need_slot(head);
            }
            Occasion::Definition => self.stores[vreg].at_definition = cost,
            Occasion::Arrival => {}
        }
        if keeps_slot_current(facts, vreg, occasion) {
            self.families[head].throughout += cost;
        }
        self.steps.push(Step::Offer(from, vreg, occasion));
    }

    /// Notes that the edge at a position may write a family's slot, although no member is live there.
    pub fn touch(&mut self, head: VReg, pos: Pos) {
        let family = &mut self.families[head];
        family.first_edge = family.first_edge.max(!pos);
        family.last_edge = family.last_edge.max(pos);
    }

    /// The steps of the block with this rank.
    #[inline]
    pub fn steps_of(&self, rank: usize) -> impl Iterator<Item = Step> {
        self.blocks[rank].iter().flat_map(|range| slice(&self.steps, range)).copied()
    }

    /// Lets the steps of an edge go before the branch that leads to it, unless one turns out to be a store.
    pub fn propose_hoist(&mut self, branch: usize, edge: usize) {
        self.hoists.push((branch, edge));
    }

    fn need_slot(&mut self, head: VReg) {
        if !std::mem::replace(&mut self.families[head].spilled, true) {
            self.spilled.push((0, 0, head));
        }
    }

    /// Replaces the function's instructions with the steps.
    pub fn finish<const W: usize>(&mut self, facts: &Facts<W>, function: &mut Function) {
        for &vreg in &self.evicted {
            let (head, stores) = (self.family(facts, vreg), self.stores[vreg]);
            self.families[head].separately += stores.at_definition.min(stores.at_evictions);
        }
        self.assign_slots(facts, function);
        refill(&mut self.hoisted, self.blocks.len(), [0..0, 0..0]);
        for &(branch, edge) in &self.hoists {
            if !self
                .steps_of(edge)
                .any(|step| matches!(step, Step::Offer(_, vreg, occasion) if self.accepts(facts, vreg, occasion)))
            {
                self.hoisted[branch] = std::mem::take(&mut self.blocks[edge]);
            }
        }

        let mut insts = std::mem::take(&mut self.insts);
        insts.clear();
        let mut phis = 0;
        for block in function.blocks.keys() {
            let start = insts.len() as u32;
            let mut place = function.insts_of(block).first().map_or(Place::default(), |first| first.place);
            let rank = facts.timeline.rank(block);
            for range in self.blocks[rank].iter().filter(|range| !range.is_empty()) {
                for &step in slice(&self.steps, range) {
                    match step {
                        Step::Keep(inst) => {
                            place = inst.place;
                            insts.push(inst);
                        }
                        Step::Offer(_, vreg, _) if !self.families[self.family(facts, vreg)].spilled => {}
                        _ => {
                            if let Some(inst) = self.realize(facts, function, step, place) {
                                insts.push(inst);
                            }
                        }
                    }
                }
            }
            for range in self.hoisted[rank].iter().filter(|range| !range.is_empty()) {
                for &step in slice(&self.steps, range) {
                    if let Some(inst) = self.realize(facts, function, step, place) {
                        insts.insert(insts.len() - 1, inst);
                    }
                }
            }
            function.blocks[block].insts = start..insts.len() as u32;
            phis += keep_virtual_phis(facts, function, block);
        }
        if phis == 0 {
            function.phis.clear();
            function.phi_inputs.clear();
        }
        self.insts = std::mem::replace(&mut function.insts, insts);
    }

    /// Gives each family that needs one a slot that no other needs between its first position and its last.
    fn assign_slots<const W: usize>(&mut self, facts: &Facts<W>, function: &mut Function) {
        for (first, last, head) in &mut self.spilled {
            let (life, family) = (hull(facts.webs.segments(&facts.liveness, *head)), self.families[*head]);
            (*first, *last) = (life.start.min(!family.first_edge), life.end.max(family.last_edge));
        }
        self.spilled.sort_unstable();
        self.slots_in_use.clear();
        self.free_slots.iter_mut().for_each(|(_, slots)| slots.clear());
        for &(first, last, head) in &self.spilled {
            while let Some(&Reverse((end, slot, pool))) = self.slots_in_use.peek()
                && end < first
                && self.shares_slots
            {
                self.slots_in_use.pop();
                self.free_slots[pool].1.push(slot);
            }
            let data = facts.machine[facts.values[head].class].slot;
            let pool = self.free_slots.iter().position(|(kind, _)| *kind == data).unwrap_or_else(|| {
                self.free_slots.push((data, Vec::new()));
                self.free_slots.len() - 1
            });
            let slot = self.free_slots[pool].1.pop().unwrap_or_else(|| function.slots.push(Slot::Spill(data)));
            self.slots_in_use.push(Reverse((last, slot, pool)));
            self.families[head].slot = slot.into();
        }
    }

    /// Whether an offered store is one of the cheapest set that suffices.
    fn accepts<const W: usize>(&self, facts: &Facts<W>, vreg: VReg, occasion: Occasion) -> bool {
        let (family, stores) = (&self.families[self.family(facts, vreg)], self.stores[vreg]);
        if family.throughout < family.separately && facts.webs.leader(vreg).is_some() {
            return keeps_slot_current(facts, vreg, occasion);
        }
        occasion == if stores.at_definition <= stores.at_evictions { Occasion::Definition } else { Occasion::Eviction }
    }

    fn realize<const W: usize>(
        &self,
        facts: &Facts<W>,
        function: &mut Function,
        step: Step,
        place: Place,
    ) -> Option<Inst> {
        let slot = |memory| match memory {
            Memory::Family(head) => Operand::Slot(self.families[head].slot.unwrap()),
            Memory::Slot(slot) => Operand::Slot(slot),
        };
        let (read, write) = (|from| Operand::Register(from, Role::Use), |to| Operand::Register(to, Role::Def));
        Some(match step {
            Step::Keep(inst) => inst,
            Step::Copy(to, from) => function.make(Opcode::COPY, [write(to), read(from)], place),
            Step::Load(to, memory) => function.make(Opcode::RELOAD, [write(to), slot(memory)], place),
            Step::Store(from, memory) => function.make(Opcode::SPILL, [read(from), slot(memory)], place),
            Step::Offer(from, vreg, occasion) if self.accepts(facts, vreg, occasion) => {
                function.make(Opcode::SPILL, [read(from), slot(Memory::Family(self.family(facts, vreg)))], place)
            }
            Step::Offer(..) => return None,
            Step::Remake(to, vreg) => match facts.values[vreg].origin {
                Origin::Remade(index) => repeat(function, function.insts[index as usize], to),
                _ => function.make(Opcode::UNDEFINED, [write(to)], place),
            },
        })
    }
}

/// Whether a store is one of those that keep a family's slot equal to its live member at all times.
fn keeps_slot_current<const W: usize>(facts: &Facts<W>, vreg: VReg, occasion: Occasion) -> bool {
    let is_phi = matches!(facts.values[vreg].origin, Origin::Phi(_));
    occasion == if is_phi { Occasion::Arrival } else { Occasion::Definition }
}

/// A copy of an instruction that writes its one output to this register.
fn repeat(function: &mut Function, inst: Inst, to: Register) -> Inst {
    let copy = function.duplicate(inst);
    for operand in function.operands_of_mut(copy) {
        if let Operand::Virtual { role, .. } = *operand {
            *operand = Operand::Register(to, role);
        }
    }
    copy
}

/// Drops a block's phis but for those of the classes that are skipped, and counts them.
fn keep_virtual_phis<const W: usize>(facts: &Facts<W>, function: &mut Function, block: Block) -> u32 {
    let Range { start, end } = function.blocks[block].phis;
    let mut kept = start;
    for index in start..end {
        let phi = function.phis[index as usize];
        if facts.machine[function.vregs[phi.result]].is_skipped {
            function.phis[kept as usize] = phi;
            kept += 1;
        }
    }
    function.blocks[block].phis = if kept == start { 0..0 } else { start..kept };
    kept - start
}
