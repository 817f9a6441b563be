// build: -O2 -fPIC
// build: -O0 -fno-pic -mno-relax
#include <execinfo.h>

#include "check.h"

__asm__(
    ".macro bump reg, by=1, rest:vararg\n"
    "  .if \\by == 0\n"
    "    .exitm\n"
    "  .elseif \\by < 0\n"
    "    add \\reg, \\reg, \\by\n"
    "  .else\n"
    "    .rept \\by\n"
    "      addi \\reg, \\reg, 1\n"
    "    .endr\n"
    "  .endif\n"
    "  .ifnb \\rest\n"
    "    bump \\reg, \\rest\n"
    "  .endif\n"
    ".endm\n"
    ".pushsection .text.twice, \"ax\", @progbits\n"
    ".balign 16\n"
    ".globl twice\n"
    ".type twice, @function\n"
    "twice:\n"
    "  .cfi_startproc\n"
    "  addi sp, sp, -16\n"
    "  .cfi_adjust_cfa_offset 16\n"
    "  sd ra, 8(sp)\n"
    "  .cfi_rel_offset ra, 8\n"
    "  call from_c\n"
    "  .p2align 4\n"
    "aligned:\n"
    "  call from_c\n"
    "  ld ra, 8(sp)\n"
    "  addi sp, sp, 16\n"
    "  .cfi_def_cfa_offset 0\n"
    "  jr ra\n"
    "  .cfi_endproc\n"
    ".size twice, . - twice\n"
    ".popsection\n"
    ".data\n"
    ".balign 8\n"
    "squares:\n"
    ".irp n, 1, 2, 3\n"
    "  .dword \\n * \\n\n"
    ".endr\n"
    ".lcomm scratch, 8\n"
    ".text\n");

#define HIDDEN __attribute__((visibility("hidden")))
HIDDEN extern long twice(long), squares[];
HIDDEN extern char aligned[];
long counter = 5;
static int depth;

__attribute__((used)) static long from_c(long x) {
  void *frames[8];
  depth = backtrace(frames, 8);
  return x * 3;
}

__attribute__((naked)) long difference(long a, long b) { __asm__("sub a0, a0, a1\n ret"); }

NOINLINE int sign(long x) {
  __asm__ goto("bltz %0, %l[below]\n bgtz %0, %l[above]" : : "r"(x) : : below, above);
  return 0;
below:
  return -1;
above:
  return 1;
}

// The output is live on both ways out, across a call that leaves few registers.
NOINLINE long outputs(long x) {
  long y;
  __asm__ goto("addi %0, %1, 10\n beqz %1, %l[zero]" : "=&r"(y) : "r"(x) : : zero);
  x = 1000;
zero:
  __asm__ volatile("" ::: "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "ra",
                   "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11");
  return x + y;
}

NOINLINE int far(long x) {
  __asm__ goto("beqz %0, %l[away]\n j 1f\n .fill 2000, 4, 0\n 1:" : : "r"(x) : : away);
  return 1;
away:
  return 2;
}

// As a kernel's static keys do: the label is only in a table.
struct entry { int code, target; };
extern struct entry __start_keys[], __stop_keys[];
NOINLINE int keyed(void) {
  __asm__ goto("1: nop\n .pushsection keys, \"a\"\n .balign 4\n .long 1b - ., %l[on] - .\n .popsection" : : : : on);
  return 3;
on:
  return 4;
}

NOINLINE double with_table(int kind, double x) {
  switch (kind) {
    case 0: __asm__("fneg.d %0, %0" : "+f"(x)); break;
    case 1: __asm__("fabs.d %0, %0" : "+f"(x)); break;
    case 2: __asm__("fadd.d %0, %0, %1, rtz" : "+f"(x) : "f"(0.1)); break;
    case 3: x = twice(x); break;
    case 4: x *= 1.234; break;
    case 5: x = sign(x); break;
  }
  return x;
}

register char *stack_pointer __asm__("sp");

int main(void) {
  long x = 0, y;
  __asm__("bump %0, 3, -1, 2, 0, 7" : "+r"(x));
  CHECK(x == 4 && twice(2) == 18 && depth >= 4 && squares[2] == 9 && difference(9, 4) == 5);
  CHECK((HIDE((long)aligned) & 15) == 0);
  CHECK(sign(-3) == -1 && sign(0) == 0 && sign(8) == 1 && outputs(0) == 10 && outputs(5) == 1015);
  CHECK(far(0) == 2 && far(1) == 1 && keyed() == 3 && __stop_keys - __start_keys == 1);
  CHECK(((int (*)(void))((char *)&__start_keys->code + __start_keys->code)) >= keyed);
  CHECK(with_table(0, 2) == -2 && with_table(1, -2) == 2 && with_table(3, 1) == 9 && with_table(4, 2) == 2.468);

  __asm__(".insn r OP, 0, 1, %0, %1, %2" : "=r"(y) : "r"(6L), "r"(7L));
  __asm__(".insn i 0x13, 0, %0, %0, 8\n .insn 0x00000013" : "+r"(y));
  CHECK(y == 50);
  __asm__("li %0, 0x123456789abcdef0\n li %1, -0x80000001" : "=r"(x), "=r"(y));
  CHECK(x == 0x123456789abcdef0 && y == -0x80000001L);
  __asm__("lui %0, %%hi(0x12345abc)\n addi %0, %0, %%lo(0x12345abc)" : "=r"(x));
  CHECK(x == 0x12345abc);
  __asm__ volatile("csrwi frm, 2\n frrm %0\n csrrw %1, frm, zero" : "=r"(x), "=r"(y));
  CHECK(x == 2 && y == 2);
  __asm__ volatile("amoadd.d.aqrl %0, %2, %1\n fence" : "=r"(x), "+A"(counter) : "r"(2L));
  __asm__ volatile("la %0, counter\n ld %0, (%0)\n sd %0, scratch, t0\n ld %0, scratch" : "=r"(y) : : "t0", "memory");
  CHECK(x == 5 && y == 7);
  __asm__(".option push\n .option norvc\n .option arch, +zbb\n andn %0, %0, %1\n .option pop" : "+r"(y) : "r"(1L));
  CHECK(y == 6 && (char *)__builtin_frame_address(0) - stack_pointer < 4096);
  register long a0 __asm__("a0") = 0, a7 __asm__("a7") = 94;
  __asm__ volatile("ecall" : : "r"(a0), "r"(a7));
  return 2;
}
