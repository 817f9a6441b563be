//! Predicates make `i1` legal, so it is never promoted, and no rule orders two of them.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";
    include "../predicates.gtd";

    registers Pred: i1 = p0..p3;

    override let boolean_comparisons = [(eq, not((xor x, y))), (ne, (xor x, y))];
};

fn main() {}
