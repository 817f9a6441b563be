//! The library: what its errors tell, and that calls do not affect each other.
#![cfg(feature = "riscv")]

use girih::{Location, Options, Stage, compile, llc};

fn options(flags: &str) -> Options {
    llc::options(flags.split_whitespace().chain(["-mtriple=riscv64"])).unwrap()
}

#[test]
fn an_error_has_a_stage_a_place_and_a_function() {
    let early_use =
        "define i8 @f(i1 %c) {\n  br i1 %c, label %a, label %b\na:\n  %x = load i8, ptr null\n  br label %b\nb:\n";
    for (text, flags, stage, line, function, words) in [
        ("", "-mattr=+zbbb", Stage::Choosing, None, None, "did you mean `+zbb`?"),
        ("\n@g = global i8 1.0", "", Stage::Reading, Some(2), None, "expected an integer"),
        ("define i8 @f() {\n  ret i16 0\n}", "", Stage::Reading, Some(2), Some("f"), "of type i8"),
        (&format!("{early_use}  ret i8 %x\n}}"), "", Stage::Compiling, Some(7), Some("f"), "dominate"),
        (
            &format!("{early_use}  %y = add i8 %y, 1\n  ret i8 0\n}}"),
            "",
            Stage::Compiling,
            Some(7),
            Some("f"),
            "dominate",
        ),
    ] {
        let error = compile(text.as_bytes(), &options(flags)).unwrap_err();
        let found = error.location.map(|at| if let Location::Text { line, .. } = at { line } else { 0 });
        assert_eq!((error.stage, found, error.function.as_deref()), (stage, line, function), "{error}");
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn flags_that_name_files_are_not_options() {
    for flag in ["in.ll", "-o=out.s", "-target-file=x.gtd", "-time-passes", "@flags", "-nonsense"] {
        assert_eq!(llc::options([flag]).unwrap_err().stage, Stage::Choosing, "{flag}");
    }
}

#[test]
fn many_threads_get_what_one_gets() {
    let modules = [include_str!("filetests/control.ll"), include_str!("objects/linking.ll"), "define void @f() {}"];
    let variants =
        ["", "-O0 -mattr=+m,+a,+d,+c", "-filetype=obj -mattr=+m,+d,+zbb -relocation-model=pic -j2"].map(options);
    let jobs: Vec<_> =
        modules.iter().flat_map(|module| variants.iter().map(move |options| (module, options))).collect();
    let run = |job: usize| compile(jobs[job].0.as_bytes(), jobs[job].1);
    let expected: Vec<_> = (0..jobs.len()).map(run).collect();
    assert!(expected[..3].iter().all(Result::is_ok) && expected[6..].iter().all(Result::is_err));
    std::thread::scope(|scope| {
        for seed in 0..16 {
            let (mut random, expected, run) = (fastrand::Rng::with_seed(seed), &expected, &run);
            scope.spawn(move || {
                for job in (0..20).map(|_| random.usize(..expected.len())) {
                    assert!(run(job) == expected[job], "job {job}");
                }
            });
        }
    });
}

#[test]
#[cfg(all(feature = "nvptx", feature = "amdgpu"))]
fn a_function_may_follow_one_that_is_huge_enough_to_free_the_buffers() {
    let steps: String = (0..140_000).map(|at| format!("%v{} = xor i32 %v{at}, %v{}\n", at + 2, at + 1)).collect();
    let small = "define i32 @small(i32 %x) {\n%y = add i32 %x, 1\nret i32 %y\n}\n";
    let both = format!("define i32 @huge(i32 %v0, i32 %v1) {{\n{steps}ret i32 %v140001\n}}\n{small}");
    for triple in ["riscv64", "nvptx64", "amdgcn-amd-amdhsa"] {
        let options =
            Options { triple: Some(triple.into()), threads: std::num::NonZeroUsize::new(1), ..Options::default() };
        let text = String::from_utf8(girih::compile(both.as_bytes(), &options).unwrap()).unwrap();
        assert_eq!(text.matches("xor").count(), 140_000, "{triple}");
        assert!(text.rsplit_once("xor").is_some_and(|(_, after)| after.contains("add")), "{triple}");
    }
}

#[test]
fn the_rules_that_split_and_widen_ops_take_the_shortcut() {
    use girih::tables::Parts;
    for target in girih::TARGETS {
        for parts in [Parts::Inner, Parts::Halves] {
            let found = target.tables.plan.rewrites.iter().any(|rule| rule.partwise == Some(parts));
            assert!(found, "{}: {parts:?}", target.tables.name);
        }
    }
}
