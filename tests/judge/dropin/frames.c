// build: -O2 -fPIC -fstack-protector-strong -fstack-clash-protection
// build: -O0 -fno-pic -fstack-protector -fstack-clash-protection -fno-omit-frame-pointer
// build: -Oz -fstack-protector-all -fstack-clash-protection -msave-restore
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

static sigjmp_buf escape;
static char *faulted_at;

void __stack_chk_fail(void) { siglongjmp(escape, 1); }

NOINLINE int overflow(size_t count) {
  char buffer[16];
  memset(buffer, 'x', count);
  return HIDE(&buffer[0])[3];
}

NOINLINE int is_caught(size_t count) { return sigsetjmp(escape, 1) ? 1 : overflow(count) != 'x'; }

// Each of these would step over a guard page if it did not probe.
NOINLINE void huge(void) { char room[100000]; HIDE(&room[0])[0] = 1; }
NOINLINE void realigned(void) { _Alignas(65536) char room[40000]; HIDE(&room[0])[0] = 1; }
NOINLINE void dynamic(void) { HIDE((char *)alloca(HIDE(100000)))[0] = 1; }

static void on_fault(int signal, siginfo_t *info, void *context) {
  faulted_at = info->si_addr;
  siglongjmp(escape, 1);
}

NOINLINE int meets_guard(void (*function)(void)) {
  char *memory = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *guard = memory + (1 << 19);
  mprotect(guard, 4096, PROT_NONE);
  static ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_stack.ss_sp = guard + 4096, inner.uc_stack.ss_size = 16384, inner.uc_link = &outer;
  makecontext(&inner, function, 0);
  faulted_at = 0;
  if (!sigsetjmp(escape, 1)) swapcontext(&outer, &inner);
  return faulted_at >= guard && faulted_at < guard + 4096;
}

NOINLINE long next(long x) { return HIDE(x) + 1; }

NOINLINE double keeps(long a, long b, long c, long d, long e, double f) {
  long first = next(a), second = next(b), third = next(c);
  return next(first + d) + second * third + e + f + a;
}

NOINLINE __attribute__((preserve_most)) long gentle(long x) { return next(x) * 2; }

NOINLINE long around_gentle(long a, long b, long c, long d, long e, long f) { return gentle(a) + b * c + d * e + f; }

NOINLINE __attribute__((patchable_function_entry(5, 2))) long patchable(long x) { return x + 2; }

NOINLINE __attribute__((optnone)) long unoptimized(long x) { return x * 10 / 3; }

NOINLINE long saves_all(long x) {
  __builtin_unwind_init();
  return next(x) + 1;
}

int main(void) {
  CHECK(!is_caught(16) && is_caught(32));

  static char handler_stack[65536];
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  CHECK(meets_guard(huge) && meets_guard(realigned) && meets_guard(dynamic));
  huge(), realigned(), dynamic();

  CHECK(keeps(1, 2, 3, 4, 5, 0.5) == 25.5 && around_gentle(HIDE(1), HIDE(2), HIDE(3), HIDE(4), HIDE(5), HIDE(6)) == 36);
  const unsigned short *start = (const unsigned short *)HIDE(&patchable);
  CHECK(patchable(1) == 3 && start[-2] == 1 && start[-1] == 1 && start[0] == 1 && start[2] == 1 && start[3] != 1);
  CHECK(unoptimized(5) == 16 && saves_all(1) == 3);
  return 0;
}
