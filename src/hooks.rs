//! How generated tables reach the functions that are marked [`#[hook]`](macro@crate::hook).

use girih_runtime::Result;
use girih_runtime::emit::{Appendix, Report};

use crate::{HookContext, Value};

/// A hook from `N` numbers to a number.
#[diagnostic::on_unimplemented(
    message = "the hook `{Self}` does not match its declaration",
    note = "the description has it take {N} `i128` and return one"
)]
pub trait NumberHook<const N: usize> {
    /// Calls it.
    fn call(operands: &[i128]) -> i128;
}

/// A hook that makes a value from `N` others.
#[diagnostic::on_unimplemented(
    message = "the hook `{Self}` does not match its declaration",
    note = "the description has it take a `&mut HookContext` and {N} `Value`, and return a `Value`"
)]
pub trait RewriteHook<const N: usize> {
    /// Calls it.
    fn call(context: &mut HookContext, operands: &[Value]) -> Value;
}

/// A hook that adds to a module's output. It has one parameter.
#[diagnostic::on_unimplemented(
    message = "the hook `{Self}` does not match its declaration",
    note = "a hook that `appends` takes a `&Report`, and returns a `Result<Appendix>`"
)]
pub trait AppendixHook<const N: usize> {
    /// Calls it.
    fn call(report: &Report) -> Result<Appendix>;
}
