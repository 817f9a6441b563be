//! The meaning of the prelude's ops, with poison and undefined behaviour, as LLVM's language reference gives it.
//!
//! An op with a `means` clause takes its meaning from that clause, and is not here. Nor are the ops that pass control
//! on or ask about the machine, which whoever runs a program gives a meaning to.

mod float;
mod integer;
mod library;
mod memory;
#[cfg(test)]
mod tests;
mod value;
mod vector;

pub use float::Float;
pub(crate) use float::LIBRARY;
use girih_tables::{Flag, OpInfo, Type};
use smallvec::{SmallVec, smallvec};
pub use value::{Lane, Value};

use crate::word::{Bits, Rounding, Word};

/// The results of an op.
pub type Values<W> = SmallVec<[Value<W>; 1]>;

/// A node, apart from its operands.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    /// Its op.
    pub op: &'a OpInfo,
    /// The type of its first result, or [`Type::NONE`].
    pub ty: Type,
    /// The type that [`OpInfo::memory`] describes, or [`Type::NONE`].
    pub memory: Type,
    /// The values of its attributes.
    pub attributes: &'a [u8],
    /// The flags that it has.
    pub flags: &'a [Flag],
}

/// A freedom that an op leaves to its implementation.
#[derive(Clone, Debug)]
pub enum Freedom<W> {
    /// Any bits will do: those that `anyext` adds, or what `freeze` makes of poison.
    Any,
    /// Any NaN of this type will do.
    Nan(Type),
    /// These bits will do as well.
    Or(W),
}

/// What is written to a block of memory.
#[derive(Clone, Debug)]
pub enum Block<W> {
    /// This byte throughout.
    Filled(Lane<W>),
    /// The block at this address.
    Copied(W),
}

/// What ops need besides their operands. `access` is the index of one of the node's memory accesses, and nothing
/// happens where `when` is false.
pub trait Environment<W: Word> {
    /// Whether the most significant byte of a value comes first in memory.
    fn big_endian(&self) -> bool;

    /// Notes undefined behaviour. On concrete bits, this is called only if there is some.
    fn undefined(&mut self, when: &W, why: &'static str);

    /// Reads bytes, in the order of their addresses.
    fn load(&mut self, when: &W, access: u8, address: &W, count: u32) -> Vec<Lane<W>>;

    /// Writes bytes, in the order of their addresses.
    fn store(&mut self, when: &W, access: u8, address: &W, bytes: &[Lane<W>]);

    /// Gives `usual`, or where `when` holds, anything else that the freedom allows. On concrete bits, this is called
    /// only if it holds.
    fn pick(&mut self, _when: &W, _freedom: Freedom<W>, usual: W) -> W {
        usual
    }

    /// Writes a block of memory through the first access. A copy reads all of it first, through the second.
    ///
    /// Unless this is overridden, the size has to be known.
    fn block(&mut self, address: &W, size: &W, block: Block<W>) {
        const PIECE: u64 = 1 << 12;
        let (always, size) = (W::truth(true), size.known().map_or(0, Bits::to_u64));
        // Pieces keep a wild size from exhausting memory, and their order keeps a copy from overwriting its source.
        let backwards = matches!(&block, Block::Copied(from) if from.zext(address.width()).below(address).is_true());
        for done in (0..size).step_by(PIECE as usize) {
            let count = PIECE.min(size - done);
            let at = |base: &W| base.add(&base.like(if backwards { size - done - count } else { done }.into()));
            let bytes = match &block {
                Block::Filled(byte) => vec![byte.clone(); count as usize],
                Block::Copied(from) => self.load(&always, 1, &at(from), count as u32),
            };
            self.store(&always, 0, &at(address), &bytes);
        }
    }

    /// The dynamic rounding mode.
    fn rounding(&self) -> Rounding {
        Rounding::NearestEven
    }
}

/// The results of a node, or `None` if its op has no meaning here. An immediate is a scalar of any integer type.
pub fn evaluate<W: Word>(
    environment: &mut dyn Environment<W>,
    operation: &Operation,
    operands: &[Value<W>],
) -> Option<Values<W>> {
    let &Operation { op, ty, memory, attributes, flags } = operation;
    let mut node = Node { environment, ty, memory, attributes, flags };
    match op.routine {
        Some(symbol) => node.routine(symbol, operands),
        None => node.evaluate(op.name, operands),
    }
}

/// The bits of one lane of each result.
type Results<W> = SmallVec<[W; 2]>;

/// A node that is being evaluated.
struct Node<'a, W> {
    environment: &'a mut dyn Environment<W>,
    ty: Type,
    memory: Type,
    attributes: &'a [u8],
    flags: &'a [Flag],
}

impl<W: Word> Node<'_, W> {
    fn evaluate(&mut self, name: &str, operands: &[Value<W>]) -> Option<Values<W>> {
        if let Some(value) = self.moving(name, operands) {
            return Some(smallvec![value]);
        }
        self.lanewise(name, operands).or_else(|| self.memory(name, operands))
    }

    /// Another op of this type, with no flags, as a part of this one.
    fn part(&mut self, name: &str, ty: Type, operands: &[Value<W>]) -> Option<Value<W>> {
        let mut part = Node { environment: self.environment, ty, flags: &[], ..*self };
        part.evaluate(name, operands)?.pop()
    }

    /// Ops that compute each lane from the same lane of their operands, and give poison if any of those is.
    fn lanewise(&mut self, name: &str, operands: &[Value<W>]) -> Option<Values<W>> {
        let first = operands.first().filter(|_| self.ty != Type::NONE)?;
        let mut values = Values::new();
        for index in 0..self.ty.lanes().max(1) as usize {
            let lanes: SmallVec<[_; 4]> = operands.iter().map(|x| x.lanes.get(index).unwrap_or(x.lane())).collect();
            let mut poison = lanes.iter().fold(W::truth(false), |poison, lane| poison.or(&lane.poison));
            let results = match first.ty.is_float() || self.ty.is_float() {
                true => self.float(name, first.ty.scalar(), &lanes, &mut poison)?,
                false => self.integer(name, &lanes, &mut poison)?,
            };
            for (position, bits) in results.into_iter().enumerate() {
                if index == 0 {
                    let like_first = position == 0 || matches!(name, "fsincos" | "fmodf");
                    let ty = if like_first { self.ty } else { Type::int(bits.width()).with_lanes(self.ty.lanes()) };
                    values.push(Value::new(ty, []));
                }
                values[position].lanes.push(Lane { bits, poison: poison.clone() });
            }
        }
        Some(values)
    }

    fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    fn undefined(&mut self, when: &W, why: &'static str) {
        if !when.is_false() {
            self.environment.undefined(when, why);
        }
    }

    fn pick(&mut self, when: &W, freedom: Freedom<W>, usual: W) -> W {
        if when.is_false() { usual } else { self.environment.pick(when, freedom, usual) }
    }

    /// Extends with bits that are arbitrary but fixed.
    fn any_extend(&mut self, x: &W, width: u32) -> W {
        match width.saturating_sub(x.width()) {
            0 => x.zext(width),
            extra => self.pick(&W::truth(true), Freedom::Any, W::number(extra, 0)).concat(x),
        }
    }
}
