//! Embeds the prelude, so that the description compiler works outside the checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=prelude");
    let directory = |variable| PathBuf::from(env::var_os(variable).expect("cargo sets it"));
    let mut entries = Vec::new();
    collect(&directory("CARGO_MANIFEST_DIR").join("prelude"), "prelude", &mut entries)?;
    entries.sort();
    fs::write(directory("OUT_DIR").join("prelude.rs"), format!("&[{}]", entries.join(", ")))
}

/// Adds a `(name, text)` expression for each description below a directory.
fn collect(directory: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (path, name) = (entry.path(), format!("{prefix}/{}", entry.file_name().display()));
        if path.is_dir() {
            collect(&path, &name, entries)?;
        } else if name.ends_with(".gtd") {
            entries.push(format!("({name:?}, include_str!({path:?}))"));
        }
    }
    Ok(())
}
