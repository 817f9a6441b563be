//! `girih disasm`.

use std::path::PathBuf;

use clap::Args;
use girih::runtime::asm::{disassemble, disassemble_code, is_object_for};
use girih::{Error, FileType, files};

use crate::target::Variant;

#[derive(Args)]
pub struct Disasm {
    /// The ELF file or the code, or `-` for the standard input.
    input: PathBuf,
    /// Where the text goes.
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Takes the input to be nothing but code.
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    variant: Variant,
}

impl Disasm {
    pub fn run(self) -> Result<(), String> {
        let subtargets = if self.raw { vec![self.variant.subtarget()?] } else { self.variant.subtargets()? };
        let first = subtargets.first().ok_or("girih: error: this build has no targets; pass --description")?;
        files::convert(&self.input, Some(&self.output), FileType::Assembly, |bytes| {
            if self.raw {
                return Ok(disassemble_code(first, bytes));
            }
            let subtarget = subtargets.iter().find(|subtarget| is_object_for(subtarget, bytes)).unwrap_or(first);
            disassemble(subtarget, bytes).map_err(|error| Error::in_text(error, &[]))
        })
    }
}
