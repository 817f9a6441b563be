//! Compiles the description of each target whose cargo feature is on. A hole in one fails the build.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=targets={}", Path::new("targets").canonicalize()?.display());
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
        let scope =
            if directory.join("hooks.rs").exists() { format!("use crate::shipped::{name}::*;") } else { String::new() };
        writeln!(targets, "{{ {scope}\n{target} }},")?;
        writeln!(descriptions, "({name:?}, {}),", girih_dsl::embed(&description)?)?;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("hooks.rs"), shipped_hooks()?)?;
    fs::write(out.join("descriptions.rs"), format!("[\n{descriptions}]\n"))?;
    Ok(fs::write(out.join("targets.rs"), format!("[\n{targets}]\n"))?)
}

/// A module for the hooks of each target, built in or not, so that its description can be loaded at run time.
fn shipped_hooks() -> Result<String, Box<dyn Error>> {
    let mut directories =
        fs::read_dir("targets")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    directories.sort();
    let (mut modules, mut lists) = (String::new(), String::new());
    for directory in directories {
        if let (Ok(path), Some(name)) = (directory.join("hooks.rs").canonicalize(), directory.file_name()) {
            writeln!(modules, "#[path = {path:?}] pub mod {};", name.display())?;
            write!(lists, "({name:?}, {}::ALL),", name.display())?;
        }
    }
    Ok(format!("{modules}pub static HOOKS: &[(&str, &[(&str, crate::Hook)])] = &[{lists}];\n"))
}
