//! Witnesses of the ops that pass control on or give an address, which are more than one instruction.

use girih_tables::{IntrinsicMeaning, Op, Reach, Type};

use super::{Code, Operand, Writer};

const TWICE: &str = "define i32 @twice(i32 %x) noinline {
  %y = add i32 %x, %x
  ret i32 %y
}
";
const JUMP: &str = "define i32 @jump(i1 %x) noinline {
  %to = select i1 %x, ptr blockaddress(@jump, %yes), ptr blockaddress(@jump, %no)
  indirectbr ptr %to, [label %yes, label %no]
yes:
  ret i32 1
no:
  ret i32 2
}
";
const VARIADIC: &str = "declare void @llvm.va_start.p0(ptr)
define TYPE @second(i32 %fixed, ...) noinline {
  %list = alloca ptr, addrspace(0)
  call void @llvm.va_start.p0(ptr %list)
  %first = va_arg ptr %list, i32
  %x = va_arg ptr %list, TYPE
  ret TYPE %x
}
";
const COPIED: &str = "  %copy = alloca ptr, addrspace(0)
  call void @llvm.va_copy.p0(ptr %copy, ptr %list)
  %x = va_arg ptr %copy";
const ROLLED: &str = "  br label %before
before:
  br label %turn
turn:
  %count = phi i32 [ 0, %before ], [ %result, %turn ]
  %result = add i32 %count, 1
  %again = icmp ult i32 %result, 3
  br i1 %again, label %turn, label %after, !llvm.loop !0
after:
";
const SAVED: &str = "  %before = call ptr @llvm.stacksave()
  call void @llvm.stackrestore(ptr %before)
  %after = call ptr @llvm.stacksave()
  %same = icmp eq ptr %before, %after
  %result = zext i1 %same to i32
";

impl Writer<'_> {
    /// The code for such an op. It leaves an `i32` that tells what happened.
    pub(super) fn control(&mut self, operands: &[Operand]) -> Option<Code> {
        let first = operands.first().map_or("", |operand| &operand.value);
        let arms = |names: &[&str]| {
            let blocks: String = names.iter().map(|name| format!("{name}:\n  br label %join\n")).collect();
            let incoming: Vec<_> = (1..).zip(names).map(|(index, name)| format!("[ {index}, %{name} ]")).collect();
            format!("{blocks}join:\n  %result = phi i32 {}\n", incoming.join(", "))
        };
        let through = |pointer: &str| {
            format!("  store volatile i32 %x, ptr {pointer}\n  %result = load volatile i32, ptr {pointer}\n")
        };
        let (lines, globals) = match self.example.op {
            Op::BR | Op::RET => (format!("  br label %next\n{}", arms(&["next"])), ""),
            _ if self.op.name == "keep_rolled" => {
                (ROLLED.to_owned(), "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.disable\"}\n")
            }
            Op::BRCOND => (format!("  br i1 {first}, label %yes, label %no\n{}", arms(&["yes", "no"])), ""),
            Op::BR_TABLE => {
                let names = ["other", "a", "b", "c", "d", "e", "f", "g", "h"];
                let cases: String =
                    (0..).zip(&names[1..]).map(|(at, name)| format!(" i32 {at}, label %{name}")).collect();
                (
                    format!(
                        "  switch i32 {}, label %other [{cases} ]\n{}",
                        self.input("x", Type::I32).value,
                        arms(&names)
                    ),
                    "",
                )
            }
            Op::INDIRECT_BR => (format!("  %result = call i32 @jump(i1 {})\n", self.input("x", Type::I1).value), JUMP),
            Op::CALL => (format!("  %result = call i32 @twice(i32 {})\n", self.input("x", Type::I32).value), TWICE),
            Op::CALL_INDIRECT => {
                let x = self.input("x", Type::I32).value;
                let stored =
                    format!("  store volatile ptr @twice, ptr {first}\n  %callee = load volatile ptr, ptr {first}\n");
                (
                    format!("{stored}  %result = call i32 %callee(i32 {x})\n  store volatile ptr null, ptr {first}\n"),
                    TWICE,
                )
            }
            Op::SLOT => {
                self.input("x", Type::I32);
                (format!("  %slot = alloca i32, addrspace(0)\n{}", through("%slot")), "")
            }
            Op::DYNAMIC_ALLOCA => {
                self.input("x", Type::I32);
                let count = "  %low = and i32 %x, 15\n  %count = add i32 %low, 1\n";
                let alignment = 4 << self.rng.u32(..6);
                (
                    format!(
                        "{count}  %slot = alloca i32, i32 %count, align {alignment}, addrspace(0)\n{}",
                        through("%slot")
                    ),
                    "",
                )
            }
            Op::ADDRESS => {
                self.input("x", Type::I32);
                let reach = self.example.attributes[0].map_or(Reach::Absolute, |value| Reach::ALL[usize::from(value)]);
                return Some(Code { lines: through("@variable"), globals: variable(reach) });
            }
            Op::VA_START => return Some(self.variadic(Type::I32)),
            _ if self.op.name == "va_copy" => {
                let Code { lines, globals } = self.variadic(Type::I32);
                return Some(Code { lines, globals: globals.replace("  %x = va_arg ptr %list", COPIED) });
            }
            Op::STACK_POINTER | Op::SET_STACK_POINTER => {
                // A target that gives the intrinsic an op of its own does so to take a generic pointer.
                let own = IntrinsicMeaning::Op(Op::STACK_POINTER);
                let is_plain = self.catalog.tables.intrinsics.iter().any(|intrinsic| intrinsic.meaning == own);
                (if is_plain { SAVED.replace("ptr", &self.stack_pointer()) } else { SAVED.to_owned() }, "")
            }
            _ if self.op.name == "set_rounding" => {
                let set = |mode| format!("  call void @llvm.set.rounding(i32 {mode})\n");
                (format!("{}  %result = call i32 @llvm.get.rounding()\n{}", set(self.rng.u8(..4)), set(1)), "")
            }
            _ => return None,
        };
        Some(Code { lines, globals: globals.to_owned() })
    }

    /// Passes a value as the second variadic argument, and gets it back.
    pub(super) fn variadic(&mut self, ty: Type) -> Code {
        let x = self.input("x", ty).value;
        let lines = format!("  %result = call {ty} (i32, ...) @second(i32 0, i32 1, {ty} {x})\n");
        Code { lines, globals: VARIADIC.replace("TYPE", &ty.to_string()) }
    }
}

/// A variable that code reaches in a given way.
fn variable(reach: Reach) -> String {
    let (words, is_pic) = match reach {
        Reach::Absolute => ("dso_local", false),
        Reach::Relative => ("dso_local", true),
        Reach::Got => ("", true),
        Reach::LocalExec => ("thread_local(localexec)", false),
        Reach::InitialExec => ("thread_local(initialexec)", true),
        Reach::Dynamic => ("thread_local", true),
    };
    let flags = if is_pic { "!llvm.module.flags = !{!0}\n!0 = !{i32 8, !\"PIC Level\", i32 2}\n" } else { "" };
    format!("@variable = {words} global i32 0\n{flags}")
}
