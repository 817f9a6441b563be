; llc-flags: -mtriple=riscv64-linux-gnu -mattr=+m,+relax -relocation-model=pic
; Landing pads and their tables, and inline assembly that jumps.

@int = external constant ptr
declare i32 @work(i32)
declare i32 @personality(...)

define i32 @catches(i32 %x) personality ptr @personality {
entry:
  %first = invoke i32 @work(i32 %x) to label %again unwind label %pad
again:
  %second = invoke i32 @work(i32 %first) to label %done unwind label %pad
done:
  ret i32 %second
pad:
  %known = phi i32 [ %x, %entry ], [ %first, %again ]
  %landed = landingpad { ptr, i32 } cleanup catch ptr @int filter [0 x ptr] zeroinitializer
  %selector = extractvalue { ptr, i32 } %landed, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @int)
  %matches = icmp eq i32 %selector, %wanted
  br i1 %matches, label %caught, label %onward
caught:
  ret i32 %known
onward:
  resume { ptr, i32 } %landed
}

define i64 @jumps(i64 %x) nounwind {
  %y = callbr i64 asm "addi $0, $1, 1; beqz $0, ${2:l}", "=r,r,!i"(i64 %x) to label %next [label %away]
next:
  ret i64 %y
away:
  %z = mul i64 %y, %x
  ret i64 %z
}
