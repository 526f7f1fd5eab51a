#include "support.h"

uint64_t random_word(GRand *random) {
    uint64_t high = g_rand_int(random);
    return high << 32 | g_rand_int(random);
}

int64_t random_between(GRand *random, int64_t least, int64_t most) {
    return least + (int64_t)(random_word(random) % (uint64_t)(most - least + 1));
}

char *padded_copy(struct text text) {
    char *copy = g_malloc0(text.length + READER_PADDING);
    memcpy(copy, text.bytes, text.length);
    return copy;
}

static void accept_batch(void *context, const struct batch *batch) {
    builder_append(&((struct reading *)context)->accepted, batch, NULL, 0, batch->count);
}

static void note_loss(void *context, enum loss loss, struct text record, const char *cause) {
    (void)record;
    assert_true(strlen(cause) > 0);
    g_array_append_val(((struct reading *)context)->losses, loss);
}

void reading_init(struct reading *reading, const struct format *format, struct text bytes) {
    static const struct read_options options = {.timezone = "UTC"};
    builder_init(&reading->accepted, PART_ALL, 1);
    reading->losses = g_array_new(FALSE, FALSE, sizeof(enum loss));

    struct intake intake;
    struct error error;
    size_t header_bytes;
    g_autofree char *padded = padded_copy(bytes);
    struct text copy = {padded, bytes.length};
    intake_init(&intake, &options, PART_ALL, 0,
                (struct intake_output){reading, accept_batch, note_loss});
    void *reader = format->open(&intake, copy, &header_bytes, &error);
    assert_non_null(reader);
    format->read(reader, text_after(copy, header_bytes));
    intake_flush(&intake);
    format->close(reader);
    intake_destroy(&intake);
}

void reading_destroy(struct reading *reading) {
    builder_destroy(&reading->accepted);
    g_array_unref(reading->losses);
}

void set_text(struct builder *builder, struct column *column, const char *text) {
    char *copy = padded_copy(text_of(text));
    struct value value = value_text(text_of(copy));
    builder_set(builder, column, &value);
    g_free(copy);
}
