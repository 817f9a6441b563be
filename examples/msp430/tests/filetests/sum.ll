target triple = "msp430"

define i32 @sum(ptr %numbers, i16 %count) {
entry:
  br label %loop
loop:
  %index = phi i16 [ 0, %entry ], [ %next, %loop ]
  %partial = phi i32 [ 0, %entry ], [ %total, %loop ]
  %address = getelementptr i32, ptr %numbers, i16 %index
  %number = load i32, ptr %address
  %total = add i32 %partial, %number
  %next = add i16 %index, 1
  %more = icmp slt i16 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}
