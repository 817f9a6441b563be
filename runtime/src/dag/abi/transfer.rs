//! Taking values apart to send them, and putting together those that arrive.

use girih_tables::{Op, Type};

use super::InRegisters;
use super::route::{Location, Route};
use crate::dag::builder::Values;
use crate::dag::held::Shape;
use crate::dag::{Builder, Facts};
use crate::ir::{Extension, Value};
use crate::mir::Slot;

/// Values on their way out. Stores wait until every value is ready, as making one may need a call.
pub(super) struct Outgoing {
    pub(super) word: Type,
    pub(super) registers: InRegisters,
    pub(super) stack: Vec<(Value, u32)>,
}

impl Outgoing {
    pub(super) fn new(word: Type) -> Outgoing {
        Outgoing { word, registers: InRegisters::new(), stack: Vec::new() }
    }

    pub(super) fn put(&mut self, value: Value, location: Location) {
        match location {
            Location::Register(register) => self.registers.push((value, register)),
            Location::Stack(offset) => self.stack.push((value, offset)),
        }
    }
}

impl Builder<'_> {
    /// Sends a value. If it travels indirectly, its copy goes to `memory`, or else to a new slot.
    pub(super) fn send(
        &mut self,
        out: &mut Outgoing,
        value: Value,
        route: &Route,
        extension: Extension,
        memory: Option<Value>,
    ) {
        match *route {
            Route::Bank(register, carrier) => {
                let carried =
                    if self.dag.ty(value) == carrier { value } else { self.apply(Op::TO_CARRIER, carrier, &[value]) };
                out.registers.push((carried, register));
            }
            Route::Words(ref locations) if self.dag.ty(value) == out.word => out.put(value, locations[0]),
            Route::Words(ref locations) => {
                for (word, &location) in self.words_of(value, out.word, extension).into_iter().zip(locations) {
                    out.put(word, location);
                }
            }
            Route::Packed(ref locations) => {
                let mut words = Values::new();
                self.pack(value, out.word, &mut words);
                words.into_iter().zip(locations).for_each(|(word, &location)| out.put(word, location));
            }
            Route::Indirect(location) => {
                let words = self.words_of(value, out.word, extension);
                let size = out.word.bytes();
                let copy = memory.unwrap_or_else(|| self.temporary(words.len() as u64 * u64::from(size)));
                for (index, word) in (0..).zip(words) {
                    self.store_to(word, copy, index * size);
                }
                let address = self.apply(Op::ZEXT, out.word, &[copy]);
                out.put(address, location);
            }
            Route::Lanes(ref routes) => {
                let mut lanes = Values::new();
                self.lanes(value, &mut lanes);
                for (lane, route) in lanes.into_iter().zip(routes) {
                    self.send(out, lane, route, extension, None);
                }
            }
        }
    }

    /// A value's words, in the order that they have in memory.
    pub(in crate::dag) fn words_of(&mut self, value: Value, word: Type, extension: Extension) -> Values {
        let ty = self.dag.ty(value);
        if ty == word {
            return Values::from_slice(&[value]);
        }
        if ty.is_vector() {
            let mut lanes = Values::new();
            self.lanes(value, &mut lanes);
            return lanes.into_iter().flat_map(|lane| self.words_of(lane, word, extension)).collect();
        }
        let count = ty.width().div_ceil(word.width());
        let extend = match extension {
            Extension::Any => Op::ANYEXT,
            Extension::Zero => Op::ZEXT,
            Extension::Sign => Op::SEXT,
        };
        let bits = self.apply(Op::BITCAST, ty.to_int(), &[value]);
        let mut words = Values::new();
        words.push(self.apply(extend, Type::int(count.next_power_of_two() * word.width()), &[bits]));
        while self.dag.ty(words[0]) != word {
            words = words.into_iter().flat_map(|piece| self.halves(piece)).collect();
        }
        words.truncate(count as usize);
        if self.tables.big_endian {
            words.reverse();
        }
        words
    }

    /// Appends the words that a vector's lanes fill. Any bits after the last lane are arbitrary.
    fn pack(&mut self, vector: Value, word: Type, words: &mut Values) {
        let ty = self.dag.ty(vector);
        match self.shape(ty) {
            _ if ty.bits() <= word.width() => {
                let bits = self.apply(Op::BITCAST, Type::int(ty.bits()), &[vector]);
                words.push(self.apply(Op::ANYEXT, word, &[bits]));
            }
            Shape::Paired(..) => self.dag.notes[vector].parts.into_iter().for_each(|half| self.pack(half, word, words)),
            _ => {
                let mut lanes = Values::new();
                self.lanes(vector, &mut lanes);
                for some in lanes.chunks((word.width() / ty.width()) as usize) {
                    let piece = self.vector(ty.with_lanes(some.len() as u32), some);
                    self.pack(piece, word, words);
                }
            }
        }
    }

    /// The vector whose lanes fill these words.
    fn unpack(&mut self, ty: Type, words: &[Value]) -> Value {
        let each = self.dag.ty(words[0]).width() / ty.width();
        match (words, self.shape(ty)) {
            (&[word], _) => {
                let bits = self.apply(Op::TRUNC, Type::int(ty.bits()), &[word]);
                self.apply(Op::BITCAST, ty, &[bits])
            }
            (_, Shape::Paired(low, high)) => {
                let (below, above) = words.split_at((low.lanes() / each) as usize);
                let (low, high) = (self.unpack(low, below), self.unpack(high, above));
                self.pair(ty, low, high)
            }
            _ => {
                let mut lanes = Values::new();
                for &word in words {
                    let piece = self.unpack(ty.with_lanes(each), &[word]);
                    self.lanes(piece, &mut lanes);
                }
                self.vector(ty, &lanes[..ty.lanes() as usize])
            }
        }
    }

    /// Makes a value for each register of a route. They have to exist before anything else is computed.
    pub(super) fn expect(&mut self, route: &Route, word: Type, arrivals: &mut InRegisters) {
        let locations = match route {
            &Route::Bank(register, carrier) => return arrivals.push((self.arriving(carrier), register)),
            Route::Lanes(routes) => return routes.iter().for_each(|route| self.expect(route, word, arrivals)),
            Route::Words(locations) | Route::Packed(locations) => locations,
            Route::Indirect(location) => std::slice::from_ref(location),
        };
        for location in locations {
            if let Location::Register(register) = *location {
                arrivals.push((self.arriving(word), register));
            }
        }
    }

    /// Puts together a value of type `ty`, taking what arrived in registers from `arrivals`. If it travelled
    /// indirectly, this also gives the address of its copy.
    pub(super) fn receive(
        &mut self,
        arrivals: &mut impl Iterator<Item = Value>,
        route: &Route,
        (ty, extension): (Type, Extension),
        word: Type,
    ) -> (Value, Option<Value>) {
        let value = match *route {
            Route::Bank(_, carrier) => {
                let carried = arrivals.next().expect("each register of a route has its value");
                if carrier == ty { carried } else { self.apply(Op::FROM_CARRIER, ty, &[carried]) }
            }
            Route::Words(ref locations) if ty == word => self.word_at(arrivals, locations[0], word),
            Route::Words(ref locations) => {
                let words: Values = locations.iter().map(|&location| self.word_at(arrivals, location, word)).collect();
                if ty.is_int()
                    && ty.width() < word.width()
                    && word.width() <= 64
                    && matches!(locations[0], Location::Register(_))
                {
                    self.dag.notes[words[0]].facts = Facts::extended(extension, word.width(), ty.width());
                }
                self.join_words(ty, words)
            }
            Route::Packed(ref locations) => {
                let words: Values = locations.iter().map(|&location| self.word_at(arrivals, location, word)).collect();
                self.unpack(ty, &words)
            }
            Route::Indirect(location) => {
                let address = self.word_at(arrivals, location, word);
                let copy = self.apply(Op::ZEXT, self.subtarget.pointer(self.tables.stack_space()), &[address]);
                let each = ty.width().div_ceil(word.width());
                let lanes: Values = (0..ty.lanes().max(1))
                    .map(|lane| {
                        let offsets = (lane * each..(lane + 1) * each).map(|index| index * word.bytes());
                        let words = offsets.map(|offset| self.load_from(word, copy, offset)).collect();
                        self.join_words(ty.scalar(), words)
                    })
                    .collect();
                return (if ty.is_vector() { self.vector(ty, &lanes) } else { lanes[0] }, Some(copy));
            }
            Route::Lanes(ref routes) => {
                let lanes: Values = routes
                    .iter()
                    .map(|route| self.receive(arrivals, route, (ty.scalar(), extension), word).0)
                    .collect();
                self.vector(ty, &lanes)
            }
        };
        (value, None)
    }

    fn word_at(&mut self, arrivals: &mut impl Iterator<Item = Value>, location: Location, word: Type) -> Value {
        match location {
            Location::Register(_) => arrivals.next().expect("each register of a route has its value"),
            Location::Stack(offset) => {
                let address = self.new_slot(Slot::Incoming(offset as i32));
                self.load_from(word, address, 0)
            }
        }
    }

    /// The scalar with these words, which are in the order that they have in memory.
    pub(in crate::dag) fn join_words(&mut self, ty: Type, mut words: Values) -> Value {
        if self.tables.big_endian {
            words.reverse();
        }
        words.resize(words.len().next_power_of_two(), words[0]);
        while words.len() > 1 {
            let wider = Type::int(2 * self.dag.ty(words[0]).width());
            words = words.chunks(2).map(|halves| self.join_halves(wider, halves[0], halves[1])).collect();
        }
        let bits = self.apply(Op::TRUNC, ty.to_int(), &words);
        self.apply(Op::BITCAST, ty, &[bits])
    }
}
