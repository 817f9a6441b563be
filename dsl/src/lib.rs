//! Checks target descriptions and compiles them to tables.

pub mod bdd;
pub mod catalog;

mod codes;
mod compile;
pub mod context;
mod diagnostic;
mod document;
mod frame;
mod generate;
mod launch;
pub mod listing;
pub mod machine;
pub mod object;
mod plan;
mod rules;
pub mod semantics;
pub mod source;
pub mod syntax;
mod timing;
mod wave;

pub use codes::Code;
pub use compile::{Compiled, compile, compile_with_advice, compile_with_routes, keywords};
pub use diagnostic::{Advice, Details, Diagnostic, Diagnostics, Primitive, Result, nearest};
pub use document::when;
pub use generate::{build, embed};
pub use rules::Replay;
pub use source::{Sources, Span, intern};

/// Moves a value to memory that lives forever, as tables do.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Collects values into a slice that lives forever.
pub fn leak_all<T>(values: impl IntoIterator<Item = T>) -> &'static [T] {
    Box::leak(values.into_iter().collect())
}
