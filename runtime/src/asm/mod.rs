//! Machine code from assembly text and back, by the `asm` and `encoding` clauses of a description.
//!
//! `docs/assembler.md` says what text the assembler takes.

mod assemble;
mod decode;
mod disassemble;

pub use assemble::assemble;
pub(crate) use assemble::{Assembler, Passage, Workspace};
pub use decode::{Decoded, Decoder};
pub use disassemble::{disassemble, disassemble_code, is_object_for, marks_of};

use girih_tables::{Elf, Tables};

use crate::{Error, Result};

fn elf_of(tables: &'static Tables) -> Result<&'static Elf> {
    tables.object.elf.as_ref().ok_or_else(|| Error::new(format!("{} has no object format", tables.name)))
}

/// A name, as a message shows it.
fn quoted(name: &[u8]) -> String {
    let shown = |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() };
    format!("`{}`", String::from_utf8_lossy(name).replace('\t', " ").chars().map(shown).collect::<String>())
}
