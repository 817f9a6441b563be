//! An intrinsic has an op, and the op has no instruction.

static TARGET: girih::Target = girih::target! {
    include "../../msp430.gtd";

    op halt() { writes; intrinsic "llvm.example.halt"; }
};

fn main() {}
