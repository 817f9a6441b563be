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
        (
            "a.ll -mcpu=generic-rv32",
            "a.ll: error: this architecture has no processor `generic-rv32`; did you mean `generic-rv64`?\n",
        ),
        ("a.ll -mattr=+nonsense", "a.ll: error: the feature `+nonsense` is not supported on riscv\n"),
        ("a.ll -mattr=-64bit", "a.ll: error: the feature `-64bit` contradicts the triple's architecture\n"),
        ("a.ll -target-abi=o32", "a.ll: error: riscv has no ABI `o32`; it has: [..]\n"),
        ("a.ll -target-abi=lp64d", "a.ll: error: the features do not allow the ABI `lp64d`; they allow: [..]\n"),
        ("a.ll -code-model=large", "girih-llc: error: [..]the code model `large` is not supported[..]\n"),
        ("a.ll -O4", "girih-llc: error: invalid value '4' [..]\n"),
        ("a.ll -mcpi=x", "girih-llc: error: the flag `-mcpi` is unknown; did you mean `-mcpu`?\n"),
        ("a.ll --addrsigs", "girih-llc: error: the flag `-addrsigs` is unknown; did you mean `-addrsig`?\n"),
        ("a.ll -mcpu", "girih-llc: error: the flag `-mcpu` needs a value\n"),
        ("a.ll -emulated-tls", "girih-llc: error: the flag `-emulated-tls` is not supported\n"),
        ("a.ll -x mir", "girih-llc: error: the flag `-x=mir` is not supported\n"),
        ("a.ll -print-after=gvn", "girih-llc: error: [..]the passes are: read, [..]\n"),
        ("a.ll -float-abi=hard", "a.ll: error: the features allow no ABI for -float-abi=hard\n"),
        (
            "a.ll -mattr=+d -target-abi=lp64d -float-abi=soft",
            "a.ll: error: -float-abi=soft contradicts the ABI `lp64d`\n",
        ),
    ] {
        llc(&folder, arguments).assert().code(1).stdout_eq("").stderr_eq(message);
    }
    assert_eq!(listing(&folder), ["a.ll", "bare.ll"]);
}

#[test]
fn flags_change_the_code_as_they_say() {
    let sum =
        "define double @f(double %x) {\n%p = fmul FLAG double %x, %x\n%s = fadd FLAG double %p, %x\nret double %s\n}";
    let (plain, marked) = (&*sum.replace("FLAG", ""), &*sum.replace("FLAG", "contract"));
    let either = "define double @f(double %x) {\n%s = call double @llvm.fmuladd(double %x, double %x, double %x)\nret double %s\n}";
    for (module, flag, words, is_added) in [
        (plain, "-fp-contract=fast", "fmadd.d", true),
        (marked, "-fp-contract=off", "fmadd.d", false),
        (either, "-fp-contract off", "fmadd.d", false),
        (plain, "-float-abi=soft", "fmv.d.x", true),
        ("@g = global [9 x i64] zeroinitializer", "-nozero-initialized-in-bss", ".bss", false),
        ("define void @f() {\nunreachable\n}", "-trap-unreachable", "unimp", true),
        ("define void @f() {\ntail call void @f()\nret void\n}", "-disable-tail-calls", "call", true),
        ("define i8 @f(i8 %x) {\n%y = call i8 @llvm.ctpop(i8 %x)\nret i8 %y\n}", "-mcpu=sifive-p550", "cpop", true),
    ] {
        let has = |flag: &str| {
            let flags =
                format!("-march=riscv64 -mattr=+d -asm-verbose=0 -I . -thread-model posix -use-ctors=false {flag}");
            let output = llc(&folder(&[]), &flags).stdin(module).assert().success().get_output().stdout.clone();
            String::from_utf8(output).unwrap().contains(words)
        };
        assert_eq!((has(""), has(flag)), (!is_added, is_added), "{flag}");
    }
}

#[test]
fn the_module_names_the_features_unless_a_flag_does() {
    let module = "define i64 @f(i64 %x) {\n%y = mul i64 %x, %x\nret i64 %y\n}\n!llvm.module.flags = !{!0}\n\
                  !0 = !{i32 6, !\"riscv-isa\", !1}\n!1 = !{!\"rv64i2p1_m2p0_zmmul1p0\"}";
    llc(&folder(&[]), "-march=riscv64").stdin(module).assert().success().stdout_eq("...\n[..]mul[..]a0, a0, a0\n...");
    llc(&folder(&[]), "-march=riscv64 -mattr=+c").stdin(module).assert().success().stdout_eq("...\n[..]__muldi3\n...");
}

#[test]
fn response_files_hold_flags() {
    let outer = "\u{feff}-o 'a b.s'\r\n@inner\r\n";
    let folder = folder(&[
        ("名 前.ll", GOOD),
        ("outer", outer),
        ("inner", "-O0\t名\\ 前.ll"),
        ("again", "@again"),
        ("open", "\""),
    ]);
    llc(&folder, "@outer").assert().success().stderr_eq("");
    assert!(is_assembly(&folder.path().join("a b.s")));
    llc(&folder, "@again").assert().code(1).stderr_eq("girih-llc: error: `@again` includes itself[..]\n");
    llc(&folder, "@open").assert().code(1).stderr_eq("girih-llc: error: a quotation in `@open` never ends\n");
    llc(&folder, "@absent").assert().code(1).stderr_eq("@absent: error: cannot read it: [..]\n");
}

#[test]
fn the_command_describes_itself() {
    let folder = folder(&[]);
    llc(&folder, "--version").assert().success().stdout_eq("girih-llc [..]\n...\n    riscv64 [..]\n...");
    for arguments in ["-mcpu=help", "-march=riscv64 -mattr=help"] {
        llc(&folder, arguments).assert().success().stderr_eq("...\n  sifive-u74 [..]\n...\n  zbb\n...");
    }
}

#[test]
fn passes_can_be_listed_and_timed() {
    let folder = folder(&[("a.ll", &format!("{GOOD}define void @other() {{\nret void\n}}"))]);
    let listings = "; `answer` after read\nblock0:\n  ret 42\n\n; `answer` after select\n...\n  ADDI =v[..], 42\n...";
    llc(&folder, "a.ll -print-after=finalize-isel,read -filter-print-funcs=answer")
        .assert()
        .success()
        .stderr_eq(listings);
    llc(&folder, "a.ll -print-after-all").assert().success().stderr_eq("...\n; `other` after finish\n...");
    llc(&folder, "a.ll -time-passes").assert().success().stderr_eq("...\nregalloc [..] ms [..]%\n...\ntotal [..]\n");
    assert!(is_assembly(&folder.path().join("a.s")));
}

#[test]
fn the_output_depends_on_neither_threads_nor_paths() {
    let function = |n: usize| {
        format!(
            "define i64 @f{n}(i64 %x) {{\n{}ret i64 %x\n}}\n",
            format!("store volatile i64 {n}, ptr @g\n").repeat(n)
        )
    };
    let module = (0..150).map(function).fold(format!("{GOOD}@g = global i64 0\n"), |all, next| all + &next);
    for form in ["asm", "obj"] {
        let outputs = [("a.ll", 1), ("other name.ll", 2), ("a.ll", 7)].map(|(name, threads)| {
            let folder = folder(&[(name, &module)]);
            let command = llc(&folder, &format!("-o - -filetype={form} -j{threads}")).arg(folder.path().join(name));
            command.assert().success().get_output().stdout.clone()
        });
        assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2], "{form}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_and_a_closed_pipe_are_errors() {
    let folder = folder(&[("a.ll", GOOD)]);
    llc(&folder, "a.ll -o /dev/full").assert().code(1).stderr_eq("/dev/full: error: cannot write it: No space [..]\n");
    for arguments in [&["a.ll", "-o", "-"][..], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_girih-llc"));
        let output = command.current_dir(&folder).args(arguments).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(output.stderr.starts_with(b"<stdout>: error: cannot write it: Broken pipe"), "{output:?}");
    }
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
