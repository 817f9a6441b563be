//! The registers of one wave, which are stored in cells of up to 64 bits.

use girih_runtime::Subtarget;
use girih_tables::{ClassId, Register, Type};

use super::Simulator;
use super::tracked::{Cell, Tracked};
use crate::semantics::Value;
use crate::word::{Bits, Word};

/// How a register is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    /// How many cells it has, and how many bits each has.
    pub count: u32,
    pub width: u32,
    pub per_wave: bool,
}

impl Form {
    /// That of a register of this many bits, of which each lane has its own.
    pub fn of(bits: u32) -> Form {
        Form { count: bits.div_ceil(Cell::BITS), width: bits.min(Cell::BITS), per_wave: false }
    }

    pub fn bits(self) -> u32 {
        self.count * self.width
    }
}

/// Where an operand is. What is written to anything but a register is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the cells from this one on.
    Register(u32, Form),
    Number(i64),
    /// It is the address that lies so far into the running function's frame.
    Frame(u32),
}

/// Where a target's registers are.
#[derive(Debug)]
pub struct Layout {
    places: Vec<Place>,
    /// The cells of a lane, and those of a wave, before anything is written.
    blank: [Vec<Cell>; 2],
    /// The execution mask, if waves run in lockstep.
    pub mask: Option<Place>,
}

impl Layout {
    /// A unit of storage is as wide as the widest class that has it.
    pub fn new(subtarget: &Subtarget) -> Layout {
        let tables = subtarget.tables;
        let mut units = vec![(1, false); tables.registers.iter().map(|it| it.units().end).max().unwrap_or(0)];
        for class in tables.classes.iter().filter(|class| subtarget.holds(class.when)) {
            let bits = class.types.iter().map(|ty| subtarget.fixed_type(ty).bits()).max().unwrap_or(0);
            for range in class.members.iter().map(|&member| tables.register(member).units()) {
                let each = bits.div_ceil(range.len() as u32);
                units[range].iter_mut().for_each(|unit| *unit = (each.max(unit.0), class.per_wave || unit.1));
            }
        }
        let mut blank = [vec![], vec![]];
        let add = |(bits, per_wave): (u32, bool)| {
            let (cells, form) = (&mut blank[usize::from(per_wave)], Form { per_wave, ..Form::of(bits) });
            let first = cells.len() as u32;
            cells.extend((first..first + form.count).map(|seed| Cell::garbage(form.width, seed.into())));
            (first, form)
        };
        let units: Vec<_> = units.into_iter().map(add).collect();
        let places = tables.registers.iter().map(|register| match units[register.units().start] {
            _ if register.zero => Place::Number(0),
            (first, form) => {
                Place::Register(first, Form { count: form.count * u32::from(register.unit_count), ..form })
            }
        });
        let places: Vec<_> = places.collect();
        let mask = tables.registers.iter().position(|register| register.masks_execution).map(|at| places[at]);
        Layout { places, blank, mask }
    }

    pub fn place(&self, register: Register) -> Place {
        self.places[register.index()]
    }
}

/// The cells of one lane.
#[derive(Clone, Debug)]
pub struct File {
    pub cells: Vec<Cell>,
    /// Where the cells of the running function begin, on a machine that gives each call its own.
    pub base: usize,
    /// The address of that function's frame.
    pub frame: u64,
}

#[derive(Clone, Debug)]
pub struct Registers {
    pub shared: Vec<Cell>,
    pub lanes: Vec<File>,
}

impl Registers {
    /// Registers that have never been written, with at most so many cells in each lane.
    pub fn new(layout: &Layout, lanes: usize, limit: usize) -> Registers {
        let [own, shared] = &layout.blank;
        let file = File { cells: own[..own.len().min(limit)].to_vec(), base: 0, frame: 0 };
        Registers { shared: shared.clone(), lanes: vec![file; lanes] }
    }

    /// One cell of an operand, as a lane sees it.
    #[inline]
    pub fn cell(&self, lane: usize, place: Place, index: u32) -> Cell {
        let file = &self.lanes[lane];
        match place {
            Place::Register(first, form) if form.per_wave => self.shared[(first + index) as usize],
            Place::Register(first, _) => file.cells[file.base + (first + index) as usize],
            Place::Number(number) => Cell::known(number as u64),
            Place::Frame(offset) => Cell::known(file.frame + u64::from(offset)),
        }
    }

    #[inline]
    pub fn set_cell(&mut self, lane: usize, place: Place, index: u32, cell: Cell) {
        let file = &mut self.lanes[lane];
        match place {
            Place::Register(first, form) if form.per_wave => self.shared[(first + index) as usize] = cell,
            Place::Register(first, _) => file.cells[file.base + (first + index) as usize] = cell,
            Place::Number(_) | Place::Frame(_) => {}
        }
    }

    /// All the bits of an operand.
    pub fn get(&self, lane: usize, place: Place) -> Tracked {
        let form = if let Place::Register(_, form) = place { form } else { Form::of(Cell::BITS) };
        Tracked::join(&(0..form.count).map(|at| self.cell(lane, place, at).tracked(form.width)).collect::<Vec<_>>())
    }

    /// Sets the low bits of a register, and leaves the others unwritten.
    pub fn set(&mut self, lane: usize, place: Place, bits: &Tracked) {
        let Place::Register(_, form) = place else { return };
        for (index, part) in (0..).zip(spread(bits, form, |width| Tracked::garbage(width, 0))) {
            self.set_cell(lane, place, index, Cell::of(&part));
        }
    }

    /// All the bits of a register of the first lane.
    pub fn bits(&self, simulator: &Simulator, register: Register) -> Tracked {
        self.get(0, simulator.layout.place(register))
    }

    pub fn set_bits(&mut self, simulator: &Simulator, register: Register, bits: &Tracked) {
        self.set(0, simulator.layout.place(register), bits);
    }

    /// The value of a type in a register. With a class, its padding is checked.
    pub fn read(&self, simulator: &Simulator, register: Register, ty: Type, class: Option<ClassId>) -> Value<Tracked> {
        value_of(ty, simulator.unboxed(&self.bits(simulator, register), ty.bits(), class))
    }

    /// Writes a value, with the padding of a class.
    pub fn write(&mut self, simulator: &Simulator, register: Register, value: &Value<Tracked>, class: Option<ClassId>) {
        let width = self.bits(simulator, register).width();
        self.set_bits(simulator, register, &simulator.boxed(Tracked::of_value(value), width, class));
    }
}

impl Simulator<'_> {
    /// For a class that is boxed, what is read from a register whose padding is wrong.
    fn box_default(&self, class: Option<ClassId>) -> Option<u128> {
        let root = self.tables.class(class?).root;
        self.semantics.boxed.iter().find(|(boxed, _)| *boxed == root).map(|&(_, otherwise)| otherwise)
    }

    /// The low bits of a register, as a class reads them.
    pub(super) fn unboxed<W: Word>(&self, all: &W, width: u32, class: Option<ClassId>) -> W {
        let Some(otherwise) = self.box_default(class).filter(|_| all.width() > width) else { return all.zext(width) };
        let is_boxed = all.extract(width, all.width() - width).is(-1);
        is_boxed.choose(&all.zext(width), &W::constant(Bits::new(width, otherwise as i128)))
    }

    /// Bits with the padding that a class gives them in a register of some width.
    pub(super) fn boxed<W: Word>(&self, bits: W, width: u32, class: Option<ClassId>) -> W {
        if self.box_default(class).is_some() { padded(&bits, width) } else { bits }
    }
}

/// What each cell of a register gets from its low bits, with `garbage` above them.
pub fn spread<W: Word>(bits: &W, form: Form, garbage: impl FnOnce(u32) -> W) -> impl Iterator<Item = W> {
    let all = match form.bits().saturating_sub(bits.width()) {
        0 => bits.clone(),
        rest => garbage(rest).concat(bits),
    };
    (0..form.count).map(move |index| all.extract(index * form.width, form.width))
}

/// The value with these bits, the first lane lowest.
pub fn value_of<W: Word>(ty: Type, bits: W) -> Value<W> {
    if ty.is_vector() { Value::of(Type::int(ty.bits()), bits).bitcast(ty, false) } else { Value::of(ty, bits) }
}

/// Extends with ones.
pub fn padded<W: Word>(bits: &W, width: u32) -> W {
    bits.not().zext(width).not()
}
