// build: -O2 -fsanitize=undefined -fsanitize-trap=all
// build: -O1 -fsanitize=function -fsanitize-trap=all -ffunction-sections -fpatchable-function-entry=2
#include <signal.h>
#include <unistd.h>

#include "check.h"

static volatile int expects_trap;

static void trapped(int signal) { _exit(!expects_trap); }
static int twice(int x) { return 2 * x; }

// A call through a pointer reads the callee's type from the words before it.
int main(void) {
  signal(SIGILL, trapped);
  signal(SIGTRAP, trapped);
  CHECK(HIDE(&twice)(4) == 8);
  expects_trap = 1;
  HIDE((long (*)(long))twice)(4);
  return 1;
}
