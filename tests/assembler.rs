//! The assembler and the disassembler, against each other and against the compiler.
#![cfg(feature = "riscv")]

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use girih::runtime::Subtarget;
use girih::runtime::asm::{Decoded, Decoder, assemble, disassemble, disassemble_code};
use girih::runtime::mir::Operand;
use girih::tables::{Instruction, Opcode, Role};
use girih::{Error, FileType, Options};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use snapbox::cmd::Command;
use snapbox::str;

const EXTENSIONS: &str = "+m,+a,+d,+c,+zifencei,+zicond,+zfh,+zba,+zbb,+zbs,+zbc,+zicbom,+zicboz,+zawrs";

fn options(triple: &str, features: &str) -> Options {
    Options { triple: Some(triple.into()), features: features.into(), ..Options::default() }
}

fn subtarget(triple: &str, features: &str) -> Subtarget {
    girih::subtarget_for(girih::TARGETS, &options(triple, features)).unwrap()
}

fn object_of(subtarget: &Subtarget, text: impl AsRef<[u8]>) -> Vec<u8> {
    let text = text.as_ref();
    let report = |error| format!("{}\n{}", String::from_utf8_lossy(text), Error::in_text(error, text));
    assemble(subtarget, text).unwrap_or_else(|error| panic!("{}", report(error)))
}

fn section(object: &[u8], name: &str) -> Vec<u8> {
    object::File::parse(object).unwrap().section_by_name(name).unwrap().data().unwrap().to_vec()
}

/// What a linker cares about: each section that has bytes, with its relocations, and the symbols that it shares.
fn summary(object: &[u8]) -> BTreeMap<String, String> {
    let file = object::File::parse(object).unwrap();
    let place = |symbol: &object::Symbol, addend: i64| match symbol.section_index().filter(|_| symbol.is_local()) {
        Some(index) => {
            let name = file.section_by_index(index).unwrap().name().unwrap().to_owned();
            format!("{name}+{}", symbol.address() as i64 + addend)
        }
        None => format!("{}+{addend}", symbol.name().unwrap()),
    };
    let mut summary = BTreeMap::<_, String>::new();
    for section in file.sections().filter(|it| it.kind() != object::SectionKind::Metadata && it.size() > 0) {
        let relocations = section.relocations().map(|(offset, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { panic!("{relocation:?}") };
            (
                offset,
                format!("{:?}", relocation.flags()),
                place(&file.symbol_by_index(index).unwrap(), relocation.addend()),
            )
        });
        let facts =
            (section.flags(), section.size(), section.align(), section.data(), BTreeSet::from_iter(relocations));
        *summary.entry(section.name().unwrap().to_owned()).or_default() += &format!("{facts:?}");
    }
    for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
        let facts = (symbol.flags(), symbol.address(), symbol.size());
        summary.insert(symbol.name().unwrap().to_owned(), format!("{facts:?}"));
    }
    summary
}

fn random_operands(subtarget: &Subtarget, instruction: &Instruction, random: &mut Rng) -> Vec<Operand> {
    let tables = subtarget.tables;
    let mut operands = vec![];
    for info in instruction.operands {
        operands.push(match (info.class, info.immediate.map(|id| &tables.immediates[id.index()])) {
            (Some(class), _) => Operand::Register(*random.choice(tables.class(class).members).unwrap(), info.role),
            (None, immediate) => loop {
                let kind = immediate.unwrap();
                let value = [kind.min, kind.max].get(random.usize(..8)).copied();
                let value = value.unwrap_or_else(|| random.i64(kind.min..=kind.max)) & -i64::from(kind.step);
                if kind.accepts(value, |condition| subtarget.holds(condition)) {
                    break Operand::Immediate(value);
                }
            },
        });
    }
    for (index, info) in instruction.operands.iter().enumerate() {
        if let Role::TiedDef(input) = info.role
            && let Operand::Register(register, _) = operands[usize::from(input)]
        {
            operands[index] = Operand::Register(register, info.role);
        }
    }
    operands
}

#[test]
fn every_instruction_survives_printing_parsing_encoding_and_decoding() {
    let (mut random, mut seen) = (Rng::with_seed(1), BTreeSet::new());
    let real = |(_, info): &(Opcode, &Instruction)| {
        info.expansion.is_empty() && !info.fixed.is_empty() && !info.is_directive()
    };
    let all = || (0..).map(Opcode).zip(subtarget("riscv64", "").tables.instructions).filter(real);
    for (triple, features) in ["riscv32", "riscv64"].into_iter().flat_map(|it| [(it, EXTENSIONS), (it, "+f")]) {
        let subtarget = subtarget(triple, features);
        let mut samples = vec![];
        for (opcode, instruction) in all().filter(|(_, info)| subtarget.holds(info.when)) {
            seen.insert(opcode);
            let layout = instruction.plain_layout();
            let sample = |_| {
                Decoded::new(&subtarget, opcode, layout, &random_operands(&subtarget, instruction, &mut random))
                    .unwrap()
            };
            samples.extend((0..20).map(sample));
        }
        let text: String = samples.iter().map(|sample| sample.text(&subtarget) + "\n").collect();
        let (code, decoder) = (section(&object_of(&subtarget, text), ".text"), Decoder::new(&subtarget));
        let mut rest = &code[..];
        for sample in &samples {
            assert!(decoder.readings(rest).any(|reading| reading == *sample), "{}", sample.text(&subtarget));
            rest = &rest[subtarget.tables.instruction(sample.opcode).size.into()..];
        }
        assert!(rest.is_empty());
        assert!(section(&object_of(&subtarget, disassemble_code(&subtarget, &code)), ".text") == code);
    }
    let missed: Vec<_> = all().filter(|(opcode, _)| !seen.contains(opcode)).map(|(_, info)| info.name).collect();
    assert_eq!(missed, [""; 0]);
}

#[test]
fn any_bytes_come_back() {
    let mut random = Rng::with_seed(2);
    for subtarget in [subtarget("riscv32", ""), subtarget("riscv32", EXTENSIONS), subtarget("riscv64", EXTENSIONS)] {
        let code: Vec<u8> = (0..20_001).map(|_| random.u8(..)).collect();
        assert!(section(&object_of(&subtarget, disassemble_code(&subtarget, &code)), ".text") == code);
    }
}

#[test]
fn the_compilers_text_and_its_disassembled_object_both_give_its_object() {
    let module = include_bytes!("objects/linking.ll");
    for (pic, function_sections) in [(false, false), (true, true)] {
        let options = Options { pic: Some(pic), function_sections, ..options("riscv64-linux-gnu", "+m,+a,+d,+c") };
        let subtarget = girih::subtarget_for(girih::TARGETS, &options).unwrap();
        let text = girih::compile(module, &options).unwrap();
        let object = girih::compile(module, &Options { file_type: FileType::Object, ..options }).unwrap();
        for text in [text, disassemble(&subtarget, &object).unwrap()] {
            let (ours, expected) = (summary(&object_of(&subtarget, text)), summary(&object));
            assert!(ours.keys().eq(expected.keys()), "{:?}", ours.keys());
            expected.iter().for_each(|(name, facts)| assert_eq!(ours[name], *facts, "{name}"));
        }
    }
}

#[test]
fn different_spellings_give_the_same_bytes() {
    let subtarget = subtarget("riscv64", "+c");
    for (text, plain) in [
        ("\u{feff}ADD X10,a1 ,\tfp # é\r\n/* a\nb */ ret // c", "add a0, a1, s0; ret"),
        ("lw a0, (a1); lw a0, (1+3)(a1)", "lw a0, 0(a1); lw a0, 4(a1)"),
        ("1: j 1f; 1: j 1b; é: j é; \"a b\": j \"a b\"+2", "j 4; j .; j 0; j .+2"),
        ("li a0, 5; li a0, 0x12345; mv a0, a1", "addi a0, zero, 5; lui a0, 0x12; addi a0, a0, 0x345; addi a0, a1, 0"),
        ("a: bgt a0, a1, a; addi a0, a0, b - a; b:", "blt a1, a0, .; addi a0, a0, 8"),
        (
            "n = 1; .set n, n + 2; .byte n, 1 + 2 * 3, 1 << 4 | 1, ~0, 'a', 010, 0b11, 7 % 4",
            ".byte 3,7,17,255,97,8,3,3",
        ),
        (".half 0x102; .word -1; .long later; later = 9", ".byte 2,1, 255,255,255,255, 9,0,0,0"),
        (r#".ascii "\t\101\x42;#", ""; .asciz "c"; .skip 2, 7"#, ".byte 9,65,66,59,35, 99,0, 7,7"),
        (".incbin \"Cargo.toml\", 1, 7", ".ascii \"package\""),
        (".incbin \"Cargo.toml\",, 2", ".ascii \"[p\""),
        (".altmacro; .irp a, %1+1; .byte \\a; .endr; .noaltmacro", ".byte 2"),
        ("beqz a0, 1f; .zero 4096; 1:", "bne a0, zero, 8; j 4100; .zero 4096"),
        (".byte 2 > 1, 1 == 2, 1 && 2, !3, 1 | 2 || 0, 1 < 1 << 1", ".byte -1, 0, 1, 0, 1, -1"),
        (".irpc n, 12; .irp m, 3 4; .byte \\n\\m; .endr; .endr", ".byte 13, 14, 23, 24"),
        (".macro m a, b=5; .byte \\a, \\b\\()0, \\@; .endm; m 1 + 1 3; m b=7, a=(1)", ".byte 2, 30, 0, 1, 70, 1"),
        (".altmacro; .macro m a, b; .byte a&0, \\b; .endm; m %(1+2)*3, <4, 5>; .noaltmacro", ".byte 90, 4, 5"),
        ("x = 1; .ifdef y; .if 1; no; .endif; .elseif x; .byte 1; .else; no; .endif", ".byte 1"),
        (
            ".uleb128 300; .sleb128 -65; .float 1.5; .fill 2, 2, 258; .org 13",
            ".byte 172,2, 191,127, 0,0,192,63, 2,1,2,1, 0",
        ),
        (
            ".insn r OP, 0, 0, a0, a1, a2; .insn 2, 1; .insn s STORE, 2, a0, 4(a1)",
            "add a0, a1, a2; c.nop; sw a0, 4(a1)",
        ),
        ("csrr a0, mhartid; csrw pmpaddr3, 4; jr ra", "csrrs a0, 0xf14, zero; csrrwi zero, 0x3b3, 4; ret"),
        (
            ".option arch, rv64gc_zbb; .option arch, -m, +zba; lr.w a0, 0(a1); andn a0, a0, a0",
            ".word 0x1005a52f, 0x40a57533",
        ),
        (".byte 1; .balign 8", ".byte 1, 0; c.nop; nop"),
        ("ret; .pushsection x; nop; .popsection; .data; .byte 1; .previous; ret", "ret; ret"),
        (
            ".option push; .option arch, rv64i2p1_m2p0_zmmul1p0; mul a0, a0, a0; .option pop; c.nop",
            ".word 0x2a50533; c.nop",
        ),
    ] {
        let bytes = |text| section(&object_of(&subtarget, text), ".text");
        assert_eq!(bytes(text), bytes(plain), "{text}");
    }
}

#[test]
fn types_may_be_quoted_and_versions_may_rename() {
    let text = ".section .n, \"\", \"note\"; .text; .globl f; f: call g; .symver f, f@@@A; .symver g, g@@@B";
    let bytes = object_of(&subtarget("riscv64", ""), text);
    let file = object::File::parse(&*bytes).unwrap();
    assert_eq!(file.section_by_name(".n").unwrap().kind(), object::SectionKind::Note);
    assert_eq!(["f@@A", "g@B", "f", "g"].map(|name| file.symbol_by_name(name).is_some()), [true, true, false, false]);
}

#[test]
fn errors_have_a_place_and_a_cause() {
    let subtarget = subtarget("riscv32", "");
    for (text, expected) in [
        ("nop\n  frob a0", "2:3: riscv has no instruction `frob`"),
        ("mul a0, a0, a0", "1:1: `mul` needs a feature that is not enabled"),
        ("add a0, a1, fa0", "1:13: expected a register of GPR"),
        ("add a0, a1 a2", "1:12: expected `,`"),
        ("addi a0, a1, 2048", "1:14: 2048 is not a number from -2048 to 2047"),
        ("slli a0, a1, 32", "1:14: 32 is not a number from 0 to 63 that Shift allows"),
        ("lui a0, x", "1:9: expected a number from 0 to 1048575"),
        ("call 4", "1:6: 4 is not a symbol"),
        ("ret a0", "1:5: expected the end of the statement"),
        ("beq a0, a1, 1f; .zero 1 << 20; 1:", "1:1: this instruction cannot reach its target"),
        ("j .+1", "1:1: this instruction cannot reach its target"),
        ("j 1f", "1:3: the label `1f` is not defined"),
        ("j 1b", "1:3: no label `1` comes before this"),
        (".word .Lx", "1:7: the label `.Lx` is not defined"),
        ("a: a:", "1:4: this symbol is already defined"),
        (".byte 256", "1:7: 256 does not fit in 8 bits"),
        (".byte x", "1:7: the target has no relocation for an address in 1 bytes"),
        (".word 1 / 0", "1:11: this divides by zero"),
        (".word a + b", "1:11: an expression can add only one symbol, and subtract only one"),
        (".zero n", "1:7: this has to be a number that is known here"),
        (".zero 1 << 40", "1:1: the section would be too large"),
        (".bss; nop", "1:7: this section can hold only zeros"),
        (".ascii \"a", "1:8: this string does not end"),
        (".include \"x\"", "1:1: the directive `.include` is not supported"),
        (".incbin \"tests\"", "1:1: cannot include `tests`: it is not an ordinary file of less than 4 GiB"),
        (".incbin \"Cargo.toml\", 1, 1 << 30", "1:1: cannot include `Cargo.toml`: it is too short"),
        (".macro m", "1:1: this has no `.endm`"),
        (".macro m; frob; .endm\nm", "2:1: where this expands to `; frob;`: riscv has no instruction `frob`"),
        (".macro m a:req; .endm\nm", "2:1: this needs a value for `a`"),
        (".rept 1 << 40; .endr", "1:1: macros and repeats expand beyond the limit of 100 levels or 256 MiB"),
        (".if 0", "1:1: this condition has no `.endif`"),
        (".if 1; .error \"no\"; .endif", "1:8: no"),
        (".section .text, \"aw\"", "1:10: this section has other flags or another type"),
        (".cfi_startproc", "1:1: this `.cfi_startproc` has no `.cfi_endproc`"),
        (".option arch, rv64i2p1", "1:15: `rv64i2p1` is not a variant like `rv32i2p1`"),
        (&format!(".byte {}", "(".repeat(9999)), "1:107: this expression nests too deeply"),
    ] {
        let error = assemble(&subtarget, text.as_bytes()).expect_err(text);
        assert_eq!(Error::in_text(error, text.as_bytes()).to_string(), expected);
    }
}

#[test]
fn damaged_input_gives_an_error_or_an_output() {
    let (subtarget, mut random) = (subtarget("riscv64", "+c"), Rng::with_seed(3));
    let text = ".section .text.f,\"axG\",@progbits,f,comdat\n.globl f\nf: .cfi_startproc\n1: auipc a0, %pcrel_hi(x+4)\n\
        lw a0, %pcrel_lo(1b)(a0)\n.cfi_offset 1, -8\nbeq a0, zero, g\ncall f\n.cfi_endproc\n.size f, .-f\n\
        .data\nx: .8byte f, 7\n.4byte f-x\n.reloc x, 2, f\n.comm c, 8, 8\n.set y, x+1\n.ascii \"a\\012\"\n";
    let (object, mut refusals) = (object_of(&subtarget, text), [0, 0]);
    for _ in 0..400 {
        let (mut object, mut damaged) = (object.clone(), text.as_bytes().to_vec());
        for _ in 0..random.usize(1..4) {
            *random.choice(&mut object).unwrap() = random.u8(..);
            *random.choice(&mut damaged).unwrap() = *random.choice(text.as_bytes()).unwrap();
        }
        refusals[0] += usize::from(disassemble(&subtarget, &object).is_err());
        refusals[1] += usize::from(assemble(&subtarget, &damaged).is_err());
    }
    assert!(refusals.iter().all(|count| (1..400).contains(count)), "{refusals:?}");
}

#[test]
fn the_commands_undo_each_other() {
    let girih = |arguments: &str| Command::new(env!("CARGO_BIN_EXE_girih")).args(arguments.split(' '));
    let text = ".globl f\nf: lui a0, %hi(x)\n1: mul a0, a0, a1\nbnez a0, 1b\ntail g\n";
    let assembled = girih("asm - -o - --triple riscv32 --features +m").stdin(text).assert().success();
    girih("disasm -").stdin(assembled.get_output().stdout.clone()).assert().success().stdout_eq(str![[r#"
...
	.globl f
f:
	lui a0, %hi(x)
.L0_4:
	mul a0, a0, a1
	bne a0, zero, .L0_4
	tail g
...
"#]]);
    girih("asm - -o - --triple riscv32").stdin(text).assert().failure().stderr_eq(str![[r#"
<stdin>:3:4: error: `mul` needs a feature that is not enabled

"#]]);
    girih("asm - -o -").assert().failure().stderr_eq("girih: error: pass --triple to choose an architecture\n");
    girih("disasm -")
        .stdin("text")
        .assert()
        .failure()
        .stderr_eq("<stdin>: error: this is not an ELF file for any known architecture\n");
}

#[test]
fn an_object_names_its_own_variant() {
    let variants = [
        ("amdgcn", Some("gfx1030"), "", None),
        ("amdgcn", Some("gfx1035"), "", None),
        ("amdgcn", Some("gfx1102"), "", None),
        ("riscv32", None, "+m", Some("ilp32")),
        ("riscv64", None, "+m,+f,+d,+c", Some("lp64")),
        ("riscv64", None, "+f,+d,+zbb", Some("lp64f")),
    ];
    for (triple, cpu, features, abi) in variants {
        let (cpu, abi, file_type) = (cpu.map(str::to_owned), abi.map(str::to_owned), girih::FileType::Object);
        let made = girih::Options { cpu, abi, file_type, ..options(triple, features) };
        let object = girih::compile(b"define void @f() { ret void }", &made).unwrap();
        let found = girih::subtarget_of_object(girih::TARGETS, &object, &girih::Options::default()).unwrap();
        assert_eq!(found.features, girih::subtarget_for(girih::TARGETS, &made).unwrap().features, "{made:?}");
    }
}
