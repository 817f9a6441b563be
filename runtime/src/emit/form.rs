//! Chooses the form of an instruction that its operands fit, which decides its size.

use girih_tables::{Form, Immediate, Instruction, Layout, Opcode, OperandTest, Register, Shape};

use super::value::{Expansion, Value};
use crate::Subtarget;
use crate::mir::Operand;

impl Subtarget {
    /// The ways to write an instruction that these features have, in order of preference.
    pub fn layouts(&self, instruction: &Instruction) -> impl Iterator<Item = Layout> + use<'_> {
        self.tables.layouts(instruction).filter(|&(when, _)| self.holds(when)).map(|(_, layout)| layout)
    }

    /// The size in bytes of an instruction whose registers are assigned and whose slots are addresses.
    #[inline]
    pub fn size_of(&self, opcode: Opcode, operands: &[Operand]) -> u32 {
        self.size_with(opcode, operands)
    }

    #[inline]
    pub(crate) fn size_with<O: Copy + Into<Value>>(&self, opcode: Opcode, operands: &[O]) -> u32 {
        let instruction = self.tables.instruction(opcode);
        if self.tables.shapes.is_empty() { instruction.size.into() } else { self.measure(instruction, operands) }
    }

    fn measure<O: Copy + Into<Value>>(&self, instruction: &'static Instruction, operands: &[O]) -> u32 {
        match instruction.expansion.len() {
            0 => self.size_in(instruction, &self.layout_for(instruction, operands), operands),
            end => Expansion { subtarget: self, pseudo: instruction, operands, start: 0 }.label(end),
        }
    }

    /// The size of a real instruction in one of its forms.
    pub(crate) fn size_in<O: Copy + Into<Value>>(
        &self,
        instruction: &Instruction,
        layout: &Layout,
        operands: &[O],
    ) -> u32 {
        let literal = self.literals(instruction, &layout.shape, operands).next().and_then(|(kind, _)| kind.literal);
        layout.fixed.len() as u32 + literal.map_or(0, |literal| literal.size.into())
    }

    /// The operands that lie in the literal that follows an instruction: the kind of each, and its number if it is one.
    #[inline(always)]
    fn literals<O: Copy + Into<Value>>(
        &self,
        instruction: &Instruction,
        shape: &Shape,
        operands: &[O],
    ) -> impl Iterator<Item = (&'static Immediate, Option<i64>)> {
        let declared = instruction.operands.iter().zip(operands).enumerate();
        declared.filter_map(move |(index, (info, &operand))| {
            let number = match operand.into() {
                Value::Register(_) => return None,
                Value::Number(number) => Some(number),
                Value::Address(_) => None,
            };
            let kind = Some(&self.tables.immediates[info.immediate?.index()]).filter(|kind| kind.literal.is_some())?;
            is_literal(shape, index, number.and_then(|number| kind.code_of(number))).then_some((kind, number))
        })
    }

    /// Whether operands need two different literals, which no instruction has room for.
    pub(crate) fn has_two_literals<O: Copy + Into<Value>>(
        &self,
        instruction: &Instruction,
        shape: &Shape,
        operands: &[O],
    ) -> bool {
        let literals = self.literals(instruction, shape, operands);
        let mut literals = literals.map(|(kind, number)| number.map(|number| kind.literal_bits(number)));
        literals.next().is_some_and(|first| literals.any(|other| other.is_none() || other != first))
    }

    /// The first form that the operands fit, if the instruction has forms.
    #[inline]
    pub(crate) fn form_for<O: Copy + Into<Value>>(
        &self,
        instruction: &Instruction,
        operands: &[O],
    ) -> Option<&'static Form> {
        if instruction.forms.is_empty() {
            return None;
        }
        for form in instruction.forms {
            if self.holds(form.when) && self.fits(instruction, &self.tables.shapes[usize::from(form.shape)], operands) {
                return Some(form);
            }
        }
        unreachable!("the general form of {} takes any operands", instruction.name)
    }

    /// Its layout, or else the instruction's only one.
    #[inline(always)]
    pub(crate) fn layout_for<O: Copy + Into<Value>>(&self, instruction: &Instruction, operands: &[O]) -> Layout {
        self.form_for(instruction, operands).map_or_else(|| instruction.plain_layout(), |form| self.tables.layout(form))
    }

    /// Whether operands pass the tests of a form.
    #[inline]
    pub(crate) fn fits<O: Copy + Into<Value>>(&self, instruction: &Instruction, shape: &Shape, operands: &[O]) -> bool {
        let at = |slot: u8| operands[usize::from(slot)].into();
        let passes = shape.tests.iter().all(|test| match *test {
            OperandTest::Same(first, second) => {
                matches!((at(first), at(second)), (Value::Register(x), Value::Register(y)) if x == y)
            }
            OperandTest::Among(slot, set) => matches!(at(slot), Value::Register(register) if set.contains(register)),
            OperandTest::Either(slot, set, kind) => match at(slot) {
                Value::Register(register) => set.contains(register),
                Value::Number(number) => self.accepts(kind, number),
                Value::Address(_) => !self.tables.immediates[kind.index()].relocations.is_empty(),
            },
            OperandTest::Number { at: slot, min, max, .. } => {
                matches!(at(slot), Value::Number(number) if (min..=max).contains(&number))
            }
            OperandTest::Guard(ref guard) => {
                self.evaluate(guard, |slot| if let Value::Number(number) = at(slot) { number } else { 0 }) != 0
            }
        });
        passes && (shape.literals.is_empty() || !self.has_two_literals(instruction, shape, operands))
    }

    /// The kind of immediate that an operand may be.
    #[inline]
    pub fn immediate_of(&self, instruction: &Instruction, index: usize) -> Option<&'static Immediate> {
        instruction.operands[index].immediate.map(|id| &self.tables.immediates[id.index()])
    }

    /// Whether a number is a value of a kind of immediate.
    pub fn accepts(&self, kind: girih_tables::ImmediateId, number: i64) -> bool {
        self.tables.immediates[kind.index()].accepts(number, |condition| self.holds(condition))
    }

    /// A register's number in an instruction.
    #[inline]
    pub fn encoding(&self, register: Register) -> u16 {
        let info = self.tables.register(register);
        info.recoded.filter(|&(when, _)| self.holds(when)).map_or(info.encoding, |(_, encoding)| encoding)
    }
}

/// Whether an operand whose kind has a literal lies in that, given the code that its value has.
#[inline]
pub(crate) fn is_literal(shape: &Shape, index: usize, code: Option<u16>) -> bool {
    code.is_none() || shape.literals.contains(&(index as u8))
}
