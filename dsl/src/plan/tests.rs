//! What the planner chooses, and each error that it reports.

use girih_tables::{Condition, Lowering, Type};

use crate::rules::tests::{I16, WORD_OP, fails, passes};

/// An op that input has on every scalar integer, with rules for all but the expanded ones.
const INT_OP: &str = r#"op f<T: scalar_int>(x: T) -> T { ir "f {T} %x"; }
    legalize (f x) if legal(T) => x;
    legalize (f x) if promoted(T) => (outer (f (inner x)));"#;

fn with(op: &str, rules: &str) -> String {
    format!("{op}\n{rules}")
}

#[test]
fn every_type_lowers_by_induction() {
    let toy = passes(&[""]);
    assert_eq!(toy.lowering("xor", I16, false), Lowering::Native);
    for ty in [Type::I1, Type::int(129), Type::int(24).with_lanes(1)] {
        assert_eq!(toy.made("xor", ty, false), ["inner", "inner", "xor", "outer"]);
    }
    for ty in [Type::I32, Type::int(65536), Type::int(24).with_lanes(5)] {
        assert_eq!(toy.made("xor", ty, false).last(), Some(&"pair"));
    }
}

#[test]
fn a_hole_names_its_siblings_and_an_input() {
    let rules = r#"registers P: i1 = p0..p3; legalize (xor x: i1, y) => x;
        op test<T: scalar_int>[cond: IntCond](x: T) -> i1 { ir "icmp {cond} {T} %x, 0" if T == i1; }
        legalize (test[cond] x) if cond != ule && cond != sle => x;"#;
    fails(
        rules,
        "G0301 at `registers P: i1`: nothing lowers `test<i1>[ule]`
        also missing: `[sle]`
        this input would fail: icmp ule i1 %x, 0",
    );
}

#[test]
fn a_hole_under_some_features_is_reported_once_at_its_cause() {
    let rules = r#"op g<T: int>(x: T) -> T { ir "g {T} %x"; }
        legalize (g x) if promoted(T) || scalarized(T) => (outer (g (inner x)));
        legalize (g x) if expanded(T) || split(T) => (pair (g (lo x)), (g (hi x)));
        pattern (g x) if Fast || !Float => x;"#;
    fails(
        rules,
        "G0301 at `registers R: i16`: nothing lowers `g<i16>`
        this happens with Float and without Fast
        this input would fail: g i16 %x",
    );
}

#[test]
fn a_guarded_pattern_is_not_coverage() {
    fails(
        &with(WORD_OP, "pattern (f x) if one_use(x) => x;"),
        "G0301 at `registers R: i16`: nothing lowers `f<i16>`
        this input would fail: f i16 %x",
    );
}

#[test]
fn an_arm_is_usable_only_where_all_that_it_makes_lowers() {
    let rules = "routine slow(i16) -> i16 if Fast; legalize (f x) { if true => (slow x); else => (xor x, x); }";
    let toy = passes(&[&with(WORD_OP, rules)]);
    assert_eq!((toy.made("f", I16, true), toy.made("f", I16, false)), (vec!["slow"], vec!["xor"]));
    assert_eq!(toy.lowering("slow", I16, true), Lowering::Call);
}

#[test]
fn lowering_is_preferred_to_refusal() {
    let toy = passes(&[&with(WORD_OP, "legalize (f x) if Fast => x;"), r#"refuse (f _): "no";"#]);
    assert!(matches!(toy.lowering("f", I16, true), Lowering::Rewrite(_)));
    assert_eq!(toy.lowering("f", I16, false), Lowering::Refuse("no"));
}

#[test]
fn a_later_layer_wins_and_then_the_narrower_rule() {
    let rules = with(WORD_OP, "legalize (f x) => x; legalize (f x) if Fast => (xor x, x);");
    let toy = passes(&[&rules]);
    assert_eq!((toy.made("f", I16, true), toy.made("f", I16, false)), (vec!["xor"], vec![]));
    let toy = passes(&[&with(WORD_OP, "pattern (f x) => x;"), "legalize (f x) if Fast => (xor x, 1);"]);
    assert_eq!((toy.made("f", I16, true), toy.lowering("f", I16, false)), (vec!["const", "xor"], Lowering::Native));
}

#[test]
fn a_combine_may_not_make_a_hole() {
    fails("combine (xor x: i16, c: const) => (shl x, c);", "G0302 at `(shl x, c)`: nothing lowers `shl<i16>`");
}

#[test]
fn a_combine_is_kept_from_making_what_is_refused() {
    let toy = passes(&[r#"def SHL : RR if Fast { does d = (shl a, b); }
        refuse (shl _, _): "no";
        combine (xor x: i16, c: const) => (shl x, c);"#]);
    assert_ne!(toy.case("xor", I16).combines[0].when, Condition::ALWAYS);
}

#[test]
fn a_cycle_of_rules_is_an_error_only_under_features_that_close_it() {
    let rules = |back: &str| {
        let rules = format!("op g(x: i16) -> i16; legalize (f x) if Fast => (g x); legalize (g x) if {back} => (f x);");
        with(WORD_OP, &(rules + "legalize (f x) => x; legalize (g x) => x;"))
    };
    fails(
        &rules("Float"),
        "G0303 at `(g x)`: lowering `f<i16>` may never end
        this happens with Fast, Float",
    );
    passes(&[&rules("Float && !Fast").replace("op g(x: i16) -> i16;", r#"op g(x: i16) -> i16 { ir "g"; }"#)]);
}

#[test]
fn halving_and_then_doubling_is_a_cycle_within_one_class() {
    let rules = |wide: &str| {
        let halve = "legalize (f x) if expanded(T) => (pair (g (lo x)), (hi x));";
        with(
            INT_OP,
            &format!("op g<T: scalar_int>(x: T) -> T; {halve} legalize (g x) => (trunc (f (zext<{wide}> x)));"),
        )
    };
    passes(&[&rules("T")]);
    fails(&rules("double(T)"), "G0303 at `(g (lo x))`: lowering `f<i32>` may never end");
}

#[test]
fn rules_that_overlap_without_nesting_tie() {
    let rules = "legalize (f x) if Fast => x; legalize (f x) if Float || !Fast => (xor x, x);";
    fails(
        &with(WORD_OP, rules),
        "G0304 at `(f x)`: two rules tie for `f<i16>`
        this happens with Fast, Float",
    );
    fails("def EOR : RR { does d = (xor a, b); }", "G0304 at `(xor a, b)`: two rules tie for `xor<i16>`");
}

#[test]
fn a_rule_that_never_applies_is_dead() {
    fails(
        "legalize (xor x: i16, y) => x;",
        "G0305 at `(xor x: i16, y)`: this `legalize` can never apply
        a rule applies only where all that it makes can be lowered",
    );
    fails(
        "pattern (xor x: i8, y) => (XOR x, y);",
        "G0305 at `(xor x: i8, y)`: this `pattern` can never apply
        no case meets its conditions under any valid features",
    );
    fails(
        "legalize (shl x, y) => x;",
        "G0305 at `(shl x, y)`: this `legalize` can never apply
        neither the input nor any rule makes a case that it matches",
    );
}

#[test]
fn a_condition_has_to_be_decided_by_the_case() {
    let rules = "legalize (f x) if expanded(T) || width(T) == 20 && Fast => x;";
    fails(
        &with(r#"op f<T: scalar_int>(x: T) -> T { ir "f"; } legalize (f x) => (xor x, x);"#, rules),
        "G0306 at `expanded(T) || width(T) == 20 && Fast`: this holds for only part of `f<i17..31>`
        the case and the features have to decide whether a `legalize` applies",
    );
}

#[test]
fn types_are_checked_in_every_case_that_is_reached() {
    let swapped = r#"op g<T: int_vector>(x: T) -> T { ir "g"; }
        legalize (g x) { if split(T) => (pair (hi x), (hi x)); else => x; }"#;
    fails(
        swapped,
        "G0201 at `(hi x)`: expected vec(2, i1), found vec(1, i1)
        with T = vec(3, i1)",
    );
    let float = r#"op g<T: scalar>(x: T) -> T; pattern (g x) => (XOR x, x);"#;
    fails(
        float,
        "G0201 at `x`: expected i16, found f32
        with T = f32
        this happens with Float",
    );
}

#[test]
fn a_legal_type_needs_a_class_of_its_own() {
    fails(
        "registers Odd: i24 = o0..o3;",
        "G0108 at `registers Odd: i24`: `i24` has no class of its own
        widths and lane counts are told apart only at 3 and at powers of two",
    );
}

#[test]
fn each_address_space_and_alignment_is_a_case() {
    let rules = r#"space far 1: i32;
        op peek[m: Access<i16>](p: addr) -> i16 { reads; ir "load i16, ptr %p, align {m}"; }
        def LD : RI { does d = (load[aligned] (add a, i)); }
        legalize (peek[m] p) => (load[m] p);"#;
    fails(
        rules,
        "G0301 at `op peek[m: Access<i16>](p: addr)`: nothing lowers `peek[unaligned generic]`
        also missing: `[unaligned far]` and `[aligned far]`
        this input would fail: load i16, ptr %p, align 1",
    );
}

#[test]
fn a_description_can_choose_an_action() {
    let toy = passes(&["registers V: vec(4, i16) = v0..v3; type vec(3, i16) widen;
        legalize (xor x, y) if widened(T) => (outer (xor (inner x), (inner y)));
        pattern (xor x: vec(4, i16), y) => x;"]);
    assert_eq!(toy.made("xor", I16.with_lanes(3), false).last(), Some(&"outer"));
    assert_eq!(toy.made("xor", I16.with_lanes(7), false).last(), Some(&"pair"));
    assert_eq!(toy.lowering("xor", I16.with_lanes(4), false), Lowering::Native);
}
