	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicsr2p0_zmmul1p0"
	.option norelax

	.section .text,"ax",@progbits
	.p2align 2
	.globl numbers
	.type numbers,@function
numbers:
.L2_0:
	sd zero, 0(a0)
	addi a1, zero, -2048
	sd a1, 0(a0)
	lui a1, 1
	sd a1, 0(a0)
	lui a1, 524288
	addiw a1, a1, -1
	sd a1, 0(a0)
	addi a1, zero, -1
	srli a1, a1, 32
	sd a1, 0(a0)
	addi a1, zero, -1
	slli a1, a1, 63
	sd a1, 0(a0)
.L2_at0:
	auipc a1, %pcrel_hi(.L2_constant0)
	ld a1, %pcrel_lo(.L2_at0)(a1)
	sd a1, 0(a0)
	ret
	.size numbers, .-numbers


	.section .rodata.cst8,"aM",@progbits,8
	.p2align 3
.L2_constant0:
	.ascii "\357\315\253\211gE#\001"

	.section .text,"ax",@progbits
	.p2align 2
	.globl addresses
	.type addresses,@function
addresses:
.L3_0:
.L3_at0:
	auipc a0, %pcrel_hi(near)
	addi a0, a0, %pcrel_lo(.L3_at0)
	ld a1, 8(a0)
	ld a0, 16(a0)
.L3_at9:
	auipc a2, %got_pcrel_hi(far)
	ld a2, %pcrel_lo(.L3_at9)(a2)
	sd a1, 0(a2)
	ret
	.size addresses, .-addresses

	.p2align 2
	.globl tenth
	.type tenth,@function
tenth:
.L4_0:
.L4_at0:
	auipc a1, %pcrel_hi(.L4_constant0)
	ld a1, %pcrel_lo(.L4_at0)(a1)
	mulh a1, a0, a1
	srai a1, a1, 2
	srli a0, a0, 63
	add a0, a1, a0
	ret
	.size tenth, .-tenth


	.section .rodata.cst8,"aM",@progbits,8
	.p2align 3
.L4_constant0:
	.ascii "gfffffff"

	.section .text,"ax",@progbits
	.p2align 2
	.globl power_of_two
	.type power_of_two,@function
power_of_two:
	.cfi_startproc
.L5_0:
	addiw a1, a0, -1
	xor a0, a0, a1
	addiw a0, a0, 0
	sltu a0, a1, a0
	ret
	.cfi_endproc
	.size power_of_two, .-power_of_two


	.section .bss,"aw",@nobits
	.p2align 4
	.type near,@object
	.size near, 32
near:
	.zero 32

	.section ".note.GNU-stack","",@progbits
