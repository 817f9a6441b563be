//! What older and newer versions of LLVM write means what version 22 writes.

use crate::listing::list;
use crate::read;

const OLDER: &str = include_str!("../cases/riscv64-llvm14-constant-expressions.ll");

#[test]
fn the_bitcode_of_version_14_gives_what_its_text_gives() {
    assert_eq!(list(include_bytes!("older.bc"), 64), Ok(read(OLDER)));
}

#[test]
fn newer_bitcode_is_refused_by_the_name_of_its_producer() {
    // An identification block with one unabbreviated record, whose fields take two chunks of six bits each.
    let mut fields = vec![(1, 2), (13, 8), (2, 4), (0, 18), (4, 32), (3, 2), (1, 6), (8, 6)];
    fields.extend(b"LLVM23.1".iter().flat_map(|&byte| [(u32::from(byte) & 31 | 32, 6), (u32::from(byte) >> 5, 6)]));
    fields.push((0, 18));
    let bits: Vec<_> = fields.iter().flat_map(|&(value, width)| (0..width).map(move |bit| value >> bit & 1)).collect();
    let bytes = bits.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | bit as u8));
    let error = list(&b"BC\xc0\xde".iter().copied().chain(bytes).collect::<Vec<_>>(), 64).unwrap_err();
    assert!(error.message().contains("\"LLVM23.1\" is newer"), "{error}");
}

#[test]
fn other_spellings_of_a_module_mean_the_same() {
    let function = |attributes: &str| format!("define void @f() {attributes} {{ ret void }}");
    let calling = |call: &str| format!("define void @f(ptr %p) {{ {call} ret void }}");
    let lanes = |value: &str| format!("@a = global i8 0 @b = global i8 0 @g = global <2 x ptr> {value}");
    for (other, current) in [
        (
            "define void @f([3 x i16]* byval %p) { ret void }".into(),
            "define void @f(ptr byval([3 x i16]) %p) { ret void }".into(),
        ),
        (function("\"no-frame-pointer-elim\"=\"true\""), function("\"frame-pointer\"=\"all\"")),
        (
            function("noipa denormal_fpenv(ieee|dynamic, float: preservesign)"),
            function("\"denormal-fp-math\"=\"ieee,dynamic\" \"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\""),
        ),
        ("module asm(target_cpu: \"x\") \"a\" \"b\"".into(), "module asm \"a\" module asm \"b\"".to_owned()),
        (
            calling("store <2 x float> <float 1.0e-01, float -inf>, ptr %p"),
            calling("store <2 x float> <float 0x3FB99999A0000000, float 0xFFF0000000000000>, ptr %p"),
        ),
        (
            calling("call void @llvm.memcpy.p0i8.p0i8.i32(i8* %p, i8* %p, i32 8, i32 4, i1 true)"),
            calling("call void @llvm.memcpy.p0.p0.i32(ptr align 4 %p, ptr align 4 %p, i32 8, i1 true)"),
        ),
        (
            calling("call %t.u* @llvm.ptrmask.p0s_t.us.i64(%t.u* %p, i64 1)") + "%t.u = type {}",
            calling("call ptr @llvm.ptrmask(ptr %p, i64 1)"),
        ),
        (
            lanes(
                "shufflevector (<1 x ptr> <ptr @a>, <1 x ptr> insertelement (<1 x ptr> poison, ptr @b, i8 0), <2 x i32> <i32 1, i32 0>)",
            ),
            lanes("<ptr @b, ptr @a>"),
        ),
        (
            lanes("getelementptr (i16, ptr @a, <2 x i8> <i8 -1, i8 2>)"),
            lanes("<ptr getelementptr (i8, ptr @a, i8 -2), ptr getelementptr (i8, ptr @a, i8 4)>"),
        ),
    ] {
        assert_eq!(read(&other), read(&current), "{other}");
    }
}
