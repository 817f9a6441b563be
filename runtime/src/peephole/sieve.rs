//! A subtarget's peepholes, in a form that is quick to match. Every instruction passes through here.

use girih_tables::{Emit, Expr, MachineRule, Opcode, OperandTest, Register, Source, Tables};

use super::rule::all_pass;
use crate::Subtarget;
use crate::mir::Operand;

/// The registers in so many of an instruction's first operands are tested by table, all at once.
const TABULATED: u8 = 3;

/// What becomes of each instruction after allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sieve {
    by_opcode: Vec<Treatment>,
}

/// What becomes of one.
#[derive(Clone, Debug)]
pub(super) struct Treatment {
    /// Its expansion, unless that needs labels or relocations.
    pub expansion: &'static [Emit],
    /// Its peepholes, the best first.
    peepholes: Vec<Peephole>,
    /// By [`key`] and slot: a bit for each of the first peepholes that allows it there. Empty if none minds.
    admits: Vec<[Sifted; TABULATED as usize]>,
}

/// A bit for each peephole, but for the last bit, which stands for all the rest.
type Sifted = u16;
const SIFTED: usize = Sifted::BITS as usize - 1;

/// A peephole whose condition on features holds.
#[derive(Clone, Debug)]
pub(super) struct Peephole {
    /// What it writes.
    pub emits: &'static [Emit],
    /// The opcode and the number of operands, if it writes one instruction whose operands are the first of its own.
    pub renames: Option<(Opcode, u16)>,
    /// The tests that the table does not make.
    tests: Vec<OperandTest>,
}

/// One more than the index of an operand's register, or zero if it is anything else.
#[inline]
fn key(operand: Option<&Operand>) -> usize {
    if let Some(Operand::Register(register, _)) = operand { register.index() + 1 } else { 0 }
}

impl Sieve {
    pub fn new(subtarget: &Subtarget) -> Sieve {
        let tables = subtarget.tables;
        let by_opcode = tables.instructions.iter().enumerate().map(|(index, instruction)| {
            let rules = tables.frame.peepholes.get(index).copied().unwrap_or_default();
            let rules = rules.iter().filter(|rule| subtarget.holds(rule.when));
            let expansion = if instruction.expansion.iter().all(Emit::is_plain) { instruction.expansion } else { &[] };
            let mut treatment = Treatment { expansion, peepholes: vec![], admits: vec![] };
            rules.for_each(|rule| treatment.add(tables, rule));
            treatment
        });
        Sieve { by_opcode: by_opcode.collect() }
    }

    #[inline]
    pub(super) fn treatment(&self, opcode: Opcode) -> &Treatment {
        &self.by_opcode[opcode.index()]
    }
}

impl Treatment {
    /// Whether it leaves an instruction as it is.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.expansion.is_empty() && self.peepholes.is_empty()
    }

    /// The best peephole whose tests the operands pass.
    #[inline]
    pub fn peephole(&self, subtarget: &Subtarget, operands: &[Operand]) -> Option<&Peephole> {
        let admitted = |at: usize| self.admits.get(key(operands.get(at))).map_or(Sifted::MAX, |slots| slots[at]);
        let mut left = (0..TABULATED.into()).map(admitted).fold(Sifted::MAX, |all, some| all & some);
        let applies = |peephole: &&Peephole| all_pass(subtarget, &peephole.tests, operands);
        while left.trailing_zeros() < SIFTED as u32 {
            let peephole = self.peepholes.get(left.trailing_zeros() as usize)?;
            if applies(&peephole) {
                return Some(peephole);
            }
            left &= left - 1;
        }
        self.peepholes.iter().skip(SIFTED).find(applies)
    }

    fn add(&mut self, tables: &Tables, rule: &'static MachineRule) {
        let (index, mut tests) = (self.peepholes.len(), Vec::new());
        for &test in rule.tests {
            match test {
                OperandTest::Among(at, set) if at < TABULATED && index < SIFTED => {
                    self.admits.resize(tables.registers.len() + 1, [Sifted::MAX; _]);
                    let members = (0..).map(|index| set.contains(Register(index)));
                    for (slots, is_member) in self.admits.iter_mut().zip([false].into_iter().chain(members)) {
                        slots[usize::from(at)] &= !(Sifted::from(!is_member) << index);
                    }
                }
                _ => tests.push(test),
            }
        }
        let renames = match rule.emits {
            [emit] if emit.operands.iter().zip(0..).all(|(source, at)| equals_slot(rule, source, at)) => {
                Some((emit.opcode, emit.operands.len() as u16))
            }
            _ => None,
        };
        self.peepholes.push(Peephole { emits: rule.emits, renames, tests });
    }
}

/// Whether an operand that a rule writes is sure to be what a slot holds.
fn equals_slot(rule: &MachineRule, source: &Source, at: u8) -> bool {
    match *source {
        Source::Slot(other) | Source::Immediate(Expr::Value(other)) => {
            let joins = |test: &OperandTest| matches!(*test, OperandTest::Same(a, b) if [(a, b), (b, a)].contains(&(at, other)));
            other == at || rule.tests.iter().any(joins)
        }
        Source::Register(register) => rule.tests.iter().any(|test| match *test {
            OperandTest::Among(slot, set) => {
                slot == at && set.contains(register) && set.0.iter().map(|word| word.count_ones()).sum::<u32>() == 1
            }
            _ => false,
        }),
        _ => false,
    }
}
