//! Response files, which hold arguments that would make a command line too long.

use std::ffi::OsString;
use std::io::ErrorKind;

/// How deeply response files may name each other.
const MAX_DEPTH: usize = 16;

/// Replaces each `@FILE` with the words in that file, which are quoted as for a shell. With no such file, the
/// argument is a name that happens to begin with `@`.
pub fn expand(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, String> {
    let mut expanded = vec![];
    arguments.into_iter().try_for_each(|argument| append(argument, 0, &mut expanded))?;
    Ok(expanded)
}

fn append(argument: OsString, depth: usize, expanded: &mut Vec<OsString>) -> Result<(), String> {
    let path = argument.to_str().and_then(|text| text.strip_prefix('@'));
    let text = match path.map(std::fs::read_to_string) {
        Some(Ok(text)) => text,
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
            return Err(format!("cannot read `{}`: {error}", argument.display()));
        }
        _ => {
            expanded.push(argument);
            return Ok(());
        }
    };
    if depth == MAX_DEPTH {
        return Err(format!("`{}` includes itself, or is nested too deeply", argument.display()));
    }
    let words = shlex::split(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"));
    let words = words.ok_or_else(|| format!("a quotation in `{}` never ends", argument.display()))?;
    words.into_iter().try_for_each(|word| append(word.into(), depth + 1, expanded))
}
