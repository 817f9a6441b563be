//! Puts arguments and results where their convention says, and takes them from there.

use girih_runtime::ir::Extension;
use girih_runtime::{Location, Route};
use girih_tables::Type;

use super::Machine;
use super::fault::{FaultKind, Result};
use super::memory::Permission;
use super::registers::{padded, value_of};
use super::tracked::{Cell, Tracked};
use super::wave::Wave;
use crate::semantics::{Lane, Value};
use crate::word::Word;

/// The registers and the stack of one call.
pub struct Transit<'m, 'a> {
    pub machine: &'m mut Machine<'a>,
    pub wave: &'m mut Wave,
    pub word: Type,
    /// The stack pointer at the call.
    pub stack: u64,
}

impl Transit<'_, '_> {
    pub fn send(&mut self, value: &Value<Tracked>, route: &Route, extension: Extension) -> Result<()> {
        let simulator = self.machine.simulator;
        match *route {
            Route::Bank(register, carrier) => {
                let carried = value_of(carrier, padded(&Tracked::of_value(value), carrier.bits()));
                self.wave.registers.write(simulator, register, &carried, simulator.subtarget.class_of(carrier));
                Ok(())
            }
            Route::Words(ref locations) => {
                self.words_of(value, extension).iter().zip(locations).try_for_each(|(word, &at)| self.put(word, at))
            }
            Route::Packed(ref locations) => {
                let bits = value_of(Type::int(value.ty.bits()), Tracked::of_value(value));
                self.send(&bits, &Route::Words(locations.clone()), Extension::Any)
            }
            Route::Indirect(location) => {
                let (words, size) = (self.words_of(value, extension), u64::from(self.word.bytes()));
                let (memory, bytes) = (&mut self.machine.memory, words.len() as u64 * size);
                let copy = memory.reserve(bytes, bytes.next_power_of_two(), Permission::Write)?;
                for (index, word) in (0..).zip(&words) {
                    memory.store_word(copy + index * size, word, simulator.tables.big_endian)?;
                }
                self.put(&Tracked::number(self.word.bits(), copy.into()), location)
            }
            Route::Lanes(ref routes) => (value.lanes.iter().zip(routes)).try_for_each(|(lane, route)| {
                self.send(&Value::splat(value.ty.scalar(), lane.clone()), route, extension)
            }),
        }
    }

    pub fn receive(&self, ty: Type, route: &Route, extension: Extension) -> Result<Value<Tracked>> {
        let simulator = self.machine.simulator;
        let words = match *route {
            Route::Bank(register, carrier) => {
                let carried =
                    self.wave.registers.read(simulator, register, carrier, simulator.subtarget.class_of(carrier));
                return Ok(value_of(ty, Tracked::of_value(&carried).zext(ty.bits())));
            }
            Route::Lanes(ref routes) => {
                let lanes = routes.iter().map(|route| Ok(self.receive(ty.scalar(), route, extension)?.lane().clone()));
                return Ok(Value::new(ty, lanes.collect::<Result<Vec<_>>>()?));
            }
            Route::Packed(ref locations) => {
                let bits = self.receive(Type::int(ty.bits()), &Route::Words(locations.clone()), Extension::Any)?;
                return Ok(value_of(ty, Tracked::of_value(&bits)));
            }
            Route::Words(ref locations) => locations.iter().map(|&at| self.take(at)).collect::<Result<Vec<_>>>()?,
            Route::Indirect(location) => {
                let copy = self.machine.decided(Cell::of(&self.take(location)?), "an address")?;
                let count = ty.width().div_ceil(self.word.width()) * ty.lanes().max(1);
                let offsets = (0..count).map(|index| u64::from(index * self.word.bytes()));
                offsets.map(|offset| self.word_at(copy.wrapping_add(offset))).collect::<Result<_>>()?
            }
        };
        let lanes = words.chunks(ty.width().div_ceil(self.word.width()) as usize).map(|words| {
            let whole = self.in_memory_order(&Tracked::join(words));
            let bits = whole.zext(ty.width());
            let extended = bits.resize(whole.width(), extension == Extension::Sign);
            match extension != Extension::Any && ty.is_int() && extended.bits != whole.bits {
                true => {
                    Err(FaultKind::Convention.because(format!("{whole} is not an {ty} that is extended as declared")))
                }
                false => Ok(Lane::new(bits)),
            }
        });
        Ok(Value::new(ty, lanes.collect::<Result<Vec<_>>>()?))
    }

    /// Copies an argument that lies on the stack whole.
    pub fn copy_to_stack(&mut self, from: u64, size: u64, offset: u32) -> Result<()> {
        let memory = &mut self.machine.memory;
        let bytes: Vec<_> = memory.load(from, size)?.collect();
        memory.store(self.stack + u64::from(offset), bytes.into_iter())
    }

    pub fn load(&self, address: u64, ty: Type) -> Result<Value<Tracked>> {
        let bytes: Vec<_> = self.machine.memory.load(address, ty.bytes().into())?.map(Lane::new).collect();
        Ok(Value::from_bytes(ty, &bytes, self.machine.simulator.tables.big_endian))
    }

    pub fn store(&mut self, address: u64, value: &Value<Tracked>) -> Result<()> {
        let bytes = value.to_bytes(self.machine.simulator.tables.big_endian);
        self.machine.memory.store(address, bytes.iter().map(Tracked::of_lane))
    }

    /// A value's words, in the order that they have in memory. Each lane takes whole words.
    fn words_of(&self, value: &Value<Tracked>, extension: Extension) -> Vec<Tracked> {
        let (size, width) = (self.word.width(), value.ty.width());
        let whole = width.next_multiple_of(size);
        let lanes = value.lanes.iter().map(Tracked::of_lane).map(|bits| match extension {
            Extension::Any if whole > width => Tracked::garbage(whole - width, 0).concat(&bits),
            _ => bits.resize(whole, extension == Extension::Sign),
        });
        let words = |lane: Tracked| (0..whole / size).map(move |index| lane.extract(index * size, size));
        lanes.map(|lane| self.in_memory_order(&lane)).flat_map(words).collect()
    }

    /// Puts the word that comes first in memory lowest, or back.
    fn in_memory_order(&self, words: &Tracked) -> Tracked {
        if self.machine.simulator.tables.big_endian { words.reverse(self.word.width()) } else { words.clone() }
    }

    fn put(&mut self, word: &Tracked, location: Location) -> Result<()> {
        let simulator = self.machine.simulator;
        match location {
            Location::Register(register) => self.wave.registers.set_bits(simulator, register, word),
            Location::Stack(offset) => {
                self.machine.memory.store_word(self.stack + u64::from(offset), word, simulator.tables.big_endian)?
            }
        }
        Ok(())
    }

    fn take(&self, location: Location) -> Result<Tracked> {
        match location {
            Location::Register(register) => {
                Ok(self.wave.registers.bits(self.machine.simulator, register).zext(self.word.width()))
            }
            Location::Stack(offset) => self.word_at(self.stack.wrapping_add(offset.into())),
        }
    }

    fn word_at(&self, address: u64) -> Result<Tracked> {
        self.machine.memory.load_word(address, self.word.bytes(), self.machine.simulator.tables.big_endian)
    }
}
