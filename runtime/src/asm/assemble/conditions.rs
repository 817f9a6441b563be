//! Conditional assembly.

use super::Assembler;
use crate::{Error, Place, Result};

/// An `.if` whose `.endif` has not come yet.
pub(super) struct Condition {
    pub place: Place,
    /// Whether the current arm is read.
    is_read: bool,
    /// Whether a later arm may be.
    is_undecided: bool,
}

impl Assembler<'_> {
    /// Whether the statement is in an arm that is not taken.
    pub(super) fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| !condition.is_read)
    }

    /// Passes a statement of such an arm, unless it ends the arm.
    pub(super) fn skip_statement(&mut self) -> Result<()> {
        self.cursor.skip_labels();
        let place = self.cursor.place();
        match std::str::from_utf8(self.cursor.word()).unwrap_or_default() {
            directive @ (".else" | ".elseif" | ".endif") => return self.next_arm(directive, place),
            directive if directive.starts_with(".if") => {
                self.conditions.push(Condition { place, is_read: false, is_undecided: false });
            }
            _ => {}
        }
        self.cursor.rest_of_statement();
        Ok(())
    }

    /// Reads a directive about conditions, if this is one.
    pub(super) fn condition_directive(&mut self, directive: &str, place: Place) -> Option<Result<()>> {
        let mut sign = |test: fn(&i64, &i64) -> bool| self.number().map(|number| test(&number, &0));
        let holds = match directive {
            ".else" | ".elseif" | ".endif" => return Some(self.next_arm(directive, place)),
            ".err" | ".error" => {
                let message = self.cursor.string().unwrap_or_else(|_| b"the text asks for an error".into());
                return Some(Err(Error::at(place, String::from_utf8_lossy(&message).escape_debug().to_string())));
            }
            ".if" | ".ifne" => sign(i64::ne),
            ".ifeq" => sign(i64::eq),
            ".iflt" => sign(i64::lt),
            ".ifle" => sign(i64::le),
            ".ifgt" => sign(i64::gt),
            ".ifge" => sign(i64::ge),
            ".ifdef" | ".ifndef" | ".ifnotdef" => {
                self.cursor.name().map(|name| self.is_defined(&name) == (directive == ".ifdef"))
            }
            ".ifb" | ".ifnb" => Ok(self.cursor.rest_of_statement().is_empty() == (directive == ".ifb")),
            ".ifc" | ".ifeqs" => self.are_equal_texts(),
            ".ifnc" | ".ifnes" => self.are_equal_texts().map(|equal| !equal),
            _ => return None,
        };
        Some(holds.map(|holds| self.conditions.push(Condition { place, is_read: holds, is_undecided: !holds })))
    }

    fn are_equal_texts(&mut self) -> Result<bool> {
        let first = self.cursor.argument();
        self.cursor.expect(",").map(|()| first == self.cursor.argument())
    }

    fn next_arm(&mut self, directive: &str, place: Place) -> Result<()> {
        let open = self.conditions.pop().ok_or_else(|| Error::at(place, "no `.if` is open"))?;
        let is_read = match directive {
            ".endif" => return self.cursor.end(),
            ".elseif" if open.is_undecided => self.number::<i64>()? != 0,
            ".elseif" => {
                self.cursor.rest_of_statement();
                false
            }
            _ => open.is_undecided,
        };
        self.conditions.push(Condition { is_read, is_undecided: open.is_undecided && !is_read, ..open });
        self.cursor.end()
    }
}
