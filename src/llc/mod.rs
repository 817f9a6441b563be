//! A command that stands in for `llc`.

mod flags;
mod output;

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use girih_runtime::Target;
use girih_runtime::emit::FileType;

use self::flags::{Flags, STANDARD_STREAM};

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
    let (options, output) = (flags.options(), flags.output());
    let is_binary = options.file_type == FileType::Object;
    if is_binary && output.as_deref().is_some_and(is_stream) && io::stdout().is_terminal() {
        return Err("<stdout>: error: an object would garble the terminal; pass -o FILE".to_owned());
    }
    let name = describe(&flags.input, "<stdin>");
    let input = read(&flags.input).map_err(|error| format!("{name}: error: cannot read it: {error}"))?;
    let bytes = crate::compile_for(targets, &input, &options).map_err(|error| error.report(&name))?;
    let Some(output) = output else { return Ok(()) };
    write(&output, &bytes)
        .map_err(|error| format!("{}: error: cannot write it: {error}", describe(&output, "<stdout>")))
}

fn is_stream(path: &Path) -> bool {
    path == Path::new(STANDARD_STREAM)
}

fn describe(path: &Path, stream: &str) -> String {
    if is_stream(path) { stream.to_owned() } else { path.display().to_string() }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !is_stream(path) {
        return std::fs::read(path);
    }
    let mut bytes = vec![];
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if !is_stream(path) {
        return output::write(path, bytes);
    }
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
}
