//! Compiles each `tests/filetests/*.ll`, and compares the assembly with the `.s` beside it.
//! `SNAPSHOTS=overwrite cargo test` accepts new output.

use std::fs;

use snapbox::Data;
use snapbox::cmd::Command;

#[test]
fn modules_compile_to_the_expected_assembly() {
    for entry in fs::read_dir("tests/filetests").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            let expected = Data::read_from(&path.with_extension("s"), None).raw();
            let llc = Command::new(env!("CARGO_BIN_EXE_msp430-llc"));
            let llc = llc.arg("-verify-machineinstrs").stdin(fs::read(&path).unwrap());
            llc.assert().success().stdout_eq(expected);
        }
    }
}
