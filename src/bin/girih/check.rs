//! `girih check`.

use std::io::{self, Write};

use clap::Args;
use girih_dsl::syntax::count;
use girih_tables::{Opcode, Tables};

use crate::target::Layers;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    layers: Layers,
}

impl Check {
    pub fn run(self) -> Result<(), String> {
        let (compiled, _) = self.layers.compile(girih_dsl::compile)?;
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
