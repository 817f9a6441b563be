//! Encodings: which bit of an instruction is what, and that no operand loses any.

use girih_tables::{Field, Immediate, Instruction, OperandInfo};
use rustc_hash::FxHashSet;

use super::{Def, Machine};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::syntax::{Decl, Expr, ExprKind, Name, count};
use crate::{Code, Diagnostic, Result, leak_all};

/// The most values of an immediate that a check goes through one by one.
const MAX_LISTED: i128 = 1 << 20;

/// What one bit of an instruction is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bit {
    Fixed(bool),
    Operand { index: u8, bit: u8 },
}

/// The values that an operand may have in an encoding.
pub(super) struct Domain {
    registers: Vec<i64>,
    immediate: Option<Immediate>,
}

/// The encoding of one instruction.
pub(super) struct Encoding {
    pub name: Name,
    pub when: Bdd,
    /// From the lowest bit of the first byte in memory.
    pub bits: Vec<Bit>,
    /// By operand.
    pub domains: Vec<Domain>,
}

impl Domain {
    fn new(machine: &Machine, operand: &OperandInfo) -> Domain {
        let members = operand.class.map_or(&[][..], |class| machine.registers.classes[class.index()].members);
        Domain {
            registers: members.iter().map(|member| machine.registers.list[member.index()].encoding.into()).collect(),
            immediate: operand.immediate.map(|id| machine.immediates.list[id.index()]),
        }
    }

    /// The bits in which its values differ, as far as their bounds tell.
    fn varying(&self) -> u64 {
        let registers = self.registers.iter().fold(0, |mask, number| mask | (number ^ self.registers[0]));
        let immediates = self.immediate.filter(|kind| kind.min < kind.max).map_or(0, |kind| {
            let magnitude = 64 - (kind.max.max(0) | !kind.min.min(-1)).leading_zeros();
            !u64::MAX.unbounded_shl(magnitude + u32::from(kind.min < 0)) & !(u64::from(kind.step) - 1)
        });
        registers as u64 | immediates
    }

    /// Its values under any of the features where `when` holds, unless there are more than `limit`.
    pub fn values(&self, cx: &Context, when: Bdd, limit: i128) -> Option<Vec<i64>> {
        let Some(kind) = self.immediate else { return Some(self.registers.clone()) };
        if (i128::from(kind.max) - i128::from(kind.min)) / i128::from(kind.step) >= limit {
            return None;
        }
        let accepted = |&value: &i64| {
            let guard = super::acceptance(&kind, girih_tables::Expr::Literal(value.into()), &|_| None);
            let holds = |&(under, test): &(Bdd, i128)| test != 0 && cx.is_possible(cx.bdds.and(under, when));
            cx.number_variants(&guard).is_none_or(|tests| tests.iter().any(holds))
        };
        let numbers =
            (kind.min..=kind.max).step_by(kind.step as usize).filter(|value| kind.guard.is_none() || accepted(value));
        Some(self.registers.iter().copied().chain(numbers).collect())
    }
}

impl Encoding {
    /// Reads the `encoding` clauses of an instruction, each a unit that has its most significant bit first.
    pub fn read(cx: &Context, machine: &Machine, def: &Def, decl: &Decl) -> Result<Option<Self>> {
        let domains = def.info.operands.iter().map(|operand| Domain::new(machine, operand)).collect();
        let mut encoding = Encoding { name: def.name, when: def.when, bits: Vec::new(), domains };
        let Some(first) = decl.all("encoding").next() else { return Ok(None) };
        let error = |clause: &Decl, problem: String| {
            Diagnostic::new(Code::Encoding, def.name.span, format!("the encoding of `{}` {problem}", def.name))
                .related(clause.span, "its encoding")
        };
        for clause in decl.all("encoding") {
            let terms = clause.takes(&[])?.some()?.iter().map(|term| encoding.term(cx, def.info.operands, term));
            let mut unit = terms.collect::<Result<Vec<_>>>()?.concat();
            if !unit.len().is_multiple_of(8) {
                return Err(error(clause, format!("has {}, which are not whole bytes", count(unit.len(), "bit"))));
            }
            unit.reverse();
            encoding.bits.extend(if cx.big_endian_code { unit.rchunks(8).flatten().copied().collect() } else { unit });
        }
        let bytes = encoding.bits.len() / 8;
        let size: u8 = decl.setting("size")?.map_or(Ok(bytes.min(u8::MAX.into()) as u8), |size| cx.integer(size))?;
        if bytes != size.into() {
            return Err(error(first, format!("has {}, not {size}", count(bytes, "byte"))));
        }
        for (index, operand) in def.info.operands.iter().enumerate() {
            let is_tied = def.info.operands[..index].iter().any(|output| output.name == operand.name);
            if let Some(lost) = encoding.lost(cx, index).filter(|_| !is_tied) {
                return Err(error(first, format!("leaves out {lost}`{}`", operand.name)));
            }
        }
        Ok(Some(encoding))
    }

    /// The bits of one term, most significant first.
    fn term(&self, cx: &Context, operands: &[OperandInfo], term: &Expr) -> Result<Vec<Bit>> {
        if let ExprKind::Number { value, bits: Some(bits) } = term.kind {
            return Ok((0..bits).rev().map(|bit| Bit::Fixed(value.unbounded_shr(bit) & 1 == 1)).collect());
        }
        let unsized_number = || term.expected("an operand, or a number whose digits give its width, such as `0b00101`");
        let head = term.head().map_err(|_| unsized_number())?;
        if let Some(index) = operands.iter().position(|operand| operand.name == head.name.text) {
            let whole = (0..64 - self.domains[index].varying().leading_zeros() as u8).rev().collect();
            let chosen = if head.attributes.is_empty() { whole } else { positions(cx, &head.attributes)? };
            return Ok(chosen.into_iter().map(|bit| Bit::Operand { index: index as u8, bit }).collect());
        }
        if !head.attributes.is_empty() {
            let kind = slice_of_number(cx, cx.integer(&head.name.into())?, &head.attributes)?;
            return self.term(cx, operands, &Expr { kind, span: term.span });
        }
        let known = operands.iter().map(|operand| operand.name).chain(cx.description.definitions.keys().copied());
        cx.inline(term, |body| self.term(cx, operands, body))?
            .unwrap_or_else(|| Err(Diagnostic::unknown("operand", head.name.text, term.span, known)))
    }

    /// The bits of an operand that the instruction holds.
    fn held(&self, operand: usize) -> u64 {
        self.bits.iter().fold(0, |mask, bit| match *bit {
            Bit::Operand { index, bit } if usize::from(index) == operand => mask | 1 << bit,
            _ => mask,
        })
    }

    /// What is lost of an operand, if two of its values would be encoded alike.
    fn lost(&self, cx: &Context, operand: usize) -> Option<String> {
        let (domain, held) = (&self.domains[operand], self.held(operand));
        let missing = domain.varying() & !held;
        let are_distinct = |values: Vec<i64>| {
            let mut seen = FxHashSet::default();
            values.into_iter().all(|value| seen.insert(value as u64 & held))
        };
        if missing == 0 || domain.values(cx, self.when, MAX_LISTED).is_some_and(are_distinct) {
            return None;
        }
        let bits: Vec<String> =
            (0..64).rev().filter(|bit| missing >> bit & 1 == 1).map(|bit| bit.to_string()).collect();
        Some(match bits.len() {
            _ if held == 0 => String::new(),
            1 => format!("bit {} of ", bits[0]),
            _ => format!("bits {} of ", bits.join(", ")),
        })
    }

    /// Puts it in an instruction's entry in the tables.
    pub fn store(&self, info: &mut Instruction) {
        let mut fixed = vec![0; self.bits.len() / 8];
        let mut fields: Vec<Field> = Vec::new();
        for (position, &bit) in self.bits.iter().enumerate() {
            let (byte, shift) = ((position / 8) as u8, (position % 8) as u8);
            match (bit, fields.last_mut()) {
                (Bit::Fixed(set), _) => fixed[usize::from(byte)] |= u8::from(set) << shift,
                (Bit::Operand { index, bit }, Some(run))
                    if (run.operand, run.byte, run.from + run.width, run.shift + run.width)
                        == (index, byte, bit, shift) =>
                {
                    run.width += 1;
                }
                (Bit::Operand { index, bit }, _) => {
                    fields.push(Field { operand: index, from: bit, width: 1, byte, shift })
                }
            }
        }
        (info.size, info.fixed, info.fields) = (fixed.len() as u8, leak_all(fixed), leak_all(fields));
    }
}

/// The positions that `[12, 10:5]` lists.
fn positions(cx: &Context, ranges: &[Expr]) -> Result<Vec<u8>> {
    let mut positions = Vec::new();
    for range in ranges {
        let (high, low): (u8, u8) = match &range.kind {
            ExprKind::Typed(high, low) => (cx.integer(high)?, cx.integer(low)?),
            _ => (cx.integer(range)?, cx.integer(range)?),
        };
        if high < low || high >= 64 {
            return Err(range.expected("a bit below 64, or `high:low`"));
        }
        positions.extend((low..=high).rev());
    }
    Ok(positions)
}

/// The literal that some bits of a number make.
pub(super) fn slice_of_number(cx: &Context, number: i128, ranges: &[Expr]) -> Result<ExprKind> {
    let positions = positions(cx, ranges)?;
    let value = positions.iter().fold(0, |value, &bit| value << 1 | number >> bit & 1);
    Ok(ExprKind::Number { value, bits: Some(positions.len() as u32) })
}
