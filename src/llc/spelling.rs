//! From the ways in which `llc` takes flags to the one way in which clap does.

use std::ffi::OsString;

use clap::Command;

use super::others::{self, SETTINGS, SWITCHES};
use crate::driver::suggestion;

/// Spells flags as `command` knows them: `-mcpu x` is `--mcpu=x`, and `--o` is `-o`. Other flags of `llc` are replaced
/// with what they stand for.
pub fn respell(command: &Command, arguments: Vec<OsString>) -> Result<Vec<OsString>, String> {
    let (mut respelled, mut arguments) = (vec![], arguments.into_iter());
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        let Some(flag) = text.strip_prefix("--").or(text.strip_prefix('-')).filter(|flag| !flag.is_empty()) else {
            let ends_flags = argument == "--";
            respelled.push(argument);
            respelled.extend(arguments.by_ref().take(if ends_flags { usize::MAX } else { 0 }));
            continue;
        };
        let (name, value) = match (flag.as_bytes(), flag.split_once('=')) {
            ([b'I' | b'M' | b'O', next, ..] | [b'j', next @ b'0'..=b'9', ..], _) if *next != b'=' => {
                (&flag[..1], Some(&flag[1..]))
            }
            (_, Some((name, value))) => (name, Some(value)),
            _ => (flag, None),
        };
        let mut given = || match value {
            Some(value) => Ok(tail(&argument, text.len() - value.len())),
            None => arguments.next().ok_or_else(|| format!("the flag `-{name}` needs a value")),
        };
        let is_named = |own: &&clap::Arg| own.get_long() == Some(name) || name.chars().eq(own.get_short());
        if let Some(own) = command.get_arguments().find(is_named) {
            let mut spelled = OsString::from(if name.len() == 1 { format!("-{name}") } else { format!("--{name}") });
            if value.is_some() || own.get_action().takes_values() && !own.is_require_equals_set() {
                spelled.extend(["=".into(), given()?]);
            }
            respelled.push(spelled);
        } else if let Some(readings) = others::find(SWITCHES, name) {
            let value = match value {
                None | Some("1" | "true" | "True" | "TRUE") => "true",
                Some("0" | "false" | "False" | "FALSE") => "false",
                Some(_) => return Err(format!("the value of `-{name}` must be true or false")),
            };
            respelled.extend(others::read(name, value, readings)?.map(OsString::from));
        } else if let Some(readings) = others::find(SETTINGS, name) {
            respelled.extend(others::read(name, &given()?.to_string_lossy(), readings)?.map(OsString::from));
        } else {
            let known =
                command.get_arguments().filter_map(clap::Arg::get_long).chain(others::names().map(|it| it as &str));
            let hint = suggestion("-", name, known).unwrap_or("; -help lists those that there are".into());
            return Err(format!("the flag `-{}` is unknown{hint}", name.escape_debug()));
        }
    }
    Ok(respelled)
}

/// An argument without its first bytes, which spell a flag. The rest may be a path that is not text.
fn tail(argument: &OsString, start: usize) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(argument.as_encoded_bytes()[start..].to_vec());
    #[cfg(not(unix))]
    return argument.to_string_lossy()[start..].into();
}
