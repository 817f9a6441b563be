//! `girih disasm`.

use std::path::PathBuf;

use clap::Args;
use girih::runtime::asm::{disassemble, disassemble_code};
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
        let raw = self.raw.then(|| self.variant.subtarget()).transpose()?;
        let (targets, options) = (self.variant.targets()?.0, self.variant.chosen.options());
        files::convert(&self.input, Some(&self.output), FileType::Assembly, |bytes| match raw {
            Some(subtarget) => Ok(disassemble_code(&subtarget, bytes)),
            None => disassemble(&girih::subtarget_of_object(&targets, bytes, &options)?, bytes)
                .map_err(|error| Error::in_text(error, &[])),
        })
    }
}
