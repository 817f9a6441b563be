//! The classes that hold a type in each bank.

use std::cmp::Reverse;

use girih_tables::{ClassId, Opcode, Register, RegisterBank, Type};

use crate::Subtarget;

type ByBank<T> = [Option<T>; RegisterBank::ALL.len()];

/// How the register classes of a target with waves correspond. For any other target it is empty.
#[derive(Clone, Debug, Default)]
pub struct Banks {
    types: Vec<(Type, ByBank<ClassId>)>,
    /// For each class, those that hold the same values.
    counterparts: Vec<ByBank<ClassId>>,
    /// For each class of tuples, the class of their parts.
    parts: Vec<Option<ClassId>>,
    /// Whether the lanes share each unit.
    shared_units: Vec<bool>,
    /// The register that is each unit alone.
    singles: Vec<Option<Register>>,
    /// The size of the smallest register. An `i1` fills a whole one.
    pub(crate) word_bytes: u32,
    /// The instruction that converts an `i1` to one bank from another.
    conversions: [ByBank<Opcode>; RegisterBank::ALL.len()],
}

impl Banks {
    /// Relates the classes of a subtarget, given each type with a class that holds it.
    pub(crate) fn new(subtarget: &Subtarget, homes: &[(Type, ClassId)]) -> Banks {
        let (tables, mut banks) = (subtarget.tables, Banks::default());
        let Some(wave) = &tables.wave else { return banks };
        let mut homes = homes.to_vec();
        homes.sort_by_key(|&(_, class)| Reverse(tables.class(class).members.len()));
        for &(ty, class) in &homes {
            if banks.types.iter().all(|&(known, _)| known != ty) {
                banks.types.push((ty, ByBank::default()));
            }
            for (_, classes) in banks.types.iter_mut().filter(|(known, _)| *known == ty) {
                classes[tables.class(class).bank() as usize].get_or_insert(class);
            }
        }

        let width =
            |class: ClassId| tables.class(class).members.first().map_or(1, |&it| tables.register(it).unit_count);
        let words = homes.iter().filter(|&&(_, class)| width(class) == 1);
        banks.word_bytes = words.map(|(ty, _)| ty.bytes()).max().unwrap_or(0);
        banks.singles = vec![None; subtarget.unit_count];
        for (register, info) in (0..).map(Register).zip(tables.registers).filter(|(_, info)| info.unit_count == 1) {
            banks.singles[usize::from(info.first_unit)] = Some(register);
        }
        banks.shared_units = vec![false; subtarget.unit_count];
        for class in tables.classes {
            let root = tables.class(class.root);
            let ty = root.types.first().map(|ty| subtarget.fixed_type(ty));
            let holders = banks.types.iter().find(|&&(known, _)| Some(known) == ty);
            banks.counterparts.push(holders.map_or(ByBank::default(), |&(_, classes)| classes));
            let is_part = |&&(ty, other): &&(Type, ClassId)| {
                ty != Type::I1 && width(other) == 1 && tables.class(other).bank() == root.bank()
            };
            banks.parts.push(homes.iter().find(is_part).map(|&(_, part)| part).filter(|_| width(class.root) > 1));
            for &member in class.members.iter().filter(|_| class.per_wave) {
                banks.shared_units[tables.register(member).units()].fill(true);
            }
        }

        for &opcode in wave.conversions {
            let bank =
                |index: usize| tables.instruction(opcode).operands[index].class.map(|it| tables.class(it).bank());
            if let (Some(to), Some(from)) = (bank(0), bank(1)) {
                banks.conversions[to as usize][from as usize] = Some(opcode);
            }
        }
        banks
    }

    /// The class that holds a type in a bank.
    #[inline]
    pub(crate) fn class_in(&self, ty: Type, bank: RegisterBank) -> Option<ClassId> {
        self.types.iter().find(|&&(known, _)| known == ty)?.1[bank as usize]
    }

    /// The class that holds the values of another in a bank.
    #[inline]
    pub(crate) fn counterpart(&self, class: ClassId, bank: RegisterBank) -> Option<ClassId> {
        self.counterparts[class.index()][bank as usize]
    }

    /// The class of the registers that the members of a class of tuples are made of.
    #[inline]
    pub(crate) fn part_of(&self, class: ClassId) -> Option<ClassId> {
        self.parts.get(class.index()).copied().flatten()
    }

    /// The instruction that converts an `i1` from one bank to another.
    pub(crate) fn conversion(&self, to: RegisterBank, from: RegisterBank) -> Option<Opcode> {
        self.conversions[to as usize][from as usize]
    }
}

impl Subtarget {
    /// The register with this index within a tuple of a target with waves. One that has no parts, such as a wide zero,
    /// stands for each.
    pub(crate) fn part_of(&self, tuple: Register, index: usize) -> Register {
        let unit = self.tables.register(tuple).units().nth(index);
        unit.and_then(|unit| self.banks.singles[unit]).unwrap_or(tuple)
    }

    /// Whether the lanes of a wave share a register.
    #[inline]
    pub fn is_shared(&self, register: Register) -> bool {
        self.banks.shared_units.get(usize::from(self.tables.register(register).first_unit)) == Some(&true)
    }
}
