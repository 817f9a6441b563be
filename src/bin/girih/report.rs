//! `girih report`.

use std::path::PathBuf;

use clap::Args;
use girih::description::target_of;
use girih::files::{read_input, write_output};
use girih_author::report::{Coverage, page};
use girih_dsl::compile_with_routes;

use crate::explain::accounts;
use crate::target::{Features, Layers};

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    layers: Layers,
    /// Modules to compile, so as to list the rules that none of them fires.
    #[arg(long, value_name = "FILE", num_args = 1..)]
    ir: Vec<PathBuf>,
    /// The page to write [default: the target's name, ending in .html].
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    features: Features,
}

impl Report {
    pub fn run(self) -> Result<(), String> {
        let (compiled, sources) = self.layers.compile(compile_with_routes)?;
        let (target, mut coverage) = (target_of(compiled.tables, girih::TARGETS)?, Coverage::default());
        for path in &self.ir {
            let (name, input) = read_input(path)?;
            for account in accounts(target, &self.features, &name, &input, vec![])? {
                coverage.rewrites.extend(account.origins.rewrites.iter().map(|&(_, rule)| rule));
                coverage.patterns.extend(account.origins.patterns);
            }
            coverage.inputs.push(name);
        }
        let subtarget = self.features.subtargets(&[target])?.remove(0);
        let output = self.output.unwrap_or_else(|| format!("{}.html", compiled.tables.name).into());
        write_output(&output, page(&compiled, &sources, &subtarget.features, &coverage).as_bytes())
    }
}
