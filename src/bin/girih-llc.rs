//! Compiles LLVM IR with the built-in targets, and takes the flags of `llc`.

use std::process::ExitCode;

fn main() -> ExitCode {
    girih::llc::main(girih::TARGETS)
}
