/* Counts how often a field has each of its values. */
#include "bolts/distinct.h"

#include "bolts/field.h"
#include "bolts/table.h"
#include "core/tally.h"
#include "core/value_order.h"

enum {
    MOST_VALUES = 4 * 1000 * 1000,
    MOST_TEXT_BYTES = 256 << 20,
    TEXT_CHUNK_BYTES = 64 << 10,
    KEY_STRIDE = 256, /* Above every tag. */
};

enum {
    COLUMN_VALUE,
    COLUMN_COUNT,
};

static const char *const column_names[] = {"value", "count", NULL};

struct entry {
    struct value value;
    uint64_t count;
};

struct distinct_task {
    const struct distinct_bolt_config *config;
    struct task *task;
    struct field field;
    GArray *entries;
    struct tally indexes; /* Of the entries, plus one. */
    GStringChunk *texts;
    size_t text_bytes, next;
    struct builder table;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct distinct_bolt_config *config = pointer;
    *traits = (struct traits){.gives = PART_FIELDS,
                              .fields = column_names,
                              .is_single = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("distinct")};
    return field_describe(config->field, inflow, &traits->needs, error);
}

static void *open_distinct(const void *config, struct task *task, struct error *error) {
    struct distinct_task *self = g_new(struct distinct_task, 1);
    (void)error;
    *self = (struct distinct_task){config, task,
                                   .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
                                   .texts = g_string_chunk_new(TEXT_CHUNK_BYTES)};
    field_init(&self->field, self->config->field, &task_facts(task)->inflow);
    table_init(&self->table, PART_FIELDS, column_names);
    return self;
}

static struct entry *add_entry(struct distinct_task *self, struct value value, uint64_t key,
                               uint64_t subkey) {
    if (tag_is_in_heap(value.tag)) {
        value.text.bytes =
            g_string_chunk_insert_len(self->texts, value.text.bytes, (gssize)value.text.length);
        self->text_bytes += value.text.length;
    }
    g_array_append_vals(self->entries, &(struct entry){value}, 1);
    tally_add(&self->indexes, key, subkey, self->entries->len);
    return &g_array_index(self->entries, struct entry, self->entries->len - 1);
}

/* Texts whose hashes collide take the next key. */
static struct entry *entry_of(struct distinct_task *self, struct value value) {
    bool is_hashed = tag_is_in_heap(value.tag);
    uint64_t subkey = is_hashed ? hash_text(value.text) : (uint64_t)value.number;
    for (uint64_t key = value.tag;; key += KEY_STRIDE) {
        int64_t found = tally_get(&self->indexes, key, subkey);
        if (!found)
            return add_entry(self, value, key, subkey);
        struct entry *entry = &g_array_index(self->entries, struct entry, found - 1);
        if (!is_hashed || text_equal(entry->value.text, value.text))
            return entry;
    }
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct distinct_task *self = state;
    field_meet(&self->field, batch);
    for (size_t row = 0; row < batch->count; row++)
        entry_of(self, value_plainest(field_value(&self->field, batch, row)))->count++;
    return (self->entries->len <= MOST_VALUES && self->text_bytes <= MOST_TEXT_BYTES) ||
           error_set(error, ERROR_CONFIG,
                     "%.60s has over %d values or %d MB of them; select fewer records",
                     self->config->field, MOST_VALUES, MOST_TEXT_BYTES >> 20);
}

static int most_frequent_first(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return a->count != b->count ? THREE_WAY(b->count, a->count) : value_order(&a->value, &b->value);
}

static enum step produce(void *state, struct error *error) {
    struct distinct_task *self = state;
    struct builder *table = &self->table;
    if (!field_check(&self->field, error))
        return STEP_FAILED;
    if (self->next == 0) {
        tally_destroy(&self->indexes);
        g_array_sort(self->entries, most_frequent_first);
        if (self->config->top > 0 && self->config->top < self->entries->len)
            g_array_set_size(self->entries, (guint)self->config->top);
    }
    for (; self->next < self->entries->len && !table_is_full(table); table->batch.count++) {
        const struct entry *entry = &g_array_index(self->entries, struct entry, self->next++);
        table_set(table, COLUMN_VALUE, entry->value);
        table_set_count(table, COLUMN_COUNT, entry->count);
    }
    table_emit(table, self->task);
    return self->next < self->entries->len ? STEP_WORKED : STEP_FINISHED;
}

static void close_distinct(void *state) {
    struct distinct_task *self = state;
    field_destroy(&self->field);
    g_array_unref(self->entries);
    tally_destroy(&self->indexes);
    g_string_chunk_free(self->texts);
    builder_destroy(&self->table);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct distinct_bolt_config, member)

const struct option_spec distinct_bolt_options[] = {
    {"field", OPTION_TEXT, AT(field), .placeholder = "NAME", .required = true,
     .help = "The field whose values are counted. It may be id, t, lon or lat."},
    {"top", OPTION_INTEGER, AT(top), .min = 1, .max = MOST_VALUES, .placeholder = "N",
     .help = "Give only so many of the most frequent values."},
    {0},
};

const struct component distinct_bolt = {
    .name = "distinct",
    .summary = "Waits for its input to end, then emits a field's values with their counts, most "
               "frequent first.",
    .options = distinct_bolt_options,
    .config_size = sizeof(struct distinct_bolt_config),
    .describe = describe,
    .open = open_distinct,
    .close = close_distinct,
    .consume = consume,
    .produce = produce,
};
