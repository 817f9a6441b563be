; llc-flags: -mtriple=riscv64-linux-gnu -mattr=+m,+a,+d

; The two edges that bring 7 share one block.
define i64 @repeated_edges(ptr %p, i64 %x) nounwind {
entry:
  %a = load volatile i64, ptr %p
  %first = icmp eq i64 %a, %x
  br i1 %first, label %join, label %again

again:
  %b = load volatile i64, ptr %p
  %second = icmp eq i64 %b, %x
  br i1 %second, label %join, label %last

last:
  %c = load volatile i64, ptr %p
  br label %join

join:
  %value = phi i64 [ 7, %entry ], [ 7, %again ], [ %c, %last ]
  store volatile i64 %value, ptr %p
  store volatile i64 %x, ptr %p
  store volatile i64 %value, ptr %p
  store volatile i64 %x, ptr %p
  store volatile i64 %value, ptr %p
  store volatile i64 %x, ptr %p
  ret i64 %value
}

; The loop falls into a copy of the return, rather than jumping to it.
define i64 @gcd(i64 %a, i64 %b) nounwind {
entry:
  %none = icmp eq i64 %b, 0
  br i1 %none, label %done, label %step

step:
  %x = phi i64 [ %a, %entry ], [ %y, %step ]
  %y = phi i64 [ %b, %entry ], [ %rest, %step ]
  %rest = urem i64 %x, %y
  %more = icmp ne i64 %rest, 0
  br i1 %more, label %step, label %done

done:
  %result = phi i64 [ %a, %entry ], [ %y, %step ]
  ret i64 %result
}
