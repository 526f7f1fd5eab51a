/* What the fuzz targets share. Each target is one fuzz_NAME.c, which tests/fuzz/run finds. */
#pragma once

#include "formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static inline struct text input_text(const uint8_t *bytes, size_t length) {
    return (struct text){(const char *)bytes, length};
}

/* Takes the input's first byte, which chooses among the options that a user could give. */
const struct read_options *take_read_options(struct text *input);

/* Takes batches through every writer, and requires that they are fit for other tasks. */
void check_batch(void *context, const struct batch *batch);
extern const struct intake_output checked_output;

/* Reads the input in one format, from memory that ends where its padding does. */
void read_in_format(const struct format *format, struct text input);

/* Private to this process, and removed when it exits. */
const char *scratch_folder(void);
void write_scratch_file(const char *path, struct text contents);
/* The path of a file that holds the input, until the next call. */
const char *input_as_file(struct text input);
