//! What attributes and features add to a frame, or put in its place.

use girih_tables::{Op, Opcode, Register, SharedSaves};

use crate::Subtarget;
use crate::ir::{FrameExtras, FunctionAttributes, Reference};
use crate::mir::{Function, Inst, Operand};
use crate::peephole::Writer;

/// Says why the target cannot do what a function's attributes ask of its frame, if it cannot.
pub fn check(subtarget: &Subtarget, attributes: &FunctionAttributes) -> Result<(), String> {
    let (tables, extras) = (subtarget.tables, attributes.extras);
    let what = match (attributes.strings.get("interrupt"), extras.probe_bytes) {
        (Some(kind), _) if interrupt_return(subtarget, attributes).is_none() => {
            format!("a handler of {kind:?} interrupts")
        }
        _ if extras == FrameExtras::default() => return Ok(()),
        (_, Some(_)) if tables.frame.probe.is_empty() => "probing the stack".into(),
        (_, Some(bytes)) if bytes < tables.frame.probe_step => format!("probing the stack every {bytes} bytes"),
        _ if tables.frame.spills.is_empty() => {
            "an attribute that changes the prologue, such as `ssp` or `naked`,".into()
        }
        _ if extras.patch_before.max(extras.patch_after) > 0 && subtarget.shortest_padding().is_none() => {
            "a patchable function".into()
        }
        _ => return Ok(()),
    };
    Err(format!("{what} is not supported on {}", tables.name))
}

/// The instruction that returns from a function, if that handles an interrupt.
pub(super) fn interrupt_return(subtarget: &Subtarget, attributes: &FunctionAttributes) -> Option<Opcode> {
    let wanted = attributes.strings.get("interrupt")?;
    subtarget.tables.frame.interrupts.iter().find(|(kind, _)| *kind == wanted).map(|&(_, opcode)| opcode)
}

/// The library's routines for saving registers, if a function may use them.
pub(super) fn shared_saves(subtarget: &Subtarget, function: &Function) -> Option<&'static SharedSaves> {
    let (tables, needs) = (subtarget.tables, &function.needs);
    let shared = tables.frame.shared_saves.as_ref().filter(|shared| subtarget.holds(shared.when))?;
    let mut changed =
        [shared.call, shared.leave].into_iter().flat_map(|opcode| tables.instruction(opcode).implicit_defs);
    let is_kept =
        |register: &Register| super::plan::preserved_by(subtarget, needs.convention).any(|(kept, _)| kept == *register);
    // They would undo a write to a reserved register, and they put the saved ones where variadic arguments go.
    let is_plain = subtarget.withheld().is_empty() && needs.variadic_bytes == 0 && !needs.tail_calls;
    (is_plain && !changed.any(is_kept)).then_some(shared)
}

impl Writer<'_> {
    /// Makes an instruction whose one operand is a routine.
    pub(super) fn on_routine(&mut self, opcode: Opcode, routine: Op) -> Inst {
        let tables = self.subtarget.tables;
        let kind =
            tables.instruction(opcode).operands[0].immediate.expect("the checker has seen that it takes a symbol");
        let relocation = tables.immediates[kind.index()].relocations[0];
        let operand = Operand::Symbol { relocation, offset: 0, reference: Reference::Routine(routine) };
        self.function.make(opcode, [operand], self.place)
    }
}

/// Begins a finished function with instructions that do nothing. A peephole would have dropped them earlier.
pub(super) fn make_patchable(subtarget: &Subtarget, function: &mut Function, count: u16) {
    let Some(opcode) = (count > 0).then(|| subtarget.shortest_padding()).flatten() else { return };
    let idle = function.make(opcode, [], function.insts.first().map(|first| first.place).unwrap_or_default());
    function.insts.splice(..0, std::iter::repeat_n(idle, count.into()));
    for (position, &block) in function.order.iter().enumerate() {
        let insts = &mut function.blocks[block].insts;
        *insts = if position == 0 { 0 } else { insts.start + u32::from(count) }..insts.end + u32::from(count);
    }
}
