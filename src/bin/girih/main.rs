//! The tool for authors of target descriptions.

mod asm;
mod check;
mod disasm;
mod prove;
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
    /// Checks a description, and proves that it lowers or refuses everything.
    Check(check::Check),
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
    let outcome = match Command::parse() {
        Command::Check(command) => command.run(),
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
