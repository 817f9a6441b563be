	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicsr2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl table
	.type table,@function
table:
.L1_0:
	addi a2, zero, 5
	bltu a2, a0, .L1_8
.L1_1:
	slli a0, a0, 2
.L1_at0:
	auipc a2, %pcrel_hi(.L1_table0)
	addi a2, a2, %pcrel_lo(.L1_at0)
	add a0, a2, a0
	lw a0, 0(a0)
	add a0, a2, a0
	jr a0
.L1_2:
	sb zero, 0(a1)
.L1_8:
	ret
.L1_3:
	sh zero, 0(a1)
	ret
.L1_4:
	sw zero, 0(a1)
	ret
.L1_6:
	addi a0, zero, 4
	tail act
	.size table, .-table


	.section .rodata,"a",@progbits
	.p2align 2
.L1_table0:
	.4byte .L1_2-.L1_table0
	.4byte .L1_3-.L1_table0
	.4byte .L1_4-.L1_table0
	.4byte .L1_8-.L1_table0
	.4byte .L1_6-.L1_table0
	.4byte .L1_2-.L1_table0

	.section .text,"ax",@progbits
	.p2align 2
	.globl is_space
	.type is_space,@function
is_space:
.L2_0:
	addi a1, zero, 32
	bltu a1, a0, .L2_5
.L2_1:
	addi a1, zero, 1
	sll a0, a1, a0
	lui a1, 2048
	addiw a1, a1, 19
	slli a1, a1, 9
	and a0, a0, a1
	beq a0, zero, .L2_5
.L2_2:
	addi a0, zero, 1
	ret
.L2_5:
	addi a0, zero, 0
	ret
	.size is_space, .-is_space

	.p2align 2
	.globl both
	.type both,@function
both:
.L3_0:
	bge a0, a1, .L3_5
.L3_1:
	beq a2, zero, .L3_5
.L3_2:
	sd a0, 0(a2)
.L3_5:
	ret
	.size both, .-both

	.p2align 2
	.globl one_branch_for_both_halves
	.type one_branch_for_both_halves,@function
one_branch_for_both_halves:
.L4_0:
	beq a0, zero, .L4_2
.L4_1:
	addi a0, a1, 0
	addi a1, a2, 0
.L4_3:
	ret
.L4_2:
	addi a0, a3, 0
	addi a1, a4, 0
	ret
	.size one_branch_for_both_halves, .-one_branch_for_both_halves


	.section ".note.GNU-stack","",@progbits
