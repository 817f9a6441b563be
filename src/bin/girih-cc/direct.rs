//! Compiles one C or C++ file to an object with one start of clang, which on a small file costs as much as its backend.
//!
//! The driver is not asked for its plan. It makes bitcode in the scratch folder, and logs the job that it ran. If that
//! shows anything but one plain compilation, the result is dropped and the caller takes the long way.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::jobs::{self, Plan};
use crate::{Result, backend};

const SOURCES: [&str; 5] = ["c", "cc", "cpp", "cxx", "C"];

/// The options that ask for other work, and the beginnings of more, among them those that name files after the output.
const OTHER_MODES: [&str; 7] = ["-", "-E", "-S", "-M", "-MM", "-v", "-fsyntax-only"];
#[rustfmt::skip]
const OTHER_FAMILIES: [&str; 20] = [
    "@", "-###", "-x", "-emit", "-flto", "-save", "-Wp,", "-MJ", "-gsplit", "-coverage", "-ftest-coverage",
    "-fprofile-arcs", "-fsave", "-fstack-usage", "-ftime", "-frecord", "-grecord", "-fno-integrated", "-no-integrated",
    "-fembed",
];

/// The long options that are known to change nothing of that.
const PLAIN_LONG: [&str; 5] = ["--target=", "--sysroot", "--param", "--gcc-", "--std="];

/// A command line that looks like one plain compilation.
struct Request<'a> {
    source: &'a Path,
    output: PathBuf,
    /// The arguments without the output, and with the names that clang would derive from it.
    arguments: Vec<OsString>,
}

impl Request<'_> {
    fn of(arguments: &[OsString]) -> Option<Request<'_>> {
        let words: Vec<&str> = arguments.iter().map(|argument| argument.to_str()).collect::<Option<_>>()?;
        let begins = |word: &str, list: &[&str]| list.iter().any(|start| word.starts_with(start));
        let is_other = |word: &&str| {
            OTHER_MODES.contains(word)
                || begins(word, &OTHER_FAMILIES)
                || word.starts_with("--") && !begins(word, &PLAIN_LONG)
                || word.starts_with("-o") && *word != "-o"
        };
        let is_source =
            |word: &&str| !word.starts_with('-') && word.rsplit_once('.').is_some_and(|it| SOURCES.contains(&it.1));
        let [source] = words.iter().copied().filter(is_source).collect::<Vec<_>>()[..] else { return None };
        if !words.contains(&"-c") || words.iter().any(is_other) {
            return None;
        }
        let (source, mut arguments) = (Path::new(source), arguments.to_vec());
        let output: PathBuf = match words.iter().rposition(|word| *word == "-o") {
            Some(at) if at + 1 < words.len() => arguments.drain(at..at + 2).next_back()?.into(),
            Some(_) => return None,
            None => Path::new(source.file_name()?).with_extension("o"),
        };
        let has = |starts: &[&str]| words.iter().any(|word| begins(word, starts));
        if has(&["-MD", "-MMD"]) && !has(&["-MF"]) {
            arguments.extend(["-MF".into(), output.with_extension("d").into()]);
        }
        if has(&["-MD", "-MMD"]) && !has(&["-MT", "-MQ"]) {
            arguments.extend(["-MQ".into(), output.clone().into()]);
        }
        Some(Request { source, output, arguments })
    }
}

/// Compiles, unless the arguments ask for more than that.
pub fn compile(mut driver: Command, arguments: &[OsString], scratch: &Path) -> Option<Result<()>> {
    let Request { source, output, arguments } = Request::of(arguments)?;
    let (module, log) = (scratch.join("module.bc"), scratch.join("jobs"));
    driver.args(arguments).args(["-Xclang", "-emit-llvm-bc", "-o"]).arg(&module).stdin(Stdio::null());
    let done = driver.env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log).output().ok()?;
    let [job] = &Plan::read(std::fs::read(&log).ok()?).jobs[..] else { return None };
    let folder = scratch.to_str()?;
    let mentions = job.arguments.iter().filter(|argument| argument.to_string_lossy().contains(folder));
    if !backend::replaces(job) || mentions.count() != 1 || job.arguments.last().map(OsStr::new) != Some(source.as_ref())
    {
        return None;
    }
    _ = io::stdout().write_all(&done.stdout);
    _ = io::stderr().write_all(&done.stderr);
    let read = |()| std::fs::read(&module).map_err(|error| Some(format!("cannot read clang's bitcode: {error}")));
    Some(backend::finish(job, jobs::check(&driver, done.status).and_then(read), output.as_os_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_compilation_is_a_request() {
        for (line, expected) in [
            ("-c d/a.b.c -O2", Some(("a.b.o", "-c d/a.b.c -O2"))),
            ("-MMD -o d/x.o -c a.cpp", Some(("d/x.o", "-MMD -c a.cpp -MF d/x.d -MQ d/x.o"))),
            ("-MD -MT t -MF f -c a.c -o x", Some(("x", "-MD -MT t -MF f -c a.c"))),
            ("a.c", None),
            ("-c a.c b.c", None),
            ("-c a.S", None),
            ("-c a.c -o", None),
            ("-c a.c -ox.o", None),
            ("-c a.c --coverage", None),
        ] {
            let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
            let request = Request::of(&arguments).map(|it| (it.output, it.arguments.join(" ".as_ref())));
            assert_eq!(request, expected.map(|(output, rest)| (output.into(), rest.into())), "{line}");
        }
    }
}
