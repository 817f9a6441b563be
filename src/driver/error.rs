//! Errors as a caller sees them.

use std::fmt;

use girih_reader::{Location, describe};
use girih_runtime::ir::Symbol;

/// Why a module could not be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What the compiler was doing.
    pub stage: Stage,
    /// The cause.
    pub message: String,
    /// Where in the input it is, unless it is in the options or in the module as a whole.
    pub location: Option<Location>,
    /// The function that it is in.
    pub function: Option<String>,
}

/// What the compiler was doing when it met an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Choosing a target, and a variant of it, from the options and from what the module asks for.
    Choosing,
    /// Reading the module.
    Reading,
    /// Making code for it.
    Compiling,
}

impl Error {
    /// An error in the options alone.
    pub(crate) fn in_options(message: impl Into<String>) -> Error {
        Fault::new(message).locate(&[])
    }

    /// An error of the runtime, whose place is an offset in this text.
    pub fn in_text(error: girih_runtime::Error, text: &[u8]) -> Error {
        Fault::from(error).locate(text)
    }

    /// The error as a compiler prints it, for an input with this name: `file:line:column: error: …`.
    pub fn report(&self, file: &str) -> String {
        match self.location {
            Some(location) => format!("{file}:{location}: error: {}", self.cause()),
            None => format!("{file}: error: {}", self.cause()),
        }
    }

    fn cause(&self) -> String {
        match &self.function {
            Some(function) => format!("in function `{}`: {}", function.escape_debug(), self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.location {
            Some(location) => write!(f, "{location}: {}", self.cause()),
            None => f.write_str(&self.cause()),
        }
    }
}

impl std::error::Error for Error {}

/// An error whose place has not been looked up in the input yet.
#[derive(Debug)]
pub(super) struct Fault {
    stage: Stage,
    error: girih_runtime::Error,
    function: Option<String>,
}

impl Fault {
    /// A fault in the choice of a variant.
    pub fn new(message: impl Into<String>) -> Fault {
        Fault { stage: Stage::Choosing, ..girih_runtime::Error::new(message).into() }
    }

    pub fn compiling(error: girih_runtime::Error) -> Fault {
        Fault { stage: Stage::Compiling, ..error.into() }
    }

    /// Blames a function, and its declaration if nothing closer is known.
    pub fn within(self, function: &Symbol) -> Fault {
        let place = self.error.place().unwrap_or(function.place);
        let name = String::from_utf8_lossy(&function.name).into_owned();
        Fault { error: girih_runtime::Error::at(place, self.error.message()), function: Some(name), ..self }
    }

    pub fn locate(self, input: &[u8]) -> Error {
        let location = self.error.place().map(|place| describe(input, place));
        Error { stage: self.stage, message: self.error.message().to_owned(), location, function: self.function }
    }
}

impl From<girih_runtime::Error> for Fault {
    fn from(error: girih_runtime::Error) -> Fault {
        Fault { stage: Stage::Reading, error, function: None }
    }
}

/// The end of a message that suggests one of the known names, if any is close. `mark` precedes a name where it is used.
pub(crate) fn suggestion<'a>(mark: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    girih_dsl::nearest(name, known).map(|nearest| format!("; did you mean `{mark}{nearest}`?"))
}
