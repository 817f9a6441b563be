; llc-flags: -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx80
; The parameter ABI.

declare i32 @binary(ptr, ptr)
declare void @variadic(i32, ...)
declare void @stop() noreturn

define signext i8 @scalars(i8 signext %a, half %h, i128 %wide, { i8, i64 } %pair, {} %nothing) {
  %field = extractvalue { i8, i64 } %pair, 1
  call void (i32, ...) @variadic(i32 1, i8 %a, i64 %field, half %h, i128 %wide)
  ret i8 %a
}

define i32 @only_reads(ptr byval([4 x i32]) %p) {
  %at = getelementptr i32, ptr %p, i64 2
  %x = load i32, ptr %at
  ret i32 %x
}

define void @indirect(ptr %f, i32 %n) {
  %copy = alloca [2 x i32]
  %room = alloca i8, i32 %n, align 16
  store i32 %n, ptr %copy
  %r = call { i32, float } %f(ptr %room, ptr byval([2 x i32]) %copy)
  call void @stop()
  unreachable
}

; Its type at the call is not the one that it is declared with.
define void @mismatched() {
  call void @binary(i32 1)
  ret void
}

define void @annotated(ptr byval({ ptr, i32 }) %arguments, ptr addrspace(1) align 16 %unused, i1 %flag) {
  %out = load ptr, ptr %arguments
  store i1 %flag, ptr %out
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{ptr @annotated, !"kernel", i32 1, !"maxntidy", i32 8, !"minctasm", i32 2}
