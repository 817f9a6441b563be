//! An op is selected with one feature and refused without another, which leaves one combination out.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    feature Crc "crc";
    feature Modern "modern";

    op crc(x: i16, y: i16) -> i16 { intrinsic "llvm.toy.crc"; }

    def CRC : Arithmetic if Crc { ins s: R; asm "crc {d}, {s}"; encoding 0x19 d s; does d = (crc d, s); }
    refuse (crc _, _) unless Modern: "this needs a modern core";
};

fn main() {}
