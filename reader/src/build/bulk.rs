//! Aggregates with too many leaves to take apart. Such a value is a private copy in the frame.

use girih_runtime::Result;
use girih_runtime::ir::{Access, Flags, SlotData, Value};
use girih_tables::{Flag, Type};

use super::memory::Transfer;
use super::{Builder, flagged, node};
use crate::constant::{Kind, Operand};
use crate::limits;
use crate::types::Ty;

impl Builder<'_> {
    /// Whether values of this type stay in memory.
    pub(super) fn is_bulk(&self, ty: Ty) -> Result<bool> {
        Ok(self.pool.extent(ty)?.leaves > limits::LEAVES)
    }

    pub(super) fn load_bulk(&mut self, ty: Ty, from: (Value, Access), volatile: bool) -> Result<Operand> {
        let size = self.pool.extent(ty)?.size;
        let copy = self.slot(SlotData { size, align_log2: 0 }, self.pool.layout.pointer)?;
        let copy = self.value(copy)?;
        self.move_block("llvm.memcpy.inline", [(copy, Access::default()), from], size, volatile)?;
        Ok(Operand { ty, kind: Kind::Stored(copy) })
    }

    pub(super) fn store_bulk(&mut self, value: Operand, to: (Value, Access), volatile: bool) -> Result<()> {
        let (intrinsic, source) = match value.kind {
            Kind::Stored(copy) => ("llvm.memcpy.inline", copy),
            Kind::Number(_) | Kind::Poison => ("llvm.memset.inline", self.constant(Type::I8, 0)),
            _ => return self.pool.leaf_count(value.ty).map(drop),
        };
        self.move_block(intrinsic, [to, (source, Access::default())], self.pool.extent(value.ty)?.size, volatile)
    }

    /// The member that `indices` lead to, of a value whose copy is at `copy`.
    pub(super) fn extract_bulk(&mut self, mut ty: Ty, copy: Value, indices: &[u64]) -> Result<Operand> {
        let mut offset = 0;
        for &index in indices {
            if !matches!(ty, Ty::Aggregate(_)) {
                return Err(self.pool.unexpected(ty, "a struct or array"));
            }
            let member = self.pool.member(ty, index)?;
            (ty, offset) = (member.ty, offset + member.offset);
        }
        let address = self.displace(copy, self.body.graph[copy].ty, offset as i64, Flags::default());
        let how = Transfer { align_log2: Some(0), volatile: false, atomic: None };
        self.load(ty, node(self.pool.layout.pointer, address), how)
    }

    fn move_block(&mut self, intrinsic: &str, ends: [(Value, Access); 2], size: u64, volatile: bool) -> Result<()> {
        let op = self.op_of(intrinsic)?;
        let flags = if volatile { Flags::default().with(Flag::Volatile) } else { Flags::default() };
        let [(to, _), (from, _)] = ends;
        let size = self.constant(self.body.graph[to].ty, size as i64);
        let operands = [to, from, size, self.constant(Type::I1, -i64::from(volatile))];
        let mut node = flagged(op, Type::NONE, flags);
        node.accesses = ends.map(|(_, access)| access);
        self.emit(node, &operands);
        Ok(())
    }
}
