// Prints the same on any machine, whatever the width of its `int`.
#include <stdarg.h>
#include <stdint.h>

#define APART __attribute__((noinline)) static

int putchar(int);

// Each `%` takes a `uint64_t`, each `#` an `int`, and each `$` a string.
APART void print(const char *format, ...) {
    va_list list;
    va_start(list, format);
    for (; *format; format++) {
        if (*format == '$') {
            print(va_arg(list, const char *));
        } else if (*format == '%' || *format == '#') {
            uint64_t number = *format == '%' ? va_arg(list, uint64_t) : (uint16_t)va_arg(list, int);
            char digits[20], *end = digits;
            do *end++ = '0' + number % 10; while (number /= 10);
            while (end != digits) putchar(*--end);
        } else {
            putchar(*format);
        }
    }
    va_end(list);
}

static volatile uint32_t seed = 2463534242;

APART uint32_t random_word(void) {
    uint32_t x = seed;
    x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    return seed = x;
}

APART uint32_t crc32(const char *text) {
    uint32_t crc = -1;
    for (; *text; text++) {
        crc ^= (uint8_t)*text;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

// The array's size is known only at run time.
APART int count_primes(int limit) {
    char is_composite[limit];
    int count = 0;
    for (int n = 0; n < limit; n++) is_composite[n] = 0;
    for (int n = 2; n < limit; n++)
        if (!is_composite[n]) {
            count++;
            for (int multiple = 2 * n; multiple < limit; multiple += n) is_composite[multiple] = 1;
        }
    return count;
}

APART void sort(int16_t *items, int count, int (*is_before)(int16_t, int16_t)) {
    if (count < 2) return;
    int16_t pivot = items[0], kept = 0;
    for (int at = 1; at < count; at++)
        if (is_before(items[at], pivot)) {
            items[kept++] = items[at];
            items[at] = items[kept];
        }
    items[kept] = pivot;
    sort(items, kept, is_before);
    sort(items + kept + 1, count - kept - 1, is_before);
}
static int is_less(int16_t x, int16_t y) { return x < y; }
static int is_below(int16_t x, int16_t y) { return (uint16_t)x < (uint16_t)y; }

// A dense switch over every operator.
#define CALCULATOR(name, Signed, Unsigned, Wide) \
    APART Unsigned name(int operator, Unsigned x, Unsigned y) { \
        int count = y & (8 * sizeof x - 1); \
        switch (operator) { \
        case 0: return (Wide)x + y; \
        case 1: return (Wide)x - y; \
        case 2: return (Wide)x * y; \
        case 3: return x / (y | 1); \
        case 4: return x % (y | 1); \
        case 5: return (Signed)x / (Signed)((y | 1) & ~(Wide)2); \
        case 6: return (Signed)x % (Signed)((y | 1) & ~(Wide)2); \
        case 7: return (Wide)x << count; \
        case 8: return x >> count; \
        case 9: return (Signed)x >> count; \
        case 10: return (x < y) + 2 * ((Signed)x <= (Signed)y) + 4 * (x == y); \
        default: return (x & ~y) ^ (x >> 3 | (Wide)y << 7); \
        } \
    }
CALCULATOR(on_8, int8_t, uint8_t, uint32_t)
CALCULATOR(on_16, int16_t, uint16_t, uint32_t)
CALCULATOR(on_32, int32_t, uint32_t, uint32_t)
CALCULATOR(on_64, int64_t, uint64_t, uint64_t)

struct record { int8_t tag; int32_t value; uint16_t low : 5, high : 9; };
struct __attribute__((packed)) unaligned { char first; uint32_t rest; };

APART struct record advance(struct record old, struct unaligned *step) {
    old.tag--, old.value += step->rest++, old.low += 7, old.high += old.low;
    return old;
}

// Neither is a whole number of words, or has to start at one.
struct letters { char text[3]; };
__attribute__((noinline)) int compare(struct letters x, struct letters y) { return 256 * x.text[2] + y.text[0] - y.text[1]; }

APART uint64_t realigned(int count) {
    _Alignas(32) volatile uint16_t fixed[3] = {1, 2, count};
    volatile uint16_t varying[count];
    varying[count - 1] = (uintptr_t)fixed % 32;
    return (uint64_t)fixed[2] << 48 | varying[count - 1];
}

// The loop's body is longer than a conditional jump reaches.
#define FOUR_TIMES(step) step step step step
APART uint32_t long_loop(int turns) {
    while (turns--)
        if (turns & 1) { FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(seed += seed >> 3 ^ 0x9e3779b9;))) }
    return seed;
}

APART int16_t doubled(int16_t x) {
#ifdef __MSP430__
    __asm__("add %0, %0" : "+r"(x));
    return x;
#else
    return 2 * x;
#endif
}

int main(void) {
    print("$ %, # primes\n", "crc", (uint64_t)crc32("123456789"), count_primes(seed ? 1000 : 9));
    int16_t items[12];
    for (int order = 0; order < 2; order++) {
        for (int at = 0; at < 12; at++) items[at] = random_word();
        sort(items, 12, order ? is_less : is_below);
        for (int at = 0; at < 12; at++) print(at == 11 ? "#\n" : "# ", items[at]);
    }
    for (int operator = 0; operator < 12; operator++) {
        uint64_t sums[4] = {0};
        for (int turn = 0; turn < 12; turn++) {
            uint64_t x = (uint64_t)random_word() << 32, y = (uint64_t)random_word() << 32;
            x |= random_word(), y = (y | random_word()) >> 5 * turn;
            sums[0] += on_8(operator, x, y), sums[1] += on_16(operator, x, y);
            sums[2] += on_32(operator, x, y), sums[3] += on_64(operator, x, y);
        }
        print("#: % % % %\n", operator, sums[0], sums[1], sums[2], sums[3]);
    }
    static struct unaligned step = {1, 0x1fffe};
    struct record record = {3, -5, 30, 500};
    for (int turn = 0; turn < 5; turn++) record = advance(record, &step);
    print("# % # #\n", record.tag, (uint64_t)record.value, record.low, record.high);
    struct letters words[2] = {{{1, 2, seed & 63}}, {{90, 8, 7}}};
    print("#\n", compare(words[0], words[1]));
    uint64_t aligned = realigned(seed % 7 + 1), far = long_loop(5);
    print("% % #\n", aligned, far, doubled(seed & 0xfff));
    return 0;
}
