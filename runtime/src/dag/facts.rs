//! What is known about the bits of integers.
//!
//! Facts follow from what nodes compute, never from flags such as `nsw`, so they also hold of poison.

use girih_tables::{Op, Tables};

use super::Dag;
use crate::ir::Extension;
use crate::ir::Value;

/// The most rounds that the facts of phis get to settle in.
const MOST_ROUNDS: usize = 12;

/// What is known about a scalar integer of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(4))]
pub struct Facts {
    /// The bits, within its width, that are zero.
    pub zeros: u64,
    /// How many of its high bits equal its sign bit.
    pub sign_bits: u8,
}

/// The number whose low `count` bits are set.
#[inline]
pub fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl Facts {
    /// The facts of `width` bits that are an extension of the low `narrow`.
    pub fn extended(extension: Extension, width: u32, narrow: u32) -> Facts {
        match extension {
            Extension::Any => Facts::UNKNOWN,
            Extension::Zero => Facts::zero_extended(width, narrow),
            Extension::Sign => Facts::sign_extended(width, narrow),
        }
    }

    /// Nothing.
    pub const UNKNOWN: Facts = Facts { zeros: 0, sign_bits: 1 };

    /// Facts of a value of this width, in which leading zeros also count as sign bits.
    #[inline]
    fn new(width: u32, zeros: u64, sign_bits: u32) -> Facts {
        let leading_zeros = (zeros << (64 - width)).leading_ones();
        Facts { zeros: zeros & low_bits(width), sign_bits: sign_bits.max(leading_zeros).clamp(1, width) as u8 }
    }

    /// Facts of a constant, which is given sign-extended.
    pub fn of_constant(width: u32, value: i64) -> Facts {
        if width > 64 {
            return Facts::UNKNOWN;
        }
        Facts::new(width, !value as u64, (value ^ (value >> 63)).leading_zeros() - (64 - width))
    }

    /// Facts of a value that is zero-extended from its low bits.
    pub fn zero_extended(width: u32, from: u32) -> Facts {
        Facts::new(width, !low_bits(from), 1)
    }

    /// Facts of a value that is sign-extended from its low bits.
    pub fn sign_extended(width: u32, from: u32) -> Facts {
        Facts::new(width, 0, (width + 1).saturating_sub(from))
    }

    /// Facts of the low `narrow` bits of a value of `width` bits.
    #[inline]
    pub fn truncated(self, width: u32, narrow: u32) -> Facts {
        if narrow > 64 {
            Facts::UNKNOWN
        } else {
            Facts::new(narrow, self.zeros, self.signs().saturating_sub(width - narrow))
        }
    }

    /// What holds of both values.
    fn meet(self, other: Facts) -> Facts {
        Facts { zeros: self.zeros & other.zeros, sign_bits: self.sign_bits.min(other.sign_bits) }
    }

    fn signs(self) -> u32 {
        self.sign_bits.into()
    }

    /// How many low bits may be set.
    pub fn significant(self, width: u32) -> u32 {
        64 - (!self.zeros & low_bits(width)).leading_zeros()
    }
}

impl Dag {
    /// Whether a `zext_inreg` or a `sext_inreg` with these operands would change nothing.
    #[inline]
    pub(super) fn is_extended(&self, op: Op, operands: &[Value]) -> bool {
        let (facts, width, from) =
            (self.notes[operands[0]].facts, self.ty(operands[0]).width(), self.graph[operands[1]].number());
        let needed = if op == Op::ZEXT_INREG { facts.significant(width) } else { width + 1 - facts.signs() };
        width <= 64 && i64::from(needed) <= from
    }

    /// What follows about a node from the facts of its operands.
    #[inline]
    pub(super) fn derive_facts(&self, tables: &Tables, value: Value) -> Facts {
        let node = &self.graph[value];
        let width = node.ty.width();
        if !node.ty.is_scalar_int() || width > 64 {
            return Facts::UNKNOWN;
        }
        let operands = self.graph.operands(node);
        let of = |index: usize| self.notes[operands[index]].facts;
        let source_width = || self.ty(operands[0]).width();
        let count =
            || self.constant(operands[1]).and_then(|count| u32::try_from(count).ok()).filter(|&count| count < width);
        match node.op {
            Op::AND => Facts::new(width, of(0).zeros | of(1).zeros, of(0).signs().min(of(1).signs())),
            Op::OR | Op::XOR => of(0).meet(of(1)),
            Op::ADD | Op::SUB => {
                let (x, y) = (of(0), of(1));
                let significant = x.significant(width).max(y.significant(width)) + 1;
                let high = if node.op == Op::ADD { !low_bits(significant) } else { 0 };
                Facts::new(width, high | low_bits((x.zeros & y.zeros).trailing_ones()), x.signs().min(y.signs()) - 1)
            }
            Op::MUL => {
                let (x, y) = (of(0), of(1));
                let high = !low_bits(x.significant(width) + y.significant(width));
                let low = low_bits({ x.zeros }.trailing_ones() + { y.zeros }.trailing_ones());
                Facts::new(width, high | low, (x.signs() + y.signs()).saturating_sub(width + 1))
            }
            Op::SHL => count().map_or(Facts::UNKNOWN, |count| {
                Facts::new(width, of(0).zeros << count | low_bits(count), of(0).signs().saturating_sub(count))
            }),
            Op::LSHR => match count() {
                Some(count) => Facts::new(width, of(0).zeros >> count | !low_bits(width - count), 1),
                None => Facts::zero_extended(width, of(0).significant(width)),
            },
            Op::ASHR => count().map_or(Facts::new(width, 0, of(0).signs()), |count| {
                let zeros = ((of(0).zeros << (64 - width)) as i64 >> count) as u64 >> (64 - width);
                Facts::new(width, zeros, of(0).signs() + count)
            }),
            Op::SEXT_INREG => count().filter(|&from| from > 0).map_or(Facts::UNKNOWN, |from| {
                let zeros = ((of(0).zeros << (64 - from)) as i64 >> (64 - from)) as u64;
                Facts::new(width, zeros, width + 1 - from)
            }),
            Op::SETCC | Op::FCMP => Facts::zero_extended(width, 1),
            Op::ZLOAD => Facts::zero_extended(width, node.memory.width()),
            Op::SLOAD => Facts::sign_extended(width, node.memory.width()),
            Op::ZEXT => Facts::new(width, of(0).zeros | !low_bits(source_width()), 1),
            Op::SEXT => Facts::new(width, 0, of(0).signs() + width - source_width()),
            Op::TRUNC => of(0).truncated(source_width(), width),
            Op::FREEZE => of(0),
            Op::LO if source_width() <= 64 && self.ty(operands[0]).is_scalar_int() => {
                of(0).truncated(source_width(), width)
            }
            Op::HI if source_width() <= 64 && self.ty(operands[0]).is_scalar_int() => {
                Facts::new(width, of(0).zeros >> (source_width() - width), of(0).signs())
            }
            Op::PAIR => Facts::new(width, of(0).zeros | of(1).zeros << source_width(), of(1).signs()),
            Op::SELECT | Op::FORK => of(1).meet(of(2)),
            Op::PHI => {
                operands.iter().map(|&input| self.notes[input].facts).reduce(Facts::meet).unwrap_or(Facts::UNKNOWN)
            }
            op => match tables.op(op).extends {
                0 => Facts::UNKNOWN,
                from => Facts::sign_extended(width, from.into()),
            },
        }
    }

    /// Finds the facts of phis, which were unknown while their users were made. It assumes everything of each node
    /// that passes bits through unchanged, and gives up facts until what is left supports itself.
    pub(super) fn settle_phi_facts(&mut self, tables: &Tables, passing: &mut Vec<(Value, Facts)>) {
        passing.clear();
        for &value in &self.schedule {
            let node = &self.graph[value];
            let passes = matches!(node.op, Op::PHI | Op::FORK | Op::SELECT | Op::FREEZE | Op::AND | Op::OR | Op::XOR);
            if passes && node.ty.is_scalar_int() && node.ty.width() <= 64 {
                let everything = Facts::of_constant(node.ty.width(), 0);
                passing.push((value, std::mem::replace(&mut self.notes[value].facts, everything)));
            }
        }
        for _ in 0..MOST_ROUNDS {
            let mut changed = false;
            for &(value, _) in passing.iter() {
                let facts = self.derive_facts(tables, value);
                changed |= std::mem::replace(&mut self.notes[value].facts, facts) != facts;
            }
            if !changed {
                return;
            }
        }
        for &(value, before) in passing.iter() {
            self.notes[value].facts = before;
        }
    }
}
