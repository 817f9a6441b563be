; launch: 4xi32:10,20,30,40 --grid=2 --block=40
; Buffer resources: one that the lanes share, read inside and beyond its size, and one for each lane.

@words = internal addrspace(1) global [4 x i32] zeroinitializer

define amdgpu_kernel void @kernel(ptr addrspace(1) %out, <4 x i32> %given) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane

  %shared = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) @words, i16 0, i64 12, i32 822243328)
  store <4 x i32> %given, ptr addrspace(1) @words
  %index = and i32 %lane, 3
  %offset = shl i32 %index, 2
  %found = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %shared, i32 %offset, i32 0, i32 0)
  %word = extractelement <4 x i32> %given, i32 %index
  %beyond = icmp eq i32 %index, 3
  %expected = select i1 %beyond, i32 0, i32 %word
  %ok = icmp eq i32 %found, %expected

  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  %own = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %mine, i16 0, i64 4, i32 822243328)
  %result = zext i1 %ok to i32
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %result, ptr addrspace(8) %own, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 7, ptr addrspace(8) %own, i32 4, i32 0, i32 0)
  ret void
}
