; launch: --grid=2 --block=40
; Lanes recurse to different depths, through pointers that differ between them, each with a variable on the stack.

@steps = internal addrspace(4) constant [2 x ptr] [ptr @even, ptr @odd]

define internal i32 @descend(i32 %n) {
  %parity = and i32 %n, 1
  %entry = getelementptr ptr, ptr addrspace(4) @steps, i32 %parity
  %step = load ptr, ptr addrspace(4) %entry
  %own = alloca i32, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %own to ptr
  call void %step(ptr %flat, i32 %n)
  %sum = load i32, ptr addrspace(5) %own
  ret i32 %sum
}

define internal void @even(ptr %sum, i32 %n) {
  store i32 0, ptr %sum
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %more
more:
  call void @odd(ptr %sum, i32 %n)
  br label %end
end:
  ret void
}

define internal void @odd(ptr %sum, i32 %n) {
  %less = sub i32 %n, 1
  %below = call i32 @descend(i32 %less)
  %all = add i32 %below, %n
  store i32 %all, ptr %sum
  ret void
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane
  %n = urem i32 %thread, 7
  %sum = call i32 @descend(i32 %n)
  %next = add i32 %n, 1
  %twice = mul i32 %n, %next
  %expected = lshr i32 %twice, 1
  %ok = icmp eq i32 %sum, %expected
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}
