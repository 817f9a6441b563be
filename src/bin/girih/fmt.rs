//! `girih fmt`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use girih::description::report_errors;
use girih::files::{read_input, write_output};
use girih_author::format::format;
use girih_dsl::Sources;
use girih_dsl::syntax::check_syntax;

#[derive(Args)]
pub struct Fmt {
    /// Files, or folders whose .gtd files are all taken; `-` is standard input.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Changes nothing, and fails if anything would change.
    #[arg(long)]
    check: bool,
}

impl Fmt {
    pub fn run(self) -> Result<(), String> {
        let mut files = vec![];
        self.paths.iter().try_for_each(|path| find(path, &mut files))?;
        // Nothing is written unless every file can be read.
        let mut changed = vec![];
        for path in files {
            let (name, bytes) = read_input(&path)?;
            let text = String::from_utf8(bytes).map_err(|error| format!("{name}: error: it is not UTF-8: {error}"))?;
            let mut sources = Sources::default();
            let file = sources.add(name.clone(), "", None, text);
            check_syntax(&sources, file).map_err(|error| report_errors(&error.into(), &sources))?;
            let formatted = format(&sources.file(file).text);
            if formatted != sources.file(file).text || (path == Path::new("-") && !self.check) {
                changed.push((path, name, formatted));
            }
        }
        if self.check && !changed.is_empty() {
            let lines: Vec<_> =
                changed.iter().map(|(_, name, _)| format!("{name}: error: `girih fmt` would change it")).collect();
            return Err(lines.join("\n"));
        }
        changed.iter().try_for_each(|(path, _, text)| write_output(path, text.as_bytes()))
    }
}

/// Lists a file, or the descriptions under a folder. Links within that are not followed.
fn find(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), String> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut entries = entries.map_err(|error| format!("{}: error: cannot read it: {error}", path.display()))?;
    entries
        .retain(|it| !it.is_symlink() && (it.is_dir() || it.extension().is_some_and(|extension| extension == "gtd")));
    entries.sort();
    entries.iter().try_for_each(|entry| find(entry, files))
}
