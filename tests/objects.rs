//! What the output holds: sections, symbols and headers, whatever the number of threads.
#![cfg(feature = "riscv")]

use std::fmt::Write;

use girih::{FileType, Options};
use object::{FileFlags, Object, ObjectComdat, ObjectSection, ObjectSymbol};

const LINKING: &str = include_str!("objects/linking.ll");

fn options(file_type: FileType) -> Options {
    Options { triple: Some("riscv64-linux-gnu".into()), file_type, ..Options::default() }
}

fn compile(module: &str, options: &Options) -> Vec<u8> {
    girih::compile(module.as_bytes(), options).unwrap_or_else(|error| panic!("{error}"))
}

fn text(module: &str, features: &str) -> String {
    String::from_utf8(compile(module, &Options { features: features.into(), ..options(FileType::Assembly) })).unwrap()
}

fn section_of(bytes: &[u8], symbol: &str) -> String {
    let file = object::File::parse(bytes).unwrap();
    let index = file.symbol_by_name(symbol).unwrap().section_index().unwrap();
    file.section_by_index(index).unwrap().name().unwrap().to_owned()
}

#[test]
fn symbols_go_to_their_sections() {
    let plain = compile(LINKING, &options(FileType::Object));
    let separate =
        Options { pic: Some(true), function_sections: true, data_sections: true, ..options(FileType::Object) };
    let separate = compile(LINKING, &separate);
    for (symbol, usual, own) in [
        ("main", ".text", ".text.main"),
        ("table", ".text.table", ".text.table"),
        ("number", ".data", ".data.number"),
        ("zeros", ".bss", ".bss.zeros"),
        ("pointers", ".rodata", ".data.rel.ro.pointers"),
        ("distance", ".rodata", ".rodata.distance"),
        ("local", ".tdata", ".tdata.local"),
        ("local_zero", ".tbss", ".tbss.local_zero"),
        ("second", "list", "list"),
        ("alias", ".data", ".data.sparse"),
    ] {
        assert_eq!((&*section_of(&plain, symbol), &*section_of(&separate, symbol)), (usual, own));
    }
    let file = object::File::parse(&*plain).unwrap();
    assert_eq!(file.comdats().map(|comdat| comdat.name().unwrap()).collect::<Vec<_>>(), ["shared"]);
    assert!(file.symbol_by_name("common").unwrap().is_common() && file.symbol_by_name("absent").unwrap().is_weak());
    assert!(file.symbol_by_name("unused").is_none() && file.symbol_by_name("text").is_none());
    for section in [".rodata.str1.1", ".rodata.str2.2", ".rodata.cst8", ".init_array.200", ".eh_frame"] {
        assert!(file.section_by_name(section).is_some(), "{section}");
    }
}

#[test]
fn zeros_cost_nothing() {
    for file_type in [FileType::Assembly, FileType::Object] {
        assert!(compile("@huge = global [1099511627776 x i8] zeroinitializer", &options(file_type)).len() < 2000);
    }
}

#[test]
fn there_may_be_more_sections_than_sixteen_bits_count() {
    let module: String = (0..66_000).map(|number| format!("@v{number} = global i8 1\n")).collect();
    let bytes = compile(&module, &Options { data_sections: true, ..options(FileType::Object) });
    assert_eq!(section_of(&bytes, "v65999"), ".data.v65999");
}

#[test]
fn features_imply_each_other_both_ways() {
    let module = r#"define void @f() "target-features"="+d,+m" { ret void }
                    define void @g() "target-features"="+zba,+m" { ret void }"#;
    let shared = text(module, "");
    assert!(shared.contains(r#".attribute 5, "rv64i2p1_m2p0_zmmul1p0""#), "{shared}");
    assert!(shared.contains(".option arch, rv64i2p1_m2p0_f2p2_d2p2_zicsr2p0_zmmul1p0\n"), "{shared}");
    assert!(!text(module, "-f").contains("d2p2"));
}

#[test]
fn a_module_of_data_has_the_abi_of_its_flag() {
    let module = "@x = global i8 1\n!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"target-abi\", !\"lp64d\"}";
    let bytes = compile(module, &options(FileType::Object));
    let flags = object::File::parse(&*bytes).unwrap().flags();
    assert!(matches!(flags, FileFlags::Elf { e_flags: object::elf::EF_RISCV_FLOAT_ABI_DOUBLE, .. }), "{flags:?}");
}

#[test]
fn a_function_that_names_no_features_has_only_what_the_abi_needs() {
    let module = r#"define void @own() "target-features"="+m,+d,+zbb" { ret void }
        define double @bare(double %x, i64 %y) "target-cpu"="generic-rv64" {
          %square = mul i64 %y, %y
          %z = sitofp i64 %square to double
          ret double %z
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"target-abi", !"lp64d"}"#;
    let shown = text(module, "");
    assert!(shown.contains("fcvt.d.l fa0") && shown.contains("__muldi3"), "{shown}");
}

#[test]
fn what_cannot_be_written_is_refused() {
    for (module, file_type, cause) in [
        (r#"@"a\0Ab" = global i8 1"#, FileType::Assembly, "assembly text cannot spell"),
        (r#"@a = global i8 1, section "a\22b""#, FileType::Assembly, "assembly text cannot spell"),
        (r#"@a = global i8 1, section ".bss""#, FileType::Assembly, "holds only zeros"),
        (r#"module asm "frob""#, FileType::Object, "in the module's assembly, at `frob`: riscv has no instruction"),
        ("@a = global i16 ptrtoint (ptr @a to i16)", FileType::Object, "no relocation for an address in 2 bytes"),
        ("@a = external global i8\n@b = alias i8, ptr @a", FileType::Object, "defin"),
    ] {
        let error = girih::compile(module.as_bytes(), &options(file_type)).unwrap_err();
        assert!(error.message.contains(cause), "{module}: {error}");
    }
}

#[test]
fn threads_change_neither_the_output_nor_the_error() {
    let mut module = String::new();
    for function in 0..300 {
        writeln!(module, "define i64 @f{function}(i64 %v0) {{").unwrap();
        let length = 1 + function * 7 % 50;
        for value in 1..=length {
            writeln!(module, "  %v{value} = call i64 @f{}(i64 %v{})", value % 300, value - 1).unwrap();
        }
        let result = if function % 100 == 50 { "%absent".to_owned() } else { format!("%v{length}") };
        writeln!(module, "  ret i64 {result}\n}}").unwrap();
    }
    let with = |threads: usize, module: &str, file_type| {
        girih::compile(module.as_bytes(), &Options { threads: threads.try_into().ok(), ..options(file_type) })
    };
    let mended = module.replace("%absent", "0");
    for file_type in [FileType::Assembly, FileType::Object] {
        assert!(with(1, &mended, file_type).unwrap() == with(4, &mended, file_type).unwrap());
    }
    assert_eq!(with(4, &module, FileType::Object).unwrap_err().function.as_deref(), Some("f50"));
}

/// The header of the section that holds a symbol.
fn header_of(bytes: &[u8], symbol: &str) -> (usize, object::elf::SectionHeader64<object::Endianness>) {
    let file = object::read::elf::ElfFile64::parse(bytes).unwrap();
    let index = file.symbol_by_name(symbol).unwrap().section_index().unwrap();
    (index.0, *file.section_by_index(index).unwrap().elf_section_header())
}

#[test]
fn metadata_ties_sections_to_symbols_and_puts_words_before_functions() {
    use object::elf::{SHF_EXCLUDE, SHF_LINK_ORDER};
    let module = include_str!("objects/attached.ll");
    let options = Options { data_sections: true, ..options(FileType::Object) };
    let text = compile(module, &Options { file_type: FileType::Assembly, ..options.clone() });
    let subtarget = girih::subtarget_for(girih::TARGETS, &options).unwrap();
    for bytes in [compile(module, &options), girih::runtime::asm::assemble(&subtarget, &text).unwrap()] {
        let little = object::Endianness::Little;
        for (note, subject) in [("first_note", "first"), ("second_note", "second")] {
            let (_, header) = header_of(&bytes, note);
            assert_ne!(header.sh_flags.get(little) & u64::from(SHF_LINK_ORDER), 0);
            assert_eq!(header.sh_link.get(little) as usize, header_of(&bytes, subject).0);
        }
        assert_eq!(header_of(&bytes, "dropped").1.sh_flags.get(little), SHF_EXCLUDE.into());
        let file = object::File::parse(&*bytes).unwrap();
        let start = file.symbol_by_name("typed").unwrap().address() as usize;
        let code = file.section_by_name(".text").unwrap().data().unwrap();
        assert_eq!(code[start - 8..start], [0xfe, 0xca, 0x05, 0xc1, 7, 0, 0, 0]);
    }
}

#[test]
fn a_call_that_is_forbidden_is_an_error_if_it_can_be_reached() {
    let module = |call: &str| {
        format!("declare void @check() \"dontcall-error\"=\"too big\"\ndefine void @f() {{\n{call}\nret void\n}}")
    };
    for call in ["call void @check()", "tail call void @check()"] {
        for triple in ["riscv64", "nvptx64", "amdgcn-amd-amdhsa"] {
            let options = Options { triple: Some(triple.into()), ..Options::default() };
            let error = girih::compile(module(call).as_bytes(), &options).unwrap_err();
            assert_eq!(error.to_string(), "3:1: in function `f`: `check` must not be called: too big");
        }
    }
    let behind_a_constant = "br i1 false, label %never, label %end\nnever:\ncall void @check()\nret void\nend:";
    assert!(!text(&module(behind_a_constant), "").contains("check"));
    assert!(!text(&module("ret void\nnever:\ncall void @check()"), "").contains("check"));
}

#[test]
fn a_profile_switches_its_extensions_on() {
    let shown = text("define double @f(double %x) { %y = fadd double %x, %x\nret double %y }", "+rva23u64");
    assert!(shown.contains("fadd.d fa0, fa0, fa0") && shown.contains("_zicond1p0"), "{shown}");
}

#[test]
fn forced_atomics_load_in_line_and_update_through_sync_routines() {
    let module = "define i32 @f(ptr %p) { %x = load atomic i32, ptr %p acquire, align 4
                  %y = atomicrmw add ptr %p, i32 %x seq_cst\nret i32 %y }";
    let shown = text(module, "+forced-atomics");
    assert!(shown.contains("call __sync_val_compare_and_swap_4") && !shown.contains("__atomic"), "{shown}");
    assert!(!text(module, "+forced-atomics,+a").contains("call"));
}
