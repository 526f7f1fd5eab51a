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
    builder_append(&((struct outcome *)context)->accepted, batch, NULL, 0, batch->count);
}

static void note_loss(void *context, enum loss loss, const char *place, const char *cause,
                      struct text record) {
    (void)place, (void)record;
    assert_true(strlen(cause) > 0);
    g_array_append_val(((struct outcome *)context)->losses, loss);
}

static void note_routine_loss(void *context, enum loss loss) {
    note_loss(context, loss, "", "routine", text_of(""));
}

static void locate_nowhere(void *context, struct text record, char *place, size_t room) {
    (void)context, (void)record;
    g_strlcpy(place, "", room);
}

void outcome_init(struct outcome *outcome, const struct format *format, struct text bytes) {
    static const struct read_options options = {.timezone = "UTC"};
    builder_init(&outcome->accepted, PART_ALL, 1);
    outcome->losses = g_array_new(FALSE, FALSE, sizeof(enum loss));

    struct intake intake;
    struct error error;
    size_t header_bytes;
    g_autofree char *padded = padded_copy(bytes);
    struct text copy = {padded, bytes.length};
    struct reading reading = {
        &options, PART_ALL, 0, recall_new(), {outcome, accept_batch, note_loss, note_routine_loss}};
    intake_init(&intake, &reading, (struct locator){NULL, locate_nowhere});
    void *reader = format->open(&intake, copy, &header_bytes, &error);
    assert_non_null(reader);
    format->frame(reader, text_after(copy, header_bytes), true);
    format->read(reader, text_after(copy, header_bytes));
    intake_flush(&intake);
    format->close(reader);
    intake_destroy(&intake);
    recall_free(reading.recall);
}

void outcome_destroy(struct outcome *outcome) {
    builder_destroy(&outcome->accepted);
    g_array_unref(outcome->losses);
}

void set_text(struct builder *builder, struct column *column, const char *text) {
    char *copy = padded_copy(text_of(text));
    struct value value = value_text(text_of(copy));
    builder_set(builder, column, &value);
    g_free(copy);
}
