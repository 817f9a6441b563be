; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c,+reserve-x11 -target-abi=lp64d
; expect: refused reserved
; The second argument belongs in a register that the user has reserved.

declare void @pair(i64, i64)

define void @caller() {
  call void @pair(i64 1, i64 2)
  ret void
}
