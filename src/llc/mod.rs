//! A command that stands in for `llc`.

mod flags;
mod help;
mod others;
mod response;
mod spelling;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use girih_runtime::Target;

use self::flags::Flags;
use crate::description::{compile_layers, target_of};
use crate::{Error, Options, files, heap};

/// Does what the process's command line asks, with these targets. It is the whole of a compiler's `main`.
pub fn main(targets: &[Target]) -> ExitCode {
    let flags = response::expand(std::env::args_os().skip(1)).and_then(Flags::read);
    match flags.map_err(|message| format!("girih-llc: error: {message}")).and_then(|flags| run(targets, &flags)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            // If even this cannot be written, the exit status has to do.
            _ = writeln!(io::stderr(), "{message}");
            ExitCode::FAILURE
        }
    }
}

/// The options that some of `llc`'s flags stand for. Those that name files or ask for reports are errors.
///
/// ```
/// let options = girih::llc::options(["-mtriple=riscv64", "-O0", "-filetype", "obj"])?;
/// assert!(!options.optimize && options.file_type == girih::FileType::Object);
/// # Ok::<(), girih::Error>(())
/// ```
pub fn options(flags: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Options, Error> {
    let flags = Flags::read(flags.into_iter().map(Into::into).collect()).map_err(Error::in_options)?;
    if flags.needs_command() {
        return Err(Error::in_options("files, traces and help can be asked for only on the command line"));
    }
    Ok(flags.options())
}

fn run(targets: &[Target], flags: &Flags) -> Result<(), String> {
    let options = flags.options();
    let targets = match flags.target_file.as_slice() {
        [] => targets,
        files => &[target_of(compile_layers(None, files)?.tables, targets)?],
    };
    let print = |text: String| files::write_output(Path::new(files::STANDARD_STREAM), text.as_bytes());
    if flags.help {
        return print(Flags::usage());
    } else if flags.version {
        return print(help::version(targets));
    } else if flags.asks_for_choices() {
        let choices = help::choices(targets, &options).map_err(|error| error.report("girih-llc"))?;
        return io::stderr().write_all(choices.as_bytes()).map_err(|error| error.to_string());
    }
    let compile = |input: &[u8]| {
        let mut trace = flags.trace();
        let output = crate::compile_traced(targets, input, &options, &mut trace);
        _ = write!(
            io::stderr(),
            "{}{}",
            trace.listings(),
            if flags.time_passes { trace.times() } else { String::new() }
        );
        output
    };
    heap::tune(flags.input.metadata().map_or(0, |metadata| metadata.len()));
    files::convert(&flags.input, flags.output().as_deref(), options.file_type, compile)
}
