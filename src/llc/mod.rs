//! A command that stands in for `llc`.

mod flags;

use std::io::{self, Write};
use std::process::ExitCode;

use girih_runtime::Target;

use self::flags::Flags;
use crate::description::{compile_layers, target_of};
use crate::files;

/// Does what the process's command line asks, with these targets. It is the whole of a compiler's `main`.
pub fn main(targets: &[Target]) -> ExitCode {
    let flags = match Flags::read(std::env::args_os()) {
        Ok(flags) => flags,
        Err(error) => {
            let is_printed = error.print().is_ok();
            return if is_printed && !error.use_stderr() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
    };
    match run(targets, &flags) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            // If even this cannot be written, the exit status has to do.
            _ = writeln!(io::stderr(), "{message}");
            ExitCode::FAILURE
        }
    }
}

fn run(targets: &[Target], flags: &Flags) -> Result<(), String> {
    let options = flags.options();
    let targets = match flags.target_file.as_slice() {
        [] => targets,
        files => &[target_of(compile_layers(None, files)?.tables, targets)?],
    };
    let compile = |input: &[u8]| crate::compile_for(targets, input, &options);
    files::convert(&flags.input, flags.output().as_deref(), options.file_type, compile)
}
