//! The command line of `girih-llc`: its streams, its errors, and what it does to files.
#![cfg(feature = "riscv")]

use std::fs;
use std::path::Path;

use snapbox::cmd::Command;
use tempfile::TempDir;

const GOOD: &str = "target triple = \"riscv64-linux-gnu\"\ndefine i32 @answer() {\n  ret i32 42\n}\n";

fn llc(folder: &TempDir, arguments: &str) -> Command {
    Command::new(env!("CARGO_BIN_EXE_girih-llc")).current_dir(folder).args(arguments.split_whitespace())
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    folder
}

fn listing(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn is_assembly(path: &Path) -> bool {
    fs::read_to_string(path).unwrap().contains("\nanswer:\n")
}

#[test]
fn standard_input_goes_to_standard_output() {
    let folder = folder(&[]);
    llc(&folder, "").stdin(GOOD).assert().success().stderr_eq("").stdout_eq("...\nanswer:\n...\n[..]42\n...");
    assert!(llc(&folder, "- -filetype=obj").stdin(GOOD).output().unwrap().stdout.starts_with(b"\x7fELF"));
    assert!(listing(&folder).is_empty());
}

#[test]
fn outputs_are_named_after_the_input() {
    let folder = folder(&[("a.ll", GOOD)]);
    for arguments in ["a.ll", "a.ll --filetype obj", "a.ll -filetype=null -o never"] {
        llc(&folder, arguments).assert().success().stdout_eq("").stderr_eq("");
    }
    assert_eq!(listing(&folder), ["a.ll", "a.o", "a.s"]);
    assert!(is_assembly(&folder.path().join("a.s")));
}

#[test]
fn an_error_names_its_place_and_leaves_the_old_output() {
    let folder = folder(&[("a.ll", &GOOD.replace("42", "@absent")), ("a.o", "old")]);
    let message = "a.ll:3:11: error: in function `answer`: [..]absent[..]\n";
    llc(&folder, "a.ll -filetype=obj").assert().code(1).stdout_eq("").stderr_eq(message);
    assert_eq!(listing(&folder), ["a.ll", "a.o"]);
    assert_eq!(fs::read(folder.path().join("a.o")).unwrap(), b"old");
}

#[test]
fn a_truncated_module_is_an_error() {
    let input = &GOOD[..GOOD.len() - 6];
    llc(&folder(&[]), "").stdin(input).assert().code(1).stdout_eq("").stderr_eq("<stdin>:[..]:[..]: error: [..]\n");
}

#[test]
fn bad_options_are_errors() {
    let folder = folder(&[("a.ll", GOOD), ("bare.ll", "")]);
    for (arguments, message) in [
        ("absent.ll", "absent.ll: error: cannot read it: [..]\n"),
        ("a.ll -o absent/a.s", "absent/a.s: error: cannot write it: [..]\n"),
        ("bare.ll", "bare.ll: error: the module names no target; pass -mtriple with one of: [..]riscv64[..]\n"),
        ("a.ll -mtriple=vax", "a.ll: error: there is no target for `vax`; pass -mtriple with one of: [..]\n"),
        ("a.ll -mtriple=riscv32-apple-macho", "a.ll: error: the triple names `apple`, but only ELF [..]\n"),
        ("a.ll -mcpu=generic-rv32", "a.ll: error: this architecture has no processor `generic-rv32`; it has: [..]\n"),
        ("a.ll -mattr=+nonsense", "a.ll: error: the feature `+nonsense` is not supported on riscv\n"),
        ("a.ll -mattr=-64bit", "a.ll: error: the feature `-64bit` contradicts the triple's architecture\n"),
        ("a.ll -target-abi=o32", "a.ll: error: riscv has no ABI `o32`; it has: [..]\n"),
        ("a.ll -target-abi=lp64d", "a.ll: error: the features do not allow the ABI `lp64d`; they allow: [..]\n"),
        ("a.ll -code-model=large", "error: [..]the code model `large` is not supported[..]\n..."),
        ("a.ll -O4", "error: invalid value '4' [..]\n..."),
        ("a.ll -mcpi=x", "error: unexpected argument '--mcpi' found\n...\n[..]'--mcpu'\n..."),
    ] {
        llc(&folder, arguments).assert().code(1).stdout_eq("").stderr_eq(message);
    }
    assert_eq!(listing(&folder), ["a.ll", "bare.ll"]);
}

#[test]
fn every_flag_is_documented() {
    let help = String::from_utf8(llc(&folder(&[]), "-help").assert().success().get_output().stdout.clone()).unwrap();
    let flags: Vec<_> = help.lines().filter_map(|line| line.trim().strip_prefix('-')).collect();
    assert!(flags.len() > 10, "{help}");
    for flag in flags.iter().filter_map(|line| line.split(['[', '<', '=']).next()?.split_whitespace().next()) {
        let flag = flag.trim_start_matches('-');
        assert!(flag.ends_with(',') || include_str!("../docs/llc.md").contains(&format!("`-{flag}")), "{flag}");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_permissions_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = folder(&[("a.ll", GOOD), ("old.s", "old")]);
    let path = |name| folder.path().join(name);
    fs::set_permissions(path("old.s"), fs::Permissions::from_mode(0o600)).unwrap();
    for (link, target) in [("to-old", "old.s"), ("to-new", "new.s")] {
        symlink(target, path(link)).unwrap();
        llc(&folder, "a.ll -o").arg(link).assert().success();
        assert!(path(link).is_symlink() && is_assembly(&path(target)));
    }
    assert_eq!(fs::metadata(path("old.s")).unwrap().permissions().mode() & 0o777, 0o600);
    symlink("circle", path("circle")).unwrap();
    llc(&folder, "a.ll -o circle").assert().code(1).stderr_eq("circle: error: cannot write it: [..]\n");
    assert_eq!(listing(&folder), ["a.ll", "circle", "new.s", "old.s", "to-new", "to-old"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_written_and_not_replaced() {
    let folder = folder(&[("a.ll", GOOD)]);
    Command::new("mkfifo").arg("pipe").current_dir(&folder).assert().success();
    let pipe = folder.path().join("pipe");
    let reader = std::thread::spawn(move || is_assembly(&pipe));
    llc(&folder, "a.ll -o pipe").assert().success();
    assert!(!folder.path().join("pipe").is_file());
    assert!(reader.join().unwrap());
}
