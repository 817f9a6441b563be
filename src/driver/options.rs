//! What a caller can ask of the compiler.

use std::num::NonZeroUsize;

use girih_reader::Overrides;
use girih_runtime::CodeModel;
use girih_runtime::emit::FileType;
use girih_runtime::ir::FramePointer;

/// How to compile a module. Whatever is left out, the module decides.
#[derive(Clone, Debug)]
pub struct Options {
    /// The target triple.
    pub triple: Option<String>,
    /// An architecture, which replaces that of the triple.
    pub architecture: Option<String>,
    /// The processor, for functions that name none.
    pub cpu: Option<String>,
    /// Features to switch on or off, as in `+m,-c`. They override those of each function.
    pub features: String,
    /// The ABI's name.
    pub abi: Option<String>,
    /// Which registers the ABI has to pass floats in, on a target that offers the choice.
    pub float_abi: Option<FloatAbi>,
    /// Whether to spend time on better code.
    pub optimize: bool,
    /// Whether the code is position-independent.
    pub pic: Option<bool>,
    /// How far code and data may lie from each other.
    pub code_model: Option<CodeModel>,
    /// Which functions keep a frame pointer, besides those whose attribute asks for one.
    pub frame_pointer: Option<FramePointer>,
    /// Text or an object.
    pub file_type: FileType,
    /// Whether each function gets a section of its own.
    pub function_sections: bool,
    /// Whether each variable gets a section of its own.
    pub data_sections: bool,
    /// Whether variables that start as zeros take room in the file, like any others.
    pub stored_zeros: bool,
    /// What to change in the module as it is read.
    pub overrides: Overrides,
    /// Whether the compiler checks its own work. A debug build always does.
    pub verify: bool,
    /// The most threads to use; by default, one for each processor. The output does not depend on it.
    pub threads: Option<NonZeroUsize>,
}

/// Which registers floats are passed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatAbi {
    /// Those for integers.
    Soft,
    /// Their own.
    Hard,
}

impl FloatAbi {
    /// What descriptions call it.
    pub(super) fn name(self) -> &'static str {
        match self {
            FloatAbi::Soft => "soft",
            FloatAbi::Hard => "hard",
        }
    }
}

/// Optimized assembly text, for whatever the module names.
impl Default for Options {
    fn default() -> Options {
        Options {
            triple: None,
            architecture: None,
            cpu: None,
            features: String::new(),
            abi: None,
            float_abi: None,
            optimize: true,
            pic: None,
            code_model: None,
            frame_pointer: None,
            file_type: FileType::Assembly,
            function_sections: false,
            data_sections: false,
            stored_zeros: false,
            overrides: Overrides::default(),
            verify: false,
            threads: None,
        }
    }
}

/// The code model with a name that `-code-model` takes.
pub(crate) fn code_model(name: &str) -> Result<CodeModel, String> {
    match name {
        "small" | "medlow" => Ok(CodeModel::Small),
        "medium" | "medany" => Ok(CodeModel::Medium),
        _ => Err(format!("the code model `{name}` is not supported; pass -code-model=small or -code-model=medium")),
    }
}
