//! Compiles the description to tables. A hole in it fails the build.

use std::path::Path;
use std::{env, fs, io, process};

fn main() -> io::Result<()> {
    let target = girih_dsl::build(Path::new("msp430.gtd")).unwrap_or_else(|errors| {
        eprintln!("{errors}");
        process::exit(1)
    });
    let folder = env::var_os("OUT_DIR").expect("cargo runs this");
    fs::write(Path::new(&folder).join("target.rs"), target)
}
