//! A peephole uses as a register an operand that may be an immediate.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    immediate Nibble = unsigned(4);

    def PICK { outs d: R; ins s: R | Nibble; asm "pick {d}, {s}"; encoding 0x80 d s; }

    peephole (PICK d, s) => (MOV d, s);
};

fn main() {}
