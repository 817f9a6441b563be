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

/// What `girih check` says of a description, and whether it passes.
fn verdict(description: &str, flags: &[&str]) -> (bool, String) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("new.gtd"), description).unwrap();
    let output = check().current_dir(directory.path()).arg("new.gtd").args(flags).output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

/// Pastes the rules that it offers for as long as it does, and gives what it says then.
fn after_pasting(description: &str) -> (bool, String) {
    let mut description = description.to_owned();
    for _ in 0..8 {
        let (passes, report) = verdict(&description, &["--all"]);
        match report.find("\n// 1. ") {
            Some(start) => description += &report[start..],
            None => return (passes, report),
        }
    }
    panic!("these rules never close the holes:\n{description}");
}

const EMPTY: &str = r#"target empty; architecture "empty"; space generic 0: i16; registers R: i16 = r0..r7;
    convention "ccc" { word i16; arguments r0..r3; results r0; }"#;

#[test]
fn a_target_needs_an_architecture() {
    let (_, report) = verdict(&EMPTY.replace(r#"architecture "empty";"#, ""), &[]);
    assert!(report.starts_with("error[G0106]: no triple names this target"), "{report}");
}

#[test]
fn an_unfinished_target_is_told_what_it_needs_most() {
    let (passes, report) = verdict(EMPTY, &[]);
    assert!(!passes && report.starts_with("error[G0301]: the target lacks "), "{report}");
    let listed: Vec<_> = report.lines().filter_map(|line| line.split_once("` is needed by ")).collect();
    let counts: Vec<usize> = listed.iter().map(|(_, rest)| rest.split(' ').next().unwrap().parse().unwrap()).collect();
    assert!(listed[0].0 == "// 1. `const<i16>" && counts.len() == 5 && counts.is_sorted_by(|x, y| x >= y), "{report}");
}

#[test]
fn the_rules_that_are_offered_close_the_holes() {
    let (_, report) = after_pasting(EMPTY);
    assert!(report.starts_with("error[G0106]: the target allocates registers but has no `frame`"), "{report}");

    let toy = fs::read_to_string("tests/ui/toy.gtd").unwrap();
    let own = r#"op odd<T: int>(x: T) -> T { intrinsic "llvm.odd"; } legalize (odd x) if legal(T) => x;"#;
    assert_eq!(after_pasting(&format!("{toy}{own}")), (true, String::new()));

    let own = r#"feature Crc "crc"; op crc(x: i16) -> i16 { intrinsic "llvm.crc"; } refuse (crc _) unless Crc: "no";"#;
    let (_, report) = verdict(&format!("{toy}{own}"), &[]);
    assert!(report.contains("nothing lowers `crc`") && report.contains("\ndef CRC if Crc { outs d: R;"), "{report}");
}

#[test]
fn a_pushed_return_address_cannot_split_the_variadic_arguments() {
    let description = fs::read_to_string("examples/msp430/msp430.gtd").unwrap();
    assert_eq!(verdict(&description, &[]), (true, String::new()));
    let (_, report) = verdict(&description.replace("variadic_on_stack;", ""), &[]);
    assert!(report.starts_with("error[G0105]: the return address would lie among the variadic arguments"), "{report}");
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
