; Calls main and stops at `halt`, with its result in `status`.
	.section .text.start,"ax",@progbits
	.globl start, abort, halt
	.type halt,@function
start:	mov #0xffc0, sp
	call #main
	mov r12, &status
halt:	jmp halt
abort:	mov #134, &status
	jmp halt

	.section .vector,"a",@progbits
	.short start
