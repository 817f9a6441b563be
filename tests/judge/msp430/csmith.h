// Stands in for Csmith's header, which needs a C library. A program prints a checksum of its variables.
#include <float.h>
#include <limits.h>
#include <stdint.h>

#define STATIC static
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
#define NO_LONGLONG
#define printf(...) 0
float fabsf(float), ldexpf(float, int);
double fabs(double), ldexp(double, int);
#include <safe_math.h>

int putchar(int);

static uint32_t crc32_context = 1;

static void crc32_gentab(void) {}
static void platform_main_begin(void) {}

__attribute__((noinline)) static void add_to_checksum(uint32_t value) {
    crc32_context = (crc32_context << 5 ^ crc32_context >> 27) + value;
}
#define transparent_crc(value, name, flag) add_to_checksum(value)

static void platform_main_end(uint32_t checksum, int flag) {
    for (int digit = 0; digit < 8; digit++, checksum >>= 4) putchar('a' + (checksum & 15));
}
