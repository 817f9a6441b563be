; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
; expect: compiles
; A call through poison or undef is undefined only if it runs, so it has to compile.

define i32 @plain() {
  %result = call i32 poison(i32 1)
  ret i32 %result
}

define i32 @last() {
  %result = tail call i32 undef()
  ret i32 %result
}
