; launch: zeros=1024 --grid=2 --block=40
; More values than either file of registers has, across a call that only some lanes make.

define i32 @busy(ptr addrspace(4) inreg %table, i32 %seed) noinline {
  %shared = load volatile <128 x i32>, ptr addrspace(4) %table
  %seeds.0 = insertelement <128 x i32> poison, i32 %seed, i32 0
  %seeds = shufflevector <128 x i32> %seeds.0, <128 x i32> poison, <128 x i32> zeroinitializer
  %own = add <128 x i32> %shared, %seeds
  %far = getelementptr i8, ptr addrspace(4) %table, i64 512
  %uniform = load <128 x i32>, ptr addrspace(4) %far
  %odd = trunc i32 %seed to i1
  br i1 %odd, label %more, label %end
more:
  %half = lshr i32 %seed, 1
  %deeper = call i32 @busy(ptr addrspace(4) inreg %table, i32 %half)
  br label %end
end:
  %below = phi i32 [0, %0], [%deeper, %more]
  %belows.0 = insertelement <128 x i32> poison, i32 %below, i32 0
  %belows = shufflevector <128 x i32> %belows.0, <128 x i32> poison, <128 x i32> zeroinitializer
  %mixed = xor <128 x i32> %uniform, %belows
  %all = add <128 x i32> %own, %mixed
  %sum = call i32 @llvm.vector.reduce.add.v128i32(<128 x i32> %all)
  %mean = lshr i32 %sum, 7
  ret i32 %mean
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out, ptr addrspace(4) %zeros) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 40
  %thread = add i32 %first, %lane
  ; The result is the sum of the seed, halved until it is even.
  %low = and i32 %thread, 3
  %sum = call i32 @busy(ptr addrspace(4) inreg %zeros, i32 %low)
  %is.three = icmp eq i32 %low, 3
  %expected = select i1 %is.three, i32 4, i32 %low
  %ok = icmp eq i32 %sum, %expected
  %word = zext i1 %ok to i32
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %word, ptr addrspace(1) %place
  ret void
}
