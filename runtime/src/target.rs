//! A target, and what one compilation for it knows.

use girih_tables::Tables;

use crate::dag::HookContext;
use crate::emit::{Appendix, Report};
use crate::ir::{FramePointer, Module, Value};
use crate::{Links, Result, Subtarget};

/// A target's tables, and the Rust functions that they name.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The tables.
    pub tables: &'static Tables,
    /// The hooks, in the order of [`Tables::hooks`].
    pub hooks: &'static [Hook],
}

/// A Rust function that a description names.
#[derive(Clone, Copy, Debug)]
pub enum Hook {
    /// Computes a number from numbers.
    Number(fn(&[i128]) -> i128),
    /// Makes a value from values.
    Rewrite(fn(&mut HookContext, &[Value]) -> Value),
    /// Adds to a module's output.
    Appendix(fn(&Report) -> Result<Appendix>),
}

/// What the functions of a module that share a set of features are compiled with.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The target under those features.
    pub subtarget: &'a Subtarget,
    /// The target's hooks.
    pub hooks: &'static [Hook],
    /// The module.
    pub module: &'a Module,
    /// What its functions know of each other.
    pub links: &'a Links,
    /// The options.
    pub options: &'a CodeOptions,
}

/// The options that shape a function's code.
#[derive(Clone, Debug, Default)]
pub struct CodeOptions {
    /// Whether to run the passes that only improve code.
    pub optimize: bool,
    /// Whether the code has to work at any address.
    pub pic: bool,
    /// Whether such code is for an executable, and not a library.
    pub pie: bool,
    /// Where code and data may lie.
    pub code_model: CodeModel,
    /// Which functions keep a frame pointer, if their attributes do not say.
    pub frame_pointer: Option<FramePointer>,
    /// Whether to check the register allocator's result, and hold hooks to what they declare.
    pub verify: bool,
}

/// Where code and data may lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodeModel {
    /// Within reach of an absolute address.
    #[default]
    Small,
    /// Anywhere, but within reach of each other.
    Medium,
}
