; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
; expect: runs
; Each kind of operand of inline assembly carries the right bits in and out.

@cell = global [2 x i64] [i64 40, i64 2]

define i32 @main(i32 %argc) {
  %one = sext i32 %argc to i64
  %slot = alloca i64

  ; An early clobber that is tied does not share its register with another input of the same value.
  %a = call i64 asm "addi $0, $0, 5\0Aadd $0, $0, $2", "=&r,0,r"(i64 %one, i64 %one)
  %ok1 = icmp eq i64 %a, 7

  ; Two outputs, one of them in memory.
  %b = call i64 asm "ld $0, $2\0Asd $0, $1", "=&r,=*m,*m"(ptr elementtype(i64) %slot, ptr elementtype(i64) @cell)
  %b.stored = load i64, ptr %slot
  %b.sum = add i64 %b, %b.stored
  %ok2 = icmp eq i64 %b.sum, 80

  ; A value that has to be put in memory, and a symbol with an offset.
  %c = call i64 asm "lla $0, $2\0Ald $0, 0($0)\0Ald t0, $1\0Aadd $0, $0, t0", "=&r,m,s,~{t0}"(i64 %one, ptr getelementptr (i8, ptr @cell, i64 8))
  %ok3 = icmp eq i64 %c, 3

  ; A float in an integer register.
  %real = sitofp i64 %one to float
  %doubled = call float asm "fmv.w.x $0, $1\0Afadd.s $0, $0, $0", "=f,r"(float %real)
  %d = bitcast float %doubled to i32
  %ok4 = icmp eq i32 %d, u0x40000000

  ; A value of two registers: named, and in a pair.
  %wide = zext i64 %one to i128
  %e = call i128 asm "addi a3, a2, 1", "={a2},0"(i128 %wide)
  %f = call i128 asm "addi $0, $0, 2", "=R,0"(i128 %e)
  %ok5 = icmp eq i128 %f, u0x20000000000000003

  ; An `i32` arrives sign-extended, and a value lives across clobbers of every argument register.
  %negative = add i32 %argc, 2147483647
  %g = call i64 asm "srai $0, $1, 63", "=r,r"(i32 %negative)
  call void asm sideeffect "li a0, 9; li a1, 9; li a2, 9; li a3, 9; li a4, 9; li a5, 9; li a6, 9; li a7, 9; li ra, 9", "~{a0},~{a1},~{a2},~{a3},~{a4},~{a5},~{a6},~{a7},~{ra}"()
  %ok6 = icmp eq i64 %g, -1

  ; An indirect output with a tied input, as in `"+rm"`, and a structure of results.
  call void asm "addi $0, $0, 3", "=*rm,0"(ptr elementtype(i64) %slot, i64 %one)
  %h = load i64, ptr %slot
  %both = call { i8, double } asm "li $0, 0x104\0Afcvt.d.l $1, $2", "=&r,=f,r"(i64 %h)
  %low = extractvalue { i8, double } %both, 0
  %converted = extractvalue { i8, double } %both, 1
  %back = uitofp i8 %low to double
  %ok7 = fcmp oeq double %back, %converted

  %s7 = select i1 %ok7, i32 0, i32 7
  %s6 = select i1 %ok6, i32 %s7, i32 6
  %s5 = select i1 %ok5, i32 %s6, i32 5
  %s4 = select i1 %ok4, i32 %s5, i32 4
  %s3 = select i1 %ok3, i32 %s4, i32 3
  %s2 = select i1 %ok2, i32 %s3, i32 2
  %s1 = select i1 %ok1, i32 %s2, i32 1
  ret i32 %s1
}
