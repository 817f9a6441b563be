; llc-flags: -mtriple=riscv64-linux-gnu -mattr=+m,+a,+d,+zba,+zbb,+zbs,+zicond
; Trees that an extension has one instruction for.

define ptr @scaled(ptr %p, i32 %index) nounwind {
  %wide = zext i32 %index to i64
  %at = getelementptr i64, ptr %p, i64 %wide
  ret ptr %at
}

define signext i32 @rotated(i32 %x) nounwind {
  %r = call i32 @llvm.fshl.i32(i32 %x, i32 %x, i32 5)
  ret i32 %r
}

define i64 @cleared(i64 %x, i64 %n) nounwind {
  %bit = shl i64 1, %n
  %mask = xor i64 %bit, -1
  %r = and i64 %mask, %x
  ret i64 %r
}

define i64 @chosen(i64 %c, i64 %x, i64 %y) nounwind {
  %test = icmp ne i64 %c, 0
  %r = select i1 %test, i64 %x, i64 %y
  ret i64 %r
}
