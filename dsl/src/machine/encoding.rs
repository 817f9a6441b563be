//! Encodings: which bit of an instruction is what, and that no operand loses any.

use girih_tables::{Field, Immediate, Modifier, OperandInfo};
use rustc_hash::FxHashSet;

use super::Machine;
use super::forms::Region;
use crate::bdd::Bdd;
use crate::context::Context;
use crate::syntax::{Decl, Expr, ExprKind, Name, Part, UnaryOp, count};
use crate::{Code, Diagnostic, Result, Span, leak_all};

/// The most values of an immediate that a check goes through one by one.
const MAX_LISTED: i128 = 1 << 20;

/// What one bit of an instruction is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bit {
    Fixed(bool),
    Operand { index: u8, bit: u8, inverted: bool },
}

/// The values that an operand may have in an encoding.
pub(super) struct Domain {
    /// Those of its registers, and its immediate's codes.
    registers: Vec<i64>,
    immediate: Option<Immediate>,
    has_literal: bool,
}

/// The encoding of one instruction.
pub(super) struct Encoding {
    pub name: Name,
    pub when: Bdd,
    span: Span,
    /// From the lowest bit of the first byte in memory.
    pub bits: Vec<Bit>,
    /// By operand.
    pub domains: Vec<Domain>,
}

impl Domain {
    fn new(machine: &Machine, operand: &OperandInfo) -> Domain {
        let registers = machine.registers.of_operand(operand).map(|it| machine.registers.list[it.index()].encoding);
        let immediate = operand.immediate.map(|id| machine.immediates.list[id.index()]);
        let literal = immediate.and_then(|kind| kind.literal);
        let codes = immediate.iter().flat_map(|kind| kind.codes).map(|&(_, code)| code);
        let shifted = |kind: Immediate| {
            let [min, max] = [kind.min, kind.max].map(|end| end.saturating_sub(kind.bias.into()));
            Immediate { min, max, guard: kind.guard.filter(|_| kind.bias == 0), ..kind }
        };
        Domain {
            registers: registers.chain(codes).chain(literal.map(|it| it.code)).map(i64::from).collect(),
            immediate: immediate.filter(|kind| !kind.is_coded()).map(shifted),
            has_literal: literal.is_some(),
        }
    }

    /// Whether it can only be a number, which the literal can hold.
    fn is_literal(&self, operand: &OperandInfo) -> bool {
        self.has_literal && operand.class.is_none()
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
    pub fn read(
        region: &Region,
        machine: &Machine,
        name: Name,
        operands: &[OperandInfo],
        decl: &Decl,
    ) -> Result<Option<Self>> {
        let (cx, clauses) = (region.cx, region.clauses(decl, "encoding")?);
        let Some(&first) = clauses.first() else { return Ok(None) };
        let domains = operands.iter().map(|operand| Domain::new(machine, operand)).collect();
        let mut encoding = Encoding { name, when: region.when(), span: first.span, bits: Vec::new(), domains };
        let error = |clause: &Decl, problem: String| problem_with(name, clause.span, &problem);
        for clause in clauses {
            let terms =
                clause.takes(&[Part::Condition])?.some()?.iter().map(|term| encoding.term(region, operands, term));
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
        Ok(Some(Encoding { when: region.when(), ..encoding }))
    }

    /// Checks that no two values of an operand would be encoded alike.
    pub fn check_operand(&self, region: &Region, operands: &[OperandInfo], index: usize) -> Result<()> {
        let (operand, domain) = (&operands[index], &self.domains[index]);
        let is_tied = operands[..index].iter().any(|output| output.name == operand.name);
        let modifiers = (0..).zip(domain.immediate.map_or(&[][..], |kind| kind.modifiers));
        let absent = modifiers.filter(|(_, it)| !region.holds(region.cx.import(it.when)));
        let held = absent.fold(self.held(index), |held, (bit, _): (u32, &Modifier)| held | 1 << bit);
        match self.lost(region.cx, index, held) {
            Some(lost) if !(is_tied || held == 0 && domain.is_literal(operand)) => {
                Err(problem_with(self.name, self.span, &format!("leaves out {lost}`{}`", operand.name)))
            }
            _ => Ok(()),
        }
    }

    /// The bit of an operand's modifier with a name, which is zero if it has none such.
    fn modifier(&self, region: &Region, operand: &OperandInfo, name: &str) -> Bit {
        let find = |index: u8| {
            let modifiers = self.domains[usize::from(index)].immediate?.modifiers;
            let bit = modifiers.iter().position(|it| it.name == name && region.holds(region.cx.import(it.when)))?;
            Some(Bit::Operand { index, bit: bit as u8, inverted: false })
        };
        operand.modifiers.and_then(find).unwrap_or(Bit::Fixed(false))
    }

    /// The bits of one term, most significant first.
    fn term(&self, region: &Region, operands: &[OperandInfo], term: &Expr) -> Result<Vec<Bit>> {
        let cx = region.cx;
        match &term.kind {
            ExprKind::If { test, then, otherwise: Some(otherwise) } => {
                return self.term(region, operands, if region.holds(cx.condition(test)?) { then } else { otherwise });
            }
            ExprKind::Unary(UnaryOp::Complement, bits) => {
                let mut bits = self.term(region, operands, bits)?;
                bits.iter_mut().for_each(|(Bit::Fixed(set) | Bit::Operand { inverted: set, .. })| *set = !*set);
                return Ok(bits);
            }
            ExprKind::Call(..) if let Some(bits) = cx.inline(term, |body| self.term(region, operands, body))? => {
                return bits;
            }
            _ => {}
        }
        if let ExprKind::Number { value, bits: Some(bits) } = term.kind {
            return Ok((0..bits).rev().map(|bit| Bit::Fixed(value.unbounded_shr(bit) & 1 == 1)).collect());
        }
        let unsized_number = || term.expected("an operand, or a number whose digits give its width, such as `0b00101`");
        let head = term.head().map_err(|_| unsized_number())?;
        if let Some(index) = operands.iter().position(|operand| operand.name == head.name.text) {
            if let [Expr { kind: ExprKind::String(name), .. }] = head.attributes[..] {
                return Ok(vec![self.modifier(region, &operands[index], name)]);
            }
            let whole = (0..64 - self.domains[index].varying().leading_zeros() as u8).rev().collect();
            let chosen = if head.attributes.is_empty() { whole } else { positions(cx, &head.attributes)? };
            return Ok(chosen
                .into_iter()
                .map(|bit| Bit::Operand { index: index as u8, bit, inverted: false })
                .collect());
        }
        if !head.attributes.is_empty() {
            let kind = slice_of_number(cx, cx.integer(&head.name.into())?, &head.attributes)?;
            return self.term(region, operands, &Expr { kind, span: term.span });
        }
        let known = operands.iter().map(|operand| operand.name).chain(cx.description.definitions.names());
        cx.inline(term, |body| self.term(region, operands, body))?
            .unwrap_or_else(|| Err(Diagnostic::unknown("operand", head.name.text, term.span, known)))
    }

    /// The bits of an operand that the instruction holds.
    pub fn held(&self, operand: usize) -> u64 {
        self.bits.iter().fold(0, |mask, bit| match *bit {
            Bit::Operand { index, bit, .. } if usize::from(index) == operand => mask | 1 << bit,
            _ => mask,
        })
    }

    /// What is lost of an operand, if two of its values would be encoded alike.
    fn lost(&self, cx: &Context, operand: usize, held: u64) -> Option<String> {
        let domain = &self.domains[operand];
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

    /// Whether the two can take the same number of bytes, with their literals.
    pub fn may_be_as_long_as(&self, other: &Encoding) -> bool {
        let is_longer = |first: &Encoding, second: &Encoding| {
            first.literals().next().is_some() && !second.domains.iter().any(|domain| domain.has_literal)
        };
        self.bits.len() == other.bits.len() && !is_longer(self, other) && !is_longer(other, self)
    }

    /// The operands that are always the literal.
    fn literals(&self) -> impl Iterator<Item = u8> {
        let is_literal = |&index: &usize| self.domains[index].has_literal && self.held(index) == 0;
        (0..self.domains.len()).filter(is_literal).map(|index| index as u8)
    }

    /// Its bytes with every operand zero, its fields, and the operands that are always the literal.
    pub fn parts(&self) -> (&'static [u8], &'static [Field], &'static [u8]) {
        let mut fixed = vec![0; self.bits.len() / 8];
        let mut fields: Vec<Field> = Vec::new();
        for (position, &bit) in self.bits.iter().enumerate() {
            let (byte, shift) = ((position / 8) as u8, (position % 8) as u8);
            let (Bit::Fixed(set) | Bit::Operand { inverted: set, .. }) = bit;
            fixed[usize::from(byte)] |= u8::from(set) << shift;
            match (bit, fields.last_mut()) {
                (Bit::Fixed(_), _) => {}
                (Bit::Operand { index, bit, .. }, Some(run))
                    if (run.operand, run.byte, run.from + run.width, run.shift + run.width)
                        == (index, byte, bit, shift) =>
                {
                    run.width += 1;
                }
                (Bit::Operand { index, bit, .. }, _) => {
                    fields.push(Field { operand: index, from: bit, width: 1, byte, shift })
                }
            }
        }
        (leak_all(fixed), leak_all(fields), leak_all(self.literals()))
    }
}

fn problem_with(name: Name, clause: Span, problem: &str) -> Diagnostic {
    Diagnostic::new(Code::Encoding, name.span, format!("the encoding of `{name}` {problem}"))
        .related(clause, "its encoding")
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
