//! The tool for authors of target descriptions.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use girih_dsl::syntax::{Input, Inputs, count};
use girih_dsl::{Sources, compile};
use girih_tables::{Opcode, Tables};

/// Works with girih's target descriptions.
#[derive(Parser)]
#[command(name = "girih", version)]
enum Command {
    /// Checks a description, and proves that it lowers or refuses everything.
    Check(Layers),
}

#[derive(Args)]
struct Layers {
    /// The name of a shipped target or the file of a description, and then any extensions of it.
    #[arg(required = true, value_name = "TARGET")]
    files: Vec<PathBuf>,
    /// A file to use in place of the built-in prelude.
    #[arg(long, value_name = "FILE.gtd")]
    prelude: Option<PathBuf>,
}

impl Layers {
    fn inputs(self) -> Inputs {
        let prelude = self.prelude.map_or(Input::Prelude, Input::File);
        let input = |file: PathBuf| match girih::DESCRIPTIONS.iter().find(|(name, _)| file.as_os_str() == *name) {
            Some(&(_, files)) => Input::Embedded(files),
            None => Input::File(file),
        };
        Inputs([prelude].into_iter().chain(self.files.into_iter().map(input)).collect())
    }
}

fn main() -> ExitCode {
    let Command::Check(layers) = Command::parse();
    let mut sources = Sources::default();
    // A reader that has gone away changes nothing about the verdict, so errors in writing are dropped.
    match compile(&layers.inputs(), &mut sources) {
        Ok(compiled) => {
            _ = writeln!(io::stdout(), "{}", summary(compiled.tables));
            ExitCode::SUCCESS
        }
        Err(errors) => {
            let colored = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            _ = writeln!(
                io::stderr(),
                "{}\n\n{}",
                errors.render(&sources, colored),
                count(errors.list().len(), "error")
            );
            ExitCode::FAILURE
        }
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
