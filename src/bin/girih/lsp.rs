//! `girih lsp`.

use std::env;
use std::process::Command;

use clap::Args;
use girih_author::lsp::{check, serve};

#[derive(Args)]
pub struct Lsp {
    /// Some editors pass this. The server always uses the standard streams.
    #[arg(long)]
    stdio: bool,
    /// Does one check for the server.
    #[arg(long, hide = true)]
    check: bool,
}

impl Lsp {
    pub fn run(self) -> Result<(), String> {
        let outcome = if self.check {
            let cache = girih_verify::cache_folder().unwrap_or_else(env::temp_dir).join(env!("CARGO_PKG_VERSION"));
            check(girih::description::sources, &cache)
        } else {
            let program = env::current_exe().map_err(|error| format!("girih: error: cannot find itself: {error}"))?;
            serve(|| {
                let mut command = Command::new(&program);
                command.args(["lsp", "--check"]);
                command
            })
        };
        outcome.map_err(|error| format!("girih: error: {error}"))
    }
}
