//! What modules are refused for, and what depends on the features.

use girih::Options;

pub fn compile(module: &str, cpu: &str, features: &str) -> Result<String, String> {
    let triple = Some("nvptx64-nvidia-cuda".into());
    let options = Options { triple, cpu: Some(cpu.into()), features: features.into(), ..Options::default() };
    girih::compile(module.as_bytes(), &options)
        .map(|text| String::from_utf8(text).unwrap())
        .map_err(|error| error.to_string())
}

#[test]
fn what_ptx_cannot_say_is_refused() {
    for (module, message) in [
        ("@a = global ptr @b\n@b = global ptr @a", "`a` leads back to its own address"),
        ("@a = addrspace(3) global i32 1", "nothing initializes the space `shared`"),
        ("@a = addrspace(5) global i32 0", "can have no variables"),
        ("@a = thread_local global i32 0", "`a` is thread-local"),
        ("@s = addrspace(3) global i32 undef\n@a = global ptr addrspace(3) @s", "known only at run time"),
        ("@v = global i32 0\n@a = global <{ i8, ptr }> <{ i8 1, ptr @v }>", "not a whole, aligned pointer"),
        ("@v = global i32 0\n@a = alias i32, ptr @v", "`a` is an alias"),
        ("define ptx_kernel i32 @k() { ret i32 0 }", "a kernel cannot have a result"),
        ("declare ptx_kernel void @k()\ndefine void @f() { call void @k()\nret void }", "a kernel cannot be called"),
        ("define ptx_kernel void @k() \"nvvm.maxntid\"=\"1; exit\" { ret void }", "not one to three numbers"),
        ("define ptr @f(i32 %n) { %p = alloca i8, i32 %n\nret ptr %p }", "needs PTX 7.3 and sm_52"),
        (
            "declare i32 @__nvvm_reflect(ptr)\ndefine i32 @f(ptr %p) { %x = call i32 @__nvvm_reflect(ptr %p)\nret i32 %x }",
            "constant string",
        ),
        (
            "@t = global i64 0\n!nvvm.annotations = !{!0}\n!0 = !{ptr @t, !\"texture\", i32 1}",
            "texture is not supported",
        ),
    ] {
        let error = compile(module, "sm_80", "").unwrap_err();
        assert!(error.contains(message), "{module}\n{error}");
    }
}

#[test]
fn reflection_cuts_off_what_a_processor_lacks() {
    let module = r#"
        @question = private constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @__nvvm_reflect(ptr)
        define i32 @f(i32 %x) {
          %arch = call i32 @__nvvm_reflect(ptr @question)
          %is_new = icmp sge i32 %arch, 800
          br i1 %is_new, label %new, label %old
        new:
          %sum = call i32 @llvm.nvvm.redux.sync.add(i32 %x, i32 -1)
          ret i32 %sum
        old:
          ret i32 %arch
        }"#;
    assert!(compile(module, "sm_86", "").unwrap().contains("redux.sync.add"));
    assert!(compile(module, "sm_75", "").unwrap().contains("st.param.b32 [$L__result0], 750;"));
}

#[test]
fn a_dense_switch_has_a_table_from_ptx_6() {
    let cases: String = (0..8).map(|case| format!("i32 {case}, label %c{case} ")).collect();
    let blocks: String = (0..8).map(|case| format!("c{case}: ret i32 {}\n", case * case)).collect();
    let module =
        format!("define i32 @f(i32 %x) {{ switch i32 %x, label %other [{cases}]\n{blocks}other: ret i32 -1 }}");
    assert!(compile(&module, "sm_60", "+ptx60").unwrap().contains("brx.idx"));
    assert!(!compile(&module, "sm_60", "+ptx50").unwrap().contains("brx.idx"));
}

#[test]
fn a_grid_constant_is_copied_only_where_it_has_no_generic_address() {
    let module = r#"declare void @use(ptr)
        define ptx_kernel void @k(ptr byval([4 x i32]) "nvvm.grid_constant" %p) { call void @use(ptr %p)
        ret void }"#;
    let (new, old) = (compile(module, "sm_70", "+ptx77").unwrap(), compile(module, "sm_70", "+ptx76").unwrap());
    assert!(new.contains("cvta.param") && !new.contains(".local"), "{new}");
    assert!(old.contains("cvta.local") && !old.contains("cvta.param"), "{old}");
}
