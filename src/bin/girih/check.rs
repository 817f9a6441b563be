//! `girih check`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use girih::description::compile_layers;
use girih_dsl::syntax::count;
use girih_tables::{Opcode, Tables};

#[derive(Args)]
pub struct Check {
    /// The name of a shipped target or the file of a description, and then any extensions of it.
    #[arg(required = true, value_name = "TARGET")]
    files: Vec<PathBuf>,
    /// A file to use in place of the built-in prelude.
    #[arg(long, value_name = "FILE.gtd")]
    prelude: Option<PathBuf>,
}

impl Check {
    pub fn run(self) -> Result<(), String> {
        let compiled = compile_layers(self.prelude, &self.files)?;
        // A reader that has gone away changes nothing about the verdict.
        _ = writeln!(io::stdout(), "{}", summary(compiled.tables));
        Ok(())
    }
}

fn summary(tables: &Tables) -> String {
    let counts = [
        count(tables.features.list.len(), "feature"),
        count(tables.instructions.len() - Opcode::PSEUDO.len(), "instruction"),
        count(tables.ops.len(), "op"),
        count(tables.plan.rewrites.len(), "rewrite"),
        count(tables.plan.patterns.len(), "pattern"),
    ];
    format!("{} is total: {}", tables.name, counts.join(", "))
}
