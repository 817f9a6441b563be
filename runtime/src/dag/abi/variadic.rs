//! Variadic arguments that travel in a buffer.

use girih_tables::{Op, Type};
use smallvec::SmallVec;

use crate::dag::Builder;
use crate::ir::{Access, Node, Param, ParamRole, Signature, SlotData, Value};
use crate::mir::Slot;

impl Builder<'_> {
    /// Lays out a call's variadic arguments on the stack, if its convention asks for that.
    /// Gives their address in the default space. The arguments are the input's, the fixed ones first.
    pub(super) fn pack_variadics(
        &mut self,
        convention: u8,
        signature: &Signature,
        arguments: &[Value],
    ) -> Option<Value> {
        let convention = &self.tables.conventions[usize::from(convention)];
        let least = convention.variadic_buffer?.ilog2() as u8;
        let most = if convention.packs_stack { least } else { u8::MAX };
        let (fixed, rest) = self.body.params_of(signature).split_at(signature.fixed? as usize);
        if rest.is_empty() {
            // What a `musttail` call passes on.
            return Some(self.incoming.variadic_buffer.unwrap_or_else(|| self.constant(self.subtarget.pointer(0), 0)));
        }
        let mut whole = SlotData { size: 0, align_log2: least };
        let place = |param: &Param| {
            let size = if let ParamRole::ByValue(copy) = param.role { copy.size } else { param.layout.size.into() };
            let align_log2 = param.layout.align_log2.clamp(least, most);
            let offset = whole.size.next_multiple_of(1 << align_log2);
            whole = SlotData { size: offset.saturating_add(size), align_log2: whole.align_log2.max(align_log2) };
            offset
        };
        let offsets: SmallVec<[u64; 8]> = rest.iter().map(place).collect();
        let (buffer, space) = (self.new_slot(Slot::Local(whole)), self.tables.stack_space());

        let mut values = arguments.iter().skip(fixed.iter().map(|param| param.parts.len()).sum());
        for (param, offset) in rest.iter().zip(offsets) {
            for (part, &value) in self.body.parts_of(param).iter().zip(&mut values) {
                let (value, offset) = (self.operand(value), offset + u64::from(part.offset));
                let address = self.apply_constant(Op::ADD, buffer, offset.into());
                if let ParamRole::ByValue(copy) = param.role {
                    self.copy_memory(address, value, param.layout.space(), copy);
                } else {
                    let align_log2 = whole.align_log2.min(offset.trailing_zeros() as u8);
                    let accesses = [Access { align_log2, space }, Access::default()];
                    self.make(
                        Node { memory: part.ty, accesses, ..Node::new(Op::STORE, Type::NONE) },
                        &[value, address],
                    );
                }
            }
        }
        let accesses = [space, 0].map(|space| Access { align_log2: 0, space });
        let cast = Node { accesses, ..Node::new(Op::ADDRSPACECAST, self.subtarget.pointer(0)) };
        Some(if space == 0 { buffer } else { self.make(cast, &[buffer]) })
    }
}
