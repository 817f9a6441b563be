/* Checks that the header describes the library, field by field. */

#include <girih.h>
#include <string.h>

int main(void) {
    const char *flags[] = {"-mtriple=riscv64", "-filetype=obj"}, *good = "@g = global i8 1", *bad = "\n  nonsense";
    girih_result *object = girih_compile(good, strlen(good), flags, 2), *error = girih_compile(bad, strlen(bad), flags, 1);
    girih_result *no_target = girih_compile(good, strlen(good), NULL, 0);
    int right = object->status == GIRIH_OK && !memcmp(object->output, "\177ELF", 4) && object->output_size > 64 &&
                !object->output[object->output_size] && !*object->diagnostics && error->status == GIRIH_BAD_INPUT &&
                error->line == 2 && error->column == 3 && strstr(error->diagnostics, "`nonsense`") &&
                no_target->status == GIRIH_BAD_OPTIONS && strchr(girih_version(), '.');
    girih_free(object);
    girih_free(error);
    girih_free(no_target);
    return !right;
}
