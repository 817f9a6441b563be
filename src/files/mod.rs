//! The input and output of a command: files, or the standard streams.

mod output;

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use crate::{Error, FileType, Pieces};

/// The path that stands for the standard input or output.
pub(crate) const STANDARD_STREAM: &str = "-";

/// Reads an input, and writes what `job` makes of it unless there is no output. An error is a report for the user.
pub fn convert<T: Into<Pieces>>(
    input: &Path,
    output: Option<&Path>,
    file_type: FileType,
    job: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<(), String> {
    if file_type == FileType::Object && output.is_some_and(is_stream) && io::stdout().is_terminal() {
        return Err("<stdout>: error: an object would garble the terminal; pass -o FILE".to_owned());
    }
    let (name, input) = read_input(input)?;
    let pieces: Pieces = job(&input).map_err(|error| error.report(&name))?.into();
    output.map_or(Ok(()), |output| write_pieces(output, &pieces.slices()))
}

/// Writes an output whole, or leaves what was there. An error is a report for the user.
pub fn write_output(output: &Path, bytes: &[u8]) -> Result<(), String> {
    write_pieces(output, &[bytes])
}

fn write_pieces(output: &Path, pieces: &[&[u8]]) -> Result<(), String> {
    write(output, pieces).map_err(|error| format!("{}: error: cannot write it: {error}", describe(output, "<stdout>")))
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

fn write(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    if is_stream(path) { output::write_all(io::stdout().lock(), pieces) } else { output::write(path, pieces) }
}
