//! The directives that describe frames to an unwinder.

use girih_tables::Register;

use super::Assembler;
use crate::emit::column;
use crate::emit::elf::builder::Unwinding;
use crate::emit::elf::frames::FrameProgram;
use crate::mir::Cfi;
use crate::{Error, Place, Result};

/// A function whose `.cfi_endproc` has not come yet.
pub(super) struct OpenFrame {
    section: usize,
    start: u64,
    program: FrameProgram,
    pub place: Place,
}

impl Assembler<'_> {
    /// Reads the operands of a directive about frames, if this is one.
    pub(super) fn unwind_directive(&mut self, directive: &str, place: Place) -> Option<Result<()>> {
        let rule = match directive {
            ".cfi_startproc" => return Some(self.open_frame(place)),
            ".cfi_endproc" => return Some(self.close_frame(place)),
            ".cfi_def_cfa" => self.column_and_offset().map(|(register, offset)| Cfi::DefineFrame(register, offset)),
            ".cfi_def_cfa_offset" => self.offset().map(Cfi::DefineFrameOffset),
            ".cfi_offset" => self.column_and_offset().map(|(register, offset)| Cfi::Saved(register, offset)),
            ".cfi_restore" => self.column().map(Cfi::Restored),
            ".cfi_remember_state" => Ok(Cfi::RememberState),
            ".cfi_restore_state" => Ok(Cfi::RestoreState),
            _ => return None,
        };
        Some(rule.and_then(|rule| self.current_frame(place).map(|(frame, offset)| frame.program.add(offset, rule))))
    }

    fn open_frame(&mut self, place: Place) -> Result<()> {
        if self.tables.object.return_column.is_none() {
            return Err(Error::at(place, format!("{} has no unwind tables", self.tables.name)));
        }
        let (section, start) = (self.object.current, self.reserve(0, place)?.into());
        let earlier = self.frame.replace(OpenFrame { section, start, program: FrameProgram::new(self.tables), place });
        earlier.map_or(Ok(()), |_| Err(Error::at(place, "the last `.cfi_startproc` has no `.cfi_endproc`")))
    }

    fn close_frame(&mut self, place: Place) -> Result<()> {
        let (section, (_, size)) = (self.object.section().symbol, self.current_frame(place)?);
        let entry = |frame: OpenFrame| Unwinding {
            section,
            offset: frame.start,
            size,
            program: frame.program.finish().into(),
            place,
        };
        self.object.unwinding.extend(self.frame.take().map(entry));
        Ok(())
    }

    /// The open frame, and the offset from its start.
    fn current_frame(&mut self, place: Place) -> Result<(&mut OpenFrame, u32)> {
        let frame = self.frame.as_mut().filter(|frame| frame.section == self.object.current);
        let frame = frame.ok_or_else(|| Error::at(place, "no `.cfi_startproc` is open in this section"))?;
        let offset = (self.object.section().size() - frame.start) as u32;
        Ok((frame, offset))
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
