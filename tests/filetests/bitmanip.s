	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicond1p0_zicsr2p0_zmmul1p0_zba1p0_zbb1p0_zbs1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl scaled
	.type scaled,@function
scaled:
.L0_0:
	sh3add.uw a0, a1, a0
	ret
	.size scaled, .-scaled

	.p2align 2
	.globl rotated
	.type rotated,@function
rotated:
.L1_0:
	roriw a0, a0, 27
	ret
	.size rotated, .-rotated

	.p2align 2
	.globl cleared
	.type cleared,@function
cleared:
.L2_0:
	bclr a0, a0, a1
	ret
	.size cleared, .-cleared

	.p2align 2
	.globl chosen
	.type chosen,@function
chosen:
.L3_0:
	czero.eqz a1, a1, a0
	czero.nez a0, a2, a0
	or a0, a1, a0
	ret
	.size chosen, .-chosen


	.section ".note.GNU-stack","",@progbits
