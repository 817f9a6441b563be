//! `girih new`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use girih::Options;
use girih::description::{compile_layers, target_of};
use girih_author::scaffold;

#[derive(Args)]
pub struct New {
    /// The folder to make. Its last part names the target.
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The checkout of girih that the crate depends on. By default, the one that this program was built from, or else
    /// its version in the registry.
    #[arg(long, value_name = "FOLDER")]
    girih: Option<PathBuf>,
}

impl New {
    pub fn run(self) -> Result<(), String> {
        let shown = self.folder.display();
        let name = self.folder.file_name().and_then(|name| name.to_str()).filter(|name| scaffold::is_name(name));
        let name = name.ok_or_else(|| {
            format!("{shown}: error: this cannot name a target; use lower-case letters, and then digits or `_` too")
        })?;
        if self.folder.symlink_metadata().is_ok() {
            return Err(format!("{shown}: error: it already exists"));
        }
        let files = scaffold::files(name, self.checkout()?.as_deref());

        // The crate appears whole or not at all.
        let failed = |error: io::Error| format!("{shown}: error: cannot make it: {}", error.kind());
        let parent = self.folder.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let scratch = tempfile::tempdir_in(parent).map_err(failed)?;
        let draft = scratch.path().join(name);
        for (path, text) in files {
            let path = draft.join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).map_err(failed)?;
        }
        let module = draft.join(scaffold::FILETEST);
        let assembly = compile(&draft.join(format!("{name}.gtd")), &fs::read(&module).map_err(failed)?)?;
        fs::write(module.with_extension("s"), assembly).map_err(failed)?;
        fs::rename(draft, &self.folder).map_err(failed)?;
        _ = writeln!(
            io::stdout(),
            "Made {shown}. Describe your machine in {name}.gtd; `cargo build` makes {name}-llc."
        );
        Ok(())
    }

    fn checkout(&self) -> Result<Option<PathBuf>, String> {
        let find = |root: &Path| root.canonicalize().ok().filter(|root| root.join("dsl/Cargo.toml").is_file());
        let Some(root) = &self.girih else { return Ok(find(Path::new(env!("CARGO_MANIFEST_DIR")))) };
        find(root).map(Some).ok_or_else(|| format!("{}: error: this is not a checkout of girih", root.display()))
    }
}

/// The assembly that a description makes of a module.
fn compile(description: &Path, module: &[u8]) -> Result<Vec<u8>, String> {
    let target = target_of(compile_layers(None, &[description.to_owned()])?.tables, &[])?;
    girih::compile_for(&[target], module, &Options::default()).map_err(|error| error.report(scaffold::FILETEST))
}
