/* Compiles LLVM IR from memory to memory. Link with -lgirih_c.
 *
 * The library keeps no state between calls, opens no file that the module does not name, and never ends the process
 * unless memory runs out. Any number of threads may call it at once. */

#ifndef GIRIH_H
#define GIRIH_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    GIRIH_OK = 0,
    GIRIH_BAD_OPTIONS = 1, /* The flags, or the target and features that they and the module choose. */
    GIRIH_BAD_INPUT = 2,   /* Something in the module that is invalid or refused. */
    GIRIH_INTERNAL = 3     /* A fault in girih. */
};

/* Only the library allocates one. Later versions may add fields at the end. */
typedef struct girih_result {
    int status;
    const unsigned char *output; /* Assembly text or an object, and then a zero byte. Empty after an error. */
    size_t output_size;          /* Without that byte. */
    const char *diagnostics;     /* UTF-8. Empty after success. */
    size_t line, column;         /* Where the error is in a module in text, from one; otherwise zero. */
} girih_result;

/* Compiles a module, as text or bitcode. Each flag is one argument of girih-llc, such as "-mcpu=sm_80"; those that
 * name files are errors. A pointer may be null if its count is zero. The result is never null. */
girih_result *girih_compile(const void *input, size_t input_size, const char *const *flags, size_t flag_count);

/* Frees a result and all that it points to. Null is allowed. */
void girih_free(girih_result *result);

/* The library's version, such as "0.1.0", which is never freed. */
const char *girih_version(void);

#ifdef __cplusplus
}
#endif

#endif
