	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicsr2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl sum_of_words
	.type sum_of_words,@function
sum_of_words:
.L0_0:
	addi a2, a0, 0
	addi a0, zero, 0
.L0_1:
	lw a3, 0(a2)
	xor a0, a0, a3
	addi a2, a2, 4
	bltu a0, a1, .L0_1
.L0_3:
	ret
	.size sum_of_words, .-sum_of_words

	.p2align 2
	.globl load_as_its_user_wants
	.type load_as_its_user_wants,@function
load_as_its_user_wants:
.L1_0:
	lh a0, 0(a0)
	lwu a1, 0(a1)
	add a0, a0, a1
	ret
	.size load_as_its_user_wants, .-load_as_its_user_wants

	.p2align 2
	.globl unsigned_index
	.type unsigned_index,@function
unsigned_index:
.L2_0:
	slli a1, a1, 32
	srli a1, a1, 29
	add a0, a0, a1
	ret
	.size unsigned_index, .-unsigned_index


	.section ".note.GNU-stack","",@progbits
