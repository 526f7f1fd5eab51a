#include "cli/print.h"

#include "io/output.h"

bool print(struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return write_fully(STDOUT_FILENO, text_of(text)) || output_fail("standard output", error);
}
