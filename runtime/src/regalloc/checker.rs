//! A proof that an allocated function reads the same values as the original.
//!
//! Each use is a *need*: this location must hold that value here. Needs flow backwards. A copy, spill or reload passes
//! a need on to its source, an edge renames a phi to its input, and the value's definition meets it. The allocation is
//! wrong if anything else writes the location first, or if a need reaches the start of the function.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use girih_tables::{Control, Effect, Opcode, Register, Role};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Round;
use super::machine::fits_in;
use crate::ir::{Block, StackSlot};
use crate::mir::{Constraint, Function, Inst, Operand, Phi, Slot, VReg};
use crate::{Error, Result, Subtarget};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Location {
    Register(Register),
    Slot(StackSlot),
}

/// The needs at one point. Those for slots can be many, and those for registers have to be searched for overlaps.
#[derive(Default)]
struct Needs {
    registers: Vec<(Register, VReg)>,
    slots: FxHashMap<StackSlot, SmallVec<[VReg; 2]>>,
}

impl Needs {
    fn add(&mut self, location: Location, vreg: VReg) {
        match location {
            Location::Register(register) if self.registers.contains(&(register, vreg)) => {}
            Location::Register(register) => self.registers.push((register, vreg)),
            Location::Slot(slot) => self.slots.entry(slot).or_default().push(vreg),
        }
    }

    fn into_list(self) -> Vec<(Location, VReg)> {
        let registers = self.registers.into_iter().map(|(register, vreg)| (Location::Register(register), vreg));
        let slots =
            self.slots.into_iter().flat_map(|(slot, all)| all.into_iter().map(move |v| (Location::Slot(slot), v)));
        registers.chain(slots).collect()
    }
}

struct Checker<'a> {
    subtarget: &'a Subtarget,
    also_reserved: &'a [Register],
    round: Round,
    before: &'a Function,
    after: &'a Function,
    /// The value that each dropped copy stands for.
    sources: SecondaryMap<VReg, Option<VReg>>,
    /// The definitions that were dropped, to be repeated where they are needed.
    recipes: SecondaryMap<VReg, Option<Inst>>,
    phis: SecondaryMap<VReg, Option<(Block, Phi)>>,
    /// The registers that operands ask for, which are the only reserved ones that a move may write.
    fixed: FxHashSet<Register>,
}

/// Checks `after`, which is what allocation made of `before`.
pub fn check(
    subtarget: &Subtarget,
    also_reserved: &[Register],
    round: Round,
    before: &Function,
    after: &Function,
) -> Result<()> {
    let (sources, recipes, phis) = Default::default();
    let fixed = before.operands.iter().filter_map(|operand| match *operand {
        Operand::Virtual { constraint: Constraint::Fixed(register), .. } => Some(register),
        _ => None,
    });
    let mut checker =
        Checker { subtarget, also_reserved, round, before, after, sources, recipes, phis, fixed: fixed.collect() };
    before.blocks.keys().try_for_each(|block| checker.match_instructions(block))?;
    checker.follow_needs()
}

#[cold]
fn fault<T>(inst: Inst, what: impl std::fmt::Display) -> Result<T> {
    Err(Error::at(inst.place, format!("internal error: register allocation is wrong: {what}")))
}

impl Checker<'_> {
    /// Whether an instruction of the result is one of the original's, whose operands were rewritten in place.
    fn is_kept(&self, inst: Inst) -> bool {
        inst.count == 0 || (inst.first as usize) < self.before.operands.len()
    }

    fn is_allocated(&self, vreg: VReg) -> bool {
        self.round.includes(self.subtarget.tables.class(self.before.vregs[vreg]))
    }

    fn overlap(&self, a: Register, b: Register) -> bool {
        let [a, b] = [a, b].map(|register| self.subtarget.tables.register(register).units());
        a.start < b.end && b.start < a.end
    }

    fn is_reserved(&self, register: Register) -> bool {
        self.subtarget.is_reserved(register) || self.also_reserved.iter().any(|&other| self.overlap(register, other))
    }

    fn name(&self, register: Register) -> &'static str {
        self.subtarget.tables.register(register).name
    }

    /// Checks that a block has its own instructions in order, but for those that may be dropped.
    fn match_instructions(&mut self, block: Block) -> Result<()> {
        for &phi in self.before.phis_of(block) {
            self.phis[phi.result] = Some((block, phi));
            // A phi with one input is a copy.
            if let [_] = self.before.predecessors(block) {
                let input = self.before.phi_inputs[phi.inputs as usize].map(|input| self.resolve(input));
                self.sources[phi.result] = input.filter(|&input| !self.is_undefined(input));
            }
        }
        let insts = self.after.insts_of(block);
        let kept: Vec<Inst> = insts.iter().copied().filter(|&inst| self.is_kept(inst)).collect();
        let mut kept = kept.into_iter().peekable();
        for &inst in self.before.insts_of(block) {
            match kept.next_if_eq(&inst) {
                Some(_) => self.check_operands(inst)?,
                None => self.note_dropped(inst)?,
            }
        }
        let continues = |inst: &&Inst| {
            matches!(self.subtarget.tables.instruction(inst.opcode).control, Control::Continues | Control::Calls)
        };
        match (kept.next(), self.before.insts_of(block).last().filter(|last| !continues(last))) {
            (Some(extra), _) => fault(extra, "an instruction is out of order"),
            (_, Some(&last)) if insts.last() != Some(&last) => fault(last, "an instruction follows a terminator"),
            _ => Ok(()),
        }
    }

    fn note_dropped(&mut self, inst: Inst) -> Result<()> {
        let operands = self.before.operands_of(inst);
        let pure = matches!(inst.opcode, Opcode::COPY | Opcode::UNDEFINED)
            || self.subtarget.tables.instruction(inst.opcode).effect == Effect::Pure;
        let is_constant = |operand: &Operand| match *operand {
            Operand::Register(register, role) => role == Role::Use && self.subtarget.tables.register(register).zero,
            Operand::Virtual { .. } | Operand::Clobbers(_) => false,
            _ => true,
        };
        match *operands {
            [Operand::Virtual { vreg: copy, .. }, Operand::Virtual { vreg: source, .. }]
                if inst.opcode == Opcode::COPY && self.before.vregs[copy] == self.before.vregs[source] =>
            {
                self.sources[copy] = Some(self.resolve(source));
            }
            [Operand::Virtual { vreg, role: Role::Def, .. }, ref rest @ ..] if pure && rest.iter().all(is_constant) => {
                self.recipes[vreg] = Some(inst);
            }
            _ => return fault(inst, "an instruction is missing"),
        }
        Ok(())
    }

    fn resolve(&self, vreg: VReg) -> VReg {
        self.sources[vreg].unwrap_or(vreg)
    }

    fn is_undefined(&self, vreg: VReg) -> bool {
        self.recipes[vreg].is_some_and(|recipe| recipe.opcode == Opcode::UNDEFINED)
    }

    /// The operands of a kept instruction that were allocated, or their parts, with their registers.
    fn allocated(&self, inst: Inst) -> impl Iterator<Item = (VReg, Role, Register)> {
        let whole =
            self.before.operands_of(inst).iter().zip(self.after.operands_of(inst)).filter_map(|pair| match pair {
                (&Operand::Virtual { vreg, role, .. }, &Operand::Register(register, _)) => Some((vreg, role, register)),
                _ => None,
            });
        whole.flat_map(move |(vreg, role, register)| {
            let parts = self.before.parts_of(vreg);
            let part = move |(index, &part)| (part, role, self.subtarget.part_of(register, index));
            parts.is_empty().then_some((vreg, role, register)).into_iter().chain(parts.iter().enumerate().map(part))
        })
    }

    fn allows(&self, constraint: Constraint, register: Register) -> bool {
        match constraint {
            Constraint::Fixed(fixed) => register == fixed,
            Constraint::Class(class) => {
                self.subtarget.tables.class(class).members.contains(&register) && !self.is_reserved(register)
            }
        }
    }

    fn check_operands(&self, inst: Inst) -> Result<()> {
        let (old, new) = (self.before.operands_of(inst), self.after.operands_of(inst));
        let tied_to = |at: usize| {
            new.iter().find_map(|operand| match *operand {
                Operand::Register(register, Role::TiedDef(input)) if usize::from(input) == at => Some(register),
                _ => None,
            })
        };
        for (at, pair) in old.iter().zip(new).enumerate() {
            let right = match (*pair.0, *pair.1) {
                (Operand::Virtual { vreg, role, constraint }, Operand::Register(register, same)) => {
                    let tie = tied_to(at);
                    let meets = self.allows(constraint, register) || tie.is_some() && self.is_reserved(register);
                    self.is_allocated(vreg) && role == same && meets && tie.is_none_or(|tie| tie == register)
                }
                (Operand::Virtual { vreg, .. }, _) if self.is_allocated(vreg) => false,
                (Operand::Register(..), Operand::Register(register, _)) if tied_to(at).is_some() => {
                    tied_to(at) == Some(register)
                }
                (old, new) => old == new,
            };
            if !right {
                return fault(inst, format_args!("operand {at} does not meet its constraint"));
            }
        }
        for (at, (_, role, written)) in self.allocated(inst).enumerate().filter(|(_, each)| each.1 != Role::Use) {
            let mut others = self.allocated(inst).enumerate().filter(|&(other, _)| other != at).map(|(_, each)| each);
            if others.any(|(_, other, register)| {
                (other != Role::Use || role == Role::EarlyDef) && self.overlap(register, written)
            }) {
                return fault(inst, format_args!("the output in {} overlaps another operand", self.name(written)));
            }
        }
        Ok(())
    }

    fn follow_needs(&self) -> Result<()> {
        let mut pending: BTreeSet<Block> = self.after.blocks.keys().collect();
        let mut at_exit = SecondaryMap::<Block, Vec<(Location, VReg)>>::new();
        let mut visited = SecondaryMap::<Block, bool>::new();
        let mut seen = FxHashSet::default();
        while let Some(block) = pending.pop_last() {
            let mut needs = Needs::default();
            at_exit[block].drain(..).for_each(|(location, vreg)| needs.add(location, vreg));
            let first_visit = !std::mem::replace(&mut visited[block], true);
            for &inst in self.after.insts_of(block).iter().rev() {
                if self.is_kept(inst) {
                    self.pass_kept(inst, &mut needs, first_visit)?;
                } else {
                    self.pass_added(inst, &mut needs)?;
                }
            }
            let predecessors = self.after.predecessors(block);
            for (location, vreg) in needs.into_list() {
                if predecessors.is_empty() {
                    let message =
                        format!("internal error: register allocation is wrong: {vreg} is never put in {location:?}");
                    return Err(Error::new(message));
                }
                if !seen.insert((block, location, vreg)) {
                    continue;
                }
                let phi = self.phis[vreg].filter(|&(home, _)| home == block);
                for (edge, &predecessor) in predecessors.iter().enumerate() {
                    let input = phi.map_or(Some(vreg), |(_, phi)| self.before.phi_inputs[phi.inputs as usize + edge]);
                    if let Some(input) = input.map(|input| self.resolve(input)).filter(|&v| !self.is_undefined(v)) {
                        at_exit[predecessor].push((location, input));
                        pending.insert(predecessor);
                    }
                }
            }
        }
        Ok(())
    }

    /// Removes the needs that a write to a register has to meet, and fails if it spoils any other.
    fn take(&self, inst: Inst, needs: &mut Needs, written: Register) -> Result<SmallVec<[VReg; 2]>> {
        let mut taken = SmallVec::new();
        for (register, vreg) in needs.registers.extract_if(.., |&mut (register, _)| self.overlap(register, written)) {
            if register != written {
                return fault(inst, format_args!("{vreg} is partly overwritten in {}", self.name(register)));
            }
            taken.push(vreg);
        }
        Ok(taken)
    }

    fn pass_kept(&self, inst: Inst, needs: &mut Needs, first_visit: bool) -> Result<()> {
        let overwritten =
            |vreg, register| fault(inst, format_args!("{vreg} is overwritten in {}", self.name(register)));
        for (defined, _, register) in self.allocated(inst).filter(|&(_, role, _)| role != Role::Use) {
            if let Some(&vreg) = self.take(inst, needs, register)?.iter().find(|&&vreg| vreg != defined) {
                return overwritten(vreg, register);
            }
        }
        let implicit = self.subtarget.tables.instruction(inst.opcode).implicit_defs.iter();
        let implicit = implicit.map(|&register| Operand::Register(register, Role::Def));
        for operand in self.before.operands_of(inst).iter().copied().chain(implicit) {
            let spoils = |&&(register, vreg): &&(Register, VReg)| match operand {
                Operand::Register(clobbered, role) => role != Role::Use && self.overlap(register, clobbered),
                Operand::Clobbers(convention) => !self.survives(convention, register, vreg),
                _ => false,
            };
            if let Some(&(register, vreg)) = needs.registers.iter().find(spoils) {
                return overwritten(vreg, register);
            }
        }
        for (vreg, _, register) in self.allocated(inst).filter(|&(_, role, _)| role == Role::Use && first_visit) {
            if !self.is_undefined(self.resolve(vreg)) {
                needs.add(Location::Register(register), self.resolve(vreg));
            }
        }
        Ok(())
    }

    fn survives(&self, convention: u8, register: Register, vreg: VReg) -> bool {
        let tables = self.subtarget.tables;
        let lists = tables.conventions[usize::from(convention)].preserved.iter();
        let lists = lists.filter(|(class, _)| fits_in(self.subtarget, self.before.vregs[vreg], *class));
        let preserved = lists.flat_map(|(_, registers)| *registers);
        tables
            .register(register)
            .units()
            .all(|unit| preserved.clone().any(|&kept| tables.register(kept).units().contains(&unit)))
    }

    fn pass_added(&self, inst: Inst, needs: &mut Needs) -> Result<()> {
        let operands = self.after.operands_of(inst);
        let (passed, source) = match (inst.opcode, operands) {
            (_, &[Operand::Register(to, Role::Def), ..])
                if self.is_reserved(to) && !self.fixed.iter().any(|&it| self.overlap(it, to)) =>
            {
                return fault(inst, format_args!("{} is reserved", self.name(to)));
            }
            (Opcode::SPILL, &[Operand::Register(from, _), Operand::Slot(slot)]) => {
                (needs.slots.remove(&slot).unwrap_or_default(), Some(Location::Register(from)))
            }
            (Opcode::RELOAD, &[Operand::Register(to, _), Operand::Slot(slot)]) => {
                (self.take(inst, needs, to)?, Some(Location::Slot(slot)))
            }
            (Opcode::COPY, &[Operand::Register(to, _), Operand::Register(from, _)]) => {
                (self.take(inst, needs, to)?, Some(Location::Register(from)))
            }
            (_, &[Operand::Register(to, Role::Def), ..]) => (self.take(inst, needs, to)?, None),
            _ => return fault(inst, "an instruction of an unknown kind was added"),
        };
        for vreg in passed {
            let repeats =
                |recipe: Inst| recipe.opcode == inst.opcode && self.before.operands_of(recipe)[1..] == operands[1..];
            // A phi's register may be given any value at all if no input is defined.
            let is_arbitrary =
                |(block, _)| inst.opcode == Opcode::UNDEFINED && self.before.predecessors(block).len() == 1;
            if self.recipes[vreg].is_some_and(repeats) || self.phis[vreg].is_some_and(is_arbitrary) {
                continue;
            }
            let Some(source) = source else { return fault(inst, format_args!("{vreg} is overwritten")) };
            if let Location::Slot(slot) = source {
                let size = u64::from(self.subtarget.class_bytes(self.before.vregs[vreg]));
                if !matches!(self.after.slots[slot], Slot::Spill(data) if data.size == size) {
                    return fault(inst, format_args!("{vreg} does not fit {slot}"));
                }
            }
            needs.add(source, vreg);
        }
        Ok(())
    }
}
