; llc-flags: -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030
; The waits and cache controls of the memory model, which the simulator cannot see.

define i32 @acquire(ptr addrspace(1) %flag, ptr addrspace(1) %data) {
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %value = load i32, ptr addrspace(1) %data
  %sum = add i32 %seen, %value
  ret i32 %sum
}

define void @release(ptr addrspace(1) %flag, ptr addrspace(1) %data, i32 %value) {
  store i32 %value, ptr addrspace(1) %data
  store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") release, align 4
  ret void
}

define i32 @barrier(ptr addrspace(3) %mine, ptr addrspace(3) %theirs, i32 %value) {
  store i32 %value, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = load i32, ptr addrspace(3) %theirs
  ret i32 %other
}

define i32 @update(ptr %counter) {
  %old = atomicrmw add ptr %counter, i32 1 seq_cst
  ret i32 %old
}

; Loads return in order, so the first is used while the second is on its way.
define float @counted(ptr addrspace(1) %a, ptr addrspace(1) %b) {
  %x = load float, ptr addrspace(1) %a
  %y = load float, ptr addrspace(1) %b
  %square = fmul float %x, %x
  %sum = fadd float %square, %y
  ret float %sum
}
