//! A pattern puts a value in a register that cannot hold it.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";
    include "../predicates.gtd";

    registers Pred: i1 = p0..p3;
    legalize (setcc<i1>[cond] x: i1, y) => (setcc[cond] (sext<i16> x), (sext<i16> y));

    pattern (mul x: i16, 2) => (PXOR x, x);
};

fn main() {}
