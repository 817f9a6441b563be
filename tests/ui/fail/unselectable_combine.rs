//! A combine makes an op that nothing lowers.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    op average(x: i16, y: i16) -> i16;

    combine (lshr (add x: i16, y), 1) => (average x, y);
};

fn main() {}
