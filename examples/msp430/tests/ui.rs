//! Each `tests/ui/*.rs` is a mistake that must not build, with the error in the `.stderr` beside it.
//! `TRYBUILD=overwrite cargo test` accepts new errors.

#[test]
fn mistakes_do_not_build() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
