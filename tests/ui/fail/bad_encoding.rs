//! One encoding leaves out a bit of an operand, and another is a bit short.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    def INC { outs d: R; ins d: R; asm "inc {d}"; encoding 0x80 0b00000 d[2:0]; does d = (add d, 1); }
    def DEC { outs d: R; ins d: R; asm "dec {d}"; encoding 0x81 0b000 d; does d = (add d, -1); }
};

fn main() {}
