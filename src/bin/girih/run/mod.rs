//! `girih run`.

mod call;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Parser};
use girih::description::compile_layers;
use girih::runtime::asm::assemble;
use girih::runtime::ir::Body;
use girih::runtime::{Subtarget, Target};
use girih::{Error, Options, files};
use girih_dsl::syntax::count;
use girih_verify::sim::Simulator;

use self::call::Call;
use crate::target::Variant;

#[derive(Args)]
pub struct Run {
    /// LLVM IR, assembly text (`.s` or `.ptx`) or an ELF object.
    input: PathBuf,
    #[command(flatten)]
    call: Call,
    /// Makes more calls on the same memory, one for each line of this file: a function, its arguments and its options.
    #[arg(long, value_name = "FILE")]
    then: Option<PathBuf>,
    /// Prints each instruction and what it writes, to the standard error.
    #[arg(long)]
    trace: bool,
    /// The most instructions that a call runs, counting once what the lanes of a wave run together.
    #[arg(long, value_name = "COUNT", default_value_t = Simulator::STEP_LIMIT)]
    steps: u64,
    /// The size of the stack.
    #[arg(long, value_name = "BYTES", default_value_t = Simulator::STACK_BYTES)]
    stack: u64,
    /// Lets bits that were never written decide branches, addresses and results.
    #[arg(long)]
    allow_unwritten: bool,
    /// Compiles IR without the passes that only improve code.
    #[arg(long)]
    no_optimize: bool,
    #[command(flatten)]
    variant: Variant,
}

/// What the simulator loads, and what is known of the functions in it.
struct Program {
    code: Vec<u8>,
    subtarget: Subtarget,
    /// For IR, the body of each function that is called, which has its signature.
    bodies: Vec<Body>,
}

impl Run {
    pub fn run(self) -> Result<(), String> {
        let (name, input) = files::read_input(&self.input)?;
        let more = self.more_calls()?;
        let calls: Vec<&Call> = [&self.call].into_iter().chain(&more).collect();
        let (targets, described) = self.variant.targets()?;
        let program = self.program(&targets, &input, &calls);
        let program = program.map_err(|error| error.report(&name).replace("-mtriple", "--triple"))?;
        // A built-in target has no semantics in its tables, and its description always gives the same tables.
        let shipped = || compile_layers(None, &[program.subtarget.tables.name.into()]);
        let semantics = described.map_or_else(shipped, Ok)?.semantics;
        let simulator = Simulator::new(&program.subtarget, &semantics);
        let mut machine = simulator.load(&program.code).map_err(|error| format!("{name}: error: {error}"))?;
        (machine.stack_bytes, machine.strict) = (self.stack, !self.allow_unwritten);
        if self.trace {
            machine.trace = Some(Box::new(|line| _ = writeln!(io::stderr(), "{line}")));
        }

        let mut failures = 0;
        for (index, call) in calls.into_iter().enumerate() {
            machine.step_limit = machine.steps().saturating_add(self.steps);
            let report = match call.run(&mut machine, &program.subtarget, program.bodies.get(index)) {
                Ok(report) if self.then.is_none() => report,
                Err(error) if self.then.is_none() => return Err(format!("{name}: error: {error}")),
                Ok(report) => format!("> {}\n{report}", call.function),
                Err(error) => {
                    failures += 1;
                    format!("> {}\nerror: {error}\n", call.function)
                }
            };
            io::stdout()
                .write_all(report.as_bytes())
                .map_err(|error| format!("<stdout>: error: cannot write it: {error}"))?;
        }
        if failures == 0 { Ok(()) } else { Err(format!("{name}: error: {} failed", count(failures, "call"))) }
    }

    fn more_calls(&self) -> Result<Vec<Call>, String> {
        let Some(path) = &self.then else { return Ok(vec![]) };
        let (name, text) = files::read_input(path)?;
        let read = |(number, line): (usize, &str)| {
            Call::try_parse_from(line.split_whitespace()).map_err(|error| format!("{name}:{number}: {error}"))
        };
        (1..)
            .zip(String::from_utf8_lossy(&text).lines())
            .filter(|(_, line)| !line.trim().is_empty())
            .map(read)
            .collect()
    }

    fn program(&self, targets: &[Target], input: &[u8], calls: &[&Call]) -> Result<Program, Error> {
        let options = Options { optimize: !self.no_optimize, ..self.variant.chosen.options() };
        if input.starts_with(b"\x7fELF") {
            let subtarget = girih::subtarget_of_object(targets, input, &options)?;
            return Ok(Program { code: input.to_vec(), subtarget, bodies: vec![] });
        }
        let is_text =
            self.input.extension().is_some_and(|it| it.eq_ignore_ascii_case("s") || it.eq_ignore_ascii_case("ptx"));
        if !is_text {
            let functions = calls.iter().map(|call| girih::function_for(targets, input, &options, &call.function));
            let (mut subtargets, bodies): (Vec<_>, _) = functions.collect::<Result<_, _>>()?;
            let subtarget = subtargets.swap_remove(0);
            let options = Options { file_type: Simulator::file_type(subtarget.tables), ..options };
            return Ok(Program { code: girih::compile_for(targets, input, &options)?, subtarget, bodies });
        }
        let subtarget = girih::subtarget_for(targets, &options)?;
        let code = match Simulator::file_type(subtarget.tables) {
            girih::FileType::Object => assemble(&subtarget, input).map_err(|error| Error::in_text(error, input))?,
            _ => input.to_vec(),
        };
        Ok(Program { code, subtarget, bodies: vec![] })
    }
}
