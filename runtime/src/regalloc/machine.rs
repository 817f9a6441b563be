//! The target's registers, as sets of units.

use std::ops::{Index, Range};
use std::sync::Arc;

use girih_tables::{ClassId, OperandTest, Register, RegisterClass, Tables};

use super::Round;
use super::units::{ByUnit, Unit, Units};
use crate::ir::SlotData;
use crate::mir::FrameNeeds;
use crate::{Error, Result, Subtarget};

/// A register class.
pub struct Class<const W: usize> {
    /// Its declaration.
    pub info: &'static RegisterClass,
    /// The first units of the members that are not reserved.
    pub starts: Units<W>,
    /// The first units of the members that shorter instructions can name, if not all are alike in that.
    pub compact: Units<W>,
    /// How many units a member has.
    pub width: u8,
    /// The index of the bank that its members are in.
    pub bank: usize,
    /// The slot that holds one of its values.
    pub slot: SlotData,
    /// Whether its values are left alone: they are virtual, another round's, or tuples that have been taken apart.
    pub is_skipped: bool,
    /// The first units of all its members, favourites first, in runs within which lower units are preferred.
    order: Vec<Units<W>>,
    /// The member that starts at each unit.
    members: ByUnit<Option<Register>, W>,
    /// The units in which its values survive a call, by convention.
    preserved: Vec<Units<W>>,
}

impl<const W: usize> Class<W> {
    /// The units of the member that starts here.
    #[inline]
    pub fn span(&self, first: Unit) -> Units<W> {
        Units::run(first, self.width)
    }

    /// The first units of the usable members that have none of these units.
    #[inline]
    pub fn avoiding(&self, units: Units<W>) -> Units<W> {
        self.starts & !units.shadow(self.width)
    }

    /// The favourite among the members that start at these units.
    #[inline]
    pub fn favourite(&self, starts: Units<W>) -> Option<Unit> {
        self.order.iter().find_map(|&run| (run & starts).iter().next())
    }

    /// The members that start at these units, favourites first.
    #[inline]
    pub fn among(&self, starts: Units<W>) -> impl Iterator<Item = Unit> {
        self.order.iter().flat_map(move |&run| (run & starts).iter())
    }

    /// The member that starts at a unit, reserved or not.
    #[inline]
    pub fn member(&self, first: Unit) -> Option<Register> {
        self.members[first]
    }

    /// The register that a value of this class was given.
    #[inline]
    pub fn register(&self, first: Unit) -> Register {
        self.member(first).expect("a value is only ever placed in a member of its class")
    }

    /// The units in which its values do not survive a call with this convention.
    #[inline]
    pub fn lost_in(&self, convention: u8) -> Units<W> {
        !self.preserved[usize::from(convention)]
    }
}

/// The registers that one function may use.
#[derive(Default)]
pub struct Machine<const W: usize> {
    /// The units that the allocator leaves alone.
    pub reserved: Units<W>,
    /// The units that the prologue has to save if they are used.
    pub saved: Units<W>,
    /// The units of each group of classes that overlap one another and no others.
    pub banks: Vec<Units<W>>,
    /// The units of the classes that cannot be copied.
    pub flags: Units<W>,
    /// Whether any class is skipped.
    pub skips_classes: bool,
    /// Whether it has so many registers, and memory is so slow, that any copy is better than a spill.
    pub is_roomy: bool,
    round: Round,
    /// The target's units that the round deals with, which it numbers from zero.
    window: Range<usize>,
    classes: Vec<Class<W>>,
    /// The units that the subtarget reserves in every function.
    always_reserved: Units<W>,
    /// The registers that the last function reserved besides.
    also_reserved: Vec<Register>,
    /// The units that each convention preserves.
    preserved: Vec<Units<W>>,
    tables: Option<&'static Tables>,
    described: Option<Identity>,
}

/// Tells whether what was worked out for a round on a subtarget still holds.
pub struct Identity(Arc<[bool]>, Round);

impl Identity {
    /// That of a round on a subtarget.
    pub fn of(subtarget: &Subtarget, round: Round) -> Identity {
        Identity(subtarget.reservations().clone(), round)
    }

    /// Whether it is of these.
    pub fn is(&self, subtarget: &Subtarget, round: Round) -> bool {
        Arc::ptr_eq(&self.0, subtarget.reservations()) && self.1 == round
    }
}

impl<const W: usize> Machine<W> {
    /// Describes the registers for a function. What follows from the subtarget is kept while it stays the same.
    pub fn describe(
        &mut self,
        subtarget: &Subtarget,
        needs: &FrameNeeds,
        also_reserved: &[Register],
        round: Round,
    ) -> Result<()> {
        let tables = subtarget.tables;
        let known = self.described.as_ref().is_some_and(|described| described.is(subtarget, round));
        if !known {
            self.describe_classes(subtarget, round)?;
        }
        if !known || also_reserved != self.also_reserved {
            also_reserved.clone_into(&mut self.also_reserved);
            let reserved = self.always_reserved | self.units_of(also_reserved.iter().copied());
            self.reserved = reserved;
            for class in &mut self.classes {
                let members = class.order.iter().fold(Units::NONE, |all, &run| all | run);
                class.starts = members & !reserved.shadow(class.width);
            }
        }
        let link = tables.frame.return_address.filter(|_| !needs.calls);
        self.saved =
            self.preserved.get(usize::from(needs.convention)).copied().unwrap_or_default() | self.units_of(link);
        Ok(())
    }

    fn describe_classes(&mut self, subtarget: &Subtarget, round: Round) -> Result<()> {
        let tables = subtarget.tables;
        self.window = round.window(tables);
        if let (units, most) = (self.window.len(), Units::<W>::CAPACITY)
            && units > most
        {
            self.described = None;
            return Err(Error::new(format!("the target has {units} register units, and at most {most} are supported")));
        }
        (self.tables, self.round, self.is_roomy) = (Some(tables), round, round != Round::All);
        self.described = Some(Identity::of(subtarget, round));
        let all = (0..tables.registers.len()).map(|index| Register(index as u16));
        let reserved = all.filter(|&register| subtarget.is_reserved(register));
        // A tuple is reserved if any of its parts is, which leaves the other parts free.
        let parts = self.units_of(reserved.clone().filter(|&register| tables.register(register).unit_count == 1));
        self.always_reserved = parts | self.units_of(reserved.filter(|&tuple| !self.units_of([tuple]).meets(parts)));
        self.flags = self
            .units_of(tables.classes.iter().filter(|class| !class.copyable).flat_map(|class| class.members).copied());
        let preserved = tables.conventions.iter().map(|it| it.preserved.iter().flat_map(|(_, registers)| *registers));
        self.preserved = preserved.map(|registers| self.units_of(registers.copied())).collect();
        self.banks.clear();
        for class in tables.classes.iter().filter(|class| round.includes(class)) {
            let units = self.units_of(class.members.iter().copied());
            let bank = self.banks.iter().filter(|bank| bank.meets(units)).fold(units, |all, &bank| all | bank);
            self.banks.retain(|other| !other.meets(bank));
            self.banks.push(bank);
        }
        self.classes = (0..tables.classes.len()).map(|id| self.describe_class(subtarget, ClassId(id as u8))).collect();
        self.skips_classes = self.classes.iter().any(|class| class.is_skipped);
        Ok(())
    }

    fn describe_class(&self, subtarget: &Subtarget, id: ClassId) -> Class<W> {
        let tables = subtarget.tables;
        let info = tables.class(id);
        let mut members = ByUnit::default();
        let is_included = self.round.includes(info);
        let all = if is_included { info.members } else { &[] };
        for &member in all {
            members[self.first_unit(member)] = Some(member);
        }
        let is_skipped = !is_included || self.round != Round::All && subtarget.banks.part_of(id).is_some();
        let preserved = tables.conventions.iter().map(|convention| {
            let lists = convention.preserved.iter().filter(|(kept, _)| fits_in(subtarget, id, *kept));
            self.units_of(lists.filter(|_| !is_skipped).flat_map(|(_, registers)| *registers).copied())
        });
        let units = self.units_of(info.members.iter().copied());
        let runs = all.chunk_by(|&first, &second| self.first_unit(first) < self.first_unit(second));
        let size = u64::from(bytes(subtarget, id)).max(1);
        let compact = (info.root == id && !self.is_roomy).then(|| compact_members(subtarget, all));
        Class {
            info,
            starts: Units::NONE,
            compact: compact.into_iter().flatten().map(|member| self.first_unit(member)).collect(),
            width: width(tables, id),
            bank: self.banks.iter().position(|bank| bank.meets(units)).unwrap_or(0),
            slot: SlotData { size, align_log2: size.trailing_zeros() as u8 },
            is_skipped,
            order: runs.map(|run| run.iter().map(|&member| self.first_unit(member)).collect()).collect(),
            members,
            preserved: preserved.collect(),
        }
    }

    /// The target.
    #[inline]
    pub fn tables(&self) -> &'static Tables {
        self.tables.expect("the machine is described before it is used")
    }

    /// Whether the round deals with a register.
    #[inline]
    pub fn has(&self, register: Register) -> bool {
        self.window.contains(&self.tables().register(register).first_unit.into())
    }

    /// The unit that one of its registers starts at.
    #[inline]
    pub fn first_unit(&self, register: Register) -> Unit {
        self.tables().register(register).first_unit.wrapping_sub(self.window.start as Unit)
    }

    /// The units of those among some registers that the round deals with.
    #[inline]
    pub fn units_of(&self, registers: impl IntoIterator<Item = Register>) -> Units<W> {
        let own = registers.into_iter().filter(|&register| self.has(register));
        own.fold(Units::NONE, |set, it| set | Units::run(self.first_unit(it), self.tables().register(it).unit_count))
    }
}

impl<const W: usize> Index<ClassId> for Machine<W> {
    type Output = Class<W>;

    #[inline]
    fn index(&self, class: ClassId) -> &Class<W> {
        &self.classes[class.index()]
    }
}

/// Those of some registers that the most peepholes take, unless that is all of them.
fn compact_members(subtarget: &Subtarget, members: &[Register]) -> impl Iterator<Item = Register> {
    let rules = subtarget.tables.frame.peepholes.iter().copied().flatten().filter(|rule| subtarget.holds(rule.when));
    let mut counts = vec![0; members.len()];
    for test in rules.flat_map(|rule| rule.tests) {
        if let OperandTest::Among(_, set) = test {
            counts.iter_mut().zip(members).for_each(|(count, &member)| *count += u32::from(set.contains(member)));
        }
    }
    let most = counts.iter().max().copied().filter(|most| counts.iter().any(|count| count != most));
    members.iter().zip(counts).filter(move |&(_, count)| Some(count) == most).map(|(&member, _)| member)
}

/// Whether preserving a unit for one class preserves all that another keeps in it.
pub fn fits_in(subtarget: &Subtarget, class: ClassId, preserved: ClassId) -> bool {
    let width = |class| u32::from(width(subtarget.tables, class));
    bytes(subtarget, class) * width(preserved) <= bytes(subtarget, preserved) * width(class)
}

fn width(tables: &Tables, class: ClassId) -> u8 {
    tables.class(class).members.first().map_or(1, |&member| tables.register(member).unit_count)
}

fn bytes(subtarget: &Subtarget, class: ClassId) -> u32 {
    let root = subtarget.tables.class(subtarget.tables.class(class).root);
    if root.types.is_empty() { 0 } else { subtarget.class_bytes(class) }
}
