//! What ops do to the machine: control, memory and state.

use std::cell::Cell;

use girih_dsl::semantics::Access;
use girih_tables::{Op, Type};
use smallvec::smallvec;

use super::Machine;
use super::fault::{Fault, FaultKind, Result};
use super::program::OWN;
use super::thread::Thread;
use super::tracked::Tracked;
use crate::semantics::{Environment, Freedom, Lane, Operation, Value, Values};
use crate::word::{Rounding, Word};

/// The rounding modes, as `get_rounding` numbers them.
const ROUNDINGS: [Rounding; 5] =
    [Rounding::TowardZero, Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::NearestAway];

/// Where an instruction passes control, if not to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// To its target operand.
    Branch,
    /// To an address.
    Jump(u64),
    /// To an address, leaving a return address.
    Call(u64),
    /// To the return address.
    Return,
}

/// One instruction or routine while it runs.
pub struct Execution<'m, 'a> {
    pub machine: &'m mut Machine<'a>,
    pub thread: &'m mut Thread,
    pub transfer: Option<Transfer>,
}

impl Execution<'_, '_> {
    /// Whether a test, which decides something, is not zero.
    pub fn holds(&self, test: &Value<Tracked>, what: &str) -> Result<bool> {
        Ok(self.machine.decided(&Tracked::of_value(test).is(0), what)? == 0)
    }

    /// The results of an op that passes control on or asks about the machine, if it is one.
    pub fn machine_op(
        &mut self,
        op: Op,
        operation: &Operation,
        operands: &[Value<Tracked>],
    ) -> Result<Option<Values<Tracked>>> {
        let machine = &*self.machine;
        let target = |address| machine.jump_target(&Tracked::of_value(address), "the target of a jump");
        let number = |number: u64| Ok(Some(smallvec![Value::number(operation.ty, number.into())]));
        match (op, operation.op.name, operands) {
            (Op::BRCOND, _, [test]) if !self.holds(test, "a branch")? => {}
            (Op::BR | Op::BRCOND, ..) => self.transfer = Some(Transfer::Branch),
            (Op::INDIRECT_BR | Op::TAIL_CALL | Op::TAIL_CALL_INDIRECT, _, [address]) => {
                self.transfer = Some(Transfer::Jump(target(address)?))
            }
            (Op::CALL | Op::CALL_INDIRECT, _, [address]) => self.transfer = Some(Transfer::Call(target(address)?)),
            (Op::RET, ..) => self.transfer = Some(Transfer::Return),
            (Op::ADDRESS, _, [symbol]) => return number(symbol.bits().bits.to_u64()),
            (_, "program_counter", []) => return number(self.thread.pc),
            (_, "thread_pointer", []) => return number(machine.symbols.thread_pointer),
            (_, "get_rounding", []) => return number(self.thread.rounding),
            (_, "set_rounding", [mode]) => {
                self.thread.rounding = machine.decided(&Tracked::of_value(mode), "the rounding mode")?
            }
            (_, "state", [which]) => match self.thread.state.get(&which.bits().bits.to_u64()) {
                Some(bits) => return Ok(Some(smallvec![Value::of(operation.ty, bits.zext(operation.ty.bits()))])),
                None => return number(0),
            },
            (_, "set_state", [which, x]) => {
                _ = self.thread.state.insert(which.bits().bits.to_u64(), Tracked::of_value(x))
            }
            (_, "trap" | "debugtrap" | "ubsantrap" | "unreachable", _) => {
                return Err(FaultKind::Trap.because("the program trapped"));
            }
            (_, "clear_cache" | "__clear_cache", _) => {}
            _ => return Ok(None),
        }
        Ok(Some(smallvec![]))
    }
}

/// The surroundings of one node. After a fault they do nothing more.
pub struct Effects<'e, 'm, 'a> {
    execution: &'e mut Execution<'m, 'a>,
    accesses: &'e [Access],
    fault: Option<Fault>,
    has_rounded: Cell<bool>,
}

impl<'e, 'm, 'a> Effects<'e, 'm, 'a> {
    pub fn new(execution: &'e mut Execution<'m, 'a>, accesses: &'e [Access]) -> Self {
        Effects { execution, accesses, fault: None, has_rounded: Cell::new(false) }
    }

    /// The first fault, if there was one.
    pub fn finish(self) -> Result<()> {
        if self.has_rounded.get() && self.execution.thread.rounding >= ROUNDINGS.len() as u64 {
            return Err(FaultKind::Undefined.because("the rounding mode is not a valid one"));
        }
        self.fault.map_or(Ok(()), Err)
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&mut Self) -> Result<Option<T>>) -> Option<T> {
        if self.fault.is_some() {
            return None;
        }
        action(self).unwrap_or_else(|fault| self.fault.replace(fault).and(None))
    }

    /// The space and the address of an access, if it happens.
    fn place(&self, when: &Tracked, access: u8, address: &Tracked, count: usize) -> Result<Option<(usize, u64)>> {
        let machine = &*self.execution.machine;
        if machine.decided(when, "whether memory is accessed")? == 0 {
            return Ok(None);
        }
        let Access { space, aligned } = self.accesses.get(usize::from(access)).copied().unwrap_or(OWN);
        let address = machine.decided(address, "an address")?;
        if aligned && !address.is_multiple_of(count as u64) {
            return Err(FaultKind::Access.because(format!("an access of {count} bytes at {address:#x} is not aligned")));
        }
        Ok(Some((space.into(), address)))
    }
}

impl Environment<Tracked> for Effects<'_, '_, '_> {
    fn big_endian(&self) -> bool {
        self.execution.machine.simulator.tables.big_endian
    }

    fn undefined(&mut self, when: &Tracked, why: &'static str) {
        if when.bits.is_set() {
            let kind = if when.known().is_some() { FaultKind::Undefined } else { FaultKind::Unwritten };
            self.fault.get_or_insert_with(|| kind.because(format!("undefined behaviour: {why}")));
        }
    }

    fn load(&mut self, when: &Tracked, access: u8, address: &Tracked, count: u32) -> Vec<Lane<Tracked>> {
        let loaded = self.attempt(|this| {
            let Some((space, address)) = this.place(when, access, address, count as usize)? else { return Ok(None) };
            Ok(Some(this.execution.machine.spaces[space].load(address, count.into())?.map(Lane::new).collect()))
        });
        loaded.unwrap_or_else(|| vec![Lane::new(Tracked::number(8, 0)); count as usize])
    }

    fn store(&mut self, when: &Tracked, access: u8, address: &Tracked, bytes: &[Lane<Tracked>]) {
        self.attempt(|this| {
            let Some((space, address)) = this.place(when, access, address, bytes.len())? else { return Ok(None) };
            let (big_endian, machine) = (this.big_endian(), &mut *this.execution.machine);
            machine.note(|| {
                let value = Value::from_bytes(Type::int(8 * bytes.len() as u32), bytes, false);
                let value = Tracked::of_value(&value);
                format!("[{address:#x}] = {}", if big_endian { value.reverse(8) } else { value })
            });
            machine.spaces[space].store(address, bytes.iter().map(Tracked::of_lane)).map(Some)
        });
    }

    fn pick(&mut self, when: &Tracked, freedom: Freedom<Tracked>, usual: Tracked) -> Tracked {
        match freedom {
            Freedom::Any => when.choose(&usual.forgotten(), &usual),
            Freedom::Nan(_) | Freedom::Or(_) => usual,
        }
    }

    fn rounding(&self) -> Rounding {
        self.has_rounded.set(true);
        ROUNDINGS[self.execution.thread.rounding as usize % ROUNDINGS.len()]
    }
}
