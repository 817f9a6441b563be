//! NVPTX: what a module's text says or is refused for, and random kernels against a model of their memory.
#![cfg(feature = "nvptx")]

mod instructions;
mod memory;
mod modules;
mod phis;

use std::fs;

use snapbox::cmd::Command;

/// Launches one thread of each kernel of a module, on zeros and a number, and gives the bytes that each leaves.
fn launch(module: &str, bytes: usize, kernels: &[(String, u32)]) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let (source, calls) = (folder.path().join("kernels.ll"), folder.path().join("calls"));
    fs::write(&source, format!("target triple = \"nvptx64-nvidia-cuda\"\n{module}")).unwrap();
    let lines: Vec<String> = kernels.iter().map(|(name, number)| format!("{name} zeros={bytes} {number}")).collect();
    fs::write(&calls, lines[1..].join("\n")).unwrap();
    let girih = Command::new(env!("CARGO_BIN_EXE_girih")).args(["run", "--cpu=sm_80"]).arg(source);
    let output =
        girih.args(lines[0].split(' ')).arg("--then").arg(calls).assert().success().get_output().stdout.clone();
    let decode = |hex: &str| (0..bytes).map(|at| u8::from_str_radix(&hex[2 * at..][..2], 16).unwrap()).collect();
    let text = String::from_utf8(output).unwrap();
    let results: Vec<Vec<u8>> =
        text.lines().filter_map(|line| line.rsplit_once("= ")).map(|(_, hex)| decode(hex)).collect();
    assert_eq!(results.len(), kernels.len(), "{text}");
    results
}
