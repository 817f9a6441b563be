//! Takes tuples apart, so that every value that is allocated fills one register.
//!
//! An operand keeps its tuple, which from here on only names a list of parts that have to lie side by side at that
//! instruction. Each part has a life of its own, so extracting and gathering cost nothing, a part can be updated in
//! place, and one that is dead frees its register.

use girih_tables::{ClassId, Opcode, Regroup, Role};
use smallvec::SmallVec;

use crate::mir::{Constraint, Function, Inst, Operand, Phi, VReg};
use crate::{Place, Subtarget};

type Parts = SmallVec<[VReg; 4]>;

/// The buffers of the pass.
#[derive(Default)]
pub struct Dissolver {
    insts: Vec<Inst>,
    phis: Vec<Phi>,
    /// The phis of tuples, each with the index of its first part's phi and its number of inputs.
    split: Vec<(Phi, usize, usize)>,
}

impl Dissolver {
    /// Gives each tuple its parts, and removes the instructions and phis that only move tuples.
    pub fn run(&mut self, subtarget: &Subtarget, function: &mut Function) {
        if function.vregs.values().all(|&class| subtarget.banks.part_of(class).is_none()) {
            return;
        }
        self.insts.clear();
        self.phis.clear();
        self.split.clear();
        for block in function.blocks.keys() {
            let (first_inst, first_phi) = (self.insts.len() as u32, self.phis.len() as u32);
            for index in function.blocks[block].phis.clone() {
                self.split_phi(subtarget, function, function.phis[index as usize], function.predecessors(block).len());
            }
            for index in function.blocks[block].insts.clone() {
                self.visit(subtarget, function, function.insts[index as usize]);
            }
            function.blocks[block].insts = first_inst..self.insts.len() as u32;
            function.blocks[block].phis = first_phi..self.phis.len() as u32;
        }
        for &(whole, first, ways) in &self.split {
            for way in 0..ways {
                let Some(input) = function.phi_inputs[whole.inputs as usize + way] else { continue };
                for (phi, part) in self.phis[first..].iter().zip(Parts::from_slice(function.parts_of(input))) {
                    function.phi_inputs[phi.inputs as usize + way] = Some(part);
                }
            }
        }
        std::mem::swap(&mut function.insts, &mut self.insts);
        std::mem::swap(&mut function.phis, &mut self.phis);
    }

    fn split_phi(&mut self, subtarget: &Subtarget, function: &mut Function, phi: Phi, ways: usize) {
        let Some(parts) = define(subtarget, function, phi.result) else { return self.phis.push(phi) };
        self.split.push((phi, self.phis.len(), ways));
        for result in parts {
            self.phis.push(Phi { result, inputs: function.phi_inputs.len() as u32 });
            function.phi_inputs.extend(std::iter::repeat_n(None, ways));
        }
    }

    fn visit(&mut self, subtarget: &Subtarget, function: &mut Function, inst: Inst) {
        let is_tuple = |function: &Function, operand: &Operand| match *operand {
            Operand::Virtual { vreg, .. } => subtarget.banks.part_of(function.vregs[vreg]).is_some(),
            _ => false,
        };
        if !function.operands_of(inst).iter().any(|operand| is_tuple(function, operand)) {
            return self.insts.push(inst);
        }
        let regroup = subtarget.tables.instruction(inst.opcode).regroups;
        match (regroup, function.operands_of(inst)) {
            (Some(regroup), &[Operand::Virtual { vreg, .. }, ref inputs @ ..]) => {
                let registers = inputs.iter().filter_map(|input| match input {
                    Operand::Virtual { vreg, .. } => Some(vreg),
                    _ => None,
                });
                let all = registers.flat_map(|input| match function.parts_of(*input) {
                    [] => std::slice::from_ref(input),
                    parts => parts,
                });
                let first = if let Regroup::Extracts(first) = regroup { first.into() } else { 0 };
                let parts = all.skip(first).take(width(subtarget, function.vregs[vreg])).copied().collect();
                self.rename(function, vreg, parts, inst.place);
            }
            _ => {
                for index in 0..usize::from(inst.count) {
                    if let Operand::Virtual { vreg, role, .. } = function.operands_of(inst)[index]
                        && role != Role::Use
                    {
                        define(subtarget, function, vreg);
                    }
                }
                match inst.opcode {
                    Opcode::COPY | Opcode::UNDEFINED => self.repeat_by_part(subtarget, function, inst),
                    _ => self.insts.push(inst),
                }
            }
        }
    }

    /// Makes a virtual register another name for some parts.
    fn rename(&mut self, function: &mut Function, vreg: VReg, parts: Parts, place: Place) {
        match parts[..] {
            [only] => {
                let operands = [anywhere(function, vreg, Role::Def), anywhere(function, only, Role::Use)];
                self.insts.push(function.make(Opcode::COPY, operands, place));
            }
            _ => function.set_parts(vreg, &parts),
        }
    }

    /// Does for each part what an instruction does for a whole tuple.
    fn repeat_by_part(&mut self, subtarget: &Subtarget, function: &mut Function, inst: Inst) {
        let whole = SmallVec::<[Operand; 2]>::from_slice(function.operands_of(inst));
        let count = |operand: &Operand| {
            if let Operand::Virtual { vreg, .. } = *operand { function.parts_of(vreg).len() } else { 0 }
        };
        for index in 0..whole.iter().map(count).max().unwrap_or(0) {
            let part = |operand: &Operand| match *operand {
                Operand::Virtual { vreg, role, constraint: Constraint::Fixed(register) } => {
                    let constraint = Constraint::Fixed(subtarget.part_of(register, index));
                    Operand::Virtual { vreg: function.parts_of(vreg)[index], role, constraint }
                }
                Operand::Virtual { vreg, role, .. } => anywhere(function, function.parts_of(vreg)[index], role),
                Operand::Register(register, role) => Operand::Register(subtarget.part_of(register, index), role),
                other => other,
            };
            let operands: SmallVec<[Operand; 2]> = whole.iter().map(part).collect();
            self.insts.push(function.make(inst.opcode, operands, inst.place));
        }
    }
}

fn width(subtarget: &Subtarget, class: ClassId) -> usize {
    subtarget.tables.register(subtarget.tables.class(class).members[0]).unit_count.into()
}

fn anywhere(function: &Function, vreg: VReg, role: Role) -> Operand {
    Operand::Virtual { vreg, role, constraint: Constraint::Class(function.vregs[vreg]) }
}

/// Gives a virtual register new parts, if it is a tuple.
fn define(subtarget: &Subtarget, function: &mut Function, vreg: VReg) -> Option<Parts> {
    let class = function.vregs[vreg];
    let part = subtarget.banks.part_of(class)?;
    let parts: Parts = (0..width(subtarget, class)).map(|_| function.vregs.push(part)).collect();
    function.set_parts(vreg, &parts);
    Some(parts)
}
