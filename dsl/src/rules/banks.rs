//! What the register banks of a pattern's instructions demand of its nodes.
//!
//! An instruction on registers that a wave shares is right only for values on which the lanes agree. That is a guard
//! like any other, so such a pattern is no coverage, and the checker asks for one that takes divergent values too.

use girih_tables::{Emit, Expr as Number, Op, Parameter, Query, Read, RegisterBank, Role, Slot, Source, Uniformity};

use super::Reader;
use crate::leak_all;

impl Reader<'_> {
    /// The bank of a pattern's first result, unless it has none or that follows the banks of its inputs.
    pub(super) fn result_bank(&self, emits: &[Emit], results: &[Source]) -> Option<RegisterBank> {
        self.bank_of(emits, *results.first()?)
    }

    /// The nodes whose values a pattern needs, and whether it reads any flag.
    pub(super) fn reads(&self, emits: &[Emit], results: &[Source]) -> (&'static [Read], bool) {
        let (mut reads, mut reads_flag) = (vec![], false);
        for (emit, position) in emits.iter().zip(0..) {
            let declared = self.machine.defs[emit.opcode.index()].info.operands;
            for ((&source, info), index) in emit.operands.iter().zip(declared).zip(0..) {
                let bank = info.class.map(|class| self.machine.registers.classes[class.index()].bank());
                let in_flag = info.role == Role::Use && bank == Some(RegisterBank::Flag);
                reads_flag |= in_flag;
                if let Source::Slot(slot) = source {
                    reads.push(Read { slot, in_flag, modified: info.modifiers.map(|_| (position, index)) });
                }
            }
        }
        for &result in results {
            if let Source::Slot(slot) = result {
                reads.push(Read { slot, in_flag: false, modified: None });
            }
        }
        (leak_all(reads), reads_flag)
    }

    fn bank_of(&self, emits: &[Emit], source: Source) -> Option<RegisterBank> {
        let (emit, index) = self.definition(emits, source)?;
        let info = &self.machine.defs[emit.opcode.index()].info;
        if info.regroups.is_none() {
            return Some(self.machine.registers.classes[info.operands[index].class?.index()].bank());
        }
        let inputs: Vec<_> = emit.operands[1..].iter().map(|&input| self.bank_of(emits, input)).collect();
        if inputs.contains(&Some(RegisterBank::Lane)) {
            Some(RegisterBank::Lane)
        } else {
            inputs.into_iter().flatten().next()
        }
    }

    /// The instruction that defines a temporary, and the index of that operand.
    fn definition<'e>(&self, emits: &'e [Emit], source: Source) -> Option<(&'e Emit, usize)> {
        let Source::Temporary(_) = source else { return None };
        emits.iter().find_map(|emit| Some((emit, emit.operands.iter().position(|&operand| operand == source)?)))
    }

    /// The conditions under which a pattern for an op may use the banks that it does.
    pub(super) fn bank_guards(&self, op: Op, emits: &[Emit], results: &[Source]) -> Vec<Number> {
        let op = &self.words.decl(op).info;
        let is_promised =
            |slot: Slot| (1..=op.operands.len()).contains(&slot.into()) && op.is_uniform(usize::from(slot) - 1);
        let mut guards = vec![];
        let mut add = |query, slot| {
            if !guards.contains(&Number::Query(query, slot)) {
                guards.push(Number::Query(query, slot));
            }
        };
        for emit in emits {
            let info = &self.machine.defs[emit.opcode.index()].info;
            for (operand, &source) in info.operands.iter().zip(emit.operands).filter(|_| info.regroups.is_none()) {
                let query = match operand.class.map(|class| self.machine.registers.classes[class.index()].bank()) {
                    Some(RegisterBank::Scalar) if operand.role == Role::Use => Query::Scalar,
                    Some(RegisterBank::Flag) if operand.role == Role::Use => Query::Uniform,
                    _ => continue,
                };
                let slots = self.slots_within(emits, source);
                slots.into_iter().filter(|&slot| slot != 0 && !is_promised(slot)).for_each(|slot| add(query, slot));
            }
        }
        let is_shared =
            |&result: &Source| matches!(self.bank_of(emits, result), Some(RegisterBank::Scalar | RegisterBank::Flag));
        let reads_values =
            op.operands.iter().any(|operand| matches!(operand, Parameter::Value(_) | Parameter::Address));
        let may_differ = match op.uniformity {
            Uniformity::Always => false,
            Uniformity::Inherited => reads_values,
            Uniformity::Never => true,
        };
        if may_differ && results.iter().any(is_shared) {
            add(Query::Uniform, 0);
        }
        guards
    }

    /// The nodes whose own registers an operand is made of.
    fn slots_within(&self, emits: &[Emit], source: Source) -> Vec<Slot> {
        match (source, self.definition(emits, source)) {
            (Source::Slot(slot), _) => vec![slot],
            (_, Some((emit, _))) if self.machine.defs[emit.opcode.index()].info.regroups.is_some() => {
                emit.operands[1..].iter().flat_map(|&input| self.slots_within(emits, input)).collect()
            }
            _ => vec![],
        }
    }
}
