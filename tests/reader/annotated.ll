; Metadata that matters, among debug information that does not. After an edit:
;   llvm-as annotated.ll -o annotated.bc
;   llvm-as annotated.ll -bitcode-mdindex-threshold=0 -o indexed.bc
source_filename = "annotated.c"
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

$shared = comdat any

@name = private unnamed_addr constant [5 x i8] c"name\00", align 1
@counter = global i32 0, align 4, !dbg !20
@table = constant { ptr, [2 x i16], i128 } { ptr getelementptr (i8, ptr @name, i64 2), [2 x i16] [i16 1, i16 -1], i128 -18446744073709551617 }, section ".table", align 16
@other = alias i32, ptr @counter

declare void @rare(ptr, ...)
declare void @usual(ptr byval([3 x i64]), i8 signext)

; These two share their weights, which are therefore the module's.
define i32 @first(i32 signext range(i32 0, 9) %x) #0 !dbg !10 {
  %zero = icmp eq i32 %x, 0, !dbg !13
    #dbg_value(i32 %x, !12, !DIExpression(), !13)
  br i1 %zero, label %cold, label %warm, !dbg !13, !prof !4
cold:
  call void (ptr, ...) @rare(ptr @name, double 1.5), !dbg !13
  ret i32 1
warm:
  %old = load i32, ptr @counter, align 4, !range !6
    #dbg_value(!DIArgList(i32 %x, i32 %old), !12, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !13)
  call void @usual(ptr byval([3 x i64]) @table, i8 signext -1), !dbg !13
  ret i32 %old
}

define linkonce_odr i32 @second(i1 %test, ptr %p) #0 comdat($shared) {
  br i1 %test, label %cold, label %warm, !prof !4
cold:
  %pair = cmpxchg ptr %p, i32 1, i32 2 acq_rel monotonic, align 4
  %found = extractvalue { i32, i1 } %pair, 0
  ret i32 %found
warm:
  %old = atomicrmw add ptr %p, i32 3 syncscope("singlethread") seq_cst, align 4
  ret i32 %old
}

; Its weights and the condition of its comparison are its own.
define i64 @third(i64 %n, double %d) #0 strictfp {
entry:
  %slot = alloca i64, align 8
  br label %loop
done:
  %less = call i1 @llvm.experimental.constrained.fcmp.f64(double %d, double 2.0, metadata !"ole", metadata !"fpexcept.strict") strictfp
  %result = select i1 %less, i64 %next, i64 %n
  ret i64 %result
rare:
  store volatile i64 %next, ptr %slot, align 8
  indirectbr ptr blockaddress(@third, %done), [label %done]
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw i64 %i, %n
  switch i64 %next, label %loop [ i64 7, label %rare
                                  i64 -9, label %done ], !prof !5
}

attributes #0 = { nounwind "target-features"="+m,+a,+f,+d" }

!llvm.dbg.cu = !{!7}
!llvm.module.flags = !{!0, !1, !2}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
!4 = !{!"branch_weights", !"expected", i32 1, i32 2000}
!5 = !{!"branch_weights", i32 900, i32 1, i32 50}
!6 = !{i32 0, i32 100}
!7 = distinct !DICompileUnit(language: DW_LANG_C11, file: !8, emissionKind: FullDebug, globals: !{!20})
!8 = !DIFile(filename: "annotated.c", directory: "")
!9 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!10 = distinct !DISubprogram(name: "first", file: !8, line: 1, type: !11, spFlags: DISPFlagDefinition, unit: !7)
!11 = !DISubroutineType(types: !{!9, !9})
!12 = !DILocalVariable(name: "x", arg: 1, scope: !10, file: !8, line: 1, type: !9)
!13 = !DILocation(line: 2, column: 3, scope: !10)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "counter", scope: !7, file: !8, line: 9, type: !9, isDefinition: true)
