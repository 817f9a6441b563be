; llc-flags: -mtriple=riscv32 -mattr=+m
; What attributes and features do to a frame.

declare void @use(ptr)

define void @handler() nounwind "interrupt"="machine" {
  %room = alloca [5000 x i8]
  store volatile i8 1, ptr %room
  ret void
}

define void @calling_handler() nounwind "interrupt"="supervisor" {
  tail call void @use(ptr null)
  ret void
}

define void @bare() naked nounwind "frame-pointer"="all" {
  call void asm sideeffect "j use", "~{s1}"()
  unreachable
}

define void @guarded() nounwind ssp {
  %buffer = alloca [8 x i8]
  call void @use(ptr %buffer)
  ret void
}

define void @too_small_to_guard() nounwind ssp {
  %number = alloca i32
  call void @use(ptr %number)
  ret void
}

define void @probed() "probe-stack"="inline-asm" {
  %room = alloca [10000 x i8]
  call void @use(ptr %room)
  ret void
}

define ptr @shared(ptr %p) "target-features"="+save-restore" {
  %local = alloca i32
  call void @use(ptr %local)
  ret ptr %p
}

define i32 @smallest(i32 %x) nounwind minsize {
  %quotient = udiv i32 %x, 7
  ret i32 %quotient
}

define i32 @register_variable(i32 %x) nounwind {
  %old = call i32 @llvm.read_register.i32(metadata !0)
  call void @llvm.write_register.i32(metadata !0, i32 %x)
  ret i32 %old
}

!0 = !{!"gp"}
