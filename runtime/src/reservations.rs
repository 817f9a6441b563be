//! Refusing a function that cannot do without a register which the user has reserved.

use girih_tables::{Opcode, Register};

use crate::mir::{Constraint, Function, Operand};
use crate::{Error, Place, Result, Subtarget};

/// Checks a selected function, whose frame keeps the registers `of_frame`. The allocator's own choices are safe, so
/// this looks only at what conventions and instructions fix.
pub fn check(subtarget: &Subtarget, function: &Function, of_frame: &[Register]) -> Result<()> {
    if subtarget.withheld().is_empty() {
        return Ok(());
    }
    let need = |register: Register, place: Place, user: &str| {
        if !subtarget.withheld().contains(&register) {
            return Ok(());
        }
        let name = subtarget.tables.register(register).name;
        Err(Error::at(place, format!("the register `{name}` is reserved, but {user} needs it")))
    };
    for &inst in &function.insts {
        match inst.opcode {
            Opcode::ENTRY => of_frame.iter().try_for_each(|&register| need(register, inst.place, "the stack frame"))?,
            // Its author names registers knowingly.
            Opcode::INLINE_ASM => {}
            opcode => {
                for operand in function.operands_of(inst) {
                    if let Operand::Virtual { constraint: Constraint::Fixed(register), .. } = *operand {
                        need(register, inst.place, "an argument or a result")?;
                    }
                }
                for &register in subtarget.tables.instruction(opcode).implicit_defs {
                    need(register, inst.place, "this instruction")?;
                }
            }
        }
    }
    Ok(())
}
