//! `girih dump`.

use std::path::Path;

use clap::Args;
use girih::files::write_output;
use girih_author::records::dump;

use crate::target::Layers;

#[derive(Args)]
pub struct Dump {
    #[command(flatten)]
    layers: Layers,
    /// Writes JSON, which is the only form.
    #[arg(long, required = true)]
    json: bool,
}

impl Dump {
    pub fn run(self) -> Result<(), String> {
        let (compiled, sources) = self.layers.compile(girih_dsl::compile)?;
        write_output(Path::new("-"), format!("{:#}\n", dump(&compiled, &sources)).as_bytes())
    }
}
