//! The built-in targets: their witnesses compile, and their code computes what the reference does.

use std::sync::LazyLock;

use girih::{FileType, Options};
use girih_dsl::catalog::Catalog;
use girih_dsl::syntax::Input;
use girih_verify::testing::Slice;

use super::{catalog, compile_witnesses, file, is_exhaustive, options, passes, slice, try_on};

static SHIPPED: LazyLock<Vec<Catalog>> =
    LazyLock::new(|| girih::DESCRIPTIONS.iter().map(|&(_, files)| catalog([Input::Embedded(files)])).collect());

fn riscv() -> &'static Catalog {
    SHIPPED.iter().find(|catalog| catalog.tables.name == "riscv").unwrap()
}

fn object(triple: &str, features: &str) -> Options {
    Options { file_type: FileType::Object, ..options(triple, features) }
}

#[test]
fn the_list_of_targets_is_current() {
    let path = "docs/targets.md";
    let written = std::fs::read_to_string(path).unwrap();
    let introduction = written.split("\n## ").next().unwrap();
    let sections: String = SHIPPED.iter().map(|catalog| format!("\n{}", catalog.markdown())).collect();
    snapbox::assert_data_eq!(introduction.to_owned() + &sections, snapbox::Data::read_from(path.as_ref(), None).raw());
}

#[test]
fn riscv_compiles_its_witnesses() {
    let variants = [
        ("riscv32", ""),
        ("riscv32", "+e"),
        ("riscv32", "+m,+a,+d,+c"),
        ("riscv64", "+m,+a,+d,+c"),
        ("riscv64", "+m,+a,+d,+c,+b,+zicond,+zfh,+zifencei"),
    ];
    for (seed, (triple, features)) in (0..).zip(variants) {
        let (compiled, _) = compile_witnesses(riscv(), &[], &options(triple, features), slice(seed));
        assert!(compiled > 800, "only {compiled} witnesses on {triple} {features}");
    }
}

#[test]
fn riscv_code_agrees_with_the_reference() {
    for (seed, options) in [(20, object("riscv32", "+m,+f")), (40, object("riscv64", "+m,+a,+d,+c,+b"))] {
        let (slice, programs) =
            if is_exhaustive() { (Slice::ALL, 1000) } else { (Slice { per_op: 2, bits: 130, ..slice(seed) }, 12) };
        let witnesses = passes(riscv(), &[], &options, |bench| bench.run_witnesses(slice, 3));
        assert!(witnesses.agreed > 300, "{witnesses:?}");
        let random = passes(riscv(), &[], &options, |bench| bench.run_random_programs(seed..seed + programs, 2));
        assert_eq!(random.agreed as u64, programs);
    }
}

#[test]
fn a_wrong_rule_is_caught_and_its_program_is_shrunk() {
    let wrong = Input::Text { path: "wrong.gtd".into(), text: "combine (sub x: i32, y) => (add x, y);".into() };
    let (catalog, options) = (catalog([file("targets/riscv/riscv.gtd"), wrong]), object("riscv32", "+m,+d"));

    let slice = Slice { op: Some("sub"), bits: 32, per_op: 20, seed: 0 };
    let (_, failures) = try_on(&catalog, &[], &options, |bench| bench.run_witnesses(slice, 4));
    assert!(failures.iter().any(|failure| failure.reason.starts_with("`%result` is")), "{failures:?}");

    let run = |seed| try_on(&catalog, &[], &options, |bench| bench.run_random_programs(seed..seed + 1, 2)).1.pop();
    let failure = (0..20).find_map(run).expect("some program subtracts");
    assert!(failure.text.lines().count() < 40, "{failure}");
}
