; Euclid's algorithm.
target triple = "riscv64-unknown-linux-gnu"

define i64 @gcd(i64 %a, i64 %b) nounwind "target-features"="+m,+c" {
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
