//! An inline description reaches its hooks, and its tokens keep their spacing.

use girih::{Hook, HookContext, Target, Value, hook, target};

#[hook]
fn reversed(value: i128, bits: i128) -> i128 {
    value.reverse_bits() >> (128 - bits)
}

#[hook]
fn lower_hint(_: &mut HookContext, x: Value) -> Value {
    x
}

static TOY: Target = target! {
    include "../ui/toy.gtd";

    /// Doc comments are comments too.
    hook reversed(value, bits);
    combine (bitreverse c: const i16) => reversed(c, 16);

    hook lower_hint(x) emits add<i16>;
    foreach (name, n) in [(warm, 1), (hot, 2)] {
        op is_$name(x: i16) -> i16 { intrinsic "llvm.toy.$name"; }
        legalize (is_$name x) => (add -$n, lower_hint(x));
    }
};

#[test]
fn hooks_and_places_reach_the_tables() {
    assert_eq!(TOY.tables.hooks, ["reversed", "lower_hint"]);
    let [Hook::Number(reversed), Hook::Rewrite(_)] = TOY.hooks else { panic!("{:?}", TOY.hooks) };
    assert_eq!(reversed(&[0b0110, 16]), 0x6000);
    assert!(TOY.tables.ops.iter().any(|op| op.name == "is_hot"));
    assert!(TOY.tables.plan.rewrites.iter().any(|rule| (rule.origin.file, rule.origin.line) == ("hooks.rs", 20)));
}
