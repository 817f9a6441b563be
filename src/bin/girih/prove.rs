//! `girih prove`.

use std::path::PathBuf;

use clap::Args;
use girih::description::{compile_into, is_colored};
use girih_dsl::Sources;

#[derive(Args)]
pub struct Prove {
    /// The name of a shipped target or the file of a description, and then any extensions of it.
    #[arg(required = true, value_name = "TARGET")]
    files: Vec<PathBuf>,
    /// A file to use in place of the built-in prelude.
    #[arg(long, value_name = "FILE.gtd")]
    prelude: Option<PathBuf>,
    #[command(flatten)]
    command: girih_verify::prove::Command,
}

impl Prove {
    pub fn run(self) -> Result<(), String> {
        let mut sources = Sources::default();
        let compiled = compile_into(self.prelude, &self.files, &mut sources)?;
        self.command.run(&compiled, &sources, is_colored()).map_err(|problem| format!("girih: error: {problem}"))
    }
}
