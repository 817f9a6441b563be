//! Calls: the one that starts a thread, those that the program makes, and those of library routines.

use girih_runtime::Router;
use girih_runtime::ir::{Extension, Param, ParamRole, Part};
use girih_tables::{Convention, Lowering, Op, Parameter, Register, Source, Type};

use super::fault::{FaultKind, Result};
use super::memory::Permission;
use super::registers::{Registers, value_of};
use super::tape::{Player, Recorder};
use super::tracked::{Cell, Tracked};
use super::transfer::Transit;
use super::wave::Wave;
use super::{Machine, Simulator};
use crate::semantics::{Lane, Operation, Value};
use crate::word::{Bits, Word};

/// The most calls that may be open at once.
const MAX_FRAMES: usize = 1 << 17;

/// An argument of a call.
#[derive(Clone, Debug)]
pub struct Argument {
    /// Its value. Poison is passed as bits that were never written.
    pub value: Value<Bits>,
    /// How a narrow integer fills its register.
    pub extension: Extension,
    /// What else the convention has to know.
    pub role: ParamRole,
    /// Whether it is beyond the fixed parameters of a variadic function.
    pub is_variadic: bool,
}

impl Argument {
    /// An argument with no attributes.
    pub fn plain(value: Value<Bits>) -> Argument {
        Argument { value, extension: Extension::Any, role: ParamRole::Plain, is_variadic: false }
    }
}

/// What a function returns. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct Returns {
    /// One part for a scalar or a vector, and one for each field of an aggregate.
    pub parts: Vec<Part>,
    /// How a narrow integer fills its register.
    pub extension: Extension,
}

impl Returns {
    /// One value with no attributes, or nothing if the type is [`Type::NONE`].
    pub fn plain(ty: Type) -> Returns {
        Returns {
            parts: Vec::from_iter((ty != Type::NONE).then_some(Part { ty, offset: 0 })),
            extension: Extension::Any,
        }
    }
}

/// A call that has not returned.
#[derive(Debug)]
pub struct Frame {
    pub return_to: u64,
    /// The stack pointer once it has.
    stack_pointer: u64,
    /// The bits of each of [`Simulator::preserved`].
    preserved: Box<[Bits]>,
}

impl Simulator<'_> {
    fn convention(&self, index: u8) -> &'static Convention {
        &self.tables.conventions[usize::from(index)]
    }

    /// The index of the convention with a name.
    pub(super) fn convention_named(&self, name: &str) -> Result<u8> {
        let fits = |convention: &Convention| self.subtarget.holds(convention.when) && convention.names.contains(&name);
        let missing = || FaultKind::Input.because(format!("there is no calling convention `{name}`"));
        self.tables.conventions.iter().position(fits).map(|index| index as u8).ok_or_else(missing)
    }

    /// The registers that a call preserves, and how many of their bits.
    fn preserved(&self, convention: u8) -> impl Iterator<Item = (Register, u32)> {
        self.convention(convention).preserved.iter().flat_map(|&(class, registers)| {
            let bits = 8 * self.subtarget.class_bytes(class);
            registers.iter().map(move |&register| (register, bits))
        })
    }

    /// The register that `thread_pointer` is selected as, if it is just that.
    fn thread_register(&self) -> Option<Register> {
        let op = self.tables.ops.iter().find(|op| op.name == "thread_pointer" && op.dimensions.is_empty())?;
        let case = self.tables.plan.cases[op.root as usize];
        self.subtarget.choose(case.lowering).filter(|lowering| *lowering == Lowering::Native)?;
        let candidate = case.patterns.iter().find(|candidate| self.subtarget.holds(candidate.when))?;
        match *self.tables.plan.patterns[usize::from(candidate.rule)].results {
            [Source::Register(register)] => Some(register),
            _ => None,
        }
    }
}

impl Machine<'_> {
    /// Makes a thread that is about to run the first instruction of a function.
    pub fn start(&mut self, function: &str, arguments: &[Argument], returns: &Returns) -> Result<Wave> {
        if self.simulator.has_grids() {
            return Err(FaultKind::Input.because(format!("`{}` is not a kernel", function.escape_debug())));
        }
        let (simulator, convention) = (self.simulator, self.simulator.convention_named(self.convention)?);
        let pc = self.symbol(function)?.start;
        let mut router =
            Router::for_signature(simulator.subtarget, convention, arguments.iter().any(|it| it.is_variadic));
        let (pointer, size) = (simulator.subtarget.pointer(0), returns.parts.iter().map(end_of).max().unwrap_or(0));
        let result_address = match router.route_result(&returns.parts) {
            Some(_) => None,
            None => Some(self.memory.reserve(size, size.next_power_of_two(), Permission::Write)?),
        };
        let hidden = result_address.map(|address| Argument::plain(Value::number(pointer, address.into())));
        let routes = hidden.iter().chain(arguments).map(|argument| {
            let param = Param { role: argument.role, ..Param::default() };
            (argument, router.route_argument(&param, argument.value.ty, argument.is_variadic))
        });
        let routes: Vec<_> = routes.collect();

        let alignment = u64::from(simulator.convention(convention).stack_alignment);
        let below = self.stack_bytes.min(self.memory.size() / 4).next_multiple_of(alignment);
        let size = below + u64::from(router.stack_bytes);
        let base = self.memory.reserve(size, alignment, Permission::Write)?;
        let mut wave = Wave::new(0, pc, Registers::new(&simulator.layout, 1, usize::MAX));
        (wave.stack, wave.result_address) = (base..base + size, result_address);
        self.set_address(&mut wave, simulator.tables.frame.stack_pointer, base + below);
        if let Some(register) = simulator.thread_register() {
            self.set_address(&mut wave, register, self.symbols.thread_pointer);
        }

        let mut transit = Transit { machine: self, wave: &mut wave, word: router.word, stack: base + below };
        for (Argument { value, extension, role, .. }, route) in routes {
            let track = |bits: &Bits| Tracked::constant(bits.clone());
            let lanes = value.lanes.iter().map(|lane| Lane { bits: track(&lane.bits), poison: track(&lane.poison) });
            match (route, role) {
                (Ok(route), _) => transit.send(&Value::new(value.ty, lanes), &route, *extension)?,
                (Err(offset), ParamRole::ByValue(data)) => {
                    transit.copy_to_stack(value.bits().to_u64(), data.size, offset)?
                }
                (Err(_), _) => {}
            }
        }
        let exit = self.memory.reserve(0, 16, Permission::Read)?;
        self.link(&mut wave, exit)?;
        self.enter(&mut wave, exit)?;
        Ok(wave)
    }

    /// What a finished thread's function returned.
    pub fn results(&mut self, wave: &mut Wave, returns: &Returns) -> Result<Vec<Value<Bits>>> {
        let (simulator, result_address) = (self.simulator, wave.result_address);
        let router = Router::for_arguments(simulator.subtarget, simulator.convention_named(self.convention)?);
        let routes = router.route_result(&returns.parts).unwrap_or_default();
        let transit = Transit { machine: self, wave, word: router.word, stack: 0 };
        let result = |(index, part): (usize, &Part)| {
            let value = match result_address {
                Some(address) => transit.load(address + u64::from(part.offset), part.ty)?,
                None => transit.receive(part.ty, &routes[index], returns.extension)?,
            };
            let bits = Tracked::of_value(&value);
            if transit.machine.strict && bits.known().is_none() {
                return Err(
                    FaultKind::Unwritten.because(format!("the result, {bits}, has bits that were never written"))
                );
            }
            Ok(Value::new(part.ty, value.lanes.iter().map(|lane| Lane::new(lane.bits.bits.clone()))))
        };
        returns.parts.iter().enumerate().map(result).collect()
    }

    /// Runs the library routine that the program has just called, and returns from it.
    pub(super) fn run_routine(&mut self, wave: &mut Wave, name: &str) -> Result<()> {
        let simulator = self.simulator;
        let found = (0..).map(Op).zip(simulator.tables.ops).find(|(_, info)| info.routine == Some(name));
        let found = found.filter(|_| !simulator.has_grids());
        let unknown = || format!("`{}` is neither defined nor a routine of the description", name.escape_debug());
        let (op, info) = found.ok_or_else(|| FaultKind::NoMeaning.because(unknown()))?;
        let convention = simulator.convention_named("ccc")?;
        wave.pcs[0] = self.unlink(wave, self.return_address(wave))?;

        let (subtarget, pointer) = (simulator.subtarget, simulator.subtarget.pointer(0));
        let ty = info.results.first().map_or(Type::NONE, |ty| subtarget.fixed_type(ty));
        let mut router = Router::for_arguments(subtarget, convention);
        let result_routes = router.route_result(&Returns::plain(ty).parts);
        let (word, stack) = (router.word, self.stack_pointer(wave));
        let transit = Transit { machine: self, wave, word, stack };
        let types = info.operands.iter().map(|operand| match operand {
            Parameter::Value(ty) => subtarget.fixed_type(ty),
            _ => pointer,
        });
        let mut receive = |ty| transit.receive(ty, &router.route(ty, false), router.routine_extension(ty));
        let result_address = result_routes.is_none().then(|| receive(pointer)).transpose()?;
        let operands = types.map(receive).collect::<Result<Vec<_>>>()?;

        let operation = Operation { op: info, ty, memory: Type::NONE, attributes: &[], flags: &[] };
        let (tape, result) = Recorder::routine(simulator, wave.rounding, (op, &operation), &operands)?;
        let mut player = Player { machine: self, wave, tape: &tape, places: &[], pc: 0, running: 1, active: 1 };
        player.play()?;
        let result = result.map(|wire| value_of(ty, player.get(wire, 0)));
        self.clobber(wave, convention);
        let mut transit = Transit { machine: self, wave, word, stack };
        if let (Some(result), Some(address)) = (&result, result_address) {
            transit.store(transit.machine.decided(Cell::of(address.bits()), "an address")?, result)?;
        } else if let (Some(result), Some([route])) = (&result, result_routes.as_deref()) {
            transit.send(result, route, router.routine_extension(ty))?;
        }
        result.iter().for_each(|result| self.note(|| format!("gives {}", Tracked::of_value(result))));
        self.leave(wave, true)
    }

    /// Leaves garbage in every register that a call may change.
    fn clobber(&self, wave: &mut Wave, convention: u8) {
        let simulator = self.simulator;
        let reserved = (0..simulator.tables.registers.len() as u16)
            .map(Register)
            .filter(|&it| simulator.subtarget.is_reserved(it));
        let kept = simulator.preserved(convention).chain(reserved.map(|register| (register, u32::MAX)));
        let old = std::mem::replace(&mut wave.registers, Registers::new(&simulator.layout, 1, usize::MAX));
        for (register, width) in kept {
            let bits = old.bits(simulator, register);
            wave.registers.set_bits(simulator, register, &bits.zext(width.min(bits.width())));
        }
    }

    pub(super) fn stack_pointer(&self, wave: &Wave) -> u64 {
        wave.registers.cell(0, self.simulator.layout.place(self.simulator.tables.frame.stack_pointer), 0).bits
    }

    fn set_address(&self, wave: &mut Wave, register: Register, address: u64) {
        let width = wave.registers.bits(self.simulator, register).width();
        wave.registers.set_bits(self.simulator, register, &Tracked::number(width, address.into()));
    }

    /// What the register for the return address holds, if there is one.
    pub(super) fn return_address(&self, wave: &Wave) -> Option<Tracked> {
        self.simulator.tables.frame.return_address.map(|register| wave.registers.bits(self.simulator, register))
    }

    /// Leaves a return address in its register, or else pushes it.
    pub(super) fn link(&mut self, wave: &mut Wave, return_to: u64) -> Result<()> {
        let (tables, pointer) = (self.simulator.tables, self.simulator.subtarget.pointer(0));
        let top = self.stack_pointer(wave).wrapping_sub(pointer.bytes().into());
        match tables.frame.return_address {
            Some(register) => self.set_address(wave, register, return_to),
            None => {
                self.memory.store_word(top, &Tracked::number(pointer.bits(), return_to.into()), tables.big_endian)?;
                self.set_address(wave, tables.frame.stack_pointer, top);
            }
        }
        Ok(())
    }

    /// The return address that was in its register, or else the one that this pops.
    pub(super) fn unlink(&mut self, wave: &mut Wave, in_register: Option<Tracked>) -> Result<u64> {
        let (tables, bytes) = (self.simulator.tables, self.simulator.subtarget.pointer(0).bytes());
        let address = match in_register {
            Some(address) => address,
            None => {
                let top = self.stack_pointer(wave);
                self.set_address(wave, tables.frame.stack_pointer, top.wrapping_add(bytes.into()));
                self.memory.load_word(top, bytes, tables.big_endian)?
            }
        };
        self.jump_target(Cell::of(&address), "the return address")
    }

    /// Notes what a call that has just been made has to preserve.
    pub(super) fn enter(&mut self, wave: &mut Wave, return_to: u64) -> Result<()> {
        let (simulator, convention) = (self.simulator, self.simulator.convention_named(self.convention)?);
        let pushed = simulator.tables.frame.pushed_bytes(simulator.subtarget.pointer(0).bytes());
        let stack_pointer = self.stack_pointer(wave).wrapping_add(pushed.into());
        let alignment = simulator.convention(convention).stack_alignment;
        if !stack_pointer.is_multiple_of(alignment.into()) {
            return Err(
                FaultKind::Convention.because(format!("the stack is not aligned to {alignment} bytes at a call"))
            );
        }
        if wave.frames.len() == MAX_FRAMES {
            return Err(FaultKind::Limit.because(format!("more than {MAX_FRAMES} calls are open")));
        }
        let bits = |(register, width)| wave.registers.bits(simulator, register).bits.zext(width);
        wave.frames.push(Frame {
            return_to,
            stack_pointer,
            preserved: simulator.preserved(convention).map(bits).collect(),
        });
        Ok(())
    }

    /// If a jump has gone to where the last call returns, checks that call. Unless the jump is known to be a return,
    /// the stack has to be back as well: a function that calls itself may jump there for another reason.
    pub(super) fn leave(&mut self, wave: &mut Wave, is_return: bool) -> Result<()> {
        let (simulator, pc, stack_pointer) = (self.simulator, wave.pcs[0], self.stack_pointer(wave));
        // Only the first call returns to its address, so any that are still open were left by a long jump.
        if wave.frames.first().is_some_and(|first| first.return_to == pc) {
            wave.frames.truncate(1);
        }
        let has_returned =
            |frame: &mut Frame| frame.return_to == pc && (is_return || frame.stack_pointer == stack_pointer);
        let Some(frame) = wave.frames.pop_if(has_returned) else { return Ok(()) };
        wave.end(wave.frames.is_empty().into());
        let preserved = simulator.preserved(simulator.convention_named(self.convention)?).zip(&frame.preserved);
        let mut changed = preserved
            .filter(|&((register, width), before)| wave.registers.bits(simulator, register).bits.zext(width) != *before)
            .map(|((register, _), _)| register)
            .chain((frame.stack_pointer != stack_pointer).then_some(simulator.tables.frame.stack_pointer));
        changed.next().map_or(Ok(()), |register| {
            let name = simulator.tables.register(register).name;
            Err(FaultKind::Convention
                .because(format!("the function returns with `{name}` changed, which calls preserve")))
        })
    }
}

fn end_of(part: &Part) -> u64 {
    u64::from(part.offset) + u64::from(part.ty.bytes())
}
