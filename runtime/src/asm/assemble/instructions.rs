//! Matches a statement against the `asm` clauses, and encodes it once every label has its place.

use std::cmp::Reverse;
use std::rc::Rc;

use girih_tables::{Immediate, Instruction, Layout, Opcode, OperandInfo, Register, RelocationId, SyntaxPiece};
use smallvec::{SmallVec, smallvec};

use super::Assembler;
use super::expr::Sum;
use crate::asm::decode::{admits, shared_with};
use crate::asm::quoted;
use crate::emit::elf::code::{Encoder, Target, is_relaxable};
use crate::emit::text::spell::Spell;
use crate::emit::value::{Address, Anchor, Value};
use crate::ir::{Reference, SymbolId};
use crate::{Error, Place, Result, Subtarget};

/// The most values to try in search of the one that is printed as a given number.
const MOST_PRINTED: usize = 1 << 20;

/// An operand as the text has it.
#[derive(Clone, Copy)]
enum Written {
    Register(Register),
    /// A number as the instruction holds it.
    Number(i64),
    /// A branch's target, or a number that later labels decide.
    Deferred(Sum),
    Symbol(Sum, RelocationId),
}

impl From<Written> for Value {
    /// All that decides the form and the size of an instruction.
    fn from(written: Written) -> Value {
        match written {
            Written::Register(register) => Value::Register(register),
            Written::Number(number) => Value::Number(number),
            _ => Value::Address(Address { anchor: Anchor::Label(0), offset: 0, relocation: None }),
        }
    }
}

type Operands = SmallVec<[Written; 4]>;

/// An instruction that has its room in a section.
pub(super) struct Placed {
    pub opcode: Opcode,
    layout: Layout,
    operands: Operands,
    pub variant: Rc<Subtarget>,
    section: usize,
    pub offset: u32,
    /// Whether it is a branch that has become its inverse over a jump.
    is_long: bool,
    place: Place,
}

impl Assembler<'_> {
    /// Reads an instruction: the first that matches. If none does, the one that came closest says why.
    pub(super) fn instruction(&mut self) -> Result<()> {
        let (place, start) = (self.cursor.place(), self.cursor);
        let (word, mut closest) = (self.cursor.word(), None::<Error>);
        let mut is_absent = false;
        for (opcode, when, layout) in self.syntax.candidates(word) {
            self.cursor = start;
            let instruction = self.tables.instruction(opcode);
            match self.operands(instruction, &layout) {
                Ok(operands) if self.variant.holds(when) => return self.place(opcode, layout, operands, place),
                Ok(_) => is_absent = true,
                Err(error) => closest = [error].into_iter().chain(closest).max_by_key(|it| it.place().map(|at| at.0)),
            }
        }
        let message = match closest.filter(|error| error.place() != Some(place)) {
            _ if is_absent => format!("{} needs a feature that is not enabled", quoted(word)),
            Some(error) => return Err(error),
            None if word.is_empty() => "expected a label, a directive or an instruction".to_owned(),
            None if word.starts_with(b".") => format!("the directive {} is not supported", quoted(word)),
            None => format!("{} has no instruction {}", self.tables.name, quoted(word)),
        };
        Err(Error::at(place, message))
    }

    /// Gives an instruction its room.
    fn place(&mut self, opcode: Opcode, layout: Layout, operands: Operands, place: Place) -> Result<()> {
        let (tables, variant, section) = (self.tables, self.variant.clone(), self.object.current);
        let is_listed = self.workspace.long_branches.borrow().contains(&(self.instructions.len() as u32));
        let long_size = is_listed.then(|| self.long_size(opcode)).flatten();
        let size = match tables.instruction(opcode) {
            real @ Instruction { expansion: [], .. } => variant.size_in(real, &layout, &operands),
            _ => variant.size_with(opcode, &operands),
        };
        let offset = self.reserve(long_size.map_or(size.into(), u64::from), place)?;
        self.object.require_alignment(variant.code_alignment().ilog2() as u8);
        let relocations =
            operands.iter().filter_map(|it| if let Written::Symbol(_, id) = *it { Some(id) } else { None });
        if variant.relaxes() && is_relaxable(tables, tables.instruction(opcode), relocations) {
            self.object.section().relaxable.push(offset.into());
        }
        self.instructions.push(Placed {
            opcode,
            layout,
            operands,
            variant,
            section,
            offset,
            is_long: long_size.is_some(),
            place,
        });
        Ok(())
    }

    /// Reads a statement in the syntax of one instruction.
    fn operands(&mut self, instruction: &Instruction, layout: &Layout) -> Result<Operands> {
        let mut read: SmallVec<[Option<Written>; 4]> = smallvec![None; instruction.operands.len()];
        let shared = |index: usize| shared_with(instruction, layout, index);
        self.cursor.expect(layout.opening)?;
        for piece in layout.shape.syntax {
            match *piece {
                // An address that takes no offset may be written with one of zero.
                SyntaxPiece::Text(text) if text.ends_with(" (") => {
                    self.cursor.expect(text.trim_end_matches('('))?;
                    self.cursor.eat_word("0");
                    self.cursor.expect("(")?;
                }
                SyntaxPiece::Text(text) => self.cursor.expect(text)?,
                SyntaxPiece::Operand(index) => {
                    let (place, index) = (self.cursor.place(), usize::from(index));
                    let (operand, modifiers) = self.modified_operand(instruction, layout, index)?;
                    if let Some(at) = instruction.operands[index].modifiers {
                        read[usize::from(at)] = Some(Written::Number(modifiers));
                    }
                    if let (Some(Written::Register(first)), Written::Register(second)) =
                        (read[shared(index)].replace(operand), operand)
                        && first != second
                    {
                        return Err(Error::at(place, format!("expected `{}`", self.tables.register(first).name)));
                    }
                }
            }
        }
        self.cursor.end()?;
        let implied = |index: usize, info: &OperandInfo| {
            let mut registers =
                self.tables.registers_of(info).filter(|&register| admits(instruction, layout, index, register));
            let only = registers.next().filter(|_| registers.next().is_none()).map(Written::Register);
            only.or_else(|| self.variant.immediate_of(instruction, index)?.default.map(Written::Number))
        };
        let all =
            instruction.operands.iter().enumerate().map(|(at, info)| read[shared(at)].or_else(|| implied(at, info)));
        let all: Option<Operands> = all.collect();
        match all {
            None => Err(self.cursor.error("this instruction's text leaves out an operand")),
            Some(all) if !self.variant.fits(instruction, &layout.shape, &all) => {
                Err(self.cursor.error("this form cannot have these operands"))
            }
            Some(all) if self.variant.has_two_literals(instruction, &layout.shape, &all) => {
                Err(self.cursor.error("an instruction can have only one literal"))
            }
            Some(all) => Ok(all),
        }
    }

    /// Reads an operand, and the bits of its modifiers.
    fn modified_operand(&mut self, instruction: &Instruction, layout: &Layout, index: usize) -> Result<(Written, i64)> {
        let (modifiers, mut closers) = (self.tables.modifiers(instruction, index), SmallVec::<[&str; 3]>::new());
        let mut bits = 0;
        for (bit, modifier) in modifiers.iter().enumerate().rev().filter(|(_, modifier)| modifier.op.is_some()) {
            let mut ahead = self.cursor;
            let is_signed_number = ahead.eat("-") && ahead.peek().is_some_and(|next| next.is_ascii_digit());
            let opens = |(before, _): &(&str, &str)| !is_signed_number && self.cursor.eat(before);
            if let Some((_, after)) = [modifier.around, modifier.alternative].into_iter().find(opens) {
                bits |= 1 << bit;
                closers.push(after);
            }
        }
        let is_enclosed = closers.iter().any(|closer| !closer.is_empty());
        let admits = |register| admits(instruction, layout, index, register);
        let operand = self.operand(&instruction.operands[index], admits, is_enclosed)?;
        if let Some(upper) = modifiers.first().filter(|it| it.op.is_none() && self.variant.holds(it.when)) {
            bits |= i64::from(!self.cursor.eat_word(upper.alternative.1) && self.cursor.eat_word(upper.around.1));
        }
        closers.iter().rev().try_for_each(|closer| self.cursor.expect(closer))?;
        Ok((operand, bits))
    }

    fn operand(&mut self, info: &OperandInfo, admits: impl Fn(Register) -> bool, is_enclosed: bool) -> Result<Written> {
        let class = info.class.map(|class| self.tables.class(class));
        let is_member =
            |&register: &Register| self.tables.registers_of(info).any(|it| it == register) && admits(register);
        match (self.syntax.register(&mut self.cursor, is_member), info.immediate) {
            (Some(register), _) => Ok(Written::Register(register)),
            (None, Some(id)) => self.immediate(&self.tables.immediates[id.index()], is_enclosed),
            (None, None) => Err(self.cursor.expected(&format!("a register of {}", class.map_or("", |it| it.name)))),
        }
    }

    /// A number that a modifier encloses is one term, because the `|` that may close it is an operator too.
    fn immediate(&mut self, immediate: &Immediate, is_enclosed: bool) -> Result<Written> {
        if immediate.label.is_some_and(|label| !self.cursor.eat(label)) {
            return Ok(Written::Number(0));
        }
        let is_next = |(_, name): &&(i64, &str)| { self.cursor }.eat_word(name);
        if let Some(&(value, name)) = immediate.names.iter().filter(is_next).min_by_key(|(_, name)| Reverse(name.len()))
        {
            self.cursor.eat_word(name);
            return Ok(Written::Number(value));
        }
        if !is_enclosed && let Some(symbol) = self.relocated(immediate)? {
            return Ok(symbol);
        }
        // An offset of zero may be left out before a base register.
        let (place, mut ahead) = (self.cursor.place(), self.cursor);
        let is_omitted = ahead.eat("(") && self.syntax.register(&mut ahead, |_| true).is_some();
        let sum = match (is_omitted, is_enclosed) {
            (true, _) => Sum { place, ..Sum::default() },
            (_, true) => self.term(0)?,
            _ => self.expression()?,
        };
        let is_unadorned = |id: &&RelocationId| {
            let it = &self.tables.object.relocations[id.index()];
            it.types.is_empty() || it.has_text && (it.prefix, it.suffix) == ("", "")
        };
        match (self.folded(sum), immediate.relocations.iter().find(is_unadorned)) {
            (sum, _) if immediate.is_target => Ok(Written::Deferred(sum)),
            (Sum { symbol: None, base: None, .. }, _) => {
                self.value_of(&self.variant, immediate, sum).map(Written::Number)
            }
            (Sum { base: Some(_), .. }, _) => Ok(Written::Deferred(sum)),
            (sum, Some(&relocation)) => Ok(Written::Symbol(sum, relocation)),
            _ => Err(Error::at(place, format!("expected {}", self.describe(&self.variant, immediate)))),
        }
    }

    /// Reads a symbol within the text of one of an operand's relocations, if one comes next.
    fn relocated(&mut self, immediate: &Immediate) -> Result<Option<Written>> {
        let start = self.cursor;
        for &id in immediate.relocations {
            let relocation = &self.tables.object.relocations[id.index()];
            if (relocation.prefix, relocation.suffix) != ("", "") && self.cursor.eat(relocation.prefix) {
                let sum = self.expression()?;
                if self.cursor.eat_word(relocation.suffix) {
                    return Ok(Some(match relocation.of_address.zip(self.constant(sum).ok()) {
                        Some((part, address)) => Written::Number(self.variant.evaluate(&part, |_| address) as i64),
                        None => Written::Symbol(sum, id),
                    }));
                }
                self.cursor = start;
            }
        }
        Ok(None)
    }

    /// The value of an immediate that is written as a sum.
    fn value_of(&self, variant: &Subtarget, immediate: &Immediate, sum: Sum) -> Result<i64> {
        let number = self.constant(sum)?;
        let is_accepted = |value: &i64| immediate.accepts(*value, |condition| variant.holds(condition));
        let value = match &immediate.printed {
            // A number that has no code is written as the bits of its literal.
            None if immediate.literal.is_some() && number >= 0 && immediate.code_of(number).is_none() => {
                let value = immediate.value_of_literal(number as u64);
                Some(value).filter(|&value| immediate.literal_bits(value) == number as u64).filter(is_accepted)
            }
            None => Some(number).filter(is_accepted),
            Some(printed) => (immediate.min..=immediate.max)
                .step_by(immediate.step as usize)
                .take(MOST_PRINTED)
                .filter(is_accepted)
                .find(|&value| variant.evaluate(printed, |_| value) as i64 == number),
        };
        value.ok_or_else(|| Error::at(sum.place, format!("{number} is not {}", self.describe(variant, immediate))))
    }

    fn describe(&self, variant: &Subtarget, immediate: &Immediate) -> String {
        if (immediate.min, immediate.max) == (0, 0) && !immediate.relocations.is_empty() {
            return "a symbol".to_owned();
        }
        let bound = |value| String::from_utf8_lossy(Vec::new().immediate(variant, immediate, value)).into_owned();
        let kind =
            if immediate.step == 1 { "a number".to_owned() } else { format!("a multiple of {}", immediate.step) };
        let but = if immediate.guard.is_some() { format!(" that {} allows", immediate.name) } else { String::new() };
        format!("{kind} from {} to {}{but}", bound(immediate.min), bound(immediate.max))
    }

    /// Writes the bytes and relocations of the instruction with this number.
    pub(super) fn encode(&mut self, number: u32, placed: &Placed) -> Result<()> {
        let instruction = self.tables.instruction(placed.opcode);
        let operands = placed.operands.iter().zip(instruction.operands);
        let values: SmallVec<[Value; 4]> =
            operands.map(|(&written, info)| self.resolve(placed, written, info)).collect::<Result<_>>()?;
        let mut encoder = Encoder::new(&placed.variant, placed.offset);
        if placed.is_long {
            self.encode_long(&mut encoder, placed, &values);
        } else if instruction.expansion.is_empty() {
            encoder.in_form(instruction, &placed.layout, &values);
        } else {
            encoder.instruction(placed.opcode, &values);
        }
        if encoder.fault.is_some() || !placed.is_long && !self.reaches(placed, placed.section, &values) {
            if placed.is_long || self.long_size(placed.opcode).is_none() {
                return Err(Error::at(placed.place, "this instruction cannot reach its target"));
            }
            self.workspace.long_branches.borrow_mut().insert(number);
        }
        self.object.current = placed.section;
        self.object.section().bytes[placed.offset as usize..][..encoder.bytes.len()].copy_from_slice(&encoder.bytes);
        for fixup in encoder.fixups {
            let symbol = match fixup.target {
                Target::Reference(Reference::Global(symbol)) => symbol.as_u32(),
                Target::Code(offset) => self.object.symbol_at(placed.section, offset.into()),
                Target::Reference(other) => unreachable!("only a function has {other:?}"),
            };
            self.object.relocate(0, &fixup, symbol);
        }
        Ok(())
    }

    fn resolve(&self, placed: &Placed, written: Written, info: &OperandInfo) -> Result<Value> {
        let (sum, relocation) = match written {
            Written::Register(register) => return Ok(Value::Register(register)),
            Written::Number(number) => return Ok(Value::Number(number)),
            Written::Deferred(sum) => (sum, None),
            Written::Symbol(sum, relocation) => (sum, Some(relocation)),
        };
        self.check_defined(sum)?;
        let immediate = &self.tables.immediates[info.immediate.expect("a sum is an immediate").index()];
        if relocation.is_none() && immediate.is_coded() {
            return Err(Error::at(
                sum.place,
                "this number decides the instruction's size, so it has to be known by here",
            ));
        }
        if relocation.is_none() && !immediate.is_target {
            return self.value_of(&placed.variant, immediate, sum).map(Value::Number);
        }
        let sum = self.folded(sum);
        let anchor = match (sum.symbol, sum.base) {
            // A number is a distance from the instruction.
            (None, None) if relocation.is_none() => Anchor::Label(placed.offset),
            (Some(symbol), None) => match self.object.file.fixed_place(symbol) {
                Some((section, offset))
                    if relocation.is_none()
                        && section == placed.section
                        && offset >> 32 == 0
                        && self.object.file.sections[section].is_rigid(offset, placed.offset.into()) =>
                {
                    Anchor::Label(offset as u32)
                }
                _ => Anchor::Reference(Reference::Global(SymbolId::from_u32(symbol))),
            },
            _ => return Err(Error::at(sum.place, "expected a symbol, with or without an offset")),
        };
        let offset = sum.number.try_into().map_err(|_| Error::at(sum.place, "this offset does not fit in 32 bits"))?;
        Ok(Value::Address(Address { anchor, offset, relocation }))
    }
}
