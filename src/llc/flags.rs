//! The command line, which is `llc`'s.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, ValueEnum};
use girih_runtime::CodeModel;
use girih_runtime::emit::FileType;
use girih_runtime::ir::FramePointer;

use crate::Options;
use crate::driver::code_model;
use crate::files::STANDARD_STREAM;

/// Compiles LLVM IR to assembly text or an object. A long flag takes one dash or two.
#[derive(Debug, Parser)]
#[command(version, args_override_self = true)]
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
    /// The processor, for functions that name none
    #[arg(long, value_name = "NAME")]
    mcpu: Option<String>,
    /// Features to switch on or off, as in +m,-c
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The ABI [default: the module's, or else the best that the features allow]
    #[arg(long, value_name = "NAME")]
    target_abi: Option<String>,
    /// Whether the code is position-independent [default: the module's]
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<RelocationModel>,
    /// small (medlow) or medium (medany) [default: the module's]
    #[arg(long, value_name = "MODEL", value_parser = code_model)]
    code_model: Option<CodeModel>,
    /// Which functions keep a frame pointer [default: each function's own attribute]
    #[arg(long, value_name = "WHICH")]
    frame_pointer: Option<Keep>,
    /// Give each function a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,
    /// Check the compiler's own work
    #[arg(long)]
    verify_machineinstrs: bool,
    /// The most threads to use [default: one for each processor]
    #[arg(short = 'j', value_name = "COUNT")]
    threads: Option<NonZeroUsize>,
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
    /// Reads the arguments, the first of which is the program's name.
    pub fn read(arguments: impl IntoIterator<Item = OsString>) -> Result<Flags, clap::Error> {
        // As in llc, a switch may be given a value: `-function-sections=false`.
        let command = Flags::command().name("girih-llc").mut_args(|arg| match arg.get_action() {
            ArgAction::SetTrue => (arg.action(ArgAction::Set).num_args(0..=1).require_equals(true))
                .value_parser(clap::builder::BoolishValueParser::new())
                .value_name("BOOL")
                .hide_possible_values(true)
                .default_value("false")
                .hide_default_value(true)
                .default_missing_value("true"),
            _ => arg,
        });
        Flags::from_arg_matches(&command.try_get_matches_from(with_two_dashes(arguments))?)
    }

    /// What they ask of the compiler.
    pub fn options(&self) -> Options {
        Options {
            triple: self.mtriple.clone().filter(|triple| !triple.is_empty()),
            architecture: self.march.clone().filter(|name| !name.is_empty()),
            cpu: self.mcpu.clone(),
            features: self.mattr.join(","),
            abi: self.target_abi.clone().filter(|name| !name.is_empty()),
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

/// Spells flags as clap does: `-mcpu=x` is `--mcpu=x`, and `--o` is `-o`.
fn with_two_dashes(arguments: impl IntoIterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut is_value = true;
    let mut are_values = false;
    arguments.into_iter().map(move |argument| {
        are_values |= argument == "--";
        let was_value = std::mem::replace(&mut is_value, false);
        let Some(flag) = argument.to_str().filter(|text| !was_value && !are_values && text.starts_with('-')) else {
            return argument;
        };
        let flag = flag.strip_prefix("--").unwrap_or(&flag[1..]);
        // Only these may be followed by a value that begins with a dash.
        is_value = matches!(flag, "mattr" | "o");
        let is_short = matches!(flag.as_bytes(), [] | [_] | [_, b'=' | b'0'..=b'9', ..] | [b'O', _]);
        format!("{}{flag}", if is_short { "-" } else { "--" }).into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Flags {
        Flags::read(["llc"].into_iter().chain(line.split_whitespace()).map(OsString::from)).unwrap()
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
