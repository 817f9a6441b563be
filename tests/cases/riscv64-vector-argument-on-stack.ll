; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
; expect: compiles
; output-has: ld\w*\s+\w+, 24\(sp\)
; A vector of two words is aligned on the stack as a whole, which leaves a gap after the ninth argument.

define i64 @second_lane(i64, i64, i64, i64, i64, i64, i64, i64, i64, <2 x i64> %lanes) {
  %lane = extractelement <2 x i64> %lanes, i32 1
  ret i64 %lane
}
