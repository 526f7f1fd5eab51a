/* What the fuzz targets share. Each target is one fuzz_NAME.c, which tests/fuzz/run finds. */
#pragma once

#include "formats/format.h"

#define ARRIVAL_MS INT64_C(1700000000000)

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static inline struct text input_text(const uint8_t *bytes, size_t length) {
    return (struct text){(const char *)bytes, length};
}

/* Takes the input's first byte, which chooses among the options that a user could give. Batches go
 * through every writer, and must be fit for other tasks. The caller frees the recall. */
struct reading checked_reading(struct text *input);

/* Reads the input in one format, from memory that ends where its padding does. */
void read_with(const struct reading *reading, const struct format *format, struct text input);
/* The same, with a checked reading of its own. A document is read both whole and in pieces. */
void read_in_format(const struct format *format, struct text input);

/* Private to this process, and removed when it exits. */
const char *scratch_folder(void);
void write_scratch_file(const char *path, struct text contents);
/* The path of a file that holds the input, until the next call. */
const char *input_as_file(struct text input);
