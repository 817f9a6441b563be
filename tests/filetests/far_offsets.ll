; llc-flags: -mtriple=riscv64 -mattr=+m,+d

; Fields beyond an offset's reach share one base.
define i64 @neighbours(ptr %p, double %x) {
  %a = getelementptr i8, ptr %p, i64 30000
  %b = getelementptr i8, ptr %p, i64 30008
  %c = getelementptr i8, ptr %p, i64 30016
  %first = load i64, ptr %a
  store double %x, ptr %b
  store i8 0, ptr %c
  ret i64 %first
}

; The ends of each way to split an offset.
define void @limits(ptr %p) {
  %a = getelementptr i8, ptr %p, i64 2047
  %b = getelementptr i8, ptr %p, i64 2048
  %c = getelementptr i8, ptr %p, i64 4087
  %d = getelementptr i8, ptr %p, i64 4088
  %e = getelementptr i8, ptr %p, i64 2147481599
  %f = getelementptr i8, ptr %p, i64 2147481600
  store i8 0, ptr %a
  store i8 0, ptr %b
  store i8 0, ptr %c
  store i8 0, ptr %d
  store i8 0, ptr %e
  store i8 0, ptr %f
  ret void
}
