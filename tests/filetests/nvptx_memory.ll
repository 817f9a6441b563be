; llc-flags: -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx80
; Inference with 32-bit shared pointers, merging, invariance, loops and tied operands.

target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"

@tile = internal addrspace(3) global [64 x float] undef, align 16

define ptx_kernel void @copy(ptr noalias readonly %in, i64 %n) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
entry:
  %start = addrspacecast ptr addrspace(3) @tile to ptr
  %end = getelementptr float, ptr %start, i64 %n
  br label %loop

loop:
  %from = phi ptr [ %in, %entry ], [ %from.next, %loop ]
  %to = phi ptr [ %start, %entry ], [ %to.next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %twice, %loop ]
  %from.1 = getelementptr i8, ptr %from, i64 4
  %x = load float, ptr %from, align 8
  %y = load float, ptr %from.1, align 4
  %once = call float asm "add.f32 $0, $0, $2;", "=f,0,f"(float %sum, float %x)
  %twice = call float asm "add.f32 $0, $0, $2;", "=f,0,f"(float %once, float %y)
  %z = fmul float %twice, %y
  %to.1 = getelementptr i8, ptr %to, i64 4
  store float %x, ptr %to, align 8
  store float %z, ptr %to.1, align 4
  %from.next = getelementptr i8, ptr %from, i64 8
  %to.next = getelementptr i8, ptr %to, i64 8
  %done = icmp eq ptr %to.next, %end
  br i1 %done, label %exit, label %loop, !llvm.loop !0

exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
