; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c,+reserve-x6 -target-abi=lp64d
; expect: compiles
; output-has: call\s+next
; The tail pseudo-instruction changes t1, so an ordinary call takes its place when t1 is reserved.

declare void @next()

define void @caller() {
  tail call void @next()
  ret void
}
