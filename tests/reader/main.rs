//! The reader: what it makes of valid input, and what it says about the rest.

#![cfg(feature = "riscv")]

mod bitcode;
mod listing;
mod versions;

use girih_reader::{Location, describe};
use listing::list;

const SAMPLE: &str = include_str!("sample.ll");

fn read(text: &str) -> String {
    list(text.as_bytes(), 64).unwrap_or_else(|_| panic!("{}", fault(text)))
}

/// The error for an input, after its line and column.
fn fault(text: &str) -> String {
    let error = list(text.as_bytes(), 64).expect_err(text);
    format!("{}: {error}", describe(text.as_bytes(), error.place().expect("a place")))
}

#[test]
fn the_sample_gives_its_listing() {
    snapbox::assert_data_eq!(read(SAMPLE), snapbox::file!["sample.txt"].raw());
}

#[test]
fn bitcode_gives_what_text_gives() {
    assert_eq!(list(include_bytes!("sample.bc"), 64), Ok(read(SAMPLE)));
}

#[test]
fn layout_on_the_page_means_nothing() {
    let code: Vec<_> = SAMPLE.lines().filter(|line| !line.starts_with(';')).collect();
    for separator in ["\r\n", " ; } \"\r", " ", "\t\n\n", " ; } \"\n", " /* , */ "] {
        assert_eq!(read(&code.join(separator)), read(SAMPLE), "{separator:?}");
    }
    assert_eq!(read(&format!("\u{feff}{SAMPLE}")), read(SAMPLE));
}

#[test]
fn older_and_shorter_spellings_mean_the_same() {
    let in_function =
        |code: &str| read(&format!("%t = type {{ %t*, void (%t)* }}\ndefine void @f(ptr %p) {{ {code} ret void }}"));
    for (old, new) in [
        ("load i8*, i8** %p", "%1 = load ptr, ptr %p, align 8"),
        ("%q = bitcast i8* %p to %t* store %t* %q, %t** %q", "store ptr %p, ptr %p, align 8"),
        ("getelementptr %t, %t* %p, i32 1, i32 1", "getelementptr i8, ptr %p, i64 24"),
        ("call i32 @llvm.ctpop(i32 u0xff)", "%7 = call i32 @llvm.ctpop.i32(i32 255)"),
        ("call void @llvm.dbg.value(metadata ptr %p, metadata !{}, metadata !DIExpression())", ""),
        ("#dbg_value(ptr %p, !1, !DIExpression(DW_OP_deref), !2)", ""),
        (
            "call <2 x i8> @llvm.masked.load.v2i8.p0v2i8(<2 x i8>* %p, i32 2, <2 x i1> undef, <2 x i8> undef)",
            "call <2 x i8> @llvm.masked.load.v2i8.p0(ptr align 2 %p, <2 x i1> poison, <2 x i8> poison)",
        ),
    ] {
        assert_eq!(in_function(old), in_function(new), "{old}");
    }
}

#[test]
fn sizes_follow_the_data_layout() {
    let size = |layout: &str, pointer_bits| {
        let text = format!("target datalayout = \"{layout}\"\n@g = external global {{ i8, i64, ptr, i128 }}");
        let listing = list(text.as_bytes(), pointer_bits).unwrap();
        listing.split("size: ").nth(1).and_then(|rest| rest.split(',').next()?.parse::<u32>().ok())
    };
    assert_eq!(
        [size("", 64), size("", 32), size("e-i64:64", 64), size("S64", 32), size("e-p:32:32-i64:64-a:256", 32)],
        [48, 40, 48, 40, 64].map(Some)
    );
}

/// Each case in the file is a line of input, in which `|` ends a line, and a line with its error.
#[test]
fn faults_have_a_place_and_a_cause() {
    let cases = include_str!("faults.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("  "));
    let report: String = cases.map(|case| format!("{case}\n  {}\n", fault(&case.replace('|', "\n")))).collect();
    snapbox::assert_data_eq!(report, snapbox::file!["faults.txt"].raw());
}

#[test]
fn what_is_refused_may_be_mentioned() {
    let listing =
        read("%long = type { x86_fp80 }\ndeclare <vscale x 2 x i8> @f(%long inreg) safestack \"split-stack\"");
    assert!(listing.contains("@f"));
}

#[test]
fn what_cannot_be_seen_is_named() {
    assert_eq!(fault("@g = global\u{a0}i8 0"), "1:12: expected a type, found U+00A0");
    assert!(list(b"\xff\xfe;\0", 64).unwrap_err().message().contains("UTF-16"));
    assert!(list(b"\x7fELF\x02", 64).unwrap_err().message().contains("ELF file"));
}

#[test]
fn columns_count_characters() {
    assert_eq!(describe("\n\"名前\" x".as_bytes(), girih::runtime::Place(10)), Location::Text { line: 2, column: 6 });
}

#[test]
fn nesting_and_expansion_are_limited() {
    let deep = 100_000;
    let chain: String = (0..deep).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1)).collect();
    for text in [
        format!("@g = external global {}i8{}", "[1 x ".repeat(deep), "]".repeat(deep)),
        format!("@g = global i64 {}0{}", "add (i64 1, i64 ".repeat(deep), ")".repeat(deep)),
        format!("{chain}%t{deep} = type {{}}\n@g = global %t0 zeroinitializer"),
        format!(
            "define void @f([60000 x i8] %x) {{ {} ret void }}",
            "insertvalue [60000 x i8] %x, i8 0, 0\n".repeat(1000)
        ),
    ] {
        assert!(fault(&text).contains("limit"), "{}", fault(&text));
    }
    assert!(
        read("@g = global [1000000000000 x [9 x i8]] zeroinitializer")
            .ends_with("size 9000000000000, constant false, ()\n")
    );
}

#[test]
fn values_that_only_stand_for_each_other_are_poison() {
    let text = "define i8 @f() { ret i8 0\ndead: %a = bitcast i8 %b to i8 %b = bitcast i8 %a to i8 ret i8 %b }";
    assert!(read(text).contains("ret (i8 poison)"));
}

#[test]
fn damaged_text_is_read_or_has_a_located_error() {
    let (mut random, sample, mut errors) = (fastrand::Rng::with_seed(22), SAMPLE.as_bytes(), 0);
    let words: Vec<_> = SAMPLE.split_inclusive(|it: char| !it.is_alphanumeric()).collect();
    for _ in 0..3000 {
        let (mut damaged, at) = (sample.to_vec(), random.usize(..sample.len()));
        match random.u8(..4) {
            0 => damaged.truncate(at),
            1 => damaged[at] = random.u8(..),
            _ => {
                let mut words = words.clone();
                let (to, from) = (random.usize(..words.len()), random.usize(..words.len()));
                words[to] = words[from];
                damaged = words.concat().into();
            }
        }
        if let Err(error) = list(&damaged, 64) {
            assert!(error.place().is_some_and(|place| place.0 as usize <= damaged.len()), "{error}");
            errors += 1;
        }
    }
    assert!(errors > 1500, "only {errors} damaged inputs were noticed");
}
