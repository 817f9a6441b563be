//! Makes a job of clang's compiler stop at bitcode, and has `girih-llc` do the rest.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Result;
use crate::jobs::{self, Job};

/// The options of clang's that leave no trace in the IR, and llc's flags for them. One that ends in `=` has a value.
const CARRIED: &[(&str, &str)] = &[
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-fno-zero-initialized-in-bss", "-nozero-initialized-in-bss"),
    ("-ffp-contract=fast", "-fp-contract=fast"),
    ("-mcmodel=", "-code-model="),
    ("-trap-unreachable", "-trap-unreachable"),
    // These are refused there.
    ("-femulated-tls", "-emulated-tls"),
    ("-fno-use-init-array", "-use-ctors"),
    ("-fstack-size-section", "-stack-size-section"),
    ("-fforce-dwarf-frame", "-force-dwarf-frame-section"),
    ("-fseparate-named-sections", "-separate-named-sections"),
    ("-fbasic-block-sections=", "-basic-block-sections="),
    ("-fbasic-block-address-map", "-basic-block-address-map"),
    ("-fsplit-machine-functions", "-split-machine-functions"),
    ("-split-dwarf-file", "-split-dwarf-file=FILE"),
];

/// Whether a job would run LLVM's backend. The host's half of a CUDA or HIP program is left to it.
pub fn replaces(job: &Job) -> bool {
    let is_host_half = job.has("-aux-triple") && !job.has("-fcuda-is-device");
    job.has("-cc1") && (job.has("-emit-obj") || job.has("-S") && !job.has("-emit-llvm")) && !is_host_half
}

pub fn compile(job: &Job) -> Result<()> {
    finish(job, bitcode(job), job.values("-o").next_back().unwrap_or("-".as_ref()))
}

/// Makes a job's output from its bitcode, if there is any.
pub fn finish(job: &Job, module: Result<Vec<u8>>, output: &OsStr) -> Result<()> {
    let name = job.arguments.last().map(|input| input.to_string_lossy()).unwrap_or_default();
    let outcome = module.and_then(|module| llc(&module, &name, &flags(job), output));
    // An old output would look up to date to a build system.
    if outcome.is_err() && output != "-" && Path::new(output).symlink_metadata().is_ok_and(|it| it.is_file()) {
        _ = std::fs::remove_file(output);
    }
    outcome
}

fn bitcode(job: &Job) -> Result<Vec<u8>> {
    if job.has("-stack-usage-file") {
        return Err(Some("-fstack-usage is not supported".into()));
    }
    let mut command = Command::new(&job.program);
    command.args(job.arguments.iter().filter(|argument| *argument != "-emit-obj" && *argument != "-S"));
    let output = command.args(["-emit-llvm-bc", "-o", "-"]).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| jobs::cannot_run(&command, &error))?;
    jobs::check(&command, output.status).map(|()| output.stdout)
}

/// What a job asks of the backend, as flags of `girih-llc`.
fn flags(job: &Job) -> Vec<String> {
    let is_optimized = job.joined("-O").rfind(|level| level.len() <= 1 || *level == "fast").is_some_and(|it| it != "0");
    let mut flags = vec![
        if is_optimized { "-O2" } else { "-O0" }.to_owned(),
        if job.has("-S") { "-filetype=asm" } else { "-filetype=obj" }.to_owned(),
    ];
    let features: Vec<_> = job.values("-target-feature").map(OsStr::to_string_lossy).collect();
    let features = Some(features.join(",")).filter(|features| !features.is_empty());
    // A function may have features of its own, which `-mattr` would override. Kernels cannot.
    let is_gpu = job.value("-triple").is_some_and(|triple| triple.starts_with("nvptx") || triple.starts_with("amdg"));
    let settings = [
        (if is_gpu { "-mcpu" } else { "-attribute=target-cpu" }, job.value("-target-cpu")),
        (if is_gpu { "-mattr" } else { "-attribute=target-features" }, features.as_deref()),
        ("-target-abi", job.value("-target-abi")),
        ("-relocation-model", job.value("-mrelocation-model")),
    ];
    flags.extend(settings.iter().filter_map(|&(flag, value)| Some(format!("{flag}={}", value?))));
    for &(option, flag) in CARRIED {
        let rest = job.joined(option).rfind(|rest| rest.is_empty() || option.ends_with('='));
        flags.extend(rest.map(|value| format!("{flag}{value}")));
    }
    flags
}

/// Compiles a module with the `girih-llc` that lies beside this program. Errors call the module `name`.
pub fn llc(module: &[u8], name: &str, flags: &[String], output: &OsStr) -> Result<()> {
    let own = std::env::current_exe().map_err(|error| format!("cannot find girih-llc: {error}"))?;
    let mut command = Command::new(own.with_file_name("girih-llc"));
    command.args(flags).arg(OsString::from_iter(["-o=".as_ref(), output])).stdin(Stdio::piped()).stderr(Stdio::piped());
    let done = command.spawn().and_then(|mut child| {
        // If it stops reading, its own error says why.
        _ = child.stdin.take().map(|mut input| input.write_all(module));
        child.wait_with_output()
    });
    let done = done.map_err(|error| jobs::cannot_run(&command, &error))?;
    let report = String::from_utf8_lossy(&done.stderr);
    // An offset into bitcode that the user never sees is no help.
    _ = match report.strip_prefix("<stdin>").and_then(|rest| rest.split_once(": error: ")) {
        Some((_, cause)) => write!(io::stderr(), "{name}: error: {cause}"),
        None => write!(io::stderr(), "{report}"),
    };
    jobs::check(&command, done.status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_the_ir_lacks_are_carried_over() {
        for (options, expected) in [
            ("-S -ffp-contract=fast-honor-pragmas -ObjC", "-O0 -filetype=asm"),
            ("-O0 -Os -mcmodel=medium -fdata-sections", "-O2 -filetype=obj -data-sections -code-model=medium"),
            ("-target-feature +m -target-feature -c", "-O0 -filetype=obj -attribute=target-features=+m,-c"),
            (
                "-triple nvptx64 -target-cpu sm_80 -mllvm -trap-unreachable",
                "-O0 -filetype=obj -mcpu=sm_80 -trap-unreachable",
            ),
        ] {
            let job = Job { program: "clang".into(), arguments: options.split(' ').map(OsString::from).collect() };
            assert_eq!(flags(&job).join(" "), expected);
        }
    }
}
