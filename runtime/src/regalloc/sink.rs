//! Moves the step of a variable below the last use of its old value, so that both can have one register.
//!
//! `*p++` often computes the new `p` before it reads through the old, which would cost a copy on every turn of a loop.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use girih_tables::{Control, Effect, Opcode, Role, Tables};

use crate::mir::{Constraint, Function, Inst, Operand, VReg};

/// The most instructions that a step is moved past.
const REACH: usize = 48;

/// Sinks steps.
#[derive(Default)]
pub struct Sinker {
    /// A phi that each value is an input of.
    feeds: SecondaryMap<VReg, PackedOption<VReg>>,
}

impl Sinker {
    /// Reorders the instructions within a function's blocks.
    pub fn run(&mut self, tables: &Tables, function: &mut Function) {
        if function.phis.is_empty() {
            return;
        }
        super::reset(&mut self.feeds, function.vregs.len());
        for block in function.blocks.keys() {
            for phi in function.phis_of(block) {
                let inputs = &function.phi_inputs[phi.inputs as usize..][..function.predecessors(block).len()];
                inputs.iter().flatten().for_each(|&input| self.feeds[input] = phi.result.into());
            }
        }
        for block in function.blocks.values().filter(|block| block.insts.len() > 1 && block.loop_depth > 0) {
            let (start, end) = (block.insts.start as usize, block.insts.end as usize);
            for index in (start..end - 1).rev() {
                let inst = function.insts[index];
                if let Some(&Operand::Virtual { vreg: new, role: Role::Def | Role::TiedDef(_), .. }) =
                    function.operands_of(inst).first()
                    && let Some(phi) = self.feeds[new].expand()
                    && let later = &function.insts[index + 1..end.min(index + 1 + REACH)]
                    && let Some(distance) = distance(tables, function, inst, [new, phi], later)
                {
                    function.insts[index..=index + distance].rotate_left(1);
                }
            }
        }
    }
}

/// How many of the later instructions one should move past, if the new value that it makes for a phi is a step.
fn distance(tables: &Tables, function: &Function, inst: Inst, [new, phi]: [VReg; 2], later: &[Inst]) -> Option<usize> {
    if !is_movable(tables, function, inst) {
        return None;
    }
    let old = function.operands_of(inst).iter().find_map(read).unwrap_or(phi);
    let reads = |inst: Inst, vreg| function.operands_of(inst).iter().any(|operand| read(operand) == Some(vreg));
    let passable = |&&other: &&Inst| {
        matches!(tables.instruction(other.opcode).control, Control::Continues | Control::Calls) && !reads(other, new)
    };
    let passed = later.iter().take_while(passable).zip(1..);
    passed.filter(|&(&other, _)| reads(other, old) || reads(other, phi)).map(|(_, distance)| distance).last()
}

fn read(operand: &Operand) -> Option<VReg> {
    if let Operand::Virtual { vreg, role: Role::Use, .. } = *operand { Some(vreg) } else { None }
}

/// Whether an instruction's one effect is to compute its first operand from values that can wait.
fn is_movable(tables: &Tables, function: &Function, inst: Inst) -> bool {
    let info = tables.instruction(inst.opcode);
    let can_wait = |(at, operand): (usize, &Operand)| match *operand {
        Operand::Virtual { role, constraint: Constraint::Class(class), .. } => {
            tables.class(class).copyable && (at == 0 || role == Role::Use)
        }
        Operand::Register(register, role) => role == Role::Use && tables.register(register).zero,
        Operand::Virtual { .. } | Operand::Clobbers(_) => false,
        _ => true,
    };
    inst.opcode.index() >= Opcode::PSEUDO.len()
        && info.effect == Effect::Pure
        && info.implicit_uses.is_empty()
        && info.implicit_defs.is_empty()
        && function.operands_of(inst).iter().enumerate().all(can_wait)
}
