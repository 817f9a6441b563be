//! A kernel's parameters, which lie in memory that an input points to.

use cranelift_entity::{EntityRef, EntitySet};
use girih_tables::{Flag, Launch, Op, Type};
use smallvec::SmallVec;

use crate::dag::builder::Values;
use crate::dag::{Builder, NO_VALUE};
use crate::ir::{Access, Block, Flags, Node, ParamRole, Part, SlotData, Value};
use crate::mir::Parameter;

/// The logarithm of the least alignment of the parameters as a whole.
const BASE_ALIGN_LOG2: u8 = 4;

/// A part of a parameter that something uses.
struct Wanted {
    node: Value,
    ty: Type,
    offset: u64,
}

impl Builder<'_> {
    /// Begins a kernel's entry block.
    pub(super) fn load_parameters(&mut self, launch: &Launch, word: Type) {
        let body = self.body;
        if !body.signature.result.parts.is_empty() || body.signature.fixed.is_some() {
            self.refuse("a kernel returns nothing, and has no variadic parameters");
        }
        // The survey does not count the nodes that lie in no block.
        let operands = body.graph.nodes.values().flat_map(|node| body.graph.operands(node));
        let mut used = EntitySet::new();
        used.extend(operands.copied().filter(|&operand| body.graph[operand].op == Op::PARAM));
        let mut nodes = body.graph.values(Block::new(0)).filter(|&value| body.graph[value].op == Op::PARAM);
        let (mut wanted, mut references) = (SmallVec::<[Wanted; 8]>::new(), SmallVec::<[Wanted; 2]>::new());
        for param in body.params_of(&body.signature) {
            let SlotData { size, align_log2 } = match param.role {
                ParamRole::ByReference(data) => data,
                ParamRole::ByValue(_) => {
                    self.refuse("a kernel's parameter cannot be `byval`; use `byref`");
                    SlotData { size: 0, align_log2: 0 }
                }
                _ => SlotData { size: param.layout.size.into(), align_log2: param.layout.align_log2 },
            };
            let start = self.function.usage.parameter_bytes().next_multiple_of(1 << align_log2);
            if start.saturating_add(size) > i32::MAX as u64 {
                return self.refuse("a kernel's parameters cannot be larger than 2 GiB");
            }
            self.function.usage.parameters.push(Parameter { offset: start, size, align_log2, declared: param.clone() });
            for (&Part { ty, offset }, node) in body.parts_of(param).iter().zip(&mut nodes) {
                let part = Wanted { node, ty, offset: start + u64::from(offset) };
                match param.role {
                    _ if !used.contains(node) => {}
                    ParamRole::ByReference(_) => references.push(part),
                    _ => wanted.push(part),
                }
            }
        }
        for Wanted { node, ty, offset } in references {
            if ty != self.subtarget.pointer(launch.parameters.1) {
                let space = self.tables.spaces[usize::from(launch.parameters.1)].name;
                self.refuse(format!("a kernel's `byref` parameter has to point to {space} memory"));
            }
            let address = self.parameter_address(launch, offset);
            self.define(node, address);
        }
        self.load_wanted(launch, word, &wanted);
    }

    /// Loads scalars by whole words, as many at a time as lie together.
    fn load_wanted(&mut self, launch: &Launch, word: Type, wanted: &[Wanted]) {
        let size = u64::from(word.bytes());
        let is_whole =
            |part: &Wanted| part.ty.is_vector() && (part.offset | u64::from(part.ty.bytes())).is_multiple_of(size);
        let span = |part: &Wanted| part.offset / size..(part.offset + u64::from(part.ty.bytes())).div_ceil(size);
        let mut indices: Vec<u64> = wanted.iter().filter(|part| !is_whole(part)).flat_map(span).collect();
        indices.dedup();
        let mut words = vec![NO_VALUE; indices.len()];
        let total = self.function.usage.parameter_bytes().div_ceil(size);
        let widest = (u64::from(self.tables.spaces[usize::from(launch.parameters.1)].merged_bytes) / size).max(1);
        let mut done = 0;
        while let Some(&first) = indices.get(done) {
            let within = |count: u64| indices[done..].iter().take_while(|&&index| index < first + count).count();
            // Starting at an even word keeps each pair in an aligned pair of registers.
            let suits = |&count: &u64| first % 2 == 0 && first + count <= total && 2 * within(count) as u64 > count;
            let count = (1..=widest.ilog2()).rev().map(|log2| 1 << log2).find(suits).unwrap_or(1);
            let loaded = self.load_parameter(
                launch,
                if count == 1 { word } else { word.with_lanes(count as u32) },
                first * size,
            );
            let mut lanes = Values::new();
            if count == 1 {
                lanes.push(loaded)
            } else {
                self.lanes(loaded, &mut lanes)
            }
            let end = done + within(count);
            (done..end).for_each(|at| words[at] = lanes[(indices[at] - first) as usize]);
            done = end;
        }

        for part in wanted {
            let value = if is_whole(part) {
                self.load_parameter(launch, part.ty, part.offset)
            } else {
                let first = indices.partition_point(|&index| index < span(part).start);
                let own = Values::from_slice(&words[first..][..span(part).count()]);
                let joined = self.join_words(Type::int(own.len() as u32 * word.width()), own);
                let shifted = self.apply_constant(Op::LSHR, joined, (part.offset % size * 8).into());
                let bits = self.apply(Op::TRUNC, Type::int(part.ty.bits()), &[shifted]);
                self.apply(Op::BITCAST, part.ty, &[bits])
            };
            self.define(part.node, value);
        }
    }

    pub(super) fn parameter_address(&mut self, launch: &Launch, offset: u64) -> Value {
        let base = self.input(launch, launch.parameters.0, self.subtarget.pointer(launch.parameters.1));
        self.apply_constant(Op::ADD, base, offset.into())
    }

    fn load_parameter(&mut self, launch: &Launch, ty: Type, offset: u64) -> Value {
        let address = self.parameter_address(launch, offset);
        let access =
            Access { align_log2: BASE_ALIGN_LOG2.min(offset.trailing_zeros() as u8), space: launch.parameters.1 };
        let flags = Flags::default().with(Flag::Invariant);
        self.make(
            Node { memory: ty, accesses: [access, Access::default()], flags, ..Node::new(Op::LOAD, ty) },
            &[address],
        )
    }
}
