; What sanitizers and fat LTO attach to symbols. `main` checks the words before `typed`.

@first_note = global ptr @first, section "notes", !associated !0
@first = global i32 1
@second = global i32 2
@second_note = global ptr @second, section "notes", !associated !1
@dropped = constant [2 x i8] c"BC", section ".dropped", !exclude !2

define i32 @typed() align 4 !func_sanitize !3 {
  ret i32 7
}

define i32 @main() {
  %hash = load volatile i32, ptr getelementptr (i8, ptr @typed, i64 -4)
  %result = call i32 @typed()
  %difference = sub i32 %hash, %result
  ret i32 %difference
}

!0 = !{ptr @first}
!1 = !{ptr @second}
!2 = !{}
!3 = !{i32 -1056584962, i32 7}
