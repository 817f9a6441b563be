; llc-flags: -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100
; expect: compiles-or-refused pointer
; A buffer resource is 128 bits wide, and no instruction can call through it.

define void @f(ptr addrspace(8) %callee) {
  call addrspace(8) void %callee()
  ret void
}
