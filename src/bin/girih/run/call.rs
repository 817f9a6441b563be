//! One call of a function, or one launch of a kernel.

use std::fmt::Write as _;
use std::ops::Range;

use clap::Parser;
use girih::runtime::Subtarget;
use girih::runtime::ir::{Body, Extension, Param, ParamRole};
use girih::tables::Type;
use girih_dsl::syntax::count;
use girih_verify::semantics::Value;
use girih_verify::sim::{Argument, Grid, Machine, Returns, notation};

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Memory to print afterwards, with its name.
type Shown = Vec<(String, Range<u64>)>;

/// The alignment of the memory that an argument asks for.
const BUFFER_ALIGNMENT: u64 = 256;

#[derive(Parser)]
#[command(no_binary_name = true)]
pub struct Call {
    /// The function to call, or the kernel to launch.
    pub function: String,
    /// Its arguments, each `VALUE` or `TYPE:VALUE`: a number, lanes with commas between them, `@symbol`, or the
    /// address of new memory, which is `bytes=HEX`, `text=TEXT`, `zeros=COUNT` or `file=PATH`.
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// The type of its result, such as `i32`, `f64`, `4xi8` or `void`. IR says so itself; otherwise it is a pointer's.
    #[arg(long, value_name = "TYPE", value_parser = notation::parse_type)]
    returns: Option<Type>,
    /// A variable whose bytes are printed afterwards.
    #[arg(long, value_name = "SYMBOL")]
    dump: Vec<String>,
    /// How many blocks a kernel runs as. By default, one.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    grid: Option<[u32; 3]>,
    /// How many threads each block has. By default, one.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    block: Option<[u32; 3]>,
    /// The shared memory that each block gets, beyond what the kernel declares.
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
}

fn parse_extent(text: &str) -> Result<[u32; 3], String> {
    let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.parse().ok().filter(|&size| size != 0)).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3).ok_or("expected one to three numbers above zero")?;
    Ok([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

impl Call {
    /// Runs it, and gives the text of its results and of the memory to show. The body has its signature.
    pub fn run(&self, machine: &mut Machine, subtarget: &Subtarget, body: Option<&Body>) -> Outcome<String> {
        let (pointer, mut shown, mut report) = (subtarget.pointer(0), Shown::new(), String::new());
        let arguments = self.arguments(machine, body, pointer, &mut shown)?;
        for symbol in &self.dump {
            shown.push((symbol.clone(), machine.symbol(symbol)?));
        }
        if machine.simulator().has_grids() || self.grid.or(self.block).is_some() || self.shared.is_some() {
            let [blocks, threads] = [self.grid, self.block].map(|extent| extent.unwrap_or([1; 3]));
            let grid = Grid { blocks, threads, shared_bytes: self.shared.unwrap_or(0) };
            let parameters = parameters(machine, &arguments, body, subtarget.tables.big_endian)?;
            machine.launch(&self.function, grid, &parameters)?;
        } else {
            let returns = match (self.returns, body) {
                (None, Some(body)) => {
                    let result = &body.signature.result;
                    Returns { parts: body.parts_of(result).to_vec(), extension: result.extension }
                }
                (ty, _) => Returns::plain(ty.unwrap_or(pointer)),
            };
            machine.convention = body.map_or(machine.convention, |body| body.signature.convention);
            for result in machine.call(&self.function, &arguments, &returns)? {
                writeln!(report, "{}", notation::show(&result))?;
            }
        }
        for (name, place) in shown {
            let bytes = machine.read(place.start, (place.end - place.start) as usize)?;
            writeln!(report, "{name} = {}", notation::show_buffer(&bytes))?;
        }
        Ok(report)
    }

    /// The arguments. The memory that they ask for is added to `shown`, unless it comes from a file.
    fn arguments(
        &self,
        machine: &mut Machine,
        body: Option<&Body>,
        pointer: Type,
        shown: &mut Shown,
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
            let address = match (notation::parse_buffer(text).map_err(in_argument)?, text.strip_prefix("file=")) {
                (Some(bytes), _) => {
                    let address = machine.allocate(&bytes, BUFFER_ALIGNMENT)?;
                    shown.push((name.clone(), address..address + bytes.len() as u64));
                    Some(address)
                }
                (_, Some(path)) => {
                    let bytes =
                        std::fs::read(path).map_err(|error| in_argument(format!("cannot read {path}: {error}")))?;
                    Some(machine.allocate(&bytes, BUFFER_ALIGNMENT)?)
                }
                _ => text.strip_prefix('@').map(|symbol| machine.symbol(symbol)).transpose()?.map(|place| place.start),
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

/// The bytes of each parameter of a kernel. One that is passed by value has those that its argument points at.
fn parameters(
    machine: &Machine,
    arguments: &[Argument],
    body: Option<&Body>,
    big_endian: bool,
) -> Outcome<Vec<Vec<u8>>> {
    let bytes_of = |argument: &Argument| argument.value.to_plain_bytes(big_endian);
    let Some(body) = body else { return Ok(arguments.iter().map(bytes_of).collect()) };
    let mut arguments = arguments.iter();
    let parameter = |param: &Param| {
        let mut bytes = vec![0; param.layout.size as usize];
        for (part, argument) in body.parts_of(param).iter().zip(&mut arguments) {
            if let ParamRole::ByValue(data) = param.role {
                let copy = machine.read(argument.value.bits().to_u64(), data.size as usize)?;
                return Ok(copy.into_iter().map(|byte| byte.unwrap_or(0)).collect());
            }
            bytes.iter_mut().skip(part.offset as usize).zip(bytes_of(argument)).for_each(|(to, from)| *to = from);
        }
        Ok(bytes)
    };
    body.params_of(&body.signature).iter().map(parameter).collect()
}
