//! `girih asm`.

use std::path::PathBuf;

use clap::Args;
use girih::runtime::asm::assemble;
use girih::{Error, FileType, files};

use crate::target::Variant;

#[derive(Args)]
pub struct Asm {
    /// The assembly text, or `-` for the standard input.
    input: PathBuf,
    /// Where the object goes, or `-` for the standard output.
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    variant: Variant,
}

impl Asm {
    pub fn run(self) -> Result<(), String> {
        let subtarget = self.variant.subtarget()?;
        files::convert(&self.input, Some(&self.output), FileType::Object, |text| {
            assemble(&subtarget, text).map_err(|error| Error::in_text(error, text))
        })
    }
}
