; launch: --grid=1,2,1 --block=5,4,2
; A function sees the ids that its kernel does, through two calls.

define internal i32 @index() noinline {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %index = call i32 @combine(i32 %x, i32 %y, i32 %z, i32 inreg %group)
  ret i32 %index
}

define internal i32 @combine(i32 %x, i32 %y, i32 %z, i32 inreg %group) noinline {
  %y5 = mul i32 %y, 5
  %z20 = mul i32 %z, 20
  %first = mul i32 %group, 40
  %xy = add i32 %x, %y5
  %xyz = add i32 %xy, %z20
  %index = add i32 %xyz, %first
  ret i32 %index
}

define i32 @outer() noinline {
  %index = call i32 @index()
  %negated = xor i32 %index, -1
  ret i32 %negated
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %negated = call i32 @outer()
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %thread = call i32 @combine(i32 %x, i32 %y, i32 %z, i32 inreg %group)
  %sum = add i32 %thread, %negated
  %ok = icmp eq i32 %sum, -1
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}
