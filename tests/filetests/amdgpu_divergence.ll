; llc-flags: -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030
; Control flow under an execution mask.

; Each side gets its lanes from one saved mask, and the uniform branch stays a branch.
define i32 @sides(ptr addrspace(1) %p, i32 %x, i32 inreg %n) {
entry:
  %low = icmp ult i32 %x, 7
  br i1 %low, label %then, label %else
then:
  %none = icmp eq i32 %n, 0
  br i1 %none, label %join, label %load
load:
  %loaded = load i32, ptr addrspace(1) %p
  br label %join
else:
  store i32 %x, ptr addrspace(1) %p
  br label %join
join:
  %r = phi i32 [ 1, %then ], [ %loaded, %load ], [ %x, %else ]
  ret i32 %r
}

; The counter is scalar within the loop, and each lane keeps the value that it left with.
define i32 @escape(ptr addrspace(1) %start) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %p = phi ptr addrspace(1) [ %start, %entry ], [ %after, %loop ]
  %word = load i32, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %after = getelementptr i8, ptr addrspace(1) %p, i64 4
  %found = icmp eq i32 %word, 0
  br i1 %found, label %done, label %loop
done:
  ret i32 %next
}

; A cycle with two entries.
define void @irreducible(ptr addrspace(1) %p, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %read, label %write
read:
  %word = load volatile i32, ptr addrspace(1) %p
  %last = icmp eq i32 %word, 0
  br i1 %last, label %done, label %write
write:
  store volatile i32 %x, ptr addrspace(1) %p
  br label %read
done:
  ret void
}
