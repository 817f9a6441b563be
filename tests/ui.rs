//! Descriptions with mistakes fail to build, each with its whole message pinned. `TRYBUILD=overwrite` rewrites those.

#[test]
fn descriptions_build_only_if_they_are_total() {
    let cases = trybuild::TestCases::new();
    cases.pass("tests/ui/pass/*.rs");
    cases.compile_fail("tests/ui/fail/*.rs");
}
