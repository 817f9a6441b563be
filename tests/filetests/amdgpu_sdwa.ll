; llc-flags: -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030
; Shifts and masks fold into sources and results, unless an operand is a literal.

define i32 @sources(i32 %x, i32 %y) nounwind {
  %top = lshr i32 %x, 24
  %high = ashr i32 %y, 16
  %sum = sub i32 %top, %high
  ret i32 %sum
}

define i32 @result(i32 %x, i32 %y) nounwind {
  %least = call i32 @llvm.umin.i32(i32 %x, i32 %y)
  %high = shl i32 %least, 16
  ret i32 %high
}

; The shift meets two constants, which `freeze` keeps from the combines: this is 0x1234 - %x.
define i32 @shift_of_two_constants(i32 %x) nounwind {
  %word = freeze i32 305419896
  %high = lshr i32 %word, 16
  %rest = sub i32 %high, %x
  ret i32 %rest
}

; A vector shift of two constants: 0x12345678 >> 16 is not a part of any register.
define i32 @vector_shift_of_two_constants(i32 %x) nounwind {
  %word = freeze i32 305419896
  %high = call i32 @llvm.amdgcn.ubfe.i32(i32 %word, i32 16, i32 16)
  %rest = sub i32 %high, %x
  ret i32 %rest
}

; An inline constant has parts too: this is 0xff - %x.
define i32 @part_of_inline_constant(i32 %x) nounwind {
  %byte = call i32 @llvm.amdgcn.ubfe.i32(i32 -3, i32 8, i32 8)
  %rest = sub i32 %byte, %x
  ret i32 %rest
}

define i32 @beside_a_literal(i32 %x) nounwind {
  %top = lshr i32 %x, 24
  %rest = sub i32 1000, %top
  ret i32 %rest
}
