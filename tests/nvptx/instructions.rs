//! Which instructions an operation becomes, where its flags, its function or the processor decide that.

use crate::modules::compile;

/// The mnemonics of a function that returns `%r`, apart from those that move parameters, or the error.
fn mnemonics(cpu: &str, attributes: &str, ty: &str, body: &str) -> Result<String, String> {
    let module = format!(
        "define {ty} @f({ty} %a, {ty} %b, ptr addrspace(1) %p) {attributes} {{\n{body}\nret {ty} %r\n}}\n!0 = !{{}}"
    );
    let text = compile(&module, cpu, "")?;
    let statements = text.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
    let words = statements.filter_map(|line| line.trim().split([' ', '\t', ';']).next());
    Ok(words.filter(|word| !word.contains(".param") && *word != "ret").collect::<Vec<_>>().join(" "))
}

#[test]
fn floats_are_fused_approximated_and_flushed_only_with_leave() {
    const FLUSH: &str = "\"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\"";
    for (attributes, ty, body, expected) in [
        ("", "float", "%x = fmul float %a, %b\n%r = fadd contract float %x, %a", "mul.rn.f32 add.f32"),
        ("", "float", "%x = fmul contract float %a, %b\n%r = fadd contract float %x, %a", "fma.rn.f32"),
        ("", "float", "%r = fdiv float %a, %b", "div.rn.f32"),
        ("", "float", "%r = fdiv afn float %a, %b", "div.approx.f32"),
        ("", "<2 x half>", "%r = fadd <2 x half> %a, %b", "add.rn.f16x2"),
        ("", "<2 x float>", "%r = fadd contract <2 x float> %a, %b", "add.f32 add.f32"),
        (FLUSH, "float", "%r = fadd float %a, %b", "add.rn.ftz.f32"),
        (FLUSH, "double", "%r = fadd double %a, %b", "add.rn.f64"),
        (FLUSH, "float", "%r = call float @llvm.nvvm.add.rz.f(float %a, float %b)", "add.rz.f32"),
    ] {
        assert_eq!(mnemonics("sm_80", attributes, ty, body).as_deref(), Ok(expected), "{body}");
    }
}

#[test]
fn accesses_keep_what_qualifies_them() {
    let update = |rest: &str| format!("%r = atomicrmw add ptr addrspace(1) %p, i32 %a {rest}");
    let load = |kind: &str, rest: &str| format!("%r = load {kind} i32, ptr addrspace(1) %p{rest}");
    for (cpu, body, expected) in [
        ("sm_80", update("syncscope(\"block\") release"), "atom.release.cta.global.add.u32"),
        ("sm_80", update("seq_cst"), "fence.sc.sys atom.acquire.sys.global.add.u32"),
        ("sm_80", update("syncscope(\"cluster\") monotonic"), "atom.relaxed.gpu.global.add.u32"),
        ("sm_90", update("syncscope(\"cluster\") monotonic"), "atom.relaxed.cluster.global.add.u32"),
        ("sm_60", update("syncscope(\"device\") acq_rel"), "membar.gl atom.gpu.global.add.u32 membar.gl"),
        ("sm_80", load("atomic", " acquire, align 4"), "ld.acquire.sys.global.b32"),
        ("sm_50", load("atomic", " acquire, align 4"), "ld.volatile.global.b32 membar.sys"),
        ("sm_80", load("volatile", ""), "ld.volatile.global.b32"),
        ("sm_80", load("", ", !invariant.load !0"), "ld.global.nc.b32"),
    ] {
        assert_eq!(mnemonics(cpu, "", "i32", &body).as_deref(), Ok(expected), "{body} on {cpu}");
    }
}

#[test]
fn a_refusal_names_the_remedy() {
    for (cpu, ty, call, words) in [
        ("sm_80", "float", "llvm.sin.f32(float %a)", "libdevice"),
        ("sm_75", "i32", "llvm.nvvm.redux.sync.add(i32 %a, i32 %b)", "it needs sm_80"),
        ("sm_80", "i32", "llvm.nvvm.txq.width(i64 0)", "textures"),
    ] {
        let error = mnemonics(cpu, "", ty, &format!("%r = call {ty} @{call}")).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_processor_takes_the_first_version_that_knows_it() {
    for (cpu, features, expected) in [
        ("sm_35", "", Ok(".version 3.2")),
        ("sm_50", "", Ok(".version 4.0")),
        ("sm_88", "", Ok(".version 9.0")),
        ("sm_89", "", Ok(".version 7.8")),
        ("sm_90a", "", Ok(".version 8.0")),
        ("sm_120f", "", Ok(".version 8.8")),
        ("sm_80", "+ptx78", Ok(".version 7.8")),
        ("sm_80", "+ptx65", Err("sm_80 needs PTX 7.0")),
    ] {
        match (compile("define void @f() { ret void }", cpu, features), expected) {
            (Ok(text), Ok(words)) | (Err(text), Err(words)) => assert!(text.contains(words), "{cpu}: {text}"),
            (found, _) => panic!("{cpu} {features}: {found:?}"),
        }
    }
}

#[test]
fn inline_ptx_sees_two_words_as_one_register() {
    let module = "define i128 @f(i128 %x, i128 %y) {
        %r = call i128 asm \"op $0, $1, $2;\", \"=q,q,0\"(i128 %x, i128 %y)
        ret i128 %r
    }";
    let text = compile(module, "sm_90", "+ptx83").unwrap();
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| line.contains("joined")).collect();
    let [other, result] = [0, 1].map(|at| lines[at].strip_prefix(".reg .b128 ").unwrap().trim_end_matches(';'));
    assert!(lines[2].starts_with(&format!("mov.b128 {other}, {{%rd")), "{text}");
    assert!(lines[3].starts_with(&format!("mov.b128 {result}, {{%rd")), "{text}");
    assert_eq!(lines[4], format!("op {result}, {other}, {result};"));
    assert!(lines[5].starts_with("mov.b128 {%rd") && lines[5].ends_with(&format!("}}, {result};")), "{text}");
    assert!(compile(module, "sm_90", "+ptx82").unwrap_err().contains("these features have no such constraint"));
}
