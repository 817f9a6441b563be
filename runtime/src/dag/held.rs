//! Values of illegal types, and constants.
//!
//! Such a value is a node whose note names the one or two values that hold it, so taking it apart costs nothing.

use girih_tables::{Binary, Op, Type, TypeAction};

use super::builder::Values;
use super::sharing::Probe;
use super::{Builder, Facts, NO_VALUE, Note};
use crate::ir::{Node, Port, Reference, StackSlot, Value};
use crate::mir::Slot;

/// How a type comes apart.
pub(super) enum Shape {
    Whole,
    Wrapped(Type),
    Paired(Type, Type),
}

impl Builder<'_> {
    #[inline]
    pub(super) fn shape(&self, ty: Type) -> Shape {
        let holding = self.subtarget.holding(ty);
        match holding.action {
            TypeAction::Legal => Shape::Whole,
            TypeAction::Expand | TypeAction::Split => Shape::Paired(ty.lo(), ty.hi()),
            _ => Shape::Wrapped(holding.inner_of(ty)),
        }
    }

    #[inline]
    pub(super) fn is_legal(&self, value: Value) -> bool {
        self.dag.notes[value].parts[0] == NO_VALUE
    }

    /// The value of `inner`, `outer`, `lo`, `hi` or `pair`, if it is how the type is held.
    #[inline]
    pub(super) fn rearrange(&mut self, node: &Node, operands: &[Value]) -> Option<Value> {
        match node.op {
            Op::OUTER => Some(self.wrap(node.ty, operands[0])),
            Op::PAIR => self.held_pair(node.ty, operands[0], operands[1]),
            op => self.part(op, operands[0]).or_else(|| {
                let halves = self.scratch.halves.get(&operands[0]).filter(|_| op != Op::INNER)?;
                Some(halves[usize::from(op == Op::HI)])
            }),
        }
    }

    /// The same for `inner`, `lo` or `hi`.
    #[inline(always)]
    pub(super) fn part(&self, op: Op, whole: Value) -> Option<Value> {
        let [first, second] = self.dag.notes[whole].parts;
        match op {
            Op::INNER => (first != NO_VALUE && second == NO_VALUE).then_some(first),
            _ => (second != NO_VALUE).then_some(if op == Op::LO { first } else { second }),
        }
    }

    /// The same for `pair`.
    #[inline]
    pub(super) fn held_pair(&mut self, ty: Type, low: Value, high: Value) -> Option<Value> {
        let is_paired = matches!(self.subtarget.holding(ty).action, TypeAction::Expand | TypeAction::Split);
        is_paired.then(|| self.pair(ty, low, high))
    }

    /// The value of type `ty` that another holds.
    #[inline]
    pub(super) fn wrap(&mut self, ty: Type, inner: Value) -> Value {
        let node = match self.dag.constant(inner) {
            Some(bits) if !ty.is_vector() => Node::constant(ty, bits),
            _ => Node::new(Op::OUTER, ty),
        };
        self.hold(node, [inner, NO_VALUE])
    }

    /// The value of type `ty` that two others hold.
    pub(super) fn pair(&mut self, ty: Type, low: Value, high: Value) -> Value {
        let joined =
            self.dag.constant(low).zip(self.dag.constant(high)).and_then(|(low, high)| match ty.lo().width() {
                half @ ..64 => Some(Binary::ZeroExtend.apply(low.into(), half.into()) as i64 | high << half),
                _ => (high == low >> 63).then_some(low),
            });
        self.hold(joined.map_or(Node::new(Op::PAIR, ty), |bits| Node::constant(ty, bits)), [low, high])
    }

    #[inline]
    fn hold(&mut self, node: Node, parts: [Value; 2]) -> Value {
        let facts = if node.op == Op::CONST {
            Facts::of_constant(node.ty.width(), node.number())
        } else if node.op == Op::OUTER && node.ty.is_scalar_int() {
            self.dag.notes[parts[0]].facts.truncated(self.dag.ty(parts[0]).width(), node.ty.width())
        } else {
            Facts::UNKNOWN
        };
        self.dag.push_noted(node, Note { parts, facts, ..Note::BLANK }, self.place)
    }

    /// Lets a legalized node stand for its result, so that combines can still see what it was.
    #[inline]
    pub(super) fn held_like(&mut self, root: Value, result: Value) -> Value {
        if result == NO_VALUE || !matches!(self.dag.graph[result].op, Op::OUTER | Op::PAIR) || self.is_legal(result) {
            return result;
        }
        let held = self.dag.notes[result];
        let note = &mut self.dag.notes[root];
        (note.parts, note.facts) = (held.parts, held.facts);
        root
    }

    /// Appends the legal values that hold a value, low first.
    pub(super) fn leaves(&self, value: Value, leaves: &mut impl Extend<Value>) {
        match self.dag.notes[value].parts {
            [NO_VALUE, _] => leaves.extend([value]),
            [inner, NO_VALUE] => self.leaves(inner, leaves),
            [low, high] => {
                self.leaves(low, leaves);
                self.leaves(high, leaves);
            }
        }
    }

    /// A value of any type, from legal values that `leaf` makes in the order of [`leaves`](Self::leaves).
    pub(super) fn assemble(&mut self, ty: Type, leaf: &mut impl FnMut(&mut Self, Type) -> Value) -> Value {
        match self.shape(ty) {
            Shape::Whole => leaf(self, ty),
            Shape::Wrapped(inner) => {
                let inner = self.assemble(inner, leaf);
                self.wrap(ty, inner)
            }
            Shape::Paired(low, high) => {
                let (low, high) = (self.assemble(low, leaf), self.assemble(high, leaf));
                self.pair(ty, low, high)
            }
        }
    }

    /// A constant with these bits in every lane.
    #[inline]
    pub(super) fn constant(&mut self, ty: Type, bits: i128) -> Value {
        if ty.is_vector() {
            let lane = self.constant(ty.scalar(), bits);
            return self.apply(Op::SPLAT, ty, &[lane]);
        }
        if ty.width() <= 64 {
            return self.small_constant(ty, bits as i64);
        }
        let bits = Binary::SignExtend.apply(bits, ty.width().into());
        self.wide_constant(ty, &[bits as u64, (bits >> 64) as u64])
    }

    fn small_constant(&mut self, ty: Type, bits: i64) -> Value {
        let node = Node::constant(ty, bits);
        match self.scratch.shared.find(self.dag, &node) {
            (_, Some(known)) => known,
            (probe, None) => self.new_constant(node, probe),
        }
    }

    #[inline(never)]
    fn new_constant(&mut self, node: Node, probe: Probe) -> Value {
        let (ty, bits) = (node.ty, node.number());
        let value = match self.shape(ty) {
            Shape::Whole => {
                let value = self.new_leaf(node, probe);
                self.dag.notes[value].facts = Facts::of_constant(ty.width(), bits);
                return value;
            }
            // True is held as one, which is what comparisons give.
            Shape::Wrapped(inner) => {
                let inner = self.constant(inner, if ty == Type::I1 { -bits } else { bits }.into());
                self.hold(node, [inner, NO_VALUE])
            }
            Shape::Paired(low, high) => {
                let parts =
                    [self.constant(low, bits.into()), self.constant(high, (bits >> low.width().min(63)).into())];
                self.hold(node, parts)
            }
        };
        let (probe, _) = self.scratch.shared.find(self.dag, &node);
        self.scratch.shared.insert(probe, value);
        value
    }

    /// A scalar constant from its words, low first, whose sign extends beyond the last.
    pub(super) fn wide_constant(&mut self, ty: Type, mut words: &[u64]) -> Value {
        let sign_of = |word: u64| (word as i64 >> 63) as u64;
        while let [.., below, top] = *words
            && top == sign_of(below)
        {
            words = &words[..words.len() - 1];
        }
        if words.len() == 1 {
            return self.small_constant(ty, words[0] as i64);
        }
        let halves = |builder: &mut Self, low: Type, high: Type| {
            let (below, above) = words.split_at(words.len().min(low.width() as usize / 64));
            let sign = [sign_of(words[words.len() - 1])];
            (
                builder.wide_constant(low, below),
                builder.wide_constant(high, if above.is_empty() { &sign } else { above }),
            )
        };
        match self.shape(ty) {
            Shape::Wrapped(inner) => {
                let inner = self.wide_constant(inner, words);
                self.wrap(ty, inner)
            }
            Shape::Paired(low, high) => {
                let (low, high) = halves(self, low, high);
                self.pair(ty, low, high)
            }
            Shape::Whole => {
                let (low, high) = halves(self, ty.lo(), ty.hi());
                let whole = self.join_halves(ty.to_int(), low, high);
                self.apply(Op::BITCAST, ty, &[whole])
            }
        }
    }

    /// An integer from its halves, however it is held.
    pub(super) fn join_halves(&mut self, ty: Type, low: Value, high: Value) -> Value {
        if let Shape::Paired(..) = self.shape(ty) {
            return self.pair(ty, low, high);
        }
        let (low, high) = (self.apply(Op::ZEXT, ty, &[low]), self.apply(Op::ZEXT, ty, &[high]));
        let high = self.apply_constant(Op::SHL, high, ty.lo().width().into());
        self.apply(Op::OR, ty, &[low, high])
    }

    /// The halves of an integer, however it is held.
    pub(super) fn halves(&mut self, value: Value) -> Values {
        let (ty, parts) = (self.dag.ty(value), self.dag.notes[value].parts);
        if parts[1] != NO_VALUE {
            return Values::from_slice(&parts);
        }
        let high = self.apply_constant(Op::LSHR, value, ty.lo().width().into());
        Values::from_slice(&[self.apply(Op::TRUNC, ty.lo(), &[value]), self.apply(Op::TRUNC, ty.hi(), &[high])])
    }

    /// The one floating node that equals this leaf.
    fn leaf_node(&mut self, node: Node) -> Value {
        let (probe, known) = self.scratch.shared.find(self.dag, &node);
        known.unwrap_or_else(|| self.new_leaf(node, probe))
    }

    fn new_leaf(&mut self, node: Node, probe: Probe) -> Value {
        let note = Note { case: self.matcher().case_of(&node, &[]), ..Note::BLANK };
        let value = self.dag.push_noted(node, note, self.place);
        self.scratch.shared.insert(probe, value);
        value
    }

    /// A `symbol` node, which is an operand and not a value.
    pub(super) fn symbol(&mut self, reference: Reference, offset: i64) -> Value {
        self.leaf_node(Node::symbol(Type::NONE, reference, offset))
    }

    /// The address of a stack slot.
    pub(super) fn slot_address(&mut self, slot: StackSlot) -> Value {
        let ty = self.subtarget.fixed_type(&self.tables.op(Op::SLOT).results[0]);
        if self.tables.object.declarations.is_some() {
            return self.address_of(&Node::symbol(ty, Reference::Port(Port::Slot, slot.as_u32()), 0));
        }
        self.leaf_node(Node::new(Op::SLOT, ty).with_payload(slot.as_u32()))
    }

    /// The address of a new stack slot.
    pub(super) fn new_slot(&mut self, slot: Slot) -> Value {
        let slot = self.function.slots.push(slot);
        self.slot_address(slot)
    }
}
