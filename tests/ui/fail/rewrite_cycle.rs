//! Two ops are each lowered to the other.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    op turn_left(x: i16, n: i16) -> i16 { intrinsic "llvm.toy.turn"; }
    op turn_right(x: i16, n: i16) -> i16;

    legalize (turn_left x, n) => (turn_right x, (sub 0, n));
    legalize (turn_right x, n) => (turn_left x, (sub 0, n));
};

fn main() {}
