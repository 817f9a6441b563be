//! Changes one thing at a time in a small description, and sees what the checks say.

use girih_tables::{Control, Frame};

use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Input, Inputs, load};
use crate::{Diagnostics, Sources};

const TOY: &str = r#"
target toy;
feature Wide "wide";
space generic 0: i16;
registers R: i16 = r0..r7;
subclass Low: R = r0..r3;
registers Single: f32 = f0..f3;
registers Double: f64 = Single if Wide;
immediate Word = signed(16);
immediate Byte = signed(8);
immediate Even = signed(8) { step 2; }
immediate Near = signed(8) { target; }
immediate Far = signed(16) { target; }

foreach (C, n) in [(R, 0x1), (Single, 0x2), (Double, 0x3)] {
  def MOVE_$C { outs d: $C; ins s: $C; asm "move {d}, {s}"; encoding d[3:0] s[3:0] 0x1 $n; }
  def LOAD_$C { outs d: $C; ins p: R, i: Byte; asm "load {d}, {p}, {i}"; encoding i d[3:0] p[3:0] 0x2 $n; }
  def STORE_$C { ins s: $C, p: R, i: Byte; asm "store {s}, {p}, {i}"; encoding i s[3:0] p[3:0] 0x3 $n; }
}
foreach (name, Imm, n) in [(ADD, Word, 0x40), (AND, Word, 0x41), (BUMP, Byte, 0x42), (HOP, Even, 0x43)] {
  def $name { outs d: R; ins s: R, i: $Imm; asm "{mnemonic} {d}, {s}, {i}"; encoding i d[3:0] s[3:0] $n; }
}
foreach (name, Target, n) in [(BZ, Near, 0x50), (BNZ, Near, 0x51), (GO, Near, 0x52), (FLY, Far, 0x53)] {
  def $name { ins to: $Target; asm "{mnemonic} {to}"; encoding to $n; }
}
def SHIFT { outs d: R; ins s: R | Byte; asm "shift {d}, {s}"; encoding s[7:0] d[7:0] 0x60; }

frame {
  stack_pointer r7; frame_pointer r6; base_pointer r5; return_address r4; scratch R; statement_bytes 4;
  spill R: STORE_R, LOAD_R;
  spill Single: STORE_Single, LOAD_Single;
  spill Double: STORE_Double, LOAD_Double;
  copy to: R, from: R => (MOVE_R to, from);
  copy to: Double, from: Double => (MOVE_Double to, from);
  copy to: Single, from: Single => (MOVE_Single to, from);
  add to, from, offset => (BUMP to, from, offset);
  add to, from, offset => (ADD to, from, sext(offset, 16));
  align p, size => (AND p, p, sext(-size, 16));
  jump to => (GO to);
  far_jump to => (FLY to);
  inverse BZ, BNZ;
}
"#;

fn lower(text: String, sources: &mut Sources) -> Result<Frame, Diagnostics> {
    let description = load(&Inputs(vec![Input::Text { path: "toy.gtd".into(), text }]), sources)?;
    let cx = Context::new(&description, sources)?;
    let mut machine = Machine::new(&cx)?;
    for def in &mut machine.defs {
        match def.info.name.split('_').next() {
            Some("LOAD" | "STORE") => def.info.address = Some((1, 2)),
            Some("BZ" | "BNZ") => def.info.control = Control::Branches,
            _ => {}
        }
    }
    super::lower(&cx, &machine, &[], &[])
}

/// The messages and notes of the errors in a description.
fn complaints(text: String) -> String {
    let errors = lower(text, &mut Sources::default()).err().unwrap_or_default();
    let lines = errors.list().iter().flat_map(|error| [&error.message].into_iter().chain(&error.notes));
    lines.cloned().collect::<Vec<_>>().join("; ")
}

#[test]
fn a_gap_in_a_frame_is_an_error() {
    assert_eq!(complaints(TOY.into()), "");
    for (old, new, expected) in [
        ("LOAD_R;", "LOAD_R if Wide;", "nothing spills `R`; this happens without Wide"),
        ("STORE_R, LOAD_R", "LOAD_R, STORE_R", "`LOAD_R` does not store every register of `R`"),
        ("copy to: R, from: R", "copy to: Low, from: R", "nothing copies from `R` to `R`"),
        ("from: Double =>", "from: Double unless Wide =>", "this `copy` can never apply; no features allow it"),
        ("copy to: Double", "//", "this would copy only part of a value in `Double`; this happens with Wide"),
        ("sext(offset, 16)", "offset", "nothing adds every offset to a register"),
        ("from, offset);", "from, sext(offset, 8));", "this `add` can never apply; the arms before it take every case"),
        (
            "p, size =>",
            "p, size if Wide || size < 8 =>",
            "nothing aligns the stack to every size; this happens without Wide",
        ),
        ("return_address r4", "pushes_return_address", ""),
        (
            "r4; scratch",
            "r4; pushes_return_address; scratch",
            "a return address that is pushed does not go with `return_address`",
        ),
        ("far_jump", "//", "nothing jumps beyond the reach of `jump`"),
        ("(GO to);\n  far_jump", "(FLY to); //", ""),
        ("BZ, BNZ;", "BZ, GO;", "`BZ` and `GO` are not two conditional branches"),
    ] {
        assert_eq!(complaints(TOY.replacen(old, new, 1)), expected, "with `{new}` for `{old}`");
    }
    assert!(complaints(TOY.replace("inverse", "//")).starts_with("the branch `BZ` has no inverse"));
}

#[test]
fn peepholes_are_typed_and_never_tie() {
    let bump = "peephole (ADD d, s, i: Byte) => (BUMP d, s, i);";
    for (rules, expected) in [
        ("peephole (SHIFT d, s) => (MOVE_R d, s);", "expected `R` for `s`"),
        ("peephole (SHIFT d, s) if s == 1 => {}", "expected a number"),
        ("peephole (SHIFT d, s: R) => (MOVE_R d, s); peephole (SHIFT d, s: Byte) => (BUMP d, d, s);", ""),
        ("peephole (ADD d, s, i: R) => {}", "this operand is never a register"),
        ("peephole (ADD d: Low, s, i: Even) => (HOP d, s, i);", ""),
        ("peephole (ADD d, s, i) if i > 200 => (HOP d, s, 0);", ""),
        ("peephole (ADD d, s, i) if i > 100 => (HOP d, s, 0);", "two peepholes for `ADD` tie"),
        ("peephole (ADD d, d, i: Byte) => (AND d, d, i);", "this `peephole` can never apply"),
        ("peephole (AND d: Low, r7, _) => {} peephole (AND d, d, _) => {}", ""),
        ("peephole (BUMP d, s, 300) => {}", "this `peephole` can never apply; no operands of `BUMP` match it"),
    ] {
        assert_eq!(complaints(format!("{TOY}{bump}{rules}")), expected, "with {rules}");
    }
}

#[test]
fn the_shortest_peephole_comes_first_and_then_the_most_specific() {
    let rules = "peephole (ADD d, s, i: Byte) => (BUMP d, s, i);
        peephole (ADD d, s, i: Even) => (HOP d, s, i);
        peephole (ADD d, s, 0) => (MOVE_R d, s);";
    let frame = lower(format!("{TOY}{rules}"), &mut Sources::default()).unwrap();
    let first = TOY.lines().count() as u32 + 1;
    let order: Vec<_> = frame.peepholes.concat().iter().map(|rule| rule.origin.line - first).collect();
    assert_eq!(order, [2, 1, 0]);
}
