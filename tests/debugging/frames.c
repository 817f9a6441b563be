// gdb: break frames.c:43
// gdb: continue
// shows: Breakpoint 1, area (shape=0x
// shows: scale=3, bias=0.5) at
// gdb: print corner
// shows: = {x = 6, y = -12}
// gdb: print *shape
// shows: = {corner = {x = 2, y = -4}, colour = GREEN, flags = 5, name = "box", parent = 0x0}
// gdb: print calls
// shows: = 1
// gdb: backtrace
// shows: #1  0x
// shows: in twice (
// shows: #2  measure (shape=
// shows: in main () at
// gdb: frame 2
// gdb: print count
// shows: = 7
// gdb: print aligned[1]
// shows: = 22
// gdb: print last
// shows: = 99
// gdb: continue
// shows: exited normally
struct point { int x; long y; };
enum colour { RED = -1, GREEN = 4 };
typedef struct shape {
  struct point corner;
  enum colour colour : 4;
  unsigned flags : 3;
  char name[4];
  const struct shape *parent;
} shape_t;

int calls;

__attribute__((noinline)) void see(const void *data) { __asm__ volatile("" : : "r"(data) : "memory"); }

__attribute__((noinline)) long area(const shape_t *shape, int scale, double bias) {
  struct point corner = {shape->corner.x * scale, shape->corner.y * scale};
  calls++;
  __asm__ volatile("" : : "r"(&corner), "r"(shape), "r"(scale), "f"(bias) : "memory");
  __asm__ volatile("nop" : : "r"(&corner), "r"(shape), "r"(scale), "f"(bias) : "memory");
  return corner.x * corner.y;
}

static inline __attribute__((always_inline)) long twice(const shape_t *shape) { return 2 * area(shape, 3, 0.5); }

__attribute__((noinline)) long measure(const shape_t *shape, int count, int c, int d, int e, int f, int g, int h, long last) {
  _Alignas(64) int aligned[2] = {11, 22};
  see(aligned);
  long total = twice(shape);
  see(aligned);
  return total * count + last;
}

int main(void) {
  shape_t shape = {{2, -4}, GREEN, 5, "box", 0};
  int is_wrong = measure(&shape, 7, 0, 0, 0, 0, 0, 0, 99) != -909;
  see(&shape);
  return is_wrong;
}
