//! The input and output of a command: files, or the standard streams.

mod output;

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use crate::{Error, FileType};

/// The path that stands for the standard input or output.
pub(crate) const STANDARD_STREAM: &str = "-";

/// Reads an input, and writes what `job` makes of it unless there is no output. An error is a report for the user.
pub fn convert(
    input: &Path,
    output: Option<&Path>,
    file_type: FileType,
    job: impl FnOnce(&[u8]) -> Result<Vec<u8>, Error>,
) -> Result<(), String> {
    if file_type == FileType::Object && output.is_some_and(is_stream) && io::stdout().is_terminal() {
        return Err("<stdout>: error: an object would garble the terminal; pass -o FILE".to_owned());
    }
    let (name, input) = read_input(input)?;
    let bytes = job(&input).map_err(|error| error.report(&name))?;
    output.map_or(Ok(()), |output| write_output(output, &bytes))
}

/// Writes an output whole, or leaves what was there. An error is a report for the user.
pub fn write_output(output: &Path, bytes: &[u8]) -> Result<(), String> {
    write(output, bytes).map_err(|error| format!("{}: error: cannot write it: {error}", describe(output, "<stdout>")))
}

/// What reports call an input, and its bytes. An error is a report for the user.
pub fn read_input(input: &Path) -> Result<(String, Vec<u8>), String> {
    let name = describe(input, "<stdin>");
    let bytes = read(input).map_err(|error| format!("{name}: error: cannot read it: {error}"))?;
    Ok((name, bytes))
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
