; llc-flags: -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100
; A kernel's descriptor and metadata count the registers, the stack and the local memory of what it calls.

@tile = internal addrspace(3) global [64 x float] poison

define internal float @pick(i32 %index) noinline {
  %table = alloca [4 x float], addrspace(5)
  %shared = getelementptr float, ptr addrspace(3) @tile, i32 %index
  %four = load <4 x float>, ptr addrspace(3) %shared, align 16
  store <4 x float> %four, ptr addrspace(5) %table, align 4
  %own = getelementptr float, ptr addrspace(5) %table, i32 %index
  %value = load volatile float, ptr addrspace(5) %own
  ret float %value
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out, i16 %index) "amdgpu-no-implicitarg-ptr" {
  %wide = zext i16 %index to i32
  %value = call float @pick(i32 %wide)
  store float %value, ptr addrspace(1) %out
  ret void
}

; Nothing follows a trap, so nothing has to wait for the message that it sends.
define i32 @checked(i32 inreg %a, i32 inreg %b) {
  %bad = icmp eq i32 %a, 0
  br i1 %bad, label %fail, label %next
fail:
  call void @llvm.trap()
  unreachable
next:
  %worse = icmp eq i32 %b, 0
  br i1 %worse, label %fail.too, label %end
fail.too:
  call void @llvm.trap()
  unreachable
end:
  ret i32 %b
}
