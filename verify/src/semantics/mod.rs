//! The meaning of the prelude's ops, with poison and undefined behaviour, as LLVM's language reference gives it.
//!
//! An op with a `means` clause takes its meaning from that clause, and is not here. Nor are the ops that pass control
//! on or ask about the machine, which whoever runs a program gives a meaning to.

mod value;

use girih_tables::{Flag, OpInfo, Type};
use smallvec::SmallVec;
pub use value::{Lane, Value};

use crate::word::{Rounding, Word};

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
    let _ = (environment, operation, operands);
    None
}
