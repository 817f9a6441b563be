; llc-flags: -mtriple=amdgcn-amd-amdpal -mcpu=gfx1030
; expect: refused HSA
; Another platform passes a kernel's arguments in another way.

define amdgpu_kernel void @clear(ptr addrspace(1) %out) {
  store i32 0, ptr addrspace(1) %out
  ret void
}
