//! Tests of all that comes before the solver. Claims are tried on samples here; the judge's `proofs` suite has z3.

use std::path::Path;

use fastrand::Rng;
use girih_dsl::syntax::{Input, Inputs};
use girih_dsl::{Sources, compile};
use girih_tables::{Binary, Unary};

use super::cache::{Cache, Finding};
use super::claim::Claim;
use super::logic::{Circuit, Solver, Term, digest};
use super::world::FeatureSets;
use super::{frame, rules};
use crate::word::Word;

/// Rules for the toy target, one on a line, with what each gets wrong.
const RULES: &[(&str, Option<&str>)] = &[
    ("combine (sub x: i16, (sub 0, y)) => (add x, y);", None),
    ("combine (sub x: i16, (xor y, -1)) => (add x, y);", Some("the results differ")),
    ("combine (select t: i1, x: i8, 1) => (or (and (freeze x), (sext t)), (zext not(t)));", None),
    ("combine (select t: i1, x: i8, 2) => (or (and x, (sext t)), (shl (zext not(t)), 1));", Some("the results differ")),
    ("combine (udiv x: i8, y) => (outer (udiv zext_inner(x), zext_inner(y)));", None),
    ("combine (urem x: i8, y) => (outer (urem (inner x), zext_inner(y)));", Some("the results differ")),
    ("combine (umin x: i16, y) => (urem x, y);", Some("the right side has division by zero")),
    ("combine (abs x: i16) if known_zeros(x) >> 15 & 1 == 1 => x;", None),
    ("combine (smax x: i16, 0) if known_zeros(x) >> 14 & 1 == 0 => x;", Some("the results differ")),
    ("combine (load<i8>[m] p) => (trunc (lshr (load<i16>[m] p), 8));", Some("only the right side reads a byte")),
    ("combine (store[m] x: i16, p) => { (store[m] (bswap x), p); }", Some("memory differs")),
    ("combine (fsub x: f32, y) => (fadd x, (fneg y));", None),
    ("combine (fneg x: f32) => (fsub 0, x);", Some("the results differ")),
    ("pattern (sub x: i16, c: const) if c > 0 => (LEA x, -c);", None),
    ("pattern (or x: i16, c: const) if c > 0 => (LEA x, c);", Some("the results differ")),
    ("peephole (LEA d, s, 0) => (MOV d, s);", None),
    ("peephole (LEA d, s, k) if k > 0 => (MOV d, s);", Some("the registers differ")),
];

#[test]
fn claims_tell_wrong_rules_from_right_ones() {
    let directory = tempfile::tempdir().unwrap();
    let (toy, extension) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/ui/toy.gtd"), directory.path().join("more.gtd"));
    std::fs::write(&extension, RULES.iter().map(|(rule, _)| format!("{rule}\n")).collect::<String>()).unwrap();
    let mut sources = Sources::default();
    let compiled = compile(&Inputs(vec![Input::Prelude, Input::File(toy), Input::File(extension)]), &mut sources);
    let compiled = compiled.unwrap_or_else(|errors| panic!("{}", errors.render(&sources, false)));
    let (rules, features) = (rules(&compiled), FeatureSets::new(&compiled));

    for (line, &(text, expected)) in (1..).zip(RULES) {
        let on_line = rules.iter().filter(|rule| sources.place(rule.left).ends_with(&format!("more.gtd:{line}")));
        let claims: Vec<_> =
            on_line.flat_map(|rule| Claim::all(&compiled, &features, rule.id, &rule.roots[0]).unwrap()).collect();
        let tried: Result<Vec<u64>, String> =
            claims.iter().map(|claim| claim.test(600).map_err(|model| claim.explain(&model).0)).collect();
        assert_eq!(tried.as_ref().err().map(String::as_str), expected, "{text}");
        assert!(tried.iter().all(|counts| counts.iter().sum::<u64>() > 0), "no sample fits {text}");
    }
}

#[test]
fn symbolic_numbers_agree_with_the_runtime() {
    use Binary::*;
    let (x, y, mut random) = (Term::variable("x", 128), Term::variable("y", 128), Rng::with_seed(1));
    let mut check = |term: Term, expected: &dyn Fn(i128, i128) -> i128| {
        let (all, circuit) = (Circuit::new(&x.concat(&y)), Circuit::new(&term));
        for model in (0..100).map(|_| all.sample(&mut random)) {
            let [x, y] = [&x, &y].map(|variable| model[&variable.digest()].to_i128());
            assert_eq!(circuit.evaluate(&model).to_i128(), expected(x, y), "{x} and {y}");
        }
    };
    for function in [
        Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max, Eq, Ne, Lt, Le, Both, Either, SignExtend, ZeroExtend,
    ] {
        check(frame::binary(function, &x, &y), &|x, y| function.apply(x, y));
    }
    for function in [Unary::Negate, Unary::Not, Unary::Complement, Unary::Log2, Unary::TrailingZeros, Unary::Ones] {
        check(frame::unary(function, &x), &|x, _| function.apply(x));
    }
}

#[test]
fn the_cache_outlives_a_run_and_a_torn_line() {
    let directory = tempfile::tempdir().unwrap();
    let (path, [first, second]) = (directory.path().join("new/proofs"), ["x", "y"].map(digest));
    let cache = Cache::open(&path).unwrap();
    cache.put(Finding::GaveUp, first, 7);
    cache.put(Finding::GaveUp, second, 123);
    let text = std::fs::read(&path).unwrap();
    std::fs::write(&path, &text[..text.len() - 3]).unwrap();

    Cache::open(&path).unwrap().put(Finding::Tested, second, 9);
    let cache = Cache::open(&path).unwrap();
    let findings = [(Finding::GaveUp, first), (Finding::GaveUp, second), (Finding::Tested, second)];
    assert_eq!(findings.map(|(finding, formula)| cache.get(finding, formula)), [Some(7), None, Some(9)]);
}

#[test]
fn a_missing_solver_is_explained() {
    let error = Solver::start(Path::new("no/such/z3")).err().unwrap().to_string();
    assert!(error.starts_with("cannot run `no/such/z3`") && error.contains("install z3"), "{error}");
}
