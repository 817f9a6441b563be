//! Compiles each `tests/filetests/*.ll` with the flags on its first line, and compares the assembly with the `.s`
//! beside it. `SNAPSHOTS=overwrite cargo test --test filetests` accepts new output.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use snapbox::Data;
use snapbox::cmd::Command;

fn compare(source: &Path) -> Result<(), Failed> {
    let module = fs::read_to_string(source)?;
    let flags =
        module.lines().next().and_then(|line| line.strip_prefix("; llc-flags: ")).ok_or("no `; llc-flags:` line")?;
    let expected = Data::read_from(&source.with_extension("s"), None).raw();
    let llc = Command::new(env!("CARGO_BIN_EXE_girih-llc")).args(flags.split_whitespace()).arg("-verify-machineinstrs");
    llc.stdin(module.as_str()).assert().success().stdout_eq(expected);
    Ok(())
}

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/filetests");
    let entries = fs::read_dir(folder).expect("the folder of filetests exists");
    let mut sources: Vec<PathBuf> = entries.map(|entry| entry.expect("the folder can be read").path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "ll"));
    sources.sort();
    let trial = |source: PathBuf| {
        let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Trial::test(name, move || compare(&source))
    };
    libtest_mimic::run(&Arguments::from_args(), sources.into_iter().map(trial).collect()).exit();
}
