//! The tool for authors of target descriptions.

mod asm;
mod check;
mod disasm;
mod dump;
mod explain;
mod fmt;
mod lsp;
mod new;
mod prove;
mod report;
mod run;
mod target;
mod test;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Works with girih's target descriptions.
#[derive(Parser)]
#[command(name = "girih", version)]
enum Command {
    /// Makes a crate with a small target that works, its compiler and its tests.
    New(new::New),
    /// Checks a description, and proves that it lowers or refuses everything.
    Check(check::Check),
    /// Explains an error's code, the rules that lower an op, or those that compile a module.
    Explain(explain::Explain),
    /// Writes a page that shows what becomes of each op on each type, and each instruction.
    Report(report::Report),
    /// Prints a description's resolved records.
    Dump(dump::Dump),
    /// Lays out descriptions in the usual way, and keeps their comments.
    Fmt(fmt::Fmt),
    /// Runs the language server.
    Lsp(lsp::Lsp),
    /// Proves with z3 that each rule of a description keeps the meaning of code.
    Prove(prove::Prove),
    /// Assembles text into an ELF object.
    Asm(asm::Asm),
    /// Prints an ELF object or raw code as text that `asm` takes.
    Disasm(disasm::Disasm),
    /// Runs a function or a kernel in the simulator, by what each instruction does.
    Run(run::Run),
    /// Compiles a witness for every case and random programs, and runs them against a reference.
    Test(test::Test),
}

fn main() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        // Left to itself, clap would exit with 2, where every other error gives 1.
        Err(usage) => return ExitCode::from(u8::from(usage.print().is_err() || usage.use_stderr())),
    };
    let outcome = match command {
        Command::New(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Dump(command) => command.run(),
        Command::Fmt(command) => command.run(),
        Command::Lsp(command) => command.run(),
        Command::Prove(command) => command.run(),
        Command::Asm(command) => command.run(),
        Command::Disasm(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Test(command) => command.run(),
    };
    outcome.map_or_else(
        |report| {
            // If even this cannot be written, the exit status has to do.
            _ = writeln!(io::stderr(), "{report}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
