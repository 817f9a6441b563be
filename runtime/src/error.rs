//! Why a module could not be compiled.

use std::fmt;

/// The result of a step that bad or refused input can stop.
pub type Result<T> = std::result::Result<T, Error>;

/// A position in the input: a byte offset into text or bitcode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place(pub u32);

/// A fault in the input or the options, or something that the target refuses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(String, Option<Place>)>);

impl Error {
    /// An error that belongs to no place in the input.
    #[cold]
    pub fn new(message: impl Into<String>) -> Error {
        Error(Box::new((message.into(), None)))
    }

    /// An error at a place in the input.
    #[cold]
    pub fn at(place: Place, message: impl Into<String>) -> Error {
        Error(Box::new((message.into(), Some(place))))
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.0
    }

    /// The place, if it has one.
    pub fn place(&self) -> Option<Place> {
        self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}
