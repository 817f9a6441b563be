
	.section .text,"ax",@progbits
	.p2align 1
	.globl sum
	.type sum,@function
sum:
.L0_0:
	sub #0x6, sp
	mov r4, 0x4(sp)
	mov r5, 0x2(sp)
	mov r6, 0x0(sp)
	mov r13, r11
	mov r12, r15
	mov #0, r12
	mov #0, r13
	mov #0, r14
.L0_1:
	mov r14, r4
	add r4, r4
	add r4, r4
	add r15, r4
	mov @r4, r5
	mov 0x2(r4), r4
	mov r12, r6
	add r5, r6
	addc r4, r13
	add #1, r14
	mov r6, r12
	cmp r11, r14
	jl .L0_1
.L0_3:
	mov 0x4(sp), r4
	mov 0x2(sp), r5
	mov @sp, r6
	add #0x6, sp
	ret
	.size sum, .-sum


	.section ".note.GNU-stack","",@progbits
