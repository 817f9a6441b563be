; llc-flags: -mtriple=riscv32 -mattr=+m
; One function for each type action.

define i24 @promote(i24 %x, i24 %y) nounwind {
  %r = udiv i24 %x, %y
  ret i24 %r
}

define i64 @expand(i64 %x, i64 %y) nounwind {
  %r = add i64 %x, %y
  ret i64 %r
}

define float @soften(float %x, float %y) nounwind {
  %n = fneg float %y
  %r = fmul float %x, %n
  ret float %r
}

define half @soft_promote(half %x) nounwind {
  %r = fadd half %x, %x
  ret half %r
}

define void @split_and_scalarize(ptr %p) nounwind {
  %v = load <3 x i16>, ptr %p, align 2
  %r = add <3 x i16> %v, <i16 1, i16 0, i16 -1>
  store <3 x i16> %r, ptr %p, align 2
  ret void
}

define i64 @counter_in_two_halves() nounwind {
  %r = call i64 @llvm.readcyclecounter()
  ret i64 %r
}
