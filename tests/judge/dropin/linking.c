// build: -O2 -fPIC -finstrument-functions-after-inlining
// build: -O2 -fPIE -ftls-model=initial-exec -fdata-sections -ffunction-sections
// build: -O2 -fno-pic -mcmodel=medlow -msmall-data-limit=8 -fcommon
// build: -O1 -fno-pic -mcmodel=medany -msmall-data-limit=8 -fdata-sections -falign-functions=32
#include <pthread.h>
#include <string.h>

#include "check.h"

int small = 3, small_zero;
long large[4] = {1, 2, 3, 4};
extern int other_name __attribute__((alias("small")));
extern int absent __attribute__((weak));
__attribute__((section("gathered"), used, retain)) static int first = 1, second = 2;
extern int __start_gathered[], __stop_gathered[];

__thread int general = 1;
static __thread int local __attribute__((tls_model("local-dynamic"))) = 2;
__thread int initial __attribute__((tls_model("initial-exec"))) = 3;
__thread long fixed[1000] __attribute__((tls_model("local-exec")));

static int order, entered, left;
__attribute__((constructor(200))) static void later(void) { order = order * 10 + 2; }
__attribute__((constructor(101))) static void earlier(void) { order = order * 10 + HIDE(1); }

__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *caller) { entered++; }
__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *caller) { left++; }

NOINLINE static void *change(void *unused) {
  general += 10, local += 10, initial += 10, fixed[999] += 10;
  return (void *)(general + local + initial + fixed[999]);
}

__attribute__((weak, visibility("protected"))) int step(int x) { return x + 1; }

// Branches and a jump table whose distances change when the linker shortens the calls between them.
NOINLINE int relaxed(int x) {
  for (int round = 0; round < 50; round++) {
    switch (x & 7) {
      case 0: x = step(x) + small; break;
      case 1: x = step(step(x)) * 3; break;
      case 2: x = step(x ^ 5) + large[x & 3]; break;
      case 3: x = step(x) - small_zero++; break;
      case 5: x = step(x >> 1); break;
      case 6: x = step(x) + step(round); break;
      default: x += 3;
    }
    x &= 0xffff;
  }
  return x;
}

NOINLINE __attribute__((aligned(64))) int after_relaxed(void) { return step(4); }

int main(void) {
  CHECK(order == 12 && HIDE(&other_name) == &small && !HIDE(&absent) && __stop_gathered - __start_gathered == 2);
  pthread_t thread;
  void *theirs;
  pthread_create(&thread, 0, change, 0);
  pthread_join(thread, &theirs);
  CHECK((long)theirs == 46 && (long)change(0) == 46 && (long)change(0) == 86);
  CHECK(relaxed(1) == 36641 && (HIDE((long)after_relaxed) & 63) == 0);
  int before = HIDE(*(volatile int *)&entered);
  CHECK(after_relaxed() == 5 && strcmp(HIDE(&"merged"[0]), HIDE(&"unmerged"[2])) == 0);
  CHECK(before == 0 || (*(volatile int *)&entered == before + 2 && *(volatile int *)&left == before + 1));
  return 0;
}
