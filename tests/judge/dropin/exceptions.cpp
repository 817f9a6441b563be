// build: -O2 -fPIC
// build: -O0 -fno-pic -mno-relax -std=c++14
// build: -Os -msave-restore -fstack-protector-all -ffunction-sections -std=c++14
#include <alloca.h>
#include <pthread.h>
#include <stdexcept>
#include <string>

#include "check.h"

static std::string trail;

struct Note {
  char letter;
  NOINLINE ~Note() { trail += letter; }
};
struct Base { virtual ~Base() {} int code = 7; };
struct Derived : Base {};
struct Wide { long a, b, c, d; };

NOINLINE long raise(int kind) {
  Note note{'r'};
  switch (kind) {
    case 1: throw 41;
    case 2: throw Derived();
    case 3: throw std::runtime_error("text");
    case 4: throw 2.5;
  }
  return kind + 100;
}

NOINLINE int choose(int kind) {
  try {
    Note outer{'o'};
    try {
      Note inner{'i'};
      return raise(kind);
    } catch (int number) {
      return number + 1;
    } catch (const std::exception &) {
      throw;
    }
  } catch (const Base &base) {
    return base.code;
  } catch (const std::runtime_error &error) {
    return error.what()[0];
  } catch (...) {
    return -1;
  }
}

// More values than there are preserved registers change between calls that share one landing pad.
NOINLINE double pressure(int failing) {
#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)
#define DECLARE(n) long i##n = HIDE(n); double f##n = i##n;
#define STEP(n) i##n += raise(step++ == failing) - 99; f##n += 2;
#define SUM(n) +i##n + f##n
  EACH(DECLARE)
  int step = 0;
  try {
    for (int round = 0; round < HIDE(3); round++) { EACH(STEP) }
  } catch (int) {
    return 0 EACH(SUM);
  }
  return -1;
}

NOINLINE Wide wide(int kind) { return {raise(kind), 2, 3, 4}; }

NOINLINE long odd_frame(int kind, int size) {
  alignas(256) volatile char aligned[9000];
  volatile char *dynamic = (char *)alloca(size);
  aligned[8999] = 5, dynamic[size - 1] = 6;
  try {
    return wide(kind).a;
  } catch (int) {
    return aligned[8999] + dynamic[size - 1];
  }
}

// Its prologue can wait until after the test.
NOINLINE int quick_exit_first(int kind) {
  if (kind == 0) return 0;
  Note note{'q'};
  return raise(kind);
}

template <class T> NOINLINE bool catches(int kind) {
  try {
    raise(kind);
  } catch (T) {
    return true;
  } catch (...) {
  }
  return false;
}

#if __cplusplus < 201703L
NOINLINE void only_ints(int kind) throw(int) { raise(kind); }
#endif

NOINLINE void never(int kind) noexcept { raise(kind); }

int main() {
  int expected[] = {100, 42, 7, 't', -1};
  for (int kind = 0; kind < 5; kind++) {
    trail = "";
    CHECK(choose(kind) == expected[kind] && trail == "rio");
  }
  for (int failing = 0; failing < 45; failing++) CHECK(pressure(failing) == 210 + 3 * failing);
  CHECK(odd_frame(0, 40) == 100 && odd_frame(1, 4000) == 11);
  CHECK(catches<int>(1) && !catches<int>(4) && catches<double>(4) && catches<Base &>(2));

  trail = "";
  try { quick_exit_first(quick_exit_first(0) + 1); } catch (int) { trail += 'c'; }
  CHECK(trail == "rqc");

  trail = "";
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void *) -> void * { Note note{'t'}; pthread_exit(nullptr); }, nullptr);
  pthread_join(thread, nullptr);
  CHECK(trail == "t");

#if __cplusplus < 201703L
  std::set_unexpected([] { throw 9; });
  for (int kind : {1, 4}) try { only_ints(kind); CHECK(false); } catch (int number) { CHECK(number == (kind == 1 ? 41 : 9)); }
#endif
  std::set_terminate([] { _Exit(0); });
  try { never(1); } catch (...) {}
  return 2;
}
