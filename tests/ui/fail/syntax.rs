//! A rule lacks its right side.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    pattern (add x: i16, x) => ;
};

fn main() {}
