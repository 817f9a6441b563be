; Every instruction, and every kind of constant and symbol. Braces in a comment mean nothing: } {
; After an edit: llvm-as sample.ll -o sample.bc
source_filename = "sample.c"
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

module asm "nop"

%outer = type { i8, %inner, [2 x i16] }
%inner = type <{ i8, i32 }>

$shared = comdat any

@text = private unnamed_addr constant [6 x i8] c"a;}\22\FF\00", align 1
@record = dso_local global %outer { i8 -1, %inner <{ i8 2, i32 258 }>, [2 x i16] [i16 0, i16 7] }, align 4
@wide = internal global { i128, fp128, half, i24 } { i128 -18446744073709551617, fp128 0xL00000000000000013FFF000000000000, half 1.5, i24 -1 }, align 16
@bits = hidden global <5 x i3> <i3 1, i3 2, i3 3, i3 4, i3 5>, section ".bits", align 2
@sparse = weak global { i8, [1000 x i8], i8 } { i8 1, [1000 x i8] zeroinitializer, i8 2 }, comdat($shared), align 1
@table = constant { ptr, ptr, i32 } { ptr getelementptr (i8, ptr @record, i64 6), ptr blockaddress(@control, %late), i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @table to i64)) to i32) }, align 8
@"名前" = external thread_local(initialexec) global i32, align 4
@0 = internal global double -2.5, align 8
@llvm.used = appending global [1 x ptr] [ptr @wide], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 7, ptr @outside, ptr null }]

@first = alias i8, getelementptr (i8, ptr @record, i64 1)
@second = alias i8, getelementptr (i8, ptr @first, i64 2)
@chosen = ifunc void (), ptr @addresses

declare extern_weak void @outside()
declare signext i8 @variadic(i16 zeroext, ...)
declare i32 @setjmp(ptr) returns_twice

define i32 @arithmetic(i32 signext %x, i8 %y, float %f, <2 x i32> %v) #0 {
  %1 = add nuw nsw i32 %x, -5
  %2 = sdiv exact i32 %1, 4
  %3 = zext nneg i8 %y to i32
  %4 = or disjoint i32 %2, %3
  %5 = fmul fast float %f, 0x3FB99999A0000000
  %6 = fneg nnan float %5
  %7 = fcmp ult float %6, 0.0
  %8 = fcmp true float %6, %f
  %9 = select i1 %7, i1 %8, i1 undef
  %10 = freeze i1 %9
  %11 = shl <2 x i32> %v, splat (i32 3)
  %12 = shufflevector <2 x i32> %11, <2 x i32> <i32 1, i32 poison>, <3 x i32> <i32 3, i32 poison, i32 0>
  %13 = insertelement <3 x i32> %12, i32 %4, i8 %y
  %14 = extractelement <3 x i32> %13, i64 2
  %15 = sext i32 %14 to i128
  %16 = icmp samesign ult i128 %15, 18446744073709551615
  %17 = bitcast <2 x i32> %v to double
  %18 = fptosi double %17 to i32
  ret i32 %18
}

define ptr @addresses(ptr %p, i32 %i, <2 x i16> %lanes) {
  %local = alloca %outer, i32 3, align 8
  %field = getelementptr inbounds %outer, ptr %p, i32 %i, i32 2, i64 1
  %many = getelementptr i64, ptr %local, <2 x i16> %lanes
  %number = ptrtoint ptr %field to i32
  %back = inttoptr i32 %number to ptr
  %grown = alloca i32, i32 %i, align 4
  %whole = load volatile %inner, ptr %grown, align 4
  %changed = insertvalue %inner %whole, i32 %i, 1
  store %inner %changed, ptr getelementptr (i8, ptr @record, i64 1), align 1
  store i32 ptrtoint (ptr @text to i32), ptr %back, align 4
  %seen = load atomic i32, ptr %p syncscope("singlethread") acquire, align 4
  store atomic i32 %seen, ptr %p unordered, align 4
  %pair = cmpxchg weak ptr %p, i32 %seen, i32 0 release acquire, align 4
  %won = extractvalue { i32, i1 } %pair, 1
  %old = atomicrmw volatile umax ptr %p, i64 9 seq_cst, align 8
  fence acq_rel
  %result = select i1 %won, ptr %field, ptr null
  ret ptr %result
}

define { i32, i1 } @calls(ptr byval(%outer) align 4 %copy, double %d, ...) {
  %list = alloca ptr, align 8
  call void @llvm.va_start.p0(ptr %list)
  %next = va_arg ptr %list, i32
  %small = tail call i8 (i16, ...) @variadic(i16 1, { i8, double } { i8 1, double 2.0 })
  %again = call i32 @setjmp(ptr nonnull %copy)
  call fastcc void %copy(ptr sret(i64) %list)
  %out = call { i32, i64 } asm sideeffect "} \22", "=r,=r,r"(i32 %next)
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %list, ptr align 2 %copy, i64 8, i1 true)
  call void @llvm.assume(i1 true) [ "align"(ptr %copy, i64 4) ]
  %split = call { double, i32 } @llvm.frexp.f64.i32(double %d)
  %sum = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %next, i32 %again)
  ret { i32, i1 } %sum
}

define i1 @strict(double %d) strictfp {
  %sum = call double @llvm.experimental.constrained.fadd.f64(double %d, double %d, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %root = call double @llvm.experimental.constrained.sqrt.f64(double %sum, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %less = call i1 @llvm.experimental.constrained.fcmp.f64(double %root, double %d, metadata !"ole", metadata !"fpexcept.strict") strictfp
  ret i1 %less
}

define internal i32 @control(i32 %x, ptr %target) comdat($shared) {
entry:
  switch i32 %x, label %late [ i32 1, label %join
                               i32 -1, label %join ], !prof !2
early:
  %part = extractvalue { i32, i32 } %both, 1
  %sum = add i32 %part, %defined
  %same = icmp eq ptr %target, blockaddress(@control, %never)
  br i1 %same, label %join, label %never, !prof !3
late:
  %defined = mul i32 %x, %x
  %both = insertvalue { i32, i32 } zeroinitializer, i32 %defined, 1
  indirectbr ptr %target, [label %early, label %never]
join:
  %merged = phi { i32, i32 } [ { i32 1, i32 2 }, %entry ], [ { i32 1, i32 2 }, %entry ], [ %both, %early ]
  %vector = phi <2 x i8> [ <i8 1, i8 2>, %entry ], [ <i8 1, i8 2>, %entry ], [ zeroinitializer, %early ]
  %answer = extractvalue { i32, i32 } %merged, 0
  ret i32 %answer
never:
  unreachable
}

attributes #0 = { nounwind optsize memory(none) "frame-pointer"="non-leaf" "target-features"="+m" "of-a-front-end" }

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 1, !"target-abi", !"lp64d"}
!2 = !{!"branch_weights", i32 5, i32 6, i32 7}
!3 = !{!"branch_weights", !"expected", i32 2000, i32 1}
