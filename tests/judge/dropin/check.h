// Each program here checks itself. A `// build:` line gives clang's flags for one way to build it.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define NOINLINE __attribute__((noinline))

// A value that the optimizer cannot see through.
#define HIDE(x) ({ __typeof__(x) hidden = (x); __asm__ volatile("" : "+r"(hidden)); hidden; })
