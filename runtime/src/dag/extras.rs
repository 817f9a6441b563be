//! What attributes add where a function begins and leaves: a stack protector, and calls to a profiler.

use girih_tables::{Flag, IntCond, Op, Type};

use super::Builder;
use crate::ir::{Access, Edge, Flags, Node, Protector, Reference, SlotData, StackSlot, SymbolId, Tracer, Value};
use crate::mir::Slot;

/// How much more often a guard is intact than not.
const INTACT: u32 = 1 << 20;

impl Builder<'_> {
    /// Follows the receipt of the parameters.
    pub(super) fn begin_extras(&mut self) {
        let extras = self.attributes.extras;
        if extras.protector.is_some_and(|protector| self.needs_guard(protector)) {
            let (size, word) = (self.subtarget.pointer(0).bytes(), self.guard_value());
            let slot =
                self.function.slots.push(Slot::Local(SlotData { size: size.into(), align_log2: size.ilog2() as u8 }));
            self.function.needs.guard = Some(slot);
            let address = self.slot_address(slot);
            self.access_word(Op::STORE, &[word, address]);
        }
        extras.on_entry.into_iter().for_each(|tracer| self.trace(tracer));
    }

    /// Whether there is something to do before the function leaves, so that a call cannot be the last thing.
    pub(super) fn has_ending_extras(&self) -> bool {
        self.function.needs.guard.is_some() || self.attributes.extras.on_exit.is_some()
    }

    /// Comes before a return, or a call that has to be a tail call.
    pub(super) fn end_extras(&mut self) {
        self.attributes.extras.on_exit.into_iter().for_each(|tracer| self.trace(tracer));
        let (Some(slot), Some(guard)) = (self.function.needs.guard, self.context.module.guard) else { return };
        let (address, expected) = (self.slot_address(slot), self.guard_value());
        let found = self.access_word(Op::LOAD, &[address]);
        let is_intact = self.compare(IntCond::Eq, found, expected);
        let (intact, smashed) = (self.new_block(), self.new_block());
        self.branch(is_intact, Edge { to: intact, weight: INTACT }, Edge { to: smashed, weight: 1 });
        let depth = self.scratch.path.len();
        self.open(smashed);
        self.call_symbol(guard.on_failure, &[]);
        self.place_new(Node::new(Op::UNREACHABLE, Type::NONE));
        self.close([]);
        self.retreat(depth);
        self.open(intact);
    }

    fn needs_guard(&self, protector: Protector) -> bool {
        let (Protector::Buffers(least), graph) = (protector, &self.body.graph) else { return true };
        let is_buffer = |&operand: &Value| {
            let node = &graph[operand];
            node.op == Op::SLOT && self.body.slots[StackSlot::from_u32(node.payload())].size >= least.into()
        };
        graph.nodes.values().any(|node| match (node.op, graph.operands(node)) {
            (Op::DYNAMIC_ALLOCA, _) => true,
            (Op::LOAD, _) => false,
            (Op::STORE, [stored, _]) => is_buffer(stored),
            (_, operands) => operands.iter().any(is_buffer),
        })
    }

    /// Reads the guard. It is read afresh each time, because a copy that was spilled could be overwritten too.
    fn guard_value(&mut self) -> Value {
        let (word, guard) = (self.subtarget.pointer(0), self.context.module.guard);
        let base = match guard.and_then(|guard| guard.symbol) {
            Some(symbol) => self.address_of_symbol(symbol),
            None => self.apply(Op::THREAD_POINTER, word, &[]),
        };
        let address = self.apply_constant(Op::ADD, base, guard.map_or(0, |guard| guard.offset.into()));
        self.access_word(Op::LOAD, &[address])
    }

    fn address_of_symbol(&mut self, symbol: SymbolId) -> Value {
        self.address_of(&Node::symbol(self.subtarget.pointer(0), Reference::Global(symbol), 0))
    }

    fn access_word(&mut self, op: Op, operands: &[Value]) -> Value {
        let memory = self.subtarget.pointer(0);
        let (accesses, flags) = ([Access::natural(memory), Access::default()], Flags::default().with(Flag::Volatile));
        self.make(
            Node { memory, accesses, flags, ..Node::new(op, if op == Op::LOAD { memory } else { Type::NONE }) },
            operands,
        )
    }

    fn trace(&mut self, tracer: Tracer) {
        let function = self.function.symbol.filter(|_| tracer.takes_function).map(|own| self.address_of_symbol(own));
        let caller = self.apply(Op::RETURN_ADDRESS, self.subtarget.pointer(0), &[]);
        self.call_symbol(tracer.routine, &function.into_iter().chain([caller]).collect::<Vec<_>>());
    }
}
