//! A subtarget's peepholes, in a form that is quick to match. Every instruction passes through here.

use girih_tables::{Emit, Expr, MachineRule, Opcode, OperandTest, Register, Source, Tables};

use super::rule::passes;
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
}

/// A peephole whose condition on features holds.
#[derive(Clone, Debug)]
pub(super) struct Peephole {
    /// What it writes.
    pub emits: &'static [Emit],
    /// The opcode and the number of operands, if it writes one instruction whose operands are the first of its own.
    pub renames: Option<(Opcode, u16)>,
    /// By [`key`]: a bit for each tabulated slot that may hold it.
    admits: Vec<u8>,
    /// The tests that the table does not make.
    tests: Vec<&'static OperandTest>,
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
            Treatment {
                expansion: if instruction.expansion.iter().all(Emit::is_plain) { instruction.expansion } else { &[] },
                peepholes: rules.map(|rule| Peephole::new(tables, rule)).collect(),
            }
        });
        Sieve { by_opcode: by_opcode.collect() }
    }

    #[inline]
    pub(super) fn treatment(&self, opcode: Opcode) -> &Treatment {
        &self.by_opcode[opcode.index()]
    }
}

impl Treatment {
    /// The best peephole whose tests the operands pass.
    #[inline]
    pub fn peephole(&self, subtarget: &Subtarget, operands: &[Operand]) -> Option<&Peephole> {
        if self.peepholes.is_empty() {
            return None;
        }
        let keys: [usize; TABULATED as usize] = std::array::from_fn(|at| key(operands.get(at)));
        'rules: for peephole in &self.peepholes {
            if keys.iter().zip(0..).fold(1, |all, (&key, at)| all & peephole.admits[key] >> at) == 0 {
                continue;
            }
            for test in &peephole.tests {
                if !passes(subtarget, test, operands) {
                    continue 'rules;
                }
            }
            return Some(peephole);
        }
        None
    }
}

impl Peephole {
    fn new(tables: &Tables, rule: &'static MachineRule) -> Peephole {
        let (mut admits, mut tests) = (vec![u8::MAX; tables.registers.len() + 1], Vec::new());
        for test in rule.tests {
            match *test {
                OperandTest::Among(at, set) if at < TABULATED => {
                    let members = (0..).map(|index| set.contains(Register(index)));
                    for (slots, is_member) in admits.iter_mut().zip([false].into_iter().chain(members)) {
                        *slots &= !(u8::from(!is_member) << at);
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
        Peephole { emits: rule.emits, renames, admits, tests }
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
