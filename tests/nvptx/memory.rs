//! Address-space inference and merging keep what loads and stores do, however they alias.

use std::fmt::Write;

/// The bytes of each of the global, shared and local areas, which lie in that order in the model.
const AREA: usize = 64;
/// The kernel's second argument.
const SHIFT: usize = 16;

/// Generic pointers into the areas, and where each points in the model.
const POINTERS: [(&str, usize); 7] = [
    ("%out", 0),
    ("%shifted", SHIFT),
    ("%shared", AREA),
    ("%both_shared", AREA + SHIFT),
    ("%local", 2 * AREA),
    ("%either", 2 * AREA),
    ("%laundered", AREA),
];

const PROLOGUE: &str = "
  %local = alloca [64 x i8], align 16
  %shared = addrspacecast ptr addrspace(3) @shared to ptr
  call void @llvm.memset.p0.i64(ptr %local, i8 0, i64 64, i1 false)
  call void @llvm.memset.p0.i64(ptr %shared, i8 0, i64 64, i1 false)
  %test = icmp eq i32 %shift, 0
  %shifted = getelementptr i8, ptr %out, i32 %shift
  %further = getelementptr i8, ptr %shared, i32 %shift
  %both_shared = select i1 %test, ptr %shared, ptr %further
  %either = select i1 %test, ptr %shared, ptr %local
  %from = ptrtoint ptr %local to i64
  %to = ptrtoint ptr %shared to i64
  %distance = sub i64 %to, %from
  %sum = add i64 %from, %distance
  %laundered = inttoptr i64 %sum to ptr
  %hash0 = zext i32 %shift to i64
";

const EPILOGUE: &str = "
  %second = getelementptr i8, ptr %out, i64 64
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %shared, i64 64, i1 false)
  %third = getelementptr i8, ptr %out, i64 128
  call void @llvm.memcpy.p0.p0.i64(ptr %third, ptr %local, i64 64, i1 false)
  ret void
}
";

/// Runs of neighbouring accesses, which are shuffled a little: the pointer, the offset, the size and whether it stores.
fn accesses(random: &mut fastrand::Rng) -> Vec<(usize, usize, usize, bool)> {
    let mut all = vec![];
    for _ in 0..12 {
        let (pointer, size, stores) = (random.usize(..POINTERS.len()), 1 << random.usize(..4), random.bool());
        let start = size * 2 * random.usize(..2);
        all.extend((0..random.usize(1..=4)).map(|index| (pointer, start + index * size, size, stores)));
    }
    for _ in 0..random.usize(..40) {
        let at = random.usize(1..all.len());
        all.swap(at - 1, at);
    }
    all
}

/// A kernel, and the memory that it leaves. Every value that it loads goes into all that it stores later.
fn kernel(seed: u64) -> (String, Vec<u8>) {
    let mut text = format!("define ptx_kernel void @k{seed}(ptr %out, i32 %shift) {{{PROLOGUE}");
    let (mut memory, mut hash) = (vec![0; 3 * AREA], SHIFT as u64);
    let last = (0, AREA - 8, 8, true);
    for (n, (pointer, offset, size, stores)) in
        accesses(&mut fastrand::Rng::with_seed(seed)).into_iter().chain([last]).enumerate()
    {
        let ((name, start), bits, align) = (POINTERS[pointer], 8 * size, 1 << (offset | 16).trailing_zeros());
        let (place, cast) = (&mut memory[start + offset..][..size], |op| if size == 8 { "bitcast" } else { op });
        writeln!(text, "  %p{n} = getelementptr i8, ptr {name}, i64 {offset}").unwrap();
        if stores {
            writeln!(text, "  %v{n} = {} i64 %hash{n} to i{bits}", cast("trunc")).unwrap();
            writeln!(text, "  store i{bits} %v{n}, ptr %p{n}, align {align}\n  %w{n} = add i64 0, 1").unwrap();
            place.copy_from_slice(&hash.to_le_bytes()[..size]);
        } else {
            writeln!(text, "  %v{n} = load i{bits}, ptr %p{n}, align {align}").unwrap();
            writeln!(text, "  %w{n} = {} i{bits} %v{n} to i64", cast("zext")).unwrap();
        }
        writeln!(text, "  %m{n} = mul i64 %hash{n}, 1000000007\n  %hash{} = add i64 %m{n}, %w{n}", n + 1).unwrap();
        let added = if stores { 1 } else { place.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)) };
        hash = hash.wrapping_mul(1_000_000_007).wrapping_add(added);
    }
    (text + EPILOGUE, memory)
}

#[test]
fn random_accesses_leave_what_the_model_does() {
    let (texts, expected): (String, Vec<_>) = (0..150).map(kernel).unzip();
    let module = format!("@shared = internal addrspace(3) global [64 x i8] undef, align 16\n{texts}");
    let code = super::modules::compile(&module, "sm_80", "").unwrap();
    for merged in ["ld.global.v", "st.global.v", "ld.shared.v", "st.shared.v", "ld.local.v", "st.local.v"] {
        assert!(code.contains(merged), "nothing became `{merged}`");
    }
    let kernels: Vec<_> = (0..expected.len()).map(|seed| (format!("k{seed}"), SHIFT as u32)).collect();
    for (seed, found) in super::launch(&module, 3 * AREA, &kernels).into_iter().enumerate() {
        assert_eq!(found, expected[seed], "{}", kernel(seed as u64).0);
    }
}
