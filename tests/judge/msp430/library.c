// What programs for the MSP430 link with: the ABI's arithmetic routines, a little of C's library, and a place for output.
#include <stddef.h>
#include <stdint.h>

// The judge reads this when the program has stopped.
__attribute__((section(".report"))) struct {
    int status;
    unsigned length;
    char text[2044];
} status = {-1};

int putchar(int letter) { return status.text[status.length++ % sizeof status.text] = letter; }

void *memmove(void *to, const void *from, size_t size) {
    for (size_t done = 0; done < size; done++) {
        size_t at = to < from ? done : size - 1 - done;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}
void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }
void *memset(void *to, int byte, size_t size) {
    while (size--) ((char *)to)[size] = byte;
    return to;
}

uint32_t __mspabi_mpyl(uint32_t x, uint32_t y) {
    uint32_t sum = 0;
    for (; y; x += x, y >>= 1)
        if (y & 1) sum += x;
    return sum;
}

static uint32_t divide(uint32_t x, uint32_t y, int wants_rest) {
    uint32_t rest = 0;
    for (int step = 0; step < 32; step++) {
        int overflows = (int32_t)rest < 0;
        rest += rest + ((int32_t)x < 0);
        x += x;
        if (overflows || rest >= y) rest -= y, x++;
    }
    return wants_rest ? rest : x;
}
static uint32_t negated_if(int test, uint32_t x) { return test ? -x : x; }
static uint32_t magnitude(int32_t x) { return negated_if(x < 0, x); }

uint32_t __mspabi_divul(uint32_t x, uint32_t y) { return divide(x, y, 0); }
uint32_t __mspabi_remul(uint32_t x, uint32_t y) { return divide(x, y, 1); }
int32_t __mspabi_divli(int32_t x, int32_t y) { return negated_if((x ^ y) < 0, divide(magnitude(x), magnitude(y), 0)); }
int32_t __mspabi_remli(int32_t x, int32_t y) { return negated_if(x < 0, divide(magnitude(x), magnitude(y), 1)); }
uint16_t __mspabi_mpyi(uint16_t x, uint16_t y) { return __mspabi_mpyl(x, y); }
uint16_t __mspabi_divu(uint16_t x, uint16_t y) { return __mspabi_divul(x, y); }
uint16_t __mspabi_remu(uint16_t x, uint16_t y) { return __mspabi_remul(x, y); }
int16_t __mspabi_divi(int16_t x, int16_t y) { return __mspabi_divli(x, y); }
int16_t __mspabi_remi(int16_t x, int16_t y) { return __mspabi_remli(x, y); }

// Only llc's code calls these.
uint32_t __mspabi_slll(uint32_t x, int count) { while (count--) x <<= 1; return x; }
uint32_t __mspabi_srll(uint32_t x, int count) { while (count--) x >>= 1; return x; }
int32_t __mspabi_sral(int32_t x, int count) { while (count--) x >>= 1; return x; }
