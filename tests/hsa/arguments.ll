; launch: i8:200 i16:513 i8:7 i64:0x123456789 f32:1.5 4xi32:1,2,3,0 i16:9 2xi64:5,6 --grid=2 --block=40
; Parameters of every size, and what the runtime adds after them.

define internal i32 @grid_size() noinline {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %groups = load i32, ptr addrspace(4) %hidden, align 8
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %field = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %narrow = load i16, ptr addrspace(4) %field, align 4
  %width = zext i16 %narrow to i32
  %size = mul i32 %groups, %width
  ret i32 %size
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out, i8 %a, i16 %b, i8 %c, i64 %d, float %e, <3 x i32> %f, i16 %unused,
                                  ptr addrspace(4) byref(<2 x i64>) %g) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane
  %ok.a = icmp eq i8 %a, 200
  %ok.b = icmp eq i16 %b, 513
  %ok.c = icmp eq i8 %c, 7
  %ok.d = icmp eq i64 %d, 4886718345
  %ok.e = fcmp oeq float %e, 1.5
  %f2 = extractelement <3 x i32> %f, i32 2
  %ok.f = icmp eq i32 %f2, 3
  %second = getelementptr i64, ptr addrspace(4) %g, i32 1
  %g1 = load i64, ptr addrspace(4) %second
  %ok.g = icmp eq i64 %g1, 6
  %size = call i32 @grid_size()
  %ok.size = icmp eq i32 %size, 80
  %ab = and i1 %ok.a, %ok.b
  %cd = and i1 %ok.c, %ok.d
  %ef = and i1 %ok.e, %ok.f
  %gs = and i1 %ok.g, %ok.size
  %abcd = and i1 %ab, %cd
  %rest = and i1 %ef, %gs
  %ok = and i1 %abcd, %rest
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}
