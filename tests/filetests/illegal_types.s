	.attribute 4, 16
	.attribute 5, "rv32i2p1_m2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl promote
	.type promote,@function
promote:
.L0_0:
	slli a0, a0, 8
	srli a0, a0, 8
	slli a1, a1, 8
	srli a1, a1, 8
	divu a0, a0, a1
	ret
	.size promote, .-promote

	.p2align 2
	.globl expand
	.type expand,@function
expand:
.L1_0:
	add a2, a0, a2
	sltu a4, a2, a0
	add a1, a1, a3
	add a1, a1, a4
	addi a0, a2, 0
	ret
	.size expand, .-expand

	.p2align 2
	.globl soften
	.type soften,@function
soften:
.L2_0:
	addi sp, sp, -16
	sw ra, 12(sp)
	lui a2, 524288
	xor a1, a1, a2
	call __mulsf3
	lw ra, 12(sp)
	addi sp, sp, 16
	ret
	.size soften, .-soften

	.p2align 2
	.globl soft_promote
	.type soft_promote,@function
soft_promote:
.L3_0:
	addi sp, sp, -16
	sw ra, 12(sp)
	sw a0, 0(sp)
	call __extendhfsf2
	sw a0, 4(sp)
	lw a0, 0(sp)
	call __extendhfsf2
	addi a1, a0, 0
	lw a0, 4(sp)
	call __addsf3
	call __truncsfhf2
	lw ra, 12(sp)
	addi sp, sp, 16
	ret
	.size soft_promote, .-soft_promote

	.p2align 2
	.globl split_and_scalarize
	.type split_and_scalarize,@function
split_and_scalarize:
.L4_0:
	lhu a1, 0(a0)
	lhu a2, 2(a0)
	lhu a3, 4(a0)
	addi a1, a1, 1
	addi a3, a3, -1
	sh a1, 0(a0)
	sh a2, 2(a0)
	sh a3, 4(a0)
	ret
	.size split_and_scalarize, .-split_and_scalarize

	.p2align 2
	.globl counter_in_two_halves
	.type counter_in_two_halves,@function
counter_in_two_halves:
.L5_0:
	rdcycleh a2
	j .L5_1
.L5_2:
	addi a2, a1, 0
.L5_1:
	rdcycle a0
	rdcycleh a1
	bne a2, a1, .L5_2
.L5_3:
	ret
	.size counter_in_two_halves, .-counter_in_two_halves


	.section ".note.GNU-stack","",@progbits
