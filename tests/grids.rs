//! The simulator on grids: lanes, barriers, shared and private memory, and what stops a kernel.
#![cfg(all(feature = "nvptx", feature = "amdgpu"))]

use std::fs;
use std::sync::LazyLock;

use girih::Options;
use girih::runtime::Subtarget;
use girih_dsl::Compiled;
use girih_dsl::semantics::Semantics;
use girih_dsl::syntax::{Input, Inputs};
use girih_verify::sim::{FaultKind, Grid, Result, Simulator};
use object::{Object, ObjectSection, ObjectSymbol};
use snapbox::cmd::Command;

struct Variant {
    options: Options,
    subtarget: Subtarget,
    semantics: Semantics,
}

fn described(target: &str) -> Compiled {
    let (_, files) = girih::DESCRIPTIONS.iter().find(|(name, _)| *name == target).unwrap();
    girih_dsl::compile(&Inputs::target(Input::Embedded(files)), &mut Default::default()).unwrap()
}

fn variant(compiled: &Compiled, triple: &str, cpu: &str, features: &str) -> Variant {
    let (triple, cpu, file_type) = (Some(triple.into()), Some(cpu.into()), Simulator::file_type(compiled.tables));
    let options = Options { triple, cpu, features: features.into(), file_type, ..Options::default() };
    Variant {
        subtarget: girih::subtarget_for(girih::TARGETS, &options).unwrap(),
        options,
        semantics: compiled.semantics,
    }
}

static PTX: LazyLock<Variant> = LazyLock::new(|| variant(&described("nvptx"), "nvptx64", "sm_80", "+ptx78"));
static RDNA: LazyLock<[Variant; 2]> = LazyLock::new(|| {
    let compiled = described("amdgpu");
    ["gfx1030", "gfx1100"].map(|cpu| variant(&compiled, "amdgcn-amd-amdhsa", cpu, ""))
});

/// Launches `k` on a buffer of zeros with a word for each thread, and gives those words.
fn launch(variant: &Variant, program: &[u8], grid: Grid) -> Result<Vec<u32>> {
    let simulator = Simulator::new(&variant.subtarget, &variant.semantics);
    let mut machine = simulator.load(program)?;
    machine.step_limit = 400_000;
    let size = 4 * grid.blocks.iter().chain(&grid.threads).product::<u32>() as usize;
    let out = machine.allocate(&vec![0; size], 4)?;
    machine.launch("k", grid, &[out.to_le_bytes().to_vec()])?;
    let bytes: Vec<u8> = machine.read(out, size)?.into_iter().map(|byte| byte.unwrap_or(0xee)).collect();
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// A module whose kernel runs `body` with `%out`, and its index in `%t`, and then stores `%r0` in its own word.
fn ptx(globals: &str, body: &str) -> String {
    format!(
        ".version 7.8\n.target sm_80 // a comment; {{\n.address_size 64\n{globals}
        .visible .entry k(.param .u64 .ptr .align 4 k_param_0) {{
          .reg .pred %p<4>; .reg .b32 %r<8>, %t; .reg .b64 %rd<4>, %out;
          ld.param.b64 %out, [k_param_0]; mov.u32 %t, %tid.x;
          {body}
          mul.wide.u32 %rd0, %t, 4; add.s64 %rd0, %rd0, %out; st.global.b32 [%rd0], %r0;
        }}"
    )
}

fn run(globals: &str, body: &str, threads: u32) -> Result<Vec<u32>> {
    launch(&PTX, ptx(globals, body).as_bytes(), Grid { shared_bytes: 4 * threads, ..Grid::linear(1, threads) })
}

fn each(threads: u32, word: impl Fn(u32) -> u32) -> Result<Vec<u32>> {
    Ok((0..threads).map(word).collect())
}

#[track_caller]
fn assert_faults(outcome: Result<Vec<u32>>, kind: FaultKind, words: &str) {
    let fault = outcome.unwrap_err();
    assert!(fault.kind == kind && fault.to_string().contains(words), "{:?}: {fault}", fault.kind);
}

#[test]
fn the_text_of_an_intrinsic_runs_by_its_meaning() {
    let newer = variant(&described("nvptx"), "nvptx64", "sm_90", "+ptx83");
    let half = |text| format!("{{ .reg .b16 %h; {text}; cvt.u32.u16 %r0, %h; }}");
    for (body, expected) in [
        ("prmt.b32.f4e %r0, 0x33221100, 0x77665544, 1;".into(), 0x4433_2211),
        ("prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1;".into(), 0x6677_0011),
        ("prmt.b32.ecl %r0, 0x33221100, 0, 2;".into(), 0x3322_2222),
        ("shf.l.clamp.b32 %r0, 0x1234, 0x5678, 40;".into(), 0x1234),
        ("shf.r.clamp.b32 %r0, 0x1234, 0x5678, 8;".into(), 0x7800_0012),
        ("fns.b32 %r0, 0xaaaaaaaa, 3, 1;".into(), 3),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, -1;".into(), 1),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, 0;".into(), u32::MAX),
        ("szext.wrap.s32 %r0, 0x80, 40;".into(), 0xffff_ff80),
        ("szext.clamp.s32 %r0, 0x80, 40;".into(), 0x80),
        ("bmsk.wrap.b32 %r0, 1, 2;".into(), 6),
        ("bmsk.clamp.b32 %r0, 28, 40;".into(), 0xf000_0000),
        ("add.rz.sat.f32 %r0, 0f3F400000, 0f3F400000;".into(), 1f32.to_bits()),
        (half("cvt.rn.relu.f16.f32 %h, 0fBF800000"), 0),
        (half("cvt.rn.satfinite.f16.f32 %h, 0fFF800000"), 0xfbff),
        (half("cvt.rn.satfinite.e4m3x2.f32 %h, 0f7F800000, 0fBF800000"), 0x7eb8),
        (half("cvt.rn.satfinite.e5m2x2.f32 %h, 0f37800000, 0f3FA00000"), 0x013d),
        ("{ .reg .b16 %h; mov.b16 %h, 0x7e81; cvt.rn.f16x2.e4m3x2 %r0, %h; }".into(), 0x5f00_9800),
    ] {
        assert_eq!(launch(&newer, ptx("", &body).as_bytes(), Grid::linear(1, 1)), Ok(vec![expected]), "{body}");
    }
}

#[test]
fn matrices_are_loaded_by_rows_or_by_columns() {
    // Element `n` of the matrix is `n`, and each of the first eight lanes has the address of a row.
    let fill = "mov.u64 %rd1, words; mad.wide.u32 %rd2, %t, 4, %rd1; mad.lo.s32 %r1, %t, 0x20002, 0x10000;
        st.shared.b32 [%rd2], %r1; bar.sync 0; mad.wide.u32 %rd2, %t, 16, %rd1;";
    let load = |how| {
        let body = format!("{fill} ldmatrix.sync.aligned.m8n8.x1{how}.shared.b16 {{%r0}}, [%rd2];");
        run(".extern .shared .align 16 .b8 words[];", &body, 32)
    };
    assert_eq!(load(""), each(32, |t| (2 * t) | (2 * t + 1) << 16));
    assert_eq!(load(".trans"), each(32, |t| (t % 4 * 16 + t / 4) * 0x1_0001 + (8 << 16)));
}

#[test]
fn a_barrier_orders_shared_memory_between_waves() {
    let (shared, put) = (
        ".extern .shared .align 4 .b8 words[];",
        "mov.u64 %rd1, words; mul.wide.u32 %rd2, %t, 4; add.s64 %rd2, %rd1, %rd2; st.shared.b32 [%rd2], %t;",
    );
    let get = "sub.s32 %r1, 69, %t; mad.wide.u32 %rd2, %r1, 4, %rd1; cvta.shared.u64 %rd2, %rd2; ld.b32 %r0, [%rd2];";
    assert_eq!(run(shared, &format!("{put} bar.sync 0; {get}"), 70), each(70, |t| 69 - t));
    let decide = "setp.eq.b32 %p0, %r0, 0; @%p0 exit;";
    assert_faults(run(shared, &format!("{put} {get} {decide}"), 70), FaultKind::Unwritten, "in wave 0 of block 0,0,0");
    assert_eq!(run("", "setp.lt.u32 %p0, %t, 41; bar.red.popc.u32 %r0, 0, %p0;", 96), each(96, |_| 41));
    assert_faults(run("", "bar.sync 0, 96;", 64), FaultKind::Undefined, "never come");
}

#[test]
fn lanes_that_have_parted_meet_at_a_shuffle() {
    let body = "and.b32 %r1, %t, 1; setp.eq.b32 %p0, %r1, 0; @%p0 bra even;
        meet: shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bra.uni done;
        even: mul.lo.s32 %r1, %t, 10; bra meet;
        done:";
    assert_eq!(run("", body, 32), each(32, |t| if t % 2 == 0 { 1 } else { 10 * (t - 1) }));
    assert_eq!(run("", "setp.gt.u32 %p0, %t, 2; vote.sync.ballot.b32 %r0, %p0, -1;", 5), each(5, |_| 0b11000));
}

#[test]
fn a_lane_that_spins_on_a_lock_lets_its_holder_run() {
    let body = "spin: atom.global.cas.b32 %r1, [lock], 0, 1; setp.ne.b32 %p0, %r1, 0; @%p0 bra spin;
        ld.global.b32 %r0, [count]; add.s32 %r1, %r0, 1; st.global.b32 [count], %r1; st.global.b32 [lock], 0;";
    let mut turns = run(".global .b32 lock, count = 7;", body, 3).unwrap();
    turns.sort_unstable();
    assert_eq!(turns, [7, 8, 9]);
}

#[test]
fn each_call_has_its_own_registers_and_frame() {
    let globals = ".func (.param .b32 result) sum(.param .b32 n);
        .const .align 8 .u64 table[2] = {0, sum};
        .func (.param .b32 result) sum(.param .b32 n) {
          .reg .pred p; .reg .b32 x, y; .reg .b64 f; .local .align 4 .b8 kept[4];
          ld.param.b32 x, [n]; st.local.b32 [kept], x; mov.b32 y, 0; setp.eq.b32 p, x, 0; @p bra end;
          { .param .b32 a; .param .b32 r; .reg .b32 x;
            ld.param.b32 x, [n]; sub.s32 x, x, 1; st.param.b32 [a], x; ld.const.b64 f, [table+8];
            type: .callprototype (.param .b32 _) _ (.param .b32 _);
            call (r), f, (a), type; ld.param.b32 y, [r]; }
          end: add.s32 y, y, x; ld.local.b32 x, [kept]; add.s32 y, y, x; st.param.b32 [result], y; ret;
        }";
    let call = |size| {
        format!(
            "{{ .param .b{size} a; .param .b32 r; st.param.b32 [a], %t; call.uni (r), sum, (a); ld.param.b32 %r0, [r]; }}"
        )
    };
    assert_eq!(run(globals, &call(32), 9), each(9, |t| t * (t + 1)));
    assert_faults(run(globals, &call(64), 1), FaultKind::Convention, "8 bytes");
}

#[test]
fn a_list_of_labels_is_a_jump_table() {
    let body = "list: .branchtargets a, b; brx.idx %t, list; a: mov.b32 %r0, 5; bra end; b: mov.b32 %r0, 6; end:";
    assert_eq!(run("", body, 2), Ok(vec![5, 6]));
    assert_faults(run("", body, 3), FaultKind::Access, "brx.idx %t, list");
}

#[test]
fn what_stops_a_kernel() {
    assert_faults(run("", "frob.b32 %r0;", 1), FaultKind::NoMeaning, "line 8: frob.b32 %r0");
    assert_faults(run("", "add.s32 %r0, %r8, 1;", 1), FaultKind::NoMeaning, "no instruction");
    assert_faults(run("", "ld.b32 %r0, [%out+2];", 2), FaultKind::Access, "not aligned");
    assert_faults(run(".const .b32 c;", "mov.u64 %rd1, c; st.b32 [%rd1], 1;", 1), FaultKind::Access, "read-only");
    assert_faults(run(".extern .func f();", "call f, ();", 1), FaultKind::NoMeaning, "does not define `f`");
    assert_faults(run("", "@%p1 trap;", 1), FaultKind::Unwritten, "a branch");
    assert_faults(run("", "again: bra again;", 1), FaultKind::Limit, "steps");
    assert_faults(run(".global x;", "", 1), FaultKind::Input, "line 4: expected a type");
    assert_faults(run("", "", 1025), FaultKind::Input, "1024 threads");
}

#[test]
fn damaged_text_faults_and_never_panics() {
    let globals = ".global .align 8 .u8 p[] = {0xFF(generic(s)+4), 1}; .shared .b32 s[2][2]; /* é */";
    let text = ptx(globals, "l: .branchtargets a; brx.idx 0, l; a: ld.b8 %r0, [p+1];");
    let (simulator, mut rng) = (Simulator::new(&PTX.subtarget, &PTX.semantics), fastrand::Rng::with_seed(3));
    let outcomes = (0..1000).map(|_| {
        let mut damaged = text.clone().into_bytes();
        damaged[rng.usize(..text.len())] = rng.choice(*b" ;{}()[]<>,.:@-+=09/\"\xc3").unwrap();
        let mut machine = simulator.load(&damaged)?;
        let out = machine.allocate(&[0; 8], 4)?;
        machine.step_limit = 100;
        machine.launch("k", Grid::linear(1, 2), &[out.to_le_bytes().to_vec()])
    });
    let faults = outcomes.filter(Result::is_err).count();
    assert!((300..950).contains(&faults), "{faults} faults");
}

/// A module for either GPU, whose kernel gives each thread of a 3 x 2 x 2 block its ids and those of its block.
fn ids(convention: &str, thread: &str, block: &str) -> String {
    format!(
        "define {convention} void @k(ptr addrspace(1) %out) {{
          %x = call i32 @llvm.{thread}.x()
          %y = call i32 @llvm.{thread}.y()
          %z = call i32 @llvm.{thread}.z()
          %b = call i32 @llvm.{block}.y()
          %at = getelementptr [2 x [2 x [3 x [4 x i8]]]], ptr addrspace(1) %out, i32 %b, i32 %z, i32 %y, i32 %x
          %v0 = insertelement <4 x i32> poison, i32 %x, i32 0
          %v1 = insertelement <4 x i32> %v0, i32 %y, i32 1
          %v2 = insertelement <4 x i32> %v1, i32 %z, i32 2
          %v3 = insertelement <4 x i32> %v2, i32 %b, i32 3
          %bytes = trunc <4 x i32> %v3 to <4 x i8>
          store <4 x i8> %bytes, ptr addrspace(1) %at
          ret void
        }}"
    )
}

#[track_caller]
fn assert_knows_its_ids(variant: &Variant, module: &str) {
    let program = girih::compile(module.as_bytes(), &variant.options).unwrap();
    let words = launch(variant, &program, Grid { blocks: [1, 2, 1], threads: [3, 2, 2], shared_bytes: 0 });
    assert_eq!(words, each(24, |at| u32::from_le_bytes([at % 3, at / 3 % 2, at / 6 % 2, at / 12].map(|id| id as u8))));
}

#[test]
fn a_thread_knows_its_ids() {
    assert_knows_its_ids(&PTX, &ids("ptx_kernel", "nvvm.read.ptx.sreg.tid", "nvvm.read.ptx.sreg.ctaid"));
    for variant in &*RDNA {
        assert_knows_its_ids(variant, &ids("amdgpu_kernel", "amdgcn.workitem.id", "amdgcn.workgroup.id"));
    }
}

/// Each thread calls a function through the table of addresses, and swaps results with one of another wave.
const SWAP: &str = "
    @words = internal addrspace(3) global [40 x i32] poison
    define i32 @square(i32 %x) noinline {
      %slot = alloca i32, addrspace(5)
      store volatile i32 %x, ptr addrspace(5) %slot
      %y = load volatile i32, ptr addrspace(5) %slot
      %square = mul i32 %x, %y
      ret i32 %square
    }
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %square = call i32 @square(i32 %t)
      %own = getelementptr i32, ptr addrspace(3) @words, i32 %t
      store i32 %square, ptr addrspace(3) %own
      call void @llvm.amdgcn.s.barrier()
      %other = sub i32 39, %t
      %theirs = getelementptr i32, ptr addrspace(3) @words, i32 %other
      %x = load volatile i32, ptr addrspace(3) %theirs
      %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
      store i32 %x, ptr addrspace(1) %at
      ret void
    }";

#[test]
fn a_code_object_gets_only_what_its_descriptor_asks_for() {
    for variant in &*RDNA {
        let object = girih::compile(SWAP.as_bytes(), &variant.options).unwrap();
        assert_eq!(launch(variant, &object, Grid::linear(1, 40)), each(40, |t| (39 - t) * (39 - t)));
        assert_faults(launch(variant, &object, Grid::linear(1, 41)), FaultKind::Access, "ds_");

        let file = object::File::parse(&*object).unwrap();
        let symbol = file.symbol_by_name("k.kd").unwrap();
        let (section, _) = file.section_by_index(symbol.section_index().unwrap()).unwrap().file_range().unwrap();
        let without = |byte: u64, bits: u8| {
            let mut changed = object.clone();
            changed[(section + symbol.address() + byte) as usize] &= !bits;
            launch(variant, &changed, Grid::linear(1, 40))
        };
        assert_faults(without(48, 0x3f), FaultKind::Convention, "more registers than it asks for");
        assert_faults(without(52, 1), FaultKind::Access, "outside every object");
        assert_faults(without(0, 0xff), FaultKind::Input, "disagree");
    }
}

#[test]
fn code_for_gpus_agrees_with_the_reference() {
    let variants = [
        "nvptx --triple nvptx64 --cpu sm_80 --features +ptx78",
        "amdgpu --triple amdgcn --cpu gfx1030 --features= --seed 8",
        "amdgpu --triple amdgcn --cpu gfx1100 --features= --seed 16",
    ];
    for variant in variants {
        let arguments = format!("test {variant} --per-op 1 --bits 64 --programs 8 --runs 6");
        let output = Command::new(env!("CARGO_BIN_EXE_girih")).args(arguments.split(' ')).assert().success();
        let report = String::from_utf8_lossy(&output.get_output().stdout).into_owned();
        assert_eq!(report.matches("  8 agree with the reference").count(), 2, "{report}");
    }
}

#[test]
fn the_command_launches_kernels_one_after_another() {
    let directory = tempfile::tempdir().unwrap();
    let module = "
        target triple = \"nvptx64\"
        @sum = addrspace(1) global i32 0
        define ptx_kernel void @add({i8, i32} %pair, ptr %more) {
          %x = extractvalue {i8, i32} %pair, 1
          %y = load i32, ptr %more
          %both = add i32 %x, %y
          %old = atomicrmw add ptr addrspace(1) @sum, i32 %both monotonic
          ret void
        }";
    fs::write(directory.path().join("add.ll"), module).unwrap();
    fs::write(directory.path().join("one"), [1, 0, 0, 0]).unwrap();
    fs::write(directory.path().join("more"), "add 0 1 zeros=2\n\nadd 0 2 file=one --dump sum\n").unwrap();
    Command::new(env!("CARGO_BIN_EXE_girih"))
        .current_dir(directory.path())
        .args("run add.ll add 0 1 file=one --grid 2,2 --block 3 --dump sum --then more".split(' '))
        .assert()
        .code(1)
        .stdout_eq("> add\nsum = 18000000\n> add\nerror: a load at [..] is outside every object, [..]\n  at add+[..]\n> add\nsum = 1b000000\n")
        .stderr_eq("add.ll: error: 1 call failed\n");
}
