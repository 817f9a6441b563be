; llc-flags: -mtriple=riscv64-linux-gnu -mattr=+m,+a,+d -relocation-model=pic
; Each way to make a constant or an address, and division by a constant.

@near = internal global [4 x i64] zeroinitializer
@far = external global i64

define void @numbers(ptr %p) nounwind {
  store volatile i64 0, ptr %p
  store volatile i64 -2048, ptr %p
  store volatile i64 4096, ptr %p
  store volatile i64 2147483647, ptr %p
  store volatile i64 4294967295, ptr %p
  store volatile i64 -9223372036854775808, ptr %p
  store volatile i64 81985529216486895, ptr %p
  ret void
}

define i64 @addresses() nounwind {
  %a = load i64, ptr getelementptr (i8, ptr @near, i64 8)
  %b = load i64, ptr getelementptr (i8, ptr @near, i64 16)
  store i64 %a, ptr @far
  ret i64 %b
}

define i64 @tenth(i64 %x) nounwind {
  %q = sdiv i64 %x, 10
  ret i64 %q
}

; Testing for a single bit needs no count.
define i1 @power_of_two(i32 %x) {
  %ones = call i32 @llvm.ctpop.i32(i32 %x)
  %one = icmp eq i32 %ones, 1
  ret i1 %one
}
