//! Writes allocated instructions, expanding pseudo-instructions and applying peepholes on the way.

mod fold;
mod fuse;
mod rule;
mod sieve;

use girih_tables::{Emit, Opcode};

pub use self::fold::Folder;
pub(crate) use self::rule::first_match;
pub(crate) use self::sieve::Sieve;
use self::sieve::{Peephole, Treatment};
use crate::mir::{Cfi, Function, Inst, Operand};
use crate::{Place, Subtarget};

/// How far a [`Writer`] takes each instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Polish {
    /// It leaves it alone.
    None,
    /// It expands a pseudo-instruction, unless that needs labels or relocations.
    Expand,
    /// It also applies the best peephole to each part. What a peephole makes is final.
    Improve,
}

/// Appends instructions to a buffer. Their operands go to the function.
pub(crate) struct Writer<'a> {
    pub subtarget: &'a Subtarget,
    pub function: &'a mut Function,
    pub out: &'a mut Vec<Inst>,
    pub polish: Polish,
    /// The place of the instructions that it makes.
    pub place: Place,
}

impl<'a> Writer<'a> {
    /// A writer that starts the buffer afresh.
    pub fn new(subtarget: &'a Subtarget, function: &'a mut Function, out: &'a mut Vec<Inst>, polish: Polish) -> Self {
        out.clear();
        Writer { subtarget, function, out, polish, place: Place::default() }
    }

    /// The index of the next instruction.
    pub fn position(&self) -> u32 {
        self.out.len() as u32
    }

    /// Writes an instruction.
    #[inline]
    pub fn push(&mut self, inst: Inst) {
        if self.polish == Polish::None {
            return self.out.push(inst);
        }
        let treatment = self.subtarget.sieve.treatment(inst.opcode);
        self.place = inst.place;
        if treatment.is_idle() { self.out.push(inst) } else { self.treat(inst, treatment) }
    }

    fn treat(&mut self, inst: Inst, treatment: &Treatment) {
        if !treatment.expansion.is_empty() {
            return self.write(treatment.expansion, inst.first);
        }
        let operands = self.function.operands_of(inst);
        match treatment.peephole(self.subtarget, operands).filter(|_| self.polish == Polish::Improve) {
            None => self.out.push(inst),
            Some(&Peephole { renames: Some((opcode, count)), .. }) => self.push_renamed(Inst { opcode, count, ..inst }),
            Some(peephole) => {
                for emit in peephole.emits {
                    self.out.push(rule::instantiate(self.subtarget, self.function, emit, inst.first, inst.place));
                }
            }
        }
    }

    /// Writes an instruction that has kept the operands of another, whose roles may have been different.
    #[inline]
    fn push_renamed(&mut self, inst: Inst) {
        let declared = self.subtarget.tables.instruction(inst.opcode).operands;
        for (operand, declared) in self.function.operands_of_mut(inst).iter_mut().zip(declared) {
            if let Operand::Register(_, role) = operand {
                *role = declared.role;
            }
        }
        self.out.push(inst);
    }

    /// Writes the instructions of a rule or an expansion, with the function's operands from this index on as the slots.
    #[inline]
    pub fn write(&mut self, emits: &[Emit], slots: u32) {
        for emit in emits {
            let inst = rule::instantiate(self.subtarget, self.function, emit, slots, self.place);
            self.push(inst);
        }
    }

    /// Writes a call-frame directive.
    pub fn cfi(&mut self, directive: Cfi) {
        let index = Operand::Immediate(self.function.cfi.len() as i64);
        self.function.cfi.push(directive);
        self.out.push(self.function.make(Opcode::CFI, [index], self.place));
    }
}
