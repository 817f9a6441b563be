	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicsr2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl repeated_edges
	.type repeated_edges,@function
repeated_edges:
.L0_0:
	ld a2, 0(a0)
	beq a2, a1, .L0_1
.L0_2:
	ld a2, 0(a0)
	beq a2, a1, .L0_1
.L0_4:
	ld a2, 0(a0)
	j .L0_5
.L0_1:
	addi a2, zero, 7
.L0_5:
	sd a2, 0(a0)
	sd a1, 0(a0)
	sd a2, 0(a0)
	sd a1, 0(a0)
	sd a2, 0(a0)
	sd a1, 0(a0)
	addi a0, a2, 0
	ret
	.size repeated_edges, .-repeated_edges

	.p2align 2
	.globl gcd
	.type gcd,@function
gcd:
.L1_0:
	bne a1, zero, .L1_3
.L1_1:
	addi a1, a0, 0
.L1_6:
	addi a0, a1, 0
	ret
.L1_4:
	addi a2, a1, 0
	addi a1, a0, 0
	addi a0, a2, 0
.L1_3:
	remu a0, a0, a1
	bne a0, zero, .L1_4
.L1_5:
	addi a0, a1, 0
	ret
	.size gcd, .-gcd


	.section ".note.GNU-stack","",@progbits
