//! Stack frames, and the passes that take allocated code to what the emitters write. See `docs/frames.md`.

mod asm_goto;
mod extras;
mod liveness;
mod lower;
mod pending;
mod plan;
mod recipes;
mod shrink_wrap;
mod sink;
mod unwind;
mod wave;

use girih_tables::{Register, Role};
use smallvec::SmallVec;

pub use self::extras::check as check_extras;
use self::lower::Lowerer;
use self::plan::Demands;
pub(crate) use self::plan::{Plan, preserved_by};
pub(crate) use self::shrink_wrap::Region;
pub(crate) use self::unwind::Loan;
pub(crate) use self::wave::transit_unit;
use crate::ir::{FramePointer, FunctionAttributes};
use crate::layout::{Layout, Relaxer};
use crate::mir::{Function, Inst, Operand};
use crate::timing::Timer;
use crate::{Result, Subtarget};

/// The registers that a function's frame keeps from the allocator, beyond those that the subtarget reserves.
pub fn reserved(
    subtarget: &Subtarget,
    function: &Function,
    attributes: &FunctionAttributes,
) -> SmallVec<[Register; 2]> {
    let frame = &subtarget.tables.frame;
    let demands = Demands::of(subtarget, function, attributes);
    let mut registers = SmallVec::new();
    if let Some(wave) = &frame.wave {
        return wave::reserved(subtarget, wave, attributes).collect();
    }
    if demands.frame_pointer || attributes.frame_pointer != FramePointer::None {
        registers.push(frame.frame_pointer);
    }
    if demands.base_pointer() {
        registers.push(frame.base_pointer);
    }
    registers
}

/// The passes after allocation, with buffers that are kept from one function to the next.
#[derive(Default)]
pub struct Finisher {
    plan: Plan,
    region: Region,
    lowerer: Lowerer,
    framer: wave::Framer,
    timer: Timer,
    layout: Layout,
    relaxer: Relaxer,
}

impl Finisher {
    /// The frame of the function that it finished last.
    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Gives an allocated function its frame, orders its blocks, applies peepholes and makes every branch reach.
    ///
    /// What remains is instructions of the target, `INLINE_ASM` and `CFI`, with no slots, in the blocks of
    /// [`Function::order`]. A block may then have a branch before its end, and its neighbours are out of date.
    pub fn finish(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        attributes: &FunctionAttributes,
        optimize: bool,
    ) -> Result<()> {
        asm_goto::share_tails(function);
        if let Some(wave) = &subtarget.tables.frame.wave {
            self.framer.run(subtarget, wave, function, attributes)?;
            self.plan = Plan::default();
            self.region.clear(function);
        } else {
            self.plan.make(subtarget, function, attributes)?;
            self.region.find(subtarget, function, &self.plan, optimize);
            self.lowerer.run(subtarget, function, &self.plan, &self.region)?;
        }
        if !subtarget.tables.timing.groups.is_empty() {
            self.timer.run(subtarget, function);
        }
        let placed = self.layout.arrange(subtarget, function, optimize);
        self.relaxer.run(subtarget, function, placed, &self.plan, &self.region)?;
        extras::make_patchable(subtarget, function, attributes.extras.patch_after);
        Ok(())
    }
}

/// The registers that an instruction reads and writes, its operands first.
pub(crate) fn registers_of(
    subtarget: &Subtarget,
    function: &Function,
    inst: Inst,
) -> impl Iterator<Item = (Register, Role)> {
    let instruction = subtarget.tables.instruction(inst.opcode);
    let named = function.operands_of(inst).iter().filter_map(|operand| match *operand {
        Operand::Register(register, role) => Some((register, role)),
        _ => None,
    });
    let read = instruction.implicit_uses.iter().map(|&register| (register, Role::Use));
    named.chain(read).chain(instruction.implicit_defs.iter().map(|&register| (register, Role::Def)))
}
