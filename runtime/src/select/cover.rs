//! Choosing a pattern for each node that is needed.

use cranelift_entity::EntityRef;
use girih_tables::{Check, Effect, MAX_SLOTS, Op, Pattern, Type};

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
                // A call that may unwind ends its block too.
                if effect != Effect::Terminates && index + 1 != self.dag.graph.blocks[block].nodes.end {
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

    #[inline(always)]
    fn cover_node(&mut self, value: Value, slots: &mut Slots) {
        let (op, home) = (self.dag.graph[value].op, self.dag.notes[value].home);
        let root = match op {
            Op::BR | Op::UNREACHABLE | Op::PARAM | Op::RESULT | Op::INLINE_ASM | Op::CALL_SCOPE | Op::FREEZE => None,
            Op::STACK_POINTER | Op::SET_STACK_POINTER | Op::FRAME_POINTER
                if self.tables.object.declarations.is_none() =>
            {
                None
            }
            Op::PER_LANE => None,
            Op::BRCOND if let Some((test, _)) = self.divergent_test(value) => {
                return self.want(test, home, Matcher::ALL_BITS);
            }
            Op::FORK => {
                self.has_forks = true;
                Some(self.add_node(Node::new(Op::BRCOND, Type::NONE), &[self.dag.operands(value)[0]]))
            }
            _ => Some(value),
        };
        let mut first_plain = 0;
        if let Some(root) = root {
            self.choose_pattern(value, root, home, slots);
            first_plain = if root == value { self.tables.op(op).operands.len() } else { 1 };
        }
        // Of the nodes that have such operands, only a fork needs less than all their bits.
        let is_fork = op == Op::FORK && !self.dag.ty(value).is_vector();
        let demanded = if is_fork { self.choice(value).demanded } else { Matcher::ALL_BITS };
        for index in first_plain..self.dag.operands(value).len() {
            self.want(self.dag.operands(value)[index], home, demanded);
        }
    }

    /// The best pattern for a node. The checker has shown that there is one.
    #[inline(always)]
    pub(super) fn best_pattern(&self, matcher: &Matcher, root: Value, slots: &mut [Value]) -> u16 {
        let (candidates, patterns) = (matcher.case(self.dag.notes[root].case).patterns, self.tables.plan.patterns);
        let mut bank = self.has_banks.then(|| self.best_bank(root));
        let best = loop {
            let suits = |pattern: &&Pattern| bank.is_none() || pattern.bank.is_none() || pattern.bank == bank;
            let checks_of = |rule| Some(&patterns[usize::from(rule)]).filter(suits).map(|pattern| pattern.checks);
            let best = matcher.first_match(root, candidates, checks_of, slots);
            // If none gives the best bank, any will do.
            if best.is_some() || bank.take().is_none() {
                break best;
            }
        };
        best.unwrap_or_else(|| unreachable!("a pattern covers every native case, and so {:?}", self.dag.graph[root]))
    }

    /// Matches `root` on behalf of `value`, and asks for the registers that the pattern reads.
    #[inline(always)]
    fn choose_pattern(&mut self, value: Value, root: Value, home: Block, slots: &mut Slots) {
        let mut matcher = Matcher::new(self.dag, self.context);
        if self.buffers.values[root.index()].wanted_in != FLOATING {
            matcher.demanded = self.buffers.values[root.index()].demanded;
        } else if self.dag.ty(root) != Type::NONE {
            // It is here only for its effect.
            matcher.demanded = 0;
        }
        let rule = self.best_pattern(&matcher, root, slots);
        let pattern = &self.tables.plan.patterns[usize::from(rule)];
        let (demanded, read_facts) = (matcher.demanded, matcher.read_facts.get());
        // Facts are about a value's true bits. An operand that stands in for the root needs just the root's.
        let floor = match pattern.emits {
            [] => demanded,
            _ if read_facts => Matcher::ALL_BITS,
            _ => 0,
        };
        let choice = &mut self.buffers.values[value.index()];
        (choice.pattern, choice.slots) = (rule, self.buffers.slots.len() as u32);
        self.keep_slots(pattern, slots);
        if self.has_banks {
            self.note_flags(value, pattern, slots);
        }
        self.spread_demand(pattern, slots, demanded);
        for read in pattern.reads {
            let slot = usize::from(read.slot);
            if let Some((emit, index)) = read.modified
                && self.has_banks
                && let Some((below, _)) = self.absorbed(&pattern.emits[usize::from(emit)], index.into(), slots)
            {
                self.choice(value).absorbs = true;
                self.want(below, home, Matcher::ALL_BITS);
            } else {
                self.want(slots[slot], home, self.buffers.demands[slot].max(floor));
            }
        }
    }

    /// Saves a match.
    #[inline(always)]
    fn keep_slots(&mut self, pattern: &Pattern, slots: &Slots) {
        // A copy of a fixed size needs no call.
        let (kept, used) = (&mut self.buffers.slots, usize::from(pattern.slots));
        let end = kept.len() + used;
        if used <= 8 {
            kept.extend_from_slice(&slots[..8])
        } else {
            kept.extend_from_slice(&slots[..used])
        }
        kept.truncate(end);
    }

    /// Carries the root's demand down to each slot of a match.
    #[inline(always)]
    fn spread_demand(&mut self, pattern: &Pattern, slots: &Slots, demanded: u8) {
        let (dag, demands) = (&*self.dag, &mut self.buffers.demands[..]);
        demands[0] = demanded;
        demands[1..4].copy_from_slice(&demand::of_operands(dag, &dag.graph[slots[0]], demanded));
        if pattern.slots > 4 {
            demands[4..pattern.slots.into()].fill(Matcher::ALL_BITS);
        }
        for check in pattern.checks {
            match *check {
                Check::Node { at, first, .. } => {
                    let node = &dag.graph[slots[usize::from(at)]];
                    let own = demand::of_operands(dag, node, demands[usize::from(at)]);
                    let count = usize::from(node.inline).min(own.len());
                    (demands[first.into()..].iter_mut().zip(own).take(count)).for_each(|(slot, own)| *slot = own);
                }
                // One register is read for both places.
                Check::Same(a, b) => {
                    (demands[usize::from(a)], demands[usize::from(b)]) = (Matcher::ALL_BITS, Matcher::ALL_BITS)
                }
                _ => {}
            }
        }
    }

    /// Records that a block reads some low bits of a value from a register.
    #[inline(always)]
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
