//! Parameters, calls and returns, by the conventions of the description.

mod by_name;
mod call;
mod entry;
mod inputs;
mod kernel;
mod pieces;
mod route;
mod transfer;
mod variadic;

use girih_tables::{Convention, Op, Register, Role, Type};
use smallvec::SmallVec;

pub(super) use entry::Incoming;
pub use route::{Location, Route, Router};

use super::Builder;
use crate::ir::{Access, Node, SlotData, Value};
use crate::mir::{Constraint, Operand, Slot, VReg};

/// Values, and the registers that they are in at a call, a return or the entry.
type InRegisters = SmallVec<[(Value, Register); 8]>;

/// The operand that binds a value to a register or class, as [`Dag::bindings`](super::Dag::bindings) writes it.
pub(super) fn binding(value: Value, role: Role, constraint: Constraint) -> Operand {
    Operand::Virtual { vreg: VReg::from_u32(value.as_u32()), role, constraint }
}

fn fixed(values: &[(Value, Register)], role: Role) -> impl Iterator<Item = Operand> {
    values.iter().map(move |&(value, register)| binding(value, role, Constraint::Fixed(register)))
}

impl Builder<'_> {
    /// The index of the convention with this name. If there is none, it refuses and goes on with any.
    fn convention_named(&mut self, name: &str) -> u8 {
        self.subtarget.convention_named(name).unwrap_or_else(|| {
            self.refuse(format!("the calling convention `{name}` is not supported on {}", self.tables.name));
            self.subtarget.convention_named("ccc").unwrap_or(0)
        })
    }

    /// The function's own convention.
    pub(super) fn convention(&self) -> &'static Convention {
        &self.tables.conventions[usize::from(self.function.needs.convention)]
    }

    /// The address of a new stack slot that is aligned for any one access.
    pub(super) fn temporary(&mut self, size: u64) -> Value {
        let most = self.convention().stack_alignment;
        let align_log2 = size.next_power_of_two().min(most.into()).trailing_zeros() as u8;
        self.new_slot(Slot::Local(SlotData { size, align_log2 }))
    }

    /// Loads from memory that the compiler or the convention laid out, which lies on some stack.
    fn load_from(&mut self, ty: Type, base: Value, offset: u32) -> Value {
        let address = self.apply_constant(Op::ADD, base, offset.into());
        let accesses = own_access(ty, offset, self.tables.stack_space());
        self.make(Node { memory: ty, accesses, ..Node::new(Op::LOAD, ty) }, &[address])
    }

    /// Stores likewise.
    pub(super) fn store_to(&mut self, value: Value, base: Value, offset: u32) {
        self.store_in(self.tables.stack_space(), value, base, offset);
    }

    /// Stores to aligned memory in any space.
    pub(super) fn store_in(&mut self, space: u8, value: Value, base: Value, offset: u32) {
        let (ty, address) = (self.dag.ty(value), self.apply_constant(Op::ADD, base, offset.into()));
        self.make(
            Node { memory: ty, accesses: own_access(ty, offset, space), ..Node::new(Op::STORE, Type::NONE) },
            &[value, address],
        );
    }

    /// Records the operands that a node's instruction gets, and gives the node's payload.
    pub(super) fn new_site(&mut self, operands: impl IntoIterator<Item = Operand>) -> u32 {
        let start = self.dag.bindings.len() as u32;
        self.dag.sites.push(start..start);
        self.extend_site(operands);
        self.dag.sites.len() as u32 - 1
    }

    /// Adds to the latest of those.
    #[inline]
    fn extend_site(&mut self, operands: impl IntoIterator<Item = Operand>) {
        self.dag.bindings.extend(operands);
        self.dag.sites.last_mut().expect("a site was begun").end = self.dag.bindings.len() as u32;
    }

    /// A value that an instruction leaves in a register. It is placed once that instruction's node is.
    pub(super) fn arriving(&mut self, ty: Type) -> Value {
        self.dag.push(Node::new(Op::RESULT, ty), self.place)
    }
}

fn own_access(ty: Type, offset: u32, space: u8) -> [Access; 2] {
    let natural = Access::natural(ty);
    [Access { align_log2: natural.align_log2.min(offset.trailing_zeros() as u8), space }, Access::default()]
}
