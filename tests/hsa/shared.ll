; launch: --grid=2 --block=40 --shared=160
; Variables in the block's memory: of a kernel, of a function that two kernels reach, and of the launch.

@own = internal addrspace(3) global [40 x i16] poison
@common = internal addrspace(3) global [40 x i64] poison, align 16
@elsewhere = internal addrspace(3) global [100 x i32] poison, align 32
@dynamic = external addrspace(3) global [0 x i32], align 16

define internal void @put(i32 %lane, i32 %value) noinline {
  %wide = zext i32 %value to i64
  %a = getelementptr i64, ptr addrspace(3) @common, i32 %lane
  store i64 %wide, ptr addrspace(3) %a
  %b = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @dynamic to ptr), i32 %lane
  %twice = shl i32 %value, 1
  store volatile i32 %twice, ptr %b
  ret void
}

define amdgpu_kernel void @other(i32 %at) {
  %word = getelementptr i32, ptr addrspace(3) @elsewhere, i32 %at
  store i32 0, ptr addrspace(3) %word
  call void @put(i32 %at, i32 0)
  ret void
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane
  %mine = getelementptr i16, ptr addrspace(3) @own, i32 %lane
  %narrow = trunc i32 %thread to i16
  store i16 %narrow, ptr addrspace(3) %mine
  call void @put(i32 %lane, i32 %thread)
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %opposite = sub i32 39, %lane
  %p = getelementptr i16, ptr addrspace(3) @own, i32 %opposite
  %q = getelementptr i64, ptr addrspace(3) @common, i32 %opposite
  %r = getelementptr i32, ptr addrspace(3) @dynamic, i32 %opposite
  %a.narrow = load i16, ptr addrspace(3) %p
  %b.wide = load i64, ptr addrspace(3) %q
  %c = load i32, ptr addrspace(3) %r
  %a = zext i16 %a.narrow to i32
  %b = trunc i64 %b.wide to i32
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %c
  %theirs = add i32 %first, %opposite
  %expected = shl i32 %theirs, 2
  %ok = icmp eq i32 %sum, %expected
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}
