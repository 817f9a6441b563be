//! The simulator: from IR, from assembly text, and through `girih run`.
#![cfg(feature = "riscv")]

use std::cell::RefCell;
use std::fs;
use std::sync::LazyLock;

use girih::runtime::Subtarget;
use girih::runtime::asm::assemble;
use girih::tables::Type;
use girih::{FileType, Options};
use girih_dsl::semantics::Semantics;
use girih_dsl::syntax::{Input, Inputs};
use girih_verify::semantics::Value;
use girih_verify::sim::{Argument, FaultKind, Result, Returns, Simulator, notation};
use snapbox::cmd::Command;

static SEMANTICS: LazyLock<Semantics> = LazyLock::new(|| {
    let (_, files) = girih::DESCRIPTIONS.iter().find(|(name, _)| *name == "riscv").unwrap();
    girih_dsl::compile(&Inputs::target(Input::Embedded(files)), &mut Default::default()).unwrap().semantics
});

const FULL: &str = "+m,+a,+d,+c,+zfh,+b";
const VARIANTS: [(&str, &str); 4] = [("riscv64", FULL), ("riscv64", ""), ("riscv32", FULL), ("riscv32", "")];

fn options(triple: &str, features: &str) -> Options {
    Options {
        triple: Some(triple.into()),
        features: features.into(),
        file_type: FileType::Object,
        ..Options::default()
    }
}

fn subtarget(options: &Options) -> Subtarget {
    girih::subtarget_for(girih::TARGETS, options).unwrap()
}

/// Calls `f` on arguments such as `i32:7`, and gives its result as the tool prints it.
fn call(subtarget: &Subtarget, object: &[u8], arguments: &[&str], result: &str) -> Result<String> {
    let argument = |text: &&str| {
        let (ty, text) = text.split_once(':').unwrap();
        Argument::plain(notation::parse_value(notation::parse_type(ty).unwrap(), text).unwrap())
    };
    let (simulator, returns) =
        (Simulator::new(subtarget, &SEMANTICS), Returns::plain(notation::parse_type(result).unwrap()));
    let mut machine = simulator.load(object)?;
    machine.step_limit = 20_000;
    let results = machine.call("f", &arguments.iter().map(argument).collect::<Vec<_>>(), &returns)?;
    Ok(results.iter().map(notation::show).collect())
}

/// Checks what `f` of a module gives on every variant, position-independent or not.
#[track_caller]
fn assert_gives(module: &str, arguments: &[&str], result: &str, expected: &str) {
    for (index, (triple, features)) in VARIANTS.into_iter().cycle().take(8).enumerate() {
        let options = Options { pic: Some(index >= 4), ..options(triple, features) };
        let object = girih::compile(module.as_bytes(), &options).unwrap();
        let found = call(&subtarget(&options), &object, arguments, result).unwrap_or_else(|fault| fault.to_string());
        assert!(found.contains(expected), "{triple} {features}, pic {:?}: {found}", options.pic);
    }
}

/// Runs assembly text for RV64 as the body of `f`, on the argument 5.
fn run(body: &str) -> Result<String> {
    let subtarget = subtarget(&options("riscv64", FULL));
    call(&subtarget, &assemble(&subtarget, format!("f:\n{body}").as_bytes()).unwrap(), &["i64:5"], "i64")
}

#[track_caller]
fn assert_faults(body: &str, kind: FaultKind, words: &str) {
    let fault = run(body).unwrap_err();
    assert!(fault.kind == kind && fault.message.contains(words), "{:?}: {fault}", fault.kind);
}

#[test]
fn recursion_data_and_jump_tables() {
    let module = "
        @weights = global [3 x i32] [i32 100, i32 20, i32 3]
        @second = constant ptr getelementptr (i32, ptr @weights, i32 1)
        @counter = thread_local global i32 1000
        define i32 @f(i32 %n) {
          switch i32 %n, label %more [i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e]
        a: %first = load i32, ptr @weights
          ret i32 %first
        b: %p = load volatile ptr, ptr @second
          %through = load i32, ptr %p
          ret i32 %through
        c: ret i32 7
        d: %local = load i32, ptr @counter
          ret i32 %local
        e: ret i32 50000
        more: %less = sub i32 %n, 5
          %again = sub i32 %n, 1
          %x = call i32 @f(i32 %less)
          %y = call i32 @f(i32 %again)
          %sum = add i32 %x, %y
          ret i32 %sum
        }";
    assert_gives(module, &["i32:8"], "i32", "i32 51127 ");
}

#[test]
fn arguments_travel_in_every_way_that_the_convention_has() {
    let module = "
        define i256 @f(i8 %a, double %b, i64 %c, half %d, <3 x i16> %e, i256 %g, i32 %h, i32 %i, i32 %j, i64 %k) {
          %whole = fptosi double %b to i64
          %small = fptosi half %d to i64
          %lane = extractelement <3 x i16> %e, i32 2
          %a64 = sext i8 %a to i64
          %e64 = zext i16 %lane to i64
          %j64 = zext i32 %j to i64
          %s1 = add i64 %a64, %whole
          %s2 = add i64 %s1, %c
          %s3 = add i64 %s2, %small
          %s4 = add i64 %s3, %e64
          %s5 = add i64 %s4, %j64
          %s6 = add i64 %s5, %k
          %wide = zext i64 %s6 to i256
          %high = lshr i256 %g, 200
          %sum = add i256 %wide, %high
          ret i256 %sum
        }";
    let huge = format!("i256:0x{:x}{}", 600_000, "0".repeat(50));
    let arguments = [
        "i8:-1",
        "f64:21.5",
        "i64:300",
        "f16:3",
        "3xi16:0,0,50000",
        &huge,
        "i32:0",
        "i32:0",
        "i32:4000",
        "i64:7000000",
    ];
    assert_gives(module, &arguments, "i256", "i256 7654323 ");
}

#[test]
fn library_routines_run_by_their_meaning() {
    let module = "
        define fp128 @f(i128 %x, i128 %y, i32 %size) {
          %from = alloca i128
          %to = alloca i128
          %quotient = sdiv i128 %x, %y
          store i128 %quotient, ptr %from
          call void @llvm.memcpy(ptr %to, ptr %from, i32 %size, i1 false)
          %copy = load i64, ptr %to
          %float = sitofp i64 %copy to fp128
          %root = call fp128 @llvm.sqrt(fp128 %float)
          ret fp128 %root
        }";
    assert_gives(module, &["i128:-1008", "i128:-7", "i32:16"], "f128", "fp128 12 ");
    assert_gives(module, &["i128:-1008", "i128:-7", "i32:4"], "f128", "never written");
    assert_gives(module, &["i128:-1008", "i128:-7", "i32:2000000000"], "f128", "blocks that overlap");
}

#[test]
fn unwritten_bits_are_an_error_only_where_they_matter() {
    let pass_through = "addi sp, sp, -16; sd t0, 0(sp); sb a0, 0(sp); ld a0, 0(sp); addi sp, sp, 16";
    assert_eq!(run(&format!("add t1, t2, t3; {pass_through}; andi a0, a0, 255; ret")).unwrap(), "i64 5 (0x5)");
    assert_faults(&format!("{pass_through}; ret"), FaultKind::Unwritten, "the result, 0x??????????????05,");
    assert_faults("beq a0, a1, 1f; 1: ret", FaultKind::Unwritten, "a branch");
    assert_faults("ld a0, 0(s1); ret", FaultKind::Unwritten, "an address");
    assert_faults("jr t1", FaultKind::Unwritten, "the target of a jump");
    assert_faults(
        "addi sp, sp, -16; sd a0, 0(sp); addi sp, sp, 16; ld a0, -16(sp); ret",
        FaultKind::Unwritten,
        "result",
    );
    let after_routine =
        "mv t0, a0; addi sp, sp, -16; sd ra, 0(sp); mv a1, a0; call __muldi3; ld ra, 0(sp); addi sp, sp, 16";
    assert_eq!(run(&format!("{after_routine}; ret")).unwrap(), "i64 25 (0x19)");
    assert_faults(&format!("{after_routine}; mv a0, t0; ret"), FaultKind::Unwritten, "result");
}

#[test]
fn a_call_has_to_keep_its_convention() {
    let caller =
        "addi sp, sp, -16; sd ra, 0(sp); sd s2, 8(sp); call g; ld ra, 0(sp); ld s2, 8(sp); addi sp, sp, 16; ret";
    assert_eq!(run(&format!("{caller}; g: mv t0, s2; li s2, 1; mv s2, t0; ret")).unwrap(), "i64 5 (0x5)");
    assert_faults(&format!("{caller}; g: li s2, 1; ret"), FaultKind::Convention, "`s2` changed");
    assert_faults("fsgnj.s fs0, fs0, fs0; ret", FaultKind::Convention, "`fs0` changed");
    assert_faults("addi sp, sp, -16; ret", FaultKind::Convention, "`sp` changed");
    assert_faults("addi sp, sp, -8; call f", FaultKind::Convention, "not aligned to 16");
}

#[test]
fn other_faults() {
    assert_faults("j f", FaultKind::Limit, "20000 steps");
    assert_faults("unimp", FaultKind::Trap, "trapped");
    assert_faults("ld a0, 0(zero)", FaultKind::Access, "outside every object");
    assert_faults("lw a0, -7(sp)", FaultKind::Access, "not aligned");
    assert_faults("lla a1, f; sb a0, 0(a1)", FaultKind::Access, "read-only");
    assert_faults("lla a1, data; jr a1; .data; data: .word 0", FaultKind::Access, "not code");
    assert_faults("mv a0, sp; li a1, 0; li a2, 0x7fffffff; tail memset", FaultKind::Access, "outside every object");
    assert_faults("tail puts", FaultKind::NoMeaning, "`puts` is neither defined nor a routine");
    assert_faults(".word -1", FaultKind::Undefined, "no instruction");
    assert_faults("li a1, 0; tail __divdi3", FaultKind::Undefined, "division by zero");
    assert_faults("fsrm a0; fcvt.d.l fa0, a0", FaultKind::Undefined, "rounding mode");
}

#[test]
fn instructions_are_exact_where_generic_ops_are_not() {
    let bits = |body: &str| run(&format!("{body}; ret")).unwrap().split(['(', ')']).nth(1).unwrap().to_owned();
    assert_eq!(bits("divw a0, a0, zero"), "0xffffffffffffffff");
    assert_eq!(bits("li a0, 1; slli a0, a0, 63; li a1, -1; div a0, a0, a1"), "0x8000000000000000");
    assert_eq!(bits("li a0, -1; fmv.w.x fa0, a0; fcvt.w.s a0, fa0, rtz"), "0x7fffffff");
    assert_eq!(bits("li a0, -1; fmv.w.x fa0, a0; fadd.s fa0, fa0, fa0; fmv.x.d a0, fa0"), "0xffffffff7fc00000");
    assert_eq!(bits("fmv.d.x fa0, a0; fsgnj.s fa1, fa0, fa0; fmv.x.w a0, fa1"), "0x7fc00000");
    assert_eq!(bits("fmv.d.x fa0, a0; fmv.x.w a0, fa0"), "0x5");
    assert_eq!(bits("li a0, 3; fsrm a0; li a0, 0x1000001; fcvt.s.w fa0, a0; fmv.x.w a0, fa0"), "0x4b800001");
    assert_eq!(bits("fsrm a0; sd zero, -8(sp); fld fa0, -8(sp); fcvt.l.d a1, fa0, rtz; frrm a0"), "0x5");
    assert_eq!(bits("auipc a1, 0; jal a0, 1f; 1: sub a0, a0, a1"), "0x8");
    assert_eq!(bits("lla a1, 1f; addi a1, a1, 1; jr a1; unimp; 1: jal t1, 2f; 2:"), "0x5");
}

#[test]
fn threads_share_memory_and_nothing_else() {
    let module = "
        define void @f(ptr %p) {
          %old = atomicrmw uinc_wrap ptr %p, i32 100 monotonic
          ret void
        }";
    let options = options("riscv64", FULL);
    let (subtarget, object) = (subtarget(&options), girih::compile(module.as_bytes(), &options).unwrap());
    let simulator = Simulator::new(&subtarget, &SEMANTICS);
    let mut machine = simulator.load(&object).unwrap();
    let counter = machine.allocate(&[0; 4], 4).unwrap();
    let arguments = [Argument::plain(Value::number(Type::I64, counter.into()))];
    let mut threads: Vec<_> = (0..20).map(|_| machine.start("f", &arguments, &Returns::default()).unwrap()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    while !threads.is_empty() {
        let index = rng.usize(..threads.len());
        machine.step(&mut threads[index]).unwrap();
        threads.retain(|thread| !thread.is_finished());
    }
    assert_eq!(machine.read(counter, 1).unwrap(), [Some(20)]);
}

#[test]
fn damaged_objects_fault_and_never_panic() {
    let subtarget = subtarget(&options("riscv64", FULL));
    let text =
        "f: lla a1, x; ld a1, 0(a1); lbu a1, 0(a1); add a0, a0, a1; tail __muldi3; .data; .p2align 3; x: .8byte x";
    let (object, mut rng) = (assemble(&subtarget, text.as_bytes()).unwrap(), fastrand::Rng::with_seed(2));
    let simulator = Simulator::new(&subtarget, &SEMANTICS);
    let outcomes = (0..1000).map(|_| {
        let mut damaged = object.clone();
        damaged[rng.usize(..object.len())] ^= 1 << rng.u8(..8);
        let mut machine = simulator.load(&damaged)?;
        machine.step_limit = 100;
        machine.call("f", &[Argument::plain(Value::number(Type::I64, 1))], &Returns::default())
    });
    let faults = outcomes.filter(Result::is_err).count();
    assert!((100..900).contains(&faults), "{faults} faults");
}

#[test]
fn a_trace_shows_what_each_instruction_writes() {
    let subtarget = subtarget(&options("riscv32", ""));
    let object = assemble(&subtarget, b"f: li a0, 18; sh a0, -2(sp); lw a1, -4(sp); ret").unwrap();
    let (simulator, lines) = (Simulator::new(&subtarget, &SEMANTICS), RefCell::new(String::new()));
    let mut machine = simulator.load(&object).unwrap();
    machine.trace = Some(Box::new(|line| {
        *lines.borrow_mut() += &format!("{}\n", line.split_whitespace().collect::<Vec<_>>().join(" "))
    }));
    machine.call("f", &[], &Returns::default()).unwrap();
    let expected = "\
f+0x0: addi a0, zero, 18 a0 = 0x12
f+0x4: sh a0, -2(sp) [0x[..]] = 0x12
f+0x8: lw a1, -4(sp) a1 = 0x0012????
f+0xc: ret
";
    snapbox::assert_data_eq!(lines.borrow().clone(), expected);
}

#[test]
fn the_command_runs_ir_and_assembly() {
    let directory = tempfile::tempdir().unwrap();
    let module = "
        target triple = \"riscv32\"
        define {i8, float} @swap(ptr %p, i8 %new, float %x) {
          %old = atomicrmw xchg ptr %p, i8 %new monotonic
          %twice = fadd float %x, %x
          %first = insertvalue {i8, float} poison, i8 %old, 0
          %both = insertvalue {i8, float} %first, float %twice, 1
          ret {i8, float} %both
        }";
    fs::write(directory.path().join("swap.ll"), module).unwrap();
    fs::write(directory.path().join("f.s"), "f: call g\ng: bnez a1, g\n").unwrap();
    let run = |arguments: &str| {
        let command = Command::new(env!("CARGO_BIN_EXE_girih")).current_dir(directory.path());
        command.arg("run").args(arguments.split(' ')).assert()
    };
    run("swap.ll swap text=hi -1 0.75")
        .success()
        .stdout_eq("i8 104 (0x68)\nfloat 1.5 (0x3fc00000)\nargument 1 = ff6900\n");
    run("swap.ll nothing").code(1).stderr_eq("swap.ll: error: the module does not define a function `nothing`\n");
    run("--triple riscv64 f.s f").code(1).stderr_eq(
        "f.s: error: a branch depends on bits that were never written\n  at g+0x0: bne a1, zero, [..]\n  returning to g+0x0\n",
    );
}

#[test]
fn a_big_endian_16_bit_machine_with_flags_runs_by_its_description() {
    let directory = tempfile::tempdir().unwrap();
    let compare =
        "does (set_state 0, (or (setcc<i16>[ult] a, b), (or (shl (setcc[slt] a, b), 1), (shl (setcc[ne] a, b), 2))))";
    let test = "does d = (xor (and (lshr (state<i16> 0), ($code + 2) % 3), 1), $code == 0)";
    let description = include_str!("ui/toy.gtd")
        .replace("encoding 0x40 a b;", &format!("encoding 0x40 a b; {compare}; unselected;"))
        .replace("encoding 0x41 d $code;", &format!("encoding 0x41 d $code; {test}; unselected;"))
        .replace(
            "relocation bare;",
            "relocation bare { elf R_WORD = 1; value address; } elf { machine 0x7070; absolute 2 = 2; relative 4 = 3; }",
        );
    let module = "
        @table = global [2 x i32] [i32 -70000, i32 90000]
        define i64 @f(i16 %index, i64 %x, i32 %y, ptr %out) {
          %p = getelementptr i32, ptr @table, i16 %index
          %entry = load i32, ptr %p
          %least = call i32 @llvm.smin(i32 %entry, i32 %y)
          store i32 %least, ptr %out
          %wide = sext i32 %least to i64
          %quotient = sdiv i64 %x, %wide
          ret i64 %quotient
        }";
    fs::write(directory.path().join("toy.gtd"), description).unwrap();
    fs::write(directory.path().join("f.ll"), module).unwrap();
    Command::new(env!("CARGO_BIN_EXE_girih"))
        .current_dir(directory.path())
        .args("run --description toy.gtd --triple toy f.ll f 1 -80000000000000 80000 zeros=4".split(' '))
        .assert()
        .success()
        .stdout_eq("i64 -1000000000 (0xffffffffc4653600)\nargument 4 = 00013880\n");
}
