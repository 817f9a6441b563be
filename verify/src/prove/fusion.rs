//! A peephole over several instructions, as two patterns on the same values.

use girih_dsl::leak_all;
use girih_tables::{Emit, Expr, Fusion, Opcode, OperandTest, Pattern, Role, Slot, Source, Type};

use super::frame::Frame;
use super::machine::is_number;
use super::matching::is_within;
use super::run::{Result, Run, Stop};
use crate::semantics::Value;

/// Both sides of a fusion, and the values that they read.
pub struct Sides {
    pub frame: Frame,
    /// The name and slot of each input.
    pub inputs: Vec<(String, Slot)>,
    pub patterns: [Pattern; 2],
}

impl Run<'_> {
    /// Inputs that pass a fusion's tests, and what it matches and makes.
    pub fn fusion_sides(&mut self, last: Opcode, Fusion { inner, rule }: &Fusion) -> Result<Sides> {
        let tables = self.world.tables;
        let (mut frame, mut inputs, mut sources, mut emits) = (Frame::default(), vec![], vec![], vec![]);
        // The instruction at each index writes the temporary of that number.
        for (temporary, opcode) in (0..).zip([last].into_iter().chain(inner.iter().map(|&(_, opcode)| opcode))) {
            let first = sources.len();
            for operand in tables.instruction(opcode).operands {
                let slot = sources.len() as Slot;
                let defined = inner.iter().position(|&(at, _)| at == slot).map(|index| index as u8 + 1);
                let (source, ty) = match (defined, operand.class) {
                    (_, Some(class)) if !is_number(operand, slot, rule.tests) => {
                        let source = defined.or((operand.role != Role::Use).then_some(temporary));
                        let bits = self.ty(&frame, &tables.class(class).types[0]).bits();
                        (source.map_or(Source::Slot(slot), Source::Temporary), Type::int(bits))
                    }
                    _ => (Source::Immediate(Expr::Value(slot)), Type::I64),
                };
                frame.fill(slot, [Value::of(ty, self.state.fresh(ty.width()))]);
                inputs.extend((!matches!(source, Source::Temporary(_))).then(|| (operand.name.to_owned(), slot)));
                sources.push(source);
            }
            emits.insert(0, Emit { opcode, operands: leak_all(sources[first..].iter().copied()) });
        }
        for test in rule.tests {
            let passes = match *test {
                OperandTest::Number { at, min, max, .. } if min == max => {
                    frame.fill(at, [Value::number(Type::I64, min.into())]);
                    continue;
                }
                OperandTest::Number { at, min, max, step } => is_within(frame.values[&at].bits(), min, max, step),
                OperandTest::Guard(ref guard) => self.condition(&mut frame, guard)?,
                OperandTest::Same(..) => return Err(Stop::Unknown("it needs two operands to be the same".into())),
                OperandTest::Among(..) | OperandTest::Either(..) => continue,
            };
            self.assume(&passes)?;
        }
        let as_input =
            |&source: &Source| if let Source::Slot(slot) = source { sources[usize::from(slot)] } else { source };
        let made =
            rule.emits.iter().map(|emit| Emit { operands: leak_all(emit.operands.iter().map(as_input)), ..*emit });
        let pattern = |emits| Pattern {
            origin: rule.origin,
            checks: &[],
            emits,
            results: &[Source::Temporary(0)],
            bank: None,
            slots: 0,
            reads: &[],
            reads_flag: false,
        };
        Ok(Sides { frame, inputs, patterns: [pattern(leak_all(emits)), pattern(leak_all(made))] })
    }
}
