; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
; expect: compiles
; output-has: f?sd\s+\w+, 16\(a0\)
; A result of three parts goes through memory, although two float registers and an integer one are free.

define { double, double, i64 } @three(double %x, i64 %n) {
  %one = insertvalue { double, double, i64 } poison, double %x, 0
  %two = insertvalue { double, double, i64 } %one, double %x, 1
  %all = insertvalue { double, double, i64 } %two, i64 %n, 2
  ret { double, double, i64 } %all
}
