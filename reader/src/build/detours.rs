//! Exceptions, and inline assembly that jumps.

use girih_runtime::Result;
use girih_runtime::ir::{Clause, Detour, LandingPad, Node};
use girih_tables::{Op, Type};

use super::{Builder, CallSite, Stage, node};
use crate::constant::{Kind, Operand, Relocatable};
use crate::types::Ty;

impl Builder<'_> {
    /// A call that ends its block. It goes on to the first label, unless it takes its detour to another.
    pub fn call_with_detour(&mut self, site: &CallSite, detour: Detour, labels: &[u32]) -> Result<Operand> {
        if detour == Detour::Unwinds && labels[0] == labels[1] {
            fail!("an `invoke` cannot return to its own landing pad");
        }
        let (index, result) = (self.body.calls.next_key(), self.call(site)?);
        // No intrinsic or inline assembly unwinds.
        match self.body.calls.get_mut(index) {
            Some(call) if call.asm.is_some() == (detour == Detour::Jumps) => call.detour = detour,
            _ if detour == Detour::Jumps => fail!("only inline assembly can be called with `callbr`"),
            _ => {}
        }
        self.terminate(Op::BR, &[], labels.iter().copied())?;
        Ok(result)
    }

    /// Begins a landing pad. Each clause is a type to catch, or an array of the types to let pass.
    pub fn landing_pad(&mut self, ty: Ty, given: &[Operand], is_cleanup: bool) -> Result<Operand> {
        if self.stage != Stage::Phis {
            fail!("a `landingpad` must come before the other instructions of its block, but for phis");
        }
        if self.current_block().as_u32() == 0 {
            fail!("the entry block cannot be a landing pad");
        }
        let results = self.leaves_of(ty)?;
        if !matches!(results.len(), 1 | 2) || !results.iter().all(|leaf| leaf.ty.is_scalar_int()) {
            return Err(self.pool.unexpected(ty, "a pointer and an integer"));
        }
        let mut clauses = vec![];
        for &clause in given {
            clauses.push(if let Ty::Aggregate(_) = clause.ty {
                let count = self.pool.member_count(clause.ty);
                self.spend(count as usize)?;
                let types = (0..count).map(|index| self.type_number(self.pool.element(clause, index)?));
                Clause::Filter(types.collect::<Result<_>>()?)
            } else {
                Clause::Catch(self.type_number(clause)?)
            });
        }
        clauses.extend(is_cleanup.then_some(Clause::Cleanup));
        let block = self.current_block();
        self.body.handlers.pads.push(LandingPad { block, clauses });
        Ok(self.emit_results(Node::new(Op::LANDING_PAD, results[0].ty), ty, &results))
    }

    /// The selector that a landing pad gets when it catches the type with this descriptor.
    pub(super) fn selector_for(&mut self, descriptor: Operand) -> Result<Operand> {
        let number = self.type_number(descriptor)?;
        Ok(node(Ty::I32, self.constant(Type::I32, number.into())))
    }

    fn type_number(&mut self, descriptor: Operand) -> Result<u32> {
        let Some(Relocatable { symbol, base: None, addend: 0, .. }) = self.pool.evaluate(descriptor) else {
            fail!("the type of an exception must be a global or null");
        };
        let types = &mut self.body.handlers.types;
        Ok(*self.buffers.type_numbers.entry(symbol).or_insert_with(|| {
            types.push(symbol);
            types.len() as u32
        }))
    }

    /// Goes on unwinding. On a target with no unwinder, nothing can have begun to.
    pub fn resume(&mut self, landed: Operand) -> Result<Operand> {
        if let Some(routine) = self.globals.resume {
            let exception = if landed.ty.machine().is_some() { landed } else { self.extract_value(landed, &[0])? };
            let callee = Operand { ty: self.pool.layout.pointer, kind: Kind::Symbol(routine) };
            self.call_plainly(callee, &[exception], Ty::Void)?;
        } else if self.pool.layout.tables.object.exception_registers.is_some() {
            fail!("a function with a `resume` must have a personality");
        }
        self.unreachable()
    }
}
