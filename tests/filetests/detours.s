	.attribute 4, 16
	.attribute 5, "rv64i2p1_m2p0_zmmul1p0"
	.option norelax
	.option relax

	.section .text,"ax",@progbits
	.p2align 2
	.globl catches
	.type catches,@function
catches:
	.cfi_startproc
	.cfi_personality 155, .L2_pointer
	.cfi_lsda 27, .L3_handlers
.L3_0:
	addi sp, sp, -32
	.cfi_def_cfa_offset 32
	sd ra, 24(sp)
	.cfi_offset 1, -8
	sd a0, 0(sp)
.L3_10:
	call work
.L3_2:
.L3_11:
	sd a0, 8(sp)
.L3_12:
	call work
.L3_4:
.L3_13:
	ld ra, 24(sp)
	.cfi_restore 1
	addi sp, sp, 32
	.cfi_def_cfa_offset 0
	ret
	.cfi_def_cfa 2, 32
	.cfi_offset 1, -8
.L3_5:
	addi a2, a0, 0
	ld a0, 8(sp)
	j .L3_7
.L3_6:
	addi a2, a0, 0
	ld a0, 0(sp)
.L3_7:
	addiw a1, a1, 0
	addi a3, zero, 1
	bne a1, a3, .L3_9
.L3_8:
	ld ra, 24(sp)
	.cfi_restore 1
	addi sp, sp, 32
	.cfi_def_cfa_offset 0
	ret
	.cfi_def_cfa 2, 32
	.cfi_offset 1, -8
.L3_9:
	addi a0, a2, 0
.L3_14:
	call _Unwind_Resume
.L3_15:
	.cfi_endproc
	.size catches, .-catches


	.section .gcc_except_table,"a",@progbits
.L3_handlers:
	.ascii "\377\2333\003'"
	.4byte .L3_10-.L3_0
	.4byte .L3_11-.L3_10
	.4byte .L3_6-.L3_0
	.ascii "\001"
	.4byte .L3_12-.L3_0
	.4byte .L3_13-.L3_12
	.4byte .L3_5-.L3_0
	.ascii "\001"
	.4byte .L3_14-.L3_0
	.4byte .L3_15-.L3_14
	.ascii "\000\000\000\000\000"
	.ascii "\001\001\177\001\000\000"
	.4byte .L0_pointer-.L3_handlers-50
	.ascii "\000"

	.section .text,"ax",@progbits
	.p2align 2
	.globl jumps
	.type jumps,@function
jumps:
.L4_0:
	addi a1, a0, 0
	#APP
	addi a0, a0, 1; beqz a0, .L4_4
	#NO_APP
.L4_2:
	ret
.L4_4:
	mul a0, a0, a1
	ret
	.size jumps, .-jumps


	.section .data.rel.ro,"aw",@progbits
	.p2align 3
.L0_pointer:
	.8byte int
	.p2align 3
.L2_pointer:
	.8byte personality

	.section ".note.GNU-stack","",@progbits
