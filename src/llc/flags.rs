//! The command line, which is `llc`'s.

use std::convert::Infallible;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{ArgAction, Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use girih_runtime::CodeModel;
use girih_runtime::emit::FileType;
use girih_runtime::ir::FramePointer;

use super::spelling::respell;
use crate::driver::code_model;
use crate::files::STANDARD_STREAM;
use crate::{Contraction, FloatAbi, Options, Overrides, Pass, Trace};

/// Compiles LLVM IR to assembly text or an object. A long flag takes one dash or two, and @FILE stands for
/// the words in a file.
#[derive(Debug, Parser)]
#[command(name = "girih-llc", no_binary_name = true, disable_help_flag = true, args_override_self = true)]
pub(super) struct Flags {
    /// The module, as .ll or .bc; `-` is standard input
    #[arg(default_value = STANDARD_STREAM)]
    pub input: PathBuf,
    /// The output; `-` is standard output [default: the input's name, ending in .s or .o]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_name = "FORM", default_value = "asm")]
    filetype: Form,
    /// The level of optimization; 1, 2 and 3 are the same
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    /// A description to use in place of the built-in targets; each further one extends it
    #[arg(long, value_name = "FILE.gtd")]
    pub target_file: Vec<PathBuf>,
    /// The target triple [default: the module's]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The architecture, in place of the triple's
    #[arg(long, value_name = "NAME")]
    march: Option<String>,
    /// The processor, for functions that name none; `help` lists them
    #[arg(long, value_name = "NAME")]
    mcpu: Option<String>,
    /// Features to switch on or off, as in +m,-c; `help` lists them
    #[arg(long, value_name = "LIST")]
    mattr: Vec<String>,
    /// The ABI [default: the module's, or else the best that the features allow]
    #[arg(long, value_name = "NAME")]
    target_abi: Option<String>,
    /// Whether floats are passed in their own registers [default: as the ABI says]
    #[arg(long, value_name = "KIND")]
    float_abi: Option<Floats>,
    /// Which products may be fused with sums
    #[arg(long, value_name = "WHICH", default_value = "on")]
    fp_contract: Fusion,
    /// Whether the code is position-independent [default: the module's]
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<RelocationModel>,
    /// small (medlow) or medium (medany) [default: the module's]
    #[arg(long, value_name = "MODEL", value_parser = code_model)]
    code_model: Option<CodeModel>,
    /// Which functions keep a frame pointer, besides those whose attribute asks for one
    #[arg(long, value_name = "WHICH")]
    frame_pointer: Option<Keep>,
    /// Give each function a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,
    /// Keep variables that start as zeros out of .bss
    #[arg(long)]
    nozero_initialized_in_bss: bool,
    /// Trap where the code says `unreachable`
    #[arg(long)]
    trap_unreachable: bool,
    /// A string attribute for each function that does not set it
    #[arg(long, value_name = "NAME=VALUE", value_parser = attribute)]
    attribute: Vec<(String, String)>,
    /// A module flag, in place of the module's own
    #[arg(long, value_name = "NAME=NUMBER", value_parser = module_flag)]
    module_flag: Vec<(String, i64)>,
    /// Check the compiler's own work
    #[arg(long)]
    verify_machineinstrs: bool,
    /// The most threads to use [default: one for each processor]
    #[arg(short = 'j', value_name = "COUNT")]
    threads: Option<NonZeroUsize>,
    /// Report the time that each pass takes
    #[arg(long)]
    pub time_passes: bool,
    /// List the code after these passes: read, dag, select, regalloc, finish
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pass)]
    print_after: Vec<Pass>,
    /// List the code after every pass
    #[arg(long)]
    print_after_all: bool,
    /// List only these functions
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    filter_print_funcs: Vec<String>,
    /// Print this help
    #[arg(short, long)]
    pub help: bool,
    /// Print the version and the targets
    #[arg(long)]
    pub version: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Floats {
    Default,
    Soft,
    Hard,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Fusion {
    Off,
    On,
    Fast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Form {
    Asm,
    Obj,
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum RelocationModel {
    Static,
    Pic,
    DynamicNoPic,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Keep {
    None,
    Reserved,
    NonLeaf,
    All,
}

impl Flags {
    /// Reads the arguments that follow the program's name. An error is a message for the user.
    pub fn read(arguments: Vec<OsString>) -> Result<Flags, String> {
        let command = Flags::syntax();
        let arguments = respell(&command, arguments)?;
        let flags = command.try_get_matches_from(arguments).and_then(|matches| Flags::from_arg_matches(&matches));
        flags.map_err(|error| {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            cause.split_whitespace().collect::<Vec<_>>().join(" ")
        })
    }

    fn syntax() -> Command {
        // As in llc, a switch may be given a value: `-function-sections=false`.
        Flags::command().mut_args(|arg| match arg.get_action() {
            ArgAction::SetTrue => (arg.action(ArgAction::Set).num_args(0..=1).require_equals(true))
                .value_parser(clap::builder::BoolishValueParser::new())
                .value_name("BOOL")
                .hide_possible_values(true)
                .default_value("false")
                .hide_default_value(true)
                .default_missing_value("true"),
            _ => arg,
        })
    }

    /// The answer to `-help`.
    pub fn usage() -> String {
        Flags::syntax().render_help().to_string()
    }

    /// Whether they ask which processors and features there are.
    pub fn asks_for_choices(&self) -> bool {
        let features = self.mattr.iter().flat_map(|list| list.split(','));
        features.chain(self.mcpu.as_deref()).any(|name| matches!(name, "help" | "+help" | "+cpuhelp"))
    }

    /// Whether they ask for more than options can say.
    pub fn needs_command(&self) -> bool {
        let names_files =
            self.input != Path::new(STANDARD_STREAM) || self.output.is_some() || !self.target_file.is_empty();
        names_files || self.help || self.version || self.asks_for_choices() || self.trace().is_on()
    }

    /// A trace of what they ask to see of the passes.
    pub fn trace(&self) -> Trace {
        let passes =
            if self.print_after_all { listed().map(|entry| entry.0).collect() } else { self.print_after.clone() };
        match self.time_passes || !passes.is_empty() {
            true => Trace::start(passes, self.filter_print_funcs.clone()),
            false => Trace::default(),
        }
    }

    /// What they ask of the compiler.
    pub fn options(&self) -> Options {
        Options {
            triple: self.mtriple.clone().filter(|triple| !triple.is_empty()),
            architecture: self.march.clone().filter(|name| !name.is_empty()),
            cpu: self.mcpu.clone(),
            features: self.mattr.join(","),
            abi: self.target_abi.clone().filter(|name| !name.is_empty()),
            float_abi: match self.float_abi {
                None | Some(Floats::Default) => None,
                Some(Floats::Soft) => Some(FloatAbi::Soft),
                Some(Floats::Hard) => Some(FloatAbi::Hard),
            },
            optimize: self.level > 0,
            pic: self.relocation_model.map(|model| model == RelocationModel::Pic),
            code_model: self.code_model,
            frame_pointer: self.frame_pointer.map(|keep| match keep {
                Keep::None => FramePointer::None,
                Keep::Reserved => FramePointer::Reserved,
                Keep::NonLeaf => FramePointer::NonLeaf,
                Keep::All => FramePointer::All,
            }),
            file_type: if self.filetype == Form::Obj { FileType::Object } else { FileType::Assembly },
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            stored_zeros: self.nozero_initialized_in_bss,
            overrides: Overrides {
                attributes: self.attribute.clone(),
                flags: self.module_flag.clone(),
                contraction: match self.fp_contract {
                    Fusion::Off => Contraction::Off,
                    Fusion::On => Contraction::On,
                    Fusion::Fast => Contraction::Fast,
                },
                trap_unreachable: self.trap_unreachable,
            },
            verify: self.verify_machineinstrs,
            threads: self.threads,
        }
    }

    /// Where the output goes, if there is any.
    pub fn output(&self) -> Option<PathBuf> {
        let extension = match self.filetype {
            Form::Asm => "s",
            Form::Obj => "o",
            Form::Null => return None,
        };
        Some(match (&self.output, self.input.extension()) {
            (Some(output), _) => output.clone(),
            _ if self.input == Path::new(STANDARD_STREAM) => self.input.clone(),
            (_, Some(old)) if old == "ll" || old == "bc" => self.input.with_extension(extension),
            _ => self.input.with_added_extension(extension),
        })
    }
}

/// A pass that leaves code to list, by its name or by that of the pass of llc's which comes closest.
fn pass(name: &str) -> Result<Pass, String> {
    let name = match name {
        "isel" | "finalize-isel" => "select",
        "greedy" | "virtregrewriter" => "regalloc",
        "prologepilog" | "branch-relaxation" => "finish",
        own => own,
    };
    let known = || listed().map(|(_, name)| name).collect::<Vec<_>>().join(", ");
    listed().find(|entry| entry.1 == name).map(|entry| entry.0).ok_or_else(|| format!("the passes are: {}", known()))
}

fn listed() -> impl Iterator<Item = (Pass, &'static str)> {
    Pass::ALL.into_iter().filter(|(pass, _)| !matches!(pass, Pass::Module | Pass::Emit))
}

fn attribute(text: &str) -> Result<(String, String), Infallible> {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    Ok((name.into(), value.into()))
}

fn module_flag(text: &str) -> Result<(String, i64), String> {
    let Ok((name, value)) = attribute(text);
    Ok((name, value.parse().map_err(|_| "the value must be a number")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Flags {
        Flags::read(line.split_whitespace().map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn flags_take_one_dash_or_two_and_either_form_of_value() {
        for line in [
            "-mcpu=x -mattr=-c -mattr=+m -O0 -o=out -j3 -function-sections in",
            "--mcpu x -mattr -c,+m --O0 --o out -j 3 --function-sections=1 -data-sections=false -- in",
            "in -mcpu=y -mcpu x --mattr=-c,+m -O3 -O=0 -o out -j=3 -function-sections",
        ] {
            let (flags, options) = (read(line), read(line).options());
            assert_eq!((&*flags.input, flags.output()), (Path::new("in"), Some("out".into())), "{line}");
            assert_eq!((options.cpu.as_deref(), &*options.features), (Some("x"), "-c,+m"), "{line}");
            assert_eq!(options.threads, NonZeroUsize::new(3), "{line}");
            assert!(!options.optimize && options.function_sections && !options.data_sections, "{line}");
        }
    }

    #[test]
    fn the_output_is_named_after_the_input() {
        for (line, output) in [
            ("dir/a.b.ll", Some("dir/a.b.s")),
            ("a.bc -filetype=obj", Some("a.o")),
            ("a.s", Some("a.s.s")),
            ("a", Some("a.s")),
            ("-", Some("-")),
            ("-filetype=obj", Some("-")),
            ("a.ll -o -", Some("-")),
            ("a.ll -filetype=null", None),
        ] {
            assert_eq!(read(line).output(), output.map(PathBuf::from), "{line}");
        }
    }
}
