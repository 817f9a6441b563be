; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64
; expect: compiles
; output-has: \ba3\b
; Where the machine has floats and the ABI does not, four lanes take four integer registers, and not a pointer.

define float @fourth(<4 x float> %lanes) {
  %lane = extractelement <4 x float> %lanes, i32 3
  ret float %lane
}
