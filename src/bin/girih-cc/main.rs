//! Stands in for `clang`, whose own driver plans the work. Where that would run LLVM's backend, `girih-llc` runs.
//!
//! Under a name that ends in `++` it stands in for `clang++`.

mod backend;
mod direct;
mod jobs;
mod link;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use jobs::{Job, Plan};

/// Why the work stopped: a message for the user, or none if a tool has already given one.
type Result<T> = std::result::Result<T, Option<String>>;

/// The programs to try as the front end, unless `GIRIH_CLANG` names one.
const CLANGS: [&str; 10] = [
    "clang-22", "clang", "clang-21", "clang-20", "clang-19", "clang-18", "clang-17", "clang-16", "clang-15", "clang-14",
];

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            report(message);
            ExitCode::FAILURE
        }
    }
}

fn report(message: Option<String>) {
    if let Some(message) = message {
        _ = writeln!(io::stderr(), "girih-cc: error: {message}");
    }
}

fn run() -> Result<()> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let name = arguments.remove(0);
    let has =
        |prefix: &str| arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(prefix.as_bytes()));
    // Each comes before the user's arguments, which so override it.
    let defaults = [
        ("--driver-mode=g++", name.as_encoded_bytes().ends_with(b"++")),
        ("--target=riscv64-linux-gnu", !has("--offload-arch") && !has("--cuda-gpu-arch")),
        ("-fcolor-diagnostics", is_colored()),
    ];
    let clang = find_clang()?;
    let driver = || {
        let mut command = Command::new(&clang);
        command.args(defaults.iter().filter(|(_, is_wanted)| *is_wanted).map(|(flag, _)| flag));
        command
    };
    let scratch = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    if let Some(outcome) = direct::compile(driver(), &arguments, scratch.path()) {
        return outcome;
    }
    let plan = if has("-###") { None } else { Plan::of(driver().env("TMPDIR", scratch.path()), &arguments)? };
    // Questions such as `--version`, and mistakes in the arguments, are clang's to answer.
    let Some(plan) = plan else { return jobs::run(driver().args(&arguments)) };

    let is_verbose = arguments.iter().any(|argument| argument == "-v" || argument == "--verbose");
    _ = io::stderr().write_all(plan.remarks(is_verbose));
    let mut outcome = Ok(());
    for job in &plan.jobs {
        // As in clang, one source's errors do not hide those of the next.
        if (outcome.is_ok() || job.is_front_end())
            && let Err(message) = perform(job, scratch.path())
        {
            report(message);
            outcome = Err(None);
        }
    }
    outcome
}

fn perform(job: &Job, scratch: &std::path::Path) -> Result<()> {
    if backend::replaces(job) {
        backend::compile(job)
    } else if job.is_clangs() {
        jobs::run(&mut job.command())
    } else {
        link::run(job, scratch)
    }
}

fn is_colored() -> bool {
    io::stderr().is_terminal()
        && env::var_os("NO_COLOR").is_none()
        && env::var_os("TERM").is_some_and(|it| it != "dumb")
}

fn find_clang() -> Result<PathBuf> {
    if let Some(chosen) = env::var_os("GIRIH_CLANG") {
        return Ok(chosen.into());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = CLANGS.iter().flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)));
    candidates
        .find(|file| file.is_file())
        .ok_or(Some("cannot find clang; install it, or name it in GIRIH_CLANG".into()))
}
