//! A compiler-backend generator that proves its backends total, and a compiler for LLVM IR that is built with it.
//!
//! [`compile`] turns a module into assembly text or an object for one of the built-in [`TARGETS`]. A crate that
//! describes a target of its own, with [`target!`] or [`include_target!`], passes it to [`compile_for`] or to
//! [`llc::main`].

// Generated tables name this crate, inside it as well as outside.
extern crate self as girih;

pub mod description;
mod driver;
pub mod files;
mod heap;
pub mod hooks;
pub mod llc;

/// The hooks of the shipped targets, and a list of them by name.
mod shipped {
    include!(concat!(env!("OUT_DIR"), "/hooks.rs"));
}

pub use driver::{
    Error, FloatAbi, Options, Stage, compile_for, compile_traced, function_for, subtarget_for, subtarget_of_object,
};
pub use girih_macros::{hook, include_target, target};
pub use girih_reader::{Contraction, Location, Overrides};
pub use girih_runtime as runtime;
pub use girih_runtime::emit::{FileType, Pieces};
pub use girih_runtime::ir::{FramePointer, Value};
pub use girih_runtime::trace::{Pass, Trace};
pub use girih_runtime::{CodeModel, Hook, HookContext, Target};
pub use girih_tables as tables;

/// The targets that this build includes. Each is a Cargo feature.
pub static TARGETS: &[Target] = &include!(concat!(env!("OUT_DIR"), "/targets.rs"));

/// The name and text of each file of a description, the first file first.
pub type Files = &'static [(&'static str, &'static str)];

/// The name and the description of each of [`TARGETS`].
pub static DESCRIPTIONS: &[(&str, Files)] = &include!(concat!(env!("OUT_DIR"), "/descriptions.rs"));

/// Compiles LLVM IR, as text or bitcode, for one of the built-in [`TARGETS`].
///
/// It keeps no state between calls, and any number of threads may call it at once.
///
/// ```
/// # #[cfg(feature = "riscv")] {
/// let options = girih::Options { triple: Some("riscv64-linux-gnu".into()), ..Default::default() };
/// let text = girih::compile(b"define i32 @answer() { ret i32 42 }", &options)?;
/// assert!(String::from_utf8_lossy(&text).contains("answer:"));
/// # }
/// # Ok::<(), girih::Error>(())
/// ```
pub fn compile(input: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    compile_for(TARGETS, input, options)
}
