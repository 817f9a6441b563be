//! What can be told of a node at a glance, in one word, so that one test rules out most candidates for it.

use crate::{Flag, Op};

table_types! {
    /// A set of traits. A node has one kind for each of its first operands; a constant counts as its own first.
    #[derive(Default)]
    pub struct Outline(pub u64);
}

/// The kinds of constant: -1, 0, 1 and any other.
const CONSTANTS: u32 = 4;
/// The kinds of other node. Each stands for several ops, and a third operand has only one for them all.
const OPS: u32 = 16;
const KINDS: u32 = CONSTANTS + OPS;
const DIFFERENCES: u32 = 2 * KINDS + CONSTANTS + 1;
const ABSENT_FLAGS: u32 = DIFFERENCES + 2;

impl Outline {
    /// How many of a node's operands it describes.
    pub const OPERANDS: usize = 3;

    /// That the operand with an index has this op, and this number if it is a constant.
    #[inline(always)]
    pub fn operand(index: usize, op: Op, number: i64) -> Outline {
        let of_constant = (number.wrapping_add(1) as u64).min((CONSTANTS - 1).into()) as u32;
        let of_op = if index == 2 { CONSTANTS } else { CONSTANTS + u32::from(op.0) % OPS };
        Outline(1 << (KINDS * index as u32) << if op == Op::CONST { of_constant } else { of_op })
    }

    /// That the operand with an index is anything but one of these.
    pub fn other_than(index: usize, kinds: Outline) -> Outline {
        let count = if index == 2 { CONSTANTS + 1 } else { KINDS };
        Outline(((1 << count) - 1) << (KINDS * index as u32) & !kinds.0)
    }

    /// That the operand with an index is not the same node as the next, if that is so.
    #[inline(always)]
    pub fn difference(index: usize, differs: bool) -> Outline {
        Outline(u64::from(differs) << (DIFFERENCES + index as u32))
    }

    /// That it has only these flags, each as the bit of its number.
    #[inline(always)]
    pub fn flags(present: u16) -> Outline {
        Outline(u64::from(!present) << ABSENT_FLAGS)
    }

    /// That it lacks a flag.
    pub fn lacking(flag: Flag) -> Outline {
        Outline::flags(!(1 << flag as u16))
    }

    /// Whether the two share a trait.
    #[inline(always)]
    pub fn meets(self, other: Outline) -> bool {
        self.0 & other.0 != 0
    }
}

impl std::ops::BitOr for Outline {
    type Output = Outline;

    #[inline(always)]
    fn bitor(self, other: Outline) -> Outline {
        Outline(self.0 | other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_is_ruled_out_only_by_its_own_traits() {
        let kinds = [(Op::CONST, -1), (Op::CONST, 0), (Op::CONST, 1), (Op::CONST, i64::MAX), (Op::PAIR, 0)];
        let traits: Vec<_> = (0..Outline::OPERANDS).flat_map(|index| kinds.map(|kind| (index, kind))).collect();
        for &(index, (op, number)) in &traits {
            let excluded = Outline::other_than(index, Outline::operand(index, op, number));
            for &(at, kind) in &traits {
                let ruled_out = excluded.meets(Outline::operand(at, kind.0, kind.1));
                assert_eq!(ruled_out, at == index && kind != (op, number), "{index} {op:?} {number}: {at} {kind:?}");
            }
            assert!(!excluded.meets(Outline::flags(0) | Outline::difference(0, true) | Outline::difference(1, true)));
        }
    }

    #[test]
    fn a_flag_is_lacking_unless_present() {
        let strict = 1 << Flag::Strict as u16;
        assert!(!Outline::lacking(Flag::Strict).meets(Outline::flags(strict)));
        assert!(Outline::lacking(Flag::Strict).meets(Outline::flags(!strict)));
    }
}
