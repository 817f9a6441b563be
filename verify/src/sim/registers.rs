//! The registers of one thread.

use girih_tables::{ClassId, Register, Type};

use super::Simulator;
use super::tracked::Tracked;
use crate::semantics::Value;
use crate::word::{Bits, Word};

/// What each unit of storage holds. A unit is as wide as the widest class that has it.
#[derive(Clone, Debug)]
pub struct Registers(Vec<Tracked>);

impl Registers {
    /// Registers that have never been written, apart from those that are always zero.
    pub fn new(simulator: &Simulator) -> Registers {
        let (subtarget, tables) = (simulator.subtarget, simulator.tables);
        let mut widths = vec![1; tables.registers.iter().map(|register| register.units().end).max().unwrap_or(0)];
        for class in tables.classes.iter().filter(|class| subtarget.holds(class.when)) {
            let bits = class.types.iter().map(|ty| subtarget.fixed_type(ty).bits()).max().unwrap_or(0);
            for units in class.members.iter().map(|&member| tables.register(member).units()) {
                let each = bits.div_ceil(units.len() as u32);
                widths[units].iter_mut().for_each(|width| *width = each.max(*width));
            }
        }
        let mut units: Vec<_> = (0..).zip(widths).map(|(unit, width)| Tracked::garbage(width, unit)).collect();
        for unit in tables.registers.iter().filter(|register| register.zero).flat_map(|register| register.units()) {
            units[unit] = units[unit].like(0);
        }
        Registers(units)
    }

    /// All the bits of a register.
    pub fn bits(&self, simulator: &Simulator, register: Register) -> Tracked {
        Tracked::join(&self.0[simulator.tables.register(register).units()])
    }

    /// Sets the low bits of a register, and leaves the others unwritten.
    pub fn set_bits(&mut self, simulator: &Simulator, register: Register, bits: &Tracked) {
        let info = simulator.tables.register(register);
        let mut low = 0;
        for unit in self.0[info.units()].iter_mut().filter(|_| !info.zero) {
            let width = unit.width();
            *unit = match bits.width().saturating_sub(low).min(width) {
                0 => unit.forgotten(),
                all if all == width => bits.extract(low, width),
                some => Tracked::garbage(width - some, 0).concat(&bits.extract(low, some)),
            };
            low += width;
        }
    }

    /// The value of a type in a register. With a class, its padding is checked.
    pub fn read(&self, simulator: &Simulator, register: Register, ty: Type, class: Option<ClassId>) -> Value<Tracked> {
        let all = self.bits(simulator, register);
        let mut bits = all.zext(ty.bits());
        if let Some(otherwise) = class.and_then(|class| simulator.unboxed(class)).filter(|_| all.width() > ty.bits()) {
            let is_boxed = all.extract(ty.bits(), all.width() - ty.bits()).is(-1);
            bits = is_boxed.choose(&bits, &Tracked::constant(Bits::new(ty.bits(), otherwise as i128)));
        }
        value_of(ty, bits)
    }

    /// Writes a value, with the padding of a class.
    pub fn write(&mut self, simulator: &Simulator, register: Register, value: &Value<Tracked>, class: Option<ClassId>) {
        let mut bits = Tracked::of_value(value);
        if class.and_then(|class| simulator.unboxed(class)).is_some() {
            bits = padded(&bits, self.bits(simulator, register).width());
        }
        self.set_bits(simulator, register, &bits);
    }
}

/// The value with these bits, the first lane lowest.
pub fn value_of(ty: Type, bits: Tracked) -> Value<Tracked> {
    if ty.is_vector() { Value::of(Type::int(ty.bits()), bits).bitcast(ty, false) } else { Value::of(ty, bits) }
}

/// Extends with ones.
pub fn padded(bits: &Tracked, width: u32) -> Tracked {
    bits.not().zext(width).not()
}
