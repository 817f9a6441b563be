//! Two rules apply to the same cases, and differ.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    op twice(x: i16) -> i16 { intrinsic "llvm.toy.twice"; }

    legalize (twice x) => (add x, x);
    legalize (twice x) => (shl x, 1);
};

fn main() {}
