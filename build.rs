//! Compiles the description of each target whose cargo feature is on. A hole in one fails the build.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // Tables hold tens of thousands of pointers, which a position-independent program would relocate at every start.
    if env::var("TARGET")?.ends_with("-linux-gnu")
        && !env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|all| all.contains("crt-static"))
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    let (mut targets, mut descriptions) = (String::new(), String::new());
    for name in env::var("CARGO_CFG_FEATURE")?.split(',') {
        let directory = Path::new("targets").join(name);
        let description = directory.join(format!("{name}.gtd"));
        if !description.exists() {
            continue;
        }
        let target = girih_dsl::build(&description).unwrap_or_else(|errors| {
            eprintln!("{errors}");
            process::exit(1)
        });
        // A target's hooks, if it has any, are in scope where its tables are.
        let hooks = directory
            .join("hooks.rs")
            .canonicalize()
            .map(|path| format!("#[path = {path:?}] mod hooks; use hooks::*;"));
        writeln!(targets, "{{ {}\n{target} }},", hooks.unwrap_or_default())?;
        writeln!(descriptions, "({name:?}, {}),", girih_dsl::embed(&description)?)?;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptions.rs"), format!("[\n{descriptions}]\n"))?;
    Ok(fs::write(out.join("targets.rs"), format!("[\n{targets}]\n"))?)
}
