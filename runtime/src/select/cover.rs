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

    #[inline]
    fn cover_node(&mut self, value: Value, slots: &mut Slots) {
        let (node, home) = (self.dag.graph[value], self.dag.notes[value].home);
        let demanded = self.choice(value).demanded;
        let mut first_plain = 0;
        match node.op {
            Op::BR | Op::UNREACHABLE | Op::PARAM | Op::RESULT | Op::INLINE_ASM | Op::CALL_SCOPE | Op::FREEZE => {}
            Op::STACK_POINTER | Op::SET_STACK_POINTER | Op::FRAME_POINTER
                if self.tables.object.declarations.is_none() => {}
            Op::PER_LANE => {}
            Op::BRCOND if let Some((test, _)) = self.divergent_test(value) => {
                return self.want(test, home, Matcher::ALL_BITS);
            }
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
    #[inline]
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
        let start = self.buffers.slots.len();
        self.keep_slots(pattern, slots, demanded);
        if self.has_banks {
            self.note_flags(value, pattern, slots);
        }
        let choice = self.choice(value);
        (choice.pattern, choice.slots) = (rule, start as u32);
        let want = |it: &mut Self, slot: u8| {
            it.want(slots[usize::from(slot)], home, it.buffers.demands[usize::from(slot)].max(floor));
        };
        for emit in pattern.emits {
            for (index, source) in emit.operands.iter().enumerate() {
                let Source::Slot(slot) = *source else { continue };
                if self.has_banks
                    && let Some((below, _)) = self.absorbed(emit, index, slots)
                {
                    self.choice(value).absorbs = true;
                    self.want(below, home, Matcher::ALL_BITS);
                } else {
                    want(self, slot);
                }
            }
        }
        for source in pattern.results {
            if let Source::Slot(slot) = *source {
                want(self, slot);
            }
        }
    }

    /// Saves a match, and carries the root's demand down to each of its slots.
    #[inline]
    fn keep_slots(&mut self, pattern: &Pattern, slots: &Slots, demanded: u8) {
        let (dag, demands) = (&*self.dag, &mut self.buffers.demands);
        let mut used = 1;
        let mut spread = |demands: &mut [u8], at: usize, first: usize| {
            let node = &dag.graph[slots[at]];
            let count = self.tables.op(node.op).operands.len();
            for index in 0..count {
                demands[first + index] = demand::of_operand(dag, node, index, demands[at]);
            }
            used = used.max(first + count);
        };
        demands[0] = demanded;
        spread(demands, 0, 1);
        for check in pattern.checks {
            match *check {
                Check::Node { at, first, .. } => spread(demands, at.into(), first.into()),
                // One register is read for both places.
                Check::Same(a, b) => {
                    (demands[usize::from(a)], demands[usize::from(b)]) = (Matcher::ALL_BITS, Matcher::ALL_BITS)
                }
                _ => {}
            }
        }
        // A copy of a fixed size needs no call.
        let (end, kept) = (self.buffers.slots.len() + used, &mut self.buffers.slots);
        if used <= 8 {
            kept.extend_from_slice(&slots[..8])
        } else {
            kept.extend_from_slice(&slots[..used])
        }
        kept.truncate(end);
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
