//! `girih new`, `explain`, `dump`, `fmt` and `report`, and descriptions that import others.

use std::fs;

use snapbox::cmd::Command;

const TOY: &str = "tests/ui/toy.gtd";

fn girih(arguments: &[&str]) -> Command {
    Command::new(env!("CARGO_BIN_EXE_girih")).args(arguments)
}

fn printed(arguments: &[&str]) -> String {
    String::from_utf8(girih(arguments).assert().success().get_output().stdout.clone()).unwrap()
}

#[test]
fn a_new_crate_is_made_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let new = |arguments: &[&str]| girih(&[&["new"], arguments].concat()).current_dir(folder.path()).assert();
    new(&["My-CPU"]).code(1).stderr_eq("My-CPU: error: this cannot name a target; [..]\n");
    new(&["absent/cpu"]).code(1).stderr_eq("absent/cpu: error: cannot make it: [..]\n");
    new(&["cpu", "--girih", "."]).code(1).stderr_eq(".: error: this is not a checkout of girih\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    new(&["cpu"]).success();
    let description = folder.path().join("cpu/cpu.gtd");
    let path = description.to_str().unwrap();
    girih(&["fmt", "--check", path]).assert().success();
    assert!(printed(&["test", path, "--per-op", "1", "--bits", "32", "--programs", "4"]).contains("agree with"));

    fs::write(&description, "mine").unwrap();
    new(&["cpu"]).code(1).stderr_eq("cpu: error: it already exists\n");
    assert_eq!(fs::read_to_string(description).unwrap(), "mine");
}

#[test]
fn a_program_that_is_larger_than_memory_is_only_compiled() {
    let report =
        printed(&["test", "examples/msp430/msp430.gtd", "--op", "smul_overflow", "--bits", "256", "--runs", "1"]);
    assert!(report.contains("only compile: it does not fit in the address space"), "{report}");
}

#[test]
fn a_code_is_explained() {
    assert!(printed(&["explain", "g0301"]).starts_with("G0301\n\nNothing lowers a case"));
    girih(&["explain", "G9999"]).assert().code(1).stderr_eq("girih: error: no error has the code `G9999`[..]\n");
}

#[test]
fn an_op_is_followed_to_its_instructions() {
    let chain = printed(&["explain", TOY, "setcc ule i1"]);
    assert!(
        chain.contains("\nsetcc<i1, i1>[ule]: ") && chain.contains(", by the rule at prelude/legalize/"),
        "{chain}"
    );
    assert!(chain.contains("setcc<i16, i16>[ult]: CMP_LO, by the pattern at tests/ui/toy.gtd:"), "{chain}");
    for vector in ["add vec(4, i8)", "add <4 x i8>", "add<vec(4,i8)>"] {
        assert!(printed(&["explain", TOY, vector]).contains("add<i16>: ADD, "), "{vector}");
    }
    assert!(printed(&["explain", TOY, "llvm.sin f64"]).contains("a call to sin\n"));
    girih(&["explain", TOY, "setc"]).assert().code(1).stderr_eq("[..]no op `setc`; did you mean `setcc`?\n");
}

#[test]
fn a_module_is_explained_line_by_line_and_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("f.ll");
    fs::write(
        &module,
        "define i16 @\"a\\22b\"(i16 %x, i16 %y) {\n  %z = mul i16 %x, 8\n  %w = xor i16 %z, %y\n  ret i16 %w\n}",
    )
    .unwrap();
    let arguments = ["explain", TOY, module.to_str().unwrap(), "--triple", "toy"];
    girih(&arguments).assert().success().stdout_eq(
        "...\n  ; %z = mul i16 %x, 8\n  ;   combine (mul [..], at prelude/combine/[..]\n...\n  SHL [..] tests/ui/toy.gtd:[..]\n  \
         ; %w = xor i16 %z, %y\n  XOR [..] tests/ui/toy.gtd:[..]\n...\n",
    );
    let drawing = printed(&[&arguments[..], &["--dot"]].concat());
    let (before, after) = drawing.split_once("cluster_after").unwrap();
    assert!(
        before.starts_with(r#"digraph "a\"b" {"#) && before.contains("= mul i16") && after.contains("= shl i16"),
        "{drawing}"
    );
}

#[test]
fn records_are_resolved() {
    let dump: serde_json::Value = serde_json::from_str(&printed(&["dump", "--json", TOY])).unwrap();
    let sub = dump["instructions"].as_array().unwrap().iter().find(|record| record["name"] == "SUB").unwrap();
    assert_eq!((&sub["classes"][0], &sub["clobbers"][0]), (&"Arithmetic".into(), &"flags".into()));
    assert_eq!(sub["forms"][0]["asm"], "sub {d}, {s}");
    let runs = sub["forms"][0]["encoding"].as_array().unwrap().iter();
    let runs: Vec<_> = runs.map(|run| (run["operand"].as_str(), run["bits"].as_str().unwrap())).collect();
    assert_eq!(runs, [(None, "00010001"), (Some("d"), "3:0"), (Some("s"), "3:0")]);
}

#[test]
fn fmt_writes_nothing_unless_every_file_parses() {
    let folder = tempfile::tempdir().unwrap();
    let [good, bad] = ["a.gtd", "b.gtd"].map(|name| folder.path().join(name));
    fs::write(&good, "  target a ;").unwrap();
    fs::write(&bad, "target (b;").unwrap();
    let run = |flags: &[&str]| girih(&["fmt"]).args(flags).arg(folder.path()).assert();
    run(&[]).code(1).stderr_eq("error[G0101]: [..]\n --> [..]b.gtd:1:[..]\n...\n");
    fs::remove_file(bad).unwrap();
    run(&["--check"]).code(1).stderr_eq("[..]a.gtd: error: `girih fmt` would change it\n");
    assert_eq!(fs::read_to_string(&good).unwrap(), "  target a ;");
    run(&[]).success();
    assert_eq!(fs::read_to_string(&good).unwrap(), "target a;\n");
}

#[test]
fn a_descriptions_text_stays_text_in_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let [extension, page] = ["odd.gtd", "odd.html"].map(|name| folder.path().join(name));
    let odd = r#"def ODD { asm "<img src=x>"; encoding 0xffff; does (trap); }
        op odd(x: i16) -> i16 { intrinsic "llvm.toy.odd"; }
        refuse (odd _): "</script><img src=x>";"#;
    fs::write(&extension, odd).unwrap();
    girih(&["report", TOY]).arg(extension).arg("-o").arg(&page).assert().success();
    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains("img src=x") && !page.contains("<img"));
}

#[test]
fn an_import_is_an_earlier_layer_and_an_overlap_names_both_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(TOY, folder.path().join("toy.gtd")).unwrap();
    let check = |text: &str| {
        fs::write(folder.path().join("mine.gtd"), text).unwrap();
        girih(&["check", "mine.gtd"]).current_dir(folder.path()).assert()
    };
    check("import \"toy.gtd\";\noverride let stack_alignment = 4;").success();
    let overlap = check("import \"toy.gtd\";\ndef HALT { asm \"halt\"; encoding 0x7400; does (trap); }").code(1);
    let report = String::from_utf8_lossy(&overlap.get_output().stderr);
    assert!(["G0404", "mine.gtd:2", "toy.gtd:"].iter().all(|part| report.contains(part)), "{report}");
    check("import \"mine.gtd\";").code(1).stderr_eq("error[G0102]: imports go round in a circle[..]\n...\n");
    check("import nothing;").code(1).stderr_eq("error[G0103]: unknown shipped target `nothing`\n...\n");
}
