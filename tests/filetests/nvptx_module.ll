; llc-flags: -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx80
; Names, linkage, variables and their order.

@table = addrspace(1) global { ptr, ptr addrspace(1), ptr, i8 } { ptr addrspacecast (ptr addrspace(1) @later to ptr), ptr addrspace(1) @later, ptr @"a.b", i8 3 }
@packed = global <{ i8, ptr }> <{ i8 1, ptr getelementptr (i8, ptr @generic_one, i64 4) }>
@later = weak addrspace(1) global i32 5
@generic_one = internal global [2 x i32] zeroinitializer
@merged = common addrspace(1) global i32 0
@constants = addrspace(4) constant [2 x i16] [i16 1, i16 2]
@dynamic = external addrspace(3) global [0 x i8], align 16
@unused = external global i32
@"a_$_b" = internal global i8 0
@other_name = alias i32 (), ptr @"a.b"

define internal i32 @"a.b"() {
  %x = load i32, ptr @generic_one
  %y = load i32, ptr addrspace(3) @dynamic
  %sum = add i32 %x, %y
  ret i32 %sum
}
