/* A row has the fields 0, 1 and so on for its keys, and one more for its bytes. Those are in
 * Base64, since text must be UTF-8. */
#include "extensions/keyed_states.h"

#include "core/hash.h"
#include "core/named_column.h"
#include "extensions/emitter.h"

enum {
    FULL_BYTES = 4 << 20
};

struct keyed_states {
    unsigned kind;
    size_t key_count;
    struct builder builder;
    GStrv key_names;
    GString *bytes;
    struct named_column *named;
    const struct column **columns;
};

struct keyed_states *keyed_states_new(unsigned kind, size_t key_count) {
    struct keyed_states *self = g_new(struct keyed_states, 1);
    *self = (struct keyed_states){kind,
                                  key_count,
                                  .key_names = g_new0(char *, key_count + 1),
                                  .bytes = g_string_new(NULL),
                                  .named = g_new0(struct named_column, key_count + 1),
                                  .columns = g_new(const struct column *, key_count + 1)};
    builder_init(&self->builder, PART_FIELDS | PART_ORDER, BATCH_ROWS);
    for (size_t i = 0; i < key_count; i++)
        builder_field(&self->builder, self->key_names[i] = g_strdup_printf("%zu", i));
    builder_field(&self->builder, "state");
    return self;
}

void keyed_states_free(struct keyed_states *self) {
    for (size_t i = 0; i <= self->key_count; i++)
        named_column_destroy(&self->named[i]);
    g_free(self->named);
    g_free(self->columns);
    g_strfreev(self->key_names);
    g_string_free(self->bytes, TRUE);
    builder_destroy(&self->builder);
    g_free(self);
}

void keyed_states_flush(struct keyed_states *self, struct snapshot *snapshot) {
    struct batch *batch = &self->builder.batch;
    if (batch->count == 0)
        return;
    memset(batch->positions, 0, batch->count * sizeof *batch->positions);
    memset(batch->sources, 0, batch->count);
    hash_fields(batch, (const char **)self->key_names, batch->positions);
    snapshot_add_batch(snapshot, self->kind, REACH_BY_HASH, batch);
    builder_clear(&self->builder);
}

void keyed_states_add(struct keyed_states *self, struct snapshot *snapshot,
                      const struct value *keys, struct text bytes) {
    struct batch *batch = &self->builder.batch;
    for (size_t i = 0; i < self->key_count; i++)
        builder_set_spelled(&self->builder, i, &keys[i]);
    int step = 0, held = 0;
    char *start = buffer_reserve(self->bytes, bytes.length / 3 * 4 + 16);
    char *end = start + g_base64_encode_step((const guchar *)bytes.bytes, bytes.length, FALSE,
                                             start, &step, &held);
    end += g_base64_encode_close(FALSE, end, &step, &held);
    builder_set(&self->builder, &batch->fields[self->key_count],
                &(struct value){VALUE_TEXT, .text = text_between(start, end)});
    if (++batch->count == BATCH_ROWS || batch->heap.length >= FULL_BYTES)
        keyed_states_flush(self, snapshot);
}

const struct column *const *keyed_states_meet(struct keyed_states *self,
                                              const struct batch *batch) {
    for (size_t i = 0; i <= self->key_count; i++)
        self->columns[i] =
            named_column_read(&self->named[i], batch, self->builder.batch.fields[i].name);
    return self->columns;
}

struct text keyed_states_read(struct keyed_states *self, const struct batch *batch, size_t row) {
    struct text text = column_value(batch, self->columns[self->key_count], row).text;
    char *out = buffer_reserve(self->bytes, text.length + 8);
    int step = 0;
    unsigned held = 0;
    return (struct text){out, text.length ? g_base64_decode_step(text.bytes, text.length,
                                                                 (guchar *)out, &step, &held)
                                          : 0};
}
