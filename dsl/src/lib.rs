//! Checks target descriptions and compiles them to tables.

pub mod bdd;
