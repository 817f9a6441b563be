; launch: zeros=1280 --grid=2 --block=40
; Atomics through generic pointers into each kind of memory, by instructions and by loops.

@words = internal addrspace(3) global [40 x [2 x i64]] poison

define internal i1 @exercise(ptr %p) noinline {
  %word = getelementptr i8, ptr %p, i64 8
  %byte = getelementptr i8, ptr %p, i64 9
  store atomic i64 5, ptr %p release, align 8
  store i32 1056964608, ptr %word
  %a = atomicrmw add ptr %p, i64 4294967296 seq_cst
  %b = atomicrmw umax ptr %p, i64 7 syncscope("agent") acquire, !amdgpu.no.fine.grained.memory !0
  %c = atomicrmw xor ptr %p, i64 1 monotonic
  %swapped = cmpxchg ptr %p, i64 4294967300, i64 9 acq_rel monotonic
  %d = load atomic i64, ptr %p seq_cst, align 8
  %e = atomicrmw fadd ptr %word, float 1.5 monotonic, !amdgpu.no.fine.grained.memory !0
  %f = atomicrmw or ptr %byte, i8 3 monotonic
  %g = load atomic i32, ptr %word acquire, align 4
  %ok.a = icmp eq i64 %a, 5
  %ok.b = icmp eq i64 %b, 4294967301
  %ok.d = icmp eq i64 %d, 9
  %ok.g = icmp eq i32 %g, 1073742592
  %ab = and i1 %ok.a, %ok.b
  %dg = and i1 %ok.d, %ok.g
  %ok = and i1 %ab, %dg
  ret i1 %ok
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out, ptr addrspace(1) %room) {
  %private = alloca [2 x i64], addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane
  %global = getelementptr [2 x i64], ptr addrspace(1) %room, i32 %thread
  %local = getelementptr [2 x i64], ptr addrspace(3) @words, i32 %lane
  %p = addrspacecast ptr addrspace(1) %global to ptr
  %q = addrspacecast ptr addrspace(3) %local to ptr
  %r = addrspacecast ptr addrspace(5) %private to ptr
  %a = call i1 @exercise(ptr %p)
  %b = call i1 @exercise(ptr %q)
  %c = call i1 @exercise(ptr %r)
  %less = atomicrmw sub ptr addrspace(3) %local, i32 2 monotonic
  %swapped = cmpxchg ptr addrspace(3) %local, i32 7, i32 1 monotonic monotonic
  %d = extractvalue { i32, i1 } %swapped, 1
  %one = load i32, ptr addrspace(3) %local
  %e = icmp eq i32 %one, 1
  %ab = and i1 %a, %b
  %cd = and i1 %c, %d
  %abcd = and i1 %ab, %cd
  %ok = and i1 %abcd, %e
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}

!0 = !{}
