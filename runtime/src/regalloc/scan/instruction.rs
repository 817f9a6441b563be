//! Meeting the constraints of one instruction.

use girih_tables::{Opcode, Role};

use super::Scan;
use crate::mir::{Constraint, Inst, Operand, VReg};
use crate::regalloc::output::Step;
use crate::regalloc::units::{Unit, Units};
use crate::regalloc::values::Origin;
use crate::{Error, Result};

/// A register that an instruction needs: for an input, for an output, or for both if they are tied.
#[derive(Clone, Copy)]
pub struct Demand<const W: usize> {
    /// The value that has to be in it beforehand.
    pub reads: Option<VReg>,
    /// The value that is in it afterwards.
    pub writes: Option<VReg>,
    /// The register that it was given.
    pub unit: Unit,
    /// That register's units; none until it has one.
    pub units: Units<W>,
    /// The value that decides which register suits it: the output, if it has one.
    subject: VReg,
    /// The indices of its input and output operands, which are equal unless they are tied.
    operands: [u16; 2],
    starts: Units<W>,
    fixed: bool,
    early: bool,
}

/// The units that an instruction reads and writes.
#[derive(Clone, Copy, Default)]
pub struct Footprint<const W: usize> {
    /// Those of its inputs.
    pub inputs: Units<W>,
    /// Those of its outputs.
    pub outputs: Units<W>,
    /// Those that it overwrites besides.
    pub clobbered: Units<W>,
    /// The convention of the call that it makes.
    pub convention: Option<u8>,
    early_outputs: Units<W>,
    /// The units that an input may be in only if it is fixed there.
    unsafe_to_read: Units<W>,
}

impl<const W: usize> Demand<W> {
    /// In place of the indices of the operands of a part of a tuple, which have their register already.
    const IN_TUPLE: [u16; 2] = [u16::MAX; 2];

    /// The demand of one place in a tuple.
    pub fn of_part(reads: Option<VReg>, writes: Option<VReg>, unit: Unit, early: bool) -> Option<Self> {
        let (subject, starts) = (writes.or(reads)?, Units::one(unit));
        Some(Demand {
            reads,
            writes,
            unit,
            units: Units::NONE,
            subject,
            operands: Self::IN_TUPLE,
            starts,
            fixed: true,
            early,
        })
    }

    /// The register that it has to have, if it has no choice.
    pub fn fixed_units(&self) -> Units<W> {
        if self.fixed { self.starts } else { Units::NONE }
    }

    /// Whether it and another cannot both have the one register that they ask for.
    pub fn excludes(&self, other: &Self) -> bool {
        let clashes = |x: &Self, y: &Self| x.early && y.reads.is_some();
        self.fixed_units().meets(other.fixed_units())
            && (self.reads.zip(other.reads).is_some_and(|(x, y)| x != y)
                || self.writes.is_some() && other.writes.is_some()
                || clashes(self, other)
                || clashes(other, self))
    }
}

impl<const W: usize> Footprint<W> {
    /// Whether what the instruction does besides rules out the register that a demand asks for.
    pub fn forbids(&self, demand: &Demand<W>) -> bool {
        demand.writes.is_some() && self.clobbered.meets(demand.starts)
            || (demand.reads.is_some() || demand.early) && self.unsafe_to_read.meets(demand.starts)
    }
}

impl<const W: usize> Scan<'_, W> {
    /// Gives an instruction its registers, and moves values into them and out of their way.
    pub(super) fn meet_constraints(&mut self, inst: Inst) -> Result<()> {
        let mut demands = std::mem::take(&mut self.buffers.demands);
        demands.clear();
        let bare = self.list_demands(inst, &mut demands);
        if !self.function.parts.is_empty() {
            self.place_tuples(inst, &mut demands, &bare).ok_or_else(|| self.impossible(inst))?;
        }
        let footprint = (self.assign_in_place(&mut demands, bare))
            .or_else(|| self.assign_afresh(&mut demands, bare))
            .ok_or_else(|| self.impossible(inst))?;
        self.make_way(&demands, &footprint)?;

        for demand in demands.iter().filter(|demand| demand.operands != Demand::<W>::IN_TUPLE) {
            let [input, output] = demand.operands.map(|at| inst.first as usize + usize::from(at));
            for index in [output, input] {
                match self.function.operands[index] {
                    Operand::Virtual { vreg, role, .. } => {
                        self.function.operands[index] =
                            Operand::Register(self.class_of(vreg).register(demand.unit), role);
                    }
                    // An output is tied to a reserved register, so it starts as a copy of it.
                    Operand::Register(reserved, role) if input != output => {
                        let register = self.class_of(demand.subject).register(demand.unit);
                        self.output.push(Step::Copy(register, reserved));
                        self.function.operands[index] = Operand::Register(register, role);
                    }
                    _ => {}
                }
            }
        }
        self.output.push(Step::Keep(inst));
        self.receive_outputs(&demands)?;
        self.buffers.demands = demands;
        Ok(())
    }

    fn receive_outputs(&mut self, demands: &[Demand<W>]) -> Result<()> {
        let reserved = self.facts.machine.reserved;
        let outputs = demands.iter().filter_map(|demand| Some((demand.writes?, demand.unit, demand.units)));
        for (vreg, unit, _) in outputs.clone().filter(|(_, _, units)| !units.meets(reserved)) {
            self.define(vreg, unit);
        }
        // A value cannot stay in a reserved register.
        for (vreg, from, _) in outputs.filter(|(_, _, units)| units.meets(reserved)) {
            let (class, to) = (self.class_of(vreg), self.acquire(vreg)?);
            self.output.push(Step::Copy(class.register(to), class.register(from)));
            self.define(vreg, to);
        }
        Ok(())
    }

    /// Lists what an instruction needs, and returns its footprint with no operand placed.
    fn list_demands(&self, inst: Inst, demands: &mut Vec<Demand<W>>) -> Footprint<W> {
        let machine = &self.facts.machine;
        let info = machine.tables().instruction(inst.opcode);
        let mut footprint = Footprint {
            clobbered: machine.units_of(info.implicit_defs.iter().copied()),
            unsafe_to_read: machine.units_of(info.implicit_uses.iter().copied()),
            ..Footprint::default()
        };
        let operands = self.function.operands_of(inst);
        let mut tied = false;
        for (&operand, at) in operands.iter().zip(0..) {
            match operand {
                Operand::Virtual { vreg, .. } if self.facts.values[vreg].origin == Origin::Ignored => {}
                Operand::Virtual { vreg, role, constraint } => {
                    let class = self.class_of(vreg);
                    let starts = match constraint {
                        Constraint::Class(subclass) => machine[subclass].starts & class.starts,
                        Constraint::Fixed(register) if class.member(machine.first_unit(register)) == Some(register) => {
                            Units::one(machine.first_unit(register))
                        }
                        Constraint::Fixed(_) => Units::NONE,
                    };
                    let input = if let Role::TiedDef(input) = role { input.into() } else { at };
                    tied |= input != at;
                    demands.push(Demand {
                        reads: (role == Role::Use).then_some(vreg),
                        writes: (role != Role::Use).then_some(vreg),
                        unit: 0,
                        units: Units::NONE,
                        subject: vreg,
                        operands: [input, at],
                        starts,
                        fixed: matches!(constraint, Constraint::Fixed(_)),
                        early: role == Role::EarlyDef || input != at,
                    });
                }
                Operand::Register(_, Role::Use) => {}
                Operand::Register(register, role) => {
                    footprint.clobbered |= machine.units_of([register]);
                    if role == Role::EarlyDef || inst.opcode == Opcode::INLINE_ASM {
                        footprint.unsafe_to_read |= machine.units_of([register]);
                    }
                }
                Operand::Clobbers(convention) => footprint.convention = Some(convention),
                _ => {}
            }
        }
        if tied {
            self.merge_ties(demands);
        }
        footprint
    }

    /// Makes one demand of each tied output and its input.
    fn merge_ties(&self, demands: &mut Vec<Demand<W>>) {
        for index in 0..demands.len() {
            let [input, at] = demands[index].operands;
            let Some(partner) = demands.iter().position(|other| other.operands == [input; 2] && input != at) else {
                continue;
            };
            let Demand { subject, starts, fixed, .. } = demands[partner];
            demands[partner].reads = None;
            let tie = &mut demands[index];
            let (read, written) = (self.class_of(subject), self.class_of(tie.subject));
            // A fixed register may be a reserved one, which no class offers.
            tie.starts = match (tie.fixed, fixed) {
                _ if read.width != written.width => Units::NONE,
                (true, false)
                    if tie.starts.iter().all(|unit| read.member(unit).is_some() && !read.starts.has(unit)) =>
                {
                    tie.starts
                }
                _ => tie.starts & starts,
            };
            (tie.reads, tie.fixed, tie.early) = (Some(subject), tie.fixed | fixed, false);
        }
        demands.retain(|demand| demand.reads.is_some() || demand.writes.is_some());
    }

    /// Assigns registers, leaving inputs where they are if they can stay.
    fn assign_in_place(&mut self, demands: &mut [Demand<W>], mut footprint: Footprint<W>) -> Option<Footprint<W>> {
        for index in 0..demands.len() {
            if demands[index].fixed {
                let unit = (self.shared(demands, index, &footprint))
                    .or_else(|| self.open_to(&demands[index], &footprint).iter().next())?;
                self.grant(&mut demands[index], unit, &mut footprint);
            }
        }
        if demands.iter().all(|demand| demand.fixed) {
            return Some(footprint);
        }
        for demand in demands.iter_mut() {
            if let Some(vreg) = demand.reads.filter(|_| !demand.fixed)
                && let Some(unit) = self.unit_of(vreg)
                && self.open_to(demand, &footprint).has(unit)
                && (demand.writes.is_none() || !self.is_live(vreg))
            {
                self.grant(demand, unit, &mut footprint);
            }
        }
        for inputs in [true, false] {
            for index in 0..demands.len() {
                if demands[index].units.is_empty() && demands[index].reads.is_some() == inputs {
                    self.assign(demands, index, &mut footprint)?;
                }
            }
        }
        Some(footprint)
    }

    /// Assigns registers to the hardest demands first, and packs them, whatever that displaces.
    #[cold]
    fn assign_afresh(&mut self, demands: &mut [Demand<W>], mut footprint: Footprint<W>) -> Option<Footprint<W>> {
        demands.iter_mut().for_each(|demand| demand.units = Units::NONE);
        demands.sort_by_key(|demand| {
            let throughout = demand.early || demand.reads.is_some() && demand.writes.is_some();
            (!demand.fixed, !self.class_of(demand.subject).width, demand.starts.count(), !throughout)
        });
        for index in 0..demands.len() {
            let demand = &demands[index];
            let open = self.open_to(demand, &footprint);
            // An output in the register of an input, or the reverse, leaves the most for the rest.
            let reused = open & (footprint.inputs | footprint.outputs);
            let unit = (self.shared(demands, index, &footprint))
                .or_else(|| reused.iter().next())
                .or_else(|| open.iter().next())?;
            self.grant(&mut demands[index], unit, &mut footprint);
        }
        Some(footprint)
    }

    fn assign(&mut self, demands: &mut [Demand<W>], index: usize, footprint: &mut Footprint<W>) -> Option<()> {
        let demand = demands[index];
        let open = self.open_to(&demand, footprint);
        let unit = match self.shared(demands, index, footprint) {
            Some(unit) => unit,
            None if demand.reads.is_some() => self.choose(demand.subject, open, self.busy, demands)?,
            None => {
                let held = self.held_afterwards(demands);
                self.choose(demand.subject, open, held, demands)?
            }
        };
        self.grant(&mut demands[index], unit, footprint);
        Some(())
    }

    /// The units that would hold live values after the instruction, if it wrote nothing.
    fn held_afterwards(&mut self, demands: &[Demand<W>]) -> Units<W> {
        let (mut dying, mut loaded) = (Units::NONE, Units::NONE);
        for demand in demands {
            let Some(vreg) = demand.reads else { continue };
            if self.is_live(vreg) {
                loaded |= demand.units;
            } else {
                dying |= demand.units | self.unit_of(vreg).map_or(Units::NONE, |unit| self.class_of(vreg).span(unit));
            }
        }
        self.busy & !dying | loaded
    }

    /// A register that already has a demand's input for another operand, and that suits it too.
    #[inline]
    fn shared(&mut self, demands: &[Demand<W>], index: usize, footprint: &Footprint<W>) -> Option<Unit> {
        let demand = &demands[index];
        let vreg = demand.reads.filter(|_| demand.starts.meets(footprint.inputs))?;
        let open = self.open_to(demand, &Footprint { inputs: Units::NONE, ..*footprint });
        let mut placed = demands.iter().filter(|other| other.reads == Some(vreg) && !other.units.is_empty());
        placed.find(|other| open.has(other.unit)).map(|other| other.unit)
    }

    /// The registers that a demand could have to itself.
    #[inline]
    fn open_to(&self, demand: &Demand<W>, footprint: &Footprint<W>) -> Units<W> {
        let unless_fixed = |units| if demand.fixed { Units::NONE } else { units };
        let mut closed = Units::NONE;
        if demand.reads.is_some() || demand.early {
            closed |= footprint.inputs | footprint.early_outputs | unless_fixed(footprint.unsafe_to_read);
        }
        if demand.writes.is_some() {
            closed |= footprint.outputs | unless_fixed(footprint.clobbered);
        }
        demand.starts & !closed.shadow(self.class_of(demand.subject).width)
    }

    #[inline]
    fn grant(&self, demand: &mut Demand<W>, unit: Unit, footprint: &mut Footprint<W>) {
        (demand.unit, demand.units) = (unit, self.class_of(demand.subject).span(unit));
        if demand.reads.is_some() {
            footprint.inputs |= demand.units;
        }
        if demand.writes.is_some() {
            footprint.outputs |= demand.units;
        }
        if demand.early {
            footprint.early_outputs |= demand.units;
        }
    }

    #[cold]
    fn impossible(&self, inst: Inst) -> Error {
        let what = match inst.opcode {
            Opcode::INLINE_ASM => "this inline assembly".to_owned(),
            opcode => format!("`{}`", self.facts.machine.tables().instruction(opcode).name),
        };
        Error::at(inst.place, format!("the operands of {what} cannot all have registers that meet their constraints"))
    }
}
