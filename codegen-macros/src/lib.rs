//! The macros that put a target description in a Rust crate.
