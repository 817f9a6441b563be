//! The commands that clang's driver would run, as `clang -###` lists them.

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

use crate::Result;

/// What the driver would do.
pub struct Plan {
    pub jobs: Vec<Job>,
    /// All that it printed, and the lines of that which are its own diagnostics.
    transcript: Vec<u8>,
    diagnostics: Vec<u8>,
}

/// A program and its arguments.
pub struct Job {
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl Plan {
    /// Asks a driver. There is no plan if it objects to the arguments, or would run nothing.
    pub fn of(driver: &mut Command, arguments: &[OsString]) -> Result<Option<Plan>> {
        let output = driver.arg("-###").args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(|error| cannot_run(driver, &error))?;
        let plan = Plan::read(output.stderr);
        // Before version 17, its status under `-###` ignores its errors.
        let objects = !output.status.success() || contains(&plan.diagnostics, "error: ");
        Ok((!objects && !plan.jobs.is_empty()).then_some(plan))
    }

    /// Reads what a driver has printed of its jobs.
    pub fn read(transcript: Vec<u8>) -> Plan {
        let (mut jobs, mut diagnostics, mut pending) = (vec![], vec![], vec![]);
        for line in transcript.split_inclusive(|&byte| byte == b'\n') {
            if pending.is_empty() && !line.starts_with(b" \"") {
                if ["warning: ", "error: ", "note: "].iter().any(|mark| contains(line, mark)) {
                    diagnostics.extend_from_slice(line);
                }
                continue;
            }
            // A quoted argument may go on in the next line.
            pending.extend_from_slice(line);
            if let Some(words) = shlex::bytes::split(&pending) {
                let mut words = words.into_iter().map(from_bytes);
                jobs.extend(words.next().map(|program| Job { program, arguments: words.collect() }));
                pending.clear();
            }
        }
        Plan { jobs, transcript, diagnostics }
    }

    /// What the driver itself would have printed.
    pub fn remarks(&self, is_verbose: bool) -> &[u8] {
        if is_verbose { &self.transcript } else { &self.diagnostics }
    }
}

impl Job {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// Whether it is clang's own compiler or assembler.
    pub fn is_clangs(&self) -> bool {
        self.arguments.first().is_some_and(|first| first == "-cc1" || first == "-cc1as")
    }

    /// Whether it reads a source file, and not what an earlier job should have made.
    pub fn is_front_end(&self) -> bool {
        self.has("-cc1") && self.arguments.last().is_some_and(|input| std::path::Path::new(input).exists())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// The argument after each use of a flag.
    pub fn values(&self, flag: &str) -> impl DoubleEndedIterator<Item = &OsStr> {
        self.arguments.array_windows().filter(move |[first, _]| first == flag).map(|[_, value]| &**value)
    }

    /// The text after the last use of a flag.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.values(flag).next_back()?.to_str()
    }

    /// The rest of each argument that begins so.
    pub fn joined(&self, prefix: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(move |argument| argument.to_str()?.strip_prefix(prefix))
    }
}

/// Runs a command, which reports its own errors unless it is killed.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| cannot_run(command, &error))?;
    check(command, status)
}

/// Fails unless a command has succeeded.
pub fn check(command: &Command, status: std::process::ExitStatus) -> Result<()> {
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(None),
        None => Err(Some(format!("`{}` ended with {status}", command.get_program().display()))),
    }
}

pub fn cannot_run(command: &Command, error: &std::io::Error) -> String {
    format!("cannot run `{}`: {error}", command.get_program().display())
}

fn contains(text: &[u8], part: &str) -> bool {
    text.windows(part.len()).any(|window| window == part.as_bytes())
}

fn from_bytes(bytes: Vec<u8>) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_has_jobs_and_diagnostics() {
        let warning = "clang: warning: argument unused\n";
        let job = " \"/bin/clang\" \"-cc1\" \"-D\" \"A=\\\"\\$x\\\\\n error: y\" \"名 前.c\"\n";
        let plan = Plan::read(format!("clang version 22\n{warning} (in-process)\n{job} \"ld\" \"a.o\"\n").into());
        assert_eq!(plan.remarks(false), warning.as_bytes());
        assert_eq!(plan.jobs[0].arguments, ["-cc1", "-D", "A=\"$x\\\n error: y", "名 前.c"]);
        assert_eq!((plan.jobs.len(), &*plan.jobs[1].program), (2, "ld".as_ref()));
    }
}
