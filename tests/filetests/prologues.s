	.attribute 4, 16
	.attribute 5, "rv32i2p1_m2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl handler
	.type handler,@function
handler:
.L1_0:
	addi sp, sp, -16
	sw a0, 12(sp)
	lui a0, 1048575
	addi a0, a0, -896
	add sp, sp, a0
	addi a0, zero, 1
	sb a0, 0(sp)
	lui a0, 1
	addi a0, a0, 896
	add sp, sp, a0
	lw a0, 12(sp)
	addi sp, sp, 16
	mret
	.size handler, .-handler

	.p2align 2
	.globl calling_handler
	.type calling_handler,@function
calling_handler:
.L2_0:
	addi sp, sp, -64
	sw ra, 60(sp)
	sw t0, 56(sp)
	sw t1, 52(sp)
	sw t2, 48(sp)
	sw a0, 44(sp)
	sw a1, 40(sp)
	sw a2, 36(sp)
	sw a3, 32(sp)
	sw a4, 28(sp)
	sw a5, 24(sp)
	sw a6, 20(sp)
	sw a7, 16(sp)
	sw t3, 12(sp)
	sw t4, 8(sp)
	sw t5, 4(sp)
	sw t6, 0(sp)
	addi a0, zero, 0
	call use
	lw ra, 60(sp)
	lw t0, 56(sp)
	lw t1, 52(sp)
	lw t2, 48(sp)
	lw a0, 44(sp)
	lw a1, 40(sp)
	lw a2, 36(sp)
	lw a3, 32(sp)
	lw a4, 28(sp)
	lw a5, 24(sp)
	lw a6, 20(sp)
	lw a7, 16(sp)
	lw t3, 12(sp)
	lw t4, 8(sp)
	lw t5, 4(sp)
	lw t6, 0(sp)
	addi sp, sp, 64
	sret
	.size calling_handler, .-calling_handler

	.p2align 2
	.globl bare
	.type bare,@function
bare:
.L3_0:
	#APP
	j use
	#NO_APP
	.size bare, .-bare

	.p2align 2
	.globl guarded
	.type guarded,@function
guarded:
.L4_0:
	addi sp, sp, -16
	sw ra, 12(sp)
	lui a0, %hi(__stack_chk_guard)
	addi a0, a0, %lo(__stack_chk_guard)
	lw a0, 0(a0)
	sw a0, 8(sp)
	addi a0, sp, 0
	call use
	lui a0, %hi(__stack_chk_guard)
	addi a0, a0, %lo(__stack_chk_guard)
	lw a0, 0(a0)
	lw a1, 8(sp)
	bne a1, a0, .L4_2
.L4_1:
	lw ra, 12(sp)
	addi sp, sp, 16
	ret
.L4_2:
	call __stack_chk_fail
	.size guarded, .-guarded

	.p2align 2
	.globl too_small_to_guard
	.type too_small_to_guard,@function
too_small_to_guard:
.L5_0:
	addi sp, sp, -16
	sw ra, 12(sp)
	addi a0, sp, 0
	call use
	lw ra, 12(sp)
	addi sp, sp, 16
	ret
	.size too_small_to_guard, .-too_small_to_guard

	.p2align 2
	.globl probed
	.type probed,@function
probed:
	.cfi_startproc
.L6_0:
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	sw ra, 12(sp)
	.cfi_offset 1, -4
	lui a0, 1048574
	addi a0, a0, -1808
	add a0, sp, a0
	.cfi_def_cfa 10, 10016
.L6_at0:
	addi sp, sp, -2048
	sw zero, 0(sp)
	bltu a0, sp, .L6_at0
	addi sp, a0, 0
	.cfi_def_cfa 2, 10016
	addi a0, sp, 0
	call use
	lui a0, 2
	addi a0, a0, 1808
	add sp, sp, a0
	.cfi_def_cfa_offset 16
	lw ra, 12(sp)
	.cfi_restore 1
	addi sp, sp, 16
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc
	.size probed, .-probed

	.p2align 2
	.globl shared
	.type shared,@function
shared:
	.cfi_startproc
.L7_0:
	call t0, __riscv_save_0
	.cfi_def_cfa_offset 16
	addi sp, sp, -16
	.cfi_def_cfa_offset 32
	.cfi_offset 1, -4
	sw a0, 0(sp)
	addi a0, sp, 4
	call use
	lw a0, 0(sp)
	addi sp, sp, 16
	.cfi_def_cfa_offset 16
	tail __riscv_restore_0
	.cfi_endproc
	.size shared, .-shared

	.p2align 2
	.globl smallest
	.type smallest,@function
smallest:
.L8_0:
	addi a1, zero, 7
	divu a0, a0, a1
	ret
	.size smallest, .-smallest

	.p2align 2
	.globl register_variable
	.type register_variable,@function
register_variable:
.L9_0:
	addi a1, gp, 0
	addi gp, a0, 0
	addi a0, a1, 0
	ret
	.size register_variable, .-register_variable


	.section ".note.GNU-stack","",@progbits
