use girih_dsl::machine::Machine;
use girih_tables::{Instruction, Register, Role, Source, SyntaxPiece};

use crate::with;

fn instruction(machine: &Machine, name: &str) -> Instruction {
    machine.defs[machine.find_opcode(name).unwrap().index()].info
}

fn encode(instruction: Instruction, operands: &[i64]) -> Vec<u8> {
    let mut bytes = instruction.fixed.to_vec();
    for field in instruction.fields {
        let bits = operands[usize::from(field.operand)] >> field.from & ((1 << field.width) - 1);
        bytes[usize::from(field.byte)] |= (bits << field.shift) as u8;
    }
    bytes
}

#[test]
fn seeded_encodings_put_each_bit_where_it_is_written() {
    let random = &mut fastrand::Rng::with_seed(2);
    for _ in 0..50 {
        let (value, big, length) = (random.i64(-2048..2048), random.bool(), random.usize(2..=20));
        let mut bits: Vec<_> = (0..12).map(|bit| (format!("k[{bit}]"), value >> bit & 1)).collect();
        bits.resize_with(8 * length, || if random.bool() { ("0b1".to_owned(), 1) } else { ("0b0".to_owned(), 0) });
        random.shuffle(&mut bits);
        let terms: Vec<_> = bits.iter().map(|(term, _)| term.as_str()).collect();
        let (order, terms) = (if big { "big" } else { "little" }, terms.join(" "));
        let text = format!(
            r#"endian {order}; immediate K = signed(12); def X {{ ins k: K; asm "x {{k}}"; encoding {terms}; }}"#
        );
        let mut expected: Vec<u8> =
            bits.chunks(8).map(|byte| byte.iter().fold(0, |all, (_, bit)| all << 1 | *bit as u8)).collect();
        if !big {
            expected.reverse();
        }
        assert_eq!(with(&text, |read| encode(instruction(read.machine, "X"), &[value])), expected, "{text}");
    }
}

#[test]
fn several_encodings_are_consecutive_words() {
    let text = r#"immediate K = signed(16); def X { ins r: Low, k: K; asm "x {r}, {k}"; encoding 0xab 0b000000 r; encoding k; }"#;
    assert_eq!(with(text, |read| encode(instruction(read.machine, "X"), &[2, 0x1234])), [2, 0xab, 0x34, 0x12]);
}

#[test]
fn classes_pass_on_parameters_and_clauses() {
    let text = r#"
        class Sized<code: bits<4>, suffix: string = "w"> : Two<code[2:1]> if Mul { asm "{mnemonic}.{suffix} {{{rd}}}, {rs}"; }
        def MOV_U : Sized<0b0100> { ins rd: GPR; clobbers r0..r1; }"#;
    let mov = with(text, |read| instruction(read.machine, "MOV_U"));
    let pieces =
        [SyntaxPiece::Text("mov.u.w {"), SyntaxPiece::Operand(0), SyntaxPiece::Text("}, "), SyntaxPiece::Operand(1)];
    assert_eq!(mov.syntax, pieces);
    assert_eq!(
        mov.operands.iter().map(|operand| operand.role).collect::<Vec<_>>(),
        [Role::TiedDef(2), Role::Use, Role::Use]
    );
    assert_eq!(mov.implicit_defs, [Register(0), Register(1)]);
    assert_eq!(encode(mov, &[1, 2, 1]), [0b1000_1010]);
}

#[test]
fn encodings_may_meet_where_nothing_could_confuse_them() {
    let text = r#"
        def A : Two<0> if Div;
        def B : Two<0> unless Mul;
        def SPECIAL { asm "special"; encoding 0x00; }
        subclass High: GPR = r4..r7;
        def LOW { ins r: Low; asm "low {r}"; encoding 0b11111 r[2:0]; }
        def HIGH { ins r: High; asm "high {r}"; encoding 0b11111 r[2:0]; }"#;
    assert_eq!(with(text, |read| encode(instruction(read.machine, "HIGH"), &[5])), [0xfd]);
}

#[test]
fn an_expansion_resolves_labels_and_ties() {
    let text = r#"
        immediate Near = signed(3) { target; }
        def DEC : Two<1> { ins rd: GPR; }
        def BNZ { ins r: GPR, to: Near; asm "bnz {r}, {to}"; encoding 0b10 r to; }
        def SPIN { outs n: GPR; ins n: GPR; expands { (BNZ n, end); top: (DEC n, r1); (BNZ n, top); end: } }"#;
    let spin = with(text, |read| instruction(read.machine, "SPIN"));
    let (n, r1) = (Source::Slot(0), Source::Register(Register(1)));
    let operands: Vec<_> = spin.expansion.iter().map(|emit| emit.operands).collect();
    assert_eq!(operands, [&[n, Source::Label(3, None)][..], &[n, r1, n], &[n, Source::Label(1, None)]]);
    assert_eq!(spin.size, 3);
}

#[test]
fn tuples_share_units_and_reservations_with_their_parts() {
    with(
        r#"subclass First: Pair = r0_r1; registers Pair: i64 = tuples(GPR, 2) { align 2; spelled "r[{first}:{last}]"; }"#,
        |read| {
            let registers = &read.machine.registers;
            let pairs = registers.classes[registers.find_class("Pair").unwrap().index()].members.iter();
            let pairs = pairs.map(|pair| registers.list[pair.index()]);
            let found: Vec<_> =
                pairs.map(|pair| (pair.name, pair.units(), read.cx.import(pair.reserved).is_possible())).collect();
            assert_eq!(
                found,
                [("r[0:1]", 0..2, false), ("r[2:3]", 2..4, false), ("r[4:5]", 4..6, false), ("r[6:7]", 6..8, true)]
            );
        },
    );
}

#[test]
fn a_subclass_keeps_the_order_of_its_parent() {
    let members = with("", |read| read.machine.registers.classes[1].members);
    assert_eq!(members, [3, 2, 1, 0].map(Register));
}

#[test]
fn a_convention_has_one_entry_for_any_features() {
    with("", |read| {
        for (wide, mul) in [(false, false), (false, true), (true, false), (true, true)] {
            let is_on = |feature: girih_tables::FeatureId| [wide, mul, false][feature.index()];
            let fitting =
                read.conventions.iter().filter(|entry| read.cx.bdds.evaluate(read.cx.import(entry.when), is_on));
            let found: Vec<_> = fitting.map(|entry| (entry.arguments.words.len(), entry.stack_alignment)).collect();
            assert_eq!(found, [(1 + usize::from(mul), if wide { 4 } else { 2 })]);
        }
    });
}
