#include "spouts/inline.h"

#include "formats/file_reader.h"
#include "spouts/inlet.h"

struct inline_task {
    struct inlet inlet;
    const char *name;
    struct file_reader *reader;
    struct file_cursor cursor;
    struct error failure;
};

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    (void)inflow;
    return inlet_describe(&((const struct inline_spout_config *)config)->read, traits, error);
}

static void reject(void *state, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    struct inline_task *self = state;
    (void)loss, (void)record;
    if (!self->failure.kind)
        error_set(&self->failure, ERROR_INPUT, "%s: %s", place, cause);
}

static void *open_inline(const void *pointer, struct task *task, struct error *error) {
    const struct inline_spout_config *config = pointer;
    struct source *source = source_of_bytes(text_of(config->text), NULL, error);
    if (!source)
        return NULL;
    struct inline_task *self = g_new0(struct inline_task, 1);
    inlet_init(&self->inlet, task, &config->read, reject);
    self->inlet.reading.wants_features = config->wants_features;
    self->name = config->name;
    self->reader = file_reader_new(source, FILE_STORED, &self->inlet.reading);
    return self;
}

static enum step produce(void *state, struct error *error) {
    struct inline_task *self = state;
    enum file_outcome outcome = file_reader_take(self->reader, &self->cursor, &self->failure);
    if (outcome == FILE_BLOCK)
        file_reader_parse(self->reader,
                          &(struct arrival){file_reader_block_offset(self->reader), TIME_NONE});
    if (!self->failure.kind)
        return outcome == FILE_ENDED ? STEP_FINISHED : STEP_WORKED;
    error_set(error, ERROR_CONFIG, "%s: %s", self->name, self->failure.message);
    return STEP_FAILED;
}

static void close_inline(void *state) {
    struct inline_task *self = state;
    file_reader_free(self->reader);
    inlet_destroy(&self->inlet);
    g_free(self);
}

const struct component inline_spout = {
    .name = "inline",
    .config_size = sizeof(struct inline_spout_config),
    .describe = describe,
    .open = open_inline,
    .close = close_inline,
    .produce = produce,
};
