//! Target descriptions.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| girih_fuzz::description(text));
