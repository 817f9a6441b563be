//! Choosing a pattern for each node that is needed.

use cranelift_entity::EntityRef;
use girih_tables::{Check, Effect, MAX_SLOTS, Op, Pattern, Source, Type};

use super::{Selection, demand};
use crate::dag::{FLOATING, Matcher, NO_VALUE, effect_of};
use crate::ir::{Block, Node, Value};

/// The slots of a pattern while it is matched.
type Slots = [Value; MAX_SLOTS];

impl Selection<'_> {
    /// Marks what effects depend on, and counts each node's live users.
    pub(super) fn find_live_nodes(&mut self) {
        let (dag, buffers) = (&mut *self.dag, &mut *self.buffers);
        for &block in &dag.cfg.order {
            for &value in crate::mir::slice(&dag.schedule, &dag.graph.blocks[block].nodes) {
                if effect_of(self.tables, &dag.graph[value]) >= Effect::Writes {
                    buffers.values[value.index()].is_live = true;
                    dag.notes[value].uses = 0;
                    buffers.open.push(value);
                }
            }
        }
        while let Some(user) = buffers.open.pop() {
            for &operand in dag.graph.operands(&dag.graph[user]) {
                let uses = &mut dag.notes[operand].uses;
                if std::mem::replace(&mut buffers.values[operand.index()].is_live, true) {
                    *uses = uses.saturating_add(1);
                } else {
                    *uses = 1;
                    buffers.open.push(operand);
                }
            }
        }
    }

    /// Visits every user before what it uses. A phi's operands are wanted at the ends of its predecessors.
    pub(super) fn cover(&mut self) {
        let mut slots = [NO_VALUE; MAX_SLOTS];
        for position in 0..self.dag.cfg.order.len() {
            self.want_phi_operands(self.dag.cfg.order[position]);
        }
        for position in (0..self.dag.cfg.order.len()).rev() {
            let block = self.dag.cfg.order[position];
            for index in self.dag.graph.blocks[block].nodes.clone().rev() {
                let value = self.dag.schedule[index as usize];
                let (choice, node) = (self.buffers.values[value.index()], &self.dag.graph[value]);
                if !choice.is_live || node.op == Op::PHI {
                    continue;
                }
                let effect = effect_of(self.tables, node);
                if choice.wanted_in == FLOATING && effect < Effect::Writes {
                    continue;
                }
                if effect <= Effect::Traps && node.op != Op::RESULT {
                    self.sink(value, block, choice.wanted_in);
                }
                self.cover_node(value, &mut slots);
                if effect != Effect::Terminates {
                    self.buffers.selected.push(value);
                }
            }
        }
    }

    fn want_phi_operands(&mut self, block: Block) {
        for index in self.dag.graph.blocks[block].nodes.clone() {
            let phi = self.dag.schedule[index as usize];
            if self.dag.graph[phi].op != Op::PHI {
                break;
            }
            if self.choice(phi).is_live {
                for way in 0..self.dag.operands(phi).len() {
                    self.want(self.dag.operands(phi)[way], self.dag.cfg.predecessors(block)[way], Matcher::ALL_BITS);
                }
            }
        }
    }

    #[inline]
    fn cover_node(&mut self, value: Value, slots: &mut Slots) {
        let (node, home) = (self.dag.graph[value], self.dag.notes[value].home);
        let demanded = self.choice(value).demanded;
        let mut first_plain = 0;
        match node.op {
            Op::BR | Op::UNREACHABLE | Op::PARAM | Op::RESULT | Op::INLINE_ASM | Op::FREEZE => {}
            Op::STACK_POINTER | Op::SET_STACK_POINTER | Op::FRAME_POINTER => {}
            Op::FORK => {
                let branch = self.add_node(Node::new(Op::BRCOND, Type::NONE), &[self.dag.operands(value)[0]]);
                self.choose_pattern(value, branch, home, slots);
                first_plain = 1;
            }
            _ => {
                self.choose_pattern(value, value, home, slots);
                first_plain = self.tables.op(node.op).operands.len();
            }
        }
        for index in first_plain..self.dag.operands(value).len() {
            self.want(self.dag.operands(value)[index], home, demand::of_operand(self.dag, &node, index, demanded));
        }
    }

    /// The best pattern for a node. The checker has shown that there is one.
    #[inline]
    pub(super) fn best_pattern(&self, matcher: &Matcher, root: Value, slots: &mut [Value]) -> u16 {
        matcher.bind_root(root, slots);
        let (candidates, patterns) = (matcher.case(self.dag.notes[root].case).patterns, self.tables.plan.patterns);
        let best = matcher.first_match(candidates, |rule| patterns[usize::from(rule)].checks, slots);
        best.unwrap_or_else(|| unreachable!("a pattern covers every native case, and so {:?}", self.dag.graph[root]))
    }

    /// Matches `root` on behalf of `value`, and asks for the registers that the pattern reads.
    #[inline]
    fn choose_pattern(&mut self, value: Value, root: Value, home: Block, slots: &mut Slots) {
        let mut matcher = Matcher::new(self.dag, self.context);
        if self.buffers.values[root.index()].wanted_in != FLOATING {
            matcher.demanded = self.buffers.values[root.index()].demanded;
        }
        let rule = self.best_pattern(&matcher, root, slots);
        let pattern = &self.tables.plan.patterns[usize::from(rule)];
        let mut demands = [Matcher::ALL_BITS; MAX_SLOTS];
        demands[0] = matcher.demanded;
        let used = self.spread_demand(pattern, slots, &mut demands);
        // Facts are about a value's true bits. An operand that stands in for the root needs just the root's.
        let floor = match (matcher.read_facts.get(), pattern.emits) {
            (_, []) => matcher.demanded,
            (true, _) => Matcher::ALL_BITS,
            (false, _) => 0,
        };

        let start = self.buffers.slots.len() as u32;
        self.buffers.slots.extend_from_slice(&slots[..used]);
        let choice = self.choice(value);
        (choice.pattern, choice.slots) = (rule, start);
        for source in pattern.emits.iter().flat_map(|emit| emit.operands).chain(pattern.results) {
            if let Source::Slot(slot) = *source {
                let read = slots[usize::from(slot)];
                // A name that a pattern uses twice is read for both of its places.
                let places = slots[..used].iter().zip(&demands).filter(|&(&held, _)| held == read);
                self.want(read, home, places.fold(floor, |most, (_, &demand)| most.max(demand)));
            }
        }
    }

    /// Carries the root's demand down to every slot, and gives the number of slots.
    #[inline]
    fn spread_demand(&self, pattern: &Pattern, slots: &Slots, demands: &mut [u8; MAX_SLOTS]) -> usize {
        let inner = pattern.checks.iter().filter_map(|check| match *check {
            Check::Node { at, first, .. } => Some((usize::from(at), usize::from(first))),
            _ => None,
        });
        let mut used = 1;
        for (at, first) in [(0, 1)].into_iter().chain(inner) {
            let node = &self.dag.graph[slots[at]];
            let count = self.tables.op(node.op).operands.len();
            for index in 0..count {
                demands[first + index] = demand::of_operand(self.dag, node, index, demands[at]);
            }
            used = used.max(first + count);
        }
        used
    }

    /// Records that a block reads some low bits of a value from a register.
    #[inline]
    fn want(&mut self, value: Value, block: Block, demanded: u8) {
        if self.floats(value) {
            return;
        }
        let wanted_in = self.choice(value).wanted_in;
        let common =
            if wanted_in == FLOATING || wanted_in == block { block } else { self.above_both(value, wanted_in, block) };
        let choice = self.choice(value);
        (choice.wanted_in, choice.demanded) = (common, choice.demanded.max(demanded));
    }
}
