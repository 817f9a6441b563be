//! `girih run`.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use girih::description::compile_layers;
use girih::runtime::asm::assemble;
use girih::runtime::ir::{Body, Extension, Param};
use girih::runtime::{Subtarget, Target};
use girih::tables::Type;
use girih::{Error, FileType, Options, files};
use girih_dsl::syntax::count;
use girih_verify::semantics::Value;
use girih_verify::sim::{Argument, Machine, Returns, Simulator, notation};

use crate::target::Variant;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// The alignment of the memory that an argument asks for.
const BUFFER_ALIGNMENT: u64 = 64;

#[derive(Args)]
pub struct Run {
    /// LLVM IR, assembly text (`.s`) or an ELF object.
    input: PathBuf,
    /// The function to call.
    function: String,
    /// Its arguments, each `VALUE` or `TYPE:VALUE`: a number, lanes with commas between them, `@symbol`, or the
    /// address of new memory, which is `bytes=HEX`, `text=TEXT` or `zeros=COUNT`.
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// The type of its result, such as `i32`, `f64`, `4xi8` or `void`. IR says so itself; otherwise it is a pointer's.
    #[arg(long, value_name = "TYPE", value_parser = notation::parse_type)]
    returns: Option<Type>,
    /// A variable whose bytes are printed afterwards.
    #[arg(long, value_name = "SYMBOL")]
    dump: Vec<String>,
    /// Prints each instruction and what it writes, to the standard error.
    #[arg(long)]
    trace: bool,
    /// The most instructions to run.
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

/// An object, and what is known of the function in it.
struct Program {
    object: Vec<u8>,
    subtarget: Subtarget,
    /// The function's IR, which has its signature.
    body: Option<Body>,
}

impl Run {
    pub fn run(self) -> Result<(), String> {
        let (name, input) = files::read_input(&self.input)?;
        let (targets, described) = self.variant.targets()?;
        if let Some(hook) = described.iter().find_map(|compiled| compiled.tables.hooks.first()) {
            return Err(format!(
                "girih: error: the description has the hook `{hook}`, which this tool was not built with"
            ));
        }
        let program =
            self.program(&targets, &input).map_err(|error| error.report(&name).replace("-mtriple", "--triple"))?;
        // A built-in target has no semantics in its tables, and its description always gives the same tables.
        let shipped = || compile_layers(None, &[program.subtarget.tables.name.into()]);
        let semantics = described.map_or_else(shipped, Ok)?.semantics;
        let simulator = Simulator::new(&program.subtarget, &semantics);
        let report = self.call(&simulator, &program).map_err(|error| format!("{name}: error: {error}"))?;
        io::stdout().write_all(report.as_bytes()).map_err(|error| format!("<stdout>: error: cannot write it: {error}"))
    }

    fn program(&self, targets: &[Target], input: &[u8]) -> Result<Program, Error> {
        let options = Options { file_type: FileType::Object, optimize: !self.no_optimize, ..self.variant.options() };
        let is_object = input.starts_with(b"\x7fELF");
        if !is_object && self.input.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("s")) {
            let (subtarget, body) = girih::function_for(targets, input, &options, &self.function)?;
            return Ok(Program { object: girih::compile_for(targets, input, &options)?, subtarget, body: Some(body) });
        }
        let subtarget = girih::subtarget_for(targets, &options)?;
        let object = match is_object {
            true => input.to_vec(),
            false => assemble(&subtarget, input).map_err(|error| Error::in_text(error, input))?,
        };
        Ok(Program { object, subtarget, body: None })
    }

    /// Calls the function, and gives the text of its results and of the memory to show.
    fn call(&self, simulator: &Simulator, program: &Program) -> Outcome<String> {
        let mut machine = simulator.load(&program.object)?;
        (machine.step_limit, machine.stack_bytes, machine.strict) = (self.steps, self.stack, !self.allow_unwritten);
        if self.trace {
            machine.trace = Some(Box::new(|line| _ = writeln!(io::stderr(), "{line}")));
        }
        let (pointer, body) = (program.subtarget.pointer(0), program.body.as_ref());
        let returns = match (self.returns, body) {
            (None, Some(body)) => {
                let result = &body.signature.result;
                Returns { parts: body.parts_of(result).to_vec(), extension: result.extension }
            }
            (ty, _) => Returns::plain(ty.unwrap_or(pointer)),
        };
        machine.convention = body.map_or(machine.convention, |body| body.signature.convention);
        let mut shown = vec![];
        let arguments = self.arguments(&mut machine, body, pointer, &mut shown)?;
        for symbol in &self.dump {
            shown.push((symbol.clone(), machine.symbol(symbol)?));
        }

        let mut report = String::new();
        for result in machine.call(&self.function, &arguments, &returns)? {
            writeln!(report, "{}", notation::show(&result))?;
        }
        for (name, place) in shown {
            let bytes = machine.read(place.start, (place.end - place.start) as usize)?;
            let digits = bytes.into_iter().map(|byte| byte.map_or("??".to_owned(), |byte| format!("{byte:02x}")));
            writeln!(report, "{name} = {}", digits.collect::<String>())?;
        }
        Ok(report)
    }

    /// The arguments. The memory that they ask for is added to `shown`.
    fn arguments(
        &self,
        machine: &mut Machine,
        body: Option<&Body>,
        pointer: Type,
        shown: &mut Vec<(String, Range<u64>)>,
    ) -> Outcome<Vec<Argument>> {
        let params =
            body.iter().flat_map(|body| body.params_of(&body.signature).iter().map(move |param| (body, param)));
        let declared: Vec<(&Param, Type)> =
            params.flat_map(|(body, param)| body.parts_of(param).iter().map(move |part| (param, part.ty))).collect();
        let (given, takes_more) = (self.arguments.len(), body.is_none_or(|body| body.signature.fixed.is_some()));
        if given < declared.len() || given > declared.len() && !takes_more {
            let wanted = count(declared.len(), "argument");
            return Err(format!("`{}` takes {wanted}, not {given}", self.function).into());
        }
        let argument = |(index, text): (usize, &String)| {
            let name = format!("argument {}", index + 1);
            let typed = text.split_once(':').and_then(|(ty, text)| Some((notation::parse_type(ty).ok()?, text)));
            let (ty, text) = match (typed, declared.get(index)) {
                (Some((ty, _)), Some(&(_, wanted))) if ty != wanted => return Err(format!("{name} is {wanted}").into()),
                (Some(typed), _) => typed,
                (None, declared) => (declared.map_or(pointer, |&(_, ty)| ty), &text[..]),
            };
            let in_argument = |why| format!("{name}: {why}");
            let address = match notation::parse_buffer(text).map_err(in_argument)? {
                Some(bytes) => {
                    let address = machine.allocate(&bytes, BUFFER_ALIGNMENT)?;
                    shown.push((name.clone(), address..address + bytes.len() as u64));
                    Some(address)
                }
                None => {
                    text.strip_prefix('@').map(|symbol| machine.symbol(symbol)).transpose()?.map(|place| place.start)
                }
            };
            let value = match address {
                Some(address) if ty == pointer => Value::number(ty, address.into()),
                Some(_) => return Err(format!("{name} is {ty}, and not an address").into()),
                None => notation::parse_value(ty, text).map_err(in_argument)?,
            };
            Ok(match declared.get(index) {
                Some((param, _)) => Argument { extension: param.extension, role: param.role, ..Argument::plain(value) },
                None => Argument { extension: Extension::Sign, is_variadic: body.is_some(), ..Argument::plain(value) },
            })
        };
        self.arguments.iter().enumerate().map(argument).collect()
    }
}
