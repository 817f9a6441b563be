//! `girih check`, and the tables that the build makes of the same files.

use std::fs;

use girih_dsl::syntax::{Input, Inputs};
use snapbox::cmd::Command;

fn check() -> Command {
    Command::new(env!("CARGO_BIN_EXE_girih")).arg("check")
}

#[test]
fn built_in_tables_are_those_that_their_descriptions_give() {
    for target in girih::TARGETS {
        let path = format!("targets/{0}/{0}.gtd", target.tables.name);
        let compiled = girih_dsl::compile(&Inputs::target(Input::File(path.into())), &mut Default::default());
        assert!(compiled.unwrap().tables == target.tables, "{} differs", target.tables.name);
    }
}

#[test]
fn a_later_file_extends_a_target() {
    let directory = tempfile::tempdir().unwrap();
    let extension = directory.path().join("halt.gtd");
    fs::write(&extension, r#"feature Halt "halt"; def HALT if Halt { asm "halt"; encoding 0xffff; does (trap); }"#)
        .unwrap();
    check()
        .arg("tests/ui/toy.gtd")
        .arg(extension)
        .assert()
        .success()
        .stdout_eq("toy is total: 1 feature, 32 instructions, [..]\n");
}

#[test]
fn a_scalar_instruction_does_not_cover_divergent_values() {
    let directory = tempfile::tempdir().unwrap();
    let extension = directory.path().join("low_bit.gtd");
    let text = r#"op low_bit(x: i32) -> i32 { intrinsic "llvm.low.bit"; } pattern (low_bit x) => (S_AND_B32 x, 1);"#;
    fs::write(&extension, text).unwrap();
    check()
        .arg("targets/amdgpu/amdgpu.gtd")
        .arg(extension)
        .assert()
        .code(1)
        .stderr_eq("error[G0301]: nothing lowers `low_bit`[..]\n...\n");
}

#[test]
fn errors_show_their_source() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("main.gtd"), "target broken;\r\ninclude \"parts.gtd\";").unwrap();
    fs::write(directory.path().join("parts.gtd"), "// Features.\nfeatrue M \"m\";\n").unwrap();
    check().current_dir(directory.path()).arg("main.gtd").assert().code(1).stdout_eq("").stderr_eq(snapbox::str![[
        r#"
error[G0103]: unknown keyword `featrue`
 --> parts.gtd:2:1
  |
2 | featrue M "m";
  | ^^^^^^^
  |
  = help: did you mean `feature`?

1 error

"#
    ]]);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    check()
        .arg("absent.gtd")
        .assert()
        .code(1)
        .stderr_eq("error[G0102]: cannot read `absent.gtd`: [..]\n...\n1 error\n");
}
