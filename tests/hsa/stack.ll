; launch: --grid=2 --block=40
; Frames that are realigned, that grow by different amounts in each lane, and that no offset reaches across.

define internal void @fill(ptr addrspace(5) %words, i32 %count, i32 %value) noinline {
entry:
  %noise = alloca [4 x i32], addrspace(5)
  store volatile <4 x i32> splat (i32 -1), ptr addrspace(5) %noise, align 4
  br label %loop
loop:
  %at = phi i32 [0, %entry], [%next, %loop]
  %word = getelementptr i32, ptr addrspace(5) %words, i32 %at
  store i32 %value, ptr addrspace(5) %word
  %next = add i32 %at, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %end
end:
  ret void
}

define internal i32 @growing(i32 %count, ptr addrspace(5) byval([2 x i32]) %copy) noinline {
  %aligned = alloca i32, align 128, addrspace(5)
  %one = alloca i32, i32 %count, addrspace(5)
  %two = alloca i32, i32 %count, align 64, addrspace(5)
  call void @fill(ptr addrspace(5) %aligned, i32 1, i32 100)
  call void @fill(ptr addrspace(5) %one, i32 %count, i32 20)
  call void @fill(ptr addrspace(5) %two, i32 %count, i32 3)
  %last = sub i32 %count, 1
  %end = getelementptr i32, ptr addrspace(5) %one, i32 %last
  %a = load i32, ptr addrspace(5) %aligned
  %b = load i32, ptr addrspace(5) %end
  %c = load i32, ptr addrspace(5) %two
  %d = load i32, ptr addrspace(5) %copy
  %p = ptrtoint ptr addrspace(5) %aligned to i32
  %q = ptrtoint ptr addrspace(5) %two to i32
  %hidden = call i32 @both(i32 %p, i32 %q)
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %all = add i32 %ab, %cd
  %sum = add i32 %all, %hidden
  ret i32 %sum
}

define internal i32 @both(i32 %p, i32 %q) noinline {
  %low.p = and i32 %p, 127
  %low.q = and i32 %q, 63
  %low = or i32 %low.p, %low.q
  ret i32 %low
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %large = alloca [1500 x i32], addrspace(5)
  %larger = alloca [1600 x i32], addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane
  %far = getelementptr i32, ptr addrspace(5) %larger, i32 10
  store volatile i32 4000, ptr addrspace(5) %far
  store volatile i32 %thread, ptr addrspace(5) %large
  %rest = urem i32 %lane, 11
  %count = add i32 %rest, 1
  %sum = call i32 @growing(i32 %count, ptr addrspace(5) byval([2 x i32]) %far)
  %again = load volatile i32, ptr addrspace(5) %large
  %ok.sum = icmp eq i32 %sum, 4123
  %ok.kept = icmp eq i32 %again, %thread
  %ok = and i1 %ok.sum, %ok.kept
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}
