//! Addresses, loads, stores and atomics.

use girih_runtime::Result;
use girih_runtime::ir::{Access, Flags, Node, SlotData, Value};
use girih_tables::{Flag, IntCond, Op, Ordering, Scope, Type};
use smallvec::smallvec;

use super::{Builder, Values, node};
use crate::constant::{Cast, Kind, Operand, unsigned};
use crate::globals::UPDATES;
use crate::types::{Shape, Ty};

/// How an atomic instruction synchronizes.
#[derive(Clone, Copy)]
pub struct Atomic {
    pub ordering: Ordering,
    pub scope: Scope,
}

/// What qualifies an access to memory.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub align_log2: Option<u8>,
    pub volatile: bool,
    pub atomic: Option<Atomic>,
}

impl Builder<'_> {
    /// The node for a scalar pointer, its type, and the index of its address space.
    #[inline]
    pub(super) fn address(&mut self, pointer: Operand) -> Result<(Value, Type, u8)> {
        match pointer.ty {
            Ty::Pointer { ty, space } if !ty.is_vector() => Ok((self.value(pointer)?, ty, space)),
            other => Err(self.pool.unexpected(other, "a pointer")),
        }
    }

    /// The address in a pointer that is called or jumped to.
    pub(super) fn code_address(&mut self, pointer: Operand) -> Result<Value> {
        let (address, ty, _) = self.address(pointer)?;
        if Some(ty) != self.pool.layout.pointer.machine() {
            fail!("code cannot be reached through a pointer of {} bits on this target", ty.width());
        }
        Ok(address)
    }

    /// An `alloca` of `count` values of type `ty`, whose address has the type `pointer`.
    pub fn alloca(&mut self, ty: Ty, count: Operand, align_log2: Option<u8>, pointer: Ty) -> Result<Operand> {
        let extent = self.pool.extent(ty)?;
        let align_log2 = align_log2.unwrap_or(extent.align.preferred);
        let (_, address) = self.stack_pointer()?;
        if let (Kind::Number(number), Ty::Value(int), 1) = (count.kind, count.ty, self.body.graph.blocks.len())
            && int.is_scalar_int()
        {
            let size = extent.size.checked_mul(unsigned(number, int.width()));
            let Some(size) = size.filter(|size| size >> (address.width() - 1) == 0) else {
                fail!("an `alloca` is larger than the address space allows");
            };
            return self.slot(SlotData { size, align_log2 }, pointer);
        }
        let count = self.unsigned_as(count, address)?;
        let operands =
            [self.scale(count, address, extent.size, Flags::default()), self.constant(Type::I64, 1 << align_log2)];
        let allocated = self.op(Op::DYNAMIC_ALLOCA, address, Flags::default(), &operands);
        self.stack_address(allocated, pointer)
    }

    /// The type of an address on the stack, as a pointer and as an integer.
    #[inline]
    fn stack_pointer(&self) -> Result<(Ty, Type)> {
        let pointer = self.pool.layout.stack_pointer;
        pointer.machine().map(|address| (pointer, address)).ok_or_else(|| self.pool.unexpected(pointer, "a pointer"))
    }

    /// An address on the stack as a pointer of some type.
    fn stack_address(&mut self, address: Value, pointer: Ty) -> Result<Operand> {
        let own = node(self.stack_pointer()?.0, address);
        if own.ty == pointer { Ok(own) } else { self.cast(Cast::AddrSpace, Flags::default(), own, pointer) }
    }

    /// The address of a new stack slot, as a pointer of some type.
    pub(super) fn slot(&mut self, data: SlotData, pointer: Ty) -> Result<Operand> {
        let slot = Node::new(Op::SLOT, self.stack_pointer()?.1).with_payload(self.body.slots.push(data).as_u32());
        let address = self.push(slot);
        self.stack_address(address, pointer)
    }

    fn scale(&mut self, index: Value, ty: Type, stride: u64, flags: Flags) -> Value {
        let (op, amount) = match stride {
            1 => return index,
            _ if stride.is_power_of_two() && stride.ilog2() < ty.width() => (Op::SHL, stride.ilog2().into()),
            _ => (Op::MUL, stride),
        };
        let amount = self.constant(ty, amount as i64);
        self.op(op, ty, flags, &[index, amount])
    }

    #[inline]
    pub(super) fn displace(&mut self, base: Value, ty: Type, offset: i64, flags: Flags) -> Value {
        if offset == 0 {
            return base;
        }
        let offset = self.constant(ty, offset);
        self.advance(base, ty, offset, flags)
    }

    /// Adds to a pointer, which stays within its object.
    #[inline]
    fn advance(&mut self, base: Value, ty: Type, bytes: Value, flags: Flags) -> Value {
        let is_traced = self.pool.layout.tables.spaces.len() > 1 && !ty.is_vector();
        self.op(Op::ADD, ty, if is_traced { flags.with(Flag::Displaces) } else { flags }, &[base, bytes])
    }

    /// A `getelementptr` on a base and its indices. `Nsw` among the flags stands for `nusw`.
    pub fn offset(&mut self, source: Ty, flags: Flags, operands: &[Operand]) -> Result<Operand> {
        let Some((&base, indices)) = operands.split_first() else { fail!("expected a pointer") };
        let Ty::Pointer { ty: base_type, .. } = base.ty else { return Err(self.pool.unexpected(base.ty, "a pointer")) };
        let sum = self.pool.displacement(source, indices)?;
        let mut value = self.value(base)?;
        let (mut result, mut ty) = (base.ty, base_type);
        if sum.lanes != 0 && sum.lanes != ty.lanes() {
            result = Ty::vector(base.ty, sum.lanes.into())?;
            ty = result.machine().ok_or_else(|| self.pool.unexpected(result, "a vector"))?;
            value = self.broadcast(value, ty);
        }
        // Moving the constant to the end can make a signed sum overflow, but not an unsigned one.
        let add_flags = if flags.has(Flag::Nuw) { Flags::default().with(Flag::Nuw) } else { Flags::default() };
        for (index, stride) in sum.scaled {
            let index = self.value(index)?;
            let index_type = ty.with_lanes(self.body.graph[index].ty.lanes());
            let index = self.resize(index, index_type, Op::SEXT);
            let bytes = self.scale(index, index_type, stride, flags);
            let bytes = if index_type == ty { bytes } else { self.broadcast(bytes, ty) };
            value = self.advance(value, ty, bytes, add_flags);
        }
        Ok(node(result, self.displace(value, ty, sum.constant, add_flags)))
    }

    #[inline]
    fn alignment(&self, ty: Ty, how: Transfer) -> Result<u8> {
        match (how.align_log2, ty.machine()) {
            (Some(align_log2), _) => Ok(align_log2),
            (None, Some(ty)) if how.atomic.is_some() => Ok(ty.bytes().ilog2() as u8),
            (None, _) => Ok(self.pool.extent(ty)?.align.abi),
        }
    }

    /// The type of a value that can be accessed atomically.
    fn atomic_type(&self, ty: Ty) -> Result<Type> {
        let fits = |ty: &Type| ty.bits().is_power_of_two() && ty.width() >= 8;
        let wanted = "a type for an atomic access, whose size is a power of two of whole bytes";
        ty.machine().filter(fits).ok_or_else(|| self.pool.unexpected(ty, wanted))
    }

    pub fn load(&mut self, ty: Ty, pointer: Operand, how: Transfer) -> Result<Operand> {
        let (address, address_type, space) = self.address(pointer)?;
        let access = Access { align_log2: self.alignment(ty, how)?, space };
        if let Some(Atomic { ordering, .. }) = how.atomic {
            if matches!(ordering, Ordering::Release | Ordering::AcqRel) {
                fail!("a load cannot have release ordering");
            }
            let loaded = self.atomic_type(ty)?;
            return Ok(node(ty, self.emit(accessing(Op::ATOMIC_LOAD, loaded, loaded, access, how), &[address])));
        }
        if let Some(loaded) = ty.machine() {
            return Ok(node(ty, self.emit(accessing(Op::LOAD, loaded, loaded, access, how), &[address])));
        }
        if self.is_bulk(ty)? {
            return self.load_bulk(ty, (address, access), how.volatile);
        }
        let mut values = Values::new();
        for leaf in self.leaves_of(ty)? {
            let address = self.displace(address, address_type, leaf.offset as i64, Flags::default());
            values.push(self.emit(accessing(Op::LOAD, leaf.ty, leaf.ty, within(access, leaf.offset), how), &[address]));
        }
        Ok(self.assemble(ty, values))
    }

    /// Notes that nothing changes what a load has read. For an aggregate the hint is dropped.
    pub fn mark_invariant(&mut self, loaded: Operand) {
        if let Kind::Node(value) = loaded.kind {
            let node = &mut self.body.graph[value];
            if node.op == Op::LOAD && !node.flags.has(Flag::Volatile) && self.pool.layout.tables.spaces.len() > 1 {
                node.flags = node.flags.with(Flag::Invariant);
            }
        }
    }

    /// Notes that an atomic update is of the device's own memory.
    pub fn mark_coarse(&mut self, old: Operand) {
        if let Kind::Node(value) = old.kind
            && self.globals.updates.contains(&Some(self.body.graph[value].op))
        {
            self.body.graph[value].flags = self.body.graph[value].flags.with(Flag::Coarse);
        }
    }

    pub fn store(&mut self, value: Operand, pointer: Operand, how: Transfer) -> Result<Operand> {
        let (address, address_type, space) = self.address(pointer)?;
        let access = Access { align_log2: self.alignment(value.ty, how)?, space };
        if let Some(Atomic { ordering, .. }) = how.atomic {
            if matches!(ordering, Ordering::Acquire | Ordering::AcqRel) {
                fail!("a store cannot have acquire ordering");
            }
            let (stored, value) = (self.atomic_type(value.ty)?, self.value(value)?);
            self.emit(accessing(Op::ATOMIC_STORE, Type::NONE, stored, access, how), &[value, address]);
        } else if let Some(stored) = value.ty.machine() {
            let value = self.value(value)?;
            self.emit(accessing(Op::STORE, Type::NONE, stored, access, how), &[value, address]);
        } else if self.is_bulk(value.ty)? {
            self.store_bulk(value, (address, access), how.volatile)?;
        } else {
            for (leaf, value) in self.leaves_of(value.ty)?.into_iter().zip(self.values(value)?) {
                let address = self.displace(address, address_type, leaf.offset as i64, Flags::default());
                self.emit(
                    accessing(Op::STORE, Type::NONE, leaf.ty, within(access, leaf.offset), how),
                    &[value, address],
                );
            }
        }
        Ok(Operand::VOID)
    }

    /// A `cmpxchg`, whose ordering on success is in `how`.
    pub fn compare_exchange(
        &mut self,
        operands: [Operand; 3],
        mut how: Transfer,
        failure: Ordering,
    ) -> Result<Operand> {
        let [pointer, expected, new] = operands;
        self.pool.expect(new.ty, expected.ty)?;
        let ty = self.atomic_type(new.ty)?;
        if !ty.is_scalar_int() {
            return Err(self.pool.unexpected(new.ty, "an integer or pointer"));
        }
        if let Some(Atomic { ordering, .. }) = &mut how.atomic {
            *ordering = match (*ordering, failure) {
                (_, Ordering::Release | Ordering::AcqRel) => {
                    fail!("a `cmpxchg` that fails cannot have release ordering")
                }
                (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
                (success, failure) => success.max(failure),
            };
        }
        let (address, _, space) = self.address(pointer)?;
        let access = Access { align_log2: self.alignment(new.ty, how)?, space };
        let operands = [address, self.value(expected)?, self.value(new)?];
        let found = self.emit(accessing(Op::CMPXCHG, ty, ty, access, how), &operands);
        let mut equal = Node::new(Op::SETCC, Type::I1);
        equal.attributes[0] = IntCond::Eq as u8;
        let succeeded = self.emit(equal, &[found, operands[1]]);
        let pair = self.pool.aggregate(Shape::Struct { fields: smallvec![new.ty, Ty::I1], packed: false });
        Ok(self.assemble(pair, [found, succeeded]))
    }

    /// An `atomicrmw`, by its index in [`UPDATES`].
    pub fn update(&mut self, update: usize, pointer: Operand, value: Operand, how: Transfer) -> Result<Operand> {
        let Some(&name) = UPDATES.get(update) else { fail!("unknown `atomicrmw` operation {update}") };
        let Some(op) = self.globals.updates[update] else { fail!("the target has no op for `atomicrmw {name}`") };
        let ty = self.atomic_type(value.ty)?;
        let valid = match name {
            "xchg" => !ty.is_vector(),
            _ if name.starts_with('f') => ty.is_float(),
            _ => ty.is_scalar_int() && value.ty == Ty::Value(ty),
        };
        if !valid {
            fail!("`atomicrmw {name}` cannot take {}", self.pool.show(value.ty));
        }
        let (address, _, space) = self.address(pointer)?;
        let access = Access { align_log2: self.alignment(value.ty, how)?, space };
        let operands = [address, self.value(value)?];
        Ok(node(value.ty, self.emit(accessing(op, ty, ty, access, how), &operands)))
    }

    pub fn fence(&mut self, atomic: Atomic) -> Result<Operand> {
        if atomic.ordering == Ordering::Monotonic {
            fail!("a fence must have at least acquire or release ordering");
        }
        let how = Transfer { align_log2: None, volatile: false, atomic: Some(atomic) };
        self.emit(accessing(Op::FENCE, Type::NONE, Type::NONE, Access::default(), how), &[]);
        Ok(Operand::VOID)
    }

    pub fn va_arg(&mut self, list: Operand, ty: Ty) -> Result<Operand> {
        let Some(result) = ty.machine() else {
            return Err(self.pool.unexpected(ty, "a scalar or vector for `va_arg`"));
        };
        let (list, ..) = self.address(list)?;
        Ok(node(ty, self.op(Op::VA_ARG, result, Flags::default(), &[list])))
    }
}

#[inline]
fn accessing(op: Op, ty: Type, memory: Type, access: Access, how: Transfer) -> Node {
    let mut node = Node::new(op, ty);
    node.memory = memory;
    node.accesses[0] = access;
    if how.volatile {
        node.flags = node.flags.with(Flag::Volatile);
    }
    if let Some(Atomic { ordering, scope }) = how.atomic {
        node.attributes = [ordering as u8, scope as u8];
    }
    node
}

/// The access to a field at this offset.
fn within(whole: Access, offset: u64) -> Access {
    Access { align_log2: whole.align_log2.min(offset.trailing_zeros() as u8), ..whole }
}
