//! Improves instructions before allocation, by looking through the definitions of their operands.
//!
//! Selection puts every source in a register of the operand's first class. Here an operand takes in the constant or
//! the other bank's register that it was copied from, as far as the instruction's limits allow. Peepholes that span
//! several instructions apply next, and whatever nothing needs any more is deleted.

use cranelift_entity::EntityRef;
use girih_tables::{Control, Effect, Instruction, Opcode, Regroup, Role, Tables};
use smallvec::SmallVec;

use super::fuse;
use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{Constraint, Function, Inst, Operand, VReg};

/// The buffers that folding keeps from one function to the next.
#[derive(Default)]
pub struct Folder {
    definitions: Vec<Definition>,
    needed: Vec<bool>,
    kept: Vec<bool>,
}

/// What is known of a virtual register once its definition has been passed.
#[derive(Clone, Copy, Default)]
pub(super) struct Definition {
    /// Its instruction and the block of that, unless it is a phi.
    pub made_by: Option<(Inst, Block)>,
    /// Its value, sign-extended.
    constant: Option<i64>,
}

impl Folder {
    /// Whether a target has anything to fold.
    pub fn serves(tables: &Tables) -> bool {
        tables.wave.is_some() || !tables.shapes.is_empty() || !tables.frame.fusions.is_empty()
    }

    /// Folds a function that has just been selected.
    pub fn run(&mut self, subtarget: &Subtarget, function: &mut Function) {
        self.definitions.clear();
        self.definitions.resize(function.vregs.len(), Definition::default());
        for block in function.blocks.keys() {
            for index in function.blocks[block].insts.clone() {
                let mut inst = function.insts[index as usize];
                self.fold_operands(subtarget, function, inst, block);
                while let Some(fused) = fuse::apply(subtarget, function, &self.definitions, inst, block) {
                    inst = fused;
                }
                function.insts[index as usize] = inst;
                self.define(subtarget, function, inst, block);
            }
        }
        self.delete_unneeded(subtarget, function);
    }

    fn definition(&self, operand: Operand) -> Definition {
        if let Operand::Virtual { vreg, .. } = operand { self.definitions[vreg.index()] } else { Definition::default() }
    }

    fn define(&mut self, subtarget: &Subtarget, function: &Function, inst: Inst, block: Block) {
        let (info, operands) = (subtarget.tables.instruction(inst.opcode), function.operands_of(inst));
        let value = |at: usize| match operands[at] {
            Operand::Immediate(number) => Some(number),
            other => self.definition(other).constant,
        };
        let bits = |at: usize| info.operands[at].class.map_or(0, |class| 8 * subtarget.class_bytes(class));
        let constant = match info.regroups {
            None if info.copies || inst.opcode == Opcode::COPY => value(1),
            Some(Regroup::Gathers) if bits(0) <= 64 => {
                value(1).zip(value(2)).map(|(low, high)| high << bits(1) | low & !(-1 << bits(1)))
            }
            Some(Regroup::Extracts(first)) if bits(1) <= 64 => {
                value(1).map(|whole| whole << (64 - bits(0) * (u32::from(first) + 1)) >> (64 - bits(0)))
            }
            _ => None,
        };
        for operand in operands {
            if let Operand::Virtual { vreg, role: Role::Def | Role::EarlyDef | Role::TiedDef(_), .. } = *operand {
                self.definitions[vreg.index()] = Definition { made_by: Some((inst, block)), constant };
            }
        }
    }

    /// Inline constants come first, because they count against no limit.
    fn fold_operands(&self, subtarget: &Subtarget, function: &mut Function, inst: Inst, block: Block) {
        let info = subtarget.tables.instruction(inst.opcode);
        if info.forms.is_empty() {
            return;
        }
        let mut limited = SmallVec::<[(usize, Operand); 4]>::new();
        for (index, declared) in info.operands.iter().enumerate().filter(|(_, it)| it.class.is_some()) {
            let operand = function.operands_of(inst)[index];
            let Operand::Virtual { role: Role::Use, .. } = operand else { continue };
            let constant = self.definition(operand).constant.zip(declared.immediate);
            match constant.filter(|&(number, kind)| subtarget.accepts(kind, number)) {
                Some((number, kind)) if subtarget.tables.immediates[kind.index()].literal_of(number).is_none() => {
                    function.operands_of_mut(inst)[index] = Operand::Immediate(number);
                }
                // Assemblers do not take every literal under a modifier.
                Some(_)
                    if declared
                        .modifiers
                        .is_some_and(|at| function.operands_of(inst)[usize::from(at)] != Operand::Immediate(0)) => {}
                Some((number, _)) => limited.push((index, Operand::Immediate(number))),
                None => {
                    let source = self.copied(function, operand, block);
                    let class = |vreg: VReg| {
                        declared.also.filter(|&also| function.vregs[vreg] == subtarget.tables.class(also).root)
                    };
                    let folded = |vreg| {
                        Some(Operand::Virtual { vreg, role: Role::Use, constraint: Constraint::Class(class(vreg)?) })
                    };
                    if let Some(folded) = source.and_then(folded) {
                        limited.push((index, folded));
                    }
                }
            }
        }
        for (index, folded) in limited {
            let before = std::mem::replace(&mut function.operands_of_mut(inst)[index], folded);
            if !is_within_limits(subtarget, function, info, function.operands_of(inst)) {
                function.operands_of_mut(inst)[index] = before;
            }
        }
    }

    /// The virtual register that an operand is a copy of. Lanes leave a loop at different times, so outside the
    /// copy's loop only the copy has the value that each lane saw last.
    fn copied(&self, function: &Function, operand: Operand, block: Block) -> Option<VReg> {
        let (copy, home) = self.definition(operand).made_by.filter(|(inst, _)| inst.opcode == Opcode::COPY)?;
        let Operand::Virtual { vreg, .. } = function.operands_of(copy)[1] else { return None };
        is_within_loop_of(function, block, home).then_some(vreg)
    }

    /// Every use comes after its definition, so one walk backwards finds all that is needed.
    fn delete_unneeded(&mut self, subtarget: &Subtarget, function: &mut Function) {
        self.needed.clear();
        self.needed.resize(function.vregs.len(), false);
        self.kept.clear();
        self.kept.resize(function.insts.len(), false);
        function.phi_inputs.iter().flatten().for_each(|input| self.needed[input.index()] = true);
        for index in function.blocks.values().rev().flat_map(|block| block.insts.clone().rev()) {
            let inst = function.insts[index as usize];
            let (info, operands) = (subtarget.tables.instruction(inst.opcode), function.operands_of(inst));
            let matters = |operand: &Operand| match *operand {
                Operand::Virtual { vreg, role, .. } => role != Role::Use && self.needed[vreg.index()],
                Operand::Register(_, role) => role != Role::Use,
                _ => false,
            };
            let has_effect = info.effect != Effect::Pure
                || info.control != Control::Continues
                || info.implicit_defs.iter().any(|&register| subtarget.is_reserved(register));
            if has_effect || operands.iter().any(matters) {
                self.kept[index as usize] = true;
                for operand in operands {
                    if let Operand::Virtual { vreg, .. } = *operand {
                        self.needed[vreg.index()] = true;
                    }
                }
            }
        }
        let mut end = 0;
        for block in function.blocks.values_mut() {
            let start = end;
            for index in block.insts.clone().filter(|&index| self.kept[index as usize]) {
                function.insts[end as usize] = function.insts[index as usize];
                end += 1;
            }
            block.insts = start..end;
        }
        function.insts.truncate(end as usize);
    }
}

/// Whether a block lies in the innermost loop around another, or that has none.
fn is_within_loop_of(function: &Function, block: Block, other: Block) -> bool {
    // Loops that are further in are rare enough to go without.
    const MOST_STEPS: usize = 8;
    let header = |block: Block| function.blocks[block].loop_header;
    let outwards = |&inner: &Block| {
        header(function.blocks[inner].dominator?)
            .filter(|&outer| function.blocks[outer].loop_depth < function.blocks[inner].loop_depth)
    };
    header(other)
        .is_none_or(|wanted| std::iter::successors(header(block), outwards).take(MOST_STEPS).any(|it| it == wanted))
}

/// Whether an instruction has room for the literals and the shared registers that it reads.
pub(super) fn is_within_limits(
    subtarget: &Subtarget,
    function: &Function,
    info: &Instruction,
    operands: &[Operand],
) -> bool {
    let (mut literal, mut shared) = (None, SmallVec::<[Operand; 4]>::new());
    for (index, &operand) in operands[..info.operands.len()].iter().enumerate() {
        let kind = subtarget.immediate_of(info, index).filter(|kind| kind.literal.is_some());
        let read = match (operand, kind) {
            (Operand::Virtual { vreg, role: Role::Use, .. }, _)
                if subtarget.tables.class(function.vregs[vreg]).per_wave =>
            {
                Operand::Virtual { vreg, role: Role::Use, constraint: Constraint::Class(function.vregs[vreg]) }
            }
            (Operand::Register(register, Role::Use), _) if subtarget.is_shared(register) => operand,
            (Operand::Immediate(number), Some(kind)) if kind.code_of(number).is_some() => continue,
            (Operand::Immediate(_) | Operand::Symbol { .. }, Some(_)) => {
                // Operands of different kinds would read the same bits differently.
                let own = (operand, info.operands[index].immediate);
                if literal.replace(own).is_some_and(|other| other != own) {
                    return false;
                }
                operand
            }
            _ => continue,
        };
        if !shared.contains(&read) {
            shared.push(read);
        }
    }
    shared.len() <= info.scalar_reads.into()
}
