	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_f2p2_d2p2_zicsr2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl neighbours
	.type neighbours,@function
neighbours:
	.cfi_startproc
.L0_0:
	lui a1, 7
	add a1, a0, a1
	ld a0, 1328(a1)
	fsd fa0, 1336(a1)
	sb zero, 1344(a1)
	ret
	.cfi_endproc
	.size neighbours, .-neighbours

	.p2align 2
	.globl limits
	.type limits,@function
limits:
	.cfi_startproc
.L1_0:
	lui a1, 524288
	addiw a1, a1, -2048
	add a1, a0, a1
	sb zero, 2047(a0)
	addi a2, a0, 2040
	sb zero, 8(a2)
	sb zero, 2047(a2)
	lui a2, 1
	add a2, a0, a2
	sb zero, -8(a2)
	lui a2, 524287
	add a0, a0, a2
	sb zero, 2047(a0)
	sb zero, 0(a1)
	ret
	.cfi_endproc
	.size limits, .-limits


	.section ".note.GNU-stack","",@progbits
