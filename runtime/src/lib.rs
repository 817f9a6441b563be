//! Executes a target's tables: turns functions of generic ops into assembly text or objects.
//!
//! Nothing here knows a target by name.

pub mod asm;
mod cfg;
mod class_table;
mod dag;
pub mod debug;
pub mod emit;
mod error;
pub mod frame;
pub mod ir;
mod layout;
mod links;
mod memory;
pub mod mir;
mod peephole;
mod pipeline;
mod reflection;
pub mod regalloc;
mod reservations;
mod select;
mod subtarget;
mod target;
mod thrift;
mod timing;
pub mod trace;
mod unallocated;
mod wave;

pub use dag::{HookContext, Location, Route, Router};
pub use error::{Error, Place, Result};
pub use links::{Links, Mentions};
pub use pipeline::Pipeline;
pub use subtarget::Subtarget;
pub use target::{CodeModel, CodeOptions, Context, Hook, Target};
