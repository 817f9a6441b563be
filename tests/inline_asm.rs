//! The constraints and escapes of inline assembly.
#![cfg(feature = "riscv")]

use girih::{FileType, Options};

const PARAMETERS: &str = "i32 %w, i64 %l, ptr %p, float %f, double %d, i8 %b, <2 x i16> %v";

/// Compiles a function whose third line begins this body.
fn compile(variant: &str, body: &str, file_type: FileType) -> Result<String, girih::Error> {
    let (triple, features) = variant.split_once(':').unwrap_or((variant, ""));
    let options = Options { triple: Some(triple.into()), features: features.into(), file_type, ..Options::default() };
    let module =
        format!("@g = global [4 x i32] zeroinitializer\ndefine void @test({PARAMETERS}) {{\n{body}\nret void\n}}");
    girih::compile(module.as_bytes(), &options).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The text of each statement.
fn statements(variant: &str, body: &str) -> Vec<String> {
    let text = compile(variant, body, FileType::Assembly).unwrap();
    text.split("#APP").skip(1).map(|rest| rest.split("#NO_APP").next().unwrap().trim().to_owned()).collect()
}

fn words(variant: &str, body: &str) -> Vec<String> {
    statements(variant, body)[0].split(' ').map(str::to_owned).collect()
}

#[test]
fn constants_and_escapes_are_written_into_the_text() {
    for (call, expected) in [
        (r#""$0 $1 $2 $3", "i,I,J,K"(i8 -3, i32 2047, i32 0, i32 31)"#, "-3 2047 0 31"),
        (r#""$0 ${1:c} ${1:n}", "n,ri"(i1 true, i64 5)"#, "1 5 -5"),
        (r#""$0 $1 $2", "s,S,X"(ptr @g, ptr getelementptr (i8, ptr @g, i64 8), ptr @test)"#, "g g+8 test"),
        (r#""${0:z} ${1:z} add${1:i} add${2:i} ${2:z}", "rJ,rI,{a3}"(i32 0, i32 1, i32 %w)"#, "zero 1 addi add a3"),
        (r#""${0:N} ${1:N} $1", "{X11},{f10_d}"(i64 %l, double %d)"#, "11 10 fa0"),
        (r#""$$ $(a$|b$) ${:private}x ${:comment}", ""()"#, "$ a .Lx #"),
        (r#""$0 $1", "*m,*A"(ptr elementtype(i8) %p, ptr elementtype(i8) %p)"#, "0(a2) 0(a2)"),
        (r#""$0 $1", "I|{t0},n|{t1}"(i32 %w, i32 7)"#, "t0 t1"),
    ] {
        assert_eq!(statements("riscv64:+d", &format!("call void asm {call}")), [expected]);
    }
}

#[test]
fn each_statement_has_its_own_number() {
    let call = "call void asm sideeffect \"${:uid} ${:uid}\", \"\"()\n";
    let [first, second] = &statements("riscv64", &call.repeat(2))[..] else { panic!("there are two statements") };
    assert_ne!(first, second);
    assert!(first.split_once(' ').is_some_and(|(left, right)| left == right && left.parse::<u32>().is_ok()));
}

#[test]
fn ties_and_early_clobbers_are_respected() {
    let tied = words("riscv64", r#"call i64 asm "$0 $1", "=r,0"(i64 %l)"#);
    assert_eq!(tied[0], tied[1]);
    let early = words("riscv64", r#"call i64 asm "$0 $1", "=&r,r"(i64 %l)"#);
    assert_ne!(early[0], early[1]);
    let both = words("riscv64", r#"call i64 asm "$0 $1 $2", "=&r,0,r"(i64 %l, i64 %l)"#);
    assert!(both[0] == both[1] && both[0] != both[2], "{both:?}");
    assert_ne!(words("riscv64", r#"call void asm "$0", "r,~{a1}"(i64 %l)"#), ["a1"]);
}

#[test]
fn clobbered_registers_are_saved() {
    let body = r#"call void asm "nop", "~{fp},~{x1},~{x0},~{sp},~{F9_D},~{vl},~{cc},~{memory}"()"#;
    let text = compile("riscv64:+d", body, FileType::Assembly).unwrap();
    assert!(["sd s0,", "sd ra,", "fsd fs1,"].iter().all(|save| text.contains(save)), "{text}");
}

#[test]
fn an_indirect_output_with_a_tied_input_is_stored() {
    let body = r#"call void asm "$0", "=*r|m,0|0"(ptr elementtype(i8) %p, i8 %b)"#;
    let text = compile("riscv64", body, FileType::Assembly).unwrap();
    assert!(text.contains(&format!("sb {}, 0(a2)", statements("riscv64", body)[0])), "{text}");
}

#[test]
fn a_pair_is_even_and_avoids_named_registers() {
    assert_eq!(words("riscv32", r#"call i64 asm "$0 $1", "=R,R,~{a1}"(i64 %l)"#), ["a2", "a4"]);
}

#[test]
fn blank_statements_take_every_type_in_objects() {
    for variant in ["riscv32", "riscv32:+f", "riscv64:+d,+c"] {
        for parameter in PARAMETERS.split(", ") {
            let ty = parameter.rsplit_once(' ').unwrap().0;
            let floats = ["=f,0", "=^cf,f"].into_iter().filter(|_| variant.contains("+d"));
            for constraints in ["=r,0", "=&r,rm", "=^cr,m", "={a4},{t0}", "=R,0", "=X,X"].into_iter().chain(floats) {
                let body = format!("%r = call {ty} asm \"\", \"{constraints}\"({parameter})\nstore {ty} %r, ptr @g");
                let outcome = compile(variant, &body, FileType::Object);
                assert!(outcome.is_ok(), "{variant}: {body}: {outcome:?}");
            }
        }
    }
}

#[test]
fn what_is_impossible_is_a_located_error() {
    for (call, expected) in [
        (r#"void asm "", "I"(i32 2048)"#, "from -2048 to 2047"),
        (r#"void asm "", "i"(i32 %w)"#, "has to be a constant"),
        (r#"void asm "", "s"(i32 1)"#, "has to be a symbol"),
        (r#"void asm "", "f"(double %d)"#, "no such register holds"),
        (r#"void asm "", "q"(i32 %w)"#, "no such constraint"),
        (r#"void asm "", "{y3}"(i32 %w)"#, "no register `y3`"),
        (r#"void asm "", "{t6}"(i64 %l)"#, "no such register holds"),
        (r#"void asm "", "{a0},{a0}"(i32 %w, ptr %p)"#, "cannot all have registers"),
        (r#"void asm "", "0"(i32 %w)"#, "does not tie"),
        (r#"void asm "", "r,r"(i32 %w)"#, "the number of arguments is 1"),
        (r#"void asm "", "*m"(i8 %b)"#, "has to be a pointer"),
        (r#"void asm "", "{a0"(i32 %w)"#, "malformed"),
        (r#"i32 asm "", ""()"#, "the number of results is 1"),
        (r#"i32 asm "", "=m"()"#, "or else indirect"),
        (r#"i32 asm "", "=r,0,0"(i32 %w, i32 %w)"#, "two inputs"),
        (r#"void asm "$1", "r"(i32 %w)"#, "no operand `1`"),
        (r#"void asm "${0:q}", "r"(i32 %w)"#, "no operand modifier `q`"),
        (r#"void asm "${0:n}", "r"(i32 %w)"#, "does not apply"),
        (r#"void asm "a$", ""()"#, "write `$$`"),
        (r#"void asm "${0", ""()"#, "has no `}`"),
        (r#"void asm "$(a", ""()"#, "has no `$)`"),
    ] {
        let report = compile("riscv32:+f", &format!("call {call}"), FileType::Assembly).unwrap_err().report("in.ll");
        assert!(report.contains(expected) && report.contains("in.ll:3:"), "{call}: {report}");
    }
}

fn compile_object(module: &str) -> Result<Vec<u8>, String> {
    let file_type = girih::runtime::emit::FileType::Object;
    let options = girih::Options { triple: Some("riscv64".into()), file_type, ..Default::default() };
    girih::compile(module.as_bytes(), &options).map_err(|error| error.to_string())
}

#[test]
fn statements_share_macros_labels_and_symbols_in_an_object() {
    use object::{Object, ObjectSection, ObjectSymbol};
    let bytes = compile_object(
        r#"module asm ".macro twice; nop; nop; .endm; helper: ret"
        declare void @helper()
        define void @first() { call void asm sideeffect "again: twice", ""()  ret void }
        define void @plain() { tail call void @helper()  ret void }
        define void @second() { call void asm sideeffect "j again", ""()  ret void }"#,
    );
    let bytes = bytes.unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let place = |name| file.symbol_by_name(name).map(|it| (it.address(), it.size(), it.is_global())).unwrap();
    let expected = [(0, 0, false), (4, 12, true), (16, 8, true), (24, 8, true)];
    assert_eq!(["helper", "first", "plain", "second"].map(place), expected);
    assert_eq!(file.section_by_name(".text").unwrap().data().unwrap()[24..28], 0xfedf_f06f_u32.to_le_bytes());
}

#[test]
fn an_error_in_an_object_has_the_place_of_its_statement() {
    for (body, expected) in [
        (r#"call void asm "nop; frob", ""()"#, "in inline assembly, at `nop; frob`: riscv has no instruction `frob`"),
        (r#"call void asm "j 1f", ""()"#, "in inline assembly, at `j 1f`: the label `1f` is not defined"),
        (r#"call void asm "j ${0:l}", "!i"()"#, "the number of labels is 0, but the constraints are for 1"),
        (r#"call void asm "f:", ""()"#, "in inline assembly, at `f:`: this symbol is already defined"),
        (r#"call i64 @llvm.read_register.i64(metadata !{!"a0"})"#, "`a0` is used as a variable, but is not reserved"),
    ] {
        let error = compile_object(&format!("define void @f() {{\n  {body}\n  ret void\n}}")).unwrap_err();
        assert!(error.starts_with("2:3: ") && error.ends_with(expected), "{error}");
    }
}
