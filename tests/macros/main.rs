//! Descriptions that the macros turn into targets.

mod hooks;
mod two_address;
