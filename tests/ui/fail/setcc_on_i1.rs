//! Predicates make `i1` legal, so it is never promoted, and no rule orders two of them.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";
    include "../predicates.gtd";

    registers Pred: i1 = p0..p3;

    legalize (setcc<i1>[ne] x: i1, y) => (xor x, y);
    legalize (setcc<i1>[eq] x: i1, y) => (xor (xor x, y), 1);
};

fn main() {}
