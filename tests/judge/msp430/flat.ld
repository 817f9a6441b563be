/* The simulator's memory is all RAM, and does not start as zeros. */
ENTRY(start)
SECTIONS {
  . = 0x200;
  .report : { *(.report) }
  /* llvm-mc aligns its code this far. */
  .text : SUBALIGN(4) { *(.text*) }
  .data : { *(.rodata*) *(.data*) *(.bss*) *(COMMON) BYTE(0) }
  ASSERT(. < 0xe000, "no room is left for the stack")
  .vector 0xfffe : { KEEP(*(.vector)) }
}
