; llc-flags: -mtriple=riscv64-linux-gnu -mattr=+m,+a,+d
; Switches, branches on logic, selects and tail calls.

declare void @act(i32 signext)

define void @table(i64 %x, ptr %p) nounwind {
entry:
  switch i64 %x, label %done [ i64 0, label %a  i64 1, label %b  i64 2, label %c  i64 4, label %d  i64 5, label %a ]
a:
  store i8 0, ptr %p
  br label %done
b:
  store i16 0, ptr %p
  br label %done
c:
  store i32 0, ptr %p
  br label %done
d:
  tail call void @act(i32 signext 4)
  br label %done
done:
  ret void
}

define zeroext i1 @is_space(i8 zeroext %c) nounwind {
entry:
  switch i8 %c, label %no [ i8 9, label %yes  i8 10, label %yes  i8 13, label %yes  i8 32, label %yes ]
yes:
  ret i1 true
no:
  ret i1 false
}

define void @both(i64 %a, i64 %b, ptr %p) nounwind {
entry:
  %less = icmp slt i64 %a, %b
  %there = icmp ne ptr %p, null
  %both = select i1 %less, i1 %there, i1 false
  br i1 %both, label %store, label %done
store:
  store i64 %a, ptr %p
  br label %done
done:
  ret void
}

define i128 @one_branch_for_both_halves(i1 zeroext %c, i128 %x, i128 %y) nounwind {
  %r = select i1 %c, i128 %x, i128 %y
  ret i128 %r
}
