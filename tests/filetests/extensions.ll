; llc-flags: -mtriple=riscv64-linux-gnu -mattr=+m,+a,+d
; Extensions that the facts make redundant cost nothing, also through a phi.

define signext i32 @sum_of_words(ptr %p, i32 signext %count) nounwind {
entry:
  br label %step
step:
  %at = phi ptr [ %p, %entry ], [ %next, %step ]
  %sum = phi i32 [ 0, %entry ], [ %total, %step ]
  %word = load i32, ptr %at
  %total = xor i32 %sum, %word
  %next = getelementptr i8, ptr %at, i64 4
  %more = icmp ult i32 %total, %count
  br i1 %more, label %step, label %done
done:
  ret i32 %total
}

define i64 @load_as_its_user_wants(ptr %p, ptr %q) nounwind {
  %a = load i16, ptr %p
  %b = load i32, ptr %q
  %x = sext i16 %a to i64
  %y = zext i32 %b to i64
  %r = add i64 %x, %y
  ret i64 %r
}

define ptr @unsigned_index(ptr %p, i32 %index) nounwind {
  %wide = zext i32 %index to i64
  %at = getelementptr i64, ptr %p, i64 %wide
  ret ptr %at
}
