; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c,+reserve-x8 -target-abi=lp64d
; expect: refused reserved
; A frame of unknown size needs the frame pointer, which the user has reserved.

declare void @fill(ptr)

define void @caller(i64 %size) {
  %buffer = alloca i8, i64 %size
  call void @fill(ptr %buffer)
  ret void
}
