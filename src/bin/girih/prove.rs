//! `girih prove`.

use clap::Args;
use girih::description::is_colored;

use crate::target::Layers;

#[derive(Args)]
pub struct Prove {
    #[command(flatten)]
    layers: Layers,
    #[command(flatten)]
    command: girih_verify::prove::Command,
}

impl Prove {
    pub fn run(self) -> Result<(), String> {
        let (compiled, sources) = self.layers.compile(girih_dsl::compile)?;
        self.command.run(&compiled, &sources, is_colored()).map_err(|problem| format!("girih: error: {problem}"))
    }
}
