//! Webs: values that are never live together, and that phis and ties make it worth keeping in one place.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::liveness::{Liveness, Segment, overlapping};
use super::refill;
use super::timeline::{Entrance, Pos, Timeline};
use super::values::{Origin, Value, Values};
use crate::mir::{Function, VReg};

/// How many segments merging may visit for each position, which keeps it linear.
const FUEL_PER_POSITION: usize = 256;

/// The longest life, in positions, for which the scan can see that a register is nobody's home.
const LONGEST_UNPLANNED: Pos = 40;

/// A wish that two values share a register. The least is granted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Affinity {
    /// The bits of its frequency, inverted.
    rarity: u32,
    /// Where the second value is defined.
    def: Pos,
    values: [VReg; 2],
}

/// The webs of the values that outlive their blocks or cross calls. Other values are in none.
///
/// A web is named by one of its members, its *leader*.
#[derive(Default)]
pub struct Webs {
    leaders: PrimaryMap<VReg, PackedOption<VReg>>,
    /// The index in `lists` of each leader's segments, plus one; or zero while it is alone.
    list_of: SecondaryMap<VReg, u32>,
    lists: Vec<Vec<Segment>>,
    lists_used: usize,
    affinities: Vec<Affinity>,
    fuel: usize,
}

impl Webs {
    /// Forms the webs. On a machine that `is_roomy`, a value that merely lasts long gets one too, and so a home.
    pub fn build(
        &mut self,
        is_roomy: bool,
        function: &Function,
        timeline: &Timeline,
        values: &Values,
        liveness: &Liveness,
    ) {
        self.list_of.clear();
        self.lists_used = 0;
        self.affinities.clear();
        self.fuel = FUEL_PER_POSITION * timeline.len();
        let lasts = |value: &Value| {
            let is_long = || value.is_part || values.uses[value.last_use as usize].pos - value.def > LONGEST_UNPLANNED;
            let leaves = value.travels | value.feeds_phi | value.crosses_call | matches!(value.origin, Origin::Phi(_));
            (leaves | (is_roomy && is_long())) & value.is_used() & (value.origin != Origin::Undefined)
        };
        self.leaders.clear();
        self.leaders.extend(values.all.iter().map(|(vreg, value)| lasts(value).then_some(vreg).into()));
        self.find_affinities(function, timeline, values);
        self.affinities.sort_unstable();
        for index in 0..self.affinities.len() {
            let [a, b] = self.affinities[index].values.map(|vreg| self.leader(vreg).unwrap_or(vreg));
            if a != b {
                self.merge(liveness, a, b);
            }
        }
    }

    fn find_affinities(&mut self, function: &Function, timeline: &Timeline, values: &Values) {
        let mut wish = |frequency: f32, a: VReg, b: VReg| {
            if values[a].is_used() && !values[b].is_remade() && values[a].class == values[b].class {
                self.affinities.push(Affinity { rarity: !frequency.to_bits(), def: values[b].def, values: [a, b] });
            }
        };
        for span in timeline.spans.iter().filter(|span| span.entrance == Entrance::Join) {
            for phi in function.phis_of(span.block).iter().filter(|phi| values[phi.result].origin != Origin::Ignored) {
                let inputs = &function.phi_inputs[phi.inputs as usize..];
                for (&predecessor, &input) in function.predecessors(span.block).iter().zip(inputs) {
                    if let Some(input) = input {
                        wish(timeline.span(predecessor).frequency, phi.result, input);
                    }
                }
            }
        }
        // Backwards, so that a chain of ties that ends in a web joins it whole.
        for &(output, input) in values.ties.iter().rev() {
            if self.leaders[output].is_some() && values[input].origin != Origin::Ignored && !values[input].is_remade() {
                self.leaders[input] = input.into();
                wish(timeline.frequency_at(values[output].def), output, input);
            }
        }
    }

    /// Joins two webs, unless they are live together.
    fn merge(&mut self, liveness: &Liveness, mut kept: VReg, mut joining: VReg) {
        if self.segments(liveness, kept).len() < self.segments(liveness, joining).len() {
            (kept, joining) = (joining, kept);
        }
        let (large, small) = (self.segments(liveness, kept), self.segments(liveness, joining));
        if self.fuel < small.len() {
            return;
        }
        let clash = small.iter().position(|segment| !overlapping(large, &(segment.start..segment.end)).is_empty());
        self.fuel -= clash.unwrap_or(small.len());
        if clash.is_some() {
            return;
        }
        let index = self.own_list(liveness, kept);
        let mut list = std::mem::take(&mut self.lists[index]);
        let small = match self.list_of[joining] {
            0 => liveness.of(joining),
            other => &self.lists[other as usize - 1],
        };
        let mut unmoved = list.len();
        list.extend_from_slice(small);
        for (earlier, segment) in small.iter().enumerate().rev() {
            let at = list[..unmoved].partition_point(|other| other.start < segment.start);
            list.copy_within(at..unmoved, at + earlier + 1);
            list[at + earlier] = *segment;
            unmoved = at;
            self.leaders[segment.vreg] = kept.into();
        }
        self.fuel = self.fuel.saturating_sub((list.len() - unmoved) / 4);
        self.lists[index] = list;
    }

    /// The index of a list that has a leader's segments and may be changed.
    fn own_list(&mut self, liveness: &Liveness, leader: VReg) -> usize {
        if self.list_of[leader] == 0 {
            self.lists.resize_with(self.lists.len().max(self.lists_used + 1), Vec::new);
            liveness.of(leader).clone_into(&mut self.lists[self.lists_used]);
            self.lists_used += 1;
            self.list_of[leader] = self.lists_used as u32;
        }
        self.list_of[leader] as usize - 1
    }

    /// The leaders, in order.
    pub fn leaders(&self, all: &mut Vec<VReg>) {
        // Whether a value leads cannot be foreseen, so this has no branch on it.
        refill(all, self.leaders.len() + 1, VReg::from_u32(0));
        let mut count = 0;
        for (vreg, &leader) in &self.leaders {
            all[count] = vreg;
            count += usize::from(leader == vreg.into());
        }
        all.truncate(count);
    }

    /// The leader of a value's web.
    #[inline]
    pub fn leader(&self, vreg: VReg) -> Option<VReg> {
        self.leaders[vreg].expand()
    }

    /// The segments of all the members of a leader's web, in order.
    #[inline]
    pub fn segments<'a>(&'a self, liveness: &'a Liveness, leader: VReg) -> &'a [Segment] {
        match self.list_of[leader] {
            0 => liveness.of(leader),
            list => &self.lists[list as usize - 1],
        }
    }
}
