//! LLVM IR as bitcode.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"BC") || bytes.starts_with(b"\xde\xc0") {
        girih_fuzz::module(bytes);
    }
});
