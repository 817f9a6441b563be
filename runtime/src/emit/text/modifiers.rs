//! The text that an operand's modifiers put around it.

use girih_tables::{Instruction, Modifier};
use smallvec::SmallVec;

use super::spell::Spell;
use crate::Subtarget;
use crate::emit::value::Value;

/// What goes before and after an operand, innermost first.
#[derive(Default)]
pub(crate) struct Wrapping(SmallVec<[(&'static str, &'static str); 3]>);

impl Wrapping {
    /// The wrapping of the operand with an index.
    #[inline]
    pub fn of<O: Copy + Into<Value>>(
        subtarget: &Subtarget,
        instruction: &Instruction,
        operands: &[O],
        index: usize,
    ) -> Wrapping {
        let info = &instruction.operands[index];
        let Some(at) = info.modifiers else { return Wrapping::default() };
        let Value::Number(bits) = operands[usize::from(at)].into() else { unreachable!("an option is a number") };
        let modifiers = subtarget.tables.modifiers(instruction, index);
        if bits == 0 && modifiers.iter().all(|modifier| modifier.op.is_some()) {
            return Wrapping::default();
        }
        let register = if let Value::Register(register) = operands[index].into() { Some(register) } else { None };
        let has_halves = || {
            let class = info.class.map(|class| subtarget.tables.class(class));
            register.zip(class).is_some_and(|(register, class)| class.members.contains(&register))
        };
        let text = |(bit, modifier): (u32, &Modifier)| match (modifier.op, bits >> bit & 1 == 1) {
            (Some(_), false) => None,
            (Some(_), true) => Some(if register.is_some() { modifier.around } else { modifier.alternative }),
            (None, _) if !subtarget.holds(modifier.when) || !has_halves() => None,
            (None, upper) => Some(if upper { modifier.around } else { modifier.alternative }),
        };
        Wrapping((0..).zip(modifiers).filter_map(text).collect())
    }

    /// Writes what goes before the operand.
    #[inline]
    pub fn open(&self, out: &mut impl Spell) {
        self.0.iter().rev().for_each(|(before, _)| _ = out.put(before));
    }

    /// Writes what goes after it.
    #[inline]
    pub fn close(&self, out: &mut impl Spell) {
        self.0.iter().for_each(|(_, after)| _ = out.put(after));
    }
}
