//! A new instruction takes the opcode of an old one.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    def NAND : Arithmetic { ins s: R; asm "nand {d}, {s}"; encoding 0x20 d s; }
};

fn main() {}
