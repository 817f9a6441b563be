//! The directives that describe frames to an unwinder.

use std::borrow::Cow;

use girih_tables::Register;

use super::Assembler;
use crate::emit::elf::frames::{Common, FrameProgram};
use crate::emit::elf::unwinding::Unwinding;
use crate::emit::{column, pointer};
use crate::mir::Cfi;
use crate::{Error, Place, Result};

/// The directives that take only registers, with DWARF's `DW_CFA_*` for each and their number.
const ON_REGISTERS: [(&str, u8, usize); 4] = [
    (".cfi_undefined", 0x07, 1),
    (".cfi_same_value", 0x08, 1),
    (".cfi_register", 0x09, 2),
    (".cfi_def_cfa_register", 0x0d, 1),
];

/// A function whose `.cfi_endproc` has not come yet.
pub(super) struct OpenFrame {
    section: usize,
    start: u64,
    /// Where its last rule applies from.
    described: u64,
    program: FrameProgram,
    common: Common,
    handlers: Option<u32>,
    /// The offset of the canonical frame address, and those that have been remembered.
    depth: i64,
    remembered: Vec<i64>,
    pub place: Place,
}

impl Assembler<'_> {
    /// Reads the operands of a directive about frames, if this is one.
    pub(super) fn unwind_directive(&mut self, directive: &str, place: Place) -> Option<Result<()>> {
        let depth = self.frame.as_ref().map_or(0, |frame| frame.depth);
        let rule = match directive {
            ".cfi_startproc" => return Some(self.open_frame(place)),
            ".cfi_endproc" => return Some(self.close_frame(place)),
            ".cfi_personality" | ".cfi_lsda" | ".cfi_signal_frame" => return Some(self.augment(directive, place)),
            ".cfi_sections" => {
                self.object.frames_are_unloaded = true;
                return Some(self.list(|this| {
                    this.object.frames_are_unloaded &= *this.cursor.name()? != *b".eh_frame";
                    Ok(())
                }));
            }
            ".cfi_escape" => return Some(self.list(|this| this.escape(place))),
            ".cfi_def_cfa" => self.column_and_offset().map(|(register, offset)| Cfi::DefineFrame(register, offset)),
            ".cfi_def_cfa_offset" => self.offset().map(Cfi::DefineFrameOffset),
            ".cfi_adjust_cfa_offset" => self.offset().map(|more| Cfi::DefineFrameOffset(bounded_sum(depth, more))),
            ".cfi_offset" => self.column_and_offset().map(|(register, offset)| Cfi::Saved(register, offset)),
            ".cfi_rel_offset" => {
                self.column_and_offset().map(|(register, offset)| Cfi::Saved(register, bounded_sum(offset, -depth)))
            }
            ".cfi_restore" => self.column().map(Cfi::Restored),
            ".cfi_remember_state" => Ok(Cfi::RememberState),
            ".cfi_restore_state" => Ok(Cfi::RestoreState),
            _ => {
                let &(_, opcode, count) = ON_REGISTERS.iter().find(|(name, ..)| *name == directive)?;
                return Some(self.rule_on_registers(opcode, count, place));
            }
        };
        Some(rule.and_then(|rule| self.add_rule(rule, place)))
    }

    fn add_rule(&mut self, rule: Cfi, place: Place) -> Result<()> {
        let (tables, frame) = (self.tables, self.current_frame(place)?);
        match rule {
            Cfi::DefineFrame(_, depth) | Cfi::DefineFrameOffset(depth) => frame.depth = depth,
            Cfi::RememberState => frame.remembered.push(frame.depth),
            Cfi::RestoreState => frame.depth = frame.remembered.pop().unwrap_or(frame.depth),
            _ => {}
        }
        frame.program.add(tables, rule);
        Ok(())
    }

    fn rule_on_registers(&mut self, opcode: u8, count: usize, place: Place) -> Result<()> {
        self.current_frame(place)?.program.byte(opcode);
        for index in 0..count {
            self.cursor.expect(if index == 0 { "" } else { "," })?;
            let number = column(self.tables, self.column()?);
            self.current_frame(place)?.program.unsigned(number.into());
        }
        Ok(())
    }

    fn escape(&mut self, place: Place) -> Result<()> {
        let byte = self.expression().and_then(|sum| self.bytes_of(sum, 1))?[0];
        self.current_frame(place)?.program.byte(byte);
        Ok(())
    }

    /// Reads what a directive says of the whole function.
    fn augment(&mut self, directive: &str, place: Place) -> Result<()> {
        let form = if directive == ".cfi_signal_frame" { pointer::ABSENT } else { self.number()? };
        let symbol = match (form, directive) {
            (pointer::ABSENT, _) => None,
            (pointer::RELATIVE, _) | (pointer::INDIRECT, ".cfi_personality") => {
                Some(self.cursor.expect(",").and_then(|()| self.cursor.name()).map(|name| self.symbol(name))?)
            }
            _ => return Err(Error::at(place, "the pointer has to be a signed distance in four bytes")),
        };
        let frame = self.current_frame(place)?;
        match directive {
            ".cfi_personality" => frame.common.personality = symbol.map(|routine| (form, routine)),
            ".cfi_lsda" => (frame.handlers, frame.common.has_handlers) = (symbol, symbol.is_some()),
            _ => frame.common.is_signal = true,
        }
        Ok(())
    }

    fn open_frame(&mut self, place: Place) -> Result<()> {
        if self.tables.object.return_column.is_none() {
            return Err(Error::at(place, format!("{} has no unwind tables", self.tables.name)));
        }
        let (section, start) = (self.object.current, self.reserve(0, place)?.into());
        let (program, common) = (FrameProgram::new(self.tables), Common::default());
        let frame = OpenFrame {
            section,
            start,
            described: start,
            program,
            common,
            handlers: None,
            depth: 0,
            remembered: vec![],
            place,
        };
        let earlier = self.frame.replace(frame);
        earlier.map_or(Ok(()), |_| Err(Error::at(place, "the last `.cfi_startproc` has no `.cfi_endproc`")))
    }

    fn close_frame(&mut self, place: Place) -> Result<()> {
        let frame = self.frame.take().filter(|frame| frame.section == self.object.current);
        let OpenFrame { section, start, program, common, handlers, .. } = frame.ok_or_else(|| no_frame(place))?;
        let (size, program) = ((self.object.section().size() - start) as u32, Cow::Owned(program));
        let place = self.passages.origin(place).unwrap_or_default();
        self.object.unwinding.push(Unwinding { section, offset: start, size, program, common, handlers, place });
        Ok(())
    }

    /// The open frame, whose next rule applies from the current position.
    fn current_frame(&mut self, place: Place) -> Result<&mut OpenFrame> {
        let frame = self.frame.as_mut().filter(|frame| frame.section == self.object.current);
        let (frame, section) = (frame.ok_or_else(|| no_frame(place))?, self.object.section());
        if !section.is_rigid(std::mem::replace(&mut frame.described, section.size()), section.size()) {
            frame.program.loosen();
        }
        frame.program.advance((frame.described - frame.start) as u32);
        Ok(frame)
    }

    /// Reads a register, by its name or its DWARF column.
    fn column(&mut self) -> Result<Register> {
        if let Some(register) = self.syntax.register(&mut self.cursor, |_| true) {
            return Ok(register);
        }
        let (place, number) = (self.cursor.place(), self.number::<u16>()?);
        let mut registers = (0..self.tables.registers.len() as u16).map(Register);
        (registers.find(|&register| column(self.tables, register) == number))
            .ok_or_else(|| Error::at(place, format!("no register has the column {number}")))
    }

    fn offset(&mut self) -> Result<i64> {
        let (place, offset) = (self.cursor.place(), self.number::<i64>()?);
        offset.checked_neg().map(|_| offset).ok_or_else(|| Error::at(place, "this offset is too large"))
    }

    fn column_and_offset(&mut self) -> Result<(Register, i64)> {
        Ok((self.column()?, self.cursor.expect(",").and_then(|()| self.offset())?))
    }
}

fn no_frame(place: Place) -> Error {
    Error::at(place, "no `.cfi_startproc` is open in this section")
}

/// A sum that can be negated.
fn bounded_sum(first: i64, second: i64) -> i64 {
    first.saturating_add(second).max(-i64::MAX)
}
