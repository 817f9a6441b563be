//! Compiles LLVM IR for msp430, and takes the flags of `llc`.

use std::process::ExitCode;

static TARGETS: &[girih::Target] = &[include!(concat!(env!("OUT_DIR"), "/target.rs"))];

fn main() -> ExitCode {
    girih::llc::main(TARGETS)
}
