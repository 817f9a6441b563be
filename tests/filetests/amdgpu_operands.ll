; llc-flags: -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100
; Constants, scalar registers and signs fold into operands within the limits, and instructions take their shortest forms.

define float @one_literal(float %x) nounwind {
  %r = call float @llvm.fma.f32(float %x, float 3.0, float 5.0)
  ret float %r
}

define float @literal_and_inline(float %x) nounwind {
  %r = call float @llvm.fma.f32(float %x, float 3.0, float 1.0)
  ret float %r
}

define float @two_scalars(float inreg %x, float inreg %y, float inreg %z) nounwind {
  %r = call float @llvm.fma.f32(float %x, float %y, float %z)
  ret float %r
}

define i64 @one_scalar(i64 inreg %x, i64 %n) nounwind {
  %r = shl i64 %x, %n
  ret i64 %r
}

define double @signs(double %x, double %y) nounwind {
  %size = call double @llvm.fabs.f64(double %x)
  %negative = fneg double %size
  %product = fmul double %negative, %y
  %r = fsub double 100.0, %product
  ret double %r
}

define i32 @reversed(i32 %x, i32 inreg %y) nounwind {
  %r = sub i32 %x, %y
  ret i32 %r
}
