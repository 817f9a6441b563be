//! PTX without the prelude's rule for one comparison of two predicates.

static NVPTX: girih::Target = girih::target! {
    include "../../../targets/nvptx/nvptx.gtd";

    override let boolean_comparisons = [
        (eq, not((xor x, y))), (ne, (xor x, y)),
        (ugt, (and x, not(y))), (uge, (or x, not(y))), (ult, (and not(x), y)),
        (slt, (and x, not(y))), (sle, (or x, not(y))), (sgt, (and not(x), y)), (sge, (or not(x), y)),
    ];
};

fn main() {}
